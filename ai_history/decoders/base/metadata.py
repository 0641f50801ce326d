"""Assembly of a turn's `metadata` from the unlisted fields of its records."""

from typing import Any

from ai_history.decoders.base.drafts import MutableTurn
from ai_history.decoders.base.fields import PartialArray, add_identifying_keys
from ai_history.model import OTHER_RECORDS_KEY, OTHER_VALUES_KEY, SESSION_METADATA_KEY, TOOL_RESULTS_KEY

Fields = dict[str, Any]
MAX_MERGE_DEPTH = 8  # deeper objects are compared as single values


def combine_fields(earlier: Fields | None, later: Fields) -> Fields:
    """Return the union of two records' fields. A replaced value is listed under its path in `_otherValues`."""
    if not earlier or earlier == later:
        return later
    replaced_values: list[tuple[str, Any]] = []
    fields = _combine_objects(earlier, later, (), replaced_values)
    if replaced_values:
        stored = fields.pop(OTHER_VALUES_KEY, {})
        other_values = fields[OTHER_VALUES_KEY] = dict(stored) if isinstance(stored, dict) else {"": [stored]}
        for path, value in replaced_values:
            if value not in (values := other_values.get(path, [])):
                other_values[path] = [*values, value]
    return fields


def _combine_objects(earlier: Fields, later: Fields, path: tuple[str, ...], replaced: list[tuple[str, Any]]) -> Fields:
    fields = dict(earlier)  # stored objects are shared with the decoder, so they are never modified
    for key, value in later.items():
        old_value = fields.get(key)
        if old_value is None:
            fields[key] = value
        elif value is None or old_value == value:
            pass
        elif isinstance(value, dict) and isinstance(old_value, dict) and len(path) < MAX_MERGE_DEPTH:
            fields[key] = _combine_objects(old_value, value, (*path, key), replaced)
        elif isinstance(value, PartialArray) and isinstance(old_value, PartialArray):
            fields[key] = PartialArray(old_value + value)
        else:
            fields[key] = value
            replaced.append((".".join((*path, key)), old_value))
    return fields


def omit_detail(fields: Fields, detail: object, depth: int = 2) -> Fields:
    """Return `fields` without the values that a turn's `detail` is, or has under the same key."""
    detail_fields = detail if isinstance(detail, dict) else {}
    remaining_fields = {}
    for key, value in fields.items():
        if value is detail or (key in detail_fields and detail_fields[key] is value):
            continue
        if depth > 1 and value and isinstance(value, dict) and not (value := omit_detail(value, detail, depth - 1)):
            continue
        remaining_fields[key] = value
    return remaining_fields


def omit_repeated_fields(fields: Fields, turn: MutableTurn) -> Fields:
    """Return `fields` without those that the turn's own records have with the same value."""
    own_fields = turn.metadata
    return {key: value for key, value in fields.items() if own_fields.get(key) != value} if own_fields else fields


def build_metadata(turn: MutableTurn, session_fields: Fields | None = None) -> Fields | None:
    """Return the `metadata` of `turn`, or None if it has none."""
    if not (turn.result_metadata or turn.other_records or session_fields):
        return turn.metadata or None
    sections = {
        TOOL_RESULTS_KEY: {
            call_id: remaining_fields
            for call_id, fields in (turn.result_metadata or {}).items()
            if (remaining_fields := omit_repeated_fields(fields, turn))
        },
        OTHER_RECORDS_KEY: [
            add_identifying_keys(remaining_fields, record)
            for record, fields in turn.other_records or ()
            if (remaining_fields := omit_repeated_fields(fields, turn))
        ],
        SESSION_METADATA_KEY: session_fields,
    }
    return combine_fields(turn.metadata, {key: section for key, section in sections.items() if section}) or None
