"""Which project a session belongs to, and where its archive is written."""

import os
import shutil

import pytest

from ai_history.discovery.projects import ProjectResolver
from ai_history.stores.git import normalize_remote_url, read_remote_urls
from tests.sessions import ClaudeSessionBuilder, create_repository, run_git
from tests.support import read_archive

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX paths")


@pytest.fixture
def app(cli):
    return create_repository(cli.home / "code" / "app")


def write_session_in(cli, **directories):
    for id, directory in directories.items():
        ClaudeSessionBuilder(cli, id, directory).add_exchange(f"in {id}").save()


def list_exported(cli, project):
    cli.run(cwd=project)
    return set(read_archive(project / ".history"))


def test_subdirectories_join_and_siblings_do_not(cli, app):
    (app / "src").mkdir()
    write_session_in(
        cli,
        root=app,
        sub=app / "src",
        deleted=app / "build" / "gone",
        sibling=create_repository(app.with_name("app-2")),
        nested=create_repository(app / "vendor" / "lib"),
        namesake=create_repository(cli.home / "other" / "app"),
        above=app.parent,
    )
    assert list_exported(cli, app) == {"root", "sub", "deleted"}


def test_export_from_subdirectory_writes_to_the_root(cli, app):
    (app / "src").mkdir()
    write_session_in(cli, root=app)
    cli.run(cwd=app / "src")
    assert set(read_archive(app / ".history")) == {"root"}
    assert not (app / "src" / ".history").exists()


@posix_only
def test_a_link_joins_its_target_and_files_are_relative(cli, app):
    link = cli.home / "shortcut"
    link.symlink_to(app)
    (app / "src").mkdir()
    ClaudeSessionBuilder(cli, "s", link / "src").add_user_message("edit").add_tool_call(
        "Edit", {"file_path": f"{link}/src/a.py"}, "ok"
    ).save()
    cli.run(cwd=app)
    turn = read_archive(app / ".history")["s"][1]
    assert (turn["projectPath"], turn["filesTouched"]) == (str(app), ["src/a.py"])


def test_worktrees_join_while_git_or_the_store_proves_it(cli, app):
    trees = {name: cli.home / "trees" / name for name in ("live", "deleted", "pruned")}
    for path in trees.values():
        run_git(app, "worktree", "add", "-q", path)
    run_git(app, "worktree", "remove", trees["pruned"])
    shutil.rmtree(trees["deleted"])
    write_session_in(cli, **trees, own=app / ".claude" / "worktrees" / "fix")
    assert list_exported(cli, app) == {"live", "deleted", "own"}
    assert list_exported(cli, trees["live"]) == {"live", "deleted", "own"}


def test_archived_session_keeps_its_project_without_evidence(cli, app):
    run_git(app, "worktree", "add", "-q", worktree := cli.home / "wt")
    write_session_in(cli, s=worktree)
    cli.export()
    run_git(app, "worktree", "remove", worktree)
    assert cli.export()["s"][0]["projectPath"] == str(app)
    assert [row["project"] for row in cli.run("list", "--json").json["projects"]] == [str(app)]


def test_a_submodule_is_its_own_project(cli, app):
    run_git(
        app, "-c", "protocol.file.allow=always", "submodule", "add", "-q", create_repository(cli.home / "lib"), "lib"
    )
    write_session_in(cli, root=app, module=app / "lib")
    assert list_exported(cli, app) == {"root"}


def test_dotfiles_repository_does_not_include_subdirectories(cli):
    create_repository(cli.home)
    (notes := cli.home / "notes").mkdir()
    write_session_in(cli, home=cli.home, notes=notes, gone=cli.home / "gone")
    assert list_exported(cli, cli.home) == {"home"}
    assert list_exported(cli, notes) == {"notes"}


def test_deleted_project_can_be_exported(cli):
    gone = cli.home / "gone"
    write_session_in(cli, root=gone, inner=gone / "maybe-nested")
    result = cli.run("--project", gone)
    assert set(read_archive(cli.root / ".history")) == {"root"}
    assert "maybe-nested" in result.err


