"""Finds further occurrences of values that are already known to be secret."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from ai_history.redaction.rule import Span, compile_regex
from ai_history.redaction.triggers import TriggerSearch

Secrets = dict[str, str]
"""Value -> kind. A value that is not distinctive has the key `prefix + ANCHOR + value` and matches only after that
prefix, or as a whole line if the prefix is empty."""

ANCHOR = "\0"
_MAX_LINEAR_SEARCH_LITERALS = 32  # more are searched in one pass
_MAX_INDEXED_LENGTH = 1000
_MIN_UNBOUNDED_LENGTH = 12  # a longer value also matches inside a word
_MIN_TRUNCATED_LENGTH = 3
_ESCAPE_OR_OPTION = r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}|(?<![\w-])-[a-zA-Z]|\[[\d;]{0,8}m)\Z"


def merge_secrets(collections: Iterable[Secrets]) -> Secrets:
    """Return the union of `collections`, independent of their order."""
    merged: Secrets = {}
    for secrets in collections:
        for key, kind in secrets.items():
            merged[key] = min(kind, merged.get(key, kind))
    return merged


class KnownSecrets:
    """Matches `secrets` in their plain and encoded forms. Not thread-safe."""

    def __init__(self, secrets: Secrets) -> None:
        self._literals: dict[str, list[tuple[int | None, str]]] = {}  # literal -> (prefix length if anchored, kind)
        for key, kind in sorted(secrets.items()):
            prefix, anchor, value = key.rpartition(ANCHOR)
            for literal in [prefix + value] if anchor else _list_encodings(value):
                self._literals.setdefault(literal, []).append((len(prefix) if anchor else None, kind))
        indexable = [literal for literal in self._literals if literal.isascii() and len(literal) <= _MAX_INDEXED_LENGTH]
        self._indexed = indexable if len(indexable) > _MAX_LINEAR_SEARCH_LITERALS else []
        self._unindexed = sorted(self._literals.keys() - self._indexed)

    @cached_property
    def _index(self) -> TriggerSearch:
        return TriggerSearch([(literal, False) for literal in self._indexed])

    def find_literals(self, text: str) -> list[str]:
        """Return the literals that occur in `text`, regardless of word boundaries."""
        literals = [literal for literal in self._unindexed if literal in text]
        if self._indexed:
            self._index.search(text)
            literals += {self._indexed[index] for index, _ in self._index.hits}
            self._index.hits.clear()
        return literals

    def find_spans(self, text: str) -> list[Span]:
        spans = []
        for literal in self.find_literals(text):
            start = text.find(literal)
            while start >= 0:
                end = start + len(literal)
                for prefix_length, kind in self._literals[literal]:
                    if _is_delimited(text, start, end, prefix_length):
                        spans.append((start + (prefix_length or 0), end, kind))
                        break
                start = text.find(literal, end)
        return spans

    def find_truncated_spans(self, text: str) -> Iterator[Span]:
        """Yield the spans of secrets that begin in `text` and that its final ellipsis cuts off."""
        end = len(text) - 1
        for literal, entries in self._literals.items() if text.endswith("…") else ():
            prefix_length, kind = entries[0]
            start = -1
            while prefix_length is None and (start := text.find(literal[:_MIN_TRUNCATED_LENGTH], start + 1)) >= 0:
                if literal.startswith(text[start:end]) and not text[start - 1 : start].isalnum():
                    yield start, end, kind


def _is_delimited(text: str, start: int, end: int, prefix_length: int | None) -> bool:
    if prefix_length == 0:
        return text[start - 1 : start] in ("", "\n", "\t", "→") and text[end : end + 1] in ("", "\r", "\n")
    if prefix_length is None and end - start >= _MIN_UNBOUNDED_LENGTH:
        return True
    if _is_inside_word(text, end):
        return False
    return not _is_inside_word(text, start) or bool(
        compile_regex(_ESCAPE_OR_OPTION).search(text, max(0, start - 10), start)
    )


def _is_inside_word(text: str, offset: int) -> bool:
    """Only ASCII counts, because Chinese and Japanese text has no spaces around a value."""
    pair = text[max(0, offset - 1) : offset + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _list_encodings(value: str) -> list[str]:
    """Return `value` as is, in base64, and URL-, JSON-, HTML- and shell-escaped."""
    from binascii import b2a_base64

    forms = [value]
    if not compile_regex(r"[\w.-]+").fullmatch(value):
        import html
        import json
        from urllib.parse import quote, quote_plus

        with suppress(UnicodeError):
            for encoded in (quote_plus(value), *(quote(value, safe) for safe in ("", "/", "!*'()"))):
                forms += encoded, compile_regex("%[0-9A-F]{2}").sub(lambda escape: escape[0].lower(), encoded)
        for escaped in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
            html_safe = compile_regex("[<>&]").sub(lambda character: f"\\u{ord(character[0]):04x}", escaped)
            forms += escaped, escaped.replace("/", "\\/"), json.dumps(escaped, ensure_ascii=False)[1:-1], html_safe
        forms += html.escape(value), compile_regex(r"[$!&#*()`\"' ]").sub(r"\\\g<0>", value)
    forms.append(b2a_base64(value.encode(errors="replace"), newline=False).decode())
    return list(dict.fromkeys(forms))
