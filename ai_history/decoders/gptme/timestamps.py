"""The message timestamps that identify the copied part of a fork."""

from collections.abc import Iterable

from ai_history.decoders.base import Record, get_str


def list_dialogue_timestamps(messages: Iterable[Record]) -> list[str]:
    """Return the timestamps of the user and assistant `messages`. System prompts are rewritten on resume."""
    return [get_str(message, "timestamp") for message in messages if message.get("role") in ("user", "assistant")]
