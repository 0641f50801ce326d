"""Decoding of `logs.json`, the only record of a session without a chat file."""

from functools import lru_cache
from pathlib import Path

from ai_history.decoders.base import Record, Source, TranscriptBuilder, get_file_fingerprint, is_slash_command
from ai_history.decoders.gemini.fields import LOG_ENTRY_FIELDS
from ai_history.decoders.gemini.files import read_logged_prompts


def read_prompt_log(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    for entry in _read_sessions_cached(source.path, get_file_fingerprint(source.path)).get(source.session_id, ()):
        with builder.guard_record(entry, LOG_ENTRY_FIELDS):
            if is_slash_command(entry["message"]):
                builder.add_event("command", entry["message"], entry.get("timestamp"))
            else:
                builder.add_prompt(entry["message"], entry.get("timestamp"))
    return builder


@lru_cache(maxsize=1)
def _read_sessions_cached(path: Path, fingerprint: str) -> dict[str, list[Record]]:
    """Read `path` once for all of a project's sessions, which are decoded consecutively."""
    return read_logged_prompts(path)
