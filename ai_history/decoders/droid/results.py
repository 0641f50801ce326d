"""Decoding of tool results, with their exit codes, diffs and external output files."""

import re
from typing import Any

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    get_nested,
    get_records,
    get_str,
    parse_embedded_json,
    resolve_external_output,
)

DIFF_PREFIXES = {"added": "+", "removed": "-"}
EXIT_CODE_PATTERN = r"\[Process exited with code (-?\d+)\]"
OUTPUT_FILE_PATTERN = r"saved to[^\n]*?[\\/]artifacts[\\/]tool-outputs[\\/]([\w.-]*\w)"
TAIL_LENGTH = 1000  # both patterns occur within this many final characters


def add_result(builder: TranscriptBuilder, block: Record) -> None:
    content, is_error, is_pruned = block.get("content"), block.get("is_error"), False
    call = builder.find_tool_call(block.get("tool_use_id"))
    kind = call.kind if call else None
    details: dict[str, Any] = {}
    if isinstance(content, str):
        tail = content[-TAIL_LENGTH:]
        if kind == "shell" and (exit_codes := re.findall(EXIT_CODE_PATTERN, tail)):
            details["exitCode"] = int(exit_codes[-1])
            is_error = is_error or details["exitCode"]
        if kind == "edit":
            edit_result = parse_embedded_json(content)
            is_error = is_error or get_nested(edit_result, "success") is False
            if lines := get_records(edit_result, "diffLines"):
                details["diff"] = "\n".join(map(_format_diff_line, lines))
        if "tool-outputs" in tail and (match := re.search(OUTPUT_FILE_PATTERN, tail)):
            sessions_directories = (path for path in builder.source.path.parents if path.name == "sessions")
            directories = (path.parent / "artifacts" / "tool-outputs" for path in sessions_directories)
            preview = content
            content, is_pruned = resolve_external_output(preview, match[1], *directories)
            if not is_pruned:
                details["preview"] = preview
        else:
            is_pruned = "Full command output saved to: " in tail  # a temporary file, outside the store
    builder.add_tool_result(block.get("tool_use_id"), content, is_error=is_error, details=details, is_pruned=is_pruned)


def _format_diff_line(line: Record) -> str:
    return DIFF_PREFIXES.get(get_str(line, "type"), " ") + get_str(line, "content")
