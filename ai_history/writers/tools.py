"""Convert a tool call and its results to a block: a summary line, and code parts with the input and output."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_history.common.json_codec import format_compact_json, format_pretty_json
from ai_history.common.text import format_count, truncate_line
from ai_history.redaction.names import LABEL_KEYS, VALUE_KEYS
from ai_history.writers.block import MAX_LINE_LENGTH, Block, CodePart
from ai_history.writers.edits import format_edit_input, format_line_counts
from ai_history.writers.options import RenderOptions
from ai_history.writers.sanitizer import (
    COMMAND_LIMIT,
    INPUT_LIMIT,
    OUTPUT_LIMIT,
    SHORT_LIMIT,
    ExcerptLimit,
    TextSanitizer,
)

if TYPE_CHECKING:
    from ai_history.model.turn import ToolCall, ToolResult, Turn


class _Limits(NamedTuple):
    """How much of a call is shown besides its summary line. None omits that text."""

    edit: ExcerptLimit | None = None
    command: ExcerptLimit | None = None  # the summary, unless the line shows all of it
    arguments: ExcerptLimit | None = None
    output: ExcerptLimit | None = None


_get_is_error = attrgetter("is_error")
_MAX_PREVIEW_LENGTH = 56  # of a command that a part shows too
_FULL_LIMITS = _Limits(INPUT_LIMIT, INPUT_LIMIT, INPUT_LIMIT, OUTPUT_LIMIT)
_FAILURE_LIMITS = _Limits(COMMAND_LIMIT, COMMAND_LIMIT, SHORT_LIMIT, OUTPUT_LIMIT)
_ABRIDGED_FAILURE_LIMITS = _Limits(output=SHORT_LIMIT)
_LINE_ONLY = _Limits()
_SUCCESS_LIMITS_BY_KIND = {
    "edit": _Limits(edit=INPUT_LIMIT, arguments=SHORT_LIMIT),
    "shell": _Limits(command=COMMAND_LIMIT, output=SHORT_LIMIT),
    "agent": _Limits(output=SHORT_LIMIT),
    "other": _Limits(arguments=SHORT_LIMIT, output=SHORT_LIMIT),
}


def build_tool_blocks(turn: Turn, turn_number: int, sanitizer: TextSanitizer, options: RenderOptions) -> list[Block]:
    is_expanded = turn_number == options.expanded_turn_number
    project = None if is_expanded else turn.project_path  # paths are shown relative to it
    blocks = []
    for call, results in _pair_results(turn):
        is_failed = any(map(_get_is_error, results))
        limits = _choose_limits(call, options, is_failed=is_failed)
        text, note, parts = _build_content(call, results, project, sanitizer, limits) if limits else ("", "", [])
        if is_expanded and call.kind == "edit" and call.input:
            parts.append(_format_arguments(sanitizer.sanitize_value(call.input)))  # a diff omits some arguments
        name = sanitizer.sanitize_name(call.name)
        blocks.append(Block("tool", name, text, note, parts, None, turn_number, call.kind, is_failed, not limits))
    return blocks


def _choose_limits(call: ToolCall, options: RenderOptions, *, is_failed: bool) -> _Limits | None:
    """Return None if `call` is only counted."""
    if options.detail != "tools":
        return _FULL_LIMITS if options.detail == "full" else None
    if options.is_abridged:
        return _ABRIDGED_FAILURE_LIMITS if is_failed else None
    return _FAILURE_LIMITS if is_failed else _SUCCESS_LIMITS_BY_KIND.get(call.kind, _LINE_ONLY)


def _pair_results(turn: Turn) -> Sequence[tuple[ToolCall, Sequence[ToolResult]]]:
    """Return each call with its results. Results without a call get a placeholder call."""
    calls, results = turn.tool_calls, turn.tool_results
    if len(calls) == len(results) == 1 and calls[0].id == results[0].call_id:
        return [(calls[0], results)]
    results_by_call_id: dict[str, list[ToolResult]] = {}
    for result in results:
        results_by_call_id.setdefault(result.call_id, []).append(result)
    pairs = [(call, results_by_call_id.pop(call.id, ())) for call in calls]
    return pairs + [(_build_placeholder_call(orphans[0]), orphans) for orphans in results_by_call_id.values()]


def _build_placeholder_call(result: ToolResult) -> ToolCall:
    from ai_history.model.turn import ToolCall

    return ToolCall(id=result.call_id, name=result.name, kind="other", summary="", input=None)


def _build_content(
    call: ToolCall, results: Sequence[ToolResult], project: str | None, sanitizer: TextSanitizer, limits: _Limits
) -> tuple[str, str, list[CodePart]]:
    """Return the summary line, the note and the parts of `call`."""
    outputs: list[CodePart] = []
    diff = note = ""
    for result in results:
        if limits.output and (output := sanitizer.sanitize_excerpt(result.output, limits.output)):
            outputs.append(("text", output))
        if (details := result.details or {}) or result.is_error:
            note = _format_outcome(result.is_error, details) or note
            diff = details["diff"] if isinstance(details.get("diff"), str) else diff

    summary = sanitizer.sanitize_text(call.summary)
    parts, size = ([], "") if diff and call.kind == "edit" else _build_input_parts(call, summary, sanitizer, limits)
    if diff:
        parts += [("diff", sanitizer.sanitize_excerpt(diff, limits.edit))] if limits.edit else []
        size = format_line_counts(diff)
    project = project and sanitizer.sanitize_path(project)
    if project and summary.startswith(project) and summary.startswith(("/", "\\"), len(project)):
        summary = summary[len(project) + 1 :]
    is_repeated = limits is not _FULL_LIMITS and parts and parts[0][0] == "sh"
    line = truncate_line(summary, _MAX_PREVIEW_LENGTH if is_repeated else MAX_LINE_LENGTH)
    return line, note or size, parts + outputs


def _format_outcome(is_error: bool, details: dict[str, Any]) -> str:
    exit_code = details.get("exitCode")
    status = f"exit {exit_code}" if isinstance(exit_code, int) and exit_code else ""
    if is_error:
        return f"failed ({status})" if status else "failed"
    return status or ("output pruned by the agent" if details.get("pruned") else "")


def _build_input_parts(
    call: ToolCall, summary: str, sanitizer: TextSanitizer, limits: _Limits
) -> tuple[list[CodePart], str]:
    """Return the parts that show the input of `call`, and its size if it is an edit."""
    kind, arguments = call.kind, None
    if limits.arguments and (arguments := _remove_summary_argument(call.input, call.summary)):
        arguments = sanitizer.sanitize_value(arguments)
    if kind == "edit" and limits.edit:
        text, is_diff = format_edit_input(arguments or summary)
        if text and is_diff:
            return [("diff", sanitizer.truncate_text(text, limits.edit))], format_line_counts(text)
        if text:
            size = format_count(text.count("\n", 0, -1) + 1, "line")
            return [(_infer_language(summary), sanitizer.truncate_text(text, limits.edit))], size
    parts: list[CodePart] = []
    is_truncated = len(summary) > MAX_LINE_LENGTH or "\n" in summary
    if summary and limits.command and (is_truncated or (kind == "shell" and limits is _FULL_LIMITS)):
        parts.append(("sh" if kind == "shell" else "text", sanitizer.truncate_text(summary, limits.command)))
    if arguments and limits.arguments:
        language, text = _format_arguments(arguments)
        parts.append((language, sanitizer.truncate_text(text, limits.arguments)))
    return parts, ""


def _remove_summary_argument(arguments: Any, summary: str) -> Any:
    """Return `arguments` without the one that `summary` repeats, so that it is shown and redacted once."""
    if summary and isinstance(arguments, dict):
        for key, value in arguments.items():
            if value == summary or (
                value and type(value) is list and summary in (value[-1], " ".join(map(str, value)))
            ):
                if key in LABEL_KEYS and not arguments.keys().isdisjoint(VALUE_KEYS):
                    break  # redaction needs the label to recognize the value
                remaining_arguments = arguments.copy()
                del remaining_arguments[key]
                return remaining_arguments
    return None if arguments == summary else arguments


def _format_arguments(arguments: Any) -> CodePart:
    if isinstance(arguments, dict):
        return "yaml", "\n".join(map(_format_argument, arguments, arguments.values()))
    return "text", arguments if isinstance(arguments, str) else format_pretty_json(arguments)


def _format_argument(key: str, value: Any) -> str:
    text = value if isinstance(value, str) else format_compact_json(value)
    if len(text) > MAX_LINE_LENGTH and not isinstance(value, str):
        text = format_pretty_json(value)
    return f"{key}: |\n  " + text.rstrip("\n").replace("\n", "\n  ") if "\n" in text else f"{key}: {text}"


def _infer_language(path: str) -> str:
    suffix = path.rpartition(".")[2]
    return suffix.lower() if len(suffix) <= 5 and suffix.isascii() and suffix.isalnum() else "text"
