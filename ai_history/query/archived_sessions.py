"""Read archives as sources of sessions."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.ignore import find_owning_project
from ai_history.archive.manifest import ArchiveManifest, get_session_key, is_redacted
from ai_history.archive.private import OWN_PROJECT, read_private_copy
from ai_history.archive.tombstones import load_tombstones
from ai_history.common.disk_collections import Spool
from ai_history.common.errors import HistoryError
from ai_history.common.fingerprints import get_file_fingerprint, has_same_fingerprint
from ai_history.decoders.registry import AGENTS
from ai_history.model.lineage import SessionKey
from ai_history.query.source_group import ArchivedFile, format_group_key

if TYPE_CHECKING:
    from ai_history.archive.page_metadata import ArchivedPage


class ArchivedSession(NamedTuple):
    """A session in an archive."""

    path: str
    project: str | None
    parent_id: str | None
    fingerprint: str
    live_fingerprint: str | None  # of the live source group that has the same turns
    moved_to: str | None  # a directory of the archive's project, if the one that it names was deleted

    @property
    def file(self) -> ArchivedFile:
        return ArchivedFile(self.path)


def read_archived_sessions(
    root: Path, settings: object, pages: "list[ArchivedPage]"
) -> dict[SessionKey, Sequence[ArchivedSession]]:
    """Return the sessions that have JSONL in the archive `root`, and append the pages that have none to `pages`."""
    manifest = ArchiveManifest(root, settings, AGENTS, check_pages=False)
    if tombstones := load_tombstones():  # a backup may still hold them, and its table would cache their titles
        from ai_history.archive.session_files import list_session_files, select_session_files

        for file in select_session_files(list_session_files(manifest), tombstones):
            manifest.delete_entry(file.name.rpartition(".")[0])
    manifest.save()
    private_copy = read_private_copy(root)
    enclosing_project = find_owning_project(ArchiveDirectory(root))
    if private_copy and private_copy.scope == OWN_PROJECT and os.path.isdir(private_copy.repository):
        enclosing_project = private_copy.repository
    sessions: dict[SessionKey, Sequence[ArchivedSession]] = {}
    unmatched_pages = []
    spool: Spool[ArchivedSession] = Spool()
    is_directory, prefix = cache(os.path.isdir), os.path.join(root, "")
    for name, entry in manifest.core_entries.items():
        if is_redacted(entry):
            raise HistoryError(f"{root} is a redacted export, which is never read as an archive")
        if private_copy and has_same_fingerprint(
            entry["jsonl_fingerprint"], get_file_fingerprint(f"{private_copy.root}/{name}.jsonl")
        ):
            continue  # the archive itself is read
        key, stem = get_session_key(name, entry), prefix + name.replace("/", os.sep)
        if header := entry["header"]:
            session = ArchivedSession(
                f"{stem}.jsonl",
                header["project"],
                header["parent"],
                entry["jsonl_fingerprint"],
                None
                if entry["has_archive_only_data"]
                else manifest.get_source_fingerprint(format_group_key(*key), name),
                None if enclosing_project is None or is_directory(header["project"] or "") else enclosing_project,
            )
            sessions[key] = spool.store(_sort_by_name(*sessions[key], session) if key in sessions else (session,))
        elif entry["page"]:
            from ai_history.archive.page_metadata import ArchivedPage, parse_page_metadata

            if metadata := parse_page_metadata(entry["page"]):
                unmatched_pages.append(ArchivedPage(key, f"{stem}.md", metadata, enclosing_project))
    pages += sorted(unmatched_pages, key=lambda page: page.path)
    return sessions


def _sort_by_name(*sessions: ArchivedSession) -> tuple[ArchivedSession, ...]:
    return tuple(sorted(sessions, key=lambda session: session.path.removesuffix(".jsonl")))
