from tests.decoders.exporting import export_turns
from tests.decoders.pi_entries import make_assistant
from tests.decoders.support import get_event_details, get_prompts

ACCOUNT = ".aside/u/1"
MESSAGES = [{"role": "user", "content": "Total it", "timestamp": 1_777_626_000}, make_assistant("84.")["message"]]
SCHEMA = "CREATE TABLE sessions (id, parent_id, title, cwd)"


def test_only_transcripts_are_read_and_they_need_no_row(home):
    for directory in ("sessions/2026-05-01_A", "agents/main/sessions/2026-05-01_B", "sessions/2026-05-01_A/tmp"):
        home.write_file(f"{ACCOUNT}/{directory}/messages.jsonl", MESSAGES)
    home.write_database(f"{ACCOUNT}/state.db", SCHEMA, sessions=[{"id": "C", "cwd": "/work/orchard"}])
    [turns] = home.decode("aside").sessions.values()
    assert (turns[0].session_id, turns[0].project_path) == ("A", None)


def test_child_and_a_change_in_the_index(home, cli):
    home.write_file(f"{ACCOUNT}/sessions/2026-05-01_A/messages.jsonl", MESSAGES)
    home.write_database(f"{ACCOUNT}/state.db", SCHEMA, sessions=[{"id": "A", "parent_id": "P", "title": "New Chat"}])
    turns = export_turns(cli)["A"]
    assert (turns[0].parent_session_id, turns[0].title, get_event_details(turns, "task")) == ("P", None, ["Total it"])
    home.write_database(f"{ACCOUNT}/state.db", "UPDATE sessions SET title = 'Harvest'")
    assert export_turns(cli)["A"][0].title == "Harvest"


def test_corrupt_index_and_truncated_line_do_not_affect_messages(home):
    path = home.write_file(f"{ACCOUNT}/sessions/2026-05-01_A/messages.jsonl", MESSAGES)
    path.write_bytes(path.read_bytes() + b'{"role":"us')
    home.write_file(f"{ACCOUNT}/state.db", "not a database, but long enough to be looked at")
    result = home.decode("aside")
    assert len(result.turns) == 2
    assert str(home.path / ACCOUNT / "state.db") in [diagnostic.path for diagnostic in result.diagnostics]


def test_one_file_as_root(home):
    path = home.write_file("copy/2026-05-01_A/messages.jsonl", MESSAGES)
    assert get_prompts(home.decode("aside", roots=[path]).sessions["A"]) == ["Total it"]


def test_steering_compaction_and_lifecycle_records(home):
    lines = [
        {"role": "turn-lifecycle", "event": "started"},
        {"role": "steering", "id": "s", "content": "Slower"},
        {"role": "user", "content": "Slower", "metadata": {"steeringMessageId": "s"}},
        {"role": "compaction", "summary": "So far"},
        {"role": "turn-lifecycle", "event": "aborted"},
    ]
    home.write_file(f"{ACCOUNT}/sessions/2026-05-01_A/messages.jsonl", lines)
    turns = home.decode("aside").sessions["A"]
    assert [turn.event or turn.text for turn in turns] == ["context", "Slower", "compaction", "notice"]
    assert turns[2].detail["text"] == "So far"


def test_routine_and_a_forked_worker(home):
    fork_prompt = {"role": "user", "content": "<system_message>\nSTOP. READ THIS FIRST.\nWork.\n</system_message>"}
    home.write_file(f"{ACCOUNT}/sessions/2026-05-01_A/messages.jsonl", [*MESSAGES, {"role": "user", "content": "Why?"}])
    home.write_file(f"{ACCOUNT}/sessions/2026-05-01_B/messages.jsonl", [*MESSAGES, fork_prompt])
    rows = [{"id": "A", "trigger": {"type": "routine"}}]
    home.write_database(f"{ACCOUNT}/state.db", "CREATE TABLE sessions (id, trigger)", sessions=rows)
    sessions = home.decode("aside").sessions
    assert (get_prompts(sessions["A"]), get_event_details(sessions["A"], "task")[0]["text"]) == (["Why?"], "Total it")
    assert [turn.inherited or turn.event for turn in sessions["B"]] == [True, True, "task"]


def test_tasks_stay_tasks_without_the_index(home, cli):
    for session_id in "AB":
        home.write_file(f"{ACCOUNT}/sessions/2026-05-01_{session_id}/messages.jsonl", MESSAGES)
    rows = [{"id": "A", "parent_id": "P"}, {"id": "B", "trigger": {"type": "routine"}}]
    index = home.write_database(f"{ACCOUNT}/state.db", "CREATE TABLE sessions (id, parent_id, trigger)", sessions=rows)
    before = export_turns(cli)
    index.unlink()
    assert export_turns(cli) == before
    for session_id in "AB":
        home.write_file(
            f"{ACCOUNT}/sessions/2026-05-01_{session_id}/messages.jsonl",
            [*MESSAGES, {"role": "user", "content": "Why?"}],
        )
    child, routine = map(export_turns(cli).get, "AB")
    assert (get_prompts(child), get_event_details(child, "task"), get_prompts(routine)) == (
        [],
        ["Total it", "Why?"],
        ["Why?"],
    )


def test_prompt_becomes_task_when_index_adds_parent(home, cli):
    home.write_file(f"{ACCOUNT}/sessions/2026-05-01_A/messages.jsonl", MESSAGES)
    export_turns(cli)
    home.write_database(f"{ACCOUNT}/state.db", SCHEMA, sessions=[{"id": "A", "parent_id": "P"}])
    assert [turn.event or turn.text for turn in export_turns(cli)["A"]] == ["task", "84."]
