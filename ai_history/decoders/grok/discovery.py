"""Discovery of 1.x and 2.x session directories, and of the links between subagents and their parents."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ai_history.decoders.base import (
    DiscoveryContext,
    Source,
    catch_errors,
    get_str,
    read_lines,
    read_sidecar_json,
    read_sidecar_text,
)

UPDATES, CHAT_HISTORY, SUMMARY = "updates.jsonl", "chat_history.jsonl", "summary.json"
DATABASE, META, USAGE = "session.sqlite", "meta.json", "usage.json"
CHILD_ID_PATTERN = rb'"child_session_id": ?"([\w-]+)"'


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    """Yield a source per session. That of a migrated session has the 1.x log, and the database as a related file."""
    databases = {path.parent.name: path for path in context.find_files(f"agent-host/sessions/*/{DATABASE}")}
    for source in _find_logged_sessions(context):
        database = databases.get(source.session_id)
        if database and source.is_partial:
            continue
        if database := databases.pop(source.session_id, None):
            source = source._replace(
                related_files=(*source.related_files, database, *_list_sidecars(database)),
                metadata={**source.metadata, "database": str(database)},
            )
        yield source
    for session_id, path in databases.items():
        cwd = context.read_cached(path.with_name(META), _read_workspace)
        yield Source(session_id, path, cwd, related_files=_list_sidecars(path), metadata={"database": str(path)})


def _list_sidecars(database: Path) -> tuple[Path, ...]:
    return database.with_name(META), database.with_name(USAGE)


def _find_logged_sessions(context: DiscoveryContext) -> Iterator[Source]:
    logs = {path.parent: path for path in context.find_files(f"sessions/*/*/{UPDATES}")}
    for path in context.find_files(f"sessions/*/*/{CHAT_HISTORY}"):
        with catch_errors(path):
            if path.parent not in logs or not logs[path.parent].stat().st_size:
                logs[path.parent] = path
    headers = {directory: context.read_cached(directory / SUMMARY, _read_header) for directory in logs}
    session_ids = {directory: header["id"] or directory.name for directory, header in headers.items()}
    parent_ids = _find_parent_ids(context, logs, session_ids, headers)
    child_logs: defaultdict[str, list[Path]] = defaultdict(list)
    for directory, session_id in session_ids.items():
        if session_id in parent_ids and logs[directory].name == UPDATES:
            child_logs[parent_ids[session_id]].append(logs[directory])
    for directory, session_id in session_ids.items():
        yield Source(
            session_id,
            logs[directory],
            headers[directory]["cwd"] or _decode_directory_name(directory.parent),
            parent_ids.get(session_id),
            related_files=(directory / SUMMARY, *child_logs[session_id]),
            is_partial=logs[directory].name == CHAT_HISTORY,
        )


def _find_parent_ids(
    context: DiscoveryContext,
    logs: dict[Path, Path],
    session_ids: dict[Path, str],
    headers: dict[Path, dict[str, str]],
) -> dict[str, str]:
    """Return subagent id -> parent id. Logs are searched only for subagents that no `subagents` directory lists."""
    parent_ids = {}
    for path in context.find_files(f"sessions/*/*/subagents/*/{META}"):
        child_id, parent_id = context.read_cached(path, _read_link)
        parent_ids[child_id or path.parent.name] = parent_id or path.parents[2].name
    subagents = {session_ids[directory]: header for directory, header in headers.items() if header["subagent_kind"]}
    if unlinked_ids := subagents.keys() - parent_ids.keys():
        for directory in sorted(logs, key=lambda directory: bool(headers[directory]["origin"])):  # a fork has copies
            with catch_errors(logs[directory], is_data_loss=False):
                for child_id in unlinked_ids.intersection(context.read_cached(logs[directory], _read_child_ids)):
                    parent_ids.setdefault(child_id, session_ids[directory])
    return parent_ids


def _read_header(path: Path) -> dict[str, str]:
    summary = read_sidecar_json(path)
    kind = get_str(summary, "session_kind")
    return {
        "id": get_str(summary, "info", "id"),
        "cwd": get_str(summary, "info", "cwd"),
        "origin": get_str(summary, "parent_session_id"),
        "subagent_kind": kind if kind.startswith("subagent") else "",
    }


def _read_link(path: Path) -> list[str]:
    link = read_sidecar_json(path)
    return [get_str(link, "child_session_id"), get_str(link, "parent_session_id")]


def _read_child_ids(path: Path) -> list[str]:
    matches = (re.search(CHILD_ID_PATTERN, line) for line in read_lines(path) if b'"subagent_spawned"' in line)
    return [match[1].decode() for match in matches if match]


def _read_workspace(path: Path) -> str:
    return get_str(read_sidecar_json(path), "workspacePaths", 0)


def _decode_directory_name(directory: Path) -> str | None:
    """Return the working directory that `directory` stands for: its percent-encoded name, or its `.cwd` file."""
    return unquote(directory.name) if "%" in directory.name else (read_sidecar_text(directory, ".cwd") or "").strip()
