"""Decoder for the five storage layouts of Kiro's CLI and IDE."""

from collections.abc import Iterator

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder
from ai_history.decoders.kiro import chats, cli_database, cli_log, executions, session_directories, workspaces

VERSION = 2
READERS = {
    cli_log.LAYOUT: cli_log.read_log,
    cli_database.LAYOUT: cli_database.read_conversation,
    session_directories.LAYOUT: session_directories.read_session,
    workspaces.LAYOUT: workspaces.read_session,
    executions.LAYOUT: executions.read_executions,
    chats.LAYOUT: chats.read_chat,
}


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    yield from session_directories.find_sessions(context)
    copies = sorted((*cli_database.find_conversations(context), *cli_log.find_logs(context)), key=_get_update_time)
    yield from {source.session_id: source for source in copies}.values()
    sessions = list(workspaces.find_sessions(context))
    yield from sessions
    yield from chats.find_chats(context, [source.cwd for source in sessions if source.cwd])


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    yield READERS[str(source.layout)](source)


def _get_update_time(source: Source) -> str:
    """Return the sort key for copies of a conversation, which can be in two tables and a log."""
    return str(source.metadata["updated"])
