"""Conversion of `updates.jsonl`, the conversation log of 1.x, to turns."""

from collections import Counter
from functools import cached_property

from ai_history.decoders.base import (
    CorruptRecord,
    Event,
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_dict,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    parse_embedded_json,
    read_jsonl,
    read_referenced_bytes,
    split_content,
)
from ai_history.decoders.grok import prompts, tools, usage
from ai_history.decoders.grok.chat_history import SUMMARY_PREFIX
from ai_history.decoders.grok.discovery import UPDATES
from ai_history.decoders.grok.fields import ENVELOPE_FIELDS, EVENT_LINE_FIELDS, LINE_FIELDS, RESULT_LINE_FIELDS
from ai_history.decoders.grok.records import get_timestamp, get_turn_id, get_update

RESPONSE_KINDS = ("agent_message_chunk", "agent_thought_chunk", "tool_call")
MESSAGE_ENDING_KINDS = (*RESPONSE_KINDS, "turn_completed", "rewind_marker", "compaction_checkpoint")
EVENT_TYPES: dict[str, Event] = {
    **dict.fromkeys(("auto_compact_failed", "auto_recovery_exhausted"), "error"),
    **dict.fromkeys(("model_changed", "model_auto_switched", "current_mode_update"), "change"),
    **dict.fromkeys(("retry_state", "image_dropped", "session_recap", "hook_annotation", "task_completed"), "notice"),
    **dict.fromkeys(("monitor_event", "scheduled_task_fired", "plan", "plan_kept"), "notice"),
}
TEXT_KEYS = ("message", "summary", "error", "event_text", "content", "model_id", "new_model_id", "currentModeId")


def _select_fields(kind: str, update: Record) -> FieldTable:
    """Return the field table for a line. An update of an unknown `kind` is kept whole as metadata."""
    if kind == "tool_call_update":
        return RESULT_LINE_FIELDS if update.get("status") in tools.FINAL_STATUSES else LINE_FIELDS
    return (
        LINE_FIELDS if kind in MESSAGE_ENDING_KINDS else EVENT_LINE_FIELDS if kind in EVENT_TYPES else ENVELOPE_FIELDS
    )


