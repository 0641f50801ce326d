"""Reader for V2 threads: one row per item, in order."""

from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Event,
    Record,
    Row,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    open_database,
    parse_embedded_json,
    parse_record,
)
from ai_history.decoders.t3code import tables
from ai_history.decoders.t3code.fields import THREAD_FIELDS, V2_ROW_FIELDS, V2_RUN_FIELDS
from ai_history.decoders.t3code.messages import add_prompt, add_task, read_attachments, select_response

ENVELOPE_KEYS = {
    *("id", "threadId", "runId", "nodeId", "providerThreadId", "providerTurnId", "nativeItemRef", "parentItemId"),
    *("ordinal", "status", "startedAt", "completedAt", "updatedAt"),
}
# Item type -> its kind, and the keys of its input and of its output.
TOOL_ITEM_TYPES: dict[str, tuple[ToolKind | None, tuple[str, ...], str]] = {
    "command_execution": ("shell", ("input",), "output"),
    "file_change": ("edit", ("fileName", "changes"), ""),
    "file_search": ("search", ("pattern", "patterns"), "results"),
    "web_search": ("web", ("pattern", "patterns"), "results"),
    "dynamic_tool": (None, ("input",), "output"),
    "subagent": ("agent", ("prompt",), "result"),
}
EVENT_ITEM_TYPES: dict[str, Event] = {
    "compaction": "compaction",
    "handoff": "change",
    "error": "error",
    **dict.fromkeys(("system_notice", "notification", "todo_list", "approval_request"), "notice"),
    **dict.fromkeys(("user_input_request", "secret_request", "link_request", "fork", "thread_created"), "notice"),
    **dict.fromkeys(("run_interrupt_request", "run_interrupt_result"), "notice"),
}
UNFINISHED_STATUSES = ("pending", "running", "waiting")


def read_thread(builder: TranscriptBuilder, metadata: Record, v1_message_ids: set[str]) -> None:
    with open_database(Path(metadata["path"])) as database:
        lineage = _read_lineage(database, builder.session_id)
        for row in tables.fetch_thread_rows(database, tables.V2_THREADS, builder.session_id):
            builder.add_session_metadata(row, THREAD_FIELDS)
        runs, provider_turns = (
            {
                row.get(key): row
                for thread_id, _ in lineage
                for row in tables.fetch_thread_rows(database, table, thread_id)
            }
            for table, key in ((tables.V2_RUNS, "run_id"), (tables.V2_PROVIDER_TURNS, "provider_turn_id"))
        )
    for row in (*runs.values(), *provider_turns.values()):
        row["payload"] = parse_embedded_json(row.pop("payload_json", None))
    started_run_ids: set[object] = set()
    last_responses: dict[str, TurnDraft] = {}
    response: TurnDraft | None = None
    for row in (row for _, rows in lineage for row in rows):
        item = parse_record(row.pop("payload_json", None), f"item {row.get('turn_item_id')}")
        if get_str(item, "messageId") in v1_message_ids:
            continue
        with builder.guard_record(item):
            run = runs.get(row.get("run_id"), {})
            provider_turn_id = get_str(row, "provider_turn_id") or get_str(item, "providerTurnId")
            provider_thread_id = row.get("provider_thread_id") or run.get("provider_thread_id")
            is_mirrored = metadata["whollyMirrored"] or provider_thread_id in metadata["mirrored"]
            builder.is_inherited = is_mirrored or row["thread_id"] != builder.session_id
            is_withdrawn = run.get("status") == "cancelled" and item.get("inputIntent") == "queued_turn"
            builder.is_active = run.get("status") != "rolled_back" and not is_withdrawn
            model = get_nested(provider_turns, provider_turn_id, "payload", "model")
            builder.model = model or get_nested(run, "payload", "modelSelection", "model") or metadata["model"]
            turn = _add_item(builder, row, item, response)
            if turn.role == "assistant":
                response = last_responses[provider_turn_id] = turn
            elif turn.role == "user":
                response = None
            if row.get("run_id") not in started_run_ids:
                started_run_ids.add(row.get("run_id"))
                builder.add_metadata(turn, {"run": run}, V2_RUN_FIELDS)
        builder.collect_metadata({**row, "payload": _get_unconsumed_fields(item, row)}, V2_ROW_FIELDS)
    for provider_turn_id, turn in last_responses.items():
        usage = get_dict(provider_turns, provider_turn_id, "payload", "turnTokenUsage")
        builder.add_metadata(turn, {"providerTurn": provider_turns.get(provider_turn_id)}, V2_RUN_FIELDS)
        builder.set_usage(
            turn,
            input=usage.get("inputTokens"),
            output=usage.get("outputTokens"),
            cache_read=usage.get("cachedInputTokens"),
            cache_write=usage.get("cacheCreationTokens"),
            reasoning=usage.get("reasoningTokens"),
            input_includes_cache=True,
        )


