"""Decoder for Codebuff and Freebuff: one directory per chat, with the messages as displayed.

The format is taken from source code; no real store was examined.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_nested,
    get_str,
    read_json_array,
    read_sidecar_json,
)

VERSION = 2
MESSAGES_FILE, LEGACY_MESSAGES_FILE = "chat-messages.json", "messages.json"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    chats = {
        path.parent: path
        for name in (LEGACY_MESSAGES_FILE, MESSAGES_FILE)
        for path in context.find_files(f"projects/*/chats/*/{name}")
    }
    for chat_directory, path in chats.items():
        with catch_errors(path):
            cwd = context.read_cached(
                chat_directory / "run-state.json", _read_directory_from_run_state
            ) or context.read_cached(path, _read_directory_from_messages)
            yield Source(chat_directory.name, path, cwd)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.codebuff import chat, legacy

    builder = TranscriptBuilder(source)
    day, _, time = source.session_id.partition("T")
    builder.started_at = f"{day}T{time.replace('-', ':')}"
    yield from legacy.decode_chat(builder) if source.path.name == LEGACY_MESSAGES_FILE else chat.decode_chat(builder)


def _get_working_directory(run_state: Any) -> str:
    file_context = get_nested(run_state, "sessionState", "fileContext")
    return get_str(file_context, "cwd") or get_str(file_context, "projectRoot")


def _read_directory_from_run_state(path: Path) -> str:
    return _get_working_directory(read_sidecar_json(path))


def _read_directory_from_messages(path: Path) -> str:
    """Return the working directory from the copy of the run state that each finished response has."""
    return next(
        filter(
            None,
            (_get_working_directory(get_nested(message, "metadata", "runState")) for message in read_json_array(path)),
        ),
        "",
    )
