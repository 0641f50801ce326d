import pytest

from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

DIRECTORY = ".openhands/conversations/0a1b2c3d000040008000000000000001"
SESSION_ID = "0a1b2c3d-0000-4000-8000-000000000001"


def make_message(source, text, **fields):
    return {"kind": "MessageEvent", "source": source, "llm_message": {"content": [{"text": text}]}, **fields}


def make_action(call_id, name, response_id="r1", **arguments):
    return {
        "kind": "ActionEvent",
        "tool_call_id": call_id,
        "tool_name": name,
        "action": arguments,
        "llm_response_id": response_id,
    }


def make_metrics(*response_ids, **fields):
    usages = [
        {"response_id": name, "prompt_tokens": 100, "cache_read_tokens": 60, "completion_tokens": 5}
        for name in response_ids
    ]
    return {"token_usages": usages, **fields}


def write_conversation(home, *events, directory=DIRECTORY, first_number=0, **state):
    for index, event in enumerate(events):
        home.write_file(f"{directory}/events/event-{first_number + index:05}-e{index}.json", event)
    if state:
        home.write_file(f"{directory}/base_state.json", state)


@pytest.mark.parametrize(
    ("variable", "suffix"), [("OPENHANDS_PERSISTENCE_DIR", "/conversations"), ("OPENHANDS_CONVERSATIONS_DIR", "")]
)
def test_environment_variables_relocate_store(home, monkeypatch, variable, suffix):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    write_conversation(home, make_message("user", "Hi"), directory=f"moved{suffix}/c1")
    assert get_prompts(home.decode("openhands").sessions["c1"]) == ["Hi"]


def test_events_are_ordered_by_number_and_need_no_state_file(home):
    write_conversation(home, make_message("user", "One"), make_message("user", "Two"), first_number=99_999)
    assert get_prompts(home.decode("openhands").sessions[SESSION_ID]) == ["One", "Two"]


def test_corrupt_event_does_not_affect_the_others(home):
    write_conversation(home, make_message("user", "One"), '{"kind": ', make_message("user", "Two"))
    result = home.decode("openhands")
    assert (get_prompts(result.turns), [diagnostic.code for diagnostic in result.diagnostics]) == (
        ["One", "Two"],
        ["corrupt-data"],
    )


def test_harness_messages_and_file_context_are_not_typed_text(home):
    reminder = "Your last response did not include a function call or a message. Please use a tool."
    file_context = "Starting this session with file context.\n\nFile path: task.md\n\nFile contents:\nFix it"
    skill = make_message("user", "Use git", extended_content=[{"text": "Skill text"}])
    write_conversation(
        home,
        make_message("user", file_context),
        make_message("user", reminder),
        make_message("environment", "Hook"),
        skill,
    )
    turns = home.decode("openhands").turns
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Use git"], [reminder, "Hook"])
    assert (turns[0].context_files, turns[0].detail, turns[-1].detail) == (["task.md"], file_context, "Skill text")


def test_parallel_calls_share_a_turn_and_only_successful_edits_modify_files(home):
    write_conversation(
        home,
        make_action("c1", "file_editor", command="view", path="a.py"),
        make_action("c2", "file_editor", command="create", path="b.py"),
        make_action("c3", "file_editor", command="create", path="c.py"),
        {"kind": "UserRejectObservation", "tool_call_id": "c3", "rejection_reason": "Not that"},
        make_action("c4", "finish", "r2", message="Done"),
    )
    first, _ = turns = home.decode("openhands").turns
    assert ([call.kind for call in first.tool_calls], first.files_touched) == (["read", "edit", "edit"], ["b.py"])
    assert (get_tool_results(turns)[0].is_error, get_responses(turns), len(get_tool_calls(turns))) == (
        True,
        ["Done"],
        4,
    )


@pytest.mark.parametrize(("state", "expected"), [({"leaf_event_id": "e1"}, ["One", "Two"]), ({}, ["One", "Three"])])
def test_active_branch_follows_the_stored_leaf(home, state, expected):
    prompts = make_message("user", "One"), make_message("user", "Two"), make_message("user", "Three", parent_id="e0")
    write_conversation(home, *prompts, **state)
    turns = home.decode("openhands").turns
    assert (get_prompts(turns), len(turns)) == (expected, 3)


def test_each_request_is_counted_once_and_child_usage_stays_with_the_child(home):
    metrics = {
        "agent": make_metrics("same", "same", "title", costs=[{"cost": 1}, {"cost": 2}, {"cost": 4}]),
        "condenser": make_metrics("summary"),
        "task:1": make_metrics("child"),
    }
    response = make_message("agent", "Yes", llm_response_id="same")
    compaction = {"kind": "Condensation", "summary": "So far", "llm_response_id": "summary"}
    write_conversation(
        home,
        response,
        response,
        compaction,
        stats={"usage_to_metrics": metrics},
        workspace={"working_dir": "/work/app"},
    )
    write_conversation(home, make_message("user", "Audit"), directory=f"{DIRECTORY}/subagents/child")
    sessions = home.decode("openhands").sessions
    assert [(turn.usage.input, turn.usage.cost or 0) for turn in sessions[SESSION_ID]] == [
        (40, 1),
        (40, 2),
        (40, 0),
        (40, 4),
    ]
    [task] = sessions["child"]
    assert (task.event, task.parent_session_id, task.cwd) == ("task", SESSION_ID, "/work/app")


@pytest.mark.parametrize(
    "error",
    [
        "Function 'run' not found in available tools: ['terminal']",
        "Missing required parameters for function 'terminal': {'command'}",
        "Parameter 'timeout' is expected to be an integer.",
        "Parameter 'x' is not allowed for function 'terminal'. Allowed parameters: {'command'}",
    ],
)
def test_malformed_call_error_is_not_a_prompt(home, error):
    write_conversation(home, make_message("user", error), make_message("user", f"{error}\nWhy?"))
    turns = home.decode("openhands").turns
    assert (get_event_details(turns, "error"), get_prompts(turns)) == ([error], [f"{error}\nWhy?"])


def test_fork_inherits_the_events_of_the_conversation_that_has_their_usage(home):
    events = [
        make_message("user", "One"),
        make_message("agent", "Two", llm_response_id="r1"),
        make_message("user", "Three"),
    ]
    for name, event_count in (("fork", 3), ("origin", 2)):
        for index, event in enumerate(events[:event_count]):
            home.write_file(f".openhands/conversations/{name}/events/event-{index:05}-{index:036}.json", event)
    state = {"stats": {"usage_to_metrics": {"agent": make_metrics("r1")}}}
    home.write_file(".openhands/conversations/origin/base_state.json", state)
    sessions = home.decode("openhands").sessions
    assert [bool(turn.inherited) for turn in sessions["origin"]] == [False, False]
    assert [bool(turn.inherited) for turn in sessions["fork"]] == [True, True, False]
