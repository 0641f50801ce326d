"""A repository never receives the sessions of another that was located at the same path."""

import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime

import pytest

from ai_history.common.birthtime import read_birth_time
from tests import sessions
from tests.sessions import ClaudeSessionBuilder, delete_repository, run_git, stage_all_files
from tests.support import get_prompts, read_archive


@pytest.fixture
def stable_birth_time(cli):
    (directory := cli.root / "probe").mkdir()
    birth_time = read_birth_time(directory)
    time.sleep(0.03)
    (directory / "file").touch()
    if read_birth_time(directory) != birth_time:
        pytest.skip("Wine reports a directory's modification time as its creation time")


def create_repository(directory):
    """Create a repository with a unique root commit."""
    directory.mkdir(parents=True, exist_ok=True)
    run_git(directory, "init", "-q")
    run_git(directory, "commit", "-q", "--allow-empty", "-m", os.urandom(8).hex())
    return directory


def create_empty_repository(directory):
    run_git(directory.parent, "init", "-q", directory)


def add_session(cli, session_id, directory):
    """Save a session whose first turn has the current time."""
    time.sleep(0.03)  # more than a tick of the file system's clock
    chat = ClaudeSessionBuilder(cli, session_id, directory).add_exchange(f"in {session_id}")
    chat.records[0]["timestamp"] = datetime.now(UTC).isoformat()
    chat.now = datetime.now(UTC)
    chat.records[1]["timestamp"] = chat.now.isoformat()
    chat.save()
    time.sleep(0.03)
    return chat


def export_ids(cli, directory, *arguments):
    cli.run(*arguments, cwd=directory)
    return set(read_archive(directory / ".history"))


def get_projects(cli, *arguments, cwd=None):
    sessions = cli.run("sessions", "--json", *arguments, cwd=cwd).json["results"]
    return {session["id"]: session["project"] for session in sessions}


def downgrade_data_directory(cli):
    """Leave only what version 0.1.0 wrote: the list of archives."""
    for path in (cli.root / "own" / "data").iterdir():
        if path.name != "trees":
            shutil.rmtree(path)
    time.sleep(0.03)


def push_to_remote(cli, directory, name="remote.git"):
    run_git(cli.root, "clone", "-q", "--bare", directory, remote := cli.root / name)
    run_git(directory, "remote", "add", "origin", remote.as_uri())
    return remote.as_uri()


@pytest.fixture
def shop(cli):
    shop = create_repository(cli.home / "shop")
    add_session(cli, "old", shop)
    return shop


@pytest.fixture
def client(cli):
    return cli.home / "client"


@pytest.mark.parametrize("create", [create_repository, create_empty_repository])
@pytest.mark.parametrize("state", ["current", "no cache", "0.1.0"])
@pytest.mark.parametrize("removal", ["moved", "moved and exported", "deleted"])
@pytest.mark.parametrize("selection", ["project", "all"])
def test_new_repository_gets_only_its_own_sessions(cli, shop, client, create, state, removal, selection):
    cli.export() if selection == "all" else cli.run(cwd=shop)
    add_session(cli, "unarchived", shop / "src")
    delete_repository(shop) if removal == "deleted" else shop.rename(client)
    if removal == "moved and exported":
        cli.run(cwd=client)
    if state == "0.1.0":
        downgrade_data_directory(cli)
    create(shop)
    if state != "current":
        shutil.rmtree(cli.cache)
    assert export_ids(cli, shop) == set()
    assert stage_all_files(shop) == []
    add_session(cli, "new", shop)
    assert export_ids(cli, shop) == {"new"}
    assert get_projects(cli, "--here", cwd=shop) == {"new": str(shop)}
    assert {session_id: turns[0]["projectPath"] for session_id, turns in cli.export().items()} == {
        "old": f"{shop}@previous",
        "unarchived": f"{shop}@previous",
        "new": str(shop),
    }


