"""Seeded corruption of one file of a store. Each function returns the strings that it may have removed."""

import json
import sqlite3
from contextlib import closing

REPLACEMENTS = [None, None, 7, -1, 1e308, True, "", "text", [], {}, [None], [[]], {"type": None}, ["a", 1]]
PARENT_KEYS = {
    "parentUuid",
    "parentId",
    "parentID",
    "parent_id",
    "parent_session_id",
    "logicalParentUuid",
    "parentSession",
}
EVERYTHING = None  # the damage is not confined to one record


def corrupt_file(path, rng):
    content = path.read_bytes()
    if content.startswith(b"SQLite format 3"):
        return _corrupt_database(path, rng)
    how = rng.choice(["cut", "bytes", *["value"] * 8])
    if how == "value" and ".jsonl" in path.name and not path.name.endswith(".zst"):
        lines = content.split(b"\n")
        index = rng.choice([index for index, line in enumerate(lines) if line] or [0])
        lines[index], cost = _corrupt_json(lines[index], rng, whole_record=True)
        path.write_bytes(b"\n".join(lines))
        return cost
    changed, cost = _corrupt_json(content, rng) if how == "value" else (_corrupt_bytes(content, rng, how), EVERYTHING)
    path.write_bytes(changed)
    return cost


def _corrupt_bytes(content, rng, how):
    at = rng.randrange(len(content) + 1)
    return content[:at] if how == "cut" else content[:at] + rng.randbytes(4) + content[at + 4 :]


def _corrupt_json(text, rng, whole_record=False):
    try:
        root = [json.loads(text)]
    except ValueError:
        return _corrupt_bytes(text, rng, rng.choice(["cut", "bytes"])), EVERYTHING
    holder, key, record = rng.choice(list(_iter_slots(root, root[0], whole_record)))
    cost = iter_strings(record)
    if key in PARENT_KEYS and rng.random() < 0.7:
        holder[key] = holder.get("uuid") or holder.get("id")
    elif isinstance(holder, dict) and rng.random() < 0.3:
        del holder[key]
    else:
        holder[key] = rng.choice(REPLACEMENTS)
    return json.dumps(root[0]).encode(), cost


def _iter_slots(holder, record, settled):
    """(container, key, the record that it is part of). In a document, a record is an item of an outermost list."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        is_item = not settled and isinstance(holder, list) and value is not record
        yield holder, key, value if is_item else record
        if isinstance(value, dict | list):
            yield from _iter_slots(value, value if is_item else record, settled or is_item)


def _corrupt_database(path, rng):
    how = rng.choice(["table", "column", "cut", "bytes", *["cell"] * 10])
    if how in ("cut", "bytes"):
        path.write_bytes(_corrupt_bytes(path.read_bytes(), rng, how))
        return EVERYTHING
    with closing(sqlite3.connect(path)) as database, database:
        table = rng.choice(
            [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        )
        cursor = database.execute(f'SELECT * FROM "{table}"')
        columns, rows = [column[0] for column in cursor.description], cursor.fetchall()
        column = rng.choice(columns)
        if how == "table" or not rows:
            database.execute(f'DROP TABLE IF EXISTS "{table}"' if not table.startswith("sqlite_") else "SELECT 1")
            return EVERYTHING
        if how == "column":
            database.execute(f'ALTER TABLE "{table}" RENAME COLUMN "{column}" TO renamed')
            return EVERYTHING
        row = dict(zip(columns, rng.choice(rows), strict=True))
        value, cost = rng.choice([None, 7, "text", b"\xff", row.get("id")]), EVERYTHING
        if isinstance(row[column], bytes):
            value, cost = _corrupt_json(row[column], rng)
        elif isinstance(row[column], str) and row[column][:1] in ("{", "["):
            value, cost = _corrupt_json(row[column].encode(), rng, whole_record=True)
            value = value.decode(errors="replace")
        where = " AND ".join(f'"{name}" IS ?' for name in columns)
        try:
            database.execute(f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE {where}', [value, *row.values()])
        except sqlite3.IntegrityError:
            return []
    return cost


def iter_strings(value):
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            return [value, *iter_strings(json.loads(value))]
        except ValueError:
            pass
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in iter_strings(item)]
    return [value] if isinstance(value, str) else []
