import base64
import json
import tracemalloc
from pathlib import Path

import pytest

from ai_history.merge.sessions import merge_sessions
from tests import support
from tests.decoders.codex_records import (
    CWD,
    THREAD_ID,
    format_rollout,
    get_rollout_path,
    make_assistant_message,
    make_call,
    make_event,
    make_history_base,
    make_input_message,
    make_item_event,
    make_output,
    make_prompt_event,
    make_prompt_item,
    make_record,
    make_response_item,
    make_script_call,
    make_session_meta,
    make_subagent_source,
    make_task_start,
    make_token_count,
    make_usage,
    make_uuid,
)
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.sessions import create_repository, run_git
from tests.store_files import write_store_file
from tests.support import compress_zstd

OTHER_ID = make_uuid(20)
HELLO_RECORDS = [make_session_meta(), make_prompt_event("Hello"), make_assistant_message("Hi.")]
LOGS_SCHEMA = "CREATE TABLE logs (id INTEGER PRIMARY KEY, ts, ts_nanos, target, thread_id, feedback_log_body)"
STATE_SCHEMA = "CREATE TABLE threads (id, rollout_path, title, first_user_message)"


def write_rollout(home, records, thread_id=THREAD_ID, ordinal=None, minute=0):
    return home.write_file(get_rollout_path(thread_id, minute), format_rollout(records, ordinal, minute))


def decode_records(home, *records):
    write_rollout(home, [make_session_meta(), *records])
    return home.decode("codex").sessions[THREAD_ID]


def get_reported_paths(result):
    return [Path(diagnostic.path) for diagnostic in result.diagnostics]


def get_output_tokens(turns):
    return [turn.usage.output for turn in turns if turn.usage]


def make_log_row(thread, quoted):
    op = f"UserInput {{ items: [Text {{ text: {quoted}, text_elements: [] }}] }}" if quoted else "TurnInput"
    body = f'session_loop{{thread_id={thread}}}: Submission sub=Submission {{ id: "1", op: {op} }}'
    return {"ts": 1777885200, "target": "codex_core::session::handlers", "thread_id": thread, "feedback_log_body": body}


@pytest.mark.parametrize(
    "directory",
    [
        ".codex/archived_sessions",
        ".codex-gui-cli/sessions",
        ".codex-local-gui-cli-remote/sessions",
        "x/sessions",
        "snap/codex/current/sessions",
        "Library/Developer/Xcode/CodingAssistant/codex/sessions",
        "AppData/Roaming/Orca/codex-runtime-home/home/sessions",
        ".local/share/orca/codex-runtime-home/work/sessions",
    ],
)
def test_store_locations(home, monkeypatch, directory):
    monkeypatch.setenv("CODEX_HOME", str(home.path / "x"))
    home.write_file(get_rollout_path(directory=directory), format_rollout(HELLO_RECORDS))
    assert get_prompts(home.decode("codex").sessions[THREAD_ID]) == ["Hello"]


@pytest.mark.parametrize("by_variable", [True, False])
def test_relocated_databases(home, monkeypatch, by_variable):
    write_rollout(home, HELLO_RECORDS)
    if by_variable:
        monkeypatch.setenv("CODEX_SQLITE_HOME", str(home.path / "db"))
    else:
        home.write_file(".codex/config.toml", 'sqlite_home = "~/db"')
    for number, title in ((9, "Stale"), (10, "Greeting")):
        row = {"id": THREAD_ID, "title": title, "first_user_message": "Hello"}
        home.write_database(f"db/state_{number}.sqlite", STATE_SCHEMA, threads=[row])
    assert home.decode("codex").sessions[THREAD_ID][0].title == "Greeting"


@pytest.mark.parametrize("root", ["kept", "kept/sessions/2026", "renamed.jsonl"])
def test_root_accepts_directory_or_file(home, root):
    home.write_file(get_rollout_path(directory="kept/sessions/2026/05/04"), format_rollout(HELLO_RECORDS))
    home.write_file("renamed.jsonl", format_rollout(HELLO_RECORDS))
    assert list(home.decode("codex", roots=[home.path / root]).sessions) == [THREAD_ID]


def test_plain_file_takes_precedence_over_compressed_copy(home):
    path = write_rollout(home, HELLO_RECORDS)
    home.write_file(
        f"{path}.zst", compress_zstd(format_rollout([make_session_meta(), make_prompt_event("Stale")]).encode())
    )
    assert get_prompts(home.decode("codex").sessions[THREAD_ID]) == ["Hello"]


def test_corrupt_files_do_not_affect_other_sessions(home):
    write_rollout(home, HELLO_RECORDS)
    rollout_path = home.write_file(f"{get_rollout_path(OTHER_ID)}.zst", b"not zstd")
    corrupt_paths = [
        home.write_file(f".codex/{name}.sqlite", b"not a database" * 100) for name in ("state_5", "logs_2")
    ]
    result = home.decode("codex")
    assert list(result.sessions) == [THREAD_ID]
    assert set(get_reported_paths(result)) == {*corrupt_paths, rollout_path}


