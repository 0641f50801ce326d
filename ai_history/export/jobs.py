"""Run the session writer in worker processes, and record its results in the manifest."""

import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ai_history.archive.manifest import ExportRecord
from ai_history.common.diagnostics import Diagnostic, catch_errors, collect_diagnostics
from ai_history.common.disk_collections import reserve_items
from ai_history.common.fingerprints import get_fingerprint_size
from ai_history.common.process_pool import run_jobs
from ai_history.export.family_secrets import FamilySecrets, restore_secrets, retain_secrets
from ai_history.export.pages.links import SessionLinks
from ai_history.export.plan import ExportPlan
from ai_history.export.state import ExportState
from ai_history.query.source_group import SourceGroup, list_relatives
from ai_history.query.summary_cache import ListedSession, SummaryCache

if TYPE_CHECKING:
    from ai_history.export.session_writer import SessionWriter, WrittenSession

Job = TypeVar("Job", SourceGroup, str)  # a group to decode, or the name of an archived session to write again
PathPrefixes = Mapping[str | None, str]  # by project


class JobRunner:
    def __init__(self, plan: ExportPlan, state: ExportState, prefixes: PathPrefixes) -> None:
        self._plan = plan
        self._manifest = plan.manifest
        self._state = state
        self._prefixes = prefixes

    def write_sessions(self, groups: list[SourceGroup], outdated_names: list[str]) -> None:
        """Write `groups`, then `outdated_names`, then the pages that contain a newly found secret of a relative."""
        inventory, options = self._plan.inventory, self._plan.options
        restore_secrets(self._manifest, inventory.redactor, options.workers)
        initial_families = self._collect_family_secrets()
        summary_cache = SummaryCache(inventory) if groups and not options.dry_run else None
        self._state.statuses = reserve_items(self._state.statuses, len(groups))
        self._manifest.reserve_entries(len(groups))
        if summary_cache:
            summary_cache.reserve_rows(len(groups))
        for group in self._write_groups(groups, summary_cache):  # one at a time, so that they are merged
            self._manifest.scan_files()
            self._write_groups([group], None)
        if summary_cache:
            summary_cache.save()
        # The names that a multi-session source covers are known only after it is decoded.
        self._rewrite_sessions([name for name in outdated_names if not self._manifest.entries[name]["is_up_to_date"]])
        if not options.dry_run:
            families = self._collect_family_secrets()
            self._rewrite_sessions(list(families.find_outdated_pages(self._manifest, initial_families)))
            if options.redact:
                retain_secrets(self._manifest)

    def _write_groups(self, groups: list[SourceGroup], summary_cache: SummaryCache | None) -> list[SourceGroup]:
        """Write `groups`, and return those that wrote to the same name as another."""
        groups = sorted(groups, key=SourceGroup.get_read_order)
        group_keys_by_name = reserve_items(dict[str, str](), len(groups))
        colliding_keys: set[str] = set()
        for group, results, diagnostics in self._run_jobs(groups, array("q", map(SourceGroup.estimate_size, groups))):
            for result in results:
                if other_key := group_keys_by_name.get(name := result.name.casefold()):
                    colliding_keys.update((other_key, group.key))
                group_keys_by_name[name] = group.key
            self._record_group(group, results, diagnostics, summary_cache)
        if self._plan.options.dry_run or not colliding_keys:
            return []
        return sorted((group for group in groups if group.key in colliding_keys), key=attrgetter("key"))

    def _rewrite_sessions(self, names: list[str]) -> None:
        sizes = [get_fingerprint_size(self._manifest.entries[name]["jsonl_fingerprint"]) for name in names]
        for _, _, diagnostics in self._run_jobs(names, sizes):
            self._state.diagnostics += diagnostics

    def _run_jobs(
        self, jobs: Sequence[Job], sizes: Sequence[int]
    ) -> "Iterator[tuple[Job, list[WrittenSession], list[Diagnostic]]]":
        if not jobs:
            return
        state, options = self._state, self._plan.options
        run_job = partial(_run_job, self._create_writer(), self._manifest.root, self._prefixes)
        merged_names = []
        for job, (results, diagnostics) in run_jobs(run_job, jobs, sizes, options.workers, progress=options.progress):
            for name, entry, status, redaction_count, _ in results:
                self._manifest.set_entry(name, entry)
                if name in state.diverged_files:
                    merged_names.append(name)
                if redaction_count > state.redaction_counts.get(name, 0):
                    state.redaction_counts[name] = redaction_count
                # An archived session that was only verified is not counted as exported.
                if state.statuses.get(name, "unchanged") == "unchanged" and (status != "unchanged" or job != name):
                    state.statuses[name] = status
            yield job, results, diagnostics
        for name in merged_names:
            state.diverged_files.pop(name, None)

    def _create_writer(self) -> "SessionWriter":
        from ai_history.export.session_writer import SessionWriter

        entries = self._manifest.entries.copy()  # a forked worker must not read a table on disk while it changes
        return SessionWriter(
            self._plan.archive,
            entries,
            SessionLinks(entries),
            self._plan.inventory.page_redactor,
            self._collect_family_secrets(),
            self._state.conflict_copies,
            self._state.diverged_files,
            ((group.agent, group.id) for group in self._state.groups),
            redact=self._plan.options.redact,
            detail=self._plan.options.detail,
        )

    def _record_group(
        self,
        group: SourceGroup,
        results: "list[WrittenSession]",
        diagnostics: list[Diagnostic],
        summary_cache: SummaryCache | None,
    ) -> None:
        """Cache the export of `group`. Diagnostics about its sources are cached too, and reported by every run."""
        archive_prefix = f"{self._manifest.root}{os.sep}"
        source_diagnostics = [item for item in diagnostics if not item.path.startswith(archive_prefix)]
        self._state.diagnostics += [item for item in diagnostics if item.path.startswith(archive_prefix)]
        needs_retry = any(diagnostic.is_data_loss for diagnostic in diagnostics)
        fingerprint, names = None if needs_retry else group.fingerprint, tuple(result.name for result in results)
        self._manifest.set_export(group.key, ExportRecord(fingerprint, names, tuple(source_diagnostics)))
        summaries = [result.summary for result in results if result.summary]
        if summary_cache and not needs_retry and len(summaries) == len(results):
            summary_cache.store_summaries(group, summaries, source_diagnostics, [])

    def _collect_family_secrets(self) -> FamilySecrets:
        return FamilySecrets(self._manifest, self._unselected_relatives)

    @cached_property
    def _unselected_relatives(self) -> list[ListedSession]:
        """The sessions that a filter omits, but whose secrets may occur in the selected ones."""
        inventory = self._plan.inventory
        if not (relatives := list_relatives(inventory.groups, self._state.groups)):
            return []
        summary_cache = SummaryCache(inventory, self._plan.options.workers, progress=False)
        return summary_cache.list_sessions(relatives)


def _run_job(
    writer: "SessionWriter", root: Path, prefixes: PathPrefixes, job: SourceGroup | str
) -> "tuple[list[WrittenSession], list[Diagnostic]]":
    results = []
    with collect_diagnostics() as diagnostics:
        if isinstance(job, str):
            with catch_errors(root / f"{job}.jsonl"):
                results.append(writer.rewrite_session(job))
        else:
            with catch_errors(job.path):
                results = writer.write_group(job, prefixes[job.location.project])
    return results, diagnostics
