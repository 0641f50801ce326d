"""Batched reading of records, so that each is decoded while it is still in the CPU cache."""

from collections.abc import Iterator
from itertools import islice

from ai_history.decoders.base import Record

BATCH_SIZE = 32
MAX_LOOKAHEAD = 2000


class RecordBatches:
    """The limits of a batch do not depend on where an earlier run stopped reading."""

    def __init__(self) -> None:
        self._records: Iterator[Record] = iter(())
        self._start = self._end = self._record_count = 0
        self.batch: list[Record] = []
        self.has_incomplete_lookahead = False
        """A failed lookahead reached the end of the file, so appended records could change its result."""

    def read_batches(self, records: Iterator[Record]) -> Iterator[list[Record]]:
        self._records = records
        while True:
            if self._record_count == self._end:
                self._start, self._end = self._end, self._end + BATCH_SIZE
            self.batch = []
            if not self._fill_batch():
                self._records = iter(())  # a generator cannot be pickled
                return
            yield self.batch

    def extend_batch(self) -> list[Record]:
        """Extend `batch` in place to `MAX_LOOKAHEAD` records and return it. A running loop sees the new records."""
        self._end = self._start + MAX_LOOKAHEAD
        self._fill_batch()
        return self.batch

    def mark_lookahead_failed(self) -> None:
        """Record that the extended batch lacks a record that the caller searched for."""
        self.has_incomplete_lookahead |= self._record_count < self._end

    def _fill_batch(self) -> list[Record]:
        records = list(islice(self._records, self._end - self._record_count))
        self._record_count += len(records)
        self.batch += records
        return records
