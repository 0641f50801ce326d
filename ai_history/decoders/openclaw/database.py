"""Reading of an agent's database. Only session and transcript tables are queried; others may contain credentials."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Record,
    Row,
    catch_errors,
    decompress_zstd,
    describe_error,
    get_dict,
    get_str,
    omit_keys,
    open_database,
    parse_embedded_json,
    parse_line,
    parse_record,
)
from ai_history.decoders.openclaw.fields import INDEX_BOOKKEEPING_KEYS
from ai_history.decoders.openclaw.files import get_spawned_key, unwrap_cold_records
from ai_history.decoders.pi.files import parse_header

EVENT_TABLE = "transcript_events"
ARCHIVE_TABLE = "session_transcript_archives"
COLD_TABLE = "session_transcript_cold_archives"
SUBAGENT_MARKER = ":subagent:"
EVENT_COLUMNS = {"session_id", "seq", "event_json", "event_zstd", "event_utf8_bytes", "navigation_json", "created_at"}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
SPAWN_SEARCH_RADIUS = 12  # events before and after a child's start that may contain its spawn result
# A skip scan of the primary key: one lookup per session.
SESSION_IDS_QUERY = f"""WITH RECURSIVE ids(id) AS (SELECT min(session_id) FROM {EVENT_TABLE} UNION ALL
    SELECT (SELECT min(session_id) FROM {EVENT_TABLE} WHERE session_id > id) FROM ids WHERE id IS NOT NULL)
    SELECT id, (SELECT max(seq) FROM {EVENT_TABLE} WHERE session_id = id) AS last FROM ids WHERE id IS NOT NULL"""


def read_index(path: Path) -> Record:
    """Return the metadata of each session and the list of its copies in the database, without opening archives."""
    with open_database(path) as database:
        windows = _fetch_rows_by_key(database, "session_windows", "session_id")
        nodes = _fetch_rows_by_key(database, "session_nodes", "session_key")
        rewrites = _fetch_rows_by_key(database, "transcript_rewrite_watermarks", "session_id")
        info_by_session = {
            session_id: _build_session_info(session_id, window, nodes.get(get_str(window, "session_key")))
            for session_id, window in windows.items()
        }
        copies = []
        for table, row in _list_archives(database):
            copies.append({"id": row["id"], "table": table, "fingerprint": str(row["generation"]), "header": None})
            info_by_session.setdefault(row["id"], {"key": get_str(row, "session_key")})
        for row in database.fetch_rows(SESSION_IDS_QUERY) if EVENT_TABLE in database.table_names else ():
            session_id = str(row["id"])
            update_times = [
                windows.get(session_id, {}).get(column) for column in ("transcript_updated_at", "updated_at")
            ]
            fingerprint = f"{row['last']} {update_times} {get_str(rewrites.get(session_id), 'generation')}"
            first_rows = database.fetch_rows(
                f"SELECT * FROM {EVENT_TABLE} WHERE session_id = ? ORDER BY seq LIMIT 1", session_id
            )
            copies.append(
                {
                    "id": session_id,
                    "table": EVENT_TABLE,
                    "fingerprint": fingerprint,
                    "header": parse_header(map(_parse_event, first_rows)),
                }
            )
    return {"info": info_by_session, "copies": copies}


def _fetch_rows_by_key(database: Database, table: str, key: str) -> dict[str, Row]:
    rows = database.fetch_rows(f"SELECT * FROM {table}") if table in database.table_names else ()
    return {get_str(row, key): row for row in rows}


def _build_session_info(session_id: str, window: Row, node: Row | None) -> Record:
    current_node = node if get_str(node, "current_session_id") == session_id else None
    stored_fields = {column: value for column, value in window.items() if not isinstance(value, bytes)}
    stored_fields |= get_dict(parse_embedded_json(get_str(current_node, "entry_json")))
    return {
        "stored": omit_keys(stored_fields, INDEX_BOOKKEEPING_KEYS),
        "key": get_str(window, "session_key"),
        "spawnedBy": get_str(window, "spawned_by") or get_str(node, "spawned_by"),
        "title": get_str(current_node, "label")
        or get_str(current_node, "display_name")
        or get_str(window, "display_name"),
        "origin": get_str(current_node, "fork_source_session_id"),
    }


def _list_archives(database: Database) -> list[tuple[str, Row]]:
    archives = []
    for table, condition in ((ARCHIVE_TABLE, "1"), (COLD_TABLE, "storage = 'sqlite'")):
        if table in database.table_names:
            key = ", session_key" if "session_key" in database.get_column_names(table) else ""
            query = (
                f"SELECT CAST(session_id AS TEXT) AS id, {_get_generation_column(database, table)} AS generation{key}"
            )
            archives += [
                (table, row) for row in database.fetch_rows(f"{query} FROM {table} WHERE {condition} ORDER BY rowid")
            ]
    return archives


def _get_generation_column(database: Database, table: str) -> str:
    return "generation" if "generation" in database.get_column_names(table) else "CAST(rowid AS TEXT)"


def format_archive_key(session_id: str, generation: object) -> str:
    """Return the cache key of an archive, which is immutable."""
    return f"{session_id} {generation}"


def read_archive_headers(path: Path, previous_result: dict[str, Record | None] | None) -> dict[str, Record | None]:
    """Return the header of each archive. Used for archives that have no file copy, which is cheaper to read."""
    headers, cached_headers = {}, previous_result or {}
    with open_database(path) as database:
        for table, row in _list_archives(database):
            key = format_archive_key(row["id"], row["generation"])
            headers[key] = cached_headers[key] if key in cached_headers else _read_archive_header(database, table, row)
    return headers


def _read_archive_header(database: Database, table: str, row: Row) -> Record | None:
    try:
        return parse_header(_read_archive(database, table, row["id"], row["generation"]))
    except ValueError:
        return None  # decoding reports the error


def read_archived_spawns(path: Path, previous_result: dict[str, str] | None) -> dict[str, str]:
    """Map each archived child's key to its parent id or "". Archiving deletes the link, so events are searched."""
    parents = dict(previous_result or {})
    with catch_errors(path, is_data_loss=False), open_database(path) as database:
        children = [
            (table, row) for table, row in _list_archives(database) if SUBAGENT_MARKER in get_str(row, "session_key")
        ]
        new_children = [(table, row) for table, row in children if row["session_key"] not in parents]
        time_ranges = [
            (_fetch_event_time(database, row["id"], 0), _fetch_event_time(database, row["id"], row["last"]), row)
            for row in (database.fetch_rows(SESSION_IDS_QUERY) if new_children else ())
        ]
        for table, row in new_children:
            parents.setdefault(key := row["session_key"], "")
            if started_at := get_str(_read_archive_header(database, table, row), "started"):
                timestamp = datetime.fromisoformat(started_at).timestamp() * 1000
                for start_time, end_time, session in time_ranges:
                    if start_time <= timestamp <= end_time + 60_000 and key in _find_spawned_keys(
                        database, session, timestamp
                    ):
                        parents[key] = session["id"]
    return parents


