"""Decoding of a thread's `User` messages, which are lists of text chunks, mentions and images."""

import re
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    TranscriptBuilder,
    create_attachment,
    get_base_name,
    get_nested,
    get_str,
)

SKILL_PATTERN = r'(?s)<skill_content name="([^"]+)">\n<source>.*</skill_content>\n'
BUTTON_TEXT_PREFIXES = (  # requests that Zed's buttons send
    "Please review this branch diff carefully. Point out any issues, ",
    "Please resolve the following merge conflict in ",
    "The following files have unresolved merge conflicts. Please open each ",
)
ALL_CONFLICTS_PATTERN = r"Please resolve all \d+ merge conflicts below\.\n"


def add_prompt(builder: TranscriptBuilder, content: list[Any], turn_id: str, *, is_mcp_prompt: bool) -> None:
    """Add the message `content`. `is_mcp_prompt` means that an MCP server generated it."""
    chunks: list[str] = []
    context_files, injected_texts = [], []
    images: list[AttachmentDraft] = []
    for part in content:
        match part:
            case {"Text": str(text)} if not chunks and (skill := re.fullmatch(SKILL_PATTERN, text)):
                chunks.append(f"/{skill[1]} " if len(content) > 1 else f"/{skill[1]}")
                injected_texts.append(text)
            case {"Text": str(text)}:
                chunks.append(text)
            case {"Mention": {"uri": uri} as mention}:
                name, file = _parse_mention(uri)
                chunks.append(f"@{name}")
                context_files.append(file)
                injected_texts.append(get_str(mention, "content"))
            case {"Image": {"source": data}}:
                images.append(create_attachment(None, "image/png", data))
            case _:
                builder.add_unknown_record(part)
    text, injected_context = "".join(chunks), "\n\n".join(filter(None, injected_texts))
    if is_mcp_prompt or text.startswith(BUTTON_TEXT_PREFIXES) or re.match(ALL_CONFLICTS_PATTERN, text):
        turn = builder.add_event(
            "context" if is_mcp_prompt else "command", f"{text}\n\n{injected_context}".strip(), turn_id=turn_id
        )
        builder.add_context_files(turn, filter(None, context_files))
        builder.add_attachments(turn, images)
    else:
        builder.add_prompt(
            text, turn_id=turn_id, context_files=context_files, attachments=images, injected_context=injected_context
        )


def _parse_mention(uri: Any) -> tuple[str, str]:
    """Return the (display name, file path or "") of a mention's `uri`."""
    if not isinstance(uri, dict) or not uri:
        location = get_str(uri)
        is_file = location.startswith("file://")
        return (get_base_name(location), location) if is_file else (location, "")
    kind, target = next(iter(uri.items()))
    file = get_str(target, "abs_path") or (get_str(target, "path") if kind != "TextThread" else "")
    name = get_str(target, "name") or get_str(target, "url") or get_base_name(file) or kind
    match kind, get_nested(target, "line_range"):
        case "Selection", {"start": int(start), "end": int(end)}:
            name = f"{get_base_name(file) or 'Untitled'} ({start + 1}:{end + 1})"
    return name, file
