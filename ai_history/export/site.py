"""Bring a static HTML site up to date with the selected sessions, rendering only the pages that changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.registration import register_site
from ai_history.archive.tombstones import load_tombstones
from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import report_diagnostics
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.common.process_pool import run_jobs
from ai_history.export.errors import InvalidOutputDirectoryError
from ai_history.export.site_directory import (
    INDEX_NAME,
    SiteDirectory,
    get_page_name,
    get_sibling_url,
    resolve_id_aliases,
)
from ai_history.export.site_ignore import ignore_site, is_tracked, unignore_site
from ai_history.export.site_jobs import PageJob, PageRequest, WrittenPage
from ai_history.export.site_selection import is_in_project, select_retained_entries, select_sessions
from ai_history.export.site_usage import FamilyUsage, compute_family_usage
from ai_history.model.lineage import SessionKey
from ai_history.model.summary import SessionSummary
from ai_history.query.inventory import SessionInventory
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.stores.git import find_main_worktree, find_worktree_root
from ai_history.writers.html.page import Link
from ai_history.writers.html.site_index import IndexEntry

Sessions = Mapping[SessionKey, ListedSession]
Entries = Mapping[SessionKey, IndexEntry]


class SiteResult(NamedTuple):
    index_path: Path | None  # None if nothing was selected and there was no site to update
    written_count: int = 0
    unchanged_count: int = 0
    retained_count: int = 0  # pages whose session can no longer be read
    removed_count: int = 0
    is_ignored: bool = False  # by git


def export_site(
    selection: SessionSelection,
    root: Path,
    workers: int | None,
    *,
    progress: bool,
    on_wait: Callable[[Path], None] | None,
) -> SiteResult:
    """Make the site in `root` contain the sessions of `selection`. Raise an `ExportError` if `root` is unsuitable."""
    if root.exists() and not root.is_dir():
        raise InvalidOutputDirectoryError(root, "is a file; pass a directory to --out")
    site, inventory = SiteDirectory(root), selection.inventory
    site.validate([get_page_name(session.key) for session in selection.all_sessions])
    if not selection.matching_sessions and not site.files.exists(INDEX_NAME):
        return SiteResult(None)
    with site.files.acquire_lock(lambda: on_wait(root) if on_wait else None):
        register_site(root)
        existing_pages = resolve_id_aliases(site.read_entries(), _list_known_ids(selection))
        existing_entries = {entry.key: entry for entry in existing_pages.values() if entry}
        sessions, was_tracked = select_sessions(selection), is_tracked(site)
        retained = select_retained_entries(selection, existing_entries, is_tracked=was_tracked)
        is_ignored = not _is_in_own_repository(root, inventory, sessions, {} if was_tracked else retained)
        if is_ignored:
            ignore_site(site)
        names = set(map(get_page_name, (*sessions, *retained)))
        removed_names = existing_pages.keys() - names
        site.remove_pages(removed_names, existing_pages.keys() & names)

        search_lines = site.read_search_lines()
        entries = {name: entry for name, entry in existing_pages.items() if entry and name in names}
        writer = _PageWriter(site, inventory, sessions)
        redacted_entries = writer.redact_retained_pages(retained, search_lines)
        retained |= redacted_entries  # before their titles go into the links of other pages
        entries |= {get_page_name(key): entry for key, entry in redacted_entries.items()}
        writer.requests = _build_requests(selection, sessions, retained)
        indexed_names, written_keys = entries.keys() & search_lines.keys(), []
        for entry, search_line in writer.write_stale_pages(indexed_names, workers, progress=progress):
            entries[name := get_page_name(entry.key)] = entry
            search_lines[name] = search_line
            written_keys.append(entry.key)
        site.write_index(entries, search_lines)
        writer.record_pages([*written_keys, *redacted_entries])
        if not is_ignored:  # only now is every other project's text gone
            unignore_site(site)
    unchanged_count = len(entries) - len(written_keys) - len(retained)
    return SiteResult(
        root / INDEX_NAME, len(written_keys), unchanged_count, len(retained), len(removed_names), is_ignored
    )


def _list_known_ids(selection: SessionSelection) -> set[str]:
    inventory = selection.inventory
    keys = (*inventory.discovered_keys, *load_tombstones(), *(session.key for session in selection.all_sessions))
    return {*(session_id for _, session_id in keys), *inventory.config.exclude_sessions}


class _PageWriter:
    """Writes the pages whose inputs or files differ from those that the cache has recorded."""

    def __init__(self, site: SiteDirectory, inventory: SessionInventory, sessions: Sessions) -> None:
        self.requests: Mapping[SessionKey, PageRequest] = {}
        self._site = site
        self._redactor = inventory.page_redactor
        self._sessions = sessions
        path = inventory.cache_directory / f"site-{compute_cache_key(str(site.root))}.table"
        self._fingerprints: CacheTable[str] = CacheTable(path, inventory.config)

    def redact_retained_pages(
        self, retained: Entries, search_lines: MutableMapping[str, bytes]
    ) -> dict[SessionKey, IndexEntry]:
        """Apply the current settings to the `retained` pages and their `search_lines`. Return the new entries."""
        if not any(map(self._is_stale, retained)):
            return {}
        from ai_history.export.site_redaction import redact_pages

        return redact_pages(self._site, self._redactor, retained, search_lines, self._is_stale)

    def write_stale_pages(
        self, indexed_names: set[str], workers: int | None, *, progress: bool
    ) -> Iterator[WrittenPage]:
        jobs_by_group: dict[str, PageJob] = {}
        for key, session in self._sessions.items():
            if get_page_name(key) not in indexed_names or self._is_stale(key):
                job = jobs_by_group.setdefault(session.group.key, PageJob(session.group, {}))
                job.requests[session.id] = self.requests[key]
        if not (jobs := list(jobs_by_group.values())):
            return
        from ai_history.export.site_pages import write_pages

        sizes = [job.group.estimate_size() for job in jobs]
        write_job = partial(write_pages, self._site, self._redactor)
        for _, (job_pages, diagnostics) in run_jobs(write_job, jobs, sizes, workers, progress=progress):
            report_diagnostics(diagnostics)
            yield from job_pages

    def record_pages(self, keys: list[SessionKey]) -> None:
        """Mark the pages of `keys` as up to date, once the index includes them, so that an interrupted run repeats."""
        for key in keys:
            self._fingerprints.set_row(get_page_name(key), self._compute_fingerprint(key))
        self._fingerprints.save()

    def _is_stale(self, key: SessionKey) -> bool:
        return self._fingerprints.rows.get(get_page_name(key)) != self._compute_fingerprint(key)

    def _compute_fingerprint(self, key: SessionKey) -> str:
        session, file_fingerprint = self._sessions.get(key), get_file_fingerprint(self._site.root / get_page_name(key))
        inputs = session and (session.group.fingerprint, session.summary, self.requests[key])
        return compute_cache_key((inputs, file_fingerprint))


def _build_requests(
    selection: SessionSelection, sessions: Sessions, retained: Entries
) -> dict[SessionKey, PageRequest]:
    members: dict[SessionKey, IndexEntry | SessionSummary] = dict(retained)
    members |= {key: session.summary for key, session in sessions.items()}
    links = {key: Link(get_sibling_url(key), member.title) for key, member in members.items()}
    children: defaultdict[SessionKey, list[Link]] = defaultdict(list)
    parent_links = {}
    usage = compute_family_usage(selection, sessions, set(retained))
    for key, member in sorted(members.items(), key=lambda item: (item[1].created_at, item[0])):
        if (parent_key := (key[0], member.parent_session_id or "")) in links:
            children[parent_key].append(links[key])
            parent_links[key] = links[parent_key]
    return {
        key: PageRequest(
            session.secrets,
            session.turn_count,
            usage.get(key, FamilyUsage({}, [])),
            parent_links.get(key),
            children[key],
        )
        for key, session in sessions.items()
    }


def _is_in_own_repository(root: Path, inventory: SessionInventory, sessions: Sessions, retained: Entries) -> bool:
    """Return whether `root` is in a repository, and every session belongs to that repository's project."""
    if not (worktree_root := find_worktree_root(str(root))):
        return False
    project = inventory.resolver.canonicalize_project(find_main_worktree(worktree_root))
    return all(session.group.location.project == project for session in sessions.values()) and all(
        is_in_project(entry, project, inventory) for entry in retained.values()
    )
