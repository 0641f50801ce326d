from hashlib import sha256

import pytest

from ai_history.decoders.base import DiscoveryContext
from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

APP = "/work/app"
CHAT = ".gemini/tmp/app/chats/session-2026-08-04T09-00-s1.jsonl"
HEADER_UPDATE = {"$set": {"lastUpdated": "2026-08-04T09:00:00.000Z"}}
ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


def hash_path(path):
    return sha256(path.encode()).hexdigest()


def make_header(session_id="s1", directory=APP, **fields):
    return {"sessionId": session_id, "projectHash": hash_path(directory), **fields}


def make_prompt(record_id, content, second=0, **fields):
    return {
        "id": record_id,
        "timestamp": f"2026-08-04T09:00:{second:02}.000Z",
        "type": "user",
        "content": content,
        **fields,
    }


def make_reply(record_id, content, **fields):
    return {**make_prompt(record_id, content), "type": "gemini", "model": "gemini-2.5-pro", **fields}


def make_reply_copy(record_id, text):
    return {**make_prompt(record_id, [{"text": text}]), "type": "gemini"}


def make_response(record_id, output, name="run_shell_command"):
    return {"functionResponse": {"id": record_id, "name": name, "response": {"output": output}}}


def make_call(record_id, output, name="run_shell_command", **fields):
    return {
        "id": record_id,
        "name": name,
        "args": {},
        "status": "success",
        "result": [make_response(record_id, output, name)],
        **fields,
    }


def make_log_entry(session_id, text, second=0):
    return {"sessionId": session_id, "type": "user", "message": text, "timestamp": f"2026-08-04T09:00:{second:02}.000Z"}


def decode_records(home, *records):
    home.write_file(CHAT, [make_header(), *records])
    return home.decode("gemini").sessions["s1"]


def export_records(cli, home, *records):
    home.write_file(CHAT, [make_header(), *records])
    return export_turns(cli)["s1"]


def write_hash_directory_chat(home, directory, *messages):
    document = make_header(directory=directory, messages=[make_prompt("u", "hi"), *messages])
    home.write_file(f".gemini/tmp/{hash_path(directory)}/chats/session-a-s1.json", document)


@pytest.mark.parametrize("root", [".gemini", ".cache/.gemini", "moved/.gemini"])
def test_store_is_found_in_each_location(home, monkeypatch, root):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home.path / "moved"))
    home.write_file(CHAT.replace(".gemini", root), [make_header(), make_prompt("u", "hi")])
    assert get_prompts(home.decode("gemini").sessions["s1"]) == ["hi"]


@pytest.mark.parametrize("ancestor_index", range(5))
def test_root_accepts_file_or_any_ancestor_directory(home, ancestor_index):
    path = home.write_file(CHAT.replace(".gemini", "copy"), [make_header(), make_prompt("u", "hi")])
    assert list(home.decode("gemini", roots=[[path, *path.parents][ancestor_index]]).sessions) == ["s1"]


def test_credentials_file_in_root_is_not_opened(home):
    path = home.write_file("copy/oauth_creds.json", "not JSON")
    assert home.decode("gemini", roots=[path.parent]).diagnostics == []


def test_compression_keeps_earlier_turns_and_drops_copies(home):
    sync = [
        make_prompt("s", [{"text": "A summary"}]),
        make_reply_copy("ok", ACKNOWLEDGEMENT),
        make_prompt("u2", [{"text": "hi"}]),
        make_reply_copy("r2", "Hello"),
    ]
    turns = decode_records(
        home,
        make_prompt("u", "hi"),
        HEADER_UPDATE,
        make_reply("r", "Hello"),
        HEADER_UPDATE,
        *sync,
        {"$patch": {"removeIds": ["u"]}},
    )
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "compaction")) == (
        ["hi"],
        ["Hello"],
        ["A summary"],
    )
    assert len(turns) == 3


