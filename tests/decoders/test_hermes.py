import json

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

START_TIME = 1_790_000_000
SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (id, source, model_config, system_prompt, parent_session_id, started_at, ended_at,
    end_reason, cwd, input_tokens);
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content, tool_calls,
    tool_call_id, timestamp, active DEFAULT 1, compacted DEFAULT 0);
"""
SUMMARY = "[CONTEXT COMPACTION] So far\n\n--- END OF CONTEXT SUMMARY — go on ---"
CALL = [{"id": "c1", "function": {"name": "terminal", "arguments": '{"command": "make"}'}}]


def make_user(content, **columns):
    return {"role": "user", "content": content, **columns}


def make_assistant(content, **columns):
    return {"role": "assistant", "content": content, **columns}


def make_result(content):
    return {"role": "tool", "content": content, "tool_call_id": "c1"}


def add_timestamps(start, step, *rows, **columns):
    return [{"timestamp": START_TIME + start + step * number, **columns, **row} for number, row in enumerate(rows)]


def write_session(home, *rows, session_id="s1", store=".hermes", **columns):
    messages = [{"session_id": session_id, **row} for row in add_timestamps(0, 5, *rows)]
    return home.write_database(
        f"{store}/state.db",
        SCHEMA,
        sessions=[{"id": session_id, "started_at": START_TIME, **columns}],
        messages=messages,
    )


@pytest.mark.parametrize(
    ("store", "variable"),
    [
        (".hermes/profiles/work", "UNUSED"),
        ("AppData/Local/hermes", "UNUSED"),
        ("moved/hermes", "LOCALAPPDATA"),
        ("moved", "HERMES_HOME"),
    ],
)
def test_store_locations(home, monkeypatch, store, variable):
    write_session(home, make_user("hello"), store=store)
    monkeypatch.setenv(variable, str(home.path / "moved"))
    assert get_prompts(home.decode("hermes").sessions["s1"]) == ["hello"]


@pytest.mark.parametrize("root", ["a", "a/state.db", "b/sessions", "b/sessions/session_s1.json"])
def test_root_accepts_directory_or_file(home, root):
    write_session(home, make_user("hello"), store="a")
    home.write_file("b/sessions/session_s1.json", {"messages": [make_user("hello")]})
    assert get_prompts(home.decode("hermes", roots=[home.path / root]).sessions["s1"]) == ["hello"]


@pytest.mark.parametrize(
    ("content", "expected_prompts", "files"),
    [
        ("See\n\n--- Attached Context ---\n\n📄 @file:a.md:1-4 (9 tokens)\n```\nx\n```", ["See"], ["a.md"]),
        ("See\n\n--- Context Warnings ---\n- missing", ["See"], []),
        ("See\n\n[Image attached at: a.png]\n[screenshot]", ["See"], ["a.png"]),
        ("[Note: model was just switched from a to b.]\n\n[System note: reset]\n\nGo on", ["Go on"], []),
        ("[The user attached an image. It has:\n\ntext]\n[If you need a closer look]\n\nWhy?", ["Why?"], []),
        ('[IMPORTANT: The user has invoked the "x" skill]\nbody alongside the skill invocation: Go', ["Go"], []),
        ('[IMPORTANT: The user has invoked the "x" skill]\nbody', [], []),
        ("[ASYNC DELEGATION COMPLETE — d1]\nreport", [], []),
        ("[System: Your previous response was truncated]", [], []),
        ('[Replying to: "Done [1]\n\nNext?"]\n\n[Triggering message id: `7`]\n\nGo on', ["Go on"], []),
        ("Go\n\n[System: The response was cut.]\n\nStatus?", ["Go\n\nStatus?"], []),
        ("You just executed tool calls but returned an empty response. Go on.", [], []),
        ("[Continuing toward your standing goal]\nGoal: ship", [], []),
        ('[Session was just handed off from CLI ("a") to this channel.]', [], []),
        ("[Cron delivery: news]\nNothing new", [], []),
        ("[IMPORTANT: You are running as a scheduled cron job.]\n\nFetch the news", [], []),
        (
            '[IMPORTANT: The user has invoked the "x" skill]\nalongside the skill invocation: '
            "[IMPORTANT: You are running as a scheduled cron job.]",
            [],
            [],
        ),
        ("[USER INITIATED SKILLS RELOAD:\n\nAdded: a\n\nSee the list.]\n\nGo on", ["Go on"], []),
        ("[/learn] Learn.\n\nTHE REQUEST:\nour release\n\nThe request is open-ended", ["/learn our release"], []),
        ("[Recent channel messages]\n[al] hi\n\n[New message]\nGo on", ["Go on"], []),
        ("[User attached file: a.pdf]\nSum up", ["Sum up"], ["a.pdf"]),
        ("See\n[Attached image — stripped after compression]", ["See"], []),
        ("[WIP] rename it", ["[WIP] rename it"], []),
        ('\0json:[{"type": "text", "text": "Look"}, {"image_url": {"url": "data:image/png;base64,AA"}}]', ["Look"], []),
    ],
)
def test_injected_context_is_separated_from_typed_text(home, content, expected_prompts, files):
    write_session(home, make_user(content), make_assistant("ok"))
    turns = home.decode("hermes").sessions["s1"]
    assert (get_prompts(turns), turns[0].context_files) == (expected_prompts, files)
    assert turns[0].detail or turns[0].attachments or expected_prompts == [content]


def test_text_typed_while_a_tool_runs_is_a_prompt(home):
    steering = "\n\n[OUT-OF-BAND USER MESSAGE — direct]\nUse ninja\n[/OUT-OF-BAND USER MESSAGE]"
    write_session(
        home, make_assistant("", tool_calls=CALL), make_result(json.dumps({"output": "no", "exit_code": 2}) + steering)
    )
    turns = home.decode("hermes").sessions["s1"]
    assert [(result.output, result.is_error, result.details) for result in get_tool_results(turns)] == [
        ("no", True, {"exitCode": 2})
    ]
    assert get_prompts(turns) == ["Use ninja"]


def test_flat_call_without_an_id(home):
    write_session(
        home, make_assistant("", tool_calls=[{"name": "terminal", "arguments": "{}"}]), {"role": "tool", "content": "x"}
    )
    assert [(result.name, result.output) for result in get_tool_results(home.decode("hermes").sessions["s1"])] == [
        ("terminal", "x")
    ]


def test_compaction_copies_are_dropped_but_a_repeated_prompt_is_not(home):
    before = (
        make_user("a"),
        make_user("b"),
        make_assistant("run", tool_calls=CALL),
        make_result("long output"),
        make_user("go"),
        make_assistant("ok"),
    )
    merged = make_assistant(f"[PRIOR CONTEXT]\nrun\n\n[END OF PRIOR CONTEXT]\n\n{SUMMARY}", tool_calls=CALL)
    batch = add_timestamps(
        100, 1e-6, make_user("a\n\nb"), merged, make_result("[cut]"), make_user("go"), make_assistant("ok")
    )
    write_session(
        home,
        *add_timestamps(0, 5, *before, active=0, compacted=1),
        *batch,
        *add_timestamps(110, 5, make_user("go"), make_assistant("ok")),
    )
    turns = home.decode("hermes").sessions["s1"]
    assert (get_prompts(turns), get_responses(turns)) == (["a", "b", "go", "go"], ["run", "ok", "ok"])
    assert ([result.output for result in get_tool_results(turns)], get_event_details(turns, "compaction")) == (
        ["long output"],
        [SUMMARY],
    )


def test_undoing_a_copy_undoes_its_original(home):
    before = add_timestamps(0, 5, make_user("keep"), make_assistant("kept"), make_user("drop"), active=0, compacted=1)
    write_session(
        home,
        *before,
        *add_timestamps(100, 1e-6, make_user("keep"), make_assistant(SUMMARY), make_user("drop", active=0)),
    )
    assert get_prompts(home.decode("hermes").sessions["s1"]) == ["keep"]


@pytest.mark.parametrize(("start", "step"), [(0, 5), (100, 1e-6), (100, 0.02)])
def test_history_stored_twice(home, start, step):
    history = (
        make_user("a"),
        make_assistant("", tool_calls=CALL),
        make_result("x"),
        make_user("b"),
        make_assistant("done"),
    )
    write_session(home, *history, *add_timestamps(start, step, *history))
    turns = home.decode("hermes").sessions["s1"]
    assert (get_prompts(turns), len(get_tool_calls(turns)), len(get_tool_results(turns))) == (["a", "b"], 1, 1)


def test_old_release_writes_a_repeated_turn_in_one_burst(home):
    turn = make_user("go"), make_assistant("ok")
    write_session(home, *add_timestamps(0, 0.02, *turn), *add_timestamps(30, 0.02, *turn))
    assert get_prompts(home.decode("hermes").sessions["s1"]) == ["go", "go"]


def test_continuations_are_one_conversation(home):
    ended = {"end_reason": "compression", "ended_at": START_TIME + 50}
    write_session(
        home,
        make_user("a"),
        make_assistant("1"),
        make_user("go"),
        make_assistant("2"),
        cwd="/work/shop",
        input_tokens=7,
        **ended,
    )
    write_session(home, session_id="empty", parent_session_id="s1", started_at=START_TIME + 51, **ended)
    rows = add_timestamps(
        60,
        0.02,
        make_user("a"),
        make_assistant(SUMMARY),
        make_user("go"),
        make_assistant("2"),
        make_user("go"),
        make_assistant("3"),
    )
    write_session(home, *rows, session_id="s2", parent_session_id="empty", started_at=START_TIME + 52, input_tokens=9)
    write_session(
        home, make_user("task"), session_id="kid", parent_session_id="s2", source="subagent", started_at=START_TIME + 70
    )
    sessions = home.decode("hermes").sessions
    assert {session_id: get_prompts(turns) for session_id, turns in sessions.items()} == {
        "s1": ["a", "go", "go"],
        "kid": [],
    }
    assert sum(turn.usage.input for turn in sessions["s1"] if turn.usage) == 16
    assert (sessions["kid"][0].parent_session_id, sessions["kid"][0].cwd) == ("s1", "/work/shop")


@pytest.mark.parametrize(
    ("parent", "config"),
    [({}, {"_branched_from": "s1"}), ({"end_reason": "branched", "ended_at": START_TIME + 9}, {}), ({}, {})],
)
def test_branch_is_not_a_child(home, parent, config):
    write_session(
        home,
        make_user("go"),
        make_assistant("ok"),
        system_prompt="Hi\nCurrent working directory: /work/shop\n",
        **parent,
    )
    rows = *add_timestamps(10, 0.02, make_user("go"), make_assistant("ok")), *add_timestamps(20, 1, make_user("go"))
    write_session(home, *rows, session_id="s2", parent_session_id="s1", model_config=config, started_at=START_TIME + 10)
    turns = home.decode("hermes").sessions["s2"]
    assert [turn.inherited for turn in turns] == [True, True, False]
    assert [turns[0].origin_session_id, turns[0].parent_session_id, turns[0].cwd] == ["s1", None, "/work/shop"]


def test_rewritten_rows_and_updated_totals_are_not_duplicated(home, cli):
    path = write_session(
        home, make_user("a"), make_assistant("1"), make_user("b"), make_assistant("poor"), input_tokens=10
    )
    export_turns(cli)
    rewritten_rows = add_timestamps(
        100, 1, make_user("a"), make_assistant("1"), make_user("b"), make_assistant("better"), session_id="s1"
    )
    home.write_database(path, "DELETE FROM messages; UPDATE sessions SET input_tokens = 25", messages=rewritten_rows)
    turns = export_turns(cli)["s1"]
    assert (get_prompts(turns), get_responses(turns)) == (["a", "b"], ["1", "poor", "better"])
    assert [turn.usage.input for turn in turns if turn.usage] == [25]


def test_undo_updates_archive(home, cli):
    path = write_session(home, make_user("a"), make_user("b"))
    export_turns(cli)
    home.write_database(path, "UPDATE messages SET active = 0 WHERE content = 'b'")
    assert get_prompts(export_turns(cli)["s1"]) == ["a"]


def test_files_are_read_only_for_sessions_without_rows(home):
    write_session(home, make_user("database"))
    write_session(home, session_id="s2", cwd="/work/shop")
    for session_id in ("s1", "s2"):
        home.write_file(f".hermes/sessions/session_{session_id}.json", {"messages": [make_user("snapshot")]})
    home.write_file(".hermes/sessions/s3.jsonl", [{"role": "session_meta"}, make_user("transcript")])
    for name in ("sessions", "request_dump_s1"):
        home.write_file(f".hermes/sessions/{name}.json", {"messages": [make_user("no session")]})
    sessions = home.decode("hermes").sessions
    assert [get_prompts(sessions[session_id]) for session_id in sorted(sessions)] == [
        ["database"],
        ["snapshot"],
        ["transcript"],
    ]
    assert sessions["s2"][0].project_path == "/work/shop"


def test_background_review_inherits_the_conversation_that_it_reviews(home):
    review = make_user("Review the conversation above and update the skill library. Be brief.")
    home.write_file(
        ".hermes/sessions/session_s1.json",
        {"messages": [make_user("hi"), make_assistant("a"), review, make_assistant("b")]},
    )
    actual = [(turn.event or turn.text, turn.inherited) for turn in home.decode("hermes").sessions["s1"]]
    assert actual == [("hi", True), ("a", True), ("task", False), ("b", False)]


@pytest.mark.parametrize("snapshot", ["7", {"messages": None}])
def test_snapshot_without_messages_is_reported(home, snapshot):
    write_session(home, make_user("hi"))
    path = home.write_file(".hermes/sessions/session_s2.json", snapshot)
    result = home.decode("hermes")
    assert list(result.sessions) == ["s1"]
    assert [(diagnostic.path, diagnostic.is_data_loss) for diagnostic in result.diagnostics] == [(str(path), True)]


def test_corrupt_rows_and_cyclic_parents_do_not_affect_other_rows(home):
    ended = {"end_reason": "compression", "ended_at": START_TIME}
    write_session(
        home, make_assistant("fine", tool_calls="[{"), {"role": None, "content": "?"}, parent_session_id="s2", **ended
    )
    write_session(home, make_user("hi"), session_id="s2", parent_session_id="s1", **ended)
    turns = home.decode("hermes").sessions["s1"]
    assert (get_responses(turns), get_prompts(turns), len(get_event_details(turns, "unknown"))) == (["fine"], ["hi"], 2)


def test_task_stays_a_task_after_database_deletion(home, cli):
    messages = make_user("Audit the notes"), make_assistant("Nothing found")
    database = write_session(home, *messages, source="subagent", parent_session_id="s0")
    home.write_file(".hermes/sessions/session_s1.json", {"messages": messages})
    before = export_turns(cli)
    database.unlink()
    assert export_turns(cli) == before
    assert get_event_details(before["s1"], "task") == ["Audit the notes"]


@pytest.mark.parametrize("has_file", [True, False])
def test_persisted_output_is_read_from_the_spillover_directory(home, has_file):
    preview = "<persisted-output>\nToo large.\nFull output saved to: /root/.hermes/cache/spillover/c1.txt\nhead"
    write_session(home, make_assistant("", tool_calls=CALL), make_result(preview))
    if has_file:
        home.write_file(".hermes/cache/spillover/c1.txt", {"output": "head and tail"})
    [result] = get_tool_results(home.decode("hermes").turns)
    assert (result.output, "pruned" in result.details) == (("head and tail", False) if has_file else (preview, True))


def test_auxiliary_requests_are_added_to_the_totals(home):
    path = write_session(home, make_user("hi"), input_tokens=10)
    rows = [{"session_id": "s1", "task": task, "model": task or "main", "input_tokens": 10} for task in ("", "vision")]
    schema = "CREATE TABLE session_model_usage (session_id, task, model, input_tokens)"
    home.write_database(path, schema, session_model_usage=rows)
    turns = home.decode("hermes").turns
    assert [(turn.model, turn.usage.input) for turn in turns if turn.usage] == [(None, 10), ("vision", 10)]
