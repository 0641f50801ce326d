"""Stored ids, numbers, timestamps and paths at the edges of their ranges."""

from datetime import UTC, datetime

import pytest

from tests.sessions import ClaudeSessionBuilder, build_github_token, create_repository, run_git
from tests.support import get_prompts, get_tool_calls, read_all_files


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 10**400 + 1])
def test_big_integer_stays_exact(cli, number):
    session = ClaudeSessionBuilder(cli).add_user_message("go", nonce=number).add_tool_call("x", {"n": number}, "ok")
    session.save()
    cli.export()
    session.records[:] = session.add_exchange("again").records[-2:]
    session.save()
    turns = cli.export()["s1"]
    assert (turns[0]["metadata"]["nonce"], get_tool_calls(turns)[0]["input"]) == (number, {"n": number})
    assert str(number)[:30] in cli.run("show", "s1", "--json", "-v", "--root", cli.out).out


@pytest.mark.parametrize("zone", ["JST-9", "PST8"])
def test_year_9999_can_be_displayed(cli, zone):
    ClaudeSessionBuilder(cli, start=datetime(9999, 12, 31, 23, 58, tzinfo=UTC)).add_exchange("hello").save()
    cli.set_time_zone(zone)
    for command in (["sessions"], ["search", "hello"], ["show", "s1"], ["stats", "--by", "day"]):
        assert "9999-12-31" in cli.run(*command).out
    assert cli.run("status", status=None).status in (0, 1)
    assert list(cli.export()) == ["s1"]


def test_ids_that_differ_in_case_get_distinct_file_names(cli):
    for index, session_id in enumerate(("abc", "ABC", "Abc")):
        session = ClaudeSessionBuilder(cli, session_id, ids=f"turn{index}").add_exchange(session_id)
        cli.write_file(f".claude/projects/p{index}/{session_id}.jsonl", session.records)
        if index:
            sessions = cli.export()
    assert {session_id: get_prompts(turns) for session_id, turns in sessions.items()} == {
        session_id: [session_id] for session_id in ("abc", "ABC", "Abc")
    }
    assert len({path.name.casefold() for path in cli.out.rglob("*.jsonl")}) == 3


@pytest.mark.parametrize("options", [[], ["--redact"]])
def test_secret_shaped_id_is_in_no_file_name_or_page(cli, options):
    tokens = [build_github_token(seed) for seed in "ab"]
    for index, token in enumerate(tokens):
        ClaudeSessionBuilder(cli, token, ids=f"turn{index}").add_exchange("hello").save()
    assert len(cli.export(*options)) == 2
    files = read_all_files(cli.out)
    shareable_text = str([(name, (options or name.endswith(".md")) and content) for name, content in files.items()])
    assert not any(token in shareable_text for token in tokens)
    cli.export(*options)
    assert read_all_files(cli.out).keys() == files.keys()
    cli.run("forget", tokens[0], "--yes")
    assert len([*cli.out.rglob("2026*.jsonl")]) == len([*cli.out.rglob("2026*.md")]) == 1


def test_files_touched_are_relative_to_a_nested_worktree(cli):
    repository = create_repository(cli.root / "app")
    run_git(repository, "worktree", "add", "-q", "trees/fix")
    session = ClaudeSessionBuilder(cli, cwd=repository).add_user_message("edit")
    for prefix in (".claude/worktrees/102/", ".worktrees/x/", "trees/fix/", "docs/worktrees/x/"):
        session.add_tool_call("Write", {"file_path": f"{repository}/{prefix}core/a.py", "content": "x"}, "ok")
    session.save()
    paths = [path for turn in cli.export()["s1"] for path in turn["filesTouched"]]
    assert paths == ["core/a.py"] * 3 + ["docs/worktrees/x/core/a.py"]


def test_redacted_export_keeps_only_billing_metadata(cli):
    ClaudeSessionBuilder(cli).add_user_message("hello", account="a1").add_response("hi", account="a1").save()
    assert [turn["metadata"] for turn in cli.export("--redact")["s1"]] == [
        None,
        {"message": {"usage": {"input_tokens": 10, "output_tokens": 5}}},
    ]


def test_secret_that_only_metadata_names_is_redacted_on_the_page(cli):
    password = "Zq7" + "vLm2Xw9rTk4"
    session = ClaudeSessionBuilder(cli).add_user_message(f"try {password} now", environment={"DB_PASSWORD": password})
    session.save()
    cli.export()
    [page] = cli.out.rglob("2026*.md")
    assert "try [REDACTED:" in page.read_text("utf-8")
