"""Decoder for Factory Droid: one JSONL file per session, and a sidecar file with its settings and token totals."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_list,
    get_nested,
    get_str,
    read_jsonl,
)

VERSION = 2
HEADER_RECORD_COUNT = 8  # the system information is within this many records


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    headers: dict[Path, Record] = {}
    for path in (*context.find_files("sessions/*/*.jsonl"), *context.find_files("sessions/*.jsonl")):
        with catch_errors(path):
            if header := context.read_cached(path, _read_header):
                headers[path] = header
    paths = {header["id"]: path for path, header in headers.items()}
    for path, header in headers.items():
        session_paths = filter(None, (path, paths.get(header["continues"])))
        settings_paths = tuple(session_path.with_suffix(".settings.json") for session_path in session_paths)
        yield Source(header["id"], path, header["cwd"], header["caller"], related_files=settings_paths)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.droid.transcript import decode_transcript

    yield decode_transcript(source)


def _is_header(record: Record) -> bool:
    return record.get("type") == "session_start" or record.keys() >= {"id", "title", "owner"}


def _read_header(path: Path) -> Record | None:
    records = read_jsonl(path)
    header = next(records, {})
    first_records = list(islice(records, 1 if header.get("cwd") and _is_header(header) else HEADER_RECORD_COUNT))
    is_header_corrupt = header.get("type") != "message" and any(
        record.get("type") == "message" for record in first_records
    )
    if not (_is_header(header) or is_header_corrupt):
        return None
    # A side question (/btw) also has a calling session, but the user typed it.
    is_child = path.parent.name != "btw" and (header.get("callingToolUseId") or not header.get("parent"))
    is_compacted = get_nested(first_records, 0, "type") == "compaction_state" and not header.get("forkedAtMessageId")
    return {
        "id": get_str(header, "id") or path.stem,
        "cwd": get_str(header, "cwd") or _find_working_directory(first_records),
        "caller": get_str(header, "callingSessionId") if is_child else None,
        "continues": get_str(header, "parent") if is_compacted else "",
    }


def _find_working_directory(records: list[Record]) -> str | None:
    for block in (block for record in records for block in get_list(record, "message", "content")):
        text = get_str(block, "text")
        if text.startswith("<system-reminder>") and (match := re.search(r"\n% pwd\r?\n(.*\S)", text)):
            return match[1]
    return None
