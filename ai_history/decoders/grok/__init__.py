"""Decoder for Grok Build: a log of Agent Client Protocol updates in 1.x, and Cursor's blob store in 2.x."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.grok.discovery import find_sources

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.grok.session import read_session

    yield read_session(source)
