"""Load one session, given its id or a prefix of it, and its descendants."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ai_history.archive.tombstones import load_tombstones
from ai_history.common.diagnostics import report_diagnostics
from ai_history.common.errors import AmbiguousSessionIdError, HistoryError, SessionNotFoundError
from ai_history.config import Config
from ai_history.model import Session
from ai_history.model.lineage import match_id_prefix
from ai_history.model.summary import SessionSummary
from ai_history.query.filters import SessionQuery
from ai_history.query.group_index import GroupIndex
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.recency import RecencySearch
from ai_history.query.selection import SessionSelection
from ai_history.query.session_scan import InventoryScope
from ai_history.query.source_group import SourceGroup
from ai_history.query.summary_cache import ListedSession, SummaryCache


class LoadedSession(NamedTuple):
    lookup: "SessionLookup"
    group: SourceGroup
    turns: Session
    siblings: list[Session]  # the other sessions of `group`
    attributes_only: bool  # as in `load_sessions`

    @property
    def id(self) -> str:
        return self.turns[0].session_id

    @property
    def inventory(self) -> SessionInventory:
        return self.lookup.inventory

    def count_children(self) -> int:
        return len(self._list_child_groups()) + sum(turns[0].parent_session_id == self.id for turns in self.siblings)

    def load_descendants(self, visited_ids: frozenset[str] = frozenset()) -> "list[LoadedSession]":
        """Return the descendants depth first, oldest first."""
        candidates = [
            self._replace(group=group, turns=turns, siblings=[])
            for group in self._list_child_groups()
            for turns in load_sessions(group, attributes_only=self.attributes_only)
        ]
        candidates += [self._replace(turns=turns) for turns in self.siblings]
        visited_ids |= {self.id}
        children = {
            child.id: child
            for child in candidates
            if child.turns[0].parent_session_id == self.id and child.id not in visited_ids
        }
        return [
            descendant
            for child in sorted(children.values(), key=lambda child: child.turns[0].timestamp)
            for descendant in (child, *child.load_descendants(visited_ids))
        ]

    def _list_child_groups(self) -> Sequence[SourceGroup]:
        return self.lookup.index.list_children((self.group.agent, self.id))


class LoadOptions(NamedTuple):
    """The arguments of `load_sessions`."""

    leaf_id: str | None = None
    attributes_only: bool = False


class SessionLookup:
    """Loads any number of sessions of one inventory."""

    def __init__(
        self, inventory: SessionInventory, query: SessionQuery, workers: int | None, *, progress: bool
    ) -> None:
        self.inventory = inventory
        self.query = query
        self.index = GroupIndex(inventory.groups)
        self._workers = workers
        self._progress = progress

    @cached_property
    def summary_cache(self) -> SummaryCache:
        return SummaryCache(self.inventory, self._workers, progress=False)

    def load(self, session_id: str | SessionSummary | None, options: LoadOptions) -> LoadedSession:
        """Return the session that `session_id` selects, or with None the newest one that matches the query."""
        if session_id is None:
            return self._load_newest(options._replace(leaf_id=None))
        if isinstance(session_id, SessionSummary):
            return self._load_by_prefix(session_id.id, session_id.agent, options)
        return self._load_by_prefix(session_id, None, options)

    def find_group(self, prefix: str, agent: str | None = None) -> SourceGroup | None:
        """Return the group that `prefix` identifies without decoding, if there is one."""
        candidates = self.index.match_prefix(prefix, agent)
        return candidates[0] if len(candidates) == 1 and not self.query.build_filter().is_active else None

    def _load_newest(self, options: LoadOptions) -> LoadedSession:
        selection = RecencySearch(self.inventory, self._select_sessions).select_newest()
        if sessions := selection.list_results():
            return self._load_listed(sessions[0], options)
        raise self._create_not_found_error(None, selection)

    def _load_by_prefix(self, prefix: str, agent: str | None, options: LoadOptions) -> LoadedSession:
        """Decode no other session if `prefix` alone identifies a group."""
        if (group := self.find_group(prefix, agent)) and (session := self._load_from_group(group, group.id, options)):
            return session
        groups = [group for group in self.inventory.groups if agent in (None, group.agent)]
        # The ids in a file of several sessions are known only after decoding.
        for searched_groups in (self.index.match_prefix(prefix, agent), groups):
            selection = self._select_sessions(searched_groups)
            sessions = {session.key: session for session in selection.matching_sessions}
            keys = match_id_prefix(prefix, {key: value.parent_id for key, value in sessions.items()})
            if len(keys) == 1:
                return self._load_listed(sessions[keys[0]], options)
            if keys:
                raise AmbiguousSessionIdError(prefix, [(*key, sessions[key].summary.title) for key in keys])
        raise self._create_not_found_error(prefix, selection)

    def _select_sessions(self, groups: list[SourceGroup]) -> SessionSelection:
        return SessionSelection(
            self.inventory, self.query, groups=groups, workers=self._workers, progress=self._progress
        )

    def _create_not_found_error(self, prefix: str | None, selection: SessionSelection) -> SessionNotFoundError:
        """Also report the unreadable sources, since the session may be in one."""
        report_diagnostics(diagnostic for diagnostic in selection.diagnostics if diagnostic.is_data_loss)
        scope = self.inventory.scope
        return SessionNotFoundError(prefix, bool(selection.session_filter.is_active or scope.agents or scope.project))

    def _load_listed(self, listed: ListedSession, options: LoadOptions) -> LoadedSession:
        if session := self._load_from_group(listed.group, listed.id, options):
            return session
        raise SessionNotFoundError(listed.id)

    def _load_from_group(self, group: SourceGroup, session_id: str, options: LoadOptions) -> LoadedSession | None:
        leaf_id, attributes_only = options.leaf_id, options.attributes_only and group.id == session_id
        sessions = load_sessions(group, leaf_id, attributes_only=attributes_only)
        turns = next((turns for turns in sessions if turns[0].session_id == session_id), [])
        siblings = [sibling for sibling in sessions if sibling is not turns]
        if group.id != session_id:  # its archived copy is a separate group
            from ai_history.merge.sessions import merge_sessions

            for other in self.inventory.groups:
                for archived in load_sessions(other) if (other.agent, other.id) == (group.agent, session_id) else ():
                    turns = merge_sessions(archived, turns).turns
        if turns and leaf_id is not None and not (turns := [turn for turn in turns if turn.active]):
            raise HistoryError(f"the selected branch of session {session_id} has no turns")
        return LoadedSession(self, group, turns, siblings, attributes_only) if turns else None


def has_same_settings(inventory: SessionInventory, scope: InventoryScope, config: Config) -> bool:
    """Return whether `inventory` was built with `scope`, `config` and the current set of forgotten sessions."""
    return (inventory.scope, inventory.config, inventory.forgotten_keys) == (scope, config, load_tombstones())