def _get_unconsumed_fields(item: Record, row: Row) -> Record:
    """Return `item`, or only its envelope if its other fields are in a tool call, a result or an event."""
    item_type = get_str(item, "type") or get_str(row, "type")
    if item_type in EVENT_ITEM_TYPES or (item_type in TOOL_ITEM_TYPES and row.get("status") not in UNFINISHED_STATUSES):
        return {key: value for key, value in item.items() if key in ENVELOPE_KEYS}
    return item


def _read_lineage(database: Database, thread_id: str) -> list[tuple[str, list[Row]]]:
    """Return (thread id, item rows) for each ancestor of `thread_id` up to its fork point, then for the thread."""
    rows_by_thread: dict[str, list[Row]] = {}
    last_run_id = None
    while thread_id and thread_id not in rows_by_thread:
        rows = tables.fetch_thread_rows(database, tables.V2_ITEMS, thread_id)
        rows.sort(key=lambda row: ordinal if isinstance(ordinal := row.get("ordinal"), int) else 0)
        if last_run_id:
            del rows[
                max((position for position, row in enumerate(rows, 1) if row.get("run_id") == last_run_id), default=0) :
            ]
        rows_by_thread[thread_id] = rows
        payload = parse_embedded_json(
            get_nested(tables.fetch_thread_rows(database, tables.V2_THREADS, thread_id), 0, "payload_json")
        )
        last_run_id = get_str(payload, "forkedFrom", "runId")
        if not last_run_id or get_nested(payload, "lineage", "relationshipToParent") != "fork":
            break
        thread_id = get_str(payload, "forkedFrom", "threadId") or get_str(payload, "lineage", "parentThreadId")
    return list(reversed(rows_by_thread.items()))


def _add_item(builder: TranscriptBuilder, row: Row, item: Record, response: TurnDraft | None) -> TurnDraft:
    timestamp = item.get("startedAt") or item.get("updatedAt") or row.get("updated_at")
    turn_id, kind = item.get("messageId") or row.get("turn_item_id"), item.get("type") or row.get("type")
    match kind, item:
        case _, CorruptRecord():
            pass
        case "user_message", {"text": str(text), "createdBy": "user"} if not item.get("scheduledTaskId"):
            return add_prompt(builder, text, timestamp, turn_id, item.get("attachments"), item.get("context"))
        case "user_message", {"text": str(text)}:
            return add_task(builder, text, timestamp, turn_id, item.get("attachments"))
        case ("assistant_message", {"text": str(text)}) | ("proposed_plan", {"markdown": str(text)}):
            builder.append_text(turn := select_response(builder, timestamp, turn_id), text)
            builder.add_attachments(turn, read_attachments(builder, item.get("attachments")))
            return turn
        case "reasoning", {"text": str(text)}:
            builder.append_reasoning(turn := select_response(builder, timestamp, turn_id), text)
            return turn
        case "checkpoint", _:
            turn = response or builder.add_response(timestamp, turn_id=turn_id)
            builder.add_modified_files(turn, [file.get("path") for file in get_records(item, "files")])
            return turn
        case str(), _ if kind in TOOL_ITEM_TYPES:
            return _add_tool_item(builder, kind, item, row.get("status"), timestamp, turn_id)
        case str(), _ if kind in EVENT_ITEM_TYPES:
            detail = {key: value for key, value in omit_keys(item, ENVELOPE_KEYS).items() if value is not None}
            key = next((key for key in ("summary", "message", "title") if get_str(detail, key)), None)
            return builder.add_event(
                EVENT_ITEM_TYPES[kind],
                {"text": detail.pop(key), **detail} if key else detail,
                timestamp,
                turn_id=turn_id,
            )
    return builder.add_unknown_record(item, timestamp)


def _add_tool_item(
    builder: TranscriptBuilder, item_type: str, item: Record, status: Any, timestamp: Any, turn_id: Any
) -> TurnDraft:
    kind, input_keys, output = TOOL_ITEM_TYPES[item_type]
    arguments = item.get("input", {key: item[key] for key in input_keys if item.get(key)})
    patterns = item.get("patterns")
    summary = ", ".join(map(str, patterns)) if isinstance(patterns, list) else None
    turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
    call_id = builder.add_tool_call(
        turn, turn_id, item.get("toolName") or item_type, arguments, kind=kind, summary=summary
    )
    if status in UNFINISHED_STATUSES and not item.get(output):
        return turn
    remaining_fields = omit_keys(item, {*ENVELOPE_KEYS, *input_keys, output, "type", "toolName"})
    details = {
        ("diff" if key == "diffStr" else key): value for key, value in remaining_fields.items() if value is not None
    }
    is_error = status == "failed" or bool(item.get("exitCode"))
    builder.add_tool_result(call_id, item.get(output), is_error=is_error, details=details)
    if not is_error:
        builder.add_modified_files(turn, [change.get("path") for change in get_records(item, "changes")])
    return turn
