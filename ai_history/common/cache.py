"""Private, disposable cache files. A missing, corrupt or unwritable one only makes a run slower."""

import marshal
import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar
from zlib import crc32

from ai_history.common import disk_collections
from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import PACKAGE_DIRECTORY, get_cache_directory, get_resource_directory
from ai_history.common.disk_collections import DiskDict, reserve_items
from ai_history.common.hashing import compute_cache_key, compute_state_key

CHECKSUM_BYTES = 24
READ_BUFFER_BYTES = 1 << 16
ROW_BATCH_SIZE = 1000  # so that a large table is never in memory

Row = TypeVar("Row")


@cache
def get_code_fingerprint() -> str:
    """Return a digest of the content of the code and templates, which invalidates the cache when they change.

    It is memoized by the files' fingerprints, so they are read only after an edit or a reinstallation.
    """
    directories = [str(PACKAGE_DIRECTORY), str(get_resource_directory("templates"))]
    states = [state for directory in directories for state in _list_file_states(directory)]
    memo_key = compute_state_key((sys.version, states))
    memo_path = get_cache_directory() / "code-fingerprint"
    with suppress(OSError, ValueError):
        stored_key, digest = memo_path.read_bytes().decode().split()
        if stored_key == memo_key and len(digest) == len(memo_key):
            return digest
    contents = [
        (path.removeprefix(directory), Path(path).read_bytes())
        for directory in directories
        for path, *_ in sorted(_list_file_states(directory))
    ]
    digest = compute_state_key((sys.version, contents))
    if os.path.isdir(memo_path.parent):
        write_cache_file(memo_path, [f"{memo_key} {digest}".encode()])
    return digest


def _list_file_states(directory: str) -> list[tuple[str, int, int, int]]:
    """Return the path, size, modification time and change time of each file below `directory`."""
    states = []
    for entry in os.scandir(directory):
        if entry.is_file():
            status = entry.stat()
            states.append((entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        elif entry.name != "__pycache__" and entry.is_dir():
            states += _list_file_states(entry.path)
    return states


def write_cache_file(path: Path, content: Iterable[bytes]) -> None:
    try:
        if not path.parent.is_dir():
            for directory in reversed(path.relative_to(get_cache_directory()).parents):
                (get_cache_directory() / directory).mkdir(0o700, parents=True, exist_ok=True)
        write_file_atomically(path, content, private=True)
    except OSError:
        with suppress(OSError):
            path.unlink()  # the previous content is stale


def clear_cache() -> None:
    """Delete every table and extract. Other files stay, since AI_HISTORY_CACHE_DIR may name a shared directory."""
    import shutil

    for path in get_cache_directory().glob("*"):
        if re.fullmatch("trees|[0-9a-f]{24}", path.name) and path.is_dir():
            shutil.rmtree(path)
        elif path.name == "start-times.table":
            path.unlink()


def read_checksummed(path: Path, settings: object = None) -> bytes | None:
    """Return what `write_checksummed` wrote, or None if it is corrupt or the code or `settings` have changed."""
    with suppress(OSError), path.open("rb") as file:
        return None if (size := _verify_checksum(file, settings)) is None else file.read(size)
    return None


def _verify_checksum(file: BufferedReader, settings: object) -> int | None:
    """Return the size of the content of `file` and rewind it, or return None if its checksum is invalid."""
    size, checksum = os.fstat(file.fileno()).st_size - CHECKSUM_BYTES, 0
    for offset in range(0, size, READ_BUFFER_BYTES):
        checksum = crc32(file.read(min(READ_BUFFER_BYTES, size - offset)), checksum)
    is_valid = file.read() == _compute_checksum(checksum, settings)
    file.seek(0)
    return size if is_valid else None


def write_checksummed(path: Path, chunks: Iterable[bytes], settings: object = None) -> None:
    def append_checksum() -> Iterator[bytes]:
        checksum = 0
        for chunk in chunks:
            checksum = crc32(chunk, checksum)
            yield chunk
        yield _compute_checksum(checksum, settings)

    write_cache_file(path, append_checksum())


def write_records(path: Path, records: Iterable[Any], settings: object = None) -> None:
    """Write values of built-in types, each marshalled twice: marshal reads bytes from a stream faster than objects."""
    write_checksummed(path, (marshal.dumps(marshal.dumps(record)) for record in records), settings)


def iter_records(path: Path, settings: object = None) -> Generator[Any, None, None]:
    """Yield what `write_records` wrote, or nothing if the file is missing or invalid."""
    with ExitStack() as stack:
        size = None
        with suppress(OSError):
            size = _verify_checksum(file := stack.enter_context(path.open("rb")), settings)
        while size and file.tell() < size:
            yield marshal.loads(marshal.load(file))


def _compute_checksum(checksum: int, settings: object) -> bytes:
    return compute_cache_key((get_code_fingerprint(), settings, checksum)).encode()


class CacheTable(Generic[Row]):
    """A persistent dict. Rows must consist of built-in types, which `marshal` can serialize.

    A large table moves `rows` to a `DiskDict`. Do not keep a reference to it across `set_row`, nor modify a row.
    """

    def __init__(self, path: Path, settings: object = None) -> None:
        self._path = path
        self._settings = settings
        self.is_modified = False
        self.rows: dict[str, Row] | DiskDict[Row] = {}
        records = iter_records(path, settings)
        with suppress(OSError):
            resident_rows: dict[str, Row] | None = next(records, {})
            self.rows = DiskDict(chain.from_iterable(records)) if resident_rows is None else resident_rows
        records.close()
        self.is_new = not self.rows

    def set_row(self, key: str, row: Row) -> None:
        rows = self.rows
        rows[key] = row
        self.is_modified = True
        if type(rows) is dict and len(rows) > disk_collections.MAX_RESIDENT_ITEMS:
            self.reserve_rows(len(rows))

    def reserve_rows(self, row_count: int) -> None:
        """Move to disk now if `row_count` rows would; Python keeps the memory of rows that move later."""
        self.rows = reserve_items(self.rows, row_count)

    def delete_rows(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            self.is_modified |= self.rows.pop(key, None) is not None

    def save(self) -> None:
        if self.is_modified:
            write_records(self._path, self._split_rows(), self._settings)
            self.is_modified = False

    def _split_rows(self) -> Iterator[Any]:
        """Yield the dict of a small table. For a large one, yield None and then lists of packed rows."""
        if isinstance(self.rows, dict):
            yield self.rows
            return
        yield None
        rows = self.rows.iter_packed_rows()
        while batch := list(islice(rows, ROW_BATCH_SIZE)):
            yield batch
