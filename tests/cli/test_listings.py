"""`list`, `sessions`, `stats`, `doctor`, and the filters that they share."""

import os
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest

from ai_history.cli.columns import get_display_width
from tests.sessions import ClaudeSessionBuilder, create_repository

has_zones = pytest.mark.skipif(os.name == "nt", reason="the zone cannot be set")


def build_datetime(month, number, hour=12):
    return datetime(2026, month, number, hour, tzinfo=UTC)


@pytest.fixture
def chats(cli):
    api = (
        ClaudeSessionBuilder(cli, "api-0001", "/work/api", start=build_datetime(6, 29))
        .add_exchange("first question")
        .set_title("支付 rounding")
    )
    api.add_tool_call("Bash", {"command": "ls"}, "ok").add_exchange("last question").save()
    ClaudeSessionBuilder(cli, "kid", "/work/api", parent="api-0001", start=build_datetime(6, 29)).add_exchange(
        "a task"
    ).save()
    ClaudeSessionBuilder(cli, "web", "/work/web", start=build_datetime(7, 1)).add_user_message("hello").add_response(
        "hi", model="model-two", tokens=(700, 30)
    ).save()
    return api


def list_session_ids(cli, *arguments, **options):
    return [row["id"] for row in cli.run("sessions", "--json", *arguments, **options).json["results"]]


def test_list(cli, chats):
    assert cli.run("list").out == (
        "Found history for 2 project(s):\n\n"
        "       7 turns  /work/api\n                claude_code:7\n"
        "       2 turns  /work/web\n                claude_code:2\n"
    )
    assert cli.run("list", "--json").json["projects"][0]["agents"] == {"claude_code": 7}
    assert cli.run("--agent", "claude", "list").out == cli.run("list").out
    assert not (cli.root / ".history").exists()


def test_sessions_as_json(cli, chats):
    report = cli.run("sessions", "--json").json
    row = report["results"][1]
    assert (report["count"], report["truncated"], report["warnings"]) == (2, False, [])
    assert row == row | {
        "agent": "claude_code",
        "path": str(chats.path),
        "project": "/work/api",
        "title": "支付 rounding",
        "createdAt": "2026-06-29T12:00:08.000Z",
        "updatedAt": "2026-06-29T12:00:48.000Z",
        "models": ["model-one"],
        "firstPrompt": "first question",
        "lastPrompt": "last question",
        "turns": 5,
        "children": 1,
        "resumeCommand": "cd /work/api && claude --resume api-0001",
    }
    assert (row["usage"]["input"], row["usage"]["output"]) == (30, 15)
    assert "first question" in cli.run(*shlex.split(row["showCommand"])[1:]).out


def test_commands_in_json_keep_stored_text_as_text(cli):
    ClaudeSessionBuilder(cli, "$(x) y", "/work/a; rm 'b'").add_exchange("hi").save()
    [row] = cli.run("sessions", "--json").json["results"]
    assert shlex.split(row["resumeCommand"]) == ["cd", "/work/a; rm 'b'", "&&", "claude", "--resume", "$(x) y"]


@pytest.mark.parametrize("columns", [30, 66, 80])
def test_sessions_fit_the_terminal(cli, chats, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = cli.run("sessions").out.splitlines()
    assert [line.split()[0] for line in lines] == ["web", "api-0001"]
    assert max(map(get_display_width, lines)) <= columns
    assert len({line.index("2026") for line in lines}) == 1


def test_limit_reports_truncation(cli, chats):
    result = cli.run("sessions", "--limit", "1")
    assert (len(result.out.splitlines()), result.err) == (1, "Showing 1 of 2 sessions; --limit N shows more.\n")
    assert cli.run("sessions", "--limit", "1", "--json").json["truncated"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--include-subagents", ["web", "api-0001", "kid"]),
        ("--agent CLAUDE-code --workers 1", ["web", "api-0001"]),
        ("--platform codex", []),
        ("--provider claude --source codex-side", ["web", "api-0001"]),
        ("--project /work/api", ["api-0001"]),
        ("--cwd WEB", ["web"]),
        ("--cwd web --cwd api", ["web", "api-0001"]),
        ("--cwd /work/web/ --cwd /work/ap/", ["web"]),
        ("--to 2026-06-29T12:00", ["api-0001"]),
        ("--to 2026-06-29T12:00:07", []),
        ("--model two", ["web"]),
        ("--from 2026-07", ["web"]),
        ("--since 2026-06-29 --to 2026-06-29", ["api-0001"]),
        ("--to 2026-06", ["api-0001"]),
        ("--from 2026-06-29T12:00:30Z --to 2026-06-29T14:00:30+02:00", ["api-0001"]),
        ("--from 2027", []),
    ],
)
def test_filters(cli, chats, arguments, expected):
    assert list_session_ids(cli, *arguments.split()) == expected


def test_relative_dates(cli):
    for days in (0, 1, 9):
        noon = datetime.now().astimezone().replace(hour=12) - timedelta(days=days)
        ClaudeSessionBuilder(cli, f"d{days}", start=noon).add_exchange("hi").save()
    assert list_session_ids(cli, "--from", "today") == ["d0"]
    assert list_session_ids(cli, "--from", "yesterday", "--to", "yesterday") == ["d1"]
    assert list_session_ids(cli, "--from", "7d") == ["d0", "d1"]


