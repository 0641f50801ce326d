"""Assembly of log records, and detection of rewound ones."""

from collections.abc import Iterable

from ai_history.decoders.base import Record, get_dict, get_list, get_nested, get_str


def join_fragments(lines: Iterable[Record]) -> list[Record]:
    """Merge the `lines` that share a uuid into one record."""
    records: dict[object, Record] = {}
    for line in lines:
        first_fragment = records.setdefault(get_str(line, "uuid") or len(records), line)
        if first_fragment is not line and first_fragment != line:
            parts = get_list(first_fragment, "message", "parts")
            parts += get_list(line, "message", "parts")
            first_fragment.update(
                {key: value for key, value in line.items() if key == "usageMetadata" or key not in first_fragment}
            )
            first_fragment["message"] = {**get_dict(first_fragment, "message"), "parts": parts}
    return list(records.values())


def find_rewound_indexes(records: list[Record]) -> set[int]:
    """Return the indexes that are not ancestors of the leaf. A broken parent link falls back to the previous record."""
    index_by_uuid = {get_str(record, "uuid"): index for index, record in enumerate(records)}
    index_by_uuid.pop("", None)
    rewound_indexes: set[int] = set()
    # Another process can append a metadata record, such as a title, with a stale parent.
    index = next((index for index in reversed(range(len(records))) if _can_be_leaf(records[index])), 0)
    while index > 0:
        record = records[index]
        is_rewind_to_start = record.get("subtype") == "rewind" and get_nested(record, "parentUuid") is None
        parent_index = -1 if is_rewind_to_start else index_by_uuid.get(get_str(record, "parentUuid"), index)
        parent_index = min(parent_index, index - 1)
        rewound_indexes.update(range(parent_index + 1, index))
        index = parent_index
    return rewound_indexes


def _can_be_leaf(record: Record) -> bool:
    return record.get("type") in ("user", "assistant", "tool_result") or record.get("subtype") == "rewind"
