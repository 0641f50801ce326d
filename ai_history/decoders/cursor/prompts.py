"""The typed text and the attachments of a user bubble."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    create_attachment,
    get_base_name,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_uri_location,
    parse_embedded_json,
    read_relocated_bytes,
)

CHUNK_KEYS = ("attachedCodeChunks", "attachedFileCodeChunksMetadataOnly")
SELECTION_KEYS = ("fileSelections", "selections", "folderSelections")
CONTEXT_KEYS = (
    *("attachedCodeChunks", "selections", "terminalSelections", "quotes", "externalLinks", "selectedDocs"),
    *("selectedCommits", "selectedPullRequests", "cursorCommands", "cursorRules", "notepads", "consoleLogs"),
)
IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def get_typed_text(bubble: Record) -> str:
    if text := get_str(bubble, "text") or get_str(bubble, "delegate", "a"):
        return text
    rich_text = parse_embedded_json(bubble.get("richText") or bubble.get("initText"))
    return (
        rich_text
        if isinstance(rich_text, str)
        else "\n".join(map(_get_lexical_text, get_list(rich_text, "root", "children")))
    )


def _get_lexical_text(node: Any) -> str:
    if get_nested(node, "type") == "linebreak":
        return "\n"
    return get_str(node, "text") or "".join(map(_get_lexical_text, get_list(node, "children")))


def _get_context_entries(bubble: Record, key: str) -> list[Record]:
    """Return `bubble.context[key]`, or `bubble[key]` in the first storage generation."""
    return get_records(bubble, "context", key) or get_records(bubble, key)


def get_context_files(bubble: Record) -> Iterator[object]:
    for key in (*SELECTION_KEYS, *CHUNK_KEYS):
        for entry in _get_context_entries(bubble, key):
            yield get_uri_location(entry.get("uri")) or entry.get("relativePath") or entry.get("relativeWorkspacePath")


def get_injected_context(bubble: Record) -> Record:
    return {key: entries for key in CONTEXT_KEYS if (entries := _get_context_entries(bubble, key))}


def read_images(bubble: Record, user_directory: Path) -> Iterator[AttachmentDraft]:
    selected_images = _get_context_entries(bubble, "selectedImages")
    for image in filter(None, [*(selected_images or get_records(bubble, "images")), get_dict(bubble, "image")]):
        path = get_str(image, "path")
        image_type = IMAGE_TYPES.get(Path(path).suffix.lower())
        data = read_relocated_bytes(user_directory / "workspaceStorage", path) if image_type else None
        yield create_attachment(get_base_name(path) or image.get("uuid"), image_type and f"image/{image_type}", data)