@pytest.mark.parametrize("is_legacy", [False, True])
def test_moved_repository_keeps_exporting_its_sessions(cli, shop, client, is_legacy):
    chat = add_session(cli, "resumed", shop)
    cli.run(cwd=shop)
    if is_legacy:
        downgrade_data_directory(cli)
    shop.rename(client)
    create_repository(shop)
    add_session(cli, "new", shop)
    chat.add_exchange("later").save()
    assert export_ids(cli, shop) == {"new"}
    assert export_ids(cli, client) == {"old", "resumed"}
    assert get_prompts(read_archive(client / ".history")["resumed"]) == ["in resumed", "later"]
    assert get_projects(cli) == {"old": str(client), "resumed": str(client), "new": str(shop)}


def test_start_time_decides_for_an_unarchived_session(cli, stable_birth_time, shop, client):
    cli.run(cwd=shop)
    resumed = add_session(cli, "resumed", shop)
    ClaudeSessionBuilder(cli, "child", shop, parent="resumed", start=datetime.now(UTC)).add_exchange("task").save()
    shop.rename(client)
    shop.mkdir()
    add_session(cli, "before_init", shop)
    create_repository(shop)
    resumed.add_exchange("later").save()
    assert export_ids(cli, shop) == {"before_init"}


@pytest.mark.parametrize("is_legacy", [False, True])
def test_older_repository_moved_to_the_path(cli, shop, client, is_legacy):
    other = create_repository(cli.home / "other")
    time.sleep(0.05)
    cli.run(cwd=shop)
    add_session(cli, "unarchived", shop)
    if is_legacy:
        downgrade_data_directory(cli)
    shop.rename(client)
    other.rename(shop)
    assert export_ids(cli, shop) == set()
    add_session(cli, "new", shop)
    assert export_ids(cli, shop) == {"new"}


def test_repository_that_returns_regains_its_sessions(cli, shop, client):
    cli.export()
    shop.rename(client)
    add_session(cli, "interim", create_repository(shop))
    cli.export()
    delete_repository(shop)
    client.rename(shop)
    add_session(cli, "new", shop)
    assert export_ids(cli, shop) == {"old", "new"}
    assert get_projects(cli)["interim"] == f"{shop}@previous-2"


@pytest.mark.parametrize("exporter", ["nested", "outer", "all", "nested by 0.1.0", "all by 0.1.0"])
@pytest.mark.parametrize("is_recreated", [False, True])
def test_outer_repository_does_not_get_a_moved_nested_one(cli, shop, client, exporter, is_recreated):
    nested = create_repository(shop / "vendor" / "lib")
    add_session(cli, "nested", nested)
    cli.export() if "all" in exporter else cli.run(cwd=shop if exporter == "outer" else nested)
    add_session(cli, "unarchived", nested / "src")
    if "0.1.0" in exporter:
        downgrade_data_directory(cli)
    nested.rename(client)
    expected = {"old"}
    if is_recreated:
        nested.mkdir()
        add_session(cli, "new", nested)
        expected.add("new")
    for _ in range(2):
        assert export_ids(cli, shop) == expected
    if "nested" in exporter:
        assert export_ids(cli, client) == {"nested"}


def test_worktree_path_reused_by_another_repository(cli, shop):
    run_git(shop, "worktree", "add", "-q", worktree := cli.home / "worktree")
    add_session(cli, "first", worktree)
    cli.run(cwd=shop)
    run_git(shop, "worktree", "remove", worktree)
    run_git(other := create_repository(cli.home / "other"), "worktree", "add", "-q", worktree)
    add_session(cli, "second", worktree)
    assert export_ids(cli, other) == {"second"}
    assert export_ids(cli, shop) == {"old", "first"}


