"""Response parts, usage and tool results, in the format that Qwen Code shares."""

import re
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    get_list,
    get_nested,
    get_str,
    omit_keys,
    read_sidecar_text,
    split_content,
)
from ai_history.decoders.gemini.prompts import split_part

SHELL_TOOL = "run_shell_command"
MASKED_OUTPUT_TAG = "<tool_output_masked>"
TRUNCATION_PREFIXES = (
    "Output too large.",
    "Tool output was too large",
    "Tool output truncated.",
    "<persisted-output>",
    MASKED_OUTPUT_TAG,
)
OUTPUT_FILE_REFERENCE = (
    r"(?:For full output see|saved to|available at|output artifact): .*[\\/]tmp[\\/](.+\.(?:txt|output))"
)
EXIT_CODE = r"\nExit Code: (-?\d{1,10})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</\w+>\s*)?\Z"
SUMMARY_ARGUMENTS = {"list_directory": "dir_path", "web_fetch": "prompt", "read_many_files": "include"}


def add_call(builder: TranscriptBuilder, turn: TurnDraft, call: Record) -> str:
    name, arguments = get_str(call, "name"), call.get("args")
    summary = (
        get_nested(arguments, SUMMARY_ARGUMENTS[name])
        if name in SUMMARY_ARGUMENTS and not get_nested(arguments, "url")
        else None
    )
    if isinstance(summary, list):
        summary = ", ".join(map(str, summary))
    kind: ToolKind | None = "agent" if call.get("agentId") else None
    return builder.add_tool_call(turn, call.get("id"), name, arguments, kind=kind, summary=summary)


def add_parts(builder: TranscriptBuilder, turn: TurnDraft, parts: list[Record]) -> None:
    """Add `parts` to `turn`. Text parts are stream chunks, so they are joined without a separator."""
    text_chunks, reasoning = [], []
    for part in parts:
        match part:
            case {"functionCall": dict(call)}:
                add_call(builder, turn, call)
            case {"text": str(text), "thought": True}:
                reasoning.append(text)
            case {"text": str(text)}:
                text_chunks.append(text)
            case {"inlineData": dict()} | {"fileData": dict()}:
                builder.add_attachments(turn, split_part(part)[1])
            case _ if omit_keys(part, {"thoughtSignature", "thought"}):  # a signature is opaque
                builder.add_unknown_record(part)
    builder.append_text(turn, "".join(text_chunks))
    builder.append_reasoning(turn, "".join(reasoning))


def add_usage(builder: TranscriptBuilder, turn: TurnDraft, tokens: Any, keys: tuple[str, ...]) -> None:
    """Set the usage of `turn`. `keys` name the input, tool input, output, cached, thought and total counts."""
    if not isinstance(tokens, dict):
        return
    counts = [count if isinstance(count, int) else 0 for count in map(tokens.get, keys)]
    prompt, tool, output, cached, reasoning, total = counts
    builder.set_usage(
        turn,
        input=prompt + tool,
        output=output,
        cache_read=cached,
        reasoning=reasoning,
        input_includes_cache=True,
        output_excludes_reasoning=total != prompt + tool + output,  # OpenAI-style providers count thoughts as output
    )


def add_result(
    builder: TranscriptBuilder,
    call_id: object,
    response: Record,
    extra_parts: list[Record],
    outcome: Record,
    tmp_directory: Path,
) -> None:
    """Add `response` and `extra_parts` as a result. `outcome` has its status; `tmp_directory` has output files."""
    payload = response.get("response")
    failure = get_nested(payload, "error")
    if isinstance(payload, dict) and payload.keys() <= {"output", "error"}:
        payload = [value for value in payload.values() if value is not None]
    output, attachments = split_content(payload or None)
    for text, media in map(split_part, [*(part for part in get_list(response, "parts") if part), *extra_parts]):
        output, attachments = "\n".join(filter(None, (output, text))), attachments + media

    name = response.get("name") or outcome.get("name")
    exit_code = re.search(EXIT_CODE, output[-1000:]) if name == SHELL_TOOL else None
    display = _flatten_display(outcome.get("resultDisplay"))
    is_pruned = output.lstrip().startswith(TRUNCATION_PREFIXES)
    if is_pruned and (
        full_output := _read_output_file(output, tmp_directory) or (_is_longer(display, output) and display)
    ):
        output, is_pruned = full_output, False
    details = _build_details(display, output or get_str(display), is_pruned=is_pruned)
    if exit_code:
        details["exitCode"] = int(exit_code[1])
    if agent_id := outcome.get("agentId"):
        details["agentId"] = agent_id
    is_error = failure or details.get("exitCode") or outcome.get("status") in ("error", "cancelled")
    output = output or get_str(display)
    turn = builder.add_tool_result(call_id, output, name=name, is_error=is_error, details=details, is_pruned=is_pruned)
    builder.add_attachments(turn, attachments)


def restore_output(builder: TranscriptBuilder, function_response: Record) -> None:
    """Replace a masked result with the full output in a later `function_response`."""
    output = get_str(function_response, "response", "output")
    for result in builder.find_tool_results(function_response.get("id")):
        details = result.details or {}
        if details.get("pruned") and output and not output.lstrip().startswith(TRUNCATION_PREFIXES):
            builder.update_tool_result(result, output, omit_keys(details, {"pruned"}))


def _read_output_file(notice: str, tmp_directory: Path) -> str | None:
    match = re.search(OUTPUT_FILE_REFERENCE, notice[:1000]) or re.search(OUTPUT_FILE_REFERENCE, notice[-1000:])
    return read_sidecar_text(tmp_directory, *match[1].replace("\\", "/").split("/")) if match else None


def _is_longer(display: Any, output: str) -> bool:
    return isinstance(display, str) and len(display) > len(output)


def _flatten_display(display: Any) -> Any:
    """Convert a terminal grid of styled tokens to text; return any other `display` unchanged."""
    match display:
        case {"ansiOutput": [list(), *_] as rows} | ([list(), *_] as rows):
            return "\n".join("".join(get_str(token, "text") for token in get_list(row)).rstrip() for row in rows)
    return display


def _build_details(display: Any, output: str, *, is_pruned: bool) -> Record:
    match display:
        case {"fileDiff": diff}:
            return {"diff": diff, **omit_keys(display, {"fileDiff"})}
        case {"type": "shell_result"}:  # both keys duplicate the output, with less truncation
            return omit_keys(display, {"text"} if is_pruned else {"text", "output"})
        case dict():
            return dict(display)
        case str() if display.strip() in output:
            return {}
    return {"display": display} if display else {}
