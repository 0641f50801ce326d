import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results

THREADS = ".local/share/amp/threads"


def build_message(role, *blocks, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"role": role, "content": content, **fields}


def build_thread(*messages, **fields):
    return {"id": "T-1", "created": 1_777_626_000_000, "messages": list(messages), **fields}


def decode_thread(home, *messages, **fields):
    home.write_file(f"{THREADS}/T-1.json", build_thread(*messages, **fields))
    return home.decode("amp").sessions["T-1"]


def test_xdg_directory_development_builds_and_temporary_files(home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home.path / "data"))
    home.write_file("data/amp/threads-development/T-1.json", build_thread(build_message("user", "a")))
    home.write_file("data/amp/threads/T-2.json.amptmp", "{")
    assert list(home.decode("amp").sessions) == ["T-1"]


def test_root_accepts_an_exported_thread(home):
    path = home.write_file("saved.json", build_thread(build_message("user", "a")))
    assert list(home.decode("amp", roots=[path]).sessions) == ["T-1"]


def test_stub_threads_are_reported(home):
    home.write_file(f"{THREADS}/T-2.json", build_thread())
    decode_thread(home, build_message("user", "a"))
    assert [diagnostic.code for diagnostic in home.decode("amp").diagnostics] == ["unsupported-store"]


def test_legacy_thread_with_percent_encoded_directory(home):
    env = {"initial": {"trees": [{"uri": "file:///work/old%20orchard"}], "tags": ["model:wren-0"]}}
    [turn] = decode_thread(home, build_message("assistant", "A"), env=env)
    assert (turn.project_path, turn.model) == ("/work/old orchard", "wren-0")
    assert (turn.timestamp, turn.timestamp_inferred) == ("2026-05-01T09:00:00.000Z", True)


@pytest.mark.parametrize(
    ("run", "output", "failed"),
    [
        ({"status": "done", "result": ["a.py", "b.py"]}, "a.py\nb.py", False),
        ({"status": "done", "result": {"absolutePath": "/a.png", "isImage": True, "content": "YWJj"}}, "", False),
        ({"status": "done", "result": {"found": 2}}, '{\n  "found": 2\n}', False),
        ({"status": "error", "error": {"message": "No such file"}}, "No such file", True),
        ({"status": "error", "error": "Timed out"}, "Timed out", True),
        ({"status": "rejected-by-user"}, "", True),
        ({"status": "in-progress"}, "", False),
    ],
)
def test_tool_result_shapes(home, run, output, failed):
    call, answer = (
        {"type": "tool_use", "id": "t", "name": "Read"},
        {"type": "tool_result", "toolUseID": "t", "run": run},
    )
    [result] = get_tool_results(decode_thread(home, build_message("assistant", call), build_message("user", answer)))
    assert (result.name, result.output, result.is_error) == ("Read", output, failed)


def test_handoff_prompt_is_only_the_goal(home):
    link = {"threadID": "T-0", "type": "handoff", "role": "child", "messageIndex": 4}
    [turn] = decode_thread(
        home, build_message("user", "Continuing work from thread T-0.\n\nSo far.\n\nPrune"), relationships=[link]
    )
    assert (turn.text, turn.origin_session_id, turn.inherited) == ("Prune", "T-0", False)
    assert turn.detail["text"].endswith("So far.")


def test_handoff_goal_with_several_paragraphs(home):
    link = {"threadID": "T-0", "type": "handoff", "role": "child", "comment": "Prune\n\nThen water"}
    stored = "Continuing work from thread T-0.\n\nSo far.\n\nPrune\n\nThen water them"
    assert get_prompts(decode_thread(home, build_message("user", stored), relationships=[link])) == [
        "Prune\n\nThen water them"
    ]


def test_generated_messages_and_blocks_are_not_prompts(home):
    piped = "Input received on stdin:\n```\n3 pears\n```"
    guidance = (
        "Please analyze this codebase and create an AGENTS.md file containing:\n1. Build/lint/test commands - all"
    )
    turns = decode_thread(
        home,
        build_message("user", piped, {"type": "text", "text": "Be brief", "hidden": True}, "Count"),
        build_message("user", guidance),
        build_message("user", "Use tabs", source={"type": "hook", "hook": "style"}),
        build_message("user", "Water", meta={"fromAutomation": True}),
        build_message("user", "Done", meta={"fromExecutorThreadID": "T-2"}),
    )
    assert [(turn.event or turn.text, turn.detail["text"]) for turn in turns] == [
        ("Count", f"{piped}\nBe brief"),
        ("context", guidance),
        ("context", "Use tabs"),
        ("task", "Water"),
        ("task", "Done"),
    ]


