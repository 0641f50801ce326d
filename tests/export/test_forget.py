"""`ai-history forget`: afterwards, no file outside the agent's store contains the session's text."""

import os
import shutil

import pytest

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.session_files import build_name_matcher
from tests.sessions import ClaudeSessionBuilder, create_repository, run_git
from tests.support import list_fixture_cases, read_all_files, read_archive

SESSION_ID = "5b1f0c52-8a3e-4d17-9c64-2e7d90a1f3b8"
OTHER_ID = "77aa0c52-0000-4d17-9c64-2e7d90a1f3b8"
MARKER = "zanzibar"


def find_marker_files(cli, marker=MARKER):
    """Return the files that contain `marker`, outside the agent's store. ai-history compresses nothing."""
    contents = read_all_files(cli.root).items()
    return [name for name, content in contents if marker.encode() in content.lower() and "/.claude/" not in name]


def list_session_ids(cli, *arguments):
    listing = cli.run("sessions", "--include-subagents", "--json", "--limit", 1000, *arguments).json
    return {session["id"] for session in listing["results"]}


@pytest.fixture
def project(cli):
    """A repository with a session, its child and an unrelated session, exported to two archives."""
    directory = create_repository(cli.home / "shop")
    ClaudeSessionBuilder(cli, SESSION_ID, directory).add_exchange(f"parent {MARKER}").save()
    ClaudeSessionBuilder(cli, "c1", directory, parent=SESSION_ID).add_exchange(f"child {MARKER} quokka").save()
    ClaudeSessionBuilder(cli, OTHER_ID, directory).add_exchange("unrelated work").save()
    cli.run(cwd=directory)
    cli.export()
    return directory


def test_forget_deletes_every_copy(cli, project):
    cli.run("--all", "--redact", "--out", cli.root / "shared")
    cli.run("search", MARKER)
    cli.run("search", MARKER, "--home", cli.home)
    page = next(project.glob(f".history/*/*_{SESSION_ID}.md"))
    for suffix in (".kept-0a1b2c3d.md", " (Ann's conflicted copy 2026-07-11).md", " 2.md", ".md~"):
        shutil.copy(page, page.with_name(page.stem + suffix))
    shutil.copy(page, page.with_name("renamed.md"))
    shutil.copy(page.with_suffix(".jsonl"), page.with_suffix(".sync-conflict-20260711-101010-ABCDEFG.jsonl"))
    page.with_suffix(".jsonl.kept-0a1b2c3d").write_text(f'{{"text": "{MARKER}')
    shutil.copy(project / ".history/README.md", project / ".history/README (conflicted copy).md")
    store, config = read_all_files(cli.home / ".claude"), (cli.root / "config.toml").read_bytes()

    result = cli.run("forget", SESSION_ID[:8], "--yes")

    assert find_marker_files(cli) == []
    assert "Forgot 2 session(s)" in result.out
    assert str(cli.home / ".claude/projects/p" / f"{SESSION_ID}.jsonl") in result.out
    assert (read_all_files(cli.home / ".claude"), (cli.root / "config.toml").read_bytes()) == (store, config)
    for root in (project / ".history", cli.out, cli.root / "shared"):
        assert read_archive(root).keys() == {OTHER_ID}
    assert "unrelated work" in (project / ".history/README.md").read_text()


def test_forgotten_session_and_later_child_do_not_return(cli, project):
    backup = cli.root / "backup"
    shutil.copytree(cli.out, backup)
    cli.run("forget", SESSION_ID, "--yes")
    ClaudeSessionBuilder(cli, "c2", project, parent=SESSION_ID).add_exchange(f"later {MARKER}").save()

    assert cli.export("--root", backup).keys() == {OTHER_ID}
    cli.run("--root", backup, cwd=project)
    assert list_session_ids(cli, "--root", backup) == list_session_ids(cli, "--home", cli.home) == {OTHER_ID}
    cli.run("show", SESSION_ID, status=1)
    cli.run("search", MARKER, status=None)
    shutil.rmtree(backup)
    assert find_marker_files(cli) == []


def test_deleting_the_record_undoes_forget(cli, project):
    before = cli.export()
    output = cli.run("forget", SESSION_ID, "--yes").out
    os.unlink(output.splitlines()[-1].strip())
    assert cli.export() == before


