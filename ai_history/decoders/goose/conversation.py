"""Conversion of goose messages to turns. A response may span several messages, and a result may precede its call."""

from typing import Any

from ai_history.decoders.base import (
    Event,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    assume_utc,
    compute_digest,
    create_attachment,
    get_dict,
    get_nested,
    get_number,
    get_str,
    parse_embedded_json,
    split_content,
)
from ai_history.decoders.goose.blocks import add_call, add_result, get_embedded_path, is_typed, upgrade_block
from ai_history.decoders.goose.discovery import CHILD_SESSION_TYPE
from ai_history.decoders.goose.fields import LEDGER_FIELDS, MESSAGE_FIELDS, SESSION_FIELDS
from ai_history.decoders.goose.messages import StoredSession, load_database, load_file

PLACEHOLDER_TITLES = ("CLI Session", "New Chat", "New session", "ACP Session")
POST_SUMMARY_PREFIXES = ("Your context was compacted", "The previous message contains a summary")
COMMANDS = (
    *("/compact", "/summarize", "/clear", "/prompts", "/prompt"),
    *("/skills", "/status", "/doctor", "/goal", "/grind"),
)
CONTINUATION_MARKER = "Continue calling tools as necessary"  # after a summary; a copy of the prompt can follow
HARNESS_PREFIXES: dict[str, Event] = {
    "Ran into this error": "error",
    "I've reached the maximum number of actions": "notice",
    "The model returned an empty response. Please resend": "error",
    "Maximum retry attempts (": "error",
}
EVENT_BY_BLOCK_TYPE: dict[str, Event] = {
    "systemNotification": "notice",
    "actionRequired": "notice",
    "toolConfirmationRequest": "notice",
    "frontendToolRequest": "notice",
    "conversationCompacted": "compaction",
    "summarizationRequested": "compaction",
    "contextLengthExceeded": "error",
    "error": "error",
}
OPAQUE_BLOCK_TYPE = "redactedThinking"
# Parameter of `set_usage` -> its name in a message's metadata, and in the ledger and the session's totals
USAGE_KEYS = {
    "input": ("inputTokens", "input_tokens"),
    "output": ("outputTokens", "output_tokens"),
    "cache_read": ("cacheReadTokens", "cache_read_tokens"),
    "cache_write": ("cacheWriteTokens", "cache_write_tokens"),
    "cost": ("cost", "cost"),
}


def read_conversation(source: Source) -> TranscriptBuilder:
    stored_session = load_database(source.path, source.native_id) if source.native_id else load_file(source.path)
    return _ConversationReader(TranscriptBuilder(source), stored_session).read()


