"""Claude Code's `Warmup`, compaction and suggestion children are not sessions, but their requests are billed."""

import json
import shutil
from datetime import timedelta

import pytest

from tests.sessions import ClaudeSessionBuilder


def test_warmup_usage_is_a_notice_in_the_parent(cli):
    ClaudeSessionBuilder(cli, "parent-0001").add_exchange("hello").save()
    (parent_path,) = cli.home.rglob("parent-0001.jsonl")
    envelope = {"cwd": "/work/app", "sessionId": "parent-0001", "timestamp": "2025-01-01T00:00:00Z"}
    messages = [{"content": "Warmup"}, *({"id": "m1", "usage": {"output_tokens": count}} for count in (1, 777))]
    lines = (json.dumps(envelope | {"message": message}) + "\n" for message in messages)
    parent_path.with_name("agent-a000001.jsonl").write_text("".join(lines))
    cli.run("--all", "--out", cli.out)
    (session_path,) = (path for path in cli.out.rglob("*.jsonl") if "parent-0001" in path.name)
    turns = list(map(json.loads, session_path.read_text().splitlines()))
    assert [turn["usage"]["output"] for turn in turns if turn.get("detail") == "Warmup request"] == [777]


def create_child(cli, parent, name, copied_records=()):
    child = ClaudeSessionBuilder(cli, name, parent=parent.id, start=parent.now)
    child.records += copied_records
    return child


def list_output_counts(turns):
    return [(turn["text"] or turn["detail"], turn["usage"] and turn["usage"]["output"]) for turn in turns]


@pytest.mark.parametrize(("name", "kind"), [("acompact-1a", "Compaction"), ("aprompt_suggestion-1a", "Suggestion")])
def test_request_is_a_notice_at_its_time_and_is_counted(cli, name, kind):
    parent = ClaudeSessionBuilder(cli).add_exchange("first", "one").save()
    cli.export()
    child = create_child(cli, parent, name, parent.records).add_user_message("instructions")
    child.add_response("result", tokens=(10, 700)).add_user_message("[Request interrupted by user]").save()
    expected = [("first", None), ("one", 5), (f"{kind} request", 700)]
    assert list_output_counts(cli.export()["s1"]) == expected

    parent.now += timedelta(minutes=1)
    parent.add_exchange("second", "two").save()
    shutil.rmtree(cli.out)
    sessions = cli.export()
    assert list(sessions) == ["s1"]
    assert list_output_counts(sessions["s1"]) == [*expected, ("second", None), ("two", 5)]
    assert json.loads(cli.run("stats", "--json").out)["total"]["usage"]["output"] == 710


def test_compaction_of_a_subagent_does_not_count_its_copied_responses(cli):
    parent = ClaudeSessionBuilder(cli).add_exchange("first", "one").save()
    subagent = create_child(cli, parent, "a1").add_exchange("task").save()
    child = create_child(cli, parent, "acompact-1a", subagent.records)
    child.add_user_message("summarize").add_response("summary", tokens=(10, 700)).save()
    assert list_output_counts(cli.export()["s1"])[2:] == [("Compaction request", 700)]


def test_child_with_only_copied_records_adds_no_usage(cli):
    parent = ClaudeSessionBuilder(cli).add_exchange("first", "one").add_exchange("second", "two").save()
    create_child(cli, parent, "acompact-1a", parent.records[:2]).save()
    assert list_output_counts(cli.export()["s1"]) == [("first", None), ("one", 5), ("second", None), ("two", 5)]
