"""Keep the sessions of a repository apart from a different repository that is later located at the same path."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME
from ai_history.archive.path_records import PathRecord, PathRecordStore
from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import collect_diagnostics
from ai_history.common.directories import get_cache_directory
from ai_history.common.errors import HistoryError
from ai_history.common.fingerprints import get_file_fingerprint, get_fingerprint_mtime
from ai_history.common.hashing import RecordKeySet, compute_record_key
from ai_history.common.paths import get_relative_path
from ai_history.decoders.registry import AGENTS
from ai_history.discovery.projects import ProjectLocation, ProjectResolver, format_previous_project
from ai_history.discovery.sources import PROJECT_PREFIX
from ai_history.model.lineage import SessionKey
from ai_history.query.source_group import SourceGroup
from ai_history.stores.git import find_common_directory
from ai_history.stores.repository_identity import (
    is_same_repository,
    read_creation_time,
    read_instance_id,
    read_repository_identity,
)

if TYPE_CHECKING:
    from ai_history.decoders.base.source import Source
    from ai_history.query.archive_evidence import ArchiveEvidence
    from ai_history.query.archived_sessions import ArchivedSession

CLOCK_TICK = 0.02  # seconds


class SessionOwnership:
    def __init__(
        self,
        projects: ProjectResolver,
        store: PathRecordStore,
        create_evidence: Callable[[], "ArchiveEvidence"],
        get_sources: Callable[[SessionKey], Sequence["Source"]],
        archive_settings: object,
    ) -> None:
        self._projects = projects
        self._store = store
        self._get_evidence = cache(create_evidence)
        self._get_sources = get_sources
        self._archive_settings = archive_settings
        # Memoized per instance: a session's location is shared by many others.
        self._find_reused_paths = cache(self._compute_reused_paths)
        self._find_previous_indexes = cache(self._compute_previous_indexes)
        self._infer_records_once = cache(self._infer_records)
        self._find_common_directory = cache(find_common_directory)
        self._get_config_fingerprint = cache(self._read_config_fingerprint)

    def is_contested(self, location: ProjectLocation, remote_urls: Iterable[str | None]) -> bool:
        """Return False if `resolve_owner` returns `location` for every session whose sources have `remote_urls`."""
        if not location.project or not location.directory:
            return False
        return bool(self._find_reused_paths(location)) or any(
            self._is_foreign_remote(url, location.project) for url in remote_urls
        )

    def resolve_owner(
        self, key: SessionKey, location: ProjectLocation, copies: Sequence["ArchivedSession"] = ()
    ) -> ProjectLocation:
        """Return `location`, or a separate project if session `key` ran in a repository that left that path."""
        if not location.project or not location.directory:
            return location
        sources = self._get_sources(key)
        reused_paths = self._find_reused_paths(location)
        previous_project = None
        for path in reused_paths:
            is_worktree = path != location.project and any(source.project_hint.repository for source in sources)
            if (
                not is_worktree
                and (index := self._find_previous_owner(key, path, location.project, copies)) is not None
            ):
                previous_project = format_previous_project(path, index) if os.path.lexists(path) else path
                break
        if not reused_paths and any(self._has_foreign_remote(source, location.project) for source in sources):
            previous_project = format_previous_project(location.project, 0)
        if not previous_project or any(_is_stored_in_project(key[0], source, location.project) for source in sources):
            return location
        if (project := self._projects.canonicalize_project(previous_project)) == location.project:
            return location
        inner_roots = [path for path in reused_paths if get_relative_path(path, location.project)]
        return ProjectLocation(
            project, tuple(dict.fromkeys((*inner_roots, *location.roots))), replaced_by=location.project
        )

    def record_sessions(
        self, groups: Iterable[SourceGroup], is_in_scope: Callable[[ProjectLocation], bool], selected: ProjectLocation
    ) -> None:
        """Save the identity of the repository of `selected` and of each group in scope, with its sessions' keys."""
        groups_by_location: defaultdict[ProjectLocation, list[SourceGroup]] = defaultdict(list, {selected: []})
        for group in groups:
            groups_by_location[group.location].append(group)
        groups_by_root: defaultdict[tuple[str, str], list[SourceGroup]] = defaultdict(list)
        for location, members in groups_by_location.items():
            if location.project and location.directory and is_in_scope(location) and os.path.isdir(location.project):
                self._find_reused_paths(location)
                for root in filter(os.path.isdir, {location.worktree_root or location.project, location.project}):
                    groups_by_root[root, location.project] += members
        for (root, project), members in groups_by_root.items():
            session_hashes = {compute_record_key((group.agent, group.id)) for group in members}
            self._update_current_record(root, project, session_hashes, is_selected=project == selected.project)
        self._store.save()

    def save_cache(self) -> None:
        if "_start_times" in vars(self):
            self._start_times.save()

    def _update_current_record(self, root: str, project: str, session_hashes: set[str], *, is_selected: bool) -> None:
        """Unless `is_selected`, skip reading the identity of a repository whose sessions and config are unchanged."""
        records = self._store.get_records(root)
        is_open = bool(records) and records[-1].replaced_at is None
        record = records[-1] if is_open else PathRecord(0)
        updated = record._replace(config_fingerprint=self._get_config_fingerprint(project))
        if new_hashes := session_hashes.difference(record.session_hashes):
            updated = updated._replace(session_hashes=RecordKeySet((*record.session_hashes, *new_hashes)))
        if updated != record or is_selected or self._may_have_first_commit(record, project):
            updated = updated._replace(identity=read_repository_identity(project))
        if updated != record:
            # The file system's clock, which birth times use, lags `time.time()` by up to one timer tick.
            updated = updated._replace(recorded_at=time.time() - CLOCK_TICK, directory_id=read_instance_id(root))
            self._store.put_record(root, len(records) - 1 if is_open else len(records), updated)

    def _may_have_first_commit(self, record: PathRecord, project: str) -> bool:
        """Return whether `project` may have root commits that `record` lacks. Git needs a HEAD file to list any."""
        if record.identity and record.identity.root_commits:
            return False
        common_directory = self._find_common_directory(project)
        return not (record.identity and common_directory) or os.path.exists(f"{common_directory}/HEAD")

    def _read_config_fingerprint(self, project: str) -> str:
        """Return the fingerprint of the git config file of `project`, or "" if `project` is not a repository."""
        common_directory = self._find_common_directory(project)
        return get_file_fingerprint(f"{common_directory}/config") if common_directory else ""

    def _compute_reused_paths(self, location: ProjectLocation) -> list[str]:
        """Return the paths of `location`, innermost first, at which a repository other than its project was located."""
        project = location.project
        if not project or not location.directory or not os.path.isdir(project):
            return []
        paths = dict.fromkeys(
            [*_list_ancestors(location.directory, location.worktree_root or location.directory), project]
        )
        self._infer_records_once(project)
        return [path for path in paths if self._find_previous_indexes(path, project)]

    def _infer_records(self, project: str) -> None:
        if self._store.get_records(project) or not self._get_config_fingerprint(project):
            return
        for path, record in self._get_evidence().infer_records(project):
            if not self._store.get_records(path):
                self._store.put_record(path, 0, record)

    def _compute_previous_indexes(self, path: str, project: str) -> list[int]:
        """Return the indexes of the records of `path` that do not describe `project`, and set their `replaced_at`."""
        records = self._store.get_records(path)
        indexes = [index for index, record in enumerate(records) if not self._is_same_project(record, path, project)]
        for index in indexes:
            if records[index].replaced_at is None and os.path.isdir(path):
                replaced_at = _estimate_replacement_time(path, records[index].recorded_at)
                self._store.put_record(path, index, records[index]._replace(replaced_at=replaced_at))
        return indexes

    def _is_same_project(self, record: PathRecord, path: str, project: str) -> bool:
        if record.config_fingerprint == self._get_config_fingerprint(project):
            return True
        if record.identity:
            current = read_repository_identity(project)
            if current and is_same_repository(record.identity, current):
                return True
        elif record.directory_id and (path != project or record.directory_id == read_instance_id(path)):
            return True  # a plain directory that has since become a repository, or a part of one
        return path == project and record.replaced_at is None and self._has_archive_of(record, project)

    def _has_archive_of(self, record: PathRecord, project: str) -> bool:
        """Return whether the default archive of `project` contains a session of `record`.

        A fork also contains the committed Markdown, so a known repository needs the JSONL, which git does not copy.
        """
        from ai_history.archive.manifest import ArchiveManifest, get_session_key

        with collect_diagnostics(), suppress(HistoryError):
            manifest = ArchiveManifest(Path(project, DEFAULT_ARCHIVE_NAME), self._archive_settings, AGENTS)
            for name, entry in manifest.iter_generated_entries():
                key = get_session_key(name, entry)
                if record.identity:
                    if entry["header"] and compute_record_key(key) in record.session_hashes:
                        return True
                elif compute_record_key(key) in record.session_hashes or any(
                    self._projects.resolve_location(source.cwd).project == project for source in self._get_sources(key)
                ):
                    return True
        return False

    def _find_previous_owner(
        self, key: SessionKey, path: str, project: str, copies: Sequence["ArchivedSession"]
    ) -> int | None:
        """Return the index of the record of `path` that session `key` ran in, or None if it ran in `project`."""
        records, session_hash = self._store.get_records(path), compute_record_key(key)
        previous_indexes = self._find_previous_indexes(path, project)
        for index, record in enumerate(records):
            if session_hash in record.session_hashes:
                return index if index in previous_indexes else None
        remotes = [
            source.project_hint.remote_url for source in self._get_sources(key) if source.project_hint.remote_url
        ]
        for index, record in enumerate(records):
            if record.replaced_at is None or self._started_before(key, copies, record.replaced_at):
                is_clone = not record.identity and any(self._projects.has_remote(project, url) for url in remotes)
                return index if index in previous_indexes and not is_clone else None
        return None

    def _started_before(self, key: SessionKey, copies: Sequence["ArchivedSession"], timestamp: float) -> bool:
        """Decode the session only if its files were modified after `timestamp`. An unreadable one counts as earlier."""
        sources = self._get_sources(key)
        if any(_was_modified_before(source, timestamp) for source in sources):
            return True
        if (session_hash := compute_record_key(key)) not in self._start_times.rows:
            from datetime import datetime

            from ai_history.query.loader import load_sessions

            with collect_diagnostics():
                sessions = load_sessions(
                    SourceGroup(*key, None, ProjectLocation(), tuple(sources), tuple(copy.file for copy in copies), ""),
                    attributes_only=True,
                )
            if not sessions:
                return True
            start = min(turn.timestamp for session in sessions for turn in session)
            self._start_times.set_row(session_hash, datetime.fromisoformat(start).timestamp())
        return self._start_times.rows[session_hash] < timestamp

    @cached_property
    def _start_times(self) -> CacheTable[float]:
        return CacheTable(get_cache_directory() / "start-times.table")

    def _has_foreign_remote(self, source: "Source", project: str) -> bool:
        """Return whether `source` ended before `project` was created and names a remote that `project` lacks."""
        return self._is_foreign_remote(source.project_hint.remote_url, project) and _was_modified_before(
            source, read_creation_time(project)
        )

    def _is_foreign_remote(self, url: str | None, project: str) -> bool:
        return bool(url and self._get_config_fingerprint(project) and not self._projects.has_remote_named(project, url))


