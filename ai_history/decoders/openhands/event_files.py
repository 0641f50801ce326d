"""Listing of a conversation's event files."""

import re
from pathlib import Path

from ai_history.decoders.base import find_paths

EVENT_FILE = r"event-(\d+)-(.+)\.json"


def list_event_files(directory: Path) -> dict[str, str]:
    """Return the file names by event id, in the order of their numbers."""
    matches = filter(None, (re.fullmatch(EVENT_FILE, path.name) for path in find_paths(directory, "event-*.json")))
    return {match[2]: match[0] for match in sorted(matches, key=lambda match: int(match[1]))}
