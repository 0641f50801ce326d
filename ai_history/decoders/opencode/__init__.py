"""Decoder for OpenCode and its forks, which store sessions as JSON file trees or in V1 and V2 SQLite tables."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.opencode.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.opencode.conversation import read_sessions

    yield from read_sessions(source)
