"""`chat_history.jsonl`, the model's current context. It is decoded only if `updates.jsonl` is missing or empty."""

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    TranscriptBuilder,
    create_attachment,
    get_list,
    get_nested,
    get_records,
    get_str,
    parse_embedded_json,
    read_jsonl,
    split_content,
    split_leading_elements,
)
from ai_history.decoders.cursor.wrappers import parse_user_query
from ai_history.decoders.grok.fields import CHAT_ROW_FIELDS

SUMMARY_PREFIX = "This session is being continued"
INJECTED_TAGS = ("user_info", "git_status", "system-reminder", "agent_skills", "mcp_servers")


def add_chat_history(builder: TranscriptBuilder) -> None:
    for row in read_jsonl(builder.source.path):
        with builder.guard_record(row, CHAT_ROW_FIELDS):
            _add_row(builder, row)


def _add_row(builder: TranscriptBuilder, row: Record) -> None:
    text, images = _split_content(row)
    match row.get("type"):
        case "system":
            builder.add_event("context", text)
        case "user" if row.get("synthetic_reason") not in (None, "interjection"):
            builder.add_event("compaction" if text.startswith(SUMMARY_PREFIX) else "context", text, attachments=images)
        case "user":
            _add_user_row(builder, text, images)
        case "reasoning":
            builder.append_reasoning(builder.get_or_add_response(), text or split_content(row.get("summary"))[0])
        case "assistant":
            turn = builder.get_or_add_response()
            builder.set_model(turn, row.get("model_id") or builder.model)
            builder.append_text(turn, text)
            for call in get_records(row, "tool_calls"):
                builder.add_tool_call(
                    turn, call.get("id"), call.get("name"), parse_embedded_json(call.get("arguments"))
                )
            builder.close_response()
        case "backend_tool_call":  # run by the provider, without a separate result
            call_id, name = get_nested(row, "kind", "id"), get_nested(row, "kind", "tool_type")
            builder.add_tool_call(builder.get_or_add_response(), call_id, name, row["kind"])
        case "tool_result":
            builder.add_tool_result(row.get("tool_call_id"), text, attachments=images)
        case _:
            builder.add_unknown_record(row)


def _add_user_row(builder: TranscriptBuilder, text: str, images: list[AttachmentDraft]) -> None:
    typed_text, injected_context, timestamp = parse_user_query([text])
    if typed_text is None:
        elements, typed_text = split_leading_elements(text, INJECTED_TAGS)
        injected_context = "\n".join(elements)
    if typed_text.strip() or images:
        builder.add_prompt(typed_text, timestamp, attachments=images, injected_context=injected_context)
    else:
        builder.add_event("context", injected_context)


def _split_content(row: Record) -> tuple[str, list[AttachmentDraft]]:
    parts = [*(get_list(row, "content") or [get_str(row, "content")]), *get_list(row, "images")]
    text, images = split_content([part for part in parts if not get_str(part, "url")])
    return text, images + [create_attachment(data=url) for part in parts if (url := get_str(part, "url"))]
