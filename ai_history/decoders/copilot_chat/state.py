"""A session's stored state, read from a document or replayed from a mutation log."""

from pathlib import Path
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    DATABASE_SUFFIXES,
    Database,
    Record,
    get_dict,
    get_list,
    get_records,
    get_str,
    omit_keys,
    open_database,
    read_json,
    read_jsonl,
    read_vscode_item,
)

SET, PUSH = 1, 2  # 0 replaces the whole state, and 3 deletes
UNSENT_INPUT_KEYS = ("inputState", "pendingRequests")
MAX_LOST_REQUESTS = 1000
MUTATION_KEYS = {"kind", "k", "v", "i"}


class SessionState(NamedTuple):
    session: Record
    requests: list[tuple[Any, bool]]  # (request, is_active)
    unparsed_entries: list[Record]
    is_first_line_missing: bool = False
    log_fields: Record | None = None  # of log entries, other than `MUTATION_KEYS`


def read_state(path: Path, session_id: str) -> SessionState:
    if path.suffix == ".jsonl":
        return _replay_log(path)
    if path.name.endswith(DATABASE_SUFFIXES):
        with open_database(path) as database:
            return create_state(read_database_sessions(database)[session_id])
    return create_state(get_dict(read_json(path)) if path.stat().st_size else {})


def create_state(session: Record) -> SessionState:
    return SessionState(session, [(request, True) for request in get_list(session, "requests")], [])


def read_database_sessions(database: Database) -> dict[str, Record]:
    sessions = get_records(read_vscode_item(database, "interactive.sessions"))
    return {session_id: session for session in sessions if (session_id := get_str(session, "sessionId"))}


def _replay_log(path: Path) -> SessionState:
    """Replay the log at `path`, keeping requests that an edit, retry or checkpoint later removed."""
    session: Record = {"requests": []}
    all_requests: dict[object, Any] = {}
    unparsed_entries: list[Record] = []
    log_fields: Record = {}
    has_gap, is_first_line_missing = True, False
    for index, entry in enumerate(read_jsonl(path)):
        is_first_line_missing |= index == 0 and entry.get("kind") != 0
        try:
            match entry:
                case {"kind": 0, "v": dict(session)}:
                    has_gap, added_requests = False, get_list(session, "requests")
                case {"k": [key, *_]} if key in UNSENT_INPUT_KEYS:
                    continue
                case {"kind": 1 | 2 | 3, "k": [_, *_] as keys}:
                    added_requests = _add_placeholder_requests(session, keys) if has_gap else []
                    _apply_mutation(session, entry)
                    if keys[0] == "requests" and len(keys) <= 2:
                        added_requests += get_list(entry, "v") or get_records([entry.get("v")])
                case _:
                    raise ValueError("not a mutation")
            log_fields |= omit_keys(entry, MUTATION_KEYS)
            all_requests.update((_get_request_key(request), request) for request in added_requests)
        except (LookupError, TypeError, AttributeError, ValueError):
            has_gap = True
            unparsed_entries.append(entry)
    active_requests = {_get_request_key(request): request for request in get_list(session, "requests")}
    return SessionState(
        session,
        [(request, key in active_requests) for key, request in (all_requests | active_requests).items()],
        unparsed_entries,
        is_first_line_missing,
        log_fields,
    )


def _get_request_key(request: Any) -> object:
    return get_str(request, "requestId") or id(request)


def _add_placeholder_requests(session: Record, keys: list[Any]) -> list[Any]:
    """Append empty requests for those on a corrupt line, so that the indexes in later mutations are valid."""
    match keys:
        case ["requests", int(index), _, *_] if 0 <= index - len(session["requests"]) < MAX_LOST_REQUESTS:
            placeholders: list[Any] = [{} for _ in range(index + 1 - len(session["requests"]))]
            session["requests"] += placeholders
            return placeholders
    return []


def _apply_mutation(session: Record, entry: Record) -> None:
    *parent_keys, last_key = entry["k"]
    container: Any = session
    for key in parent_keys:
        container = container[key]
    if entry["kind"] == PUSH:
        if isinstance(container, dict) and container.get(last_key) is None:
            container[last_key] = []
        if entry.get("i") is not None:
            del container[last_key][entry["i"] :]
        container[last_key].extend(get_list(entry, "v"))
    elif entry["kind"] == SET and "v" in entry:
        container[last_key] = entry["v"]
    elif isinstance(container, dict):
        container.pop(last_key, None)
    else:
        container[last_key] = None
