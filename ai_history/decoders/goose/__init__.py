"""Decoder for goose, which uses one SQLite database, or before version 1.10 one JSONL file per session."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.goose.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.goose.conversation import read_conversation

    yield read_conversation(source)
