"""Runs on every export, changed or not: restores the rules outside the archive and reports tracked JSONL."""

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import WORK_DIRECTORY
from ai_history.archive.git_exclude import update_exclude_files
from ai_history.archive.package_rules import add_package_rules
from ai_history.common.cache import read_checksummed, write_checksummed
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics, report_diagnostic
from ai_history.common.directories import get_cache_directory
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.decoders.registry import AGENTS
from ai_history.export.layout import ArchiveLayout
from ai_history.stores.git import find_git_directory, find_worktree_root


def protect_archive(archive: ArchiveDirectory, layout: ArchiveLayout, project: str | None) -> list[Diagnostic]:
    """Keep git and packaging tools from picking up the archive's private files; return what the user must know."""
    index_name, is_own_project = layout.choose_top_index(), layout.is_in_own_project
    with collect_diagnostics() as diagnostics:
        _report_tracked_jsonl(archive)
        if not archive.dry_run:
            if archive.exists(WORK_DIRECTORY):
                archive.update_file(f"{WORK_DIRECTORY}/.gitignore", b"*\n")
            update_exclude_files(archive.root, layout.top_directories, index_name, is_own_project=is_own_project)
        add_package_rules(
            archive.root, layout.top_directories, project, is_own_project=is_own_project, dry_run=archive.dry_run
        )
    return diagnostics


def _report_tracked_jsonl(archive: ArchiveDirectory) -> None:
    """Git is not run again while its index is the one in which it listed no JSONL."""
    worktree_root = find_worktree_root(str(archive.root))
    if not (git_directory := worktree_root and find_git_directory(worktree_root)):
        return
    cache_path = get_cache_directory() / "trees" / f"{compute_cache_key(str(archive.root))}-untracked"
    index_fingerprint = get_file_fingerprint(git_directory / "index")
    if read_checksummed(cache_path, index_fingerprint) is not None:
        return
    from ai_history.archive.exposure import find_tracked_jsonl, format_untrack_command

    if names := find_tracked_jsonl(archive.root, AGENTS):
        report_diagnostic(
            "tracked-jsonl",
            archive.root,
            f"git tracks {len(names)} unredacted JSONL file(s). Earlier commits keep them; to untrack them, run:\n"
            f"  {format_untrack_command(archive.root, names)}",
        )
    elif not archive.dry_run:
        write_checksummed(cache_path, [], index_fingerprint)
