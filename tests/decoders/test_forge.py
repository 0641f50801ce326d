import json

import pytest

from tests.decoders.support import get_event_details, get_prompts, get_tool_results

SCHEMA = "CREATE TABLE conversations (conversation_id, context, created_at)"
SUMMARY = "Use the following summary frames as the authoritative reference for all coding suggestions."


def make_message(role, content, **fields):
    return {"message": {"text": {"role": role, "content": content, **fields}}}


def make_usage(output_count, kind="actual"):
    return {"usage": {"completion_tokens": {kind: output_count}}}


def write_conversation(home, *messages, directory=".forge"):
    (home.path / directory / ".forge.db").unlink(missing_ok=True)
    row = {"conversation_id": "f1", "context": json.dumps({"messages": messages}), "created_at": "2026-09-01 10:00:00"}
    home.write_database(f"{directory}/.forge.db", SCHEMA, conversations=[row])


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (make_message("User", "<task>a </task> b</task>", raw_content={"Text": "a </task> b"}), ["a </task> b"]),
        (make_message("User", "Long", raw_content={"Command": {"name": "fix", "parameters": ["a"]}}), ["/fix a"]),
        ({"text": {"role": "User", "content": "<feedback>Again</feedback>\n<system_date/>"}}, ["Again"]),
        (make_message("User", "<system_reminder>Open todos</system_reminder>"), []),
    ],
)
def test_prompt_is_the_typed_text(home, message, expected):
    write_conversation(home, message, make_message("Assistant", "Done"))
    assert get_prompts(home.decode("forge").turns) == expected


@pytest.mark.parametrize("directory", ["forge", "moved"])
def test_legacy_and_configured_directories_are_read(home, monkeypatch, directory):
    monkeypatch.setenv("FORGE_CONFIG", str(home.path / "moved"))
    write_conversation(home, make_message("Assistant", "Done"), directory=directory)
    assert list(home.decode("forge").sessions) == ["f1"]


def test_estimated_usage_is_not_counted(home):
    write_conversation(home, make_message("Assistant", "Done") | make_usage(9, "approx"))
    assert [turn.usage for turn in home.decode("forge").turns] == [None]


def test_exit_code_is_not_read_from_command_output(home):
    text = '<shell_output command="cat"><stdout> exit_code="3"</stdout></shell_output>'
    result = {"message": {"tool": {"name": "shell", "output": {"values": [{"text": text}]}}}}
    write_conversation(home, make_message("Assistant", "", tool_calls=[{"name": "shell"}]), result)
    assert [result.is_error for result in get_tool_results(home.decode("forge").turns)] == [False]


def test_compaction_does_not_double_archived_usage(home, cli):
    prompt = make_message("User", "<task>Go</task>")
    write_conversation(home, prompt, make_message("Assistant", "One") | make_usage(5))
    cli.export()
    summary = make_message("User", SUMMARY) | make_usage(5)
    write_conversation(home, prompt, summary, make_message("Assistant", "Two") | make_usage(7))
    assert get_event_details(home.decode("forge").turns, "compaction") == [SUMMARY]
    turns = cli.export()["f1"]
    assert [turn["text"] for turn in turns if turn["role"] == "assistant"] == ["One", "Two"]
    assert sum((turn.get("usage") or {}).get("output", 0) for turn in turns) == 12
