"""Reader for Auggie's additions to pi's entries."""

from ai_history.decoders.base import Record, get_nested
from ai_history.decoders.pi.entries import EntryReader


class AuggieReader(EntryReader):
    def add_entry(self, entry: Record) -> None:
        if entry.get("customType") == "legacy-session-import" and (
            origin_id := get_nested(entry, "data", "legacySessionId")
        ):
            self.builder.origin_id = origin_id
            self.builder.mark_inherited(self.builder.turns)  # the entry follows the copied messages
        super().add_entry(entry)
