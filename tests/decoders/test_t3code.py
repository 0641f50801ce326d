import pytest

from tests.decoders.codex_records import (
    THREAD_ID,
    format_rollout,
    get_rollout_path,
    make_prompt_event,
    make_session_meta,
)
from tests.decoders.support import get_event_details, get_prompts, get_tool_calls, get_tool_results
from tests.support import get_responses

V1_SCHEMA = """
CREATE TABLE projection_projects (project_id, workspace_root, deleted_at);
CREATE TABLE projection_threads (thread_id, project_id, title, worktree_path, model, deleted_at);
CREATE TABLE projection_thread_messages (message_id, thread_id, role, text, created_at, attachments_json);
CREATE TABLE projection_thread_activities (activity_id, thread_id, turn_id, kind, payload_json, created_at);
CREATE TABLE provider_session_runtime (thread_id, provider_name, resume_cursor_json);
INSERT INTO projection_projects VALUES ('p', '/work/atlas', NULL), ('gone', '/work/old', '2026-01-01');
"""
V2_SCHEMA = """
CREATE TABLE orchestration_v2_projection_threads (thread_id, project_id, title, deleted_at, payload_json);
CREATE TABLE orchestration_v2_projection_runs (run_id, thread_id, provider_thread_id, status);
CREATE TABLE orchestration_v2_projection_turn_items (turn_item_id, thread_id, run_id, ordinal, payload_json);
CREATE TABLE orchestration_v2_projection_provider_threads (provider_thread_id, thread_id, payload_json);
"""
STATE_PATH = ".t3/userdata/state.sqlite"


def make_thread(id="t", **columns):
    return {"thread_id": id, "project_id": "p", **columns}


def make_message(text, second=0, thread="t", **columns):
    timestamp = f"2026-05-04T09:00:{second:02}.000Z"
    return {"message_id": text, "thread_id": thread, "role": "user", "text": text, "created_at": timestamp, **columns}


def make_activity(kind, second, **payload):
    timestamp = f"2026-05-04T09:00:{second:02}.000Z"
    return {
        "activity_id": f"a{second}",
        "thread_id": "t",
        "kind": kind,
        "payload_json": payload,
        "created_at": timestamp,
    }


def make_item(text, ordinal, run=None, thread="t", **fields):
    payload = {"type": "user_message", "messageId": text, "text": text, "createdBy": "user", **fields}
    return {"turn_item_id": text, "thread_id": thread, "run_id": run, "ordinal": ordinal, "payload_json": payload}


def write_v1_store(home, messages, name=STATE_PATH, threads=None, **rows):
    home.write_database(
        name, V1_SCHEMA, projection_threads=threads or [make_thread()], projection_thread_messages=messages, **rows
    )


def write_v2_store(home, items, threads=None, **tables):
    tables |= {"threads": threads or [make_thread()], "turn_items": items}
    rows = {f"orchestration_v2_projection_{name}": rows for name, rows in tables.items()}
    home.write_database(".t3/userdata/statev2.sqlite", V1_SCHEMA + V2_SCHEMA, **rows)


@pytest.mark.parametrize("name", [STATE_PATH, ".t3/dev/state.sqlite", "moved/userdata/state.sqlite"])
def test_store_locations(home, monkeypatch, name):
    monkeypatch.setenv("T3CODE_HOME", str(home.path / "moved"))
    write_v1_store(home, [make_message("Hello")], name)
    write_v1_store(home, [make_message("Stale")], ".t3/userdata/statev2.sqlite.stale")
    assert get_prompts(home.decode("t3code").sessions["t"]) == ["Hello"]


@pytest.mark.parametrize("root", ["kept", "kept/userdata", "kept/userdata/state.sqlite"])
def test_root_accepts_directory_or_file(home, root):
    write_v1_store(home, [make_message("Hello")], "kept/userdata/state.sqlite")
    assert list(home.decode("t3code", roots=[home.path / root]).sessions) == ["t"]


