"""Decoder for the transcripts that Windsurf's optional hook writes. Its own conversation files are encrypted.

The format is inferred from published descriptions; no real store was examined.
"""

from collections.abc import Iterator

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    get_dict,
    omit_keys,
    read_jsonl,
    report_unsupported_store,
)

VERSION = 2
TOOL_KINDS: dict[str, ToolKind] = {"code_action": "edit", "run_command": "shell", "mcp_tool": "other"}
RESULT_KEYS = ("output", "result", "exit_code")
ERROR_STATUSES = ("error", "canceled")
STEP_FIELDS = FieldTable(
    consumed="user_input planner_response.response code_action run_command mcp_tool",
    encoded="type [status=done].status",
)


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    transcript_paths = context.find_files("transcripts/*.jsonl")
    session_ids = {path.stem for path in transcript_paths}
    if encrypted_paths := [path for path in context.find_files("cascade/*.pb") if path.stem not in session_ids]:
        message = f"{len(encrypted_paths)} Windsurf conversation(s) are encrypted and were not exported"
        report_unsupported_store(encrypted_paths[0].parent, message)
    for path in transcript_paths:
        yield Source(session_id=path.stem, path=path)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    builder = TranscriptBuilder(source)
    for step in read_jsonl(source.path):
        with builder.guard_record(step, STEP_FIELDS):
            _add_step(builder, step)
    yield builder


def _add_step(builder: TranscriptBuilder, step: Record) -> None:
    match step:
        case {"type": "user_input", "user_input": {"user_response": str(text)} as user_input}:
            builder.add_prompt(text, injected_context=omit_keys(user_input, {"user_response"}))
        case {"type": "planner_response", "planner_response": dict(planner_response)}:
            builder.append_text(builder.add_response(), planner_response.get("response"))
        case {"type": str(tool_name)} if tool_name in TOOL_KINDS:
            _add_tool_step(builder, tool_name, step)
        case _:
            builder.add_unknown_record(step)


def _add_tool_step(builder: TranscriptBuilder, tool_name: str, step: Record) -> None:
    """Add the call and the result of a tool, which `step[tool_name]` stores together."""
    payload = get_dict(step, tool_name)
    turn, arguments = builder.get_or_add_response(), omit_keys(payload, RESULT_KEYS)
    call_id = builder.add_tool_call(
        turn, None, tool_name, arguments, kind=TOOL_KINDS[tool_name], summary=payload.get("tool_name")
    )
    exit_code = payload.get("exit_code")
    builder.add_tool_result(
        call_id,
        payload.get("output", payload.get("result")),
        is_error=exit_code or step.get("status") in ERROR_STATUSES,
        details=None if exit_code is None else {"exitCode": exit_code},
    )
