"""Reading, encoding and comparing an archive's JSONL files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ai_history.archive.directory import COPY_BUFFER_BYTES
from ai_history.archive.errors import check_schema_version
from ai_history.common.fingerprints import get_file_fingerprint, get_fingerprint_size
from ai_history.common.json_codec import parse_json
from ai_history.model import Session
from ai_history.model.migrations import Record, migrate_record
from ai_history.model.serialization import parse_turn, serialize_turns

TURN_BATCH_SIZE = 50  # bounds the memory used to serialize a long session


class JsonlContent(NamedTuple):
    turns: Session
    corrupt_lines: list[bytes]


class JsonlComparison(NamedTuple):
    result: Literal["equal", "shorter", "different"]  # `shorter` means that the file is a prefix
    turn_count: int  # of the equal leading lines
    byte_count: int  # of the same lines
    fingerprint: str  # of the file
    skipped_byte_count: int = 0  # of a first line that was counted as equal without comparing it

    @property
    def has_only_equal_lines(self) -> bool:
        return 0 < self.byte_count == get_fingerprint_size(self.fingerprint)


def serialize_session(session: Session) -> Iterator[bytes]:
    starts = range(0, len(session), TURN_BATCH_SIZE)
    return (serialize_turns(session[start : start + TURN_BATCH_SIZE]) for start in starts)


def compare_with_file(path: Path, session: Session, turn_count: int = 0, byte_count: int = 0) -> JsonlComparison:
    """Compare the file at `path` with the JSONL of `session`.

    The first `turn_count` turns count as equal to the first `byte_count` bytes, though the first turn may differ.
    """
    fingerprint = get_file_fingerprint(path)
    with path.open("rb") as file:
        skipped_byte_count = len(file.readline()) if turn_count else 0
        file.seek(byte_count)
        for lines in serialize_session(session[turn_count:]):
            if (stored := file.read(len(lines))) != lines:
                for line in lines.splitlines(keepends=True):
                    if not stored.startswith(line):
                        break
                    stored, turn_count, byte_count = stored[len(line) :], turn_count + 1, byte_count + len(line)
                result: Literal["shorter", "different"] = "shorter" if line.startswith(stored) else "different"
                return JsonlComparison(result, turn_count, byte_count, fingerprint, skipped_byte_count)
            turn_count, byte_count = min(turn_count + TURN_BATCH_SIZE, len(session)), byte_count + len(lines)
        return JsonlComparison(
            "different" if file.read(1) else "equal", turn_count, byte_count, fingerprint, skipped_byte_count
        )


def iter_updated_content(path: Path, session: Session, comparison: JsonlComparison) -> Iterator[bytes]:
    """Yield the JSONL of `session`. The lines that `comparison` found equal are copied from `path`."""
    if get_file_fingerprint(path) != comparison.fingerprint:
        raise OSError("was changed by another program during the export")
    with path.open("rb") as file:
        if file.seek(comparison.skipped_byte_count):
            yield serialize_turns(session[:1])
        for offset in range(comparison.skipped_byte_count, comparison.byte_count, COPY_BUFFER_BYTES):
            size = min(COPY_BUFFER_BYTES, comparison.byte_count - offset)
            if len(content := file.read(size)) != size:
                raise OSError("was truncated while it was read")
            yield content
    yield from serialize_session(session[comparison.turn_count :])


def read_archived_turns(path: Path) -> JsonlContent:
    """Return the valid turns and the corrupt lines of the file at `path`."""
    archived = JsonlContent([], [])
    with path.open("rb", buffering=1 << 17) as file:
        for line in file:
            try:
                archived.turns.append(parse_turn(line))
            except ValueError:
                parse_record(path, line)  # raises for a newer schema version, which is not corruption
                if line.strip():
                    archived.corrupt_lines.append(line)
    return archived


def parse_record(path: Path, line: bytes) -> Record | None:
    """Parse and migrate `line` without validating it. Return None if it is corrupt."""
    try:
        if isinstance(record := parse_json(line), dict):
            check_schema_version(path, record.get("schemaVersion"))
        return migrate_record(record)
    except ValueError:
        return None
