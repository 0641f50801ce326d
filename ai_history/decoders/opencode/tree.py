"""Locations of one session's files in the JSON file trees."""

import os
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import list_directory

# Newest layout first. ICodeMate has its session files in `session_diff`.
SESSION_FILE_PATTERNS = (
    "storage/session/*/ses_*.json",
    "storage/session_diff/*/ses_*.json",
    "project/*/storage/session/info/ses_*.json",
)


class SessionTree(NamedTuple):
    data: Path
    messages: Path
    parts: Path
    """Contains a directory for each message."""

    def list_message_files(self) -> list[str]:
        return _list_json_files(str(self.messages))

    def list_part_files(self, message_file: str) -> list[str]:
        return _list_json_files(os.path.join(self.parts, os.path.basename(message_file).removesuffix(".json")))


def locate_session_tree(session_file: Path) -> SessionTree:
    sessions, session_id = session_file.parent.parent, session_file.stem
    if session_file.parent.name == "info":
        return SessionTree(
            sessions.parent.parent.parent.parent, sessions / "message" / session_id, sessions / "part" / session_id
        )
    storage = sessions.parent
    return SessionTree(storage.parent, storage / "message" / session_id, storage / "part")


def _list_json_files(directory: str) -> list[str]:
    entries = [] if os.path.islink(directory) else list_directory(directory)
    return sorted(entry.path for entry in entries if entry.name.endswith(".json") and not entry.is_symlink())
