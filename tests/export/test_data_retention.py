"""A later export adds turns to a session and never removes any."""

import json
import shutil

import pytest

from ai_history.decoders import claude_code
from ai_history.model import SCHEMA_VERSION
from tests.sessions import ClaudeSessionBuilder, create_repository, run_git
from tests.support import get_prompts, get_responses, get_tool_results, read_all_files, read_archive


@pytest.fixture
def chat(cli):
    chat = (
        ClaudeSessionBuilder(cli)
        .add_exchange("one")
        .add_tool_call("Bash", {"command": "ls"}, "whole output")
        .add_exchange("two")
        .save()
    )
    cli.export()
    return chat


def list_file_names(cli):
    return sorted(path.name for path in cli.out.rglob("2026*"))


def test_an_unchanged_run_rewrites_nothing(cli, chat):
    timestamps = {path: path.stat().st_mtime_ns for path in cli.out.rglob("*") if path.is_file()}
    for _ in range(2):
        cli.export()
        assert "0 new, 0 updated, 1 unchanged" in cli.last_result.out
        shutil.rmtree(cli.cache)
    assert timestamps == {path: path.stat().st_mtime_ns for path in timestamps}


def test_appended_turns_are_exported(cli, chat):
    chat.add_exchange("three").save()
    assert get_prompts(cli.export()["s1"]) == ["one", "two", "three"]
    assert "1 updated" in cli.last_result.out
    assert "no longer in the agent" not in cli.last_result.out


@pytest.mark.parametrize("loss", ["deleted", "emptied", "truncated", "torn"])
def test_truncated_source_removes_no_turns(cli, chat, loss):
    before, content = read_all_files(cli.out), chat.path.read_bytes()
    chat.path.unlink()
    if loss != "deleted":
        chat.path.write_bytes(
            {"emptied": b"", "truncated": content.split(b"\n")[0] + b"\n", "torn": content[:-60]}[loss]
        )
    for _ in range(2):
        cli.export()
        assert read_all_files(cli.out) == before
        assert "1 session(s) have archived turns that are no longer" in cli.last_result.out


def test_rewritten_source_appends_its_new_turns(cli, chat):
    before = list_file_names(cli)
    chat.records.clear()
    chat.now = chat.now.replace(day=20)
    chat.add_exchange("two").save()
    assert get_prompts(cli.export()["s1"]) == ["one", "two", "two"]
    assert list_file_names(cli) == before


@pytest.mark.parametrize("stub", ["", "whole", "[Old tool result content cleared]", "[gone]"])
def test_pruned_output_does_not_replace_complete_output(cli, chat, stub):
    chat.records[3]["message"]["content"][0]["content"] = stub
    chat.add_exchange("three").save()
    turns = cli.export()["s1"]
    assert [result["output"] for result in get_tool_results(turns)] == ["whole output"]
    assert len(turns) == 7


def test_moved_source_keeps_its_archive_name(cli, chat):
    before = read_all_files(cli.out)
    chat.path.parent.rename(chat.path.parent.with_name("moved"))
    cli.export()
    assert read_all_files(cli.out) == before


def test_a_source_with_new_ids_and_the_same_times(cli, chat):
    before = read_all_files(cli.out)
    chat.path.write_text(chat.path.read_text().replace('"s1-', '"migrated-'))
    cli.export()
    assert read_all_files(cli.out) == before


def test_truncated_event_is_not_matched_to_the_next_prompt(cli, chat):
    chat.add_user_message("Reminder: answer yes or no", isMeta=True).save()
    cli.export()
    chat.records.clear()
    chat.add_exchange("yes").save()
    assert "Reminder: answer yes or no" in [turn["detail"] for turn in cli.export()["s1"]]


def test_a_streaming_reply_is_completed(cli, chat):
    chat.add_user_message("three").add_response("Half a sen").save()
    cli.export()
    chat.records[-1]["message"]["content"][0]["text"] = "Half a sentence."
    chat.save()
    assert get_responses(cli.export()["s1"])[2:] == ["Half a sentence."]


def test_changed_text_keeps_one_inactive_variant(cli, chat):
    for text in ("rewritten", "Done: two", "rewritten"):
        chat.records[-1]["message"]["content"][0]["text"] = text
        chat.save()
        turns = cli.export()["s1"]
    assert [(turn["text"], turn["active"]) for turn in turns[-2:]] == [("Done: two", False), ("rewritten", True)]
    assert len({turn["id"] for turn in turns}) == len(turns) == 6


