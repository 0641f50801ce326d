"""Find the sessions in stores and archives, without resolving them to projects."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME
from ai_history.archive.registration import list_registered_archives
from ai_history.archive.tombstones import load_tombstones
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostic
from ai_history.common.directories import get_cache_directory, get_working_directory
from ai_history.common.disk_collections import Spool
from ai_history.common.errors import HistoryError, UsageError
from ai_history.common.hashing import compute_cache_key, compute_state_key
from ai_history.config import Config, Root
from ai_history.decoders.registry import AGENTS
from ai_history.discovery.exclusions import clear_cache_of_excluded_sessions
from ai_history.discovery.sources import SourceDiscovery
from ai_history.model.lineage import SessionKey
from ai_history.query.orphans import collect_sessions
from ai_history.stores.git import find_worktree_root
from ai_history.stores.home import HomeDirectory

if TYPE_CHECKING:
    from ai_history.archive.page_metadata import ArchivedPage
    from ai_history.query.archived_sessions import ArchivedSession

ArchivedCopies = dict[SessionKey, Sequence["ArchivedSession"]]


class InventoryScope(NamedTuple):
    """The conditions of a query that can be applied without decoding."""

    agents: tuple[tuple[str, str | None], ...] = ()  # (agent, tag)
    project: str | None = None  # any directory in it
    homes: tuple[Path, ...] = ()
    roots: tuple[Path, ...] = ()
    include_registered_archives: bool = True
    destination: Path | None = None  # of an export, which is never its own source
    with_forgotten: bool = False

    def for_export(self, output_directory: Path | None) -> "InventoryScope":
        """Return the scope of an export, which reads only the archives that the user names."""
        destination = output_directory or Path(get_working_directory() or "", DEFAULT_ARCHIVE_NAME)
        return self._replace(include_registered_archives=False, destination=destination)


class SessionScan:
    def __init__(self, scope: InventoryScope, config: Config, *, read_only: bool = False) -> None:
        """With `read_only`, the cache is not cleared of newly excluded sessions."""
        if not read_only:
            clear_cache_of_excluded_sessions(config)
        self.scope = scope
        self.config = config
        self.agents = list(dict.fromkeys(agent for agent, _ in scope.agents)) or list(AGENTS)
        self.cache_directory = get_cache_directory() / compute_cache_key(
            [[*map(str, scope.homes)], [*map(str, scope.roots)]]
        )
        self.diagnostics: list[Diagnostic] = []
        self.homes = [HomeDirectory(home) for home in scope.homes] or [
            HomeDirectory(),
            *map(HomeDirectory, config.homes),
        ]
        roots = [Root(path, tuple(agent for agent, _ in scope.agents)) for path in scope.roots]
        roots += [] if scope.homes else config.roots
        self.nearby_directories = [directory for directory in (scope.project, get_working_directory()) if directory]
        self._pages_by_root: defaultdict[Path, list[ArchivedPage]] = defaultdict(list)
        self.read_archive = cache(self._read_archived_sessions)
        self._archive_roots = [scope.destination] if scope.destination and scope.destination.is_dir() else []
        self.archive_owners: dict[SessionKey, str] = {}
        """The first work tree whose own archive contains each session."""
        with collect_diagnostics() as self.diagnostics:
            for path in (*(home.path for home in self.homes[1:]), *(root.path for root in roots)):
                if not path.exists():
                    report_diagnostic(
                        "missing-data", path, "is listed in config.toml, but does not exist", is_data_loss=True
                    )
            self.copies, stores = self._read_archives([root for root in roots if root.path.exists()])
        tombstones = load_tombstones()
        self.forgotten_keys = frozenset() if scope.with_forgotten else tombstones
        uncached_ids = [*(session_id for _, session_id in tombstones), *config.exclude_sessions]
        self.discovery = SourceDiscovery(
            self.homes,
            stores,
            self.cache_directory / "discovery",
            self.nearby_directories,
            search_homes=not scope.project,
            uncached_ids=uncached_ids,
        )
        self.sessions = collect_sessions(self.discovery, self.agents, self._list_archived_sessions, tombstones)
        self.discovery.close()
        self.diagnostics += self.discovery.get_diagnostics(self.agents)

    def compute_digest(self) -> str:
        """Return a digest that changes whenever a source or an archived copy of a session does."""
        states = [session.state for session in self.sessions.values()]
        archived_states = [(copy.path, copy.fingerprint) for copies in self.copies.values() for copy in copies]
        return compute_state_key((list(self.sessions), states, archived_states))

    def list_unmatched_pages(self) -> "list[ArchivedPage]":
        pages = (page for root in self._archive_roots for page in self._pages_by_root[root])
        return [page for page in pages if page.key not in self.sessions and page.key not in self.copies]

    def release_sessions(self) -> None:
        """Free the memory of `sessions`, `copies` and the archives that were read."""
        self.sessions, self.copies = {}, {}
        self.read_archive.cache_clear()

    def _read_archived_sessions(self, root: Path) -> ArchivedCopies:
        from ai_history.query.archived_sessions import read_archived_sessions

        return read_archived_sessions(root, self.config.redaction_settings, self._pages_by_root[root])

    def _list_archived_sessions(self) -> Iterator[tuple[SessionKey, "ArchivedSession"]]:
        """Yield the sessions of every archive that is read or exported to."""
        for root in self._archive_roots:
            with suppress(HistoryError):  # a redacted destination is not an archive
                yield from ((key, copy) for key, copies in self.read_archive(root).items() for copy in copies)

    def _read_archives(self, roots: list[Root]) -> tuple[ArchivedCopies, list[Root]]:
        """Return the sessions in archives, and the `roots` that are agents' stores instead."""
        copies: ArchivedCopies = {}
        spool: Spool[ArchivedSession] = Spool()
        stores = []
        reads_registered = self.scope.include_registered_archives and not self.scope.homes
        registered_roots = list_registered_archives() if reads_registered else []
        local_roots = [
            path
            for directory in self.nearby_directories
            if reads_registered and (path := _find_local_archive(directory))
        ]
        archive_roots = dict.fromkeys((*registered_roots, *local_roots))
        for root in [*roots, *(Root(path) for path in archive_roots if path not in {root.path for root in roots})]:
            if root.path == self.scope.destination:
                continue
            try:
                values = self.read_archive(root.path)
            except HistoryError as error:
                if root in roots:
                    raise
                if root.path in registered_roots:
                    report_diagnostic("read-failed", root.path, str(error), is_data_loss=True)
                continue
            from ai_history.archive.directory import ArchiveDirectory
            from ai_history.archive.ignore import find_owning_project

            self._archive_roots.append(root.path)
            if owner := find_owning_project(ArchiveDirectory(root.path)):
                self.archive_owners |= {key: owner for key in values if key not in self.archive_owners}
            combined = {key: spool.store((*copies[key], *values[key])) for key in values if key in copies}
            copies |= values
            copies |= combined
            if not values and root.agents:
                stores.append(root)
            elif not values and not self._pages_by_root[root.path] and root.path in self.scope.roots:
                raise UsageError(
                    f"{root.path} contains no exported JSONL files; to read an agent's store there, add --agent"
                )
        return copies, stores


def _find_local_archive(directory: str) -> Path | None:
    """Return the default archive of the project that contains `directory`. After a rename it is not registered."""
    if not os.path.isdir(directory):
        return None
    directory = os.path.realpath(directory)
    archive = Path(find_worktree_root(directory) or directory, DEFAULT_ARCHIVE_NAME)
    return archive if os.path.isdir(archive) and not archive.is_symlink() else None
