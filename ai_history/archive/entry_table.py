"""The cache table of a manifest's entries. It unmarshals the fields that only writing needs on first use."""

import marshal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.common.cache import CacheTable

CORE_FIELDS = frozenset(
    {
        *("jsonl_fingerprint", "page_fingerprint", "part_numbers", "header"),
        *("is_up_to_date", "detail", "has_archive_only_data", "has_read_error"),
    }
)
DEFERRED_KEY = ""  # of the row that holds the other fields of all entries; no entry has this name


class EntryTable(CacheTable[Any]):
    """Until `complete_rows` is called, a row with a header may have only CORE_FIELDS."""

    def __init__(self, path: Path, settings: object) -> None:
        super().__init__(path, settings)
        self._deferred_fields: bytes | None = self.rows.pop(DEFERRED_KEY, None)

    def complete_rows(self) -> None:
        if self._deferred_fields:
            for name, fields in marshal.loads(self._deferred_fields).items():
                if name in self.rows:
                    self.rows[name] |= fields
            self._deferred_fields = None

    def set_row(self, key: str, row: Any) -> None:
        self.complete_rows()
        super().set_row(key, row)

    def _split_rows(self) -> Iterator[Any]:
        if not isinstance(self.rows, dict):  # a table on disk unmarshals one row at a time
            yield from super()._split_rows()
            return
        self.complete_rows()
        rows, deferred_fields = self.rows.copy(), {}
        for name, entry in self.rows.items():
            if entry["header"]:
                rows[name] = {field: value for field, value in entry.items() if field in CORE_FIELDS}
                deferred_fields[name] = {field: value for field, value in entry.items() if field not in CORE_FIELDS}
        yield rows | {DEFERRED_KEY: marshal.dumps(deferred_fields)}
