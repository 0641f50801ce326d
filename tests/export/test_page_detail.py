"""What a page shows at each detail level, its overview and title, and the upgrade of pages of 0.1.0."""

import shutil

import pytest

from ai_history.archive.page_metadata import has_valid_checksum
from tests.sessions import ClaudeSessionBuilder
from tests.support import FIXTURES

TEXTS = ["the answer", "pytest -q", "+new_line", "test failure", "read content"]


@pytest.fixture
def chat(cli):
    return add_work(ClaudeSessionBuilder(cli, "s1")).save()


def add_work(chat):
    chat.add_user_message("fix it").add_response("First step. " + "Musing on. " * 30 + "\n\nlast musing")
    chat.add_tool_call("Read", {"file_path": "/work/app/a.py"}, "read content")
    chat.add_tool_call("Edit", {"file_path": "/work/app/a.py", "old_string": "old", "new_string": "new_line"}, "ok")
    chat.add_tool_call("Bash", {"command": "pytest -q"}, "test failure", error=True)
    chat.add_tool_call("Bash", {"command": "git commit -am 'Fix a'"}, "[main 1a2b3c4] Fix a\n 1 file changed")
    chat.add_tool_call("Bash", {"command": "git add b && git commit -qm 'Fix b'"}, "")
    return chat.add_response("the answer")


def read_page(cli, session_id="s1"):
    return next(cli.out.rglob(f"*_{session_id}.md")).read_text("utf-8")


def find_texts(page):
    return [text for text in TEXTS if text in page]


def test_option_and_config_choose_the_detail(cli, chat):
    cli.export()
    assert find_texts(read_page(cli)) == TEXTS[:4]
    assert "5 calls: 1 read, 1 edit, 3 commands, 1 failed" in read_page(cli)
    cli.write_config('detail = "prose"')
    cli.export()
    assert find_texts(read_page(cli)) == TEXTS[:1]
    cli.export("--detail", "full")
    assert find_texts(read_page(cli)) == TEXTS


@pytest.mark.parametrize("output_format", ["text", "markdown"])
@pytest.mark.parametrize(("detail", "text_count"), [("prose", 1), ("tools", 4), ("full", 5)])
def test_show_accepts_a_detail(cli, chat, output_format, detail, text_count):
    assert find_texts(cli.run("show", "s1", "--detail", detail, "--format", output_format).out) == TEXTS[:text_count]


def test_child_page_has_only_openings_failures_and_the_result(cli, chat):
    add_work(ClaudeSessionBuilder(cli, "kid", parent="s1")).save()
    cli.export()
    page = read_page(cli, "kid")
    assert find_texts(page) == ["the answer", "pytest -q", "test failure"]
    assert ("First step." in page, "last musing" in page, "last musing" in read_page(cli)) == (True, False, True)


def test_page_opens_with_an_overview(cli, chat):
    chat.add_exchange("thanks").save()
    cli.export()
    header = read_page(cli).partition("\n---\n")[0]
    assert "**Duration:** 1m · **Files changed:** 1 · **Commits:** 2" in header
    assert all(line in header for line in ("2. [thanks](#prompt-2)", "- `a.py`", "- `1a2b3c4` “Fix a”", "- “Fix b”"))


@pytest.mark.parametrize(
    ("title", "prompts", "expected"),
    [
        ("API Error: 500", ["/init", "add tests"], "add tests"),
        ("/clear", ["/review 12"], "/review 12"),
        ("", ["/init"], "Done: /init"),
    ],
)
def test_title_is_not_an_error_or_a_bare_command(cli, title, prompts, expected):
    chat = ClaudeSessionBuilder(cli, "s1").set_title(title)
    for prompt in prompts:
        chat.add_exchange(prompt)
    chat.save()
    cli.export()
    assert read_page(cli).startswith(f"# {expected}\n")


def test_only_unedited_pages_of_the_first_release_are_upgraded(cli):
    shutil.copytree(FIXTURES / "released" / "1", cli.out)
    edited_path, *other_paths = sorted(cli.out.rglob("2026*.md"))
    edited_path.write_bytes(edited_path.read_bytes().replace(b"\n> ", b"\n> XXX ", 1))
    cli.export()
    assert b"\n> XXX " in edited_path.read_bytes()
    assert [has_valid_checksum(path.read_bytes()) for path in other_paths] == [True] * 3


def test_edits_of_an_index_of_the_first_release_are_preserved(cli):
    shutil.copytree(FIXTURES / "released" / "1", cli.out)
    index_path = min(cli.out.rglob("2026*.md")).parents[1] / "README.md"
    index_path.write_bytes(index_path.read_bytes().replace(b"| [", b"| [Mine ", 1) + b"\nMy note.\n")
    cli.export()
    index = index_path.read_text("utf-8")
    assert (index.count("[Mine "), index.endswith("\nMy note.\n"), "masked" in index) == (1, True, False)
