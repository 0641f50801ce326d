"""Parse unified diffs and `*** Begin Patch` envelopes into hunks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

ENVELOPE_START = "*** Begin Patch"
PATCH_STARTS = (ENVELOPE_START, "diff --git ", "--- ", "@@ ")
_ENVELOPE_HEADER = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+)")
_HUNK_HEADER = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_QUOTED_PATH = re.compile(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*"')


class Hunk(NamedTuple):
    """Consecutive lines of one file. Each starts with "+" (added), "-" (removed) or " " (context)."""

    path: str
    lines: list[str]
    old_path: str = ""


def split_lines(text: str) -> list[str]:
    """Split `text` at line feeds only, as git does."""
    return text.removesuffix("\n").split("\n") if text else []


def iter_hunks(patch: str, path: str = "") -> Iterator[Hunk]:
    """Yield the hunks of `patch`. Those without a file header get `path`."""
    lines, index = split_lines(patch), 0
    hunk, old_count, new_count = Hunk(path, []), 0, 0
    while index < len(lines):
        line, index = lines[index], index + 1
        next_line = lines[index] if index < len(lines) else ""
        # Inside a hunk, "--- x" and "+++ y" are the changed lines "-- x" and "++ y".
        if line.startswith("--- ") and next_line.startswith("+++ ") and min(old_count, new_count) <= 0:
            next_hunk, index = _parse_file_header(line[4:], next_line[4:]), index + 1
        elif line[:1] in "+- ":
            hunk.lines.append(line or " ")
            old_count, new_count = old_count - (line[:1] != "+"), new_count - (line[:1] != "-")
            continue
        elif line.startswith("\\"):  # "\ No newline at end of file"
            continue
        elif header := _ENVELOPE_HEADER.match(line):
            next_hunk = Hunk(header[1].strip(), [])
        else:
            next_hunk = hunk._replace(lines=[])
        counts = _HUNK_HEADER.match(line)
        old_count, new_count = map(int, counts.groups("1")) if counts else (0, 0)
        if hunk.lines:
            yield hunk
        hunk = next_hunk
    if hunk.lines:
        yield hunk


def unquote_git_path(path: str) -> str:
    """Decode the C-style quoting that git applies to a `path` with special characters."""
    if not _QUOTED_PATH.fullmatch(path):
        return path
    content = path[1:-1].encode(errors="surrogateescape").decode("unicode_escape")
    return content.encode("latin-1").decode(errors="surrogateescape")


def _parse_file_header(old_field: str, new_field: str) -> Hunk:
    old_path, new_path = (unquote_git_path(field.partition("\t")[0].rstrip("\r")) for field in (old_field, new_field))
    if old_path.startswith(("a/", "/dev/null")) and new_path.startswith(("b/", "/dev/null")):
        old_path, new_path = old_path.removeprefix("a/"), new_path.removeprefix("b/")
    return Hunk(old_path if new_path == "/dev/null" else new_path, [], "" if old_path == "/dev/null" else old_path)
