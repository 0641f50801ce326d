"""Extend the sessions of any agent by repeating their records with new ids and timestamps."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from ai_history.stores.sqlite import DATABASE_SUFFIXES

ID_KEY = r"(?i)id$|^key$|^(?:position|ordinal|seq|sequence|step_index)$"
SESSION_COLUMNS = ("id", "key", "conversation_id")
SECONDS_PER_DAY = 86_400


class RecordRepeater:
    def __init__(self, session_ids: tuple[str, ...], repeat_count: int) -> None:
        self._session_ids = session_ids
        self._repetitions = range(1, repeat_count)

    def extend_file(self, path: Path) -> None:
        """Extend the file at `path`, unless its type is unknown or it does not parse."""
        try:
            if path.name.endswith(DATABASE_SUFFIXES):
                self._extend_database(path)
            elif path.suffix == ".jsonl":
                records = list(map(json.loads, path.read_bytes().splitlines()))
                path.write_text(
                    "".join(f"{format_json(record)}\n" for record in [*records, *self._repeat_records(records[1:])])
                )
            elif path.suffix == ".json":
                path.write_text(format_json(self._extend_document(json.loads(path.read_bytes()))))
            elif path.suffix == ".md":
                text = path.read_text()
                path.write_text(text + text.strip().partition("\n")[2] * len(self._repetitions))
        except ValueError:
            pass

    def _extend_document(self, document: Any) -> Any:
        if records := max(_iter_lists(document), key=lambda records: len(format_json(records)), default=None):
            records += self._repeat_records(records)
        return document

    def _extend_database(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as database, database:
            database.row_factory = sqlite3.Row
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows = [dict(row) for row in database.execute(f'SELECT * FROM "{table}"')]
                records = [row for row in rows if not self._is_session(row)]
                sessions = [
                    {name: self._extend_cell(cell) for name, cell in row.items()} for row in rows if row not in records
                ]
                database.execute(f'DELETE FROM "{table}"')
                for row in (*sessions, *records, *self._repeat_records(records)):
                    placeholders = ",".join("?" * len(row))
                    database.execute(f'INSERT OR IGNORE INTO "{table}" VALUES ({placeholders})', [*row.values()])

    def _is_session(self, row: dict[str, Any]) -> bool:
        return any(str(row.get(column)).endswith(self._session_ids) for column in SESSION_COLUMNS)

    def _extend_cell(self, cell: Any) -> Any:
        return (
            format_json(self._extend_document(json.loads(cell)))
            if isinstance(cell, str) and cell.startswith('{"')
            else cell
        )

    def _repeat_records(self, records: list[Any]) -> list[Any]:
        return [self._shift_value(record, "", repetition) for repetition in self._repetitions for record in records]

    def _shift_value(self, value: Any, key: str, repetition: int) -> Any:
        match value:
            case dict():
                return {key: self._shift_value(item, key, repetition) for key, item in value.items()}
            case list():
                return [self._shift_value(item, key, repetition) for item in value]
            case str() if value.startswith('{"'):
                return format_json(self._shift_value(json.loads(value), key, repetition))
            case str() if re.match(r"20\d\d-\d\d-\d\d", value):
                return f"{date.fromisoformat(value[:10]) + timedelta(repetition)}{value[10:]}"
            case str() if re.search(ID_KEY, key) and value not in self._session_ids:
                return f"{value}-{repetition:05}"
            case int() | float() if 1e9 < value < 1e13:
                return value + repetition * SECONDS_PER_DAY * (1000 if value > 1e11 else 1)
            case int() if re.search(ID_KEY, key):
                return value + repetition * 1000
        return value


def _iter_lists(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _iter_lists(item)


def format_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
