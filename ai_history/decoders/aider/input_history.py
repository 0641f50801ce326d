"""The input history, which is the only record of prompt timestamps."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from ai_history.decoders.base import read_sidecar_text

InputEntry = tuple[str, str]  # (local timestamp as stored, text)


def read_input_history(paths: Iterable[Path]) -> list[InputEntry]:
    entries = set()
    for path in paths:
        history = (read_sidecar_text(path.parent, path.name) or "").replace("\r\n", "\n")
        for timestamp, lines in re.findall(r"(?m)^# (\d{4}-\d\d-\d\d [\d:.]+)\n((?:\+.*\n?)+)", history):
            entries.add((timestamp, lines[1:].replace("\n+", "\n").strip()))
    return sorted(entries)


def select_run_entries(entries: list[InputEntry], started_at: str, next_started_at: str) -> list[InputEntry]:
    end = bisect_left(entries, (next_started_at, "")) if next_started_at > started_at else len(entries)
    return entries[bisect_left(entries, (started_at, "")) : end]


class PromptTimestamps:
    """Assigns timestamps to a run's prompts, which must be requested in order."""

    def __init__(self, entries: list[InputEntry], prompts: Iterable[str]) -> None:
        prompt_texts = {prompt.strip() for prompt in prompts}
        self._entries = [entry for entry in entries if entry[1] in prompt_texts]
        self._indexes_by_text: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, (_, text) in enumerate(self._entries):
            self._indexes_by_text[text].append(index)
        self._last_index, self._previous_prompt = -1, ""

    def consume_timestamp(self, prompt: str) -> str | None:
        indexes, is_repeat = self._indexes_by_text[prompt.strip()], prompt == self._previous_prompt
        self._previous_prompt = prompt
        while indexes and indexes[0] <= self._last_index:
            indexes.popleft()
        if not indexes or (is_repeat and indexes[0] > self._last_index + 1):  # a repeated input is not logged
            return None
        self._last_index = indexes.popleft()
        return self._entries[self._last_index][0]
