"""Loading of one session from the database or from a file."""

from pathlib import Path
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Record,
    Row,
    assume_utc,
    get_dict,
    get_nested,
    get_str,
    normalize_timestamp,
    omit_keys,
    open_database,
    parse_embedded_json,
    read_jsonl,
)
from ai_history.decoders.goose.discovery import format_session_id

RENAMED_COLUMNS = {"message_id", "created_timestamp", "content_json", "metadata_json"}
CARRIED_FORWARD = "carried_forward"  # the ledger row for all usage that predates the ledger


class StoredSession(NamedTuple):
    session: Row
    messages: list[Record]
    """In the JSONL format. A message copied by a fork also has `origin`."""
    ledger: list[Row]
    """The usage of each request. A compaction's usage is stored only here."""


def load_file(path: Path) -> StoredSession:
    records = list(read_jsonl(path))
    has_header = bool(records and records[0] and records[0].keys().isdisjoint(("role", "content")))
    return StoredSession(records.pop(0) if has_header else {}, records, [])


def load_database(path: Path, native_id: str) -> StoredSession:
    with open_database(path) as database:
        sessions = (
            database.fetch_rows("SELECT * FROM sessions WHERE id = ?", native_id)
            if "sessions" in database.table_names
            else []
        )
        session = get_dict(sessions, 0)
        rows = database.fetch_rows("SELECT * FROM messages WHERE session_id = ? ORDER BY rowid", native_id)
        origins = _find_origins(database, session, rows)
        query = "SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY rowid"
        ledger = (
            database.fetch_rows(query, native_id) if "session_id" in database.get_column_names("usage_ledger") else []
        )
    messages = [_parse_message(row, origins.get(row.get("id"))) for row in rows]
    return StoredSession(session, messages, [row for row in ledger if row.get("cost_source") != CARRIED_FORWARD])


def _parse_message(row: Row, origin_id: str | None) -> Record:
    content = parse_embedded_json(row.get("content_json"))
    if not isinstance(content, list):
        return CorruptRecord(str(row.get("content_json")), f"message {row.get('id')}", "not a list of blocks")
    return {
        **omit_keys(row, RENAMED_COLUMNS),
        "id": row.get("message_id"),
        "role": row.get("role"),
        "created": row.get("created_timestamp"),
        "content": content,
        "metadata": parse_embedded_json(row.get("metadata_json")),
        "origin": origin_id,
    }


def _find_origins(database: Database, session: Row, rows: list[Row]) -> dict[Any, str]:
    """Map row ids to the session they were copied from. A fork has no link, but was created after its messages."""
    first_timestamp = normalize_timestamp(get_nested(rows, 0, "created_timestamp"))
    if not get_str(rows, 0, "message_id") or not "" < first_timestamp < normalize_timestamp(
        assume_utc(session.get("created_at"))
    ):
        return {}
    query = """
        SELECT copy.rowid AS id, original.session_id AS origin, sessions.created_at FROM messages AS copy
        CROSS JOIN messages AS original USING (message_id, created_timestamp)
        CROSS JOIN sessions ON sessions.id = original.session_id
        WHERE copy.session_id = ?1 AND sessions.rowid < (SELECT rowid FROM sessions WHERE id = ?1)
        ORDER BY sessions.rowid DESC"""
    copies = database.fetch_rows(query, session["id"])
    return {
        row["id"]: format_session_id(row["origin"], normalize_timestamp(assume_utc(row["created_at"])))
        for row in copies
    }