def test_no_match_lists_similar_projects_and_creates_no_archive(cli, app):
    write_session_in(cli, near=cli.home / "old" / "app", far="/srv/billing")
    lines = cli.run(cwd=app).err.splitlines()
    assert lines[0] == f"No history found for {app}."
    assert lines[2].strip() == str(cli.home / "old" / "app")
    assert not (app / ".history").exists()


def test_store_of_drafts_creates_no_archive(cli, app):
    ClaudeSessionBuilder(cli, "s", app).add_user_message("<command-name>/clear</command-name>").save()
    assert "No history" in cli.run(cwd=app).err
    assert not (app / ".history").exists()


def test_children_belong_to_the_parent_project(cli, app):
    write_session_in(cli, parent=app)
    ClaudeSessionBuilder(cli, "kid", "/tmp/elsewhere", parent="parent").add_exchange("look").save()
    assert list_exported(cli, app) == {"parent", "kid"}


@posix_only
@pytest.mark.parametrize(
    ("spellings", "project"),
    [
        (
            ["C:\\Code\\App", "c:\\code\\app\\", "c:/Code/App", "file:///c%3A/Code/App", "\\\\?\\C:\\Code\\App"],
            "C:\\Code\\App",
        ),
        (["Q:\\app", "/mnt/q/app"], "Q:\\app"),
        (["/u/a b", "file:///u/a%20b", "\\\\wsl$\\Ubuntu\\u\\a b", "file://wsl.localhost/Ubuntu/u/a%20b"], "/u/a b"),
        (["vscode-remote://wsl%2BUbuntu/u/app", "/u/app/"], "/u/app"),
        (["vscode-remote://ssh-remote%2Bbox/srv/app"], "/srv/app"),
    ],
)
def test_path_variants_resolve_to_one_project(spellings, project):
    projects = ProjectResolver(spellings, [], {})
    assert {projects.resolve_location(spelling).project for spelling in spellings} == {project}


@posix_only
def test_remote_directory_with_same_path_is_another_project(app):
    one, two, local = (
        "vscode-remote://ssh-remote+a/srv/x",
        "vscode-remote://ssh-remote+b/srv/x",
        f"vscode-remote://ssh-remote+a{app}",
    )
    projects = ProjectResolver([one, two, local], [], {})
    assert len({projects.resolve_location(one).project, projects.resolve_location(two).project}) == 2
    assert projects.resolve_location(local).project != str(app)


def test_temporary_worktree_joins_the_only_clone_of_its_remote(cli, app):
    run_git(app, "remote", "add", "origin", url := "https://example.com/app.git")
    gone = str(cli.home / "worktrees" / "app")
    assert ProjectResolver([str(app), gone], [], {}).resolve_location(
        gone, remote=url, is_temporary_worktree=True
    ).project == str(app)
    run_git(twin := create_repository(app.with_name("twin")), "remote", "add", "origin", url)
    assert (
        ProjectResolver([str(app), str(twin), gone], [], {})
        .resolve_location(gone, remote=url, is_temporary_worktree=True)
        .project
        == gone
    )


@pytest.mark.parametrize(
    ("remote", "joins"), [("git@example.com:fork/App", True), ("https://example.com/x.git", False)]
)
def test_deleted_subdirectory_with_another_remote_is_another_project(app, remote, joins):
    run_git(app, "remote", "add", "origin", "https://example.com/me/app.git")
    gone = str(app / "client")
    assert ProjectResolver([gone], [], {}).resolve_location(gone, remote=remote).project == (
        str(app) if joins else gone
    )


def test_unsafe_project_names_get_stable_directories(cli):
    names = ["my app", "支付", "🧾", "dot.", "CON", "nul.txt", "App", "app", ".hidden", "README.md", "codex", "a[1]"]
    for number, name in enumerate(names):
        ClaudeSessionBuilder(cli, f"s{number}", f"/work/{name}").add_exchange("hi").save()
    ClaudeSessionBuilder(cli, "none", "").add_exchange("hi").save()
    cli.export()

    def directories():
        return {path.stem[11:]: path.parts[-3] for path in cli.out.rglob("*.jsonl")}

    before = directories()
    assert len({directory.casefold() for directory in before.values()}) == len(names) + 1
    assert {before["s0"], before["s1"], before["none"]} == {"my app", "支付", "no-project"}
    assert not {"CON", "nul.txt", "dot.", ".hidden", "README.md"} & set(before.values())
    ClaudeSessionBuilder(cli, "later", "/a/my app").add_exchange("hi").save()
    shutil.rmtree(cli.cache)
    cli.export()
    assert directories() == before | {"later": "my app-a"}


