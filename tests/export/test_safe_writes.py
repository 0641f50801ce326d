"""Interruptions, concurrent exports, symbolic links and foreign files."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.sessions import ClaudeSessionBuilder
from tests.support import get_prompts, read_all_files, read_archive

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs signals and links")


@pytest.fixture
def chats(cli):
    """Enough to start a pool of workers."""
    chats = [ClaudeSessionBuilder(cli, f"s{number}", f"/work/app{number % 3}") for number in range(40)]
    for chat in chats:
        chat.add_exchange("one").add_tool_call("Bash", {"command": "make"}, "a line of output\n" * 12_000).save()
    ClaudeSessionBuilder(cli, "kid", parent="s1").add_exchange("task").save()
    return chats


def export_reference(cli):
    cli.run("--all", "--out", cli.root / "reference", "--workers", "1")
    return read_all_files(cli.root / "reference")


def wait_for_files(cli, process, count):
    while len(list(cli.out.glob("*/*/*.md"))) < count and process.poll() is None:
        time.sleep(0.002)


@posix_only
@pytest.mark.parametrize("written", [1, 20, 41])
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_an_interrupted_export_converges(cli, chats, how, written):
    with cli.spawn("--all", "--out", cli.out, "--workers", "2") as process:
        wait_for_files(cli, process, written)
        process.send_signal(getattr(signal, how))
        _, errors = process.communicate(timeout=30)
    assert process.returncode in (0, 130, -signal.SIGKILL, -signal.SIGINT)
    assert b"Traceback" not in errors
    assert all(len(turns) in (2, 3) for turns in read_archive(cli.out).values())
    cli.export()
    assert read_all_files(cli.out) == export_reference(cli)


@pytest.mark.parametrize("failing_write", range(11))
def test_a_full_disk_at_any_write_loses_nothing(cli, monkeypatch, failing_write):
    chat = ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.export()
    export_reference(cli)
    chat.records.clear()
    chat.add_exchange("two").save()
    ClaudeSessionBuilder(cli, "kid", parent="s1").add_exchange("task").save()
    ClaudeSessionBuilder(cli, "other", "/work/other").add_exchange("three").save()
    replace, writes = os.replace, iter(range(1000))

    def failing(source, target):
        if cli.out in target.parents and next(writes) >= failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing)
        assert "No space left" in cli.run("--all", "--out", cli.out, status=1).err
    assert get_prompts(read_archive(cli.out)["s1"])[0] == "one"
    cli.export()
    assert read_all_files(cli.out) == export_reference(cli)


def test_replacement_jsonl_is_synced_before_rename(cli, monkeypatch):
    chat = ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.export()
    chat.add_exchange("two").save()
    steps, replace = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda _: steps.append("fsync"))
    monkeypatch.setattr(os, "replace", lambda source, target: (steps.append(target.suffix), replace(source, target)))
    cli.export()
    assert steps[steps.index(".jsonl") - 1] == "fsync"


def test_concurrent_exports_are_serialized(cli, chats):
    processes = [cli.spawn("--all", "--out", cli.out) for _ in range(3)]
    assert [(process.communicate(timeout=60), process.returncode)[1] for process in processes] == [0, 0, 0]
    assert read_all_files(cli.out) == export_reference(cli)


def test_the_same_bytes_in_any_zone_locale_and_worker_count(cli, chats):
    env = os.environ | {"TZ": "Asia/Kathmandu", "LC_ALL": "C", "PYTHONHASHSEED": "7"}
    with cli.spawn("--all", "--out", cli.out, "--workers", "3", env=env) as process:
        process.communicate(timeout=60)
    assert read_all_files(cli.out) == export_reference(cli)


def test_foreign_files_are_never_overwritten(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    ClaudeSessionBuilder(cli, "s2").add_exchange("two").save()
    names = [
        "README.md",
        ".gitignore",
        "src/main_20260101.py",
        "claude_code/2026-07-10_s1.md",
        "claude_code/2026-07-10_s2.jsonl",
    ]
    theirs = dict.fromkeys(names, b'{"someone": "else"}\n')
    for name, content in theirs.items():
        cli.write_file(f"tree/{name}", content)
    for status in ("2 new", "2 unchanged"):
        assert status in cli.run("-p", "/work/app", "--out", cli.home / "tree").out
    archive_directory = read_all_files(cli.home / "tree")
    assert archive_directory.items() >= theirs.items()
    assert b"2026-07-10_s1_2.md" in archive_directory["_index/README.md"]


def test_foreign_directory_is_not_used_for_a_project(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.write_file("tree/app/main.py", "")
    cli.run("--all", "--out", cli.home / "tree")
    assert os.listdir(cli.home / "tree" / "app") == ["main.py"]


def test_session_id_cannot_escape_the_archive(cli):
    ids = ["../../../escape", "..\\..\\escape", "/absolute", "a/b", "a-b", "x" * 400, "nul\0", "-->", "a.kept-1"]
    log = [{"display": id, "timestamp": 1783677600000, "project": "/work/..", "sessionId": id} for id in ids]
    cli.write_file(".claude/history.jsonl", log + [entry | {"display": "hi"} for entry in log])
    for _ in range(2):
        assert set(cli.export()) == set(ids)
        shutil.rmtree(cli.cache)
    assert len(list(cli.root.rglob("2026*"))) == len(list(cli.out.glob("*/claude_code/*"))) == 2 * len(ids)


@posix_only
@pytest.mark.parametrize("link", [".history", ".history/claude_code", ".history/.ai-history"])
def test_a_linked_directory_is_rejected(cli, link):
    app = cli.write_file("app/file", "").parent
    ClaudeSessionBuilder(cli, cwd=app).add_exchange("one").save()
    (outside := cli.root / "outside").mkdir()
    (app / link).parent.mkdir(exist_ok=True)
    (app / link).symlink_to(outside)
    assert "link" in cli.run(cwd=app, status=1).err
    assert not os.listdir(outside)


@posix_only
def test_a_linked_file_is_not_written_through(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    target = cli.write_file("precious", "mine")
    (cli.out / "claude_code").mkdir(parents=True)
    for name in ("README.md", ".gitignore", "claude_code/2026-07-10_s1.md", "claude_code/2026-07-10_s1.jsonl"):
        (cli.out / name).symlink_to(target)
    assert "1 new" in cli.run("-p", "/work/app", "--out", cli.out).out
    assert target.read_text() == "mine"


@posix_only
def test_no_link_or_path_reads_outside_a_store(cli):
    secret = cli.write_file("outside/tool-results/secret.txt", "PRIVATE WORDS")
    chat = ClaudeSessionBuilder(cli).add_user_message("go")
    for path in (secret, "/x/../tool-results/secret.txt", "/x/s1/tool-results/link.txt"):
        chat.add_tool_call("Bash", {}, f"<persisted-output>\nFull output saved to: {path}\n")
    chat.save()
    (spills := chat.path.with_suffix("") / "tool-results").mkdir(parents=True)
    (spills / "link.txt").symlink_to(secret)
    chat.path.with_name("linked.jsonl").symlink_to(
        ClaudeSessionBuilder(cli, "x", home="outside/").add_exchange("PRIVATE WORDS").save().path
    )
    assert set(cli.export()) == {"s1"}
    assert b"PRIVATE" not in b"".join(read_all_files(cli.out).values())
    assert "linked.jsonl: a link that leads outside the store" in cli.last_result.err


@posix_only
def test_sessions_behind_a_symlink_are_reported(cli):
    cli.write_file("disk/07/rollout-1.jsonl", "")
    cli.write_file(".codex/sessions/2025/notes.txt", "").parent.with_name("2026").symlink_to(cli.home / "disk")
    assert "2026: a link that leads outside the store" in cli.run("list", status=3).err


@posix_only
def test_non_ascii_names_in_an_ascii_locale(cli):
    ClaudeSessionBuilder(cli, cwd="/work/café").add_exchange("one").save()
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with cli.spawn("--all", "--out", cli.out, env=os.environ | locale) as process:
        assert (process.communicate()[1], process.returncode) == (b"", 0)
    assert len(list(cli.out.glob("café/claude_code/*"))) == 2


@posix_only
def test_a_store_that_was_moved_behind_a_link_is_read(cli):
    ClaudeSessionBuilder(cli, home="disk/").add_exchange("one").save()
    (cli.home / ".claude").mkdir()
    (cli.home / ".claude" / "projects").symlink_to(cli.home / "disk" / ".claude" / "projects")
    assert set(cli.export()) == {"s1"}


def test_workers_that_are_spawned_as_on_macos_and_windows(cli, chats):
    program = (
        "import multiprocessing, ai_history.__main__ as m; multiprocessing.set_start_method('spawn'); m.run_process()"
    )
    for arguments in (["--all", "--out", cli.out, "--quiet"], ["search", "one"]):
        done = subprocess.run([sys.executable, "-c", program, *arguments, "--workers", "2"], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    assert read_all_files(cli.out) == export_reference(cli)
