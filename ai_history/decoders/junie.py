"""Decoder for Junie, which logs the updates of its user interface. Each update of a step repeats the whole block."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    catch_errors,
    get_dict,
    get_list,
    get_number,
    get_records,
    get_str,
    get_unique_id,
    omit_keys,
    parse_embedded_json,
    parse_lines,
    read_jsonl,
    read_sidecar_bytes,
)

VERSION = 1
BLOCK_SUFFIX = "BlockUpdatedEvent"
GENERIC_BLOCK = "ToolBlockUpdatedEvent"  # may share its step with a more specific block
TOOL_KINDS: dict[str, ToolKind | None] = {
    "TerminalBlockUpdatedEvent": "shell",
    "TestRunBlockUpdatedEvent": "shell",
    "ViewFilesBlockUpdatedEvent": "read",
    "FileChangesBlockUpdatedEvent": "edit",
    "CustomAgentBlockUpdatedEvent": "agent",
    "McpBlockUpdatedEvent": None,
    GENERIC_BLOCK: "other",
}
INPUT_KEYS = ("command", "files", "changes", "input", "name", "text", "toolCall")
FAILED_STATUSES = ("FAILED", "CANCELED", "REJECTED")
USAGE_KEYS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheInputTokens",
    "cache_write": "cacheCreateTokens",
    "cost": "cost",
}
AGENT_EVENT_FIELDS = FieldTable(
    consumed="currentDirectory",
    encoded="kind stepId status agent.kind agent.id agent.name agent.type",
    duplicate="presentableOutput [kind=AgentStateUpdatedEvent] [kind=AgentTaskNameUpdatedEvent]",
    bookkeeping="""cancelRequest [kind=AgentCurrentStatusUpdatedEvent] [kind=EnvironmentVariablesUpdatedEvent]
        [kind=TipSuggestionCreatedEvent] [kind=AvailablePullRequestsEvent]""",
    nested={
        **{f"[kind={kind}]": FieldTable(consumed=" ".join((*INPUT_KEYS, "output"))) for kind in TOOL_KINDS},
        **{
            f"[kind={kind}{BLOCK_SUFFIX}]": FieldTable(consumed="text result")
            for kind in ("AgentThought", "Markdown", "Result")
        },
    },
    template_text="<!-- ANSWER -->",
)
RECORD_FIELDS = FieldTable(
    consumed="prompt presentablePrompt [kind=SessionTitleSetEvent].name",
    encoded="kind timestampMs taskId userMessageIds event.state",
    duplicate="completion.endedAtMs",
    bookkeeping="extraAttachments.mcpServers",  # has the servers' credentials
    nested={"event.agentEvent": AGENT_EVENT_FIELDS},
)
UNREAD_FIELDS = FieldTable(duplicate=r"index\.jsonl")


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    indexes: dict[Path, Record] = {}
    for path in context.find_files("sessions/*/events.jsonl"):
        with catch_errors(path):
            if (index_path := path.parent.with_name("index.jsonl")) not in indexes:
                indexes[index_path] = context.read_cached(index_path, _read_index)
            entry = get_dict(indexes[index_path], path.parent.name)
            cwd = entry.get("cwd") or context.read_cached(path, _read_working_directory)
            yield Source(path.parent.name, path, cwd, metadata={key: entry.get(key) for key in ("title", "started")})


def _read_index(path: Path) -> Record:
    lines = (read_sidecar_bytes(path.parent, path.name) or b"").splitlines()
    return {
        get_str(entry, "sessionId"): {
            "cwd": get_str(entry, "projectDir"),
            "title": get_str(entry, "taskName"),
            "started": entry.get("createdAt"),
        }
        for entry in parse_lines(lines)
    }


def _read_working_directory(path: Path) -> str:
    return next(
        filter(None, (get_str(_get_agent_event(record), "currentDirectory") for record in read_jsonl(path))), ""
    )


def _get_agent_event(record: Record) -> Record:
    return get_dict(record, "event", "agentEvent")


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    readers = {"": _EventReader(TranscriptBuilder(source))}
    readers[""].builder.title, readers[""].builder.started_at = source.metadata["title"], source.metadata["started"]
    records, dropped_ids = _collapse_updates(source.path)
    for record in records:
        agent = get_dict(_get_agent_event(record), "agent")
        agent_id = "" if agent.get("kind") == "MainAgent" else get_str(agent, "id")
        if agent_id not in readers:
            builder = TranscriptBuilder(source, f"{source.session_id}-{agent_id}")
            builder.parent_id, builder.title = source.session_id, agent.get("name")
            readers[agent_id] = _EventReader(builder)
        reader = readers[agent_id]
        with reader.builder.guard_record(record, RECORD_FIELDS):
            reader.add_record(record, dropped_ids)
    for reader in readers.values():
        reader.flush_usage()
        yield reader.builder


def _collapse_updates(path: Path) -> tuple[list[Record], set[str]]:
    """Return each step's final state at the index of its first update, and the ids of the dropped prompts."""
    records: dict[object, Record] = {}
    dropped_ids: set[str] = set()
    for index, record in enumerate(read_jsonl(path)):
        event, kind = _get_agent_event(record), get_str(record, "kind")
        message_ids = set(map(str, get_list(record, "userMessageIds")))
        dropped_ids = (
            dropped_ids - message_ids if kind == "UserMessagesCommittedToHistory" else dropped_ids | message_ids
        )
        step_id = get_str(event, "stepId") or (get_str(record, "requestId") if kind == "UserPromptEvent" else "")
        event_kind = get_str(event, "kind")
        key = (step_id, "tool" if event_kind in TOOL_KINDS else event_kind) if step_id else index
        if (previous := records.get(key)) and (previous_event := _get_agent_event(previous)):
            event = previous_event | event | ({"kind": previous_event["kind"]} if event_kind == GENERIC_BLOCK else {})
            record = record | {
                "event": record["event"] | {"agentEvent": event},
                "timestampMs": previous.get("timestampMs"),
            }
        records[key] = record
    return list(records.values()), dropped_ids


