"""CLI 1 and classic mode: one JSON value per conversation. The database's other tables contain login tokens."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    compute_digest,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    open_database,
    parse_record,
    report_corrupt_data,
)
from ai_history.decoders.kiro.fields import (
    ASSISTANT_MESSAGE_FIELDS,
    CONVERSATION_FIELDS,
    CONVERSATION_ROW_FIELDS,
    HISTORY_ENTRY_FIELDS,
    USER_MESSAGE_FIELDS,
)
from ai_history.decoders.kiro.images import decode_image
from ai_history.decoders.kiro.template_text import TEMPLATE_RESPONSES, add_user_message
from ai_history.decoders.kiro.tools import add_tool_call, add_tool_result

LAYOUT = "database"
V1_TABLE, V2_TABLE = "conversations", "conversations_v2"


def find_conversations(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("data.sqlite3"):
        with catch_errors(path):
            for session_id, key, table, updated, fingerprint in context.read_cached(path, _list_conversations):
                metadata = {"key": key, "table": table, "updated": updated}
                yield Source(
                    session_id, path, key, fingerprint=fingerprint, shares_path=True, metadata=metadata, layout=LAYOUT
                )


def _list_conversations(path: Path) -> list[list[str]]:
    """Return [session id, project, table, update time, fingerprint] for each conversation."""
    headers = []
    with open_database(path) as database:
        for row in (
            database.fetch_rows(f"SELECT key, value FROM {V1_TABLE}") if V1_TABLE in database.table_names else ()
        ):
            conversation = parse_record(row["value"], str(row["key"]))
            if session_id := get_str(conversation, "conversation_id"):
                updated = normalize_timestamp(
                    get_nested(conversation, "history", -1, "request_metadata", "stream_end_timestamp_ms")
                )
                headers.append([session_id, str(row["key"]), V1_TABLE, updated, compute_digest(row["value"])])
            else:
                report_corrupt_data(path, f"cannot parse the conversation for {row['key']}", is_data_loss=True)
        if V2_TABLE in database.table_names:
            for row in database.fetch_rows(f"SELECT key, conversation_id, updated_at FROM {V2_TABLE}"):
                updated = normalize_timestamp(row["updated_at"])
                headers.append(
                    [str(row["conversation_id"]), str(row["key"]), V2_TABLE, updated, str(row["updated_at"])]
                )
    return headers


def read_conversation(source: Source) -> TranscriptBuilder:
    key = source.metadata["key"]
    with open_database(source.path) as database:
        if source.metadata["table"] == V2_TABLE:
            rows = database.fetch_rows(
                f"SELECT * FROM {V2_TABLE} WHERE key = ? AND conversation_id = ?", key, source.session_id
            )
        else:
            rows = database.fetch_rows(f"SELECT * FROM {V1_TABLE} WHERE key = ?", key)
    conversation = parse_record(get_nested(rows, 0, "value"), key)
    if not isinstance(conversation.get("history"), list):
        raise ValueError(
            conversation.reason
            if isinstance(conversation, CorruptRecord)
            else "invalid conversation: `history` is not a list"
        )
    builder = TranscriptBuilder(source)
    builder.model = get_nested(conversation, "model_info", "model_id") or conversation.get("model")
    builder.started_at = source.metadata["updated"]
    builder.add_session_metadata(rows[0], CONVERSATION_ROW_FIELDS)
    builder.add_session_metadata(conversation, CONVERSATION_FIELDS)
    history = _merge_tangent_history(conversation)
    if summary := get_str(conversation, "latest_summary", 0) or get_str(conversation, "latest_summary"):
        detail = {
            "text": summary,
            "transcript": _get_compacted_display_text(history, get_list(conversation, "transcript")),
        }
        builder.add_event(
            "compaction", detail, get_nested(conversation, "latest_summary", 1, "request_start_timestamp_ms")
        )
    for entry in history:
        with builder.guard_record(entry):
            user, assistant = entry[:2] if isinstance(entry, list) else (entry["user"], entry["assistant"])
            request = get_dict(entry, "request_metadata")
            with builder.guard_record(user, USER_MESSAGE_FIELDS):
                _add_user_message(builder, user)
            with builder.guard_record(assistant, ASSISTANT_MESSAGE_FIELDS):
                _add_assistant_message(builder, assistant, request)
            builder.add_metadata(builder.turns[-1], get_dict(entry), HISTORY_ENTRY_FIELDS)
    if pending_message := conversation.get("next_message"):
        with builder.guard_record(pending_message, USER_MESSAGE_FIELDS):
            _add_user_message(builder, pending_message)
    return builder


def _merge_tangent_history(conversation: Record) -> list[Any]:
    """Return the main history followed by the entries that tangent mode added to its copy of it."""
    main, history = get_list(conversation, "tangent_state", "main_history"), get_list(conversation, "history")
    return main + [entry for index, entry in enumerate(history) if entry != get_nested(main, index)]


def _get_compacted_display_text(history: list[Any], display_texts: list[Any]) -> list[Any]:
    """Return the `display_texts` that precede `history`: the only copy of turns deleted by compaction."""
    first_line = "> " + get_str(history, 0, "user", "content", "Prompt", "prompt").partition("\n")[0].strip()
    lines = (get_str(text).partition("\n")[0].strip() for text in display_texts)
    return display_texts[: next((index for index, line in enumerate(lines) if line == first_line), len(display_texts))]


def _add_user_message(builder: TranscriptBuilder, user: Record) -> None:
    [(kind, content)] = user["content"].items()
    if kind not in ("Prompt", "ToolUseResults", "CancelledToolUses"):
        builder.add_unknown_record(user)
        return
    for result in get_records(content, "tool_use_results"):
        parts = [part.get("Text", part.get("Json", part)) for part in get_records(result, "content")]
        add_tool_result(builder, result.get("tool_use_id"), parts, result.get("status"))
    images, injected_context = (
        [decode_image(image) for image in get_list(user, "images")],
        user.get("additional_context"),
    )
    if typed_text := content.get("prompt"):
        add_user_message(builder, typed_text, user.get("timestamp"), images=images, injected_context=injected_context)
    elif injected_context or images:
        builder.add_event("context", injected_context, user.get("timestamp"), attachments=images)


def _add_assistant_message(builder: TranscriptBuilder, assistant: Record, request: Record) -> None:
    match assistant:
        case {"Response": {"content": text}} if text in TEMPLATE_RESPONSES:
            builder.add_event("notice", text)
        case {"Response": dict(response)} | {"ToolUse": dict(response)}:
            timestamp, turn_id = request.get("request_start_timestamp_ms"), response.get("message_id")
            turn = builder.add_response(timestamp, turn_id=turn_id, model=request.get("model_id"))
            builder.append_reasoning(turn, get_nested(response, "thinking", "text"))
            builder.append_text(turn, response.get("content"))
            for call in get_records(response, "tool_uses"):
                add_tool_call(builder, turn, call.get("id"), call.get("name"), call.get("args"))
        case _:
            builder.add_unknown_record(assistant)
