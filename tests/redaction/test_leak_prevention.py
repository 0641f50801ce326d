"""What git can stage, what is printed, and what a redacted export contains."""

import base64
import os
import shutil
import stat

import pytest

from tests.sessions import (
    ClaudeSessionBuilder,
    build_github_token,
    build_thinking_block,
    create_repository,
    stage_all_files,
)
from tests.support import read_all_files, read_archive

TOKEN = build_github_token()
PIECES = [TOKEN[start : start + 10] for start in range(4, 30, 5)]
IMAGE = base64.b64encode(bytes(range(256)) * 3).decode()


def find_leaks(text):
    return [piece for piece in PIECES if piece in text]


@pytest.fixture
def app(cli):
    app = create_repository(cli.home / "app")
    image = {"type": "image", "source": {"media_type": "image/png", "data": IMAGE}}
    chat = ClaudeSessionBuilder(cli, "s1", app).set_title(f"{'x' * 60} {TOKEN}")
    chat.add_user_message([{"type": "text", "text": f"{'word ' * 11}{TOKEN}"}, image]).add_response(
        build_thinking_block(TOKEN), f"Use `{TOKEN}`."
    )
    long = "".join(f"{'y' * (number % 50)} {TOKEN}\n" for number in range(400))
    chat.add_tool_call("Bash", {"command": f"{'echo ' * 15}{TOKEN}"}, long, toolUseResult={"thumbnail": IMAGE})
    chat.add_tool_call("Edit", {"file_path": f"{TOKEN}.py", "old_string": TOKEN, "new_string": "x"}, TOKEN, error=True)
    chat.add_tool_call("Grep", {"pattern": "gh"}, f"\x1b[01;31m{TOKEN[:3]}\x1b[m{TOKEN[3:]}")
    chat.add("mystery", secret=TOKEN).save()
    ClaudeSessionBuilder(cli, "private", cli.home / "diary").add_exchange("a private matter").save()
    return app


def test_git_stages_only_redacted_markdown(cli, app):
    result = cli.run(cwd=app)
    assert stage_all_files(app) == [
        ".history/.gitattributes",
        ".history/.gitignore",
        ".history/README.md",
        ".history/claude_code/2026-07-10_s1.md",
    ]
    assert not any(find_leaks((app / name).read_text("utf-8")) for name in stage_all_files(app))
    assert "[REDACTED:github-token]" in (app / stage_all_files(app)[-1]).read_text("utf-8")
    assert "Redacted" in result.out
    assert "not redacted" in result.out
    assert ("0600" in result.out) == (os.name != "nt")
    assert "not redacted" not in cli.run(cwd=app).out


def test_jsonl_is_unredacted_and_private(cli, app):
    cli.run(cwd=app)
    [lines] = app.rglob("*.jsonl")
    assert TOKEN in lines.read_text("utf-8")
    if os.name != "nt":
        lines.chmod(0o644)
        cli.run(cwd=app)
        assert stat.S_IMODE(lines.stat().st_mode) == 0o600
        assert all(path.stat().st_mode & 0o077 == 0 for path in (cli.cache, *cli.cache.rglob("*")))


@pytest.mark.parametrize("foreign_ignore", [False, True])
@pytest.mark.parametrize("selection", [("--all",), ("--project", "../diary")])
def test_git_stages_nothing_of_an_archive_with_another_project(cli, app, selection, foreign_ignore):
    if foreign_ignore:
        cli.write_file("app/.history/.gitignore", "*.bak\n")
    cli.run(*selection, cwd=app)
    assert "private" in read_archive(app / ".history")
    assert stage_all_files(app) == [".history/.gitignore"] * foreign_ignore


def test_a_foreign_gitignore_is_kept_and_the_jsonl_still_ignored(cli, app):
    theirs = cli.write_file("app/.history/.gitignore", "*.bak\n")
    cli.run(cwd=app)
    assert theirs.read_text() == "*.bak\n"
    assert [name for name in stage_all_files(app) if "2026" in name] == [".history/claude_code/2026-07-10_s1.md"]


def test_an_export_is_rejected_where_other_rules_would_let_the_jsonl_be_staged(cli, app):
    cli.write_file("app/.history/.gitignore", "*.bak\n")
    inner = cli.write_file("app/.history/claude_code/.gitignore", "# a * in a comment is no rule\n*.bak\n")
    assert "*.jsonl*" in cli.run(cwd=app, status=1).err
    assert not list(app.rglob("*.jsonl"))
    inner.write_text("*.jsonl*\n")
    cli.run(cwd=app)
    assert [name for name in stage_all_files(app) if "2026" in name] == [".history/claude_code/2026-07-10_s1.md"]


@pytest.mark.parametrize("selection", [(), ("--all",)])
def test_user_ignore_rules_are_preserved(cli, app, selection):
    cli.run(*selection, "--out", ".", cwd=app)
    title, _, rules = (app / ".gitignore").read_bytes().partition(b"\n")
    (app / ".gitignore").write_bytes((title + b"\n.env\n" + rules + b"/build/").replace(b"\n", b"\r\n"))
    cli.write_file("app/.env", "A=1")
    cli.write_file("app/build/out", "")
    for _ in range(2):
        cli.run(*selection, "--out", ".", cwd=app)
        shutil.rmtree(cli.cache)
    assert not {".env", "build/out"} & set(stage_all_files(app))
    assert (app / ".gitignore").read_bytes().count(b".env") == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [((), ("--all",)), (("--all",), ()), ((), ("-p", "../diary")), (("-p", "../diary"), ())],
)
def test_archive_layouts_cannot_be_mixed(cli, app, first, second):
    cli.run(*first, cwd=app)
    before = read_all_files(app / ".history")
    shutil.rmtree(cli.cache)
    assert "--out" in cli.run(*second, cwd=app, status=1).err
    assert read_all_files(app / ".history") == before


