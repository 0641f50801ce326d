"""The result of an agent's discovery, cached until one of its inputs changes. A source is unpacked on use."""

import marshal
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ai_history.common.cache import iter_records, write_records
from ai_history.common.diagnostics import Diagnostic, report_diagnostics
from ai_history.common.disk_collections import LazyTuple, Spool
from ai_history.discovery.found_sessions import FoundSession
from ai_history.discovery.inputs import DiscoveryInputs

if TYPE_CHECKING:
    from ai_history.decoders.base.source import Source

BATCH_SIZE = 64  # sources that are marshalled together, so that the values that they share are stored once
TRANSIENT_CODE = "read-failed"

SessionEntry = tuple[str, FoundSession]  # by session id, with one source


class SourceCache:
    """The file holds the diagnostics and the input count, then each input, then the batches."""

    def __init__(self, path: Path, settings: object) -> None:
        self._path = path
        self._settings = settings
        self._spool: Spool[bytes] = Spool()
        self._batches: list[_Batch] = []

    def load_entries(self, inputs: DiscoveryInputs) -> Iterator[SessionEntry] | None:
        """Return the cached entries and report their diagnostics, or return None if an input has changed."""
        records = iter_records(self._path, self._settings)
        diagnostics, input_count = next(records, (None, 0))
        if diagnostics is None or not all(map(inputs.is_unchanged, islice(records, input_count))):
            records.close()
            return None
        report_diagnostics(map(Diagnostic._make, diagnostics))
        return chain.from_iterable(map(self._add_batch, records))

    def pack_entries(self, entries: Iterator[SessionEntry]) -> Iterator[SessionEntry]:
        """Yield `entries` with their sources packed, and keep them for `save`."""
        from ai_history.discovery.source_packing import pack_source

        while batch := list(islice(entries, BATCH_SIZE)):
            columns: Any = list(zip(*((session_id, *session[:-1]) for session_id, session in batch), strict=True))
            sources = [pack_source(session.sources[0]) for _, session in batch]
            yield from self._add_batch((marshal.dumps(columns), marshal.dumps(sources)))

    def save(self, inputs: DiscoveryInputs, diagnostics: list[Diagnostic], uncached_ids: Collection[str]) -> None:
        """Cache the packed entries, unless a failure may be transient or they mention one of `uncached_ids`."""
        input_records = inputs.list_records()

        def iter_content() -> Iterator[Any]:
            yield [*map(tuple, diagnostics)], len(input_records)
            yield from input_records
            yield from (tuple(batch.content) for batch in self._batches)

        has_failed = any(diagnostic.is_data_loss or diagnostic.code == TRANSIENT_CODE for diagnostic in diagnostics)
        if has_failed or _mentions_any(iter_content(), uncached_ids):
            with suppress(OSError):
                self._path.unlink()
        else:
            write_records(self._path, iter_content(), self._settings)

    def _add_batch(self, content: tuple[bytes, bytes]) -> Iterator[SessionEntry]:
        self._batches.append(batch := _Batch(self._spool.store(content, weight=BATCH_SIZE)))
        session_ids, *columns = marshal.loads(content[0])
        return zip(session_ids, map(FoundSession, *columns, map(_PackedSource, repeat(batch), count())), strict=True)


class _Batch:
    def __init__(self, content: Sequence[bytes]) -> None:
        self.content = content
        """The marshalled columns of the sessions, and the marshalled sources."""


class _PackedSource(LazyTuple["Source"]):
    __slots__ = ("_batch", "_index")

    def __init__(self, batch: _Batch, index: int) -> None:
        self._batch, self._index = batch, index

    def __len__(self) -> int:
        return 1

    def load(self) -> tuple["Source"]:
        from ai_history.discovery.source_packing import unpack_source

        return (unpack_source(_load_batch(self._batch)[self._index]),)


@lru_cache(maxsize=16)
def _load_batch(batch: _Batch) -> Any:
    return marshal.loads(batch.content[1])


def _mentions_any(records: Iterable[Any], session_ids: Collection[str]) -> bool:
    encoded_ids = [session_id.encode("utf-8", "surrogatepass") for session_id in session_ids]
    return bool(encoded_ids) and any(
        any(map(content.__contains__, encoded_ids)) for content in map(marshal.dumps, records)
    )
