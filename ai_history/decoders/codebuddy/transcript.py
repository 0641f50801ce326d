"""Decoding of a transcript file's items to turns."""

from typing import Any

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    AttachmentDraft,
    Event,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_nested,
    get_records,
    get_str,
    is_api_error_text,
    parse_embedded_json,
    read_jsonl,
    read_referenced_bytes,
    split_content,
)
from ai_history.decoders.claude_code.external_output import PREVIEW_KEY, OutputResolver
from ai_history.decoders.claude_code.prompts import parse_prompt
from ai_history.decoders.codebuddy.branches import CONVERSATION_TYPES, find_active_indexes, find_fork_point
from ai_history.decoders.codebuddy.prompts import classify_user_message, find_mentioned_files, split_text_block
from ai_history.decoders.codebuddy.usage import set_response_usage

TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "topic": "topic", "summary": "summary"}  # by rank
METADATA_TYPES = (
    *("resend-fork-notice", "goal-result", "goal-progress", "goal-state", "turn-metrics", "turn-stats"),
    *("acp-terminal-state", "request-recovery", "credit-usage", "context-usage", "checkpoint-restore"),
)
UNTIMED_FIELDS = FieldTable(
    consumed="""cwd callId name arguments rawContent.text [type=reasoning].summary.text providerData.model
        content[type=image_blob_ref].mime content[type=image_blob_ref].original_filename
        content[type=input_image].image""",
    encoded="type id parentId logicalParentId role rawContent.type [status=completed].status",
    duplicate="""sessionId message.usage providerData.reasoning providerData.argumentsDisplayText
        providerData.toolResult.renderer providerData.toolResult.title""",
    bookkeeping="[type=file-history-snapshot] _meta.traceparent _meta.baggage __codebuddyLocal contextWindow",
    nested={"content": CONTENT_FIELDS, "output": CONTENT_FIELDS},
)
# The times of a response's later items are not kept.
ITEM_FIELDS = FieldTable(bookkeeping="timestamp", nested={"": UNTIMED_FIELDS})
RESULT_FIELDS = FieldTable(
    duplicate="""providerData.conversationRequestId providerData.messageId providerData.stepSeq providerData.traceId
        providerData.requestModelId providerData.requestModelName providerData.agent""",
    nested={"": UNTIMED_FIELDS},
)


def decode_transcript(source: Source) -> TranscriptBuilder:
    builder, records = TranscriptBuilder(source), list(read_jsonl(source.path))
    active_indexes = find_active_indexes(records)
    builder.origin_id, copied_count = find_fork_point(records)
    decoder = _ItemDecoder(builder)
    for index, record in enumerate(records):
        if record.get("type") in CONVERSATION_TYPES:
            builder.cwd, builder.is_active = record.get("cwd"), index in active_indexes
        builder.is_inherited = index < copied_count and record.get("sessionId") != source.session_id
        if record.get("type") == "session-meta":
            builder.add_session_metadata(record, ITEM_FIELDS)
            continue
        with builder.guard_record(
            record, RESULT_FIELDS if record.get("type") == "function_call_result" else ITEM_FIELDS
        ):
            decoder.add_item(record)
    builder.title = next(filter(None, map(decoder.titles.get, TITLE_KEYS)), None)
    return builder


