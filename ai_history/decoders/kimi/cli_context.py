"""Kimi CLI's context files. They have no timestamps, rotate at each compaction, and alone contain its summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from ai_history.decoders.base import Record, TranscriptBuilder, catch_errors, get_str, read_jsonl, suppress_diagnostics
from ai_history.decoders.kimi.discovery import CHILD_CONTEXT_MARKER
from ai_history.decoders.kimi.fields import MESSAGE_FIELDS
from ai_history.decoders.kimi.messages import add_message, extract_summary, parse_input

INTERNAL_ROLE_PREFIX = "_"  # the roles of the system prompt, checkpoints and context sizes
MessageKey = tuple[str, str]  # (role, call id or text): identifies a message in the wire file


def read_contexts(paths: Iterable[Path]) -> defaultdict[str, list[Record]]:
    """Return the messages in `paths` by child number; the key "" has those of the session itself."""
    contexts: defaultdict[str, list[Record]] = defaultdict(list)
    for path in paths:
        with catch_errors(path, is_data_loss=False):
            earlier_messages = contexts[path.stem.partition(CHILD_CONTEXT_MARKER)[2].partition("_")[0]]
            messages = [
                record for record in read_jsonl(path) if not get_str(record, "role").startswith(INTERNAL_ROLE_PREFIX)
            ]
            overlap_count = _count_overlap(earlier_messages, messages[1:]) if extract_summaries(messages[:1]) else 0
            earlier_messages += messages[:1] + messages[1 + overlap_count :]
    return contexts


def read_system_prompt(path: Path) -> object:
    with suppress_diagnostics(), catch_errors(path):  # `read_contexts` reports errors
        record = next(read_jsonl(path), {})
        return record.get("content") if record.get("role") == "_system_prompt" else None
    return None


def extract_summaries(messages: list[Record]) -> list[str]:
    return list(dict.fromkeys(summary for message in messages if (summary := extract_summary(message)) is not None))


def add_messages(builder: TranscriptBuilder, messages: list[Record]) -> None:
    for message in messages:
        with builder.guard_record(message, MESSAGE_FIELDS):
            add_message(builder, message)


def get_messages_before_wire(messages: list[Record], wire_keys: Iterable[MessageKey]) -> list[Record]:
    return messages[: min(_find_shared_indexes(messages, wire_keys), default=len(messages))]


def get_messages_after_wire(messages: list[Record], wire_keys: Iterable[MessageKey]) -> list[Record]:
    return messages[max(_find_shared_indexes(messages, wire_keys), default=0) + 1 :]


def get_message_key(message: Record) -> MessageKey:
    role, content = get_str(message, "role"), message.get("content")
    if call_id := get_str(message, "tool_call_id") or get_str(message, "tool_calls", 0, "id"):
        return role, call_id
    if role == "user":
        return role, parse_input(content).text
    parts = content if isinstance(content, list) else [content]
    return role, "".join(get_str(part) or get_str(part, "text") for part in parts)


def _find_shared_indexes(messages: list[Record], wire_keys: Iterable[MessageKey]) -> list[int]:
    """Return the indexes of the `messages` that are in `wire_keys`. Of equal messages, the later ones match."""
    remaining_counts, indexes = Counter(key for key in wire_keys if key[1]), []
    for index in reversed(range(len(messages))):
        if remaining_counts[key := get_message_key(messages[index])]:
            remaining_counts[key] -= 1
            indexes.append(index)
    return indexes


def _count_overlap(earlier_messages: list[Record], later_messages: list[Record]) -> int:
    """Count the trailing `earlier_messages` that a compaction copied to the start of `later_messages`."""
    sizes = range(min(len(earlier_messages), len(later_messages)), 0, -1)
    return next(
        (
            size
            for size in sizes
            if earlier_messages[-size] == later_messages[0] and earlier_messages[-size:] == later_messages[:size]
        ),
        0,
    )