def test_prompts_come_from_events_and_may_repeat_or_contain_tags(home):
    tag = "<environment_context>why is this sent?"
    turns = decode_records(
        home,
        *(
            make_input_message("<skill>audit</skill>"),
            make_input_message("yes"),
            make_prompt_event("yes"),
            make_assistant_message("Done."),
        ),
        *(
            make_prompt_event("yes"),
            make_input_message("yes"),
            make_assistant_message("Done."),
            make_input_message(tag),
            make_prompt_event(tag),
        ),
        make_prompt_event("<user_instructions>tabs</user_instructions>", kind="user_instructions"),
    )
    assert get_prompts(turns) == ["yes", "yes", tag]
    assert get_event_details(turns, "context") == ["<skill>audit</skill>"]


@pytest.mark.parametrize(
    ("stored", "files"),
    [
        ("# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nTidy\n", ["a.py"]),
        ("\n# Files mentioned by the user:\n\n## b c.md: /work/atlas/b c.md\n\n## My request:\nTidy", ["b c.md"]),
        ("Tidy\n\n<stdin>\npiped\n</stdin>", []),
    ],
)
def test_wrapped_prompt(home, stored, files):
    [turn] = decode_records(home, make_input_message(stored), make_prompt_item(stored))
    assert (turn.text, turn.context_files) == ("Tidy", files)
    assert turn.detail in stored


def test_heartbeat_and_shell_escape_are_not_prompts(home):
    escape = make_event("exec_command_end", source="user_shell", command=["sh", "-c", "pwd"], aggregated_output="/work")
    turns = decode_records(
        home, make_prompt_event("<heartbeat>check</heartbeat>"), make_assistant_message("Fine."), escape
    )
    assert (get_prompts(turns), get_tool_calls(turns)) == ([], [])
    assert get_event_details(turns, "command")[0]["text"] == "!pwd\n/work"


@pytest.mark.parametrize(
    ("stored", "is_error", "code"),
    [
        ('{"output":"no such file","metadata":{"exit_code":2}}', True, 2),
        ("Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\n", True, 1),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1\n", False, 0),
        ("Chunk ID: 1\nOutput:\nProcess exited with code 1\n", False, None),
        ("aborted by user after 1.2s", True, None),
    ],
)
def test_failure_is_read_from_the_output(home, stored, is_error, code):
    [result] = get_tool_results(decode_records(home, make_call("c", "shell", command=["ls"]), make_output("c", stored)))
    assert (result.is_error, (result.details or {}).get("exitCode")) == (is_error, code)


def test_event_and_output_merge_into_one_result_with_the_longer_text(home):
    ended = make_event("exec_command_end", call_id="c", aggregated_output="one two three four", exit_code=3)
    [result] = get_tool_results(
        decode_records(home, make_call("c", "exec_command", cmd="count"), make_output("c", "one … four"), ended)
    )
    assert (result.output, result.is_error) == ("one two three four", True)
    assert result.details == {"exitCode": 3, "otherCopy": "one … four"}


def test_late_nested_command_belongs_to_the_script_that_started_it(home):
    slow = make_item_event(
        "CommandExecution", id="exec-1", command=["make"], aggregated_output="built", started=1777885202500
    )
    turns = decode_records(
        home,
        make_task_start(11),
        make_script_call("a", "1"),
        make_output("a", ""),
        make_script_call("b", "2"),
        make_task_start(12),
        slow,
    )
    assert [result.call_id for result in get_tool_results(turns) if result.output == "built"] == ["a"]


def test_mcp_results(home):
    content = {"content": [{"type": "text", "text": "two rows"}]}
    failure = make_event("mcp_tool_call_end", call_id="b", result={"Err": "timed out"})
    turns = decode_records(
        home,
        *(
            make_task_start(11),
            make_script_call("a", "1"),
            make_item_event("McpToolCall", id="exec-1", tool="query", result=content),
        ),
        *(make_call("b", "mcp__db__query"), failure, make_output("b", "timed out")),
    )
    assert [(result.output, result.is_error) for result in get_tool_results(turns)] == [
        ("two rows", False),
        ("timed out", True),
    ]


def test_only_applied_patches_touch_files(home):
    def make_patch_call(thread_id, name):
        return make_call(
            thread_id, "shell", command=["apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch"]
        )

    turns = decode_records(
        home,
        make_patch_call("a", "new.py"),
        make_patch_call("b", "no.py"),
        make_output("a", "ok"),
        make_output("b", "patch rejected"),
    )
    assert turns[0].files_touched == ["new.py"]


def test_usage_is_counted_once_whichever_release_wrote_it(home):
    turns = decode_records(
        home,
        *(
            make_prompt_event("Go"),
            make_event("token_count", info=None),
            make_token_count(1, 1),
            make_assistant_message("a"),
            make_token_count(1, 1),
        ),
        *(
            make_task_start(11),
            make_assistant_message("b"),
            make_record("token_usage_record", usage=make_usage(2)),
            make_token_count(3, 2),
        ),
        *(make_task_start(12), make_token_count(3, 2), make_assistant_message("c"), make_token_count(7, 4)),
    )
    assert [(turn.text, turn.usage.output) for turn in turns[1:]] == [("a", 1), ("b", 2), ("c", 4)]
    assert (turns[-1].usage.input, turns[-1].usage.cache_read) == (24, 16)


