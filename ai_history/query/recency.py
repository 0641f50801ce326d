"""Skip the decoding of sessions that ended too early for a query.

The later of a file's modification time and its last stored timestamp bounds its turns, since the first can be reset and
the second need not be the latest. A session without both is always decoded.
"""

import os
import stat
from collections.abc import Callable
from datetime import datetime
from math import inf

from ai_history.query.inventory import SessionInventory
from ai_history.query.selection import SessionSelection
from ai_history.query.source_group import SourceGroup, list_relatives
from ai_history.query.summary_cache import ListedSession, SummaryCache
from ai_history.stores.last_timestamp import read_last_timestamp
from ai_history.stores.sqlite import DATABASE_SUFFIXES

CLOCK_TOLERANCE_SECONDS = 26 * 3600  # the largest difference between two time zones
BATCH_GROWTH = 8

SelectionFactory = Callable[[list[SourceGroup]], SessionSelection]


class RecencySearch:
    def __init__(self, inventory: SessionInventory, create_selection: SelectionFactory) -> None:
        self._groups = inventory.groups
        self._create_selection = create_selection
        changed_groups = SummaryCache(inventory).list_changed_groups(self._groups)
        times = {group.key: _read_last_activity_time(group) for group in changed_groups}
        self._bounds = {key: time + CLOCK_TOLERANCE_SECONDS for key, time in times.items() if time < inf}
        """By key, the latest possible timestamp of each group that may be skipped."""

    def select_since(self, timestamp: str) -> SessionSelection:
        """Return a selection that has every session that was active at or after `timestamp`, and its family."""
        return self._select_by_bound(min(_to_seconds(timestamp), max(self._bounds.values(), default=inf)))

    def select_newest(self) -> SessionSelection:
        """Return a selection whose first result is the first result of a selection of all groups."""
        bounds, group_count = sorted(self._bounds.values(), reverse=True), 1
        while group_count < len(bounds):
            selection = self._select_by_bound(bounds[group_count - 1])
            if results := selection.list_results():
                newest_time = _to_seconds(results[0].updated_at)
                if not selection.skipped_groups or newest_time > bounds[group_count]:
                    return selection
                return self._select_by_bound(newest_time)
            group_count *= BATCH_GROWTH
        return self._create_selection(self._groups)

    def _select_by_bound(self, min_bound: float) -> SessionSelection:
        groups = [group for group in self._groups if self._bounds.get(group.key, inf) >= min_bound]
        keys = {group.key for group in (*groups, *list_relatives(self._groups, groups))}
        selection = self._create_selection([group for group in self._groups if group.key in keys])
        skipped_groups = [group for group in self._groups if group.key not in keys]
        if skipped_groups and not self._is_consistent(selection.all_sessions):
            return self._create_selection(self._groups)
        selection.skipped_groups = skipped_groups
        return selection

    def _is_consistent(self, sessions: list[ListedSession]) -> bool:
        """Return whether each of `sessions` is within its bound, and has no parent that discovery did not find."""
        keys = {session.key for session in sessions}
        return all(
            (session.parent_id == session.group.parent_id or (session.group.agent, session.parent_id) in keys)
            and _to_seconds(session.updated_at) <= self._bounds.get(session.group.key, inf)
            for session in sessions
        )


def _read_last_activity_time(group: SourceGroup) -> float:
    """Return the latest modification time or last timestamp of the files of `group`, or infinity if it is unknown."""
    if not group.sources or any(source.shares_path or source.fingerprint is not None for source in group.sources):
        return inf
    transcript_paths = [*(str(source.path) for source in group.sources), *(file.path for file in group.archived_files)]
    related_paths = [str(path) for source in group.sources for path in source.related_files if os.path.lexists(path)]
    times = []
    for path in (*transcript_paths, *related_paths):
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or path.endswith(DATABASE_SUFFIXES):
                return inf
            timestamp = read_last_timestamp(path)
        except (OSError, ValueError):
            return inf
        if timestamp:
            times.append(_to_seconds(timestamp))
        elif path in transcript_paths:
            return inf
        times.append(status.st_mtime)
    return max(times)


def _to_seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
