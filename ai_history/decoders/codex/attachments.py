"""Content that a rollout stores by reference: pasted files and image blobs."""

import re
from binascii import b2a_base64
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    catch_errors,
    create_attachment,
    find_paths,
    get_base_name,
    get_records,
    get_str,
    open_database,
    read_referenced_bytes,
)
from ai_history.decoders.codex.indexes import select_latest_databases

ROLLOUT_DIRECTORIES = ("sessions", "archived_sessions")
REFERENCE_PATTERN = r"(?m)^## .*: (.*[/\\]attachments[/\\][^/\\\n]+[/\\][^/\\\n]*\S)\s*$"
TEXT_SUFFIXES = (".txt", ".md")


class AttachmentStore:
    """The attachment files and the image database of the Codex home that contains `rollout_path`."""

    def __init__(self, rollout_path: Path) -> None:
        self._rollout_path = rollout_path

    def read_text(self, reference: str) -> str | None:
        """Return the content of the file under `attachments/` that the stored path `reference` names."""
        content = self._read_bytes(reference)
        return None if content is None else content.decode("utf-8-sig", "replace")

    def read_referenced_files(self, context: str) -> tuple[list[str], list[AttachmentDraft]]:
        """Return the pasted texts and the other attachments that a prompt's `context` lists and that still exist."""
        texts, attachments = [], []
        for reference in dict.fromkeys(re.findall(REFERENCE_PATTERN, context)):
            if reference.endswith(TEXT_SUFFIXES):
                if text := self.read_text(reference):
                    texts.append(text)
            elif content := self._read_bytes(reference):
                attachments.append(create_attachment(get_base_name(reference), None, content))
        return texts, attachments

    def resolve_image_blobs(self, record: Record) -> None:
        """Replace each placeholder image in `record` with its blob, or with no data if the blob is deleted."""
        for reference in get_records(record, "images"):
            *parent_keys, key = (
                segment.replace("~1", "/").replace("~0", "~") for segment in reference["pointer"].split("/")[1:]
            )
            parent: Any = record
            for parent_key in parent_keys:
                parent = parent[int(parent_key) if isinstance(parent, list) else parent_key]
            data = b2a_base64(self._read_blob(reference["digest"]), newline=False).decode()
            parent[int(key) if isinstance(parent, list) else key] = get_str(reference, "prefix") + data

    def _read_bytes(self, reference: str) -> bytes | None:
        return read_referenced_bytes(reference, self._get_home() / "attachments")

    def _read_blob(self, digest: str) -> bytes:
        for path in select_latest_databases(find_paths(self._get_home(), "rollout-images/images_*.sqlite")):
            with catch_errors(path), open_database(path) as database:
                if isinstance(blob := database.fetch_value("SELECT bytes FROM images WHERE digest = ?", digest), bytes):
                    return blob
        return b""

    def _get_home(self) -> Path:
        homes = (parent.parent for parent in self._rollout_path.parents if parent.name in ROLLOUT_DIRECTORIES)
        return next(homes, self._rollout_path.parent)
