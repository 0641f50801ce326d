"""Decoding of content blocks, tool calls and tool results."""

import re
from typing import Any

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_nested,
    get_str,
    normalize_path,
    omit_keys,
    parse_embedded_json,
    split_content,
)

DUPLICATE_RESULT_KEYS = {"stdout", "stderr", "exit_code"}  # duplicate the result's text and `exitCode`
EXTERNAL_OUTPUT_NOTICE = "Full output saved to"  # names a temporary file
INJECTED_PREFIXES = (
    "You MUST call the `final_output` tool NOW",
    "Use the load_skill tool to load the following skills: ",
)
EMBEDDED_FILE = r"--- Resource: (.+) ---\n|\n\n# ((?:/|[A-Za-z]:\\).*)\n```\n"  # inserted by an ACP client


def upgrade_block(block: Any) -> Any:
    """Convert an untagged `block` from before version 1.0 to the current format."""
    if not isinstance(block, dict) or "type" in block:
        return block
    match block:
        case {"text": str()}:
            return {"type": "text", **block}
        case {"tool_name": name}:
            call = {"name": name, "arguments": block.get("arguments")}
            return {"type": "toolRequest", "id": block.get("id"), "toolCall": {"value": call}}
        case {"tool_result": result}:
            items = parse_embedded_json(result)
            value = (
                [upgrade_block(get_nested(item, "Text") or item) for item in items]
                if isinstance(items, list)
                else [result]
            )
            return {"type": "toolResponse", "id": block.get("id"), "toolResult": {"value": value}}
    return block


def has_audience(block: Any, role: str) -> bool:
    audience = get_nested(block, "annotations", "audience")
    return not isinstance(audience, list) or not audience or role in audience


def is_typed(block: Record) -> bool:
    return (
        has_audience(block, "user")
        and not block["text"].startswith(INJECTED_PREFIXES)
        and not re.match(EMBEDDED_FILE, block["text"])
    )


def get_embedded_path(block: Record) -> str | None:
    if not (match := re.match(EMBEDDED_FILE, block["text"])):
        return None
    return match[2] or (normalize_path(match[1].partition("#")[0]) if match[1].startswith("file:") else None)


def add_call(builder: TranscriptBuilder, turn: TurnDraft, block: Record) -> None:
    call = get_dict(block, "toolCall", "value")
    name, arguments = get_str(call, "name"), call.get("arguments") if call else block["toolCall"]
    kind: ToolKind | None = None
    if name.endswith("__text_editor"):
        kind = "read" if get_nested(arguments, "command") == "view" else "edit"
    elif name in ("tree", "analyze"):
        kind = "search"
    summary = get_nested(arguments, "instructions") or get_nested(arguments, "source")
    builder.add_tool_call(turn, block.get("id"), name, arguments, kind=kind, summary=summary)


def add_result(builder: TranscriptBuilder, block: Record) -> None:
    result = block["toolResult"]
    if result.get("status") == "error":
        builder.add_tool_result(block.get("id"), result.get("error"), is_error=True)
        return
    value = result["value"]
    content = value.get("content") if isinstance(value, dict) else value
    items = content if isinstance(content, list) else [content or ""]
    # Older tools return one item for the model and one for display.
    model_items = [item for item in items if has_audience(item, "assistant")] or items
    blocks = [get_str(item, "resource", "text") or item for item in model_items]
    output, details = split_content(blocks)[0], {**get_dict(value, "_meta")}
    if (display_text := split_content([item for item in items if item not in model_items])[0]) not in output:
        details["shown"] = display_text
    structured = get_dict(value, "structuredContent")
    if "exit_code" in structured:
        details["exitCode"] = structured["exit_code"]
        structured = omit_keys(structured, DUPLICATE_RESULT_KEYS) if output else structured
    if structured:
        details["structuredContent"] = structured
    is_error = get_nested(value, "isError") or details.get("exitCode")
    builder.add_tool_result(
        block.get("id"), blocks, is_error=is_error, details=details, is_pruned=EXTERNAL_OUTPUT_NOTICE in output[-2000:]
    )
