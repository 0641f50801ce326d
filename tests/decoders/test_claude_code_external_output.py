"""Claude Code output that is stored in a session's `tool-results` directory."""

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_tool_results
from tests.sessions import ClaudeSessionBuilder

DIRECTORY = ".claude/projects/p/s1/tool-results"
PATH = "C:\\Users\\A B\\.claude\\projects\\p\\s1\\tool-results\\out.txt"
PERSISTED = f"<persisted-output>\nOutput too large (9KB). Full output saved to: {PATH}\n\nend\n</persisted-output>"
TOO_LARGE = f"Error: result (9,000 characters) exceeds maximum allowed tokens. Output has been saved to {PATH}."
TRUNCATED = f"end\nOutput truncated (9KB total). Full output saved to: {PATH}"
BINARY = f"[Resource from a at b] Binary content (text/csv, 9 bytes) saved to {PATH}"


def decode_result(home, cli, content):
    ClaudeSessionBuilder(cli).add_user_message("go").add_tool_call("Bash", {}, content).save()
    return home.decode("claude_code").turns[-1]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (PERSISTED, "start\nend"),
        (f"{PERSISTED}\nA reminder", "start\nend\nA reminder"),
        ([{"type": "text", "text": "First"}, {"type": "text", "text": PERSISTED}], "First\nstart\nend"),
        (f"{TOO_LARGE}\nFormat: Plain text\nRead it in chunks.", "start\nend"),
        (f"Exit code 2\n{TRUNCATED}", "Exit code 2\nstart\nend"),
        (BINARY, f"{BINARY}\nstart\nend"),
        (f"The rest was saved to {PATH}.", f"The rest was saved to {PATH}.\nstart\nend"),
    ],
)
def test_marker_is_resolved(home, cli, stored, expected):
    home.write_file(f"{DIRECTORY}/out.txt", "start\nend")
    assert decode_result(home, cli, stored).tool_results[0].output == expected


@pytest.mark.parametrize("stored", [PERSISTED, TOO_LARGE, TRUNCATED, BINARY, PERSISTED.replace("s1", "..")])
def test_missing_file_marks_the_result_as_pruned(home, cli, stored):
    home.write_file(".claude/projects/tool-results/out.txt", "outside the project directory")
    [result] = decode_result(home, cli, stored).tool_results
    assert (result.output, result.details) == (stored, {"pruned": True})


def test_quoted_marker_is_not_pruned(home, cli):
    [result] = decode_result(home, cli, f"log.txt:1: {TOO_LARGE}").tool_results
    assert (result.output, result.details) == (f"log.txt:1: {TOO_LARGE}", None)


def test_binary_file_is_an_attachment_and_block_list_is_text(home, cli):
    cli.install_fixture("claude_code/external-output")
    turns = home.decode("claude_code").turns
    assert get_tool_results(turns)[0].output == "pear\nquince"
    assert [(item.name, item.mime_type, item.data) for turn in turns for item in turn.attachments] == [
        ("map.pdf", "application/pdf", "JVBERi0xLjQK")
    ]


def test_output_of_a_shell_command_or_hook_survives_deletion_of_its_file(cli):
    chat = (
        ClaudeSessionBuilder(cli)
        .add_user_message(f"<bash-stdout>{PERSISTED}</bash-stdout><bash-stderr>late</bash-stderr>")
        .add_exchange("hi")
    )
    chat.add("attachment", attachment={"type": "hook_success", "stdout": TRUNCATED}).save()
    assert get_event_details(export_turns(cli)["s1"], "command")[0]["pruned"]
    output_file = cli.write_file(f"{DIRECTORY}/out.txt", "start\nend")
    for _ in range(2):
        assert [turn.detail for turn in export_turns(cli)["s1"] if turn.event] == [
            "<bash-stdout>start\nend</bash-stdout><bash-stderr>late</bash-stderr>",
            {"type": "hook_success", "stdout": "start\nend"},
        ]
        output_file.unlink(missing_ok=True)
