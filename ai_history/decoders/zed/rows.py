"""Access to the `threads` table, whose columns vary between releases."""

from pathlib import Path
from typing import Any

from ai_history.decoders.base import Database, Record, decompress_zstd, get_nested, get_str, open_database, parse_json

HEADER_COLUMNS = ("summary", "updated_at", "created_at", "parent_id", "folder_paths")


def list_threads(path: Path, cached_threads: list[list[Any]] | None) -> list[list[Any]]:
    """Return [id, cwd, parent id, fingerprint, [title, start time]] for each row.

    A row is decompressed only if it has no `folder_paths` and differs from its entry in `cached_threads`.
    """
    cached_headers = {
        (thread_id, fingerprint): (cwd, parent_id) for thread_id, cwd, parent_id, fingerprint, _ in cached_threads or ()
    }
    threads = []
    with open_database(path) as database:
        columns = ", ".join(["id", *sorted(database.get_column_names("threads").intersection(HEADER_COLUMNS))])
        for row in database.fetch_rows(f"SELECT {columns}, length(data) AS size FROM threads"):
            thread_id, fingerprint = str(row["id"]), f"{row.get('updated_at')} {row['size']}"
            cwd, parent_id = get_str(row, "folder_paths").partition("\n")[0], ""
            if not cwd:
                cwd, parent_id = cached_headers.get((thread_id, fingerprint)) or _read_directory_and_parent(
                    database, thread_id
                )
            header = [get_str(row, "summary"), get_str(row, "created_at")]
            threads.append([thread_id, cwd, get_str(row, "parent_id") or parent_id, fingerprint, header])
    return threads


def _read_directory_and_parent(database: Database, thread_id: str) -> tuple[str, str]:
    try:
        _, thread = read_thread(database, thread_id)
    except ValueError:  # reported when the thread is decoded
        return "", ""
    return get_str(get_first_worktree(thread), "worktree_path"), get_str(thread, "subagent_context", "parent_thread_id")


def read_thread(database: Database, thread_id: str) -> tuple[Record, Record]:
    """Return the row `thread_id` and its parsed `data`. Raise ValueError if it is corrupt."""
    rows = database.fetch_rows("SELECT * FROM threads WHERE id = ?", thread_id)
    data = get_nested(rows, 0, "data") or b""
    data = data if isinstance(data, bytes) else str(data).encode()
    thread = parse_json(decompress_zstd(data) if get_nested(rows, 0, "data_type") == "zstd" else data)
    if not isinstance(thread, dict) or not isinstance(thread.get("messages"), list):
        raise ValueError("expected a `messages` list")
    return rows[0], thread


def get_first_worktree(thread: Record) -> Any:
    return get_nested(thread, "initial_project_snapshot", "worktree_snapshots", 0)
