"""Discovery of sessions in databases and file trees. Migrations keep their input, so the newest copy is used."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Database,
    DiscoveryContext,
    ProjectHint,
    Record,
    Row,
    Source,
    catch_errors,
    compute_digest,
    compute_row_fingerprints,
    get_file_fingerprint,
    get_relative_path,
    get_str,
    normalize_path,
    open_database,
    read_sidecar_json,
)
from ai_history.decoders.opencode.tree import SESSION_FILE_PATTERNS, locate_session_tree

DATABASE, TREE = "database", "tree"
DATABASE_VARIABLES = {"opencode": "OPENCODE_DB", "kilo_cli": "KILO_DB", "mimocode": "MIMOCODE_DB"}
DATABASE_PATTERNS = {"mimocode": ("mimocode*.db",), "icodemate": ("icodemate*.db",)}
DEFAULT_DATABASE_PATTERNS = ("opencode*.db", "kilo*.db")
AGENTS_BY_IMPORT_SOURCE = {"cc": "claude_code", "codex": "codex", "opencode": "opencode"}
UUID_LENGTH = 36
SESSION_TABLES = ("session", "session_v2")
CONTENT_TABLES = ("message", "session_message", "part", "session_part", "session_inbox")
SESSION_COLUMNS = ("title", "revert", "fork_session_id", "path", "time_created", "time_updated")


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    directories = [root for root in context.roots if root.is_dir()]
    session_ids: set[str] = set()
    for path in _find_databases(context, directories):
        metadata = _build_metadata(context, list(dict.fromkeys(map(str, (path.parent, *directories)))))
        with catch_errors(path):
            listing = context.read_cached(path, _list_database)
            mirrored_ids = _find_mirrored_imports(context, path) if context.agent == "mimocode" else {}
            for session_id, (cwd, parent_id, worktree, fingerprint) in listing.items():
                session_ids.add(session_id)
                repository = _exclude_home(context, worktree)
                yield Source(
                    session_id,
                    path,
                    cwd,
                    parent_id,
                    fingerprint=fingerprint,
                    shares_path=True,
                    metadata=metadata | {"mirrored_id": mirrored_ids.get(session_id)},
                    project_hint=ProjectHint(repository),
                    layout=DATABASE,
                )
    for path in (path for pattern in SESSION_FILE_PATTERNS for path in context.find_files(pattern)):
        if path.stem not in session_ids:
            with catch_errors(path):
                if source := _create_tree_source(context, path):
                    session_ids.add(source.session_id)
                    yield source


def _find_databases(context: DiscoveryContext, directories: list[Path]) -> list[Path]:
    paths = [
        path
        for pattern in DATABASE_PATTERNS.get(context.agent, DEFAULT_DATABASE_PATTERNS)
        for path in context.find_files(pattern)
    ]
    if configured_name := context.home.environment.get(DATABASE_VARIABLES.get(context.agent, "")):
        candidates = (
            (root / configured_name for root in directories) if not os.path.isabs(configured_name) else context.roots
        )
        paths += filter(Path.is_file, candidates)
    return list({os.path.realpath(path): path for path in paths}.values())


def _list_database(path: Path) -> dict[str, list[Any]]:
    """Return session id -> [cwd, parent id, worktree, fingerprint] for the sessions that have messages."""
    with open_database(path) as database:
        row_fingerprints = [compute_row_fingerprints(database, table, "time_updated") for table in CONTENT_TABLES]
        rows_by_generation = [
            {row.get("id"): row for row in _fetch_all_rows(database, table)} for table in SESSION_TABLES
        ]
        worktrees = {row.get("id"): row.get("worktree") for row in _fetch_all_rows(database, "project")}
        # Newer releases count each session's updates, which also reveals an edit to an old row.
        update_counters = {
            row.get("aggregate_id"): row.get("seq") for row in _fetch_all_rows(database, "event_sequence")
        }
    listing = {}
    for session_id in sorted(set().union(*row_fingerprints)):
        rows = [rows_by_id[session_id] for rows_by_id in rows_by_generation if session_id in rows_by_id]
        row = select_latest_row(rows)
        column_values = [[session_row.get(column) for column in SESSION_COLUMNS] for session_row in rows]
        fingerprint = compute_digest(
            (column_values, [table.get(session_id) for table in row_fingerprints], update_counters.get(session_id))
        )
        cwd, project_id = get_str(row, "directory"), get_str(row, "project_id")
        worktree = _get_verified_worktree(cwd, project_id, get_str(worktrees, project_id))
        listing[session_id] = [cwd, get_str(row, "parent_id"), worktree, fingerprint]
    return listing


def _find_mirrored_imports(context: DiscoveryContext, path: Path) -> dict[str, str]:
    """Return session id -> origin id for the imported sessions at `path` that their original agent still stores."""
    imports = context.read_cached(path, _list_imports)
    stored_ids = {agent: context.get_session_ids(agent) for agent in {agent for _, agent, _ in imports}}
    return {session_id: origin_id for session_id, agent, origin_id in imports if origin_id in stored_ids[agent]}


def _list_imports(path: Path) -> list[list[str]]:
    """Return [session id, agent, origin id] for each session that MiMo Code imported."""
    with open_database(path) as database:
        rows = _fetch_all_rows(database, "external_import")
    imports = []
    for row in rows:
        if agent := AGENTS_BY_IMPORT_SOURCE.get(get_str(row, "source")):
            key = get_str(row, "source_key")  # for Codex, the stem of a rollout's name
            imports.append(
                [get_str(row, "session_id"), agent, key.partition("_")[0][-UUID_LENGTH:] if agent == "codex" else key]
            )
    return imports


def select_latest_row(rows: list[Row]) -> Row:
    """Return the most recently updated of `rows`, a session's rows in the V1 and V2 tables."""
    dated_rows = [row for row in rows if isinstance(row.get("time_updated"), int)]
    return max(dated_rows, key=lambda row: row["time_updated"], default=rows[0] if rows else {})


