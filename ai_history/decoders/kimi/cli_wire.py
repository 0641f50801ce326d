"""Conversion of Kimi CLI's wire file to turns."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ai_history.decoders.base import (
    Event,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    format_unified_hunk,
    get_dict,
    get_records,
    get_str,
    normalize_timestamp,
    omit_keys,
    read_jsonl,
    read_sidecar_json,
    suppress_diagnostics,
)
from ai_history.decoders.kimi.cli_context import (
    MessageKey,
    add_messages,
    extract_summaries,
    get_message_key,
    get_messages_after_wire,
    get_messages_before_wire,
    read_contexts,
    read_system_prompt,
)
from ai_history.decoders.kimi.discovery import WIRE_FILE_NAME
from ai_history.decoders.kimi.fields import CLI_RECORD_FIELDS, STATE_FIELDS
from ai_history.decoders.kimi.messages import add_call, add_input, add_part, parse_exit_code, parse_input, split_parts

# Progress events, and requests that duplicate a tool call.
IGNORED_TYPES = {
    *("metadata", "CompactionBegin", "MCPLoadingBegin", "MCPLoadingEnd", "HookTriggered", "BtwBegin"),
    *("ApprovalRequest", "ApprovalRequestResolved", "ToolCallRequest", "QuestionRequest", "HookRequest"),
}
EVENT_BY_TYPE: dict[str, Event] = {
    **dict.fromkeys(("StepInterrupted", "StepRetry", "Notification", "PlanDisplay", "BtwEnd"), "notice"),
    **dict.fromkeys(("ApprovalResponse", "HookResolved"), "context"),
}
STATE_FILE_NAMES = ("metadata.json", "state.json", "meta.json")
FLOW_COMMANDS = ("/init", "/flow:")  # commands that begin turns of their own
IMPORT_PREFIX = "[Imported context from "


class _WireMessage(NamedTuple):
    kind: str
    payload: Record
    timestamp: object
    record: Record


def read_session(source: Source) -> Iterator[TranscriptBuilder]:
    """Yield the session and its inline children. Turns that predate the wire file come from the context files."""
    builder = TranscriptBuilder(source)
    builder.title = source.metadata["title"]
    is_wire = source.path.name == WIRE_FILE_NAME
    own_messages, children = _split_by_agent(source) if is_wire else ([], {})
    context_paths = source.related_files if is_wire else (*source.related_files, source.path)
    contexts = read_contexts(context_paths)
    if context_paths:
        builder.add_session_metadata({"systemPrompt": read_system_prompt(context_paths[-1])}, STATE_FIELDS)
    for name in STATE_FILE_NAMES:
        builder.add_session_metadata(read_sidecar_json(source.path.parent / name), STATE_FIELDS)
    context = contexts.pop("", [])
    earlier_messages = get_messages_before_wire(context, _iter_message_keys(own_messages))
    if any(message.kind == "TurnBegin" for message in own_messages):
        while (
            earlier_messages and earlier_messages[-1].get("role") == "user"
        ):  # the wire's first prompt, with its skill expanded
            earlier_messages.pop()
    add_messages(builder, earlier_messages)
    _WireReader(builder, context[len(earlier_messages) :]).read(own_messages)
    if origin_id := get_str(source.metadata, "origin"):
        _mark_copied_turns(builder, origin_id)
    yield builder
    for key, (call_id, messages) in children.items():
        task = call.input if (call := builder.find_tool_call(call_id)) else None
        # A child with an id also had a directory, in which the same messages had other timestamps.
        child = _create_child_builder(source._replace(is_partial=key != call_id), key, get_str(task, "description"))
        prompt = get_str(task, "prompt")
        if messages[0].kind != "TurnBegin" and prompt:
            child.add_prompt(prompt, messages[0].timestamp)
        number = next(
            (
                number
                for number, child_context in contexts.items()
                if child_context and get_message_key(child_context[0]) == ("user", prompt)
            ),
            "",
        )
        _add_child_messages(child, messages, contexts.pop(number, []))
        yield child
    for number, context in contexts.items():
        add_messages(child := _create_child_builder(source, f"sub-{number}", None), context)
        yield child


def _mark_copied_turns(builder: TranscriptBuilder, origin_id: str) -> None:
    """Mark the leading turns of a fork as inherited. A copy keeps the timestamps that it has in the origin."""
    builder.origin_id = origin_id
    path = builder.source.path.parent.with_name(origin_id) / WIRE_FILE_NAME
    with suppress_diagnostics(), catch_errors(path):  # decoding the origin reports its errors
        timestamps = {normalize_timestamp(record.get("timestamp")) for record in read_jsonl(path)}
        builder.mark_inherited(
            takewhile(lambda turn: not turn.timestamp or turn.timestamp in timestamps, builder.turns)
        )


def _create_child_builder(source: Source, key: str, title: str | None) -> TranscriptBuilder:
    child = TranscriptBuilder(source, f"{source.session_id}-{key}")
    child.parent_id, child.title = source.session_id, title
    return child


def _add_child_messages(child: TranscriptBuilder, messages: list[_WireMessage], context: list[Record]) -> None:
    """Add `messages`, then the rest of `context`: the wire file stops when the parent is interrupted."""
    kinds = [message.kind for message in messages]
    last_step = max((index for index, kind in enumerate(kinds) if kind == "StepBegin"), default=len(kinds))
    finished_messages = messages if "StatusUpdate" in kinds[last_step:] else messages[:last_step]
    later_messages = get_messages_after_wire(context, _iter_message_keys(finished_messages))
    _WireReader(child, context[: len(context) - len(later_messages)]).read(
        finished_messages if later_messages else messages
    )
    add_messages(child, later_messages)


def _iter_message_keys(messages: list[_WireMessage]) -> Iterator[MessageKey]:
    prose = ""
    for kind, payload, _, _ in messages:
        match kind:
            case "TurnBegin" | "SteerInput":
                yield "user", parse_input(payload.get("user_input")).text
            case "ToolCall":
                yield "assistant", get_str(payload, "id")
            case "ToolResult":
                yield "tool", get_str(payload, "tool_call_id")
            case "ContentPart":
                prose += get_str(payload, "text")
        if kind in ("TurnBegin", "StepBegin"):
            yield "assistant", prose
            prose = ""
    yield "assistant", prose


def _split_by_agent(source: Source) -> tuple[list[_WireMessage], dict[str, tuple[str, list[_WireMessage]]]]:
    """Return the session's messages, and the call id and messages of each child that has no directory."""
    own_messages: list[_WireMessage] = []
    children: dict[str, tuple[str, list[_WireMessage]]] = {}
    for record in read_jsonl(source.path):
        message, messages = get_dict(record, "message") or record, own_messages
        if message.get("type") == "SubagentEvent" and (event := get_dict(message, "payload", "event")):
            child_event = message["payload"]
            call_id = get_str(child_event, "parent_tool_call_id") or get_str(child_event, "task_tool_call_id")
            if (key := get_str(child_event, "agent_id") or call_id) in source.metadata["children"]:
                continue
            message, messages = event, children.setdefault(key, (call_id, []))[1]
        kind, payload = get_str(message, "type"), get_dict(message, "payload")
        if kind == "ToolCallPart" and (function := _find_streamed_call(messages)):
            function["arguments"] = get_str(function, "arguments") + get_str(payload, "arguments_part")
        else:
            messages.append(_WireMessage(kind, payload, record.get("timestamp"), record))
    return own_messages, children


