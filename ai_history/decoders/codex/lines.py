"""Reading of rollout records. Lines of dropped types are skipped without parsing."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ai_history.decoders.base import Log, Record, parse_lines, read_lines
from ai_history.decoders.codex.fields import DROPPED_EVENTS, DROPPED_ITEMS, DROPPED_LINES, DROPPED_RESPONSE_ITEMS
from ai_history.decoders.codex.headers import read_document_records

LINE_START = b'{"timestamp":'
HISTORY_KEY = b'"replacement_history":'
LINE_ENDINGS = (b"}\n", b"}\r\n")


def read_rollout(path: Path, log: Log | None = None) -> Iterator[Record]:
    """Return the records of the rollout at `path`. A line with an unrecognized prefix is parsed in full."""
    if path.suffix == ".json":
        return iter(read_document_records(path))
    return parse_lines(_filter_lines(log.read_lines() if log else read_lines(path)))


def take_before_ordinal(
    records: Iterator[Record], end_ordinal: int, boundary_records: list[Record]
) -> Iterator[Record]:
    """Yield `records` before `end_ordinal`. The first record that is not yielded is added to `boundary_records`."""
    for record in records:
        if isinstance(ordinal := record.get("ordinal"), int) and ordinal >= end_ordinal:
            boundary_records.append(record)
            return
        yield record


def _filter_lines(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Yield `lines`, with dropped lines emptied so that line numbers are preserved."""
    match_prefix = _compile_prefix_pattern().match
    for line in lines:
        if (match := match_prefix(line)) and line.endswith(LINE_ENDINGS):
            if match.lastgroup:
                line = _strip_replacement_history(line)
            elif line.find(LINE_START, 1) < 0:  # otherwise it is truncated and contains the next record
                line = b""
        yield line


def _strip_replacement_history(line: bytes) -> bytes:
    """Truncate a `compacted` line after its summary. The remainder repeats earlier messages and can be very large."""
    end = line.find(HISTORY_KEY)  # quotes inside the summary are escaped, so this is the key
    return line[:end].rstrip(b", ") + b"}}\n" if end > 0 else line


@cache
def _compile_prefix_pattern() -> re.Pattern[bytes]:
    def build_type_pattern(names: tuple[str, ...]) -> str:
        return f'"type":"(?:{"|".join(names)})"'

    item = f'"type":"item_completed",(?:"t[a-z]+_id":"[^"]*",)*"item":{{{build_type_pattern(DROPPED_ITEMS)}'
    alternatives = (
        f'"type":"event_msg","payload":{{(?:{item}|{build_type_pattern(DROPPED_EVENTS)})',
        f'"type":"response_item","payload":{{{build_type_pattern(DROPPED_RESPONSE_ITEMS)}',
        build_type_pattern(DROPPED_LINES),
        '(?P<compacted>"type":"compacted","payload":{"message")',
    )
    pattern = f'{{"timestamp":"[^"]*",(?:"ordinal":[0-9]+,)?(?:{"|".join(alternatives)})'
    return re.compile(pattern.replace('":', '": ?').replace(",", ", ?").encode())
