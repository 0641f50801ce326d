"""Decoder for Kimi Code and its predecessor Kimi CLI, whose unrelated event logs are both named `wire.jsonl`."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.kimi.discovery import KIMI_CODE_LAYOUT, find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.kimi import cli_wire, code_wire

    if source.layout == KIMI_CODE_LAYOUT:
        yield code_wire.read_wire(source)
    else:
        yield from cli_wire.read_session(source)
