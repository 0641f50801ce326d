import json

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

USER = ".config/Code/User"
WORKSPACE = f"{USER}/workspaceStorage/w"
LOG = f"{WORKSPACE}/chatSessions/s.jsonl"
EVENTS = f"{WORKSPACE}/GitHub.copilot-chat/transcripts/s.jsonl"
NOON = 1_781_006_400_000


def make_request(text, *response, rounds=(), outputs=None, timestamp=NOON, **fields):
    stored = {f"{call_id}__vscode-1": {"content": [{"value": output}]} for call_id, output in (outputs or {}).items()}
    return {
        "requestId": f"request-{text}",
        "timestamp": timestamp,
        "message": {"text": text},
        "response": [{"value": part} if isinstance(part, str) else part for part in response],
        "result": {"metadata": {"toolCallRounds": list(rounds), "toolCallResults": stored}},
        **fields,
    }


def make_snapshot(*requests, **fields):
    return {"kind": 0, "v": {"creationDate": NOON, "requests": list(requests), **fields}}


def make_push(keys, *items, **fields):
    return {"kind": 2, "k": keys, "v": list(items), **fields}


def make_tool_part(call_id, tool, **fields):
    return {"kind": "toolInvocationSerialized", "toolCallId": call_id, "toolId": tool, **fields}


def make_terminal_part(call_id, command, **fields):
    data = {"kind": "terminal", "commandLine": {"original": command}, **fields}
    return make_tool_part(call_id, "run_in_terminal", toolSpecificData=data)


def make_round(text, call_id=None, name=None, **arguments):
    calls = [{"id": f"{call_id}__vscode-1", "name": name, "arguments": json.dumps(arguments)}] if call_id else []
    return {"response": text, "toolCalls": calls}


def decode_requests(home, *requests, **fields):
    home.write_file(LOG, [make_snapshot(*requests, **fields)])
    return home.decode("copilot_chat").sessions["s"]


def export_requests(cli, home, *requests):
    home.write_file(LOG, [make_snapshot(*requests)])
    return export_turns(cli)["s"]


@pytest.mark.parametrize(
    ("variable", "user"),
    [
        (None, ".config/VSCodium/User"),
        (None, "Library/Application Support/Code - Insiders/User"),
        (None, "AppData/Roaming/Code/User"),
        (None, "Library/Application Support/Positron/User"),
        (None, ".positron-server/data/User"),
        (None, ".var/app/com.visualstudio.code/config/Code/User"),
        (None, ".vscode-server/data/User"),
        (None, ".local/share/code-server/User"),
        ("XDG_CONFIG_HOME", "x/Code/User"),
        ("VSCODE_APPDATA", "x/Code/User"),
        ("VSCODE_PORTABLE", "x/user-data/User"),
    ],
)
def test_store_locations(home, monkeypatch, variable, user):
    if variable:
        monkeypatch.setenv(variable, str(home.path / "x"))
    home.write_file(f"{user}/globalStorage/emptyWindowChatSessions/s.jsonl", [make_snapshot(make_request("Hi"))])
    [turn] = home.decode("copilot_chat").sessions["s"]
    assert (turn.text, turn.project_path) == ("Hi", None)


def test_root_can_be_an_exported_chat(home):
    path = home.write_file("chat.json", {"requests": [make_request("Hi", "Hello")]})
    assert get_responses(home.decode("copilot_chat", roots=[path]).sessions["chat"]) == ["Hello"]


def test_root_directory_yields_only_sessions(home):
    home.write_file("copy/w/chatSessions/s.jsonl", [make_snapshot(make_request("Hi"))])
    home.write_file("copy/w/chatEditingSessions/s/state.json", "not a session")
    assert list(home.decode("copilot_chat", roots=[home.path / "copy/w"]).sessions) == ["s"]


def test_newest_copy_is_decoded(home):
    first, second = make_request("One"), make_request("Two", timestamp=NOON + 5)
    home.write_file(f"{USER}/workspaceStorage/z/chatSessions/s.jsonl", [make_snapshot(first)])
    home.write_file(f"{USER}/globalStorage/transferredChatSessions/z.json", {"sessionId": "s", "requests": [first]})
    home.write_file(
        f"{WORKSPACE}/chatSessions/s.json", {"requests": [first, make_request("Undone", timestamp=NOON + 9)]}
    )
    home.write_file(f"{WORKSPACE}/workspace.json", {"folder": "file:///code/app"})
    home.write_file(LOG, [make_snapshot(first, second)])
    [turns] = home.decode("copilot_chat").sessions.values()
    assert (get_prompts(turns), turns[0].project_path) == (["One", "Two"], "/code/app")