def test_rollback_counts_only_active_prompts(home):
    def make_rollback(count):
        return make_event("thread_rolled_back", num_turns=count)

    turns = decode_records(
        home,
        make_prompt_event("a"),
        make_prompt_event("b"),
        make_prompt_event("c"),
        make_rollback(1),
        make_prompt_event("d"),
        make_assistant_message("D"),
        make_rollback(2),
        make_rollback(0),
    )
    assert [(turn.text, turn.active) for turn in turns if turn.active] == [("a", True)]
    assert len(turns) == 5


def test_second_revert_deactivates_a_whole_segment(home):
    write_rollout(
        home, [make_session_meta(), make_prompt_item("a"), make_prompt_item("b"), make_prompt_item("c")], ordinal=0
    )
    write_rollout(
        home,
        [make_session_meta(history_base=make_history_base(THREAD_ID, 3)), make_prompt_item("d")],
        f"{THREAD_ID}_{make_uuid(30)}",
        3,
        1,
    )
    write_rollout(
        home,
        [make_session_meta(history_base=make_history_base(THREAD_ID, 2)), make_prompt_item("e")],
        f"{THREAD_ID}_{make_uuid(31)}",
        2,
        2,
    )
    turns = home.decode("codex").sessions[THREAD_ID]
    assert (get_prompts(turns), len(turns)) == (["a", "e"], 5)


def test_state_names_the_current_segment(home):
    write_rollout(home, [make_session_meta(), make_prompt_item("a")], ordinal=0)
    current = write_rollout(
        home,
        [make_session_meta(history_base=make_history_base(THREAD_ID, 2)), make_prompt_item("b")],
        f"{THREAD_ID}_{make_uuid(30)}",
        2,
        1,
    )
    write_rollout(
        home,
        [make_session_meta(history_base=make_history_base(THREAD_ID, 2)), make_prompt_item("c")],
        f"{THREAD_ID}_{make_uuid(31)}",
        2,
        2,
    )
    home.write_database(
        ".codex/state_5.sqlite", STATE_SCHEMA, threads=[{"id": THREAD_ID, "rollout_path": f"C:\\x\\{current.name}"}]
    )
    assert get_prompts(home.decode("codex").sessions[THREAD_ID]) == ["a", "b"]


def test_records_with_duplicate_ordinals_are_kept(home):
    write_rollout(
        home,
        [make_session_meta(), {"ordinal": 1, **make_prompt_item("a")}, {"ordinal": 1, **make_prompt_item("b")}],
        ordinal=0,
    )
    assert get_prompts(home.decode("codex").sessions[THREAD_ID]) == ["a", "b"]


def test_fork_of_a_missing_base_says_so_until_the_base_is_make_rollback(home):
    opening = make_session_meta(OTHER_ID, forked_from_id=THREAD_ID, history_base=make_history_base(THREAD_ID, 2))
    write_rollout(
        home,
        [
            opening,
            make_token_count(9, 5),
            make_prompt_item("own"),
            make_assistant_message("Yes."),
            make_token_count(10, 1),
        ],
        OTHER_ID,
        2,
        5,
    )
    assert get_output_tokens(home.decode("codex").sessions[OTHER_ID]) == [1]
    assert get_reported_paths(home.decode("codex")) == [home.path / get_rollout_path(OTHER_ID, 5)]
    write_rollout(home, [make_session_meta(), make_prompt_item("shared"), make_prompt_item("later")], ordinal=0)
    fork = home.decode("codex").sessions[OTHER_ID]
    assert [(turn.text, turn.inherited) for turn in fork[:2]] == [("shared", True), ("own", False)]
    assert (fork[0].origin_session_id, fork[0].parent_session_id) == (THREAD_ID, None)


def test_cyclic_base_chain_terminates(home):
    write_rollout(
        home, [make_session_meta(history_base=make_history_base(OTHER_ID, 9)), make_prompt_item("a")], ordinal=0
    )
    write_rollout(
        home,
        [make_session_meta(OTHER_ID, history_base=make_history_base(THREAD_ID, 9)), make_prompt_item("b")],
        OTHER_ID,
        0,
    )
    assert get_prompts(home.decode("codex").sessions[THREAD_ID]) == ["b", "a"]


@pytest.mark.parametrize("start", [{}, {"subagent_history_start_ordinal": 6}, {"subagent_history_start_ordinal": 10}])
def test_child_drops_the_copy_of_its_parent_even_after_migration(home, start):
    opening = make_session_meta(OTHER_ID, forked_from_id=THREAD_ID, source=make_subagent_source(THREAD_ID), **start)
    copy = [
        make_session_meta(),
        make_task_start(11),
        make_prompt_event("Parent's"),
        make_assistant_message("Copied."),
        make_token_count(5, 5),
    ]
    write_rollout(
        home,
        [
            opening,
            *copy,
            make_task_start(21),
            make_prompt_event("Survey"),
            make_assistant_message("Own."),
            make_token_count(6, 1),
        ],
        OTHER_ID,
        0,
    )
    child = home.decode("codex").sessions[OTHER_ID]
    assert (get_prompts(child), get_event_details(child, "task"), get_responses(child), get_output_tokens(child)) == (
        [],
        ["Survey"],
        ["Own."],
        [1],
    )
    assert (child[0].parent_session_id, child[0].title) == (THREAD_ID, "Noether")


