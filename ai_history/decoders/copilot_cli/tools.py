"""Tool calls and their results."""

import re

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_nested,
    get_records,
    get_str,
    omit_keys,
)
from ai_history.decoders.copilot_cli.session_files import read_external_output

EXIT_CODE_PATTERN = r"<(?:shellId: \S+ completed|(?:command with id: \S+ )?exited) with exit code (-?\d{1,10})>\s*\Z"


def add_tool_call(builder: TranscriptBuilder, turn: TurnDraft, call_id: object, name: object, arguments: object) -> str:
    kind: ToolKind | None = None
    summary = get_nested(arguments, "intent")
    if name == "str_replace_editor":
        kind, summary = "read" if get_nested(arguments, "command") == "view" else "edit", get_nested(arguments, "path")
    elif isinstance(name, str) and "-" in name:  # an MCP tool, named server-tool
        kind = "other"
    return builder.add_tool_call(turn, call_id, name, arguments, kind=kind, summary=summary)


def parse_exit_code(output: str) -> Record:
    match = re.search(EXIT_CODE_PATTERN, output[-200:])
    return {"exitCode": int(match[1])} if match else {}


def add_tool_result(builder: TranscriptBuilder, data: Record) -> TurnDraft:
    result = get_dict(data, "result")
    output = "\n".join(filter(None, (get_str(result, "content"), get_str(data, "error", "message"))))
    output = output or get_str(data, "result") or get_str(data, "error")
    details = omit_keys(result, {"content", "detailedContent", "binaryResultsForLlm"}) | parse_exit_code(output)
    details |= get_dict(data, "shellExecution")
    edited_paths = [edit.get("path") for edit in get_records(data, "fileEdits")]
    call = builder.find_tool_call(data.get("toolCallId"))
    kind = call.kind if call else None
    detailed_content = get_str(result, "detailedContent")
    is_diff = detailed_content[:20].lstrip().startswith("diff --git")
    if is_diff and (edited_paths or kind == "edit"):
        details["diff"] = detailed_content.lstrip()
    elif detailed_content not in output and not (is_diff and kind == "read"):  # a view's diff repeats the file
        details["detailedContent"] = detailed_content
    is_error = data.get("success") is False or details.get("exitCode")
    output, is_pruned = read_external_output(builder.source, output)
    turn = builder.add_tool_result(
        data.get("toolCallId"),
        output,
        is_error=is_error,
        details=details,
        is_pruned=is_pruned,
    )
    builder.add_modified_files(turn, edited_paths)
    return turn
