"""Decoder for the Cursor CLI, which stores each chat as a SQLite database of content-addressed blobs."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.cursor_cli.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.cursor.transcripts import read_transcripts
    from ai_history.decoders.cursor_cli.conversation import read_conversation

    yield from read_transcripts(source) if source.is_partial else [read_conversation(source)]
