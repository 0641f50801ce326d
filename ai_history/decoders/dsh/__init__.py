"""Decoder for DeepSeek Harness, which appends one event log per session, usually as Zstandard frames."""

import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_str,
    read_jsonl,
)

VERSION = 1
LOG_NAME = r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    # An upgrade keeps the files of earlier format generations, so only the latest one is read.
    logs = [
        (int(match[1] or 0), path)
        for path in context.find_files("sessions/*/*/session*.jsonl*")
        if (match := re.fullmatch(LOG_NAME, path.name))
    ]
    for path in {path.parent: path for _, path in sorted(logs)}.values():
        with catch_errors(path):
            header = context.read_cached(path, _read_header)
            parent_id = header["parentSession"] if header["origin"] == "subagent" else None
            yield Source(header["id"] or _unescape_name(path.parent.name), path, header["cwd"], parent_id)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.dsh.events import read_events

    yield read_events(source)


def _read_header(path: Path) -> dict[str, str]:
    header = next(read_jsonl(path), None)
    return {key: get_str(header, key) for key in ("id", "cwd", "origin", "parentSession")}


def _unescape_name(name: str) -> str:
    return re.sub("~([0-9A-F]{4})", lambda match: chr(int(match[1], 16)), name)
