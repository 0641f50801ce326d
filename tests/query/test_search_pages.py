import shutil

import pytest

from ai_history.archive.file_names import get_part_name
from ai_history.archive.tombstones import write_tombstone
from tests.sessions import ClaudeSessionBuilder


@pytest.fixture
def archive(cli, tmp_path):
    """An archive as a teammate committed it: pages without JSONL, and no source session on this machine."""
    builders = [
        ClaudeSessionBuilder(cli).add_exchange("rename snake_case\nidentifiers", "done with quince").save(),
        ClaudeSessionBuilder(cli, "child", parent="s1").add_exchange("delegated kiwis").save(),
        ClaudeSessionBuilder(cli, "other").add_exchange("unrelated").save(),
    ]
    cli.run("--all", "--out", str(tmp_path / "exported"))
    root = shutil.copytree(tmp_path / "exported", tmp_path / "clone", ignore=shutil.ignore_patterns("*.jsonl", ".*"))
    for directory in (tmp_path / "exported", *cli.root.rglob("private")):
        shutil.rmtree(directory)
    for builder in builders:
        builder.path.unlink()
    return root


def search_pages(cli, archive, *arguments):
    return cli.run("search", "--json", "--root", str(archive), *arguments).json["results"]


def test_page_without_jsonl_is_found_with_its_path(cli, archive):
    [page] = archive.rglob("*_s1.md")
    [row] = search_pages(cli, archive, "snake_case identifiers")
    assert (row["id"], row["pageOnly"], row["path"], row["matches"][0]["turn"]) == ("s1", True, str(page), None)
    assert f"path: {page}" in cli.run("search", "quince", "--root", str(archive)).out
    assert search_pages(cli, archive, "quince", "--agent", "codex") == []


def test_new_part_of_a_page_is_found(cli, archive):
    [page] = archive.rglob("*_s1.md")
    assert search_pages(cli, archive, "walrus") == []
    page.with_name(f"{get_part_name(page.stem, 2)}.md").write_text("a walrus")
    assert [row["id"] for row in search_pages(cli, archive, "walrus")] == ["s1"]


def test_page_of_a_live_session_is_not_a_second_hit(cli, archive):
    ClaudeSessionBuilder(cli).add_exchange("quince").save()
    assert [row["pageOnly"] for row in search_pages(cli, archive, "quince")] == [False]


@pytest.mark.parametrize("config", ['exclude_sessions = ["s1"]', 'exclude_projects = ["/work/app"]', None])
def test_excluded_or_forgotten_page_and_its_child_are_not_found(cli, archive, config):
    arguments = ("--query", "quince", "--query", "kiwis", "--include-subagents")
    assert len(search_pages(cli, archive, *arguments)) == 2
    if config:
        cli.write_config(config)
    else:
        write_tombstone(("claude_code", "s1"), [("claude_code", "s1")])
    assert search_pages(cli, archive, *arguments) == []
