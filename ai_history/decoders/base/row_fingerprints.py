"""Change detection for the sessions of a large database that avoids reading all rows."""

from contextlib import suppress
from operator import itemgetter

from ai_history.common.hashing import compute_digest
from ai_history.stores.sqlite import Database

ROW_BUDGET = 20_000  # rows read per table for the most recently written sessions
NEWEST_ROW_COUNT = 8  # rows read for each other session


def compute_row_fingerprints(database: Database, table: str, *watched_columns: str) -> dict[str, str]:
    """Return a fingerprint for each `session_id` in `table`.

    Inserts and deletes are detected from the index. Updates are detected from `watched_columns`, which are read
    for all rows of recent sessions and for the newest rows of the others.
    """
    import sqlite3

    existing_columns = database.get_column_names(table)
    if "session_id" not in existing_columns:
        return {}
    size_query = f"SELECT session_id, count(*) AS size, max(rowid) AS last FROM {table} GROUP BY session_id"
    groups = database.fetch_rows(size_query)
    if columns := " || ' ' || ".join(f"quote({column})" for column in watched_columns if column in existing_columns):
        newest_query = f"SELECT rowid FROM {table} WHERE session_id = ? ORDER BY rowid DESC LIMIT ?"
        query = f"SELECT group_concat({columns}) FROM {table} WHERE rowid IN ({newest_query})"
        row_count = 0
        for group in sorted(groups, key=itemgetter("last"), reverse=True):
            # Two fixed limits, so that a new session does not change the fingerprints of all others.
            limit = ROW_BUDGET if row_count < ROW_BUDGET else NEWEST_ROW_COUNT
            row_count += group["size"]
            with suppress(sqlite3.DatabaseError):  # a corrupt page is reported when its session is decoded
                group["newest"] = database.fetch_value(query, group["session_id"], limit)
    return {group["session_id"]: compute_digest(group) for group in groups if isinstance(group["session_id"], str)}