def test_newer_decoder_corrects_turns_that_have_a_source(cli, chat, monkeypatch):
    [lines] = cli.out.rglob("*.jsonl")
    lines.write_text(lines.read_text().replace('"text":"two"', '"text":"<injected/>two"'))
    del chat.records[:4]
    chat.save()
    monkeypatch.setattr(claude_code, "VERSION", claude_code.VERSION + 1)
    turns = cli.export()["s1"]
    assert [turn["text"] for turn in turns if turn["role"] == "user"] == ["one", "two"]


def test_a_log_of_prompts_adds_only_what_the_archive_lacks(cli, chat):
    chat.path.unlink()
    entries = [("one", 1783677600100), ("two", 1783677650000), ("/exit", 1783677700000), ("three", 1783680000000)]
    log = [{"display": text, "timestamp": at, "project": "/work/app", "sessionId": "s1"} for text, at in entries]
    cli.write_file(".claude/history.jsonl", log)
    for _ in range(2):
        assert get_prompts(cli.export()["s1"]) == ["one", "two", "three"]
        shutil.rmtree(cli.cache)
    chat.add_exchange("three").save()  # as from a backup
    assert [turn["text"] for turn in cli.export()["s1"][5:]] == ["three", "Done: three"]


def test_two_machines_keep_both_continuations(cli, chat):
    laptop = ClaudeSessionBuilder(cli, home="laptop/", ids="laptop", start=chat.now)
    laptop.records = list(chat.records)
    laptop.add_exchange("on the laptop").save()
    chat.add_exchange("on the desktop").save()
    cli.export()
    merged = cli.export("--home", cli.home / "laptop")["s1"]
    assert get_prompts(merged) == ["one", "two", "on the desktop", "on the laptop"]
    shutil.rmtree(cli.cache)
    assert cli.export()["s1"] == merged


def test_another_archive_is_read_as_a_source(cli, chat):
    chat.path.unlink()
    other = cli.root / "other"
    cli.run("--all", "--out", other, "--root", cli.out)
    assert read_all_files(other) == read_all_files(cli.out)


def test_export_reads_only_the_named_archives(cli, chat):
    chat.path.unlink()
    assert "No history" in cli.run("--all", "--out", cli.root / "other").err


