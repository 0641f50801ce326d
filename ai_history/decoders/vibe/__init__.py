"""Decoder for Mistral Vibe. The unified layout has a snapshot and a journal; the older one has a message log."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.vibe.discovery import UNIFIED_LAYOUT, find_sources

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.vibe import entries, messages

    yield entries.read_session(source) if source.layout == UNIFIED_LAYOUT else messages.read_session(source)
