import struct

import pytest

from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.protobuf_writer import encode_message

STORE = ".local/state/warp-terminal"
SCHEMA = """CREATE TABLE agent_conversations (conversation_id, conversation_data, last_modified_at);
    CREATE TABLE agent_tasks (conversation_id, task_id, task, last_modified_at)"""


def make_prompt(text, message_id="prompt"):
    return {1: message_id, 2: {1: text, 2: {1: {1: "/work/app"}}}}


def make_task(task_id, *messages, parent_id=None, conversation_id="c1"):
    task = {1: task_id, 5: list(messages), **({3: {1: parent_id}} if parent_id else {})}
    return {"conversation_id": conversation_id, "task_id": task_id, "task": encode_message(task)}


def decode_tasks(home, *tasks, store=STORE, conversations=()):
    home.write_database(f"{store}/warp.sqlite", SCHEMA, agent_tasks=tasks, agent_conversations=conversations)
    return home.decode("warp")


@pytest.mark.parametrize(
    "store",
    [
        f"{STORE}/tui",
        "Library/Group Containers/2BBY89MBSN.dev.warp/Library/Application Support/dev.warp.Warp-Stable",
        "Library/Application Support/dev.warp.Warp-Preview",
        "AppData/Local/warp/Warp/data",
    ],
)
def test_store_is_found_on_each_platform(home, store):
    [turn] = decode_tasks(home, make_task("t1", make_prompt("Hi")), store=store).sessions["c1"]
    assert (turn.text, turn.project_path) == ("Hi", "/work/app")


def test_summarized_messages_replace_their_call(home):
    def make_summarization(task_id):
        return {4: {1: task_id, 19: {1: task_id, 7: {}}}}, {5: {1: task_id, 23: {1: "payload"}}}

    summary = {16: {1: {1: "So far"}}}
    result = decode_tasks(
        home,
        make_task("inner", make_prompt("One", "m1"), parent_id="outer"),
        make_task("outer", *make_summarization("inner"), make_prompt("Two", "m2"), summary, parent_id="root"),
        make_task("root", *make_summarization("outer"), make_prompt("Three", "m3")),
    )
    turns = result.turns
    assert (get_prompts(turns), get_event_details(turns, "compaction")) == (["One", "Two", "Three"], ["So far"])
    assert (get_tool_calls(turns), get_tool_results(turns)) == ([], [])


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({2: {5: {1: "ok"}}}, ("ok", False, {"exitCode": 0})),
        ({2: {1: "failed", 2: 3}}, ("failed", True, {"exitCode": 3})),
        ({2: {4: {1: "running"}}}, ("running", False, None)),
        ({14: {}}, ("", True, None)),
        ({5: {3: {1: {2: {1: "a.py", 2: "pass"}}}}}, ("# a.py\npass", False, None)),
        ({9: {1: {1: {1: "a.py"}}}}, ('{"success":{"matched_files":[{"file_path":"a.py"}]}}', False, None)),
    ],
)
def test_result_output_and_status(home, result, expected):
    task = make_task("t1", {4: {1: "k", 2: {1: "make"}}}, {5: {1: "k", **result}})
    [stored_result] = get_tool_results(decode_tasks(home, task).turns)
    assert (stored_result.output, stored_result.is_error, stored_result.details) == expected


@pytest.mark.parametrize(("outcome", "expected"), [({1: {}}, ["a.py", "b.py"]), ({2: {1: "No match"}}, [])])
def test_only_successful_diffs_modify_files(home, outcome, expected):
    call = {4: {1: "k", 6: {2: {1: "a.py", 2: "x", 3: "y"}, 3: {1: "b.py"}}}}
    [turn] = decode_tasks(home, make_task("t1", call, {5: {1: "k", 6: outcome}})).turns
    assert turn.files_touched == expected


def test_mcp_arguments_and_undeclared_fields_are_kept(home):
    arguments = {1: [{1: "city", 2: {3: "Brest"}}, {1: "days", 2: b"\x11" + struct.pack("<d", 3)}]}
    calls = {4: {1: "a", 12: {1: "tides", 2: arguments}}}, {4: {1: "b", 90: {1: "new tool"}}, 91: "new field"}
    [turn] = decode_tasks(home, make_task("t1", *calls)).turns
    assert [(call.name, call.input) for call in turn.tool_calls] == [
        ("call_mcp_tool", {"name": "tides", "args": {"city": "Brest", "days": 3}}),
        ("tool_90", {"1": "new tool"}),
    ]
    assert turn.metadata == {"91": "new field"}


def test_request_charges_become_usage(home):
    usage = {1: {1: 1000, 2: 20, 3: 900}, 2: b"\x0d" + struct.pack("<f", 2.5)}
    charges = {13: "r1", 30: {2: {1: {1: "agent", 2: {1: {1: "gpt-5", 2: usage}}}}}}
    [turn] = decode_tasks(home, make_task("t1", {13: "r1", 3: {1: "Yes"}}, charges)).turns
    assert (turn.usage.input, turn.usage.output, turn.usage.cache_read, turn.usage.cost) == (100, 20, 900, 0.025)


def test_scheduled_query_is_not_a_prompt(home):
    turns = decode_tasks(home, make_task("t1", {2: {1: "Nightly check", 6: {5: {}}}}, {3: {1: "Fine"}})).turns
    assert (get_prompts(turns), get_event_details(turns, "notice")) == ([], ["Nightly check"])


def test_fork_inherits_the_messages_of_its_origin(home):
    conversations = [
        {"conversation_id": "c1", "conversation_data": {"server_conversation_token": "first"}},
        {"conversation_id": "c2", "conversation_data": {"forked_from_server_conversation_token": "first"}},
    ]
    fork = make_task("t2", make_prompt("One", "m1"), make_prompt("Two", "m2"), conversation_id="c2")
    result = decode_tasks(home, make_task("t1", make_prompt("One", "m1")), fork, conversations=conversations)
    assert [(turn.origin_session_id, turn.inherited) for turn in result.sessions["c2"]] == [("c1", True), ("c1", False)]


def test_corrupt_task_does_not_affect_the_others(home):
    corrupt_task = make_task("t2") | {"task": b"\x2a\x7fshort"}
    result = decode_tasks(home, make_task("t1", {3: {1: "Yes"}}), corrupt_task)
    assert (get_responses(result.turns), len(result.diagnostics)) == (["Yes"], 1)
