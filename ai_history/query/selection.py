"""Apply a `SessionQuery` to an inventory, and complete the summaries of the results."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property

from ai_history.common.diagnostics import Diagnostic
from ai_history.common.shell import format_command, quote_argument
from ai_history.decoders.registry import AGENTS
from ai_history.model.summary import SessionSummary
from ai_history.query.extracts import Extract
from ai_history.query.filters import SessionQuery
from ai_history.query.inventory import SessionInventory
from ai_history.query.source_group import SourceGroup
from ai_history.query.summary_cache import ListedSession, SummaryCache

MIN_SHORT_ID_LENGTH = 8


class SessionList(list[SessionSummary]):
    """Summaries, and in `total_count` the number of matching sessions before the query's limit was applied."""

    def __init__(self, summaries: Iterable[SessionSummary] = (), total_count: int = 0) -> None:
        super().__init__(summaries)
        self.total_count = total_count


class SessionSelection:
    def __init__(
        self,
        inventory: SessionInventory,
        query: SessionQuery,
        extracts: Sequence[Extract] = (),
        *,
        groups: list[SourceGroup] | None = None,
        workers: int | None,
        progress: bool,
        needs_previews: bool = True,
    ) -> None:
        """Summarize `groups`, by default all of the inventory's, and build `extracts` in the same pass.

        A caller that shows chat text must not set `needs_previews` to False.
        """
        self.inventory = inventory
        self.query = query
        self.skipped_groups: list[SourceGroup] = []
        """The groups that are too old to match. They are missing from `all_sessions`."""
        self.session_filter = query.build_filter()
        self.summary_cache = SummaryCache(inventory, workers, progress=progress, needs_previews=needs_previews)
        if query.file is not None:
            from ai_history.query.blame.changed_files import filter_changing_sessions
            from ai_history.query.blame.extract import BLAME_EXTRACT

            extracts = list(dict.fromkeys([*extracts, BLAME_EXTRACT]))
        self.all_sessions = self.summary_cache.list_sessions(inventory.groups if groups is None else groups, extracts)
        self.matching_sessions = (
            [session for session in self.all_sessions if self.session_filter.matches(session.summary)]
            if self.session_filter.is_active
            else self.all_sessions.copy()
        )
        """Newest first, with children."""
        if query.file is not None:
            self.matching_sessions = filter_changing_sessions(
                query.file, self.matching_sessions, inventory, self.summary_cache, add_roots=not query.include_children
            )

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.inventory.diagnostics, *self.summary_cache.diagnostics]

    def list_results(self) -> list[ListedSession]:
        """Return the matching sessions, without children unless the query includes them or the parent is missing."""
        if self.query.include_children:
            return self.matching_sessions.copy()
        parent_ids = {session.parent_id for session in self.matching_sessions}
        parent_keys = {session.key for session in self.all_sessions if session.id in parent_ids}
        return [
            session for session in self.matching_sessions if (session.group.agent, session.parent_id) not in parent_keys
        ]

    def list_summaries(self) -> SessionList:
        sessions = self.list_results()
        return SessionList(map(self.get_summary, sessions[: self.query.limit]), len(sessions))

    def get_summary(self, session: ListedSession) -> SessionSummary:
        child_count = self.summary_cache.child_counts[session.key]
        summary = add_storage_fields(session.summary, self.inventory, session.group, child_count)
        return summary._replace(short_id=_shorten_id(summary.id, self._sorted_ids))

    @cached_property
    def _sorted_ids(self) -> list[str]:
        ids = {session.id for session in self.all_sessions}
        return sorted(ids.union(group.id for group in self.skipped_groups))


def add_storage_fields(
    summary: SessionSummary, inventory: SessionInventory, group: SourceGroup, child_count: int
) -> SessionSummary:
    """Return `summary` with the fields that depend on where the session is stored."""
    return summary._replace(
        agent=group.agent,
        project=group.location.project,
        path=str(group.path),
        child_count=child_count,
        is_live=bool(group.sources),
        is_archived=(group.agent, summary.id) in inventory.archived_keys,
        show_command=_format_show_command(summary, inventory),
        resume_command=_format_resume_command(summary, group),
    )


def _shorten_id(session_id: str, sorted_ids: list[str]) -> str:
    """Return the shortest prefix of `session_id` that no other id in `sorted_ids` starts with."""
    index = bisect_left(sorted_ids, session_id)
    adjacent_ids = [*sorted_ids[max(0, index - 1) : index], *sorted_ids[index + 1 : index + 2]]
    prefixes = (session_id[:length] for length in range(MIN_SHORT_ID_LENGTH, len(session_id)))
    return next(
        (prefix for prefix in prefixes if not any(other.startswith(prefix) for other in adjacent_ids)), session_id
    )


def _format_show_command(summary: SessionSummary, inventory: SessionInventory) -> str:
    options = ["--agent", summary.agent]
    for option, paths in (("--home", inventory.scope.homes), ("--root", inventory.scope.roots)):
        options += [argument for path in paths for argument in (option, str(path))]
    arguments = [*options, "--", summary.id] if summary.id.startswith("-") else [summary.id, *options]
    return format_command(["ai-history", "show", *arguments])


def _format_resume_command(summary: SessionSummary, group: SourceGroup) -> str | None:
    template = AGENTS[group.agent].resume_command if group.agent in AGENTS else None
    native_id = next((source.native_id or summary.id for source in group.sources if not source.is_partial), None)
    if not template or not native_id or native_id.startswith("-") or summary.parent_session_id:
        return None
    command = template.format(quote_argument(native_id))
    return f"cd {quote_argument(summary.cwd)} && {command}" if summary.cwd else command
