"""Routing of one log's events to the main session and its subagents."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ai_history.decoders.base import Record, Source, TranscriptBuilder, get_dict, get_str
from ai_history.decoders.copilot_cli import usage_database
from ai_history.decoders.copilot_cli.conversation import ConversationDecoder
from ai_history.decoders.copilot_cli.event_log import read_rotated_events
from ai_history.decoders.copilot_cli.fields import EVENT_FIELDS, SESSION_FIELDS
from ai_history.decoders.copilot_cli.usage import UsageTracker

UUID_PATTERN = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def read_session(source: Source) -> Iterator[TranscriptBuilder]:
    router, workspace = _EventRouter(source), source.metadata["workspace"]
    for event in read_rotated_events(source):
        kind, data = get_str(event, "type"), get_dict(event, "data")
        conversation = router.route_event(event, kind, data)
        with conversation.builder.guard_record(event, EVENT_FIELDS):
            conversation.add_record(event, kind, data)
    conversations, builder = (router.main, *router.children.values()), router.main.builder
    for conversation in conversations:
        conversation.flush_usage_record()
    builder.title = _select_title(workspace, builder)
    builder.add_session_metadata(workspace, SESSION_FIELDS)
    if usage_rows := source.metadata["usage_rows"]:
        rows = usage_database.fetch_usage_rows(Path(usage_rows[0]), source.session_id)
        builder.add_session_metadata({usage_database.TABLE: rows}, SESSION_FIELDS)
        router.usage_tracker.add_database_usage(builder, rows)
    for conversation in conversations:
        yield conversation.builder


def _select_title(workspace: Mapping[str, Any], builder: TranscriptBuilder) -> object:
    """Return the session's name, unless it is the default: a copy of the first prompt."""
    name = workspace.get("name") or workspace.get("summary") or ""
    first_prompt = next((turn.text for turn in builder.turns if turn.role == "user"), "")
    if workspace.get("user_named") != "true" and first_prompt.split() == name.split():
        name = ""
    return name or builder.title


class _EventRouter:
    def __init__(self, source: Source) -> None:
        self._assets: dict[str, Record] = {}
        self.usage_tracker = UsageTracker()
        self._subagent_titles: dict[str, str] = {}
        self._agent_ids: dict[str, str] = {}  # keyed by the id of the call that started the subagent
        self.main = ConversationDecoder(TranscriptBuilder(source), self._assets, self.usage_tracker)
        self.main.builder.git_branch = source.metadata["workspace"].get("branch")
        self.children: dict[str, ConversationDecoder] = {}

    def route_event(self, event: Record, kind: str, data: Record) -> ConversationDecoder:
        """Return the decoder of the agent that `event` belongs to."""
        agent_id = get_str(event, "agentId")
        if kind == "subagent.started":
            call_id = get_str(data, "toolCallId")
            self._agent_ids[call_id] = agent_id
            task = self.main.builder.find_tool_call(call_id)
            self._subagent_titles[agent_id or call_id] = (
                get_str(task and task.input, "description")
                or get_str(data, "agentDisplayName")
                or get_str(data, "agentName")
            )
        elif kind == "session.info" and data.get("infoType") == "fork":
            self._apply_fork(get_str(data, "message"))
        call_id = get_str(data, "parentToolCallId") or get_str(data, "usage", "parentToolCallId")
        agent_id = agent_id or self._agent_ids.get(call_id, "")
        return self._get_or_create_child(agent_id, call_id) if agent_id or call_id else self.main

    def _get_or_create_child(self, agent_id: str, call_id: str) -> ConversationDecoder:
        if (key := agent_id or call_id) not in self.children:
            main = self.main.builder
            child = TranscriptBuilder(main.source, agent_id or f"{main.session_id}-{call_id}")
            child.parent_id, child.title = main.session_id, self._subagent_titles.get(key)
            child.cwd, child.git_branch, child.model = main.cwd, main.git_branch, main.model
            child.git_commit, child.agent_version = main.git_commit, main.agent_version
            self.children[key] = ConversationDecoder(child, self._assets, self.usage_tracker)
        return self.children[key]

    def _apply_fork(self, message: str) -> None:
        """Mark all turns so far as inherited if `message` names an origin session. No field stores that link."""
        main = self.main.builder
        other_ids = [
            session_id
            for session_id in re.findall(UUID_PATTERN, message.rpartition(' as "')[0] or message)
            if session_id != main.session_id
        ]
        if not (message.startswith("Forked from") and other_ids):
            return
        main.origin_id = other_ids[-1]
        self.usage_tracker.discard_inherited_usage()
        for key, child in self.children.items():
            child.builder.session_id = f"{main.session_id}-{key}"  # avoids the id of the origin's subagent
        for conversation in (self.main, *self.children.values()):
            conversation.builder.mark_inherited(conversation.builder.turns)
