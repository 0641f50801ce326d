"""Decoding of a transcript file's records to turns."""

from collections.abc import Iterator
from typing import Any

from ai_history.decoders.base import (
    MALFORMED_RECORD_ERRORS,
    PENDING_KEY,
    AttachmentDraft,
    Event,
    FieldTable,
    Log,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    get_nested,
    get_str,
    omit_keys,
    parse_lines,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.claude_code import fields
from ai_history.decoders.claude_code.batches import RecordBatches
from ai_history.decoders.claude_code.branches import RecordTree
from ai_history.decoders.claude_code.dialog_input import extract_dialog_input
from ai_history.decoders.claude_code.external_output import PREVIEW_KEY, OutputResolver
from ai_history.decoders.claude_code.internal_requests import InternalRequests
from ai_history.decoders.claude_code.prompt_queue import PromptQueue
from ai_history.decoders.claude_code.prompts import classify_user_record, get_text_blocks, parse_prompt
from ai_history.decoders.claude_code.record_filter import RecordFilter
from ai_history.decoders.claude_code.responses import ResponseAssembler
from ai_history.decoders.claude_code.results import add_result, remove_duplicate_mcp_content
from ai_history.decoders.claude_code.titles import TitleCandidates

FILE_ATTACHMENT_TYPES = {
    "file",
    "directory",
    "already_read_file",
    "pdf_reference",
    "opened_file_in_ide",
    "selected_lines_in_ide",
}
SYSTEM_EVENTS: dict[str, Event] = {
    "compact_boundary": "compaction",
    "local_command": "command",
    "api_error": "error",
    "model_fallback": "change",
    "model_consent_fallback": "change",
    "model_refusal_fallback": "change",
    "stop_hook_summary": "context",
}
IMAGE_SOURCE_PREFIX = "[Image: source: "
SIDE_QUESTION_PREFIX = "agent-aside_question-"


def decode_transcript(source: Source, log: Log) -> Iterator[TranscriptBuilder]:
    builder, children = _decode_main_records(source, log)
    yield builder
    for root_uuid, child_records in children.items():
        child = TranscriptBuilder(source, root_uuid)
        child.parent_id = source.session_id
        decoder = _TranscriptDecoder(child)
        decoder.add_records(iter(child_records))
        yield decoder.finish_transcript()


def _decode_main_records(source: Source, log: Log) -> tuple[TranscriptBuilder, dict[str, list[Record]]]:
    """Return the session, and the records of the sidechains in its file."""
    decoder: _TranscriptDecoder = log.restore_state() or _TranscriptDecoder(_create_builder(source))
    records = decoder.filter.select_records(parse_lines(log.read_lines()))
    if is_side_question := source.path.name.startswith(SIDE_QUESTION_PREFIX):
        records = iter(all_records := list(records))
        decoder.builder.origin_id, decoder.inherited_uuids = source.parent_id, _find_copied_uuids(all_records)
    decoder.add_records(records)
    if decoder.is_resumable and not is_side_question:
        log.save_state(decoder, decoder.builder)
    return decoder.finish_transcript(), decoder.filter.children


def _create_builder(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    if source.related_files and source.related_files[0].name.endswith(".meta.json"):
        child_metadata = read_sidecar_json(source.related_files[0])
        builder.title = get_str(child_metadata, "description") or get_str(child_metadata, "agentType")
        builder.add_session_metadata(child_metadata, fields.ALL_FIELDS)
    return builder


def _find_copied_uuids(records: list[Record]) -> set[str]:
    """Return the uuids before the question of a `/btw` child, whose `records` start with a copy of its parent's."""
    prompt_texts = {
        index: text
        for index, record in enumerate(records)
        if record.get("type") == "user"
        and (text := get_str(content := get_nested(record, "message", "content")) or get_str(content, 0, "text"))
    }
    question_indexes = [index for index, text in prompt_texts.items() if text.startswith("<system-reminder>")]
    return {get_str(record, "uuid") for record in records[: max(question_indexes or prompt_texts, default=0)]}


class _TranscriptDecoder:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self.builder = builder
        self.filter = RecordFilter(builder)
        self.inherited_uuids: set[str] = set()
        self._batches = RecordBatches()
        self._tree = RecordTree()
        self._responses = ResponseAssembler(builder)
        self._queue = PromptQueue()
        self._titles = TitleCandidates(builder)
        self._open_prompt: TurnDraft | None = None  # the unanswered prompt, which owns the next file attachments
        self._dialog_input_uuids: set[str | None] = set()  # prompts that share a tool result's uuid
        self._notices: list[Record] = []
        self._has_attachments = False
        self._slug: object = None
        self._internal_requests = InternalRequests(builder, self._responses.message_ids)

    @property
    def is_resumable(self) -> bool:
        return not (self.filter.children or self._batches.has_incomplete_lookahead)

    def add_records(self, records: Iterator[Record]) -> None:
        builder, internal_requests = self.builder, self._internal_requests
        for _ in self._batches.read_batches(records):
            for record, uuid in self._tree.sort_records(self._batches):
                if uuid:
                    if internal_requests.pending:
                        internal_requests.add_notices_before(record)
                    builder.cwd, builder.git_branch = record.get("cwd"), record.get("gitBranch")
                    builder.agent_version = record.get("version")
                    builder.is_inherited = uuid in self.inherited_uuids
                    if "forkedFrom" in record:
                        builder.is_inherited, builder.origin_id = True, get_nested(record, "forkedFrom", "sessionId")
                    if record.get("slug", self._slug) != self._slug:
                        self._slug = record["slug"]
                        builder.add_session_metadata({"slug": self._slug}, fields.ALL_FIELDS)
                try:
                    if field_table := self._add_record(record, record.get("timestamp"), uuid):
                        builder.collect_metadata(record, field_table)
                except MALFORMED_RECORD_ERRORS as error:
                    builder.add_malformed_record(record, error)
                    builder.collect_metadata(record, fields.ENVELOPE_FIELDS)

    def finish_transcript(self) -> TranscriptBuilder:
        builder = self.builder
        self.filter.apply_state()
        self._internal_requests.add_remaining_notices()
        self._responses.apply_usage()
        self._mark_abandoned_turns()
        self._titles.apply_title(self._tree.parents)
        if builder.turns and (unsent_entries := self._queue.find_unsent_entries(builder.turns)):
            builder.add_metadata(builder.turns[0], {PENDING_KEY: unsent_entries}, fields.ALL_FIELDS)
        return builder

    def _mark_abandoned_turns(self) -> None:
        turns, is_active = self.builder.turns, True
        prompt_uuids = {turn.id for turn in turns if turn.role == "user" or turn.event == "task"}
        if abandoned_uuids := self._tree.find_abandoned_uuids(prompt_uuids - self._dialog_input_uuids):
            for turn in turns:
                is_active = turn.id not in abandoned_uuids if turn.id in self._tree.parents else is_active
                if not is_active:
                    self.builder.mark_inactive([turn])

    def _add_record(self, record: Record, timestamp: Any, uuid: str | None) -> FieldTable | None:
        """Decode `record`, and return the table by which the caller collects its metadata, if it should."""
        match record.get("type"):
            case "assistant":
                return self._add_assistant_record(record, timestamp, uuid)
            case "user":
                return self._add_user_record(record, record["message"]["content"], timestamp, uuid)
            case "attachment":
                return self._add_attachment_record(record["attachment"], timestamp, uuid)
            case "system":
                return self._add_system_record(record, timestamp, uuid)
            case "queue-operation":
                self._apply_queue_operation(record, timestamp)
                return None
            case "custom-title" | "ai-title" | "summary":
                self._titles.add_record(record)
                return fields.TITLE_FIELDS
            case "pr-link" | "frame-link" | "relocated" | "tag" | "continued-in" | "ended-by-model":
                # Most are rewritten repeatedly, to stay near the end of the file.
                if (notice := omit_keys(record, {"sessionId", "timestamp"})) in self._notices:
                    return None
                self._notices.append(notice)
                self.builder.add_event("notice", notice, timestamp)
            case "host-row" | "marble-origami-commit" | "marble-origami-snapshot":
                self.builder.add_event("context", omit_keys(record, {"sessionId", "timestamp"}), timestamp)
            case "progress":  # duplicates a child's messages; only its parent link is needed
                return None
            case _:
                self.builder.add_unknown_record(record, timestamp)
        return fields.ENVELOPE_FIELDS

    def _add_assistant_record(self, record: Record, timestamp: Any, uuid: str | None) -> FieldTable | None:
        model, content = record["message"].get("model"), record["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        self._open_prompt = None
        if model == "<synthetic>":  # an error, a placeholder, or a response that Esc interrupted
            model, text = None, split_content(blocks)[0]
            if (is_error := record.get("isApiErrorMessage")) or text == "No response requested.":
                self.builder.add_event("error" if is_error else "notice", text, timestamp, turn_id=uuid)
                return fields.RESPONSE_FIELDS
        self._responses.add_record(record, blocks, model, uuid)
        return None

    def _add_user_record(self, record: Record, content: Any, timestamp: Any, uuid: str | None) -> FieldTable:
        blocks = [] if isinstance(content, str) else content
        if not (results := [block for block in blocks if block.get("type") == "tool_result"]):
            if prompt := self._add_user_message(record, content, timestamp, uuid):
                self._open_prompt = prompt
                self._responses.prompt_count += bool(uuid)
            return fields.SUMMARY_FIELDS if "isCompactSummary" in record else fields.USER_FIELDS
        structured_result = record.get("toolUseResult")
        for block in results:
            add_result(self.builder, block, structured_result if len(results) == 1 else None)
        if "mcpMeta" in record:
            remove_duplicate_mcp_content(record, results[0])
        has_input = (
            "answers" in structured_result if isinstance(structured_result, dict) else results[0].get("is_error")
        )
        if has_input or len(blocks) > 1:
            self._add_dialog_input(record, blocks, timestamp, uuid)
        return fields.RESULT_FIELDS if len(results) == 1 else fields.USER_FIELDS

    def _add_user_message(self, record: Record, content: Any, timestamp: Any, uuid: str | None) -> TurnDraft | None:
        """Add `content`, which has no tool result, as an event or as a prompt. Return the turn if it is a prompt."""
        builder = self.builder
        blocks = [] if isinstance(content, str) else content
        other_text, images = split_content([block for block in blocks if block.get("type") != "text"])
        parsed = parse_prompt(texts := get_text_blocks(content))
        event = classify_user_record(record, parsed.text, builder.turns)
        if event is None and (parsed.text or images):
            return builder.add_prompt(
                parsed.text,
                timestamp,
                turn_id=uuid,
                context_files=parsed.context_files,
                attachments=images,
                injected_context="\n".join(filter(None, (*parsed.injected_elements, other_text))),
            )
        text = "\n".join(filter(None, (*texts, other_text)))
        last_turn = builder.turns[-1] if builder.turns else None
        if event == "compaction" and last_turn and _is_boundary_without_summary(last_turn):
            builder.set_detail(last_turn, {**last_turn.detail, "text": text})
            return None
        if self._open_prompt and text.startswith(IMAGE_SOURCE_PREFIX):
            builder.add_context_files(self._open_prompt, [line[len(IMAGE_SOURCE_PREFIX) : -1] for line in texts])
        if event == "context" and builder.parent_id and not last_turn and parsed.text:  # a skill that runs as a child
            event = "task"
        if event == "command":
            self._add_output_event(event, text, timestamp, uuid, images)
        else:
            builder.add_event(event or "context", text, timestamp, turn_id=uuid, attachments=images)
        return None

    def _add_output_event(
        self, event: Event, detail: Any, timestamp: Any, uuid: str | None, attachments: list[AttachmentDraft]
    ) -> None:
        """Add the output of a command or a hook, with the external files that `detail` refers to."""
        resolver = OutputResolver(self.builder.source.path)
        stored_detail, detail = detail, resolver.resolve_value(detail)
        metadata = {} if detail == stored_detail else {PREVIEW_KEY: stored_detail}
        if resolver.is_pruned:
            detail = (detail if isinstance(detail, dict) else {"text": detail}) | {"pruned": True}
        attachments = attachments + resolver.attachments
        turn = self.builder.add_event(event, detail, timestamp, turn_id=uuid, attachments=attachments)
        self.builder.add_metadata(turn, metadata, fields.ALL_FIELDS)

    def _add_dialog_input(self, record: Record, blocks: list[Record], timestamp: Any, uuid: str | None) -> None:
        builder = self.builder
        adjacent_text, images = split_content([block for block in blocks if block.get("type") != "tool_result"])
        typed_text, other_text = (
            ("", adjacent_text) if builder.parent_id else extract_dialog_input(record, blocks[0], adjacent_text)
        )
        if typed_text:
            builder.add_prompt(typed_text, timestamp, turn_id=uuid, attachments=images, injected_context=other_text)
            self._dialog_input_uuids.add(uuid)
        elif other_text or images:
            builder.add_event("notice", other_text, timestamp, turn_id=uuid, attachments=images)

    def _add_attachment_record(self, attachment: Record, timestamp: Any, uuid: str | None) -> FieldTable:
        self._has_attachments = True
        attachment_type = attachment["type"]
        if attachment_type == "queued_command":
            if attachment.get("commandMode", "prompt") == "prompt":
                self._add_user_record(attachment, attachment["prompt"], timestamp, uuid)
            else:
                text, images = split_content(attachment["prompt"])
                self.builder.add_event("notice", text, timestamp, turn_id=uuid, attachments=images)
            return fields.QUEUED_COMMAND_FIELDS
        if attachment_type in FILE_ATTACHMENT_TYPES and self._open_prompt:
            path = get_str(attachment, "filename") or get_str(attachment, "path")
            self.builder.add_context_files(self._open_prompt, [path])
        if "hook" in attachment_type:
            self._add_output_event("context", attachment, timestamp, uuid, [])
        else:
            self.builder.add_event("context", attachment, timestamp, turn_id=uuid)
        return fields.ATTACHMENT_FIELDS

    def _add_system_record(self, record: Record, timestamp: Any, uuid: str | None) -> FieldTable:
        subtype = get_str(record, "subtype")
        if subtype == "turn_duration":  # becomes metadata of the previous turn
            return fields.UNTIMED_FIELDS
        detail = omit_keys(record, fields.ENVELOPE_KEYS)
        if subtype == "compact_boundary":
            self._open_prompt = None
        elif text := record.get("content"):
            detail["text"] = text
        self.builder.add_event(SYSTEM_EVENTS.get(subtype, "notice"), detail, timestamp, turn_id=uuid)
        return fields.SYSTEM_FIELDS if "text" in detail else fields.ENVELOPE_FIELDS

    def _apply_queue_operation(self, record: Record, timestamp: Any) -> None:
        """Add the prompts that are stored only in the queue: withdrawn ones and, before 2.1.92, mid-turn ones."""
        builder = self.builder
        match record["operation"]:
            case "enqueue":
                self._queue.add_entry(record)
            case "popAll" | "popOne":
                for entry in self._queue.withdraw_entries(record):
                    builder.is_active = False
                    with builder.guard_record(entry, fields.QUEUE_FIELDS):
                        self._add_user_message({}, entry["content"], timestamp, None)
                    builder.is_active = True
            case "dequeue" | "remove" as operation:
                removed_entry = self._queue.remove_entry(record)
                if (
                    operation == "remove"
                    and "content" not in record
                    and removed_entry
                    and removed_entry.get("content")
                    and not self._has_attachments
                    and not any("attachment" in later_record for later_record in self._batches.extend_batch())
                ):
                    self._batches.mark_lookahead_failed()
                    with builder.guard_record(removed_entry, fields.QUEUE_FIELDS):
                        self._add_user_record({}, removed_entry["content"], timestamp, None)
            case _:
                with builder.guard_record(record, fields.QUEUE_FIELDS):
                    builder.add_unknown_record(record, timestamp)


def _is_boundary_without_summary(turn: TurnDraft) -> bool:
    return turn.event == "compaction" and isinstance(turn.detail, dict) and "text" not in turn.detail