def test_turns_before_and_after_replaced_message_list_are_kept(home):
    replaced = {
        "$set": {"messages": [make_prompt("s", "<state_snapshot>x</state_snapshot>"), make_prompt("u1", "one")]}
    }
    assert get_prompts(decode_records(home, make_prompt("u", "one"), replaced, make_prompt("v", "two"))) == [
        "one",
        "two",
    ]


def test_message_list_without_other_records_is_decoded(home):
    turns = decode_records(home, {"$set": {"messages": [make_prompt("u", "hi"), make_reply("r", "Hello")]}})
    assert (get_prompts(turns), get_responses(turns)) == (["hi"], ["Hello"])


def test_cancelled_prompt_is_kept(home):
    assert get_prompts(
        decode_records(home, make_prompt("u", "hi"), HEADER_UPDATE, {"$patch": {"removeIds": ["u"]}})
    ) == ["hi"]


@pytest.mark.parametrize(
    ("target", "expected_prompts"), [("v", ["one", "new"]), ("copy", ["one", "new"]), ("gone", ["new"])]
)
def test_rewind_deactivates_turns(home, target, expected_prompts):
    records = [
        make_prompt("u", "one"),
        make_prompt("v", "two"),
        HEADER_UPDATE,
        make_prompt("copy", [{"text": "two"}]),
        {"$patch": {}},
    ]
    turns = decode_records(home, *records, {"$rewindTo": target}, make_prompt("w", "new"))
    assert get_prompts(turns) == expected_prompts
    assert [turn.text for turn in turns] == ["one", "two", "new"]


def test_files_of_one_session_are_joined(home):
    write_hash_directory_chat(home, APP, make_reply("r", "Hel", toolCalls=[make_call("c", "whole")]))
    redacted = make_reply("r", "Hello", toolCalls=[make_call("c", "<tool_output_masked>")])
    home.write_file(
        ".gemini/tmp/app/chats/session-a-s1.jsonl",
        [make_header(), make_prompt("u", "hi"), redacted, make_prompt("v", "more")],
    )
    home.write_file(".gemini/tmp/app/chats/session-b-s1.jsonl", [make_header(), make_prompt("x", "<session_context>")])
    turns = home.decode("gemini").sessions["s1"]
    assert (get_prompts(turns), get_responses(turns), get_tool_results(turns)[0].output) == (
        ["hi", "more"],
        ["Hello"],
        "whole",
    )


def test_session_with_only_context_is_skipped(home):
    home.write_file(CHAT.replace("s1", "s2"), [make_header("s2"), make_prompt("x", "<session_context>")])
    decode_records(home, make_prompt("u", "hi"))
    assert list(home.decode("gemini").sessions) == ["s1"]


@pytest.mark.parametrize(
    ("content", "typed"),
    [
        ("see @a\n--- Content from referenced files ---\nContent from @a:\nx", ["see @a"]),
        ([{"text": "see"}, {"text": "\n--- Content from referenced context ---"}, {"text": "x"}], ["see"]),
        ([{"text": "go"}, {"text": "<hook_context>x</hook_context>"}], ["go"]),
        ("go\n\n[System: You previously stopped]", ["go"]),
        (
            [{"text": "User steering update:\n<user_input>\nwait\n</user_input>\nRe-plan."}, make_response("c", "")],
            ["wait"],
        ),
        ("System: Potential loop detected", []),
        ("Here is the user's editor context as JSON", []),
        ("I ran the following shell command:\nls", []),
        ("Please continue.", []),
    ],
)
def test_typed_text_is_separated_from_injected_text(home, content, typed):
    turns = decode_records(home, make_reply("r", "Hello"), make_prompt("u", content))
    assert get_prompts(turns) == typed
    assert typed or turns[-1].detail == content


def test_prompt_log_identifies_typed_continue_prompt(home):
    home.write_file(".gemini/tmp/app/logs.json", [make_log_entry("s1", "Please continue.", 20)])
    turns = decode_records(
        home,
        make_reply("r", "Hello"),
        make_prompt("u", "Please continue.", 5),
        make_prompt("v", "Please continue.", 21),
    )
    assert [turn.role for turn in turns] == ["assistant", "system", "user"]


