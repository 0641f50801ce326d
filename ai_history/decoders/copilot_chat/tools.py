"""Tool calls and results, assembled from model rounds, display parts and external output files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    format_compact_json,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_uri_location,
    get_user_directory,
    omit_keys,
    parse_embedded_json,
    read_relocated_bytes,
)
from ai_history.decoders.copilot_chat.extension_logs import EventLog
from ai_history.decoders.copilot_chat.responses import ToolInvocation

DENIED, SKIPPED = 0, 5
ERROR_PREFIXES = ("ERROR while calling tool", "ERROR: ")
TRUNCATION_MARKER = "[VS Code: value truncated for persistence"
EXTERNAL_OUTPUT_PREFIXES = ("[Output too large", "Large tool result")
EXTERNAL_OUTPUT_PATTERN = r"[/\\](copilot-terminal-output|chat-session-resources)[/\\][^\s\]]*?\.(?:txt|json)"
TERMINAL_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|\r(?=\n)"


def add_tool_call(builder: TranscriptBuilder, turn: TurnDraft, call: ToolInvocation, log: EventLog) -> str:
    arguments = (
        parse_embedded_json(call.request.get("arguments")) if call.request else _get_displayed_arguments(call, log)
    )
    return builder.add_tool_call(
        turn, call.id, call.name, arguments, kind=call.kind, fallback_summary=_get_invocation_message(call.part)
    )


def add_tool_result(
    builder: TranscriptBuilder, turn: TurnDraft, call_id: str, call: ToolInvocation, results: Record, log: EventLog
) -> None:
    part, tool_data = call.part, get_dict(call.part, "toolSpecificData")
    builder.add_modified_files(turn, get_edited_files(call.edits))
    result_blocks = get_list(results, get_str(call.request, "id"), "content")
    output, attachments = _split_result_blocks(result_blocks) if result_blocks else _get_displayed_output(part)
    exit_code = get_nested(tool_data, "terminalCommandState", "exitCode")
    confirmation = part.get("isConfirmed")
    is_refused = confirmation is False or get_nested(confirmation, "type") in (DENIED, SKIPPED)
    error = part.get("resultError") or get_nested(part, "resultDetails", "isError") or output.startswith(ERROR_PREFIXES)
    details = {
        "exitCode": exit_code,
        "refused": is_refused or None,
        "editedCommand": get_nested(tool_data, "commandLine", "userEdited"),
        "childCalls": [_summarize_child_call(child) for child in call.child_parts] or None,
        "childMessages": (tool_data.get("kind") == "subagent" and log.child_messages.get(call.id)) or None,
    }
    details = {name: value for name, value in details.items() if value is not None}
    if result_blocks or output or attachments or details or error:
        external_output = _read_external_output(builder.source.path, output)
        is_pruned = not external_output and (
            not result_blocks or output.startswith(EXTERNAL_OUTPUT_PREFIXES) or TRUNCATION_MARKER in output
        )
        is_error = error or is_refused or exit_code
        builder.add_tool_result(
            call_id, external_output or output, is_error=is_error, details=details, is_pruned=is_pruned
        )
        builder.add_attachments(turn, attachments)


def get_edited_files(edits: list[Record]) -> Iterator[str | None]:
    for part in edits:
        if part.get("isEdit") is not False:
            yield get_uri_location(part.get("uri"))
        for edit in get_records(part, "edits"):
            yield from (get_uri_location(edit.get(key)) for key in ("oldResource", "newResource"))


def get_text_edits(edits: list[Record]) -> list[Record]:
    """Return the text changes in the display parts `edits`, by file."""
    groups = ((part, [edit for group in get_list(part, "edits") for edit in get_records(group)]) for part in edits)
    return [{"file": get_uri_location(part.get("uri")), "edits": changes} for part, changes in groups if changes]


def decode_bytes(value: Any) -> bytes | str | None:
    """Return the bytes, or base64 text, of any JSON serialization of a buffer."""
    match value:
        case str(text) | {"$base64": str(text)}:
            return text
        case {"data": inner} | {"buffer": inner}:
            return decode_bytes(inner)
        case {"0": int()}:
            return bytes(value.values())
        case [int(), *_]:
            return bytes(value)
    return None


def _get_invocation_message(part: Record) -> str:
    return get_str(part, "invocationMessage") or get_str(part, "invocationMessage", "value")


def _get_displayed_arguments(call: ToolInvocation, log: EventLog) -> Any:
    if logged_arguments := log.arguments.get(call.id):
        return logged_arguments
    tool_data = get_dict(call.part, "toolSpecificData")
    if tool_data.get("kind") == "terminal":
        return {"command": get_nested(tool_data, "commandLine", "original") or tool_data.get("command")}
    if text_edits := get_text_edits(call.edits):
        return text_edits
    displayed_input = parse_embedded_json(get_nested(call.part, "resultDetails", "input")) or tool_data.get("rawInput")
    return displayed_input or omit_keys(tool_data, ("kind", "result"))


def _get_displayed_output(part: Record) -> tuple[str, list[AttachmentDraft]]:
    tool_data, details = get_dict(part, "toolSpecificData"), part.get("resultDetails")
    if text := get_str(tool_data, "terminalCommandOutput", "text"):
        return re.sub(TERMINAL_ESCAPES, "", text), []
    if text := get_str(tool_data, "result") or get_str(details, "output") or get_str(part, "resultError"):
        return text, []
    if entries := get_list(details):
        return "\n".join(
            get_uri_location(get_nested(entry, "uri") or entry) or format_compact_json(entry) for entry in entries
        ), []
    return _split_result_blocks(get_list(details, "output"))


def _summarize_child_call(part: Record) -> Record:
    command = get_nested(part, "toolSpecificData", "commandLine", "original")
    return {
        "id": part.get("toolCallId"),
        "name": part.get("toolId"),
        "summary": command or _get_invocation_message(part),
        "output": _get_displayed_output(part)[0],
    }


def _split_result_blocks(blocks: list[Any]) -> tuple[str, list[AttachmentDraft]]:
    texts, attachments = [], []
    for block in blocks:
        match block:
            case {"mimeType": "cache_control"}:
                pass  # a marker for the provider
            case {"mimeType": str(mime_type)} if not block.get("isText"):
                attachments.append(
                    create_attachment(None, mime_type, decode_bytes(block.get("data") or block.get("value")))
                )
            case {"value": str(text)}:
                texts.append(text)
            case {"value": {"node": node}}:
                texts.append(_get_tree_text(node))
            case _:
                texts.append(format_compact_json(block))
    return "\n".join(texts), attachments


def _get_tree_text(root: Any) -> str:
    chunks: list[str] = []
    stack = [root]
    while stack:
        match stack.pop():
            case {"text": str(text)} as leaf:
                if leaf.get("lineBreakBefore") and chunks and not chunks[-1].endswith("\n"):
                    chunks.append("\n")
                if text:
                    chunks.append(text)
            case {"children": list(children)}:
                stack += reversed(children)
    return "".join(chunks)


def _read_external_output(session_path: Path, output: str) -> str | None:
    if not output.startswith(EXTERNAL_OUTPUT_PREFIXES) or not (
        match := re.search(EXTERNAL_OUTPUT_PATTERN, output[:2000])
    ):
        return None
    is_terminal = match[1] == "copilot-terminal-output"
    base_directory = (
        get_user_directory(session_path) / "caches"
        if is_terminal
        else session_path.parent.parent / "GitHub.copilot-chat"
    )
    content = read_relocated_bytes(base_directory / match[1], match[0])
    return content.decode(errors="replace") if content else None
