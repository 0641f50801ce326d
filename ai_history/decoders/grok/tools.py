"""Tool calls and results in `updates.jsonl`."""

from typing import Any

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    classify_tool,
    format_unified_hunk,
    get_dict,
    get_nested,
    get_records,
    get_str,
    resolve_external_output,
    split_content,
)

FINAL_STATUSES = ("completed", "failed")
TOOL_KINDS: dict[str, ToolKind] = {
    "read": "read",
    "edit": "edit",
    "execute": "shell",
    "search": "search",
    "fetch": "web",
    "task": "agent",
}


def add_tool_call(builder: TranscriptBuilder, turn: TurnDraft, update: Record) -> None:
    tool, arguments = get_dict(update, "_meta", "x.ai/tool"), update.get("rawInput")
    name = get_str(tool, "name") or get_str(update, "title")
    kind = TOOL_KINDS.get(get_str(tool, "kind")) or classify_tool(name)
    fallback_summary = get_str(arguments, "target_directory") or (name != update.get("title") and update.get("title"))
    builder.add_tool_call(turn, update.get("toolCallId"), name, arguments, kind=kind, fallback_summary=fallback_summary)


def add_tool_result(builder: TranscriptBuilder, update: Record) -> None:
    """Add the result in `update`. Without a final status, it is the output so far of an unfinished call."""
    call_id, raw_output = get_str(update, "toolCallId"), update.get("rawOutput")
    items = get_records(update, "content")
    diffs = [item for item in items if item.get("type") == "diff"]
    output, attachments = split_content([item.get("content", item) for item in items if item.get("type") != "diff"])
    output = _complete_output(output, raw_output)
    is_pruned = update.get("status") not in FINAL_STATUSES
    if get_nested(raw_output, "truncated") and "output_file" in get_dict(raw_output):
        output, is_pruned = resolve_external_output(output, f"{call_id}.log", builder.source.path.with_name("terminal"))
    exit_code = get_nested(raw_output, "exit_code")
    details = {} if exit_code is None else {"exitCode": exit_code}
    if hunks := [format_unified_hunk(get_str(diff, "oldText"), get_str(diff, "newText")) for diff in diffs]:
        details["diff"] = "\n".join(hunks)
    call = builder.find_tool_call(call_id)
    # A search that finds nothing also exits with a non-zero code.
    is_error = update.get("status") == "failed" or (exit_code and (not call or call.kind != "search"))
    turn = builder.add_tool_result(
        call_id, output, is_error=is_error, details=details, is_pruned=is_pruned, attachments=attachments
    )
    if not is_error:
        builder.add_modified_files(turn, [diff.get("path") for diff in diffs])


def _complete_output(displayed_text: str, raw_output: Any) -> str:
    """Return `displayed_text`, extended with the text that only `raw_output` has."""
    variants = (raw_output, *get_dict(raw_output).values())
    texts = (get_str(variant, key) for variant in variants for key in ("output_for_prompt", "tool_output_for_prompt"))
    output = displayed_text or next(filter(None, texts), "")
    for key in ("stdout", "stderr") if output else ("output", "stdout", "stderr"):
        if (text := _decode_stream(get_nested(raw_output, key))) not in output:
            output = f"{output}\n{text}" if output else text
    return output or ("" if "exit_code" in get_dict(raw_output) else split_content(raw_output)[0])


def _decode_stream(value: object) -> str:
    """Return the text of `value`, a string or a list of byte values."""
    return (
        bytes(value).decode(errors="replace")
        if isinstance(value, list) and type(get_nested(value, 0)) is int
        else get_str(value)
    )
