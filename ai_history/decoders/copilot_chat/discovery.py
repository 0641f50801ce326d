"""Discovery of sessions, the newest copy of each, and its working directory."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    compute_digest,
    find_paths,
    get_dict,
    get_nested,
    get_str,
    get_uri_location,
    normalize_timestamp,
    open_database,
    read_vscode_item,
    read_workspace_directory,
)
from ai_history.decoders.copilot_chat.state import SessionState, create_state, read_database_sessions, read_state

TRANSFERRED_SESSIONS = "globalStorage/transferredChatSessions"
SESSION_DIRECTORIES = ("workspaceStorage/*/chatSessions", "globalStorage/emptyWindowChatSessions")
STATE_DATABASES = ("workspaceStorage/*/state.vscdb", "globalStorage/state.vscdb")
EVENT_LOGS = "workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl"
SESSION_STORE = "globalStorage/github.copilot-chat/session-store.db"
WORKSPACE_FILES = ("workspace.json", "meta.json")
EMPTY_HEADER: Record = {"id": "", "newest": "", "cwd": None}


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    copies: defaultdict[str, list[Source]] = defaultdict(list)
    for path in _find_session_files(context):
        is_named_by_id = path.parent.name in ("chatSessions", "emptyWindowChatSessions")
        session_id = path.stem if is_named_by_id else _load_header(context, path)["id"] or path.stem
        copies[session_id].append(Source(session_id, path))
    titles: dict[str, str] = {}
    for path in (path for pattern in STATE_DATABASES for path in context.find_files(pattern)):
        with catch_errors(path, is_data_loss=False):  # most hold no chat at all
            index = context.read_cached(path, _index_state)
            titles |= index["titles"]
            for session_id, header in index["sessions"].items():
                copies[session_id].append(
                    Source(session_id, path, fingerprint=header["version"], shares_path=True, metadata=header)
                )
    logs = {path.stem: path for path in context.find_files(EVENT_LOGS)}
    store_rows: dict[str, Record] = {}
    for path in context.find_files(SESSION_STORE):
        with catch_errors(path, is_data_loss=False):
            store_rows |= {
                session_id: {**row, "store": str(path)}
                for session_id, row in context.read_cached(path, _index_store).items()
            }

    sources = [_select_newest_copy(context, session_copies) for session_copies in copies.values()]
    if deleted_ids := sorted((logs.keys() | store_rows.keys()) - copies.keys()):
        cli_session_ids = context.get_session_ids("copilot_cli")
        for session_id in (session_id for session_id in deleted_ids if session_id not in cli_session_ids):
            path, fingerprint = (
                (logs[session_id], None) if session_id in logs else (Path(store_rows[session_id]["store"]), "")
            )
            sources.append(Source(session_id, path, fingerprint=fingerprint, shares_path=True, is_partial=True))
    sources = [
        source._replace(cwd=_resolve_directory(context, source) or get_nested(store_rows, source.session_id, "cwd"))
        for source in sources
    ]
    for source in _infer_sibling_directories(sources):
        files = (logs[source.session_id],) if source.session_id in logs else ()
        yield source._replace(
            related_files=files,
            metadata={"title": titles.get(source.session_id), **store_rows.get(source.session_id, {})},
        )


def _find_session_files(context: DiscoveryContext) -> Iterator[Path]:
    paths = [path for directory in SESSION_DIRECTORIES for path in context.find_files(f"{directory}/*.json*")]
    paths += (
        path for directory in context.find_files(TRANSFERRED_SESSIONS) for path in find_paths(directory, "**/*.json*")
    )
    return (path for path in paths if path.suffix in (".json", ".jsonl") and path.name not in WORKSPACE_FILES)


def _select_newest_copy(context: DiscoveryContext, copies: list[Source]) -> Source:
    """Return the newest of `copies`. Within one directory, a `.jsonl` log supersedes the `.json` document."""
    if len(copies) == 1:
        return copies[0]
    newest = {copy.path: (copy.metadata or _load_header(context, copy.path))["newest"] for copy in copies}
    current = [
        copy for copy in copies if copy.path.suffix != ".json" or not newest.get(copy.path.with_suffix(".jsonl"))
    ]

    def get_rank(copy: Source) -> tuple[str, bool, bool, int]:
        return (
            newest[copy.path],
            bool(_get_workspace_storage(copy.path)),
            not copy.shares_path,
            copy.path.stat().st_mtime_ns,
        )

    return max(current, key=get_rank)


def _get_workspace_storage(path: Path) -> Path | None:
    directory = next((directory for directory in path.parents if directory.parent.name == "workspaceStorage"), None)
    return None if directory is None or directory.name == "no-workspace" else directory


def _resolve_directory(context: DiscoveryContext, source: Source) -> str | None:
    workspace = _get_workspace_storage(source.path)
    if workspace and (directory := context.read_cached(workspace / "workspace.json", read_workspace_directory)):
        return directory
    return None if source.is_partial else get_str(source.metadata or _load_header(context, source.path), "cwd") or None


def _infer_sibling_directories(sources: list[Source]) -> Iterator[Source]:
    """Give a source without `cwd` the directory shared by its workspace's other sessions (for code-server)."""
    directories: defaultdict[Path | None, set[str]] = defaultdict(set)
    if not all(source.cwd for source in sources):
        for source in sources:
            if source.cwd and (workspace := _get_workspace_storage(source.path)):
                directories[workspace].add(source.cwd)
    for source in sources:
        candidates = () if source.cwd else directories[_get_workspace_storage(source.path)]
        yield source._replace(cwd=min(candidates)) if len(candidates) == 1 else source


