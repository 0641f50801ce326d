"""What an export did, or in a dry run would do."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.file_names import is_jsonl_file
from ai_history.common.diagnostics import Diagnostic
from ai_history.export.backup import Backup
from ai_history.export.plan import ExportPlan
from ai_history.export.related_projects import find_nested_projects, find_similar_projects
from ai_history.export.state import ExportState, SessionStatus


class ExportedSession(NamedTuple):
    """The files of one session, relative to the output directory."""

    status: SessionStatus
    name: str  # the files' path without the extension

    @property
    def jsonl_file(self) -> str:
        return f"{self.name}.jsonl"

    @property
    def markdown_file(self) -> str:
        return f"{self.name}.md"


class ExportResult(NamedTuple):
    output_directory: Path
    index_path: Path | None
    project: str | None  # None if all projects were exported
    is_dry_run: bool
    is_redacted: bool
    is_first_export: bool
    is_filtered: bool  # the project may have sessions that the query did not select
    new_count: int
    updated_count: int
    unchanged_count: int
    statuses: Mapping[str, SessionStatus]  # by the name of each session; on disk after a large export
    archive_only_count: int  # sessions with archived turns that are no longer in the agent's store
    restored_count: int  # sessions restored from the private copy
    merged_conflict_count: int  # sync-conflict JSONL files
    redaction_count: int
    private_copy: Path | None
    is_private_copy_new: bool
    omitted_projects: list[str]  # below a deleted project, with no evidence that they were part of it
    similar_projects: list[str]  # if the project has no sessions, the most similar paths that have some
    diagnostics: list[Diagnostic]

    @property
    def changed_sessions(self) -> list[ExportedSession]:
        """The new and the updated sessions."""
        return [
            ExportedSession(status, name) for name, status in sorted(self.statuses.items()) if status != "unchanged"
        ]

    @property
    def session_count(self) -> int:
        return self.new_count + self.updated_count + self.unchanged_count


def build_export_result(
    plan: ExportPlan, state: ExportState, backup: Backup, diagnostics: list[Diagnostic]
) -> ExportResult:
    """Summarize `state`. `diagnostics` are those of the execution that `state` did not record."""
    inventory, root = plan.inventory, plan.archive.root
    counts = Counter(state.statuses.values())
    return ExportResult(
        output_directory=root,
        index_path=root / state.index_name if state.index_name else None,
        project=inventory.project,
        is_dry_run=plan.options.dry_run,
        is_redacted=plan.options.redact,
        is_first_export=plan.is_first_export,
        is_filtered=bool(inventory.groups or inventory.scope.agents),
        new_count=counts["new"],
        updated_count=counts["updated"],
        unchanged_count=counts["unchanged"],
        statuses=state.statuses,
        archive_only_count=_count_archive_only_sessions(plan, state, counts["unchanged"]),
        restored_count=state.restored_count,
        merged_conflict_count=sum(is_jsonl_file(file) for files in state.conflict_copies.values() for file in files),
        redaction_count=sum(state.redaction_counts.values()),
        private_copy=backup.directory,
        is_private_copy_new=backup.is_new,
        omitted_projects=find_nested_projects(inventory) if counts else [],
        similar_projects=[] if counts else find_similar_projects(inventory),
        diagnostics=[*inventory.diagnostics, *state.diagnostics, *plan.diagnostics, *diagnostics],
    )


def _count_archive_only_sessions(plan: ExportPlan, state: ExportState, unchanged_count: int) -> int:
    """Count the sessions that were not selected, too, if that proves that their sources were deleted."""
    inventory = plan.inventory
    is_selection_complete = not (
        plan.session_filter.is_active
        or any(tag for _, tag in inventory.scope.agents)
        or any(diagnostic.is_data_loss for diagnostic in (*inventory.diagnostics, *state.diagnostics))
    )
    names = set(filter(state.statuses.get, plan.manifest.overview.archive_only_names))
    if is_selection_complete and unchanged_count < plan.manifest.overview.entry_count:
        entries = plan.manifest.core_entries
        unselected_names = (name for name in entries if name not in state.statuses)
        names.update(
            name for name in unselected_names if entries[name]["header"] and name.split("/")[-2] in inventory.agents
        )
    return len(names - state.excluded_names)