@pytest.mark.parametrize("suffix", ["md", "jsonl"])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut"])
def test_a_corrupt_output_is_rebuilt(cli, chat, suffix, damage):
    before = read_all_files(cli.out)
    [path] = cli.out.rglob(f"2026*.{suffix}")
    content = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes(content[: len(content) // 2] if damage == "cut" else b"")
    cli.export()
    assert read_all_files(cli.out) == before


def test_readable_lines_of_corrupt_archive_are_kept(cli, chat):
    chat.path.unlink()
    [path] = cli.out.rglob("*.jsonl")
    lines = path.read_bytes().split(b"\n")
    lines[1] = lines[1][:-40]
    path.write_bytes(b"\n".join(lines))
    assert get_prompts(cli.export()["s1"]) == ["one", "two"]
    [rest] = cli.out.rglob("*.jsonl.kept-*")
    [page] = cli.out.rglob("*.kept-*.md")
    assert rest.read_bytes().strip() == lines[1]
    assert "Done: one" in page.read_text("utf-8")
    assert "1 corrupt line(s)" in cli.last_result.err


def test_unreadable_archive_file_is_reported(cli, chat):
    chat.path.unlink()
    [path] = cli.out.rglob("*.jsonl")
    path.write_bytes(b"")
    assert path.name in cli.run("--all", "--out", cli.out, status=3).err
    assert "Done: one" in path.with_suffix(".md").read_text("utf-8")


def test_older_copy_does_not_reactivate_an_abandoned_branch(cli, chat):
    shutil.copytree(cli.out, backup := cli.root / "backup")
    chat.add_user_message("other", parentUuid=chat.records[3]["uuid"]).save()
    cli.export()
    chat.path.unlink()
    assert get_prompts(cli.export("--root", backup)["s1"]) == ["one", "other"]


def test_markdown_and_index_are_rebuilt_without_the_source(cli, chat):
    before = read_all_files(cli.out)
    chat.path.unlink()
    for page in list(cli.out.rglob("*.md")):
        page.unlink()
    shutil.rmtree(cli.out / ".ai-history")
    (cli.out / ".gitignore").unlink()
    cli.export()
    assert read_all_files(cli.out) == before


def test_archive_with_newer_schema_is_rejected_unchanged(cli, chat):
    [path] = cli.out.rglob("*.jsonl")
    path.write_text(path.read_text().replace(f'"schemaVersion":{SCHEMA_VERSION}', '"schemaVersion":99'))
    chat.add_exchange("three").save()
    before = read_all_files(cli.out)
    assert "upgrade" in cli.run("--all", "--out", cli.out, status=1).err
    assert read_all_files(cli.out) == before


@pytest.fixture
def clone(cli):
    """A teammate's clone of a project whose Markdown is committed. Session `mine` is on this machine too."""
    app = create_repository(cli.home / "app")
    mine = ClaudeSessionBuilder(cli, "mine", app).add_exchange("one").add_exchange("two").save()
    theirs = ClaudeSessionBuilder(cli, "theirs", app).add_exchange("a teammate's question").save()
    cli.run(cwd=app)
    run_git(app, "add", "-A")
    run_git(app, "commit", "-qm", "history")
    run_git(cli.home, "clone", "-q", app, clone := cli.home / "clone")
    theirs.path.unlink()
    for record in mine.records:
        record["cwd"] = mine.cwd = str(clone)
    return clone, mine


def test_a_clone_lists_markdown_that_has_no_jsonl(cli, clone):
    directory, mine = clone
    mine.add_exchange("three").save()
    cli.run(cwd=directory)
    assert "teammate" in (directory / ".history" / "README.md").read_text("utf-8")
    assert not list(directory.rglob("*.kept-*"))


def test_clone_backs_up_a_page_with_unknown_turns(cli, clone):
    directory, mine = clone
    committed = next(directory.rglob("*_mine.md")).read_bytes()
    del mine.records[:2]
    mine.save()
    cli.run(cwd=directory)
    [kept] = directory.rglob("*.kept-*.md")
    assert kept.read_bytes() == committed
    assert kept.name in (directory / ".history" / "README.md").read_text("utf-8")
    assert get_prompts(read_archive(directory / ".history")["mine"]) == ["two"]


@pytest.mark.parametrize(("words", "is_kept"), [("Quite other, and longer", True), ("Done: two, and more", False)])
def test_clone_backs_up_a_page_whose_text_changed(cli, clone, words, is_kept):
    directory, mine = clone
    mine.records[-1]["message"]["content"][0]["text"] = words
    mine.save()
    cli.run(cwd=directory)
    assert len(list(directory.rglob("*.kept-*.md"))) == is_kept


def test_moved_project_keeps_its_archived_sessions(cli):
    old, new = create_repository(cli.home / "old"), cli.home / "new"
    chat = (
        ClaudeSessionBuilder(cli, "s1", old / "src")
        .add_exchange("one")
        .add_tool_call("Write", {"file_path": f"{old}/src/a.py"}, "ok")
        .save()
    )
    cli.run(cwd=old)
    old.rename(new)
    assert "1 unchanged" in cli.run(cwd=new).out
    chat.add_exchange("two").save()
    cli.run(cwd=new)
    turns = read_archive(new / ".history")["s1"]
    assert (get_prompts(turns), turns[2]["filesTouched"]) == (["one", "two"], ["src/a.py"])
    assert cli.run("sessions", "--here", "--json", cwd=new).json["count"] == 1


def test_a_moved_project_keeps_its_archive_and_old_sessions_join_by_alias(cli):
    old, new = create_repository(cli.home / "old"), cli.home / "new"
    ClaudeSessionBuilder(cli, "archived", old).add_exchange("one").save()
    cli.run(cwd=old)
    ClaudeSessionBuilder(cli, "missed", old / "src").add_exchange("two").save()
    old.rename(new)
    ClaudeSessionBuilder(cli, "later", new).add_exchange("three").save()
    cli.run(cwd=new)
    assert set(read_archive(new / ".history")) == {"archived", "later"}
    cli.write_config(f"[aliases]\n{json.dumps(str(old))} = {json.dumps(str(new))}\n")
    cli.run(cwd=new)
    archive_directory = read_archive(new / ".history")
    assert {id: turns[0]["projectPath"] for id, turns in archive_directory.items()} == dict.fromkeys(
        ("archived", "missed", "later"), str(new)
    )


def test_parents_and_children_link_to_each_other_whichever_comes_first(cli, chat):
    ClaudeSessionBuilder(cli, "kid", parent="s1").add_exchange("a task").save()
    cli.export()
    pages = {path.stem[11:]: path.read_text("utf-8") for path in cli.out.rglob("2026*.md")}
    assert "(2026-07-10_kid.md)" in pages["s1"]
    assert "(2026-07-10_s1.md)" in pages["kid"]
    cli.run("--all", "--out", at_once := cli.root / "at-once")
    assert read_all_files(at_once) == read_all_files(cli.out)
