"""Accessors for stored JSON, in which any field may be missing or have an unexpected type."""

from collections.abc import Container, Mapping
from typing import Any

from ai_history.common.json_codec import parse_json
from ai_history.stores.records import Record


def get_nested(value: Any, *keys: str | int) -> Any:
    """Return `value[keys[0]][keys[1]]...`, or None if a lookup fails. The typed variants return an empty value."""
    try:
        for key in keys:
            if value is None:
                break
            value = value.get(key) if type(value) is dict else value[key]  # a missing key is common; raising is slow
    except (LookupError, TypeError):
        return None
    return value


def get_str(value: Any, *keys: str | int) -> str:
    nested = get_nested(value, *keys)
    return nested if isinstance(nested, str) else ""


def get_dict(value: Any, *keys: str | int) -> Record:
    nested = get_nested(value, *keys)
    return nested if isinstance(nested, dict) else {}


def get_list(value: Any, *keys: str | int) -> list[Any]:
    nested = get_nested(value, *keys)
    return nested if isinstance(nested, list) else []


def get_records(value: Any, *keys: str | int) -> list[Record]:
    return [item for item in get_list(value, *keys) if isinstance(item, dict)]


def get_number(value: object) -> float:
    """Return `value` if it is a number, otherwise 0."""
    return value if isinstance(value, int | float) else 0


def parse_embedded_json(value: Any) -> Any:
    """Parse `value` if it is the JSON text of an object or array; otherwise return it unchanged."""
    if isinstance(value, (str, bytes)) and value[:16].lstrip()[:1] in ("{", "[", b"{", b"["):
        try:
            return parse_json(value)
        except ValueError:
            pass
    return value


def get_unique_id(value: Any) -> str | None:
    """Return `value` if it is long enough for a turn id. Shorter ids are counters, which other sessions repeat."""
    return value if isinstance(value, str) and len(value) >= 20 else None


def omit_keys(record: Mapping[str, Any], keys: Container[str]) -> Record:
    return {key: value for key, value in record.items() if key not in keys}
