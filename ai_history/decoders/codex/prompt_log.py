"""Reader for `history.jsonl`, which logs terminal input and remains after a rollout is deleted."""

import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.decoders.base import (
    Record,
    Source,
    get_file_fingerprint,
    get_str,
    read_jsonl,
)
from ai_history.decoders.codex.wrappers import is_task, split_prompt

if TYPE_CHECKING:
    from ai_history.decoders.base import TranscriptBuilder

LINKED_MENTION_PATTERN = r"\[([$@][\w:-]+)\]\([^)\n]+\)"  # only the log links a `$skill` to its file


def index_prompts(path: Path) -> dict[str, str]:
    """Return a fingerprint for each thread id in the log at `path`."""
    return {
        thread_id: f"{len(entries)}:{entries[-1].get('ts')}"
        for thread_id, entries in _read_entries_by_thread(path, get_file_fingerprint(path)).items()
    }


def read_prompts(source: Source) -> "TranscriptBuilder":
    from ai_history.decoders.base import TranscriptBuilder, is_slash_command
    from ai_history.decoders.codex.fields import PROMPT_LOG_FIELDS

    builder = TranscriptBuilder(source)
    builder.title = source.metadata["title"]
    for entry in _read_entries_by_thread(source.path, get_file_fingerprint(source.path)).get(source.session_id, ()):
        with builder.guard_record(entry, PROMPT_LOG_FIELDS):
            text, timestamp = re.sub(LINKED_MENTION_PATTERN, r"\1", entry["text"]), entry.get("ts")
            if text.startswith("!") or is_slash_command(text):
                builder.add_event("command", text, timestamp)
            elif is_task(text):
                builder.add_event("task", text, timestamp)
            else:
                typed_text, injected_context, files = split_prompt(text)
                builder.add_prompt(typed_text, timestamp, context_files=files, injected_context=injected_context)
    return builder


@lru_cache(maxsize=1)
def _read_entries_by_thread(path: Path, fingerprint: str) -> dict[str, list[Record]]:
    threads: dict[str, list[Record]] = {}
    for entry in read_jsonl(path):
        if thread_id := get_str(entry, "session_id"):
            threads.setdefault(thread_id, []).append(entry)
    return threads
