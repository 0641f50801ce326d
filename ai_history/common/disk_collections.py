"""Collections that keep their items in a private temporary database, so that memory does not grow with the history.

SQLite deletes such a database when it is closed or the process ends, and caches only CACHE_KIBIBYTES of it.

A forked process shares the file. It may read only a collection that no process modifies after the fork: any dirty page
that it then writes equals the parent's. Pickling is always safe, since it copies the items.
"""

import marshal
from abc import abstractmethod
from collections.abc import ItemsView, Iterable, Iterator, MutableMapping, Sequence, ValuesView
from itertools import starmap
from typing import Any, Generic, TypeVar

MAX_RESIDENT_ITEMS = 4000  # in one collection; a smaller one never uses the disk
PAGE_ROW_COUNT = 200
CACHE_KIBIBYTES = 1024

Item = TypeVar("Item")
PackedRow = tuple[bytes, bytes]  # the encoded key and the marshalled value


class _TemporaryDatabase:
    def __init__(self, schema: str) -> None:
        import sqlite3
        import weakref

        self._connection: sqlite3.Connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{CACHE_KIBIBYTES}; {schema}")
        weakref.finalize(self, self._connection.close)


class DiskDict(_TemporaryDatabase, MutableMapping[str, Item]):
    """An insertion-ordered mapping of values that `marshal` accepts. Reading a value returns a copy of it."""

    _UPSERT = "INSERT INTO items VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"

    def __init__(self, rows: Iterable[PackedRow] = ()) -> None:
        super().__init__("CREATE TABLE items (key BLOB UNIQUE, value BLOB)")
        self._connection.executemany(self._UPSERT, rows)
        self._connection.commit()

    def __reduce__(self) -> tuple[Any, ...]:
        return DiskDict, (list(self.iter_packed_rows()),)

    def __getitem__(self, key: str) -> Item:
        if row := self._connection.execute("SELECT value FROM items WHERE key = ?", (_encode_key(key),)).fetchone():
            value: Item = marshal.loads(row[0])
            return value
        raise KeyError(key)

    def __setitem__(self, key: str, value: Item) -> None:
        self._connection.execute(self._UPSERT, pack_row(key, value))

    def __delitem__(self, key: str) -> None:
        if not self._connection.execute("DELETE FROM items WHERE key = ?", (_encode_key(key),)).rowcount:
            raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM items WHERE key = ?", (_encode_key(key),)).fetchone())

    def __len__(self) -> int:
        return int(self._connection.execute("SELECT count(*) FROM items").fetchone()[0])

    def __iter__(self) -> Iterator[str]:
        return (_decode_key(key) for key, _ in self._iter_rows("NULL"))

    def items(self) -> ItemsView[str, Item]:
        return _ItemsView(self)

    def values(self) -> ValuesView[Item]:
        return _ValuesView(self)

    def clear(self) -> None:
        self._connection.execute("DELETE FROM items")

    def copy(self) -> "DiskDict[Item]":
        return DiskDict(self.iter_packed_rows())

    def iter_packed_rows(self) -> Iterator[PackedRow]:
        return self._iter_rows("value")

    def _iter_rows(self, value_expression: str) -> Iterator[PackedRow]:
        """Fetch a page at a time, so that the caller may assign to existing keys between two rows."""
        query = f"SELECT key, {value_expression}, rowid FROM items WHERE rowid > ? ORDER BY rowid LIMIT ?"
        row_id = 0
        while rows := self._connection.execute(query, (row_id, PAGE_ROW_COUNT)).fetchall():
            row_id = rows[-1][2]
            yield from (row[:2] for row in rows)


class _ItemsView(ItemsView[str, Item]):
    _mapping: DiskDict[Item]

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        return ((_decode_key(key), marshal.loads(value)) for key, value in self._mapping.iter_packed_rows())


class _ValuesView(ValuesView[Item]):
    _mapping: DiskDict[Item]

    def __iter__(self) -> Iterator[Item]:
        return (marshal.loads(value) for _, value in self._mapping.iter_packed_rows())


def reserve_items(items: dict[str, Item] | DiskDict[Item], item_count: int) -> dict[str, Item] | DiskDict[Item]:
    """Return `items`, or a copy on disk if `item_count` items are too many for memory."""
    if isinstance(items, dict) and item_count > MAX_RESIDENT_ITEMS:
        return DiskDict(starmap(pack_row, items.items()))
    return items


def pack_row(key: str, value: Any) -> PackedRow:
    return _encode_key(key), marshal.dumps(value)


