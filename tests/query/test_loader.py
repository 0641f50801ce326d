"""The loader's shortcuts give the same turns as validating and merging every copy."""

import shutil

import pytest

from ai_history.archive import jsonl
from ai_history.config import load_config
from ai_history.model.serialization import build_turns
from ai_history.query.inventory import SessionInventory
from ai_history.query.loader import load_sessions
from ai_history.query.session_scan import InventoryScope
from tests.sessions import ClaudeSessionBuilder
from tests.support import list_fixture_cases


@pytest.mark.parametrize(
    ("edit", "is_parsed"),
    [
        (lambda content: content, False),
        (lambda content: content[:-20], True),
        (lambda content: content.replace(b"Done: First", b"Done: First, with more text"), True),
    ],
    ids=["prefix", "truncated", "different"],
)
def test_archived_prefix_is_not_parsed(cli, monkeypatch, edit, is_parsed):
    session = ClaudeSessionBuilder(cli).add_exchange("First").save()
    cli.export()
    [path] = cli.out.rglob("*.jsonl")
    path.write_bytes(edit(path.read_bytes()))
    session.add_exchange("Second").save()
    parsed_paths, read_turns = [], jsonl.read_archived_turns
    monkeypatch.setattr(jsonl, "read_archived_turns", lambda path: parsed_paths.append(path) or read_turns(path))
    result = cli.run("show", "s1", "--format", "jsonl")
    assert bool(parsed_paths) == is_parsed
    shutil.rmtree(cli.cache)
    monkeypatch.setattr(jsonl.JsonlComparison, "has_only_equal_lines", False)
    assert cli.run("show", "s1", "--format", "jsonl") == result
    assert parsed_paths


@pytest.mark.parametrize("case", list_fixture_cases())
def test_unvalidated_turns_have_the_attributes_of_the_models(case, cli):
    cli.install_fixture(case)
    groups = SessionInventory(InventoryScope(), load_config()).groups
    assert groups
    for group in groups:
        for turns, expected in zip(load_sessions(group, attributes_only=True), load_sessions(group), strict=True):
            assert list(vars(turns[0])) == list(vars(expected[0]))
            assert build_turns(map(vars, turns), validate=True) == expected