def test_directory_is_inferred_from_sibling_sessions(home):
    home.write_file(f"{WORKSPACE}/chatSessions/failed.jsonl", [make_snapshot(make_request("Hi"))])
    home.write_file(
        LOG, [make_snapshot(make_request("Hi", result={"metadata": {"cacheKey": "file:///code/app,file:///code/lib"}}))]
    )
    assert [turns[0].project_path for turns in home.decode("copilot_chat").sessions.values()] == ["/code/app"] * 2


def test_truncating_pushes_replace_text_and_deactivate_requests(home):
    stream = ["requests", 0, "response"]
    entries = [
        make_snapshot(make_request("One", "Hel")),
        make_push(stream, {"value": "Hello"}, i=0),
        make_push(["requests"], make_request("Old")),
    ]
    entries += [make_push(["requests"], make_request("New"), i=1), {"kind": 1, "k": ["customTitle"], "v": "T"}]
    home.write_file(
        LOG, [*entries, {"kind": 3, "k": ["customTitle"]}, make_push(["pendingRequests"], make_request("Unsent"))]
    )
    turns = home.decode("copilot_chat").sessions["s"]
    assert [(turn.text, turn.active) for turn in turns] == [
        ("One", True),
        ("Hello", True),
        ("Old", False),
        ("New", True),
    ]
    assert turns[0].title is None


def test_missing_first_line_and_truncated_last_line(home):
    entries = [
        {"kind": 1, "k": ["inputState", "inputText"], "v": "Draft"},
        make_push(["requests"], make_request("Third")),
    ]
    entries += [
        make_push(["requests", 2, "response"], {"value": "3"}),
        make_push(["requests"], make_request("Fourth", "4")),
    ]
    home.write_file(LOG, "\ufeff" + "".join(json.dumps(entry) + "\r\n" for entry in entries) + '{"kind": 2, "k')
    assert [turn.text for turn in home.decode("copilot_chat").sessions["s"]] == ["Third", "3", "Fourth", "4"]


