import json
import sqlite3
from base64 import b64encode
from contextlib import closing

import pytest

from ai_history.decoders.cursor import chats, composers
from ai_history.model.turn import Attachment
from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.protobuf_writer import encode_message

USER = ".config/Cursor/User"
TRANSCRIPTS = ".cursor/projects/code-my-app/agent-transcripts"
SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
    for table in ("ItemTable", "cursorDiskKV")
)


def make_prompt(text, **fields):
    return {"type": 1, "text": text, **fields}


def make_response(text, **fields):
    return {"type": 2, "text": text, **fields}


def make_tool_bubble(name, params, result=None, **fields):
    data = {"name": name, "toolCallId": "k1", "params": json.dumps(params), "result": result and json.dumps(result)}
    return {"type": 2, "toolFormerData": data | fields}


def make_chat(session_id, *bubbles, **fields):
    headers = [{"bubbleId": f"b{-number}", **bubble.pop("header", {})} for number, bubble in enumerate(bubbles)]
    rows = {f"bubbleId:{session_id}:b{-number}": bubble for number, bubble in enumerate(bubbles)}
    return {
        f"composerData:{session_id}": {
            "createdAt": 1_781_000_000_000,
            "fullConversationHeadersOnly": headers,
            **fields,
        },
        **rows,
    }


def write_store(home, rows=None, items=None, name=f"{USER}/globalStorage/state.vscdb"):
    tables = {"cursorDiskKV": rows or {}, "ItemTable": items or {}}
    listed = {
        table: [{"key": key, "value": value} for key, value in actual.items()] for table, actual in tables.items()
    }
    return home.write_database(name, SCHEMA, **listed)


def write_workspace(home, session_id, directory, items=None):
    home.write_file(f"{USER}/workspaceStorage/{session_id}/workspace.json", {"folder": directory})
    write_store(home, items=items, name=f"{USER}/workspaceStorage/{session_id}/state.vscdb")


def make_record(role, text):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}


def make_query(text):
    return make_record("user", f"<user_query>\n{text}\n</user_query>")


@pytest.mark.parametrize(
    ("variable", "directory"),
    [
        (None, ".config"),
        (None, "Library/Application Support"),
        (None, "AppData/Roaming"),
        ("XDG_CONFIG_HOME", "x"),
        ("APPDATA", "x"),
    ],
)
def test_store_locations(home, monkeypatch, variable, directory):
    if variable:
        monkeypatch.setenv(variable, str(home.path / directory))
    write_store(home, make_chat("c", make_prompt("Hi")), name=f"{directory}/Cursor/User/globalStorage/state.vscdb")
    assert get_prompts(home.decode("cursor").sessions["c"]) == ["Hi"]


def test_data_directory_variable_locates_transcripts(home, monkeypatch):
    monkeypatch.setenv("CURSOR_DATA_DIR", str(home.path / "x"))
    home.write_file("x/projects/a/agent-transcripts/t.jsonl", [make_query("Hi")])
    assert get_prompts(home.decode("cursor").sessions["t"]) == ["Hi"]


@pytest.mark.parametrize("root", ["User", "User/globalStorage", "User/globalStorage/state.vscdb"])
def test_root_uses_sibling_workspaces_for_the_project(home, root):
    write_store(home, make_chat("c", make_prompt("Hi")))
    write_workspace(home, "w", "file:///code/app", {"composer.composerData": {"allComposers": [{"composerId": "c"}]}})
    moved = (home.path / ".config/Cursor").rename(home.path.parent / "copy")
    assert home.decode("cursor", roots=[moved / root]).turns[0].project_path == "/code/app"


