"""`schedule`, with PATH holding only stand-in schedulers."""

import json
import os
import plistlib
import re
import shlex
import shutil
import subprocess

import pytest

from ai_history.export.schedule import get_installed_schedule
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files, read_archive

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")

SPECIAL_NAME = "a b %h 5% $HOME 'c' \"d\" \\% \\\\ `e` é"
CAT, RM = shutil.which("cat"), shutil.which("rm")
SCRIPT_BY_PROGRAM = {
    "systemctl": 'case "$2" in "$FAILING_ACTION") echo refused >&2; exit 1;; esac',
    "launchctl": "",
    "crontab": f"""[ "$1" = "$FAILING_ACTION" ] && echo "I/O error" >&2 && exit 1
        [ "$1" = - ] && exec {CAT} > "$0.state"
        [ -f "$0.state" ] && exec {CAT} "$0.state"
        echo "no crontab for user" >&2; exit 1""",
    "schtasks": f"""case "$1" in
        /Create) shift 7; printf %s "$1" > "$0.state";; /Query) [ -f "$0.state" ];; /Delete) {RM} "$0.state";; esac""",
}


@pytest.fixture(autouse=True)
def add_scheduler(cli, monkeypatch):
    (directory := cli.root / "bin").mkdir()
    monkeypatch.setenv("PATH", str(directory))

    def add_program(name):
        (directory / name).write_text(f'#!/bin/sh\necho "$*" >> "$0.log"\n{SCRIPT_BY_PROGRAM[name]}\n')
        (directory / name).chmod(0o755)
        return directory / f"{name}.state"

    return add_program


def read_job(cli, program):
    """Return the (command, environment) that `program` would run, applying its unescaping rules."""
    if program == "launchctl":
        definition = plistlib.loads(next(cli.home.rglob("*.plist")).read_bytes())
        return definition["ProgramArguments"], definition["EnvironmentVariables"]
    if program == "systemctl":
        unit = next(cli.home.rglob("*.service")).read_text("utf-8")
        unit = re.sub("%(.)", lambda match: {"%": "%"}[match[1]], unit)
        command = re.sub(r"\$(.)", lambda match: {"$": "$"}[match[1]], re.search("ExecStart=(.*)", unit)[1])
        environment = dict(json.loads(value).split("=", 1) for value in re.findall("Environment=(.*)", unit))
        return shlex.split(command), environment
    state = (cli.root / "bin" / f"{program}.state").read_text("utf-8")
    if program == "schtasks":
        return shlex.split(state), {}
    assert not re.search(r"(?<!\\)%", state)
    return ["/bin/sh", "-c", re.sub(r"\\([%\\])", r"\1", state.split(" ", 5)[5])], {}


@pytest.mark.parametrize("program", SCRIPT_BY_PROGRAM)
def test_installed_job_exports_with_the_agents_variables(cli, monkeypatch, add_scheduler, program):
    add_scheduler(program)
    ClaudeSessionBuilder(cli, home=f"{SPECIAL_NAME}/").add_exchange("one").save()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"home/{SPECIAL_NAME}/.claude")
    monkeypatch.setenv("UNRELATED", "unrelated-value")
    output_directory = cli.root / SPECIAL_NAME
    cli.run("schedule", "install", "--out", SPECIAL_NAME)
    command, environment = read_job(cli, program)
    cli.run("schedule", "install")
    assert read_job(cli, program) == (command, environment)
    assert get_installed_schedule().output_directory == str(output_directory)
    assert b"unrelated-value" not in b"".join(read_all_files(cli.root).values())

    subprocess.run(command, env={"HOME": str(cli.home), **environment}, cwd=cli.home, check=True)
    assert list(read_archive(output_directory)) == ["s1"]

    assert "Removed" in cli.run("schedule", "remove").out
    assert get_installed_schedule() is None
    assert "No export is scheduled" in cli.run("schedule", "remove").out


def test_other_crontab_lines_are_preserved(cli, add_scheduler):
    other_lines = b"MAILTO=me\n\n# caf\xe9\r\n5 4 * * * ai-history --all --out x\n"
    (crontab_path := add_scheduler("crontab")).write_bytes(other_lines)
    for name in ("first", "second"):
        cli.run("schedule", "install", "--out", name)
    [job_line] = crontab_path.read_bytes().removeprefix(other_lines).splitlines()
    assert b"/second --quiet" in job_line
    cli.run("schedule", "remove")
    assert crontab_path.read_bytes() == other_lines


def test_unreadable_crontab_is_not_replaced(cli, monkeypatch, add_scheduler):
    (crontab_path := add_scheduler("crontab")).write_text("5 4 * * * backup\n")
    monkeypatch.setenv("FAILING_ACTION", "-l")
    assert "I/O error" in cli.run("schedule", "install", status=1).err
    assert crontab_path.read_text() == "5 4 * * * backup\n"


def test_cron_is_the_fallback_and_systemd_replaces_it(cli, monkeypatch, add_scheduler):
    add_scheduler("systemctl")
    crontab_path = add_scheduler("crontab")
    monkeypatch.setenv("FAILING_ACTION", "show-environment")
    assert "cron" in cli.run("schedule", "install").out
    monkeypatch.delenv("FAILING_ACTION")
    cli.run("schedule", "install")
    assert crontab_path.read_text() == ""
    assert "--user enable --now ai-history-export.timer" in (cli.root / "bin/systemctl.log").read_text()


def test_failed_install_leaves_no_schedule(cli, monkeypatch, add_scheduler):
    assert "no scheduler found" in cli.run("schedule", "install", status=1).err
    add_scheduler("systemctl")
    assert "control character" in cli.run("schedule", "install", "--out", "a\nb", status=2).err
    monkeypatch.setenv("FAILING_ACTION", "enable")
    assert "refused" in cli.run("schedule", "install", status=1).err
    assert get_installed_schedule() is None
