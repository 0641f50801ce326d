"""Conversion of an OpenHands conversation's events to turns."""

import re
from pathlib import Path

from ai_history.decoders.base import (
    INHERITED_COUNT_KEY,
    ORIGIN_KEY,
    AttachmentDraft,
    Event,
    FieldTable,
    MessageTree,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    parse_embedded_json,
    parse_record,
    read_bytes,
    read_sidecar_json,
)
from ai_history.decoders.openhands.event_files import list_event_files
from ai_history.decoders.openhands.usage import UsageLedger

ROOT_PARENT_ID = "__root__"
ENVELOPE_KEYS = ("id", "timestamp", "source", "parent_id")
# Messages that the SDK writes with the source `user`.
HARNESS_PREFIXES = (
    "Your last response did not include a function call or a message.",
    "Your previous response was blocked by the model's content filter.",
    "The task appears incomplete (iteration ",
)
# The messages of FunctionCallValidationError, which also have the source `user`.
MALFORMED_CALL_ERROR = (
    r"Parameter '[^\n]*' is (not allowed for function '[^\n]*'\. Allowed parameters: .*"
    r"|expected to be (an integer|an array|one of \[.*\])\.)"
    r"|Missing required parameters for function '[^\n]*': \{.*\}"
    r"|Function '[^\n]*' not found in available tools: \[.*\]"
)
FILE_CONTEXT = r"Starting this session with file context\.\n\nFile path: (.+)\n"
TRUNCATION_NOTICE = "<response clipped>"
SYSTEM_EVENTS: dict[str, Event] = {
    "ConversationErrorEvent": "error",
    **dict.fromkeys(("PauseEvent", "InterruptEvent", "CondensationRequest", "HookExecutionEvent"), "notice"),
    **dict.fromkeys(("MessageEditEvent", "ReactionEvent", "ConfirmationDecisionEvent"), "notice"),
    **dict.fromkeys(("SecurityAnalysisEvent", "AskUserAnswerEvent", "UserInputAnswerEvent"), "notice"),
}
OFF_BRANCH_KINDS = ("ConversationStateUpdateEvent", "ConversationErrorEvent")  # not nodes of the event tree
TOOL_KINDS: dict[str, ToolKind] = {"task_tracker": "other", "finish": "other", "think": "other"}

CONTENT_FIELDS = FieldTable(consumed="text image_urls", encoded="type", bookkeeping="cache_prompt")
REASONING_FIELDS = FieldTable(
    consumed="""reasoning_content thinking_blocks.thinking responses_reasoning_item.summary
        responses_reasoning_item.content""",
    encoded="thinking_blocks.type",
    opaque="thinking_blocks.signature thinking_blocks.data responses_reasoning_item.encrypted_content chat_replay",
)
EVENT_FIELDS = FieldTable(
    consumed="""tool_name tool_call_id tool_call.id tool_call.name tool_call.arguments observation.exit_code
        [source=user].timestamp [source=agent].timestamp rejection_reason [kind=AgentErrorEvent].error
        [kind=Condensation].summary [kind=ACPToolCallEvent].raw_input [kind=ACPToolCallEvent].raw_output""",
    encoded="id kind source parent_id action_id llm_message.role observation.is_error observation.kind",
    duplicate="action [kind=ActionEvent].summary observation.command observation.metadata.exit_code",
    bookkeeping="""tool_call.origin observation.full_output_save_dir [kind=ConversationStateUpdateEvent]
        [kind=StreamingDeltaEvent] [kind=LLMCompletionLogEvent]""",
    opaque="[kind=TokenEvent]",
    nested={
        "": REASONING_FIELDS,
        "llm_message": REASONING_FIELDS,
        **dict.fromkeys(("thought", "llm_message.content", "observation.content"), CONTENT_FIELDS),
        **dict.fromkeys(("system_prompt", "dynamic_context", "[kind=MessageEvent].extended_content"), CONTENT_FIELDS),
    },
)
# The state has the agent's configuration and secrets. Only its id, directory, model, leaf and usage are read.
STATE_FIELDS = FieldTable(bookkeeping=r"base_state\.json")
DROPPED_KINDS = ("ConversationStateUpdateEvent", "StreamingDeltaEvent", "LLMCompletionLogEvent", "TokenEvent")


