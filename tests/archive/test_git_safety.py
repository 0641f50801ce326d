"""No ordinary git command leads to staged JSONL, or to staged Markdown of another project."""

import shlex
import shutil
import subprocess

import pytest

from tests.sessions import ClaudeSessionBuilder, create_repository, run_git, stage_all_files
from tests.support import read_all_files

SESSION = ".history/claude_code/2026-07-10_s1"
COMMIT = ["add -A", "commit -q --allow-empty -m history"]
GIT_SEQUENCES = {
    "switch": ["switch -qc topic", *COMMIT, "switch -q -"],
    "stash": ["stash -uq"],
    "clean": ["clean -fdq"],
    "reset": ["add -A", "reset -q --hard"],
    "reset-commit": [*COMMIT, "reset -q --hard HEAD~"],
    "revert": ["add -A", "commit -q --allow-empty -m history", "revert -n HEAD"],
    "rm": [*COMMIT, "rm -rq --ignore-unmatch .history"],
}
COPY_NAMES = [
    *("{}.jsonl.kept-0a1b2c3d", "{} (conflicted copy 2026-07-11).jsonl", "{} 2.jsonl", "Copy of {}.jsonl"),
    *("{}.sync-conflict-20260711-101010-ABCDEFG.jsonl", ".syncthing.{}.jsonl.tmp", ".{}.jsonl.swp", "#{}.jsonl#"),
]


def create_checkout(cli, kind="plain"):
    directory = create_repository(cli.home / "app")
    if kind == "worktree":
        run_git(directory, "worktree", "add", "-q", directory := cli.home / "linked")
    elif kind == "submodule":
        superproject = create_repository(cli.home / "super")
        run_git(superproject, "-c", "protocol.file.allow=always", "submodule", "add", "-q", directory, "lib")
        directory = superproject / "lib"
    elif kind == "negations":
        (directory / ".gitignore").write_text("!*\n!*.jsonl\n!.history/**\n!.gitignore\n")
        run_git_commands(directory, COMMIT)
    ClaudeSessionBuilder(cli, "s1", directory).add_exchange("one").save()
    ClaudeSessionBuilder(cli, "other", cli.home / "diary").add_exchange("a private matter").save()
    return directory


def run_git_commands(directory, commands):
    for command in commands:
        run_git(directory, *command.split())


def list_index_after_add(directory):
    run_git(directory, "add", "-A")
    return run_git(directory, "ls-files").splitlines()


@pytest.mark.parametrize("kind", ["plain", "worktree", "submodule", "negations"])
@pytest.mark.parametrize("sequence", GIT_SEQUENCES)
def test_jsonl_and_its_copies_stay_ignored(cli, kind, sequence):
    directory = create_checkout(cli, kind)
    cli.run(cwd=directory)
    jsonl_path = directory / f"{SESSION}.jsonl"
    for name in COPY_NAMES:
        shutil.copy(jsonl_path, jsonl_path.with_name(name.format(jsonl_path.stem)))
    shutil.copy(jsonl_path, directory / ".history/.ai-history/.0a1b.tmp")
    run_git_commands(directory, GIT_SEQUENCES[sequence])
    assert [name for name in list_index_after_add(directory) if ".jsonl" in name or ".tmp" in name] == []
    assert jsonl_path.exists()


@pytest.mark.parametrize("kind", ["plain", "worktree", "negations"])
@pytest.mark.parametrize("selection", [["--all"], ["--project", "../diary"]])
def test_another_project_stays_ignored(cli, kind, selection):
    directory = create_checkout(cli, kind)
    cli.run(*selection, cwd=directory)
    for sequence in ("switch", "stash", "clean", "reset"):
        run_git_commands(directory, GIT_SEQUENCES[sequence])
        assert [name for name in list_index_after_add(directory) if ".history" in name] == []
    assert list(directory.rglob("*_other.md"))


def test_checkout_of_a_committed_archive_does_not_expose_another_project(cli):
    directory = create_checkout(cli)
    cli.run(cwd=directory)
    run_git_commands(directory, GIT_SEQUENCES["switch"])
    shutil.rmtree(directory / ".history")
    cli.run("--all", cwd=directory)
    run_git(directory, "switch", "-q", "topic")
    assert list(directory.rglob("*_other.md"))
    assert stage_all_files(directory) == []


def test_superproject_ignores_the_archive_of_a_removed_submodule(cli):
    directory = create_checkout(cli, "submodule")
    cli.run(cwd=directory)
    run_git(directory.parent, "rm", "-qf", "--cached", "lib")
    (directory / ".git").unlink()
    assert [name for name in list_index_after_add(directory.parent) if "2026" in name or "README" in name] == []