def test_fork_without_turn_ids_is_compared_with_its_origin(home):
    write_rollout(home, HELLO_RECORDS)
    write_rollout(
        home,
        [make_session_meta(OTHER_ID, forked_from_id=THREAD_ID), *HELLO_RECORDS, make_prompt_event("Hello")],
        OTHER_ID,
        minute=5,
    )
    assert [turn.inherited for turn in home.decode("codex").sessions[OTHER_ID]] == [True, True, False]


def test_migration_adds_no_duplicates_and_keeps_erased_turns(cli, home):
    write_rollout(home, [*HELLO_RECORDS, make_prompt_event("Undone"), make_event("thread_rolled_back", num_turns=1)])
    before = cli.export()
    write_rollout(
        home,
        [make_session_meta(), make_prompt_item("Hello", id=make_uuid(12)), make_assistant_message("Hi.")],
        ordinal=0,
    )
    assert cli.export() == before


def test_review_template_is_not_a_prompt(home):
    turns = decode_records(
        home,
        make_event("entered_review_mode", target={"type": "uncommittedChanges"}, user_facing_hint="current changes"),
        *(
            make_prompt_event("Review the current code changes"),
            make_event("exited_review_mode"),
            make_assistant_message("Clean."),
            make_prompt_event("Thanks"),
        ),
    )
    assert get_prompts(turns) == ["Thanks"]
    assert get_event_details(turns, "command")[0]["text"] == "/review current changes"


def test_side_chats_are_selected_by_tag_and_show_only_their_own_turns(cli, home):
    write_rollout(home, [make_session_meta(), make_prompt_item("main")], ordinal=0)
    write_rollout(
        home,
        [
            make_session_meta(OTHER_ID, thread_source="tui_side_chat", history_base=make_history_base(THREAD_ID, 2)),
            make_prompt_item("aside"),
        ],
        OTHER_ID,
        2,
    )
    sessions = cli.export("--agent", "codex-side")
    assert {thread_id: support.get_prompts(turns) for thread_id, turns in sessions.items()} == {OTHER_ID: ["aside"]}


def test_logged_side_chats(home):
    write_rollout(home, HELLO_RECORDS)
    rows = [
        make_log_row(THREAD_ID, '"Hello"'),
        make_log_row(OTHER_ID, r'"is Text { text: \"x\" } a\u{200d}b\\n?"'),
        make_log_row(make_uuid(21), '"Generate a concise, single-line task title"'),
        make_log_row(make_uuid(22), None),
    ]
    home.write_database(".codex/logs_2.sqlite", LOGS_SCHEMA, logs=rows)
    assert {thread_id: get_prompts(turns) for thread_id, turns in home.decode("codex").sessions.items()} == {
        THREAD_ID: ["Hello"],
        OTHER_ID: ['is Text { text: "x" } a\u200db\\n?'],
    }
    assert get_reported_paths(home.decode("codex")) == [home.path / ".codex/logs_2.sqlite"]


def test_only_a_removed_codex_worktree_joins_its_clone(home):
    clone, git = home.path / "atlas", {"repository_url": "https://example.com/atlas.git"}
    run_git(create_repository(clone), "remote", "add", "origin", git["repository_url"])
    directories = {
        THREAD_ID: clone,
        OTHER_ID: home.path / ".codex/worktrees/9f/atlas",
        make_uuid(21): home.path / "gone",
    }
    for thread_id, directory in directories.items():
        write_rollout(
            home, [make_session_meta(thread_id, cwd=str(directory), git=git), make_prompt_event("Hello")], thread_id
        )
    projects = {thread_id: turns[0].project_path for thread_id, turns in home.decode("codex").sessions.items()}
    assert projects == {THREAD_ID: str(clone), OTHER_ID: str(clone), make_uuid(21): str(home.path / "gone")}


def test_replacement_history_is_neither_parsed_nor_kept(cli, home):
    summary = 'It ends with ,"replacement_history":['
    compacted = format_rollout([make_record("compacted", message=summary, replacement_history=["@"])])
    home.write_file(get_rollout_path(), format_rollout(HELLO_RECORDS) + compacted.replace('"@"', "?" * (1 << 20)) * 60)
    cli.export("--workers", "1")  # so that imports are not measured
    cli.out = cli.root / "again"
    tracemalloc.start()
    turns = cli.export("--workers", "1")[THREAD_ID]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert support.get_event_details(turns, "compaction") == [summary] * 60
    assert peak < 20 << 20


@pytest.mark.parametrize("options", [{"sort_keys": True}, {}])
def test_key_order_spacing_bom_and_crlf_change_nothing(cli, options):
    cli.install_fixture("codex/paginated")
    expected = cli.export()
    for path in cli.home.rglob("rollout-*.jsonl"):
        lines = [json.dumps(json.loads(text), **options) for text in path.read_bytes().splitlines()]
        path.write_bytes(("\ufeff" + "\r\n\r\n".join(lines) + "\r\n").encode())
    cli.out = cli.root / "again"
    assert cli.export() == expected


def test_corrupt_and_unknown_records_are_kept(home):
    truncated_line = format_rollout([make_event("agent_message", message="cut short")])[:-9]
    unusual_records = [
        make_prompt_event("Lost?"),
        make_prompt_event(7),
        make_response_item("hologram"),
        {"type": [], "payload": 1},
        make_assistant_message("Still here."),
    ]
    home.write_file(
        get_rollout_path(),
        "{broken\n"
        + format_rollout([make_record("turn_context", cwd=CWD)])
        + truncated_line
        + format_rollout(unusual_records),
    )
    turns = home.decode("codex").sessions[THREAD_ID]
    assert (get_responses(turns), turns[0].project_path) == (["Still here."], CWD)
    assert len(get_event_details(turns, "unknown")) == 5
    assert "Lost?" in get_event_details(turns, "unknown")[1]