def test_export_during_a_response_duplicates_nothing(cli, home):
    cli.install_fixture("copilot_chat/log")
    [log] = home.path.rglob("*.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    for count in range(2, len(lines) + 1):
        log.write_text("".join(lines[:count]))
        turns = export_turns(cli)[log.stem]
    assert get_responses(turns) == ["Adding a marker.", "One snapshot needs updating.", "I will regenerate"]
    assert [call.name for call in get_tool_calls(turns)] == ["replace_string_in_file", "run_in_terminal"]
    assert [turn.usage.output for turn in turns if turn.usage] == [180]


def test_buttons_notifications_and_undone_requests_are_not_prompts(home):
    generated = (
        make_request("@agent Try Again", "Again", confirmation="Try Again"),
        make_request("Ended", isSystemInitiated=True),
    )
    turns = decode_requests(home, make_request("Hi"), *generated, make_request("Undone", "No", isHidden=True))
    assert (get_prompts(turns), get_responses(turns)) == (["Hi"], ["Again"])


def test_incomplete_rounds_take_text_from_display_parts(home):
    output = {"text": "a.py\r\n\x1b[?2004h"}
    parts = (
        "Reading.",
        make_tool_part("k1", "copilot_readFile"),
        "Listing.",
        make_terminal_part("k2", "ls", terminalCommandOutput=output),
    )
    rounds = [make_round("Reading.", "k1", "read_file", filePath="a.py"), make_round("")]
    turns = decode_requests(
        home, make_request("Hi", *parts, "So", rounds=rounds, outputs={"k1": "x"}, modelState={"value": 1})
    )
    assert get_responses(turns) == ["Reading.", "Listing.", "So"]
    assert [(call.name, call.summary) for call in get_tool_calls(turns)] == [
        ("read_file", "a.py"),
        ("run_in_terminal", "ls"),
    ]
    assert [result.output for result in get_tool_results(turns)] == ["x", "a.py\n"]


def test_unrelated_ids_pair_by_order_past_an_undisplayed_call(home):
    rounds = [make_round("", "k1", "manage_todo_list"), make_round("", "k2", "run_in_terminal"), make_round("Done")]
    parts = make_terminal_part("other", "make", terminalCommandState={"exitCode": 2})
    turns = decode_requests(home, make_request("Hi", parts, "Done", rounds=rounds, outputs={"k1": "ok", "k2": "no"}))
    assert [(result.is_error, result.details) for result in get_tool_results(turns)] == [
        (False, None),
        (True, {"exitCode": 2}),
    ]


def test_rejected_edit_modifies_no_file(home):
    rounds = [make_round("", "k1", "create_file", filePath="a.py"), make_round("Skipped")]
    turns = decode_requests(
        home, make_request("Hi", make_tool_part("k1", "copilot_createFile", isConfirmed={"type": 5}), rounds=rounds)
    )
    assert (get_tool_results(turns)[0].is_error, turns[1].files_touched) == (True, [])


def test_external_output_is_read_or_marked_pruned(home):
    home.write_file(f"{USER}/caches/copilot-terminal-output/a.txt", "All")
    home.write_file(f"{WORKSPACE}/GitHub.copilot-chat/chat-session-resources/s/k2/content.txt", "Whole")
    outputs = {
        "k1": "[Output too large (22KB). Full output saved to: C:\\a b\\copilot-terminal-output\\a.txt]",
        "k2": "Large tool result (30KB) written to file. Read it at: /old/chat-session-resources/s/k2/content.txt",
        "k3": "[Output too large (22KB). Full output saved to: /old/copilot-terminal-output/gone.txt]",
    }
    rounds = [make_round("", call_id, "run_in_terminal") for call_id in outputs]
    actual = get_tool_results(decode_requests(home, make_request("Hi", rounds=rounds, outputs=outputs)))
    assert ([result.output for result in actual[:2]], actual[2].details) == (["All", "Whole"], {"pruned": True})


def test_subagent_calls_are_not_calls_of_the_parent(home):
    task = make_tool_part(
        "k1", "runSubagent", toolSpecificData={"kind": "subagent", "prompt": "Look", "result": "Found"}
    )
    turns = decode_requests(
        home, make_request("Hi", task, make_tool_part("k2", "copilot_readFile", subAgentInvocationId="k1"))
    )
    [result] = get_tool_results(turns)
    assert (len(get_tool_calls(turns)), result.output, result.details["childCalls"][0]["name"]) == (
        1,
        "Found",
        "copilot_readFile",
    )


def test_inherited_requests_keep_their_timestamp_and_have_no_usage(home):
    copied = make_request("One", "1", responseTimestamp=NOON - 60_000, completionTokens=7)
    turns = decode_requests(
        home, copied, make_request("Two", "2", timestamp=NOON + 5, responseTimestamp=NOON + 5, completionTokens=9)
    )
    assert [turn.inherited for turn in turns] == [True, True, False, False]
    assert (turns[0].timestamp, turns[1].usage, turns[3].usage.output) == (
        "2026-06-09T11:59:00.000Z",
        None,
        9,
    )


def test_only_explicit_attachments_are_context_files(home):
    variables = [
        {"kind": "file", "id": "a", "value": {"uri": {"scheme": "file", "path": "/a.py"}, "range": {}}},
        {"kind": "file", "id": "vscode.implicit.file", "value": {"scheme": "file", "path": "/open.py"}},
        {"kind": "image", "name": "shot", "mimeType": "image/png", "value": {"0": 80, "1": 78, "2": 71}},
    ]
    [turn] = decode_requests(home, make_request("Hi", variableData={"variables": variables}))
    assert (turn.context_files, turn.attachments[0].data) == (["/a.py"], "UE5H")


def test_emptied_session_is_restored_from_the_event_log(home):
    task = {"toolCallId": "k1", "name": "runSubagent", "arguments": '{"prompt": "Look"}'}
    logged = [
        ("user.message", {"content": "Hi"}),
        ("assistant.message", {"toolRequests": [task]}),
        ("user.message", {"content": "Look"}),
        ("assistant.message", {"content": "Found"}),
        ("tool.execution_complete", {"toolCallId": "k1"}),
        ("assistant.message", {"content": "Done"}),
    ]
    home.write_file(EVENTS, [{"type": kind, "data": data} for kind, data in logged])
    turns = decode_requests(home)
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "unknown")) == (["Hi"], ["Done"], [])
    assert get_tool_results(turns)[0].details["childMessages"] == [{"text": "Found", "calls": []}]


@pytest.mark.parametrize("ending", ["Done", ""])
def test_calls_pair_when_only_some_keep_the_model_id(home, ending):
    listing, build = (f"0a1b2c3d-0000-4000-8000-00000000000{number}" for number in (1, 2))
    names = {"k1": "read_file", "k2": "list_dir", "k3": "create_file", "k4": "run_in_terminal"}
    rounds = [*(make_round("", call_id, name) for call_id, name in names.items()), make_round(ending)]
    failed = make_terminal_part(build, "make", terminalCommandState={"exitCode": 2})
    parts = make_tool_part(listing, "copilot_listDirectory"), make_tool_part("k3", "copilot_createFile"), failed
    turns = decode_requests(home, make_request("Hi", *parts, ending, rounds=rounds, outputs=dict.fromkeys(names, "x")))
    assert ([call.name for call in get_tool_calls(turns)], get_event_details(turns, "notice")) == (
        [*names.values()],
        [],
    )
    assert [result.is_error for result in get_tool_results(turns)] == [False, False, False, True]


