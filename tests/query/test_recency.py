"""Queries that skip old files give the results of decoding every file."""

import os
import shutil
from datetime import datetime, timedelta
from math import inf

import pytest

from ai_history import History, SessionQuery
from ai_history.query import loader, recency
from tests.sessions import START, ClaudeSessionBuilder, build_github_token
from tests.support import list_fixture_cases

SESSION_COUNT = 12
COMMANDS = [
    ("show", "--last"),
    ("show", "--last", "--to", "2026-08-01"),
    ("show", "--last", "--model", "rare"),
    ("sessions", "--json", "--from", "2026-08-20"),
    ("sessions", "--from", "2026-08-20", "--include-subagents"),
    ("list", "--json", "--from", "2026-08-20"),
]


def save_session(builder, modified_at=None):
    builder.save()
    os.utime(builder.path, (seconds := (modified_at or builder.now).timestamp(), seconds))
    return builder


@pytest.fixture
def sessions(cli):
    builders = [
        ClaudeSessionBuilder(cli, f"same-prefix-{number:02}-end", start=START + timedelta(days=5 * number))
        for number in range(SESSION_COUNT)
    ]
    for number, builder in enumerate(builders):
        builder.add_user_message(f"Task {number}").add_response("Done", model="rare" if number == 1 else "common")
    return [save_session(builder) for builder in builders]


@pytest.fixture
def decoded_ids(monkeypatch):
    ids, load_sessions = [], loader.load_sessions
    monkeypatch.setattr(
        loader, "load_sessions", lambda group, **options: ids.append(group.id) or load_sessions(group, **options)
    )
    return ids


def assert_equal_to_full_decoding(cli, monkeypatch, command):
    shutil.rmtree(cli.cache, ignore_errors=True)
    results = [cli.run(*command) for _ in range(2)]
    shutil.rmtree(cli.cache)
    monkeypatch.setattr(recency, "CLOCK_TOLERANCE_SECONDS", 1e10)
    assert results == [cli.run(*command)] * 2
    return results[0].out


@pytest.mark.parametrize("command", COMMANDS)
def test_results_equal_those_of_full_decoding(cli, sessions, monkeypatch, command):
    save_session(ClaudeSessionBuilder(cli, "old-child", parent=sessions[-1].id).add_exchange("Search"))
    late_start = START + timedelta(days=90)
    save_session(ClaudeSessionBuilder(cli, "new-child", parent=sessions[0].id, start=late_start).add_exchange("Read"))
    assert_equal_to_full_decoding(cli, monkeypatch, command)


def test_old_sessions_are_not_decoded(cli, sessions, decoded_ids):
    assert "Task 11" in cli.run("show", "--last").out
    assert decoded_ids == [sessions[11].id]
    assert len(cli.run("sessions", "--from", "2026-08-28").out.splitlines()) == 2
    assert decoded_ids == [sessions[11].id, sessions[10].id]


def test_short_id_is_unique_among_skipped_sessions(cli, sessions, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    assert cli.run("sessions", "--from", "2026-09-02").out.startswith("same-prefix-11 ")


def test_recently_touched_old_session_is_not_the_newest(cli, sessions, monkeypatch):
    save_session(sessions[2], START + timedelta(days=100))
    assert "Task 11" in assert_equal_to_full_decoding(cli, monkeypatch, ("show", "--last"))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("step_seconds", [0, -1])
def test_reset_modification_times_are_ignored(cli, sessions, monkeypatch, command, step_seconds):
    for number, builder in enumerate(sessions):
        save_session(builder, START - timedelta(days=30 if step_seconds else 0, seconds=-number * step_seconds))
    assert_equal_to_full_decoding(cli, monkeypatch, command)


@pytest.mark.parametrize("command", [COMMANDS[0], COMMANDS[-1]])
@pytest.mark.parametrize("response_length", [10, 100_000, 5 << 20])
def test_file_that_is_older_than_its_last_turn_is_decoded(cli, sessions, monkeypatch, command, response_length):
    sessions[-1].add_response("word " * (response_length // 5), model="rare")
    save_session(sessions[-1], START - timedelta(days=3))
    assert_equal_to_full_decoding(cli, monkeypatch, command)


@pytest.mark.parametrize("case", list_fixture_cases())
def test_bound_of_a_backdated_fixture_includes_its_turns(cli, monkeypatch, case):
    cli.install_fixture(case)
    for number, path in enumerate(sorted(cli.home.rglob("*"))):
        os.utime(path, (seconds := 1_650_000_000 + number, seconds))
    bounds, read_time = {}, recency._read_last_activity_time
    monkeypatch.setattr(
        recency, "_read_last_activity_time", lambda group: bounds.setdefault(group.id, read_time(group))
    )
    sessions = History().list_sessions(SessionQuery(since="2001", include_children=True), estimate_costs=False)
    assert bounds
    for session in sessions:
        bound = bounds.get(session.id, inf) + recency.CLOCK_TOLERANCE_SECONDS
        assert datetime.fromisoformat(session.updated_at).timestamp() <= bound


def test_secret_of_an_old_relative_is_redacted(cli, sessions):
    password = build_github_token()[4:24]
    save_session(ClaudeSessionBuilder(cli, "child", parent=sessions[-1].id).add_exchange(f"DB_PASSWORD={password}"))
    save_session(sessions[-1].add_exchange(f"Try {password} again"))
    for command in (("show", "--last"), ("sessions", "--json", "--from", "2026-09-01")):
        shutil.rmtree(cli.cache, ignore_errors=True)
        output = cli.run(*command).out
        assert "Try [REDACTED" in output
        assert password not in output
