"""Decoder for the GitHub Copilot CLI: one event log per session, which includes its subagents' events."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder, read_json
from ai_history.decoders.copilot_cli.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.copilot_cli import session, timeline

    if source.path.suffix == ".json":
        builder = TranscriptBuilder(source)
        timeline.add_timeline(builder, read_json(source.path))
        yield builder
    else:
        yield from session.read_session(source)
