"""Decoder for the Cursor editor: six generations of chats in VS Code databases, and lossy transcript files."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.cursor.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.cursor import chats, transcripts

    yield from transcripts.read_transcripts(source) if source.is_partial else [chats.read_chat(source)]
