"""Resuming a log at its checkpoint gives the files of decoding all of it."""

import os
import random

import pytest

from ai_history.decoders.base import sealing
from ai_history.decoders.claude_code import batches
from ai_history.export import resumption
from tests.decoders import codex_records as codex
from tests.export.comparison import export_and_compare
from tests.sessions import ClaudeSessionBuilder, build_github_token
from tests.support import FIXTURES, get_prompts, list_fixture_cases

LOGGED_CASES = [
    case
    for case in list_fixture_cases()
    if case.startswith(("claude_code/", "codex/")) and any((FIXTURES / case / "home").rglob("*.jsonl"))
]
PASSWORD = build_github_token()[4:24]
ROUND_COUNT = int(os.environ.get("PYTEST_ROUNDS", "1"))


@pytest.fixture(autouse=True)
def resumed_turn_counts(monkeypatch):
    """The number of decoded turns of each export that resumed."""
    counts, join_with_archived = [], resumption.join_with_archived

    def join_and_count(path, resumed):
        result = join_with_archived(path, resumed)
        counts.append(len(resumed))
        return result

    monkeypatch.setattr(resumption, "MIN_LOG_BYTES", 0)
    monkeypatch.setattr(sealing, "OPEN_TURN_COUNT", 2)
    monkeypatch.setattr(resumption, "join_with_archived", join_and_count)
    return counts


def create_call(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "make"}}


def create_result(call_id, output="Built"):
    return [{"type": "tool_result", "tool_use_id": call_id, "content": output}]


@pytest.fixture
def session(cli):
    """An exported session whose third prompt is the first turn that is not sealed."""
    session = ClaudeSessionBuilder(cli).add_exchange("Start", f"I saw {PASSWORD}").add_user_message("Build")
    session.add_response(create_call("unanswered"), message_id="early", requestId="request")
    session.add_tool_call("Edit", {"file_path": "/work/app/a.py"}, "Edited").add_exchange("Test").save()
    export_and_compare(cli)
    return session


def test_only_the_first_and_last_turns_are_decoded(cli, session, resumed_turn_counts):
    for cost in (1.5, 2.5):
        session.add_exchange("More").records.append({"type": "cost-state", "totalCostUSD": cost})
        session.save()
        export_and_compare(cli)
    assert resumed_turn_counts == [5, 5]
    turns = cli.export()["s1"]
    assert get_prompts(turns) == ["Start", "Build", "Test", "More", "More"]
    assert turns[0]["metadata"]["_session"] == {"cost-state": {"totalCostUSD": 2.5}}
    assert cli.run("sessions", "--json").json["results"][0]["turns"] == len(turns) == 11


def test_open_turn_is_completed(cli, session, resumed_turn_counts):
    session.add_response(create_call("last")).save()
    export_and_compare(cli)
    session.add_user_message(create_result("last")).save()
    export_and_compare(cli)
    assert resumed_turn_counts == [4, 3]
    assert cli.export()["s1"][-1]["toolResults"][0]["output"] == "Built"


def test_new_secret_is_redacted_in_sealed_turns(cli, session, resumed_turn_counts):
    session.add_exchange(f"DB_PASSWORD={PASSWORD}").save()
    export_and_compare(cli)
    assert resumed_turn_counts == [5]
    assert not any(PASSWORD in path.read_text() for path in cli.out.rglob("*.md"))


def test_secret_in_a_completed_turn_is_redacted_in_sealed_turns(cli, session, resumed_turn_counts):
    session.add_response(create_call("last")).save()
    cli.export()
    session.add_user_message(create_result("last", f"DB_PASSWORD={PASSWORD}")).save()
    export_and_compare(cli)
    assert resumed_turn_counts == [4, 3]
    assert not any(PASSWORD in path.read_text() for path in cli.out.rglob("*.md"))


def test_new_output_file_is_read(cli, session, resumed_turn_counts):
    cli.write_file(".claude/projects/p/s1/tool-results/new.txt", "The whole output")
    session.add_tool_call("Bash", {}, "Output truncated (9KB). Full output saved to: /p/s1/tool-results/new.txt").save()
    export_and_compare(cli)
    assert resumed_turn_counts == [4]
    assert cli.export()["s1"][-1]["toolResults"][0]["output"] == "The whole output"


def test_restored_output_file_of_a_sealed_turn_is_read(cli, session, resumed_turn_counts):
    session.add_tool_call("Bash", {}, "Output truncated (9KB). Full output saved to: /p/s1/tool-results/old.txt")
    session.add_exchange("More").save()
    export_and_compare(cli)
    cli.write_file(".claude/projects/p/s1/tool-results/old.txt", "The whole output")
    export_and_compare(cli)
    assert resumed_turn_counts == [6]
    assert cli.export()["s1"][-3]["toolResults"][0]["output"] == "The whole output"


def rewrite_early_record(session):
    session.records[2]["message"]["content"] = "Built"
    return session


def edit_page(session):
    [page] = session.cli.out.rglob("*_s1.md")
    page.write_text(page.read_text().replace("Build", "Compile"))
    export_and_compare(session.cli)
    return session


