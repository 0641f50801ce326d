"""Reports the chat store of Trae IDE, which is encrypted. It yields no sessions."""

from collections.abc import Iterator

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    report_unsupported_store,
)

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("ModularData/ai-agent/database.db"):
        report_unsupported_store(path, "Trae IDE encrypts its chats, so they were not exported")
    return iter(())


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    raise ValueError(f"{source.path} is encrypted")
