import json

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

START = 1_773_133_200_000
CLINE = ".cline/data"
USER = ".config/Code/User"
ROO = f"{USER}/globalStorage/rooveterinaryinc.roo-cline"
DETAILS = "<environment_details>\n# Current Working Directory ({}) Files\n</environment_details>"


def make_row(second, kind, text="", **fields):
    text = text if isinstance(text, str) else json.dumps(text)
    return {"ts": START + second * 1000, "type": "say", "say": kind, "text": text, **fields}


def make_request(second, **info):
    return make_row(second, "api_req_started", {"tokensIn": 10, "tokensOut": second, **info})


def make_message(role, second, *blocks, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"role": role, "content": content, **({} if second is None else {"ts": START + second * 1000}), **fields}


ROWS = [make_row(0, "task", "Hi"), make_request(1), make_row(2, "text", "Hello.")]
MESSAGES = [make_message("user", 1, "<task>\nHi\n</task>"), make_message("assistant", 3, "Hello.")]


def write_task(home, rows=ROWS, messages=MESSAGES, store=CLINE):
    for name, content in (("ui_messages.json", rows), ("api_conversation_history.json", messages)):
        if content is not None:
            home.write_file(f"{store}/tasks/t1/{name}", content)


def decode_exchange(home, text, *blocks):
    write_task(home, messages=[MESSAGES[0], make_message("assistant", 3, text), make_message("user", 4, *blocks)])
    return home.decode("cline").sessions["t1"]


def write_session(home, *messages, session_id="s1", store=f"{CLINE}/sessions", **metadata):
    home.write_file(f"{store}/{session_id}/{session_id}.json", {"cwd": "/work/app", "metadata": metadata})
    return home.write_file(
        f"{store}/{session_id}/{session_id}.messages.json", {"sessionId": session_id, "messages": list(messages)}
    )


@pytest.mark.parametrize(
    ("store", "agent"),
    [
        ("Library/Application Support/Cursor/User/globalStorage/saoudrizwan.claude-dev", "cline"),
        ("AppData/Roaming/VSCodium/User/globalStorage/kilocode.kilo-code", "kilo"),
        (f"{USER}/globalStorage/kilocode.kilo-code-nightly", "kilo"),
        (".vscode-server/data/User/globalStorage/rooveterinaryinc.roo-code-nightly", "roo"),
        (".vscode-mock/global-storage", "roo"),
        (".kilocode/cli/global", "kilo"),
    ],
)
def test_store_directory_determines_agent(cli, home, store, agent):
    write_task(home, store=store)
    assert export_turns(cli)["t1"][0].agent == agent


@pytest.mark.parametrize(
    ("variable", "suffix"),
    [("CLINE_DIR", "/data/sessions"), ("CLINE_DATA_DIR", "/sessions"), ("CLINE_SESSION_DATA_DIR", "")],
)
def test_environment_variables_relocate_store(home, monkeypatch, variable, suffix):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    write_session(home, make_message("user", 0, "Hi"), store=f"moved{suffix}")
    assert get_prompts(home.decode("cline").sessions["s1"]) == ["Hi"]


@pytest.mark.parametrize(
    ("extension", "prefix"), [("rooveterinaryinc.roo-cline", "roo-cline"), ("kilocode.kilo-code", "kilo-code")]
)
def test_custom_storage_uses_editor_index(home, extension, prefix):
    setting = json.dumps({f"{prefix}.customStoragePath": str(home.path / "moved")})
    home.write_file(f"{USER}/settings.json", f"// mine\n{setting[:-1]},}}")
    home.write_file(f"{USER}/globalStorage/{extension}/settings/modes.yaml", "")
    index = {"key": "kilocode.kilo-code", "value": {"taskHistory": [{"id": "t1", "workspace": "/work/app"}]}}
    home.write_database(f"{USER}/globalStorage/state.vscdb", "CREATE TABLE ItemTable (key, value)", ItemTable=[index])
    write_task(home, store="moved")
    assert home.decode(prefix.partition("-")[0]).turns[0].cwd == "/work/app"


def test_custom_storage_outside_another_home_is_skipped(cli, home):
    write_task(home, store="moved")
    home.write_file(f"other/{USER}/settings.json", {"roo-cline.customStoragePath": str(home.path / "moved")})
    home.write_file(f"other/{ROO}/settings/modes.yaml", "")
    assert cli.export("--home", home.path / "other", status=None) == {}
    assert "settings.json" in cli.last_result.err


