"""Ordering of messages that name their parent, and selection of the active branch."""

from collections import defaultdict
from collections.abc import Mapping


class MessageTree:
    """A forest built from `parent_ids`, which maps each id, in chronological order, to its parent or to None.

    A parent that is not in the mapping stands for the message that precedes its first child.
    """

    def __init__(self, parent_ids: Mapping[str, str | None]) -> None:
        self.parent_ids: dict[str, str | None] = {}
        substitutes: dict[str, str | None] = {}
        previous_id = None
        for message_id, parent_id in parent_ids.items():
            if parent_id is not None and parent_id not in parent_ids:
                parent_id = substitutes.setdefault(parent_id, previous_id)
            self.parent_ids[message_id], previous_id = parent_id, message_id

    def list_depth_first(self) -> list[str]:
        """Return every id once, with each branch contiguous and siblings in chronological order."""
        children: defaultdict[str | None, list[str]] = defaultdict(list)
        for message_id, parent_id in self.parent_ids.items():
            children[parent_id].append(message_id)
        visited_ids: dict[str, None] = {}
        stack = [*children[None], *self.parent_ids][::-1]  # the members of a cycle are reached last
        while stack:
            if (message_id := stack.pop()) not in visited_ids:
                visited_ids[message_id] = None
                stack += reversed(children.get(message_id, ()))
        return list(visited_ids)

    def find_ancestors(self, message_id: str | None) -> set[str]:
        """Return `message_id` and its ancestors."""
        ancestor_ids: set[str] = set()
        while message_id is not None and message_id not in ancestor_ids:
            ancestor_ids.add(message_id)
            message_id = self.parent_ids[message_id]
        return ancestor_ids

    def find_active_ids(self, leaf_id: object) -> set[str]:
        """Return the branch that ends at `leaf_id`, or at the latest leaf if that is not a known id."""
        if isinstance(leaf_id, str) and leaf_id in self.parent_ids:
            return self.find_ancestors(leaf_id)
        inner_ids = set(self.parent_ids.values())
        leaf_ids = [message_id for message_id in self.parent_ids if message_id not in inner_ids]
        return self.find_ancestors(leaf_ids[-1]) if leaf_ids else set(self.parent_ids)
