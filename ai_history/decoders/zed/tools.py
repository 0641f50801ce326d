"""Decoding of tool calls and results."""

import re
from typing import Any

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_base_name,
    get_str,
    normalize_path,
    parse_embedded_json,
    split_content,
)

TOOL_KINDS: dict[str, ToolKind] = dict.fromkeys(("delete_path", "move_path", "copy_path"), "edit")
TRUNCATED_OUTPUT_PREFIX = "Command output too long."


def add_call(builder: TranscriptBuilder, turn: TurnDraft, call: Record) -> None:
    name, arguments = get_str(call, "name"), call.get("input")
    match arguments:
        case {"type": "json" | "text", "value": value, **other_fields} if not other_fields:
            arguments = value
        case None:
            arguments = parse_embedded_json(call.get("raw_input"))
    summary = get_str(arguments, "destination_path") or get_str(arguments, "glob")
    # Edit paths start with the project name, so `add_result` records the modified files.
    builder.add_tool_call(
        turn, call.get("id"), name, arguments, kind=TOOL_KINDS.get(name), summary=summary, infer_modified_files=False
    )


def add_result(builder: TranscriptBuilder, call_id: object, result: Record) -> None:
    content, structured_result, is_error = result.get("content"), result.get("output"), result.get("is_error")
    call = builder.find_tool_call(call_id)
    output, images = split_content(
        [_convert_content_part(part) for part in (content if isinstance(content, list) else [content])]
    )
    details: Record = {}
    if (
        structured_result
        and structured_result not in (content, output, {"Text": output})
        and [structured_result] != content
    ):
        details = dict(structured_result) if isinstance(structured_result, dict) else {"value": structured_result}
    if (
        call
        and call.kind == "shell"
        and (match := re.search(r"failed with exit code (-?\d{1,10})", output.partition("```")[0]))
    ):
        details["exitCode"], is_error = int(match[1]), True
    name, is_pruned = result.get("tool_name"), output.startswith(TRUNCATED_OUTPUT_PREFIX)
    turn = builder.add_tool_result(call_id, output, name=name, is_error=is_error, details=details, is_pruned=is_pruned)
    builder.add_attachments(turn, images)
    if call and call.kind == "edit" and not is_error:
        keys = ("source_path", "destination_path") if call.name == "move_path" else ("path", "destination_path")
        project = get_base_name(normalize_path(builder.source.cwd or ""))
        paths = (get_str(call.input, key) for key in keys)
        builder.add_modified_files(
            turn, (path.removeprefix(f"{project}/").removeprefix(f"{project}\\") for path in paths)
        )


def _convert_content_part(part: Any) -> Any:
    match part:
        case {"Text": str(text)}:
            return text
        case {"Image": {"source": data}}:
            return {"type": "image", "mimeType": "image/png", "data": data}
    return "" if part is None else part