def test_programs_server_tools_and_user_input(home):
    answer = {"accepted": False, "denyFeedback": "Not there"}
    [turn] = decode_thread(
        home,
        build_message(
            "assistant",
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "pears"}},
            {"type": "program", "id": "1", "call_id": "p", "code": "count()"},
            {"type": "program_output", "id": "2", "call_id": "p", "result": "3", "status": "completed"},
            {"type": "tool_use", "id": "t", "name": "Bash", "input": {"cmd": "ls"}},
            createdAt="2026-05-02T10:00:00.000Z",
        ),
        build_message(
            "user", {"type": "tool_result", "toolUseID": "t", "run": {"status": "done"}, "userInput": answer}
        ),
    )
    assert [call.name for call in turn.tool_calls] == ["web_search", "program", "Bash"]
    assert [(result.output, result.details) for result in get_tool_results([turn])] == [
        ("3", None),
        ("", {"userInput": answer}),
    ]
    assert turn.timestamp == "2026-05-02T10:00:00.000Z"


def test_fork_inherits_up_to_fork_point(home):
    turns = decode_thread(
        home, build_message("user", "a"), build_message("user", "b"), originThreadID="T-0", forkPointIndex=0
    )
    assert [turn.inherited for turn in turns] == [True, False]


def test_edited_prompt_keeps_archived_turns(home, cli):
    common_messages = build_message("user", "a"), build_message("assistant", "A")
    for messages in ([build_message("user", "b"), build_message("assistant", "B")], [build_message("user", "c")]):
        home.write_file(f"{THREADS}/T-1.json", build_thread(*common_messages, *messages))
        turns = export_turns(cli)["T-1"]
    assert [turn.text for turn in turns] == ["a", "A", "b", "B", "c"]


def test_sub_agent_messages_and_error(home):
    failed = build_message("assistant", "Par", state={"type": "error", "error": {"message": "Overloaded"}})
    turns = decode_thread(home, build_message("user", "a"), build_message("user", "Task", parentToolUseId="t"), failed)
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "error")) == (
        ["a"],
        ["Par"],
        ["Overloaded"],
    )
    assert get_event_details(home.decode("amp").sessions["T-1-t"], "task") == ["Task"]


def test_uncached_input_of_gpt_models(home):
    usage = {"model": "gpt-5", "inputTokens": 0, "cacheCreationInputTokens": 70, "outputTokens": 3}
    [turn] = decode_thread(home, build_message("assistant", "A", usage=usage))
    assert (turn.usage.input, turn.usage.cache_write) == (70, 0)


def test_ledger_provides_timestamps_and_auxiliary_usage(home):
    content = [{"type": "text", "text": "Hi"}]
    messages = [
        {"role": "user", "content": content},
        {"role": "assistant", "content": content, "usage": {"outputTokens": 5}},
    ]
    ledger = [
        {"operationType": "title-generation", "toMessageId": 0, "tokens": {"output": 2}},
        {"operationType": "inference", "toMessageId": 1, "tokens": {"output": 5}, "timestamp": "2026-02-03T10:00:00Z"},
    ]
    home.write_file(".local/share/amp/threads/T-9.json", {"messages": messages, "usageLedger": {"events": ledger}})
    _, title, response = home.decode("amp").sessions["T-9"]
    assert (title.usage.output, response.usage.output) == (2, 5)
    assert (response.timestamp, response.timestamp_inferred) == ("2026-02-03T10:00:00.000Z", False)


def test_client_version_and_git_state(home):
    archive_directory = {"repository": {"ref": "refs/heads/fix/rows", "sha": "ab12"}}
    env = {"initial": {"trees": [archive_directory], "platform": {"clientVersion": "0.0.17"}}}
    [turn] = decode_thread(home, build_message("user", "a"), env=env)
    assert (turn.agent_version, turn.git_branch, turn.git_commit) == ("0.0.17", "fix/rows", "ab12")
