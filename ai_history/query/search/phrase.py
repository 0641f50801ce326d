"""A word or phrase that matches regardless of case, line breaks and Markdown markup."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, repeat

from stringzilla import contains  # type: ignore[import-not-found]

MARKUP_BYTES = b"*_`~[]\0"
# Maps every ASCII character that is not a letter or digit to a space.
PUNCTUATION_TABLE = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
UNICODE_PUNCTUATION = "—–…→"
LINK_TARGET = r"\]\([^()\n]{0,2000}(?:\([^()\n]{0,200}\)[^()\n]{0,200})?\)"
CHARACTER_VARIANTS = tuple(zip("ı\xa0‘’“”", "i ''\"\"", strict=True))


def fold_text(text: str) -> str:
    """Return `text` case-folded, in Unicode normal form C, and with ASCII quotes."""
    if text.isascii():
        return text.lower()
    # `casefold` does not pair the Turkish dotted and dotless i with their capitals.
    text = unicodedata.normalize("NFC", text).replace("İ", "i").casefold()
    for variant, replacement in CHARACTER_VARIANTS:
        text = text.replace(variant, replacement)
    return text


def normalize_words(folded_text: str) -> bytes:
    """Return `folded_text` without markup, and with spaces for punctuation.

    If a text matches a phrase, each token of the phrase's normalized form is a substring of the text's.
    """
    if "](" in folded_text:
        folded_text += " " + re.sub(LINK_TARGET, "", folded_text)
    for character in "" if folded_text.isascii() else UNICODE_PUNCTUATION:
        folded_text = folded_text.replace(character, " ")
    return folded_text.encode().translate(PUNCTUATION_TABLE, MARKUP_BYTES)


class Phrase:
    def __init__(self, query: str) -> None:
        self.query = query
        text = query.encode(errors="replace").decode()
        if not set("*`[").isdisjoint(text):  # pasted Markdown; an unpaired `*` is literal
            text = re.sub(rf"(\*\*|`)(\S(?:.*?\S)?)\1|\[([^\]]+){LINK_TARGET}", r"\2\3", text)
        self._words = fold_text(text).split()
        self._literal = " ".join(self._words)
        self.tokens = normalize_words(re.sub(LINK_TARGET, " ", self._literal)).split()

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        in_word, between = rf"(?:{LINK_TARGET}|[*`~\[\]]){{0,6}}?", rf"(?:{LINK_TARGET}|[*_`~\[\]]){{0,6}}?"
        words = (
            re.escape(word[0])
            + "".join((in_word if (a + b).isalnum() else between) + re.escape(b) for a, b in pairwise(word))
            for word in self._words
        )
        return re.compile(rf"{between}[ \t\r\n]+(?:{between}[ \t\r\n]+)?{between}".join(words))

    def iter_spans(self, folded_text: str) -> Iterator[tuple[int, int]]:
        """Yield the literal occurrences in `folded_text`, or if there are none, those that markup interrupts."""
        start = folded_text.find(self._literal) if self._literal else -1
        if start < 0 and self._literal and self.may_match(normalize_words(folded_text)):
            yield from (match.span() for match in self._pattern.finditer(folded_text))
        while start >= 0:
            yield start, (end := start + len(self._literal))
            start = folded_text.find(self._literal, end)

    def may_match(self, normalized_text: bytes) -> bool:
        """Return False if the text or vocabulary `normalized_text` cannot contain the phrase."""
        # Pass only bytes: StringZilla crashes on a str with a lone surrogate.
        return all(map(contains, repeat(normalized_text), self.tokens))
