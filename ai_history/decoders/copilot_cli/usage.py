"""Token usage: one record per request or, in earlier releases, totals at each shutdown."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_dict,
    get_nested,
    get_number,
    get_str,
)

TOKEN_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens")


ROW_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
USAGE_PARAMETERS = ("input", "output", "cache_read", "cache_write", "reasoning")


def add_usage(builder: TranscriptBuilder, turn: TurnDraft, usage: Mapping[str, Any]) -> None:
    builder.set_usage(turn, **_convert_usage(usage))


def _convert_usage(usage: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments of `set_usage` for the stored `usage`."""
    return dict(zip(USAGE_PARAMETERS, map(usage.get, TOKEN_KEYS), strict=True)) | {"input_includes_cache": True}


def _count_tokens(record: Record, keys: tuple[str, ...] = TOKEN_KEYS) -> Counter[str]:
    """Return the counts under `keys` in `record`, keyed by `TOKEN_KEYS`."""
    return Counter({name: int(get_number(record.get(key)) or 0) for name, key in zip(TOKEN_KEYS, keys, strict=True)})


class UsageTracker:
    """Tracks, per model, the usage already attributed to the turns of a session and its subagents."""

    def __init__(self) -> None:
        self.has_usage_records = False
        self._attributed: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        self._previous_runs: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        self._current_run: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def count_response(self, turn: TurnDraft, usage: Record) -> None:
        self._attributed[None if turn.model == "auto" else turn.model].update(_count_tokens(usage))
        self._current_run[turn.model].update(requests=1, outputTokens=(turn.usage and turn.usage.output) or 0)

    def close_run(self, metrics: Record) -> Iterator[tuple[str, Counter[str]]]:
        """Yield (model, unattributed usage) from `metrics`. The request count shows whether totals are cumulative."""
        for model, model_metrics in () if self.has_usage_records else metrics.items():
            totals = _count_tokens(get_dict(model_metrics, "usage"))
            totals["requests"] = get_nested(model_metrics, "requests", "count") or 0
            run, previous_runs = (
                self._current_run.pop(model, None) or self._current_run.pop(None, Counter()),
                self._previous_runs[model],
            )
            is_cumulative = (
                totals >= previous_runs and totals["requests"] - run["requests"] >= previous_runs["requests"]
            )
            run_totals = totals - previous_runs if is_cumulative else totals
            previous_runs.update(run_totals)
            remainder = run_totals - run
            if any(remainder[key] for key in TOKEN_KEYS):
                self._attributed[model].update(remainder)
                yield model, remainder
        self._current_run.clear()

    def discard_inherited_usage(self) -> None:
        """Forget the usage so far, whose database rows belong to the origin of a fork."""
        self._attributed.clear()

    def add_database_usage(self, builder: TranscriptBuilder, rows: list[Record]) -> None:
        """Add, per model, the tokens in `rows` that exceed those of the log. Both describe the same requests."""
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            totals[get_str(row, "model")].update(_count_tokens(row, ROW_COLUMNS))
        unknown_model_tokens = self._attributed[None]
        for model, tokens in totals.items():
            remainder = tokens - self._attributed[model]
            remainder, unknown_model_tokens = remainder - unknown_model_tokens, unknown_model_tokens - remainder
            if remainder:
                builder.model = model
                add_session_usage(builder, f"{builder.session_id}-{model}", **_convert_usage(remainder))