def write_prompt_log(home, *texts, thread_id=THREAD_ID):
    return home.write_file(
        ".codex/history.jsonl", [{"session_id": thread_id, "ts": 1700000000, "text": t} for t in texts]
    )


def test_prompt_log_is_read_when_the_rollout_is_deleted(home):
    write_rollout(home, HELLO_RECORDS)
    row = {"id": OTHER_ID, "rollout_path": "gone.jsonl", "cwd": CWD}
    home.write_database(".codex/state_5.sqlite", "CREATE TABLE threads (id, rollout_path, cwd)", threads=[row])
    write_prompt_log(home, "[$audit](/skills/audit/SKILL.md) it", "!ls", "/goal ship", thread_id=OTHER_ID)
    turns = home.decode("codex").sessions[OTHER_ID]
    assert (get_prompts(turns), get_event_details(turns, "command"), turns[0].cwd) == (
        ["$audit it"],
        ["!ls", "/goal ship"],
        CWD,
    )


def test_prompt_log_does_not_duplicate_rollout_or_archive(cli, home):
    path = write_rollout(home, HELLO_RECORDS)
    write_prompt_log(home, "Hello")
    first_export = cli.export()
    path.unlink()
    assert (support.get_prompts(first_export[THREAD_ID]), cli.export()) == (["Hello"], first_export)


@pytest.mark.parametrize(
    "text",
    [
        "<realtime_delegation>\n  <input>Run the tests</input>\n</realtime_delegation>",
        "<codex_delegation>\n  <input>Run the tests</input>\n</codex_delegation>",
        "A previous agent produced the plan below to accomplish the user's task. Implement it.\n\n1. Test",
    ],
)
def test_model_generated_input_is_a_task(home, text):
    turns = decode_records(home, make_prompt_event(text), make_assistant_message("Done"))
    assert (get_prompts(turns), get_event_details(turns, "task")) == ([], [text])


@pytest.mark.parametrize("opening", ["", "# Context from my IDE setup:\n\n## My request for Codex:\n"])
def test_init_is_typed_and_its_template_is_not(home, opening):
    template = "Generate a file named AGENTS.md that serves as a contributor guide for this repository.\nBe brief."
    [turn] = decode_records(home, make_prompt_event(opening + template))
    assert (turn.text, turn.detail.endswith(template)) == ("/init", True)


@pytest.mark.parametrize(
    ("answers", "expected_prompts"),
    [
        (["Red"], []),
        (["Red", "user_note: but dark"], ["but dark"]),
        (["None of the above", "user_note: teal"], ["teal"]),
        (["teal"], ["teal"]),
    ],
)
def test_typed_answers_are_prompts_and_selected_options_are_not(home, answers, expected_prompts):
    form = make_call("c1", "request_user_input", questions=[{"id": "hue", "options": [{"label": "Red"}]}])
    result = make_output("c1", json.dumps({"answers": {"hue": {"answers": answers}}}))
    turns = decode_records(
        home, make_prompt_item("Paint"), form, make_record("retained_context", type="verified_answer"), result
    )
    assert (get_prompts(turns), len(get_tool_results(turns)), get_event_details(turns, "unknown")) == (
        ["Paint", *expected_prompts],
        1,
        [],
    )


def test_asynchronous_messages_are_prose_and_their_answers_are_unwrapped(home):
    answers = json.dumps([{"question": "Port?", "answer": "8080"}, {"question": "Host?", "answer": "mine"}])
    reply = f"<send_user_message_question_reply>\n{answers}\n</send_user_message_question_reply>"
    turns = decode_records(
        home,
        make_call("c1", "send_message_to_user_async", message="It is down."),
        make_call(
            "c2", "request_user_input_async", questions=[{"title": "Port?", "options": ["80"]}, {"title": "Host?"}]
        ),
        make_input_message(reply),
        make_prompt_item(reply),
    )
    assert [turn.text for turn in turns] == ["It is down.\n\nPort?\n- 80\nHost?", "8080\n\nmine"]
    assert turns[1].detail == reply


def test_only_a_goal_set_by_the_user_is_a_prompt(home):
    goal_message = make_input_message(
        '<codex_internal_context source="user_goal">\nUser set the goal: [omitted]\n</codex_internal_context>'
    )
    user_goal, model_goal = (
        make_event("thread_goal_updated", goal={"objective": text}) for text in ("Ship it", "Tidy")
    )
    turns = decode_records(home, goal_message, user_goal, make_assistant_message("On it."), user_goal, model_goal)
    assert get_prompts(turns) == ["/goal Ship it"]


def test_output_without_a_call_is_an_event(home):
    request = {"name": "create_thread", "output": "<codex_delegation>Look</codex_delegation>"}
    goal = make_response_item("function_call_output", name="goal_objective", output="Ship it")
    opening = make_response_item("function_call_output", **request), make_item_event("FunctionCallOutput", **request)
    turns = decode_records(home, *opening, make_call("c1", "clock"), goal)
    assert [turn.event for turn in turns] == ["task", None, "context"]
    assert get_tool_results(turns) == []


