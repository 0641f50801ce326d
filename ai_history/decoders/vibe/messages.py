"""Conversion of the older layout's `messages.jsonl`, which has Chat Completions messages without timestamps."""

import re
from pathlib import Path

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    add_session_usage,
    catch_errors,
    get_dict,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    parse_embedded_json,
    read_jsonl,
    split_content,
    suppress_diagnostics,
)
from ai_history.decoders.vibe.session import IMAGE_FIELDS, create_builder, read_image

ERROR_PREFIX = "<tool_error>"
EXIT_CODE = r"(?m)^(?:Return code|returncode): (-?\d{1,10})$"
MESSAGE_FIELDS = FieldTable(
    consumed="""message_id reasoning_content tool_call_id tool_calls.id tool_calls.function.name
        tool_calls.function.arguments""",
    encoded="role injected tool_calls.index tool_calls.type",
    duplicate="[role=tool].name",
    opaque="reasoning_signature reasoning_state reasoning_payloads",
    nested={"content": CONTENT_FIELDS, "images": IMAGE_FIELDS},
)


def read_session(source: Source) -> TranscriptBuilder:
    builder, meta = create_builder(source)
    origin_logs = (path for path in source.related_files if path.name == source.path.name)
    inherited_ids = _read_message_ids(next(origin_logs, None))
    for message in read_jsonl(source.path):
        if message.get("role") != "tool":
            builder.is_inherited = get_str(message, "message_id") in inherited_ids
        with builder.guard_record(message, MESSAGE_FIELDS):
            _add_message(builder, message)
    stats = get_dict(meta, "stats")
    add_session_usage(
        builder,
        source.session_id,
        input=stats.get("session_prompt_tokens"),
        output=stats.get("session_completion_tokens"),
        cache_read=stats.get("session_cached_tokens"),
        cost=stats.get("session_cost") or None,
        input_includes_cache=True,
    )
    return builder


def _read_message_ids(path: Path | None) -> set[str]:
    if path:
        with suppress_diagnostics(), catch_errors(path):  # decoding that session reports its errors
            return {get_str(message, "message_id") for message in read_jsonl(path)} - {""}
    return set()


def _add_message(builder: TranscriptBuilder, message: Record) -> None:
    text, attachments = split_content(message.get("content"))
    attachments += [read_image(image, builder.source.path.parent) for image in get_records(message, "images")]
    turn_id, role = get_unique_id(message.get("message_id")), message.get("role")
    if role == "user" and not message.get("injected"):
        builder.add_prompt(text, turn_id=turn_id, attachments=attachments)
    elif role in ("user", "system"):
        is_summary = "<compaction_summary>" in text
        builder.add_event("compaction" if is_summary else "context", text, turn_id=turn_id, attachments=attachments)
    elif role == "assistant":
        turn = builder.add_response(turn_id=turn_id)
        if message.get("injected"):
            builder.set_detail(turn, text or None)
        else:
            builder.append_text(turn, text)
        builder.append_reasoning(turn, split_content(message.get("reasoning_content"))[0])
        builder.add_attachments(turn, attachments)
        for call in get_records(message, "tool_calls"):
            arguments = parse_embedded_json(get_nested(call, "function", "arguments"))
            builder.add_tool_call(turn, call.get("id"), get_nested(call, "function", "name"), arguments)
    elif role == "tool":
        match = re.search(EXIT_CODE, text) if message.get("name") == "bash" else None
        builder.add_tool_result(
            message.get("tool_call_id"),
            text,
            name=message.get("name"),
            is_error=text.startswith(ERROR_PREFIX),
            details=match and {"exitCode": int(match[1])},
            attachments=attachments,
        )
    else:
        builder.add_unknown_record(message)
