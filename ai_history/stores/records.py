"""Read JSONL files and JSON documents."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import describe_error, is_missing_path_error
from ai_history.common.json_codec import PARSE_ERRORS, get_strict_parser, parse_json
from ai_history.stores.compressed import open_stored
from ai_history.stores.files import MAX_RECORD_BYTES, read_bytes

Record = dict[str, Any]
NEWLINE = ord("\n")


class CorruptRecord(Record):
    """A placeholder for an unparsable record. It is empty, so it reaches a decoder's default case."""

    def __init__(self, raw: bytes | str, location: str, cause: str = "not valid JSON") -> None:
        self.raw_text = raw if isinstance(raw, str) else raw.decode(errors="replace")
        self.reason = f"{location}: {cause}"


def read_lines(path: Path, offset: int = 0) -> Iterator[bytes]:
    """Yield the lines of a compressed file, or of a plain one from `offset`. An oversized one is reported and empty."""
    with open_stored(path) as file:
        if offset:
            file.seek(offset)
        try:
            while line := file.readline(MAX_RECORD_BYTES):
                if line[-1] == NEWLINE:
                    yield line
                elif len(line) < MAX_RECORD_BYTES:
                    yield line
                    return  # data that the agent appends now continues this line
                else:
                    report_diagnostic(
                        "limit-exceeded",
                        path,
                        f"a line longer than the limit of {MAX_RECORD_BYTES >> 20} MiB was skipped",
                    )
                    while line and line[-1] != NEWLINE:
                        line = file.readline(1 << 20)
                    yield b"\n"
        except ValueError as error:
            report_diagnostic("corrupt-data", path, describe_error(error))


def parse_line(line: bytes, line_number: int) -> Record | None:
    """Parse one JSONL line. Return None if it is blank, or an unterminated last line that is not valid JSON."""
    try:
        record = parse_json(line)
    except ValueError as error:
        if not line.endswith(b"\n") or not line.strip(b"\xef\xbb\xbf\0 \t\r\n"):
            return None
        cause = "nested too deeply" if "too deeply" in str(error) else "not valid JSON"
        return CorruptRecord(line.rstrip(b"\r\n"), f"line {line_number}", cause)
    return (
        record
        if isinstance(record, dict)
        else CorruptRecord(line.rstrip(b"\r\n"), f"line {line_number}", "not an object")
    )


def read_jsonl(path: Path) -> Iterator[Record]:
    return parse_lines(read_lines(path))


def parse_lines(lines: Iterable[bytes]) -> Iterator[Record]:
    parse_strictly = get_strict_parser()
    for line_number, line in enumerate(lines, 1):
        if not line:
            continue
        try:
            record = parse_strictly(line)  # saves two calls per line
        except PARSE_ERRORS:
            record = None
        if type(record) is dict or (record := parse_line(line, line_number)) is not None:
            yield record


def parse_record(raw: object, location: str) -> Record:
    """Parse the JSON object in a database cell, or return a `CorruptRecord`."""
    if not isinstance(raw, bytes | str):
        return CorruptRecord(repr(raw), location, "no content")
    try:
        record = parse_json(raw)
    except ValueError:
        return CorruptRecord(raw, location)
    return record if isinstance(record, dict) else CorruptRecord(raw, location, "not an object")


def read_json(path: Path) -> Any:
    """Read a required JSON document. Raise OSError or ValueError on failure."""
    content = read_bytes(path)
    try:
        return parse_json(content)
    except ValueError as error:
        raise ValueError(f"not valid JSON ({error})") from None


def read_sidecar_json(path: Path) -> Any:
    """Read an optional JSON document. Return None if it is missing, empty, a link or corrupt (reported)."""
    try:
        return read_json(path) if path.stat().st_size and not path.is_symlink() else None
    except (OSError, ValueError) as error:
        if not is_missing_path_error(error):
            report_diagnostic("corrupt-data", path, describe_error(error))
        return None
