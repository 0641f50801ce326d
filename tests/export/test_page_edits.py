"""An export preserves edits of pages, merges sync-conflict copies, and hides excluded sessions."""

import re
import shutil

import pytest

from tests.sessions import ClaudeSessionBuilder, build_github_token, create_repository, run_git, stage_all_files
from tests.support import FIXTURES, get_prompts, read_all_files, read_archive

CONFLICT_NAMES = [
    "{name} (laptop's conflicted copy 2026-07-11).{extension}",
    "{name}.sync-conflict-20260711-101500-ABCDEF1.{extension}",
    "{name} 2.{extension}",
    "{name}-LAPTOP.{extension}",
    "{name}.{extension}.conflict1",
    "Copy of {name}.{extension}",
    "../claude_code 2/{name}.{extension}",
]
EDITS = {
    "redaction": lambda page: page.replace(b"Initech", b"a client"),
    "formatter": lambda page: page.replace(b"\n- **", b"\n* **").replace(b"\n<!--", b"\n\n<!--"),
    "crlf_and_redaction": lambda page: page.replace(b"\n", b"\r\n").replace(b"Initech", b"XXX"),
    "front_matter": lambda page: b"---\ndraft: true\ntags: [ai]\n---\n" + page,
    "deleted_marker": lambda page: re.sub(rb"<!--.*\n", b"", page),
    "deleted_tail": lambda page: page[: page.index(b"\n## 2.")],
    "latin_1": lambda page: page + b"\ncaf\xe9\n",
}


@pytest.fixture
def app(cli):
    return create_repository(cli.home / "app")


@pytest.fixture
def chat(cli, app):
    chat = (
        ClaudeSessionBuilder(cli, "s1", app)
        .add_exchange("Bill Initech today")
        .add_exchange("second ticket_4711")
        .save()
    )
    cli.run(cwd=app)
    return chat


def find_page(app, session_id="s1"):
    return app / ".history" / "claude_code" / f"2026-07-10_{session_id}.md"


def edit_page(path, edit):
    path.write_bytes(content := edit(path.read_bytes()))
    return content


def remove_marker(page):
    return re.sub(rb"<!--.*-->", b"", page)


def convert_to_legacy(page):
    return re.sub(rb',"updated":"[^"]*","checksum":"\w+"', b"", page)


def read_staged_text(app):
    stage_all_files(app)
    return b"".join((app / name).read_bytes() for name in run_git(app, "ls-files").splitlines()).decode(
        errors="replace"
    )


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_edit_is_preserved_and_new_turns_are_appended(cli, app, chat, edit, is_legacy):
    if is_legacy:
        edit_page(find_page(app), convert_to_legacy)
    expected = edit_page(find_page(app), EDITS[edit])
    cli.run(cwd=app)
    shutil.rmtree(cli.cache)
    cli.run(cwd=app)
    assert find_page(app).read_bytes() == expected
    for prompt in ("third", "fourth"):
        chat.add_exchange(prompt).save()
        cli.run(cwd=app)
    content = find_page(app).read_bytes()
    assert remove_marker(content).startswith(remove_marker(expected))
    assert (content.count(b"Done: third"), content.count(b"Done: fourth"), content.count(b"## 4. fourth")) == (1, 1, 1)
    assert content.count(b"\r\n") in (0, content.count(b"\n"))
    assert not list(app.rglob("*.kept-*"))


@pytest.mark.parametrize("has_jsonl", [True, False])
@pytest.mark.parametrize("is_legacy", [False, True])
def test_removed_text_does_not_return(cli, app, chat, has_jsonl, is_legacy):
    ClaudeSessionBuilder(cli, "kid", app, parent="s1").add_exchange("a task").save()
    cli.run(cwd=app)
    if is_legacy:
        edit_page(find_page(app), convert_to_legacy)
    edit_page(find_page(app), EDITS["redaction"])
    if not has_jsonl:
        run_git(app, "add", "-A")
        run_git(app, "clean", "-xdff")
        shutil.rmtree(cli.root / "own")
    chat.add_exchange("Call INITECH again").add_tool_call(
        "Bash", {"command": "ping initech.example"}, "Initech is up"
    ).save()
    cli.run(cwd=app)
    text = read_staged_text(app)
    assert "initech" not in text.lower()
    assert "Call [REDACTED:edit] again" in text


