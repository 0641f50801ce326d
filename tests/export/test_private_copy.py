"""The JSONL of an archive in a work tree survives the deletion of that work tree."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from tests.sessions import ClaudeSessionBuilder, create_repository, delete_repository, run_git
from tests.support import get_prompts, read_all_files, read_archive


@pytest.fixture
def app(cli):
    return create_repository(cli.home / "app")


@pytest.fixture
def chat(cli, app):
    chat = ClaudeSessionBuilder(cli, "s1", app).add_exchange("one").add_exchange("two").save()
    cli.last_result = cli.run(cwd=app)
    return chat


def get_private_root(cli):
    return cli.root / "own" / "data" / "private"


def delete_source_and_cache(cli, chat):
    chat.path.unlink()
    shutil.rmtree(cli.cache)


def read_prompts(directory):
    return {session_id: get_prompts(turns) for session_id, turns in read_archive(directory).items()}


def commit_all(directory):
    run_git(directory, "add", "-A")
    run_git(directory, "commit", "-qm", "history")


def test_first_export_names_the_private_copy(cli, app, chat):
    [private_file] = get_private_root(cli).rglob("*.jsonl")
    assert str(private_file.parent.parent) in cli.last_result.out
    assert private_file.read_bytes() == next(app.rglob("*.jsonl")).read_bytes()
    if os.name != "nt":
        assert private_file.parent.parent.stat().st_mode & 0o777 == 0o700
    assert "private copy" not in cli.run(cwd=app).out


def test_unchanged_export_does_not_take_the_lock(cli, app, chat, monkeypatch):
    monkeypatch.delattr("ai_history.archive.directory.ArchiveDirectory.acquire_lock")
    assert "1 unchanged" in cli.run(cwd=app).out


def test_export_restores_after_git_clean(cli, app, chat):
    chat.add_exchange("three").save()
    cli.run(cwd=app)
    expected = read_all_files(app / ".history")
    run_git(app, "clean", "-xdff")
    delete_source_and_cache(cli, chat)
    assert cli.run("sessions", "--here", "--json", cwd=app).json["count"] == 1
    assert "three" in cli.run("search", "three", cwd=app).out
    assert "Restored 1 session" in cli.run(cwd=app).out
    assert read_all_files(app / ".history") == expected


def test_restored_session_is_merged_with_a_rewritten_source(cli, app, chat):
    run_git(app, "clean", "-xdff")
    chat.records.clear()
    chat.add_exchange("three").save()
    cli.run(cwd=app)
    assert read_prompts(app) == read_prompts(get_private_root(cli)) == {"s1": ["one", "two", "three"]}


@pytest.mark.parametrize("destination", ["app", "second"])
def test_export_restores_after_worktree_remove(cli, app, destination):
    run_git(app, "worktree", "add", "-q", worktree := cli.home / "first")
    chat = ClaudeSessionBuilder(cli, "s1", worktree).add_exchange("one").save()
    cli.run(cwd=worktree)
    run_git(app, "worktree", "remove", "--force", worktree)
    run_git(app, "worktree", "add", "-q", cli.home / "second")
    delete_source_and_cache(cli, chat)
    cli.run(cwd=cli.home / destination)
    assert read_prompts(cli.home / destination) == {"s1": ["one"]}


def test_worktree_with_an_older_archive_does_not_shrink_the_private_copy(cli, app, chat):
    run_git(app, "worktree", "add", "-q", worktree := cli.home / "first")
    chat.add_exchange("three").save()
    cli.run(cwd=worktree)
    run_git(app, "worktree", "remove", "--force", worktree)
    delete_source_and_cache(cli, chat)
    cli.run(cwd=app)
    assert read_prompts(app) == read_prompts(get_private_root(cli)) == {"s1": ["one", "two", "three"]}


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("destination", ["app", "elsewhere"])
def test_export_restores_into_a_fresh_clone(cli, app, chat, destination, is_committed):
    if is_committed:
        commit_all(app)
    run_git(cli.home, "clone", "-q", "--bare", app, origin := cli.home / "origin.git")
    run_git(app, "remote", "add", "origin", origin)
    cli.run(cwd=app)
    delete_repository(app)
    delete_source_and_cache(cli, chat)
    run_git(cli.home, "clone", "-q", origin, clone := cli.home / destination)
    for _ in range(2):
        cli.run(cwd=clone)
        assert read_prompts(clone) == {"s1": ["one", "two"]}
    assert not list(clone.rglob("*.kept-*"))
    assert len(list(get_private_root(cli).rglob("*.jsonl"))) == 1


def test_export_restores_into_a_renamed_repository(cli, app, chat):
    delete_source_and_cache(cli, chat)
    renamed = app.rename(cli.home / "renamed")
    run_git(renamed, "clean", "-xdff")
    cli.run(cwd=renamed)
    assert read_prompts(renamed) == {"s1": ["one", "two"]}


@pytest.mark.parametrize("has_commit", [True, False])
def test_new_repository_at_the_old_path_is_not_restored_into(cli, app, chat, has_commit):
    delete_repository(app)
    delete_source_and_cache(cli, chat)
    run_git(cli.home, "init", "-q", app)
    if has_commit:
        run_git(app, "commit", "-q", "--allow-empty", "-m", "unrelated")
    ClaudeSessionBuilder(cli, "s2", app, start=datetime.now(UTC)).add_exchange("other").save()
    cli.run(cwd=app)
    assert read_prompts(app) == {"s2": ["other"]}
    assert read_prompts(get_private_root(cli)) == {"s1": ["one", "two"], "s2": ["other"]}


def test_existing_archive_gains_a_private_copy(cli, app, chat):
    shutil.rmtree(get_private_root(cli))
    assert "private copy" in cli.run(cwd=app).out
    assert read_prompts(get_private_root(cli)) == {"s1": ["one", "two"]}


@pytest.mark.parametrize("line_count", [0, 2])
def test_truncation_in_place_does_not_reach_the_only_copy(cli, app, chat, line_count):
    chat.path.unlink()
    [path] = app.rglob("*.jsonl")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:line_count]))
    cli.run(cwd=app)
    assert read_prompts(app) == read_prompts(get_private_root(cli)) == {"s1": ["one", "two"]}


def test_truncated_file_is_rebuilt_from_the_source(cli, app, chat):
    next(app.rglob("*.jsonl")).write_bytes(b"")
    cli.run(cwd=app)
    assert read_prompts(get_private_root(cli)) == {"s1": ["one", "two"]}


def test_dry_run_writes_nothing(cli, app, chat):
    run_git(app, "clean", "-xdff")
    chat.path.unlink()
    expected = read_all_files(cli.root / "own" / "data")
    assert "Would restore 1 session" in cli.run("--dry-run", cwd=app).out
    assert read_all_files(cli.root / "own" / "data") == expected
    assert not (app / ".history").exists()


def test_redacted_export_has_no_private_copy(cli, app):
    ClaudeSessionBuilder(cli, "s1", app).add_exchange("one").save()
    cli.run("--redact", "--out", app / "shared", cwd=app)
    assert not get_private_root(cli).exists()


def test_unwritable_data_directory_is_reported(cli, app):
    ClaudeSessionBuilder(cli, "s1", app).add_exchange("one").save()
    get_private_root(cli).parent.mkdir(parents=True)
    get_private_root(cli).write_text("")
    assert "cannot update its private copy" in cli.run(cwd=app).err
    assert read_prompts(app) == {"s1": ["one"]}


def test_forgotten_session_is_not_restored(cli, app, chat):
    cli.run("forget", "s1", "--yes", cwd=app)
    run_git(app, "clean", "-xdff")
    cli.run(cwd=app)
    assert read_prompts(app) == read_prompts(get_private_root(cli)) == {}
