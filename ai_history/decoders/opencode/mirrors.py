"""Detection of messages that another agent's store also records, so that their usage is counted once."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ai_history.decoders.base import (
    Database,
    Source,
    catch_errors,
    find_paths,
    get_dict,
    get_list,
    get_records,
    get_str,
    parse_embedded_json,
    read_jsonl,
    suppress_diagnostics,
)
from ai_history.decoders.opencode.messages import Message, select_rows

CLAUDE_PROVIDER = "claude-agent"


def find_claude_mirrors(source: Source, messages: Sequence[Message]) -> dict[str, str]:
    """Return message id -> Claude Code session id, for the responses whose usage is in a Claude Code transcript.

    A response without a link belongs to the session of the nearest earlier link, or else of the first one.
    """
    links = {
        message.id: next(_iter_native_session_ids(message), "")
        for message in messages
        if message.type == "assistant" and get_str(message.data, "model", "providerID") == CLAUDE_PROVIDER
    }
    session_id = next(filter(None, links.values()), "")
    for message_id, link in links.items():
        links[message_id] = session_id = link or session_id
    directories = source.metadata["claude_directories"]
    counted_ids = {session_id for session_id in set(links.values()) if _has_claude_usage(session_id, directories)}
    return {message_id: session_id for message_id, session_id in links.items() if session_id in counted_ids}


def find_imported_messages(database: Database, source: Source) -> dict[str, str]:
    """Return message id -> origin session id, for the messages that MiMo Code imported from a stored session."""
    if not (origin_id := source.metadata["mirrored_id"]):
        return {}
    rows = select_rows(database, "external_import", "session_id", source.session_id)
    id_lists = (get_list(parse_embedded_json(row.get("message_ids"))) for row in rows)
    return {get_str(message_id): origin_id for message_ids in id_lists for message_id in message_ids}


def _iter_native_session_ids(message: Message) -> Iterator[str]:
    return filter(None, (get_str(item, "native", "sessionID") for item in get_records(message.data, "content")))


def _has_claude_usage(session_id: str, directories: list[str]) -> bool:
    if not re.fullmatch(r"[\w-]+", session_id):
        return False
    for directory in directories:
        for path in find_paths(Path(directory), f"projects/*/{session_id}.jsonl"):
            with suppress_diagnostics(), catch_errors(path):  # the Claude Code decoder reports it
                usages = (get_dict(record, "message", "usage") for record in read_jsonl(path))
                if any(usage.get("input_tokens") or usage.get("output_tokens") for usage in usages):
                    return True
    return False
