"""Selection of the active branch in a tree of entries."""

from ai_history.decoders.base import Record

ROOT = -1


def find_active_indexes(entries: list[Record], leaf_id: str | None) -> set[int]:
    """Return the indexes of the entries from the root to `leaf_id` (None: the stored leaf; "": no entry).

    Only an earlier entry can be a parent, so there are no cycles. An entry with an invalid parent follows the leaf.
    """
    index_by_id: dict[str, int] = {}
    parent_indexes: list[int] = []
    leaf_index, follows_header = ROOT, False

    def resolve_link(entry: Record, key: str) -> int:
        link = entry.get(key, "")
        if link is None:
            return leaf_index if follows_header else ROOT
        return index_by_id.get(link, leaf_index) if isinstance(link, str) else leaf_index

    for index, entry in enumerate(entries):
        entry_type, target_index = entry.get("type"), index
        parent_indexes.append(resolve_link(entry, "parentId"))
        if entry_type == "leaf":
            leaf_index = target_index = resolve_link(entry, "targetId")
        elif "activeLeafId" in entry:  # appended to an inactive branch
            leaf_index = resolve_link(entry, "activeLeafId")
        elif entry.get("appendMode") != "side":
            leaf_index = index
        follows_header = entry_type == "session"  # a reused file has a second header, which is not a rewind
        if isinstance(entry_id := entry.get("id"), str) and entry_id:
            index_by_id[entry_id] = target_index
    if leaf_id is not None:
        if leaf_id and leaf_id not in index_by_id:
            raise ValueError(f"the session has no entry {leaf_id!r}")
        leaf_index = index_by_id.get(leaf_id, ROOT)
    active_indexes = set()
    while leaf_index != ROOT:
        active_indexes.add(leaf_index)
        leaf_index = parent_indexes[leaf_index]
    return active_indexes
