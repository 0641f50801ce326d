"""Readers for the store's files."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ai_history.decoders.base import (
    CorruptRecord,
    Record,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    read_json,
    read_json_array,
    read_jsonl,
    report_corrupt_data,
)


def get_project_directory(path: Path) -> Path:
    """Return the `tmp/<project>` directory that contains `path`."""
    return next((directory.parent for directory in path.parents[:2] if directory.name == "chats"), path.parent)


def read_chat_records(path: Path) -> Iterator[Record]:
    """Yield the records of a JSONL log, or convert a JSON document to the equivalent records."""
    if ".jsonl" in path.name:
        yield from read_jsonl(path)
        return
    document = read_json(path)
    if not isinstance(get_nested(document, "messages"), list):
        raise ValueError("not a session file: 'messages' is not a list")
    yield {"sessionId": None, **omit_keys(document, {"messages"})}
    for number, message in enumerate(document["messages"], 1):
        yield (
            message if isinstance(message, dict) else CorruptRecord(repr(message), f"message {number}", "not an object")
        )


def get_checkpoint_tag(path: Path) -> str:
    return unquote(path.stem.removeprefix("checkpoint-"))


def read_checkpoint_messages(path: Path) -> list[Record]:
    checkpoint = read_json(path)
    return [
        omit_keys(entry, {"role", "parts"})
        | {"type": "gemini" if entry.get("role") == "model" else entry.get("role"), "content": entry.get("parts")}
        for entry in get_records(checkpoint) or get_records(checkpoint, "history")
    ]


def read_logged_prompts(path: Path) -> dict[str, list[Record]]:
    """Return the entries of `logs.json` by session id."""
    sessions: dict[str, list[Record]] = {}
    for entry in read_json_array(path):
        if isinstance(entry, CorruptRecord):
            report_corrupt_data(path, entry.reason)
        elif session_id := get_str(entry, "sessionId"):
            sessions.setdefault(session_id, []).append(entry)
    return sessions