def _fetch_event_time(database: Database, session_id: str, seq: int) -> int:
    query = f"SELECT created_at FROM {EVENT_TABLE} WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT 1"
    return int(database.fetch_value(query, session_id, seq) or 0)


def _find_spawned_keys(database: Database, session: Row, timestamp: float) -> set[str]:
    seq = bisect_left(
        range(session["last"]), timestamp, key=lambda seq: _fetch_event_time(database, session["id"], seq)
    )
    query = f"SELECT * FROM {EVENT_TABLE} WHERE session_id = ? AND seq BETWEEN ? AND ?"
    rows = database.fetch_rows(query, session["id"], seq - SPAWN_SEARCH_RADIUS, seq + SPAWN_SEARCH_RADIUS)
    return {get_spawned_key(_parse_event(row)) for row in rows}


def read_database_entries(path: Path, table: str, session_id: str, fingerprint: str | None) -> list[Record]:
    with open_database(path) as database:
        if table != EVENT_TABLE:
            return list(_read_archive(database, table, session_id, fingerprint))
        return [
            _parse_event(row)
            for row in database.fetch_rows(f"SELECT * FROM {EVENT_TABLE} WHERE session_id = ? ORDER BY seq", session_id)
        ]


def _parse_event(row: Row) -> Record:
    location, content = f"event {row['seq']}", row.get("event_json")
    if content is None and isinstance(compressed := row.get("event_zstd"), bytes):
        try:
            content = decompress_zstd(compressed)
        except ValueError as error:
            return CorruptRecord(get_str(row, "navigation_json") or compressed.hex(), location, describe_error(error))
    entry = parse_record(content, location)
    if other_columns := omit_keys(row, EVENT_COLUMNS):
        entry["row"] = {column: value for column, value in other_columns.items() if not isinstance(value, bytes)}
    return entry


def _read_archive(database: Database, table: str, session_id: str, generation: str | None) -> Iterator[Record]:
    column = _get_generation_column(database, table)
    query = f"SELECT CAST(archive_blob AS BLOB) FROM {table} WHERE session_id = ? AND {column} = ?"
    blob = database.fetch_value(query, session_id, generation) or b""
    lines = io.BytesIO(decompress_zstd(blob) if blob.startswith(ZSTD_MAGIC) else blob)
    records = (parse_line(line, number) for number, line in enumerate(lines, 1))
    return unwrap_cold_records(record for record in records if record is not None)