class _ConversationReader:
    def __init__(self, builder: TranscriptBuilder, stored_session: StoredSession) -> None:
        self._builder = builder
        self._session, self._messages, self._ledger = stored_session
        self._compactions = [row for row in self._ledger if row.get("is_compaction")]
        self._response: TurnDraft | None = None
        self._response_id: object = None
        self._has_new_result = False  # since the response's last message
        self._follows_command = False
        self._last_prompt = ""
        self._expects_prompt_copy = False
        self._pending_call_ids: set[str] = set()
        self._early_results: list[Record] = []
        self._counted_usage = dict.fromkeys(USAGE_KEYS, 0.0)

    def read(self) -> TranscriptBuilder:
        builder, session = self._builder, self._session
        title = get_str(session, "name") or get_str(session, "description")
        builder.title = None if title in PLACEHOLDER_TITLES else title
        builder.started_at = assume_utc(session.get("created_at"))
        builder.model = get_nested(parse_embedded_json(session.get("model_config_json")), "model_name")
        builder.provider = session.get("provider_name")
        builder.add_session_metadata(session, SESSION_FIELDS)
        for index, message in enumerate(self._messages):
            builder.is_inherited = bool(message.get("origin"))
            builder.origin_id = message.get("origin") or builder.origin_id
            with builder.guard_record(message, MESSAGE_FIELDS):
                self._add_message(message, get_nested(self._messages, index + 1))
        self._add_early_results(list(self._early_results))
        self._add_uncounted_usage()
        return builder

    def _add_message(self, message: Record, next_message: Record | None) -> None:
        role, content, timestamp = message.get("role"), message.get("content"), message.get("created")
        if role not in ("user", "assistant") or not isinstance(content, list):
            self._builder.add_unknown_record(message, timestamp)
            return
        blocks = list(map(upgrade_block, content))
        is_copy = (
            self._expects_prompt_copy and role == "user" and "\n".join(map(_get_text, blocks)) == self._last_prompt
        )
        self._expects_prompt_copy = role == "assistant" and CONTINUATION_MARKER in _get_text(get_nested(blocks, 0))
        if is_copy or get_nested(message, "metadata", "userVisible") is False:
            is_summary = role == "user" and get_str(next_message, "content", 0, "text").startswith(
                POST_SUMMARY_PREFIXES
            )
            self._add_hidden_message(blocks, timestamp, is_summary=is_summary)
            return
        # Providers' ids can be as short as three digits. A fork's copy keeps both the id and the time.
        turn_id = f"{message['id']}@{timestamp}" if get_str(message, "id") else None
        turn = (
            self._add_user_message(blocks, timestamp, turn_id)
            if role == "user"
            else self._add_assistant_message(message, blocks, timestamp, turn_id)
        )
        for block in blocks:
            with self._builder.guard_record(block):
                self._add_block(turn, block, timestamp)

    def _add_hidden_message(self, blocks: list[Any], timestamp: Any, *, is_summary: bool) -> None:
        text, images = split_content(blocks)
        turn = self._builder.add_event("compaction" if is_summary else "context", text, timestamp)
        self._builder.add_attachments(turn, images)
        if is_summary and not turn.is_inherited and self._compactions:
            entry = self._compactions.pop(0)
            self._builder.set_model(turn, get_str(entry, "model"))
            self._builder.add_metadata(turn, entry, LEDGER_FIELDS)
            self._set_usage(turn, {name: entry.get(column) for name, (_, column) in USAGE_KEYS.items()})

    def _add_user_message(self, blocks: list[Any], timestamp: Any, turn_id: str | None) -> TurnDraft | None:
        texts = [block for block in blocks if _get_text(block)]
        typed_text = "\n".join(block["text"] for block in texts if is_typed(block))
        injected_context = "\n".join(block["text"] for block in texts if not is_typed(block))
        if not typed_text and not any(get_nested(block, "type") in ("image", "document") for block in blocks):
            return (
                self._builder.add_event("context", injected_context, timestamp, turn_id=turn_id)
                if injected_context
                else None
            )
        self._response, self._follows_command = None, typed_text.strip().partition(" ")[0] in COMMANDS
        session_type, is_first = self._session.get("session_type"), not self._last_prompt
        self._last_prompt = "\n".join(map(_get_text, texts))
        if (session_type == CHILD_SESSION_TYPE and not self._builder.parent_id) or (
            session_type == "scheduled" and is_first
        ):
            return self._builder.add_event("task", self._last_prompt, timestamp, turn_id=turn_id)
        return self._builder.add_prompt(
            typed_text,
            timestamp,
            turn_id=turn_id,
            context_files=map(get_embedded_path, texts),
            injected_context=injected_context,
        )

    def _add_assistant_message(
        self, message: Record, blocks: list[Any], timestamp: Any, turn_id: str | None
    ) -> TurnDraft | None:
        builder, metadata = self._builder, get_dict(message, "metadata")
        prose = "\n\n".join(filter(None, map(_get_text, blocks)))
        reasoning = "".join(map(_get_reasoning, blocks))
        has_calls = any(get_nested(block, "type") == "toolRequest" for block in blocks)
        if not (has_calls or reasoning) and (event := self._classify_harness_message(prose, metadata)):
            return builder.add_event(event, prose, timestamp, turn_id=turn_id) if prose else None
        turn, has_same_id = self._response, turn_id is not None and message["id"] == self._response_id
        if turn is None or not self._continues_response(turn, prose, reasoning, metadata, has_same_id=has_same_id):
            turn = self._response = builder.add_response(
                timestamp, turn_id=turn_id, model=get_nested(metadata, "inference", "requestedModel")
            )
            builder.set_provider(turn, get_str(metadata, "inference", "provider") or turn.provider)
        self._response_id, self._has_new_result = message.get("id"), False
        builder.append_text(turn, prose, is_delta=True)
        if reasoning != turn.reasoning:  # each of a response's calls repeats it
            builder.append_reasoning(turn, reasoning, is_delta=True)
        if usage := get_dict(metadata, "usage"):
            self._set_usage(turn, {name: usage.get(key) for name, (key, _) in USAGE_KEYS.items()})
        return turn

    def _classify_harness_message(self, prose: str, metadata: Record) -> Event | None:
        """Return the event type if `prose` is goose's own message, which is stored with the assistant role."""
        if "inference" in metadata or "usage" in metadata:
            return None
        is_command_output = self._follows_command and metadata.get("agentVisible") is False
        if is_command_output or prose in ("Compaction complete", "Conversation cleared"):
            return "notice"
        return next((event for prefix, event in HARNESS_PREFIXES.items() if prose.startswith(prefix)), None)

    def _continues_response(
        self, turn: TurnDraft, prose: str, reasoning: str, metadata: Record, *, has_same_id: bool
    ) -> bool:
        if turn.is_inherited != self._builder.is_inherited or (turn.usage and metadata.get("usage")):
            return False
        if not self._has_new_result:
            return (
                has_same_id or not (turn.text or turn.tool_calls) or not (prose or _is_new_reasoning(reasoning, turn))
            )
        is_parallel_call = bool(reasoning or (turn.usage and "inference" in metadata))
        return is_parallel_call and not (prose or _is_new_reasoning(reasoning, turn) or metadata.get("usage"))

    def _add_block(self, turn: TurnDraft | None, block: Record, timestamp: Any) -> None:
        builder = self._builder
        match block:
            case {"type": "text" | "reasoning", "text": str()} | {"type": "thinking", "thinking": str()}:
                pass  # decoded with the message
            case {"type": "toolRequest"} if turn:
                add_call(builder, turn, block)
                self._pending_call_ids.add(call_id := get_str(block, "id"))
                self._add_early_results([result for result in self._early_results if result.get("id") == call_id])
            case {"type": "toolResponse"}:
                self._add_or_defer_result(block)
            case {"type": "image" | "document"} if turn:
                builder.add_attachments(
                    turn, [create_attachment(block.get("name"), block.get("mimeType"), block.get("data"))]
                )
            case {"type": str(block_type)} if block_type in EVENT_BY_BLOCK_TYPE:
                text = get_str(block, "msg") or get_str(block, "message") or block_type
                builder.add_event(EVENT_BY_BLOCK_TYPE[block_type], {"text": text, **block}, timestamp)
            case _ if get_nested(block, "type") != OPAQUE_BLOCK_TYPE:
                builder.add_unknown_record(block, timestamp)

    def _add_or_defer_result(self, block: Record) -> None:
        if "" in self._pending_call_ids:  # the first releases store no id with a call
            block = {**block, "id": ""}
        elif (call_id := get_str(block, "id")) in self._pending_call_ids:
            self._pending_call_ids.remove(call_id)
        else:
            self._early_results.append(block)
            return
        self._has_new_result = True
        add_result(self._builder, block)

    def _add_early_results(self, blocks: list[Record]) -> None:
        for block in blocks:
            self._early_results.remove(block)
            self._pending_call_ids.discard(get_str(block, "id"))
            with self._builder.guard_record(block):
                add_result(self._builder, block)

    def _set_usage(self, turn: TurnDraft, counts: Record) -> None:
        self._builder.set_usage(turn, input_includes_cache=True, **counts)
        if not turn.is_inherited:
            for name, count in counts.items():
                self._counted_usage[name] += get_number(count)

    def _add_uncounted_usage(self) -> None:
        """Add the usage that no turn has: totals from before the ledger, and requests whose messages are deleted."""
        own_responses = (turn for turn in self._builder.turns if turn.role == "assistant" and not turn.is_inherited)
        predates_ledger = (first_response := next(own_responses, None)) and not first_response.usage
        remaining_usage = {}
        for name, (_, column) in USAGE_KEYS.items():
            ledger_total = 0 if self._builder.origin_id else sum(get_number(row.get(column)) for row in self._ledger)
            session_total = get_number(self._session.get(f"accumulated_{column}")) if predates_ledger else 0
            if (count := round(max(ledger_total, session_total) - self._counted_usage[name], 9)) > 0:
                remaining_usage[name] = count
        # Session ids repeat across machines.
        key = f"{self._builder.session_id}-{compute_digest(self._builder.cwd)[:6]}"
        add_session_usage(self._builder, key, input_includes_cache=True, **remaining_usage)


def _get_text(block: Any) -> str:
    return get_str(block, "text") if get_nested(block, "type") == "text" else ""


def _get_reasoning(block: Any) -> str:
    return get_str(block, "text") if get_nested(block, "type") == "reasoning" else get_str(block, "thinking")


def _is_new_reasoning(reasoning: str, turn: TurnDraft) -> bool:
    return bool(reasoning) and reasoning != turn.reasoning