@pytest.mark.parametrize("options", [(), ("--depth", "1")])
def test_clone_of_the_same_remote_keeps_the_sessions(cli, shop, options):
    run_git(shop, "commit", "-q", "--allow-empty", "-m", "second")
    url = push_to_remote(cli, shop)
    cli.export()
    delete_repository(shop)
    run_git(cli.home, "clone", "-q", *options, url, shop)
    assert export_ids(cli, shop) == {"old"}


def test_clone_with_committed_markdown_keeps_the_sessions_of_a_legacy_archive(cli, shop):
    cli.run(cwd=shop)
    stage_all_files(shop)
    run_git(shop, "commit", "-q", "-m", "history")
    url = push_to_remote(cli, shop)
    downgrade_data_directory(cli)
    add_session(cli, "unarchived", shop)
    delete_repository(shop)
    run_git(cli.home, "clone", "-q", url, shop)
    assert export_ids(cli, shop) == {"old", "unarchived"}


@pytest.mark.parametrize("successor", ["fork", "reused URL", "same root commit"])
def test_similar_repository_is_kept_apart(cli, shop, client, successor):
    url = push_to_remote(cli, shop) if successor != "same root commit" else None
    cli.run(cwd=shop)
    shop.rename(client)
    if successor == "reused URL":
        run_git(create_repository(shop), "remote", "add", "origin", url)
    else:
        run_git(cli.root, "clone", "-q", "--bare", client, "fork.git")
        run_git(cli.home, "clone", "-q", cli.root / "fork.git", shop)
        run_git(shop, "remote", *(("add", "upstream", url) if url else ("remove", "origin")))
    assert export_ids(cli, shop) == set()


@pytest.mark.parametrize("change", ["rewritten history", "changed remote", "restored backup", "new git directory"])
def test_changed_repository_keeps_its_sessions(cli, shop, client, change):
    cli.run(cwd=shop) if change == "new git directory" else cli.export()
    add_session(cli, "unarchived", shop)
    if change == "rewritten history":
        run_git(shop, "commit", "-q", "--amend", "--allow-empty", "-m", "rewritten")
    elif change == "changed remote":
        run_git(shop, "remote", "add", "origin", "https://example.com/renamed.git")
    elif change == "restored backup":
        shutil.copytree(shop.rename(client), shop)
    else:
        delete_repository(shop / ".git")
        create_repository(shop)
    assert export_ids(cli, shop) == {"old", "unarchived"}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_plain_directory_followed_by_a_repository(cli, stable_birth_time, client, is_replaced):
    (notes := cli.home / "notes").mkdir()
    add_session(cli, "old", notes)
    cli.export()
    if is_replaced:
        notes.rename(client)
    assert export_ids(cli, sessions.create_repository(notes)) == (set() if is_replaced else {"old"})


@pytest.mark.parametrize(("remote_name", "expected"), [("shop", {"thread"}), ("client", set())])
def test_stored_remote_decides_without_any_export(cli, remote_name, expected):
    shop, timestamp = cli.home / "shop", "2026-07-10T10:00:00.000Z"
    metadata = {"id": "thread", "cwd": str(shop), "git": {"repository_url": f"https://example.com/{remote_name}"}}
    records = [("session_meta", metadata), ("event_msg", {"type": "user_message", "message": "hello"})]
    lines = [{"timestamp": timestamp, "type": kind, "payload": payload} for kind, payload in records]
    cli.write_file(".codex/sessions/2026/07/10/rollout-2026-07-10T10-00-00-thread.jsonl", lines)
    time.sleep(0.03)
    run_git(create_repository(shop), "remote", "add", "origin", "git@example.com:me/shop.git")
    assert export_ids(cli, shop) == expected


@pytest.mark.parametrize("suffix", ["", "@previous"])
def test_alias_joins_only_the_sessions_of_the_moved_repository(cli, shop, client, suffix):
    cli.run(cwd=shop)
    add_session(cli, "unarchived", shop)
    shop.rename(client)
    cli.write_config(f"[aliases]\n{json.dumps(f'{shop}{suffix}')} = {json.dumps(str(client))}\n")
    add_session(cli, "new", create_repository(shop))
    assert export_ids(cli, client) == {"old", "unarchived"}
    assert export_ids(cli, shop) == {"new"}
    assert export_ids(cli, client) == {"old", "unarchived"}


