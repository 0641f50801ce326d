"""A value is redacted when the question, command or form field that it answers names a credential."""

import pytest

from tests.sessions import ClaudeSessionBuilder

VALUE = "Velvet42" + "otter"


def show_session(cli, chat):
    chat.save()
    return cli.run("show", "s1", "--format", "jsonl").out


@pytest.mark.parametrize(
    ("question", "answer", "is_secret"),
    [
        ("What is the database password?", VALUE, True),
        ("Please paste the value of SMTP_PASS.", f"`{VALUE}`", True),
        ("Which branch?", VALUE, False),
        ("Hello", f"Here is my .env:\n```\nPORT=3000\nMAILER={VALUE}\n```", True),
        ("Hello", f"Run it with\nMAILER={VALUE}", False),
        ("Hello", f"Das Passwort ist {VALUE}, bitte", True),
    ],
)
def test_prompt_in_context(cli, question, answer, is_secret):
    chat = ClaudeSessionBuilder(cli).add_exchange("go", question).add_exchange(answer, f"Using {VALUE}")
    assert (VALUE not in show_session(cli, chat)) == is_secret


@pytest.mark.parametrize(
    ("command", "output", "is_secret"),
    [
        ("terraform output -raw db_password", VALUE, True),
        ("php artisan tinker --execute=\"echo env('DB_PASSWORD');\"", VALUE, True),
        ("jq -r .smtp.password settings.json", VALUE, True),
        ("terraform output -raw bucket", VALUE, False),
        ("git log -1 --format=%h --grep password", "a1b2c3d", False),
        ("grep -rl password src", "src/login2.py", False),
    ],
)
def test_output_of_a_command_that_names_a_credential(cli, command, output, is_secret):
    chat = ClaudeSessionBuilder(cli).add_user_message("go").add_tool_call("Bash", {"command": command}, f"{output}\n")
    assert (output not in show_session(cli, chat)) == is_secret


@pytest.mark.parametrize(
    ("tool", "arguments", "is_secret"),
    [
        ("mcp__browser__type", {"element": "Password input", "text": VALUE}, True),
        ("mcp__browser__fill", {"fields": [{"selector": "input[type=password]", "value": VALUE}]}, True),
        ("mcp__browser__type", {"element": "Search box", "text": VALUE}, False),
        ("Bash", {"command": f"redis-cli -h cache AUTH {VALUE}"}, True),
        ("Bash", {"command": f"redis-cli auth default {VALUE} && echo ok"}, True),
    ],
)
def test_typed_value(cli, tool, arguments, is_secret):
    chat = ClaudeSessionBuilder(cli).add_user_message("go").add_tool_call(tool, arguments, "OK")
    assert (VALUE not in show_session(cli, chat)) == is_secret


def test_word_that_ends_a_prompt_is_propagated(cli):
    assert "dragon" not in show_session(
        cli, ClaudeSessionBuilder(cli).add_exchange("pw is dragon", "Trying dragon now")
    )


@pytest.mark.parametrize(("path", "is_secret"), [("/work/app/.env", True), ("/work/app/Makefile", False)])
@pytest.mark.parametrize("origin", ["shell escape", "mention", "selection", "edit result"])
def test_file_content_outside_a_tool_output(cli, origin, path, is_secret):
    chat, content = ClaudeSessionBuilder(cli).add_exchange("go"), f"MAILER={VALUE}"
    if origin == "shell escape":
        chat.add_user_message(f"<bash-input>cat {path}</bash-input>")
        chat.add_user_message(f"<bash-stdout>{content}</bash-stdout><bash-stderr></bash-stderr>")
    elif origin == "mention":
        chat.add("attachment", attachment={"type": "file", "filename": path, "content": {"file": {"content": content}}})
    elif origin == "selection":
        selection = f"<ide_selection>The user selected the lines 1 to 1 from {path}:\n{content}\n\n</ide_selection>"
        chat.add_user_message([{"type": "text", "text": text} for text in (selection, "explain")])
    else:
        chat.add_tool_call("Edit", {"file_path": path}, "ok", toolUseResult={"filePath": path, "originalFile": content})
    assert (VALUE not in show_session(cli, chat.add_response(f"Using {VALUE}"))) == is_secret


def test_answer_that_arrives_after_an_export(cli):
    chat = ClaudeSessionBuilder(cli).add_exchange("go").add_exchange("connect", "What is the password?").save()
    cli.export()
    chat.add_exchange(VALUE).save()
    cli.export()
    assert VALUE not in next(cli.out.rglob("*_s1.md")).read_text("utf-8")


@pytest.mark.parametrize(("process_id", "is_secret"), [("b1", True), ("b2", False)])
def test_output_of_a_background_command(cli, process_id, is_secret):
    chat = ClaudeSessionBuilder(cli).add_user_message("go")
    chat.add_tool_call("Bash", {"command": "ssh host cat .env"}, "Command running in background with ID: b1")
    chat.add_tool_call("BashOutput", {"bash_id": process_id}, f"<stdout>\nMAILER={VALUE}\n</stdout>")
    assert (VALUE not in show_session(cli, chat)) == is_secret


@pytest.mark.parametrize(("value", "is_secret"), [("$?", False), ("$!", False), ("$(fetch)", True)])
def test_variable_set_to_an_exit_code_or_process_id(cli, value, is_secret):
    command = f'make; RESULT={value}; echo "RESULT=$RESULT"'
    chat = (
        ClaudeSessionBuilder(cli).add_user_message("go").add_tool_call("Bash", {"command": command}, "RESULT=1850306")
    )
    assert ("1850306" not in show_session(cli, chat)) == is_secret
