"""Accessors for the lines of `updates.jsonl`."""

from ai_history.decoders.base import Record, get_dict, get_nested, get_str, normalize_timestamp


def get_update(line: Record) -> Record:
    """Return the update in `line`. The earliest logs have no envelope around `params`."""
    return get_dict(line, "params", "update") or get_dict(line, "update")


def get_timestamp(line: Record) -> str:
    return normalize_timestamp(get_nested(line, "params", "_meta", "agentTimestampMs") or line.get("timestamp"))


def get_turn_id(line: Record) -> str | None:
    """Return a unique id for `line`. `eventId` alone is not: its counter restarts when a session is resumed."""
    event_id = get_str(line, "params", "_meta", "eventId")
    milliseconds = get_nested(line, "params", "_meta", "agentTimestampMs")
    return f"{event_id}-{milliseconds}" if event_id and milliseconds else None
