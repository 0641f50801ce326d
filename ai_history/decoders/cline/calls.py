"""Tool kinds of the Cline family, and the tool arguments that the UI displays as response text."""

from typing import Any

from ai_history.decoders.base import (
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    classify_tool,
    extract_edited_paths,
    get_nested,
    get_str,
)

TOOL_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(
        ("editor", "file_editor", "new_rule", "editedExistingFile", "newFileCreated", "fileDeleted"), "edit"
    ),
    **dict.fromkeys(("run_slash_command", "fetch_instructions", "read_command_output"), "other"),
}
RESPONSE_ARGUMENTS = {
    "attempt_completion": "result",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
    "ask_followup_question": "question",
    "ask_question": "question",
    "submit_and_exit": "summary",
}


def add_call(builder: TranscriptBuilder, turn: TurnDraft, call_id: object, name: str, arguments: Any) -> str:
    """Add a tool call to `turn` and return its id. An argument in `RESPONSE_ARGUMENTS` is also appended as text."""
    kind = TOOL_KINDS.get(name) or classify_tool(name)
    summary = get_str(arguments, "absolutePath")
    if kind == "read":
        summary = summary or ", ".join(extract_edited_paths(arguments))  # paths at any depth of the input
    elif isinstance(items := get_nested(arguments, "commands") or get_nested(arguments, "queries"), list):
        summary = "; ".join(item for item in items if isinstance(item, str))
    elif name == "use_mcp_tool":
        summary = get_str(arguments, "tool_name")
    if (
        name in RESPONSE_ARGUMENTS
        and (response_text := get_str(arguments, RESPONSE_ARGUMENTS[name]).strip())
        and not turn.text.endswith(response_text)
    ):
        builder.append_text(turn, response_text)
    return builder.add_tool_call(turn, call_id, name, arguments, kind=kind, summary=summary)


def can_include_cache(input_tokens: object, *cache_counts: object) -> bool:
    """Return whether `input_tokens` is large enough to include `cache_counts`; releases and providers differ."""
    return isinstance(input_tokens, int) and input_tokens >= sum(
        count for count in cache_counts if isinstance(count, int)
    )