def test_deleted_threads_and_projects_are_excluded(home):
    threads = [
        make_thread(title="New thread"),
        make_thread("u", deleted_at="2026-05-05"),
        make_thread("v", project_id="gone"),
    ]
    write_v1_store(home, [make_message("Hello", thread=id) for id in "tuv"], threads=threads)
    assert {id: turns[0].title for id, turns in home.decode("t3code").sessions.items()} == {"t": None}


def test_worktree_joins_its_project(home):
    write_v1_store(
        home, [make_message("Hello")], threads=[make_thread(worktree_path="/home/ada/.t3/worktrees/atlas/x")]
    )
    [turn] = home.decode("t3code").sessions["t"]
    assert (turn.project_path, turn.cwd) == ("/work/atlas", "/home/ada/.t3/worktrees/atlas/x")


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("Fix\n\n<terminal_context>\nx\n</terminal_context>\n\n<element_context>\ny\n</element_context>", ["Fix"]),
        ('Fix\n\n<review_comment filePath="a.py">\nToo long\n</review_comment>', ["Fix\n\nToo long"]),
        ("<review_comment>\nUse\n```\nx\n```\n````diff\n+```\n````\n</review_comment>", ["Use\n```\nx\n```"]),
        ('Fix\n\n<review_comment sectionId="pull-request:7">\nal: Too long\n</review_comment>', ["Fix"]),
        ("What is <terminal_context>x</terminal_context>", ["What is <terminal_context>x</terminal_context>"]),
        ("Ultrathink:\nRead [a.py](t3-context://v1/file/7)", ["Read a.py"]),
        ("PLEASE IMPLEMENT THIS PLAN:\n1. Tidy", []),
        ("[User attached one or more images without additional text. Respond.]", []),
    ],
)
def test_composer_additions_are_not_typed(home, stored, expected):
    write_v1_store(home, [make_message(stored), make_message("Done.", 1, role="assistant")])
    assert get_prompts(home.decode("t3code").sessions["t"]) == expected


def test_scheduled_prompts_requests_and_response_attachments(home):
    home.write_file(".t3/userdata/attachments/a.png", b"abc")
    reply = make_item("Drawn", 3, type="assistant_message", attachments=[{"id": "a", "mimeType": "image/png"}])
    write_v2_store(
        home, [make_item("Draw", 1, scheduledTaskId="s"), make_item("Key?", 2, type="secret_request"), reply]
    )
    turns = home.decode("t3code").sessions["t"]
    assert [turn.event for turn in turns] == ["task", "notice", None]
    assert turns[2].attachments[0].data == "YWJj"


def test_attachments_are_read_only_from_their_directory(home):
    home.write_file(".t3/userdata/attachments/a.jpg", b"abc")
    home.write_file(".t3/userdata/b.jpg", b"private")
    attached = [{"id": id, "name": "shot", "mimeType": "image/jpeg"} for id in ("a", "../b")]
    write_v1_store(home, [make_message("See", attachments_json=attached)])
    assert [attachment.data for attachment in home.decode("t3code").sessions["t"][0].attachments] == ["YWJj", None]


def test_tool_rows_without_ids_make_one_call_each(home):
    run = {"itemType": "command_execution", "detail": "make"}
    rows = [
        *(make_activity("tool.started", 1, **run), make_activity("tool.updated", 2, **run)),
        make_activity("tool.completed", 3, **run, data={"item": {"id": "a", "aggregatedOutput": "one"}}),
        make_activity("tool.started", 4, **run),
        make_activity("tool.completed", 5, **run, data={"item": {"id": "b", "aggregatedOutput": "two"}}),
        make_activity("tool.started", 6, **run),
    ]
    write_v1_store(home, [], projection_thread_activities=rows)
    turns = home.decode("t3code").sessions["t"]
    assert [call.summary for call in get_tool_calls(turns)] == ["make"] * 3
    assert [(result.call_id, result.output) for result in get_tool_results(turns)] == [("a", "one"), ("b", "two")]


def test_lazy_import_neither_loses_nor_duplicates_messages(home):
    write_v1_store(home, [make_message("one"), make_message("two", 1)])
    write_v2_store(home, [make_item("two", 1), make_item("three", 2)], [make_thread(title="Renamed")])
    turns = home.decode("t3code").sessions["t"]
    assert (get_prompts(turns), turns[0].title) == (["one", "two", "three"], "Renamed")


