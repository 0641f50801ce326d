"""Treats a list of strings as one text: the lines of a patch or notebook cell, or the arguments of a command."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ai_history.redaction.rule import Span, compile_regex, find_match_end

_PROGRAM = r"[\w./][\w./:\\-]*+(?<!:)"
_OPTION = r"--?\w"
_DIFF_MARKER_AND_INDENT = r"(?:\+|-(?!----[BE]))?[ \t]*"


def are_strings(items: Sequence[object]) -> bool:
    return len(items) > 1 and type(items[0]) is str and set(map(type, items)) == {str}


def join_items(items: Sequence[str]) -> str:
    return _choose_separator(items).join(items)


def list_offsets(items: Sequence[str]) -> list[int]:
    """Return the offset of each item in the joined text."""
    separator_length = len(_choose_separator(items))
    return [0, *accumulate(len(item) + separator_length for item in items)]


def replace_spans(items: Sequence[str], replacements: Sequence[Span]) -> list[str]:
    """Apply sorted (start, end, replacement) spans of the joined text to every item that they overlap."""
    starts = list_offsets(items)
    result = list(items)
    for start, end, replacement in reversed(replacements):
        for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            item, offset = items[index], starts[index]
            left = start - offset if start > offset else find_match_end(_DIFF_MARKER_AND_INDENT, item, 0)
            right = min(end - offset, len(item.rstrip("\r\n")))
            if left < right:
                result[index] = item[:left] + replacement + result[index][right:]
    return result


def _choose_separator(items: Sequence[str]) -> str:
    if items[0].endswith("\n") and all(item.endswith("\n") for item in items[:-1]):
        return ""
    is_command = compile_regex(_PROGRAM).fullmatch(items[0]) and any(map(compile_regex(_OPTION).match, items))
    return " " if is_command else "\n"