def test_parallel_and_undisplayed_calls_are_not_duplicated_by_an_early_export(cli, home):
    parts = (
        "Both.",
        make_tool_part("k1", "copilot_readFile"),
        make_tool_part("k2", "copilot_readFile"),
        make_terminal_part("k4", "ls"),
        "Done",
    )
    for count in range(1, len(parts)):
        export_requests(cli, home, make_request("Hi", *parts[:count], completionTokens=count))
    parallel = make_round("Both.", "k1", "read_file")
    parallel["toolCalls"] += make_round("", "k2", "read_file")["toolCalls"]
    rounds = parallel, make_round("", "k3", "memory"), make_round("", "k4", "run_in_terminal"), make_round("Done")
    turns = export_requests(cli, home, make_request("Hi", *parts, rounds=rounds, completionTokens=9))
    assert ([call.id for call in get_tool_calls(turns)], get_responses(turns)) == (
        ["k1", "k2", "k3", "k4"],
        ["Both.", "Done"],
    )
    assert [turn.usage.output for turn in turns if turn.usage] == [9]


def test_unfinished_display_text_is_replaced_by_the_final_text(cli, home):
    parts = "See ", {"kind": "inlineReference", "name": "tides.py"}, " for"
    export_requests(cli, home, make_request("Hi", *parts, modelState={"value": 0}))
    turns = decode_requests(
        home, make_request("Hi", *parts, " it.", rounds=[make_round("See [tides.py](src/tides.py) for it.")])
    )
    assert [(turn.text, turn.detail) for turn in turns[1:]] == [("See [tides.py](src/tides.py) for it.", None)]


def test_edit_fences_are_not_response_text(home):
    turns = decode_requests(
        home, make_request("Hi", "\n```\n\n```\n\n```\n", make_tool_part("k1", "copilot_applyPatch"), "```\nls\n```")
    )
    assert get_responses(turns) == ["```\nls\n```"]


def test_rounds_logged_before_display_parts_duplicate_nothing(cli, home):
    rounds = make_round("", "k1", "read_file"), make_round("", "k2", "run_in_terminal"), make_round("Done")
    parts = make_tool_part("k1", "copilot_readFile"), make_terminal_part("k2", "ls"), "Done"
    export_requests(cli, home, make_request("Hi", parts[0], rounds=rounds))
    turns = export_requests(cli, home, make_request("Hi", *parts, rounds=rounds))
    assert ([call.id for call in get_tool_calls(turns)], get_responses(turns)) == (["k1", "k2"], ["Done"])


@pytest.mark.parametrize("displayed_id", ["k2", "0a1b2c3d-0000-4000-8000-000000000002"])
def test_deferred_call_is_one_call_with_its_result(cli, home, displayed_id):
    question = {"kind": "confirmation", "title": "Continue to iterate?"}
    rounds = make_round("", "k1", "read_file"), make_round("Building.", "k2", "run_in_terminal", command="make")
    stopped = make_request(
        "Hi", make_tool_part("k1", "copilot_readFile"), "Building.", question, rounds=rounds, outputs={"k1": "x"}
    )
    stopped["result"]["metadata"]["maxToolCallsExceeded"] = True
    export_requests(cli, home, stopped)
    question["isUsed"] = True
    ran = make_terminal_part(displayed_id, "make", terminalCommandState={"exitCode": 2})
    export_requests(cli, home, stopped, make_request("Continue", ran, confirmation="Continue"))
    completed = {"rounds": [make_round("Failed")], "outputs": {"k2": "no rule"}, "confirmation": "Continue"}
    turns = export_requests(cli, home, stopped, make_request("Continue", ran, "Failed", **completed))
    assert ([call.id for call in get_tool_calls(turns)], get_responses(turns)) == (
        ["k1", "k2"],
        ["Building.", "Failed"],
    )
    assert [(result.output, result.is_error) for result in get_tool_results(turns)] == [("x", False), ("no rule", True)]
    assert (len(get_event_details(turns, "notice")), all(turn.active for turn in turns)) == (2, True)


