"""Exporting while a store grows or shrinks gives the same turns as one export of the complete store."""

import shutil

import pytest

from tests.decoders.codex_records import (
    format_rollout,
    get_rollout_path,
    make_assistant_message,
    make_input_message,
    make_prompt_event,
    make_session_meta,
)
from tests.sessions import ClaudeSessionBuilder
from tests.support import FIXTURES, get_event_details, get_prompts, list_fixture_cases

LOGGED = [case for case in list_fixture_cases() if any((FIXTURES / case / "home").rglob("*.jsonl"))]
FIRST_CUT = 2  # lines; an agent writes more than a header before it writes the session's other files


def get_turn_content(sessions):
    """An archived turn keeps the id and the inferred time that it was first given."""
    return {
        id: [{**turn, "id": None, "timestamp": turn["timestampInferred"] or turn["timestamp"]} for turn in turns]
        for id, turns in sessions.items()
    }


@pytest.mark.parametrize("case", LOGGED)
def test_export_after_every_line_equals_a_single_export(cli, case):
    cli.install_fixture(case)
    options = ("--agent", case.partition("/")[0], "--workers", 1)
    whole = get_turn_content(cli.export(*options))
    assert whole
    for path in sorted(cli.home.rglob("*.jsonl")):
        lines = path.read_bytes().splitlines(keepends=True)
        shutil.rmtree(cli.out, ignore_errors=True)
        for count in range(FIRST_CUT, len(lines)):
            path.write_bytes(b"".join(lines[:count]))
            cli.export(*options, status=None)
        path.write_bytes(b"".join(lines))
        assert get_turn_content(cli.export(*options)) == whole, path.name


def test_edit_that_later_fails_modifies_no_file(cli):
    chat = (
        ClaudeSessionBuilder(cli)
        .add_user_message("Fix it")
        .add_tool_call("Edit", {"file_path": "/work/app/a.py"}, "No match", error=True)
    )
    running = chat.records[:-1]
    touched = []
    for records in (running, chat.records, running):
        cli.write_file(chat.name, records)
        touched.append(cli.export()["s1"][-1]["filesTouched"])
    assert touched == [["a.py"], [], []]


def test_a_prompt_that_is_stored_twice_is_kept_once_whichever_copy_is_older(cli):
    records = [
        make_session_meta(),
        make_prompt_event("Hi"),
        make_assistant_message("Hello"),
        make_input_message("yes"),
        make_prompt_event("yes"),
    ]
    for count in (4, 5, 4):
        cli.write_file(get_rollout_path(), format_rollout(records[:count]))
        [turns] = cli.export().values()
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi", "yes"], [])


def test_deleted_context_is_not_matched_to_a_later_prompt(cli):
    cli.write_file(
        get_rollout_path(),
        format_rollout(
            [
                make_session_meta(),
                make_input_message("Never say yes"),
                make_prompt_event("Hi"),
                make_assistant_message("Hello"),
            ]
        ),
    )
    cli.export()
    cli.write_file(get_rollout_path(), format_rollout([make_session_meta()] * 5 + [make_prompt_event("yes")]))
    [turns] = cli.export().values()
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi", "yes"], ["Never say yes"])


def test_task_remains_a_task_without_the_parent_reference(cli):
    cli.install_fixture("roo/native")
    whole = cli.export()
    [mark] = cli.home.rglob("b52e/history_item.json")
    mark.unlink()
    assert cli.export() == whole


def test_a_child_is_still_counted_as_one_without_its_index(cli):
    cli.install_fixture("openclaw/files")
    cli.export()
    total = cli.run("stats", "--json").json["total"]
    (cli.home / ".openclaw/agents/main/sessions/sessions.json").unlink()
    cli.export()
    assert cli.run("stats", "--json").json["total"] == total
    assert total["childSessions"] == 1
