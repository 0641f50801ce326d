"""The state of the archives, and of the sessions that they lack. Only the cache is written."""

import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.exposure import find_stageable_jsonl, find_tracked_jsonl, format_untrack_command
from ai_history.archive.ignore import find_owning_project
from ai_history.archive.manifest import ArchiveManifest, get_session_key
from ai_history.archive.private import list_private_copies
from ai_history.archive.registration import find_default_archives, is_archive_present, list_archives
from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostic
from ai_history.common.directories import get_cache_directory, get_working_directory
from ai_history.common.errors import HistoryError
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.common.paths import join_native_path
from ai_history.common.process_pool import run_jobs
from ai_history.common.shell import format_command
from ai_history.config import Config
from ai_history.decoders.registry import AGENTS
from ai_history.export.schedule import get_installed_schedule
from ai_history.export.schedule.job import Schedule
from ai_history.model.lineage import SessionKey
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.retention import get_due_time
from ai_history.query.session_scan import InventoryScope
from ai_history.query.source_group import ArchivedFile, SourceGroup
from ai_history.query.summary_cache import ListedSession, SummaryCache

MISSING_NOTICE_SECONDS = 7 * 86400


class ArchiveStatus(NamedTuple):
    root: Path
    exists: bool
    session_count: int
    last_export: float | None  # None if the archive is not registered
    private_copy: Path | None
    tracked_jsonl: list[str]
    stageable_jsonl: list[str]
    export_arguments: list[str]  # of the export that updates this archive

    def list_fix_commands(self) -> list[str]:
        """Return the shell commands that keep the archive's JSONL out of git."""
        commands = [format_untrack_command(self.root, self.tracked_jsonl)] if self.tracked_jsonl else []
        if self.stageable_jsonl:  # an export rewrites the ignore rules
            commands.append(format_command(["ai-history", *self.export_arguments]))
        return commands


class PendingSession(NamedTuple):
    """A session with turns that are in no archive."""

    agent: str
    id: str
    project: str | None
    title: str
    is_archived: bool  # an archive has an earlier version
    due_time: float | None  # when the agent deletes it, if that is soon


class Status(NamedTuple):
    archives: list[ArchiveStatus]
    pending_sessions: list[PendingSession]
    schedule: Schedule | None
    diagnostics: list[Diagnostic]


def get_status(config: Config, workers: int | None = None, *, progress: bool = False) -> Status:
    # Without the registered archives, the groups have the same fingerprints as in an export.
    inventory = SessionInventory(InventoryScope(include_registered_archives=False), config)
    last_exports: dict[Path, float | None] = dict.fromkeys(find_default_archives([get_working_directory()], AGENTS))
    last_exports |= {archive.root: archive.last_export for archive in list_archives()}
    private_copies = list_private_copies()
    for root in _find_expired_archives(last_exports, {copy.root for copy in private_copies}):
        del last_exports[root]
    with collect_diagnostics() as diagnostics:
        manifests = dict(_open_manifests([*last_exports, *(copy.directory for copy in private_copies)], config))
    private_directories = {copy.root: copy.directory for copy in private_copies}
    archives = [
        ArchiveStatus(
            root=root,
            exists=(exists := is_archive_present(root)),
            session_count=len(manifests[root].get_names_by_key()) if root in manifests else 0,
            last_export=last_export,
            private_copy=private_directories.get(root),
            tracked_jsonl=find_tracked_jsonl(root, AGENTS) if exists else [],
            stageable_jsonl=find_stageable_jsonl(root, AGENTS) if exists else [],
            export_arguments=_get_export_arguments(manifests[root]) if root in manifests else [],
        )
        for root, last_export in sorted(last_exports.items())
    ]
    summary_cache = SummaryCache(inventory, workers, progress=progress)
    pending_sessions = _find_pending_sessions(
        inventory, summary_cache, list(manifests.values()), workers, progress=progress
    )
    diagnostics += (*inventory.diagnostics, *summary_cache.diagnostics)
    return Status(archives, pending_sessions, get_installed_schedule(), diagnostics)


def _find_expired_archives(last_exports: Mapping[Path, float | None], restorable_roots: Container[Path]) -> list[Path]:
    """Return the archives that were first seen missing more than MISSING_NOTICE_SECONDS ago.

    They remain registered, since a deleted archive cannot be distinguished from one on an unmounted file system.
    """
    missing_roots = {
        compute_cache_key((str(root), last_export)): root
        for root, last_export in last_exports.items()
        if root not in restorable_roots and not is_archive_present(root)
    }
    first_seen = CacheTable[float](get_cache_directory() / "trees" / "missing.table")
    first_seen.delete_rows(first_seen.rows.keys() - missing_roots.keys())
    now = time.time()
    for key in missing_roots.keys() - first_seen.rows.keys():
        first_seen.set_row(key, now)
    first_seen.save()
    return [root for key, root in missing_roots.items() if now - first_seen.rows[key] > MISSING_NOTICE_SECONDS]