def test_custom_command_with_image(home):
    content = [{"text": "Audit the cart"}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]
    [turn] = decode_records(home, make_prompt("u", content, displayContent=[{"text": "/audit"}]))
    assert (turn.text, turn.detail, turn.attachments[0].data) == ("/audit", "Audit the cart", "AAAA")


def test_parallel_calls_get_one_result_each(home):
    responses = [
        make_response("a", "Output: no\nExit Code: 2"),
        make_response("b", "Output:\nExit Code: 9\nwas printed"),
    ]
    tool_calls = [make_call("a", "", result=responses), make_call("b", "", result=responses)]
    turns = decode_records(home, make_reply("r", "", toolCalls=tool_calls), make_prompt("u", responses))
    assert [(result.is_error, result.details) for result in get_tool_results(turns)] == [
        (True, {"exitCode": 2}),
        (False, None),
    ]


def test_result_is_taken_from_next_message(home):
    scheduled = make_call("a", "", status="scheduled", result=None)
    turns = decode_records(
        home, make_reply("r", "", toolCalls=[scheduled]), make_prompt("u", [make_response("a", "late")])
    )
    assert [(result.call_id, result.output) for result in get_tool_results(turns)] == [
        (get_tool_calls(turns)[0].id, "late")
    ]


def test_truncated_output_is_restored_or_marked_pruned(home):
    notice = "Output too large. For full output see: C:\\Users\\a\\.gemini\\tmp\\{}.txt".format
    home.write_file(".gemini/tmp/app/tool-outputs/session-s1/a.txt", "whole")
    home.write_file("private.txt", "outside")
    tool_calls = [
        make_call("a", notice("app\\tool-outputs\\session-s1\\a")),
        make_call("b", notice("gone"), resultDisplay=[[{"text": "row"}]] * 50),
        make_call("c", notice("..\\..\\private")),
    ]
    external, displayed, truncated = get_tool_results(decode_records(home, make_reply("r", "", toolCalls=tool_calls)))
    assert (external.output, displayed.output, truncated.details) == (
        "whole",
        "\n".join(["row"] * 50),
        {"pruned": True},
    )


def test_early_child_has_task_and_no_parent(home):
    home.write_file(CHAT, [make_header(kind="subagent"), make_prompt("u", "look"), make_reply("r", "Done")])
    turns = home.decode("gemini").sessions["s1"]
    assert (get_prompts(turns), get_event_details(turns, "task"), turns[0].parent_session_id) == ([], ["look"], None)


@pytest.mark.parametrize(
    ("directory", "path_record"),
    [
        (APP, make_reply("r", "", toolCalls=[make_call("c", "", args={"file_path": f"{APP}/src/a.py"})])),
        (
            APP,
            make_prompt("x", f"<session_context>\nThis is the Gemini CLI. We are setting up the context.\n  - {APP}\n"),
        ),
        ("C:\\app", make_reply("r", "", toolCalls=[make_call("c", "", args={"file_path": "c:/app/a.py"})])),
    ],
)
def test_hash_is_resolved_by_path_in_session(home, directory, path_record):
    write_hash_directory_chat(home, directory, path_record)
    assert home.decode("gemini").sessions["s1"][0].cwd.lower() == directory.lower()


def test_hash_is_resolved_only_by_registry_or_known_directory(home):
    write_hash_directory_chat(
        home, APP, make_reply("r", "", toolCalls=[make_call("c", "", args={"file_path": "/work/other/a.py"})])
    )
    assert home.decode("gemini").sessions["s1"][0].project_path is None
    home.write_file(".gemini/projects.json", {"projects": {APP: "app"}})
    assert home.decode("gemini").sessions["s1"][0].cwd == APP
    write_hash_directory_chat(home, "/work/current")
    (home.path / ".gemini/tmp" / hash_path(APP) / "chats/session-a-s1.json").unlink()
    assert home.decode("gemini", known_directories=["/work/current"]).turns[0].cwd == "/work/current"


