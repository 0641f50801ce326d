"""Decoder for Google Antigravity (CLI and IDE), which writes a JSONL transcript of numbered steps."""

from collections.abc import Iterator

from ai_history.decoders.antigravity.discovery import find_sources
from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.antigravity.conversation import read_conversation

    yield read_conversation(source)
