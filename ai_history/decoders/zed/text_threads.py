"""Decoder for legacy text threads: one buffer, with the byte offsets of its messages and generated sections."""

from itertools import pairwise
from operator import itemgetter
from typing import Any

from ai_history.decoders.base import FieldTable, Source, TranscriptBuilder, get_nested, get_records, get_str, read_json

SECTION_KEYS = ("slash_command_output_sections", "thought_process_output_sections")
THREAD_FIELDS = FieldTable(consumed="id text summary messages")
MESSAGE_FIELDS = FieldTable(encoded="start metadata.role", bookkeeping="id metadata.timestamp")


def decode_text_thread(source: Source) -> TranscriptBuilder:
    thread = read_json(source.path)
    if not isinstance(get_nested(thread, "text"), str) or not isinstance(thread.get("messages"), list):
        raise ValueError("expected a `text` string and a `messages` list")
    builder, buffer = TranscriptBuilder(source), thread["text"].encode()
    builder.title = thread.get("summary")
    builder.add_session_metadata(thread, THREAD_FIELDS)
    ranges = (get_nested(section, "range") for key in SECTION_KEYS for section in get_records(thread, key))
    sections = sorted(
        (byte_range["start"], byte_range["end"]) for byte_range in ranges if _has_offsets(byte_range, "start", "end")
    )
    messages = sorted((entry for entry in thread["messages"] if _has_offsets(entry, "start")), key=itemgetter("start"))
    for message in thread["messages"]:
        if not _has_offsets(message, "start"):
            builder.add_unknown_record(message)
    preamble = [] if get_nested(messages, 0, "start") == 0 else [{"start": 0}]
    for message, next_message in pairwise([*preamble, *messages, {"start": len(buffer)}]):
        with builder.guard_record(message, MESSAGE_FIELDS):
            text, section_text = _split_sections(buffer, message["start"], next_message["start"], sections)
            match _get_role(thread, message):
                case "user":
                    builder.add_prompt(text, injected_context=section_text)
                case "assistant":
                    builder.append_text(turn := builder.add_response(), text)
                    builder.append_reasoning(turn, section_text)
                case _:
                    builder.add_event("context", f"{text}\n{section_text}".strip())
    return builder


def _has_offsets(record: Any, *keys: str) -> bool:
    return all(type(get_nested(record, key)) is int for key in keys)


def _get_role(thread: Any, message: Any) -> str:
    metadata = message.get("metadata") or get_nested(thread, "message_metadata", str(message.get("id")))
    return get_str(metadata, "role").lower()


def _split_sections(buffer: bytes, offset: int, end: int, sections: list[tuple[int, int]]) -> tuple[str, str]:
    """Return the text of `buffer[offset:end]` (outside, inside) `sections`, which can nest."""
    outside, inside = [], []
    for start, stop in sections:
        if start < end and stop > offset:
            outside.append(buffer[offset : max(offset, start)])
            inside.append(buffer[max(offset, start) : min(stop, end)])
            offset = min(stop, end)
    outside.append(buffer[offset:end])
    return b"".join(outside).decode(errors="replace").strip(), b"\n".join(inside).decode(errors="replace").strip()