def test_plans_external_edits_and_routing_are_known_parts(home):
    edit = {"kind": "externalEdit", "uri": {"scheme": "file", "path": "/a.py"}, "editKind": "edit"}
    plan = {"kind": "planReview", "title": "Plan", "content": "1. Test"}
    turns = decode_requests(home, make_request("Hi", {"kind": "autoModeResolution"}, "Done", edit, plan))
    assert [notice["text"] for notice in get_event_details(turns, "notice")] == ["Plan\n1. Test"]
    assert (turns[1].files_touched, get_event_details(turns, "unknown")) == (["/a.py"], [])


def test_delegated_request_is_not_a_prompt(home):
    assert get_prompts(
        decode_requests(home, make_request("Hi"), make_request("Port it", origin={"kind": "delegation"}))
    ) == ["Hi"]


def test_prompt_keeps_edited_file_events(home):
    undone = [{"uri": {"scheme": "file", "path": "/a.py"}, "eventKind": 2}]
    assert decode_requests(home, make_request("Hi", editedFileEvents=undone))[0].detail == {"editedFiles": undone}


def test_event_log_notifications_and_buttons_are_not_prompts(home):
    texts = "Hi", "[Terminal 7 notification: command completed.]\nTerminal output:", 'Continue: "Continue to iterate?"'
    home.write_file(EVENTS, [{"type": "user.message", "data": {"content": text}} for text in texts])
    turns = decode_requests(home)
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (["Hi"], list(texts[1:]))


def test_response_that_a_hook_continued_takes_its_text_from_display_parts(home):
    rounds = [make_round("Fixed.") | {"hookContext": "Add a test"}]
    parts = "Fixed.", {"kind": "hook", "hookType": "Stop"}, "Now the te"
    turns = decode_requests(home, make_request("Hi", *parts, rounds=rounds))
    assert get_responses(turns) == ["Fixed.\n\nNow the te"]


def test_legacy_error_field_is_an_error_event(home):
    turns = decode_requests(home, make_request("Hi", "So", result=None, responseErrorDetails={"message": "Too long"}))
    assert get_event_details(turns, "error") == ["Too long"]


@pytest.mark.parametrize("entry", [make_push(["requests"], make_request("Two")), {"kind": 1, "k": ["a"], "v": 1}])
def test_log_without_its_first_line_is_reported(home, entry):
    path = home.write_file(LOG, [entry])
    assert [diagnostic.path for diagnostic in home.decode("copilot_chat").diagnostics] == [str(path)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("rounds", "name"), [([], "visible"), ([make_round("", "k1", "fetch")], "fetch")])
def test_parts_that_share_an_id_are_one_call(home, order, rounds, name):
    parts = [make_tool_part("k1", "internal", presentation="hidden"), make_tool_part("k1", "visible")][::order]
    hidden_edit = make_tool_part("k2", "copilot_replaceString", presentation="hidden")
    turns = decode_requests(home, make_request("Hi", *parts, hidden_edit, rounds=rounds))
    assert [call.name for call in get_tool_calls(turns)] == [name, "copilot_replaceString"]


@pytest.mark.parametrize("has_rounds", [False, True])
@pytest.mark.parametrize(("stop_id", "expected"), [("u1", ["A"]), ("u2", ["A", "B"]), ("unknown", ["A", "B", "Done"])])
def test_undo_stop_deactivates_only_the_end_of_a_response(home, has_rounds, stop_id, expected):
    parts = "A", make_tool_part("k1", "edit"), {"kind": "undoStop", "id": "u1"}
    parts += "B", make_tool_part("k2", "edit"), {"kind": "undoStop", "id": "u2"}, "Done"
    rounds = [make_round("A", "k1", "edit"), make_round("B", "k2", "edit"), make_round("Done")] * has_rounds
    request = make_request("Hi", *parts, rounds=rounds, shouldBeRemovedOnSend={"afterUndoStop": stop_id})
    turns = decode_requests(home, request)
    assert (get_prompts(turns), get_responses(turns), len(turns)) == (["Hi"], expected, 4)


def test_undo_stop_splits_text_that_no_call_separates(home):
    parts = "Kept.", {"kind": "undoStop", "id": "u"}, "Undone."
    turns = decode_requests(home, make_request("Hi", *parts, shouldBeRemovedOnSend={"afterUndoStop": "u"}))
    assert [(turn.text, turn.active) for turn in turns[1:]] == [("Kept.", True), ("Undone.", False)]


def test_each_token_count_comes_from_the_first_field_that_has_it(home):
    result = {"usage": {"promptTokens": 900, "completionTokens": 5}}
    prompt, turn = decode_requests(home, make_request("Hi", "So", result=result, promptTokens=0, completionTokens=30))
    assert (turn.usage.input, turn.usage.output, prompt.metadata["result"]) == (900, 30, result)
