"""The records of forgotten sessions, which keep every command from reading or restoring them."""

from collections.abc import Collection
from pathlib import Path

from ai_history.archive.file_names import hash_session_id
from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory
from ai_history.common.errors import HistoryError, describe_error
from ai_history.common.json_codec import parse_json, serialize_json
from ai_history.model.lineage import SessionKey


def get_tombstone_path(key: SessionKey) -> Path:
    agent, session_id = key
    return _get_tombstone_directory() / f"{agent}_{hash_session_id(session_id)}.json"


def write_tombstone(key: SessionKey, family: Collection[SessionKey]) -> None:
    """Record `family`, the session `key` and its descendants, in one file, so that deleting the file undoes all."""
    path = get_tombstone_path(key)
    keys = {*family, *(_read_tombstone(path) if path.exists() else ())}
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    record = {"agent": key[0], "ids": sorted(session_id for _, session_id in keys)}
    write_file_atomically(path, [serialize_json(record), b"\n"], private=True, durable=True)


def load_tombstones() -> frozenset[SessionKey]:
    """Return the key of every forgotten session. An unreadable record is an error, as its session would return."""
    try:
        paths = [path for path in _get_tombstone_directory().iterdir() if path.suffix == ".json"]
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()
    return frozenset(key for path in paths if not path.name.startswith(".") for key in _read_tombstone(path))


def _get_tombstone_directory() -> Path:
    return get_data_directory() / "forgotten"


def _read_tombstone(path: Path) -> list[SessionKey]:
    try:
        match parse_json(path.read_bytes()):
            case {"agent": str(agent), "ids": list(ids)} if all(isinstance(session_id, str) for session_id in ids):
                return [(agent, session_id) for session_id in ids]
        cause = 'expected {"agent": NAME, "ids": [ID, ...]}'
    except (OSError, ValueError) as error:
        cause = describe_error(error)
    raise HistoryError(f"cannot read {path}: {cause}; delete it and run `ai-history forget` for that session again")
