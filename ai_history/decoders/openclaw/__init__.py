"""Decoder for OpenClaw, which stores pi entries in JSONL files or in one SQLite database per agent."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.openclaw.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.openclaw.database import read_database_entries
    from ai_history.decoders.openclaw.files import read_transcript
    from ai_history.decoders.openclaw.reader import OpenClawReader

    table = source.metadata["table"]
    records = (
        read_database_entries(source.path, table, source.session_id, source.fingerprint)
        if table
        else read_transcript(source.path)
    )
    yield OpenClawReader(source).read(records, options.leaf_id)
