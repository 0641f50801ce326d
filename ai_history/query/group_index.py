"""Find source groups by id, parent and family, without scanning an inventory for each session."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ai_history.model.lineage import SessionKey, find_root
from ai_history.query.source_group import SourceGroup


class GroupIndex:
    """Each table is built on first use."""

    def __init__(self, groups: Sequence[SourceGroup]) -> None:
        self._groups = groups

    def match_prefix(self, prefix: str, agent: str | None = None) -> list[SourceGroup]:
        """Return the groups that have `prefix` as their id, or else as their native id, or else as a prefix."""
        if exact_matches := [group for group in self._groups_by_id.get(prefix, ()) if agent in (None, group.agent)]:
            return exact_matches
        groups = [group for group in self._groups if agent in (None, group.agent)]
        return [group for group in groups if any(source.native_id == prefix for source in group.sources)] or [
            group for group in groups if group.id.startswith(prefix)
        ]

    def list_children(self, key: SessionKey) -> Sequence[SourceGroup]:
        return self._groups_by_parent.get(key, ())

    def list_relatives(self, group: SourceGroup) -> list[SourceGroup]:
        """Return the other groups of the family of `group`."""
        agent, root_id = root = find_root((group.agent, group.id), self._parents)
        members = [member for member in self._groups_by_id.get(root_id, ()) if member.agent == agent]
        members += [member for member in self._descendants_by_root.get(root, ()) if member.id != root_id]
        return [member for member in members if member.id != group.id]

    @cached_property
    def _groups_by_id(self) -> dict[str, list[SourceGroup]]:
        groups_by_id = defaultdict(list)
        for group in self._groups:
            groups_by_id[group.id].append(group)
        return groups_by_id

    @cached_property
    def _parents(self) -> dict[SessionKey, str]:
        return {(group.agent, group.id): group.parent_id for group in self._groups if group.parent_id}

    @cached_property
    def _groups_by_parent(self) -> dict[SessionKey, list[SourceGroup]]:
        groups_by_parent = defaultdict(list)
        for group in self._groups:
            if group.parent_id:
                groups_by_parent[group.agent, group.parent_id].append(group)
        return groups_by_parent

    @cached_property
    def _descendants_by_root(self) -> dict[SessionKey, list[SourceGroup]]:
        groups_by_root: defaultdict[SessionKey, list[SourceGroup]] = defaultdict(list)
        for parent_key, children in self._groups_by_parent.items():
            groups_by_root[find_root(parent_key, self._parents)] += children
        return groups_by_root
