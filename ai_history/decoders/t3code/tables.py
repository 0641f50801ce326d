"""Queries on the projection tables. A table is absent until its migration has run."""

from ai_history.decoders.base import Database, Row

PROJECTS, THREADS, RUNTIME = "projection_projects", "projection_threads", "provider_session_runtime"
MESSAGES, ACTIVITIES = "projection_thread_messages", "projection_thread_activities"
PLANS, TURNS = "projection_thread_proposed_plans", "projection_turns"

V2_PREFIX = "orchestration_v2_projection_"
V2_THREADS, V2_ITEMS, V2_RUNS = f"{V2_PREFIX}threads", f"{V2_PREFIX}turn_items", f"{V2_PREFIX}runs"
V2_PROVIDER_THREADS, V2_PROVIDER_TURNS = f"{V2_PREFIX}provider_threads", f"{V2_PREFIX}provider_turns"


def fetch_all_rows(database: Database, table: str) -> list[Row]:
    return database.fetch_rows(f"SELECT * FROM {table} ORDER BY rowid") if table in database.table_names else []


def fetch_thread_rows(database: Database, table: str, thread_id: str) -> list[Row]:
    if table not in database.table_names:
        return []
    return database.fetch_rows(f"SELECT * FROM {table} WHERE thread_id = ? ORDER BY rowid", thread_id)


def fetch_last_rows(database: Database, table: str) -> list[Row]:
    """Return each thread's last row in `table` with its `row_count`, using only the index on `thread_id`."""
    if table not in database.table_names:
        return []
    subquery = f"SELECT count(*) AS row_count, max(rowid) AS newest FROM {table} GROUP BY thread_id"
    return database.fetch_rows(f"SELECT * FROM ({subquery}) JOIN {table} ON {table}.rowid = newest")