@pytest.mark.parametrize("root", ["", "/tasks/t1", "/tasks/t1/ui_messages.json"])
def test_root_accepts_store_task_or_file(home, root):
    write_task(home, store="backup")
    assert get_responses(home.decode("roo", roots=[home.path / f"backup{root}"]).turns) == ["Hello."]


def test_unindexed_task_takes_cwd_from_environment_details(home):
    first = make_message("user", 1, f"<task>{DETAILS.format('/other')}</task>", DETAILS.format("c:/src/app (old)"))
    write_task(home, messages=[first, MESSAGES[1]])
    assert home.decode("cline").sessions["t1"][0].cwd == "c:\\src\\app (old)"


def test_legacy_file_name_and_usage_row(home):
    rows = [
        make_row(0, "text", "Hi"),
        make_row(1, "api_req_started", {}),
        make_row(2, "api_req_finished", {"tokensIn": 7}),
    ]
    home.write_file(f"{CLINE}/tasks/t1/claude_messages.json", rows)
    write_task(home, None)
    turns = home.decode("cline").sessions["t1"]
    assert (get_prompts(turns), turns[1].usage.input) == (["Hi"], 7)


def test_xml_values_are_unescaped_and_text_may_mention_a_tool_tag(home):
    content = "a < b && </content> </write_to_file> x"
    text = f"Using <write_to_file> now.\n<write_to_file><path>a</path><content>\n{content}\n</content></write_to_file>"
    turns = decode_exchange(home, text)
    assert get_responses(turns) == ["Using <write_to_file> now."]
    assert get_tool_calls(turns)[0].input == {"path": "a", "content": content}


def test_interruption_closes_call_and_is_a_notice(home):
    turns = decode_exchange(home, "Reading.\n<read_file>\n<path>a.p\n\n[Response interrupted by user]")
    assert (get_responses(turns), get_tool_calls(turns)[0].input) == (["Reading."], {"path": "a.p"})
    assert get_event_details(turns, "notice") == ["[Response interrupted by user]"]


def test_failed_edit_modifies_no_files(home):
    failure = "[write_to_file for 'a'] Result:", "The tool execution failed with the following error:"
    turns = decode_exchange(home, "<write_to_file><path>a</path></write_to_file>", *failure)
    assert (get_tool_results(turns)[0].is_error, turns[1].files_touched) == (True, [])


def test_result_is_paired_with_latest_call(home):
    read = "<read_file><path>{}</path></read_file>".format
    messages = [make_message("assistant", 3, read("a")), make_message("assistant", 5, read("b"))]
    write_task(home, messages=[MESSAGES[0], *messages, make_message("user", 6, "[read_file for 'b'] Result:\nB")])
    assert [len(turn.tool_results) for turn in home.decode("cline").sessions["t1"] if turn.tool_calls] == [0, 1]


def test_prompts_without_ui_log_come_from_wrappers_outside_file_content(home):
    denial = {"type": "tool_result", "tool_use_id": "c", "content": '{"status":"denied","feedback":"Not that"}'}
    messages = [
        *(MESSAGES[0], make_message("assistant", 3, "<read_file><path>a</path></read_file>")),
        make_message("user", 4, "[read_file for 'a'] Result:", "<task>a template</task>"),
        make_message("assistant", 5, {"type": "tool_use", "id": "c", "name": "execute_command", "input": {}}),
        make_message("user", 6, denial),
    ]
    write_task(home, None, messages)
    assert get_prompts(home.decode("cline").sessions["t1"]) == ["Hi", "Not that"]


def test_condensed_responses_are_recovered_from_ui_log(home):
    rows = [
        *ROWS,
        make_row(3, "command", "lsREQ_APP"),
        make_row(4, "command_output", "a.py"),
        make_row(5, "user_feedback", "More"),
    ]
    messages = [
        MESSAGES[0],
        make_message("assistant", 7, "So far.", isSummary=True),
        make_message("assistant", 8, "Done."),
    ]
    write_task(home, [*rows, make_request(6), make_row(8, "text", "Done.")], messages, ROO)
    turns = home.decode("roo").sessions["t1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Hi", "More"], ["Hello.", "Done."])
    assert (get_tool_calls(turns)[0].summary, get_tool_results(turns)[0].output) == ("ls", "a.py")
    assert get_event_details(turns, "compaction") == ["So far."]


