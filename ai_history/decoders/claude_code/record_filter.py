"""Selection of the records of a transcript file that belong to the session's own conversation."""

from collections.abc import Iterable, Iterator

from ai_history.decoders.base import Record, TranscriptBuilder, get_nested, get_str, omit_keys
from ai_history.decoders.claude_code import fields

SKIPPED_TYPES = fields.DUPLICATE_TYPES | fields.BOOKKEEPING_TYPES


class RecordFilter:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._root_uuids: dict[str | None, str] = {}
        self._state_records: dict[str, Record] = {}
        self.children: dict[str, list[Record]] = {}
        """The sidechains that 1.0 stores in the same file, by the uuid of their first record."""

    def select_records(self, records: Iterable[Record]) -> Iterator[Record]:
        is_child, root_uuids = bool(self._builder.parent_id), self._root_uuids
        for record in records:
            if isinstance(record_type := record.get("type"), str):
                if record_type in SKIPPED_TYPES:
                    continue
                if record_type in fields.STATE_TYPES:
                    self._state_records[record_type] = record
                    continue
            if not is_child and record.get("isSidechain") and (uuid := get_str(record, "uuid")):
                root_uuids[uuid] = root_uuids.get(get_str(record, "parentUuid")) or uuid
                self.children.setdefault(root_uuids[uuid], []).append(record)
            else:
                yield record

    def apply_state(self) -> None:
        """After the last record, keep the last state record of each type as the session's metadata."""
        builder, records = self._builder, self._state_records
        builder.origin_id = builder.origin_id or get_nested(records, "session-branch", "parentSessionId")
        state = {name: omit_keys(record, ("type", "sessionId")) for name, record in sorted(records.items())}
        builder.add_session_metadata(state, fields.ALL_FIELDS)