@has_zones
def test_dates_are_local(cli, chats):
    cli.set_time_zone("Pacific/Kiritimati")
    assert list_session_ids(cli, "--from", "2026-06-30", "--to", "2026-06-30") == ["api-0001"]
    assert cli.run("stats", "--by", "day", "--json").json["results"][0]["key"] == "2026-06-30"


def test_here(cli, chats):
    ClaudeSessionBuilder(cli, "mine", app := create_repository(cli.home / "app")).add_exchange("hi").save()
    assert list_session_ids(cli, "--here", cwd=app) == list_session_ids(cli, "--cwd", ".", cwd=app) == ["mine"]


def test_empty_export_mentions_the_agent_filter(cli, chats):
    assert "passes the filters" in cli.run("--project", "/work/api", "--agent", "codex").err


def test_filtered_export_includes_children(cli, chats):
    ClaudeSessionBuilder(cli, "late-kid", "/work/web", parent="web", start=build_datetime(1, 1)).add_exchange(
        "task"
    ).save()
    assert set(cli.export("--model", "two")) == {"web", "late-kid"}
    assert "no longer in the agent" not in cli.last_result.out


def test_deleted_session_is_listed_from_its_archive(cli, chats):
    cli.export()
    chats.path.unlink()
    row = cli.run("sessions", "--json").json["results"][1]
    assert (row["id"], row["live"], row["archived"], row["resumeCommand"]) == ("api-0001", False, True, None)
    assert cli.run("search", "last question", "--json").json["count"] == 1
    assert "last question" in cli.run("show", "api").out
    assert list_session_ids(cli, "--home", cli.home) == ["web", "kid"]


def test_session_in_store_and_archive_is_listed_once(cli, chats):
    cli.export()
    chats.records.clear()
    chats.add_exchange("after a rewrite").save()
    [row] = cli.run("sessions", "--json", "-p", "/work/api").json["results"]
    assert (row["firstPrompt"], row["lastPrompt"], row["turns"]) == ("first question", "after a rewrite", 7)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("agent", {"claude_code": 790}),
        ("model", {"model-two": 730, "model-one": 60}),
        ("project", {"/work/web": 730, "/work/api": 60}),
        ("day", {"2026-06-29": 60, "2026-07-01": 730}),
        ("month", {"2026-06": 60, "2026-07": 730}),
    ],
)
def test_stats(cli, chats, by, expected):
    report = cli.run("stats", "--by", by, "--json").json
    assert [(row["key"], row["tokens"]) for row in report["results"]] == list(expected.items())
    assert [report["total"][name] for name in ("sessions", "childSessions", "prompts", "toolCalls")] == [2, 1, 3, 1]
    assert "█" in cli.run("stats", "--by", by).out


def test_forks_and_copies_count_once(cli, chats):
    cli.export()
    fork = ClaudeSessionBuilder(cli, "fork", "/work/api", start=chats.now)
    fork.records = list(chats.records)
    fork.add_exchange("only here").save()
    total = cli.run("stats", "--json", "--root", cli.out).json["total"]
    assert (total["sessions"], total["prompts"], total["toolCalls"], total["tokens"]) == (3, 4, 1, 805)


def test_sessions_due_for_deletion_are_reported(cli, chats):
    os.utime(chats.path, (long_ago := time.time() - 25 * 86400, long_ago))
    assert cli.run("list").err.strip().startswith("1 session(s) of claude_code are not archived")
    assert cli.run("doctor", "--json").json["agents"][0]["dueForCleanup"] == 1
    settings = cli.write_file(".claude/settings.json", {"cleanupPeriodDays": 365})
    assert cli.run("list").err == ""
    settings.unlink()
    cli.export()
    assert cli.run("list").err == ""


@pytest.mark.parametrize("json", [(), ("--json",)])
def test_doctor_output_has_no_private_data(cli, chats, json):
    cli.write_file(".claude/projects/-work-skunkworks/bad.jsonl", "rounding is broken\n")
    report = cli.run("doctor", *json, status=3).out
    assert all(part in report for part in ("~/.claude", "$CODEX_HOME", "bad.jsonl: line 1"))
    assert not any(part in report for part in ("skunkworks", "rounding", "/work/api", cli.root.name))


def test_unwritable_cache_does_not_change_results(cli, chats, monkeypatch):
    monkeypatch.setenv("AI_HISTORY_CACHE_DIR", str(cli.write_file("a-file", "") / "cache"))
    assert cli.run("search", "hello", "--json").json["count"] == 1
    assert set(cli.export()) == {"api-0001", "kid", "web"}


def test_export_for_unattended_runs(cli, chats):
    plan = cli.run("--all", "--out", cli.out, "--dry-run").out
    assert "new  web/claude_code/2026-07-01_web.md" in plan
    assert not cli.out.exists()
    report = cli.run("export", "--all", "--out", cli.out, "--json").json
    assert (report["new"], report["index"], len(report["files"])) == (3, str(cli.out / "README.md"), 3)
    chats.add_exchange("more").save()
    assert "0 new, 1 updated, 2 unchanged" in cli.run("--all", "--out", cli.out, "--dry-run").out
    assert cli.run("--all", "--out", cli.out, "--quiet")[1:] == ("", "")
    cli.write_file(".claude/projects/p/bad.jsonl", "broken\n")
    assert "bad.jsonl" in cli.run("--all", "--out", cli.out, "-q", status=3).err
