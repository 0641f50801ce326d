from hashlib import sha256

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results

SECOND = 1_773_133_200
TABLES = """
    CREATE TABLE conversations (key, value);
    CREATE TABLE conversations_v2 (key, conversation_id, value, updated_at);
"""
DATABASE = ".local/share/kiro-cli/data.sqlite3"
IDE = "Kiro/User/globalStorage/kiro.kiroagent"
SESSION_DIRECTORY = ".kiro/sessions/0a/sess_1"


def write_log(home, *texts, store=".kiro", **sidecar):
    data = [
        {"content": [{"kind": "text", "data": text}], "meta": {"timestamp": SECOND + position * 10}}
        for position, text in enumerate(texts)
    ]
    home.write_file(f"{store}/sessions/cli/c1.json", sidecar)
    return home.write_file(f"{store}/sessions/cli/c1.jsonl", [{"kind": "Prompt", "data": item} for item in data])


def make_entry(content):
    content = {"Prompt": {"prompt": content}} if isinstance(content, str) else content
    return {"user": {"content": content}, "assistant": {"Response": {"content": "Yes."}}}


def make_conversation(*contents, **fields):
    return {"conversation_id": "c1", "history": [make_entry(content) for content in contents], **fields}


def write_payloads(home, *payloads):
    home.write_file(
        f"{SESSION_DIRECTORY}/messages.jsonl",
        [{"id": str(index), "payload": item} for index, item in enumerate(payloads)],
    )


def test_environment_variable_locates_the_store(home, monkeypatch):
    monkeypatch.setenv("KIRO_HOME", str(home.path / "moved"))
    write_log(home, "Hi", store="moved")
    assert get_prompts(home.decode("kiro").sessions["c1"]) == ["Hi"]


def test_root_can_be_a_log(home):
    path = write_log(home, "Hi", store="backup")
    assert get_prompts(home.decode("kiro", roots=[path]).sessions["c1"]) == ["Hi"]


def test_rewind_is_a_fork(home):
    sidecar = {"session_created_reason": "rewind", "parent_session_id": "c0", "created_at": "2026-03-10T09:00:05.5Z"}
    write_log(home, "Kept", "New", **sidecar)
    turns = home.decode("kiro").sessions["c1"]
    assert [turn.inherited for turn in turns] == [True, False]
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == ("c0", None)


def test_subagent_needs_both_reason_and_parent(home):
    write_log(home, "Audit", session_created_reason="subagent", parent_session_id="c0")
    assert get_event_details(home.decode("kiro").sessions["c1"], "task") == ["Audit"]


@pytest.mark.parametrize(("logged", "newest"), [("2026-03-09T00:00:00Z", "Row"), ("2026-03-11T00:00:00Z", "Log")])
def test_newest_copy_is_decoded(home, logged, newest):
    write_log(home, "Log", updated_at=logged)
    old = {"key": "/app", "value": make_conversation("Stale")}
    new = {"key": "/app", "conversation_id": "c1", "value": make_conversation("Row"), "updated_at": SECOND * 1000}
    home.write_database(DATABASE, TABLES, conversations=[old], conversations_v2=[new])
    assert get_prompts(home.decode("kiro").sessions["c1"]) == [newest]


@pytest.mark.parametrize("directory", [".local/share", "Library/Application Support"])
def test_tangent_and_prompt_typed_instead_of_approval(home, directory):
    refusal = {"CancelledToolUses": {"prompt": "Not that", "tool_use_results": []}}
    value = make_conversation("Main", refusal, tangent_state={"main_history": [make_entry("Main")]})
    home.write_database(f"{directory}/kiro-cli/data.sqlite3", TABLES, conversations=[{"key": "/app", "value": value}])
    assert get_prompts(home.decode("kiro").sessions["c1"]) == ["Main", "Not that"]


def test_corrupt_row_does_not_affect_others(home):
    rows = [{"key": "/bad", "value": "{"}, {"key": "/app", "value": make_conversation("Hi")}]
    home.write_database(DATABASE, TABLES, conversations=rows)
    result = home.decode("kiro")
    assert (list(result.sessions), [diagnostic.code for diagnostic in result.diagnostics]) == (["c1"], ["corrupt-data"])


@pytest.mark.parametrize(
    ("kind", "target_id", "expected"),
    [("checkpoint_revert", "1", ["A"]), ("checkpoint_revert", "9", ["A", "B"]), ("summarization", "0", ["A", "B"])],
)
def test_only_a_revert_to_a_known_line_deactivates_turns(home, kind, target_id, expected):
    tombstone = {"type": "tombstone", "kind": kind, "effectiveFromMessageId": target_id}
    write_payloads(home, {"type": "user", "content": "A"}, {"type": "user", "content": "B"}, tombstone)
    assert get_prompts(home.decode("kiro").sessions["sess_1"]) == expected


def test_external_output_is_read_only_from_the_session_directory(home):
    elsewhere = home.write_file("tool-outputs/bash-t.txt", "private")
    call = {"type": "tool_call", "toolCallId": "t", "toolName": "bash"}
    write_payloads(home, call, {"type": "tool_result", "toolCallId": "t", "content": str(elsewhere)})
    [result] = get_tool_results(home.decode("kiro").sessions["sess_1"])
    assert (result.output, result.details) == (str(elsewhere), {"pruned": True})


@pytest.mark.parametrize("directory", ["Library/Application Support", "AppData/Roaming"])
def test_response_without_execution_comes_from_the_prompt_log(home, directory):
    answer = {"message": {"role": "assistant", "content": "On it."}, "promptLogs": [{"completion": "Done."}]}
    home.write_file(f"{directory}/{IDE}/workspace-sessions/L2E/w1.json", {"history": [answer]})
    assert get_responses(home.decode("kiro").sessions["w1"]) == ["Done."]