def _encode_key(key: str) -> bytes:
    """SQLite's text cannot hold the surrogates of a file name that is not UTF-8."""
    return key.encode("utf-8", "surrogatepass")


def _decode_key(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass")


class SortedBuckets(Generic[Item]):
    """Buckets of values that `marshal` accepts, each ordered by a unique key."""

    def __init__(self, expected_item_count: int) -> None:
        self._buckets: dict[str, dict[str, Item]] = {}
        self._file = _BucketFile() if expected_item_count > MAX_RESIDENT_ITEMS else None

    def add_item(self, bucket: str, key: str, item: Item) -> None:
        if self._file:
            self._file.insert_item(bucket, key, item)
        else:
            self._buckets.setdefault(bucket, {})[key] = item

    def get_items(self, bucket: str) -> Iterable[Item]:
        """Return the items of `bucket` in the order of their keys. The result can be iterated repeatedly."""
        if self._file:
            return _StoredBucket(self._file, bucket)
        items = self._buckets.get(bucket, {})
        return [items[key] for key in sorted(items)]


class _BucketFile(_TemporaryDatabase):
    def __init__(self) -> None:
        super().__init__("CREATE TABLE items (bucket BLOB, key BLOB, value BLOB, PRIMARY KEY (bucket, key))")

    def insert_item(self, bucket: str, key: str, item: Any) -> None:
        self._connection.execute("REPLACE INTO items VALUES (?, ?, ?)", (_encode_key(bucket), *pack_row(key, item)))

    def iter_items(self, bucket: str) -> Iterator[Any]:
        rows = self._connection.execute("SELECT value FROM items WHERE bucket = ? ORDER BY key", (_encode_key(bucket),))
        return (marshal.loads(value) for (value,) in rows)


class _StoredBucket(Iterable[Any]):
    def __init__(self, file: _BucketFile, bucket: str) -> None:
        self._file, self._bucket = file, bucket

    def __iter__(self) -> Iterator[Any]:
        return self._file.iter_items(self._bucket)


class Spool(Generic[Item]):
    """Holds many short tuples: the first MAX_RESIDENT_ITEMS in memory, and the others pickled on disk."""

    def __init__(self) -> None:
        self._resident_count = 0
        self._file: _SpoolFile | None = None

    def store(self, items: tuple[Item, ...], weight: int = 1) -> Sequence[Item]:
        """Return a sequence of `items`, which may read them again on each use. It counts as `weight` tuples."""
        if self._resident_count < MAX_RESIDENT_ITEMS:
            self._resident_count += weight
            return items
        self._file = self._file or _SpoolFile()
        return _SpooledTuple(self._file, self._file.append_tuple(items), len(items))


class _SpoolFile(_TemporaryDatabase):
    def __init__(self) -> None:
        import pickle
        import threading

        super().__init__("CREATE TABLE items (value BLOB)")
        self._pickle = pickle
        self._lock = threading.Lock()  # a process pool pickles its jobs in another thread
        self._last_read: tuple[int, tuple[Any, ...]] = 0, ()

    def append_tuple(self, items: tuple[Any, ...]) -> int:
        with self._lock:
            return self._connection.execute("INSERT INTO items VALUES (?)", (self._pickle.dumps(items),)).lastrowid or 0

    def read_tuple(self, row_id: int) -> tuple[Any, ...]:
        with self._lock:
            if self._last_read[0] != row_id:
                [value] = self._connection.execute("SELECT value FROM items WHERE rowid = ?", (row_id,)).fetchone()
                self._last_read = row_id, self._pickle.loads(value)
            return self._last_read[1]


class LazyTuple(Sequence[Item]):
    """Stands in for a tuple that is loaded on each use. It compares and pickles as that tuple."""

    __slots__ = ()

    @abstractmethod
    def load(self) -> tuple[Item, ...]: ...

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.load(),)

    def __eq__(self, other: object) -> bool:
        return self.load() == (other.load() if isinstance(other, LazyTuple) else other)

    def __getitem__(self, index: Any) -> Any:
        return self.load()[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.load())


class _SpooledTuple(LazyTuple[Item]):
    __slots__ = ("_file", "_length", "_row_id")

    def __init__(self, file: _SpoolFile, row_id: int, length: int) -> None:
        self._file, self._row_id, self._length = file, row_id, length

    def __len__(self) -> int:
        return self._length

    def load(self) -> tuple[Item, ...]:
        return self._file.read_tuple(self._row_id)
