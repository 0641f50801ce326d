"""Conversion of the unified layout's entries to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    Event,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    create_attachment,
    format_compact_json,
    get_base_name,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    normalize_path,
    omit_keys,
    parse_embedded_json,
    resolve_external_output,
    split_content,
)
from ai_history.decoders.vibe.session import IMAGE_FIELDS, create_builder, read_image
from ai_history.decoders.vibe.snapshot import read_snapshot

TYPED_SOURCES = ("turn_start", "turn_steer")
IMPORTED_ID_PREFIX = "imported-"  # followed by an index; marks the history that a fork or an import copied
EXTERNAL_OUTPUT_NOTICE = r"<system>The tool output is large\..* under (.+)\.\n"
EVENT_BY_CHECKPOINT_KIND: dict[str, Event] = {
    "compaction": "compaction",
    "summary": "compaction",
    "model_change": "change",
    "agent_change": "change",
}
ENTRY_FIELDS = FieldTable(
    consumed="""createdAt [type=reasoning].text [type=reasoning].summary [type=effect].detail.toolName
        [type=effect].detail.input state.outputText state.output.structured_content content.resource.text
        content.resource.blob [type=checkpoint].message [type=notice].message""",
    encoded="""type id role source sessionId inputEntryId outcome[type=committed].type state[status=completed].status
        state[status=running].status        [generationStatus=completed].generationStatus state.output.type""",
    # Display strings, and copies of the tool name, the approval and the streams.
    duplicate="""[type=effect].title [type=effect].detail.display state.display state.output._meta.approval
        state.output.output state.output.stdout state.output.stderr""",
    nested={"content": CONTENT_FIELDS, "content.attachment": IMAGE_FIELDS, "state.output.content": CONTENT_FIELDS},
)
SESSION_FIELDS = FieldTable(consumed="id", duplicate="preview title", bookkeeping="status updatedAt contextUsage")
JOURNAL_FIELDS = FieldTable(
    consumed="payload.snapshot payload.delta.entry payload.delta.entries",
    encoded="type payload.delta.op payload.delta.id",
    bookkeeping="""record_sha256 previous_record_sha256 sequence recovery_journal_record_version payload.watermark
        payload.delta[op=set_envelope]""",
)
# The journal's other records repeat the entries as the model's context, or serve crash recovery.
UNREAD_FIELDS = FieldTable(
    duplicate="[type=core_input] [type=action_intent] [type=action_result] [type=command_reserved]",
    bookkeeping="CURRENT [type=receipt_succeeded]",
)


def read_session(source: Source) -> TranscriptBuilder:
    builder, _ = create_builder(source)
    snapshot = read_snapshot(source.path)
    builder.title = builder.title or snapshot.session.get("title")
    builder.started_at = builder.started_at or snapshot.session.get("createdAt")
    builder.add_session_metadata(snapshot.session, SESSION_FIELDS)
    reader = _EntryReader(builder, snapshot.summary_by_entry_id)
    for entry in snapshot.entries:
        with builder.guard_record(entry, ENTRY_FIELDS):
            reader.add_entry(entry)
    for record in snapshot.journal:
        builder.add_session_metadata(record, JOURNAL_FIELDS)
    usage = get_dict(snapshot.session, "tokenUsage")
    add_session_usage(
        builder,
        source.session_id,
        input=usage.get("inputTokens"),
        output=usage.get("outputTokens"),
        cache_read=usage.get("cachedInputTokens"),
        input_includes_cache=True,
    )
    return builder


class _EntryReader:
    def __init__(self, builder: TranscriptBuilder, summary_by_entry_id: dict[str, str]) -> None:
        self._builder = builder
        self._summary_by_entry_id = summary_by_entry_id
        self._response: TurnDraft | None = None
        self._timestamp: object = None
        self._turn_id = ""

    def add_entry(self, entry: Record) -> None:
        builder, entry_id = self._builder, get_str(entry, "id")
        builder.is_inherited = IMPORTED_ID_PREFIX in entry_id
        timestamp = self._timestamp = entry.get("createdAt")
        turn_id = self._turn_id = f"{builder.session_id}-{entry_id}" if builder.is_inherited else entry_id
        match entry.get("type"):
            case "message":
                self._add_message(entry)
            case "reasoning":
                text = get_str(entry, "text") or split_content(get_list(entry, "summary"))[0]
                builder.append_reasoning(self._get_or_add_response(), text)
            case "effect":
                self._add_effect(entry)
            case "checkpoint" | "notice" | "agent_result":
                default_event: Event = "error" if entry.get("level") == "error" else "notice"
                event = EVENT_BY_CHECKPOINT_KIND.get(get_str(entry, "kind"), default_event)
                detail = {key: entry[key] for key in ("message", "output") if entry.get(key)}
                # A compaction has no `text` without its summary, so that a merge keeps the archived one.
                text = (
                    self._summary_by_entry_id.get(entry_id, "") if event == "compaction" else "\n".join(detail.values())
                )
                builder.add_event(event, {**detail, "text": text} if text else detail, timestamp, turn_id=turn_id)
                self._response = None
            case _:
                builder.add_unknown_record(entry, timestamp)

    def _get_or_add_response(self, *, is_call: bool = False) -> TurnDraft:
        """Return the current response. Its entries are reasoning, then prose, then calls."""
        turn = self._response
        if turn is None or (not is_call and (turn.text or turn.tool_calls)):
            # The reasoning and the prose of one request have ids that differ only in this prefix.
            turn_id = re.sub(r"\A(?:reasoning|assistant)-", "response-", self._turn_id)
            turn = self._response = self._builder.add_response(self._timestamp, turn_id=turn_id)
        return turn

    def _add_message(self, entry: Record) -> None:
        builder, blocks = self._builder, get_records(entry, "content")
        text = "\n\n".join(get_str(block, "text") for block in blocks if block.get("type") == "text")
        attachments = split_content([block for block in blocks if block.get("type") == "image"])[1]
        attachments += [
            read_image(image, builder.source.path.parent)
            for block in blocks
            if (image := get_dict(block, "attachment"))
        ]
        resources = [resource for block in blocks if (resource := get_dict(block, "resource"))]
        attachments += [
            create_attachment(get_base_name(get_str(resource, "uri")), resource.get("mimeType"), resource["blob"])
            for resource in resources
            if resource.get("blob")
        ]
        if entry.get("role") == "assistant":
            turn = self._get_or_add_response()
            builder.append_text(turn, text)
            builder.add_attachments(turn, attachments)
            return
        self._response = None
        context = "\n".join(filter(None, (get_str(resource, "text") for resource in resources)))
        # A child's task and copied prompts have the source `harness`.
        if entry.get("role") == "user" and (
            entry.get("source") in TYPED_SOURCES or builder.is_inherited or builder.parent_id
        ):
            uris = (get_str(resource, "uri") for resource in resources)
            builder.add_prompt(
                text,
                self._timestamp,
                turn_id=self._turn_id,
                context_files=[normalize_path(uri) for uri in uris if uri.startswith("file:")],
                attachments=attachments,
                injected_context=context,
            )
        else:
            detail = "\n".join(filter(None, (text, context)))
            builder.add_event("context", detail, self._timestamp, turn_id=self._turn_id, attachments=attachments)

    def _add_effect(self, entry: Record) -> None:
        """Add a tool call and, unless it is still running, its result."""
        builder, call, state = self._builder, entry["detail"], get_dict(entry, "state")
        is_user_command = call.get("toolName") == "shell" and not entry.get("turnId")
        if is_user_command:
            self._response = None
        turn = self._get_or_add_response(is_call=True)
        call_id = builder.add_tool_call(
            turn,
            self._turn_id,
            call.get("toolName"),
            call.get("input"),
            kind="agent" if call.get("kind") == "subagent" else None,
        )
        if is_user_command:
            builder.set_model(turn, None)
            self._response = None
        if state.get("status") not in ("running", "pending", "blocked"):
            self._add_result(call_id, state)

    def _add_result(self, call_id: str, state: Record) -> None:
        output, attachments = split_content(get_list(state, "output", "content"))
        output = get_str(state, "outputText") or output
        structured_output, is_pruned = get_nested(state, "output", "structured_content"), False
        if match := re.match(EXTERNAL_OUTPUT_NOTICE, output):
            directory = self._builder.source.path.parent / "tool-results"
            output, is_pruned = resolve_external_output(output, match[1], directory)
            if isinstance(document := parse_embedded_json(output), dict):
                output, structured_output = "", document
        output, details = _split_structured_output(output, structured_output)
        self._builder.add_tool_result(
            call_id,
            output or get_str(state, "error", "message") or get_str(state, "reason"),
            is_error=state.get("status") != "completed" or details.get("exitCode"),
            details=details,
            is_pruned=is_pruned,
            attachments=attachments,
        )


def _split_structured_output(text: str, structured_output: Any) -> tuple[str, Record]:
    """Return the output and the details of a result. Built-in tools have an empty `text`."""
    details = dict(get_dict(structured_output))
    if "returncode" in details:
        details["exitCode"] = details.pop("returncode")
    if not structured_output or text:
        return text, details or ({"value": structured_output} if structured_output else {})
    for keys in (("stdout", "stderr"), ("content",)):
        if isinstance(details.get(keys[0]), str):
            return "".join(get_str(details, key) for key in keys), omit_keys(details, keys)
    return format_compact_json(structured_output), {}
