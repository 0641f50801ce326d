"""Apply what happened outside the agents' stores since the last export. The caller has locked the archive."""

from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import HIDDEN_PAGE_SUFFIX, PART_INFIX
from ai_history.archive.manifest import ArchiveManifest
from ai_history.archive.tombstones import load_tombstones
from ai_history.decoders.registry import AGENTS
from ai_history.export.backup import Backup
from ai_history.export.conflicts import adopt_directory_copies, iter_archive_files, schedule_merges
from ai_history.export.excluded_sessions import find_excluded_names
from ai_history.export.pages.hidden import list_part_names, update_hidden_pages
from ai_history.export.plan import ExportPlan
from ai_history.export.purge import purge_sessions
from ai_history.export.renaming import rename_secret_names
from ai_history.export.selection import select_groups
from ai_history.export.state import ExportState

if TYPE_CHECKING:
    from ai_history.archive.mirror import Mirror


def reconcile_archive(plan: ExportPlan, state: ExportState, backup: Backup) -> None:
    """Restore deleted files, delete forgotten sessions, apply exclusions, and find sync-conflict copies."""
    if backup.mirror:
        _restore_private_files(plan, state, backup.mirror)
    _purge_forgotten_sessions(plan, state, backup.directory)
    adopt_directory_copies(plan.archive, plan.manifest)
    rename_secret_names(plan.archive, plan.manifest, plan.inventory.redactor, state.diverged_files)
    _apply_exclusions(plan, state)
    state.conflict_copies = schedule_merges(plan.archive, plan.manifest, state.diverged_files, state.excluded_names)


def _restore_private_files(plan: ExportPlan, state: ExportState, mirror: "Mirror") -> None:
    state.diverged_files = mirror.diverged_files
    if not mirror.missing_files:
        return
    restored_names = [file.removesuffix(".jsonl") for file in mirror.missing_files if file.endswith(".jsonl")]
    state.restored_count = len(restored_names)
    state.statuses.update(dict.fromkeys(restored_names, "new"))
    layout = plan.read_layout()
    layout.top_directories.update(file.partition("/")[0] for file in mirror.missing_files)
    layout.write_ignore_files()
    mirror.restore_files(plan.inventory.project)
    plan.manifest.scan_files()
    # The selection depends on the archived sessions.
    state.groups = select_groups(
        plan.inventory, plan.session_filter, plan.manifest, plan.options.workers, progress=plan.options.progress
    )


def _purge_forgotten_sessions(plan: ExportPlan, state: ExportState, private_directory: Path | None) -> None:
    """Delete what `forget` could not reach, or what git or a sync client has restored since."""
    if plan.options.dry_run or not (keys := load_tombstones()):
        return
    if new_keys := keys - plan.inventory.forgotten_keys:  # `forget` ran after the groups were selected
        state.groups = [
            group.exclude_sessions({session_id for agent, session_id in new_keys if agent == group.agent})
            for group in state.groups
        ]
    for file in purge_sessions(plan.archive, plan.manifest, keys):
        state.restored_count -= bool(state.statuses.pop(file.removesuffix(".jsonl"), None))
    if private_directory:
        private_manifest = ArchiveManifest(private_directory, plan.inventory.config.redaction_settings, AGENTS)
        purge_sessions(ArchiveDirectory(private_directory), private_manifest, keys)


def _apply_exclusions(plan: ExportPlan, state: ExportState) -> None:
    """Hide the pages of excluded sessions and keep their JSONL. From a redacted export, delete both."""
    archive, manifest = plan.archive, plan.manifest
    files = [  # the manifest lists the others
        file
        for file in iter_archive_files(archive, manifest)
        if PART_INFIX in file or file.endswith(HIDDEN_PAGE_SUFFIX)
    ]
    state.excluded_names = find_excluded_names(plan.inventory, archive, manifest, files)
    if plan.options.redact:
        for name in state.excluded_names:
            part_files = [f"{part_name}.md" for part_name in list_part_names(files, {name})]
            for file in filter(archive.exists, (*part_files, f"{name}.jsonl")):
                archive.remove_file(file)
            manifest.delete_entry(name)
    elif state.excluded_names or any(file.endswith(HIDDEN_PAGE_SUFFIX) for file in files):
        plan.read_layout().write_ignore_files()
        update_hidden_pages(archive, files, state.excluded_names)
        manifest.scan_files()
    for name in state.excluded_names:
        state.statuses.pop(name, None)