def test_previous_project_can_be_selected(cli, shop):
    cli.export()
    delete_repository(shop)
    create_repository(shop)
    assert get_projects(cli, "--project", f"{shop}@previous") == {"old": f"{shop}@previous"}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_read_commands_find_the_archive_of_a_renamed_project(cli, shop, client, is_replaced):
    cli.run(cwd=shop)
    downgrade_data_directory(cli)
    shutil.rmtree(cli.home / ".claude")
    shop.rename(client)
    if is_replaced:
        create_repository(shop)
    (subdirectory := client / "src").mkdir()
    assert "in old" in cli.run("search", "old", "--here", cwd=subdirectory).out
    assert "in old" in cli.run("show", "old", cwd=client).out
    assert get_projects(cli, "--project", client) == {"old": str(client)}


def test_repositories_are_kept_apart_without_git(cli, shop, client, monkeypatch):
    other = create_repository(cli.home / "other")
    monkeypatch.setenv("PATH", "")
    assert export_ids(cli, shop) == {"old"}
    shop.rename(client)
    other.rename(shop)
    assert export_ids(cli, shop) == set()


def test_unchanged_export_starts_no_process(cli, shop, monkeypatch):
    cli.run(cwd=shop)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: pytest.fail(f"started {command}"))
    assert "1 unchanged" in cli.run(cwd=shop).out


def test_repository_config_runs_no_program(cli, shop):
    marker = cli.root / "marker"
    settings = dict.fromkeys(("core.fsmonitor", "core.pager", "core.sshCommand"), f"touch {marker}; false")
    settings |= {"remote.origin.url": "ssh://example.invalid/shop", "remote.origin.promisor": "true"}
    for name, value in settings.items():
        run_git(shop, "config", name, value)
    (shop / ".git" / "refs" / "heads" / "missing").write_text("1" * 40 + "\n")
    assert export_ids(cli, shop) == {"old"}
    assert not marker.exists()


def test_dry_run_records_nothing(cli, shop):
    cli.run("--dry-run", cwd=shop)
    assert not (cli.root / "own" / "data" / "projects").exists()


def test_repository_created_elsewhere_after_the_export_and_then_moved_in(cli, shop, client):
    cli.run(cwd=shop)
    other = create_repository(cli.home / "other")
    add_session(cli, "unarchived", shop)
    shop.rename(client)
    other.rename(shop)
    assert export_ids(cli, shop) == set()


def test_worktree_of_a_moved_repository_does_not_join_its_successor(cli, shop, client):
    run_git(shop, "worktree", "add", "-q", worktree := cli.home / "worktree")
    add_session(cli, "before", worktree)
    cli.run(cwd=shop)
    shop.rename(client)
    create_repository(shop)
    add_session(cli, "after", worktree)
    assert export_ids(cli, shop) == set()
    assert export_ids(cli, client) == {"old", "before"}


def test_clone_after_a_rewrite_keeps_the_sessions(cli, shop):
    cli.run(cwd=shop)
    run_git(shop, "commit", "-q", "--amend", "--allow-empty", "-m", "rewritten")
    url = push_to_remote(cli, shop)
    cli.run(cwd=shop)
    delete_repository(shop)
    run_git(cli.home, "clone", "-q", url, shop)
    assert export_ids(cli, shop) == {"old"}


def test_alias_undoes_a_separation(cli, shop):
    cli.export()
    delete_repository(shop)
    assert export_ids(cli, create_repository(shop)) == set()
    cli.write_config(f"[aliases]\n{json.dumps(f'{shop}@previous')} = {json.dumps(str(shop))}\n")
    assert export_ids(cli, shop) == {"old"}
