"""V1 tool calls. Each is stored as several activities, in its provider's format."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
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
)

STARTED, UPDATED, COMPLETED = "tool.started", "tool.updated", "tool.completed"
TOOL_KINDS: dict[str, ToolKind] = {"image_view": "read", "mcp_tool_call": "other"}
CLAUDE_RESULT_KEYS = ("type", "tool_use_id", "content", "is_error")
ITEM_RESULT_KEYS = ("id", "type", "status", "aggregatedOutput", "exitCode", "durationMs", "result", "error")


def merge_call_activities(activities: list[Row]) -> Iterator[Row]:
    """Yield `activities` with each call's rows merged into one, which has `call` (the id) and the last `kind`."""
    calls_by_id: dict[str, Row] = {}
    pending_by_type: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in activities:
        payload, kind = row["payload"], row.get("kind")
        if kind not in (STARTED, UPDATED, COMPLETED) or isinstance(payload, CorruptRecord):
            yield row
            continue
        call_id, pending_calls = (
            _get_call_id(payload),
            pending_by_type[get_str(row, "turn_id"), get_str(payload, "itemType")],
        )
        call = calls_by_id.get(call_id)
        if kind == STARTED:
            call = None if call and call["kind"] == COMPLETED else call
        elif call is None:  # early releases give a call its id only at the end
            candidates = [other for other in pending_calls if not (call_id and other["call"])]
            same_label = (other for other in candidates if other["payload"].get("detail") == payload.get("detail"))
            call = next(same_label, candidates[0] if candidates else None)
        if call is None:
            pending_calls.append(call := {**row, "call": call_id})
            yield call
        else:
            data = get_dict(call["payload"], "data") | get_dict(payload, "data")
            call["payload"] = call["payload"] | payload | ({"data": data} if data else {})
            call["kind"] = call["kind"] if call["kind"] == COMPLETED else kind
        if call_id:
            call["call"], calls_by_id[call_id] = call_id, call
        if kind == COMPLETED:
            pending_calls[:] = [other for other in pending_calls if other is not call]


def _get_call_id(payload: Record) -> str:
    key_paths = (("toolCallId",), ("data", "item", "id"), ("data", "result", "tool_use_id"), ("data", "toolCallId"))
    return next(filter(None, (get_str(payload, *keys) for keys in key_paths)), "")


def add_call(builder: TranscriptBuilder, row: Row, call_id: str, timestamp: Any) -> TurnDraft:
    payload = row["payload"]
    data, label = payload.get("data"), get_str(payload, "detail")
    name = get_str(data, "toolName") or get_str(payload, "itemType")
    is_error = payload.get("status") in ("failed", "declined")
    details: Record = {}
    match data:
        case {"item": dict(item)}:  # Codex
            arguments, output = omit_keys(item, ITEM_RESULT_KEYS), item.get("aggregatedOutput") or item.get("error")
            output = output or get_nested(item, "result", "content") or item.get("result")
            is_error |= item.get("status") in ("failed", "declined") or bool(item.get("exitCode") or item.get("error"))
            details = {"exitCode": item.get("exitCode"), "diff": _format_diff(item.get("changes"))}
            details["structuredContent"] = get_nested(item, "result", "structuredContent")
            details |= {"durationMs": item.get("durationMs"), **omit_keys(data, ("item",))}
        case {"toolName": _, "input": arguments}:  # Claude
            output = get_nested(data, "result", "content")
            is_error |= bool(get_nested(data, "result", "is_error"))
            details = omit_keys(get_dict(data, "result"), CLAUDE_RESULT_KEYS) | omit_keys(
                data, ("toolName", "input", "result")
            )
        case dict():
            arguments = omit_keys(data, ("toolCallId", "rawOutput", "content", "result"))
            outputs = [data[key] for key in ("rawOutput", "content", "result") if data.get(key)]
            output, details = next(iter(outputs), None), {"more": outputs[1:] or None}
        case _:
            arguments, output = data, None
    turn = builder.get_or_add_response(timestamp, turn_id=row.get("activity_id"))
    call_id = builder.add_tool_call(
        turn, call_id, name, arguments or label or None, kind=TOOL_KINDS.get(name), fallback_summary=label
    )
    if row["kind"] == COMPLETED or output:
        details = {key: value for key, value in details.items() if value not in (None, "")}
        builder.add_tool_result(call_id, output, is_error=is_error, details=details)
    return turn


def _format_diff(changes: Any) -> str:
    diffs = [(get_str(change, "path"), get_str(change, "diff")) for change in get_records(changes)]
    return "\n".join(f"--- {path}\n+++ {path}\n{diff.rstrip()}" for path, diff in diffs if diff)