def test_recorded_project_root_avoids_discovery_of_other_agents(home, monkeypatch):
    monkeypatch.delattr(DiscoveryContext, "get_known_directories")
    home.write_file(".gemini/tmp/app/.project_root", "c:\\app")
    home.write_file(CHAT, [make_header(directory="C:\\App"), make_prompt("u", "hi")])
    assert home.decode("gemini").turns[0].cwd == "c:\\app"


def test_prompt_log_does_not_duplicate_deleted_session(cli, home):
    home.write_file(
        ".gemini/tmp/app/logs.json",
        [make_log_entry("s1", "hi"), make_log_entry("s2", "/tmp/x is full"), make_log_entry("s3", "/quit")],
    )
    before = export_records(cli, home, make_prompt("u", "hi"), make_reply("r", "Hello"))
    (home.path / CHAT).unlink()
    sessions = export_turns(cli)
    assert sessions.pop("s1") == before
    assert {session_id: get_prompts(turns) for session_id, turns in sessions.items()} == {"s2": ["/tmp/x is full"]}


def test_checkpoint_is_exported_only_without_its_chat(home):
    for tag, text in (("same", "hi"), ("own%20one", "other")):
        home.write_file(
            f".gemini/tmp/app/checkpoint-{tag}.json", {"history": [{"role": "user", "parts": [{"text": text}]}]}
        )
    decode_records(home, make_prompt("u", "hi"))
    assert {turns[0].title: get_prompts(turns) for turns in home.decode("gemini").sessions.values()} == {
        None: ["hi"],
        "own one": ["other"],
    }


def test_corrupt_records_do_not_affect_other_messages(home):
    path = home.write_file(
        CHAT, [make_header(), make_prompt("u", "one"), {"id": "x", "type": "user"}, make_prompt("v", "two")]
    )
    path.write_bytes(path.read_bytes() + b'{"id": \n{"$rewindTo": "lost"}\n{"id": "torn')
    turns = home.decode("gemini").sessions["s1"]
    assert (get_prompts(turns), len(get_event_details(turns, "unknown"))) == (["one", "two"], 2)


@pytest.mark.parametrize(
    ("setting", "days"),
    [("", 30), ('"maxAge": "2w" // short\n', 14), ('"maxAge": "12h"', 0.5), ('"enabled": false', None)],
)
def test_retention_follows_settings(home, setting, days):
    home.write_file(CHAT, [make_header(), make_prompt("u", "hi")])
    home.write_file(".gemini/tmp/app/.project_root", APP)
    home.write_file(".gemini/settings.json", '{"general": {"sessionRetention": {' + setting + "}}}")
    [source] = home.decode("gemini").sources
    assert source.retention_days == days


def write_document(home, start, end, *messages, **fields):
    times = {"startTime": f"2026-08-04T09:{start}:00.000Z", "lastUpdated": f"2026-08-04T09:{end}:00.000Z"}
    name = f".gemini/tmp/app/chats/session-2026-08-04T09-{start}-s1.json"
    home.write_file(name, make_header(messages=list(messages), **times, **fields))


@pytest.mark.parametrize(
    ("task", "parent_ended", "header_fields"),
    [
        ("List the routes", 20, {}),
        ("List the routes", 10, {"kind": "subagent"}),
        ("Your task is to do a deep investigation of the codebase to list the routes", 10, {}),
    ],
)
def test_early_child_with_parent_id_is_separate_session(home, task, parent_ended, header_fields):
    write_document(home, 10, parent_ended, make_prompt("a", "Map the app"), make_reply("b", "Mapped"))
    write_document(home, 12, 14, make_prompt("c", task), make_reply("d", "Four routes"), **header_fields)
    write_document(home, 30, 31, make_prompt("e", "After the compression"))
    sessions = home.decode("gemini").sessions
    parent, [child] = sessions.pop("s1"), sessions.values()
    assert (get_prompts(parent), get_responses(parent)) == (["Map the app", "After the compression"], ["Mapped"])
    assert (child[0].parent_session_id, get_event_details(child, "task"), get_responses(child)) == (
        "s1",
        [task],
        ["Four routes"],
    )