def test_messages_without_timestamps_are_matched_by_request_text(home):
    task, resumed = "<task>Hi</task>", "<user_message>Go on</user_message>"
    rows = [
        make_row(0, "task", "Hi"),
        make_request(1, request=task),
        make_row(2, "text", "Hel"),
        make_row(3, "user_feedback", "Go on"),
    ]
    messages = [make_message("user", None, task, resumed), make_message("assistant", None, "Done.")]
    write_task(home, [*rows, make_request(4, request=f"{task}\n\n{resumed}"), make_row(5, "text", "Done.")], messages)
    assert [turn.text for turn in home.decode("cline").sessions["t1"]] == ["Hi", "Hel", "Go on", "Done."]


def test_response_is_not_duplicated_when_api_log_is_updated(cli, home):
    write_task(home, messages=MESSAGES[:1])
    export_turns(cli)
    write_task(home, messages=[MESSAGES[0], make_message("assistant", 3, "Hello. How can I help?")])
    assert get_responses(export_turns(cli)["t1"]) == ["Hello. How can I help?"]


@pytest.mark.parametrize("truncated", ["rows", "messages"])
def test_truncated_log_is_completed_from_the_other_log(home, truncated):
    logs = {"rows": ROWS, "messages": MESSAGES}
    write_task(home, **logs | {truncated: json.dumps(logs[truncated])[:-20]})
    result = home.decode("cline")
    assert (get_prompts(result.turns), get_responses(result.turns)) == (["Hi"], ["Hello."])
    assert {diagnostic.code for diagnostic in result.diagnostics} == {"corrupt-data"}


def test_rows_after_corrupt_row_are_decoded(home):
    write_task(home, json.dumps([*ROWS, make_row(5, "user_feedback", "More")]).replace('"Hi"', '"H"i"'))
    assert get_prompts(home.decode("cline").sessions["t1"]) == ["Hi", "More"]


def test_emptied_log_does_not_duplicate_archived_turns(cli, home):
    write_task(home)
    before = export_turns(cli)
    write_task(home, "")
    assert export_turns(cli) == before


@pytest.mark.parametrize(("tokens", "uncached"), [(1000, 100), (4, 4)])
def test_roo_input_excludes_cached_tokens(home, tokens, uncached):
    write_task(home, [ROWS[0], make_request(1, tokensIn=tokens, cacheReads=900)], store=ROO)
    assert home.decode("roo").sessions["t1"][1].usage.input == uncached


@pytest.mark.parametrize("keeps_directory", [True, False])
def test_task_resumed_as_session_is_not_duplicated(cli, home, keeps_directory):
    if keeps_directory:
        write_task(home)
        export_turns(cli)
    copies = [{"role": old["role"], "content": old["content"]} for old in MESSAGES]
    warning = {"role": "user", "content": "Warning: this is a legacy conversation, which means..."}
    write_session(home, *copies, warning, make_message("user", 9, "<user_input>More</user_input>"), session_id="t1")
    turns = export_turns(cli)["t1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Hi", "More"], ["Hello."])


def test_session_prompts_exclude_wrappers_and_notices(home):
    texts = (
        '<user_input mode="act"><mode_notice>Now act</mode_notice>\nGo</user_input>',
        '<user_command slash="review">Review the diff</user_command> twice',
        '<user_input mode="act">[TASK RESUMPTION] Go on</user_input>',
    )
    write_session(home, *(make_message("user", second, text) for second, text in enumerate(texts)))
    assert get_prompts(home.decode("cline").sessions["s1"]) == ["Go", "/review twice"]


def test_turns_before_fork_are_inherited(home):
    fork = {"forkedFromSessionId": "s0", "forkedAt": "2026-03-10T09:00:05Z"}
    write_session(home, make_message("user", 0, "Hi"), make_message("user", 9, "More"), fork=fork)
    turns = home.decode("cline").sessions["s1"]
    assert [(turn.origin_session_id, turn.inherited) for turn in turns] == [("s0", True), ("s0", False)]


def test_session_without_manifest_takes_cwd_from_database(home):
    write_session(home, make_message("user", 0, "Hi")).with_name("s1.json").unlink()
    index = [{"session_id": "s1", "cwd": "/work/indexed"}]
    home.write_database(f"{CLINE}/db/sessions.db", "CREATE TABLE sessions (session_id, cwd)", sessions=index)
    assert home.decode("cline").sessions["s1"][0].cwd == "/work/indexed"


