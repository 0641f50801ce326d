import json
import os
import subprocess

import pyperclip
import pytest

from tests.sessions import ClaudeSessionBuilder, build_github_token, build_thinking_block

IMAGE = {"type": "image", "source": {"media_type": "image/png", "data": "UElYRUxT"}}
PARTS = {
    "title": "The Title",
    "prompt": "first prompt",
    "reply": "final reply",
    "reasoning": "some thinking",
    "call": "make all",
    "output": "tool output",
    "event": "Set model",
    "child": "child answer",
    "image": "UElYRUxT",
}


@pytest.fixture(autouse=True)
def chat(cli):
    ClaudeSessionBuilder(cli, "abc-2").add_exchange("an older session").save()
    chat = (
        ClaudeSessionBuilder(cli, "abc-1")
        .set_title(PARTS["title"])
        .add_user_message([{"type": "text", "text": PARTS["prompt"]}, IMAGE])
    )
    chat.add_response(build_thinking_block(PARTS["reasoning"]), "early reply").add_tool_call(
        "Bash", {"command": PARTS["call"]}, PARTS["output"]
    )
    chat.add_user_message(f"<local-command-stdout>{PARTS['event']}</local-command-stdout>").add_exchange(
        "second prompt", PARTS["reply"]
    )
    ClaudeSessionBuilder(cli, "kid", parent="abc-1", start=chat.now).add_exchange("child task", PARTS["child"]).save()
    return chat.save()


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("", "prompt reply"),
        ("--annotated", "title prompt reply reasoning"),
        ("--annotated --no-reasoning", "title prompt reply"),
        ("--verbose", "title prompt reply reasoning call output event child"),
        ("--tools", "prompt reply call output"),
        ("--user-only", "prompt"),
        ("--tail 1", "reply"),
        ("--subs", "prompt reply child"),
        ("--with-subagents --annotated", "title prompt reply reasoning child"),
    ],
)
def test_detail_options_select_content(cli, format, flags, shown):
    out = cli.run("show", "abc-1", "--format", format, *flags.split()).out
    if format == "json":
        report = json.loads(out)
        out = json.dumps([report["turns"], report["subagents"], PARTS["title"] * ("title" in shown)])
    assert {name for name, text in PARTS.items() if text in out} == set(shown.split())


@pytest.mark.parametrize("format", ["markdown", "json"])
def test_images(cli, format):
    assert PARTS["image"] in cli.run("show", "abc-1", "-v", "--with-images", "--format", format).out


def test_jsonl_output_equals_the_archived_lines(cli):
    lines = cli.run("get", "abc-1", "--format", "jsonl").out.splitlines()
    assert list(map(json.loads, lines)) == cli.export()["abc-1"]
    assert len(cli.run("show", "abc-1", "--format", "jsonl", "--user-only", "-n", "1").out.splitlines()) == 1


def test_timestamps_and_durations_are_shown(cli):
    assert "agent took 8s" in cli.run("read", "abc-1").out
    assert not any(part in cli.run("show", "abc-1", "--hide-timestamps").out for part in ("took", "10:00"))
    assert [turn["elapsedSeconds"] for turn in cli.run("show", "abc-1", "--json").json["turns"]] == [None, 8, 32, 8]


def test_session_is_found_by_id_prefix_or_last(cli):
    assert PARTS["reply"] in cli.run("show", "--last").out
    assert "child task" in cli.run("show", "k").out
    candidates = cli.run("show", "abc", status=1).err
    assert all(part in candidates for part in ("abc-1", "abc-2", "The Title"))
    assert "no session" in cli.run("show", "zzz", status=1).err
    assert "filters" in cli.run("show", "abc-1", "--from", "2030", status=1).err
    assert "no session" in cli.run("show", "--last", "--agent", "codex", status=1).err


def test_session_in_a_shared_file_is_found(cli):
    cli.install_fixture("claude_code/early")
    assert "Four." in cli.run("show", "e1-3").out
    assert "Count files in drafts" in cli.run("show", "e1", "--subs").out