class _ItemDecoder:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self.titles: dict[str, str] = {}  # by record type
        self._builder = builder
        self._responses: dict[str, tuple[object, TurnDraft]] = {}  # message id -> (step number, turn)
        self._usage_objects: dict[int, list[Record]] = {}  # by id() of the turn, latest first

    def add_item(self, item: Record) -> None:
        builder, provider_data = self._builder, get_dict(item, "providerData")
        match item:
            case {"type": "message", "role": "user"}:
                self._add_user_message(item, provider_data)
            case {"type": "message", "role": role}:
                text, images = split_content(item.get("content"))
                if event := "context" if role != "assistant" else _classify_assistant_message(provider_data):
                    detail = text or get_str(provider_data, "error", "message")
                    turn = builder.add_event(event, detail, item.get("timestamp"), turn_id=item.get("id"))
                    self._set_model_and_usage(turn, provider_data)
                else:
                    builder.append_text(turn := self._get_response(item, provider_data), text)
                builder.add_attachments(turn, images)
            case {"type": "reasoning"}:
                parts = get_records(item, "rawContent") or get_records(item, "content") or get_records(item, "summary")
                text = "\n\n".join(get_str(part, "text") for part in parts)
                builder.append_reasoning(self._get_response(item, provider_data), text)
            case {"type": "function_call"}:
                turn, arguments = self._get_response(item, provider_data), parse_embedded_json(item.get("arguments"))
                builder.add_tool_call(turn, item.get("callId"), item.get("name"), arguments)
            case {"type": "function_call_result"}:
                self._add_result(item, get_dict(provider_data, "toolResult"))
            case {"type": "model-usage"}:  # completes a response, or stands for a request that left no item
                turn = self._find_response(provider_data) or builder.add_event(
                    "notice", "Request without a stored response", item.get("timestamp"), turn_id=item.get("id")
                )
                self._update_response(turn, provider_data)
            case {"type": str(item_type)} if item_type in TITLE_KEYS:
                if not is_api_error_text(title := get_str(item, TITLE_KEYS[item_type])):
                    self.titles[item_type] = title
            case _ if item.get("type") not in (*METADATA_TYPES, "file-history-snapshot"):
                builder.add_unknown_record(item, item.get("timestamp"))

    def _find_response(self, provider_data: Record) -> TurnDraft | None:
        step, turn = self._responses.get(get_str(provider_data, "messageId"), (None, None))
        return turn if provider_data.get("stepSeq", step) == step else None

    def _get_response(self, item: Record, provider_data: Record) -> TurnDraft:
        """Return the turn of the response that `item` is a part of, with the model and usage that `item` has."""
        builder, turn = self._builder, self._find_response(provider_data)
        if turn is None or turn.role != "assistant" or turn.is_active != builder.is_active:
            add_turn = builder.add_response if provider_data.get("messageId") else builder.get_or_add_response
            turn = add_turn(item.get("timestamp"), turn_id=item.get("id"))
        self._update_response(turn, provider_data)
        if not turn.reasoning and item["type"] != "reasoning":  # otherwise it repeats the reasoning item
            builder.append_reasoning(turn, provider_data.get("reasoning"))
        return turn

    def _update_response(self, turn: TurnDraft, provider_data: Record) -> None:
        if message_id := get_str(provider_data, "messageId"):
            self._responses[message_id] = provider_data.get("stepSeq"), turn
        if self._set_model_and_usage(turn, provider_data) and not message_id:
            self._builder.close_response()  # the last item of a response has its usage

    def _set_model_and_usage(self, turn: TurnDraft, provider_data: Record) -> bool:
        """Complete the model and counts of `turn` from `provider_data`, and return whether that has counts."""
        if usage_objects := [usage for key in ("rawUsage", "usage") if (usage := get_dict(provider_data, key))]:
            self._usage_objects[id(turn)] = usage_objects + self._usage_objects.get(id(turn), [])
            set_response_usage(self._builder, turn, self._usage_objects[id(turn)])
        self._builder.set_model(turn, provider_data.get("model") or turn.model)
        return bool(usage_objects)

    def _add_user_message(self, item: Record, provider_data: Record) -> None:
        content, timestamp, turn_id = item["content"], item.get("timestamp"), item.get("id")
        typed_texts, injected_texts, stored_texts, attachments = [], [], [], []
        for block in [content] if isinstance(content, str) else content:
            text, images = self._split_content([block])
            typed_text, injected_text = split_text_block(text)
            if "<command-" in text and (command := get_str(block, "providerData", "content")):  # as it was typed
                typed_text, injected_text = command, text
            elif not (isinstance(block, str) or "text" in block):
                typed_text, injected_text = "", text
            typed_texts.append(typed_text)
            injected_texts.append(injected_text)
            stored_texts.append(text)
            attachments += images
        prompt = parse_prompt(typed_texts)
        event = classify_user_message(provider_data, prompt.text)
        if event or not (prompt.text or attachments):
            detail = "\n".join(filter(None, stored_texts))
            self._builder.add_event(event or "context", detail, timestamp, turn_id=turn_id, attachments=attachments)
            return
        injected_context = "\n".join(filter(None, (*injected_texts, *prompt.injected_elements)))
        self._builder.add_prompt(
            prompt.text,
            timestamp,
            turn_id=turn_id,
            context_files=(*find_mentioned_files(injected_context), *prompt.context_files),
            attachments=attachments,
            injected_context=injected_context,
        )

    def _add_result(self, item: Record, tool_result: Record) -> None:
        stored_output, images = self._split_content(item.get("output"))
        if get_str(tool_result, "content") in stored_output:
            tool_result.pop("content", None)  # a duplicate; any other value becomes metadata
        resolver = OutputResolver(self._builder.source.path)
        output = resolver.resolve_text(stored_output)
        details: Record = {} if stored_output in output else {PREVIEW_KEY: stored_output}
        if (exit_code := get_nested(tool_result, "rawResponse", "exitCode")) is not None:
            details["exitCode"] = exit_code
        has_error = tool_result.get("error") or get_nested(tool_result, "rawResponse", "is_error")
        self._builder.add_tool_result(
            item.get("callId"),
            output,
            name=item.get("name"),
            is_error=has_error or item.get("status") == "incomplete",
            details=details,
            is_pruned=resolver.is_pruned,
            attachments=images + resolver.attachments,
        )

    def _split_content(self, content: Any) -> tuple[str, list[AttachmentDraft]]:
        """Like `split_content`, but also read the images that are stored in the store's `blobs` directory."""
        other_blocks, images = [], []
        for block in content if isinstance(content, list) else [content] if content else []:
            match block:
                case {"type": "image_blob_ref"}:
                    ancestors = self._builder.source.path.parents
                    directories = (path.with_name("blobs") for path in ancestors if path.name == "projects")
                    data = read_referenced_bytes(block.get("blob_path"), *directories)
                    images.append(create_attachment(block.get("original_filename"), block.get("mime"), data))
                case {"type": "input_image", "image": str(url)}:
                    images.append(create_attachment(data=url))
                case _:
                    other_blocks.append(block)
        text, attachments = split_content(other_blocks)
        return text, attachments + images


def _classify_assistant_message(provider_data: Record) -> Event | None:
    """Return the event type of a message that CodeBuddy wrote in the assistant's name, or None for a response."""
    if provider_data.get("error") or provider_data.get("contentFilterNotice"):
        return "notice" if get_str(provider_data, "error", "message") == "Interrupted by user" else "error"
    if provider_data.get("agent") == "compact" or provider_data.get("isCompactInternal"):
        return "compaction"
    return "notice" if "hookStatus" in provider_data or provider_data.get("isMeta") else None
