"""`ai-history html`: which files a site has, and what they may contain."""

import shutil

import pytest

from ai_history import History, SessionQuery
from ai_history.export.site_directory import get_page_name
from tests.sessions import ClaudeSessionBuilder, build_github_token, create_repository, run_git, stage_all_files
from tests.support import read_all_files

PARENT_ID = "5b1f0c52-8a3e-4d17-9c64-2e7d90a1f3b8"


def export_site(cli, *arguments, root=None, **options):
    """Return the counts of written, unchanged, retained and removed pages."""
    report = cli.run("html", "--out", root or cli.out, "--json", *arguments, **options).json
    return tuple(report[key] for key in ("written", "unchanged", "retained", "removed"))


def find_files(root, text):
    return [name for name, content in read_all_files(root).items() if text.encode() in content]


def get_page_path(cli, session_id):
    return cli.out / get_page_name(("claude_code", session_id))


@pytest.fixture
def sessions(cli):
    return [
        ClaudeSessionBuilder(cli, PARENT_ID).add_exchange("parent zanzibar").save(),
        ClaudeSessionBuilder(cli, "child-0001", parent=PARENT_ID).add_exchange("child quokka").save(),
        ClaudeSessionBuilder(cli, "other-0001", "/work/other").add_exchange("other wombat").save(),
    ]


def test_only_changed_pages_are_written(cli, sessions):
    assert export_site(cli) == (3, 0, 0, 0)
    files = read_all_files(cli.out)
    assert export_site(cli) == (0, 3, 0, 0)
    get_page_path(cli, PARENT_ID).unlink()
    assert export_site(cli) == (1, 2, 0, 0)
    shutil.rmtree(cli.out / "search")
    assert export_site(cli) == (3, 0, 0, 0)
    assert read_all_files(cli.out) == files
    sessions[2].add_exchange("more ocelot").save()
    assert export_site(cli) == (1, 2, 0, 0)
    assert {name.partition("/")[0] for name in find_files(cli.out, "ocelot")} == {"search", "sessions"}


def test_worker_count_does_not_change_the_site(cli, sessions, monkeypatch):
    export_site(cli, "--workers", 1)
    for index in range(130):  # enough jobs for a process pool
        ClaudeSessionBuilder(cli, f"s{index}").add_exchange(f"prompt {index}").save()
    export_site(cli, "--workers", 1)
    assert cli.spawn("html", "--out", cli.root / "parallel", "--workers", 2).communicate()[1] == b""
    assert read_all_files(cli.root / "parallel") == read_all_files(cli.out)


def test_filters_select_the_pages(cli, sessions):
    export_site(cli)
    assert export_site(cli, "--project", "/work/app") == (0, 2, 0, 1)
    assert find_files(cli.out, "wombat") == []


def test_api_returns_the_result(cli, sessions):
    result = History().export_site(SessionQuery(cwds="other"), output_directory=cli.out)
    assert (result.index_path, result.written_count) == (cli.out / "index.html", 1)


def test_empty_selection_creates_nothing(cli):
    assert "No sessions" in cli.run("html", "--out", cli.out).err
    assert not cli.out.exists()


def test_every_file_is_redacted(cli):
    password = "Tr0ub4dor" + "-horse-91"
    text = f"{build_github_token()} {password} /home/ann/app ann@corp.io"
    ClaudeSessionBuilder(cli, cwd="/home/ann/app").add_exchange(text).add_tool_call(
        "Bash", {"command": text}, ""
    ).save()
    export_site(cli)
    assert find_files(cli.out, password) != []
    child = ClaudeSessionBuilder(cli, "c1", "/home/ann/app", parent="s1")
    child.add_exchange("x " * 33 + "annabel.smith@corp.io").add_tool_call("Bash", {}, f"DB_PASSWORD={password}").save()
    export_site(cli)
    for value in (build_github_token(), password[:9], "/home/ann", "ann@", "annabel"):
        assert find_files(cli.out, value) == []


def test_secret_shaped_session_id_is_in_no_file(cli):
    token = build_github_token()
    ClaudeSessionBuilder(cli, token).add_exchange("parent zanzibar").save()
    ClaudeSessionBuilder(cli, "child-0001", parent=token).add_exchange("child quokka").save()
    assert export_site(cli) == (2, 0, 0, 0)
    assert export_site(cli) == (0, 2, 0, 0)
    shutil.rmtree(cli.home / ".claude")
    assert export_site(cli) == (0, 0, 2, 0)
    assert find_files(cli.out, token) == []
    cli.write_config(f'exclude_sessions = ["{token}"]')
    assert export_site(cli) == (0, 0, 0, 2)


def test_new_secret_pattern_is_applied(cli, sessions):
    export_site(cli)
    cli.write_config('secret_patterns = ["quok+a"]')
    export_site(cli)
    assert find_files(cli.out, "quokka") == []


