"""A page or an index above the size limit is split, and every operation on a session handles all of its parts."""

import re
import shutil

import pytest

from ai_history.archive.page_metadata import has_valid_checksum
from tests.sessions import ClaudeSessionBuilder, create_repository, run_git, stage_all_files
from tests.support import read_all_files
from tests.writers.test_markdown import to_html

MAX_FILE_BYTES = 500_000
FILLER = "some ordinary words\n\n" * 10_000


@pytest.fixture
def app(cli):
    return create_repository(cli.home / "app")


@pytest.fixture
def chat(cli, app):
    chat = ClaudeSessionBuilder(cli, "s1", app)
    for prompt in ("first", "second Initech", "third"):
        chat.add_exchange(prompt, f"{FILLER}Done: {prompt}")
    chat.save()
    cli.run(cwd=app)
    return chat


def list_parts(app):
    return sorted(app.glob(".history/claude_code/2026*.md"))


def read_staged_text(app):
    stage_all_files(app)
    return "".join((app / name).read_text("utf-8") for name in run_git(app, "ls-files").splitlines())


def redact_files(paths):
    for path in paths:
        path.write_bytes(path.read_bytes().replace(b"Initech", b"a client"))


def check_parts(app):
    for path in list_parts(app):
        assert path.stat().st_size <= MAX_FILE_BYTES
        for file, anchor in re.findall(r"\]\(([^()#]*)#?([^()]*)\)", path.read_text("utf-8")):
            target_text = path.with_name(file or path.name).read_text("utf-8")
            assert not anchor or f'id="{anchor}"' in target_text


def test_long_page_is_split_at_prompts(cli, app, chat):
    assert [path.name[10:] for path in list_parts(app)] == ["_s1.md", "_s1~part-2.md", "_s1~part-3.md"]
    assert [re.findall(r"(?m)^## (\d)", path.read_text("utf-8")) for path in list_parts(app)] == [["1"], ["2"], ["3"]]
    check_parts(app)
    assert "1 unchanged" in cli.run(cwd=app).out
    assert (app / ".history" / "README.md").read_text("utf-8").count("](") == 1


def test_long_turn_is_split_and_its_code_stays_code(cli, app):
    code = "".join(f"<b>line {number}</b>\n" for number in range(45_000))
    ClaudeSessionBuilder(cli, "s1", app).add_exchange("é" * 300_000, f"```html\n{code}```").save()
    cli.run(cwd=app)
    check_parts(app)
    rendered = "".join(to_html(path.read_text("utf-8")) for path in list_parts(app))
    assert re.findall(r"&lt;b&gt;line (\d+)", rendered) == list(map(str, range(45_000)))
    assert rendered.count("é") >= 300_000


def test_stale_parts_are_deleted_when_the_detail_changes(cli, app):
    chat = ClaudeSessionBuilder(cli, "s1", app).add_user_message("read")
    for number in range(300):
        chat.add_tool_call("Read", {"file_path": f"{number}.txt"}, "content " * 200)
    chat.save()
    cli.run("--detail", "full", cwd=app)
    assert len(list_parts(app)) == 2
    check_parts(app)
    cli.run(cwd=app)
    assert len(list_parts(app)) == 1


@pytest.mark.parametrize("loss", ["none", "clean", "clone", "first_part"])
def test_edit_of_a_part_is_preserved(cli, app, chat, loss):
    redact_files(list_parts(app))
    expected = list_parts(app)[1].read_bytes()
    cli.run(cwd=app)
    if loss == "clone":
        stage_all_files(app)
        shutil.rmtree(cli.root / "own")
    if loss == "first_part":
        list_parts(app)[0].unlink()
    elif loss != "none":
        run_git(app, "clean", "-xdff")
    chat.add_exchange("fourth Initech", f"{FILLER}Done: fourth").save()
    cli.run(cwd=app)
    text = read_staged_text(app)
    assert list_parts(app)[1].read_bytes() == expected
    assert "Initech" not in text
    assert [text.count(f"Done: {word}") for word in ("first", "second", "third", "fourth")] == [1] * 4
    check_parts(app)


def test_edited_conflict_copy_of_a_part_is_merged(cli, app, chat):
    part = list_parts(app)[1]
    shutil.copy(part, copy := part.with_name(f"{part.stem} (conflicted copy).md"))
    redact_files([copy])
    expected = copy.read_bytes()
    cli.run(cwd=app)
    assert (len(list_parts(app)), part.read_bytes()) == (3, expected)


def test_forget_deletes_every_part(cli, app, chat):
    redact_files(list_parts(app))
    cli.run(cwd=app)
    cli.run("forget", "s1", "--yes", cwd=app)
    assert not list(cli.root.rglob("2026*"))


def test_exclusion_hides_and_restores_every_part(cli, app, chat):
    expected = read_all_files(app / ".history")
    cli.write_config('exclude_sessions = ["s1"]')
    cli.run(cwd=app)
    assert "Done" not in read_staged_text(app)
    cli.write_config("")
    cli.run(cwd=app)
    assert read_all_files(app / ".history") == expected


def test_earlier_copy_keeps_its_parts(cli, app, chat):
    next(app.rglob("*.jsonl")).unlink()
    shutil.rmtree(cli.root / "own")
    chat.records.clear()
    chat.add_exchange("other").save()
    cli.run(cwd=app)
    assert [".kept-" in path.name for path in list_parts(app)] == [True, True, True, False]
    assert all(has_valid_checksum(path.read_bytes()) for path in list_parts(app))
    check_parts(app)
