"""Read only the lines that were appended to a log since a checkpoint, and create the next checkpoint."""

import os
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from stringzilla import Hasher, contains  # type: ignore[import-not-found]

from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.decoders.base.builder import TranscriptBuilder
from ai_history.decoders.base.drafts import MutableTurn
from ai_history.decoders.base.logs import Log
from ai_history.decoders.base.sealing import ResumeError, dump_state, select_sealed_turns
from ai_history.decoders.base.source import Source
from ai_history.stores.records import read_lines

CHUNK_BYTES = 1 << 18


class LogCheckpoint(NamedTuple):
    byte_count: int  # of the decoded lines
    checksum: int  # of the same lines
    related_fingerprints: dict[str, str]  # by path
    active_flags: bytes  # of the sealed turns, as they were exported
    state: bytes


class ResumableLog(Log):
    """With a `previous` checkpoint, the decoder returns only the session's first turn and its unsealed turns."""

    def __init__(self, source: Source, previous: LogCheckpoint | None = None) -> None:
        super().__init__(source)
        self._previous = previous
        self._byte_count, self._hasher = 0, Hasher()
        self._related_fingerprints = {path: get_file_fingerprint(path) for path in map(str, source.related_files)}
        self._is_terminated = True  # the last line has a newline
        self._state = b""
        self._sealed_turns: Sequence[MutableTurn] = ()

    def restore_state(self) -> Any:
        if not (previous := self._previous):
            return None
        if not previous.related_fingerprints.items() <= self._related_fingerprints.items():
            raise ResumeError("a related file has changed")
        new_paths = self._related_fingerprints.keys() - previous.related_fingerprints.keys()
        self._skip_lines(previous.byte_count, [os.fsencode(os.path.basename(path)) for path in new_paths])
        if (self._byte_count, self._hasher.digest()) != (previous.byte_count, previous.checksum):
            raise ResumeError("the decoded lines have changed")
        return pickle.loads(previous.state)

    def _skip_lines(self, end_offset: int, new_file_names: list[bytes]) -> None:
        with self._source.path.open("rb") as file:
            while lines := file.read(min(CHUNK_BYTES, end_offset - self._byte_count)):
                lines += file.readline(end_offset - file.tell())
                self._byte_count += len(lines)
                self._hasher.update(lines)
                if any(contains(lines, name) for name in new_file_names):
                    raise ResumeError("a decoded line refers to a new related file")

    def read_lines(self) -> Iterator[bytes]:
        line = b"\n"
        for line in read_lines(self._source.path, self._byte_count):
            self._byte_count += len(line)
            self._hasher.update(line)
            yield line
        self._is_terminated = line.endswith(b"\n")

    def save_state(self, state: object, builder: TranscriptBuilder) -> None:
        if self._is_terminated and (turns := select_sealed_turns(cast(Sequence[MutableTurn], builder.turns))):
            self._state, self._sealed_turns = dump_state(state, turns), turns

    def create_checkpoint(self) -> LogCheckpoint | None:
        """Call this after decoding. Return None if no state was saved, or a sealed turn has changed its branch."""
        active_flags = bytes([turn.is_active for turn in self._sealed_turns])
        self._sealed_turns = ()
        if not self._state or (self._previous and not active_flags.startswith(self._previous.active_flags)):
            return None
        checksum = self._hasher.digest()
        return LogCheckpoint(self._byte_count, checksum, self._related_fingerprints, active_flags, self._state)
