"""Tool calls, results and credits, shared by all Kiro layouts."""

import re
from typing import Any

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    classify_tool,
    extract_edited_paths,
    get_nested,
    get_str,
    omit_keys,
)

TOOL_KINDS: dict[str, ToolKind] = dict.fromkeys(("fs_append", "fsAppend", "append"), "edit")


def add_tool_call(
    builder: TranscriptBuilder,
    turn: TurnDraft,
    call_id: object,
    name: object,
    arguments: Any,
    kind: ToolKind | None = None,
) -> str:
    kind = kind or TOOL_KINDS.get(get_str(name)) or classify_tool(get_str(name))
    summary = ", ".join(extract_edited_paths(arguments)) if kind == "read" else None  # any path that the input names
    return builder.add_tool_call(turn, call_id, name, arguments, kind=kind, summary=summary)


def add_tool_result(builder: TranscriptBuilder, call_id: object, parts: list[Any], status: object) -> None:
    """Add the result in `parts`. A failed command has a `status` of success, so its exit status is checked too."""
    blocks: list[Any] = []
    details: Record = {}
    for part in parts:
        if isinstance(part, dict) and "exit_status" in part:
            blocks += filter(None, (part.get("stdout"), part.get("stderr")))
            match = re.search(r"-?\d{1,10}", str(part["exit_status"]))
            details = {"exitCode": int(match[0])} if match else {"status": part["exit_status"]}
            details |= omit_keys(part, {"exit_status", "stdout", "stderr"})
        else:
            blocks.append(part)
    is_error = get_str(status).lower() == "error" or get_nested(details, "exitCode")
    builder.add_tool_result(call_id, blocks, is_error=is_error, details=details)


def add_credits(builder: TranscriptBuilder, amounts: list[Any]) -> None:
    """Store the sum of `amounts` in the last response's detail. Credits are neither tokens nor dollars."""
    total = sum(amount for amount in amounts if isinstance(amount, int | float))
    if total and (turn := next((turn for turn in reversed(builder.turns) if turn.role == "assistant"), None)):
        builder.set_detail(turn, {"credits": total})
