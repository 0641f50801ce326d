"""Discovery of conversations. `parent_session_id` links a child, a branch, or a continuation after a compaction."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from ai_history.decoders.base import (
    Database,
    DiscoveryContext,
    Row,
    Source,
    catch_errors,
    compute_digest,
    compute_row_fingerprints,
    get_nested,
    get_number,
    get_str,
    open_database,
    parse_embedded_json,
    read_json,
)

Relation = Literal["child", "branch", "continuation"]
PROFILE_PREFIXES = ("", "profiles/*/")
RESET_REASONS = ("new_session", "session_reset", "session_switch")
DATABASE_LAYOUT = "database"


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    database_ids: set[str] = set()
    cwd_and_parent: dict[str, list[str]] = {}
    for path in _find_in_profiles(context, "state.db"):
        with catch_errors(path):
            for session_id, (cwd, parent, fingerprint, metadata) in context.read_cached(
                path, _list_conversations
            ).items():
                cwd_and_parent[session_id] = [cwd, parent]
                if metadata["sessions"]:
                    database_ids.update(metadata["sessions"])
                    yield Source(
                        session_id,
                        path,
                        cwd,
                        parent,
                        fingerprint=fingerprint,
                        shares_path=True,
                        metadata=metadata,
                        layout=DATABASE_LAYOUT,
                    )
    path_by_session: dict[str, Path] = {}
    for path in _find_in_profiles(context, "sessions/session_*.json"):
        if (session_id := path.stem.removeprefix("session_")) not in database_ids:
            with catch_errors(path):
                directory = context.read_cached(path, _read_snapshot_directory)
                cached = cwd_and_parent.setdefault(session_id, [directory, ""])
                path_by_session[session_id], cwd_and_parent[session_id] = path, [cached[0] or directory, cached[1]]
    # A transcript takes precedence over a snapshot: it has timestamps and survives compaction.
    path_by_session |= {
        path.stem: path for path in _find_in_profiles(context, "sessions/*.jsonl") if path.stem not in database_ids
    }
    for session_id, path in path_by_session.items():
        cwd, parent = cwd_and_parent.get(session_id, ("", ""))
        yield Source(session_id, path, cwd, parent)


def _find_in_profiles(context: DiscoveryContext, pattern: str) -> list[Path]:
    return list(dict.fromkeys(path for prefix in PROFILE_PREFIXES for path in context.find_files(prefix + pattern)))


def _read_snapshot_directory(path: Path) -> str:
    return _get_working_directory(read_json(path))


def _get_working_directory(session: Any) -> str:
    if cwd := get_str(session, "cwd"):
        return cwd
    match = re.search(r"(?m)^Current working directory: (.*\S)", get_str(session, "system_prompt"))
    return match[1] if match else ""


def _list_conversations(path: Path) -> dict[str, list[Any]]:
    """Map the id of each conversation's first session to [cwd, parent id, fingerprint, source metadata]."""
    with open_database(path) as database:
        message_fingerprints = compute_row_fingerprints(database, "messages", "active", "compacted")
        sessions: dict[str, Row] = {session_id: {} for session_id in message_fingerprints}
        for row in database.iter_rows("SELECT * FROM sessions") if "sessions" in database.table_names else ():
            sessions[get_str(row, "id")] = {**row, "cwd": _get_working_directory(row), "system_prompt": None}
        usage_fingerprints = compute_row_fingerprints(database, "session_model_usage", "api_call_count")
        ordered_ids = sorted(sessions, key=lambda session_id: get_number(sessions[session_id].get("started_at")))
        relations = {
            session_id: _classify_relation(database, sessions[session_id], sessions) for session_id in ordered_ids
        }
    conversation_ids: dict[str, str] = {}
    members: defaultdict[str, list[str]] = defaultdict(list)
    for session_id in ordered_ids:
        parent_id = get_str(sessions[session_id], "parent_session_id")
        sessions[session_id]["cwd"] = sessions[session_id].get("cwd") or get_str(sessions, parent_id, "cwd")
        conversation_ids[session_id] = (
            conversation_ids.get(parent_id, session_id) if relations[session_id] == "continuation" else session_id
        )
        members[conversation_ids[session_id]].append(session_id)
    listing = {}
    for session_id, chain in members.items():
        linked_id = get_str(sessions[session_id], "parent_session_id")
        metadata: dict[str, Any] = {"sessions": [member for member in chain if member in message_fingerprints]}
        if relations[session_id] == "branch":
            metadata |= {"origin": conversation_ids.get(linked_id, linked_id), "copied": linked_id}
        parent_id = conversation_ids.get(linked_id, linked_id) if relations[session_id] == "child" else ""
        fingerprint = compute_digest(
            [(sessions[member], message_fingerprints.get(member), usage_fingerprints.get(member)) for member in chain]
        )
        listing[session_id] = [sessions[session_id]["cwd"], parent_id, fingerprint, metadata]
    return listing


def _classify_relation(database: Database, row: Row, sessions: dict[str, Row]) -> Relation | None:
    linked_id, config = get_str(row, "parent_session_id"), parse_embedded_json(row.get("model_config"))
    if not linked_id or linked_id == row.get("id"):
        return None
    parent = sessions.get(linked_id, {})
    follows_parent = bool(parent.get("ended_at")) and get_number(row.get("started_at")) >= get_number(
        parent["ended_at"]
    )
    end_reason = parent.get("end_reason") if follows_parent else None
    # A continuation copies its predecessor's `model_config`, including these markers.
    if end_reason == "compression" and linked_id not in (
        get_nested(config, "_delegate_from"),
        get_nested(config, "_branched_from"),
    ):
        return "continuation"
    if get_nested(config, "_delegate_from") or row.get("source") == "subagent":
        return "child"
    if get_nested(config, "_branched_from") or end_reason == "branched":
        return "branch"
    if end_reason in RESET_REASONS:
        return None
    # Resuming the parent clears `end_reason`, but a child never starts with its parent's first prompt.
    query = "SELECT content FROM messages WHERE rowid = (SELECT min(rowid) FROM messages WHERE session_id = ?)"
    first_message = database.fetch_value(query, row.get("id"))
    return "branch" if first_message and first_message == database.fetch_value(query, linked_id) else "child"
