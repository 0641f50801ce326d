"""Sessions in the archive's JSONL schema, complete unless an option removes something."""

from collections.abc import Iterator
from typing import Any

from ai_history.model import is_active_prompt
from ai_history.model.serialization import dump_turn
from ai_history.writers.transcript import Transcript


def render_transcript(transcript: Transcript) -> str:
    return "".join(map(transcript.format_json, _iter_records(transcript)))


def _iter_records(transcript: Transcript) -> Iterator[dict[str, Any]]:
    options = transcript.options
    for section in transcript.sections:
        if options.grep_terms:
            yield from section.excerpts
            continue
        for turn in section.turns[section.start_index :]:
            if not options.user_only or is_active_prompt(turn):
                yield dump_turn(turn) if options.include_reasoning else dump_turn(turn) | {"reasoning": ""}