def test_project_is_resolved_from_each_source(home):
    pane = {"workbench.panel.composerChatViewPane.p": {"workbench.panel.aichat.view.pane": {}}}
    write_workspace(
        home, "w", "file:///code/app", {"composer.composerData": {"selectedComposerIds": ["open", "uri"]}} | pane
    )
    write_workspace(home, "v", "file:///code/my_app")
    home.write_file(f"{TRANSCRIPTS}/slug.jsonl", [make_query("Hi")])
    rows = {
        key: row
        for session_id in ("open", "pane", "head", "slug", "none")
        for key, row in make_chat(session_id, make_prompt("Hi")).items()
    }
    rows |= make_chat("uri", make_prompt("Hi"), workspaceIdentifier={"uri": {"scheme": "file", "path": "/code/own"}})
    rows |= make_chat(
        "tree", make_prompt("Hi"), workspaceIdentifier={"id": "w"}, gitWorktree={"worktreePath": "/trees/abc"}
    )
    heads = [{"composerId": "head", "workspaceIdentifier": {"id": "w"}}]
    write_store(home, rows, {"composer.composerHeaders": {"allComposers": heads}})
    assert {session_id: turns[0].project_path for session_id, turns in home.decode("cursor").sessions.items()} == {
        **dict.fromkeys(("open", "pane", "head", "tree"), "/code/app"),
        "uri": "/code/own",
        "slug": "/code/my_app",
        "none": None,
    }


def test_ambiguous_slug_resolves_to_no_project(home):
    write_workspace(home, "v", "file:///code/my_app")
    write_workspace(home, "w", "file:///code/my/app")
    home.write_file(f"{TRANSCRIPTS}/t.jsonl", [make_query("Hi")])
    assert home.decode("cursor").sessions["t"][0].project_path is None


def test_only_changed_chats_of_the_selected_project_are_decoded(cli, home, monkeypatch):
    decoded, read_chat = set(), chats.read_chat
    monkeypatch.setattr(chats, "read_chat", lambda source: decoded.add(source.session_id) or read_chat(source))
    for session_id, directory in (("a", "/code/app"), ("b", "/code/app"), ("c", "/code/other")):
        path = write_store(
            home,
            make_chat(
                session_id, make_prompt("Hi"), make_response("Hel"), workspaceIdentifier={"uri": f"file://{directory}"}
            ),
        )
    cli.run("-p", "/code/app", "-o", cli.out)
    assert decoded == {"a", "b"}
    decoded.clear()
    home.write_database(
        path, "UPDATE cursorDiskKV SET value = replace(value, 'Hel', 'Hello') WHERE key = 'bubbleId:b:b-1'"
    )
    assert "1 updated" in "".join(cli.run("-p", "/code/app", "-o", cli.out)[1:])
    assert decoded == {"b"}


def test_corrupt_rows_do_not_affect_others_and_keys_are_not_exported(home):
    rows = make_chat(
        "c",
        make_prompt("Hi"),
        make_response("gone"),
        make_response("cut"),
        make_response("Hello"),
        blobEncryptionKey="KEY",
        text="DRAFT",
    )
    del rows["bubbleId:c:b-1"]
    rows |= {"bubbleId:c:b-2": '{"type": 2, "te', "composerData:cut": '{"blobEncryptionKey": "KEY', None: None}
    write_store(home, rows | make_chat("draft") | {"composerData:null": None})
    result = home.decode("cursor")
    sessions = result.sessions
    assert (list(sessions), get_prompts(sessions["c"]), get_responses(sessions["c"])) == (["c"], ["Hi"], ["Hello"])
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["corrupt-data", "missing-data", "corrupt-data"]
    assert not [word for word in ("KEY", "DRAFT") if word in repr(sessions)]


def test_backup_replaces_a_corrupt_database(home):
    write_store(home, make_chat("c", make_prompt("Hi")), name=f"{USER}/globalStorage/state.vscdb.backup")
    home.write_file(f"{USER}/globalStorage/state.vscdb", "no database" * 50)
    assert get_prompts(home.decode("cursor").sessions["c"]) == ["Hi"]


def test_unlisted_bubbles_are_inactive_unless_they_duplicate_an_active_one(home):
    rows = make_chat(
        "c", make_prompt("Hi"), make_response("Hello"), make_prompt("New", createdAt="2026-06-09T12:00:00Z")
    )
    write_store(
        home,
        rows
        | {
            "bubbleId:c:x": make_response("Hello"),
            "bubbleId:c:y": make_prompt("Old", createdAt="2026-06-09T11:00:00Z"),
        },
    )
    assert [(turn.text, turn.active) for turn in home.decode("cursor").sessions["c"]] == [
        *(("Hi", True), ("Hello", True), ("Old", False), ("New", True)),
    ]


