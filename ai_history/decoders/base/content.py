"""Parsers for the message content formats that model APIs share."""

import re
from binascii import b2a_base64
from collections.abc import Mapping, Sequence
from typing import Any

from ai_history.common.json_codec import format_compact_json
from ai_history.decoders.base.accessors import get_str
from ai_history.decoders.base.drafts import AttachmentDraft


def create_attachment(name: object = None, mime_type: object = None, data: object = None) -> AttachmentDraft:
    """Create an attachment from raw bytes, base64 or a `data:` URL. Any other URL in `data` becomes the name."""
    if isinstance(data, bytes):
        data = b2a_base64(data, newline=False).decode()
    elif isinstance(data, str) and data.startswith("data:"):
        header, _, data = data[5:].partition(",")
        mime_type = mime_type or header.partition(";")[0]
        if not header.endswith(";base64"):
            return create_attachment(name, mime_type, data.encode())
    elif isinstance(data, str) and ":" in data[:20]:
        name, data = name or data, None
    return AttachmentDraft(get_str(name) or None, get_str(mime_type) or None, get_str(data) or None)


def parse_attachment_block(block: Any) -> AttachmentDraft | None:
    match block:
        case {"type": "image" | "document", "source": dict(source)}:
            data = source.get("data") or source.get("url")
            raw = data.encode() if source.get("type") == "text" and isinstance(data, str) else data
            return create_attachment(block.get("title"), source.get("media_type"), raw)
        case {"type": "image", "data": data}:
            return create_attachment(block.get("name"), block.get("mimeType") or block.get("mediaType"), data)
        case {"image_url": str(url)} | {"image_url": {"url": str(url)}} | {"imageUrl": {"url": str(url)}}:
            return create_attachment(data=url)
        case {"inlineData": dict(inline)}:
            return create_attachment(inline.get("displayName"), inline.get("mimeType"), inline.get("data"))
    return None


def split_content(content: Any) -> tuple[str, list[AttachmentDraft]]:
    """Split a string or a list of blocks into text and attachments. Unrecognized blocks become JSON text."""
    if isinstance(content, str):
        return content, []
    if content is None:
        return "", []
    texts, attachments = [], []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block, dict) and isinstance(block.get("text"), str) and ("type" in block or len(block) == 1):
            texts.append(block["text"])
        elif attachment := parse_attachment_block(block):
            attachments.append(attachment)
        else:
            texts.append(format_compact_json(block))
    return "\n".join(texts), attachments


def is_slash_command(text: str) -> bool:
    """Return True for `/compact now`, but not for `/etc/hosts is wrong`."""
    return bool(re.match(r"/[\w:.?-]+(\s|$)", text))


def match_command_template(text: str, templates: Mapping[str, str]) -> str | None:
    """Return the command that expanded to `text`. `templates` maps a regex to a command with group references."""
    for template, command in templates.items():
        if match := re.match(template, text, re.DOTALL):
            name, _, arguments = match.expand(command).partition(" ")
            return f"{name} {arguments.strip()}".rstrip()
    return None


def split_leading_elements(text: str, tags: Sequence[str]) -> tuple[list[str], str]:
    """Split `text` into its leading `<tag>…</tag>` elements and the remainder, in which elements may be typed."""
    elements: list[str] = []
    while (remaining_text := text.lstrip()).startswith("<"):
        tag = next((tag for tag in tags if remaining_text.startswith((f"<{tag}>", f"<{tag} "))), None)
        end = remaining_text.find(f"</{tag}>") if tag else -1
        if end < 0:
            break
        end += len(f"</{tag}>")
        elements.append(remaining_text[:end])
        text = remaining_text[end:].lstrip("\r\n")
    return elements, text
