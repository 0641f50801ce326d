"""Bring an archive up to date, while it is locked."""

from collections.abc import Callable

from ai_history.archive.attributes import add_attributes
from ai_history.export import changes
from ai_history.export.backup import Backup
from ai_history.export.conflicts import iter_archive_files
from ai_history.export.jobs import JobRunner
from ai_history.export.pages.index import remove_indexes, render_index_pages
from ai_history.export.pages.links import update_links
from ai_history.export.plan import ExportPlan
from ai_history.export.reconciliation import reconcile_archive
from ai_history.export.state import ExportState


def update_archive(plan: ExportPlan, state: ExportState, backup: Backup, on_wait: Callable[[], None]) -> None:
    """`on_wait` is called if another process has locked the archive or its private copy."""
    with plan.archive.acquire_lock(on_wait), backup.open_mirror(on_wait):
        plan.manifest.scan_files()
        try:
            reconcile_archive(plan, state, backup)
            _write_changes(plan, state, backup)
        finally:
            if not plan.options.dry_run:
                plan.manifest.save()


def _write_changes(plan: ExportPlan, state: ExportState, backup: Backup) -> None:
    archive, manifest, layout = plan.archive, plan.manifest, plan.read_layout()
    groups = changes.find_changed_groups(plan, state)
    outdated_names = changes.find_outdated_names(plan, state, groups)
    prefixes = layout.assign_prefixes(
        ((group.location.project, group.agent) for group in groups), plan.inventory.page_redactor
    )
    state.index_name = layout.choose_top_index()
    layout.write_ignore_files()  # before any file that they must ignore
    JobRunner(plan, state, prefixes).write_sessions(groups, outdated_names)
    if not plan.options.dry_run:
        manifest.scan_files()
        update_links(archive, manifest, state.excluded_names)
        backup.update(iter_archive_files(archive, manifest))
        _write_indexes(plan, state)


def _write_indexes(plan: ExportPlan, state: ExportState) -> None:
    layout = plan.read_layout()
    state.index_name = layout.choose_top_index()
    layout.write_ignore_files()
    if layout.is_in_own_project:
        add_attributes(plan.archive, state.index_name)
    index_names = set()
    for name, content in render_index_pages(
        plan.archive, plan.manifest, state.index_name, plan.inventory.page_redactor
    ):
        plan.archive.update_file(name, content)
        index_names.add(name)
    remove_indexes(plan.archive, keep=index_names)
    changes.mark_index_current(plan, state, layout)