def _get_export_arguments(manifest: ArchiveManifest) -> list[str]:
    if any(name.count("/") == 2 for name, _ in manifest.iter_generated_entries()):
        return ["--all", "--out", str(manifest.root)]
    projects = (entry["header"]["project"] for entry in manifest.entries.values() if entry["header"])
    project = find_owning_project(ArchiveDirectory(manifest.root)) or next(
        filter(None, projects), str(manifest.root.parent)
    )
    return ["--project", project, "--out", str(manifest.root)]


def _open_manifests(roots: Iterable[Path], config: Config) -> Iterator[tuple[Path, ArchiveManifest]]:
    """Yield the readable, unredacted archives among `roots`."""
    for root in roots:
        try:
            if not (manifest := ArchiveManifest(root, config.redaction_settings, AGENTS)).is_redacted:
                yield root, manifest
        except HistoryError as error:
            report_diagnostic("read-failed", root, str(error), is_data_loss=True)


def _find_pending_sessions(
    inventory: SessionInventory,
    summary_cache: SummaryCache,
    manifests: list[ArchiveManifest],
    workers: int | None,
    *,
    progress: bool,
) -> list[PendingSession]:
    """Return the sessions with unarchived turns. Groups that an export has recorded are not decoded."""
    groups = [
        group
        for group in inventory.groups
        if group.sources and not any(manifest.has_export(group.key, group.fingerprint) for manifest in manifests)
    ]
    copies: defaultdict[SessionKey, list[ArchivedFile]] = defaultdict(list)
    for manifest in manifests:
        for name, entry in manifest.entries.items():
            if entry["header"]:
                copies[get_session_key(name, entry)].append(
                    ArchivedFile(join_native_path(manifest.root, f"{name}.jsonl"))
                )
    sessions = {(session.group.agent, session.summary.id): session for session in summary_cache.list_sessions(groups)}
    unchanged_keys = _find_unchanged_keys(inventory, sessions, copies, workers, progress=progress)
    return [
        PendingSession(
            *key,
            session.group.location.project,
            session.summary.title,
            key in copies,
            get_due_time(session.group),
        )
        for key, session in sessions.items()
        if key not in unchanged_keys
    ]


def _find_unchanged_keys(
    inventory: SessionInventory,
    sessions: Mapping[SessionKey, ListedSession],
    copies: Mapping[SessionKey, list[ArchivedFile]],
    workers: int | None,
    *,
    progress: bool,
) -> set[SessionKey]:
    """Return the keys of `sessions` that one of `copies` contains completely. Each comparison is cached."""
    table = CacheTable[bool](inventory.cache_directory / "status.table")
    jobs = {
        compute_cache_key(
            (key, session.group.fingerprint, [get_file_fingerprint(copy.path) for copy in copies[key]])
        ): (
            key,
            session.group,
            copies[key],
        )
        for key, session in sessions.items()
        if key in copies
    }
    job_keys = {job[0]: job_key for job_key, job in jobs.items()}
    uncached_jobs = [job for job_key, job in jobs.items() if job_key not in table.rows]
    sizes = [group.estimate_size() for _, group, *_ in uncached_jobs]
    for (key, _, _), is_unchanged in run_jobs(_is_fully_archived, uncached_jobs, sizes, workers, progress=progress):
        table.set_row(job_keys[key], is_unchanged)
    table.delete_rows(table.rows.keys() - jobs.keys())
    table.save()
    return {key for key, job_key in job_keys.items() if table.rows[job_key]}


def _is_fully_archived(job: tuple[SessionKey, SourceGroup, list[ArchivedFile]]) -> bool:
    """Return whether an export would leave one of the session's archived copies as it is."""
    from ai_history.merge.sessions import merge_sessions

    (_, session_id), group, copies = job
    with collect_diagnostics():  # the summary cache has reported the group's diagnostics
        return any(
            merge_sessions(archived, session).turns == archived
            for session in load_sessions(group._replace(archived_files=()))
            if session[0].session_id == session_id
            for copy in copies
            for archived in load_sessions(group._replace(sources=(), archived_files=(copy,)))
        )