def read_conversation(source: Source) -> TranscriptBuilder:
    builder, state = TranscriptBuilder(source), get_dict(read_sidecar_json(source.related_files[0]))
    builder.model = get_nested(state, "agent", "llm", "model")
    builder.response_settings = {"reasoning_effort": get_nested(state, "agent", "llm", "reasoning_effort")}
    ledger = UsageLedger(builder, state, has_children=(source.path.parent / "subagents").is_dir())
    events = _read_events(source.path)
    inactive_ids = _find_inactive_ids(events, state)
    reader = _EventReader(builder, ledger)
    builder.origin_id = source.metadata.get(ORIGIN_KEY)
    inherited_ids = set(list(events)[: source.metadata.get(INHERITED_COUNT_KEY, 0)])
    for event_id, event in events.items():
        builder.is_active, builder.is_inherited = event_id not in inactive_ids, event_id in inherited_ids
        with builder.guard_record(event, EVENT_FIELDS):
            reader.add_event(event, event.get("timestamp"), event_id)
    ledger.add_remainder()
    return builder


def _read_events(directory: Path) -> dict[str, Record]:
    events = {}
    for event_id, name in list_event_files(directory).items():
        with catch_errors(directory / name, is_data_loss=False):
            events[event_id] = parse_record(read_bytes(directory / name), name)
    return events


def _find_inactive_ids(events: dict[str, Record], state: Record) -> set[str]:
    """Return the events on other branches. An event without `parent_id` follows the previous one."""
    parent_ids: dict[str, str | None] = {}
    previous_id = None
    for event_id, event in events.items():
        parent_id = get_str(event, "parent_id")
        if parent_id or event.get("kind") not in OFF_BRANCH_KINDS:
            parent_ids[event_id] = None if parent_id == ROOT_PARENT_ID else parent_id or previous_id
            previous_id = event_id
    if state.get("head_is_empty"):
        return set(parent_ids)
    return parent_ids.keys() - MessageTree(parent_ids).find_active_ids(state.get("leaf_event_id"))


def _split_blocks(blocks: object) -> tuple[str, list[AttachmentDraft]]:
    texts = (get_str(block, "text") for block in get_list(blocks))
    urls = (url for block in get_list(blocks) for url in get_list(block, "image_urls"))
    return "\n".join(filter(None, texts)), [create_attachment(data=url) for url in urls]


