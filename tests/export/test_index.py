"""The index of sessions: its rows, its size limit, and merges between clones."""

import re
from datetime import timedelta

import pytest

from ai_history.export.pages.index_files import render_index_files
from ai_history.redaction import Redactor
from ai_history.writers.index import build_session_index, get_page_order
from tests.sessions import START, ClaudeSessionBuilder, create_repository, run_git
from tests.writers.test_markdown import to_html


@pytest.fixture
def app(cli):
    return create_repository(cli.home / "app")


def read_index(app):
    return (app / ".history" / "README.md").read_text("utf-8")


def build_page_fields(session_id, created="2026-07-10", parent=None, title="T"):
    fields = {"agent": "codex", "id": session_id, "parent": parent, "created": f"{created}T10:00:00.000Z"}
    return fields | {"title": title, "prompts": 1, "file": f"codex/{created}_{session_id}.md", "earlier": False}


def render_files(pages, old_files=None):
    index, old_files = build_session_index(sorted(pages, key=get_page_order), []), old_files or {}
    return dict(render_index_files("README.md", index, old_files, old_files.get, (), Redactor(), is_redacted=False))


def commit_export(cli, app, session_id, days):
    chat = ClaudeSessionBuilder(cli, session_id, app, start=START + timedelta(days), home=f"{session_id}/")
    chat.add_exchange(f"work {session_id}").save()
    cli.run("--home", cli.home / session_id, cwd=app)
    run_git(app, "add", "-A")
    run_git(app, "commit", "-qm", session_id)


def test_index_lists_top_level_sessions_by_month(cli, app):
    chat = ClaudeSessionBuilder(cli, "s1", app).add_user_message("fix it")
    chat.add_tool_call("Write", {"file_path": f"{app}/a.py", "content": "x"}, "ok").add_response("Done").save()
    ClaudeSessionBuilder(cli, "kid", app, parent="s1").add_exchange("a task").save()
    ClaudeSessionBuilder(cli, "s2", app, start=START + timedelta(30)).add_exchange("later").save()
    cli.run(cwd=app)
    cells = re.findall(
        "<(?:td|h2)[^>]*>(.*)</", re.sub("<!--.*?-->|</?(?:a|code)\\b.*?>", "", to_html(read_index(app)))
    )
    assert cells == [
        *("2026-08", "2026-08-09 10:00", "later", "Claude Code", "main", "8s", "1", "0", "0"),
        *("2026-07", "2026-07-10 10:00", "fix it", "Claude Code", "main", "24s", "1", "1", "1"),
    ]


def test_titles_stay_text_and_orphans_are_listed():
    pages = [build_page_fields("a", title="x | <img src=y> ](z) \\*"), build_page_fields("b", parent="missing")]
    pages.append(build_page_fields("c", parent="c"))
    files = render_files(pages)
    assert files == render_files(pages[::-1]) == render_files(pages, files)
    rendered = to_html(files["README.md"].decode())
    assert re.findall(r'href=".*?_(\w)\.md"', rendered) == ["c", "b", "a"]
    assert ">x | &lt;img src=y&gt; ](z) *</a>" in rendered


def test_long_index_is_split_and_keeps_edits():
    pages = [build_page_fields(f"s{number:04}", title=f"Title{number} " + "x" * 70) for number in range(5000)]
    files = render_files(pages)
    assert list(files) == ["README~part-2.md", "README~part-3.md", "README.md"]
    assert max(map(len, files.values())) <= 500_000
    assert sum(content.count(b"](codex/") for content in files.values()) == 5000
    files["README~part-2.md"] = files["README~part-2.md"].replace(b"Title7 ", b"Mine ") + b"\nMy note.\n"
    assert render_files([*pages, build_page_fields("z")], files)["README~part-2.md"] == files["README~part-2.md"]


def test_notes_between_months_and_edited_branches_are_preserved():
    pages = [build_page_fields("a") | {"branch": "initech"}, build_page_fields("b", "2026-08-01")]
    content = render_files(pages)["README.md"].replace(b"initech", b"client")
    content = content.replace(b"\n## 2026-07", b"\nAugust note.\n\n## 2026-07")
    content = render_files([*pages, build_page_fields("c", "2026-09-01")], {"README.md": content})["README.md"]
    assert b" |\n\nAugust note.\n\n## 2026-07" in content
    assert (b"`client`" in content, b"initech" in content) == (True, False)


@pytest.mark.parametrize(("has_base", "days"), [(True, 1), (True, 40), (False, 1)])
def test_two_clones_merge_without_conflict(cli, app, has_base, days):
    if has_base:
        commit_export(cli, app, "base", 0)
    run_git(cli.home, "clone", "-q", app, clone := cli.home / "clone")
    commit_export(cli, app, "ours", days)
    commit_export(cli, clone, "theirs", days + 1)
    run_git(app, "pull", "-q", "--no-rebase", "--no-edit", clone)
    assert all(f"[work {name}]" in read_index(app) for name in ("ours", "theirs"))
    cli.run("--home", cli.home / "ours", cwd=app)
    merged_index = read_index(app)
    (app / ".history" / "README.md").unlink()
    cli.run("--home", cli.home / "ours", cwd=app)
    assert merged_index == read_index(app)
    assert re.findall(r"\[work (\w+)", merged_index) == ["theirs", "ours", *["base"] * has_base]


def test_diff_view_collapses_only_generated_files(cli, app):
    commit_export(cli, app, "s1", 0)
    files = [".history/README.md", ".history/claude_code/2026-07-10_s1.md", ".history/notes.md"]
    lines = run_git(app, "check-attr", "linguist-generated", *files).splitlines()
    assert [line.rpartition(" ")[2] for line in lines] == ["true", "true", "unspecified"]
