"""Open an agent's SQLite database read-only, including its WAL, without blocking its writer."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.stores.files import get_regular_file_size

if TYPE_CHECKING:
    import sqlite3

BUSY_TIMEOUT_SECONDS = 2
WAL_FORMAT_VERSIONS = b"\2\2"  # at offset 18 of the database header
MAX_COPY_BYTES = 32 << 20
MAX_SNAPSHOT_COUNT = 2
UNLOCKED_MODE = f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none"
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".vscdb")
Row = dict[str, Any]


class Database:
    """Rows are dicts, so that `SELECT *` and `row.get` tolerate columns that differ between releases."""

    def __init__(self, connection: "sqlite3.Connection") -> None:
        self._connection = connection

    @cached_property
    def table_names(self) -> set[str]:
        return {
            row["name"] for row in self.fetch_rows("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        }

    def get_column_names(self, table: str) -> set[str]:
        return {row["name"] for row in self.fetch_rows("SELECT name FROM pragma_table_info(?)", table)}

    def fetch_rows(self, query: str, *values: object) -> list[Row]:
        return list(self.iter_rows(query, *values))

    def iter_rows(self, query: str, *values: object) -> Iterator[Row]:
        """Stream a large result. Outside WAL mode this blocks the agent's writes, so prefer `fetch_rows`."""
        cursor = self._connection.execute(query, values)
        names = [column[0] for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)

    def fetch_value(self, query: str, *values: object) -> Any:
        row = self._connection.execute(query, values).fetchone()
        return row[0] if row else None


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    import sqlite3

    size = get_regular_file_size(path)
    for suffix in ("-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            size += get_regular_file_size(Path(f"{path}{suffix}"))
    with ExitStack() as stack:
        try:
            connection = _connect_without_creating_files(stack, path, size)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise
            # SQLite cannot create its -shm file on a read-only disk. `immutable` needs none, but skips the WAL.
            if _get_wal_fingerprint(path):
                connection = _connect_to_snapshot(path)
            else:
                connection = _connect(stack, path, "immutable=1")
        yield Database(connection)


def _connect_without_creating_files(stack: ExitStack, path: Path, size: int) -> "sqlite3.Connection":
    """Connect to `path`. For a closed database in WAL mode, `mode=ro` would leave -wal and -shm files behind."""
    if os.path.exists(f"{path}-shm") and os.path.exists(f"{path}-wal"):
        return _connect(stack, path, "mode=ro")
    fingerprint = _get_database_fingerprint(path)
    if _get_wal_fingerprint(path):
        if size <= MAX_COPY_BYTES or sys.version_info < (3, 12):  # `setconfig` is new in 3.12
            return _connect_to_snapshot(path)
        stack.callback(_check_unchanged, path, fingerprint)
        return _connect(stack, path, UNLOCKED_MODE)
    with path.open("rb", buffering=0) as file:
        is_in_wal_mode = file.read(20)[18:] == WAL_FORMAT_VERSIONS
    if not is_in_wal_mode:
        return _connect(stack, path, "mode=ro")
    stack.callback(_check_unchanged, path, fingerprint)  # `immutable` takes no lock
    return _connect(stack, path, "immutable=1")


def _check_unchanged(path: Path, fingerprint: str) -> None:
    if _get_database_fingerprint(path) != fingerprint:
        raise ValueError("the database changed while it was read; the next run reads it again")


def _connect(stack: ExitStack, path: Path, mode: str) -> "sqlite3.Connection":
    import sqlite3

    uri = f"{path.absolute().as_uri()}?{mode}".replace("file://", "file:////", path.drive.startswith("\\\\"))
    connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT_SECONDS)))
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    if sys.version_info >= (3, 12) and mode == UNLOCKED_MODE:
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)  # a checkpoint can delete the WAL
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the WAL index in memory, not in a -shm file
    if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("BEGIN")  # one snapshot for all queries; in other modes it would block the writer
    connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
    return connection


def _connect_to_snapshot(path: Path) -> "sqlite3.Connection":
    """Connect to a copy of `path`. It is reused, since a database is opened once for each of its sessions."""
    import threading

    return _create_snapshot(path, _get_database_fingerprint(path), (os.getpid(), threading.get_ident()))


@lru_cache(maxsize=MAX_SNAPSHOT_COUNT)
def _create_snapshot(path: Path, fingerprint: str, owner: tuple[int, int]) -> "sqlite3.Connection":
    """Copy `path` into a temporary database, which the system deletes even if the process is killed.

    `fingerprint` and `owner`, the process and thread that may use the connection, are only cache keys.
    """
    import shutil
    import sqlite3
    import tempfile

    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        source, snapshot = _connect(stack, copy, "mode=ro"), sqlite3.connect("")
        source.backup(snapshot)
        snapshot.text_factory = source.text_factory
    return snapshot


def _get_wal_fingerprint(path: str | Path) -> str:
    """Return "size:mtime", or "" for an empty WAL. A reader can create one or change its ctime."""
    try:
        status = os.stat(f"{path}-wal")
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}" if status.st_size else ""


def _get_database_fingerprint(path: str | Path) -> str:
    return get_file_fingerprint(path) + _get_wal_fingerprint(path)


def get_content_fingerprint(path: str) -> str:
    """Return the fingerprint of `path` and, for a database, of its WAL."""
    return _get_database_fingerprint(path) if path.endswith(DATABASE_SUFFIXES) else get_file_fingerprint(path)