def test_only_typed_bubbles_are_prompts(home):
    paragraphs = [{"children": [{"text": "a"}, {"type": "linebreak"}, {"text": "b"}]}, {"children": [{"text": "c"}]}]
    rich = make_prompt("", richText=json.dumps({"root": {"children": paragraphs}}))
    mirrored = make_prompt("Built", header={"grouping": {"isSimulatedMsg": True}})
    write_store(
        home,
        make_chat("c", rich, make_prompt("Ended", isSimulatedMsg=True), mirrored, make_response("", capabilityType=22)),
    )
    turns = home.decode("cursor").sessions["c"]
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (["a\nb\nc"], ["Ended", "Built"])
    assert get_event_details(turns, "compaction")


@pytest.mark.parametrize("link", ["child", "list", "header", "call"])
def test_each_parent_link_is_sufficient(home, monkeypatch, link):
    task = make_tool_bubble("task_v2", {}, {"agentId": "subagent" if link in ("header", "call") else ""})
    if link == "header":
        monkeypatch.setattr(composers, "MAX_SEARCHED_BUBBLES", 0)
        task["header"] = {"grouping": {"toolFormerTool": 48}}
    listed = ["subagent"] if link == "list" else []
    rows = make_chat(
        "c", make_prompt("Hi"), task, subagentComposerIds=listed, workspaceIdentifier={"uri": "file:///code/app"}
    )
    write_store(
        home,
        rows
        | make_chat(
            "subagent", make_prompt("Look"), subagentInfo={"parentComposerId": "c"} if link == "child" else None
        ),
    )
    [turn] = home.decode("cursor").sessions["subagent"]
    assert (turn.parent_session_id, turn.project_path, turn.event) == ("c", "/code/app", "task")


def test_failed_rejected_running_and_placeholder_calls(home):
    bubbles = (
        make_tool_bubble("run_terminal_cmd", {"command": "make"}, {"output": "no", "exitCode": 2}, rawArgs='{"comm'),
        make_tool_bubble("edit_file", {"relativeWorkspacePath": "a.py"}, userDecision="rejected", toolCallId="k2"),
        {"type": 2, "toolFormerData": {"additionalData": {"status": "error"}}},
        make_tool_bubble("list_dir", {"directoryPath": "src"}, status="loading", toolCallId="k3"),
    )
    write_store(home, make_chat("c", make_prompt("Hi"), *bubbles))
    turns = home.decode("cursor").sessions["c"]
    assert [call.summary for call in get_tool_calls(turns)] == ["make", "a.py", "src"]
    assert [result.is_error for result in get_tool_results(turns)] == [True, True]
    assert not any(turn.files_touched for turn in turns)


def test_diff_keeps_original_line_numbers(home):
    lines = [f"line {number}\n" for number in range(1, 101)]
    contents = {"composer.content.a": "".join(lines), "composer.content.b": "".join(lines).replace("line 50", "new")}
    edit = make_tool_bubble(
        "edit_file_v2", {}, {"beforeContentId": "composer.content.a", "afterContentId": "composer.content.b"}
    )
    write_store(home, make_chat("c", edit) | contents)
    diff = get_tool_results(home.decode("cursor").sessions["c"])[0].details["diff"].split("\n")
    assert (diff[0], diff[4:6], len(diff)) == ("@@ -47,7 +47,7 @@", ["-line 50", "+new"], 9)


def test_pruned_output_is_restored_from_the_archive_or_blobs(cli, home):
    pruned = make_tool_bubble("grep", {"pattern": "x"}, additionalData={"isPruned": True})
    write_store(home, make_chat("archived", make_tool_bubble("grep", {"pattern": "x"}, {"output": "a.py:1"})))
    export_turns(cli)
    state = "~" + b64encode(encode_message({1: b"\x01" * 32})).decode()
    blob = {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "k1", "result": "b.py:2"}]}
    write_store(
        home,
        make_chat("archived", pruned)
        | make_chat("blob", pruned, conversationState=state)
        | {f"agentKv:blob:{'01' * 32}": blob},
    )
    outputs = {
        session_id: [result.output for result in get_tool_results(turns)]
        for session_id, turns in export_turns(cli).items()
    }
    assert outputs == {"archived": ["a.py:1"], "blob": ["b.py:2"]}


