"""Every fixture's export against the files beside it. `pytest --update-golden` rewrites those."""

import json
import os
import shutil

import jsonschema
import pytest

from ai_history.model.migrations import migrate_record
from ai_history.model.serialization import build_json_schema
from tests.support import FIXTURES, list_fixture_cases, read_all_files, read_archive, read_turns

LINE_FORMAT = jsonschema.Draft202012Validator(build_json_schema())


@pytest.mark.parametrize("case", list_fixture_cases())
def test_export_matches_golden_and_does_not_modify_the_store(case, cli, request):
    cli.install_fixture(case)
    store = read_all_files(cli.home)
    cli.export()
    home = json.dumps(f"{cli.home}{os.sep}")[1:-1].encode()
    exported = {path.name: path.read_bytes().replace(home, b"{home}/") for path in sorted(cli.out.rglob("*.jsonl"))}
    golden = FIXTURES / case / "expected"
    if request.config.getoption("--update-golden"):
        shutil.rmtree(golden, ignore_errors=True)
        golden.mkdir()
        for name, content in exported.items():
            (golden / name).write_bytes(content)

    assert exported
    assert {name: content.decode().split("\n") for name, content in exported.items()} == {
        name: content.decode().split("\n") for name, content in read_all_files(golden).items()
    }
    assert read_all_files(cli.home) == store
    for path in golden.iterdir():
        for turn in read_turns(path):
            LINE_FORMAT.validate(turn)

    archive_directory = read_all_files(cli.out)
    shutil.rmtree(cli.cache)
    cli.export()
    assert read_all_files(cli.out) == archive_directory


@pytest.mark.parametrize("version", sorted(path.name for path in (FIXTURES / "released").iterdir()))
def test_released_archive_opens_whole(cli, version):
    """`fixtures/released/<version>` is what the release of that schema version wrote. It never changes."""
    shutil.copytree(FIXTURES / "released" / version, cli.out)
    archived = {id: list(map(migrate_record, turns)) for id, turns in read_archive(cli.out).items()}
    assert cli.export() == archived
    assert cli.run("sessions", "--include-subagents", "--json").json["count"] == len(archived) == 4
    merged = cli.export("--home", FIXTURES / "demo" / "home")
    assert {id: [turn["text"] for turn in turns] for id, turns in merged.items()} == {
        id: [turn["text"] for turn in turns] for id, turns in archived.items()
    }
    assert not list(cli.out.rglob("*.kept-*"))