def restrict_aliases(aliases: Mapping[str, str], store: PathRecordStore) -> dict[str, str]:
    """Return `aliases`, limiting each whose old path now holds another repository to the sessions from before."""
    restricted = {}
    for old_path, new_path in aliases.items():
        path = os.path.realpath(old_path)
        index = store.find_record_index(path, new_path)
        current = None if index is None else read_repository_identity(path)
        moved = read_repository_identity(new_path) if current else None
        if index is not None and current and moved and not is_same_repository(moved, current):
            old_path = format_previous_project(path, index)
        restricted[old_path] = new_path
    return restricted


def _list_ancestors(directory: str, root: str) -> Iterator[str]:
    """Yield `directory` and its ancestors up to `root`."""
    yield directory
    while get_relative_path(directory, root):
        yield (directory := os.path.dirname(directory))


def _estimate_replacement_time(path: str, recorded_at: float) -> float:
    """Return when the directory or git directory at `path` was created, or else the latest time it was moved there."""
    from ai_history.common.change_time import read_change_time_ns

    modified_ns, changed_ns = os.stat(path).st_mtime_ns, read_change_time_ns(path)
    if changed_ns > modified_ns:  # a rename updates only the change time
        return changed_ns / 1e9
    creation_times = map(read_creation_time, filter(os.path.exists, (path, os.path.join(path, ".git"))))
    return next((created for created in creation_times if created >= recorded_at), changed_ns / 1e9)


def _was_modified_before(source: "Source", timestamp: float) -> bool:
    return source.fingerprint is None and 0 < get_fingerprint_mtime(get_file_fingerprint(source.path)) < timestamp


def _is_stored_in_project(agent: str, source: "Source", project: str) -> bool:
    """A store inside the project directory moves with its repository."""
    is_project_store = any(location.startswith(PROJECT_PREFIX) for location in AGENTS[agent].locations)
    return is_project_store and get_relative_path(str(source.path), project) is not None
