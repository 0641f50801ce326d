"""Decoder for Cline, Roo Code and Kilo Code task directories, and for the session directories of Cline CLI 3."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.cline.discovery import SESSION_LAYOUT, find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.cline import session, task

    if source.layout == SESSION_LAYOUT:
        yield session.read_session(source)
    else:
        yield task.read_task(TranscriptBuilder(source), source.path.parent)
