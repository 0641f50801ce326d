"""Decoder for GitHub Copilot Chat in VS Code: mutation logs, JSON documents, and older sessions in `state.vscdb`."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder, catch_errors
from ai_history.decoders.copilot_chat.discovery import find_sources

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.copilot_chat import extension_logs as side_copies
    from ai_history.decoders.copilot_chat import requests

    if not source.is_partial:
        with catch_errors(source.path):
            yield (builder := requests.read_session(source))
            if any(turn.role != "system" for turn in builder.turns):
                return
    yield side_copies.read_partial_session(source._replace(is_partial=True))
