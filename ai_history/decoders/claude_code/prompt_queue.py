"""The queue of prompts that were submitted while the agent was working."""

from collections.abc import Iterable

from ai_history.decoders.base import Record, TurnDraft
from ai_history.decoders.claude_code.prompts import classify_user_record, get_text_blocks, parse_prompt


class PromptQueue:
    """Replays `queue-operation` records. An entry is an `enqueue` record; notifications are queued too."""

    def __init__(self) -> None:
        self._entries: list[Record] = []
        self._all_entries: list[Record] = []

    def add_entry(self, record: Record) -> None:
        self._entries.append(record)
        self._all_entries.append(record)

    def remove_entry(self, record: Record) -> Record | None:
        """Remove and return the first entry with the `content` of `record`, or the oldest one if it has none."""
        content = record.get("content")
        indexes = (index for index, entry in enumerate(self._entries) if content in (None, entry.get("content")))
        return None if (index := next(indexes, None)) is None else self._entries.pop(index)

    def withdraw_entries(self, record: Record) -> list[Record]:
        """Remove and return the entries that a `popAll` or `popOne` `record` moves back to the input box."""
        if record.get("content"):
            return [record | (self.remove_entry(record) or {}) | {"operation": record["operation"]}]
        entries = [entry for entry in self._entries if _get_prompt_text(entry) is not None]
        if record["operation"] == "popOne":
            entries = entries[-1:]
        for entry in entries:
            self._entries.remove(entry)
        return entries

    def find_unsent_entries(self, turns: Iterable[TurnDraft]) -> list[Record]:
        """Return the prompts that were still queued when the program exited, and that none of `turns` has."""
        if not self._entries:
            return []
        sent_texts = {None, *(turn.text for turn in turns if turn.role == "user")}
        return [entry for entry in self._all_entries if _get_prompt_text(entry) not in sent_texts]


def _get_prompt_text(entry: Record) -> str | None:
    """Return the typed text of `entry`, or None if it is not a prompt."""
    try:
        text = parse_prompt(get_text_blocks(entry["content"])).text
    except (LookupError, TypeError, AttributeError):
        return None
    return None if classify_user_record({}, text, ()) else text
