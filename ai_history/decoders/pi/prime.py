"""Reader for Prime Agent's additions to pi's entries."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ai_history.decoders.base import FieldTable, Record, ToolKind, TranscriptBuilder, get_dict, get_number, get_str
from ai_history.decoders.pi.entries import EntryReader
from ai_history.decoders.pi.fields import ENTRY_FIELDS

METADATA_TYPES = ("tool_started", "tool_progress", "session_state", "child_usage_attributed")
PRIME_ENTRY_FIELDS = FieldTable(
    duplicate="[type=tool_started]", bookkeeping="[type=tool_progress]", nested={"": ENTRY_FIELDS}
)


class PrimeReader(EntryReader):
    entry_fields = PRIME_ENTRY_FIELDS

    def read(self, records: Iterable[Record], leaf_id: str | None) -> TranscriptBuilder:
        records = list(records)
        self._set_git_state(get_dict(records, 0, "git"))
        self._attributions: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            if record.get("type") == "child_usage_attributed":
                self._attributions[get_str(record, "targetId")].append(record)
        return super().read(records, leaf_id)

    def add_entry(self, entry: Record) -> None:
        if entry.get("type") == "git_state":
            self._set_git_state(get_dict(entry, "git"))
        elif attributions := self._attributions.get(get_str(entry, "id")):
            # A rewrite stores the aggregate in the message, but the children count their own usage.
            child_usages = [get_dict(attribution, "childUsage") for attribution in attributions]
            usage = _subtract_usage(get_dict(attributions[-1], "aggregateUsage"), child_usages)
            super().add_entry({**entry, "message": {**entry["message"], "usage": usage}})
        elif entry.get("type") not in METADATA_TYPES:
            super().add_entry(entry)

    def describe_call(self, name: str, arguments: Any) -> tuple[ToolKind | None, str | None]:
        return ("shell", get_str(arguments, "code")) if name == "ipython" else (None, None)

    def _set_git_state(self, state: Record) -> None:
        self.builder.git_branch, self.builder.git_commit = state.get("branch"), state.get("commit")


def _subtract_usage(total: Record, parts: list[Record]) -> Record:
    return {
        key: _subtract_usage(value, [get_dict(part, key) for part in parts])
        if isinstance(value, dict)
        else max(0, round(get_number(value) - sum(get_number(part.get(key)) for part in parts), 9))
        for key, value in total.items()
    }
