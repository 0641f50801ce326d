"""Reader for V1 threads: messages, plans and activities, merged by time."""

from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    Event,
    Record,
    Row,
    TranscriptBuilder,
    TurnDraft,
    get_records,
    get_str,
    open_database,
    parse_embedded_json,
    parse_record,
)
from ai_history.decoders.t3code import tables
from ai_history.decoders.t3code.fields import THREAD_FIELDS, V1_ROW_FIELDS, V1_TURN_FIELDS
from ai_history.decoders.t3code.messages import add_prompt, select_response
from ai_history.decoders.t3code.v1_tools import add_call, merge_call_activities

DROPPED_ACTIVITIES = ("context-window.updated",)  # snapshots of the context's size, which do not add up to usage


def read_thread(builder: TranscriptBuilder, metadata: Record) -> set[str]:
    """Add the thread's turns to `builder`, and return its message ids, which V2 may have imported."""
    with open_database(Path(metadata["path"])) as database:
        threads, messages, plans, activities, turns = (
            tables.fetch_thread_rows(database, table, builder.session_id)
            for table in (tables.THREADS, tables.MESSAGES, tables.PLANS, tables.ACTIVITIES, tables.TURNS)
        )
    for row in threads:
        builder.add_session_metadata(row, THREAD_FIELDS)
    activities = sorted((row for row in activities if row.get("kind") not in DROPPED_ACTIVITIES), key=_get_sort_key)
    for row in activities:
        row["payload"] = parse_record(row.pop("payload_json", None) or "{}", f"activity {row.get('activity_id')}")
    builder.model, builder.is_inherited = metadata["model"], metadata["whollyMirrored"]
    last_responses: dict[str, TurnDraft] = {}
    for row in sorted(
        (*messages, *plans, *merge_call_activities(activities)), key=lambda row: get_str(row, "created_at")
    ):
        with builder.guard_record(row, V1_ROW_FIELDS):
            turn = _add_row(builder, row, row.get("created_at"))
            if turn.role == "assistant":
                last_responses[get_str(row, "turn_id")] = turn
    for row in turns:
        if response := last_responses.get(get_str(row, "turn_id")):
            builder.add_metadata(response, {"turn": row}, V1_TURN_FIELDS)
            builder.add_modified_files(
                response,
                [file.get("path") for file in get_records(parse_embedded_json(row.get("checkpoint_files_json")))],
            )
    builder.close_response()
    return {get_str(row, "message_id") for row in messages} - {""}


def _get_sort_key(activity: Row) -> tuple[str, int]:
    return get_str(activity, "created_at"), sequence if isinstance(sequence := activity.get("sequence"), int) else 0


def _add_row(builder: TranscriptBuilder, row: Row, timestamp: Any) -> TurnDraft:
    turn_id = row.get("message_id") or row.get("plan_id") or row.get("activity_id")
    match row:
        case {"role": "user", "text": str(text)}:
            return add_prompt(
                builder,
                text,
                timestamp,
                turn_id,
                parse_embedded_json(row.get("attachments_json")),
                parse_embedded_json(row.get("context_json")),
            )
        case {"role": "assistant", "text": str(text)} | {"plan_markdown": str(text)}:
            builder.append_text(turn := select_response(builder, timestamp, turn_id), text)
            return turn
        case {"role": "reasoning", "text": str(text)}:
            builder.append_reasoning(turn := select_response(builder, timestamp, turn_id), text)
            return turn
        case {"role": "system", "text": str(text)}:
            return builder.add_event("notice", text, timestamp, turn_id=turn_id)
        case {"payload": CorruptRecord() as corrupt_record}:
            return builder.add_unknown_record(corrupt_record, timestamp)
        case {"call": call_id}:
            return add_call(builder, row, call_id, timestamp)
        case {"kind": str(kind), "payload": payload}:
            event: Event = "error" if row.get("tone") == "error" or kind == "runtime.error" else "notice"
            text = ": ".join(filter(None, (get_str(row, "summary"), get_str(payload, "message"))))
            detail = {"text": text, "kind": kind, "payload": payload}
            return builder.add_event(
                "compaction" if kind == "context-compaction" else event, detail, timestamp, turn_id=turn_id
            )
    return builder.add_unknown_record(row, timestamp)
