"""Corrupt input is reported, and does not affect other sessions."""

import gzip
import json
import os
import sqlite3
from contextlib import closing

import pytest

from ai_history.common.diagnostics import collect_diagnostics
from ai_history.stores import compressed, records, sqlite
from ai_history.stores.sqlite import get_content_fingerprint, open_database
from tests.sessions import ClaudeSessionBuilder
from tests.support import compress_zstd, get_event_details, get_prompts, get_tool_calls, read_all_files


@pytest.fixture
def chat(cli):
    return ClaudeSessionBuilder(cli).add_exchange("one").add_exchange("café").save()


def insert_line(chat, line):
    first, rest = chat.path.read_bytes().split(b"\n", 1)
    chat.path.write_bytes(b"\n".join((first, line, rest)))


def test_incomplete_last_line_is_not_reported(cli, chat):
    chat.path.write_bytes(chat.path.read_bytes() + b'{"type":"us')
    assert len(cli.export()["s1"]) == 4
    assert cli.last_result.err == ""


def test_remainder_of_incomplete_line_is_not_read_as_a_record(cli):
    path = cli.write_file("log.jsonl", b'{"n":1}\n{"n"')
    lines = records.read_lines(path)
    assert [next(lines), next(lines)] == [b'{"n":1}\n', b'{"n"']
    with path.open("ab") as file:
        file.write(b":2}\n")
    assert list(lines) == []


@pytest.mark.parametrize("line", [b'{"type":"user","mess', b"[1, 2]", b"\xff\xfe", b"[" * 5000 + b"]" * 5000])
def test_corrupt_line_is_kept_and_reported_on_every_run(cli, chat, line):
    insert_line(chat, line)
    for _ in range(2):
        turns = cli.export()["s1"]
        assert "s1.jsonl: line 2: " in cli.last_result.err
    assert (get_prompts(turns), get_event_details(turns, "unknown")) == (
        ["one", "café"],
        [line.decode(errors="replace")],
    )


def test_an_unknown_record_is_kept_and_counted(cli, chat):
    insert_line(chat, b'{"type":"hologram","words":"private"}')
    assert get_event_details(cli.export()["s1"], "unknown") == [{"type": "hologram", "words": "private"}]
    [agent] = cli.run("doctor", "--json", "-a", "claude").json["agents"]
    assert agent["unknownTypes"] == {"hologram": 1}


def test_nonstandard_json_is_parsed(cli):
    deep = json.loads("[" * 400 + "]" * 400)
    chat = (
        ClaudeSessionBuilder(cli)
        .add_user_message("cut \ud83d")
        .add_tool_call("X", {"nan": float("nan"), "big": 10**30}, "ok")
        .add_tool_call("Y", deep, "ok")
    )
    turns = chat.save().cli.export()["s1"]
    assert get_prompts(turns) == ["cut \ufffd"]
    assert get_tool_calls(turns)[0]["input"] == {"nan": "NaN", "big": 10**30}
    assert len(get_tool_calls(turns)) == 2
    for format in ("text", "markdown", "json", "jsonl"):
        assert cli.run("show", "s1", "--verbose", "--format", format).out
    cli.run("--all", "--redact", "--out", cli.root / "shared")


@pytest.mark.parametrize(
    "resave",
    [
        lambda content: b"\xef\xbb\xbf" + content,
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: b"\n" + content.replace(b"\n", b"\n  \n"),
        lambda content: content.rstrip(),
        lambda content: content + b"\0" * 50,
        lambda content: content.replace(b"\\u00e9", "é".encode()),
    ],
)
def test_encoding_and_line_ending_variants_give_the_same_archive(cli, chat, resave):
    cli.run("--all", "--out", clean := cli.root / "clean")
    chat.path.write_bytes(resave(chat.path.read_bytes()))
    cli.export()
    assert (read_all_files(cli.out), cli.last_result.err) == (read_all_files(clean), "")


def test_an_unreadable_session_is_exit_3_and_the_rest_is_exported(cli, chat):
    cli.write_file(".claude/projects/p/broken.jsonl", "not json\nat all\n")
    for command in (("--all", "--out", cli.out), ("list",), ("sessions",)) * 2:
        assert "broken.jsonl" in cli.run(*command, status=3).err
    assert len(list(cli.out.rglob("*.jsonl"))) == 1