@pytest.mark.parametrize("kind", ["deleted_api_reqs", "api_req_deleted"])
def test_usage_of_requests_deleted_by_restore_is_counted(home, kind):
    write_task(home, [*ROWS, make_row(9, kind, {"tokensIn": 70, "tokensOut": 7})])
    assert [turn.usage.output for turn in home.decode("cline").sessions["t1"] if turn.usage] == [1, 7]


def test_prompt_missing_from_ui_log_keeps_its_position(home):
    rows = [*ROWS, make_row(8, "user_feedback", "Third"), make_request(9)]
    messages = [
        *MESSAGES,
        make_message("user", 4, "<user_message>Second</user_message>"),
        make_message("assistant", 5, "Two."),
    ]
    messages += [make_message("user", 9, "<user_message>Third</user_message>"), make_message("assistant", 10, "Three.")]
    write_task(home, rows, messages, ROO)
    assert [turn.text for turn in home.decode("roo").sessions["t1"]] == [
        "Hi",
        "Hello.",
        "Second",
        "Two.",
        "Third",
        "Three.",
    ]


def test_result_header_may_use_tool_alias(home):
    call = {"type": "tool_use", "id": "c1", "name": "use_subagents", "input": {}}
    [result] = get_tool_results(decode_exchange(home, call, "[subagents] Result:\nAll done"))
    assert (result.call_id, result.output) == ("c1", "All done")


def test_results_without_api_log_come_from_request_text(home):
    copy = "[read_file for 'a.py'] Result:\n\nx = 1\n\n[execute_command for 'ls'] Result:\n\nExit code: 2"
    copy += f"\n\n{DETAILS.format('/app')}"
    displayed = [
        make_row(3, "tool", {"tool": "readFile"}),
        make_row(4, "command", "ls"),
        make_row(5, "command_output", "no"),
    ]
    write_task(home, [*ROWS, *displayed, make_request(6, request=copy), make_request(7, request=copy)], None)
    turns = home.decode("cline").sessions["t1"]
    assert [(result.name, result.output) for result in get_tool_results(turns)] == [
        ("readFile", "x = 1"),
        ("command", "Exit code: 2"),
    ]
    assert get_event_details(turns, "context") == [DETAILS.format("/app")]


def test_call_is_not_duplicated_when_api_log_is_updated(cli, home):
    rows = [*ROWS, make_row(3, "tool", {"tool": "readFile", "path": "a.py"})]
    write_task(home, rows, MESSAGES[:1])
    export_turns(cli)
    write_task(
        home, rows, [MESSAGES[0], make_message("assistant", 3, "Hello.<read_file><path>a.py</path></read_file>")]
    )
    assert [call.name for call in get_tool_calls(export_turns(cli)["t1"])] == ["read_file"]


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ('Now <user_command slash="lint">Run ruff</user_command> it', "Now /lint it"),
        ('<user_command slash="a">One</user_command> and <user_command slash="b">Two</user_command>', "/a and /b"),
        (
            '<user_command slash="team">spawn a team of agents for the following task: Port it</user_command>',
            "/team Port it",
        ),
        ("See Terminal Output (see below for output)\n\n<terminal_output>\n$ ls\n</terminal_output>", "See @terminal"),
        ("Parse this:\n\n<terminal_output>\n$ ls\n</terminal_output>", None),
    ],
)
def test_session_commands_and_mentions_are_restored(home, stored, typed):
    write_session(home, make_message("user", 0, f'<user_input mode="act">{stored}</user_input>'))
    assert get_prompts(home.decode("cline").sessions["s1"]) == [typed or stored]


def test_file_content_in_session_prompt_is_context(home):
    content = '<file_content path="a.py">\nx = 1\n</file_content>\n\n<file_content path="b c.py">\n\n</file_content>'
    text = "It's 'a.py' (see below for file content), not 'b c.py' (see below for file content)"
    write_session(home, make_message("user", 0, f'<user_input mode="act">{text}\n\n{content}</user_input>'))
    [turn] = home.decode("cline").sessions["s1"]
    assert turn.text == 'It\'s @/a.py, not @"/b c.py"'
    assert (turn.context_files, turn.detail) == (["a.py", "b c.py"], content)


