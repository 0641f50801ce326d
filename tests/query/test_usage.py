"""`stats`: filters, groupings, CSV and de-duplication."""

import csv
import shutil
import time
from datetime import UTC, datetime

import pytest

from ai_history import History, UsageError
from ai_history.query.usage_buckets import build_buckets, sum_amounts
from tests.sessions import ClaudeSessionBuilder


def get_tokens_by_key(cli, *options):
    return [(row["key"], row["tokens"]) for row in cli.run("stats", "--json", *options).json["results"]]


def get_token_count(cli, *options):
    return cli.run("stats", "--json", *options).json["total"]["tokens"]


@pytest.fixture
def overnight_session(cli):
    """Responses of 1, 10 and 100 tokens, on Sunday at 20:00 and 23:00 and on Monday at 01:00 UTC."""
    session = ClaudeSessionBuilder(cli)
    for day, hour, model, token_count, branch in [(5, 20, "a", 1, "x"), (5, 23, "a", 10, "x"), (6, 1, "b", 100, "y")]:
        session.now = datetime(2026, 7, day, hour, tzinfo=UTC)
        session.add_user_message("question", gitBranch=branch)
        session.add_response("answer", model=model, tokens=(token_count, 0), gitBranch=branch)
    return session.save()


@pytest.mark.parametrize(
    ("options", "expected_counts"),
    [
        (["--from", "2026-07-06"], (100, 1)),
        (["--to", "2026-07-05"], (11, 2)),
        (["--from", "2026-07-05T22:00", "--to", "2026-07-05"], (10, 1)),
        (["--model", "B"], (100, 1)),
    ],
)
def test_filters_select_turns(cli, overnight_session, options, expected_counts):
    total = cli.run("stats", "--json", *options).json["total"]
    assert (total["tokens"], total["prompts"]) == expected_counts


def test_week_branch_and_session_groupings(cli, overnight_session):
    ClaudeSessionBuilder(cli, "child", parent="s1").add_exchange("task").save()
    assert get_tokens_by_key(cli, "--by", "week") == [("2026-06-29", 11), ("2026-07-06", 115)]
    assert get_tokens_by_key(cli, "--by", "branch") == [("y", 100), ("main", 15), ("x", 11)]
    assert get_tokens_by_key(cli, "--by", "session") == [("s1", 126)]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs tzset")
def test_cached_usage_follows_the_time_zone(cli, overnight_session):
    assert get_tokens_by_key(cli, "--by", "day") == [("2026-07-05", 11), ("2026-07-06", 100)]
    cli.set_time_zone("EET-2")
    assert get_tokens_by_key(cli, "--by", "day") == [("2026-07-05", 1), ("2026-07-06", 110)]


def test_repeated_groupings_nest(cli, overnight_session):
    report = cli.run("stats", "--by", "month", "--by", "model", "--json").json
    assert report["by"] == ["month", "model"]
    assert [row["key"] for row in report["results"]] == [["2026-07", "b"], ["2026-07", "a"]]
    assert report["results"][0]["keys"] == {"month": "2026-07", "model": "b"}
    assert cli.run("stats", "--by", "month", "--by", "model").out.split()[:2] == ["month", "model"]
    with pytest.raises(UsageError):
        History().compute_usage(group_by=["model", "colour"])


def test_tool_rows_have_calls_and_failures(cli):
    session = ClaudeSessionBuilder(cli).add_user_message("question").add_tool_call("Read", {}, "text")
    session.add_tool_call("Bash", {}, "failed", error=True).add_tool_call("Bash", {}, "ok").save()
    rows = cli.run("stats", "--by", "tool", "--by", "agent", "--json").json["results"]
    assert [(row["key"][0], row["toolCalls"], row["toolFailures"]) for row in rows] == [("Bash", 2, 1), ("Read", 1, 0)]
    assert cli.run("stats", "--by", "tool").out.splitlines()[1].split()[:4] == ["Bash", "2", "1", "50.0%"]


@pytest.mark.parametrize(
    ("name", "expected_cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("-2", "'-2"),
        ('a,"b"\r\n+c', 'a,"b" +c'),
        ("a;=1", "a;'=1"),
        ("\x1b[31m+red", "'+red"),
    ],
)
def test_csv_text_is_not_a_formula(cli, name, expected_cell):
    ClaudeSessionBuilder(cli).add_user_message("question").add_response("answer", model=name).save()
    [row] = csv.DictReader(cli.run("stats", "--by", "model", "--csv").out.splitlines())
    assert row["model"] == row["unpricedModels"] == expected_cell
    assert (row["input"], row["estimatedCost"], row["estimateIsPartial"]) == ("10", "", "true")


