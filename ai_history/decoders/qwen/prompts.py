"""Classification of `user` records by author, and extraction of typed text."""

import re
from pathlib import Path

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
)
from ai_history.decoders.gemini.prompts import extract_texts, parse_user_message
from ai_history.decoders.gemini.responses import add_result

TYPED_SUBTYPES = (None, "mid_turn_user_message", "realtime_message", "agent_mention")
ATTACHMENT_LINKS = r"(?:\A|\n\n)@attachment:///\S+(?:\n@attachment:///\S+)*\Z"


class PromptReader:
    def __init__(self, builder: TranscriptBuilder, tmp_directory: Path) -> None:
        self._builder = builder
        self._tmp_directory = tmp_directory
        # State from the records that precede a prompt.
        self.mentions: Record = {}
        self.command: TurnDraft | None = None
        self.is_delegated = False

    def add(self, record: Record, timestamp: object, turn_id: object) -> None:
        builder, parts = self._builder, record["message"]["parts"]
        content = parse_user_message(parts)
        if not builder.parent_id and not _is_typed(record):
            builder.add_event(
                "notice", "\n".join(extract_texts(parts)), timestamp, turn_id=turn_id, attachments=content.attachments
            )
            self.command = None
            return
        for response in content.responses:
            add_result(builder, response.get("id"), response, [], {}, self._tmp_directory)
        payload = get_dict(record, "systemPayload")
        typed_text, injected_text = content.split_prompt(
            self._resolve_displayed_text(payload, has_files=bool(content.files))
        )
        if references := get_records(payload, "attachmentReferences"):
            typed_text = re.sub(ATTACHMENT_LINKS, "", typed_text)
        if self._is_task(payload):
            task = {"text": typed_text, "context": injected_text} if injected_text else typed_text
            builder.add_event("task", task, timestamp, turn_id=turn_id, attachments=content.attachments)
        elif typed_text or content.attachments or references:
            files = get_list(self.mentions, "filesRead") or content.files
            images = content.attachments or [
                create_attachment(reference.get("attachmentId"), reference.get("mimeType")) for reference in references
            ]
            builder.add_prompt(
                typed_text,
                timestamp,
                turn_id=turn_id,
                context_files=files,
                attachments=images,
                injected_context=injected_text,
            )
        elif injected_text:
            builder.add_event(content.event, injected_text, timestamp, turn_id=turn_id)
        self.mentions, self.command, self.is_delegated = {}, None, False

    def _resolve_displayed_text(self, payload: Record, *, has_files: bool) -> str:
        if self.command:  # the command becomes the prompt
            command = get_str(self.command.detail)
            self._builder.discard_turn(self.command)
            return command
        # A headless run displays the expansion too.
        displayed_text = get_str(payload, "displayText") or (get_str(self.mentions, "userText") if has_files else "")
        return "".join(parse_user_message(displayed_text).typed)

    def _is_task(self, payload: Record) -> bool:
        """Return whether another session's model, and not the user, sent the message with `payload`."""
        sources = (
            annotation for annotation in get_records(payload, "inputAnnotations") if annotation.get("type") == "source"
        )
        origin = get_nested(next(sources, None), "origin")
        return origin == "agent" or (self.is_delegated and origin != "user")


def _is_typed(record: Record) -> bool:
    return record.get("subtype") in TYPED_SUBTYPES and record.get("provenance") in (None, "real_user")
