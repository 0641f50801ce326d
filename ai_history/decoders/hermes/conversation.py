"""Conversion of Hermes messages to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    Database,
    Record,
    Row,
    Source,
    TranscriptBuilder,
    add_session_usage,
    compute_digest,
    extract_preview_details,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    open_database,
    parse_embedded_json,
    read_json,
    read_jsonl,
    resolve_external_output,
)
from ai_history.decoders.hermes.fields import MESSAGE_FIELDS, MODEL_USAGE_FIELDS, SESSION_FIELDS
from ai_history.decoders.hermes.messages import (
    SUMMARY_ROLE,
    Message,
    mark_inherited,
    mark_reviewed,
    read_messages,
    remove_duplicates,
)
from ai_history.decoders.hermes.prompts import split_steering

SESSION_META_ROLE = "session_meta"  # contains tool definitions; only its model is exported
MODEL_USAGE_KEY = ("session_id", "task", "model", "billing_provider", "billing_base_url", "billing_mode")
PERSISTED_OUTPUT = r"<persisted-output>\n.*\nFull output saved to: (.+)"
OUTPUT_KEYS = ("output", "content")
TRUNCATION_MARKERS = ("<persisted-output>", "[OUTPUT TRUNCATED", "[Old tool output cleared")


def read_database(source: Source) -> TranscriptBuilder:
    builder, metadata = TranscriptBuilder(source), source.metadata
    with open_database(source.path) as database:
        sessions = {
            session_id: _fetch_session(database, session_id)
            for session_id in (source.session_id, *metadata["sessions"])
        }
        rows = [row for session_id in metadata["sessions"] for row in _fetch_messages(database, session_id)]
        messages = remove_duplicates(read_messages(rows))
        usage_rows = [row for session_id in sessions for row in _fetch_model_usage(database, session_id)]
        if "origin" in metadata:
            builder.origin_id = metadata["origin"]
            mark_inherited(messages, read_messages(_fetch_messages(database, metadata["copied"])))
    builder.title = next(filter(None, (session.get("title") for session in sessions.values())), None)
    builder.started_at = sessions[source.session_id].get("started_at")
    _add_messages(builder, messages, sessions)
    for session_id, session in sessions.items():
        _apply_session_settings(builder, session)
        builder.add_session_metadata(session, SESSION_FIELDS)
        _add_usage(builder, session_id, session)
    builder.add_session_metadata({"modelUsage": usage_rows}, MODEL_USAGE_FIELDS)
    for row in usage_rows:
        if row.get("task"):  # an auxiliary request, which the session totals exclude
            builder.model, builder.provider = row.get("model"), row.get("billing_provider")
            _add_usage(builder, compute_digest([row.get(column) for column in MODEL_USAGE_KEY]), row)
    return builder


def _add_usage(builder: TranscriptBuilder, key: str, row: Row) -> None:
    add_session_usage(
        builder,
        key,
        input=row.get("input_tokens"),
        output=row.get("output_tokens"),
        cache_read=row.get("cache_read_tokens"),
        cache_write=row.get("cache_write_tokens"),
        reasoning=row.get("reasoning_tokens"),
        cost=row.get("actual_cost_usd") or row.get("estimated_cost_usd") or None,
    )


def read_file(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    if source.path.suffix == ".jsonl":
        records = list(read_jsonl(source.path))
    else:
        if not isinstance(get_nested(snapshot := read_json(source.path), "messages"), list):
            raise ValueError("the snapshot has no `messages` list")
        builder.model, builder.started_at = snapshot.get("model"), snapshot.get("session_start")
        builder.add_session_metadata(snapshot, SESSION_FIELDS)
        records = [item if isinstance(item, dict) else {"value": item} for item in snapshot["messages"]]
    messages = remove_duplicates(read_messages(records))
    if source.path.suffix == ".json":
        mark_reviewed(messages)
    _add_messages(builder, messages, {})
    return builder


def _fetch_session(database: Database, session_id: str) -> Row:
    return (
        get_dict(database.fetch_rows("SELECT * FROM sessions WHERE id = ?", session_id), 0)
        if "sessions" in database.table_names
        else {}
    )


def _fetch_model_usage(database: Database, session_id: str) -> list[Row]:
    query = "SELECT * FROM session_model_usage WHERE session_id = ?"
    has_table = "session_id" in database.get_column_names("session_model_usage")
    return database.fetch_rows(query, session_id) if has_table else []


def _fetch_messages(database: Database, session_id: str) -> list[Row]:
    return database.fetch_rows("SELECT * FROM messages WHERE session_id = ? ORDER BY rowid", session_id)


def _apply_session_settings(builder: TranscriptBuilder, session: Row) -> None:
    builder.model, builder.provider = session.get("model"), session.get("billing_provider")
    builder.git_branch = session.get("git_branch")


def _add_messages(builder: TranscriptBuilder, messages: list[Message], sessions: dict[str, Row]) -> None:
    previous_key = None
    for message in messages:
        if session := sessions.get(get_str(message.record, "session_id")):
            _apply_session_settings(builder, session)
        builder.is_active, builder.is_inherited = not message.is_undone, message.is_inherited
        # `/retry` stores every row again with new ids and timestamps, so only content identifies a turn.
        turn_id = compute_digest((builder.session_id, previous_key, message.key))
        previous_key = previous_key if message.role == SESSION_META_ROLE else message.key
        with builder.guard_record(message.record, MESSAGE_FIELDS):
            _add_message(builder, message, turn_id)


def _add_message(builder: TranscriptBuilder, message: Message, turn_id: str) -> None:
    record, timestamp = message.record, message.record.get("timestamp")
    if prompt := message.prompt:
        if prompt.text or prompt.files or message.images or not prompt.context:
            files, images = prompt.files, message.images
            builder.add_prompt(
                prompt.text,
                timestamp,
                turn_id=turn_id,
                context_files=files,
                attachments=images,
                injected_context=prompt.context,
            )
        else:
            builder.add_event(prompt.event, prompt.context, timestamp, turn_id=turn_id)
    elif message.role == "assistant":
        _add_response(builder, message, turn_id)
    elif message.role == "tool":
        output, steering_prompts = split_steering(message.text)
        _add_result(builder, message, output)
        for text in steering_prompts:
            builder.add_prompt(text, timestamp, turn_id=compute_digest((turn_id, text)))
    elif message.role in (SUMMARY_ROLE, "system"):
        builder.add_event(
            "compaction" if message.role == SUMMARY_ROLE else "context", message.text, timestamp, turn_id=turn_id
        )
    elif message.role == SESSION_META_ROLE:
        builder.model = record.get("model") or builder.model
    else:
        builder.add_unknown_record(record, timestamp)


def _add_response(builder: TranscriptBuilder, message: Message, turn_id: str) -> None:
    turn = builder.add_response(message.record.get("timestamp"), turn_id=turn_id)
    builder.append_text(turn, message.text)
    builder.append_reasoning(turn, _get_reasoning(message.record))
    builder.add_attachments(turn, message.images)
    for call in message.calls:
        with builder.guard_record(call):
            function = call.get("function") or call
            arguments = parse_embedded_json(function.get("arguments"))
            summary = get_nested(arguments, "goal") or get_nested(arguments, "code")
            builder.add_tool_call(turn, call.get("id"), function.get("name"), arguments, summary=summary)


def _get_reasoning(record: Record) -> str:
    """Return the reasoning text from the first of three redundant columns that has it."""
    if text := get_str(record, "reasoning") or get_str(record, "reasoning_content"):
        return text
    details = get_records(parse_embedded_json(record.get("reasoning_details")))
    return "\n\n".join(
        filter(None, (get_str(detail, key) for detail in details for key in ("text", "thinking", "summary")))
    )


def _add_result(builder: TranscriptBuilder, message: Message, output: str) -> None:
    """Add a tool result. `output` is one line of JSON, which contains the error status, and optional hints."""
    details: Record = {}
    if match := re.match(PERSISTED_OUTPUT, preview := output):
        path = builder.source.path
        profile_directory = path.parent if builder.source.layout else path.parent.parent
        output = resolve_external_output(preview, match[1], profile_directory / "cache" / "spillover")[0]
        details = extract_preview_details(preview, output)
    line, separator, hints = output.partition("\n\n")
    result: Any = parse_embedded_json(line)
    if not isinstance(result, dict):
        result = {}
    if output_key := next((key for key in OUTPUT_KEYS if isinstance(result.get(key), str)), None):
        output = (result[output_key] or get_str(result, "error")) + separator + hints
        details |= {
            key: value for key, value in omit_keys(result, {output_key, "exit_code"}).items() if value is not None
        }
    details |= {name: result[key] for name, key in (("diff", "diff"), ("exitCode", "exit_code")) if key in result}
    is_error = result.get("error") or result.get("exit_code") or result.get("success") is False
    turn = builder.add_tool_result(
        message.record.get("tool_call_id"),
        output,
        name=message.record.get("tool_name") or message.record.get("name"),
        is_error=is_error,
        details=details,
        is_pruned=any(marker in output for marker in TRUNCATION_MARKERS),
    )
    builder.add_attachments(turn, message.images)
    for key in ("files_modified", "files_created", "files_deleted"):
        builder.add_modified_files(turn, get_list(result, key))
