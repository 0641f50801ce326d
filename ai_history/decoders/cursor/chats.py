"""Decoding of one database chat from its bubbles, in any storage generation."""

from collections import deque
from collections.abc import Hashable
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    get_uri_location,
    get_user_directory,
    normalize_timestamp,
    open_database,
    parse_embedded_json,
    parse_record,
    report_corrupt_data,
    report_missing_data,
)
from ai_history.decoders.cursor import prompts, rows
from ai_history.decoders.cursor.blobs import normalize_model_name
from ai_history.decoders.cursor.fields import BUBBLE_FIELDS, CHAT_FIELDS, omit_encryption_keys
from ai_history.decoders.cursor.headers import fetch_header_chunks, parse_header_list
from ai_history.decoders.cursor.tools import ToolDecoder, is_tool_call
from ai_history.decoders.cursor.wrappers import classify_template_text

USER_TYPES, ASSISTANT_TYPES = (1, "user"), (2, "ai")
FIRST_GENERATION_USER_TYPE = "user"  # the first generation stores the unsent draft as a bubble without text
TOOL_CAPABILITY, COMPACTION_CAPABILITY = 15, 22
PLACEHOLDER_TITLES = ("new chat", "new composer", "new agent")
TIMING_KEYS = ("clientRpcSendTime", "clientSettleTime", "clientEndTime")


def read_chat(source: Source) -> TranscriptBuilder:
    with open_database(source.path) as database:
        if (key := source.metadata["key"]) == rows.COMPOSER_PREFIX:
            chat = parse_record(rows.fetch_value(database, key + source.session_id), key + source.session_id)
            if isinstance(chat, CorruptRecord):
                raise ValueError(chat.reason)
            active_bubbles, abandoned_bubbles = _read_composer_bubbles(database, source, chat)
        else:
            (chat, active_bubbles), abandoned_bubbles = rows.read_inline_chats(database, key)[source.session_id], []
        return _ChatDecoder(source, database, chat).decode_bubbles(active_bubbles, abandoned_bubbles)


def _read_composer_bubbles(database: Database, source: Source, chat: Record) -> tuple[list[Any], list[Record]]:
    """Return the bubbles listed in the headers, in order, and the unlisted non-duplicate ones, oldest first."""
    raw_bubbles = rows.fetch_values(database, f"{rows.BUBBLE_PREFIX}{source.session_id}:")
    stored_bubbles = {bubble_id: parse_record(raw, f"bubble {bubble_id}") for bubble_id, raw in raw_bubbles.items()}
    headers, header_error = parse_header_list(chat, fetch_header_chunks(database, source.session_id))
    if header_error:
        report_corrupt_data(source.path, header_error, is_data_loss=not stored_bubbles)
    active_bubbles = [] if headers else get_list(chat, "conversation")
    inline_bubbles = {get_str(bubble, "bubbleId"): bubble for bubble in get_records(chat, "conversation")}
    bubbles_by_id = get_dict(chat, "conversationMap") | inline_bubbles | stored_bubbles
    request_contexts = rows.fetch_values(database, f"{rows.REQUEST_CONTEXT_PREFIX}{source.session_id}:")
    for bubble_id, raw in request_contexts.items():
        if isinstance(bubble := bubbles_by_id.get(bubble_id), dict):
            bubble["messageRequestContext"] = parse_embedded_json(raw)
    headers_by_id = {get_str(header, "bubbleId"): header for header in headers}
    for bubble_id, header in headers_by_id.items():
        if isinstance(bubble := bubbles_by_id.get(bubble_id), dict):
            bubble.setdefault("type", get_nested(header, "type"))
            if get_nested(header, "grouping", "isSimulatedMsg"):
                bubble["isSimulatedMsg"] = True
            bubble["header"] = header
            active_bubbles.append(bubble)
    if headers and (missing_count := len(headers_by_id) - len(active_bubbles)):
        report_missing_data(
            source.path, f"{missing_count} message(s) are listed but not stored", is_data_loss=not active_bubbles
        )
    unlisted_bubbles = [
        bubble for bubble_id, bubble in bubbles_by_id.items() if bubble_id not in (headers_by_id or inline_bubbles)
    ]
    content_keys = {_get_content_key(bubble) for bubble in active_bubbles} if unlisted_bubbles else set()
    if unlisted_bubbles and not (headers or active_bubbles or header_error):
        report_missing_data(
            source.path, f"no header lists the {len(unlisted_bubbles)} stored message(s); they are inactive"
        )
    abandoned_bubbles = []
    for bubble in unlisted_bubbles:
        if isinstance(bubble, CorruptRecord) or _get_content_key(bubble) not in content_keys:
            content_keys.add(_get_content_key(bubble))
            abandoned_bubbles.append(bubble)
    return active_bubbles, sorted(
        abandoned_bubbles, key=lambda bubble: normalize_timestamp(_get_timestamp(bubble)) or "9"
    )


