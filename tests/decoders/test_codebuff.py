import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results

CHAT = "2026-03-10T09-00-00.000Z"


def build_prompt(number, text):
    return {"id": f"user-{1_773_133_200_000 + number}", "variant": "user", "content": text}


def build_response(*blocks, **fields):
    return {"id": "ai-1773133209000-c4", "variant": "ai", "content": "", "blocks": list(blocks), **fields}


def write_chat(home, messages, store="manicode"):
    home.write_file(f".config/{store}/projects/app/chats/{CHAT}/chat-messages.json", messages)


@pytest.mark.parametrize("store", ["manicode", "manicode-dev", "codebuff"])
def test_directory_name_is_not_the_project(home, store):
    write_chat(home, [build_prompt(0, "Hi")], store)
    assert home.decode("codebuff").sessions[CHAT][0].project_path is None


def test_embedded_run_state_provides_only_the_project(home):
    state = {
        "sessionState": {"fileContext": {"projectRoot": "/work/app"}, "mainAgentState": {"messageHistory": ["Copy"]}}
    }
    write_chat(
        home,
        [build_prompt(0, "Hi"), build_response({"type": "text", "content": "Hello."}, metadata={"runState": state})],
    )
    turns = home.decode("codebuff").sessions[CHAT]
    assert turns[0].cwd == "/work/app"
    assert "Copy" not in str(turns)


def test_null_file_is_an_empty_chat(home):
    write_chat(home, "null", "codebuff")
    write_chat(home, [build_prompt(0, "Hi")])
    assert get_prompts(home.decode("codebuff").sessions[CHAT]) == ["Hi"]
    assert home.decode("codebuff").diagnostics == []


def test_archive_keeps_truncated_messages(home, cli):
    write_chat(home, [build_prompt(0, "One"), build_prompt(1, "Two")])
    cli.export()
    write_chat(home, [build_prompt(1, "Two"), build_prompt(2, "Three")])
    assert get_prompts(export_turns(cli)[CHAT]) == ["One", "Two", "Three"]


def test_agents_nest_and_context_pruner_is_skipped(home):
    def build_agent_block(id, *blocks):
        return {"type": "agent", "agentId": id, "agentType": id, "initialPrompt": "Look", "blocks": list(blocks)}

    write_chat(
        home,
        [
            build_prompt(0, "Hi"),
            build_response(build_agent_block("outer", build_agent_block("inner")), build_agent_block("context-pruner")),
        ],
    )
    parents = {id: turns[0].parent_session_id for id, turns in home.decode("codebuff").sessions.items()}
    assert parents == {CHAT: None, "outer": CHAT, "inner": "outer"}


def test_failed_run_is_an_error_event(home):
    write_chat(home, [build_prompt(0, "Hi"), build_response(content="Out of credits")])
    turns = home.decode("codebuff").sessions[CHAT]
    assert (get_responses(turns), get_event_details(turns, "error")) == ([], ["Out of credits"])


def test_question_is_a_tool_call_and_pending_call_has_no_result(home):
    question = {"type": "ask-user", "toolCallId": "q", "questions": ["Which?"], "answers": [{"otherText": "Both"}]}
    write_chat(home, [build_response(question, {"type": "tool", "toolCallId": "t", "toolName": "glob"})])
    [result] = get_tool_results(home.decode("codebuff").sessions[CHAT])
    assert (result.name, "Both" in result.output) == ("ask_user", True)


@pytest.mark.parametrize(
    ("template", "argument", "expected"),
    [
        (
            "Gather all the relevant context and then think carefully about how to implement the following:",
            "\n\nTides",
            "/plan Tides",
        ),
        ("Please gather all relevant context and then carefully review:", " a.py", "/review a.py"),
        (
            "Interview me to better understand my request and then create a spec file. Ask. Here is my request:",
            "",
            "/interview",
        ),
        (
            'I invoke the following skill:\n\n<skill name="pdf">\nUse qpdf\n</skill>\n\nUser request:',
            " Merge",
            "/skill:pdf Merge",
        ),
        ('I invoke the following skill:\n\n<skill name="pdf">\nUse qpdf\n</skill>\n\n', "", "/skill:pdf"),
    ],
)
def test_command_template_is_context(home, template, argument, expected):
    write_chat(home, [build_prompt(0, template + argument)])
    [turn] = home.decode("codebuff").sessions[CHAT]
    assert (turn.text, turn.detail) == (expected, template + argument)


def test_legacy_instructions_and_tool_messages(home):
    messages = [
        {"role": "user", "content": "<user_message>Hi</user_message>"},
        {"role": "user", "content": "Be thorough.", "timeToLive": "userPrompt"},
        {"role": "assistant", "content": '<codebuff_tool_call>{"cb_tool_name": "find_files"}</codebuff_tool_call>'},
        {"role": "tool", "content": {"toolName": "find_files", "output": [{"type": "json", "value": {"found": 2}}]}},
    ]
    home.write_file(f".config/manicode/projects/app/chats/{CHAT}/messages.json", {"messages": messages})
    turns = home.decode("codebuff").sessions[CHAT]
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi"], ["Be thorough."])
    assert [(result.name, result.output) for result in get_tool_results(turns)] == [("find_files", '{"found":2}')]
