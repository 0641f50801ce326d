"""A value that is redacted once is redacted in the whole session and in its family."""

import base64
import json
import shutil
from urllib.parse import quote

import pytest

from ai_history.common import process_pool as workers
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files, read_archive

PASSWORD = "Sunny" + "Meadow"


def read_pages(cli):
    return "".join(path.read_text("utf-8") for path in sorted(cli.out.rglob("*.md")))


def create_family(cli, source="parent"):
    chats = {"parent": ClaudeSessionBuilder(cli, "parent")}
    chats |= {name: ClaudeSessionBuilder(cli, name, parent="parent") for name in ("child", "sibling")}
    for name, chat in chats.items():
        chat.add_exchange(f"{name}: connect with {PASSWORD} now", f"I will connect with {PASSWORD}.")
        if name == source:
            reveal_password(chat)
        chat.save()
    return chats


def reveal_password(chat):
    filler = "log line\n" * 2000
    return chat.add_tool_call("Bash", {"command": "make logs"}, f"{filler}DB_PASSWORD={PASSWORD}\n{filler}")


@pytest.mark.parametrize("options", [(), ("--redact",)])
@pytest.mark.parametrize("source", ["parent", "child"])
def test_export_redacts_value_in_whole_family(cli, source, options):
    create_family(cli, source)
    ClaudeSessionBuilder(cli, "unrelated").add_exchange("hello").save()
    cli.export(*options)
    assert PASSWORD not in read_pages(cli)
    assert read_pages(cli).count("I will connect with [REDACTED:password].") == 3
    assert (PASSWORD in json.dumps(read_archive(cli.out))) == (not options)


@pytest.mark.parametrize("source", ["parent", "sibling"])
@pytest.mark.parametrize(
    "command",
    [
        "sessions --include-subagents",
        "sessions --include-subagents --json",
        "show parent --verbose",
        "show parent --json",
        "show child --format jsonl",
        "show child --format markdown --tail 1",
        "show child --grep connect",
        "search connect --include-subagents",
        "search connect --json",
    ],
)
def test_commands_redact_value_in_whole_family(cli, source, command):
    create_family(cli, source)
    for _ in range(2):  # the second run reads the cache that the export wrote
        output = cli.run(*command.split()).out
        assert "REDACTED" in output
        assert PASSWORD not in output
        shutil.rmtree(cli.cache)
        cli.export()


@pytest.mark.parametrize("options", [(), ("--redact",)])
@pytest.mark.parametrize("delete_child", [False, True])
def test_children_follow_when_parent_gains_secret(cli, options, delete_child):
    chats = create_family(cli, source=None)
    cli.export(*options)
    assert PASSWORD in read_pages(cli)
    if delete_child:
        chats["child"].path.unlink()
    reveal_password(chats["parent"]).save()
    cli.export(*options)
    incremental = read_all_files(cli.out)
    assert PASSWORD not in read_pages(cli)
    chats["child"].save()
    shutil.rmtree(cli.out)
    cli.export(*options)
    assert read_all_files(cli.out) == incremental


def test_worker_count_does_not_affect_pages(cli, monkeypatch):
    create_family(cli, "sibling")
    cli.export("--workers", "1")
    expected = read_all_files(cli.out)
    shutil.rmtree(cli.out)
    monkeypatch.setattr(workers, "POOL_BYTES", 0)
    monkeypatch.setattr(workers, "BATCH_BYTES", 1)
    cli.export("--workers", "3")
    assert read_all_files(cli.out) == expected


def test_edited_page_follows_when_parent_gains_secret(cli):
    chats = create_family(cli, source=None)
    cli.export()
    [page] = cli.out.rglob("*child.md")
    page.write_bytes(page.read_bytes() + b"\nA note.\n")
    reveal_password(chats["parent"]).save()
    cli.export()
    assert PASSWORD not in read_pages(cli)
    assert "A note." in page.read_text("utf-8")


@pytest.mark.parametrize("options", [(), ("--redact",)])
def test_deleted_parent_still_protects_child_after_cache_loss(cli, options):
    chats = create_family(cli)
    cli.export(*options)
    expected = read_all_files(cli.out)
    chats["parent"].path.unlink()
    shutil.rmtree(cli.cache)
    cli.export(*options)
    assert read_all_files(cli.out) == expected
    assert "0 updated" in cli.last_result.out


def test_filtered_export_knows_secrets_of_unselected_parent(cli):
    create_family(cli)["child"].add_response("Done.", model="other-model").save()
    assert set(cli.export("--model", "other-model")) == {"child"}
    assert PASSWORD not in read_pages(cli)


