"""The record tree of a transcript: topological order, and the branches that a rewind abandoned."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import TypeGuard

from ai_history.decoders.base import Record, get_dict, get_str
from ai_history.decoders.claude_code.batches import RecordBatches


class RecordTree:
    """The parent links of a transcript. It retains no records, so that a long file can be read in batches."""

    def __init__(self) -> None:
        self.parents: dict[str, str | None] = {}
        self._previous_uuid: str | None = None
        self._last_message_uuid: str | None = None
        self._has_branches = False

    def sort_records(self, batches: RecordBatches) -> Iterator[tuple[Record, str | None]]:
        """Yield (record, uuid) for the current batch in file order, but parents first. Skip repeated uuids."""
        pending_children: defaultdict[str, list[Record]] = defaultdict(list)
        batch_uuids: set[str] | None = None
        for record in batches.batch:
            if not isinstance(uuid := record.get("uuid"), str) or not uuid:
                yield record, None
                continue
            if (parent := record.get("parentUuid")) != self._previous_uuid and self._is_unseen(parent):
                batch_uuids = batch_uuids or {get_str(other, "uuid") for other in batches.extend_batch()}
                if parent in batch_uuids:
                    pending_children[parent].append(record)
                    continue
                batches.mark_lookahead_failed()
            if self._add_node(record, uuid):
                yield record, uuid
            if pending_children:
                yield from self._release_descendants(uuid, pending_children)
        if pending_children:  # their parents form a cycle
            batches.mark_lookahead_failed()
            cyclic_record_ids = {id(record) for records in pending_children.values() for record in records}
            for record in batches.batch:
                if id(record) in cyclic_record_ids and self._add_node(record, record["uuid"]):
                    yield record, record["uuid"]

    def _is_unseen(self, uuid: object) -> TypeGuard[str]:
        return isinstance(uuid, str) and uuid not in self.parents

    def _release_descendants(
        self, parent: str, pending_children: dict[str, list[Record]]
    ) -> Iterator[tuple[Record, str]]:
        stack = pending_children.pop(parent, [])[::-1]
        while stack:
            record = stack.pop()
            if self._add_node(record, record["uuid"]):
                yield record, record["uuid"]
            stack += reversed(pending_children.pop(record["uuid"], ()))

    def _add_node(self, record: Record, uuid: str) -> bool:
        if uuid in self.parents:
            return False
        parent = record.get("parentUuid", self._previous_uuid) or record.get("logicalParentUuid")
        if parent != self._previous_uuid:
            self._has_branches = True
            # A parent can be missing, and in a fork a compaction boundary refers to its own descendant.
            is_parent_missing = parent and not (isinstance(parent, str) and parent in self.parents)
            # A partial compaction branches off before the summarized turns, but does not abandon them.
            if is_parent_missing or "messagesSummarized" in get_dict(record.get("compactMetadata")):
                parent = self._previous_uuid
        self.parents[uuid] = parent or None
        self._previous_uuid = uuid
        if record.get("type") in ("user", "assistant"):
            self._last_message_uuid = uuid
        return True

    def find_abandoned_uuids(self, prompt_uuids: Container[str]) -> set[str]:
        """Return the uuids of side branches that contain one of `prompt_uuids`.

        Other side branches, such as parallel tool results, are active.
        """
        if not self._has_branches:
            return set()
        active_path, ancestor = set(), self._last_message_uuid
        while ancestor:
            active_path.add(ancestor)
            ancestor = self.parents[ancestor]
        branch_roots: dict[str, str] = {}
        for uuid, parent in self.parents.items():
            if uuid not in active_path:
                branch_roots[uuid] = branch_roots.get(parent or "", uuid)
        # A branch below the last message, such as an unanswered queued prompt, continues the active path.
        abandoned_roots = {root for uuid, root in branch_roots.items() if uuid in prompt_uuids}
        return {
            uuid
            for uuid, root in branch_roots.items()
            if root in abandoned_roots and self.parents[root] != self._last_message_uuid
        }