def test_csv_and_json_exclude_each_other(cli):
    assert "--csv" in cli.run("stats", "--csv", "--json", status=2).err


def save_fork(cli, origin, fork_id):
    """Save a fork whose copied records have new ids, followed by a response of 1,000 tokens."""
    fork = ClaudeSessionBuilder(cli, fork_id, "/work/fork", start=origin.now)
    for record in origin.records:
        fork.add(record["type"], record["message"], forkedFrom={"sessionId": origin.id})
    return fork.add_user_message("next").add_response(f"answer of {fork_id}", tokens=(1000, 0)).save()


def test_inherited_usage_counts_once_and_only_without_its_origin(cli):
    origin = ClaudeSessionBuilder(cli).add_exchange("question").save()
    forks = [save_fork(cli, origin, fork_id) for fork_id in ("f1", "f2")]
    assert (get_token_count(cli), get_token_count(cli, "--project", "/work/fork")) == (2015, 2000)
    origin.path.unlink()
    assert get_token_count(cli) == get_token_count(cli, "--project", "/work/fork") == 2015
    origin.save()
    save_fork(cli, forks[0], "f3")
    forks[0].path.unlink()
    assert get_token_count(cli) == 3015


def test_archived_origin_keeps_its_usage(cli):
    origin = ClaudeSessionBuilder(cli).add_exchange("question").save()
    cli.export()
    save_fork(cli, origin, "f1")
    origin.path.unlink()
    assert get_tokens_by_key(cli, "--by", "session") == [("f1", 1000), ("s1", 15)]
    shutil.rmtree(cli.out)
    assert get_tokens_by_key(cli, "--by", "session") == [("f1", 1015)]


def test_bucket_is_split_into_the_turns_that_it_sums(cli, overnight_session):
    buckets = build_buckets(list(History().iter_turns("s1")))
    assert [(bucket.product[0], len(bucket.split_turns())) for bucket in buckets] == [("b", 2), ("a", 4)]
    assert sum_amounts([turn.amounts for turn in buckets[1].split_turns()]) == buckets[1].amounts


def test_report_is_cached_until_an_input_changes(cli, overnight_session, monkeypatch):
    def get_cost():
        return cli.run("stats", "--json").json["total"]["estimatedCost"]

    expected = History().compute_usage()
    with monkeypatch.context() as patch:
        patch.delattr("ai_history.query.usage.compute_usage")
        assert History().compute_usage() == expected
    cli.write_config("[prices]\nb = {input = 10000, output = 0}")
    assert get_cost() == 1
    overnight_session.add_response("more", model="b", tokens=(100, 0)).save()
    assert get_cost() == 2
    cli.write_config("exclude_sessions = ['s1']")
    assert get_token_count(cli) == 0


def test_cached_report_repeats_its_warnings(cli, overnight_session):
    overnight_session.path.write_bytes(b"{corrupt\n" + overnight_session.path.read_bytes())
    first, second = (cli.run("stats", "--json").json for _ in range(2))
    assert first["warnings"] and second == first


@pytest.mark.parametrize("content", [b"", b"\xffcorrupt"])
def test_corrupt_usage_extract_is_rebuilt(cli, overnight_session, content):
    assert get_token_count(cli) == 111
    [path] = cli.cache.rglob("*.usage")
    path.write_bytes(content)
    assert get_token_count(cli, "--by", "model") == 111


@pytest.mark.parametrize("arguments", [["list"], ["search", "question"]])
def test_usage_is_extracted_whenever_a_query_decodes(cli, overnight_session, monkeypatch, arguments):
    cli.run(*arguments)
    monkeypatch.delattr("ai_history.query.loader.load_sessions")
    assert get_token_count(cli) == 111


@pytest.mark.parametrize("options", [["--by", "project"], ["--project", "~/outer"]])
def test_cached_report_follows_a_change_of_project(cli, options):
    (inner := cli.home / "outer" / "inner").mkdir(parents=True)
    ClaudeSessionBuilder(cli, cwd=str(inner)).add_exchange("question").save()
    before = get_tokens_by_key(cli, *options)
    (inner.parent / ".git").mkdir()
    key = str(inner.parent) if "--by" in options else "claude_code"
    assert get_tokens_by_key(cli, *options) == [(key, 15)] != before


def test_cached_report_follows_the_archives(cli, overnight_session):
    cli.export()
    overnight_session.path.unlink()
    assert get_token_count(cli) == 111
    shutil.rmtree(cli.out)
    assert get_token_count(cli) == 0