def test_deletion_after_the_upgrade_applies(home):
    write_v1_store(home, [make_message("one")])
    write_v2_store(home, [make_item("kept", 1, thread="u")], [make_thread(deleted_at="2026-05-05"), make_thread("u")])
    assert list(home.decode("t3code").sessions) == ["u"]


def test_only_a_queued_message_is_withdrawn_with_its_run(home):
    items = [make_item("sent", 1, "r"), make_item("queued", 2, "r", inputIntent="queued_turn")]
    write_v2_store(home, items, runs=[{"run_id": "r", "thread_id": "t", "status": "cancelled"}])
    assert [turn.active for turn in home.decode("t3code").sessions["t"]] == [True, False]


def test_fork_shows_its_source_up_to_the_run(home):
    fork = {"lineage": {"parentThreadId": "t", "relationshipToParent": "fork"}, "forkedFrom": {"runId": "r"}}
    items = [make_item("shared", 1, "r"), make_item("later", 2, "s"), make_item("own", 1, thread="u")]
    write_v2_store(home, items, [make_thread(), make_thread("u", payload_json=fork)])
    assert [(turn.text, turn.inherited, turn.origin_session_id) for turn in home.decode("t3code").sessions["u"]] == [
        ("shared", True, "t"),
        ("own", False, "t"),
    ]


def test_thread_is_inherited_when_the_provider_session_exists(home):
    runtime = {"thread_id": "t", "provider_name": "codex", "resume_cursor_json": {"threadId": THREAD_ID}}
    write_v1_store(home, [make_message("Hello")], provider_session_runtime=[runtime])
    assert not home.decode("t3code").sessions["t"][0].inherited
    home.write_file(get_rollout_path(), format_rollout([make_session_meta(), make_prompt_event("Hello")]))
    [turn] = home.decode("t3code").sessions["t"]
    assert (turn.inherited, turn.origin_session_id) == (True, THREAD_ID)


def test_only_the_runs_of_a_present_provider_are_mirrored(home):
    home.write_file(get_rollout_path(), format_rollout([make_session_meta(), make_prompt_event("one")]))
    natives = {"a": {"driver": "codex", "nativeId": THREAD_ID}, "b": {"driver": "claudeAgent", "nativeId": "expired"}}
    write_v2_store(
        home,
        [make_item("one", 1, "a"), make_item("two", 2, "b")],
        runs=[{"run_id": id, "thread_id": "t", "provider_thread_id": id} for id in natives],
        provider_threads=[
            {"provider_thread_id": id, "thread_id": "t", "payload_json": {"nativeThreadRef": native}}
            for id, native in natives.items()
        ],
    )
    assert [turn.inherited for turn in home.decode("t3code").sessions["t"]] == [True, False]


def test_streamed_reply_updates_only_its_thread(cli, home):
    messages = [make_message("Hel", role="assistant"), make_message("Other", thread="u")]
    write_v1_store(home, messages, threads=[make_thread(), make_thread("u")])
    cli.export()
    home.write_database(STATE_PATH, "UPDATE projection_thread_messages SET text = 'Hello' WHERE thread_id = 't'")
    assert get_responses(cli.export()["t"]) == ["Hello"]
    assert "1 updated, 1 unchanged" in cli.last_result.out + cli.last_result.err


def test_corrupt_rows_do_not_affect_other_rows(home):
    broken = make_activity("tool.completed", 2) | {"payload_json": "{cut"}
    write_v1_store(home, [make_message("one"), make_message("x", 1, role=None)], projection_thread_activities=[broken])
    write_v2_store(
        home, [make_item("x", 1) | {"payload_json": "[]"}, make_item("y", 2, type="hologram"), make_item("two", 3)]
    )
    turns = home.decode("t3code").sessions["t"]
    assert (get_prompts(turns), len(get_event_details(turns, "unknown"))) == (["one", "two"], 4)
