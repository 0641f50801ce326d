"""IDE 0.x execution files: the agent's actions for one prompt, hook or spec task."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    find_paths,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    open_stored,
    read_json,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.kiro.fields import ACTION_FIELDS, EXECUTION_FIELDS, TOOL_ACTION_FIELDS
from ai_history.decoders.kiro.tools import add_credits, add_tool_call

LAYOUT = "executions"
EXECUTION_GLOB = "*/414d1636299d2b9e4ce7e17fb11f63e9/*"
HEAD_BYTES = 1 << 16
MAX_MARKER_LENGTH = 200
TURNLESS_ACTIONS = ("model", "intentClassification")  # markers of a request
CHAT_WORKFLOW = "chat-agent"  # the only workflow started by a typed prompt


def find_executions(context: DiscoveryContext, stores: set[Path]) -> dict[str, Path]:
    paths_by_id = {}
    for path in (path for store in sorted(stores) for path in find_paths(store, EXECUTION_GLOB)):
        with catch_errors(path, is_data_loss=False):
            paths_by_id[context.read_cached(path, _read_id)] = path
    return paths_by_id


def _read_id(path: Path) -> str:
    with open_stored(path) as file:
        match = re.search(rb'"executionId"\s*:\s*"([\w-]+)"', file.read(HEAD_BYTES))
    return match[1].decode() if match else path.name


def group_by_session(context: DiscoveryContext, executions: dict[str, Path]) -> dict[str, list[Path]]:
    """Return session id -> paths by start time. An execution without a session id is its own session."""
    headers = []
    for execution_id, path in executions.items():
        with catch_errors(path, is_data_loss=False):
            started, session, _ = context.read_cached(path, _read_header)
            headers.append((started, session or execution_id, path))
    sessions: dict[str, list[Path]] = {}
    for _, session, path in sorted(headers):
        sessions.setdefault(session, []).append(path)
    return sessions


def get_session_markers(context: DiscoveryContext, path: Path) -> tuple[str, ...]:
    """Return strings that identify the archived turns of the execution at `path`, unless it names its session."""
    return tuple(context.read_cached(path, _read_header)[2])


def _read_header(path: Path) -> list[Any]:
    """Return [start time, session id, markers]. The markers are the first timestamp and the last content."""
    execution = read_json(path)
    started, session_id = get_nested(execution, "startTime"), get_str(execution, "chatSessionId")
    actions = [
        action for action in get_records(execution, "actions") if action.get("actionType") not in TURNLESS_ACTIONS
    ]
    markers = [
        normalize_timestamp(get_nested(actions, 0, "emittedAt") or started),
        get_str(actions, -1, "output", "message")[-MAX_MARKER_LENGTH:] or get_str(actions, -1, "actionId"),
    ]
    return [normalize_timestamp(started), session_id, markers if all(markers) and not session_id else []]


def read_executions(source: Source) -> TranscriptBuilder:
    """Decode a session whose file was deleted from its remaining executions."""
    builder = TranscriptBuilder(source)
    for execution in map(read_sidecar_json, source.related_files):
        add_unreferenced_execution(builder, execution, may_be_typed=True)
    return builder


def add_unreferenced_execution(builder: TranscriptBuilder, execution: Any, *, may_be_typed: bool) -> None:
    """Add an `execution` that no session history references, preceded by its copy of the request."""
    timestamp = get_nested(execution, "startTime")
    text, images = split_content(get_nested(execution, "input", "data", "messages", -1, "content"))
    if may_be_typed and get_nested(execution, "workflowType") == CHAT_WORKFLOW:
        typed_text, *injected = text.partition("<EnvironmentContext>")
        builder.add_prompt(typed_text.strip(), timestamp, attachments=images, injected_context="".join(injected))
    elif text or images:
        builder.add_event("context", text, timestamp, attachments=images)
    add_execution(builder, execution)


def add_execution(builder: TranscriptBuilder, execution: Any, fallback_texts: Sequence[str] = ()) -> None:
    """Add the actions of `execution`, and `fallback_texts` if it contains no response text."""
    builder.close_response()
    actions = get_records(execution, "actions")
    for action in actions:
        is_tool_call = "input" in action and action.get("actionType") not in ("say", "reasoning", *TURNLESS_ACTIONS)
        with builder.guard_record(action, TOOL_ACTION_FIELDS if is_tool_call else ACTION_FIELDS):
            _add_action(builder, action, action.get("emittedAt") or execution.get("startTime"))
    if not any(action.get("actionType") == "say" for action in actions):
        for text in fallback_texts:
            builder.append_text(builder.get_or_add_response(), text)
    add_credits(builder, [summary.get("usage") for summary in get_records(execution, "usageSummary")])
    if builder.turns:
        builder.add_metadata(builder.turns[-1], execution, EXECUTION_FIELDS)


def _add_action(builder: TranscriptBuilder, action: Record, timestamp: object) -> None:
    output = action.get("output")
    if action["actionType"] in ("say", "reasoning") and builder.turns and builder.turns[-1].tool_calls:
        builder.close_response()
    match action["actionType"]:
        case "say":
            builder.append_text(builder.get_or_add_response(timestamp), get_nested(output, "message"))
        case "reasoning":
            builder.append_reasoning(builder.get_or_add_response(timestamp), get_nested(output, "message"))
        case name if name in TURNLESS_ACTIONS:
            pass
        case name if "input" in action:
            call_id = add_tool_call(
                builder, builder.get_or_add_response(timestamp), action.get("actionId"), name, action["input"]
            )
            exit_code, is_error = (
                get_nested(output, "exitCode"),
                action.get("actionState") in ("Error", "Rejected", "Canceled"),
            )
            if output or is_error:
                details = None if exit_code is None else {"exitCode": exit_code}
                builder.add_tool_result(
                    call_id, output or action.get("errorMessage"), is_error=is_error or exit_code, details=details
                )
        case _:
            builder.add_unknown_record(action, timestamp)
