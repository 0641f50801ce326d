"""Read and replace the text of a rendered page, without changing its markup."""

import re
from collections.abc import Callable, Iterator
from html import escape, unescape
from urllib.parse import unquote

Rewriter = Callable[[list[str]], list[str]]
"""Maps the fragments of one text, which inline markup separates, to as many new fragments."""

# Text and attribute values have "<" and ">" escaped, so these match only generated markup.
_MARKUP = re.compile(r"(<style>.*?</style>|<script>.*?</script>|<[^>]*>)", re.DOTALL)
_INLINE_TAG = re.compile(r'</?(?:span|code|em|strong|del|ins|a|u|br)(?: class="\w"| (?:href|title)="[^>]*| /)?>')
_TEXT_ATTRIBUTE = re.compile(r'( (?:alt="|title="|href="(?=(?i:https?|mailto):)))([^"]*)')


def list_texts(html: str) -> list[str]:
    """Return each text that `rewrite_texts` would offer for replacement."""
    texts = []

    def collect_text(fragments: list[str]) -> list[str]:
        texts.append("".join(fragments))
        return fragments

    rewrite_texts(html, collect_text)
    return texts


def rewrite_texts(html: str, rewrite: Rewriter) -> str:
    """Apply `rewrite` to each block of text, such as a paragraph or highlighted code, and to each text attribute."""
    tokens = _MARKUP.split(html)  # text at even indexes, markup at odd ones
    for indexes in _iter_blocks(tokens):
        fragments = [unescape(tokens[index]) for index in indexes]
        for index, fragment, new_fragment in zip(indexes, fragments, rewrite(fragments), strict=True):
            if new_fragment != fragment:
                tokens[index] = escape(new_fragment, quote=False)

    def rewrite_attribute(attribute: re.Match[str]) -> str:
        value = unescape(attribute[2])
        for form in dict.fromkeys((value, unquote(value))):  # a link's target is percent-encoded
            if (new_value := rewrite([form])[0]) != form:
                return attribute[1] + escape(new_value)
        return attribute[0]

    for index in range(1, len(tokens), 2):
        if tokens[index].startswith(("<a ", "<u ", "<img ")):
            tokens[index] = _TEXT_ATTRIBUTE.sub(rewrite_attribute, tokens[index])
    return "".join(tokens)


def _iter_blocks(tokens: list[str]) -> Iterator[list[int]]:
    """Yield the indexes of each run of non-empty text `tokens` that only inline tags separate."""
    indexes: list[int] = []
    for index in range(0, len(tokens), 2):
        if tokens[index]:
            indexes.append(index)
        if indexes and (index + 1 == len(tokens) or not _INLINE_TAG.fullmatch(tokens[index + 1])):
            yield indexes
            indexes = []
