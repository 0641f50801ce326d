"""The extension's own event log and database. They fill gaps, and stand in for a session that is gone or emptied."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Record,
    Source,
    TranscriptBuilder,
    assume_utc,
    catch_errors,
    get_dict,
    get_nested,
    get_records,
    get_str,
    open_database,
    parse_embedded_json,
    read_jsonl,
)

# They mark boundaries, or repeat a message's `toolRequests`.
MARKERS = ("session.start", "assistant.turn_start", "assistant.turn_end", "tool.execution_start")
# Only the session itself marks the requests of the editor and its buttons.
NOT_TYPED = r'\[Terminal \S+ notification: |<system_notification>|(?:Continue|Pause): "Continue to iterate\?"\Z'


class EventLog:
    """Read only when something is asked of it."""

    def __init__(self, source: Source) -> None:
        self._paths = source.related_files

    @cached_property
    def events(self) -> list[tuple[Record, str | None]]:
        """Each with the call whose child agent it belongs to: the log shows a child's task as a user message."""
        events: list[tuple[Record, str | None]] = []
        tasks: dict[str, str] = {}
        child = None
        for path in self._paths:
            with catch_errors(path, is_data_loss=False):
                for event in read_jsonl(path):
                    for id, name, arguments in _requested(event):
                        if name == "runSubagent":
                            tasks[get_str(arguments, "prompt")] = id
                    if event.get("type") == "user.message":
                        child = tasks.pop(get_str(event, "data", "content"), None)
                    elif (
                        event.get("type") == "tool.execution_complete"
                        and get_nested(event, "data", "toolCallId") == child
                    ):
                        child = None
                    events.append((event, child))
        return events

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {id: arguments for event, _ in self.events for id, _, arguments in _requested(event)}

    @cached_property
    def child_messages(self) -> dict[str, list[Record]]:
        messages: dict[str, list[Record]] = {}
        for event, child in self.events:
            if child and event.get("type") == "assistant.message":
                calls = [{"name": name, "input": arguments} for _, name, arguments in _requested(event)]
                messages.setdefault(child, []).append({"text": get_nested(event, "data", "content"), "calls": calls})
        return messages


def _requested(event: Record) -> Iterator[tuple[str, str, Any]]:
    for call in get_records(event, "data", "toolRequests"):
        yield get_str(call, "toolCallId"), get_str(call, "name"), parse_embedded_json(call.get("arguments"))


def read_leftovers(source: Source) -> TranscriptBuilder:
    """The log has the tool calls, but lacks the first prompt. The database has only prompts and final replies."""
    transcript, log = TranscriptBuilder(source), EventLog(source)
    transcript.title, transcript.git_branch = source.metadata["title"], source.metadata.get("branch")
    rows = _stored_turns(source)
    events = [event for event, child in log.events if not child and event.get("type") not in MARKERS]
    if not events:
        for row in rows:
            _add_stored_prompt(transcript, row)
            transcript.append_text(transcript.add_response(), row.get("assistant_response"))
    elif rows and events[0].get("type") != "user.message":
        _add_stored_prompt(transcript, rows[0])
    for event in events:
        with transcript.guard_record(event):
            _add_event(transcript, event, log)
    return transcript


def _stored_turns(source: Source) -> list[Record]:
    if path := source.metadata.get("store"):
        with catch_errors(path), open_database(Path(path)) as database:
            return database.fetch_rows(
                "SELECT * FROM turns WHERE session_id = ? ORDER BY turn_index", source.session_id
            )
    return []


def _add_stored_prompt(transcript: TranscriptBuilder, row: Record) -> None:
    _add_request(transcript, get_str(row, "user_message"), assume_utc(row.get("timestamp")))


def _add_request(transcript: TranscriptBuilder, text: str, at: object) -> None:
    if re.match(NOT_TYPED, text):
        transcript.add_event("notice", text, at)
    else:
        transcript.add_prompt(text, at)


def _add_event(transcript: TranscriptBuilder, event: Record, log: EventLog) -> None:
    data, at = get_dict(event, "data"), event.get("timestamp")
    match event.get("type"):
        case "user.message":
            _add_request(transcript, data["content"], at)
        case "assistant.message":
            turn = transcript.add_response(at)
            transcript.append_reasoning(turn, data.get("reasoningText"))
            transcript.append_text(turn, data.get("content"))
            for id, name, arguments in _requested(event):
                transcript.add_tool_call(turn, id, name, arguments)
        case "tool.execution_complete":
            id = get_str(data, "toolCallId")
            details = {"childMessages": log.child_messages[id]} if id in log.child_messages else None
            if transcript.find_tool_call(id):
                transcript.add_tool_result(
                    id, "", is_error=data.get("success") is False, details=details, is_pruned=True
                )
        case _:
            transcript.add_unknown_record(event, at)
