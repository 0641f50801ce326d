"""Decoder for Claude Code and Claude Desktop: one JSONL file per session, whose records form a tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source
from ai_history.decoders.claude_code.discovery import PLUGIN_LOG, PROMPT_LOG, find_sources

if TYPE_CHECKING:
    from ai_history.decoders.base import TranscriptBuilder

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator["TranscriptBuilder"]:
    from ai_history.decoders.claude_code import partial_logs, transcript

    if source.layout == PLUGIN_LOG:
        yield partial_logs.decode_plugin_log(source)
    elif source.layout == PROMPT_LOG:
        yield partial_logs.decode_prompt_log(source)
    else:
        yield from transcript.decode_transcript(source, options.open_log(source))
