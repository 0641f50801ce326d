import json

import pytest

from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

EXTENSION = "Code/User/globalStorage/kodu-ai.claude-dev-experimental"
STORE = f".config/{EXTENSION}"


def write_task(home, *rows, store=STORE):
    rows = [("say", "text", "Hi"), *rows]
    log = [
        {"ts": 1_744_000_000_000 + index, "type": row_type, row_type: kind, "text": text}
        for index, (row_type, kind, text) in enumerate(rows)
    ]
    home.write_file(f"{store}/tasks/t1/claude_messages.json", log)


@pytest.mark.parametrize("config_directory", [".config", "Library/Application Support", "AppData/Roaming"])
def test_store_is_found_on_each_platform(home, config_directory):
    write_task(home, store=f"{config_directory}/{EXTENSION}")
    assert get_prompts(home.decode("kodu").sessions["t1"]) == ["Hi"]


def test_rejected_tool_call_is_an_error_and_default_feedback_is_not_a_prompt(home):
    edit = json.dumps({"tool": "write_to_file", "path": "a", "content": "x", "approvalState": "rejected"})
    write_task(home, ("ask", "tool", edit), ("say", "user_feedback", "The user denied this operation."))
    turns = home.decode("kodu").sessions["t1"]
    assert (get_prompts(turns), get_tool_results(turns)[0].is_error, turns[1].files_touched) == (["Hi"], True, [])
    assert get_tool_calls(turns)[0].input == {"path": "a", "content": "x"}


def test_legacy_rows_and_working_directory_are_decoded(home):
    write_task(home, ("ask", "command", "ls"), ("say", "command_output", "a"), ("ask", "completion_result", "Done."))
    details = "<environment_details>\n# Current Working Directory (/work/app) Files\n</environment_details>"
    home.write_file(f"{STORE}/tasks/t1/api_conversation_history.json", [{"role": "user", "content": details}])
    turns = home.decode("kodu").sessions["t1"]
    assert (turns[0].cwd, get_tool_results(turns)[0].output, get_responses(turns)) == ("/work/app", "a", ["Done."])


def test_task_without_ui_log_is_reported(home):
    home.write_file(f"{STORE}/tasks/t1/api_conversation_history.json", [{"role": "user", "content": "Hi"}])
    [diagnostic] = home.decode("kodu").diagnostics
    assert diagnostic.is_data_loss
    assert diagnostic.path.endswith("claude_messages.json")


def test_database_blocks_other_than_text_are_kept_and_typed_json_is_text(home):
    schema = "CREATE TABLE tasks (id); CREATE TABLE messages (task_id, role, content)"
    block = {"type": "tool", "name": "ls"}
    contents = {"user": '[{"a": 1}]', "assistant": [{"type": "text", "text": "Hello."}, block]}
    messages = [{"task_id": "d1", "role": role, "content": content} for role, content in contents.items()]
    home.write_database(f"{STORE}/db/Azad.db", schema, tasks=[{"id": "d1"}], messages=messages)
    turns = home.decode("kodu").sessions["d1"]
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "unknown")) == (
        ['[{"a": 1}]'],
        ["Hello."],
        [block],
    )


@pytest.mark.parametrize("template_text", ["Continue the task.", "Let's resume the task from where we left off"])
def test_template_text_is_not_a_prompt(home, template_text):
    write_task(home, ("say", "user_feedback", template_text))
    turns = home.decode("kodu").sessions["t1"]
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (["Hi"], [template_text])


def test_images_hooks_and_errors_are_kept(home):
    screenshot = {"tool": "url_screenshot", "url": "a", "base64Image": "BBBB", "approvalState": "approved"}
    rows = [
        {"say": "user_feedback", "text": "Please check the images below for more information.", "images": ["AAAA"]},
        {"ask": "tool", "text": json.dumps(screenshot)},
        {"say": "hook", "hook": {"name": "observer", "output": "On track"}, "apiMetrics": {"inputTokens": 7}},
        {"say": "custom_provider_error", "text": "No key"},
        {"say": "chat_finished"},
    ]
    home.write_file(f"{STORE}/tasks/t1/claude_messages.json", rows)
    turns = home.decode("kodu").sessions["t1"]
    assert (get_prompts(turns), get_event_details(turns, "unknown"), get_event_details(turns, "error")) == (
        [],
        [],
        ["No key"],
    )
    assert [image.data for turn in turns for image in turn.attachments] == ["AAAA", "BBBB"]
    assert [(turn.detail["output"], turn.usage.input) for turn in turns if turn.usage] == [("On track", 7)]