def _get_content_key(bubble: Any) -> Hashable:
    content = get_nested(bubble, "type") in USER_TYPES, get_str(bubble, "text"), *_get_reasoning_blocks(bubble)
    return get_str(bubble, "toolFormerData", "toolCallId") or content


def _get_reasoning_blocks(bubble: Any) -> list[str]:
    blocks = [get_nested(bubble, "thinking"), *get_list(bubble, "allThinkingBlocks")]
    return list(dict.fromkeys(filter(None, (get_str(block) or get_str(block, "text") for block in blocks))))


def _is_simulated(bubble: Record) -> bool:
    return bool(bubble.get("isSimulatedMsg") or bubble.get("isCapabilityIteration"))


def _get_timestamp(bubble: Any) -> object:
    return get_nested(bubble, "createdAt") or next(
        filter(None, (get_nested(bubble, "timingInfo", key) for key in TIMING_KEYS)), None
    )


class _ChatDecoder:
    def __init__(self, source: Source, database: Database, chat: Record) -> None:
        self._chat = chat
        self._builder = builder = TranscriptBuilder(source)
        self._tools = ToolDecoder(builder, database, chat)
        self._summaries: set[str] = set()
        builder.add_session_metadata(source.metadata["header"], CHAT_FIELDS)
        builder.add_session_metadata(omit_encryption_keys(chat), CHAT_FIELDS)
        capabilities = (entry for entry in get_records(chat, "capabilities") if entry.get("type") == TOOL_CAPABILITY)
        self._legacy_calls = get_dict(
            parse_embedded_json(get_nested(next(capabilities, None), "data", "bubbleDataMap"))
        )
        title = get_str(chat, "name") or get_str(chat, "chatTitle") or source.metadata["title"] or ""
        builder.title = None if title.lower() in PLACEHOLDER_TITLES else title
        builder.started_at = chat.get("createdAt") or chat.get("lastSendTime")
        builder.git_branch = get_nested(chat, "gitWorktree", "branchName") or chat.get("createdOnBranch")
        builder.model = self._selected_model = normalize_model_name(get_nested(chat, "modelConfig", "modelName"))

    def decode_bubbles(self, active_bubbles: list[Any], abandoned_bubbles: list[Record]) -> TranscriptBuilder:
        """Add all bubbles. Abandoned ones have no stored position, so each precedes the first later prompt."""
        pending_bubbles = deque(abandoned_bubbles)
        for bubble in active_bubbles:
            if pending_bubbles and get_nested(bubble, "type") in USER_TYPES:
                prompt_timestamp = normalize_timestamp(_get_timestamp(bubble))
                while (
                    pending_bubbles and "" < normalize_timestamp(_get_timestamp(pending_bubbles[0])) < prompt_timestamp
                ):
                    self._add_bubble(pending_bubbles.popleft(), is_active=False)
            self._add_bubble(bubble, is_active=True)
        self._add_summary(get_nested(self._chat, "latestConversationSummary", "summary"))
        for bubble in pending_bubbles:
            self._add_bubble(bubble, is_active=False)
        self._add_costs()
        return self._builder

    def _add_bubble(self, bubble: Any, *, is_active: bool) -> None:
        builder = self._builder
        builder.is_active = is_active
        timestamp, bubble_id = _get_timestamp(bubble), get_str(bubble, "bubbleId") or get_str(bubble, "id")
        if is_tool_call(legacy_call := get_dict(self._legacy_calls, bubble_id)) and not is_tool_call(
            get_dict(bubble, "toolFormerData")
        ):
            bubble["toolFormerData"] = legacy_call
        with builder.guard_record(bubble, BUBBLE_FIELDS):
            if isinstance(bubble, CorruptRecord) or bubble.get("type") not in (*USER_TYPES, *ASSISTANT_TYPES):
                builder.add_unknown_record(bubble, timestamp)
                return
            if bubble["type"] in USER_TYPES and not _is_simulated(bubble):
                builder.model = self._selected_model
            if model := get_nested(bubble, "modelInfo", "modelName") or bubble.get("modelType"):
                builder.model = normalize_model_name(model)
            if bubble.get("capabilityType") == COMPACTION_CAPABILITY:
                builder.add_event(
                    "compaction",
                    bubble.get("text") or "Chat context summarized.",
                    timestamp,
                    turn_id=get_unique_id(bubble_id),
                )
                builder.close_response()
            elif bubble["type"] in USER_TYPES:
                self._add_prompt(bubble, timestamp, get_unique_id(bubble_id))
            else:
                self._add_response(bubble, timestamp, get_unique_id(bubble_id))
            self._add_notices(bubble, timestamp)

    def _add_prompt(self, bubble: Record, timestamp: object, turn_id: str | None) -> None:
        builder, text = self._builder, prompts.get_typed_text(bubble)
        builder.close_response()
        if _is_simulated(bubble):
            if text:
                builder.add_event("notice", text, timestamp, turn_id=turn_id)
        elif builder.source.metadata["is_child"] and not builder.parent_id:
            builder.add_event("task", text, timestamp, turn_id=turn_id)
        elif event := classify_template_text(text):
            builder.add_event(
                event, {"text": text, "context": prompts.get_injected_context(bubble)}, timestamp, turn_id=turn_id
            )
        else:
            images = list(prompts.read_images(bubble, get_user_directory(builder.source.path)))
            files, injected_context = prompts.get_context_files(bubble), prompts.get_injected_context(bubble)
            if text or images or (injected_context and bubble["type"] != FIRST_GENERATION_USER_TYPE):
                builder.add_prompt(
                    text,
                    timestamp,
                    turn_id=turn_id,
                    context_files=files,
                    attachments=images,
                    injected_context=injected_context,
                )

    def _add_response(self, bubble: Record, timestamp: object, turn_id: str | None) -> None:
        builder = self._builder
        turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
        for reasoning in _get_reasoning_blocks(bubble):
            builder.append_reasoning(turn, reasoning)
        builder.append_text(turn, bubble.get("text") or bubble.get("rawText"))
        tool_data = get_dict(bubble, "toolFormerData")
        if call := tool_data if is_tool_call(tool_data) else None:
            self._tools.add_call(turn, call)
        self._add_code_blocks(turn, bubble, call)
        tokens = get_dict(bubble, "tokenCount")
        if tokens.get("inputTokens") or tokens.get("outputTokens"):
            builder.set_usage(turn, input=tokens.get("inputTokens"), output=tokens.get("outputTokens"))
            builder.close_response()

    def _add_code_blocks(self, turn: TurnDraft, bubble: Record, call: Record | None) -> None:
        """Keep code blocks that duplicate neither the text nor `call`. The second generation edits without a call."""
        for block in get_records(bubble, "codeBlocks"):
            file, code = get_uri_location(block.get("uri")), get_str(block, "content")
            if not call:
                self._builder.add_modified_files(turn, [file])
            if code not in turn.text and not (call and code in get_dict(turn.tool_calls[-1].input).values()):
                code_blocks = [*get_list(turn.detail, "codeBlocks"), {"file": file, "content": code}]
                self._builder.set_detail(turn, {"codeBlocks": code_blocks})

    def _add_notices(self, bubble: Record, timestamp: object) -> None:
        if error := get_dict(bubble, "errorDetails"):
            error_details = get_dict(error, "error", "details")
            message_parts = (
                get_str(error_details, "title"),
                get_str(error_details, "detail") or get_str(error, "message"),
            )
            self._builder.add_event("error", error | {"text": ": ".join(filter(None, message_parts))}, timestamp)
            self._builder.close_response()
        if status := get_dict(bubble, "serviceStatusUpdate"):
            self._builder.add_event("notice", status | {"text": get_str(status, "message")}, timestamp)
        for key in ("conversationSummary", "cachedConversationSummary"):
            if key in bubble:
                self._add_summary(parse_embedded_json(bubble[key]), timestamp)

    def _add_summary(self, summary: Any, timestamp: object = None) -> None:
        if (text := get_str(summary, "summary")) and text not in self._summaries:
            self._summaries.add(text)
            self._builder.add_event("compaction", text, timestamp)

    def _add_costs(self) -> None:
        """Add each model's running total to its first response, which is the same turn in every later export."""
        responses = [turn for turn in self._builder.turns if turn.role == "assistant"]
        for model, model_usage in get_dict(self._chat, "usageData").items():
            if responses and isinstance(cents := get_nested(model_usage, "costInCents"), int | float):
                turn = next((turn for turn in responses if turn.model == model), responses[0])
                usage = turn.usage
                cost = ((usage and usage.cost) or 0) + cents / 100
                self._builder.set_usage(turn, input=usage and usage.input, output=usage and usage.output, cost=cost)