@pytest.mark.parametrize(
    "text",
    [
        '<user_input mode="act">System-delivered teammate async run updates:\n- r1 (ann) -> completed</user_input>',
        "Detected 3 consecutive identical calls to `editor`; consider trying a different approach.",
        "Stopped after 6/6 consecutive mistakes (api_error) at iteration 9.",
        "ERROR: EMPTY CONTENT",
    ],
)
def test_session_harness_text_is_not_a_prompt(home, text):
    write_session(home, make_message("user", 0, "Hi"), make_message("user", 1, text))
    turns = home.decode("cline").sessions["s1"]
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi"], [text])


DENIED = "User denied the tool execution The user provided the following feedback:\n<feedback>\nNot now\n</feedback>"


@pytest.mark.parametrize(
    ("name", "output", "failed", "typed"),
    [
        ("ask_question", "Neither", False, ["Neither"]),
        ("ask_question", "Tabs", False, []),
        ("ask_question", "[User dismissed the question]", False, []),
        ("editor", json.dumps({"error": DENIED}), True, ["Not now"]),
        ("read_files", json.dumps({"error": DENIED}), False, []),
    ],
)
def test_typed_text_in_session_result_is_a_prompt(home, name, output, failed, typed):
    call = {"type": "tool_use", "id": "c", "name": name, "input": {"question": "Which?", "options": ["Tabs", "Spaces"]}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": output, "is_error": failed}
    write_session(home, make_message("assistant", 1, call), make_message("user", 2, result))
    turns = home.decode("cline").sessions["s1"]
    assert (get_prompts(turns), get_responses(turns)) == (typed, ["Which?"] if name == "ask_question" else [])


def test_provider_tools_and_generated_media_are_kept(home):
    search = {"toolCallId": "w", "toolName": "web_search", "input": {"query": "tabs"}, "output": "Two hits"}
    media = {"type": "media", "media": {"mediaType": "image/png", "source": {"type": "base64", "data": "AAAA"}}}
    write_session(home, make_message("assistant", 1, media, metadata={"modelToolActivities": [search]}))
    [turn] = home.decode("cline").sessions["s1"]
    assert (get_tool_calls([turn])[0].summary, get_tool_results([turn])[0].output) == ("tabs", "Two hits")
    assert [(image.mime_type, image.data) for image in turn.attachments] == [("image/png", "AAAA")]


def test_reasoning_and_call_tags_are_removed_from_text(home):
    call = "<function_calls>\n<read_file>\n<path>a.py</path>\n</read_file>\n</function_calls>"
    turns = decode_exchange(home, f"First.\n<thinking>Hmm</thinking>\nSecond.\n{call}")
    assert (get_responses(turns), turns[1].reasoning) == (["First.\n\nSecond."], "Hmm")


def test_citations_and_authentication_errors_are_kept(home):
    sources = "Sources: [1](https://example.com/a), [2](https://example.com/b)"
    write_task(home, [*ROWS, make_row(4, "text", sources), make_row(5, "unauthorized_prompt", "Sign in")], store=ROO)
    turns = home.decode("roo").sessions["t1"]
    assert (get_event_details(turns, "notice"), get_event_details(turns, "error")) == (
        [{"type": "text", "text": sources}],
        ["Sign in"],
    )


def test_kilo_automatic_reply_is_not_a_prompt(home):
    answer = "This process is running in non-interactive CI mode. No user input is available."
    write_task(home, [*ROWS, make_row(4, "user_feedback", answer)], store=".kilocode/cli/global")
    turns = home.decode("kilo").sessions["t1"]
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (["Hi"], [answer])


def test_task_keeps_version_usage_object_and_rewritten_prompt(home):
    history = [{"ts": START, "cline_version": "3.80.0"}, {"ts": START + 1000, "cline_version": "3.81.0"}]
    home.write_file(f"{CLINE}/tasks/t1/task_metadata.json", {"environment_history": history})
    rows = [make_row(0, "task", "See @/a.py"), make_request(1, apiProtocol="openai", request="sent text")]
    write_task(home, rows, [make_message("user", 1, "<task>See 'a.py'</task>"), MESSAGES[1]])
    prompt, response = home.decode("cline").turns
    assert (prompt.agent_version, response.agent_version) == ("3.80.0", "3.81.0")
    assert prompt.metadata["sentText"] == ["See 'a.py'"]
    assert response.metadata == {"text": {"tokensIn": 10, "tokensOut": 1, "apiProtocol": "openai"}}