def test_secret_shaped_file_name_is_replaced(cli, app):
    ClaudeSessionBuilder(cli, token := build_github_token(), app).add_exchange("one").save()
    cli.run(cwd=app)
    paths = sorted((app / ".history/claude_code").glob("2026-*"))
    for path in paths:
        path.rename(path.with_stem(f"2026-07-10_{token}"))
    shutil.rmtree(cli.root / "own")
    cli.run(cwd=app)
    assert sorted((app / ".history/claude_code").glob("2026-*")) == paths
    assert token not in read_staged_text(app)


def test_link_to_a_child_counts_its_changed_files(cli, app, chat):
    child = ClaudeSessionBuilder(cli, "kid", app, parent="s1").add_user_message("a task")
    child.add_tool_call("Write", {"file_path": f"{app}/a.py", "content": "x"}, "ok").save()
    cli.run(cwd=app)
    assert "- **Child:** [a task](2026-07-10_kid.md) · 1 file changed\n" in find_page(app).read_text("utf-8")
    cli.run("forget", "kid", "--yes", cwd=app)
    assert "Child:" not in find_page(app).read_text("utf-8")


def test_large_deletion_does_not_redact_common_words(cli, app, chat):
    paragraph = "however every other quiet river runs under those old stone bridges near Globex while seven birds sing"
    chat.add_exchange("third", paragraph).save()
    cli.run(cwd=app)
    edit_page(find_page(app), lambda page: page.replace(paragraph.encode(), b""))
    chat.add_exchange("fourth", f"every river near Globex\n\n{paragraph}").save()
    cli.run(cwd=app)
    assert find_page(app).read_text("utf-8").endswith("every river near [REDACTED:edit]\n\n[REDACTED:edit]\n")


def test_edited_page_with_turns_that_the_store_lacks_is_extended(cli, app, chat):
    edit_page(find_page(app), EDITS["redaction"])
    next(app.rglob("*.jsonl")).unlink()
    shutil.rmtree(cli.root / "own")
    chat.records.clear()
    chat.add_exchange("third").save()
    cli.run(cwd=app)
    assert all(text in find_page(app).read_text("utf-8") for text in ("Done: Bill a client", "Done: third"))
    assert not list(app.rglob("*.kept-*"))


def test_late_tool_result_reaches_an_edited_page(cli, app, chat):
    chat.add_tool_call("Bash", {"command": "make"}, "build finished")
    result = chat.records.pop()
    chat.save()
    cli.run(cwd=app)
    edit_page(find_page(app), EDITS["redaction"])
    chat.records.append(result)
    chat.save()
    cli.run(cwd=app)
    assert find_page(app).read_text("utf-8").count("build finished") == 1


@pytest.mark.parametrize("edit", [bytes, convert_to_legacy, EDITS["redaction"], EDITS["formatter"]])
def test_new_pattern_reaches_every_page(cli, app, chat, edit):
    edited = edit_page(find_page(app), edit)
    cli.write_config("secret_patterns = ['ticket_\\d+']")
    cli.run(cwd=app)
    assert "4711" not in read_staged_text(app)
    assert (b"Initech" in find_page(app).read_bytes()) == (b"Initech" in edited)


@pytest.mark.parametrize("edit", [convert_to_legacy, lambda page: page.replace(b"\n", b"\r\n")])
def test_unedited_page_is_rendered_again(cli, app, chat, edit):
    uses_crlf = b"\r\n" in edit_page(find_page(app), edit)
    chat.add_exchange("third").save()
    cli.run(cwd=app)
    content = find_page(app).read_bytes()
    assert b"3 prompts" in content
    assert content.count(b"\r\n") == uses_crlf * content.count(b"\n")


