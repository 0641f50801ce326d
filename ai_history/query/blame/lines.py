"""How lines are compared."""

from collections.abc import Iterable
from zlib import crc32

MIN_DISTINCTIVE_LENGTH = 16  # of a normalized line; shorter ones are too common to be evidence by themselves


def normalize_line(line: str) -> str:
    """Remove all whitespace, so that a line still matches after it was indented or aligned."""
    return "".join(line.split())


def hash_distinctive_lines(normalized_lines: Iterable[str]) -> dict[int, int]:
    """Map the checksum of each distinctive line to its length."""
    return {
        crc32(line.encode(errors="replace")): len(line)
        for line in normalized_lines
        if len(line) >= MIN_DISTINCTIVE_LENGTH
    }