def _fetch_all_rows(database: Database, table: str) -> list[Row]:
    return database.fetch_rows(f"SELECT * FROM {table}") if table in database.table_names else []


def _get_verified_worktree(cwd: str, project_id: str, worktree: str) -> str | None:
    """Return `worktree` if `cwd` is inside it or is one of OpenCode's worktrees. All clones share one `project_id`."""
    if worktree in ("", "/"):
        return None
    is_verified = get_relative_path(
        normalize_path(cwd), normalize_path(worktree)
    ) or f"/worktree/{project_id}/" in cwd.replace("\\", "/")
    return worktree if is_verified else None


def _exclude_home(context: DiscoveryContext, worktree: str | None) -> str | None:
    """Return `worktree`, or None if it is the home directory, as with a dotfiles repository."""
    return None if worktree and Path(worktree) == context.home.path else worktree


def _create_tree_source(context: DiscoveryContext, path: Path) -> Source | None:
    tree = locate_session_tree(path)
    if not (messages := tree.list_message_files()):
        return None
    files = [str(path), *messages, *(part for message in messages for part in tree.list_part_files(message))]
    cwd, parent_id, worktree = context.read_cached(path, _read_session_file)
    return Source(
        path.stem,
        path,
        cwd,
        parent_id,
        fingerprint=compute_digest(list(map(get_file_fingerprint, files))),
        metadata=_build_metadata(context, [str(tree.data)]),
        project_hint=ProjectHint(_exclude_home(context, _get_verified_worktree(cwd, path.parent.name, worktree))),
        layout=TREE,
    )


def _read_session_file(path: Path) -> list[str]:
    """Return [cwd, parent id, worktree]. Old sessions store their cwd only in assistant messages."""
    tree, session = locate_session_tree(path), read_sidecar_json(path)
    message_cwds = (get_str(read_sidecar_json(Path(file)), "path", "cwd") for file in tree.list_message_files())
    cwd = get_str(session, "directory") or next(filter(None, message_cwds), "")
    project = read_sidecar_json(tree.data / "storage" / "project" / f"{path.parent.name}.json")
    return [cwd, get_str(session, "parentID"), get_str(project, "worktree")]


def _build_metadata(context: DiscoveryContext, data_directories: list[str]) -> Record:
    claude_locations = context.get_store_locations("claude_code") if context.agent == "opencode" else ()
    return {
        "data_directories": data_directories,
        "cost_includes_children": context.agent == "kilo_cli",
        "claude_directories": [
            path for location in claude_locations for path in context.home.resolve_location(location)
        ],
    }
