"""Discovery of threads in both schema generations, and of the sessions of other agents that they mirror."""

from collections import defaultdict
from collections.abc import Collection, Iterator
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
    get_dict,
    get_str,
    open_database,
    parse_embedded_json,
)
from ai_history.decoders.t3code import tables

PLACEHOLDER_TITLE = "New thread"
AGENTS_BY_PROVIDER = {"codex": "codex", "claude": "claude_code", "opencode": "opencode", "cursor": "cursor_cli"}


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths_by_directory: defaultdict[Path, list[Path]] = defaultdict(list)
    for pattern in ("userdata/state.sqlite", "userdata/statev2.sqlite", "dev/state.sqlite", "dev/statev2.sqlite"):
        for path in context.find_files(pattern):
            paths_by_directory[path.parent].append(path)
    local_session_ids: dict[str, Collection[str]] = {}

    def find_mirrored_sessions(thread: Record) -> dict[str, str]:
        for agent in {agent for _, agent, _ in thread["provider_sessions"] if agent} - local_session_ids.keys():
            local_session_ids[agent] = context.get_session_ids(agent)
        return {
            link: thread_id
            for link, agent, thread_id in thread["provider_sessions"]
            if thread_id in local_session_ids.get(agent, ())
        }

    for paths in paths_by_directory.values():
        v1_threads: dict[str, Record] = {}
        v2_threads: dict[str, Record] = {}
        for path in paths:
            with catch_errors(path):
                v1_listing, v2_listing = (
                    _add_database_path(threads, path) for threads in context.read_cached(path, _list_threads)
                )
                v1_threads = v1_listing | v1_threads  # the upgrade's copy of the first generation loses its tool calls
                v2_threads |= v2_listing
        all_threads = v1_threads | v2_threads
        for thread_id, thread in all_threads.items():
            if thread["deleted"]:
                continue
            layouts = {
                name: candidates[thread_id]
                for name, candidates in (("v1", v1_threads), ("v2", v2_threads))
                if thread_id in candidates
            }
            # A provider's own subagent is stored with the session that started it.
            host_thread = all_threads.get(thread["parent"]) if thread["is_provider_subagent"] else None
            mirrors = {
                name: find_mirrored_sessions(part) or (find_mirrored_sessions(host_thread) if host_thread else {})
                for name, part in layouts.items()
            }
            metadata: Record = {key: thread[key] for key in ("title", "branch", "started")} | {"v1": None, "v2": None}
            for name, part in layouts.items():
                is_fully_mirrored = bool(mirrors[name]) and (
                    len(mirrors[name]) == len(part["provider_sessions"]) or bool(host_thread)
                )
                metadata[name] = {key: part[key] for key in ("path", "model")}
                metadata[name] |= {"mirrored": sorted(mirrors[name]), "whollyMirrored": is_fully_mirrored}
            metadata["origin"] = next(
                (thread_id for candidates in mirrors.values() for thread_id in candidates.values()), thread["fork"]
            )
            yield Source(
                thread_id,
                Path(thread["path"]),
                thread["worktree"] or thread["root"],
                parent_id=thread["parent"],
                fingerprint=" ".join(part["fingerprint"] for part in layouts.values()),
                shares_path=True,
                metadata=metadata,
                project_hint=ProjectHint(thread["root"] if thread["worktree"] else None),
            )


def _add_database_path(threads: dict[str, Record], path: Path) -> dict[str, Record]:
    return {thread_id: {**thread, "path": str(path)} for thread_id, thread in threads.items()}


def _list_threads(path: Path) -> list[dict[str, Record]]:
    """Return the V1 threads and the V2 threads of the database at `path`, each by id."""
    with open_database(path) as database:
        projects = {row.get("project_id"): row for row in tables.fetch_all_rows(database, tables.PROJECTS)}
        v1_threads = _read_threads(database, tables.THREADS, projects)
        v2_threads = _read_threads(database, tables.V2_THREADS, projects)
        _update_fingerprints(database, v1_threads, (tables.MESSAGES, tables.ACTIVITIES, tables.PLANS, tables.TURNS))
        _update_fingerprints(database, v2_threads, (tables.V2_ITEMS, tables.V2_RUNS, tables.V2_PROVIDER_TURNS))
        for row in tables.fetch_all_rows(database, tables.RUNTIME):
            cursor, agent = (
                parse_embedded_json(row.get("resume_cursor_json")),
                _get_agent_name(get_str(row, "provider_name")),
            )
            key = {"codex": "threadId", "claude_code": "resume"}.get(agent, "sessionId")
            _add_provider_session(v1_threads, row, ["", agent, get_str(cursor, key)])
        for row in tables.fetch_all_rows(database, tables.V2_PROVIDER_THREADS):
            native = get_dict(parse_embedded_json(row.get("payload_json")), "nativeThreadRef")
            agent = _get_agent_name(get_str(native, "driver") or get_str(row, "provider"))
            _add_provider_session(
                v2_threads, row, [get_str(row, "provider_thread_id"), agent, get_str(native, "nativeId")]
            )
    return [v1_threads, v2_threads]


def _read_threads(database: Database, table: str, projects: dict[Any, Row]) -> dict[str, Record]:
    rows = (row for row in tables.fetch_all_rows(database, table) if get_str(row, "thread_id"))
    return {row["thread_id"]: _parse_thread(row, projects.get(row.get("project_id"), {})) for row in rows}


def _parse_thread(row: Row, project: Row) -> Record:
    payload = parse_embedded_json(row.get("payload_json"))
    selection = get_dict(payload, "modelSelection") or parse_embedded_json(row.get("model_selection_json"))
    related_id, relation = (get_str(payload, "lineage", key) for key in ("parentThreadId", "relationshipToParent"))
    return {
        "title": "" if row.get("title") == PLACEHOLDER_TITLE else get_str(row, "title"),
        "root": get_str(project, "workspace_root"),
        "worktree": get_str(row, "worktree_path") or get_str(payload, "worktreePath"),
        "branch": get_str(row, "branch") or get_str(payload, "branch"),
        "model": get_str(selection, "model") or get_str(row, "model"),
        "started": get_str(row, "created_at"),
        "deleted": bool(row.get("deleted_at") or project.get("deleted_at")),
        "parent": related_id if relation == "subagent" else "",
        "fork": related_id if relation == "fork" else "",
        "is_provider_subagent": get_str(payload, "creationSource") == "provider",
        "provider_sessions": [],
        "fingerprint": compute_digest(row),
    }


def _update_fingerprints(database: Database, threads: dict[str, Record], table_names: tuple[str, ...]) -> None:
    for row in (row for name in table_names for row in tables.fetch_last_rows(database, name)):
        if thread := threads.get(get_str(row, "thread_id")):
            thread["fingerprint"] = compute_digest((thread["fingerprint"], row))


def _add_provider_session(threads: dict[str, Record], row: Row, native: list[str]) -> None:
    if native[-1] and (thread := threads.get(get_str(row, "thread_id"))):
        thread["provider_sessions"].append(native)


def _get_agent_name(provider: str) -> str:
    return next((agent for name, agent in AGENTS_BY_PROVIDER.items() if provider.lower().startswith(name)), "")