@pytest.mark.parametrize("layout", ["separate", "bare", "bare behind a .git file"])
def test_worktrees_join_when_the_git_directory_is_elsewhere(cli, app, layout):
    main, git_directory = cli.home / "main", cli.home / "store.git"
    if layout == "separate":
        run_git(cli.home, "clone", "-q", "--separate-git-dir", git_directory, app, main)
    else:
        run_git(cli.home, "clone", "-q", "--bare", app, git_directory)
        if layout == "bare":
            main = git_directory
        else:
            cli.write_file("main/.git", "gitdir: ../store.git\n")
    worktrees = {name: cli.home / name for name in ("first", "second", "deleted")}
    for path in worktrees.values():
        run_git(main, "worktree", "add", "-q", path)
    shutil.rmtree(worktrees["deleted"])
    write_session_in(cli, main=main, origin=app, **worktrees)
    (subdirectory := worktrees["first"] / "src").mkdir()
    cli.run(cwd=subdirectory)
    assert set(read_archive(worktrees["first"] / ".history")) == {"main", *worktrees}
    assert list_exported(cli, main) == {"main", *worktrees}


@pytest.mark.parametrize("is_colocated", [False, True])
@pytest.mark.parametrize("is_relative", [False, True])
def test_jj_workspaces_join(cli, is_colocated, is_relative):
    main, workspace = cli.home / "main", cli.home / "workspace"
    cli.write_file("main/.jj/repo/store/git_target", "../../../.git" if is_colocated else "git")
    run_git(main, "init", "-q", *([] if is_colocated else ["--bare", ".jj/repo/store/git"]))
    cli.write_file("workspace/.jj/repo", "../../main/.jj/repo" if is_relative else str(main / ".jj" / "repo"))
    cli.write_file("other/.jj/repo/store/git_target", "git")
    (workspace / "src").mkdir()
    write_session_in(cli, main=main, deleted=main / "build", workspace=workspace / "src", other=cli.home / "other")
    assert list_exported(cli, main) == list_exported(cli, workspace) == {"main", "deleted", "workspace"}


@pytest.mark.parametrize(
    "config",
    [
        '[submodule "a"]\n\turl = https://h/a\n[lfs]\n\turl = https://h/b\n[remote "origin"]\n\turl = https://h/c\n',
        '[Remote "origin"] URL = "https://h/a b#c;d" ; comment\n#url = https://h/e\n\tpushurl = https://h/f\n',
        '[remote "a\\"]b"]\r\n\turl = https://h/\\\r\nc # comment\r\n\turl=C:\\\\code\\\\d\r\n',
        '[alias]\n\tx = "a \\\n[remote \\"b\\"] url = c"\n[remote.legacy]\n\tprune\n\turl = git@h:a.git\n',
    ],
)
def test_remote_urls_are_parsed_as_git_parses_them(app, config):
    (app / ".git" / "config").write_bytes(config.encode())
    lines = run_git(app, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    assert read_remote_urls(str(app)) == [line.partition(".url ")[2] for line in lines]


@pytest.mark.parametrize(
    "url",
    ["git@Host.example:me/app.git", "ssh://git@host.example:22/me/app", "https://me:word@host.example/me/app.git/"],
)
def test_remote_url_is_normalized(url):
    assert normalize_remote_url(url) == "host.example/me/app"


def test_repository_lookups_are_not_shared_between_instances(cli):
    (directory := cli.home / "app" / "src").mkdir(parents=True)
    assert ProjectResolver([], [], {}).resolve_location(str(directory)).project == str(directory)
    create_repository(directory.parent)
    assert ProjectResolver([], [], {}).resolve_location(str(directory)).project == str(directory.parent)
