"""Parsing of tool outputs and execution events. Codex stores no error flag."""

import re
from typing import Any, NamedTuple

from ai_history.decoders.base import Record, get_dict, get_nested, get_str, omit_keys, parse_embedded_json

FAILURE_PREFIXES = (
    *("aborted", "Script failed", "apply_patch verification failed", "patch rejected", "exec command rejected"),
    *("exec_command failed", "write_stdin failed", "execution error", "failed to parse function arguments"),
    *("unsupported call", "failed in sandbox"),
)
HEADER_PREFIXES = ("Chunk ID: ", "Wall time: ", "Exit code: ", "Command: ")
EXIT_CODE_PATTERN = r"(?:(?!Output:).*\n){0,4}?(?:Process exited with code|Exit code:) (-?\d{1,12})\n"
ERROR_STATUSES = ("failed", "declined")
REFERENCE_KEYS = ("type", "id", "call_id", "turn_id")


class ToolOutcome(NamedTuple):
    content: Any
    is_error: bool
    details: Record


def parse_output(output: Any) -> ToolOutcome:
    if isinstance(output, list):
        return ToolOutcome(output, get_str(output, 0, "text").startswith(FAILURE_PREFIXES), {})
    if not isinstance(output, str):
        return ToolOutcome(get_nested(output, "content") or output, get_nested(output, "success") is False, {})
    if output.startswith(HEADER_PREFIXES) and (match := re.match(EXIT_CODE_PATTERN, output)):
        return ToolOutcome(output, match[1] != "0", {"exitCode": int(match[1])})
    if output.startswith('{"output":'):
        match parse_embedded_json(output):
            case {"output": str(text), "metadata": {"exit_code": int(exit_code)} as metadata}:
                return ToolOutcome(text, exit_code != 0, {"exitCode": exit_code, **omit_keys(metadata, ("exit_code",))})
    return ToolOutcome(output, output.startswith(FAILURE_PREFIXES), {})


def parse_command_event(event: Record) -> ToolOutcome:
    exit_code = event.get("exit_code")
    output = get_str(event, "aggregated_output") or _join_output_streams(event) or get_str(event, "formatted_output")
    details = {} if exit_code is None else {"exitCode": exit_code}
    return ToolOutcome(output, bool(exit_code) or event.get("status") in ERROR_STATUSES, details)


def parse_patch_event(event: Record) -> ToolOutcome:
    diff = "".join(_format_file_diff(path, change) for path, change in get_dict(event, "changes").items())
    return ToolOutcome(
        _join_output_streams(event),
        event.get("success") is False or event.get("status") in ERROR_STATUSES,
        {"diff": diff},
    )


def parse_other_event(event: Record) -> ToolOutcome:
    """Parse the execution `event` of an MCP, web or other tool."""
    result, is_error = _get_mcp_result(event), has_failed(event)
    if "content" in result:
        return ToolOutcome(
            result["content"], is_error, omit_keys(event, (*REFERENCE_KEYS, "result")) | omit_keys(result, ("content",))
        )
    return ToolOutcome(omit_keys(event, REFERENCE_KEYS), is_error, {})


def has_failed(event: Record) -> bool:
    result = _get_mcp_result(event)
    return bool(event.get("error") or "Err" in result or result.get("isError") or event.get("status") in ERROR_STATUSES)


def _get_mcp_result(event: Record) -> Record:
    """Return the result in `event`. Older releases wrap it in `Ok` or `Err`."""
    result = get_dict(event.get("result"))
    return get_dict(result.get("Ok")) or result


def get_changed_files(event: Record) -> list[str]:
    changes = get_dict(event, "changes")
    return [*changes, *(get_str(change, "move_path") for change in changes.values())]


def _join_output_streams(event: Record) -> str:
    return get_str(event, "stdout") + get_str(event, "stderr")


def _format_file_diff(path: str, change: Any) -> str:
    old_path, new_path, body = path, get_str(change, "move_path") or path, get_str(change, "unified_diff")
    if not body:
        is_deletion = get_nested(change, "type") == "delete"
        old_path, new_path, sign = (path, "/dev/null", "-") if is_deletion else ("/dev/null", path, "+")
        body = "".join(sign + line for line in get_str(change, "content").splitlines(keepends=True))
    return f"--- {old_path}\n+++ {new_path}\n{body.removesuffix(chr(10))}\n"