class _EventReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self.builder = builder
        self._usage: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by model, since the last prompt
        self._usage_timestamp: object = None
        self._prompt_count = 0

    def add_record(self, record: Record, dropped_ids: set[str]) -> None:
        builder, timestamp = self.builder, record.get("timestampMs")
        match record.get("kind"):
            case "UserPromptEvent" | "UserResponseEvent":
                self.flush_usage()
                text = record.get("presentablePrompt") or record["prompt"]
                expanded_text = None if record.get("prompt") == text else record.get("prompt")
                turn = builder.add_prompt(text, timestamp, injected_context=expanded_text)
                if record.get("requestId") in dropped_ids or record.get("delivery") == "Failed":
                    builder.mark_inactive([turn])
            case "SessionA2uxEvent":
                self._add_agent_event(_get_agent_event(record), timestamp)
            case "SessionTitleSetEvent":
                builder.title = record["name"]
            case "SystemMessageEvent" | "CancelAgentEvent" | "UserAsyncResponseEvent" | "AgentTaskFailedEvent" as kind:
                detail = {"text": kind, **omit_keys(record, ("kind", "timestampMs"))}
                builder.add_event("error" if kind == "AgentTaskFailedEvent" else "notice", detail, timestamp)
            case None:
                builder.add_unknown_record(record, timestamp)

    def _add_agent_event(self, event: Record, timestamp: object) -> None:
        builder = self.builder
        match kind := get_str(event, "kind"):
            case "AgentThoughtBlockUpdatedEvent":
                builder.append_reasoning(
                    builder.add_response(timestamp, turn_id=get_unique_id(event.get("stepId"))), event.get("text")
                )
            case "MarkdownBlockUpdatedEvent" | "ResultBlockUpdatedEvent":
                text = get_str(event, "text") or get_str(event, "result").removeprefix("<!-- ANSWER -->")
                builder.append_text(builder.add_response(timestamp, turn_id=get_unique_id(event.get("stepId"))), text)
            case "LlmResponseMetadataEvent":
                self._usage_timestamp = self._usage_timestamp or timestamp
                for usage in get_records(event, "modelUsage"):
                    counts: Record = {name: get_number(usage.get(key)) for name, key in USAGE_KEYS.items()}
                    self._usage[get_str(usage, "model")].update(counts)
            case "CurrentDirectoryUpdatedEvent":
                builder.cwd = event.get("currentDirectory") or builder.cwd
            case "AgentTaskNameUpdatedEvent":
                builder.title = builder.title or event.get("name")
            case "AgentFailureEvent":
                builder.add_event("error", event["message"], timestamp)
            case "AskRequestUpdatedEvent" | "AskAsyncRequestUpdatedEvent" | "ChoiceRequestUpdatedEvent":
                builder.add_event("notice", {"text": event.get("title"), **omit_keys(event, ("agent",))}, timestamp)
            case _ if kind in TOOL_KINDS:
                self._add_tool_block(event, kind, timestamp)
            case _ if kind.endswith(BLOCK_SUFFIX):
                builder.add_unknown_record(event, timestamp)

    def _add_tool_block(self, event: Record, kind: str, timestamp: object) -> None:
        builder, status = self.builder, event.get("status")
        turn = builder.get_or_add_response(timestamp, turn_id=get_unique_id(event.get("stepId")))
        changes = get_records(event, "changes")
        paths = [_get_changed_path(change) for change in changes]
        viewed_paths = [get_str(file, "relativePath") for file in get_records(event, "files")]
        call_id = builder.add_tool_call(
            turn,
            event.get("stepId"),
            event.get("toolName") or kind.removesuffix(BLOCK_SUFFIX),
            {key: parse_embedded_json(event[key]) for key in INPUT_KEYS if key in event},
            kind=TOOL_KINDS[kind],
            fallback_summary=", ".join(paths + viewed_paths) or event.get("text") or event.get("name"),
        )
        if status == "COMPLETED":
            builder.add_modified_files(turn, paths)
        if status not in ("IN_PROGRESS", "STARTED") or event.get("output"):
            details = {"diff": "\n".join(map(_format_diff, changes)), "exitCode": event.get("exitCode")}
            builder.add_tool_result(
                call_id,
                event.get("output") or (get_str(event, "details") if "toolName" in event else ""),
                is_error=status in FAILED_STATUSES,
                details={key: value for key, value in details.items() if value not in (None, "")},
            )

    def flush_usage(self) -> None:
        """Add one notice per model. The log does not say which request produced which block."""
        builder = self.builder
        self._prompt_count += 1
        for model, counts in self._usage.items():
            turn_id = f"{builder.session_id}-{self._prompt_count}-{model}"
            turn = builder.add_event("notice", f"Usage of {model}", self._usage_timestamp, turn_id=turn_id)
            builder.set_model(turn, model)
            totals: Record = {name: round(total, 9) for name, total in counts.items()}
            builder.set_usage(turn, **totals)
        self._usage.clear()
        self._usage_timestamp = None


def _get_changed_path(change: Record) -> str:
    return get_str(change, "afterRelativePath") or get_str(change, "beforeRelativePath")


def _format_diff(change: Record) -> str:
    before, after = (get_str(change, key, "text").splitlines() for key in ("beforeContent", "afterContent"))
    return "\n".join(unified_diff(before, after, _get_changed_path(change), _get_changed_path(change), lineterm=""))
