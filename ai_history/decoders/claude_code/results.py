"""Decoding of tool results and their structured `toolUseResult`."""

import re
from typing import Any

from ai_history.decoders.base import Record, TranscriptBuilder, get_dict, omit_keys, parse_embedded_json, split_content
from ai_history.decoders.claude_code.external_output import MARKER_TEXT, PREVIEW_KEY, OutputResolver

CLEARED_OUTPUT = "[Old tool result content cleared]"
MAX_LABEL_LENGTH = 40  # a duplicate string up to this length is kept


def add_result(builder: TranscriptBuilder, block: Record, structured_result: Any) -> None:
    content, call_id = block.get("content"), block.get("tool_use_id")
    stored_output, attachments = split_content(content)
    output, is_pruned = stored_output, stored_output == CLEARED_OUTPUT
    if MARKER_TEXT in stored_output:
        resolver = OutputResolver(builder.source.path)
        output = split_content(resolver.resolve_value(content))[0]
        attachments, is_pruned = attachments + resolver.attachments, resolver.is_pruned
    details: Record = {}
    if structured_result and structured_result != content:
        call = builder.find_tool_call(call_id)
        details = _extract_details(structured_result, output, content, call and call.input)
    if output is not stored_output and stored_output not in output:
        details[PREVIEW_KEY] = stored_output
    if (is_error := block.get("is_error")) and (match := re.match(r"Exit code (\d{1,9})\b", output)):
        details["exitCode"] = int(match[1])
    builder.add_tool_result(
        call_id, output, is_error=is_error, details=details, is_pruned=is_pruned, attachments=attachments
    )


def remove_duplicate_mcp_content(record: Record, block: Record) -> None:
    """Remove `mcpMeta.structuredContent` from `record` if the result `block` is the same value as JSON text."""
    mcp_fields = get_dict(record, "mcpMeta")
    if mcp_fields.get("structuredContent") == parse_embedded_json(block.get("content")):
        record["mcpMeta"] = omit_keys(mcp_fields, ("structuredContent",))


def _extract_details(structured_result: Any, output: str, content: Any, arguments: Any) -> Record:
    """Return the parts of `structured_result` that duplicate neither the output nor the call's `arguments`."""
    if not isinstance(structured_result, dict):
        is_duplicate = isinstance(structured_result, str) and structured_result.removeprefix("Error: ") in output
        return {} if is_duplicate else {"value": structured_result}
    argument_values = arguments.values() if isinstance(arguments, dict) else ()
    details = {}
    for key, value in structured_result.items():
        if isinstance(value, str):
            is_label = len(value) <= MAX_LABEL_LENGTH and key != "stdout"
            if not value or (not is_label and (value == content or value in argument_values or value in output)):
                continue
        elif key == "file" and isinstance(value, dict):
            value = omit_keys(value, ("content", "base64"))  # the output has it, with line numbers or as an image
        elif value == content:
            continue
        details[key] = value
    return details
