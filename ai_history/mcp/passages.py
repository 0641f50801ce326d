"""Convert the turns of a JSON transcript to passages: rows that are small enough to page through."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ai_history.common.errors import UsageError
from ai_history.common.json_codec import format_compact_json, parse_json
from ai_history.mcp.paging import Row, split_text


@lru_cache(maxsize=1)  # every page of a session has the same transcript
def build_passages(transcript: str) -> Sequence[Row]:
    """The texts of a passage and of the `continued` ones after it concatenate to a complete field."""
    return [
        {"turn": turn["turn"], "field": field, "text": chunk}
        | ({"continued": True} if index else {})
        | ({} if turn.get("active", True) else {"abandoned": True})
        for turn in parse_json(transcript)["turns"]
        for field, text in _iter_fields(turn)
        for index, chunk in enumerate(split_text(text))
    ]


def find_passage(passages: Sequence[Row], phrase: str, start_index: int) -> int:
    """Return the index of the first passage from `start_index` on in which `phrase` starts, ignoring case."""
    pattern = re.compile(r"\s+".join(map(re.escape, phrase.split())), re.IGNORECASE)
    if match := pattern.search("".join(passage["text"] for passage in passages[start_index:])):
        end = 0
        for index in range(start_index, len(passages)):
            if (end := end + len(passages[index]["text"])) > match.start():
                return index
    raise UsageError(f"{phrase!r} is not in the selected turns; try a shorter `find`, or `include_tools`")


def _iter_fields(turn: Row) -> Iterator[tuple[str, str]]:
    yield "reasoning", turn.get("reasoning", "")
    yield "prompt" if turn["role"] == "user" else "reply", turn["text"]
    for call in turn.get("toolCalls", ()):
        yield "toolCall", f"{call['name']} {_format_value(call['input']) or call['summary']}"
    for result in turn.get("toolResults", ()):
        yield "toolError" if result["isError"] else "toolOutput", result["output"]
    yield turn.get("event") or "context", _format_value(turn.get("detail"))


def _format_value(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else format_compact_json(value)
