"""Detects conversation content for which a decoder yields no session, which indicates a changed store format."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ai_history.common.diagnostics import catch_errors, report_diagnostic
from ai_history.decoders.base.accessors import parse_embedded_json
from ai_history.decoders.base.diagnostics import suppress_diagnostics
from ai_history.stores.files import read_bytes
from ai_history.stores.records import read_jsonl
from ai_history.stores.sqlite import DATABASE_SUFFIXES, open_database

if TYPE_CHECKING:
    from ai_history.decoders.base.builder import TranscriptBuilder

ROLE_KEYS = ("role", "type", "kind", "sender", "author", "speaker", "from")
ROLE_PATTERN = r"(?i)(user|human|assistant|ai|model|bot)([_. -]?(message|input|turn))?"
MESSAGE_TABLE_PATTERN = r"(?i)(^|_)(message|bubble|turn|conversation)s?(_v?\d+)?$"
MIN_SIZEABLE_TEXT_LENGTH = 200  # characters of prose in records that have no recognizable role
MAX_PROBED_LINE_COUNT = 200


def report_undecoded_messages(path: Path) -> None:
    message = "contains messages, but no conversation could be decoded; the agent's format may have changed"
    report_diagnostic("undecoded-messages", path, message)


def has_undecoded_messages(builder: "TranscriptBuilder") -> bool:
    """Return whether `builder`, which yielded no session, was given messages or sizeable records that it kept raw.

    Records that the decoder recognized or dropped by name do not count, so an empty chat is not reported.
    """
    records = [turn.detail for turn in builder.turns if turn.event == "unknown"]
    records += builder.list_orphaned_fields()
    prose_length = sum(len(text) for text in _iter_values(records) if isinstance(text, str) and " " in text)
    return prose_length >= MIN_SIZEABLE_TEXT_LENGTH or _contains_message([records, builder.session_metadata])


def probe_for_messages(path: Path) -> bool:
    """Return whether the JSON, JSONL or SQLite file at `path` appears to contain messages, whatever its format."""
    with suppress_diagnostics(), catch_errors(path):  # the decoder reports an unreadable file
        return _probe_file(path)
    return False


def _probe_file(path: Path) -> bool:
    if path.name.endswith(DATABASE_SUFFIXES):
        with open_database(path) as database:
            tables = [
                name.replace('"', '""') for name in database.table_names if re.search(MESSAGE_TABLE_PATTERN, name)
            ]
            return any(database.fetch_value(f'SELECT 1 FROM "{table}" LIMIT 1') for table in tables)
    if ".jsonl" in path.name:
        return _contains_message(list(islice(read_jsonl(path), MAX_PROBED_LINE_COUNT)))
    return path.suffix == ".json" and _contains_message([parse_embedded_json(read_bytes(path))])


def _contains_message(values: Iterable[Any]) -> bool:
    """Return whether an object in `values` has a speaker's role and some text."""
    for value in _iter_values(values):
        if isinstance(value, dict) and any(re.fullmatch(ROLE_PATTERN, str(value.get(key))) for key in ROLE_KEYS):
            fields = [item for key, item in value.items() if key not in ROLE_KEYS]
            if any(isinstance(text, str) and " " in text for text in _iter_values(fields)):
                return True
    return False


def _iter_values(values: Iterable[Any]) -> Iterator[Any]:
    """Yield `values` and all values nested in them, embedded JSON included."""
    pending_values = list(values)
    while pending_values:
        yield (value := parse_embedded_json(pending_values.pop()))
        if isinstance(value, dict | list):
            pending_values += value.values() if isinstance(value, dict) else value
