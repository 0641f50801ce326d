"""Conversion of stored token counts to the JSONL schema's convention."""

from ai_history.decoders.base.drafts import UsageDraft

MAX_TOKEN_COUNT = 10**15
MAX_COST = 1e9


def normalize_usage(
    input: object = None,
    output: object = None,
    cache_read: object = None,
    cache_write: object = None,
    reasoning: object = None,
    cost: object = None,
    input_includes_cache: bool = False,
    output_excludes_reasoning: bool = False,
) -> UsageDraft | None:
    """Return usage whose input excludes cached tokens and whose output includes reasoning, or None if all zero."""
    input_count, output_count = _parse_token_count(input), _parse_token_count(output)
    read_count, write_count = _parse_token_count(cache_read), _parse_token_count(cache_write)
    reasoning_count = _parse_token_count(reasoning)
    if input_includes_cache and input_count:
        input_count = max(0, input_count - (read_count or 0) - (write_count or 0))
    if output_excludes_reasoning and reasoning_count:
        output_count = (output_count or 0) + reasoning_count
    dollars = float(cost) if isinstance(cost, (int, float)) and 0 <= cost < MAX_COST else None
    usage = UsageDraft(input_count, output_count, read_count, write_count, reasoning_count, dollars)
    return usage if any(usage) else None


def _parse_token_count(value: object) -> int | None:
    if type(value) is int:
        return value if 0 <= value < MAX_TOKEN_COUNT else None
    return int(value) if isinstance(value, float) and 0 <= value < MAX_TOKEN_COUNT else None
