"""The work of locating one hunk does not grow with the file."""

import sys

import pytest

from ai_history.query.blame.alignment import FileAligner
from ai_history.query.blame.authorship import AuthoredHunk
from ai_history.query.blame.targets import UNCOMMITTED, TargetFile

COMMON_LINES = ["    if value is None:", "        return default"]


def build_function(number):
    return ["", f"def convert_{number}(value, default):", *COMMON_LINES, f"    return value * {number} + OFFSET"]


def match_hunk(function_count, lines, replaced_text):
    """Return the file indexes that `lines` match, and the number of function calls after the indexes were built."""
    file_lines = [line for number in range(function_count) for line in build_function(number)]
    aligner = FileAligner(
        TargetFile("a.py", set(), file_lines, [UNCOMMITTED] * len(file_lines), range(len(file_lines)))
    )
    hunk = AuthoredHunk(1, 0, lines, set(range(len(lines))), {}, replaced_text, False, True, False)
    indexes, events = [index for index, _ in aligner.match_hunk(hunk)], []
    sys.setprofile(lambda *event: events.append(None))
    try:
        list(aligner.match_hunk(hunk))
    finally:
        sys.setprofile(None)
    return sorted(indexes), len(events)


@pytest.mark.parametrize(
    ("function_counts", "lines", "replaced_text", "expected"),
    [
        ((8, 48), build_function(7), "", [35, 36, 37, 38, 39]),
        ((100, 1000), ["", "# removed since", *build_function(7)[1:]], "", [35, 36, 37, 38, 39]),
        ((100, 1000), ["value * 7 + OFFSET"], "value*2", [39]),
    ],
)
def test_work_per_hunk_is_independent_of_the_file_size(function_counts, lines, replaced_text, expected):
    small, large = (match_hunk(count, lines, replaced_text) for count in function_counts)
    assert small == large
    assert large[0] == expected
