"""Reading of transcript files and their sidecar files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ai_history.decoders.base import (
    Record,
    get_base_name,
    get_dict,
    get_nested,
    get_str,
    omit_keys,
    parse_line,
    parse_record,
    read_jsonl,
    read_lines,
    read_sidecar_json,
)
from ai_history.decoders.openclaw.fields import INDEX_BOOKKEEPING_KEYS
from ai_history.decoders.pi.files import parse_header, read_entries, read_header

COLD_INDEX_KINDS = ("header", "identity", "active", "index", "fts")  # derived from the events
CHILD_KEY = "childSessionKey"


def read_transcript(path: Path) -> Iterator[Record]:
    return unwrap_cold_records(read_jsonl(path)) if _is_cold_archive(path) else read_entries(path)


def _is_cold_archive(path: Path) -> bool:
    return path.name.endswith(".jsonl.zst")


def unwrap_cold_records(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the entries in `records`. Cold storage wraps the rows of several tables in one record each."""
    for record in records:
        if record.get("kind") == "event":
            yield parse_record(get_nested(record, "row", "event_json"), f"event {get_nested(record, 'row', 'seq')}")
        elif record.get("kind") not in COLD_INDEX_KINDS:
            yield record


def read_file_header(path: Path) -> Record | None:
    if not _is_cold_archive(path):
        # OpenClaw reads a transcript that lacks its header.
        return read_header(path) or (parse_header(()) if get_nested(next(read_jsonl(path), None), "message") else None)
    session_id = get_str(next(read_jsonl(path), None), "sessionId")
    header = parse_header(read_transcript(path)) or parse_header(())
    return header and {**header, "id": session_id or header["id"]}


def read_spawned_keys(path: Path) -> list[str]:
    marker = CHILD_KEY.encode()
    records = (parse_line(line, 0) for line in read_lines(path) if marker in line)
    return [key for record in unwrap_cold_records(filter(None, records)) if (key := get_spawned_key(record))]


def get_spawned_key(entry: Record) -> str:
    details = get_nested(entry, "message", "details")
    return get_str(details, CHILD_KEY) or get_str(details, "result", "details", CHILD_KEY)


def read_session_list(path: Path) -> list[Record]:
    return [
        {
            "id": get_str(entry, "sessionId"),
            "file": get_base_name(get_str(entry, "sessionFile")),
            "key": key,
            "spawnedBy": get_str(entry, "spawnedBy"),
            "title": get_str(entry, "label") or get_str(entry, "displayName"),
            "stored": {"sessionKey": key, **omit_keys(get_dict(entry), INDEX_BOOKKEEPING_KEYS)},
        }
        for key, entry in get_dict(read_sidecar_json(path)).items()
    ]


def read_trace_key(path: Path) -> str:
    """Return the session key in a trace file, which outlives a deleted session's entry in the session list."""
    return get_str(next(read_jsonl(path), None), "sessionKey")
