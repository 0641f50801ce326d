"""Zstandard and gzip decompression, with limits on the decompressed size."""

import io
import sys
from pathlib import Path
from types import ModuleType
from typing import BinaryIO, cast

from ai_history.stores.files import MAX_RECORD_BYTES, get_regular_file_size

MAX_EXPANSION_RATIO = 200  # a file may expand to MAX_RECORD_BYTES plus this many times its size
MAX_LINES = 200_000  # and to this many lines plus one for each of its bytes


def import_zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def open_stored(path: Path) -> BinaryIO:
    """Open `path` for reading, and decompress it if its name ends in `.zst`, `.zstd` or `.gz`."""
    size = get_regular_file_size(path)
    if path.name.endswith((".zst", ".zstd")):
        return _limit_stream(import_zstd().open(path), size)
    if path.name.endswith(".gz"):
        import gzip

        return _limit_stream(cast(io.BufferedIOBase, gzip.open(path)), size)
    return path.open("rb", buffering=1 << 18)


def decompress_zstd(data: bytes) -> bytes:
    """Decompress `data`. Raise ValueError if it is corrupt or exceeds the limits."""
    with _limit_stream(import_zstd().open(io.BytesIO(data)), len(data)) as content:
        return content.read()


def _limit_stream(stream: io.BufferedIOBase, compressed_size: int) -> BinaryIO:
    return io.BufferedReader(_LimitedStream(stream, compressed_size), 1 << 17)


class _LimitedStream(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, compressed_size: int) -> None:
        self._stream = stream
        self._limit = MAX_RECORD_BYTES + MAX_EXPANSION_RATIO * compressed_size
        self._remaining_line_count = MAX_LINES + compressed_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        import zlib

        try:
            count = self._stream.readinto1(buffer)
        except (EOFError, OSError, zlib.error, import_zstd().ZstdError) as error:
            raise ValueError(f"corrupt compressed data ({error})") from None
        if self._stream.tell() > self._limit:
            raise ValueError(f"decompressed size exceeds the limit of {self._limit >> 20} MiB")
        self._remaining_line_count -= bytes(buffer[:count]).count(b"\n")
        if self._remaining_line_count < 0:
            raise ValueError("decompressed line count exceeds the limit")
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()