def test_listing_redacts_value_that_title_truncates(cli):
    ClaudeSessionBuilder(cli, "parent").add_exchange(f"{'word ' * 14}{PASSWORD} and more").save()
    reveal_password(ClaudeSessionBuilder(cli, "child", parent="parent").add_user_message("go")).save()
    assert "Sunny" not in cli.run("sessions").out


@pytest.mark.parametrize("value", ["postgres", "true", "1234", "admin", "development", "12345678", "shop-api"])
def test_common_value_is_not_propagated(cli, value):
    chat = ClaudeSessionBuilder(cli, cwd="/work/shop-api").add_exchange(f"DB_PASSWORD={value}", f"We use {value} here.")
    chat.add_tool_call("Bash", {"command": "cat .env"}, f"THING={value}").save()
    cli.export()
    assert f"We use {value} here." in read_pages(cli)


@pytest.mark.parametrize("word", ["letmein", "dragon", "sunflower"])
@pytest.mark.parametrize(("command", "name"), [("make logs", "DB_PASSWORD"), ("cat .env", "THING")])
def test_uncommon_word_is_propagated(cli, word, command, name):
    chat = ClaudeSessionBuilder(cli).add_exchange("go", f"I will connect with {word}. It is the {word} password.")
    chat.add_tool_call("Bash", {"command": command}, f"{name}={word}").save()
    cli.export()
    assert "I will connect with [REDACTED:" in read_pages(cli)
    assert word not in read_pages(cli)


@pytest.mark.parametrize(
    ("word", "usage"),
    [
        ("mailgun", ""),
        ("memory", ""),
        *(("dragon", text) for text in ("the dragon", "dragon.py", "x_dragon", "dragons")),
    ],
)
def test_word_with_ordinary_use_is_not_propagated(cli, word, usage):
    chat = ClaudeSessionBuilder(cli).add_exchange(f"See {usage} first", f"We use {word} here.")
    chat.add_tool_call("Bash", {"command": "cat .env"}, f"THING={word}").save()
    cli.export()
    assert f"We use {word} here." in read_pages(cli)


def test_short_value_matches_only_whole_words(cli):
    ClaudeSessionBuilder(cli).add_exchange(
        "DB_PASSWORD=hunter2", "Try hunter2, tool -phunter2 or 用hunter2; not hunter23."
    ).save()
    cli.export()
    assert "Try X, tool -pX or 用X; not hunter23.".replace("X", "[REDACTED:password]") in read_pages(cli)


@pytest.mark.parametrize(
    "encode", [lambda text: quote(text, safe=""), json.dumps, lambda text: base64.b64encode(text.encode()).decode()]
)
def test_encoded_forms_are_redacted(cli, encode):
    value = 'Gr\xfcn/Wiese"77@'
    chat = (
        ClaudeSessionBuilder(cli)
        .add_user_message("go")
        .add_tool_call("Bash", {"command": "cat .env"}, f"THING='{value}'")
    )
    chat.add_response(f"Sent {encode(value)} upstream.").save()
    cli.export()
    assert "Sent [REDACTED:secret] upstream." in read_pages(cli).replace('"', "")


def test_many_values_are_all_redacted(cli):
    values = [f"Meadow{number}Lark" for number in range(3000)]
    chat = (
        ClaudeSessionBuilder(cli)
        .add_user_message("go")
        .add_tool_call("Bash", {"command": "env"}, "\n".join(f"THING={value}" for value in values))
    )
    chat.add_response(" ".join(values)).save()
    cli.export()
    assert "Lark" not in read_pages(cli)


@pytest.mark.parametrize("first_command", ["stats", "list", "doctor"])
def test_listing_is_redacted_after_a_command_that_collects_no_secrets(cli, first_command):
    create_family(cli, "sibling")
    cli.run(first_command)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in cli.cache.rglob("catalog.table"))
    assert "parent: connect with [REDACTED:password] now" in cli.run("sessions", "--json").out


def test_stats_keeps_the_cached_previews_and_secrets(cli, monkeypatch):
    create_family(cli, "sibling")
    cli.run("search", "connect")
    cli.run("stats")
    monkeypatch.delattr("ai_history.query.loader.load_sessions")
    assert "parent: connect with [REDACTED:password] now" in cli.run("sessions", "--json").out


def test_page_that_is_rendered_again_for_a_relative_is_not_reported_as_archive_only(cli):
    create_family(cli, "sibling")
    cli.export()
    assert "no longer in the agent" not in cli.last_result.out
    assert PASSWORD not in read_pages(cli)
