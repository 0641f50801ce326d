"""Cut redacted one-line snippets out of a text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ai_history.query.search.phrase import Phrase, fold_text
from ai_history.query.search.ranking import Term, find_best_passage
from ai_history.redaction import Redactor
from ai_history.redaction.controls import strip_controls

Span = tuple[int, int]


class Snippet(NamedTuple):
    before: str
    match: str
    after: str

    def __str__(self) -> str:
        return "".join(self)


class SnippetSource:
    """A text that is redacted as a whole before it is cut. A match inside a secret gives an empty `Snippet.match`."""

    def __init__(self, text: str, redactor: Redactor | None) -> None:
        self._original_text = text
        self._redactor = redactor

    @cached_property
    def _text(self) -> str:
        text = strip_controls(unicodedata.normalize("NFC", self._original_text))
        return self._redactor.redact_text(text) if self._redactor else text

    @cached_property
    def _folded_text(self) -> str:
        return fold_text(self._text)

    def build_first_snippet(self, phrase: Phrase, length: int) -> Snippet | None:
        """Return the first occurrence of `phrase` with its context, or None if the original text has none."""
        if not any(phrase.iter_spans(fold_text(self._original_text))):
            return None
        return self._cut_snippet(next(phrase.iter_spans(self._folded_text), None), [], length)

    def build_passage_snippets(self, terms: Sequence[Term], length: int) -> list[Snippet]:
        """Return one snippet for each of `terms`, at its position in the best passage."""
        passage = find_best_passage(self._folded_text, terms)
        spans = passage.spans if passage else {}
        return [self._cut_snippet(spans.get(term), list(spans.values()), length) for term in terms]

    def _cut_snippet(self, span: Span | None, passage_spans: list[Span], length: int) -> Snippet:
        """Return `length` characters around `span`, with as many of `passage_spans` as fit."""
        text = self._text
        start, end = self._unfold_span(span) if span else (max(0, text.find("[REDACTED:")),) * 2
        end = min(end, start + length)
        left, right = start, end
        for other_start, other_end in map(self._unfold_span, passage_spans if span else ()):
            if max(right, other_end) - min(left, other_start) <= length - 2:  # 2 for the ellipses
                left, right = min(left, other_start), max(right, other_end)
        context_length = length - (right - left)
        left = max(0, left - max((context_length + 2) // 3, context_length - (len(text) - right)))
        right = left + length
        before, match, after = (
            re.sub(r"\s+", " ", part) for part in (text[left:start], text[start:end], text[end:right])
        )
        if left and before:
            before = "…" + before[1:]
        if right < len(text) and after:
            after = after[:-1] + "…"
        return Snippet(before.lstrip(), match, after.rstrip())

    def _unfold_span(self, span: Span) -> Span:
        """Convert offsets in the folded text, where "ß" has two characters, to offsets in the text."""
        if len(self._folded_text) == len(self._text):
            return span
        start, end = span
        for match in re.finditer(r"[^\x00-\x7f]", self._text):
            if (offset := match.start()) >= end:
                break
            if extra_length := len(fold_text(match[0])) - 1:
                start = max(offset, start - extra_length) if start > offset else start
                end = max(offset + 1, end - extra_length)
        return start, end
