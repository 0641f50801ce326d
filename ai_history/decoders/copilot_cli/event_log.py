"""Reading of an event log across rotated files, with recovery from the CLI's known write errors."""

import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import CorruptRecord, Record, Source, get_str, parse_line, read_lines, report_missing_data

EVENT_START_PATTERN = rb'(?=\{"type": ?"[\w.]+", ?"data": ?\{)'


def read_rotated_events(source: Source) -> Iterator[Record]:
    """Yield the events of all rotated files, oldest first, without the duplicates in each file's checkpoint."""
    rotated_paths, chain = {path.name: path for path in source.related_files}, [source.path]
    while name := get_str(next(read_events(chain[0]), None), "data", "previousFile"):
        if name not in rotated_paths:
            report_missing_data(chain[0], f"rotated log file {name} is missing")
            break
        chain.insert(0, rotated_paths.pop(name))
    yield from read_events(chain[0])
    for path in chain[1:]:
        yield from (event for event in read_events(path) if not event.get("checkpoint"))


def read_events(path: Path) -> Iterator[Record]:
    corrupt_lines: list[bytes] = []
    start_line_number = 0
    for line_number, line in enumerate(read_lines(path), 1):
        record = parse_line(line, line_number)
        is_valid = record is not None and not isinstance(record, CorruptRecord)
        if corrupt_lines and not (line.startswith(b'{"type"') or (record and "type" in record and "data" in record)):
            corrupt_lines.append(line)  # a raw newline inside a string
            continue
        if corrupt_lines:
            yield from _recover_events(b"".join(corrupt_lines), start_line_number)
            corrupt_lines = []
        if record is not None and is_valid:
            yield record
        elif line.strip():
            corrupt_lines, start_line_number = [line], line_number
    yield from _recover_events(b"".join(corrupt_lines), start_line_number)


def _recover_events(text: bytes, line_number: int) -> Iterator[Record]:
    """Parse `text` as one event, or else as events concatenated to a truncated one."""
    if record := parse_line(text, line_number):
        yield record
        return
    *leading_chunks, last_chunk = re.split(EVENT_START_PATTERN, text)
    for chunk in (*(chunk + b"\n" for chunk in leading_chunks), last_chunk):
        if (record := parse_line(chunk, line_number)) is not None:
            yield record