class UpdateDecoder:
    def __init__(self, builder: TranscriptBuilder, summary: Record) -> None:
        self._builder = builder
        self._fork_timestamp = normalize_timestamp(summary.get("forked_at"))
        self._is_subagent = get_str(summary, "session_kind").startswith("subagent")
        self._prompt_starts: list[tuple[int, int]] = []  # (prompt index, turn index) of the active prompts
        self._has_prompt_indexes = False
        self._responses: list[TurnDraft] = []  # since the last completed prompt
        self._prompt_timestamp = ""
        self._completed_prompt_ids: set[str] = set()
        self._unfinished_results: dict[str, Record] = {}
        self._stream_start: object = None
        self._previous_kind = ""

    def decode_log(self) -> None:
        """Add every line. The chunks of a user message are collected first, since other updates may separate them."""
        chunks: list[Record] = []
        deferred_lines: list[Record] = []
        for line in read_jsonl(self._builder.source.path):
            kind = get_str(get_update(line), "sessionUpdate")
            is_chunk = kind == "user_message_chunk"
            if chunks and is_chunk and prompts.is_same_message(chunks[0], line, is_adjacent=not deferred_lines):
                chunks.append(line)
            elif chunks and not is_chunk and kind not in MESSAGE_ENDING_KINDS:
                deferred_lines.append(line)
            else:
                self._add_lines(chunks, deferred_lines if is_chunk else [*deferred_lines, line])
                chunks, deferred_lines = [line] if is_chunk else [], []
        self._add_lines(chunks, deferred_lines)
        for update in self._unfinished_results.values():
            with self._builder.guard_record(update):
                tools.add_tool_result(self._builder, update)

    def _add_lines(self, chunks: list[Record], lines: list[Record]) -> None:
        """Add the user message in `chunks`, if any, and then the other `lines`."""
        builder = self._builder
        if chunks:
            with builder.guard_record(chunks):
                self._add_user_message(chunks)
        for line in lines:
            update = get_update(line)
            kind = get_str(update, "sessionUpdate")
            with builder.guard_record(line, _select_fields(kind, update)):
                self._add_update(line, kind, update, self._read_timestamp(line))

    def _read_timestamp(self, line: Record) -> str:
        """Return the timestamp of `line`, and mark the next turns as inherited if it predates the fork."""
        if timestamp := get_timestamp(line):
            self._builder.is_inherited = timestamp < self._fork_timestamp
        return timestamp

    def _add_user_message(self, chunks: list[Record]) -> None:
        builder, flags = self._builder, get_dict(get_update(chunks[0]), "_meta")
        timestamp = self._read_timestamp(chunks[0])
        index = flags.get("promptIndex")
        self._has_prompt_indexes |= isinstance(index, int)
        if not self._has_prompt_indexes:
            index = len(self._prompt_starts)
        if not prompts.is_interjection(chunks[0]):
            self._responses, self._prompt_timestamp = [], timestamp
            if isinstance(index, int):
                self._prompt_starts.append((index, len(builder.turns)))
        builder.model = flags.get("modelId") or builder.model
        prompts.add_user_message(builder, chunks, is_subagent=self._is_subagent)

    def _add_update(self, line: Record, kind: str, update: Record, timestamp: str) -> None:
        builder = self._builder
        match kind:
            case "agent_message_chunk" if get_nested(update, "_meta", "hostTurn"):
                builder.add_event("notice", split_content(update["content"])[0], timestamp, turn_id=get_turn_id(line))
            case "agent_message_chunk" | "agent_thought_chunk":
                text, attachments = split_content(update["content"])
                turn = self._get_response(line, timestamp)
                append = builder.append_text if kind == "agent_message_chunk" else builder.append_reasoning
                append(turn, text, is_delta=kind == self._previous_kind or text.isspace())
                builder.add_attachments(turn, attachments)
            case "tool_call" | "tool_call_update":
                self._add_tool_update(line, kind, update, timestamp)
            case "turn_completed":
                self._complete_prompt(line, update, timestamp)
            case "rewind_marker":
                self._rewind(update["target_prompt_index"])
            case "compaction_checkpoint":
                builder.add_event("compaction", self._read_summary(update), timestamp, turn_id=get_turn_id(line))
                builder.close_response()
            case _ if kind in EVENT_TYPES:
                text = next(filter(None, (get_str(update, key) for key in TEXT_KEYS)), kind)
                builder.add_event(EVENT_TYPES[kind], update | {"text": text}, timestamp, turn_id=get_turn_id(line))
            case _ if isinstance(line, CorruptRecord) or not kind:
                builder.add_unknown_record(line, timestamp)
            case _:
                pass  # the state of the program, which becomes metadata
        if kind in RESPONSE_KINDS:
            self._previous_kind = kind

    def _get_response(self, line: Record, timestamp: str) -> TurnDraft:
        """Return the response that `line` belongs to. Each request to the model has its own stream start time."""
        stream_start = get_nested(line, "params", "_meta", "streamStartMs") or self._stream_start
        if stream_start != self._stream_start:
            self._builder.close_response()
        self._stream_start = stream_start
        turn = self._builder.get_or_add_response(timestamp, turn_id=get_turn_id(line))
        if not self._responses or self._responses[-1] is not turn:
            self._responses.append(turn)
        return turn

    def _add_tool_update(self, line: Record, kind: str, update: Record, timestamp: str) -> None:
        builder, call_id = self._builder, get_str(update, "toolCallId")
        call = builder.find_tool_call(call_id)
        if kind == "tool_call" or (not call and "title" in update):
            tools.add_tool_call(builder, self._get_response(line, timestamp), update)
        elif call and not call.input and update.get("rawInput"):
            builder.set_tool_input(call, update["rawInput"])
        if update.get("status") in tools.FINAL_STATUSES:
            self._unfinished_results.pop(call_id, None)
            tools.add_tool_result(builder, update)
        elif kind == "tool_call_update" and update.get("status") == "in_progress" and update.get("rawOutput"):
            self._unfinished_results[call_id] = update

    def _complete_prompt(self, line: Record, update: Record, timestamp: str) -> None:
        builder, turn_id = self._builder, get_turn_id(line)
        prompt_id = get_str(update, "prompt_id") or turn_id or f"{builder.session_id}-{timestamp}"
        if (stored_usage := get_dict(update, "usage")) and prompt_id not in self._completed_prompt_ids:
            self._completed_prompt_ids.add(prompt_id)
            self._add_usage(stored_usage, prompt_id, timestamp)
        if (stop_reason := get_str(update, "stop_reason")) == "error":
            builder.add_event("error", update.get("agent_result") or stop_reason, timestamp, turn_id=turn_id)
        elif stop_reason not in ("", "end_turn"):
            builder.add_event("notice", f"Turn ended: {stop_reason}", timestamp, turn_id=turn_id)
        builder.close_response()
        self._responses, self._prompt_timestamp = [], timestamp

    def _add_usage(self, stored_usage: Record, prompt_id: str, timestamp: str) -> None:
        """Put the usage of a prompt on its last response, or on a notice if it covers subagents or other models."""
        builder, counts_by_model = self._builder, usage.split_by_model(stored_usage)
        if len(counts_by_model) == 1:
            builder.model = next(iter(counts_by_model)) or builder.model
            for turn in self._responses:
                builder.set_model(turn, builder.model)
        if request_count := usage.count_subagent_requests(stored_usage):
            included = usage.sum_included_usage(self._subagent_usage, self._prompt_timestamp, timestamp, request_count)
            self._add_usage_notice(prompt_id, builder.model, usage.count_usage(stored_usage) - included, included)
        elif len(counts_by_model) > 1:
            for model, counts in counts_by_model.items():
                self._add_usage_notice(f"{prompt_id}-{model}", model, counts, Counter())
        else:
            turn = self._responses[-1] if self._responses else builder.add_response(timestamp, turn_id=prompt_id)
            builder.set_usage(turn, **usage.convert_usage(*counts_by_model.values()))

    def _add_usage_notice(self, key: str, model: object, counts: Counter[str], subtracted: Counter[str]) -> None:
        """Add a notice that records the `subtracted` counts, which a merge applies if a subagent's log is deleted."""
        builder = self._builder
        state, start = (builder.model, builder.is_inherited), len(builder.turns)
        builder.model = model
        add_session_usage(
            builder, key, usage.convert_usage(subtracted) if subtracted else None, **usage.convert_usage(counts)
        )
        builder.model, builder.is_inherited = state
        if builder.is_inherited:
            builder.mark_inherited(builder.turns[start:])

    @cached_property
    def _subagent_usage(self) -> list[tuple[str, Counter[str]]]:
        return usage.read_subagent_usage(path for path in self._builder.source.related_files if path.name == UPDATES)

    def _rewind(self, target_index: int) -> None:
        """Deactivate the turns from the active prompt with `target_index` on. An unknown index rewinds nothing."""
        if rewound_starts := [start for index, start in self._prompt_starts if index >= target_index]:
            self._builder.mark_inactive(self._builder.turns[rewound_starts[0] :])
            del self._prompt_starts[-len(rewound_starts) :]
        self._builder.close_response()

    def _read_summary(self, update: Record) -> str:
        """Return the summary in the checkpoint file, or only its fixed prefix if that file is missing."""
        directory = self._builder.source.path.with_name("compaction_checkpoints")
        checkpoint = parse_embedded_json(read_referenced_bytes(update.get("checkpoint_file"), directory))
        rows = (row for row in get_records(checkpoint, "compacted_history") if row.get("synthetic_reason"))
        texts = (split_content(row.get("content"))[0] for row in rows)
        return next((text for text in texts if text.startswith(SUMMARY_PREFIX)), SUMMARY_PREFIX)