def test_legacy_page_with_personal_data_in_a_cut_title_is_not_an_edit(cli, app):
    ClaudeSessionBuilder(cli, "s1", app).add_exchange("one").add_exchange(
        f"See /home/alice/x {'and more ' * 20}"
    ).save()
    cli.write_config("redact_home_directories = false")
    cli.run(cwd=app)
    assert b"/home/alice" in edit_page(find_page(app), convert_to_legacy)
    cli.write_config("")
    cli.run(cwd=app)
    upgraded_page = find_page(app).read_bytes()
    find_page(app).unlink()
    cli.run(cwd=app)
    assert find_page(app).read_bytes() == upgraded_page


def test_placeholder_of_the_user_is_not_redacted(cli, app, chat):
    expected = edit_page(find_page(app), lambda page: page + b"\nDB_PASSWORD=" + b"Gone4Good9x\n")
    cli.run(cwd=app)
    assert find_page(app).read_bytes() == expected


def test_edit_of_a_redacted_export_is_preserved(cli, app, chat):
    cli.run("--redact", "--out", cli.out, cwd=app)
    [path] = cli.out.rglob("2026*.md")
    edit_page(path, EDITS["redaction"])
    chat.add_exchange("third").save()
    cli.run("--redact", "--out", cli.out, cwd=app)
    assert ("Initech" in (text := path.read_text("utf-8")), "Done: third" in text) == (False, True)


def test_edited_index_title_is_preserved(cli, app, chat):
    expected = edit_page(index := app / ".history" / "README.md", EDITS["redaction"])
    cli.run(cwd=app)
    assert index.read_bytes() == expected
    for prompt in ("third", "fourth"):
        ClaudeSessionBuilder(cli, prompt, app).add_exchange(prompt).save()
        cli.run(cwd=app)
        assert all(title in index.read_text("utf-8") for title in ("[Bill a client today]", f"[{prompt}]"))