def test_voice_transcript_yields_prompts_and_responses(home):
    turns = decode_records(
        home,
        make_record("turn_context", model="coder"),
        make_record("realtime_item", type="transcript_segment", role="user", text="Is it green?"),
        make_record("realtime_item", type="turn_input_accepted", input="Is it green?"),
        make_record("security_risk_score", scores={}),
        make_record(
            "realtime_item", type="frame", channels={"voice_transcript": {"role": "assistant", "text": "Yes."}}
        ),
    )
    actual = [(turn.role, turn.text, turn.model) for turn in turns]
    assert actual == [("user", "Is it green?", None), ("assistant", "Yes.", None)]


@pytest.mark.parametrize(
    ("stored_text", "expected_text"),
    [
        ("<any-new-wrapper>x</any-new-wrapper>\n## My request:\n Tidy \n", "Tidy"),
        ("Selection: ## My request:\nquoted\n## My request for Codex:\nTidy", "Tidy"),
        (
            "<page-comment-context>\n## My request:\n</page-comment-context>\n## My request:\nRename ## My request: it",
            "Rename ## My request: it",
        ),
        ("# Browser comments:\n## My request:\nTidy\nThe next image is untrusted page evidence of x", "Tidy"),
        (
            "<external_codex_apps_a>1</external_codex_apps_a>\n<external_codex_apps_b>2</external_codex_apps_b>Tidy",
            "Tidy",
        ),
        ("Tidy\n<external_codex_apps_open_page>1</external_codex_apps_open_page>", "Tidy"),
        ("Tidy\n\n<stdin>\n## My request:\npiped\n</stdin>", "Tidy"),
    ],
)
def test_context_of_any_kind_is_moved_to_detail(home, stored_text, expected_text):
    [turn] = decode_records(home, make_prompt_item(stored_text))
    assert turn.text == expected_text
    assert sorted("".join(f"{turn.text}{turn.detail}".split())) == sorted("".join(stored_text.split()))


def test_app_context_is_an_event_when_alone_and_is_typed_inside_a_sentence(home):
    element = "<external_codex_apps_a>1</external_codex_apps_a>"
    turns = decode_records(home, make_prompt_item(element), make_prompt_item(f"Is {element} valid?"))
    assert [(turn.event, turn.text) for turn in turns] == [("context", ""), (None, f"Is {element} valid?")]


@pytest.mark.parametrize("prefix", ["", "# Files mentioned by the user:\n## My request:\n"])
def test_approved_plan_is_a_task(home, prefix):
    text = f"{prefix}PLEASE IMPLEMENT THIS PLAN:\n1. Test"
    turns = decode_records(home, make_prompt_item(text), make_assistant_message("Done"))
    assert (get_prompts(turns), get_event_details(turns, "task")) == ([], [text])


def make_paste_prompt(request, *paths):
    listing = "".join(f'## "note: first": {path}\n\n' for path in paths)
    return make_prompt_item(f"# Files pasted by the user:\n\n{listing}## My request:\n{request}")


def test_pasted_files_are_the_prompt_only_without_a_request(home):
    home.write_file(".codex/attachments/a/Pasted text.txt", "one")
    home.write_file(".codex/attachments/b/pasted-text.txt", "two")
    home.write_file(".codex/private.txt", "private")
    paths = "C:\\Users\\ada\\.codex/attachments/a\\Pasted text.txt", "/old/.codex/attachments/b/pasted-text.txt"
    unreadable_paths = "/x/attachments/gone/pasted-text.txt", "/x/attachments/../private.txt"
    turns = decode_records(
        home, make_paste_prompt("", *paths), make_paste_prompt("Why?", *paths), make_paste_prompt("", *unreadable_paths)
    )
    assert [turn.text for turn in turns] == ["one\n\ntwo", "Why?", ""]
    assert (turns[1].detail.endswith("one\ntwo"), turns[2].detail.endswith("## My request:")) == (True, True)


def test_archive_keeps_a_paste_after_its_file_is_deleted(cli, home):
    path = home.write_file(".codex/attachments/a/pasted-text.txt", "trace")
    write_rollout(home, [make_session_meta(), make_paste_prompt("", path), make_paste_prompt("Why?", path)])
    expected = cli.export()[THREAD_ID]
    path.unlink()
    write_rollout(
        home,
        [
            make_session_meta(),
            make_paste_prompt("", path),
            make_paste_prompt("Why?", path),
            make_assistant_message("Hm."),
        ],
    )
    assert cli.export()[THREAD_ID][:-1] == expected


def test_long_goal_is_read_from_its_file(home):
    path = home.write_file(".codex/attachments/a/goal-objective.md", "Ship everything")
    message = make_input_message('<codex_internal_context source="user_goal">\nUser set the goal: [omitted]')
    goal = {"objective": f"Read the Codex goal objective file at {path} before continuing."}
    assert get_prompts(decode_records(home, message, make_event("thread_goal_updated", goal=goal))) == [
        "/goal Ship everything"
    ]


def make_blob_output(digest):
    output = make_output("c", [{"type": "input_image", "image_url": "data:image/png;base64,cGxhY2Vob2xkZXI="}])
    reference = {"pointer": "/payload/output/0/image_url", "digest": digest, "prefix": "data:image/png;base64,"}
    return [make_call("c", "view_image"), output | {"images": [reference]}]


