"""Compares and merges arbitrary JSON values."""

import re
from typing import Any

from ai_history.common.json_codec import serialize_json

MAX_REPLACEABLE_SIZE = 40  # bytes of JSON; a conflicting old value up to this size is replaced by the new one
OMISSION_MARKER = r"\s?<truncated \d+ bytes>\s?"  # replaces the middle of a long string in an abridged transcript


def contains_text(text: str, other: str) -> bool:
    """Return whether `other` is a prefix of `text`, or is `text` with its middle replaced by `OMISSION_MARKER`."""
    if text.startswith(other):
        return True
    if "<truncated " not in other:
        return False
    head, *chunks = re.split(OMISSION_MARKER, other)
    return bool(chunks) and text.startswith(head) and text[len(head) :].endswith(chunks[-1])


def is_superset(value: Any, other: Any) -> bool:
    """Return whether `value` contains all of `other`. Strings and lists are compared as prefixes."""
    if value == other or other in (None, "", [], {}):
        return True
    if isinstance(value, str) and isinstance(other, str):
        return contains_text(value, other)
    if isinstance(value, dict) and isinstance(other, dict):
        return all(is_superset(value.get(key), item) for key, item in other.items())
    if isinstance(value, list) and isinstance(other, list):
        return len(value) >= len(other) and all(map(is_superset, value, other))
    return False


def merge_values(old: Any, new: Any) -> Any:
    """Return the superset of `old` and `new`. Dicts are merged by key; in a conflict, the larger value wins."""
    if is_superset(new, old):
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        return merge_dicts(old, new)
    if is_superset(old, new):
        return old
    is_larger = isinstance(old, str | list | dict) and len(serialize_json(old)) > max(
        len(serialize_json(new)), MAX_REPLACEABLE_SIZE
    )
    return old if is_larger else new


def merge_dicts(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {key: merge_values(old.get(key), new.get(key)) for key in old | new}


def merge_stored_fields(old: Any, new: Any) -> Any:
    """Like `merge_values`, but keep the elements of both arrays if neither array contains the other."""
    if old == new or old is None:
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: merge_stored_fields(old.get(key), new.get(key)) for key in (*new, *old)}
    if isinstance(old, list) and isinstance(new, list) and not is_superset(new, old) and not is_superset(old, new):
        new_items = set(map(serialize_json, new))
        return [item for item in old if serialize_json(item) not in new_items] + new
    return merge_values(old, new)