@pytest.mark.parametrize("note", [b"\nMy note.\n", b"\nNo final newline", b"\n| Mine |\n| --- |\n| [a](b.md) |\n"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_note_appended_to_the_index_is_preserved(cli, app, chat, note, newline):
    index = app / ".history" / "README.md"
    edit_page(index, lambda page: (page + note).replace(b"\n", newline))
    for session_id in ("third", "fourth"):
        ClaudeSessionBuilder(cli, session_id, app).add_exchange(session_id).save()
        cli.run(cwd=app)
        content = index.read_bytes()
        assert content.endswith((b" |\n" + note).replace(b"\n", newline))
        assert content.count(f"[{session_id}]".encode()) == content.count(b"[Bill Initech today]") == 1


def test_edited_introduction_of_the_index_is_preserved(cli, app, chat):
    index = app / ".history" / "README.md"
    edit_page(index, lambda page: page.replace(b"\n\n|", b"\n\nAsk Ada first.\n\n|", 1))
    for session_id in ("third", "fourth"):
        ClaudeSessionBuilder(cli, session_id, app).add_exchange(session_id).save()
        cli.run(cwd=app)
        assert all(index.read_text("utf-8").count(text) == 1 for text in ("Ask Ada first.", f"[{session_id}]"))


def test_index_note_remains_after_the_last_session_is_forgotten(cli, app, chat):
    edit_page(index := app / ".history" / "README.md", lambda page: page + b"\nMy note.\n")
    cli.run("forget", "s1", "--yes", cwd=app)
    cli.run(cwd=app)
    assert "Initech" not in index.read_text("utf-8")
    ClaudeSessionBuilder(cli, "third", app).add_exchange("third").save()
    cli.run(cwd=app)
    assert "[third]" in index.read_text("utf-8")
    assert index.read_bytes().endswith(b"\nMy note.\n")


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("pattern", CONFLICT_NAMES)
def test_conflict_copies_are_merged(cli, app, chat, pattern, is_edited):
    laptop = ClaudeSessionBuilder(cli, "s1", app, home="laptop/", ids="laptop", start=chat.now)
    laptop.records = list(chat.records)
    laptop.add_exchange("on the laptop").save()
    cli.run("--home", cli.home / "laptop", "--out", cli.out, cwd=app)
    chat.add_exchange("on the desktop").save()
    cli.run(cwd=app)
    chat.path.unlink()
    cli.run(cwd=app)
    if is_edited:
        edit_page(next(cli.out.rglob("2026*.md")), EDITS["redaction"])
    for path in cli.out.rglob("2026*"):
        target = find_page(app).parent / pattern.format(name=path.stem, extension=path.suffix[1:])
        target.parent.mkdir(exist_ok=True)
        shutil.copy(path, target)
    shutil.copy(cli.out / "README.md", app / ".history" / "README 2.md")
    expected = read_all_files(app)
    cli.run("--dry-run", cwd=app)
    assert read_all_files(app) == expected
    assert "Merged 1 sync-conflict" in cli.run(cwd=app).out
    assert sorted(path.name for path in app.rglob("*2026*")) == ["2026-07-10_s1.jsonl", "2026-07-10_s1.md"]
    assert sorted(get_prompts(read_archive(app)["s1"])[2:]) == ["on the desktop", "on the laptop"]
    text = read_staged_text(app)
    assert [text.count(f"Done: on the {device}") for device in ("laptop", "desktop")] == [1, 1]
    assert (text.count("2026-07-10_s1.md"), "Initech" in text) == (1, not is_edited)


def test_removals_in_both_conflicting_pages_apply(cli, app, chat):
    shutil.copy(find_page(app), copy := find_page(app, "s1 2"))
    edit_page(find_page(app), EDITS["redaction"])
    content = edit_page(copy, lambda page: page.replace(b"4711", b"N"))
    cli.run(cwd=app)
    assert not re.search("Initech|4711", read_staged_text(app))
    assert [path.read_bytes() for path in app.rglob("*.kept-*")] == [content]


def test_conflict_copy_replaces_a_missing_jsonl(cli, app, chat):
    chat.path.unlink()
    shutil.rmtree(cli.root / "own")
    find_page(app).with_suffix(".jsonl").rename(find_page(app, "s1 2").with_suffix(".jsonl"))
    cli.run(cwd=app)
    assert sorted(path.name for path in app.rglob("*2026*")) == ["2026-07-10_s1.jsonl", "2026-07-10_s1.md"]


def test_session_only_in_a_conflicting_directory_is_adopted(cli, app, chat):
    expected = read_all_files(app / ".history")
    chat.path.unlink()
    shutil.rmtree(cli.root / "own")
    find_page(app).parent.rename(app / ".history" / "claude_code 2")
    cli.run(cwd=app)
    expected["claude_code 2/.gitignore"] = expected["claude_code/.gitignore"]  # the sync client may add more files
    assert read_all_files(app / ".history") == expected


def test_identical_copy_of_a_page_without_jsonl_is_removed(cli, app, chat):
    chat.path.unlink()
    shutil.rmtree(cli.root / "own")
    find_page(app).with_suffix(".jsonl").unlink()
    shutil.copy(find_page(app), find_page(app, "s1 2"))
    cli.run(cwd=app)
    assert list(app.rglob("2026*")) == [find_page(app)]


def test_page_copied_under_another_name_is_left_alone(cli, app, chat):
    shutil.copy(find_page(app), copy := find_page(app).with_name("example.md"))
    cli.run(cwd=app)
    assert copy.read_bytes() == find_page(app).read_bytes()


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize("excluded_id", ["confidential-1", "confiden"])
def test_excluded_session_leaves_git_and_the_cache(cli, app, chat, excluded_id, has_source):
    sessions = [
        ClaudeSessionBuilder(cli, "confidential-1", app).add_exchange("zanzibar plan").save(),
        ClaudeSessionBuilder(cli, "kid", app, parent="confidential-1").add_exchange("zanzibar task").save(),
    ]
    cli.run(cwd=app)
    edit_page(find_page(app, "confidential-1"), lambda page: page + b"\nMy note.\n")
    cli.run("search", "zanzibar", cwd=app)
    cli.run(cwd=app)
    expected = read_all_files(app / ".history")
    assert "zanzibar" in read_staged_text(app)
    for session in () if has_source else sessions:
        session.path.unlink()
    cli.write_config(f'exclude_sessions = ["{excluded_id}"]')
    for _ in range(2):
        cli.run(cwd=app)
        assert "zanzibar" not in read_staged_text(app)
        assert not any(b"zanzibar" in content for content in read_all_files(cli.cache).values())
        assert set(read_archive(app)) == {"s1", "confidential-1", "kid"}
        run_git(app, "clean", "-xdff")
    cli.write_config("")
    cli.run(cwd=app)
    assert read_all_files(app / ".history") == expected


@pytest.mark.parametrize("edit", [bytes, EDITS["formatter"]])
def test_excluded_child_leaves_the_links_of_its_parent(cli, app, chat, edit):
    ClaudeSessionBuilder(cli, "kid", app, parent="s1").add_exchange("zanzibar task").save()
    cli.run(cwd=app)
    edit_page(find_page(app), edit)
    cli.write_config('exclude_sessions = ["kid"]')
    cli.run(cwd=app)
    assert "zanzibar" not in read_staged_text(app)


def test_excluded_project_leaves_the_index(cli, app, chat):
    ClaudeSessionBuilder(cli, "other", "/work/other").add_exchange("other work").save()
    cli.export()
    expected = read_all_files(cli.out)
    cli.write_config(f"exclude_projects = ['{app}']")
    assert set(cli.export()) == {"s1", "other"}
    assert not any("Initech" in path.read_text("utf-8") for path in cli.out.rglob("*.md"))
    cli.write_config("")
    cli.export()
    assert read_all_files(cli.out) == expected


def test_uncommitted_edit_survives_git_clean(cli, app, chat):
    expected = edit_page(find_page(app), EDITS["redaction"])
    cli.run(cwd=app)
    run_git(app, "clean", "-xdff")
    cli.run(cwd=app)
    assert find_page(app).read_bytes() == expected


def test_deleting_an_edited_page_renders_it_again(cli, app, chat):
    expected = find_page(app).read_bytes()
    edit_page(find_page(app), EDITS["redaction"])
    cli.run(cwd=app)
    find_page(app).unlink()
    cli.run(cwd=app)
    assert find_page(app).read_bytes() == expected


def test_merged_conflict_copy_is_not_restored(cli, app, chat):
    shutil.copy(find_page(app).with_suffix(".jsonl"), find_page(app, "s1 2").with_suffix(".jsonl"))
    for settings in ('exclude_sessions = ["s1"]', ""):
        cli.write_config(settings)
        cli.run(cwd=app)
    chat.add_exchange("third").save()
    assert "Restored" not in cli.run(cwd=app).out
    assert [path.name for path in cli.root.rglob("2026*.jsonl")] == ["2026-07-10_s1.jsonl"] * 2


def test_unedited_pages_of_the_first_release_are_rendered_again(cli):
    shutil.copytree(FIXTURES / "released" / "1", cli.out)
    cli.export()
    pages = [path.read_bytes() for path in cli.out.rglob("2026*.md")]
    assert [bool(re.search(rb'"checksum":"[0-9a-f]{12}"', page)) for page in pages] == [True] * 4


def test_new_pattern_reaches_an_edited_index(cli, app, chat):
    edit_page(app / ".history" / "README.md", lambda page: page + b"\nMy note.\n")
    cli.write_config("secret_patterns = ['Init[a-z]+']")
    cli.run(cwd=app)
    assert "Initech" not in read_staged_text(app)


@pytest.mark.parametrize("name", ["山田商事", "Globex"])
def test_text_removed_from_a_script_without_spaces_does_not_return(cli, app, chat, name):
    chat.add_exchange(f"明日{name}に請求書を送る").save()
    cli.run(cwd=app)
    edit_page(find_page(app), lambda page: page.replace(name.encode(), "顧客".encode()))
    chat.add_exchange(f"昨日は{name}から電話があった").save()
    cli.run(cwd=app)
    assert find_page(app).read_text("utf-8").endswith("Done: 昨日は[REDACTED:edit]から電話があった\n")
