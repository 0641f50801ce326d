"""Exports while another program has a file open. Windows then denies replacement, and may deny reading."""

import errno
import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from ai_history.archive.directory import ArchiveDirectory
from tests.sessions import ClaudeSessionBuilder
from tests.support import get_prompts, read_all_files, read_archive

DATABASE_CASE = "goose/sqlite"
windows_only = pytest.mark.skipif(os.name != "nt", reason="only Windows has sharing modes")


@contextmanager
def open_exclusively(path):
    """Open `path` with sharing mode 0. On other systems, simulate the error that readers then get."""
    if os.name == "nt":
        import _winapi

        handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
        try:
            yield
        finally:
            _winapi.CloseHandle(handle)
        return
    open_path = Path.open

    def open_unless_locked(self, *arguments, **options):
        if self == path:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return open_path(self, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "open", open_unless_locked)
        yield


@pytest.fixture
def chat(cli):
    """A session whose first exchange is only in the archive, and whose second is only in the store."""
    chat = ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.export()
    chat.records.clear()
    return chat.add_exchange("two").save()


def find_session_file(cli, suffix):
    (path,) = cli.out.glob(f"*/*/*{suffix}")
    return path


def assert_export_finishes(cli):
    assert get_prompts(cli.export()["s1"]) == ["one", "two"]
    assert cli.last_result.err == ""
    assert "Done: two" in find_session_file(cli, ".md").read_text("utf-8")
    assert len(list(cli.out.glob("*/*/*"))) == 2


@windows_only
@pytest.mark.parametrize("suffix", [".jsonl", ".md"])
def test_open_archive_file_is_named_and_replaced_by_the_next_export(cli, chat, suffix):
    with (path := find_session_file(cli, suffix)).open("rb"):
        error = cli.run("--all", "--out", cli.out, status=1).err
    assert path.name in error
    assert "another program" in error
    assert get_prompts(read_archive(cli.out)["s1"]) == ["one"]
    assert_export_finishes(cli)


@windows_only
def test_replacement_is_retried(cli, chat, monkeypatch):
    file, replace = find_session_file(cli, ".jsonl").open("rb"), os.replace

    def replace_then_close(source, target):
        if target == Path(file.name):
            threading.Timer(0.05, file.close).start()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_then_close)
    assert_export_finishes(cli)


@pytest.mark.parametrize("suffix", [".jsonl", ".md"])
def test_exclusively_open_archive_file_is_merged_by_the_next_export(cli, chat, suffix):
    with open_exclusively(path := find_session_file(cli, suffix)):
        assert f"{path.name}: Permission denied" in cli.run("--all", "--out", cli.out, status=None).err
    assert_export_finishes(cli)


@pytest.mark.parametrize("suffix", [".jsonl", ".md"])
def test_read_failure_of_an_archive_file_is_not_cached(cli, suffix):
    chat = ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.export()
    expected_files = read_all_files(cli.out)
    chat.path.unlink()
    os.utime(path := find_session_file(cli, suffix), (1e9, 1e9))
    with open_exclusively(path):
        error = cli.run("--all", "--out", cli.out, status=None).err
    assert f"{path.name}: Permission denied" in error
    assert "delete it" not in error
    cli.export()
    assert read_all_files(cli.out) == expected_files


@windows_only
def test_exclusively_open_lock_file_is_named(cli, chat):
    with open_exclusively(path := cli.out / ".ai-history" / "lock"):
        assert str(path) in cli.run("--all", "--out", cli.out, status=1).err
    assert_export_finishes(cli)


def test_copy_replaces_a_hard_link_to_its_source(cli):
    source, archive = cli.write_file("source", b"content"), ArchiveDirectory(cli.out)
    with archive.acquire_lock(pytest.fail):
        os.link(source, target := cli.out / "target")
        archive.copy_file(source, "target")
    assert (target.read_bytes(), target.samefile(source)) == (b"content", False)


def test_exclusively_open_store_file_is_read_by_the_next_export(cli, chat):
    with open_exclusively(chat.path):
        assert f"{chat.path.name}: Permission denied" in cli.run("--all", "--out", cli.out, status=3).err
    assert_export_finishes(cli)


def test_store_file_that_its_agent_has_open_is_read(cli, chat):
    with chat.path.open("ab"):
        assert_export_finishes(cli)


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_database_with_an_open_write_transaction_is_read(cli, journal_mode):
    cli.install_fixture(DATABASE_CASE)
    expected_sessions = cli.export()
    (path,) = cli.home.rglob("*.db")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode = {journal_mode}; BEGIN IMMEDIATE; CREATE TABLE pending (x)")
        cli.out = cli.root / "second"
        assert cli.export() == expected_sessions != {}


def test_exclusively_open_database_is_read_by_the_next_export(cli):
    cli.install_fixture(DATABASE_CASE)
    (path,) = cli.home.rglob("*.db")
    with open_exclusively(path):
        assert f"{path.name}: Permission denied" in cli.run("--all", "--out", cli.out, status=3).err
    assert cli.export()
