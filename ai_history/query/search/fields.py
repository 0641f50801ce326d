"""Extract the searchable fields of a session."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ai_history.model import Session
from ai_history.redaction import lines
from ai_history.redaction.names import VALUE_KEYS, get_label


class SearchField(NamedTuple):
    turn_number: int  # the 1-based line in the session's JSONL; 0 in a page without JSONL
    name: str
    text: str
    labels: Sequence[tuple[int, str]] = ()  # the offset in `text` and the key of each value that has one

    @property
    def labelled_text(self) -> str:
        """`text` with the key before each value, which redaction needs."""
        chunks: list[str] = []
        start = 0
        for offset, key in self.labels:
            chunks += self.text[start:offset], f"{key}: "
            start = offset
        return "".join([*chunks, self.text[start:]])


def iter_conversation_fields(session: Session) -> Iterator[SearchField]:
    if title := session[0].title:
        yield SearchField(1, "title", title)
    for turn_number, turn in enumerate(session, 1):
        if turn.text:
            yield SearchField(turn_number, "prompt" if turn.role == "user" else "reply", turn.text)
        if turn.reasoning:
            yield SearchField(turn_number, "reasoning", turn.reasoning)
        for call in turn.tool_calls:
            yield _flatten_value(turn_number, "toolCall", call.input, call.name)
        if turn.event == "task":
            yield _flatten_value(turn_number, "task", turn.detail)


def iter_output_fields(session: Session) -> Iterator[SearchField]:
    for turn_number, turn in enumerate(session, 1):
        for result in turn.tool_results:
            yield SearchField(turn_number, "toolOutput", result.output)


def iter_event_fields(session: Session) -> Iterator[SearchField]:
    for turn_number, turn in enumerate(session, 1):
        if turn.event in ("compaction", "command", "notice", "error"):
            yield _flatten_value(turn_number, "event", turn.detail)


def _flatten_value(turn_number: int, name: str, value: Any, heading: str = "") -> SearchField:
    texts, labels, offset = [heading], [], len(heading)
    pending = [("", value)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, str):
            texts.append(value)
            if key:
                labels.append((offset + 1, key))
            offset += 1 + len(value)
        elif isinstance(value, dict):
            pairs: Any = value.items()
            if not value.keys().isdisjoint(VALUE_KEYS) and (label := get_label(value)):
                pairs = [(label if key in VALUE_KEYS else key, item) for key, item in pairs]
            pending += reversed(pairs)
        elif isinstance(value, list) and lines.are_strings(value):
            pending.append((key, lines.join_items(value)))
        elif isinstance(value, list):
            pending += ((key, item) for item in reversed(value))
    return SearchField(turn_number, name, "\n".join(texts), labels)
