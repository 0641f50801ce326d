"""Decoder for Codex (CLI, IDE extension, desktop app). A thread is stored in one or more rollout files.

docs/formats/codex.md describes the four layouts.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source
from ai_history.decoders.codex.discovery import SIDE_CHAT_TAG, find_sources

if TYPE_CHECKING:
    from ai_history.decoders.base import TranscriptBuilder

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return find_sources(context)


def decode_source(source: Source, options: DecodeOptions) -> Iterator["TranscriptBuilder"]:
    from ai_history.decoders.codex import history, prompt_log, side_chats

    if not source.is_partial:
        yield history.read_thread(source, options.open_log(source))
    else:
        yield side_chats.read_side_chat(source) if source.tag == SIDE_CHAT_TAG else prompt_log.read_prompts(source)