def test_function_response_text_is_not_a_prompt(home):
    turns = decode_records(
        home, make_prompt("a", "Look"), make_prompt("b", "[Function Response: read_many_files]--- a.py ---")
    )
    assert (get_prompts(turns), len(get_event_details(turns, "context"))) == (["Look"], 1)


def test_prompt_log_is_used_if_chat_has_only_context(home):
    home.write_file(".gemini/tmp/app/logs.json", [make_log_entry("s1", "Rename the flag")])
    assert get_prompts(
        decode_records(home, make_prompt("c", "<session_context>x</session_context>"), HEADER_UPDATE)
    ) == ["Rename the flag"]


def test_export_during_sync_duplicates_nothing(cli, home):
    records = make_prompt("a", "One"), HEADER_UPDATE, make_reply("b", "Two"), HEADER_UPDATE
    sync = (
        make_prompt("c", "<state_snapshot>x</state_snapshot>"),
        make_reply_copy("d", ACKNOWLEDGEMENT),
        make_prompt("e", "One", 9),
        make_reply_copy("f", "Two"),
    )
    for written in range(len(sync) + 1):
        export_records(cli, home, *records, *sync[:written])
    turns = export_records(cli, home, *records, *sync, {"$patch": {}})
    assert (get_prompts(turns), get_responses(turns), len(get_event_details(turns, "compaction"))) == (
        ["One"],
        ["Two"],
        1,
    )


def test_masked_output_is_restored_from_later_message(home):
    redacted = make_reply(
        "b", "", toolCalls=[make_call("k", "<tool_output_masked>gone</tool_output_masked>", "read_file")]
    )
    retry = make_prompt("c", "System: Please continue.", displayContent=[make_response("k", "whole file", "read_file")])
    [result] = get_tool_results(decode_records(home, make_prompt("a", "Read it"), redacted, retry))
    assert (result.output, result.details) == ("whole file", None)


def test_truncated_prompt_log_keeps_complete_entries(home):
    path = home.write_file(".gemini/tmp/app/logs.json", [make_log_entry("s1", "One"), make_log_entry("s1", "Two", 1)])
    path.write_bytes(path.read_bytes()[:-9])
    result = home.decode("gemini")
    assert get_prompts(result.turns) == ["One"]
    assert {(diagnostic.code, diagnostic.path) for diagnostic in result.diagnostics} == {("corrupt-data", str(path))}


@pytest.mark.parametrize(
    "added",
    [
        "User has manually exited Plan Mode. Switching to Default mode (edits will require confirmation).",
        "- **Workspace Directories:**\n  - /work/app\n- **Directory Structure:**\n\nsrc/",
        "[System: You successfully executed a tool but returned an empty response.]",
    ],
)
def test_harness_message_is_context(home, added):
    turns = decode_records(home, make_prompt("a", "Plan it"), make_prompt("b", added))
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Plan it"], [added])


def test_hook_context_is_removed_from_headless_prompt(home):
    [turn] = decode_records(home, make_prompt("a", "<hook_context>on main</hook_context>\n\nFix it"))
    assert (turn.text, turn.detail) == ("Fix it", "<hook_context>on main</hook_context>")


@pytest.mark.parametrize("sent", ["Please continue.", "System: Potential loop detected. Details: x", "Run the tests"])
@pytest.mark.parametrize("displayed", ["Fix it", [make_response("k", "ok")]])
def test_harness_follow_up_is_not_a_prompt(home, sent, displayed):
    turns = decode_records(
        home, make_prompt("a", "Fix it"), make_reply("b", "Done"), make_prompt("c", sent, displayContent=displayed)
    )
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Fix it"], [sent])


