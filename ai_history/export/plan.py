"""Decide what an export writes, and where, without changing the archive."""

from pathlib import Path
from typing import NamedTuple

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME
from ai_history.archive.manifest import ArchiveManifest
from ai_history.common.detail import DEFAULT_DETAIL, Detail
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics
from ai_history.common.directories import get_working_directory
from ai_history.common.errors import HistoryError, UsageError
from ai_history.common.paths import get_relative_path
from ai_history.decoders.registry import AGENTS
from ai_history.export.errors import InvalidOutputDirectoryError
from ai_history.export.layout import ArchiveLayout, read_layout
from ai_history.export.redacted_paths import restore_project_paths
from ai_history.export.selection import select_groups
from ai_history.query.filters import SessionFilter
from ai_history.query.inventory import SessionInventory
from ai_history.query.source_group import SourceGroup
from ai_history.stores.git import find_main_worktree, find_worktree_root


class ExportOptions(NamedTuple):
    output_directory: Path | None = None  # None selects the project's `.history`
    redact: bool = False
    dry_run: bool = False
    workers: int | None = None
    progress: bool = False
    detail: Detail = DEFAULT_DETAIL


class ExportPlan(NamedTuple):
    """The selected sessions and a validated destination. A plan is executed at most once."""

    inventory: SessionInventory
    session_filter: SessionFilter
    options: ExportOptions
    archive: ArchiveDirectory
    manifest: ArchiveManifest
    layout: ArchiveLayout  # before the export
    groups: list[SourceGroup]
    is_first_export: bool
    diagnostics: list[Diagnostic]

    def read_layout(self) -> ArchiveLayout:
        """Return the validated layout of the archive as it is now."""
        return read_layout(self.archive, self.manifest, self.inventory, redact=self.options.redact)


def build_export_plan(inventory: SessionInventory, session_filter: SessionFilter, options: ExportOptions) -> ExportPlan:
    """Select the sessions to export. Raise an `ExportError` if the output directory cannot receive them."""
    root = _resolve_output_directory(inventory, options)
    archive = ArchiveDirectory(root, dry_run=options.dry_run)
    with collect_diagnostics() as diagnostics:
        manifest = ArchiveManifest(root, inventory.config.redaction_settings, AGENTS, use_saved_overview=True)
        manifest.invalidate_other_details(options.detail)
        restore_project_paths(manifest, inventory)
        groups = select_groups(inventory, session_filter, manifest, options.workers, progress=options.progress)
        layout = read_layout(archive, manifest, inventory, redact=options.redact)
    is_first = not manifest.overview.projects
    return ExportPlan(inventory, session_filter, options, archive, manifest, layout, groups, is_first, diagnostics)


def _resolve_output_directory(inventory: SessionInventory, options: ExportOptions) -> Path:
    if options.output_directory:
        root = options.output_directory.expanduser().resolve()
    elif options.redact:
        raise UsageError("--redact writes a separate copy, so it requires --out DIR")
    elif (root := Path(_find_default_parent(inventory), DEFAULT_ARCHIVE_NAME)).is_symlink():
        raise InvalidOutputDirectoryError(root, "is a symbolic link; to write to its target, pass the target to --out")
    if root.exists() and not root.is_dir():
        raise InvalidOutputDirectoryError(root, "is a file; pass a directory to --out")
    return root


def _find_default_parent(inventory: SessionInventory) -> str:
    """Return the root of the project or of its worktree, if the working directory is in one; else that directory."""
    if not (directory := get_working_directory()):
        raise HistoryError("the working directory no longer exists; pass an output directory to --out")
    if inventory.project and get_relative_path(directory, inventory.project):
        return inventory.project
    worktree = find_worktree_root(directory)
    if worktree and inventory.resolver.canonicalize_project(find_main_worktree(worktree)) == inventory.project:
        return worktree
    return directory
