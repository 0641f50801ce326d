import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ai_history.decoders import opencode
from ai_history.decoders.base import row_fingerprints
from tests import support
from tests.decoders.codex_records import THREAD_ID, format_rollout, get_rollout_path, make_session_meta
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

DATA_DIRECTORY = ".local/share/opencode"
DATABASE = f"{DATA_DIRECTORY}/opencode.db"
START_MS = 1_790_000_000_000
SESSION_COLUMNS = "id, project_id, parent_id, directory, path, title, revert, tokens_input, time_created, time_updated"
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS project (id, worktree);
CREATE TABLE IF NOT EXISTS session ({SESSION_COLUMNS});
CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, time_updated, data);
CREATE TABLE IF NOT EXISTS session_v2 ({SESSION_COLUMNS}, fork_session_id);
CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS session_part (message_id, session_id, ordinal, data);
CREATE TABLE IF NOT EXISTS session_inbox (id, session_id, payload, enqueued_seq, time_created);
CREATE TABLE IF NOT EXISTS blob (hash, mime, data);
"""


def make_text(text, **flags):
    return {"type": "text", "text": text, **flags}


def make_tool(name="bash", **state):
    return {"type": "tool", "tool": name, "name": name, "state": {"status": "completed", "input": {}, **state}}


def make_user_message(id, second, *parts, **fields):
    return id, {"role": "user", "time": {"created": START_MS + 1000 * second}, **fields}, parts


def make_assistant_message(id, second, *parts, **fields):
    return make_user_message(id, second, *parts, role="assistant", **fields)


def make_v2_row(id, second, type, **fields):
    return id, type, {"time": {"created": START_MS + 1000 * second}, **fields}


def make_session_row(id, columns):
    return {"id": id, "directory": "/work/shop", "time_created": START_MS, "time_updated": START_MS, **columns}


def write_v1_session(home, *messages, id="ses_a", name=DATABASE, **columns):
    return home.write_database(
        name,
        SCHEMA,
        session=[make_session_row(id, columns)],
        message=[
            {"id": key, "session_id": id, "time_created": data["time"]["created"], "data": data}
            for key, data, _ in messages
        ],
        part=[
            {"id": f"{key}_{number}", "message_id": key, "session_id": id, "time_updated": START_MS, "data": part}
            for key, _, parts in messages
            for number, part in enumerate(parts)
        ],
    )


def write_v2_session(home, *rows, id="ses_a", table="session_v2", **columns):
    messages = [
        {"id": key, "session_id": id, "type": type, "seq": 3 * seq, "data": data}
        for seq, (key, type, data) in enumerate(rows)
    ]
    return home.write_database(
        DATABASE, SCHEMA, **{table: [make_session_row(id, columns)]}, session_message=messages[::-1]
    )


def write_tree_session(home, *messages, id="ses_a"):
    home.write_file(
        f"{DATA_DIRECTORY}/storage/session/p1/{id}.json", {"directory": "/work/shop", "time": {"created": START_MS}}
    )
    for key, data, parts in messages:
        home.write_file(f"{DATA_DIRECTORY}/storage/message/{id}/{key}.json", data)
        for number, part in enumerate(parts):
            home.write_file(f"{DATA_DIRECTORY}/storage/part/{key}/prt_{number}.json", part)


@pytest.mark.parametrize(
    ("agent", "name", "variable", "value"),
    [
        ("opencode", f"{DATA_DIRECTORY}/opencode-stable.db", "OPENCODE_DB", ":memory:"),
        ("opencode", "xdg/opencode/opencode.db", "XDG_DATA_HOME", "{home}/xdg"),
        ("opencode", "elsewhere/chats", "OPENCODE_DB", "{home}/elsewhere/chats"),
        ("opencode", f"{DATA_DIRECTORY}/work.db", "OPENCODE_DB", "work.db"),
        ("opencode", ".config/orca/managed-data-accounts/opencode/a1/data/opencode/opencode.db", "OPENCODE_DB", ""),
        ("mimocode", "mimo/data/mimocode-nightly.db", "MIMOCODE_HOME", "{home}/mimo"),
        ("mimocode", ".local/share/mimocode/work.db", "MIMOCODE_DB", "work.db"),
        ("icodemate", "xdg/icodemate/icodemate.db", "XDG_DATA_HOME", "{home}/xdg"),
        ("kilo_cli", ".local/share/kilo/kilo-beta.db", "KILO_DB", ""),
        ("kilo_cli", ".local/share/kilo/opencode-beta.db", "KILO_DB", ""),
        ("kilo_cli", "xdg/kilo/kilo.db", "XDG_DATA_HOME", "{home}/xdg"),
        ("kilo_cli", "elsewhere/chats.db", "KILO_DB", "{home}/elsewhere/chats.db"),
        ("kilo_cli", ".local/share/kilo/work.db", "KILO_DB", "work.db"),
    ],
)
def test_locations(home, monkeypatch, agent, name, variable, value):
    write_v1_session(home, make_user_message("m1", 1, make_text("hello")), name=name)
    monkeypatch.setenv(variable, value.format(home=home.path))
    assert [(turn.agent, turn.text) for turn in home.decode(agent).sessions["ses_a"]] == [(agent, "hello")]


@pytest.mark.parametrize("root", ["", "opencode.db", "storage", "storage/session/p1/ses_a.json"])
def test_root_accepts_directory_or_file(home, root):
    if root.startswith("storage"):
        write_tree_session(home, make_user_message("m1", 1, make_text("hello")))
    else:
        write_v1_session(home, make_user_message("m1", 1, make_text("hello")))
    moved = (home.path / DATA_DIRECTORY).rename(home.path.parent / "copy")
    assert get_prompts(home.decode("opencode", roots=[moved / root]).sessions["ses_a"]) == ["hello"]


def test_order_and_revert_are_unaffected_by_id_overflow(home):
    messages = (
        make_user_message("msg_ff", 1, make_text("first")),
        make_user_message("msg_00", 2, make_text("undone")),
        make_assistant_message("msg_01", 3, make_text("no")),
    )
    write_v1_session(home, *messages, revert={"messageID": "msg_00"})
    turns = home.decode("opencode").sessions["ses_a"]
    assert [(turn.text, turn.active) for turn in turns] == [("first", True), ("undone", False), ("no", False)]


def test_revert_inside_a_message_keeps_its_earlier_parts(home):
    write_v1_session(
        home,
        make_assistant_message("m1", 1, make_text("kept"), make_text("undone")),
        revert={"messageID": "m1", "partID": "m1_1"},
    )
    assert [(turn.text, turn.active) for turn in home.decode("opencode").sessions["ses_a"]] == [
        ("kept", True),
        ("undone", False),
    ]


def test_flags_mark_injected_text_and_tags_do_not(home):
    typed = "<system-reminder> is shown twice"
    prompt = make_user_message(
        "m1", 1, make_text(typed), make_text("Plan mode is on", synthetic=True), summary={"diffs": []}
    )
    write_v1_session(
        home, prompt, make_assistant_message("m2", 2, make_text("Fixed"), make_text("Output was cut", ignored=True))
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert (get_prompts(turns), turns[0].detail) == ([typed], "Plan mode is on")
    assert (get_responses(turns), get_event_details(turns, "notice")) == (["Fixed"], ["Output was cut"])


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Create or update `AGENTS.md` for this repository.\n\nGo (honor these):\n\n\n## How to investigate", "/init"),
        (
            "Please analyze this codebase and create an AGENTS.md file containing:\nIf so, improve it\n\nshort",
            "/init short",
        ),
        ("You are a code reviewer. Look.\n\n---\n\nInput: main\n\n---\n\n## Determining it", "/review main"),
        (
            "You are Kilo Code, an expert code reviewer .\n## User Input\n\nhere\n\n---\n\n## Interpreting",
            "/review here",
        ),
        ("Manage scheduled prompts for this session.\n\nRequest: list\n\nUse the schedule tools", "/schedule list"),
        ("You are a code reviewer. Be harsh.", "You are a code reviewer. Be harsh."),
    ],
)
def test_built_in_command_is_read_back_from_its_template(home, stored, typed):
    write_v1_session(home, make_user_message("m1", 1, make_text(stored)))
    write_v2_session(home, make_v2_row("m2", 1, "user", text=stored), id="ses_b")
    expected = (typed, None if stored == typed else stored)
    assert [(turn.text, turn.detail) for [turn] in home.decode("opencode").sessions.values()] == [expected, expected]


@pytest.mark.parametrize(
    ("injected_text", "files"),
    [
        ("[/work/shop/cart.py:12]\ntotal = 0", ["cart.py"]),
        ("[zed:///agent/thread/1]\nan earlier chat", []),
        ("[Attached image/png: cart.png]", []),
        ("attachment cart.zip could not be retrieved: gone", []),
        ("attachment saved to /tmp/a (filename: a, mime: b/c, size: 3 bytes). Inspect it with a tool.", []),
        ("Plan file: /work/plan.md\nRead this file first and treat it as the source of truth for it.", []),
    ],
)
def test_parts_that_are_added_without_a_flag(home, injected_text, files):
    write_v1_session(home, make_user_message("m1", 1, make_text("[urgent]\nsee this"), make_text(injected_text)))
    [turn] = home.decode("opencode").sessions["ses_a"]
    assert (turn.text, turn.detail, turn.context_files) == ("[urgent]\nsee this", injected_text, files)


def test_comments_on_code_are_typed_but_not_the_code_or_those_of_others(home):
    note = make_text("About cart.py: round it", synthetic=True, metadata={"opencodeComment": {"comment": "round it"}})
    own = {"selectedText": "why = 1", "comment": "why"}
    other = {"origin": "pr", "body": "Too slow", "replies": [{"author": "bo", "body": "Yes\n\nvery"}]}
    sent = "## Review Comments\n\n**a** (line 1):\n```\nwhy = 1\n```\nwhy\n\nPR comment by @al:\nToo slow"
    sent += "\n\n> @bo: Yes\n>\n> very\n\nMend both"
    write_v1_session(
        home,
        make_user_message("m1", 1, note),
        make_user_message("m2", 2, make_text(sent, metadata={"kilo": {"review": {"comments": [own, other]}}})),
    )
    assert get_prompts(home.decode("opencode").sessions["ses_a"]) == ["round it", "why\nMend both"]


@pytest.mark.parametrize(("auto", "prompt_count"), [(True, 2), (False, 3)])
def test_prompt_that_a_compaction_replays_counts_once(home, auto, prompt_count):
    request = make_user_message("m2", 2, {"type": "compaction", "auto": auto, "overflow": auto})
    summary = make_assistant_message("m3", 3, make_text("So far"), summary=True, parentID="m2")
    write_v1_session(
        home,
        make_user_message("m1", 1, make_text("go")),
        request,
        summary,
        make_user_message("m4", 4, make_text("go")),
        make_user_message("m5", 5, make_text("go")),
    )
    assert get_prompts(home.decode("opencode").sessions["ses_a"]) == ["go"] * prompt_count


def test_v2_goals_schedules_and_appended_files(home):
    goal = {"text": "Go\n<untrusted_objective>\na &lt; b\n</untrusted_objective>", "metadata": {"source": "goal"}}
    rows = (
        make_v2_row("m1", 1, "synthetic", description="Goal: a < b", **goal),
        make_v2_row("m2", 2, "synthetic", **goal),
    )
    scheduled = make_v2_row("m3", 3, "user", text="Check the queue", metadata={"schedule": {"id": "s"}})
    write_v2_session(
        home, *rows, scheduled, make_v2_row("m4", 4, "user", text='Sum up\n\n<file name="a.txt">\n1\n</file>')
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert (get_prompts(turns), get_event_details(turns, "context")) == (
        ["/goal a < b", "Sum up"],
        [goal["text"], "Check the queue"],
    )
    assert turns[-1].detail == '<file name="a.txt">\n1\n</file>'


def test_kilo_counts_the_cost_of_a_child_only_in_the_child(home):
    name, step = ".local/share/kilo/kilo.db", {"type": "step-finish", "cost": 1}
    write_v1_session(
        home,
        make_assistant_message("m1", 1, make_tool("task"), step, cost=5),
        make_assistant_message("m2", 2, make_tool("task"), cost=2),
        name=name,
    )
    assert [turn.usage and turn.usage.cost for turn in home.decode("kilo_cli").sessions["ses_a"]] == [1, None]


def test_attached_file_loses_its_line_range(home):
    file = {"type": "file", "url": "file:///work/shop/my%20cart.py?start=1&end=9"}
    write_v1_session(home, make_user_message("m1", 1, make_text("see this"), file))
    assert home.decode("opencode").sessions["ses_a"][0].context_files == ["my cart.py"]


@pytest.mark.parametrize(("total", "output"), [(130, 30), (140, 40), (None, 30)])
def test_reasoning_tokens_are_counted_once_in_any_release(home, total, output):
    tokens = {"total": total, "input": 100, "output": 30, "reasoning": 10}
    write_v1_session(
        home,
        make_assistant_message("m1", 1, make_text("hi"), {"type": "step-finish", "tokens": tokens}, tokens=tokens),
    )
    assert home.decode("opencode").sessions["ses_a"][0].usage.output == output


def test_several_steps_of_one_message_add_up(home):
    steps = [{"type": "step-finish", "tokens": {"input": count}} for count in (5, 7)]
    write_v1_session(home, make_assistant_message("m1", 1, make_text("hi"), *steps, tokens={"input": 7}))
    assert home.decode("opencode").sessions["ses_a"][0].usage.input == 12


def test_v2_usage_adds_up_to_the_session_totals(home):
    write_v2_session(
        home, make_v2_row("m1", 1, "assistant", content=[make_text("hi")], tokens={"input": 70}), tokens_input=100
    )
    assert [turn.usage.input for turn in home.decode("opencode").sessions["ses_a"]] == [70, 30]


def test_tool_and_api_errors(home):
    interrupted = make_tool(status="error", error="Aborted", metadata={"output": "half"})
    failed = make_assistant_message("m2", 2, error={"name": "APIError", "data": {"message": "overloaded"}})
    write_v1_session(
        home,
        make_assistant_message(
            "m1", 1, make_tool(output="no", metadata={"exit": 2}), make_tool("invalid"), interrupted
        ),
        failed,
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert [(result.output, result.is_error) for result in get_tool_results(turns)] == [
        ("no", True),
        ("", True),
        ("half\nAborted", True),
    ]
    assert get_event_details(turns, "error")[0]["text"] == "overloaded"


def test_external_output_is_read_from_this_store_only(home):
    home.write_file(f"{DATA_DIRECTORY}/tool-output/tool_1", "whole")
    outside = home.write_file("private/tool-output/tool_2", "private")
    paths = "C:\\Users\\a\\.local\\share\\opencode\\tool-output\\tool_1", str(outside)
    write_v1_session(
        home,
        make_assistant_message(
            "m1", 1, *(make_tool(output="cut", metadata={"truncated": True, "outputPath": p}) for p in paths)
        ),
    )
    tool_results = get_tool_results(home.decode("opencode").sessions["ses_a"])
    assert [(result.output, "pruned" in result.details) for result in tool_results] == [
        ("whole", False),
        ("cut", True),
    ]


def test_v1_fork_finds_its_origin_and_counts_no_usage_twice(home):
    write_v1_session(home, make_assistant_message("m1", 1, make_text("shared"), tokens={"input": 5}))
    copy, own = (
        make_assistant_message("m2", 1, make_text("shared"), tokens={"input": 5}),
        make_user_message("m3", 9, make_text("own")),
    )
    write_v1_session(home, copy, own, id="ses_b", time_created=START_MS + 5000)
    turns = home.decode("opencode").sessions["ses_b"]
    assert [(turn.inherited, turn.usage) for turn in turns] == [(True, None), (False, None)]
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == ("ses_a", None)


def test_database_takes_precedence_and_unimported_tree_sessions_are_kept(home):
    write_tree_session(home, make_user_message("m1", 1, make_text("stale")))
    write_tree_session(home, make_user_message("m2", 1, make_text("never imported")), id="ses_b")
    write_v1_session(home, make_user_message("m1", 1, make_text("current")))
    write_v1_session(home, id="ses_b")
    assert {id: get_prompts(turns) for id, turns in home.decode("opencode").sessions.items()} == {
        "ses_a": ["current"],
        "ses_b": ["never imported"],
    }


def test_generations_are_merged_and_v1_keeps_its_revert(home):
    prompt = make_user_message("m1", 1, make_text("one"), make_text("file body", synthetic=True))
    write_v1_session(home, prompt, make_user_message("m2", 2, make_text("undone")), revert={"messageID": "m2"})
    copies = make_v2_row("m1", 1, "user", text="lossy"), make_v2_row("x", 1, "synthetic", text="file body")
    write_v2_session(
        home, *copies, make_v2_row("m2", 2, "user", text="undone"), make_v2_row("m3", 3, "user", text="later")
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert (get_prompts(turns), len(turns)) == (["one", "later"], 3)


def test_archive_has_no_duplicates_after_v1_tables_are_deleted(cli, home):
    summary = make_assistant_message("m3", 3, make_text("So far"), summary=True, parentID="m2")
    write_v1_session(
        home,
        make_user_message("m1", 1, make_text("see it")),
        make_user_message("m2", 2, {"type": "compaction"}),
        summary,
    )
    before = cli.export()["ses_a"]
    (cli.home / DATABASE).unlink()
    notes = "".join(f"\n\n[Attachment unavailable after migration: {name} (text/plain)]" for name in "ab")
    write_v2_session(
        home,
        make_v2_row("m1", 1, "user", text=f"see it{notes}"),
        make_v2_row("m2", 2, "compaction", summary="So far"),
    )
    after = cli.export()["ses_a"]
    assert ([turn["id"] for turn in after], support.get_prompts(after)) == ([turn["id"] for turn in before], ["see it"])


def test_v2_auxiliary_tables(home):
    file = {"name": "a.png", "mime": "image/png", "uri": "media:h1"}
    write_v2_session(
        home,
        make_v2_row("m9", 1, "user", text="look", files=[file]),
        make_v2_row("m1", 2, "assistant", content=[make_text("stale")]),
    )
    home.write_database(
        DATABASE,
        "",
        blob=[{"hash": "h1", "data": b"png"}],
        session_part=[
            {"message_id": "m1", "session_id": "ses_a", "ordinal": n, "data": make_text(f"p{n}")} for n in (1, 0)
        ],
        session_inbox=[
            {"id": "m5", "session_id": "ses_a", "payload": {"text": "next"}, "time_created": START_MS + 3000}
        ],
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert (turns[0].attachments[0].data, get_prompts(turns), get_responses(turns)) == ("cG5n", ["look"], ["p0\n\np1"])
    assert get_event_details(turns, "notice") == [{"queued": True, "text": "next"}]


def test_preview_keeps_v2_messages_under_a_session_row(home):
    write_v2_session(
        home,
        make_v2_row("m1", 1, "user", text="hello"),
        table="session",
        title="New session - 2026-09-21T14:13:20.000Z",
    )
    assert [(turn.text, turn.title) for turn in home.decode("opencode").sessions["ses_a"]] == [("hello", None)]


@pytest.mark.parametrize(
    ("directory", "project"),
    [
        ("/gone/shop/api", "/gone/shop"),
        ("/gone/.local/share/opencode/worktree/p1/calm-otter", "/gone/shop"),
        ("/gone/second-clone", "/gone/second-clone"),
    ],
)
def test_project_worktree_is_used_only_when_verified(home, directory, project):
    write_v1_session(home, make_user_message("m1", 1, make_text("hi")), directory=directory, project_id="p1")
    home.write_database(DATABASE, "", project=[{"id": "p1", "worktree": "/gone/shop"}])
    assert home.decode("opencode").sessions["ses_a"][0].project_path == project


def test_corrupt_part_does_not_affect_other_parts(home):
    write_v1_session(
        home,
        make_user_message("m1", 1, make_text("hi"), "{torn"),
        make_assistant_message("m2", 2, {"type": "tool", "state": 7}, make_tool(), make_text("ok")),
    )
    turns = home.decode("opencode").sessions["ses_a"]
    assert (get_prompts(turns), get_responses(turns), len(get_tool_calls(turns))) == (["hi"], ["ok"], 1)
    assert get_event_details(turns, "unknown") == ["{torn", {"type": "tool", "state": 7}]


def test_only_the_session_whose_part_changed_is_decoded_again(cli, home, monkeypatch):
    write_v1_session(home, make_assistant_message("m1", 1, make_text("Half")))
    path = write_v1_session(home, make_user_message("m2", 1, make_text("other")), id="ses_b")
    cli.export()
    with closing(sqlite3.connect(path)) as connection, connection:
        change = "data = json_set(data, '$.text', 'Half and whole'), time_updated = time_updated + 1"
        connection.execute(f"UPDATE part SET {change} WHERE message_id = 'm1'")
    decoded, decode = [], opencode.decode_source
    monkeypatch.setattr(
        opencode, "decode_source", lambda source, options: decoded.append(source.session_id) or decode(source, options)
    )
    assert (support.get_responses(cli.export("--workers", "1")["ses_a"]), decoded) == (["Half and whole"], ["ses_a"])


def test_large_database_detects_an_old_row_update_in_a_recent_session(cli, home, monkeypatch):
    monkeypatch.setattr(row_fingerprints, "ROW_BUDGET", 60)
    for id in "abcde":
        path = write_v1_session(
            home, make_assistant_message(f"m{id}", 1, make_text("Half"), *[make_text("more")] * 24), id=f"ses_{id}"
        )
    cli.export()
    with closing(sqlite3.connect(path)) as connection, connection:
        change = "data = json_set(data, '$.text', 'Whole'), time_updated = time_updated + 1"
        connection.execute(f"UPDATE part SET {change} WHERE id = 'md_0'")
    write_v1_session(home, make_user_message("mf", 1, make_text("new")), id="ses_f")
    decoded, decode = [], opencode.decode_source
    monkeypatch.setattr(
        opencode, "decode_source", lambda source, options: decoded.append(source.session_id) or decode(source, options)
    )
    assert (support.get_responses(cli.export("--workers", "1")["ses_d"])[0][:5], sorted(decoded)) == (
        "Whole",
        ["ses_d", "ses_f"],
    )


def test_rewritten_part_file_is_detected(cli, home):
    write_tree_session(home, make_assistant_message("m1", 1, make_text("Half")))
    cli.export()
    home.write_file(f"{DATA_DIRECTORY}/storage/part/m1/prt_0.json", make_text("Half and whole"))
    assert support.get_responses(cli.export()["ses_a"]) == ["Half and whole"]


def make_compacted_messages():
    return (
        make_user_message("m1", 1, make_text("Read @a.txt"), make_text("file body", synthetic=True)),
        make_assistant_message("m2", 2, {"type": "step-start"}, make_text("Read."), tokens={"output": 3}),
        make_user_message("m3", 3, {"type": "compaction"}),
        make_assistant_message(
            "m4",
            4,
            {"type": "step-start"},
            make_text("So far"),
            summary=True,
            parentID="m3",
            mode="compaction",
            tokens={"output": 5},
        ),
    )


def get_contents(turns):
    return [(turn["id"], turn["role"], turn["text"], turn["detail"], turn["usage"]) for turn in turns]


@pytest.mark.parametrize("name", ["part", "part/m3", "part/m4", "part/m1/prt_0.json", "message/ses_a/m3.json"])
def test_deleted_files_do_not_change_the_archive(cli, home, name):
    write_tree_session(home, *make_compacted_messages())
    expected = get_contents(cli.export()["ses_a"])
    path = home.path / DATA_DIRECTORY / "storage" / name
    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    assert get_contents(cli.export()["ses_a"]) == expected


@pytest.mark.parametrize("rows", ["part", "message", "message WHERE id = 'm4'", "part WHERE id = 'm1_0'"])
def test_deleted_rows_do_not_change_the_archive(cli, home, rows):
    write_v1_session(home, *make_compacted_messages())
    expected = get_contents(cli.export()["ses_a"])
    home.write_database(DATABASE, f"DELETE FROM {rows}")
    assert get_contents(cli.export()["ses_a"]) == expected


@pytest.mark.parametrize(
    ("claude_usage", "expected_inputs"), [({"input_tokens": 30}, [7]), ({}, [10, 20, 7]), (None, [10, 20, 7])]
)
def test_claude_agent_usage_counts_only_without_a_transcript_that_has_it(home, claude_usage, expected_inputs):
    def make_response(number, provider, input_count, **item_fields):
        content = [make_text("ok", **item_fields)]
        return make_v2_row(
            f"m{number}",
            number,
            "assistant",
            model={"providerID": provider},
            tokens={"input": input_count},
            content=content,
        )

    link = {"sessionID": "c-1"}
    rows = make_response(1, "claude-agent", 10), make_response(2, "claude-agent", 20, native=link)
    write_v2_session(home, *rows, make_response(3, "acme", 7, native=link), tokens_input=37)
    if claude_usage is not None:
        home.write_file(".claude/projects/-work-shop/c-1.jsonl", [{"message": {"usage": claude_usage}}])
    turns = home.decode("opencode").turns
    assert [turn.usage.input for turn in turns if turn.usage] == expected_inputs
    assert turns[0].origin_session_id == ("c-1" if claude_usage else None)


def test_mimocode_import_is_inherited_while_its_origin_is_stored(home):
    name = ".local/share/mimocode/mimocode.db"
    write_v1_session(
        home, make_user_message("m1", 1, make_text("old")), make_user_message("m2", 2, make_text("new")), name=name
    )
    row = {"source": "codex", "source_key": Path(get_rollout_path()).stem, "session_id": "ses_a", "message_ids": ["m1"]}
    home.write_database(
        name, "CREATE TABLE external_import (source, source_key, session_id, message_ids)", external_import=[row]
    )
    assert [turn.inherited for turn in home.decode("mimocode").turns] == [False, False]
    home.write_file(get_rollout_path(), format_rollout([make_session_meta()]))
    turns = home.decode("mimocode").turns
    assert [(turn.inherited, turn.origin_session_id) for turn in turns] == [(True, THREAD_ID), (False, THREAD_ID)]


def test_deleted_mimocode_blob_leaves_a_pruned_preview(home):
    part = make_tool(output="mimo-blob://" + "0" * 64, metadata={"outputPreview": "first lines"})
    write_v1_session(home, make_assistant_message("m1", 1, part), name=".local/share/mimocode/mimocode.db")
    [result] = get_tool_results(home.decode("mimocode").turns)
    assert (result.output, result.details["pruned"]) == ("first lines", True)
