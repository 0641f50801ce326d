"""Conversion of fx's conversation items, which both layouts share, to turns."""

import re

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    Record,
    TranscriptBuilder,
    create_attachment,
    extract_preview_details,
    get_dict,
    get_nested,
    get_number,
    get_records,
    get_str,
    parse_embedded_json,
    read_referenced_bytes,
    read_sidecar_bytes,
)

BLOB_HASH = r"[0-9a-f]{64}"
# Items that are kept as metadata of the neighboring turn.
AUXILIARY_TYPES = """turn_end turn_completed turn_effort model_call sent_rules toolbox_menu toolbox_noted author
    child_report steering_handoff superseded turn_yielded turn_continued turn_closing
    tool_running_discarded recovery model_recovery own_resend workspace_capture
    mcp_bridge_call cancelled_command cancel_question cancelled_wait subagent_started
    opened_record tool_display_output tool_result_view_cap file_review"""

_USER_FIELDS = FieldTable(consumed="text images.path images.media_type images.inline_data", encoded="images.blob")
_TEXT_FIELDS = FieldTable(consumed="text")
_CALL_FIELDS = FieldTable(consumed="call_id tool_name arguments_json")
_INTERRUPTION_FIELDS = FieldTable(consumed="reason partial_text")
FIELDS_BY_TYPE = {
    "user": _USER_FIELDS,
    "steering": _USER_FIELDS,
    "assistant": FieldTable(
        consumed="text provider_replay.source.model provider_replay.parts_json.summary.text",
        opaque="provider_replay.parts_json.encrypted_content provider_replay.parts_json.signature",
    ),
    "assistant_running": _TEXT_FIELDS,
    "context_note": _TEXT_FIELDS,
    "runtime_context": FieldTable(consumed="messages"),
    "tool_call": _CALL_FIELDS,
    "tool_running": _CALL_FIELDS,
    "tool_result": FieldTable(consumed="call_id tool_name preview", encoded="status artifact_ref"),
    "interrupted": _INTERRUPTION_FIELDS,
    "interruption": _INTERRUPTION_FIELDS,
    "context_checkpoint": FieldTable(consumed="summary[str] summary.text"),
}


class ItemReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._directory = builder.source.path.parent
        self.moved_files: Record = {}  # a converted session's former file paths -> blob hashes

    def read_blob(self, blob_hash: str) -> bytes | None:
        return read_sidecar_bytes(self._directory, "blobs", blob_hash) if re.fullmatch(BLOB_HASH, blob_hash) else None

    def add_item(self, item_type: str, data: Record, timestamp: object, *, is_typed: bool = True) -> bool:
        """Add an item, and return whether `item_type` is known. `is_typed` is False for another agent's message."""
        builder = self._builder
        match item_type:
            case "user" | "steering" if is_typed:
                images = list(map(self._read_image, get_records(data, "images")))
                builder.add_prompt(data["text"], timestamp, attachments=images)
            case "user" | "steering" | "context_note":
                builder.add_event("context", data["text"], timestamp)
                builder.close_response()
            case "runtime_context":
                builder.add_event("context", "\n\n".join(data["messages"]), timestamp)
            case "assistant" | "assistant_running":
                self._add_response(data, timestamp)
            case "tool_call" | "tool_running":
                turn, arguments = builder.get_or_add_response(timestamp), parse_embedded_json(data["arguments_json"])
                builder.add_tool_call(turn, data.get("call_id"), data.get("tool_name"), arguments)
            case "tool_result":
                self._add_result(data)
            case "interrupted" | "interruption":
                if data.get("partial_text"):
                    builder.append_text(builder.add_response(timestamp), data["partial_text"])
                builder.add_event("error" if data["reason"] == "failed" else "notice", data["reason"], timestamp)
            case "context_checkpoint":
                builder.add_event("compaction", get_str(data, "summary") or get_str(data, "summary", "text"), timestamp)
            case _:
                return item_type in AUXILIARY_TYPES.split()
        return True

    def _read_image(self, image: Record) -> AttachmentDraft:
        data = image.get("inline_data") or self.read_blob(get_str(image, "blob"))
        data = data or read_referenced_bytes(image.get("snapshot_path"), self._directory / "images")
        return create_attachment(image.get("path"), image.get("media_type"), data)

    def _add_response(self, data: Record, timestamp: object) -> None:
        builder, replay = self._builder, get_dict(data, "provider_replay")
        if source := get_dict(replay, "source"):
            builder.model = source.get("model")
            builder.provider = get_str(source, "provider") or get_str(source, "provider", "name")
        turn = builder.add_response(timestamp)
        builder.append_text(turn, data["text"])
        for part in get_records(parse_embedded_json(replay.get("parts_json"))):
            if part.get("type") == "reasoning":
                for section in (part, *get_records(part, "summary")):
                    builder.append_reasoning(turn, section.get("text"))

    def _add_result(self, data: Record) -> None:
        preview, reference = get_str(data, "preview"), get_str(data, "artifact_ref")
        blob_hash = get_str(self.moved_files, f"tool-results/{reference}") or "".join(
            re.findall(BLOB_HASH, reference)[-1:]
        )
        content = self.read_blob(blob_hash)
        if content is None and reference:
            content = read_sidecar_bytes(self._directory, "tool-results", reference)
        output = preview if content is None else content.decode("utf-8", "replace")
        exit_code = get_nested(data, "command_process_presentation", "exit_code")
        self._builder.add_tool_result(
            data.get("call_id"),
            output,
            name=data.get("tool_name"),
            is_error=data.get("status") == "failure" or exit_code,
            details=extract_preview_details(preview, output) | ({} if exit_code is None else {"exitCode": exit_code}),
            is_pruned=content is None and len(preview.encode(errors="replace")) < get_number(data.get("stored_bytes")),
        )
