"""Reading of a transcript's steps in chronological order."""

import re
from pathlib import Path

from ai_history.decoders.base import Record, get_str, parse_json, read_jsonl

FULL_TRANSCRIPT, SHORT_TRANSCRIPT = "transcript_full.jsonl", "transcript.jsonl"
REQUEST_TAGS = ("<USER_REQUEST>", "</USER_REQUEST>")
REVIEW_PREFIX = "Comments on artifact URI: "
REVIEW_COMMENT = r'(?s)\nComment: "(.*?)"(?=\s*(?:Selection:\n|Comment: "|Comments on |The user has |\Z))'


def read_steps(path: Path) -> list[Record]:
    """Return deduplicated steps sorted by index. A prompt that reuses an index starts a new run."""
    steps: dict[tuple[int, int, str, str, int], Record] = {}
    seen_indexes: set[int] = set()
    run_number = index = 0
    for line_index, step in enumerate(read_jsonl(path)):
        has_index = isinstance(step.get("step_index"), int)
        index = step["step_index"] if has_index else index
        kind, timestamp = get_str(step, "type"), get_str(step, "created_at")
        if (
            has_index
            and kind == "USER_INPUT"
            and index in seen_indexes
            and (run_number, index, kind, timestamp, 0) not in steps
        ):
            run_number, seen_indexes = run_number + 1, set()
        seen_indexes.add(index)
        steps[run_number, index, kind, timestamp, 0 if has_index else line_index + 1] = step
    return [steps[key] for key in sorted(steps, key=lambda key: key[:2])]


def split_request(content: str) -> tuple[str, str]:
    """Split `content` into (typed text, injected context)."""
    before, opening_tag, remaining_text = content.partition(REQUEST_TAGS[0])
    if not opening_tag:
        typed_text, marker, after = content.partition("\n<ADDITIONAL_METADATA>")
        return typed_text, (marker + after).strip()
    typed_text, closing_tag, after = remaining_text.rpartition(REQUEST_TAGS[1])
    typed_text, injected_text = (typed_text, before + after) if closing_tag else (remaining_text, before)
    comments = re.findall(REVIEW_COMMENT, before) if REVIEW_PREFIX in before else []
    return "\n\n".join(
        filter(None, (*comments, typed_text.removeprefix("\n").removesuffix("\n")))
    ), injected_text.strip()


def get_arguments(call: Record, path: Path) -> object:
    """Return the arguments of `call`. In the short transcript each value is JSON-encoded twice."""
    arguments = call.get("args")
    if path.name == FULL_TRANSCRIPT or not isinstance(arguments, dict):
        return arguments
    return {key: _decode_argument(value) for key, value in arguments.items()}


def _decode_argument(value: object) -> object:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError:
        return value
