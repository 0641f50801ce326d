"""Reader for V1 records: messages and their parts."""

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    TurnDraft,
    get_list,
    get_nested,
    get_number,
    get_str,
    omit_keys,
)
from ai_history.decoders.opencode.content import (
    add_error_event,
    add_tool,
    add_usage,
    create_file_attachment,
    get_file_path,
)
from ai_history.decoders.opencode.fields import STEP_FIELDS, TOOL_FIELDS, V1_MESSAGE_FIELDS
from ai_history.decoders.opencode.messages import Message
from ai_history.decoders.opencode.prompts import extract_typed_text, get_embedded_file_path, is_injected

# Step marks (their usage is the message's), git snapshot hashes, and an `@agent` that the typed text already has.
BOOKKEEPING_PARTS = ("step-start", "step-finish", "snapshot", "agent")
PART_ENVELOPE_KEYS = {"id", "sessionID", "messageID", "type"}


class V1Reader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._compactions: dict[str, TurnDraft] = {}
        self._empty_message_ids: set[str] = set()
        self._last_typed_parts: list[str] | None = None
        self._may_replay = False  # after an automatic compaction, the last prompt can be written again

    def read_message(self, message: Message) -> None:
        with self._builder.guard_record(message.data):
            self._add_message(message)
        # Empty for a corrupt record, whose parts are all in unknown events.
        record = message.data and {**message.data, "parts": [part for _, part in message.parts]}
        self._builder.collect_metadata(record, V1_MESSAGE_FIELDS)

    def _add_message(self, message: Message) -> None:
        parts = [part for _, part in message.parts if part.get("type") not in BOOKKEEPING_PARTS]
        role = message.data.get("role")
        if role == "user" and not parts:
            self._empty_message_ids.add(message.id)
        elif role == "user":
            self._add_user_message(message, parts)
        elif role == "assistant":
            self._add_assistant_message(message, parts)
        else:
            for record in (message.data, *parts):
                self._builder.add_unknown_record(record, message.created)

    def _add_user_message(self, message: Message, parts: list[Record]) -> None:
        builder, timestamp = self._builder, message.created
        typed_parts: list[str] = []
        injected_parts: list[str] = []
        files, embedded_paths, other_parts = [], [], []
        for part in parts:
            match part:
                case {"type": "text", "text": str(text)}:
                    if (typed_text := extract_typed_text(part, text)) is not None:
                        typed_parts.append(typed_text)
                    if typed_text != text:
                        injected_parts.append(text)
                        embedded_paths.append(get_embedded_file_path(text))
                case {"type": "file"}:
                    files.append(part)
                case _:
                    other_parts.append(part)
        is_replayed = self._may_replay and typed_parts == self._last_typed_parts
        if is_replayed or message.data.get("provenance"):  # MiMo Code marks what a hook, a host or an agent sent
            typed_parts, injected_parts = [], [*typed_parts, *injected_parts]
        self._last_typed_parts, self._may_replay = typed_parts or self._last_typed_parts, False
        context = "\n".join(filter(None, (get_str(message.data, "system"), *injected_parts)))
        if typed_parts or (files and not context):
            turn = builder.add_prompt(
                "\n".join(typed_parts),
                timestamp,
                turn_id=message.id,
                context_files=embedded_paths,
                injected_context=context,
            )
        elif context:
            turn = builder.add_event("context", context, timestamp, turn_id=message.id)
        if files:
            builder.add_context_files(turn, filter(None, map(get_file_path, files)))
            builder.add_attachments(
                turn, (create_file_attachment(builder, file) for file in files if _has_content(file))
            )
        turn_id = None if typed_parts or files or context else message.id
        for part in other_parts:
            match part:
                case {"type": "compaction"}:
                    detail = {"reason": "auto" if part.get("auto") else "manual"}
                    self._compactions[message.id] = builder.add_event("compaction", detail, timestamp, turn_id=turn_id)
                case {"type": "checkpoint"}:
                    builder.add_event("compaction", {"reason": "checkpoint"}, timestamp, turn_id=turn_id)
                case {"type": "subtask", "prompt": prompt}:
                    builder.add_event(
                        "command",
                        {"text": prompt, **omit_keys(part, {*PART_ENVELOPE_KEYS, "prompt"})},
                        timestamp,
                        turn_id=turn_id,
                    )
                case _:
                    builder.add_unknown_record(part, timestamp)

    def _add_assistant_message(self, message: Message, parts: list[Record]) -> None:
        builder, data, timestamp = self._builder, message.data, message.created
        builder.provider = data.get("providerID")
        turn = self._add_summary(message) if data.get("summary") is True else None
        turn = turn or builder.add_response(timestamp, turn_id=message.id, model=data.get("modelID"))
        for part in parts:
            with builder.guard_record(part, TOOL_FIELDS if part.get("type") == "tool" else None):
                self._add_assistant_part(turn, part, timestamp)
        if turn.event:
            builder.convert_to_event(turn, turn.event, {**turn.detail, "text": turn.text})
        # Very old releases put several steps in a message, which then counts only the last.
        steps = [part for _, part in message.parts if part.get("type") == "step-finish"]
        # Kilo adds what a child has cost to the message that started it.
        has_child = builder.source.metadata["cost_includes_children"] and any(
            part.get("tool") == "task" for part in parts
        )
        usage_records = steps if has_child or (len(steps) > 1 and "tokens" in data) else [data]
        add_usage(builder, turn, usage_records, output_excludes_reasoning=_excludes_reasoning(data.get("tokens")))
        if usage_records is steps:
            builder.add_metadata(turn, {"steps": steps}, STEP_FIELDS)
        add_error_event(builder, data.get("error"), timestamp, message.id)

    def _add_summary(self, message: Message) -> TurnDraft:
        """Return the compaction event for the summary `message`, merged with its request as in the V2 migration."""
        request_id = get_str(message.data, "parentID")
        request = self._compactions.pop(request_id, None)
        self._may_replay = get_nested(request and request.detail, "reason") == "auto" and not message.data.get("error")
        # The id is the request's even if that has been deleted. In old releases the parent is an ordinary prompt.
        has_request = (
            "compaction" in (message.data.get("mode"), message.data.get("agent"))
            or request_id in self._empty_message_ids
        )
        turn = request or self._builder.add_event(
            "compaction", {}, message.created, turn_id=request_id if has_request and request_id else message.id
        )
        self._builder.set_model(turn, get_str(message.data, "modelID"))
        self._builder.set_provider(turn, get_str(message.data, "providerID"))
        return turn

    def _add_assistant_part(self, turn: TurnDraft, part: Record, timestamp: float) -> None:
        builder = self._builder
        match part:
            case {"type": "text", "text": str(text)}:
                if not is_injected(part):
                    builder.append_text(turn, text)
                elif text:
                    builder.add_event("notice", text, timestamp)
            case {"type": "reasoning", "text": str(text)}:
                builder.append_reasoning(turn, text)
            case {"type": "tool", "state": dict(state)}:
                add_tool(builder, turn, part.get("callID"), part.get("tool"), state)
            case {"type": "patch"}:
                builder.add_modified_files(turn, get_list(part, "files"))
            case {"type": "file"}:
                builder.add_attachments(turn, [create_file_attachment(builder, part)])
            case {"type": "retry"}:
                add_error_event(builder, part.get("error"), timestamp, "")
            case _:
                builder.add_unknown_record(part, timestamp)


def _has_content(file: Record) -> bool:
    return not get_str(file, "url").startswith("file:")


def _excludes_reasoning(tokens: object) -> bool:
    """Return whether `tokens["output"]` excludes reasoning. This varies by release and is inferred from the total."""
    output, reasoning = get_number(get_nested(tokens, "output")), get_number(get_nested(tokens, "reasoning"))
    input_count = sum(
        get_number(get_nested(tokens, *keys)) for keys in (("input",), ("cache", "read"), ("cache", "write"))
    )
    return reasoning > output or get_nested(tokens, "total") == input_count + output + reasoning
