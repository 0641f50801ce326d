import json
import shutil
from hashlib import md5, sha256

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results
from tests.protobuf_writer import encode_message

SCHEMA = """CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY ON CONFLICT IGNORE, data BLOB);
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY ON CONFLICT REPLACE, value TEXT);"""
TRANSCRIPTS = ".cursor/projects/code-app/agent-transcripts"
SUMMARY = {"role": "user", "content": "So far", "providerOptions": {"cursor": {"isSummary": True}}}
LINE = {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Copy</user_query>"}]}}
NOON = 1_781_006_400_000


class StoreWriter:
    def __init__(self, home):
        self.home = home
        self.blobs = []

    def add_blob(self, data):
        self.blobs.append({"id": sha256(data).hexdigest(), "data": data})
        return sha256(data).digest()

    def add_node(self, fields):
        return self.add_blob(encode_message(fields))

    def add_messages(self, *messages):
        return [self.add_blob(json.dumps(message).encode()) for message in messages]

    def save(self, *messages, root=None, directory=".cursor/chats/0f/c", **meta):
        latest = self.add_node({1: self.add_messages(*messages), **(root or {})}).hex()
        value = json.dumps({"latestRootBlobId": latest, "name": "New Agent", "blobEncryptionKey": "KEY", **meta})
        rows = [{"key": "0", "value": value.encode().hex()}]
        return self.home.write_database(f"{directory}/store.db", SCHEMA, blobs=self.blobs, meta=rows)


@pytest.fixture
def store(home):
    return StoreWriter(home)


def make_prompt(text):
    content = [{"type": "text", "text": f"<user_query>\n{text}\n</user_query>"}]
    return {"role": "user", "content": content, "providerOptions": {"cursor": {"requestId": f"request-{text}"}}}


def make_response(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


def make_tool_messages(name, result, **fields):
    call = {"type": "tool-call", "toolCallId": name, "toolName": name, "args": {"path": "a.py"}}
    result = {"type": "tool-result", "toolCallId": name, "result": result}
    return {"role": "assistant", "content": [call]}, {"role": "tool", "content": [result], **fields}


@pytest.mark.parametrize(
    ("variable", "directory"),
    [
        (None, ".cursor/acp-sessions"),
        (None, ".config/cursor/chats/0f"),
        ("CURSOR_CONFIG_DIR", "x/chats/0f"),
        ("XDG_CONFIG_HOME", "x/cursor/chats/0f"),
    ],
)
def test_store_locations_and_transcript_ownership(home, store, monkeypatch, variable, directory):
    if variable:
        monkeypatch.setenv(variable, str(home.path / "x"))
    store.save(make_prompt("Hi"), directory=f"{directory}/c")
    home.write_file(f"{TRANSCRIPTS}/c/c.jsonl", [LINE])
    [turn] = home.decode("cursor_cli").sessions["c"]
    assert (turn.agent, turn.text, turn.title) == ("cursor_cli", "Hi", None)
    assert home.decode("cursor").sessions == {}
    assert "KEY" not in repr(turn)


def test_root_can_be_a_database_file(home, store):
    path = store.save(make_prompt("Hi"), directory="copy", agentId="c")
    assert get_prompts(home.decode("cursor_cli", roots=[path]).sessions["c"]) == ["Hi"]


def test_project_is_the_directory_matching_the_hash(home, store):
    hashed = f".cursor/chats/{md5(b'/code/my app').hexdigest()}"
    store.save(make_prompt("Hi"), root={9: ["file:///code/lib", "file:///code/my%20app"]}, directory=f"{hashed}/named")
    StoreWriter(home).save(make_prompt("Hi"), directory=f"{hashed}/unnamed")
    StoreWriter(home).save(make_prompt("Hi"), directory=".cursor/chats/0f/unknown")
    projects = {session_id: turns[0].project_path for session_id, turns in home.decode("cursor_cli").sessions.items()}
    assert projects == {"named": "/code/my app", "unnamed": "/code/my app", "unknown": None}


def test_subagents_from_stores_and_transcripts(home, store):
    store.save(make_prompt("Hi"), root={9: "file:///code/app"})
    StoreWriter(home).save(
        make_prompt("Look"), directory=".cursor/chats/0f/a", subagentInfo={"parentAgentId": "c", "typeName": "explore"}
    )
    for child in "ab":
        home.write_file(f"{TRANSCRIPTS}/c/subagents/{child}.jsonl", [LINE])
    sessions = home.decode("cursor_cli").sessions
    assert (get_event_details(sessions["a"], "task"), get_event_details(sessions["b"], "task")) == (["Look"], ["Copy"])
    actual = {
        (turn.agent, turn.parent_session_id, turn.project_path) for session_id in "ab" for turn in sessions[session_id]
    }
    assert actual == {("cursor_cli", "c", "/code/app")}


def test_transcript_replaces_an_unreadable_store(home):
    home.write_file(".cursor/chats/0f/c/store.db", "no database" * 50)
    home.write_file(f"{TRANSCRIPTS}/c/c.jsonl", [LINE])
    assert get_prompts(home.decode("cursor_cli").sessions["c"]) == ["Copy"]


def test_archives_come_first_without_repeating_the_overlap(home, store):
    archive = store.add_node(
        {1: store.add_messages(make_prompt("One"), make_response("Done."), make_prompt("Two"), make_response("Done."))}
    )
    store.save(
        SUMMARY,
        make_prompt("Two"),
        make_response("Done."),
        make_prompt("Three"),
        make_response("Done."),
        root={13: archive},
    )
    turns = home.decode("cursor_cli").sessions["c"]
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "compaction")) == (
        ["One", "Two", "Three"],
        ["Done."] * 3,
        ["So far"],
    )


