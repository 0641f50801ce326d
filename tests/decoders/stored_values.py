"""Reads every value in a store's JSON, JSONL and SQLite files without the decoders, and adds unknown fields to them."""

import json
import sqlite3
from contextlib import closing, suppress
from itertools import count

INJECTED_KEY = "zzFutureField"


def iter_stored_values(path):
    """Yield (trail, scalar) for a file. A trail lists (object, key) pairs, from the file's or table's name down."""
    if _is_database(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            for table in _list_tables(connection):
                for row in _read_rows(connection, f'SELECT * FROM "{table}"'):
                    yield from _iter_scalars(row, (({}, table),))
    else:
        for document in _parse_documents(path):
            if isinstance(document, dict | list):
                yield from _iter_scalars(document, (({}, path.name),))


def inject_unknown_fields(paths):
    """Add `INJECTED_KEY` with a unique value to each object and row in the files at `paths`."""
    markers = (f"future-{number}-value" for number in count())
    for path in paths:
        if _is_database(path):
            with closing(sqlite3.connect(path)) as connection, connection:
                for table in _list_tables(connection):
                    with suppress(sqlite3.Error):  # a table without rowid
                        _inject_into_table(connection, table, markers)
        elif any(isinstance(document, dict | list) for document in _parse_documents(path)):
            lines = [
                document if isinstance(document, bytes) else _dump(_inject(document, markers)).encode()
                for document in _parse_documents(path)
            ]
            path.write_bytes(b"".join(line + b"\n" for line in lines))


def parse_embedded(value):
    """Return the object or array whose JSON text is `value`, or else `value`."""
    if isinstance(value, str | bytes) and value[:1] in ("{", "[", b"{", b"["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _inject_into_table(connection, table, markers):
    rows = _read_rows(connection, f'SELECT rowid AS "row id", * FROM "{table}"')
    # A key-value table has no record of its own.
    is_record = bool(rows) and len(rows[0]) > 3
    if is_record:
        connection.execute(f'ALTER TABLE "{table}" ADD COLUMN {INJECTED_KEY}')
    for row in rows:
        changes = {INJECTED_KEY: next(markers)} if is_record else {}
        for column, value in row.items():
            if (parsed := parse_embedded(value)) is not value:
                text = _dump(_inject(parsed, markers))
                changes[column] = text.encode() if isinstance(value, bytes) else text
        for column, value in changes.items():
            connection.execute(f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?', (value, row["row id"]))


def _inject(value, markers):
    if isinstance(value, list):
        return [_inject(item, markers) for item in value]
    if not isinstance(value, dict):
        return value
    # An object with one key may be a tagged union, and an object of objects may be a map: neither gains fields.
    is_record = len(value) > 1 and not all(isinstance(item, dict | list) for item in value.values())
    fields = {key: _inject(item, markers) for key, item in value.items()}
    return fields | {INJECTED_KEY: next(markers)} if is_record else fields


def _iter_scalars(value, trail):
    value = parse_embedded(value)
    if isinstance(value, dict):
        for key, item in value.items():
            # The value `v` of a mutation belongs to the field at the path `k`.
            keys = value["k"] if key == "v" and isinstance(value.get("k"), list) else []
            steps = [(value, name) for name in keys if isinstance(name, str)] or [(value, key)]
            yield from _iter_scalars(item, (*trail, *steps))
    elif isinstance(value, list):
        for item in value:
            yield from _iter_scalars(item, trail)
    else:
        yield trail, value


def _parse_documents(path):
    """Return the file's one document, or its lines, of which those that are not JSON stay bytes."""
    content = path.read_bytes()
    if (document := parse_embedded(content.strip())) != content.strip():
        return [document]
    return [parse_embedded(line) for line in content.splitlines()] if ".json" in path.name else []


def _is_database(path):
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _list_tables(connection):
    query = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite_%'"
    return sorted(name for (name,) in connection.execute(query))


def _read_rows(connection, query):
    cursor = connection.execute(query)
    return [dict(zip([column[0] for column in cursor.description], row, strict=True)) for row in cursor]


def _dump(value):
    return json.dumps(value, separators=(",", ":"))
