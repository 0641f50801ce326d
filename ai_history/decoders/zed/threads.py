"""Decoding of a thread's messages to turns, in the current format and those before version 0.3.0."""

from typing import Any

from ai_history.decoders.base import (
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
)
from ai_history.decoders.zed.prompts import add_prompt
from ai_history.decoders.zed.rows import get_first_worktree
from ai_history.decoders.zed.tools import add_call, add_result

PLACEHOLDER_TITLES = ("", "New Thread")
TOKEN_COUNT_KEYS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}
ROW_FIELDS = FieldTable(consumed="id data parent_id", encoded="data_type")
THREAD_FIELDS = FieldTable(consumed="messages", encoded="messages[str]")
CALL_FIELDS = FieldTable(
    consumed="id name input", encoded="input.type", duplicate="raw_input", opaque="thought_signature"
)
RESULT_FIELDS = FieldTable(
    consumed="tool_use_id tool_name content[str] content.Text content.Image.source output", encoded="is_error"
)
MESSAGE_FIELDS = FieldTable(
    consumed="""User.id User.content.Text User.content.Mention.content User.content.Image.source
        Agent.content.Text Agent.content.Thinking.text Compaction.Summary text segments.text context""",
    encoded="[str] role is_hidden segments.type",
    opaque="""Agent.content.Thinking.signature Agent.content.RedactedThinking Agent.reasoning_details.data
        Agent.reasoning_details.signature segments.signature segments.data""",
    nested={
        "Agent.content.ToolUse": CALL_FIELDS,
        "Agent.tool_results.*": RESULT_FIELDS,
        "tool_uses": CALL_FIELDS,
        "tool_results": RESULT_FIELDS,
    },
)


def decode_thread(source: Source, row: Record, thread: Record) -> TranscriptBuilder:
    builder, (summary, created_at) = TranscriptBuilder(source), source.metadata["header"]
    titles = (summary, get_str(thread, "title"), get_str(thread, "summary"))
    builder.title = next((title for title in titles if title not in PLACEHOLDER_TITLES), None)
    builder.parent_id = source.parent_id or get_str(thread, "subagent_context", "parent_thread_id")
    builder.started_at = (
        get_nested(thread, "initial_project_snapshot", "timestamp") or created_at or thread.get("updated_at")
    )
    builder.model, builder.provider = (
        get_nested(thread, "model", "model"),
        get_nested(thread, "model", "provider"),
    )
    builder.git_branch = get_nested(get_first_worktree(thread), "git_state", "current_branch")
    builder.git_commit = get_nested(get_first_worktree(thread), "git_state", "head_sha")
    builder.add_session_metadata(row, ROW_FIELDS)
    builder.add_session_metadata(thread, THREAD_FIELDS)
    messages, prompt_id = thread["messages"], ""
    last_responses: dict[str | int, TurnDraft] = {}
    for index, message in enumerate(messages):
        with builder.guard_record(message, MESSAGE_FIELDS):
            match message:
                case {"User": {"content": list(content)} as user}:
                    # An MCP prompt's command is stored as an empty message.
                    is_mcp_prompt = index > 0 and get_nested(messages, index - 1, "User", "content") == []
                    add_prompt(builder, content, prompt_id := get_str(user, "id"), is_mcp_prompt=is_mcp_prompt)
                case {"Agent": {"content": list(content)} as agent}:
                    last_responses[prompt_id] = _add_response(builder, content, get_dict(agent, "tool_results"))
                case "Resume":
                    builder.add_event("command", "Continue")
                case {"Compaction": compaction}:
                    builder.add_event("compaction", get_str(compaction, "Summary") or compaction)
                case {"role": "assistant"}:
                    last_responses[index] = _add_legacy_response(builder, message)
                case {"role": "user" | "system"}:
                    _add_legacy_prompt(builder, message)
                case _:
                    builder.add_unknown_record(message)
    _add_usage(builder, thread, last_responses)
    return builder


def _add_usage(builder: TranscriptBuilder, thread: Record, last_responses: dict[str | int, TurnDraft]) -> None:
    """Set the usage of `last_responses`, one per prompt, and add the remainder of the thread's total."""
    remaining_counts = {
        name: get_number(get_nested(thread, "cumulative_token_usage", key)) for name, key in TOKEN_COUNT_KEYS.items()
    }
    for prompt_key, turn in last_responses.items():
        usage = get_dict(thread, "request_token_usage", prompt_key)
        if usage.keys() != {"input_tokens"}:  # otherwise a placeholder for a context overflow
            counts: Record = {name: usage.get(key) for name, key in TOKEN_COUNT_KEYS.items()}
            builder.set_usage(turn, **counts)
            remaining_counts = {
                name: max(0, total - get_number(counts[name])) for name, total in remaining_counts.items()
            }
    add_session_usage(builder, builder.session_id, **remaining_counts)


def _add_response(builder: TranscriptBuilder, content: list[Any], results: Record) -> TurnDraft:
    turn = builder.add_response()
    for part in content:
        match part:
            case {"Text": text}:
                builder.append_text(turn, text)
            case {"Thinking": thinking}:
                builder.append_reasoning(turn, get_nested(thinking, "text"))
            case {"ToolUse": dict(call)}:
                add_call(builder, turn, call)
            case {"RedactedThinking": _}:
                pass
            case _:
                builder.add_unknown_record(part)
    for call_id, result in results.items():
        add_result(builder, call_id, result)
    return turn


def _get_segments(message: Record, segment_type: str) -> list[str]:
    segments = get_records(message, "segments") or [{"type": "text", "text": message.get("text")}]
    return [get_str(segment, "text") for segment in segments if segment.get("type") == segment_type]


def _add_legacy_response(builder: TranscriptBuilder, message: Record) -> TurnDraft:
    turn = builder.add_response()
    builder.append_reasoning(turn, "\n\n".join(_get_segments(message, "thinking")))
    builder.append_text(turn, "\n\n".join(_get_segments(message, "text")))
    for call in get_records(message, "tool_uses"):
        add_call(builder, turn, call)
    _add_legacy_results(builder, message)
    return turn


def _add_legacy_prompt(builder: TranscriptBuilder, message: Record) -> None:
    text, injected_context = "".join(_get_segments(message, "text")), get_str(message, "context")
    _add_legacy_results(builder, message)
    if message["role"] == "system" or message.get("is_hidden") or message.get("tool_results"):
        if injected_text := "\n\n".join(filter(None, (text, injected_context))):
            builder.add_event("context", injected_text)
    else:
        builder.add_prompt(text, injected_context=injected_context)


def _add_legacy_results(builder: TranscriptBuilder, message: Record) -> None:
    for result in get_list(message, "tool_results"):
        add_result(builder, get_nested(result, "tool_use_id"), result)
