import json

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_prompts, get_responses, get_tool_calls, get_tool_results

STORE = ".gemini/antigravity-cli"
START_MS = 1785834000000


def make_step(index, kind, content=None, source="MODEL", **fields):
    return {
        "step_index": index,
        "source": source,
        "type": kind,
        "created_at": "2026-08-04T09:00:00Z",
        "content": content,
        **fields,
    }


def make_prompt(index, text, **fields):
    return make_step(
        index,
        "USER_INPUT",
        f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>",
        "USER_EXPLICIT",
        **fields,
    )


def make_tool_step(index, *names, **arguments):
    return make_step(index, "PLANNER_RESPONSE", tool_calls=[{"name": name, "args": arguments} for name in names])


def write_transcript(home, *steps, session_id="c1", store=STORE, name="transcript_full.jsonl"):
    return home.write_file(f"{store}/brain/{session_id}/.system_generated/logs/{name}", list(steps))


def decode_records(home, *steps, **location):
    write_transcript(home, *steps, **location)
    return home.decode("antigravity").sessions["c1"]


def export_records(cli, home, *steps, **location):
    write_transcript(home, *steps, **location)
    return export_turns(cli)["c1"]


@pytest.mark.parametrize(
    "store", [STORE, ".gemini/antigravity", ".gemini/antigravity-ide", "snap/antigravity/5/.gemini/antigravity"]
)
def test_store_is_found_in_each_location(home, store):
    assert get_prompts(decode_records(home, make_prompt(0, "a </USER_REQUEST> b"), store=store)) == [
        "a </USER_REQUEST> b"
    ]


def test_plan_comments_are_a_prompt_and_approval_is_a_command(home):
    plan, request = "Comments on artifact URI: file:///plan.md\n\n", "\n<USER_REQUEST>\n{}\n</USER_REQUEST>"
    comments = 'Selection:\n>Use UTC\n\nComment: "Say "why""\n\nSelection:\n>Ship\n\nComment: "Not\nyet"\n'
    inputs = (
        plan + comments + request.format("Redo it"),
        f"{plan}The user has approved this document.\n" + request.format(""),
    )
    turns = decode_records(
        home, *(make_step(index, "USER_INPUT", text, "USER_EXPLICIT") for index, text in enumerate(inputs))
    )
    assert [(turn.event, turn.text) for turn in turns] == [
        (None, 'Say "why"\n\nNot\nyet\n\nRedo it'),
        ("command", ""),
    ]


@pytest.mark.parametrize("ancestor_index", range(6))
def test_root_accepts_file_or_any_ancestor_directory(home, ancestor_index):
    path = write_transcript(home, make_prompt(0, "hi"), store="copy")
    assert list(home.decode("antigravity", roots=[[path, *path.parents][ancestor_index]]).sessions) == ["c1"]


def test_steps_are_sorted_until_indexes_restart(home):
    first, rewritten = (make_step(7, "PLANNER_RESPONSE", text) for text in ("Hel", "Hello"))
    turns = decode_records(
        home, first, make_prompt(4, "one"), rewritten, make_prompt(4, "two", created_at="2026-08-04T10:00:00Z")
    )
    assert [turn.text for turn in turns] == ["one", "Hello", "two"]


def test_results_skip_unanswered_earlier_calls(home):
    tool_calls = make_tool_step(0, "run_command"), make_tool_step(1, "view_file", "run_command")
    turns = decode_records(home, *tool_calls, make_step(2, "RUN_COMMAND", "The command failed with exit code: 2"))
    [result] = get_tool_results(turns)
    assert (result.call_id, result.is_error, get_responses(turns)) == (get_tool_calls(turns)[2].id, True, [])


def test_full_transcript_replaces_archived_short_transcript(cli, home):
    truncated = make_step(1, "VIEW_FILE", "a<truncated 1 bytes>c", truncated_fields=["content"])
    turns = export_records(
        cli, home, make_tool_step(0, "view_file", AbsolutePath='"/a.py"'), truncated, name="transcript.jsonl"
    )
    assert (get_tool_calls(turns)[0].summary, get_tool_results(turns)[0].details) == ("/a.py", {"pruned": True})
    turns = export_records(
        cli, home, make_tool_step(0, "view_file", AbsolutePath="/a.py"), make_step(1, "VIEW_FILE", "abc")
    )
    assert [result.output for result in get_tool_results(turns)] == ["abc"]


