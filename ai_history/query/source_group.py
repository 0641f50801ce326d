"""A source group is every copy of one session, or of one file of sessions: the input of one decoding job."""

import os
from collections.abc import Sequence
from operator import is_
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_history.common.hashing import compute_cache_key
from ai_history.discovery.projects import ProjectLocation
from ai_history.model.lineage import find_root

if TYPE_CHECKING:
    from ai_history.decoders.base.source import Source

ESTIMATED_ROW_SESSION_BYTES = 300_000  # for a session in a database


class ArchivedFile(NamedTuple):
    path: str


class SourceGroup(NamedTuple):
    agent: str
    id: str
    parent_id: str | None
    location: ProjectLocation
    sources: Sequence["Source"]  # in a large inventory, read from disk on each use
    archived_files: Sequence[ArchivedFile]
    fingerprint: str
    excluded_ids: frozenset[str] = frozenset()  # session ids
    deletion_time: float | None = None  # when the agent will have deleted `sources`, in seconds since the epoch

    @property
    def key(self) -> str:
        return format_group_key(self.agent, self.id)

    @property
    def path(self) -> Path:
        return self.sources[0].path if self.sources else Path(self.archived_files[0].path)

    def exclude_sessions(self, ids: set[str]) -> "SourceGroup":
        if not ids:
            return self
        return self._replace(
            excluded_ids=self.excluded_ids | ids, fingerprint=compute_cache_key((self.fingerprint, sorted(ids)))
        )

    def get_read_order(self) -> tuple[str, int]:
        """Return a sort key that makes the sessions of one file consecutive, in the order of their offsets."""
        source = next(iter(self.sources), None)
        return (str(source.path), source.offset) if source and source.shares_path else ("", 0)

    def estimate_size(self) -> int:
        paths = [str(source.path) for source in self.sources if not source.shares_path]
        row_count = len(self.sources) - len(paths)
        paths += [archive.path for archive in self.archived_files]
        return row_count * ESTIMATED_ROW_SESSION_BYTES + sum(
            os.path.getsize(path) for path in paths if os.path.exists(path)
        )


def format_group_key(agent: str, session_id: str) -> str:
    return f"{agent} {session_id}"


def list_relatives(candidates: list[SourceGroup], groups: list[SourceGroup]) -> list[SourceGroup]:
    """Return the other `candidates` that are in the family of one of `groups`."""
    if groups is candidates or (len(groups) == len(candidates) and all(map(is_, groups, candidates))):
        return []
    keys = {(group.agent, group.id) for group in groups}
    other_groups = [group for group in candidates if (group.agent, group.id) not in keys]
    parents = {(group.agent, group.id): group.parent_id for group in candidates if group.parent_id}
    roots = {find_root(key, parents) for key in keys}
    return [group for group in other_groups if find_root((group.agent, group.id), parents) in roots]