def corrupt_checkpoints(session):
    for path in session.cli.cache.rglob("*.log-checkpoint"):
        path.write_bytes(path.read_bytes().replace(b"Test", b"Lost"))
    return session


@pytest.mark.parametrize(
    "change",
    [
        lambda session: session.add_user_message(create_result("unanswered")),
        lambda session: session.add_response("Late block", message_id="early", requestId="request"),
        lambda session: session.add_user_message("Rewind", parentUuid="s1-2"),
        lambda session: session.set_title("A new title"),
        lambda session: session.add_user_message("Child", isSidechain=True, parentUuid=None),
        lambda session: session.add_user_message("Orphan", parentUuid="missing"),
        rewrite_early_record,
        edit_page,
        corrupt_checkpoints,
    ],
    ids=["result", "block", "rewind", "title", "sidechain", "lookahead", "rewrite", "page_edit", "corrupt_checkpoint"],
)
def test_whole_log_is_decoded_after(cli, session, resumed_turn_counts, change):
    change(session).add_exchange("More").save()
    export_and_compare(cli)
    assert resumed_turn_counts == []


def test_incomplete_last_line_is_read_once_it_is_complete(cli, session):
    content = session.add_exchange("More").add_user_message("Last").save().path.read_bytes()
    for end in (-20, -1, None):
        session.path.write_bytes(content[:end])
        export_and_compare(cli)
    assert get_prompts(cli.export()["s1"])[-2:] == ["More", "Last"]


def test_corrupt_line_is_reported_by_every_export(cli, session):
    content = session.path.read_bytes()
    for prompt in ("More", "Last"):
        later_lines = session.add_exchange(prompt).save().path.read_bytes().removeprefix(content)
        session.path.write_bytes(content + b"{corrupt\n" + later_lines)
        assert "line 9: not valid JSON" in cli.run("--all", "--out", cli.out).err


def test_forget_deletes_the_checkpoint(cli, session):
    assert list(cli.cache.rglob("*.log-checkpoint"))
    cli.run("forget", "s1", "--yes")
    assert not list(cli.cache.rglob("*.log-checkpoint"))


def test_codex_resumes_unless_a_sealed_turn_is_rolled_back(cli, resumed_turn_counts):
    def create_exchange(text):
        return [codex.make_prompt_event(text), codex.make_assistant_message(f"Done: {text}")]

    records = [codex.make_session_meta()]
    for additions in (
        [*create_exchange("One"), *create_exchange("Two"), *create_exchange("Three")],
        [*create_exchange("Four"), codex.make_event("warning", message="Slow")],
        [codex.make_event("thread_rolled_back", num_turns=3), *create_exchange("Five")],
        create_exchange("Six"),
    ):
        cli.write_file(codex.get_rollout_path(), codex.format_rollout(records := records + additions))
        export_and_compare(cli)
    assert resumed_turn_counts == [6, 5]


@pytest.mark.parametrize("case", LOGGED_CASES)
def test_growing_fixture(cli, case):
    cli.install_fixture(case)
    path = max(cli.home.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    lines = path.read_bytes().splitlines(keepends=True)
    for count in range(len(lines) // 3, len(lines) + 1, 1 + len(lines) // 12):
        path.write_bytes(b"".join(lines[:count]))
        export_and_compare(cli, "--agent", case.partition("/")[0])


@pytest.mark.parametrize("seed", range(4 * ROUND_COUNT))
def test_random_records(cli, monkeypatch, resumed_turn_counts, seed):
    monkeypatch.setattr(batches, "BATCH_SIZE", 2)
    monkeypatch.setattr(batches, "MAX_LOOKAHEAD", 5)
    generator, session = random.Random(seed), ClaudeSessionBuilder(cli).add_exchange("Start")

    def choose_name(prefix):
        """Return a name whose record is recent, old, or still to come."""
        return f"{prefix}-{session.count - generator.choice([-3, -1, 1, 1, 2, 6, 15])}"

    def add_queue_record(operation):
        session.records.append({"type": "queue-operation", "operation": operation, "content": choose_name("prompt")})

    actions = [
        *[lambda: session.add_exchange(f"prompt-{session.count}")] * 6,
        *[lambda: session.add_tool_call("Edit", {"file_path": f"/work/app/{session.count}"}, "Edited")] * 4,
        lambda: session.add_response(create_call(f"call-{session.count}")),
        lambda: session.add_user_message(create_result(choose_name("call"))),
        lambda: session.add_response("Another block", message_id=choose_name("msg-s1")),
        lambda: session.add_user_message("Branch", parentUuid=choose_name("s1")),
        lambda: session.add_user_message("Duplicate", uuid=choose_name("s1")),
        lambda: session.add_user_message("Elsewhere", cwd="/work/app/src", gitBranch=None),
        lambda: session.records.append({"type": "future-record"}),
        lambda: session.add("system", subtype="turn_duration", durationMs=session.count),
        lambda: add_queue_record(generator.choice(["enqueue", "enqueue", "remove", "popAll"])),
    ]
    for _ in range(25):
        for action in generator.choices(actions, k=2):
            action()
        session.save()
        export_and_compare(cli)
    assert resumed_turn_counts
