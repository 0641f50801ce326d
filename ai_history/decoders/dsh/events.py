"""Conversion of a DeepSeek Harness event log to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
    get_unique_id,
    omit_keys,
    parse_embedded_json,
    read_jsonl,
    read_sidecar_bytes,
    split_content,
)
from ai_history.decoders.dsh.fields import ENVELOPE_FIELDS, EVENT_FIELDS, HEADER_FIELDS

STREAM_TYPES = ("assistant/chunk", "text-chunks", "reasoning-chunks", "tool-call-chunks")
TOOL_KINDS: dict[str, ToolKind] = {"pwsh": "shell", "schedule_edit": "other"}
EXIT_CODE = r"\[exit code: (-?\d{1,10})\]\s*\Z"
TRUNCATION_NOTICE = r"; full output: .+\]|Full \w+ result stored at: |\[output truncated\]"


def read_events(source: Source) -> TranscriptBuilder:
    records = list(read_jsonl(source.path))
    header = records.pop(0) if get_str(records, 0, "type") == "session" else {}
    builder = TranscriptBuilder(source)
    builder.started_at = header.get("createdAt")
    builder.add_session_metadata(header, HEADER_FIELDS)
    inherited_count = _count_inherited_records(header, records)
    if inherited_count or not builder.parent_id:
        builder.origin_id = header.get("parentSession")
    committed_keys = {_get_commit_key(record) for record in records}
    reader = _EventReader(builder)
    for index, record in enumerate(records):
        builder.is_inherited = index < inherited_count
        with builder.guard_record(record, ENVELOPE_FIELDS if _is_only_copy(record, committed_keys) else EVENT_FIELDS):
            reader.add_record(record)
    return builder


def _count_inherited_records(header: Record, records: list[Record]) -> int:
    """Count the leading `records` that were copied from the parent session."""
    if seed_length := get_number(header.get("seedLength")):  # counts events, of which a packed record has several
        is_inherited = [
            get_number(record.get("seq", record.get("seq0", seed_length))) < seed_length for record in records
        ]
    else:
        is_inherited = [
            record.get("type") == "session/end-seed" and get_nested(record, "data", "inherited") is True
            for record in records
        ]
    return max((index + 1 for index, is_copy in enumerate(is_inherited) if is_copy), default=0)


def _get_commit_key(record: Record) -> str:
    """Return the id of a user message or the step of a response, by which earlier records refer to it."""
    if record.get("type") == "user/message":
        return get_str(record, "data", "id")
    return _format_step(record) if record.get("type") == "assistant/message" else ""


def _format_step(record: Record) -> str:
    return f"{get_nested(record, 'data', 'turn')}/{get_nested(record, 'data', 'step')}"


def _is_only_copy(record: Record, committed_keys: set[str]) -> bool:
    """Return whether `record` is a queued message or a stream chunk that no later message repeats."""
    if record.get("type") == "agent/inbox/spliced":
        return any(get_str(message, "id") not in committed_keys for message in get_list(record, "data", "inserted"))
    return record.get("type") in STREAM_TYPES and _format_step(record) not in committed_keys


class _EventReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._timestamp: object = None
        self._system_prompt = ""

    def add_record(self, record: Record) -> None:
        """Add the turn of `record`. Event types that have none are kept as metadata."""
        builder, data = self._builder, get_dict(record, "data")
        timestamp = self._timestamp = record.get("time")
        is_replacement = isinstance(record.get("surfaceOp"), dict)  # changes only the model's context
        match record.get("type"):
            case "user/message":
                is_typed = get_str(data, "source", "kind") == "user" and not is_replacement
                self._add_input(data, is_typed=is_typed)
            case "system/message":
                if (text := split_content(data["message"]["content"])[0]) != self._system_prompt:
                    self._system_prompt = text
                    self._add_input(data["message"], is_typed=False)
            case "developer/message":
                self._add_input(data["message"], is_typed=False)
            case "assistant/message":
                self._add_response(data)
            case "assistant/attempt":
                self._add_failed_attempt(data)
            case "tool/call":
                if not builder.find_tool_call(data["callId"]):
                    self._add_call(builder.get_or_add_response(timestamp), data["callId"], data)
            case "tool/result":
                if not is_replacement:
                    self._add_tool_message(data)
            case "tool/ptc-dispatch" | "tool/code-dispatch":  # a call made by the model's script
                turn = builder.find_calling_turn(data.get("parentCallId")) or builder.get_or_add_response(timestamp)
                self._add_result(self._add_call(turn, data.get("subCallId"), data), data, {})
            case "compaction/summary":
                turn = builder.add_event("compaction", split_content(data["summary"])[0], timestamp)
                self._set_request(turn, data, get_dict(data, "usage"))
            case "command/run":
                builder.add_event("command", f"/{data['name']} {get_str(data, 'args').strip()}".rstrip(), timestamp)
            case "command/done" if data.get("text"):
                builder.add_event("error" if data.get("kind") == "error" else "notice", data["text"], timestamp)
            case "turn/end" if get_nested(data, "reason", "kind") == "error":
                builder.add_event("error", get_str(data, "reason", "error", "message") or data["reason"], timestamp)
            case "turn/end" if get_nested(data, "reason", "kind") == "aborted":
                builder.add_event("notice", "Turn aborted", timestamp)
            case "session/title":
                builder.title = data.get("title")
            case "subagent/descriptor":
                builder.title = data.get("label") or builder.title
            case "working-directory/change" | "workspace-root/change":
                builder.cwd = data.get("cwd") or builder.cwd
            case record_type if not isinstance(record_type, str) or "surfaceOp" in record:
                builder.add_unknown_record(record, timestamp)

    def _add_input(self, message: Record, *, is_typed: bool) -> None:
        blocks, attachments = self._extract_attachments(message["content"])
        turn_id = get_unique_id(message.get("id"))
        if not is_typed:
            text = split_content(blocks)[0]
            self._builder.add_event("context", text, self._timestamp, turn_id=turn_id, attachments=attachments)
            return
        text_blocks = [block for block in blocks if get_nested(block, "type") == "text"]
        self._builder.add_prompt(
            split_content(text_blocks)[0],
            self._timestamp,
            turn_id=turn_id,
            attachments=attachments,
            injected_context=[block for block in blocks if block not in text_blocks],
        )

    def _add_response(self, data: Record) -> None:
        builder, message = self._builder, data["message"]
        blocks, attachments = self._extract_attachments(message["content"])
        turn = builder.add_response(self._timestamp, turn_id=get_unique_id(message.get("id")))
        self._set_request(turn, get_dict(message, "source"), get_dict(data, "usage"))
        builder.add_attachments(turn, attachments)
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    builder.append_text(turn, text)
                case {"type": "reasoning", "text": str(text)}:
                    builder.append_reasoning(turn, text)
                case {"type": "tool-call"}:
                    self._add_call(turn, block.get("id"), block)
                case _:
                    builder.add_unknown_record(block, self._timestamp)

    def _add_failed_attempt(self, data: Record) -> None:
        """Add a request that committed no message. Its stream may still report usage."""
        chunks = [get_dict(item, "chunk") for item in get_records(data, "stream")]
        message = get_str(chunks, -1, "reason", "failure", "message") or "The request produced no message"
        usage = next((get_dict(chunk, "usage") for chunk in reversed(chunks) if "usage" in chunk), {})
        self._set_request(self._builder.add_event("error", message, self._timestamp), {}, usage)

    def _set_request(self, turn: TurnDraft, route: Record, usage: Record) -> None:
        builder = self._builder
        if turn.role == "assistant":
            builder.model, builder.provider = route.get("model"), route.get("provider")
        builder.set_model(turn, route.get("model") or builder.model)
        builder.set_provider(turn, route.get("provider") or builder.provider)
        builder.set_usage(
            turn,
            input=usage.get("inputTokens"),
            output=usage.get("outputTokens"),
            cache_read=usage.get("cacheReadTokens"),
            cache_write=usage.get("cacheWriteTokens"),
            reasoning=usage.get("reasoningTokens"),
        )

    def _add_call(self, turn: TurnDraft, call_id: object, call: Record) -> str:
        arguments = parse_embedded_json(call.get("arguments"))
        name = get_str(call, "name")
        is_view = name == "str_replace_editor" and get_nested(arguments, "command") == "view"
        kind = "read" if is_view else TOOL_KINDS.get(name)
        return self._builder.add_tool_call(
            turn, call_id, name, arguments, kind=kind, fallback_summary=get_nested(arguments, "code")
        )

    def _add_tool_message(self, data: Record) -> None:
        message = data["message"]
        meta = data.get("meta")
        details = omit_keys(meta, {"lines"}) if isinstance(meta, dict) else {"value": meta} if meta else {}
        # Before generation 4, the message wraps each result in a block.
        blocks = [block for block in get_records(message, "content") if block.get("type") == "tool-result"]
        for result in blocks or [message]:
            self._add_result(result.get("toolCallId"), result, details)

    def _add_result(self, call_id: object, result: Record, details: Record) -> None:
        blocks, attachments = self._extract_attachments(result.get("content"))
        output, call = split_content(blocks)[0], self._builder.find_tool_call(call_id)
        if call and call.kind == "shell" and (match := re.search(EXIT_CODE, output[-100:])):
            details = {**details, "exitCode": int(match[1])}
        self._builder.add_tool_result(
            call_id,
            output,
            is_error=result.get("isError") or details.get("exitCode"),
            details=details,
            is_pruned=bool(re.search(TRUNCATION_NOTICE, output[-2000:])),
            attachments=attachments,
        )

    def _extract_attachments(self, content: Any) -> tuple[list[Any], list[AttachmentDraft]]:
        """Split `content` into its other blocks and its images and files."""
        blocks, attachments = [], []
        for block in content if isinstance(content, list) else [{"type": "text", "text": content or ""}]:
            if attachment := get_dict(block, "attachment"):
                data = self._read_attachment(get_str(attachment, "attachmentId").removeprefix("sha256:"))
                attachments.append(create_attachment(attachment.get("name"), attachment.get("mediaType"), data))
            else:
                blocks.append(block)
        return blocks, attachments

    def _read_attachment(self, digest: str) -> bytes | None:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            return None
        directory = self._builder.source.path.parent.parent.parent.parent / "attachments" / "v1"
        contents = (read_sidecar_bytes(directory, name, digest[:2], digest) for name in ("objects", "file-objects"))
        return next(filter(None, contents), None)
