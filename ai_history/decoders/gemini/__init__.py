"""Decoder for Gemini CLI, which mirrors the model's context in a JSON document or, later, a JSONL log."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.gemini.discovery import CHECKPOINT_LAYOUT, PROMPT_LOG_LAYOUT, find_sources
from ai_history.decoders.gemini.settings import get_retention_days

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context, get_retention=get_retention_days)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.gemini import conversation
    from ai_history.decoders.gemini import prompt_log as leftovers

    if source.layout == PROMPT_LOG_LAYOUT:
        yield leftovers.read_prompt_log(source)
    elif source.layout == CHECKPOINT_LAYOUT:
        yield conversation.read_checkpoint(source)
    else:
        yield conversation.read_chat(source)