def test_background_command_log_is_added_on_reexport(cli, home):
    steps = make_tool_step(0, "run_command"), make_step(1, "RUN_COMMAND", "Started", status="RUNNING")
    export_records(cli, home, *steps)
    home.write_file(f"{STORE}/brain/c1/.system_generated/tasks/task-1.log", "built")
    assert get_tool_results(export_turns(cli)["c1"])[0].output == "Started\nbuilt"


LOG = {f"{STORE}/log/cli-1.log": "Conversation using project ID: p1\nCreated conversation c1\n"}


def make_history(**entry):
    return {f"{STORE}/history.jsonl": [{"display": "hi", "timestamp": START_MS, "workspace": "/app", **entry}]}


@pytest.mark.parametrize(
    ("files", "cwd"),
    [
        (make_history(display="later", conversationId="c1"), "/app"),
        (make_history(), "/app"),
        (make_history(timestamp=START_MS + 3_600_000), None),
        (make_history(workspace=f"/home/a/{STORE}/scratch"), None),
        ({f"{STORE}/cache/last_conversations.json": {"/app": "c1"}}, "/app"),
        (LOG | {".gemini/config/projects/p1.json": {"name": "/app"}}, "/app"),
        (LOG | {".gemini/config/projects/p1.json": {"name": "CLI Project"}}, None),
    ],
)
def test_working_directory_is_resolved(home, files, cwd):
    for name, content in files.items():
        home.write_file(name, content)
    assert decode_records(home, make_prompt(0, "hi"), make_tool_step(1, "run_command", Cwd="/guess"))[0].cwd == cwd


@pytest.mark.parametrize("kind", ["INVOKE_SUBAGENT", "GENERIC"])
def test_child_is_linked_by_parent_result(home, kind):
    created = json.dumps({"conversationId": "kid", "workspaceUris": ["file:///app"]}, indent=2)
    invoked = make_tool_step(0, "invoke_subagent", Subagents=[{"Role": "Scout"}])
    write_transcript(home, invoked, make_step(1, kind, f"Created the following subagents:\n{created}"))
    write_transcript(home, make_prompt(0, "look"), session_id="kid")
    [task] = home.decode("antigravity").sessions["kid"]
    assert (task.event, task.parent_session_id, task.title, task.cwd) == ("task", "c1", "Scout", "/app")


def test_conversations_without_transcript_are_counted(home):
    for name in ("c1.db", "c2.db", "c3.pb"):
        home.write_file(f"{STORE}/conversations/{name}", b"\0")
    write_transcript(home, make_prompt(0, "hi"))
    [diagnostic] = home.decode("antigravity").diagnostics
    assert (diagnostic.code, diagnostic.message.split()[0]) == ("unsupported-store", "2")


@pytest.mark.parametrize(
    "outcome",
    [
        make_step(2, "ERROR_MESSAGE", "Bad path", "SYSTEM", error="There was a problem parsing the tool call."),
        make_step(2, "CODE_ACTION", "Bad path", status="CANCELED"),
    ],
)
def test_invalid_or_cancelled_edit_fails_and_modifies_no_files(home, outcome):
    _, reply = decode_records(
        home, make_prompt(0, "hi"), make_tool_step(1, "write_to_file", TargetFile="/app/a.py"), outcome
    )
    assert [(result.output, result.is_error) for result in reply.tool_results] == [("Bad path", True)]
    assert reply.files_touched == []


@pytest.mark.parametrize("is_short_first", [True, False])
def test_truncated_text_in_short_transcript_does_not_duplicate_turns(cli, home, is_short_first):
    full_texts = ["Compare the first tide table with the last", "The first has Brest and the last has Dover"]
    short_texts = ["Compare the\n<truncated 22 bytes>\nthe last", "The first has\n<truncated 20 bytes>\nhas Dover"]
    transcripts = [
        ("transcript_full.jsonl", full_texts, {}),
        ("transcript.jsonl", short_texts, {"truncated_fields": ["content"]}),
    ]
    for name, (prompt, response), fields in transcripts[:: -1 if is_short_first else 1]:
        steps = make_prompt(0, prompt, **fields), make_step(1, "PLANNER_RESPONSE", response, **fields)
        path = write_transcript(home, *steps, name=name)
        turns = export_turns(cli)["c1"]
        path.unlink()
    assert [turn.text for turn in turns] == full_texts
