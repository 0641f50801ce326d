import random
import re
import time

import pytest

from ai_history.common.diffs import compute_hunks
from tests.sessions import ClaudeSessionBuilder


def apply_hunks(old_lines, hunks):
    lines = list(old_lines)
    for header, hunk_lines in reversed(hunks):
        removed, added = ([line[1:] for line in hunk_lines if line[0] != sign] for sign in "+-")
        start = int(re.match(r"@@ -(\d+)", header)[1]) - bool(removed)
        assert lines[start : start + len(removed)] == removed
        lines[start : start + len(removed)] = added
    return lines


def change_three_lines(lines):
    return [f"changed {i}" if i in (10, len(lines) // 2, len(lines) - 10) else line for i, line in enumerate(lines)]


def test_hunks_turn_the_old_lines_into_the_new():
    for seed in range(1000):
        rng = random.Random(seed)
        old = rng.choices("abcdefg ", k=rng.choice((0, 3, 12, 90)))
        new = [rng.choice((line, "x")) if rng.random() < 0.1 else line for line in old if rng.random() > 0.03]
        assert apply_hunks(old, compute_hunks(old, new)) == new
        assert apply_hunks(new, compute_hunks(new, old)) == old


@pytest.mark.parametrize(("line_count", "period"), [(600, 600), (600, 7), (600, 1), (20_000, 200)])
def test_distant_changes_give_a_short_diff(line_count, period):
    old = [f"line {index % period}" for index in range(line_count)]
    hunks = compute_hunks(old, change_three_lines(old))
    assert sorted(line[0] for hunk in hunks for line in hunk.lines if line[0] != " ") == list("+++---")


def test_work_is_bounded():
    rng = random.Random(1)
    old, new = ([str(rng.randrange(300)) for _ in range(40_000)] for _ in range(2))
    start = time.process_time()
    assert apply_hunks(old, compute_hunks(old, new)) == new
    assert time.process_time() - start < 10


def test_page_shows_every_change_of_a_long_edit(cli):
    old = [f"line {index}" for index in range(600)]
    arguments = {"file_path": "a.py", "old_string": "\n".join(old), "new_string": "\n".join(change_three_lines(old))}
    ClaudeSessionBuilder(cli).add_user_message("edit").add_tool_call("Edit", arguments, "ok").save()
    cli.export()
    [page] = cli.out.rglob("2026*.md")
    assert re.findall(r"\+changed (\d+)", page.read_text("utf-8")) == ["10", "300", "590"]