@pytest.mark.parametrize(
    ("notice", "sent", "count"),
    [
        ("Request cancelled.", "Audit 1", 2),
        ("Request cancelled.", "Audit 2", 2),
        ("Agent execution blocked: Run the tests", "Run the tests", 1),
        ("Loop detection has been disabled for this session. Retrying request...", "Audit 1", 1),
    ],
)
def test_command_is_repeated_only_if_user_ran_it_again(home, notice, sent, count):
    first, again = make_prompt("a", "Audit 1", displayContent="/audit"), make_prompt("c", sent, displayContent="/audit")
    assert get_prompts(decode_records(home, first, make_prompt("b", notice, type="info"), again)) == ["/audit"] * count


@pytest.mark.parametrize("typed", [["hi", "more"], ["hi", "/expand", "/chat save mine"]])
def test_checkpoint_of_deleted_chat_is_not_counted_twice(cli, home, typed):
    chat = home.write_file(
        CHAT, [make_header(), make_prompt("u", "hi", 1), make_reply("r", "Hello"), make_prompt("v", "more", 9)]
    )
    home.write_file(".gemini/tmp/app/logs.json", [make_log_entry("s1", text) for text in typed])
    saved = [("user", "hi"), ("model", "Hello"), ("user", "more")]
    home.write_file(".gemini/tmp/app/checkpoint-mine.json", [{"role": r, "parts": [{"text": t}]} for r, t in saved])
    export_turns(cli)
    chat.unlink()
    [checkpoint] = (turns for session_id, turns in export_turns(cli).items() if session_id != "s1")
    assert [(turn.inherited, turn.origin_session_id) for turn in checkpoint] == [(True, "s1")] * 3
    assert cli.run("stats", "--json").json["total"]["prompts"] == 2


def test_checkpoint_inherits_only_exchanges_stored_elsewhere(home):
    saved = [("user", "lost"), ("model", "Long ago"), ("user", "hi"), ("model", "Hello")]
    home.write_file(".gemini/tmp/app/checkpoint-mine.json", [{"role": r, "parts": [{"text": t}]} for r, t in saved])
    home.write_file(CHAT, [make_header(), make_prompt("u", "hi")])
    [checkpoint] = (turns for session_id, turns in home.decode("gemini").sessions.items() if session_id != "s1")
    assert [turn.inherited for turn in checkpoint] == [False, False, True, True]


def test_logged_shell_escape_is_replaced_by_command_event(cli, home):
    home.write_file(".gemini/tmp/app/logs.json", [make_log_entry("s1", "make", 1), make_log_entry("s1", "mak", 2)])
    assert get_prompts(export_turns(cli)["s1"]) == ["make", "mak"]
    shell_message = (
        "I ran the following shell command:\n```sh\nmake\n```\n\nThis produced the following result:\n```\nok\n```"
    )
    turns = export_records(cli, home, make_prompt("c", shell_message, 3), make_prompt("u", "hi", 5))
    assert (get_prompts(turns), get_event_details(turns, "command")) == (["mak", "hi"], [shell_message])


def test_incomplete_sync_adds_no_turns(cli, home):
    opening = "<session_context>Linux</session_context>"
    records = [
        make_prompt("c", opening),
        make_prompt("u", "hi", 1),
        HEADER_UPDATE,
        make_reply("r", "Hello"),
        HEADER_UPDATE,
    ]
    before = export_records(cli, home, *records)
    assert export_records(cli, home, *records, make_prompt("c", opening, 9), make_prompt("u2", "hi", 9)) == before


def test_resume_keeps_the_first_start_time(home):
    headers = make_header(startTime="2026-08-04T09:00:00Z"), make_header(startTime="2026-08-05T09:00:00Z")
    [turn] = decode_records(home, headers[0], make_prompt("u", "hi"), headers[1])
    assert turn.metadata["_session"]["startTime"] == "2026-08-04T09:00:00Z"


def test_overwritten_header_field_is_metadata(home):
    home.write_file(CHAT, [make_header(mode="plan"), make_prompt("u1", "Hi"), {"$set": {"mode": "edit"}}])
    metadata = home.decode("gemini").turns[0].metadata["_session"]
    assert (metadata["mode"], metadata["_otherValues"]) == ("edit", {"mode": ["plan"]})
