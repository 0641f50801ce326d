"""Conversion of a session's tree of entries to turns."""

from collections.abc import Iterable, Iterator

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    format_compact_json,
    get_str,
    get_unique_id,
    normalize_timestamp,
    omit_keys,
)
from ai_history.decoders.pi.fields import BRANCH_POINT_FIELDS, ENTRY_FIELDS, HEADER_FIELDS
from ai_history.decoders.pi.files import is_header
from ai_history.decoders.pi.messages import MessageReader
from ai_history.decoders.pi.prompts import ParsedPrompt, parse_prompt
from ai_history.decoders.pi.tree import find_active_indexes

# A change of the active leaf, and a hash of the account.
IGNORED_TYPES = ("leaf", "credential_pin")
# Duplicates of calls and model changes, and internal state.
IGNORED_CUSTOM_TYPES = ("tool_execution_start", "session_exit", "model-snapshot", "openclaw.cache-ttl")
OPAQUE_COMPACTION_KEY = "preserveData"  # the provider's encoding of a compaction
SETTINGS = {
    "thinking_level_change": ("Thinking level", "thinkingLevel"),
    "service_tier_change": ("Service tier", "serviceTier"),
    "sampling_change": ("Sampling", "sampling"),
    "model_preset": ("Model preset", "preset"),
    "mode_change": ("Mode", "mode"),
}


class EntryReader(MessageReader):
    entry_fields = ENTRY_FIELDS
    _slot_title = ""

    def read(self, records: Iterable[Record], leaf_id: str | None) -> TranscriptBuilder:
        builder = self.builder
        label, builder.title = builder.title, None
        entries = list(self._iter_entries(records))
        if not entries and not builder.started_at:
            raise ValueError("the file contains no readable entry")
        active_indexes = find_active_indexes(entries, leaf_id)
        origin_id = get_str(builder.source.metadata, "origin")
        forked_at = normalize_timestamp(builder.started_at) if origin_id else ""
        for index, entry in enumerate(entries):
            self.timestamp = entry.get("timestamp")
            self.turn_id = _format_turn_id(entry.get("id"), self.timestamp)
            builder.is_active = index in active_indexes
            if forked_at:  # copied entries keep their timestamps, which precede the header's
                builder.is_inherited = "" < normalize_timestamp(self.timestamp) < forked_at
            turn_count = len(builder.turns)
            with builder.guard_record(entry, self.entry_fields):
                self.add_entry(entry)
            parent_id = entry.get("parentId")
            if index and parent_id != entries[index - 1].get("id") and len(builder.turns) > turn_count:
                builder.add_metadata(builder.turns[turn_count], {"parentId": parent_id}, BRANCH_POINT_FIELDS)
        builder.title = label or self._slot_title or builder.title
        if not builder.parent_id or any(turn.is_inherited for turn in builder.turns):
            builder.origin_id = origin_id or builder.origin_id
        return builder

    def _iter_entries(self, records: Iterable[Record]) -> Iterator[Record]:
        builder, has_header = self.builder, False
        entry_by_id: dict[str, Record] = {}
        for record in records:
            entry_type, entry_id = record.get("type"), record.get("id")
            if entry_type == "title":
                self._slot_title = get_str(record, "title")
                builder.add_session_metadata({"titleSlot": omit_keys(record, {"pad"})}, HEADER_FIELDS)
            elif not has_header and is_header(record):
                builder.started_at, builder.title, has_header = record.get("timestamp"), record.get("title"), True
                builder.model, builder.provider = record.get("modelId"), record.get("provider")
                builder.add_session_metadata(record, HEADER_FIELDS)
            elif not isinstance(entry_id, str):
                yield record
            elif entry_by_id.get(entry_id) != record:
                entry_by_id[entry_id] = record
                yield record

    def add_entry(self, entry: Record) -> None:
        builder = self.builder
        match entry.get("type"):
            case "message":
                self.timestamp = self.timestamp or entry["message"].get("timestamp")
                self.add_message(entry["message"])
            case "custom" if entry.get("customType") in IGNORED_CUSTOM_TYPES:
                pass
            case "custom" | "context_edit" | "ttsr_injection" | "session_init":
                self.add_event("context", entry)
            case "custom_message":
                self.add_extension_message(entry)
            case "compaction":
                self.add_event("compaction", entry, get_str(entry, "summary"), "summary", OPAQUE_COMPACTION_KEY)
            case "branch_summary":
                self.add_event("notice", entry, get_str(entry, "summary"), "summary")
            case "model_change":
                self._add_model_change(entry)
            case str(entry_type) if entry_type in SETTINGS:
                name, key = SETTINGS[entry_type]
                value = entry.get(key) or "default"
                self.add_event(
                    "change", entry, f"{name}: {value if isinstance(value, str) else format_compact_json(value)}"
                )
            case "session_info" | "title_change":
                builder.title = get_str(entry, "name") or get_str(entry, "title")
                self.add_event("change", entry, f"Title: {builder.title}")
            case "label":
                self.add_event("notice", entry, f"Label: {entry['label']}" if entry.get("label") else "Label removed")
            case "usage" | "model_usage":
                self.add_event("context", entry)  # an auxiliary model request
            case "reset" | "reset_boundary" | "session":
                self.add_event("notice", entry, "Context cleared")
            case entry_type if entry_type not in IGNORED_TYPES:
                builder.add_unknown_record(entry, self.timestamp)

    def parse_prompt(self, text: str) -> ParsedPrompt:
        return parse_prompt(text)

    def _add_model_change(self, entry: Record) -> None:
        provider, _, model = get_str(entry, "model").partition("/")
        provider, model = get_str(entry, "provider") or provider, get_str(entry, "modelId") or model
        if (entry.get("role") or "default") == "default":
            self.builder.provider, self.builder.model = provider, model
        self.add_event("change", entry, "Model: " + "/".join(filter(None, (provider, model))))


def _format_turn_id(entry_id: object, timestamp: object) -> str | None:
    """Combine `entry_id`, which is unique only in its file, with `timestamp`. A fork preserves both."""
    if not isinstance(entry_id, str) or not entry_id:
        return None
    return get_unique_id(entry_id) or (f"{entry_id}@{timestamp}" if timestamp else None)
