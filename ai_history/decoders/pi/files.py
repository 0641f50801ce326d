"""Reading of a session file's entries, header and file name."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ai_history.decoders.base import (
    CorruptRecord,
    Record,
    get_base_name,
    get_nested,
    get_str,
    normalize_timestamp,
    parse_record,
    read_jsonl,
)

ENTRY_START = r'\{"(?:type|id)": ?"(?!text"|thinking"|toolCall"|image")'
CHILD_MARKER = "kimchi:subagent-session"  # Prime Agent marks a child by `rlmDepth` instead
MAX_SPLIT_ATTEMPTS = 20
HEADER_LINE_COUNT = 3  # a title slot, the header and the first entry


def read_entries(path: Path) -> Iterator[Record]:
    for record in read_jsonl(path):
        if isinstance(record, CorruptRecord):
            yield from _split_concatenated_entries(record)
        else:
            yield record


def _split_concatenated_entries(line: CorruptRecord) -> list[Record]:
    """Split `line` in two if pi appended an entry to a complete or truncated line that had no newline."""
    location = line.reason.partition(":")[0]
    for match in islice(re.compile(ENTRY_START).finditer(line.raw_text, 1), MAX_SPLIT_ATTEMPTS):
        if "timestamp" in (appended_entry := parse_record(line.raw_text[match.start() :], location)):
            return [parse_record(line.raw_text[: match.start()], location), appended_entry]
    return [line]


def read_header(path: Path) -> Record | None:
    return parse_header(read_entries(path), allow_empty=not path.name.endswith((".gz", ".zst")))


def parse_header(records: Iterable[Record], *, allow_empty: bool = False) -> Record | None:
    """Return the header fields in `records`: empty if the header is corrupt, None if this is not a session."""
    first_records = list(islice(records, HEADER_LINE_COUNT))
    header = next(filter(is_header, first_records), None)
    if (
        header is None
        and not any(isinstance(record, CorruptRecord) for record in first_records)
        and (first_records or allow_empty)
    ):
        return None
    return {
        "id": get_str(header, "id"),
        "cwd": get_str(header, "cwd"),
        "started": normalize_timestamp(header and header.get("timestamp")),
        "origin": get_str(header, "parentSession") or get_str(header, "branchedFrom"),
        "child": bool(get_nested(header, "rlmDepth")) or get_nested(first_records, 1, "customType") == CHILD_MARKER,
        "omp": any(map(_is_omp_record, first_records)),
    }


def is_header(record: Record) -> bool:
    return record.get("type") == "session" or record.keys() >= {"id", "cwd", "version"}


def _is_omp_record(record: Record) -> bool:
    match record:
        case {"type": "title" | "session_init"} | {"type": "session", "title": _}:
            return True
    return record.get("type") == "model_change" and "model" in record


def get_stem(name: str) -> str:
    return name.partition(".jsonl")[0]


def has_timestamp_prefix(name: str) -> bool:
    """Return whether `name` has the form `2026-05-01T09-00-00-000Z_<id>`."""
    return name[:4].isdigit() and name[23:25] == "Z_"


def extract_session_id(path_or_id: str) -> str:
    name = get_stem(get_base_name(path_or_id))
    return name[25:] if has_timestamp_prefix(name) else name
