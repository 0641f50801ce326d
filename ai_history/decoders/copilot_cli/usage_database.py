"""The per-request token counts in `session-store.db`, which may be the only ones of an unfinished session."""

from pathlib import Path

from ai_history.decoders.base import Record, catch_errors, open_database

FILENAME = "session-store.db"
TABLE = "assistant_usage_events"


def count_usage_rows(path: Path) -> dict[str, int]:
    """Return session id -> number of usage rows. The table is append-only, so the count detects changes."""
    with open_database(path) as database:
        if TABLE not in database.table_names:
            return {}
        rows = database.fetch_rows(f"SELECT session_id, count(*) AS row_count FROM {TABLE} GROUP BY session_id")
    return {str(row["session_id"]): row["row_count"] for row in rows}


def fetch_usage_rows(path: Path, session_id: str) -> list[Record]:
    with catch_errors(path, is_data_loss=False), open_database(path) as database:
        return database.fetch_rows(f"SELECT * FROM {TABLE} WHERE session_id = ? ORDER BY rowid", session_id)
    return []
