"""Infer from archives that a path with no `PathRecord` used to hold another repository."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME
from ai_history.archive.path_records import PathRecord
from ai_history.archive.registration import list_archives, list_registered_archives
from ai_history.common.diagnostics import collect_diagnostics
from ai_history.common.errors import HistoryError
from ai_history.common.fingerprints import get_fingerprint_mtime
from ai_history.common.hashing import RecordKeySet, compute_record_key
from ai_history.common.paths import get_relative_path
from ai_history.model.lineage import SessionKey
from ai_history.stores.files import list_directory
from ai_history.stores.git import is_worktree_root
from ai_history.stores.repository_identity import read_creation_time, read_repository_identity

if TYPE_CHECKING:
    from ai_history.query.archived_sessions import ArchivedSession


class Observation(NamedTuple):
    """Evidence that a path was the root of a project at `timestamp`."""

    timestamp: float
    session_key: SessionKey | None = None
    archive_owner: str | None = None  # the work tree that now contains the project's archive


class ArchiveEvidence:
    def __init__(
        self, read_archive: Callable[[Path], Mapping[SessionKey, Sequence["ArchivedSession"]]], *, scan_siblings: bool
    ) -> None:
        """With `scan_siblings`, also read unregistered archives next to a project, where a rename leaves them."""
        self._read_archive = read_archive
        self._scan_siblings = scan_siblings
        self._observations: defaultdict[str, list[Observation]] = defaultdict(list)
        self._scanned_archives: set[Path] = set()
        self._scanned_parents: set[str] = set()

    def infer_records(self, root: str) -> Iterator[tuple[str, PathRecord]]:
        """Yield (path, record) for each project that was located at or below the work tree `root` before it."""
        for archive in (*self._registered_archives, *self._list_sibling_archives(root)):
            self._scan_archive(archive)
        for path, observations in self._observations.items():
            is_candidate = path == root or (get_relative_path(path, root) and not is_worktree_root(path))
            if is_candidate and (record := _infer_record(path, observations)):
                yield path, record

    @cached_property
    def _registered_archives(self) -> list[Path]:
        for archive in list_archives():
            if archive.root.name == DEFAULT_ARCHIVE_NAME:
                self._observations[str(archive.root.parent)].append(Observation(archive.last_export))
        return list_registered_archives()

    def _list_sibling_archives(self, root: str) -> list[Path]:
        parent = os.path.dirname(root)
        if not self._scan_siblings or parent in self._scanned_parents:
            return []
        self._scanned_parents.add(parent)
        with collect_diagnostics():
            archives = [
                Path(entry.path, DEFAULT_ARCHIVE_NAME) for entry in list_directory(parent) if not entry.is_symlink()
            ]
        return [archive for archive in archives if os.path.isdir(archive)]

    def _scan_archive(self, archive: Path) -> None:
        from ai_history.archive.directory import ArchiveDirectory
        from ai_history.archive.ignore import find_owning_project

        if archive in self._scanned_archives:
            return
        self._scanned_archives.add(archive)
        with (
            collect_diagnostics(),
            suppress(HistoryError, OSError),
        ):  # an unreadable archive is not this command's input
            owner = find_owning_project(ArchiveDirectory(archive))
            for key, copies in self._read_archive(archive).items():
                for copy in copies:
                    if copy.project:
                        timestamp = get_fingerprint_mtime(copy.fingerprint)
                        self._observations[copy.project].append(Observation(timestamp, key, owner))


def _infer_record(path: str, observations: list[Observation]) -> PathRecord | None:
    """Return a record of the `observations` that predate the directory `path` or concern an unrelated repository."""
    creation_time = read_creation_time(path) if os.path.isdir(path) else float("inf")
    owners = {observation.archive_owner for observation in observations} - {path}
    identities = {owner: read_repository_identity(owner) for owner in sorted(filter(None, owners))}
    current = read_repository_identity(path) if identities else None
    current_commits = set((current and current.root_commits) or ())
    unrelated_owners = {
        owner
        for owner, identity in identities.items()
        if identity and identity.root_commits and current_commits and current_commits.isdisjoint(identity.root_commits)
    }
    earlier = [
        observation
        for observation in observations
        if observation.timestamp < creation_time or observation.archive_owner in unrelated_owners
    ]
    if not earlier:
        return None
    return PathRecord(
        max(observation.timestamp for observation in earlier),
        next(filter(None, (identities.get(observation.archive_owner or "") for observation in earlier)), None),
        session_hashes=RecordKeySet(compute_record_key(key) for _, key, _ in earlier if key),
    )