@pytest.mark.parametrize("kind", ["plain", "worktree", "submodule"])
@pytest.mark.parametrize("output_directory", [".history", "docs/my [chats]"])
def test_info_exclude_alone_ignores_jsonl(cli, kind, output_directory):
    directory = create_checkout(cli, kind)
    cli.run("--out", output_directory, cwd=directory)
    for path in list(directory.rglob(".gitignore")):
        path.unlink()
    assert stage_all_files(directory) == [
        f"{output_directory}/.gitattributes",
        f"{output_directory}/README.md",
        f"{output_directory}/claude_code/2026-07-10_s1.md",
    ]


def test_unchanged_export_restores_missing_rules(cli):
    directory = create_checkout(cli)
    exclude_path = directory / ".git/info/exclude"
    exclude_path.write_bytes(b"*.bak\r\nnotes")
    cli.run(cwd=directory)
    expected = read_all_files(directory)
    assert exclude_path.read_bytes().startswith(b"*.bak\r\nnotes\r\n#")
    for path in (exclude_path, *directory.rglob(".gitignore")):
        path.write_bytes(b"*.bak\r\nnotes") if path == exclude_path else path.unlink()
        assert "1 unchanged" in cli.run(cwd=directory).out
        assert read_all_files(directory) == expected


def test_rules_of_a_deleted_archive_do_not_hide_the_project_s_pages(cli):
    directory = create_checkout(cli)
    cli.run("--all", cwd=directory)
    shutil.rmtree(directory / ".history")
    cli.run(cwd=directory)
    assert stage_all_files(directory) == [
        ".history/.gitattributes",
        ".history/.gitignore",
        ".history/README.md",
        f"{SESSION}.md",
    ]


def test_user_ignore_file_that_includes_jsonl_is_rejected(cli):
    directory = create_checkout(cli)
    cli.write_file("app/.history/claude_code/.gitignore", "*.jsonl*\n!*.jsonl\n")
    assert "does not ignore *.jsonl" in cli.run(cwd=directory, status=1).err
    assert not list(directory.rglob("*.jsonl"))


def test_tracked_jsonl_is_reported_with_a_command_that_untracks_it(cli):
    directory = create_checkout(cli)
    cli.run("--out", "it's here", cwd=directory)
    assert cli.run("--out", "it's here", cwd=directory).err == ""
    [jsonl_path] = directory.rglob("*.jsonl")
    run_git(directory, "add", "-f", jsonl_path)
    message = cli.run("--out", "it's here", cwd=directory).err
    assert "git tracks 1 unredacted JSONL" in message
    subprocess.run(shlex.split(message.splitlines()[-1]), check=True, capture_output=True)
    assert jsonl_path.exists()
    assert not [name for name in list_index_after_add(directory) if ".jsonl" in name]
    assert cli.run("--out", "it's here", cwd=directory).err == ""


@pytest.mark.parametrize("selection", [[], ["--all"]])
def test_unknown_agent_keeps_its_rule_and_index_row_and_is_readable(cli, selection):
    directory = create_checkout(cli)
    future_chat = ClaudeSessionBuilder(cli, "future", directory).add_exchange("teleport the cache").save()
    cli.run(*selection, cwd=directory)
    future_chat.path.unlink()
    shutil.rmtree(cli.root / "own")
    for path in list(directory.rglob("*_future.*")):
        target = path.parent.with_name("wren") / path.name
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(path.read_bytes().replace(b'"claude_code"', b'"wren"'))
        path.unlink()
    assert cli.run(*selection, cwd=directory).err == ""
    assert "(wren/2026-07-10_future.md)" in (target.parent.parent / "README.md").read_text("utf-8")
    assert "teleport the cache" in cli.run("show", "future").out
    for command in (["sessions", "--json"], ["search", "teleport"], ["stats"]):
        assert "wren" in cli.run(*command).out
    cli.run("doctor")
    (directory / ".git/info/exclude").unlink()
    run_git_commands(directory, GIT_SEQUENCES["switch"])
    assert stage_all_files(directory) == []


def test_directory_with_a_copied_page_is_not_an_agent_directory(cli):
    directory = create_checkout(cli)
    cli.run("--out", ".", cwd=directory)
    cli.write_file("app/docs/2026-07-10_s1.md", (directory / "claude_code/2026-07-10_s1.md").read_bytes())
    cli.run("--out", ".", cwd=directory)
    assert [path.name for path in (directory / "docs").iterdir()] == ["2026-07-10_s1.md"]