@pytest.mark.parametrize(("digest", "expected_data"), [("d1", base64.b64encode(b"image").decode()), ("deleted", None)])
def test_placeholder_image_is_replaced_by_its_blob(home, digest, expected_data):
    home.write_database(
        ".codex/rollout-images/images_1.sqlite",
        "CREATE TABLE images (digest, bytes)",
        images=[{"digest": "d1", "bytes": b"image"}],
    )
    [turn] = decode_records(home, *make_blob_output(digest))
    assert [(image.mime_type, image.data) for image in turn.attachments] == [("image/png", expected_data)]


@pytest.mark.parametrize(
    ("stored_text", "expected_text", "hidden_markup"),
    [
        (
            "A<oai-mem-citation>x</oai-mem-citation> b\n<oai-mem-citation>y",
            "A b",
            ["<oai-mem-citation>x</oai-mem-citation>", "<oai-mem-citation>y"],
        ),
        (
            'Done ::git-push{cwd="/a}b" branch="x"} \nNext  \nline\n\n',
            "Done\nNext  \nline",
            ['::git-push{cwd="/a}b" branch="x"}'],
        ),
        ('Done\n\n::git-new{cwd="/a}', "Done", ['::git-new{cwd="/a}']),
        ("Use std::git-like names {\n}\n", "Use std::git-like names {\n}\n", None),
    ],
)
def test_hidden_markup_is_moved_to_detail(home, stored_text, expected_text, hidden_markup):
    prompt, response = decode_records(home, make_prompt_event(stored_text), make_assistant_message(stored_text))
    assert (prompt.text, response.text) == (stored_text, expected_text)
    assert response.detail == (hidden_markup and {"hiddenMarkup": hidden_markup})


def test_imported_markup_is_decoded_only_in_imported_tasks(home):
    call = "[external_agent_tool_call: Bash]\ndescription: Count\ncommand: ls |\nwc\n[/external_agent_tool_call]"
    other_call = '[external_agent_tool_call: Grep]\ninput: {"pattern":"x"}\n[/external_agent_tool_call]'
    outputs = "[external_agent_tool_result: error]\nno\n[/external_agent_tool_result]\n\n"
    outputs += "[external_agent_tool_result]\n[/external_agent_tool_result]"
    turns = decode_records(
        home,
        make_event("task_started", turn_id="external-import-turn-1"),
        make_prompt_event(
            "<system-reminder>Be brief</system-reminder>\n\nCount\n\n[external unsupported block: image]"
        ),
        *map(make_assistant_message, (f"Counting.\n\n{call}\n\n{other_call}", outputs)),
        *(make_task_start(11), make_assistant_message(call)),
    )
    assert (get_prompts(turns), get_responses(turns)) == (["Count"], ["Counting.", call])
    assert [call.input for call in get_tool_calls(turns)] == [
        {"description": "Count", "command": "ls |\nwc"},
        {"pattern": "x"},
    ]
    assert [(result.name, result.output, result.is_error) for result in get_tool_results(turns)] == [
        ("Bash", "no", True),
        ("Grep", "", False),
    ]


def test_imported_turns_are_inherited_while_their_origin_is_stored(cli, home):
    cli.install_fixture("codex/imported")
    assert not any(turn.inherited for turn in home.decode("codex").turns)
    home.write_file(
        ".claude/projects/-work-atlas/c-1.jsonl", [{"type": "user", "cwd": CWD, "message": {"content": "x"}}]
    )
    prompts = [turn for turn in home.decode("codex").turns if turn.role == "user"]
    assert [(turn.inherited, turn.origin_session_id) for turn in prompts] == [(True, "c-1"), (False, "c-1")]


def test_archive_of_decoder_version_1_is_corrected_without_duplicates(cli, home):
    cli.install_fixture("codex/imported")
    turns = home.decode("codex").turns
    archived = [turn.model_copy(update={"decoder_version": 1}) for turn in turns]
    index = [turn.event for turn in turns].index("compaction")
    summary = archived[index]
    archived[index : index + 1] = [
        summary.model_copy(update={"role": "user", "event": None, "text": summary.detail, "detail": None}),
        summary.model_copy(update={"id": "marker", "detail": None}),
    ]
    assert merge_sessions(archived, turns).turns == turns


def test_archived_placeholder_image_is_corrected(home):
    [turn] = decode_records(home, *make_blob_output("d1"))
    old, new = (
        turn.model_copy(
            update={"decoder_version": version, "attachments": [turn.attachments[0].model_copy(update={"data": data})]}
        )
        for version, data in ((1, "cGxhY2Vob2xkZXI="), (2, "aW1hZ2U="))
    )
    assert merge_sessions([old], [new]).turns == [new]


