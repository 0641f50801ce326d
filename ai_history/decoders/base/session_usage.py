"""Usage that a store records only as a session total."""

from typing import Any

from ai_history.decoders.base.builder import TranscriptBuilder
from ai_history.decoders.base.usage import normalize_usage
from ai_history.model import CARRIED_OVER_KEY, USAGE_REMAINDER_ID_SUFFIX

NOTICE_TEXT = "Usage that is recorded only for the session"


def add_session_usage(
    builder: TranscriptBuilder, key: str, carried_over: dict[str, Any] | None = None, /, **counts: Any
) -> None:
    """End the session with a notice whose usage is `counts`, the keyword arguments of `set_usage`.

    The notice's id depends only on `key`, so a later export replaces the totals instead of adding to them.
    `carried_over` holds the counts that were subtracted because they belong to another session.
    """
    if not builder.turns:
        return
    last_turn = builder.turns[-1]
    timestamp = None if last_turn.timestamp_inferred else last_turn.timestamp
    builder.is_active, builder.is_inherited = True, False
    turn = builder.add_event("notice", NOTICE_TEXT, timestamp, turn_id=key + USAGE_REMAINDER_ID_SUFFIX)
    builder.set_model(turn, builder.model)
    builder.set_provider(turn, builder.provider)
    builder.set_usage(turn, **counts)
    if not turn.usage:
        builder.discard_turn(turn)
    elif carried_over:
        usage = normalize_usage(**carried_over)
        builder.set_detail(turn, {"text": NOTICE_TEXT, CARRIED_OVER_KEY: usage.to_json() if usage else {}})
