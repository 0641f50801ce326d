"""Dispatch of rollout records to handlers. Most content is stored in two streams and is read from one of them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ai_history.decoders.base import (
    MALFORMED_RECORD_ERRORS,
    Event,
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    omit_keys,
    split_content,
)
from ai_history.decoders.codex import fields
from ai_history.decoders.codex.attachments import AttachmentStore
from ai_history.decoders.codex.fields import CONSUMED_PAYLOAD_FIELDS, RECORD_FIELDS
from ai_history.decoders.codex.imports import IMPORTED_TURN_PREFIX, ImportedTurnReader
from ai_history.decoders.codex.markup import split_hidden_markup
from ai_history.decoders.codex.prompts import PromptReader
from ai_history.decoders.codex.responses import ResponseTracker
from ai_history.decoders.codex.settings import SettingsReader
from ai_history.decoders.codex.tools import ToolReader

# Takes (payload, timestamp), and returns the field table of the record unless that is RECORD_FIELDS.
Handler = Callable[[Record, Any], FieldTable | None]

OTHER_TOOL_EVENTS = (
    *("mcp_tool_call_end", "web_search_end", "image_generation_end", "view_image_tool_call"),
    *("dynamic_tool_call_response", "collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end"),
    *("collab_close_end", "collab_resume_end"),
)
OTHER_TOOL_ITEMS = (
    *("McpToolCall", "DynamicToolCall", "CollabAgentToolCall"),
    *("WebSearch", "ImageView", "ImageGeneration", "Extension"),
)
BUILTIN_CALL_TYPES = ("local_shell_call", "web_search_call", "tool_search_call", "image_generation_call")
OUTPUT_TYPES = ("function_call_output", "custom_tool_call_output", "tool_search_output", "local_shell_call_output")
INCOMPLETE_DELIVERY_PREFIX = "codex:code-mode-delivery:v1:incomplete:"
NOTICE_EVENTS = ("guardian_assessment", "undo_completed", "warning")


def _ignore_payload(payload: Record, timestamp: Any) -> FieldTable:
    return CONSUMED_PAYLOAD_FIELDS


class RolloutReader:
    def __init__(self, builder: TranscriptBuilder, *, is_delegated: bool) -> None:
        self.builder = builder
        self.is_delegated = is_delegated
        self._settings = settings = SettingsReader(builder)
        self.responses = responses = ResponseTracker(builder, settings)
        self._attachments = AttachmentStore(builder.source.path)
        self._is_section_inherited = False
        self._prompts = prompts = PromptReader(builder, responses, self._attachments, is_delegated=is_delegated)
        self._tools = tools = ToolReader(builder, responses, is_delegated=is_delegated)
        self._record: Record = {}
        self._reviewed_thread_id: object = None  # set while a review is running
        self._compaction_summary = ""
        self._has_history_mutations = False
        self._record_handlers: dict[str, Handler] = {
            "turn_context": settings.read_turn_context,
            "world_state": settings.read_world_state,
            "token_usage_record": responses.add_usage_record,
            "compacted": self._add_compaction,
            "history_mutation": self._read_history_mutation,
            "inter_agent_communication": self._create_event_handler("notice"),
            "session_meta": _ignore_payload,  # any but the first is a copy of another thread's
            **dict.fromkeys(fields.DROPPED_LINES, _ignore_payload),
        }
        self._response_item_handlers: dict[str, Handler] = {
            "message": self._add_message,
            "reasoning": self._add_reasoning,
            "function_call": tools.add_function_call,
            "custom_tool_call": tools.add_custom_call,
            "agent_message": self._add_agent_message,
            "configuration_update": self._create_event_handler("change"),
            **dict.fromkeys(("compaction", "compaction_summary", "context_compaction"), self._add_compaction),
            **dict.fromkeys(BUILTIN_CALL_TYPES, tools.add_builtin_call),
            **dict.fromkeys(OUTPUT_TYPES, tools.add_output),
            **dict.fromkeys(fields.DROPPED_RESPONSE_ITEMS, _ignore_payload),
        }
        event_handlers: dict[str, Handler] = {
            "item_completed": self._read_completed_item,
            "token_count": responses.add_token_count,
            "raw_response_completed": responses.add_classifier_usage,
            "thread_settings_applied": settings.read_thread_settings,
            "user_message": prompts.add_prompt_event,
            "exec_command_end": tools.add_command_execution,
            "patch_apply_end": tools.add_patch_execution,
            "thread_rolled_back": prompts.roll_back,
            "entered_review_mode": prompts.enter_review,
            "exited_review_mode": self._end_review,
            "thread_name_updated": self._set_title,
            "thread_goal_updated": prompts.add_goal_update,
            "sub_agent_activity": self._create_event_handler("context"),
            "error": self._create_event_handler("error"),
            **dict.fromkeys(("task_started", "turn_started"), self._start_task),
            **dict.fromkeys(("task_complete", "turn_complete", "turn_aborted"), self._end_task),
            **dict.fromkeys(OTHER_TOOL_EVENTS, tools.add_other_execution),
            **dict.fromkeys(NOTICE_EVENTS, self._create_event_handler("notice")),
            **dict.fromkeys(fields.DROPPED_EVENTS, _ignore_payload),
        }
        self._item_handlers: dict[str, Handler] = {
            "UserMessage": prompts.add_prompt_item,
            "CommandExecution": tools.add_command_execution,
            "FileChange": tools.add_patch_execution,
            "EnteredReviewMode": self._start_review,
            "ExitedReviewMode": self._end_review,
            "HookPrompt": self._create_event_handler("context"),
            "SubAgentActivity": self._create_event_handler("context"),
            **dict.fromkeys(OTHER_TOOL_ITEMS, tools.add_other_execution),
            **dict.fromkeys(fields.DROPPED_ITEMS, _ignore_payload),
        }
        voice_handlers: dict[str, Handler] = {
            **dict.fromkeys(("transcript_segment", "frame"), self._add_voice_transcript),
            **dict.fromkeys(
                ("realtime_session_started", "realtime_session_closed"), self._create_event_handler("context")
            ),
            **dict.fromkeys(fields.DROPPED_VOICE_ITEMS, _ignore_payload),
        }
        self._handlers_by_stream: dict[str, dict[str, Handler]] = {
            "response_item": self._response_item_handlers,
            "event_msg": event_handlers,
            "realtime_item": voice_handlers,
            "retained_context": {
                "delivered_assistant_message": self._add_delivered_message,
                **dict.fromkeys(fields.DROPPED_RETAINED_CONTEXT, _ignore_payload),
            },
        }

    def read_opening_record(self, first_record: Record) -> None:
        """Read the session metadata in `first_record`, or read it as an ordinary record if it has none."""
        builder = self.builder
        self._settings.start_file()
        if first_record.get("type") != "session_meta" and ("type" in first_record or "id" not in first_record):
            self.read_records([first_record])
            return
        session_meta = get_dict(first_record, "payload") or first_record
        builder.started_at = builder.started_at or session_meta.get("timestamp")
        builder.git_branch = get_nested(session_meta, "git", "branch")
        builder.git_commit = get_nested(session_meta, "git", "commit_hash")
        builder.agent_version, builder.provider = session_meta.get("cli_version"), session_meta.get("model_provider")
        if not builder.is_inherited:
            builder.add_session_metadata(session_meta, fields.SESSION_META_FIELDS)
            if session_meta is not first_record:
                builder.add_session_metadata(first_record, CONSUMED_PAYLOAD_FIELDS)
        builder.cwd = session_meta.get("cwd") or builder.cwd
        if instructions := get_str(session_meta, "instructions"):
            builder.add_event("context", instructions, first_record.get("timestamp"))
            builder.collect_metadata({}, RECORD_FIELDS)  # so that the next record's fields do not go to this event

    def start_section(self, *, is_active: bool, is_inherited: bool) -> None:
        self.builder.is_active, self.builder.is_inherited = is_active, is_inherited
        self._is_section_inherited = is_inherited
        self.responses.reset()

    def read_records(self, records: Iterable[Record]) -> None:
        handlers_by_stream, add_unknown = self._handlers_by_stream, self._add_unknown_record
        collect_metadata = self.builder.collect_metadata
        table: FieldTable | None
        for record in records:
            self._record = record
            try:
                record_type, payload, timestamp = record.get("type", ""), record.get("payload"), record.get("timestamp")
                if "images" in record:
                    self._attachments.resolve_image_blobs(record)
                if payload is None:
                    table = self._read_unwrapped_item(record, record_type, timestamp)
                elif handlers := handlers_by_stream.get(record_type):
                    table = handlers.get(payload.get("type"), add_unknown)(payload, timestamp)
                else:
                    table = self._record_handlers.get(record_type, add_unknown)(payload, timestamp)
            except MALFORMED_RECORD_ERRORS as error:
                self.builder.add_malformed_record(record, error)
                table = None
            collect_metadata(record, table or RECORD_FIELDS)

    def read_state_only(self, records: Iterable[Record]) -> None:
        """Read only the running token total and the settings from `records`, which belong to another thread."""
        for record in records:
            match record:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": total}}}:
                    self.responses.running_total = total
                case {"type": "turn_context", "payload": dict(context)}:
                    self._settings.read_turn_context(context, None)
                case {"payload": {"type": "thread_settings_applied", "thread_settings": dict()} as event}:
                    self._settings.read_thread_settings(event, None)
                case {"type": "world_state", "payload": dict(payload)}:
                    self._settings.read_world_state(payload, None)
                case _ if not record:  # corrupt, so it may belong to this thread
                    self.builder.add_unknown_record(record)

    def _read_unwrapped_item(self, item: Record, record_type: str, timestamp: Any) -> FieldTable:
        if item.get("role") == "user":
            self._prompts.add_unwrapped_message(item, timestamp)
        elif item.get("record_type") != "state":
            self._response_item_handlers.get(record_type, self._add_unknown_record)(item, timestamp)
        return fields.UNWRAPPED_ITEM_FIELDS

    def _add_unknown_record(self, payload: Record, timestamp: Any) -> None:
        self.builder.add_unknown_record(self._record, timestamp)

    def _create_event_handler(self, event: Event) -> Handler:
        return partial(self._add_event, event)  # a closure could not be pickled

    def _add_event(self, event: Event, payload: Record, timestamp: Any) -> FieldTable:
        detail = {("text" if key == "message" else key): value for key, value in payload.items()}
        self.builder.add_event(event, detail, timestamp)
        return CONSUMED_PAYLOAD_FIELDS

    def _read_completed_item(self, event: Record, timestamp: Any) -> FieldTable | None:
        item = event["item"]
        if (
            self._reviewed_thread_id
            and event.get("thread_id") != self._reviewed_thread_id
            and item.get("type") != "UserMessage"
        ):
            return CONSUMED_PAYLOAD_FIELDS  # a copy from the reviewer's thread
        item["turn_id"], item["started_at_ms"] = event.get("turn_id"), event.get("started_at_ms")
        handler = self._item_handlers.get(item.get("type"), self._add_unknown_record)
        if handler is _ignore_payload:
            return CONSUMED_PAYLOAD_FIELDS
        return fields.CONSUMED_ITEM_FIELDS if handler(item, timestamp) is CONSUMED_PAYLOAD_FIELDS else None

    def _add_message(self, item: Record, timestamp: Any) -> None:
        if item["role"] != "assistant":
            self._prompts.add_input_message(item, timestamp, may_lack_event=self._has_history_mutations)
            return
        text, images = split_content(item["content"])
        line_metadata = self._record.get("metadata") or {}
        if line_metadata.get("compaction_output"):
            self._compaction_summary = text
            return
        self._prompts.clear_duplicate_candidates()
        if self._prompts.imported_turn:
            self._prompts.imported_turn.add_assistant_message(text, item, timestamp)
            return
        if delivery := line_metadata.get("delivered_assistant_message"):
            if delivery.startswith(INCOMPLETE_DELIVERY_PREFIX):  # `text` is a placeholder
                text = delivery.removeprefix(INCOMPLETE_DELIVERY_PREFIX)
            turn = self.builder.add_response(timestamp, turn_id=get_unique_id(item.get("id")))
        else:
            turn = self.responses.get_or_add_response(item, timestamp)
        self._append_prose(turn, text)
        self.builder.add_attachments(turn, images)

    def _add_delivered_message(self, message: Record, timestamp: Any) -> None:
        """Add a `message` that a code mode script sent to the user. It belongs to no model response."""
        turn = self.builder.add_response(timestamp, turn_id=get_unique_id(message.get("message_id")))
        self._append_prose(turn, message["text"])

    def _append_prose(self, turn: TurnDraft, text: str) -> None:
        text, hidden_markup = split_hidden_markup(text)
        self.builder.append_text(turn, text)
        if hidden_markup:
            self.builder.set_detail(turn, {"hiddenMarkup": get_list(turn.detail, "hiddenMarkup") + hidden_markup})

    def _add_reasoning(self, item: Record, timestamp: Any) -> None:
        turn = self.responses.get_or_add_response(item, timestamp)
        for part in (*(item.get("summary") or ()), *(item.get("content") or ())):
            self.builder.append_reasoning(turn, part["text"])

    def _add_voice_transcript(self, item: Record, timestamp: Any) -> FieldTable:
        segment, turn_id = get_dict(item, "channels", "voice_transcript") or item, get_unique_id(item.get("id"))
        if segment["role"] == "user":
            self.builder.add_prompt(segment["text"], timestamp, turn_id=turn_id)
        else:
            turn = self.builder.add_response(timestamp, turn_id=turn_id)
            self.builder.set_model(turn, None)  # the voice model is not the thread's model
            self.builder.append_text(turn, segment["text"])
        return fields.VOICE_RECORD_FIELDS

    def _add_agent_message(self, item: Record, timestamp: Any) -> None:
        text = "".join(
            get_str(part, "text") or get_str(part, "encrypted_content") for part in get_records(item, "content")
        )
        event: Event = "task" if text.startswith("Message Type: NEW_TASK") else "notice"
        self.builder.add_event(event, text or item, timestamp, turn_id=get_unique_id(item.get("id")))

    def _read_history_mutation(self, mutation: Record, timestamp: Any) -> FieldTable | None:
        """Read a TRAE CLI record that appends several response items."""
        if mutation.get("operation") != "append" or mutation.get("version", 1) != 1:
            self._add_unknown_record(mutation, timestamp)
            return None
        self._has_history_mutations = True
        items = mutation.get("items") or ()
        self.read_records({"timestamp": timestamp, "type": "response_item", "payload": item} for item in items)
        return fields.MUTATION_FIELDS

    def _add_compaction(self, payload: Record, timestamp: Any) -> FieldTable | None:
        self.responses.reset()
        summary, self._compaction_summary = payload.get("message") or self._compaction_summary, ""
        is_imported_summary = self._prompts.imported_turn and any(
            turn.event == "compaction" for turn in self.builder.turns[-1:]
        )
        if summary or not is_imported_summary:
            self.builder.add_event("compaction", summary or None, timestamp)
        return None if "type" in payload else CONSUMED_PAYLOAD_FIELDS

    def _start_task(self, event: Record, timestamp: Any) -> FieldTable:
        self._tools.task_id = task_id = get_str(event, "turn_id")
        self._set_imported(task_id.startswith(IMPORTED_TURN_PREFIX))
        self.responses.start_task()
        self._settings.record_changes("task_started", event)
        return CONSUMED_PAYLOAD_FIELDS

    def _set_imported(self, is_imported: bool) -> None:
        """Start or end an imported task, whose turns are inherited if the origin session is exported too."""
        builder = self.builder
        self._prompts.imported_turn = ImportedTurnReader(builder, self.responses) if is_imported else None
        builder.is_inherited = self._is_section_inherited or (
            is_imported and builder.source.metadata["isImportMirrored"]
        )

    def _end_task(self, event: Record, timestamp: Any) -> None:
        self._reviewed_thread_id = None
        self._prompts.leave_review()
        self._prompts.clear_duplicate_candidates()
        self.responses.close_response()
        self._set_imported(False)
        for turn in self.builder.turns[-1:]:  # the settings of a task without a response
            self._settings.add_pending_changes(turn)
        if event["type"] == "turn_aborted":
            self.builder.add_event("notice", f"Turn aborted: {event.get('reason')}", timestamp)
        elif error := event.get("error"):
            self.builder.add_event("error", get_str(error, "message") or error, timestamp)

    def _start_review(self, item: Record, timestamp: Any) -> None:
        self._reviewed_thread_id = get_nested(self._record, "payload", "thread_id")
        self._prompts.enter_review(item, timestamp)

    def _end_review(self, event: Record, timestamp: Any) -> FieldTable | None:
        self._reviewed_thread_id = None
        self._prompts.leave_review()
        if event.get("review_output"):
            self.builder.add_event("context", omit_keys(event, ("id", "turn_id", "started_at_ms")), timestamp)
            return CONSUMED_PAYLOAD_FIELDS
        return None

    def _set_title(self, event: Record, timestamp: Any) -> None:
        if not self._is_section_inherited:
            self.builder.title = event.get("thread_name")