def test_a_copied_project_needs_an_alias(cli, app):
    cli.run(cwd=app)
    shutil.copytree(app, copy := cli.home / "copy")
    assert "[aliases]" in cli.run(cwd=copy, status=1).err


@pytest.mark.parametrize(
    "command",
    [
        "list",
        "sessions",
        "sessions --json",
        "show s1",
        "show s1 --verbose",
        "show s1 --verbose --format markdown",
        "show s1 --verbose --json",
        "show s1 --format jsonl",
        "show s1 --grep echo --grep word --excerpt-chars 90",
        f"show s1 --grep {TOKEN[:3]}",
        "search echo word --tools --excerpt-chars 70",
        "search Use --json",
        f"search {TOKEN} --json",
        "stats",
        "doctor",
    ],
)
def test_nothing_printed_has_a_secret(cli, app, command):
    result = cli.run(*command.split())
    assert result.out
    assert not find_leaks(result.out + result.err)


def test_redacted_export_has_no_secret(cli, app):
    cli.run("--redact", "--out", cli.out, cwd=app)
    everything = b"".join(read_all_files(cli.out).values()).decode()
    assert not find_leaks(everything)
    assert IMAGE[:40] not in everything
    assert "mystery" not in everything
    assert read_archive(cli.out)["s1"][0]["attachments"][0]["mimeType"] == "image/png"
    assert "1 unchanged" in cli.run("--redact", "--out", cli.out, cwd=app).out


def test_redacted_export_follows_later_settings(cli, app):
    gone = ClaudeSessionBuilder(cli, "gone", app).add_exchange("use acme_word").save()
    cli.export("--redact")
    gone.path.unlink()
    cli.write_config("secret_patterns = ['acme_\\w+']\nexclude_projects = ['~/diary']")
    assert set(cli.export("--redact")) == {"s1", "gone"}
    everything = b"".join(read_all_files(cli.out).values())
    assert b"acme_word" not in everything
    assert b"private matter" not in everything


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("directory", ["/Users/alice/diary", "C:\\Users\\alice\\diary"])
def test_redacted_export_drops_an_excluded_project_of_another_home(cli, directory, is_deleted):
    private = ClaudeSessionBuilder(cli, "private", f"{directory}/2026").add_exchange("a private matter").save()
    ClaudeSessionBuilder(cli, "public", f"{directory}-app").add_exchange("hello").save()
    assert cli.export("--redact")["private"][0]["projectPath"].startswith("~")
    if is_deleted:
        private.path.unlink()
    cli.write_config(f"exclude_projects = ['{directory}']")
    assert set(cli.export("--redact")) == {"public"}


def test_redacted_export_distinguishes_equal_paths_in_two_homes(cli):
    for user in ("alice", "bob"):
        ClaudeSessionBuilder(cli, f"of-{user}", f"/home/{user}/diary").add_exchange("hello").save()
    cli.export("--redact")
    cli.write_config("exclude_projects = ['/home/alice/diary']")
    assert set(cli.export("--redact")) == {"of-bob"}


def test_index_redacts_the_title_of_a_page_without_jsonl(cli):
    gone = ClaudeSessionBuilder(cli, "gone").add_exchange("use acme_word").save()
    cli.export()
    for path in (gone.path, *cli.out.rglob("*.jsonl")):
        path.unlink()
    cli.write_config("secret_patterns = ['acme_\\w+']")
    cli.export()
    assert "use [REDACTED:custom]" in (cli.out / "app" / "README.md").read_text("utf-8")


def test_redacted_and_unredacted_archives_cannot_be_mixed(cli, app):
    cli.run("--redact", "--out", cli.out, cwd=app)
    cli.run(cwd=app)
    before = read_all_files(cli.out), read_all_files(app)
    cli.run("--out", cli.out, cwd=app, status=1)
    cli.run("--redact", "--out", app / ".history", cwd=app, status=1)
    cli.run("--root", cli.out, cwd=app, status=1)
    cli.run("sessions", "--root", cli.out, status=1)
    cli.run("--redact", cwd=app, status=2)
    assert (read_all_files(cli.out), read_all_files(app)) == before


def test_new_patterns_apply_to_archived_sessions(cli, app):
    cli.export()
    shutil.rmtree(cli.home / ".claude")
    cli.write_config("secret_patterns = ['private m\\w+']")
    cli.export()
    pages = "".join(path.read_text("utf-8") for path in cli.out.rglob("*.md"))
    assert "private matter" not in pages + cli.run("sessions").out
    assert "[REDACTED:custom]" in pages.replace("\\", "")


def test_another_project_s_markdown_stays_hidden_without_its_jsonl(cli, app):
    cli.run("--project", "../diary", cwd=app)
    next(app.rglob("*.jsonl")).unlink()
    cli.run(cwd=app, status=1)
    assert stage_all_files(app) == []


@pytest.mark.parametrize("others", [True, False])
def test_deleted_session_leaves_no_title_in_the_index(cli, app, others):
    if not others:
        (cli.home / ".claude/projects/p/s1.jsonl").unlink()
    cli.export()
    cli.write_config('exclude_sessions = ["private"]')
    for path in list(cli.out.rglob("*_private.*")):
        path.unlink()
    cli.export()
    assert b"private matter" not in b"".join(read_all_files(cli.out).values())
