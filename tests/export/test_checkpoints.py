"""Resuming a page at its checkpoint gives the files and the counts of rendering all of it."""

import pytest

from ai_history.export.pages import checkpoints
from ai_history.writers.block_builder import BlockBuilder
from tests.export.comparison import export_and_compare
from tests.sessions import ClaudeSessionBuilder, build_github_token
from tests.support import FIXTURES, get_prompts, list_fixture_cases

LOGGED_CASES = [
    case
    for case in list_fixture_cases()
    if case.startswith(("claude_code/", "codex/", "pi/")) and any((FIXTURES / case / "home").rglob("*.jsonl"))
]
PASSWORD = build_github_token()[4:24]


@pytest.fixture(autouse=True)
def skipped_turn_counts(monkeypatch):
    counts, skip_turns = [], BlockBuilder.skip_turns
    monkeypatch.setattr(checkpoints, "MIN_TURN_COUNT", 1)
    monkeypatch.setattr(
        BlockBuilder, "skip_turns", lambda builder, turns: counts.append(len(turns)) or skip_turns(builder, turns)
    )
    return counts


def build_session(cli):
    session = ClaudeSessionBuilder(cli).add_exchange(f"Use {build_github_token()}", f"I saw {PASSWORD[::-1]}")
    session.add_user_message("Edit").add_tool_call("Write", {"file_path": f"/{build_github_token()}"}, "Written")
    return session.add_exchange("Test").save()


@pytest.mark.parametrize("case", LOGGED_CASES)
def test_growing_fixture(cli, case):
    cli.install_fixture(case)
    path = max(cli.home.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    lines = path.read_bytes().splitlines(keepends=True)
    for count in (len(lines) // 2, len(lines) * 3 // 4, len(lines) - 1, len(lines)):
        path.write_bytes(b"".join(lines[:count]))
        export_and_compare(cli, "--agent", case.partition("/")[0])


def test_only_the_last_exchange_is_rendered_again(cli, skipped_turn_counts):
    session = build_session(cli)
    export_and_compare(cli)
    session.add_user_message("Again").add_tool_call("Write", {"file_path": f"/{build_github_token()}"}, "Done").save()
    export_and_compare(cli)
    session.add_response("Finished").save()
    export_and_compare(cli)
    assert skipped_turn_counts == [4, 6]


def test_changed_session_metadata_needs_no_merge(cli, skipped_turn_counts):
    session = build_session(cli)
    session.records.append({"type": "mode", "mode": "plan"})
    session.save()
    export_and_compare(cli)
    del session.records[-1]
    for cost in (1.5, 2.5, 2.5):
        session.add_exchange("More").records.append({"type": "cost-state", "totalCostUSD": cost})
        session.save()
        export_and_compare(cli)
    assert skipped_turn_counts == [4, 6, 8]
    turns = cli.export()["s1"]
    assert turns[0]["metadata"]["_session"] == {"cost-state": {"totalCostUSD": 2.5}, "mode": {"mode": "plan"}}
    assert get_prompts(turns)[2:] == ["Test", "More", "More", "More"]


def test_secret_in_changed_session_metadata_is_redacted_in_earlier_turns(cli):
    session = build_session(cli)
    cli.export()
    session.records.append({"type": "goal-state", "goal": f"DB_PASSWORD={PASSWORD[::-1]}"})
    session.save()
    export_and_compare(cli)
    assert not any(PASSWORD[::-1] in path.read_text() for path in cli.out.rglob("*.md"))


@pytest.mark.parametrize(
    "change",
    [
        lambda session: session.add_exchange(f"DB_PASSWORD={PASSWORD[::-1]}"),
        lambda session: ClaudeSessionBuilder(session.cli, "child", parent="s1").add_exchange(
            f"DB_PASSWORD={PASSWORD[::-1]}"
        ),
        lambda session: session.add_response("From another model", model="model-two"),
        lambda session: session.set_title("A new title"),
        lambda session: session.add_user_message("Rewind", parentUuid="s1-2"),
        lambda session: session.cli.write_config('secret_patterns = ["Written"]') or session.add_exchange("More"),
        lambda session: session.cli.write_config('detail = "prose"') or session.add_exchange("More"),
    ],
    ids=["secret", "child_secret", "model", "title", "rewind", "pattern", "detail"],
)
def test_change_to_earlier_text_invalidates_the_checkpoint(cli, skipped_turn_counts, change):
    session = build_session(cli)
    export_and_compare(cli)
    change(session).save()
    export_and_compare(cli)
    assert skipped_turn_counts == []


def test_corrupt_checkpoint_is_ignored(cli, skipped_turn_counts):
    session = build_session(cli)
    cli.export()
    [path] = cli.cache.rglob("*.checkpoint")
    path.write_bytes(path.read_bytes().replace(b"Edit", b"Lost"))
    session.add_exchange("More").save()
    export_and_compare(cli)
    assert skipped_turn_counts == []