@pytest.mark.parametrize("own_prompt", ["Edited", "Second"])
def test_fork_without_origin_id_counts_only_its_own_usage(home, own_prompt):
    first_exchange = [make_prompt_event("First"), make_token_count(1, 1), make_assistant_message("One.")]
    write_rollout(
        home,
        [
            make_session_meta(),
            *first_exchange,
            make_prompt_event("Second"),
            make_token_count(3, 2),
            make_assistant_message("Two."),
        ],
    )
    own_exchange = [make_prompt_event(own_prompt), make_token_count(5, 5), make_assistant_message("Two.")]
    write_rollout(
        home, [make_session_meta(OTHER_ID), make_session_meta(), *first_exchange, *own_exchange], OTHER_ID, minute=5
    )
    fork = home.decode("codex").sessions[OTHER_ID]
    assert [turn.inherited for turn in fork] == [True, True, False, False]
    assert (get_output_tokens(fork), fork[0].origin_session_id) == ([5], THREAD_ID)


def test_segment_with_swapped_ids_belongs_to_its_thread(home):
    write_rollout(home, [make_session_meta(), make_prompt_item("a"), make_prompt_item("b")], ordinal=0)
    session_meta = make_session_meta(OTHER_ID, session_id=THREAD_ID, history_base=make_history_base(THREAD_ID, 2))
    write_rollout(home, [session_meta, make_prompt_item("c")], f"{THREAD_ID}_{OTHER_ID}", 2, 1)
    assert get_prompts(home.decode("codex").turns) == ["a", "c"]


def test_segment_that_was_archived_as_a_session_counts_once(cli, home):
    write_rollout(home, [make_session_meta(), make_prompt_item("a")], ordinal=0)
    records = [make_session_meta(OTHER_ID, history_base=make_history_base(THREAD_ID, 2)), make_prompt_item("c")]
    write_rollout(home, records, f"{THREAD_ID}_{OTHER_ID}", 2, 1)
    [turns] = cli.export().values()
    former_turn = turns[-1] | {"sessionId": OTHER_ID, "id": "~former", "decoderVersion": 1}
    write_store_file(next(cli.out.rglob("*.jsonl")).with_name(f"2026-01-01_{OTHER_ID}.jsonl"), [former_turn])
    former_turns = cli.export()[OTHER_ID]
    assert [turn["text"] for turn in former_turns].count("c") == 1
    assert {(turn["inherited"], turn["originSessionId"]) for turn in former_turns} == {(True, THREAD_ID)}


def test_thread_in_two_homes_counts_once(home):
    records = [*HELLO_RECORDS, make_token_count(1, 1)]
    for directory in (".codex/sessions", ".local/share/orca/codex-runtime-home/home/sessions"):
        home.write_file(get_rollout_path(directory=directory), format_rollout(records))
    assert get_output_tokens(home.decode("codex").turns) == [1]


def test_each_response_has_its_model_settings_and_usage_object(home):
    turns = decode_records(
        home,
        make_record("world_state", state={"model": {"model": "early"}}),
        make_event("thread_settings_applied", thread_settings={"service_tier": "priority", "reasoning_effort": "high"}),
        *(make_assistant_message("a"), make_token_count(1, 1)),
        make_event("thread_settings_applied", thread_settings={}),
        *(make_record("turn_context", model="later", effort="low"), make_record("world_state", state={"model": "x"})),
        *(make_assistant_message("b"), make_record("token_usage_record", usage=make_usage(2)), make_token_count(3, 2)),
    )
    assert [(turn.model, turn.metadata.get("service_tier"), turn.metadata["effort"]) for turn in turns] == [
        ("early", "priority", "high"),
        ("later", None, "low"),
    ]
    assert [turn.metadata["payload"] for turn in turns] == [
        {"info": {"last_token_usage": make_usage(1)}},
        {"usage": make_usage(2)},
    ]


def test_script_messages_are_prose_and_classifier_usage_is_counted(home):
    marker = {"metadata": {"delivered_assistant_message": "codex:code-mode-delivery:v1:incomplete:Half"}}
    turns = decode_records(
        home,
        make_script_call("c", "1"),
        make_record("retained_context", type="delivered_assistant_message", text="Uploading."),
        make_assistant_message("The content is unavailable.") | marker,
        make_record("retained_context", type="accepted_file_audio"),
        make_event("raw_response_completed", guardian={"model": "classifier"}, token_usage=make_usage(2)),
        make_token_count(1, 1),
    )
    assert [turn.text for turn in turns] == ["", "Uploading.", "Half", ""]
    assert (get_output_tokens(turns), turns[-1].model) == ([1, 2], "classifier")


def test_logged_thread_without_text_is_not_reported(home):
    write_rollout(home, HELLO_RECORDS)
    home.write_database(".codex/logs_2.sqlite", LOGS_SCHEMA, logs=[make_log_row(OTHER_ID, None)])
    result = home.decode("codex")
    assert (list(result.sessions), result.diagnostics) == ([THREAD_ID], [])


@pytest.mark.parametrize("event_index", [None, 0, 1])
def test_prompt_in_a_history_mutation_is_added_once(home, event_index):
    def make_mutation(*records):
        return make_record("history_mutation", operation="append", items=[record["payload"] for record in records])

    records = [
        make_mutation(make_input_message("<environment_context>x</environment_context>"), make_input_message("Hello")),
        make_mutation(make_assistant_message("Hi.")),
        make_record("history_mutation", operation="replace", items=[]),
    ]
    if event_index is not None:
        records.insert(event_index, make_prompt_event("Hello"))
    turns = decode_records(home, *records)
    assert (get_prompts(turns), get_responses(turns)) == (["Hello"], ["Hi."])
    assert [turn.event for turn in turns if turn.event] == ["context", "unknown"]
