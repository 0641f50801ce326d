"""The files of a downloaded export: loose, in a zip, or in a zip inside a zip. Nothing is extracted to disk."""

import io
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from ai_history.stores.files import MAX_RECORD_BYTES

if TYPE_CHECKING:
    pass

RangeReader = Callable[[int, int], bytes]  # (offset, length) -> bytes
LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra field
INPUT_BLOCK_SIZE = 16 << 10
MIN_CHECKPOINT_INTERVAL = 128 << 10
MAX_CHECKPOINT_COUNT = 400  # per zip; each holds about 60 KB of decompressor state


class DownloadFile(NamedTuple):
    """The file at `path`, or its zip member. Each further name in `members` is a member of the previous one."""

    path: Path
    members: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.members[-1].rpartition("/")[2] if self.members else self.path.name

    def open_stream(self) -> IO[bytes]:
        """Open the file for sequential reading. A zip member's checksum is verified at its end."""
        if not self.members:
            return self.path.open("rb")
        return _get_zip(self.path, self.members[:-1]).directory.open(self.members[-1])

    def read_bytes(self) -> bytes:
        with self.open_stream() as stream:
            content = stream.read(MAX_RECORD_BYTES + 1) if self.members else stream.read(self._get_read_limit())
        if len(content) > MAX_RECORD_BYTES:
            raise ValueError(f"{self.name} is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
        return content

    def read_range(self, offset: int, length: int) -> bytes:
        if not self.members:
            return _read_file_range(self.path, offset, length)
        return _get_zip(self.path, self.members[:-1]).get_reader(self.members[-1])(offset, length)

    def _get_read_limit(self) -> int:
        return min(self.path.stat().st_size, MAX_RECORD_BYTES) + 1  # `read` allocates its whole argument


def list_download_files(path: Path, nested_zip_pattern: str, members: tuple[str, ...] = ()) -> Iterator[DownloadFile]:
    """Yield `path`, or its members if it is a zip. A member zip is listed if its name matches `nested_zip_pattern`."""
    if path.suffix.lower() != ".zip":
        yield DownloadFile(path)
        return
    for name in _get_zip(path, members).directory.namelist():
        file = DownloadFile(path, (*members, name))
        if not members and re.fullmatch(nested_zip_pattern, file.name):
            yield from list_download_files(path, nested_zip_pattern, file.members)
        else:
            yield file


class _Zip:
    """Random access to a zip's members. It keeps no file open, so forked processes can share it."""

    def __init__(self, read_range: RangeReader, size: int) -> None:
        from zipfile import ZipFile

        self._read_range = read_range
        self._readers: dict[str, RangeReader] = {}
        self.directory: ZipFile = ZipFile(io.BufferedReader(_RangeStream(read_range, size)))
        seekable_size = sum(
            info.file_size for info in self.directory.filelist if info.filename.endswith((".json", ".zip"))
        )
        self._checkpoint_interval = max(MIN_CHECKPOINT_INTERVAL, seekable_size // MAX_CHECKPOINT_COUNT)

    def get_reader(self, name: str) -> RangeReader:
        if name not in self._readers:
            self._readers[name] = self._create_reader(name)
        return self._readers[name]

    def _create_reader(self, name: str) -> RangeReader:
        from zipfile import ZIP_DEFLATED, ZIP_STORED

        info = self.directory.getinfo(name)
        header = self._read_range(info.header_offset, LOCAL_HEADER.size)
        start = info.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(header))

        def read_stored(offset: int, length: int) -> bytes:
            return self._read_range(start + offset, max(0, min(length, info.compress_size - offset)))

        if info.compress_type == ZIP_STORED:
            return read_stored
        if info.compress_type == ZIP_DEFLATED:
            return _DeflateReader(read_stored, self._checkpoint_interval).read_range
        raise ValueError(f"{name} uses unsupported compression method {info.compress_type}; extract the zip first")


class _Checkpoint(NamedTuple):
    output_offset: int
    input_offset: int
    decompressor: Any  # never used directly, only copied


class _DeflateReader:
    """Reads ranges of a deflate stream, resuming from the nearest saved decompressor state.

    `ZipExtFile.seek` restarts at offset 0 to move backwards, which is quadratic for reads in arbitrary order.
    """

    def __init__(self, read_input: RangeReader, checkpoint_interval: int) -> None:
        self._read_input = read_input
        self._interval = checkpoint_interval
        self._latest = _Checkpoint(0, 0, zlib.decompressobj(-zlib.MAX_WBITS))  # the end of the previous read
        self._checkpoints = {0: self._latest}  # by output offset, a multiple of the interval

    def read_range(self, offset: int, length: int) -> bytes:
        start = self._checkpoints[min(offset // self._interval, len(self._checkpoints) - 1) * self._interval]
        if start.output_offset < (latest := self._latest).output_offset <= offset:
            start = latest
        position, input_offset, decompressor = start.output_offset, start.input_offset, start.decompressor.copy()
        chunks, pending_input = [], b""
        while position < offset + length and not decompressor.eof:
            pending_input = pending_input or self._read_input(input_offset, INPUT_BLOCK_SIZE)
            boundary = offset if position < offset else offset + length
            chunk = decompressor.decompress(
                pending_input, min(boundary - position, self._interval - position % self._interval)
            )
            if not (chunk or pending_input):
                break
            input_offset += len(pending_input) - len(decompressor.unconsumed_tail)
            pending_input = decompressor.unconsumed_tail
            if position >= offset:
                chunks.append(chunk)
            position += len(chunk)
            if position % self._interval == 0 and position not in self._checkpoints:
                self._checkpoints[position] = _Checkpoint(position, input_offset, decompressor.copy())
        self._latest = _Checkpoint(position, input_offset, decompressor)
        return b"".join(chunks)


class _RangeStream(io.RawIOBase):
    """A seekable stream over a `RangeReader`."""

    def __init__(self, read_range: RangeReader, size: int) -> None:
        self._read_range, self._size, self._position = read_range, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        chunk = self._read_range(self._position, len(buffer))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)


def _get_zip(path: Path, members: tuple[str, ...]) -> _Zip:
    status = path.stat()
    return _load_zip(path, members, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _load_zip(path: Path, members: tuple[str, ...], size: int, modified_at: int) -> _Zip:
    """`size` and `modified_at` identify the version of `path` in the cache."""
    if not members:
        return _Zip(partial(_read_file_range, path), size)
    outer_zip = _get_zip(path, members[:-1])
    return _Zip(outer_zip.get_reader(members[-1]), outer_zip.directory.getinfo(members[-1]).file_size)


def _read_file_range(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)
