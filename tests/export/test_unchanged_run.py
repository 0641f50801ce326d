"""An unchanged export uses the saved overview of the manifest, and still notices every change."""

import os
import shutil

import pytest

from ai_history import Config
from ai_history.archive.manifest import ArchiveManifest
from ai_history.decoders.registry import AGENTS
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files


@pytest.fixture
def page(cli):
    """The page of one of two exported sessions, after an unchanged export has saved the overview."""
    for session_id in ("s1", "s2"):
        ClaudeSessionBuilder(cli, session_id, str(cli.home)).add_exchange(f"question {session_id}").save()
    cli.export()
    cli.export()
    [path] = cli.out.rglob("*_s1.md")
    return path


def export_report(cli, *arguments):
    return cli.run("--all", "--out", cli.out, "--json", *arguments).json


def test_entries_are_not_loaded(cli, page, monkeypatch):
    monkeypatch.delattr("ai_history.archive.manifest.EntryTable")
    assert export_report(cli)["unchanged"] == 2


def truncate_with_same_mtime(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().splitlines(keepends=True)[0])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda page: page.unlink(),
        lambda page: page.with_suffix(".jsonl").unlink(),
        lambda page: truncate_with_same_mtime(page.with_suffix(".jsonl")),
        lambda page: shutil.rmtree(page.parent),
        lambda page: shutil.copy(page.with_suffix(".jsonl"), page.with_name(f"{page.stem} (conflicted copy).jsonl")),
    ],
)
def test_changed_archive_is_repaired(cli, page, change):
    expected = read_all_files(cli.out)
    change(page)
    cli.export()
    assert read_all_files(cli.out).keys() == expected.keys()
    assert [len(turns) for turns in cli.export().values()] == [2, 2]


@pytest.mark.parametrize("setting", ['detail = "prose"', "secret_patterns = ['question s1']"])
def test_changed_setting_is_applied(cli, page, setting):
    content = page.read_bytes()
    cli.write_config(setting)
    cli.export()
    assert page.read_bytes() != content


def test_deleted_source_is_counted(cli, page):
    next(cli.home.rglob("s1.jsonl")).unlink()
    assert [export_report(cli)["holdsMore"] for _ in range(3)] == [1, 1, 1]


def test_entries_are_rebuilt_if_the_cache_is_deleted_during_a_run(cli, page):
    manifest = ArchiveManifest(cli.out, Config().redaction_settings, AGENTS, use_saved_overview=True)
    shutil.rmtree(cli.cache)
    assert sorted(entry["page"]["id"] for entry in manifest.entries.values()) == ["s1", "s2"]
