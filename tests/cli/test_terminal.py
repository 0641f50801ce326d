"""Tests that need a pseudo-terminal: both pickers, colour and the progress bar."""

import os
import shutil

import pytest

from tests.sessions import ClaudeSessionBuilder
from tests.support import COMMAND

pexpect = pytest.importorskip("pexpect")
needs_fzf = pytest.mark.skipif(not shutil.which("fzf"), reason="fzf is not installed")
PICKERS = ["plain", pytest.param("fzf", marks=needs_fzf)]


@pytest.fixture(autouse=True)
def chats(cli):
    ClaudeSessionBuilder(cli, "older").add_exchange("about fruit", "deep inside: it's $(kumquat) season").save()
    ClaudeSessionBuilder(cli, "newer").add_exchange("about tools").add_exchange("season the kumquat", "a hammer").save()


def start_process(*arguments, **variables):
    env = os.environ | {"TERM": "xterm"} | variables
    return pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], *arguments], env=env, encoding="utf-8", dimensions=(40, 120), timeout=30
    )


def wait_for_exit(terminal):
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal.exitstatus


def read_chosen_session(cli):
    return (cli.root / "chat.txt").read_text("utf-8")


def test_the_plain_picker_asks_for_words_then_a_number(cli):
    terminal = start_process("pick", "--picker", "plain", "-o", "chat.txt")
    terminal.expect("Search for")
    terminal.send("nothing-like-it\r")
    terminal.expect("No matches")
    terminal.send("\x1b[D")
    terminal.expect(pexpect.TIMEOUT, timeout=0.3)
    terminal.send("kumquaz\x7ft\r")
    terminal.expect(r"(?s) 2  .{0,9}older.*deep inside.*Number")
    terminal.send("2\r")
    assert wait_for_exit(terminal) == 0
    assert "about fruit" in read_chosen_session(cli)


@needs_fzf
def test_fzf_searches_whole_transcripts_and_previews(cli):
    terminal = start_process("pick", "-o", "chat.txt")
    terminal.expect("a hammer")
    terminal.send("it's $(kumquat)")
    terminal.expect("deep inside")
    terminal.send("\r")
    assert wait_for_exit(terminal) == 0
    assert "about fruit" in read_chosen_session(cli)


@needs_fzf
def test_enter_before_rows_reload_selects_a_match(cli):
    terminal = start_process("pick", "--no-preview", "-o", "chat.txt")
    terminal.expect("about tools")
    terminal.send("fruit\r")
    assert wait_for_exit(terminal) == 0
    assert "about fruit" in read_chosen_session(cli)


@pytest.mark.parametrize("picker", PICKERS)
def test_an_exact_query(cli, picker):
    terminal = start_process(
        "pick", "--picker", picker, "--query", "kumquat) season", "--exact", "--no-preview", "--stdout"
    )
    terminal.expect("about fruit")
    assert "newer" not in terminal.before
    terminal.send("1\r" if picker == "plain" else "\r")
    assert wait_for_exit(terminal) == 0
    assert "deep inside" in terminal.before


@pytest.mark.parametrize("picker", PICKERS)
def test_escape_is_exit_130(picker):
    terminal = start_process("pick", "--picker", picker)
    terminal.expect("Search")
    terminal.send("\x1b")
    assert wait_for_exit(terminal) == 130


@pytest.mark.skipif(os.uname().sysname != "Linux" if hasattr(os, "uname") else True, reason="stands in for xclip")
def test_pick_copies_by_default(cli):
    xclip = cli.write_file("bin/xclip", f"#!/bin/sh\ncat > '{cli.root}/chat.txt'\n")
    xclip.chmod(0o755)
    terminal = start_process(
        "pick", "--picker=plain", "--query=hammer", DISPLAY=":9", PATH=f"{xclip.parent}:{os.environ['PATH']}"
    )
    terminal.expect("Number")
    terminal.send("1\r")
    assert wait_for_exit(terminal) == 0
    assert "a hammer" in read_chosen_session(cli)


def test_without_a_terminal_pick_points_to_show(cli):
    with cli.spawn("pick") as process:
        assert b"ai-history show" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.parametrize("command", ["sessions", "search kumquat", "show older", "stats"])
def test_colour_only_on_a_terminal_and_without_no_color(cli, command):
    assert "\x1b[" in start_process(*command.split()).read()
    assert "\x1b" not in start_process(*command.split(), NO_COLOR="1").read() + cli.run(*command.split()).out


def test_a_long_export_shows_progress_only_on_a_terminal(cli):
    for number in range(150):
        ClaudeSessionBuilder(cli, f"s{number}").add_exchange("hi").save()
    assert "/152" in start_process("--all", "--out", "first").read()
    assert cli.run("--all", "--out", "second").err == ""
