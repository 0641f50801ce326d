"""The active branch of a transcript, and the records that a fork copied."""

from ai_history.decoders.base import Record, get_str

CONVERSATION_TYPES = ("message", "reasoning", "function_call", "function_call_result")


def find_active_indexes(records: list[Record]) -> set[int]:
    """Return the indexes of the conversation records from the root to the last one, or to a later rewind's target."""
    parent_indexes: dict[int, int | None] = {}
    indexes_by_id: dict[str, int | None] = {}  # the id of any other record stands for that record's parent
    leaf_index = None
    for index, record in enumerate(records):
        parent_id = get_str(record, "parentId") or get_str(record, "logicalParentId")
        parent_index = indexes_by_id.get(parent_id, leaf_index)
        if record.get("type") in CONVERSATION_TYPES:
            parent_indexes[index] = parent_index
            leaf_index = parent_index = index
        elif record.get("type") == "resend-fork-notice":
            leaf_index = parent_index = parent_index if parent_id else None
        if record_id := get_str(record, "id"):
            indexes_by_id[record_id] = parent_index
    active_indexes = set()
    while leaf_index is not None:
        active_indexes.add(leaf_index)
        leaf_index = parent_indexes[leaf_index]
    return active_indexes


def find_fork_point(records: list[Record]) -> tuple[str, int]:
    """Return (origin session id, number of copied records), or ("", 0) if the session is not a fork."""
    origin_ids = [get_str(record, "meta", "forkedFrom") for record in records]
    origin_id = next(filter(None, reversed(origin_ids)), "")
    return origin_id, origin_ids.index(origin_id) if origin_id else 0
