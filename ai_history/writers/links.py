"""Escape one line of text for a Markdown heading, link text or table cell."""

import re
from bisect import bisect_right
from itertools import accumulate
from urllib.parse import quote

from ai_history.redaction.controls import strip_controls

# The first group is a redaction marker, which is not escaped so that it can be searched for.
_MARKUP = (
    r"\[(REDACTED:[a-z0-9-]+\](?![(:]))|\\|`|\*|\[|\]|<|\||~|\$|&(?=#?\w+;)|_(?:(?<![^\W_]_)|(?![^\W_]))"
    r"|#(?:(?<!.#)|(?!\w))|:(?=//)|\.(?<=www\.)"
)
MAX_LIST_BYTES = 60_000


def escape_inline_text(line: str) -> str:
    return re.sub(_MARKUP, _escape_markup, line)


def _escape_markup(markup: re.Match[str]) -> str:
    return markup[0] if markup[1] else ("&lt;" if markup[0] == "<" else "\\" + markup[0])


def format_code_span(line: str) -> str:
    return escape_inline_text(line) if "`" in line or not line else f"`{line}`"


def limit_list_size(lines: list[str], prefix: str = "- ") -> list[str]:
    """Return the `lines` that fit in MAX_LIST_BYTES, then an item with `prefix` that counts the others."""
    line_count = bisect_right(list(accumulate(len(line.encode()) + 1 for line in lines)), MAX_LIST_BYTES)
    omitted_count = len(lines) - line_count
    return [*lines[:line_count], f"{prefix}and {omitted_count:,} more"] if omitted_count else lines


def format_url(file: str) -> str:
    return quote(file, errors="surrogateescape")


def format_link(markdown_title: str, file: str) -> str:
    """Return a link to `file`. `markdown_title` may come from an edited page, so it is unescaped and escaped again."""
    title = " ".join(strip_controls(markdown_title).split())
    title = re.sub(r"\\([!-/:-@\[-`{-~])|&lt;", lambda escape: escape[1] or "<", title)
    return f"[{escape_inline_text(title) or 'Untitled'}]({format_url(file)})"