class _EventReader:
    def __init__(self, builder: TranscriptBuilder, ledger: UsageLedger) -> None:
        self._builder = builder
        self._ledger = ledger
        self._response_id = ""  # of the open response

    def add_event(self, event: Record, timestamp: object, event_id: str) -> None:
        builder = self._builder
        match event.get("kind"):
            case "MessageEvent":
                self._add_message(event, timestamp, event_id)
            case "ActionEvent":
                self._add_action(event, self._get_response(event, timestamp, event_id))
            case "ObservationEvent":
                self._add_observation(event)
            case "AgentErrorEvent" | "UserRejectObservation":
                output = event.get("error") or event.get("rejection_reason")
                builder.add_tool_result(event.get("tool_call_id"), output, name=event.get("tool_name"), is_error=True)
            case "ACPToolCallEvent":
                self._add_acp_call(event, timestamp, event_id)
            case "SystemPromptEvent":
                text = _split_blocks([event.get("system_prompt"), event.get("dynamic_context")])[0]
                builder.add_event("context", text, timestamp, turn_id=event_id)
            case "Condensation":
                turn = builder.add_event("compaction", get_str(event, "summary"), timestamp, turn_id=event_id)
                self._ledger.assign_usage(turn, get_str(event, "llm_response_id"))
            case str(kind) if kind in SYSTEM_EVENTS:
                text = get_str(event, "detail") or get_str(event, "text") or kind
                detail = {"text": text, **omit_keys(event, ENVELOPE_KEYS)}
                builder.add_event(SYSTEM_EVENTS[kind], detail, timestamp, turn_id=event_id)
            case kind if kind not in DROPPED_KINDS:
                builder.add_unknown_record(event, timestamp)

    def _add_message(self, event: Record, timestamp: object, event_id: str) -> None:
        builder, message = self._builder, event["llm_message"]
        text, images = _split_blocks(message["content"])
        injected_text = _split_blocks(event.get("extended_content"))[0]
        full_text = "\n\n".join(filter(None, (text, injected_text)))
        if event["source"] == "agent":
            builder.close_response()
            turn = self._get_response(event, timestamp, event_id)
            self._fill_response(turn, message, text)
            builder.add_attachments(turn, images)
            builder.close_response()
        elif event["source"] != "user" or text.startswith(HARNESS_PREFIXES):
            builder.add_event("context", full_text, timestamp, turn_id=event_id, attachments=images)
        elif re.fullmatch(MALFORMED_CALL_ERROR, text):
            builder.add_event("error", full_text, timestamp, turn_id=event_id)
        elif file := re.match(FILE_CONTEXT, text):
            builder.add_prompt("", timestamp, turn_id=event_id, context_files=[file[1]], injected_context=full_text)
        else:
            builder.add_prompt(text, timestamp, turn_id=event_id, attachments=images, injected_context=injected_text)

    def _get_response(self, event: Record, timestamp: object, event_id: str) -> TurnDraft:
        """Return the turn of the event's model response. Parallel calls are separate events with one response id."""
        response_id = get_str(event, "llm_response_id")
        if response_id != self._response_id:
            self._builder.close_response()
        turn, self._response_id = self._builder.get_or_add_response(timestamp, turn_id=event_id), response_id
        if not turn.tool_calls:
            self._ledger.assign_usage(turn, response_id)
        return turn

    def _fill_response(self, turn: TurnDraft, message: Record, text: str) -> None:
        self._builder.append_text(turn, text)
        reasoning_item = get_dict(message, "responses_reasoning_item")
        for reasoning in (
            message.get("reasoning_content"),
            *(block.get("thinking") for block in get_records(message, "thinking_blocks")),
            *get_list(reasoning_item, "summary"),
            *get_list(reasoning_item, "content"),
        ):
            if get_str(reasoning) not in turn.reasoning:
                self._builder.append_reasoning(turn, reasoning)

    def _add_action(self, event: Record, turn: TurnDraft) -> None:
        name = get_str(event, "tool_name")
        arguments = parse_embedded_json(get_nested(event, "tool_call", "arguments")) or event.get("action")
        self._fill_response(turn, event, _split_blocks(event.get("thought"))[0])
        if name == "finish" and not turn.text.endswith(answer := get_str(arguments, "message")):
            self._builder.append_text(turn, answer)
        kind = TOOL_KINDS.get(name)
        if name.endswith("_editor"):
            kind = "read" if get_str(arguments, "command") == "view" else "edit"
        self._builder.add_tool_call(turn, event.get("tool_call_id"), name, arguments, kind=kind)

    def _add_observation(self, event: Record) -> None:
        observation = event["observation"]
        output, images = _split_blocks(observation.get("content"))
        exit_code = observation.get("exit_code")
        self._builder.add_tool_result(
            event.get("tool_call_id"),
            output,
            name=event.get("tool_name"),
            is_error=observation.get("is_error") or exit_code not in (None, 0, -1),  # -1: still running
            details=None if exit_code is None else {"exitCode": exit_code},
            is_pruned=TRUNCATION_NOTICE in output,
            attachments=images,
        )

    def _add_acp_call(self, event: Record, timestamp: object, event_id: str) -> None:
        """Add a call of an external agent, which is stored again whenever its status changes."""
        builder, call_id = self._builder, event["tool_call_id"]
        if call := builder.find_tool_call(call_id):
            builder.set_tool_input(call, event.get("raw_input") or call.input)
        else:
            turn, name = builder.get_or_add_response(timestamp, turn_id=event_id), event.get("tool_kind")
            builder.add_tool_call(turn, call_id, name, event.get("raw_input"), fallback_summary=event.get("title"))
        if event.get("status") in ("completed", "failed"):
            builder.add_tool_result(call_id, event.get("raw_output"), is_error=event["status"] == "failed")
