"""Prompts and prose, which V1 and V2 store alike."""

import re
from pathlib import PurePath
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_records,
    get_str,
    read_sidecar_bytes,
)

PLAN_BUTTON_PREFIX = "PLEASE IMPLEMENT THIS PLAN:\n"
IMAGES_ONLY_PREFIX = "[User attached one or more images without additional text."
EFFORT_PREFIX = "Ultrathink:\n"
TRAILING_BLOCK_TAGS = ("terminal_context", "element_context", "preview_annotation")
REVIEW_COMMENT_PATTERN = r"(?s)\s*<review_comment\b[^>]*>(?:(?!<review_comment\b).)*?</review_comment>"
# The body precedes the code. A comment from a pull request page was not typed by the user.
COMMENT_BODY_PATTERN = (
    r'(?s)<review_comment(?! sectionId="pull-request)[^>]*>\n'
    r"(.*?)\n(?:(`{3,})[^\n]*\n(?:(?!\2).)*\2\n)?</review_comment>"
)
CHIP_PATTERN = r"!?\[([^\[\]\n]*)\]\(t3-context://[^)\s]*\)"


def add_prompt(
    builder: TranscriptBuilder, text: str, timestamp: Any, turn_id: Any, attachment_entries: Any, chip_records: Any
) -> TurnDraft:
    """Add the user message `text`. `chip_records` hold the content of its context chips."""
    typed_text, injected_blocks = _split_prompt(text.removeprefix(EFFORT_PREFIX))
    if typed_text.startswith(PLAN_BUTTON_PREFIX):
        return add_task(builder, text, timestamp, turn_id, attachment_entries)
    files = [
        file for block in injected_blocks for file in re.findall(r'^<review_comment[^>]* filePath="([^"]+)"', block)
    ]
    context: Any = "\n\n".join(injected_blocks)
    if chip_records:
        context = {"text": context, "chips": chip_records}
    attachments = read_attachments(builder, attachment_entries)
    return builder.add_prompt(
        typed_text, timestamp, turn_id=turn_id, context_files=files, attachments=attachments, injected_context=context
    )


def add_task(builder: TranscriptBuilder, text: str, timestamp: Any, turn_id: Any, attachment_entries: Any) -> TurnDraft:
    """Add a user-role message that a button, the server or a model generated."""
    builder.close_response()
    turn = builder.add_event("command" if text.strip() == "/compact" else "task", text, timestamp, turn_id=turn_id)
    builder.add_attachments(turn, read_attachments(builder, attachment_entries))
    return turn


def select_response(builder: TranscriptBuilder, timestamp: Any, turn_id: Any) -> TurnDraft:
    """Return the response for new prose or reasoning: the open one if it has only reasoning, else a new one."""
    turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
    return builder.add_response(timestamp, turn_id=turn_id) if turn.text or turn.tool_calls else turn


def _split_prompt(text: str) -> tuple[str, list[str]]:
    """Split `text` into (typed text, blocks that the composer added)."""
    injected_blocks = [block.strip() for block in re.findall(REVIEW_COMMENT_PATTERN, text)]
    comments = [match[1] for block in injected_blocks if (match := re.match(COMMENT_BODY_PATTERN, block))]
    text = re.sub(REVIEW_COMMENT_PATTERN, "", text)
    while tag := next((tag for tag in TRAILING_BLOCK_TAGS if text.rstrip().endswith(f"\n</{tag}>")), None):
        start = f"\n{text}".rfind(f"\n<{tag}>\n")
        if start < 0:
            break
        injected_blocks.insert(0, text[start:].rstrip())
        text = text[:start]
    if text.startswith(IMAGES_ONLY_PREFIX):
        return "", injected_blocks
    typed_text = re.sub(CHIP_PATTERN, r"\1", text.strip() if injected_blocks else text)
    return "\n\n".join(filter(None, (typed_text, *comments))), injected_blocks


def read_attachments(builder: TranscriptBuilder, attachment_entries: Any) -> list[AttachmentDraft]:
    directory, attachments = builder.source.path.parent / "attachments", []
    for entry in get_records(attachment_entries):
        attachment_id, name, mime_type = (get_str(entry, key) for key in ("id", "name", "mimeType"))
        suffixes = (f".{mime_type.partition('/')[2]}".replace("jpeg", "jpg"), PurePath(name).suffix.lower(), ".bin")
        data = (
            next(filter(None, (read_sidecar_bytes(directory, attachment_id + suffix) for suffix in suffixes)), None)
            if attachment_id
            else None
        )
        attachments.append(create_attachment(name, mime_type, data))
    return attachments