def test_rewind_after_an_export_deactivates_turns_without_duplicates(cli, home, store):
    store.add_blob(b'{"role": "admin", "content": "a file that was read"}')
    store.save(
        make_prompt("One"),
        make_response("1"),
        make_prompt("Old"),
        make_response("2"),
        root={8: store.add_node({1: {1: store.add_node({1: "Old", 25: NOON})}})},
    )
    export_turns(cli)
    store.save(make_prompt("One"), make_response("1"), make_prompt("New"), make_response("3"))
    turns = export_turns(cli)["c"]
    assert (get_prompts(turns), [turn.text for turn in turns if not turn.active], len(turns)) == (
        ["One", "New"],
        ["Old", "2"],
        6,
    )


def test_typed_turns_provide_timestamps_commands_and_origin(home, store):
    turns = [
        {2: {1: store.add_node({1: "ls"}), 2: store.add_node({1: "a.py"})}},
        {1: {1: store.add_node({18: store.add_blob(b"Hi"), 25: NOON})}},
        {1: {1: store.add_node({1: "Ended", 5: 1})}},
    ]
    injected = {"role": "user", "content": "<system_reminder>Be brief</system_reminder>"}
    bare = {"role": "user", "content": "<div>Mine</div>"}
    store.save(make_prompt("Hi"), make_prompt("Ended"), injected, bare, root={8: [*map(store.add_node, turns)]})
    turns = home.decode("cursor_cli").sessions["c"]
    assert (get_prompts(turns), turns[1].timestamp) == (["Hi", "<div>Mine</div>"], "2026-06-09T12:00:00.000Z")
    assert turns[0].detail == {"text": "ls", "stdout": "a.py", "stderr": "", "exitCode": 0}


def test_think_tags_failures_and_external_output(home, store):
    home.write_file(".cursor/projects/code-app/agent-tools/long.txt", "All of it")
    failure = {"cursor": {"highLevelToolCallResult": {"output": {"isError": True}}}}
    external = make_tool_messages(
        "Shell", "Exit code: 1\nWritten to /old/.cursor/projects/code-app/agent-tools/long.txt"
    )
    store.save(
        make_response("<think>Hmm</think>\nSo"),
        *make_tool_messages("Write", "Denied", providerOptions=failure),
        *external,
    )
    turns = home.decode("cursor_cli").sessions["c"]
    assert (turns[0].reasoning, turns[0].text, turns[1].files_touched) == ("Hmm", "So", [])
    assert [(result.is_error, result.output[-6:]) for result in get_tool_results(turns)] == [
        (True, "Denied"),
        (True, " of it"),
    ]


def test_missing_and_corrupt_blobs_do_not_affect_others(home, store):
    first, last = store.add_messages(make_prompt("Hi"), make_response("Hello"))
    corrupt = store.add_blob(b"\x0a\x7f")
    store.save(root={1: [first, b"\x01" * 32, corrupt, last], 8: corrupt, 13: corrupt})
    result = home.decode("cursor_cli")
    turns = result.turns
    assert (get_prompts(turns), get_responses(turns), len(get_event_details(turns, "unknown"))) == (
        ["Hi"],
        ["Hello"],
        2,
    )
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["corrupt-data"] * 4


def test_early_release_failures_are_detected_from_output(home, store):
    shell = make_tool_messages("Shell", "Finished with exit code 2.\n\nstdout: ")
    store.save(
        make_prompt("Go"),
        *shell,
        *make_tool_messages("Write", "Error: the file is locked"),
        *make_tool_messages("Read", "Error: a log"),
    )
    turns = home.decode("cursor_cli").sessions["c"]
    outcomes = [(result.is_error, result.details) for result in get_tool_results(turns)]
    assert outcomes == [(True, {"exitCode": 2}), (True, None), (False, None)]
    assert not any(turn.files_touched for turn in turns)


@pytest.mark.parametrize(("workspace", "project"), [("/code/café", "/code/café"), ("/code/other", None)])
def test_early_store_project_is_verified_by_hash(home, store, workspace, project):
    call = {"type": "tool-call", "toolCallId": "k", "toolName": "Read", "args": {"path": "/code/café/src/a.py"}}
    directory = f".cursor/chats/{md5(workspace.encode()).hexdigest()}/c"
    message = store.add_blob(json.dumps({"role": "assistant", "content": [call]}, ensure_ascii=False).encode())
    store.save(
        root={1: [*store.add_messages(make_prompt("Look around")), message]}, directory=directory, name="Look around"
    )
    [turn, _] = home.decode("cursor_cli").sessions["c"]
    assert (turn.project_path, turn.title) == (project, None)


def test_transcript_belongs_to_the_cli_when_only_the_store_is_deleted(home):
    home.write_file(".cursor/chats/0a1b/c1/meta.json", {"title": "Tides"})
    record = {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>hi</user_query>"}]}}
    home.write_file(".cursor/projects/work-app/agent-transcripts/c1/c1.jsonl", [record])
    assert (list(home.decode("cursor_cli").sessions), home.decode("cursor").sessions) == (["c1"], {})


@pytest.mark.parametrize("arguments", [(), ("--agent", "cursor")])
def test_transcripts_stay_with_the_archived_chat_after_its_directory_is_deleted(cli, home, store, arguments):
    path = store.save(make_prompt("Copy"), make_response("Done"))
    for name in ("c.jsonl", "subagents/a.jsonl"):
        home.write_file(f"{TRANSCRIPTS}/c/{name}", [LINE])
    expected = cli.export()
    shutil.rmtree(path.parent)
    assert cli.export(*arguments) == expected
    assert len(list(cli.out.rglob("*.jsonl"))) == 2