def test_extending_chat_files_are_one_session_with_a_hashed_project(home):
    project = str(home.path / "app")
    home.write_file(".continue/sessions/s.json", {"workspaceDirectory": project, "history": []})
    directory = f".config/{IDE}/{sha256(project.encode()).hexdigest()[:32]}"
    for position, texts in enumerate((["Hi", "Hello."], ["Hi", "Hello.", "More", "Done."], ["Hi", "Good day."])):
        chat = [{"role": "bot" if index % 2 else "human", "content": text} for index, text in enumerate(texts)]
        home.write_file(
            f"{directory}/{position}.chat",
            {"executionId": f"e{position}", "chat": chat, "metadata": {"startTime": SECOND + position}},
        )
    sessions = home.decode("kiro").sessions
    assert {session_id: get_responses(turns) for session_id, turns in sessions.items()} == {
        "e0": ["Hello.", "Done."],
        "e2": ["Good day."],
    }
    assert sessions["e0"][0].cwd == project


def write_execution(home, execution_id, prompt, response, directory="0a", session_id="w1"):
    execution = {
        "executionId": execution_id,
        "chatSessionId": session_id,
        "workflowType": "chat-agent",
        "startTime": SECOND + int(execution_id),
        "input": {"data": {"messages": [{"content": [{"type": "text", "text": prompt}]}]}},
        "actions": [{"actionType": "say", "output": {"message": response}}],
    }
    home.write_file(f".config/{IDE}/{directory}/414d1636299d2b9e4ce7e17fb11f63e9/{9 - int(execution_id)}", execution)


def test_executions_replace_a_deleted_session_file(home):
    home.write_file(f".config/{IDE}/workspace-sessions/L2E/w0.json", {"workspaceDirectory": "/app", "history": []})
    directory = sha256(b"/app").hexdigest()[:32]
    write_execution(home, "1", "Hi\n<EnvironmentContext>a.py</EnvironmentContext>", "Hello.", directory)
    write_execution(home, "2", "More", "Done.", directory)
    turns = home.decode("kiro").sessions["w1"]
    assert ([turn.text for turn in turns], turns[0].cwd) == (["Hi", "Hello.", "More", "Done."], "/app")


def test_unreferenced_execution_is_not_duplicated_once_referenced(cli, home):
    path, history = f".config/{IDE}/workspace-sessions/L2E/w1.json", [{"message": {"role": "user", "content": "Hi"}}]
    home.write_file(path, {"history": history})
    write_execution(home, "1", "Hi", "Hello.")
    assert get_responses(export_turns(cli)["w1"]) == ["Hello."]
    home.write_file(
        path, {"history": [*history, {"message": {"role": "assistant", "content": ""}, "executionId": "1"}]}
    )
    turns = export_turns(cli)["w1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Hi"], ["Hello."])


@pytest.mark.parametrize(
    "template",
    [
        "I deny this tool request. Ask a follow up question clarifying the expected action",
        "The user interrupted the tool execution.",
        "Tool use with fs_write was rejected because the arguments supplied were forbidden",
        "[SYSTEM NOTE: This is an automated request, not from the user]\n\nRead the TODO list",
    ],
)
def test_template_text_is_neither_prompt_nor_response(home, template):
    waiting = "Tool uses were interrupted, waiting for the next user prompt"
    value = make_conversation("Hi", {"CancelledToolUses": {"prompt": template, "tool_use_results": []}})
    value["history"][1]["assistant"]["Response"]["content"] = waiting
    home.write_database(DATABASE, TABLES, conversations=[{"key": "/app", "value": value}])
    turns = home.decode("kiro").sessions["c1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Hi"], ["Yes."])
    assert (get_event_details(turns, "context"), get_event_details(turns, "notice")) == ([template], [waiting])


def test_timeout_in_a_log_is_neither_prompt_nor_response(home):
    messages = [
        ("Prompt", "Hi"),
        ("AssistantMessage", "Response timed out - message took too long to generate"),
        ("Prompt", "You took too long to respond - try to split up the work into smaller steps."),
    ]
    lines = [{"kind": kind, "data": {"content": [{"kind": "text", "data": text}]}} for kind, text in messages]
    home.write_file(".kiro/sessions/cli/c1.jsonl", lines)
    assert [turn.event for turn in home.decode("kiro").sessions["c1"]] == [None, "notice", "context"]


def test_amazon_q_database_and_its_copy_are_one_session(home):
    rows = [{"key": "/app", "value": make_conversation("Hi")}]
    home.write_database(".local/share/amazon-q/data.sqlite3", TABLES, conversations=rows)
    assert get_prompts(home.decode("kiro").sessions["c1"]) == ["Hi"]
    home.write_database(DATABASE, TABLES, conversations=rows)
    assert [get_prompts(turns) for turns in home.decode("kiro").sessions.values()] == [["Hi"]]


def test_execution_without_a_chat_id_stays_with_its_archived_session(cli, home):
    history = [
        {"message": {"role": "user", "content": "Hi"}},
        {"message": {"role": "assistant", "content": "On it."}, "executionId": "1"},
    ]
    path = home.write_file(f".config/{IDE}/workspace-sessions/L2E/w1.json", {"history": history})
    write_execution(home, "1", "Hi", 'Say "hello".', session_id=None)
    expected = export_turns(cli)["w1"]
    path.unlink()
    write_execution(home, "2", "Other", 'Say "hello".', session_id=None)
    sessions = export_turns(cli)
    assert (sorted(sessions), sessions["w1"]) == (["2", "w1"], expected)
