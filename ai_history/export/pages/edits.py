"""Compare an existing page with its session: whether it was edited, and which turns it lacks."""

import re
from collections.abc import Iterable
from typing import Any

from ai_history.archive.page_metadata import PageMetadata, measure_turns, parse_page_metadata
from ai_history.export.pages.removed_text import collect_tokens
from ai_history.model import DERIVED_ID_PREFIX, Session
from ai_history.model.turn import Turn
from ai_history.redaction import Redactor

# Pages without a checksum have the layout of version 0.1.0, whose header gives the time of the last turn.
LEGACY_PERIOD = r"Time:\W+(\d{4}-\d\d-\d\d) (\d\d:\d\d)(?: to (?:(\d{4}-\d\d-\d\d) )?(\d\d:\d\d))?"
REDACTION = r"\\?\[REDACTED:[a-z0-9-]+\\?\]|\\?~"


def is_truncated(page: str, original: str) -> bool:
    """Return whether `page` is `original` cut off inside a line. A cut between lines is an edit."""
    if not page.strip():
        return True
    return len(page) < len(original) and original.startswith(page) and "\n" not in (page[-1], original[len(page)])


def differs_only_by_redaction(page: str, rendering: str) -> bool:
    """Return whether replacing text of `page` with redaction marks can produce `rendering`."""
    page_lines, rendered_lines = page.split("\n"), rendering.split("\n")
    return len(page_lines) == len(rendered_lines) and all(map(_matches_redacted_line, page_lines, rendered_lines))


def _matches_redacted_line(line: str, redacted_line: str) -> bool:
    if line == redacted_line:
        return True
    first, *literals = re.split(REDACTION, redacted_line)
    if not literals or not line.startswith(first) or not line.endswith(literals[-1]):
        return False
    offset = len(first)
    for literal in literals:
        if (offset := line.find(literal, offset + 1)) < 0:
            return False
        offset += len(literal)
    return True


def find_rendered_turns(page: str, fields: dict[str, Any] | None, session: Session, versions: list[Session]) -> Session:
    """Return the turns that `page` was rendered from, given its metadata `fields` and the archived `versions`."""
    if not fields or not (metadata := parse_page_metadata(fields)):
        return versions[0] if versions else session
    for version in (*versions, session):
        if measure_turns(version[: metadata.turns]) == (metadata.said, metadata.last, metadata.size):
            return version[: metadata.turns]
    if metadata.is_covered_by(session):
        return _revert_growth(session[: metadata.turns], metadata)
    if isinstance(updated := fields.get("updated"), str):
        return [turn for turn in session if turn.timestamp <= updated]
    period = re.search(LEGACY_PERIOD, page)
    last_minute = f"{period[3] or period[1]}T{period[4] or period[2]}" if period else "9"
    return [turn for turn in session[: metadata.turns] if turn.timestamp[:16] <= last_minute]


def _revert_growth(turns: Session, metadata: PageMetadata) -> Session:
    """Remove the text and tool results that arrived after `metadata` was written."""
    for index in reversed(range(len(turns))):
        if text := turns[index].text:
            turns[index] = turns[index].model_copy(update={"text": text[: metadata.last]})
            break
    if measure_turns(turns)[2] > metadata.size:
        turns[-1] = turns[-1].model_copy(update={"tool_results": []})
    return turns


def find_new_turns(rendered_turns: Session, session: Session, *, include_changes: bool) -> Session:
    """Return the turns that `rendered_turns` lacks and, if `include_changes`, what was added to the others."""
    rendered_by_id = {turn.id: turn for turn in rendered_turns}
    new_turns = []
    for turn in session:
        if previous := rendered_by_id.get(turn_id := turn.id):
            if include_changes and (addition := _subtract_turn(turn, previous)):
                new_turns.append(addition)
        elif turn.active or turn_id.rpartition(DERIVED_ID_PREFIX)[0] not in rendered_by_id:  # else a superseded version
            new_turns.append(turn)
    return new_turns


def _subtract_turn(turn: Turn, previous: Turn) -> Turn | None:
    text, reasoning = _get_added_lines(turn.text, previous.text), _get_added_lines(turn.reasoning, previous.reasoning)
    output_sizes = {result.call_id: len(result.output) for result in previous.tool_results}
    results = [result for result in turn.tool_results if len(result.output) > output_sizes.get(result.call_id, -1)]
    unchanged_ids = {call.id for call in previous.tool_calls} - {result.call_id for result in results}
    calls = [call for call in turn.tool_calls if call.id not in unchanged_ids]
    if not (text or reasoning or calls or results):
        return None
    additions = {"text": text, "reasoning": reasoning, "tool_calls": calls, "tool_results": results, "attachments": []}
    return turn.model_copy(update=additions)


def _get_added_lines(text: str, previous: str) -> str:
    """Return `text` from the start of the paragraph that grew, so that a secret keeps its context."""
    if previous.startswith(text):
        return ""
    if not text.startswith(previous) or "```" in previous:
        return text
    return text[max(0, text.rfind("\n\n", 0, len(previous) + 2)) :]


def apply_redaction_rules(page: str, redactor: Redactor, session_tokens: set[str]) -> str:
    """Redact `page` again, except where that would only replace the user's own text, such as a placeholder."""
    if (redacted := redactor.redact_text(page)) == page:
        return page
    lines, redacted_lines = page.split("\n"), redacted.split("\n")
    result: list[str] = []
    for old_lines, new_lines in _pair_lines(lines, redacted_lines):
        if old_lines != new_lines:
            replaced = collect_tokens("\n".join(old_lines)).keys() - collect_tokens("\n".join(new_lines)).keys()
            old_lines = old_lines if replaced and replaced.isdisjoint(session_tokens) else new_lines
        result += old_lines
    return "\n".join(result)


def _pair_lines(first: list[str], second: list[str]) -> Iterable[tuple[list[str], list[str]]]:
    if len(first) == len(second):
        return (([old], [new]) for old, new in zip(first, second, strict=True))
    from difflib import SequenceMatcher

    opcodes = SequenceMatcher(None, first, second).get_opcodes()
    return ((first[start:end], second[other_start:other_end]) for _, start, end, other_start, other_end in opcodes)
