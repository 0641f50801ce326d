"""Discovery of the sessions in the database, and of the files that were not imported into it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Database,
    DiscoveryContext,
    Row,
    Source,
    assume_utc,
    catch_errors,
    compute_digest,
    compute_row_fingerprints,
    get_str,
    normalize_timestamp,
    open_database,
    read_jsonl,
)

CHILD_SESSION_TYPE = "sub_agent"


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    imported_ids: set[str] = set()
    for path in context.find_files("sessions/sessions.db"):
        with catch_errors(path):
            sessions = context.read_cached(path, _list_sessions)
            imported_ids.update(sessions)
            session_ids = {
                native_id: format_session_id(native_id, created_at)
                for native_id, (_, _, created_at, _) in sessions.items()
            }
            for native_id, (cwd, parent_id, _, fingerprint) in sessions.items():
                yield Source(
                    session_ids[native_id],
                    path,
                    cwd,
                    session_ids.get(parent_id, parent_id),
                    fingerprint=fingerprint,
                    shares_path=True,
                    native_id=native_id,
                )
    for path in context.find_files("sessions/*.jsonl"):
        if path.stem not in imported_ids:
            with catch_errors(path):
                yield Source(path.stem, path, context.read_cached(path, _read_working_directory))


def format_session_id(native_id: str, created_at: str) -> str:
    """Append the creation time to `native_id`, a date and a counter that other machines also use."""
    return (
        f"{native_id}-{created_at[11:19].replace(':', '')}"
        if created_at and re.fullmatch(r"\d{8}_\d{1,5}", native_id)
        else native_id
    )


def _read_working_directory(path: Path) -> str:
    return get_str(next(read_jsonl(path), None), "working_dir")


def _list_sessions(path: Path) -> dict[str, list[Any]]:
    """Map the id of each session that has messages to [cwd, parent id, creation time, fingerprint]."""
    with open_database(path) as database:
        message_fingerprints, ledger_fingerprints = (
            compute_row_fingerprints(database, "messages"),
            compute_row_fingerprints(database, "usage_ledger"),
        )
        rows = database.fetch_rows("SELECT * FROM sessions") if "sessions" in database.table_names else []
        sessions = {get_str(row, "id"): row for row in rows}
        parents = _find_legacy_parents(
            database, [sessions[native_id] for native_id in message_fingerprints if native_id in sessions]
        )
    listing = {}
    for native_id, message_fingerprint in message_fingerprints.items():
        row = sessions.get(native_id, {})
        parent_id = (
            get_str(row, "parent_session_id")
            if row.get("session_type", CHILD_SESSION_TYPE) == CHILD_SESSION_TYPE
            else ""
        )
        fingerprint = compute_digest((row, message_fingerprint, ledger_fingerprints.get(native_id)))
        listing[native_id] = [
            get_str(row, "working_dir"),
            parent_id or parents.get(native_id),
            _get_timestamp(row, "created_at"),
            fingerprint,
        ]
    return listing


def _find_legacy_parents(database: Database, sessions: list[Row]) -> dict[str, str]:
    """Map child ids to parent ids in older schemas, which record a child only in its parent's tool result."""
    unlinked_children = [
        row for row in sessions if row.get("session_type") == CHILD_SESSION_TYPE and not row.get("parent_session_id")
    ]
    child_start_times = sorted(_get_timestamp(row, "created_at") for row in unlinked_children)
    query = "SELECT content_json FROM messages WHERE session_id = ? AND instr(content_json, 'subagent_session_id')"
    parents: dict[str, str] = {}
    for row in (
        sorted(sessions, key=lambda row: _get_timestamp(row, "created_at")) if child_start_times else ()
    ):  # originals before forks
        index = bisect_left(child_start_times, _get_timestamp(row, "created_at"))
        if (
            row.get("session_type") != CHILD_SESSION_TYPE
            and index < len(child_start_times)
            and child_start_times[index] <= _get_timestamp(row, "updated_at")
        ):
            for message in database.fetch_rows(query, row["id"]):
                for child_id in re.findall(r'"subagent_session_id":\s*"([^"]+)"', str(message["content_json"])):
                    parents.setdefault(child_id, row["id"])
    return {row["id"]: parents[row["id"]] for row in unlinked_children if row["id"] in parents}


def _get_timestamp(row: Row, column: str) -> str:
    return normalize_timestamp(assume_utc(row.get(column)))