def test_file_that_cannot_be_opened_is_reported(cli, chat, monkeypatch):
    ClaudeSessionBuilder(cli, "s2").add_exchange("two").save()
    open_stored = records.open_stored

    def refusing(path):
        if path.name == "s2.jsonl":
            raise PermissionError(13, "Permission denied")
        return open_stored(path)

    with monkeypatch.context() as patch:
        patch.setattr(records, "open_stored", refusing)
        assert set(cli.export(status=3)) == {"s1"}
        assert "s2.jsonl: Permission denied" in cli.last_result.err
    assert set(cli.export()) == {"s1", "s2"}


def test_oversized_line_is_skipped_and_other_lines_are_read(cli, chat, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 2000)
    insert_line(chat, json.dumps({"type": "user", "padding": "x" * 5000}).encode())
    assert get_prompts(cli.export()["s1"]) == ["one", "café"]
    assert "longer than the limit" in cli.last_result.err


@pytest.mark.parametrize(("suffix", "compress"), [("zst", compress_zstd), ("gz", gzip.compress)])
def test_compressed_file_is_read_up_to_truncation_or_limit(cli, monkeypatch, suffix, compress):
    first = compress(b'{"n":1}\n')
    for content, cause in (
        (first + compress(os.urandom(999))[:-50], "corrupt compressed data"),
        (first + compress(b" " * 10**7), "limit of"),
        (first + compress(b"\n" * 500_000), "line count"),
    ):
        monkeypatch.setattr(compressed, "MAX_RECORD_BYTES", 10**6)
        monkeypatch.setattr(compressed, "MAX_EXPANSION_RATIO", 1)
        with collect_diagnostics() as problems:
            assert next(iter(list(records.read_jsonl(cli.write_file(f"log.jsonl.{suffix}", content))))) == {"n": 1}
        assert cause in problems[-1].message


@pytest.fixture
def live_database(cli):
    """An agent's open connection, with its only row still in the WAL."""
    path = cli.home / "odd ?#% name.db" if os.name != "nt" else cli.home / "odd #% name.db"
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as writer:
        writer.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        yield path, writer


def test_wal_rows_are_read_without_blocking_the_writer(cli, live_database):
    path, writer = live_database
    before, timestamp = read_all_files(cli.home), get_content_fingerprint(str(path))
    with open_database(path) as database:
        assert database.fetch_rows("SELECT n FROM t") == [{"n": 1}]
        assert read_all_files(cli.home) == before
        writer.execute("INSERT INTO t VALUES (2)")
        assert database.fetch_value("SELECT count(*) FROM t") == 1
    assert get_content_fingerprint(str(path)) != timestamp


@pytest.mark.parametrize("checkpointed", [False, True])
def test_database_on_read_only_file_system_is_read(cli, live_database, monkeypatch, checkpointed):
    path, writer = live_database
    if checkpointed:
        writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connect = sqlite3.connect

    def without_side_files(name, **options):
        """Fails as SQLite does there, which not even a read-only folder would make it do for root."""
        return connect(name.replace("/home/", "/missing/") if name.endswith("mode=ro") else name, **options)

    monkeypatch.setattr(sqlite3, "connect", without_side_files)
    with open_database(path) as database:
        assert database.fetch_rows("SELECT n FROM t") == [{"n": 1}]


def test_locked_or_corrupt_database_is_reported(cli, chat, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT_SECONDS", 0.05)
    cli.write_file(".hermes/state.db", b"SQLite format 3\0" + b"\xff" * 5000)
    path = cli.write_database(".local/share/zed/threads/threads.db", "CREATE TABLE threads (id)")
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert set(cli.export(status=3)) == {"s1"}
    assert "threads.db: database is locked" in cli.last_result.err
    assert "state.db: " in cli.last_result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent nobody", "claude_code, cline"),
        ("list --from soon", "invalid date"),
        ("list --to 2026-13", "invalid date"),
        ("--all --project x", "not allowed"),
        ("sessions --limit 0", "positive integer"),
        ("list --home missing", "does not exist"),
        ("list --root home", "add --agent"),
        ("lisst", "invalid choice"),
    ],
)
def test_usage_error_exits_with_status_2(cli, arguments, message):
    assert message in cli.run(*arguments.split(), status=2).err
