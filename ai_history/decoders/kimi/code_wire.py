"""Conversion of Kimi Code's wire file to turns."""

import mimetypes
import re
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Event,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    compute_digest,
    create_attachment,
    extract_preview_details,
    get_dict,
    get_list,
    get_nested,
    get_str,
    list_directory,
    omit_keys,
    read_jsonl,
    read_sidecar_bytes,
    read_sidecar_json,
    resolve_external_output,
)
from ai_history.decoders.kimi.discovery import get_session_directory
from ai_history.decoders.kimi.fields import CODE_RECORD_FIELDS, PRESERVED_FIELDS, STATE_FIELDS
from ai_history.decoders.kimi.messages import (
    add_input,
    add_message,
    add_part,
    parse_exit_code,
    parse_input,
    split_parts,
)

# Duplicates of prompts, undos and child results; tool definitions; and internal state.
IGNORED_TYPE_PREFIXES = (
    *("turn.ended", "prompt.", "agent.", "context.undone", "subagent."),
    *("tools.", "tool_select.", "llm.", "mcp.", "metadata", "environment.", "runtime.", "changeNotifier."),
    *("permission.", "file_history.", "full_compaction.", "token_counting.", "staleGuard.", "plugin.session_start"),
    *("interruptionReminder.", "cron.cursor", "task.waitDelivered", "micro_compaction.", "context.update_token_count"),
    "auto_review.ancestry_recorded",
)
EVENT_BY_TYPE: dict[str, Event] = {
    "turn.cancel": "notice",
    "context.clear": "notice",
    "subagent.failed": "error",
    "auto_review.decision": "context",
}
# Harness records that are preserved as context events.
CONTEXT_TYPE_PREFIXES = ("goal.", "cron.", "task.", "plan.", "plan_mode.", "swarm_mode.", "tower_mode.", "interaction.")
EVENT_BY_ORIGIN: dict[str, Event] = {"shell_command": "command", "compaction_summary": "compaction", "task": "notice"}
EXTERNAL_OUTPUT_PREFIX = "Tool output exceeded "
OUTPUT_PATH = r"(?m)^output_path: (.*\S)"


