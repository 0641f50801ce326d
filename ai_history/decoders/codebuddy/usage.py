"""Token counts, whose keys depend on the model provider."""

from ai_history.decoders.base import Record, TranscriptBuilder, TurnDraft, get_nested

KEY_PATHS: dict[str, tuple[tuple[str | int, ...], ...]] = {
    "input": (("prompt_tokens",), ("input_tokens",), ("inputTokens",)),
    "output": (("completion_tokens",), ("output_tokens",), ("outputTokens",)),
    "cache_read": (
        *(("cache_read_input_tokens",), ("cacheReadInputTokens",), ("prompt_cache_hit_tokens",)),
        *(("prompt_tokens_details", "cached_tokens"), ("inputTokensDetails", 0, "cached_tokens")),
    ),
    "cache_write": (("cache_creation_input_tokens",), ("cacheCreationInputTokens",), ("prompt_cache_write_tokens",)),
    "reasoning": (
        *(("completion_thinking_tokens",), ("completion_tokens_details", "reasoning_tokens")),
        ("outputTokensDetails", 0, "reasoning_tokens"),
    ),
}


def set_response_usage(builder: TranscriptBuilder, turn: TurnDraft, usage_objects: list[Record]) -> None:
    """Set each count of `turn` from the first of `usage_objects` in which it is not zero."""
    counts: Record = {
        name: next(filter(None, (get_nested(usage, *path) for usage in usage_objects for path in paths)), None)
        for name, paths in KEY_PATHS.items()
    }
    builder.set_usage(turn, **counts, input_includes_cache=True)
