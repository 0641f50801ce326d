"""Prepare stored text for display: strip control characters, then redact, and only then truncate."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ai_history.common.json_codec import format_compact_json, format_pretty_json
from ai_history.redaction import Redactor
from ai_history.redaction.controls import strip_controls
from ai_history.redaction.rule import MARK_OPENING


class ExcerptLimit(NamedTuple):
    """Text that exceeds the limit is reduced to a head of half the limit and a tail of a quarter of it."""

    line_count: int
    length: int


OUTPUT_LIMIT = ExcerptLimit(32, 2000)
SHORT_LIMIT = ExcerptLimit(8, 300)
COMMAND_LIMIT = ExcerptLimit(24, 1200)
INPUT_LIMIT = ExcerptLimit(240, 16000)
_MAX_CACHED_LENGTH = 100  # short paths and commands recur
_MIN_OMITTED_LENGTH = 60
_REDACTION_CONTEXT_LENGTH = 500  # more than any redaction rule examines around a match


class SanitizerState(NamedTuple):
    """What the redaction count of later text depends on."""

    redaction_counts: dict[str, int]
    names: dict[str, str]
    paths: dict[str, str]


class TextSanitizer:
    def __init__(self, redactor: Redactor | None, *, truncate: bool = True) -> None:
        self._redactor = redactor
        self._redact: Callable[[str], str] = redactor.redact_text if redactor else str
        self._truncate = truncate
        self._names: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._without_secrets: dict[str, str] = {}

    def get_state(self) -> SanitizerState:
        counts = dict(self._redactor.counts) if self._redactor else {}
        return SanitizerState(counts, dict(self._names), dict(self._paths))

    def restore_state(self, state: SanitizerState) -> None:
        """Add `state` to the current one, as if its text had been sanitized again."""
        self._names |= state.names
        self._paths |= state.paths
        if self._redactor:
            self._redactor.counts.update(state.redaction_counts)

    def sanitize_text(self, stored: str) -> str:
        if len(stored) > _MAX_CACHED_LENGTH:
            return self._redact(strip_controls(stored))
        if (text := self._without_secrets.get(stored)) is None:
            text = self._redact(strip_controls(stored))
            if MARK_OPENING not in text:  # every occurrence of a secret is counted
                self._without_secrets[stored] = text
        return text

    def sanitize_path(self, stored: str) -> str:
        """Return a recurring path as `sanitize_text` would, redacted and counted once."""
        if (path := self._paths.get(stored)) is None:
            path = self._paths[stored] = self.sanitize_text(stored)
        return path

    def sanitize_name(self, stored: str) -> str:
        """Return a recurring name as one line, redacted and counted once."""
        if (name := self._names.get(stored)) is None:
            name = self._names[stored] = " ".join(self.sanitize_text(stored).split())
        return name

    def sanitize_value(self, stored: Any) -> Any:
        """Redact a JSON value, using its keys as context."""
        try:
            value = _strip_value_controls(stored)
            return self._redactor.redact_value(value) if self._redactor else value
        except RecursionError:
            return self.sanitize_text(format_compact_json(stored))

    def format_detail(self, stored: Any) -> str:
        """Return an event's detail as redacted text."""
        if isinstance(stored, dict) and isinstance(stored.get("text"), str):
            stored = stored["text"]
        return (
            self.sanitize_text(stored)
            if isinstance(stored, str)
            else ""
            if stored is None
            else format_pretty_json(self.sanitize_value(stored))
        )

    def sanitize_excerpt(self, stored: str, limit: ExcerptLimit) -> str:
        """Return `stored` truncated to `limit`. Only the ends of a long text are redacted."""
        if len(stored) <= _MAX_CACHED_LENGTH:
            return self.truncate_text(self.sanitize_text(stored), limit)
        context_length = limit.length + _REDACTION_CONTEXT_LENGTH
        ends = (
            stored[:context_length] + stored[-context_length:]
            if len(stored) > 3 * context_length and self._truncate
            else stored
        )
        if (stripped := strip_controls(ends)) is not ends:
            stored = stripped if ends is stored else strip_controls(stored)
        return self.truncate_text(stored, limit, is_redacted=False)

    def sanitize_opening(self, stored: str, max_length: int) -> str:
        """Return `stored` if it has at most `max_length` characters, else the start of its first paragraph and "…"."""
        text = strip_controls(stored).strip()
        if len(text) <= max_length:
            return self._redact(text)
        head = text[:max_length].partition("\n\n")[0].partition("\n```")[0]
        if len(head) == max_length:
            sentences, separator, _ = head.rpartition(". ")
            head = sentences + separator.rstrip() or head.rpartition(" ")[0] or head
        return (self._redactor.redact_ends(text, len(head), 0)[0] if self._redactor else head) + " …"

    def truncate_text(self, text: str, limit: ExcerptLimit, *, is_redacted: bool = True) -> str:
        text = text.strip("\n")
        line_count, length = limit
        if len(text) < line_count or not self._truncate or (len(text) <= length and text.count("\n") < line_count):
            return text if is_redacted else self._redact(text)
        head, tail = text[: length // 2], text[-length // 4 :]
        # Cut at a line break, unless that would drop most of the head or tail.
        head_lines, tail_lines = head.split("\n", line_count // 2), tail.rsplit("\n", line_count // 4)
        if len(head_lines) > line_count // 2 or len(head_lines[-1]) < len(head) // 2:
            head = head[: -len(head_lines[-1]) - 1]
        if len(tail_lines) > line_count // 4 or len(tail_lines[0]) < len(tail) // 2:
            tail = tail[len(tail_lines[0]) + 1 :]
        if (omitted_length := len(text) - len(head) - len(tail)) < _MIN_OMITTED_LENGTH:
            return text if is_redacted else self._redact(text)
        if self._redactor and not is_redacted:
            head, tail = self._redactor.redact_ends(text, len(head), len(tail))
        return f"{head}\n[… {omitted_length:,} characters cut; the JSONL has them …]\n{tail}"


def _strip_value_controls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            _strip_key_controls(key): strip_controls(item) if type(item) is str else _strip_value_controls(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_strip_value_controls(item) for item in value]
    return strip_controls(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _strip_key_controls(key: object) -> str:
    return strip_controls(str(key))