def test_image_is_read_from_workspace_storage(home):
    home.write_file(f"{USER}/workspaceStorage/w/images/a.png", b"PNG")
    write_store(
        home,
        make_chat(
            "c", make_prompt("See", context={"selectedImages": [{"path": "/old/workspaceStorage/w/images/a.png"}]})
        ),
    )
    assert home.decode("cursor").sessions["c"][0].attachments == [
        Attachment(name="a.png", mime_type="image/png", data="UE5H")
    ]


def test_transcript_does_not_duplicate_an_archived_chat(cli, home):
    path = write_store(home, make_chat("c", make_prompt("Hi"), make_response("Hello")))
    home.write_file(f"{TRANSCRIPTS}/c/c.jsonl", [make_query("Hi"), make_record("assistant", "Hello\n\nA greeting.")])
    before = export_turns(cli)
    path.unlink()
    assert export_turns(cli) == before
    assert get_responses(before["c"]) == ["Hello"]


def test_transcript_replaces_a_chat_without_messages(home):
    write_store(home, {"composerData:c": make_chat("c", make_prompt("Hi"), name="Greeting")["composerData:c"]})
    home.write_file(f"{TRANSCRIPTS}/c/c.jsonl", [make_query("Hi")])
    [turn] = home.decode("cursor").sessions["c"]
    assert (turn.text, turn.title) == ("Hi", "Greeting")


def test_transcript_query_tags_and_timestamp(home):
    timestamp_tag = "<timestamp>Tuesday, Jun 9, 2026, 12:05 AM (UTC+5:30)</timestamp>"
    typed = "What is </user_query> for?"
    lines = [
        make_record("user", f"{timestamp_tag}\n<user_query>\n{typed}\n</user_query>"),
        make_record("user", "Injected"),
    ]
    home.write_file(f"{TRANSCRIPTS}/t.jsonl", [*lines, make_record("assistant", "A tag.\n\n[REDACTED]\n[REDACTED]")])
    turns = home.decode("cursor").sessions["t"]
    assert (get_prompts(turns), get_responses(turns), turns[0].timestamp) == (
        [typed],
        ["A tag."],
        "2026-06-08T18:35:00.000Z",
    )


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("Briefly inform the user about the task result and go on.", "notice"),
        ("Tides\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit the plan.", "task"),
    ],
)
def test_template_text_is_not_a_prompt(home, text, event):
    write_store(home, make_chat("c", make_prompt("Implement the plan"), make_prompt(text)))
    home.write_file(f"{TRANSCRIPTS}/t.jsonl", [make_query("Implement the plan"), make_query(text)])
    actual = [(get_prompts(turns), turns[1].event) for turns in home.decode("cursor").sessions.values()]
    assert actual == [(["Implement the plan"], event)] * 2


def test_text_transcript_replaces_an_empty_jsonl_transcript(home):
    home.write_file(f"{TRANSCRIPTS}/t/t.jsonl", "")
    text = "\ufeffuser:\n<user_query>\nassistant:\nHi\n</user_query>\n\nassistant:\nHello\n\nTurn ended: aborted\n"
    home.write_file(f"{TRANSCRIPTS}/t.txt", text.replace("\n", "\r\n"))
    turns = home.decode("cursor").sessions["t"]
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "notice")) == (
        ["assistant:\nHi"],
        ["Hello"],
        ["Turn ended: aborted"],
    )


def test_in_place_update_is_detected_without_parsing_other_rows(home, monkeypatch):
    write_store(home, make_chat("idle", make_prompt("Old")))
    path = write_store(home, make_chat("c", make_prompt("Hi"), make_response("Hel"), make_prompt("And?")))
    home.decode("cursor")
    parsed, parse = [], composers.parse_record
    monkeypatch.setattr(composers, "parse_record", lambda raw, key: parsed.append(key) or parse(raw, key))
    home.write_database(path, "UPDATE cursorDiskKV SET value = replace(value, 'Hel', 'Hello') WHERE key LIKE '%:b-1'")
    write_store(home, make_chat("new", make_prompt("Fresh")))
    sessions = home.decode("cursor").sessions
    assert (get_responses(sessions["c"]), get_prompts(sessions["new"]), parsed) == (
        ["Hello"],
        ["Fresh"],
        ["composerData:c", "composerData:new"],
    )


