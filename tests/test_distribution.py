"""What ships beside the code: the man page, completion scripts and the skill."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ai_history import __version__
from ai_history.cli.commands import skill
from tests.sessions import create_repository, run_git
from tests.support import FIXTURES, REPOSITORY

SKILL = (REPOSITORY / "skill" / "SKILL.md").read_text("utf-8")


@pytest.mark.skipif(os.name == "nt", reason="the man page is generated on POSIX systems")
def test_the_man_page_is_current(request):
    """`pytest --update-golden` writes it."""
    program = shutil.which("argparse-manpage", path=str(Path(sys.executable).parent))
    options = [
        *("--module", "ai_history.cli.parser", "--function", "build_parser", "--project-name", "ai-history"),
        *("--version", __version__, "--description", "export and search the chat history of AI coding agents"),
        *("--format", "single-commands-section", "--manual-title", "User Commands", "--include", "man/sections.roff"),
    ]
    env = os.environ | {"SOURCE_DATE_EPOCH": "1798848000", "COLUMNS": "1000"}
    page = subprocess.run([program, *options], cwd=REPOSITORY, env=env, capture_output=True, check=True).stdout.decode()
    if request.config.getoption("--update-golden"):
        (REPOSITORY / "man" / "ai-history.1").write_text(page, "utf-8")

    def without_usage(text):  # each Python words it a little differently
        return [line for line in text.splitlines() if "[\\-h]" not in line and "[-h]" not in line]

    assert without_usage((REPOSITORY / "man" / "ai-history.1").read_text("utf-8")) == without_usage(page)


def test_help_opens_with_the_commonest_commands(cli):
    lines = [line.split("  ")[1] for line in cli.run("--help").out.splitlines()[2:6]]
    assert lines == ["ai-history list", "ai-history", "ai-history --all --out DIR", "ai-history search WORD..."]
    assert cli.run("--version").out == f"ai-history {__version__}\n"


def list_completions(cli, shell, line):
    script = cli.write_file(f"completion.{shell}", cli.run("completion", shell).out)
    if shell == "fish":
        command = ["fish", "-c", f"source {script}; complete -C {shlex.quote(line)}"]
    else:
        words = line.split(" ")
        function = re.search(r"-F (\S+)", script.read_text())[1]
        setup = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}"
        command = [
            "bash",
            "-c",
            f'source {script}; {setup}; {function} 2>/dev/null; printf "%s\\n" "${{COMPREPLY[@]}}"',
        ]
    return {line.split("\t")[0] for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines()}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a current bash")
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_completion(cli, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    assert list_completions(cli, shell, "ai-history se") >= {"search", "sessions"}
    assert list_completions(cli, shell, "ai-history show --ver") == {"--verbose"}
    assert list_completions(cli, shell, "ai-history --agent cur") == {"cursor", "cursor_cli"}
    assert list_completions(cli, shell, "ai-history sessions -a codex") == {"codex", "codex-side"}


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_completion(cli):
    pexpect = pytest.importorskip("pexpect")
    directory = cli.write_file("functions/_ai-history", cli.run("completion", "zsh").out).parent
    zsh = pexpect.spawn("zsh", ["-f"], encoding="utf-8", env=os.environ | {"TERM": "xterm"})
    zsh.sendline(f"fpath=({directory} $fpath); autoload compinit; compinit -u -D; echo rea''dy")
    zsh.expect("ready")
    zsh.send("ai-history sessions --agent antig\t")
    assert zsh.expect("ravity", timeout=10) == 0
    zsh.close()


@pytest.mark.parametrize("command", re.findall(r"(?m)^ai-history (.*)", re.sub(r"(?s)```console.*?```", "", SKILL)))
def test_every_command_of_the_skill_runs_and_is_small(cli, command):
    out = cli.run(*shlex.split(command), "--home", FIXTURES / "demo" / "home").out
    assert 0 < len(out) < 4000
    if "--json" in command and "--here" not in command:
        report = json.loads(out)
        assert report.get("results") or report["matches"]


def test_the_repository_commands_of_the_skill_run(cli):
    repository = create_repository(cli.root / "app")
    (repository / "src").mkdir()
    (repository / "src" / "refund.py").write_text("pass\n" * 60)
    run_git(repository, "commit", "-q", "--allow-empty", "-m", "second")
    run_git(repository, "add", "-A")
    run_git(repository, "commit", "-qm", "third")
    [block] = re.findall(r"(?s)```console\n(.*?)```", SKILL)
    for command in block.splitlines():
        assert cli.run(*shlex.split(command)[1:], cwd=repository).json["results"] == []


def test_installing_the_skill_updates_it_but_keeps_edits(cli, monkeypatch):
    installed = cli.home / ".agents" / "skills" / "ai-history" / "SKILL.md"
    with monkeypatch.context() as patch:
        patch.setattr(
            skill, "get_resource_directory", lambda _: cli.write_file("older/SKILL.md", "an older release\n").parent
        )
        cli.run("skill", "install")
    cli.run("skill", "install")
    assert installed.read_text("utf-8").startswith(SKILL)
    assert "up to date" in cli.run("skill", "install").out
    installed.write_text(edited := installed.read_text("utf-8").replace("Recall", "My own"), "utf-8")
    assert "was edited" in cli.run("skill", "install", status=1).err
    assert installed.read_text("utf-8") == edited
    cli.run("skill", "install", "elsewhere")
    assert (cli.root / "elsewhere" / "ai-history" / "SKILL.md").exists()
    assert cli.run("skill", "print").out == SKILL