def read_wire(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    builder.title, builder.origin_id, builder.started_at = map(source.metadata.get, ("title", "origin", "started"))
    reader = _WireReader(builder)
    for record in read_jsonl(source.path):
        # An import writes the old session's messages without timestamps.
        builder.is_inherited = bool(source.metadata.get("imported")) and "time" not in record
        with builder.guard_record(record, CODE_RECORD_FIELDS):
            reader.read(record, get_str(record, "type"), record.get("time"))
    reader.finish()
    if not builder.parent_id:
        builder.add_session_metadata(read_sidecar_json(get_session_directory(source.path) / "state.json"), STATE_FIELDS)
    return builder


class _WireReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._directory = get_session_directory(builder.source.path)
        self._response: TurnDraft | None = None
        self._prompt_indexes: list[int] = []  # the turn index of each active prompt
        self._compaction_usage: Record = {}
        self._is_compacting = False
        self._undelivered_inputs: list[Record] = []
        self._system_prompts: set[str] = set()

    def finish(self) -> None:
        if not self._is_compacting:  # otherwise the compaction event will have this usage
            self._add_auxiliary_request(self._compaction_usage.get("time"))

    def _add_auxiliary_request(self, timestamp: object) -> None:
        """Add the pending session-scoped usage, which no compaction claimed, as an event."""
        if request := self._compaction_usage:
            turn_id = f"request-{compute_digest(request)}"
            turn = self._builder.add_event("context", "A request outside any turn", timestamp, turn_id=turn_id)
            self._set_usage(turn, request)

    def read(self, record: Record, record_type: str, timestamp: object) -> None:
        builder = self._builder
        if record_type.startswith("full_compaction."):
            self._is_compacting = record_type == "full_compaction.begin"
        elif record_type == "turn.ended" and self._undelivered_inputs and builder.turns:
            builder.add_metadata(builder.turns[-1], {"undeliveredInputs": self._undelivered_inputs}, PRESERVED_FIELDS)
            self._undelivered_inputs = []
        match record_type:
            case "turn.prompt" | "turn.steer":
                self._undelivered_inputs.append(record)
            case "context.append_loop_event":
                self._add_loop_event(record["event"], timestamp)
            case "context.append_message":
                index, message = len(builder.turns), record["message"]
                self._undelivered_inputs = [
                    pending for pending in self._undelivered_inputs if not _is_delivery(message, pending)
                ]
                if self._add_message(message, timestamp):
                    self._prompt_indexes.append(index)
            case "usage.record" if record.get("usageScope") == "session":
                self._add_auxiliary_request(timestamp)
                self._compaction_usage = record
            case "usage.record":  # `step.end` repeats it, and replaces it
                self._set_usage(self._get_or_add_response(timestamp), record)
            case "context.apply_compaction":
                summary = "\n".join(split_parts(get_nested(record, "summary", "content") or record.get("summary"))[0])
                turn = builder.add_event("compaction", summary or record.get("contextSummary"), timestamp)
                self._set_usage(turn, self._compaction_usage)
                self._compaction_usage = {}
            case "context.undo":
                self._undo_prompts(record["count"])
            case "forked":
                builder.mark_inherited(builder.turns)
            case "profile.bind" | "config.update":
                builder.model = record.get("modelAlias") or builder.model
                if (prompt := get_str(record, "systemPrompt")) and prompt not in self._system_prompts:
                    self._system_prompts.add(prompt)
                    builder.add_event("context", prompt, timestamp)
            case "turn.ended" if record.get("error"):
                builder.add_event(
                    "error", {"text": get_nested(record, "error", "message"), "error": record["error"]}, timestamp
                )
            case _ if record_type in EVENT_BY_TYPE or record_type.startswith(CONTEXT_TYPE_PREFIXES):
                builder.add_event(
                    EVENT_BY_TYPE.get(record_type, "context"),
                    {"text": record_type, **omit_keys(record, {"type", "time"})},
                    timestamp,
                )
            case _ if not record_type.startswith(IGNORED_TYPE_PREFIXES):
                builder.add_unknown_record(record, timestamp)

    def _add_message(self, message: Record, timestamp: object) -> bool:
        """Add `message`, and return whether it is a prompt."""
        builder, turn_id, content = self._builder, message.get("id"), message.get("content")
        origin = get_dict(message, "origin")
        origin_kind = get_str(origin, "kind") or "user"
        skill_count = len(get_list(origin, "skillActivations"))
        if skill_count and not get_nested(content, 0, "meta"):  # unmarked, their texts come first, one part each
            user_input = parse_input(get_list(content)[skill_count:], self._read_media)
            skill_context = "\n".join((*split_parts(get_list(content)[:skill_count])[0], user_input.injected)).strip()
            return add_input(builder, user_input._replace(injected=skill_context), timestamp, turn_id)
        if origin_kind == "user" or (origin_kind == "system_trigger" and builder.parent_id):
            return add_message(builder, message, timestamp, self._read_media)
        texts, attachments = split_parts(content, self._read_media)
        if origin.get("trigger") == "user-slash":
            builder.add_prompt(
                _format_slash_command(origin),
                timestamp,
                turn_id=turn_id,
                attachments=attachments,
                injected_context="\n".join(texts),
            )
            return True
        builder.add_event(
            EVENT_BY_ORIGIN.get(origin_kind, "context"),
            "\n".join(texts),
            timestamp,
            turn_id=turn_id,
            attachments=attachments,
        )
        return False

    def _get_or_add_response(self, timestamp: object) -> TurnDraft:
        self._response = self._response or self._builder.add_response(timestamp)
        return self._response

    def _add_loop_event(self, event: Record, timestamp: object) -> None:
        builder = self._builder
        match event.get("type"):
            case "step.begin":
                self._response = builder.add_response(timestamp, turn_id=event.get("uuid"))
            case "content.part":
                add_part(builder, self._get_or_add_response(timestamp), event["part"], self._read_media)
            case "tool.call":
                arguments = event.get("args") or event.get("argsRaw") or event.get("args")
                builder.add_tool_call(
                    self._get_or_add_response(timestamp), event.get("toolCallId"), event.get("name"), arguments
                )
            case "tool.result":
                self._add_result(event.get("toolCallId"), event["result"])
            case "step.end":
                self._set_usage(self._get_or_add_response(timestamp), event)
            case _:
                builder.add_unknown_record(event, timestamp)

    def _set_usage(self, turn: TurnDraft, request: Record) -> None:
        usage = get_dict(request, "usage")
        self._builder.set_model(turn, get_str(request, "model") or turn.model)
        self._builder.set_provider(turn, get_str(request, "provider") or turn.provider)
        self._builder.set_usage(
            turn,
            input=usage.get("inputOther"),
            output=usage.get("output"),
            cache_read=usage.get("inputCacheRead"),
            cache_write=usage.get("inputCacheCreation"),
        )

    def _add_result(self, call_id: object, result: Record) -> None:
        texts, attachments = split_parts(result.get("output"), self._read_media)
        output, is_error = "\n".join(texts), result.get("isError")
        details = omit_keys(result, {"output", "isError"}) | (parse_exit_code(output[-300:]) if is_error else {})
        is_pruned = output.startswith(EXTERNAL_OUTPUT_PREFIX)
        if is_pruned and (match := re.search(OUTPUT_PATH, output[:2000])):
            preview = output
            output, is_pruned = resolve_external_output(preview, match[1], self._directory / "agents")
            details |= extract_preview_details(preview, output)
        turn = self._builder.add_tool_result(call_id, output, is_error=is_error, details=details, is_pruned=is_pruned)
        self._builder.add_attachments(turn, attachments)

    def _read_media(self, url: str) -> AttachmentDraft:
        if url.startswith("blobref:"):
            mime_type, _, name = url.removeprefix("blobref:").partition(";")
            return create_attachment(
                name, mime_type, read_sidecar_bytes(self._builder.source.path.parent, "blobs", name)
            )
        if url.startswith("kimi-file://"):
            stem = url.removeprefix("kimi-file://").partition("?")[0]
            names = (entry.name for entry in list_directory(self._directory / "media"))
            name = next((name for name in names if name.partition(".")[0] == stem), stem)
            return create_attachment(
                name, mimetypes.guess_type(name)[0], read_sidecar_bytes(self._directory, "media", name)
            )
        return create_attachment(data=url)

    def _undo_prompts(self, count: Any) -> None:
        if count > 0 and (undone_indexes := self._prompt_indexes[-count:]):
            del self._prompt_indexes[-count:]
            self._builder.mark_inactive(self._builder.turns[undone_indexes[0] :])


def _is_delivery(message: Record, pending_input: Record) -> bool:
    """Return whether `message` is the copy in the model's context of a `turn.prompt` or `turn.steer` record."""
    has_same_id = "id" in message and message["id"] == pending_input.get("promptId")
    return has_same_id or message.get("content") == pending_input.get("input")


def _format_slash_command(origin: Record) -> str:
    """Reconstruct the typed command from the parts stored in `origin`."""
    if skill := get_str(origin, "skillName"):
        group = "" if origin.get("skillSource") == "builtin" else "skill"
        name, arguments = (group, skill), get_str(origin, "skillArgs")
    else:
        name = get_str(origin, "pluginId"), get_str(origin, "commandName")
        arguments = get_str(origin, "commandArgs")
    return f"/{':'.join(filter(None, name))} {arguments}".rstrip()
