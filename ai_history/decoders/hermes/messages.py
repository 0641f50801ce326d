"""Normalization of rows and file records, and removal of the duplicates that a compaction or rewrite stores."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from ai_history.decoders.base import Record, get_nested, get_str, parse_embedded_json, split_content
from ai_history.decoders.hermes.prompts import REVIEW_PREFIXES, parse_prompt, split_summary

SUMMARY_ROLE = "summary"
JSON_CONTENT_PREFIX = "\0json:"
BURST_SECONDS = 0.25  # between rows that are written one after another
BATCH_SECONDS = 1e-4  # between rows that are written in one transaction
MessageKey = tuple[str, str]


class Message:
    def __init__(self, record: Record, role: str, text: str, calls: Any = None) -> None:
        self.record = record
        self.role = role
        self.text = text
        self.calls: list[Any] = calls if isinstance(calls, list) else [calls] if calls else []
        self.prompt = parse_prompt(text) if role == "user" else None
        self.images: list[Any] = []
        self.is_undone = record.get("active") == 0 and not record.get("compacted")
        self.is_inherited = False
        timestamp = record.get("timestamp")
        self.seconds = timestamp if isinstance(timestamp, int | float) else None

    @property
    def key(self) -> MessageKey:
        """The identity of a message, which a copy preserves even if its arguments, output or images are truncated."""
        call_ids = (get_str(self.record, "tool_call_id"),) if self.role == "tool" else map(_get_call_id, self.calls)
        return self.role, " ".join(call_ids) or (self.prompt and self.prompt.text) or self.text.strip()


def _get_call_id(call: Any) -> str:
    return get_str(call, "id") or str(call)


def read_messages(records: Iterable[Record]) -> Iterator[Message]:
    for record in records:
        content, role = get_nested(record, "content"), get_str(record, "role")
        if isinstance(content, str) and content.startswith(JSON_CONTENT_PREFIX):
            content = parse_embedded_json(content.removeprefix(JSON_CONTENT_PREFIX))
            content = get_nested(content, "content") if get_nested(content, "_multimodal") else content
        text, images = split_content(content)
        summary, text = split_summary(text) if role in ("user", "assistant") else ("", text)
        message = Message(record, role, text, parse_embedded_json(record.get("tool_calls")))
        message.images = images
        if summary:
            yield Message(record, SUMMARY_ROLE, summary)
        if not summary or text or message.calls:
            yield message


def remove_duplicates(messages: Iterable[Message]) -> list[Message]:
    """Remove copied rows. Users repeat prompts, so an equal row is a copy only if written faster than typing."""
    unique_messages: list[Message] = []
    indexes_by_key: defaultdict[MessageKey, list[int]] = defaultdict(list)
    for burst in _group_bursts(_remove_exact_duplicates(messages)):
        is_bulk = _is_bulk_copy(burst, indexes_by_key)
        last_match, limit = -1, len(unique_messages)
        for index, message in enumerate(burst):
            if message.role == SUMMARY_ROLE:
                limit = len(unique_messages)
            if is_bulk and (earlier_indexes := indexes_by_key.get(message.key)) and earlier_indexes[0] < limit:
                # Copies come in their originals' order. Old releases write the next turn in the same burst.
                next_match = bisect_right(earlier_indexes, last_match)
                is_in_order = next_match < len(earlier_indexes) and earlier_indexes[next_match] < limit
                if is_in_order or (index and _is_same_batch(burst[index - 1], message)):
                    last_match = earlier_indexes[next_match] if is_in_order else last_match
                    unique_messages[earlier_indexes[-1]].is_undone |= message.is_undone
                    continue
            indexes_by_key[message.key].append(len(unique_messages))
            if (
                message.role == "user" and unique_messages and unique_messages[-1].role == "user"
            ):  # a copy may join the two
                indexes_by_key["user", f"{unique_messages[-1].key[1]}\n\n{message.key[1]}"].append(len(unique_messages))
            unique_messages.append(message)
    return unique_messages


def _remove_exact_duplicates(messages: Iterable[Message]) -> Iterator[Message]:
    """Yield `messages` without those that repeat both the key and the timestamp of an earlier one."""
    originals: dict[tuple[MessageKey, float | None], Message] = {}
    for message in messages:
        original = originals.setdefault((message.key, message.seconds), message)
        if original is message or message.seconds is None:
            yield message
        else:
            original.is_undone = message.is_undone


def _group_bursts(messages: Iterable[Message]) -> list[list[Message]]:
    bursts: list[list[Message]] = []
    for message in messages:
        if bursts and _get_interval(bursts[-1][-1], message) < BURST_SECONDS:
            bursts[-1].append(message)
        else:
            bursts.append([message])
    return bursts


def _is_bulk_copy(burst: list[Message], indexes_by_key: dict[MessageKey, list[int]]) -> bool:
    roles = [message.role for message in burst]
    if SUMMARY_ROLE in roles:
        return True
    is_batch = any(_is_same_batch(*pair) for pair in pairwise(burst))
    return (is_batch or roles.count("user") > 1) and burst[0].key in indexes_by_key


def _is_same_batch(first: Message, second: Message) -> bool:
    return (first.record is second.record) or 0 < _get_interval(first, second) < BATCH_SECONDS


def _get_interval(first: Message, second: Message) -> float:
    return float("inf") if first.seconds is None or second.seconds is None else abs(second.seconds - first.seconds)


def mark_inherited(messages: list[Message], origin: Iterable[Message]) -> None:
    """Mark the leading `messages` that a branch copied from `origin` with new timestamps."""
    origin_keys = {message.key for message in origin}
    for index, message in enumerate(messages):
        if message.key not in origin_keys or (
            index and _get_interval(messages[index - 1], message) > 4 * BURST_SECONDS
        ):
            return
        message.is_inherited = True


def mark_reviewed(messages: list[Message]) -> None:
    """Mark the leading `messages` of a background review's snapshot, which copy the reviewed conversation."""
    start = next(
        (
            index
            for index, message in enumerate(messages)
            if message.prompt and message.text.startswith(REVIEW_PREFIXES)
        ),
        0,
    )
    for message in messages[:start]:
        message.is_inherited = True
