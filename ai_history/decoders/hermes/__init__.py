"""Decoder for Hermes Agent, which uses one SQLite database per profile. Older releases also wrote session files."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.hermes.discovery import DATABASE_LAYOUT, find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.hermes.conversation import read_database, read_file

    yield read_file(source) if source.layout != DATABASE_LAYOUT else read_database(source)
