"""`ai-history status`"""

import os
import shutil
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.sessions import ClaudeSessionBuilder, create_repository, run_git
from tests.support import COMMAND, list_fixture_cases

SECONDS_PER_DAY = 86400


@pytest.fixture(autouse=True)
def hide_system_schedulers(cli, monkeypatch):
    """Leave only git and the shell on PATH, so that the real crontab is never read."""
    if os.name != "nt":
        directory = cli.root / "bin"
        directory.mkdir()
        for name in ("git", "sh"):
            (directory / name).symlink_to(shutil.which(name))
        launcher = directory / "ai-history"
        launcher.write_text(f'#!/bin/sh\nexec {" ".join(COMMAND)} "$@"\n')
        launcher.chmod(0o755)
        monkeypatch.setenv("PATH", str(directory))


@pytest.fixture
def project(cli):
    directory = create_repository(cli.home / "shop")
    ClaudeSessionBuilder(cli, "s1", directory).add_exchange("first").save()
    cli.run(cwd=directory)
    return directory


def get_pending_states(cli):
    sessions = cli.run("status", "--json", status=None).json["pendingSessions"]
    return {session["id"]: session["state"] for session in sessions}


def test_new_user_is_told_what_to_run(cli):
    ClaudeSessionBuilder(cli).add_exchange("first").save()
    assert cli.run("status").out.splitlines() == [
        "Archives: none yet.",
        "",
        "Sessions: 1 not archived, 0 changed since their export.",
        "     1  /work/app",
        "  To archive them, run `ai-history` in each project, or `ai-history --all --out ~/all-chats`.",
        "",
        "Schedule: none. `ai-history schedule install` sets up an hourly export.",
        "",
        "Git: no JSONL is tracked or stageable.",
    ]


def test_archive_with_private_copy_and_last_export(cli, project):
    [archive] = cli.run("status", "--json").json["archives"]
    assert (archive["path"], archive["exists"], archive["sessions"]) == (str(project / ".history"), True, 1)
    assert abs(datetime.fromisoformat(archive["lastExport"]).timestamp() - time.time()) < 60
    assert [path.name for path in Path(archive["privateCopy"]).rglob("*.jsonl")] == ["2026-07-10_s1.jsonl"]


def test_missing_archive_is_listed_and_its_private_copy_counts(cli, project):
    run_git(project, "clean", "-xdf")
    assert f"  {project / '.history'}\n    MISSING" in cli.run("status").out
    assert get_pending_states(cli) == {}


def test_missing_archive_is_listed_for_a_week_and_again_when_it_returns(cli, monkeypatch):
    def list_states():
        return [archive["exists"] for archive in cli.run("status", "--json").json["archives"]]

    ClaudeSessionBuilder(cli, "s1").add_exchange("hello").save()
    cli.export()
    moved_archive = cli.out.rename(cli.root / "unmounted")
    start = time.time()
    for day, expected in ((30, [False]), (36, [False]), (38, [])):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * SECONDS_PER_DAY)
        assert list_states() == expected
    moved_archive.rename(cli.out)
    assert list_states() == [True]


@pytest.mark.parametrize("clear_cache", [False, True])
def test_new_and_changed_sessions(cli, clear_cache):
    chats = [
        ClaudeSessionBuilder(cli, id).add_exchange(id).save() for id in ("grown", "touched", "truncated", "excluded")
    ]
    chats[2].add_exchange("dropped later").save()
    cli.export()
    chats[0].add_exchange("more").save()
    chats[1].save()
    del chats[2].records[2:]
    chats[2].save()
    chats[3].add_exchange("more").save()
    ClaudeSessionBuilder(cli, "added").add_exchange("new").save()
    cli.write_config('exclude_sessions = ["excluded"]')
    if clear_cache:
        shutil.rmtree(cli.cache)
    assert get_pending_states(cli) == get_pending_states(cli) == {"grown": "changed", "added": "new"}
    cli.export()
    assert get_pending_states(cli) == {}


@pytest.mark.skipif(os.name == "nt", reason="the stand-in scheduler is a shell script")
def test_installed_schedule(cli):
    systemctl = cli.root / "bin/systemctl"
    systemctl.write_text("#!/bin/sh\n")
    systemctl.chmod(0o755)
    cli.run("schedule", "install", "--out", cli.out)
    schedule = cli.run("status", "--json").json["schedule"]
    assert (schedule["scheduler"], schedule["out"]) == ("systemd", str(cli.out))
    assert f"Schedule: hourly export to {cli.out}, by systemd" in cli.run("status").out


def test_sessions_due_for_deletion(cli):
    for session_id, idle_days in (("old", 27), ("recent", 3)):
        modified_time = time.time() - idle_days * SECONDS_PER_DAY
        os.utime(ClaudeSessionBuilder(cli, session_id).add_exchange("work").save().path, (modified_time, modified_time))
    due_times = {row["id"]: row["deletionDueAt"] for row in cli.run("status", "--json").json["pendingSessions"]}
    assert due_times["recent"] is None
    assert round((datetime.fromisoformat(due_times["old"]).timestamp() - time.time()) / SECONDS_PER_DAY) == 3
    assert "1 due for deletion by the agent within 7 days" in cli.run("status").out


@pytest.mark.skipif(os.name == "nt", reason="runs the commands with sh")
@pytest.mark.parametrize("kind", ["trackedJsonl", "stageableJsonl"])
def test_printed_command_fixes_exposed_jsonl(cli, project, kind):
    if kind == "trackedJsonl":
        run_git(project, "add", "--force", *project.rglob("*.jsonl"))
    else:
        for path in (*project.rglob(".gitignore"), project / ".git/info/exclude"):
            path.unlink()
    [archive] = cli.run("status", "--json").json["archives"]
    assert archive[kind] == ["claude_code/2026-07-10_s1.jsonl"]
    [command] = archive["fixCommands"]
    assert f"Fix: {command}" in cli.run("status").out
    subprocess.run(["sh", "-c", command], check=True)
    assert "Git: no JSONL is tracked or stageable." in cli.run("status").out


@pytest.mark.parametrize("case", list_fixture_cases())
def test_pending_sessions_are_those_that_an_export_writes(cli, case):
    cli.install_fixture(case)
    pending_ids = get_pending_states(cli).keys()
    assert pending_ids == cli.export(status=None).keys()
    assert get_pending_states(cli) == {}
    shutil.rmtree(cli.cache)
    assert get_pending_states(cli) == {}