@pytest.mark.parametrize("is_source_deleted", [False, True])
@pytest.mark.parametrize(
    ("config", "word"),
    [('exclude_sessions = ["child-0001"]', "quokka"), ('exclude_projects = ["/work/other"]', "wombat")],
)
def test_excluded_session_is_removed(cli, sessions, config, word, is_source_deleted):
    export_site(cli)
    if is_source_deleted:
        shutil.rmtree(cli.home / ".claude")
    cli.write_config(config)
    assert export_site(cli)[3] == 1
    assert find_files(cli.out, word) == []
    assert find_files(cli.out, "zanzibar") != []


def test_export_removes_an_excluded_session_from_the_site(cli, sessions):
    cli.run("--all", "--out", cli.root / "archive")
    export_site(cli)
    cli.write_config(f'exclude_sessions = ["{PARENT_ID}"]')
    cli.run("--all", "--out", cli.root / "archive")
    assert find_files(cli.out, "zanzibar") == find_files(cli.out, "quokka") == []
    assert len(find_files(cli.out, "wombat")) == 3


def test_page_of_a_deleted_session_is_retained(cli, sessions):
    export_site(cli)
    files = read_all_files(cli.out)
    sessions[2].path.unlink()
    shutil.rmtree(cli.cache)
    assert export_site(cli, "--from", "2026-07", "--model", "one", "--cwd", "work") == (2, 0, 1, 0)
    assert read_all_files(cli.out) == files
    assert export_site(cli, "--project", "/work/app")[2:] == (0, 1)


@pytest.mark.parametrize("is_source_deleted", [False, True])
@pytest.mark.parametrize(("session_id", "words"), [("child-0001", ["quokka"]), (PARENT_ID, ["quokka", "zanzibar"])])
def test_forget_reaches_the_site(cli, sessions, session_id, words, is_source_deleted):
    export_site(cli)
    if is_source_deleted:
        shutil.rmtree(cli.home / ".claude")
    assert get_page_path(cli, session_id).name in cli.run("forget", session_id, "--yes").out
    assert [name for word in words for name in find_files(cli.out, word)] == []
    assert len(find_files(cli.out, "wombat")) == 3
    export_site(cli)
    assert find_files(cli.out, "quokka") == []


@pytest.mark.parametrize("name", ["index.html", "search/0.js", get_page_name(("claude_code", PARENT_ID))])
def test_foreign_file_is_not_replaced(cli, sessions, name):
    (cli.out / name).parent.mkdir(parents=True)
    (cli.out / name).write_text("mine")
    assert name in cli.run("html", "--out", cli.out, status=1).err
    assert read_all_files(cli.out) == {name: b"mine"}


def test_foreign_file_is_not_removed(cli, sessions):
    export_site(cli)
    (path := cli.out / "sessions/0123456789abcdef.html").write_text("mine")
    export_site(cli)
    assert path.read_text() == "mine"


def test_corrupt_page_header_is_repaired(cli, sessions):
    export_site(cli)
    content = (path := get_page_path(cli, PARENT_ID)).read_bytes()
    path.write_bytes(content.replace(b'"weeks":{', b'"weeks":{"x":1,'))
    assert export_site(cli) == (1, 2, 0, 0)
    assert path.read_bytes() == content


@pytest.fixture
def repository(cli, sessions):
    directory = create_repository(cli.home / "shop")
    ClaudeSessionBuilder(cli, "own", directory).add_exchange("own work").save()
    return directory


def test_git_ignores_a_site_with_other_projects(cli, repository):
    export_site(cli, root=repository / "site")
    run_git(repository, "clean", "-fd")
    assert stage_all_files(repository) == []
    export_site(cli, "--here", root=repository / "site", cwd=repository)
    assert sorted(name.split("/")[1] for name in stage_all_files(repository)) == ["index.html", "search", "sessions"]
    assert find_files(repository / "site", "wombat") == []


def test_tracked_site_does_not_receive_other_projects(cli, repository):
    export_site(cli, "--here", root=repository / "site", cwd=repository)
    stage_all_files(repository)
    assert "tracked by git" in cli.run("html", "--out", repository / "site", status=1).err
    assert find_files(repository / "site", "wombat") == []


def test_without_git_a_user_ignore_file_needs_the_literal_rules(cli, repository, monkeypatch):
    monkeypatch.setenv("PATH", str(cli.home))
    rules = "/index.html\n/sessions/*.html\n/search/*.js\n"
    (repository / ".gitignore").write_text(f"{rules}!*.html\n")
    assert ".gitignore" in cli.run("html", "--out", repository, status=1).err
    (repository / ".gitignore").write_text(f"!*.html\n{rules}")
    export_site(cli, root=repository)
    assert (repository / "index.html").exists()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_user_ignore_file_must_cover_a_site_with_other_projects(cli, repository):
    (repository / ".gitignore").write_text("build\n")
    assert ".gitignore" in cli.run("html", "--out", repository, status=1).err
    assert not (repository / "index.html").exists()
    (repository / ".gitignore").write_text("*.html\n*.js\n")
    export_site(cli, root=repository)
    assert stage_all_files(repository) == [".gitignore"]
