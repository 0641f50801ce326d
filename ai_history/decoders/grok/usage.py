"""Token usage, which is stored per prompt and includes the subagents that finished within it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Record,
    catch_errors,
    get_dict,
    get_number,
    parse_line,
    read_lines,
    suppress_diagnostics,
)
from ai_history.decoders.grok.records import get_timestamp, get_update

PARAMETERS = {
    "inputTokens": "input",
    "outputTokens": "output",
    "cachedReadTokens": "cache_read",
    "cacheCreationTokens": "cache_write",
    "reasoningTokens": "reasoning",
}
COST_TICKS_PER_DOLLAR = 10**10


def count_usage(usage: object) -> Counter[str]:
    """Return the numeric fields of the stored `usage`."""
    numbers = ((key, get_number(value)) for key, value in get_dict(usage).items())
    return Counter({key: int(number) for key, number in numbers if number is not None})


def convert_usage(counts: Mapping[str, int]) -> dict[str, Any]:
    """Return the keyword arguments of `set_usage` for `counts`."""
    ticks = counts.get("costUsdTicks")
    tokens = {parameter: counts.get(key, 0) for key, parameter in PARAMETERS.items()}
    return tokens | {"cost": ticks / COST_TICKS_PER_DOLLAR if ticks else None, "input_includes_cache": True}


def split_by_model(usage: Record) -> dict[str, Counter[str]]:
    """Return model -> counts for `usage`. Without a breakdown by model, the only key is ""."""
    by_model = get_dict(usage, "modelUsage")
    if len(by_model) > 1:
        return {model: count_usage(model_usage) for model, model_usage in by_model.items()}
    model = next(iter(by_model), "")
    return {model: count_usage(get_dict(by_model, model) | usage)}


def count_subagent_requests(usage: Record) -> int:
    """Return how many of the requests in `usage` subagents made. They count in `modelCalls` but not in `numTurns`."""
    counts = count_usage(usage)
    return max(0, counts["modelCalls"] - counts["numTurns"]) if "numTurns" in counts else 0


def read_subagent_usage(paths: Iterable[Path]) -> list[tuple[str, Counter[str]]]:
    """Return (timestamp, counts) for each prompt that was completed in the logs at `paths`."""
    entries = []
    for path in paths:
        with suppress_diagnostics(), catch_errors(path):  # reported when the subagent is decoded
            for number, raw in enumerate(read_lines(path), 1):
                line = parse_line(raw, number) if b'"turn_completed"' in raw else None
                if line and (update := get_update(line)).get("sessionUpdate") == "turn_completed":
                    entries.append((get_timestamp(line), count_usage(update.get("usage"))))
    return entries


def sum_included_usage(
    entries: list[tuple[str, Counter[str]]], start: str, end: str, request_count: int
) -> Counter[str]:
    """Sum the `entries` between the timestamps `start` and `end`, up to `request_count` requests."""
    total: Counter[str] = Counter()
    for timestamp, counts in entries:
        if start <= timestamp <= end and total["modelCalls"] + counts["modelCalls"] <= request_count:
            total.update(counts)
    return total
