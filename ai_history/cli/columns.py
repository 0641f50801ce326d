"""Align and truncate text by its width on a terminal."""

import os
import sys
import unicodedata
from collections.abc import Container, Sequence
from operator import add

from ai_history.cli.console import is_terminal

COLUMN_GAP = "  "


def get_terminal_width() -> int | None:
    """Return the width of standard output, or None if nothing limits a line, as in a pipe."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns):
        return int(columns)
    return os.get_terminal_size(sys.stdout.fileno()).columns or None if is_terminal(sys.stdout) else None


def _get_character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def get_display_width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_get_character_width, text))


def truncate_to_width(text: str, width: int | None) -> str:
    if width is None or get_display_width(text) <= width:
        return text
    prefix = text[: max(0, width - 1)]
    while prefix and get_display_width(prefix) >= width:
        prefix = prefix[:-1]
    return prefix + "…" if width > 0 else ""


def align_columns(rows: Sequence[Sequence[str]], *, right_aligned: Container[int] = ()) -> list[list[str]]:
    """Return `rows` with each cell but the last padded to its column's width."""
    columns: list[Sequence[str]] = list(zip(*rows, strict=True))
    for index, cells in enumerate(columns):
        if index in right_aligned or index < len(columns) - 1:
            widths = list(map(get_display_width, cells))
            column_width = max(widths)
            paddings = [" " * (column_width - width) for width in widths]
            columns[index] = list(map(add, paddings, cells) if index in right_aligned else map(add, cells, paddings))
    return list(map(list, zip(*columns, strict=True)))
