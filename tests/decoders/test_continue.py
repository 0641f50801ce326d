from pathlib import Path

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results


def build_item(role, content, **fields):
    return {"message": {"role": role, "content": content}, **fields}


def write_session(home, *history, store=".continue", workspace=""):
    return home.write_file(f"{store}/sessions/s1.json", {"workspaceDirectory": workspace, "history": list(history)})


def test_environment_variable_overrides_store(home, monkeypatch):
    monkeypatch.setenv("CONTINUE_GLOBAL_DIR", str(home.path / "moved"))
    write_session(home, build_item("user", "Hi"), store="moved")
    assert get_prompts(home.decode("continue").sessions["s1"]) == ["Hi"]


@pytest.mark.parametrize(("workspace", "cwd"), [("file:///c%3A/my%20app", "c:\\my app"), ("", None)])
def test_workspace_can_be_a_uri_or_empty(home, workspace, cwd):
    write_session(home, build_item("user", "Hi"), workspace=workspace)
    assert home.decode("continue").sessions["s1"][0].cwd == cwd


def test_cli_compaction_is_an_event_and_archive_keeps_earlier_turns(home, cli):
    write_session(home, build_item("user", "Hi"), build_item("assistant", "Hello."))
    cli.export()
    summary = build_item("assistant", "We met.", conversationSummary="We met.")
    auto_continue = build_item("user", "continue", editorState="continue")
    write_session(
        home,
        summary,
        build_item("assistant", "Going on."),
        auto_continue,
        build_item("assistant", "Done."),
        auto_continue,
    )
    turns = export_turns(cli)["s1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Hi", "continue"], ["Hello.", "Going on.", "Done."])
    assert get_event_details(turns, "compaction") == ["We met."]


def test_slash_command_is_restored_and_template_is_context(home):
    command = {"type": "prompt-block", "attrs": {"item": {"name": "review"}}}
    inline_nodes = [
        {"type": "text", "text": "twice"},
        {"type": "mention", "attrs": {"label": "x", "renderInlineAs": ""}},
    ]
    editor = {"content": [command, {"type": "paragraph"}, {"type": "paragraph", "content": inline_nodes}]}
    write_session(home, build_item("user", "Review the diff.\ntwice", editorState=editor))
    [turn] = home.decode("continue").sessions["s1"]
    assert (turn.text, turn.detail) == ("/review twice", "Review the diff.\ntwice")


def test_cli_file_uris_are_not_percent_encoded(home):
    attached = [{"uri": {"type": "file", "value": "file:///app/a%20b.txt"}}]
    write_session(home, build_item("user", "Hi", editorState="Hi", contextItems=attached), workspace="/app")
    assert home.decode("continue").sessions["s1"][0].context_files == ["a%20b.txt"]


def test_legacy_tool_state_uses_result_of_tool_message(home):
    state = {
        "toolCallId": "c",
        "status": "done",
        "toolCall": {"id": "c", "function": {"name": "ls", "arguments": "{}"}},
    }
    result = {"message": {"role": "tool", "toolCallId": "c", "content": "a.py"}}
    write_session(home, build_item("assistant", "", toolCallState=state), result)
    assert [(result.name, result.output) for result in get_tool_results(home.decode("continue").sessions["s1"])] == [
        ("ls", "a.py")
    ]


def test_truncated_file_does_not_affect_other_sessions(home):
    write_session(home, build_item("user", "Hi"))
    home.write_file(".continue/sessions/s2.json", '{"history": [')
    decoded = home.decode("continue")
    assert list(decoded.sessions) == ["s1"]
    assert {Path(diagnostic.path).name for diagnostic in decoded.diagnostics} == {"s2.json"}


def test_continue_directly_after_compaction_is_a_prompt(home):
    write_session(
        home, build_item("assistant", "We met.", conversationSummary="We met."), build_item("user", "continue")
    )
    assert get_prompts(home.decode("continue").sessions["s1"]) == ["continue"]


def test_extension_format_of_2024(home):
    selected = {"type": "codeBlock", "attrs": {"item": {"uri": {"type": "file", "value": "/app/a.py"}}}}
    inline_nodes = [{"type": "slashcommand", "attrs": {"label": "/edit"}}, {"type": "text", "text": " shorter"}]
    prompt_item = build_item(
        "user", "x = 1", editorState={"content": [selected, {"type": "paragraph", "content": inline_nodes}]}
    )
    answer = build_item("assistant", "Done.", promptLogs=[{"completionOptions": {"model": "small-1"}}])
    write_session(home, prompt_item, answer, workspace="/app")
    prompt, response = home.decode("continue").sessions["s1"]
    assert (prompt.text, prompt.context_files, response.model) == ("/edit shorter", ["a.py"], "small-1")


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (
            "Please analyze this repository and create a comprehensive AGENTS.md file, along with a custom slash",
            ["/init"],
        ),
        (
            "\n# Overview\n\nThe user wants to import skills.\n\nUser-provided skill identifier:\npdf\n\n#",
            ["/import-skill pdf"],
        ),
        (
            'Load the skill using the **Skills** tool and then set the **skill_name** parameter to "pdf".',
            ["/skill-pdf"],
        ),
        ("## Agent Instructions\n\nBe kind\n\nYou are a code review agent. Your job is to review ONLY the changed", []),
    ],
)
def test_cli_templates_are_context(home, sent, expected):
    write_session(home, build_item("user", sent, editorState=sent), build_item("assistant", "Done."))
    turns = home.decode("continue").sessions["s1"]
    assert (get_prompts(turns), turns[0].detail) == (expected, sent)


@pytest.mark.parametrize(("fields", "uncached"), [({}, 100), ({"cache_read_tokens": 900}, 1000)])
def test_anthropic_input_already_excludes_cached_tokens(home, fields, uncached):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900, **fields}}
    write_session(home, {"message": {"role": "assistant", "content": "Hi", "usage": usage}})
    assert home.decode("continue").sessions["s1"][0].usage.input == uncached