def _find_streamed_call(messages: list[_WireMessage]) -> Record:
    return next(
        (get_dict(message.payload, "function") for message in reversed(messages) if message.kind == "ToolCall"), {}
    )


class _WireReader:
    def __init__(self, builder: TranscriptBuilder, context: list[Record]) -> None:
        self._builder = builder
        self._context = context
        self._summaries = deque(extract_summaries(context))
        self._response: TurnDraft | None = None
        self._has_no_steps = False
        self._open_turn_count = 0  # in a flow: the outer turn and the nested one

    def read(self, messages: list[_WireMessage]) -> None:
        compaction_count = sum(message.kind == "CompactionEnd" for message in messages)
        # A fork can begin with its original's summary.
        for _ in extract_summaries(get_messages_before_wire(self._context, _iter_message_keys(messages)))[
            : max(0, len(self._summaries) - compaction_count)
        ]:
            self._builder.add_event("compaction", self._summaries.popleft())
        for index, message in enumerate(messages):
            with self._builder.guard_record(message.record, CLI_RECORD_FIELDS):
                if message.kind == "TurnBegin":
                    self._begin_turn(messages, index)
                else:
                    self._read_message(*message)
        for summary in self._summaries:  # the context is written before the wire event
            self._builder.add_event("compaction", summary)

    def _begin_turn(self, messages: list[_WireMessage], index: int) -> None:
        """Add the input of `messages[index]`. A built-in command also begins a turn, but one without model steps."""
        user_input, timestamp = parse_input(messages[index].payload["user_input"]), messages[index].timestamp
        later_kinds = (messages[position].kind for position in range(index + 1, len(messages)))
        has_steps = next((kind for kind in later_kinds if kind in ("StepBegin", "TurnBegin")), None) == "StepBegin"
        name = user_input.text.split(maxsplit=1)[0] if user_input.text.startswith("/") else ""
        follows_begin = index and messages[index - 1].kind == "TurnBegin"
        outer_prompt = parse_input(messages[index - 1].payload.get("user_input")).text if follows_begin else ""
        # A Ralph loop is a flow that starts by repeating the prompt.
        in_flow = (
            self._open_turn_count == 1
            or outer_prompt.startswith(FLOW_COMMANDS)
            or (outer_prompt and outer_prompt == user_input.text)
        )
        self._response, self._has_no_steps, self._open_turn_count = None, not has_steps, 2 if in_flow else 0
        if in_flow or (user_input.text.startswith(IMPORT_PREFIX) and not has_steps):
            self._builder.add_event("context", user_input.text, timestamp)
        elif name and "/" not in name[1:] and not has_steps:
            self._builder.add_event("command", user_input.text, timestamp)
        else:
            add_input(self._builder, user_input, timestamp)

    def _get_or_add_response(self, timestamp: object) -> TurnDraft:
        """Return the current response. Its id derives from `timestamp`, so it is stable while arguments stream."""
        turn_id = f"{self._builder.session_id}-{timestamp}" if isinstance(timestamp, float) else None
        self._response = self._response or self._builder.add_response(timestamp, turn_id=turn_id)
        return self._response

    def _read_message(self, kind: str, payload: Record, timestamp: object, record: Record) -> None:
        builder = self._builder
        match kind:
            case "StepBegin":
                self._response = None
            case "TurnEnd":
                self._open_turn_count -= 1
            case "ContentPart" if self._has_no_steps:  # command output, or a rejection by a hook
                builder.add_event("notice", "\n".join(split_parts(payload)[0]), timestamp)
            case "ContentPart":
                add_part(builder, self._get_or_add_response(timestamp), payload)
            case "ToolCall":
                add_call(builder, self._get_or_add_response(timestamp), payload)
            case "ToolResult":
                self._add_result(payload.get("tool_call_id"), payload["return_value"])
            case "StatusUpdate":
                if usage := payload.get("token_usage"):
                    builder.set_usage(
                        self._get_or_add_response(timestamp),
                        input=usage.get("input_other"),
                        output=usage.get("output"),
                        cache_read=usage.get("input_cache_read"),
                        cache_write=usage.get("input_cache_creation"),
                    )
            case "SteerInput":
                add_input(builder, parse_input(payload["user_input"]), timestamp)
            case "CompactionEnd":
                builder.add_event("compaction", self._summaries.popleft() if self._summaries else "", timestamp)
            case _ if kind in EVENT_BY_TYPE:
                if kind == "StepInterrupted":
                    self._open_turn_count = 0
                if kind == "StepRetry" and self._response:  # the retry repeats the streamed content
                    self._builder.mark_inactive([self._response])
                    self._response = None
                text = get_str(payload, "content") or get_str(payload, "body") or get_str(payload, "response")
                builder.add_event(EVENT_BY_TYPE[kind], {"text": text or kind, **payload}, timestamp)
            case _ if kind not in IGNORED_TYPES:
                builder.add_unknown_record(record, timestamp)

    def _add_result(self, call_id: object, result: Record) -> None:
        texts, attachments = split_parts(result.get("output"))
        output, message = "\n".join(texts), get_str(result, "message")
        details = {key: value for key, value in omit_keys(result, {"output", "is_error"}).items() if value}
        if diffs := [block for block in get_records(result, "display") if block.get("type") == "diff"]:
            details["diff"] = "\n".join(map(_format_diff, diffs))
        turn = self._builder.add_tool_result(
            call_id,
            output or message,
            is_error=result.get("is_error"),
            details=details | parse_exit_code(message),
            is_pruned="Output is truncated" in message,
        )
        self._builder.add_attachments(turn, attachments)


def _format_diff(block: Record) -> str:
    old_text, new_text, path = (get_str(block, key) for key in ("old_text", "new_text", "path"))
    return f"--- {path}\n+++ {path}\n{format_unified_hunk(old_text, new_text)}"
