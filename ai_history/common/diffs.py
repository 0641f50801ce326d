"""Line diffs by difflib, with a deterministic bound on its work."""

from collections import Counter
from difflib import Match, SequenceMatcher
from itertools import accumulate, compress, count, product
from operator import ne
from typing import NamedTuple

CONTEXT_LINES = 3
MAX_COMPARISONS = 3_000_000  # per diff; ranges that are left after that count as replaced
MIN_LEADING_MATCH_LINES = 20
SKIPPED_LINE_COUNTS = sorted(product(range(12), repeat=2), key=lambda counts: abs(counts[0] - counts[1]))


class Hunk(NamedTuple):
    header: str
    lines: list[str]  # each starts with " ", "-" or "+"


def compute_hunks(old_lines: list[str], new_lines: list[str]) -> list[Hunk]:
    """Return the hunks of a unified diff. The common prefix and suffix are trimmed before difflib runs."""
    prefix_length = _count_equal_lines(old_lines, new_lines)
    suffix_length = _count_equal_lines(old_lines[prefix_length:][::-1], new_lines[prefix_length:][::-1])
    offset, tail_length = max(0, prefix_length - CONTEXT_LINES), max(0, suffix_length - CONTEXT_LINES)
    old, new = (lines[offset : len(lines) - tail_length] for lines in (old_lines, new_lines))
    hunks = []
    for opcodes in _BoundedMatcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        lines = []
        for tag, old_start, old_end, new_start, new_end in opcodes:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end] if tag != "equal"]
        old_range = _format_range(offset + opcodes[0][1], offset + opcodes[-1][2])
        new_range = _format_range(offset + opcodes[0][3], offset + opcodes[-1][4])
        hunks.append(Hunk(f"@@ -{old_range} +{new_range} @@", lines))
    return hunks


def format_unified_hunk(old: str, new: str) -> str:
    """Return the unified diff from `old` to `new`, without file headers."""
    hunks = compute_hunks(old.splitlines(), new.splitlines())
    return "\n".join(line for hunk in hunks for line in (hunk.header, *hunk.lines))


class _BoundedMatcher(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        # Ignoring frequent lines gives longer diffs, so it is used only where comparing them is too slow.
        line_counts = Counter(new)
        costs = list(map(line_counts.__getitem__, old))
        super().__init__(None, old, new, autojunk=(autojunk := sum(costs) > MAX_COMPARISONS // 4))
        max_cost = len(new) // 100 + 1 if autojunk else len(new)  # difflib's threshold for a frequent line
        self._old, self._new = old, new
        self._cumulative_costs = [0, *accumulate(1 + cost * (cost <= max_cost) for cost in costs)]
        self._remaining_comparisons = MAX_COMPARISONS

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self._remaining_comparisons > 0 and (match := self._find_leading_match(alo, ahi or 0, blo, bhi or 0)):
            return match
        self._remaining_comparisons -= self._cumulative_costs[ahi or 0] - self._cumulative_costs[alo]
        if self._remaining_comparisons < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)

    def _find_leading_match(self, old_start: int, old_end: int, new_start: int, new_end: int) -> Match | None:
        """Return a long equal run near the start of both ranges. In repetitive text, the longest run is misaligned."""
        if min(old_end - old_start, new_end - new_start) < MIN_LEADING_MATCH_LINES:
            return None
        old, new = self._old[old_start:old_end], self._new[new_start:new_end]
        self._remaining_comparisons -= len(SKIPPED_LINE_COUNTS) + (len(old) + len(new)) // 20
        for old_skip, new_skip in SKIPPED_LINE_COUNTS:
            run = old[old_skip : old_skip + MIN_LEADING_MATCH_LINES]
            if len(run) == MIN_LEADING_MATCH_LINES and run == new[new_skip : new_skip + MIN_LEADING_MATCH_LINES]:
                size = _count_equal_lines(old[old_skip:], new[new_skip:])
                return Match(old_start + old_skip, new_start + new_skip, size)
        return None


def _count_equal_lines(first: list[str], second: list[str]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def _format_range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}".removesuffix(",1")
