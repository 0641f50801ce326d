"""Decoding of the content parts and context messages that Kimi Code and Kimi CLI have in common."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    format_compact_json,
    get_dict,
    get_nested,
    get_records,
    get_str,
    parse_embedded_json,
)
from ai_history.decoders.kimi.fields import MEDIA_KEYS

SUMMARY_PREFIX = "<system>Previous context has been compacted"
INJECTED = r"(?s)\s*(<(system|system-reminder|notification|imported_context)[ >].*</\2>|\[Image omitted: .*\])\s*"
ATTACHED_FILE = r'(?s)Attached file ".+" \(.+, \d+ bytes\): (.+) — open it with the Read tool'
MEDIA_TAG = r'\s*</?(?:image|video|audio)(?: [^>]*?path="([^"]*)")?[^>]*>\s*'

MediaReader = Callable[[str], AttachmentDraft]


class ParsedInput(NamedTuple):
    text: str
    injected: str
    files: list[str]
    attachments: list[AttachmentDraft]


def read_inline_media(url: str) -> AttachmentDraft:
    return create_attachment(data=url)


def split_parts(content: Any, read_media: MediaReader = read_inline_media) -> tuple[list[str], list[AttachmentDraft]]:
    texts, attachments = [], []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case _ if url := next(filter(None, (get_str(part, key, "url") for key in MEDIA_KEYS)), None):
                attachments.append(read_media(url))
            case _:
                texts.append(format_compact_json(part))
    return texts, attachments


def parse_input(content: Any, read_media: MediaReader = read_inline_media) -> ParsedInput:
    texts, attachments = split_parts(content, read_media)
    typed_texts, injected_texts = [], []
    files: list[str] = []
    marked_texts = [
        part.get("text") for part in get_records(content) if get_nested(part, "meta", "source")
    ]  # by a hook or a skill
    for text in texts:
        if attachments and (tag := re.fullmatch(MEDIA_TAG, text)):
            files += filter(None, [tag[1]])
        elif file := re.fullmatch(ATTACHED_FILE, text):
            files.append(file[1])
        elif text in marked_texts or re.fullmatch(INJECTED, text):
            injected_texts.append(text)
        else:
            typed_texts.append(text)
    return ParsedInput("".join(typed_texts), "\n".join(injected_texts), files, attachments)


def add_input(builder: TranscriptBuilder, user_input: ParsedInput, timestamp: object, turn_id: object = None) -> bool:
    """Add `user_input` as a prompt or as context, and return whether it is a prompt."""
    if user_input.text.strip() or user_input.attachments or user_input.files:
        builder.add_prompt(
            user_input.text,
            timestamp,
            turn_id=turn_id,
            context_files=user_input.files,
            attachments=user_input.attachments,
            injected_context=user_input.injected,
        )
        return True
    if user_input.injected:
        builder.add_event("context", user_input.injected, timestamp, turn_id=turn_id)
    return False


def add_part(
    builder: TranscriptBuilder, turn: TurnDraft, part: Any, read_media: MediaReader = read_inline_media
) -> None:
    """Append `part` to `turn` as a stream delta."""
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            builder.append_text(turn, text, is_delta=True)
        case {"type": "think", "think": str(reasoning)}:
            builder.append_reasoning(turn, reasoning, is_delta=True)
        case _ if attachments := split_parts(part, read_media)[1]:
            builder.add_attachments(turn, attachments)
        case _:
            builder.add_unknown_record(part)


def add_call(builder: TranscriptBuilder, turn: TurnDraft, call: Record) -> None:
    function = get_dict(call, "function") or call
    builder.add_tool_call(turn, call.get("id"), function.get("name"), parse_embedded_json(function.get("arguments")))


def parse_exit_code(text: str) -> Record:
    match = re.search(r"Command failed with exit code: (-?\d{1,10})", text)
    return {"exitCode": int(match[1])} if match else {}


def extract_summary(message: Record) -> str | None:
    texts = split_parts(message.get("content"))[0] if message.get("role") == "user" else []
    if not (texts and texts[0].startswith(SUMMARY_PREFIX)):
        return None
    return "\n".join((texts[0].partition("</system>")[2], *texts[1:])).strip()


def add_message(
    builder: TranscriptBuilder, message: Record, timestamp: object = None, read_media: MediaReader = read_inline_media
) -> bool:
    """Add a context `message`, and return whether it is a prompt."""
    content = message.get("content")
    match message.get("role"):
        case "user" if (summary := extract_summary(message)) is not None:
            builder.add_event("compaction", summary, timestamp)
        case "user":
            return add_input(builder, parse_input(content, read_media), timestamp, message.get("id"))
        case "assistant":
            turn = builder.add_response(timestamp, turn_id=message.get("id"))
            for part in content if isinstance(content, list) else filter(None, [content]):
                add_part(builder, turn, part, read_media)
            for call in get_records(message, "tool_calls") or get_records(message, "toolCalls"):
                add_call(builder, turn, call)
        case "tool":
            texts, attachments = split_parts(content, read_media)
            is_error = message.get("isError") or get_str(texts, 0).startswith("<system>ERROR")
            call_id = get_nested(message, "tool_call_id") or get_nested(message, "toolCallId")
            details = parse_exit_code(get_str(texts, 0)) if is_error else None
            builder.add_tool_result(
                call_id, "\n".join(texts), is_error=is_error, details=details, attachments=attachments
            )
        case "system":
            builder.add_event("context", "\n".join(split_parts(content)[0]), timestamp)
        case _:
            builder.add_unknown_record(message, timestamp)
    return False