def test_prompt_with_only_a_terminal_selection_is_kept(home):
    context = {"terminalSelections": [{"text": "make: no rule for deploy"}]}
    write_store(home, make_chat("c", make_prompt("", context=context), make_response("Add the rule.")))
    prompt, _ = home.decode("cursor").sessions["c"]
    assert (prompt.role, prompt.detail) == ("user", context)


def make_chunked_chat(chat_id, *bubbles, **fields):
    """Return the rows of a chat with one header per chunk."""
    rows = make_chat(chat_id, *bubbles, **fields)
    chat = rows[f"composerData:{chat_id}"]
    headers, chat["fullConversationHeadersOnly"] = chat["fullConversationHeadersOnly"], []
    chat["headerLog"] = {"chunkSize": 1, "chunkCount": len(headers), "count": len(headers)}
    return rows | {f"composerConvHeaders:{chat_id}:{index:06}": [header] for index, header in enumerate(headers)}


def test_chunked_headers_order_the_chat_and_stale_chunks_are_ignored(home):
    rows = make_chunked_chat("c", make_prompt("Hi"), make_response("Hello"), make_prompt("Undone"))
    rows["composerData:c"]["headerLog"] |= {"chunkCount": 2, "count": 2}
    write_store(home, dict(reversed(rows.items())) | make_chunked_chat("draft"))
    result = home.decode("cursor")
    assert [(turn.text, turn.active) for turn in result.turns] == [("Hi", True), ("Hello", True), ("Undone", False)]
    assert result.diagnostics == []


@pytest.mark.parametrize("chunk", [None, "", '[{"bubbleId": "b-', "{}"])
def test_corrupt_header_chunk_is_reported_and_its_messages_are_kept(home, chunk):
    rows = make_chunked_chat("c", make_prompt("One"), make_response("1"), make_prompt("Two"))
    write_store(home, rows | {"composerConvHeaders:c:000001": chunk})
    result = home.decode("cursor")
    assert [(turn.text, turn.active) for turn in result.turns] == [("One", True), ("Two", True), ("1", False)]
    assert len(result.diagnostics) == 1


def test_messages_without_any_header_list_are_reported_and_kept(home):
    write_store(home, make_chat("c", make_prompt("Hi"), fullConversationHeadersOnly=[]))
    result = home.decode("cursor")
    assert ([turn.text for turn in result.turns], len(result.diagnostics)) == (["Hi"], 1)


def test_chunked_headers_link_a_subagent(home, monkeypatch):
    monkeypatch.setattr(composers, "MAX_SEARCHED_BUBBLES", 0)
    task = make_tool_bubble("task_v2", {}, {"agentId": "subagent"}) | {"header": {"grouping": {"toolFormerTool": 48}}}
    write_store(
        home, make_chunked_chat("c", make_prompt("Hi"), task) | make_chunked_chat("subagent", make_prompt("Go"))
    )
    assert home.decode("cursor").sessions["subagent"][0].parent_session_id == "c"


def get_fingerprints(home):
    return {source.session_id: source.fingerprint for source in home.decode("cursor").sources}


def write_many_chats(home):
    """Write more chats than are always verified. `c0` is the oldest."""
    for number in range(composers.RECENT_CHAT_COUNT + 3):
        bubbles = make_prompt("Hi"), make_response("Hel"), make_prompt("And?")
        path = write_store(home, make_chunked_chat(f"c{number}", *bubbles, lastUpdatedAt=1_781_000_000_000 + number))
    return path


@pytest.mark.parametrize(
    ("key", "old_text", "new_text", "max_verified_bytes"),
    [
        ("bubbleId:c0:b-1", "Hel", "Hello", 0),
        ("bubbleId:c0:b-1", "Hel", "Bye", composers.MAX_VERIFIED_BYTES),
        ("composerConvHeaders:c0:000001", "b-1", "b-2", 0),
    ],
)
def test_in_place_update_of_an_old_chat_changes_only_its_fingerprint(
    home, monkeypatch, key, old_text, new_text, max_verified_bytes
):
    monkeypatch.setattr(composers, "MAX_VERIFIED_BYTES", max_verified_bytes)
    path, before = write_many_chats(home), get_fingerprints(home)
    update = f"UPDATE cursorDiskKV SET value = replace(value, '{old_text}', '{new_text}') WHERE key = '{key}'"
    home.write_database(path, update)
    assert [chat_id for chat_id, value in get_fingerprints(home).items() if value != before[chat_id]] == ["c0"]


