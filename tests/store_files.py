"""Writers for the files and databases of a test store."""

import json
import sqlite3
from contextlib import closing


def write_store_file(path, content):
    """Write text, bytes or JSON to `path`. A list becomes one line per item if the name contains `.jsonl`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list) and ".jsonl" in path.name:
        content = "".join(json.dumps(record) + "\n" for record in content)
    elif not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_store_database(path, script, /, **rows_by_table):
    """Run the SQL `script`, then insert rows given as `table=[{column: value}]`. Lists and dicts become JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(script)
        for table, row in ((table, row) for table, rows in rows_by_table.items() for row in rows):
            values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
            connection.execute(f"INSERT INTO {table} ({','.join(row)}) VALUES ({','.join('?' * len(row))})", values)
    return path
