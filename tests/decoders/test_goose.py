import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

SESSIONS = ".local/share/goose/sessions"
START_TIME = 1_790_000_000  # 2026-09-21 14:13:20
NATIVE_ID, SESSION_ID = "20260921_1", "20260921_1-141320"
SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (id, name, session_type, working_dir, created_at, updated_at,
    accumulated_input_tokens);
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role, content_json,
    created_timestamp, metadata_json);
"""
MODEL = {"inference": {"provider": "acme", "requestedModel": "m-1"}}


def make_message(role, second, *blocks, **metadata):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"role": role, "created_timestamp": START_TIME + second, "content_json": content, "metadata_json": metadata}


def make_request(call_id, name="shell", **arguments):
    return {"type": "toolRequest", "id": call_id, "toolCall": {"value": {"name": name, "arguments": arguments}}}


def make_response(call_id, text, **value):
    value = {"content": [{"type": "text", "text": text}], **value}
    return {"type": "toolResponse", "id": call_id, "toolResult": {"status": "success", "value": value}}


def write_session(home, *messages, session_id=NATIVE_ID, directory=SESSIONS, **columns):
    times = {"created_at": "2026-09-21 14:13:20", "updated_at": "2026-09-21 15:00:00"}
    session = {"id": session_id, "session_type": "user", "working_dir": "/work/shop", **times, **columns}
    rows = [{"message_id": f"m{number}", "session_id": session_id, **row} for number, row in enumerate(messages)]
    return home.write_database(f"{directory}/sessions.db", SCHEMA, sessions=[session], messages=rows)


def make_legacy_message(text):
    return {"role": "user", "created": START_TIME, "content": [{"type": "text", "text": text}]}


@pytest.mark.parametrize(
    ("directory", "variable"),
    [
        ("AppData/Roaming/Block/goose/data/sessions", "UNUSED"),
        ("moved/Block/goose/data/sessions", "APPDATA"),
        ("moved/goose/sessions", "XDG_DATA_HOME"),
        ("moved/data/sessions", "GOOSE_PATH_ROOT"),
    ],
)
def test_store_locations(home, monkeypatch, directory, variable):
    write_session(home, make_message("user", 0, "hello"), directory=directory)
    monkeypatch.setenv(variable, str(home.path / "moved"))
    assert get_prompts(home.decode("goose").sessions[SESSION_ID]) == ["hello"]


@pytest.mark.parametrize("root", ["old", "old/sessions.db"])
def test_root_accepts_directory_or_file(home, root):
    write_session(home, make_message("user", 0, "hello"), directory="old")
    assert get_prompts(home.decode("goose", roots=[home.path / root]).sessions[SESSION_ID]) == ["hello"]


def test_two_stores_with_one_id_stay_two_sessions(home, cli, monkeypatch):
    write_session(home, make_message("user", 0, "here"))
    write_session(
        home, make_message("user", 9, "there"), directory="moved/data/sessions", created_at="2026-09-21 14:13:29"
    )
    monkeypatch.setenv("GOOSE_PATH_ROOT", str(home.path / "moved"))
    sessions = export_turns(cli)
    assert (get_prompts(sessions.pop(SESSION_ID)), [get_prompts(turns) for turns in sessions.values()]) == (
        ["here"],
        [["there"]],
    )
    assert cli.run("sessions", "--json").json["results"][0]["resumeCommand"].endswith(f" {NATIVE_ID}")


def test_parallel_calls_share_response_and_reasoning(home):
    reasoning = {"type": "thinking", "thinking": "two things"}
    write_session(
        home,
        make_message(
            "assistant", 1, reasoning, make_request("a"), **MODEL, usage={"inputTokens": 30, "cacheReadTokens": 10}
        ),
        make_message("user", 1, make_response("a", "A")),
        make_message("assistant", 1, reasoning, make_request("b"), **MODEL),
        make_message("user", 1, make_response("b", "B", isError=True)),
    )
    [turn] = home.decode("goose").sessions[SESSION_ID]
    assert (turn.reasoning, turn.usage.input) == ("two things", 20)
    assert [(result.output, result.is_error) for result in turn.tool_results] == [("A", False), ("B", True)]


def test_result_stored_before_its_call(home):
    write_session(
        home, make_message("user", 1, make_response("a", "A")), make_message("assistant", 2, make_request("a"))
    )
    [turn] = home.decode("goose").sessions[SESSION_ID]
    assert (turn.tool_results[0].name, turn.tool_results[0].output) == ("shell", "A")


def test_call_that_did_not_parse_and_editor_kinds(home):
    broken = {"type": "toolRequest", "id": "a", "toolCall": {"status": "error", "error": "bad JSON"}}
    editor = (
        make_request(verb, "developer__text_editor", command=verb, path=f"{verb}.py") for verb in ("view", "write")
    )
    write_session(home, make_message("assistant", 1, broken, *editor))
    [turn] = home.decode("goose").sessions[SESSION_ID]
    assert ([call.kind for call in turn.tool_calls], turn.files_touched) == (
        ["other", "read", "edit"],
        ["write.py"],
    )
    assert turn.tool_calls[0].input["error"] == "bad JSON"


def test_visibility_decides_what_was_typed(home):
    model_only_block = {"type": "text", "text": "open file: a.py", "annotations": {"audience": ["assistant"]}}
    write_session(
        home,
        make_message("user", 0, "/etc/hosts is wrong", model_only_block, agentVisible=False),
        make_message("assistant", 1, "It is.", agentVisible=False),
        make_message("user", 2, "So far", userVisible=False),
        make_message("assistant", 2, "Your context was compacted.", userVisible=False),
        make_message("user", 2, "/etc/hosts is wrong", userVisible=False),
        make_message("user", 3, "/prompts", agentVisible=False),
        make_message("assistant", 3, "No prompts available", agentVisible=False),
        make_message("assistant", 4, "Ran into this error: timeout"),
        make_message("assistant", 5, empty := "The model returned an empty response. Please resend your message."),
    )
    turns = home.decode("goose").sessions[SESSION_ID]
    assert (get_prompts(turns), get_responses(turns)) == (["/etc/hosts is wrong", "/prompts"], ["It is."])
    assert (turns[0].detail, get_event_details(turns, "compaction")) == ("open file: a.py", ["So far"])
    assert get_event_details(turns, "error") == ["Ran into this error: timeout", empty]


def test_fork_inherits_and_is_not_a_child(home):
    shared = make_message("user", 0, "hi"), make_message("assistant", 1, "hello", **MODEL, usage={"inputTokens": 5})
    write_session(home, *shared)
    write_session(
        home, *shared, make_message("user", 99, "own"), session_id=f"{NATIVE_ID}2", created_at="2026-09-21 14:14:00"
    )
    turns = home.decode("goose").sessions[f"{NATIVE_ID}2-141400"]
    assert [(turn.inherited, turn.usage) for turn in turns] == [(True, None), (True, None), (False, None)]
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == (SESSION_ID, None)


def test_child_is_linked_by_its_parents_result_and_never_has_a_prompt(home):
    link = make_response("a", "done", _meta={"subagent_session_id": "child"})
    write_session(home, make_message("assistant", 1, make_request("a", "delegate")), make_message("user", 2, link))
    for session_id in ("child", "orphan"):
        write_session(
            home,
            make_message("user", 1, "task"),
            make_message("assistant", 2, "done"),
            session_id=session_id,
            session_type="sub_agent",
        )
    sessions = home.decode("goose").sessions
    assert [
        (sessions[session_id][0].parent_session_id, sessions[session_id][0].event) for session_id in ("child", "orphan")
    ] == [
        (SESSION_ID, "task"),
        (None, "task"),
    ]


def test_totals_are_not_counted_again_after_resume(home, cli):
    path = write_session(home, make_message("assistant", 1, "old"), accumulated_input_tokens=100)
    export_turns(cli)
    later = {"session_id": NATIVE_ID, **make_message("assistant", 5, "new", **MODEL, usage={"inputTokens": 30})}
    home.write_database(path, "UPDATE sessions SET accumulated_input_tokens = 150", messages=[later])
    assert [turn.usage.input for turn in export_turns(cli)[SESSION_ID] if turn.usage] == [30, 120]


def test_response_that_is_in_the_totals_before_it_is_stored_counts_once(home, cli):
    path = write_session(home, make_message("assistant", 1, "old"), accumulated_input_tokens=130)
    ledger = [
        {"session_id": NATIVE_ID, "input_tokens": 100, "cost_source": "carried_forward"},
        {"session_id": NATIVE_ID, "input_tokens": 30, "cost_source": "estimated"},
    ]
    home.write_database(path, "CREATE TABLE usage_ledger (session_id, input_tokens, cost_source)", usage_ledger=ledger)
    assert [turn.usage.input for turn in export_turns(cli)[SESSION_ID] if turn.usage] == [130]
    later = {"session_id": NATIVE_ID, **make_message("assistant", 5, "new", **MODEL, usage={"inputTokens": 30})}
    home.write_database(path, "", messages=[later])
    assert sorted(turn.usage.input for turn in export_turns(cli)[SESSION_ID] if turn.usage) == [30, 100]


def test_database_overrides_file_unless_import_failed(home):
    for session_id in ("imported", "failed"):
        home.write_file(
            f"{SESSIONS}/{session_id}.jsonl", [{"description": "Old"}, make_legacy_message("from the file")]
        )
    write_session(home, make_message("user", 0, "from the database"), session_id="imported")
    write_session(home, session_id="failed")
    assert {session_id: get_prompts(turns) for session_id, turns in home.decode("goose").sessions.items()} == {
        "imported": ["from the database"],
        "failed": ["from the file"],
    }


def test_import_does_not_duplicate_archived_file(home, cli):
    session_id = "20250101_120000"
    home.write_file(f"{SESSIONS}/{session_id}.jsonl", [{"working_dir": "/work/shop"}, make_legacy_message("hello")])
    export_turns(cli)
    write_session(home, make_message("user", 0, "hello"), make_message("user", 5, "more"), session_id=session_id)
    assert get_prompts(export_turns(cli)[session_id]) == ["hello", "more"]


def test_untagged_files_of_the_first_releases(home):
    blocks = (
        ("user", {"text": "list it"}),
        ("assistant", {"tool_name": "DeveloperSystem__bash", "arguments": {"command": "ls"}}),
        ("user", {"id": "c1", "tool_result": '[{"Text": {"text": "a.py"}}]'}),
    )
    home.write_file(
        ".config/goose/sessions/Ab.jsonl", [{"role": r, "created": START_TIME, "content": [b]} for r, b in blocks]
    )
    turns = home.decode("goose").sessions["Ab"]
    assert (get_prompts(turns), get_tool_calls(turns)[0].summary, get_tool_results(turns)[0].output) == (
        ["list it"],
        "ls",
        "a.py",
    )
    assert get_tool_results(turns)[0].call_id == get_tool_calls(turns)[0].id


def test_corrupt_records_do_not_affect_other_content(home):
    truncated = make_message("user", 0) | {"content_json": "[{"}
    write_session(home, truncated, make_message("assistant", 1, 7, {"type": "toolResponse", "id": "x"}, "fine"))
    turns = home.decode("goose").sessions[SESSION_ID]
    assert (get_responses(turns), len(get_event_details(turns, "unknown"))) == (["fine"], 3)


def test_embedded_files_and_harness_requests_are_not_typed_text(home):
    embedded = "--- Resource: file:///work/shop/a.py#L1:2 ---\nx\n---\n", "\n\n# /work/shop/b.py\n```\ny\n```"
    reminder = make_message("user", 1, "You MUST call the `final_output` tool NOW with it.")
    write_session(home, make_message("user", 0, "Compare", *embedded), reminder)
    turns = home.decode("goose").sessions[SESSION_ID]
    assert (get_prompts(turns), turns[0].context_files) == (["Compare"], ["a.py", "b.py"])
    assert (turns[0].detail, turns[1].event) == ("\n".join(embedded), "context")


def test_prompt_that_a_compaction_copies_counts_once(home):
    continuation = "Your context was compacted.\nContinue calling tools as necessary to finish."
    hidden = (
        make_message("user", 1, "So far", userVisible=False),
        make_message("assistant", 1, continuation, userVisible=False),
    )
    write_session(
        home, make_message("user", 0, "go"), *hidden, make_message("user", 1, "go"), make_message("user", 9, "go")
    )
    assert get_prompts(home.decode("goose").sessions[SESSION_ID]) == ["go", "go"]


def test_goal_command_output_is_a_notice(home):
    write_session(
        home, make_message("user", 0, "/goal ship"), make_message("assistant", 0, "Goal set.", agentVisible=False)
    )
    assert get_event_details(home.decode("goose").sessions[SESSION_ID], "notice") == ["Goal set."]


def test_scheduled_recipe_is_a_task(home):
    write_session(
        home,
        make_message("user", 0, "Check the queue"),
        make_message("assistant", 1, "Empty"),
        session_type="scheduled",
    )
    assert get_event_details(home.decode("goose").sessions[SESSION_ID], "task") == ["Check the queue"]


def test_ledger_rows_of_deleted_messages_are_counted(home):
    path = write_session(home, make_message("assistant", 1, "kept", **MODEL, usage={"inputTokens": 30}))
    ledger = [{"session_id": NATIVE_ID, "input_tokens": count} for count in (50, 30)]
    home.write_database(path, "CREATE TABLE usage_ledger (session_id, input_tokens)", usage_ledger=ledger)
    assert [turn.usage.input for turn in home.decode("goose").turns if turn.usage] == [30, 50]
