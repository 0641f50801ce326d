"""Reader for gajae-code's additions to oh-my-pi's entries: patch records, and content evicted to blobs."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ai_history.decoders.base import (
    FieldTable,
    Record,
    TranscriptBuilder,
    get_dict,
    get_nested,
    get_str,
    parse_json,
)
from ai_history.decoders.omp.reader import OmpReader
from ai_history.decoders.pi.fields import HEADER_FIELDS

CONTEXT_TYPES = ("mcp_tool_selection", "discovered_builtin_tool_selection")
PATH_SEGMENT = r"(?:\\.|[^.\\])+"
UNREAD_FIELDS = FieldTable(duplicate="[type=entry_patch]")  # an earlier message with other replay metadata


class GajaeReader(OmpReader):
    def read(self, records: Iterable[Record], leaf_id: str | None) -> TranscriptBuilder:
        return super().read(self._apply_patches(records), leaf_id)

    def _apply_patches(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record.get("type") == "header_patch":
                self._slot_title = get_str(record, "patch", "title") or self._slot_title
                self.builder.add_session_metadata(record, HEADER_FIELDS)
            elif record.get("type") != "entry_patch":
                yield record

    def add_entry(self, entry: Record) -> None:
        for path, reference in get_dict(entry, "evictedContent", "payloads").items():
            self._restore_payload(entry, path, reference)
        if entry.get("type") in CONTEXT_TYPES:
            self.add_event("context", entry)
        else:
            super().add_entry(entry)

    def _restore_payload(self, entry: Record, path: str, reference: Record) -> None:
        """Replace the placeholder at `path`, such as `message.content.0.text`, by the blob in `reference`."""
        keys = [re.sub(r"\\(.)", r"\1", key) for key in re.findall(PATH_SEGMENT, path.removeprefix("custom_message."))]
        container: Any = entry
        for key in keys[:-1]:
            container = get_nested(container, int(key) if isinstance(container, list) else key)
        last_key = int(keys[-1]) if isinstance(container, list) else keys[-1]
        if (placeholder := get_nested(container, last_key)) is None:
            return
        if blob := self._sidecars.read_blob(get_str(reference, "sha256")):
            is_json = reference.get("encoding") == "json"
            container[last_key] = parse_json(blob) if is_json else blob.decode(errors="replace")
        elif get_nested(entry, "message", "role") == "toolResult":
            entry["message"]["prunedAt"] = get_nested(entry, "evictedContent", "evictedAt") or True
        elif isinstance(placeholder, str):
            container[last_key] = ""
