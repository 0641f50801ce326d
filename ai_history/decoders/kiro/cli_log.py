"""CLI 2: a JSONL log and a JSON sidecar file per session."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    get_list,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    read_jsonl,
    read_sidecar_json,
)
from ai_history.decoders.kiro.fields import LOG_LINE_FIELDS, LOG_RUN_FIELDS, LOG_SIDECAR_FIELDS
from ai_history.decoders.kiro.images import decode_image
from ai_history.decoders.kiro.template_text import TEMPLATE_RESPONSES, add_user_message
from ai_history.decoders.kiro.tools import add_credits, add_tool_call, add_tool_result

LAYOUT = "log"


def find_logs(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("sessions/cli/*.jsonl"):
        sidecar = context.read_cached(sidecar_path := path.with_suffix(".json"), _read_header)
        if path.stat().st_size:
            yield Source(
                path.stem, path, sidecar["cwd"], sidecar["parent"], (sidecar_path,), metadata=sidecar, layout=LAYOUT
            )


def _read_header(path: Path) -> Record:
    """Read the sidecar at `path`. A subagent has both reason `subagent` and a parent; either also occurs alone."""
    sidecar = read_sidecar_json(path)
    linked_id, is_child = (
        get_str(sidecar, "parent_session_id"),
        get_nested(sidecar, "session_created_reason") == "subagent",
    )
    return {
        "cwd": get_str(sidecar, "cwd"),
        "parent": linked_id if is_child else "",
        "origin": "" if is_child else linked_id,
        "updated": normalize_timestamp(get_nested(sidecar, "updated_at")),
    }


def read_log(source: Source) -> TranscriptBuilder:
    builder, sidecar = TranscriptBuilder(source), read_sidecar_json(source.related_files[0])
    builder.title, builder.started_at = get_nested(sidecar, "title"), get_nested(sidecar, "created_at")
    builder.origin_id = source.metadata["origin"]
    builder.model = get_nested(sidecar, "session_state", "rts_model_state", "model_info", "model_id")
    runs = get_records(sidecar, "session_state", "conversation_metadata", "user_turn_metadatas")
    runs_by_last_id = {message_id: run for run in runs if (message_id := get_str(run, "message_ids", -1))}
    for line in read_jsonl(source.path):
        with builder.guard_record(line, LOG_LINE_FIELDS):
            run = runs_by_last_id.pop(get_str(line, "data", "message_id"), None)
            _add_line(builder, line, get_nested(line, "data", "meta", "timestamp") or get_nested(run, "end_timestamp"))
            add_credits(builder, [amount.get("value") for amount in get_records(run, "metering_usage")])
        if run and builder.turns:
            builder.add_metadata(builder.turns[-1], {"metering_usage": run.get("metering_usage")}, LOG_RUN_FIELDS)
    builder.add_session_metadata(sidecar, LOG_SIDECAR_FIELDS)
    return builder


def _add_line(builder: TranscriptBuilder, line: Record, timestamp: Any) -> None:
    turn_id = get_nested(line, "data", "message_id")
    match line:
        case {"kind": "Prompt", "data": {"content": list(blocks)}}:
            started_at = normalize_timestamp(builder.started_at)[:19]  # a prompt's time is in whole seconds
            builder.is_inherited = bool(builder.origin_id) and "" < normalize_timestamp(timestamp)[:19] < started_at
            text = "\n".join(get_str(block, "data") for block in blocks if get_nested(block, "kind") == "text")
            images = [decode_image(block.get("data")) for block in blocks if get_nested(block, "kind") == "image"]
            other_blocks = [block for block in blocks if get_nested(block, "kind") not in ("text", "image")]
            add_user_message(builder, text, timestamp, turn_id=turn_id, images=images, injected_context=other_blocks)
        case {"kind": "AssistantMessage", "data": {"content": [{"data": text}]}} if text in TEMPLATE_RESPONSES:
            builder.add_event("notice", text, timestamp, turn_id=turn_id)
        case {"kind": "AssistantMessage", "data": {"content": list(blocks)}}:
            turn = builder.add_response(timestamp, turn_id=turn_id)
            for block in blocks:
                match block:
                    case {"kind": "text", "data": text}:
                        builder.append_text(turn, text)
                    case {"kind": "thinking" | "reasoning", "data": str(reasoning) | {"text": str(reasoning)}}:
                        builder.append_reasoning(turn, reasoning)
                    case {"kind": "toolUse", "data": dict(call)}:
                        add_tool_call(builder, turn, call.get("toolUseId"), call.get("name"), call.get("input"))
                    case _:
                        builder.add_unknown_record(block)
        case {"kind": "ToolResults", "data": {"content": list(blocks)}}:
            for block in blocks:
                if get_nested(block, "kind") == "toolResult":
                    parts = [get_nested(part, "data") or "" for part in get_list(block, "data", "content")]
                    add_tool_result(
                        builder, get_nested(block, "data", "toolUseId"), parts, get_nested(block, "data", "status")
                    )
                else:
                    builder.add_unknown_record(block)
        case {"kind": "Clear"}:
            builder.add_event("command", "/clear")
        case {"kind": "Compaction"}:
            builder.add_event("compaction", get_nested(line, "data", "summary"))
        case _:
            builder.add_unknown_record(line)