def _load_header(context: DiscoveryContext, path: Path) -> Record:
    """Return the header of `path`. This reads the whole file, so call it only if names are insufficient."""
    try:
        return context.read_cached(path, _read_header)
    except (OSError, ValueError):
        return EMPTY_HEADER  # decoding will report it


def _read_header(path: Path) -> Record:
    return _build_header(read_state(path, path.stem))


def _build_header(state: SessionState) -> Record:
    requests = [request for request, _ in state.requests]
    roots = (get_str(request, "result", "metadata", "cacheKey").partition(",")[0] for request in requests)
    sort_keys = (f"{normalize_timestamp(get_nested(request, 'timestamp'))} {len(requests):06}" for request in requests)
    cwd = get_uri_location(state.session.get("workingDirectory")) or next(
        (root for root in roots if "://" in root), None
    )
    return {"id": get_str(state.session, "sessionId"), "newest": max(sort_keys, default=""), "cwd": cwd}


def _index_state(path: Path) -> Record:
    with open_database(path) as database:
        sessions = read_database_sessions(database)
        titles = {}
        with catch_errors(path, is_data_loss=False):
            entries = get_dict(read_vscode_item(database, "chat.ChatSessionStore.index"), "entries")
            titles = {session_id: get_str(entry, "title") for session_id, entry in entries.items()}
    headers = {
        session_id: _build_header(create_state(session)) | {"version": compute_digest(session)}
        for session_id, session in sessions.items()
    }
    return {
        "sessions": {session_id: header for session_id, header in headers.items() if header["newest"]},
        "titles": titles,
    }


def _index_store(path: Path) -> dict[str, Record]:
    with open_database(path) as database:
        if not database.table_names >= {"sessions", "turns"}:
            return {}
        query = "SELECT session_id, count(*) AS turns FROM turns GROUP BY session_id"
        counts = {row["session_id"]: row["turns"] for row in database.fetch_rows(query)}
        return {
            session_id: {
                "turns": counts.get(session_id),
                "cwd": get_str(row, "cwd"),
                "branch": get_str(row, "branch"),
                "row": {key: value for key, value in row.items() if not isinstance(value, bytes)},
            }
            for row in database.fetch_rows("SELECT * FROM sessions")
            if (session_id := get_str(row, "id"))
        }
