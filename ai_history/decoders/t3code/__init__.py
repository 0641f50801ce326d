"""Decoder for T3 Code, a front end to other agents that stores its own copy of each thread in SQLite."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.t3code.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.t3code import v1, v2

    metadata = source.metadata
    builder = TranscriptBuilder(source)
    builder.title, builder.git_branch, builder.started_at = metadata["title"], metadata["branch"], metadata["started"]
    builder.origin_id = metadata["origin"]
    v1_message_ids = v1.read_thread(builder, metadata["v1"]) if metadata["v1"] else set()
    if metadata["v2"]:
        v2.read_thread(builder, metadata["v2"], v1_message_ids)
    yield builder
