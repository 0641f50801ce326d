"""Discovery of every copy of each session, in files and databases, and of its parent."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import DiscoveryContext, Record, Source, catch_errors, get_dict, get_str
from ai_history.decoders.openclaw.database import (
    ARCHIVE_TABLE,
    EVENT_TABLE,
    SUBAGENT_MARKER,
    format_archive_key,
    read_archive_headers,
    read_archived_spawns,
    read_index,
)
from ai_history.decoders.openclaw.files import read_file_header, read_session_list, read_spawned_keys, read_trace_key
from ai_history.decoders.pi.files import extract_session_id

NON_TRANSCRIPT_MARKERS = (".trajectory", ".checkpoint.", ".bak", ".lock", ".tmp")
IMPORTED_MARKER = ".jsonl.imported-"


class SessionCopy(NamedTuple):
    path: Path
    header: Record | None
    table: str | None = None
    fingerprint: str | None = None


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    store_index = _StoreIndex(context)
    parent_by_child = store_index.find_parents()
    for session_id, copies in store_index.copies.items():
        header, info = store_index.get_header(session_id), store_index.info_by_session.get(session_id)
        origin_id = get_str(info, "origin") or extract_session_id(get_str(header, "origin"))
        for path, _, table, fingerprint in copies:
            metadata = {
                "title": get_str(info, "title"),
                "origin": origin_id,
                "table": table,
                "stored": get_dict(info, "stored"),
            }
            yield Source(
                session_id,
                path,
                get_str(header, "cwd"),
                parent_by_child.get(session_id),
                fingerprint=fingerprint,
                shares_path=bool(table),
                metadata=metadata,
            )


class _StoreIndex:
    def __init__(self, context: DiscoveryContext) -> None:
        self._context = context
        self.copies: defaultdict[str, list[SessionCopy]] = defaultdict(list)  # the most authoritative last
        self.info_by_session: dict[str, Record] = {}
        self._files: list[tuple[str, Path]] = []
        self._databases: list[Path] = []
        patterns = (
            "sessions/*.jsonl*",
            "sessions/cold/*.jsonl.zst",
            f"session-sqlite-import-archive/*{IMPORTED_MARKER}*",
        )
        matched_paths = {path for pattern in patterns for path in context.find_files(f"agents/*/{pattern}")}
        paths = [path for path in matched_paths if not any(marker in path.name for marker in NON_TRANSCRIPT_MARKERS)]
        paths.sort(key=lambda path: (path.suffix == ".jsonl", path))
        for path in paths:
            if IMPORTED_MARKER not in path.name:
                self._add_file(path)
        for directory in sorted({path.parent for path in paths}):
            self._add_session_list(directory / "sessions.json")
        for path in context.find_files("agents/*/agent/openclaw-agent.sqlite"):
            with catch_errors(path):
                self._add_database(path)
        for path in paths:
            if IMPORTED_MARKER in path.name:
                self._add_file(path, skip_if_known=True)
        self._add_traces({path for path in matched_paths if path.name.endswith(".trajectory.jsonl")})

    def get_header(self, session_id: str) -> Record | None:
        return next((copy.header for copy in reversed(self.copies[session_id]) if get_str(copy.header, "id")), None)

    def _add_file(self, path: Path, *, skip_if_known: bool = False) -> None:
        with catch_errors(path):
            if header := self._context.read_cached(path, read_file_header):
                session_id = header["id"] or extract_session_id(path.name).rpartition(".")[2]
                if not (skip_if_known and session_id in self.copies):
                    self.copies[session_id].append(SessionCopy(path, header))
                    self._files.append((session_id, path))

    def _add_session_list(self, path: Path) -> None:
        if path.is_file():
            # A file may be reused under new ids, and keeps the one in its header.
            id_by_file_name = {file.name: session_id for session_id, file in self._files if file.parent == path.parent}
            for info in self._context.read_cached(path, read_session_list):
                session_id = info["id"] if info["id"] in self.copies else id_by_file_name.get(info["file"], "")
                self.info_by_session[session_id] = info

    def _add_database(self, path: Path) -> None:
        index = self._context.read_cached(path, read_index)
        self._databases.append(path)
        self.info_by_session.update(index["info"])
        for row in index["copies"]:
            session_id, table, fingerprint = row["id"], row["table"], row["fingerprint"]
            header = row["header"] or self.get_header(session_id)
            if not header and table != EVENT_TABLE:
                header = self._context.read_incremental(path, read_archive_headers).get(
                    format_archive_key(session_id, fingerprint)
                )
            if table == ARCHIVE_TABLE:  # its file is a copy
                self.copies[session_id] = [
                    copy for copy in self.copies[session_id] if f".{fingerprint}" not in copy.path.name
                ]
            self.copies[session_id].append(SessionCopy(path, header, table, fingerprint))

    def _add_traces(self, traces: set[Path]) -> None:
        for session_id, path in self._files:
            if (
                session_id not in self.info_by_session
                and (trace := path.parent / f"{session_id}.trajectory.jsonl") in traces
            ):
                with catch_errors(trace, is_data_loss=False):
                    self.info_by_session[session_id] = {"key": self._context.read_cached(trace, read_trace_key)}

    def find_parents(self) -> dict[str, str]:
        """Map child ids to parent ids. A spawn result overrides `spawnedBy`, a key that a reset reassigns."""
        info_by_session = {
            session_id: info for session_id, info in self.info_by_session.items() if session_id in self.copies
        }
        children = {
            session_id: info
            for session_id, info in info_by_session.items()
            if SUBAGENT_MARKER in info["key"] or info.get("spawnedBy")
        }
        parent_by_key: dict[str, str] = {}
        start_by_session = {session_id: get_str(self.get_header(session_id), "started") for session_id in self.copies}
        for session_id, path in sorted(self._files, key=lambda file: start_by_session[file[0]]) if children else ():
            with catch_errors(path, is_data_loss=False):
                for key in self._context.read_cached(path, read_spawned_keys):
                    parent_by_key.setdefault(key, session_id)  # a later fork repeats it
        if any(info["key"] not in parent_by_key and not info.get("spawnedBy") for info in children.values()):
            for path in self._databases:
                parent_by_key = self._context.read_incremental(path, read_archived_spawns) | parent_by_key
        sessions_by_key = defaultdict(list)
        for session_id, info in info_by_session.items():
            sessions_by_key[info["key"] or None].append((start_by_session[session_id], session_id))
        parent_by_child = {}
        for session_id, info in children.items():
            candidates = [
                candidate
                for candidate in sessions_by_key[info.get("spawnedBy", "")]
                if candidate[0] <= start_by_session[session_id]
            ]
            parent_id = parent_by_key.get(info["key"]) or max(candidates, default=("", ""))[1]
            if parent_id not in ("", session_id):
                parent_by_child[session_id] = parent_id
        return parent_by_child
