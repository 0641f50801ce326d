"""Decoder for the account exports of ChatGPT and Claude.ai, which are read only when a root names them."""

from collections.abc import Iterator

from ai_history.decoders.account_exports.discovery import find_sources, load_download_file
from ai_history.decoders.account_exports.index import CHATGPT
from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    parse_json,
)

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for root in context.roots:
        yield from find_sources(context, root)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.account_exports import chatgpt, claude_ai

    file = load_download_file(source.metadata["file"])
    conversation = parse_json(file.read_range(source.offset, source.metadata["length"]))
    builder = TranscriptBuilder(source)
    (chatgpt if options.agent == CHATGPT else claude_ai).add_conversation(builder, conversation)
    yield builder
