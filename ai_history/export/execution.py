"""Execute an export plan. An archive that is up to date is neither locked nor written."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from ai_history.archive.file_names import is_jsonl_file, is_session_name
from ai_history.archive.registration import register_archive
from ai_history.common.diagnostics import Diagnostic, collect_diagnostics
from ai_history.export import changes
from ai_history.export.backup import Backup
from ai_history.export.excluded_sessions import find_excluded_names, remove_from_sites
from ai_history.export.plan import ExportPlan
from ai_history.export.protection import protect_archive
from ai_history.export.result import ExportResult, build_export_result
from ai_history.export.state import ExportState

MAX_EMPTY_SOURCE_BYTES = 1 << 20  # a larger source is assumed to contain a session
GROUP_BATCH_SIZE = 100  # groups whose sizes are checked before any of them is decoded
UNREADABLE_MESSAGE = "contains no readable turn; restore it from a backup, or delete it to keep only the Markdown"


def execute_export_plan(plan: ExportPlan, on_wait: Callable[[Path], None] | None = None) -> ExportResult:
    """Update the archive. `on_wait` is called with the archive's root if another export has locked it."""
    inventory, options = plan.inventory, plan.options
    if not options.dry_run:
        inventory.record_identities()
    state = ExportState(plan.groups)
    with collect_diagnostics() as diagnostics:
        backup = Backup(plan)
        if _has_session_files(plan) or backup.exists() or _has_decodable_session(state):
            _export_sessions(plan, state, backup, lambda: on_wait(plan.archive.root) if on_wait else None)
        else:  # no archive is created, and an old index must not keep the titles of deleted sessions
            from ai_history.export.pages.index import remove_indexes

            remove_indexes(plan.archive, keep=())
    return build_export_result(plan, state, backup, diagnostics)


def _has_session_files(plan: ExportPlan) -> bool:
    if plan.manifest.overview.generated_directories:
        return True
    from ai_history.export.conflicts import iter_archive_files

    return any(
        is_session_name(posixpath.basename(file)) and is_jsonl_file(file)
        for file in iter_archive_files(plan.archive, plan.manifest)
    )


def _has_decodable_session(state: ExportState) -> bool:
    """Return whether any selected source has turns; a store may contain only empty drafts."""
    from ai_history.query.loader import load_sessions

    with collect_diagnostics() as diagnostics:
        for start in range(0, len(state.groups), GROUP_BATCH_SIZE):
            groups = state.groups[start : start + GROUP_BATCH_SIZE]
            if any(group.estimate_size() > MAX_EMPTY_SOURCE_BYTES for group in groups) or any(
                load_sessions(group, attributes_only=True) for group in groups
            ):
                return True
    state.diagnostics += diagnostics
    return False


def _export_sessions(plan: ExportPlan, state: ExportState, backup: Backup, on_wait: Callable[[], None]) -> None:
    archive, manifest, options, layout = plan.archive, plan.manifest, plan.options, plan.layout
    state.excluded_names = find_excluded_names(plan.inventory, archive, manifest, [])
    if _is_up_to_date(plan, state, backup):
        state.index_name = layout.choose_top_index()
        if not options.dry_run:
            manifest.save_overview()
    else:
        from ai_history.export.update import update_archive

        update_archive(plan, state, backup, on_wait)
        layout = plan.read_layout()
    _add_cached_results(plan, state)
    if not options.redact:
        state.diagnostics[:0] = protect_archive(archive, layout, plan.inventory.project)
    if not options.dry_run:
        register_archive(archive.root, redacted=options.redact)
        remove_from_sites(manifest, state.excluded_names, on_wait)


def _is_up_to_date(plan: ExportPlan, state: ExportState, backup: Backup) -> bool:
    return (
        not changes.find_changed_groups(plan, state)
        and not changes.find_outdated_names(plan, state, [])
        and changes.is_index_current(plan, state, plan.layout)
        and not backup.is_outdated()
    )


def _add_cached_results(plan: ExportPlan, state: ExportState) -> None:
    """Add the sessions that needed no work, and the diagnostics that persist between runs."""
    for names, diagnostics in plan.manifest.iter_export_results(group.key for group in state.groups):
        for name in names:
            state.statuses.setdefault(name, "unchanged")
        state.diagnostics += diagnostics
    for path in plan.manifest.iter_unreadable_files(plan.inventory.agents):
        state.diagnostics.append(Diagnostic("corrupt-data", str(path), UNREADABLE_MESSAGE, is_data_loss=True))
