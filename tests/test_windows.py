"""Behaviour that is specific to Windows."""

import os
import subprocess
import time

import pytest

from ai_history.common.change_time import read_change_time_ns
from ai_history.common.shell import find_executable, format_command
from ai_history.export.schedule import schtasks
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_archive

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def test_redirected_output_is_utf8_with_lf(cli):
    ClaudeSessionBuilder(cli).add_exchange("退款").save()
    with cli.spawn("sessions") as process:
        output = process.communicate()[0]
    assert "退款".encode() in output
    assert b"\r" not in output


def test_null_device_is_not_a_terminal(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    with cli.spawn("sessions", stdout=subprocess.DEVNULL) as process:
        assert (process.communicate()[1], process.returncode) == (b"", 0)


def test_root_can_be_a_file(cli):
    path = ClaudeSessionBuilder(cli, home="backup/").add_exchange("one").save().path
    assert list(cli.export("--agent", "claude_code", "--root", path)) == ["s1"]
    assert cli.last_result.err == ""


def test_archived_session_has_a_native_path(cli):
    path = ClaudeSessionBuilder(cli).add_exchange("one").save().path
    cli.export()
    path.unlink()
    assert cli.run("sessions", "--json").json["results"][0]["path"] == str(next(cli.out.rglob("*.jsonl")))


def test_project_directory_can_be_its_own_archive(cli):
    (project := cli.home / "app").mkdir()
    ClaudeSessionBuilder(cli, cwd=project).add_exchange("one").save()
    cli.run("--out", project, cwd=project)
    assert (project / ".gitattributes").exists()


def test_commands_use_double_quotes_unless_a_shell_would_expand_them():
    assert format_command(["cd", r"C:\a&b", "C:\\", "$(x)"]) == r"""cd "C:\a&b" 'C:\' '$(x)'"""


def test_program_in_the_working_directory_is_ignored(cli):
    (cli.root / "planted.bat").write_bytes(b"")
    assert find_executable("planted") is None


def test_change_time_of_a_directory_follows_a_rename(cli):
    (directory := cli.root / "old").mkdir()
    time.sleep(0.05)
    path = directory.rename(cli.root / "新")
    assert path.stat().st_mtime_ns < read_change_time_ns(str(path)) <= time.time_ns()


def test_scheduled_command_exports(cli, monkeypatch):
    task_commands = []

    def run_schtasks(*command, check=True):
        if command[1] == "/Create":
            task_commands.append(command[command.index("/TR") + 1])
        return subprocess.CompletedProcess(command, 0 if task_commands else 1)

    monkeypatch.setattr(schtasks, "is_available", lambda: True)
    monkeypatch.setattr(schtasks, "run_command", run_schtasks)
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    output_directory = cli.root / "a b é"
    cli.run("schedule", "install", "--out", output_directory)
    assert schtasks.read_schedule().output_directory == str(output_directory)
    subprocess.run(*task_commands, check=True, timeout=120)
    assert list(read_archive(output_directory)) == ["s1"]
