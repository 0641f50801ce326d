"""Archived lines of another schema version, and lines with unknown keys."""

import json

import pytest

from ai_history.model import SCHEMA_VERSION
from ai_history.model.migrations import MIGRATIONS, migrate_record
from ai_history.model.serialization import dump_turn, parse_turn
from tests.sessions import ClaudeSessionBuilder
from tests.support import FIXTURES, read_turns

PREVIOUS_VERSION = SCHEMA_VERSION - 1


def archive_ten_turns_then_shrink_store(cli, edit_record):
    """Export 10 turns, apply `edit_record` to each archived line, and cut the store to 3 turns."""
    chat = ClaudeSessionBuilder(cli)
    for number in range(5):
        chat.add_exchange(f"prompt {number}")
    chat.save()
    records = cli.export()["s1"]
    assert len(records) == 10
    [path] = cli.out.rglob("*.jsonl")
    path.write_text("".join(json.dumps(edit_record(record)) + "\n" for record in records))
    del chat.records[3:]
    chat.save()
    return path, records


def test_every_released_version_has_a_migration():
    assert sorted(MIGRATIONS) == list(range(1, SCHEMA_VERSION))


def test_migrations_run_in_order(monkeypatch):
    monkeypatch.setitem(MIGRATIONS, PREVIOUS_VERSION - 1, lambda record: record | {"steps": ["first"]})
    monkeypatch.setitem(MIGRATIONS, PREVIOUS_VERSION, lambda record: record | {"steps": [*record["steps"], "second"]})
    migrated = migrate_record({"schemaVersion": PREVIOUS_VERSION - 1, "unknown": 1})
    assert migrated == {"schemaVersion": SCHEMA_VERSION, "unknown": 1, "steps": ["first", "second"]}


@pytest.mark.parametrize("version", [SCHEMA_VERSION + 1, -5, "1", True, None])
def test_unsupported_version_raises_value_error(version):
    with pytest.raises(ValueError, match="schema"):
        migrate_record({"schemaVersion": version})


def test_record_that_its_migration_cannot_convert_raises_value_error(monkeypatch):
    monkeypatch.setitem(MIGRATIONS, PREVIOUS_VERSION, lambda record: {"renamed": record["absent"]})
    with pytest.raises(ValueError, match="absent"):
        migrate_record({"schemaVersion": PREVIOUS_VERSION})


def test_shrunken_store_does_not_replace_an_archive_that_predates_a_field(cli, monkeypatch):
    def downgrade_record(record):
        return {key: value for key, value in record.items() if key != "provider"} | {"schemaVersion": PREVIOUS_VERSION}

    monkeypatch.setitem(MIGRATIONS, PREVIOUS_VERSION, lambda record: record | {"provider": None})
    path, expected = archive_ten_turns_then_shrink_store(cli, downgrade_record)
    cli.export()
    assert read_turns(path) == expected
    assert not list(cli.out.rglob("*.kept-*"))


def test_unknown_keys_survive_an_export(cli):
    def add_unknown_keys(record):
        return record | {"future": record["id"], "usage": record["usage"] and record["usage"] | {"audio": 7}}

    path, records = archive_ten_turns_then_shrink_store(cli, add_unknown_keys)
    cli.export()
    assert read_turns(path) == list(map(add_unknown_keys, records))


def test_version_1_lines_keep_their_values_and_gain_null_fields():
    records = [record for path in (FIXTURES / "released" / "1").rglob("*.jsonl") for record in read_turns(path)]
    new_fields = {"inheritedUsage": None, "agentVersion": None, "gitCommit": None, "metadata": None, "schemaVersion": 2}
    assert records
    for record in records:
        assert dump_turn(parse_turn(json.dumps(record))) == record | new_fields