def test_chats_beyond_the_byte_limit_are_verified_in_rotation(home, monkeypatch):
    monkeypatch.setattr(composers, "MAX_VERIFIED_BYTES", 1)
    path, before = write_many_chats(home), get_fingerprints(home)
    home.write_database(path, "UPDATE cursorDiskKV SET value = replace(value, 'Hel', 'Bye')")
    changed_counts = []
    for number in range(3):
        write_store(home, items={f"unrelated-{number}": "1"})
        changed_counts.append(sum(value != before[chat_id] for chat_id, value in get_fingerprints(home).items()))
    assert changed_counts == [len(before) - 2, len(before) - 1, len(before)]


def test_chat_copied_to_nightly_and_continued_there_is_one_session(home):
    write_store(home, make_chat("c", make_prompt("One")))
    nightly_path = ".config/Cursor Nightly/User/globalStorage/state.vscdb"
    write_store(home, make_chat("c", make_prompt("One"), make_prompt("Two")), name=nightly_path)
    assert get_prompts(home.decode("cursor").turns) == ["One", "Two"]


@pytest.mark.parametrize("slugs", ["ab", "ba"])
@pytest.mark.parametrize(("shorter", "expected"), [(["One"], []), (["One", "X"], ["X"])])
def test_transcript_under_several_slugs_is_one_session(home, slugs, shorter, expected):
    for slug, texts in zip(slugs, (shorter, ["One", "Second"]), strict=True):
        home.write_file(
            f".cursor/projects/{slug}/agent-transcripts/t/t.jsonl",
            [record for text in texts for record in (make_query(text), make_record("assistant", f"Re: {text}"))],
        )
    assert get_prompts(home.decode("cursor").turns) == ["One", "Second", *expected]


@pytest.mark.parametrize("name", ["t/t.jsonl", "t.jsonl"])
def test_transcript_without_a_slug_has_no_project(home, name):
    home.write_file(f".cursor/projects/agent-transcripts/{name}", [make_query("Hi")])
    [turn] = home.decode("cursor", known_directories=["/projects"]).turns
    assert (turn.text, turn.project_path) == ("Hi", None)


def test_external_output_is_appended_or_marked_pruned(home):
    home.write_file(".cursor/projects/app/agent-tools/a.txt", "All rows")
    bubbles = (
        make_tool_bubble("grep", {}, {"output": f"See /old/projects/app/agent-tools/{name}.txt"}, toolCallId=name)
        for name in "ab"
    )
    write_store(home, make_chat("c", *bubbles))
    present, missing = get_tool_results(home.decode("cursor").turns)
    assert (present.output.endswith("All rows"), present.details, missing.details) == (True, None, {"pruned": True})


def test_request_context_and_header_fields_are_metadata_but_keys_are_not(home):
    rows = make_chat("c", make_prompt("Hi"), futureEncryptionKey="KEY")
    header = {"composerId": "c", "isArchived": True, "futureEncryptionKey": "KEY"}
    write_store(
        home,
        rows | {"messageRequestContext:c:b0": {"gitStatusRaw": "M a.py"}},
        {"composer.composerHeaders": {"allComposers": [header]}},
    )
    [turn] = home.decode("cursor").turns
    assert turn.metadata["messageRequestContext"] == {"gitStatusRaw": "M a.py"}
    assert turn.metadata["_session"] == {"isArchived": True, "createdAt": 1_781_000_000_000}


def test_header_column_that_differs_from_the_header_is_metadata(home):
    write_store(home, make_chat("c", make_prompt("Hi")))
    (path,) = home.path.rglob("state.vscdb")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            """CREATE TABLE composerHeaders (composerId, mode, value);
            INSERT INTO composerHeaders VALUES ('c', 'plan', '{"mode": "edit"}')"""
        )
    metadata = home.decode("cursor").turns[0].metadata["_session"]
    assert (metadata["mode"], metadata["columns"]) == ("edit", {"mode": "plan"})
