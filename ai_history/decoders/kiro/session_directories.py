"""IDE 1 and the CLI's v3 engine: one directory per session, with a log of payloads."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    create_attachment,
    find_paths,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    read_jsonl,
    read_sidecar_json,
    read_sidecar_text,
    split_content,
)
from ai_history.decoders.kiro.fields import PAYLOAD_LINE_FIELDS, SESSION_HEADER_FIELDS
from ai_history.decoders.kiro.tools import add_credits, add_tool_call

LAYOUT = "directory"
EXTERNAL_OUTPUT_DIRECTORY = "tool-outputs"
PLACEHOLDER_TITLE = "New Session"
# Internal state and permission prompts, which become metadata.
TURNLESS_TYPES = (
    "session_metadata",
    "session_event",
    "pending_interaction",
    "interaction_resolved",
    "ContextualHookInvoked",
)


def find_sessions(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("sessions/*/*/messages.jsonl"):
        with catch_errors(path):
            directory = path.parent
            header, output_paths = (
                context.read_cached(directory / "session.json", _read_header),
                tuple(find_paths(directory, f"{EXTERNAL_OUTPUT_DIRECTORY}/*")),
            )
            yield Source(
                directory.name, path, header["cwd"], related_files=output_paths, metadata=header, layout=LAYOUT
            )
            for child in find_paths(directory, "sub-executions/*.jsonl"):
                metadata = (
                    header
                    | {"title": "", "stored": None}
                    | context.read_cached(path, _read_children).get(child.stem, {})
                )
                yield Source(
                    child.stem, child, header["cwd"], directory.name, output_paths, metadata=metadata, layout=LAYOUT
                )


def _read_header(path: Path) -> Record:
    header = read_sidecar_json(path)
    fields = {key: get_str(header, key) for key in ("title", "createdAt", "modelId")}
    return fields | {"cwd": get_str(header, "workspacePaths", 0), "stored": header}


def _read_children(path: Path) -> dict[str, Record]:
    return {
        get_str(payload, "subSessionId"): {
            "title": get_str(payload, "subAgentName"),
            "task": get_str(payload, "prompt"),
        }
        for line in read_jsonl(path)
        if (payload := get_dict(line, "payload")).get("type") == "sub_agent_start"
    }


def read_session(source: Source) -> TranscriptBuilder:
    builder, header, lines = TranscriptBuilder(source), source.metadata, list(read_jsonl(source.path))
    builder.title = None if header["title"] == PLACEHOLDER_TITLE else header["title"]
    builder.started_at, builder.model = header["createdAt"], header["modelId"]
    builder.add_session_metadata(header["stored"], SESSION_HEADER_FIELDS)
    if header.get("task") and not any(get_nested(line, "payload", "type") == "user" for line in lines):
        builder.add_prompt(header["task"])
    for line, is_active in zip(lines, _compute_active_flags(lines), strict=True):
        builder.is_active = is_active
        with builder.guard_record(line, PAYLOAD_LINE_FIELDS):
            _add_line(builder, line)
    return builder


def _compute_active_flags(lines: list[Record]) -> list[bool]:
    """Return a flag per line. A `checkpoint_revert` deactivates lines from its target on; a summarization does not."""
    active_flags = [True] * len(lines)
    indexes_by_id: dict[str, int] = {}
    for index, line in enumerate(lines):
        match line.get("payload"):
            case {"kind": "checkpoint_revert", "effectiveFromMessageId": str(line_id)} if (
                line_id and line_id in indexes_by_id
            ):
                active_flags[indexes_by_id[line_id] : index] = [False] * (index - indexes_by_id[line_id])
        if not active_flags[indexes_by_id.setdefault(line_id := get_str(line, "id"), index)]:
            indexes_by_id[line_id] = index
    return active_flags


def _add_line(builder: TranscriptBuilder, line: Record) -> None:
    payload, timestamp = get_dict(line, "payload"), line.get("timestamp")
    match payload.get("type"):
        case "user":
            text, images = split_content(payload["content"])
            images += [
                create_attachment(None, image.get("mimeType"), image.get("data"))
                for image in get_records(payload, "images")
            ]
            builder.add_prompt(text, timestamp, attachments=images, injected_context=get_list(payload, "documents"))
        case "assistant" if payload.get("operationType") == "Summary":
            builder.add_event("compaction", payload["content"], timestamp)
            builder.close_response()
        case "assistant":
            append = builder.append_reasoning if payload.get("operationType") == "Reasoning" else builder.append_text
            append(builder.get_or_add_response(timestamp), split_content(payload["content"])[0])
        case "tool_call":
            _add_call(builder, payload, timestamp)
        case "tool_result":
            _add_result(builder, payload)
        case "usage_summary":
            add_credits(builder, [summary.get("usage") for summary in get_records(payload, "promptTurnSummaries")])
        case "turn_start" | "turn_end" | "tombstone":
            builder.close_response()
        case "session_start" | "agent_note" | "steering_inclusion":
            builder.add_event("context", payload, timestamp)
        case "sub_agent_start" | "sub_agent_complete":
            message = payload.get("prompt") or payload.get("response")
            builder.add_event("notice", omit_keys(payload, ("prompt", "response")) | {"text": message}, timestamp)
        case kind if kind not in TURNLESS_TYPES:
            builder.add_unknown_record(line, timestamp)


def _add_call(builder: TranscriptBuilder, payload: Record, timestamp: object) -> None:
    """Add a tool call, or update its input if it is logged again after a status change."""
    existing_call = builder.find_tool_call(call_id := payload.get("toolCallId"))
    if existing_call and not builder.find_tool_results(call_id):
        builder.set_tool_input(existing_call, payload.get("args") or existing_call.input)
        return
    is_edit = payload.get("kind") in ("edit", "delete", "move")
    arguments = payload.get("args") or ({"filePath": payload["filePath"]} if "filePath" in payload else {})
    add_tool_call(
        builder,
        builder.get_or_add_response(timestamp),
        call_id,
        payload.get("toolName"),
        arguments,
        "edit" if is_edit else None,
    )


def _add_result(builder: TranscriptBuilder, payload: Record) -> None:
    """Add a tool result. An external output file is located by name, since its absolute path may be stale."""
    content, is_pruned = payload.get("content"), False
    call = builder.find_tool_call(payload.get("toolCallId"))
    name = f"{call and call.name}-{payload.get('toolCallId')}.txt"
    if isinstance(content, str) and EXTERNAL_OUTPUT_DIRECTORY in content:
        output_path = next((file for file in builder.source.related_files if file.name in content), None)
        external_output = read_sidecar_text(output_path.parent, output_path.name) if output_path else None
        content, is_pruned = external_output or content, not external_output and name in content
    is_error = payload.get("success") is False or payload.get("status") == "denied"
    builder.add_tool_result(payload.get("toolCallId"), content, is_error=is_error, is_pruned=is_pruned)