def test_forgetting_a_child_removes_its_link_from_the_parent(cli, project):
    [child_id] = list_session_ids(cli) - {SESSION_ID, OTHER_ID}
    cli.run("forget", child_id, "--yes")
    assert find_marker_files(cli, "quokka") == []
    pages = read_all_files(cli.out)
    assert cli.export().keys() == {SESSION_ID, OTHER_ID}
    assert read_all_files(cli.out) == pages


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([SESSION_ID, "--dry-run"], 0, "nothing was deleted"),
        ([SESSION_ID], 2, "--yes"),
        ([SESSION_ID, "no-such-id", "--yes"], 1, "no session has the id 'no-such-id'"),
        (["5b", "--yes"], 1, "a prefix needs 8 characters"),
        (["77aa0c52", "--yes"], 1, "matches 2 sessions"),
        ([SESSION_ID, "--agent", "codex", "--yes"], 1, "no session has the id"),
    ],
)
def test_nothing_is_deleted_without_valid_ids_and_confirmation(cli, project, arguments, status, message):
    ClaudeSessionBuilder(cli, "77aa0c52-1111", project).add_exchange("same prefix").save()
    before = read_all_files(cli.out), read_all_files(project), read_all_files(cli.root / "own/data")
    process = cli.spawn("forget", *arguments, text=True)
    assert message in "".join(process.communicate())
    assert process.returncode == status
    assert (read_all_files(cli.out), read_all_files(project), read_all_files(cli.root / "own/data")) == before


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_confirmation_on_a_terminal(cli, project, answer, status):
    controller, terminal = os.openpty()
    process = cli.spawn("forget", SESSION_ID, stdin=terminal)
    os.write(controller, answer)
    assert b"[y/N]" in process.communicate()[1]
    os.close(controller)
    os.close(terminal)
    assert process.returncode == status
    assert (SESSION_ID in read_archive(cli.out)) == bool(status)


def test_excluded_session(cli, project):
    cli.write_config(f'exclude_sessions = ["{SESSION_ID}"]')
    cli.export()
    cli.run(cwd=project)
    cli.run("forget", SESSION_ID[:8], "--yes")
    assert find_marker_files(cli) == []


def test_session_that_only_an_archive_has(cli, project):
    shutil.rmtree(cli.home / ".claude")
    assert "agent's store" not in cli.run("forget", SESSION_ID[:8], "--yes").out
    assert find_marker_files(cli) == []


def test_committed_page_in_an_unregistered_clone(cli, project):
    run_git(project, "add", "-A")
    run_git(project, "commit", "-qm", "history")
    run_git(cli.root, "clone", "-q", project, "clone")
    for directory in (cli.home / ".claude", cli.root / "own", cli.out, project / ".history"):
        shutil.rmtree(directory)
    output = cli.run("forget", SESSION_ID[:8], "--yes", cwd=cli.root / "clone").out
    assert find_marker_files(cli) == []
    page_path = cli.root / f"clone/.history/claude_code/2026-07-10_{SESSION_ID}.md"
    assert str(page_path) in output.partition("git's history")[2]


@pytest.mark.parametrize("use_file_name", [False, True])
def test_id_with_a_sanitized_file_name(cli, use_file_name):
    ClaudeSessionBuilder(cli, "odd id+1").add_exchange(MARKER).save()
    cli.export()
    cli.run("forget", next(cli.out.rglob("*.jsonl")).stem if use_file_name else "odd id+1", "--yes")
    assert find_marker_files(cli) == []


def test_agent_option_selects_between_equal_ids(cli):
    ClaudeSessionBuilder(cli, "same").add_exchange("shared text").save()
    cli.export()
    [directory] = cli.out.glob("*/claude_code")
    shutil.copytree(directory, directory.with_name("codex"))
    assert "--agent" in cli.run("forget", "same", "--yes", status=1).err
    cli.run("forget", "same", "--agent", "claude", "--yes")
    assert [session["agent"] for session in cli.run("sessions", "--json").json["results"]] == ["codex"]


def test_unreachable_archive_is_named_and_cleaned_by_its_next_export(cli, project):
    cli.out.rename(cli.root / "unmounted")
    assert str(cli.out) in cli.run("forget", SESSION_ID, "--yes").out.partition("Not reachable")[2]
    (cli.root / "unmounted").rename(cli.out)
    assert list_session_ids(cli) == {OTHER_ID}
    assert cli.export().keys() == {OTHER_ID}
    assert find_marker_files(cli) == []


def test_page_restored_by_git_is_deleted_by_the_next_export(cli, project):
    run_git(project, "add", "-A")
    cli.run("forget", SESSION_ID, "--yes")
    cli.run(cwd=project)
    run_git(project, "checkout", "--", ".history")
    cli.run(cwd=project)
    assert find_marker_files(cli) == []


def test_page_committed_on_another_branch_is_named(cli, project):
    run_git(project, "switch", "-qc", "notes")
    run_git(project, "add", "-A")
    run_git(project, "commit", "-qm", "history")
    run_git(project, "switch", "-q", "-")
    git_paths = cli.run("forget", SESSION_ID, "--yes").out.partition("git's history")[2].split("\n\n")[0]
    assert [line.rpartition("_")[2] for line in git_paths.splitlines()[1:]] == [f"{SESSION_ID}.md", "c1.md"]


def test_fork_is_named_and_kept(cli, project):
    ClaudeSessionBuilder(cli, "fork-1", project, ids=SESSION_ID).add_exchange(f"parent {MARKER}").add_exchange(
        "another way"
    ).save()
    assert "fork-1" in cli.run("forget", SESSION_ID, "--yes").out.partition("Forks")[2]
    assert list_session_ids(cli) == {OTHER_ID, "fork-1"}


def test_forget_waits_for_the_archive_lock(cli, project):
    with ArchiveDirectory(cli.out).acquire_lock(lambda: None):
        process = cli.spawn("forget", SESSION_ID, "--yes")
        assert b"Waiting" in process.stderr.readline()
        assert SESSION_ID in read_archive(cli.out)
    process.communicate()
    assert find_marker_files(cli) == []


