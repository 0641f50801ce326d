"""Globs over a store."""

from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from ai_history.stores.files import PathFinder, compile_name_pattern


@pytest.mark.parametrize("pattern", ["*", "a*", "*a", "ab*ba", "*.jsonl*", "a*a*", "a*b*a", "a?a", "[ab]*"])
def test_name_pattern_matches_as_fnmatch_does(pattern):
    names = ["a", "aa", "ab", "aba", "abba", "b.jsonl", "b.jsonl.zst", "b.json"]
    assert list(filter(compile_name_pattern(pattern), names)) == [name for name in names if fnmatchcase(name, pattern)]


def test_shared_listing_gives_each_glob_its_own_matches(cli):
    for name in ("p/a.jsonl", "p/a/tools/x.txt", "p/a/children/deep/b.jsonl", "p/b.jsonl"):
        cli.write_file(f"store/{name}", "")
    finder, store = PathFinder(), cli.home / "store"
    expected = {
        "*/*.jsonl": ["p/a.jsonl", "p/b.jsonl"],
        "*/*/tools/*": ["p/a/tools/x.txt"],
        "*/**/b*": ["p/a/children/deep/b.jsonl", "p/b.jsonl"],
        "*/a*": ["p/a", "p/a.jsonl"],
    }
    for pattern, names in expected.items():
        assert [Path(path) for path in finder.find_path_names(str(store), pattern)] == [store / name for name in names]