def test_grep(cli):
    arguments = ("show", "abc-1", "--grep", "OUTPUT", "--grep", "prompt", "--excerpt-chars", "9")
    matches = cli.run(*arguments, "--json").json["matches"]
    assert [(match["turn"], match["field"]) for match in matches] == [(1, "prompt"), (3, "toolOutput"), (5, "prompt")]
    assert all(len(match["snippet"]) <= 9 for match in matches)
    assert cli.run(*arguments).out.count("\n") == 3


def test_output_goes_to_file_or_clipboard(cli, chat, monkeypatch):
    assert cli.run("show", "abc-1", "-o", "chat.md").out == ""
    assert (cli.root / "chat.md").read_text("utf-8") == cli.run("show", "abc-1", "--format", "markdown").out
    assert "stored" in cli.run("show", "abc-1", "--output", chat.path, status=1).err
    assert "cannot write" in cli.run("show", "abc-1", "-o", "no/folder", status=1).err
    monkeypatch.setattr(pyperclip, "copy", (copied := []).append)
    cli.run("show", "abc-1", "--copy")
    assert copied == [cli.run("show", "abc-1", "--stdout").out]


def test_output_does_not_overwrite_a_stored_session(cli):
    cli.export()
    (other_name := cli.root / "hard-link.jsonl").hardlink_to(source := next(cli.home.rglob("abc-2.jsonl")))
    for path in (next(cli.out.rglob("*abc-1.jsonl")), source, other_name):
        content = path.read_bytes()
        assert "stored" in cli.run("show", "abc-1", "--tail", "1", "-o", path, status=1).err
        assert path.read_bytes() == content


@pytest.mark.skipif(os.name == "nt", reason="files have no modes")
def test_a_file_with_secrets_becomes_private(cli):
    path = cli.write_file("old.md", "old")
    cli.run("show", "abc-1", "--no-redact", "-o", path)
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("format", ["text", "markdown", "json", "jsonl"])
def test_no_redact(cli, format):
    ClaudeSessionBuilder(cli, "secret").add_exchange(build_github_token()).save()
    assert build_github_token() in cli.run("show", "secret", "--no-redact", "--format", format).out.replace("\\", "")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "abc-1 --last",
        "abc-1 --annotated --verbose",
        "abc-1 --user-only --tools",
        "abc-1 --user-only --verbose",
        "abc-1 --with-images",
        "abc-1 --copy -o file",
        "abc-1 --excerpt-chars 9",
        "abc-1 --json --format text",
        "abc-1 --tail 0",
        "abc-1 --here --project x",
    ],
)
def test_contradictory_options_exit_with_status_2(cli, arguments):
    assert cli.run("show", *arguments.split(), status=2).err


@pytest.mark.parametrize(
    "command",
    ["list", "sessions", "stats --by model", "search red", "show esc -v", "show esc -v --json", "show esc --grep red"],
)
def test_no_escape_sequence_from_a_chat_is_printed(cli, command):
    evil = "\x1b[31mred\x1b]0;title\x07\x9b2J\x08"
    ClaudeSessionBuilder(cli, "esc", f"/work/{evil}").set_title(evil).add_user_message(evil).add_response(
        evil, model=evil
    ).add_tool_call(evil, {evil: evil}, evil).save()
    assert set(cli.run(*command.split()).out).isdisjoint("\x1b\x07\x9b\x08")


def test_a_closed_pipe_is_quiet(cli):
    ClaudeSessionBuilder(cli, "long").add_exchange("words\n" * 100_000).save()
    with cli.spawn("show", "long") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(os.name == "nt", reason="a stream cannot be closed before the start")
def test_a_closed_output_is_quiet(cli):
    with cli.spawn("sessions", preexec_fn=lambda: os.close(1)) as process:
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("command", ["sessions", "stats", "show 支", "search 退款", "show 支 --json"])
def test_output_to_non_utf8_console(cli, command):
    ClaudeSessionBuilder(cli, "支").add_exchange("退款 🧾").save()
    with cli.spawn(
        *command.split(), env=os.environ | {"PYTHONIOENCODING": "cp1252"}, stderr=subprocess.STDOUT
    ) as process:
        out = process.communicate()[0]
    assert process.returncode == 0
    assert ("退款".encode() in out) == ("--json" in command)