def test_corrupt_record_is_an_error(cli, project):
    cli.run("forget", SESSION_ID, "--yes")
    [record] = cli.root.glob("own/data/forgotten/*")
    record.write_text("{")
    assert str(record) in cli.run("--all", "--out", cli.out, status=1).err
    assert find_marker_files(cli) == []


@pytest.mark.parametrize("case", list_fixture_cases())
def test_every_agent_loses_exactly_the_forgotten_family(cli, case):
    cli.install_fixture(case)
    sessions = cli.export(status=None)
    for session_id in sorted(sessions)[:2]:
        cli.run("forget", "--yes", "--", session_id, status=None)
        family = {session_id}
        while family:
            sessions = {id: turns for id, turns in sessions.items() if id not in family}
            family = {id for id, turns in sessions.items() if turns[0]["parentSessionId"] in family}
        assert read_archive(cli.out) == sessions
        assert cli.export(status=None) == sessions
        assert list_session_ids(cli) == sessions.keys()


def test_edited_parent_page_keeps_its_edit_and_loses_the_link(cli, project):
    page = next(project.glob(f".history/*/*_{SESSION_ID}.md"))
    page.write_text(page.read_text("utf-8") + "\nReviewed by me.\n", "utf-8")
    cli.run(cwd=project)
    cli.run("forget", "c1", "--yes")
    assert find_marker_files(cli, "quokka") == []
    run_git(project, "clean", "-xdf")
    cli.run(cwd=project)
    assert "Reviewed by me." in page.read_text("utf-8")
    assert find_marker_files(cli, "quokka") == []


def test_session_that_only_a_private_copy_has(cli, project):
    run_git(project, "clean", "-xdf")
    for directory in (cli.home / ".claude", cli.out):
        shutil.rmtree(directory)
    cli.run("forget", SESSION_ID, "--yes")
    assert find_marker_files(cli) == []
    cli.run(cwd=project)
    assert read_archive(project / ".history").keys() == {OTHER_ID}


def test_failure_in_one_archive_is_reported_and_a_second_run_completes(cli, project):
    lock = project / ".history/.ai-history/lock"
    lock.unlink()
    lock.mkdir()
    assert str(project / ".history") in cli.run("forget", SESSION_ID, "--yes", status=1).err
    assert read_archive(cli.out).keys() == {OTHER_ID}
    lock.rmdir()
    cli.run("forget", SESSION_ID[:8], "--yes")
    assert find_marker_files(cli) == []


def test_root_option_reaches_an_unregistered_archive(cli, project):
    backup = shutil.copytree(cli.out, cli.root / "backup")
    (backup / "shop/claude_code").rename(backup / "shop/claude_code (conflicted copy)")
    cli.run("forget", SESSION_ID, "--root", backup, "--yes")
    assert find_marker_files(cli) == []


def test_title_from_an_agent_index_is_not_cached_again(cli):
    cli.install_fixture("demo")
    [session] = cli.run("sessions", "--agent", "codex", "--json").json["results"]
    index = cli.write_file(".codex/session_index.jsonl", [{"id": session["id"], "thread_name": MARKER}])
    assert MARKER in cli.run("sessions").out
    cli.run("forget", session["id"], "--yes")
    cli.run("sessions")
    assert find_marker_files(cli) == [index.relative_to(cli.root).as_posix()]


def test_secret_that_only_a_forgotten_child_identified_stays_redacted(cli):
    repeated_value, child_only_value = "sunny" + "meadow4711", "rainy" + "forest0815"
    ClaudeSessionBuilder(cli, "p1").add_exchange("go", f"I will connect with {repeated_value} now").save()
    output = f"DB_PASSWORD={repeated_value}\nMAIL_PASSWORD={child_only_value}"
    ClaudeSessionBuilder(cli, "c1", parent="p1").add_user_message("look").add_tool_call(
        "Bash", {"command": "cat .env"}, output
    ).save()
    cli.export()
    cli.run("forget", "c1", "--yes")
    cli.export()
    cli.run("--all", "--redact", "--out", cli.root / "shared")
    assert [name for name in find_marker_files(cli, repeated_value) if not name.startswith("own/")] == [
        "out/app/claude_code/2026-07-10_p1.jsonl"
    ]
    assert repeated_value not in cli.run("show", "p1").out
    assert find_marker_files(cli, child_only_value) == []
    cli.run("forget", "p1", "--yes")
    assert find_marker_files(cli, repeated_value) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("codex/2026-07-10_s1.jsonl", True),
        ("app/codex/2026-07-10_s1_2 (conflict).md", True),
        ("codex/2026-07-10_longer-id.md", True),
        ("codex/2026-07-10_s12.md", False),
        ("codex/2026-07-10_s.md", False),
        ("codex/s1.md", False),
        ("gemini/2026-07-10_s1.md", False),
    ],
)
def test_name_matcher_needs_the_agent_and_a_whole_id(name, expected):
    assert build_name_matcher([("codex", "s1"), ("codex", "longer-id")])(name) is expected
