"""FIFOs, broken symlinks and closed databases in a store."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from ai_history.decoders.registry import AGENTS
from ai_history.stores.sqlite import open_database
from tests.sessions import ClaudeSessionBuilder
from tests.support import list_fixture_cases

requires_posix = pytest.mark.skipif(os.name == "nt", reason="needs FIFOs and symlinks")
CASES = [case for case in list_fixture_cases() if case.split("/")[0] in AGENTS]


@pytest.fixture
def timeout():
    """Fail a test that blocks for a minute."""
    previous_handler = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("blocked"))
    signal.alarm(60)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous_handler)


@requires_posix
@pytest.mark.parametrize("case", CASES)
def test_fifo_in_place_of_any_file_does_not_block(case, cli, home, timeout):
    cli.install_fixture(case)
    agent = case.split("/")[0]
    session_ids = home.decode(agent).sessions.keys()
    for path in [path for path in home.path.rglob("*") if path.is_file()]:
        backup_path = path.rename(cli.root / "backup")
        os.mkfifo(path)
        home.decode(agent)
        backup_path.replace(path)
    assert home.decode(agent).sessions.keys() == session_ids


@requires_posix
@pytest.mark.parametrize("case", CASES)
def test_symlink_loops_hide_no_session(case, cli, home):
    cli.install_fixture(case)
    agent = case.split("/")[0]
    session_ids = home.decode(agent).sessions.keys()
    for path in list(home.path.rglob("*")):
        for name in ("loop", f"0{path.name}", f"{path.stem}0{path.suffix}"):
            if not os.path.lexists(link := path.with_name(name)):
                link.symlink_to(name)
    assert home.decode(agent).sessions.keys() == session_ids


@requires_posix
def test_fifo_as_prompt_history_is_reported(cli, home, timeout):
    ClaudeSessionBuilder(cli).add_exchange("hello").save()
    os.mkfifo(fifo := home.path / ".claude/history.jsonl")
    result = home.decode("claude_code")
    assert (list(result.sessions), [diagnostic.path for diagnostic in result.diagnostics]) == (["s1"], [str(fifo)])


@requires_posix
@pytest.mark.parametrize(
    ("agent", "name"),
    [("claude_code", ".claude/projects"), ("claude_code", ".claude"), ("codex", ".codex/sessions"), ("pi", ".pi")],
)
def test_dangling_store_link_is_reported(home, agent, name):
    (link := home.path / name).parent.mkdir(exist_ok=True)
    link.symlink_to(home.path / "unmounted")
    assert {(item.code, item.path) for item in home.decode(agent).diagnostics} == {("missing-data", str(link))}


def write_wal_database(home):
    return home.write_database("store/a.db", "PRAGMA journal_mode = WAL; CREATE TABLE t (x)", t=[{"x": 1}])


def test_reading_a_closed_database_creates_no_file(home):
    path = write_wal_database(home)
    with open_database(path) as database:
        assert database.fetch_value("SELECT x FROM t") == 1
    assert os.listdir(path.parent) == ["a.db"]


def test_copied_wal_is_read_without_creating_a_file(home):
    path = write_wal_database(home)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("UPDATE t SET x = 2")
        for name in ("a.db", "a.db-wal"):
            home.write_file(f"copy/{name}", path.with_name(name).read_bytes())
    with open_database(home.path / "copy/a.db") as database:
        assert database.fetch_value("SELECT x FROM t") == 2
    assert sorted(os.listdir(home.path / "copy")) == ["a.db", "a.db-wal"]


def test_write_during_an_unlocked_read_is_detected(home):
    path = write_wal_database(home)
    with pytest.raises(ValueError, match="changed"), open_database(path):
        home.write_database("store/a.db", "CREATE TABLE other (x)")
