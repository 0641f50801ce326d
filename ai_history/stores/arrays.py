"""Read JSON arrays that agents rewrite in place, so that a crash can truncate or corrupt them."""

import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.common.json_codec import format_compact_json, make_serializable, parse_json
from ai_history.stores.files import read_bytes, read_text
from ai_history.stores.records import CorruptRecord, Record

MAX_CORRUPT_RANGES = 100  # each costs a pass over the text; the text after this many becomes one corrupt record


def read_json_array(path: Path) -> list[Record]:
    """Return the valid items, with a `CorruptRecord` for each invalid range. `null` or no content gives []."""
    try:
        items = parse_json(read_bytes(path))
    except ValueError:
        return list(iter_json_array(path))
    if not isinstance(items, list):
        return [] if items is None else [CorruptRecord(format_compact_json(items), path.name, "not an array")]
    return [
        item if isinstance(item, dict) else CorruptRecord(format_compact_json(item), path.name, "not an object")
        for item in items
    ]


def iter_json_array(path: Path) -> Iterator[Record]:
    """Parse items lazily. After an invalid range, resume at the next object that has the first one's first key."""
    import json

    text, decoder = read_text(path), json.JSONDecoder(strict=False, parse_constant=str)
    separator_pattern, first_key = re.compile(r"[\s\0,\[\]]*"), re.search(r'\{\s*"\w+"\s*:', text)
    offset = corrupt_count = 0
    while (separator := separator_pattern.match(text, offset)) and (start := separator.end()) < len(text):
        try:
            item, offset = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            item = None
        if isinstance(item, dict):
            yield make_serializable(item)
            continue
        corrupt_count += 1
        offset = text.find(first_key[0], start + 1) if first_key and corrupt_count < MAX_CORRUPT_RANGES else -1
        offset = len(text) if offset < 0 else offset
        yield CorruptRecord(text[start:offset], f"{path.name}, character {start}")
