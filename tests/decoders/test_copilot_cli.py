import json
from itertools import count

import pytest

from ai_history.model.turn import Attachment
from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

ID, FORK = (f"0a1b2c3d-0000-4000-8000-00000000000{number}" for number in (1, 2))
SESSION_DIRECTORY = f".copilot/session-state/{ID}"
NUMBERS = count()


def make_event(kind, agent=None, **data):
    return {
        "type": kind,
        "data": data,
        "id": f"e{next(NUMBERS)}",
        "timestamp": "2026-08-04T09:00:00Z",
        "agentId": agent,
    }


def make_prompt(text, agent=None, **fields):
    return make_event("user.message", agent, content=text, **fields)


def make_response(text, agent=None, **fields):
    return make_event("assistant.message", agent, content=text, model="gpt-5", **fields)


def make_shutdown(requests, tokens):
    metrics = {"requests": {"count": requests}, "usage": {"inputTokens": tokens, "outputTokens": 5 * requests}}
    return make_event("session.shutdown", modelMetrics={"gpt-5": metrics})


def decode_events(home, *log):
    home.write_file(f"{SESSION_DIRECTORY}/events.jsonl", list(log))
    return home.decode("copilot_cli").sessions[ID]


def export_events(cli, home, *log):
    home.write_file(f"{SESSION_DIRECTORY}/events.jsonl", list(log))
    return export_turns(cli)[ID]


def sum_usage(turns, key):
    return sum(getattr(turn.usage, key) or 0 for turn in turns if turn.usage)


@pytest.mark.parametrize(("variable", "root"), [("COPILOT_HOME", "moved"), ("XDG_STATE_HOME", "moved/.copilot")])
def test_environment_variables_locate_the_store(home, monkeypatch, variable, root):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    home.write_file(f"{root}/session-state/{ID}/events.jsonl", [make_prompt("hi")])
    assert list(home.decode("copilot_cli").sessions) == [ID]


@pytest.mark.parametrize("depth", range(4))
def test_root_can_be_the_log_or_an_ancestor_directory(home, depth):
    path = home.write_file(f"copy/session-state/{ID}/events.jsonl", [make_prompt("hi")])
    assert list(home.decode("copilot_cli", roots=[[path, *path.parents][depth]]).sessions) == [ID]


def test_session_directory_supersedes_flat_log_and_hidden_directories_are_skipped(home):
    home.write_file(f"{SESSION_DIRECTORY}.jsonl", [make_prompt("flat")])
    home.write_file(".copilot/session-state/.staging/events.jsonl", [make_prompt("hidden")])
    decode_events(home, make_prompt("hi"))
    assert [get_prompts(turns) for turns in home.decode("copilot_cli").sessions.values()] == [["hi"]]


@pytest.mark.parametrize(
    ("name", "title"),
    [("|-\n  hi\n  cwd: /no", None), ("'It''s: late'", "It's: late"), ('"a\\u00e9"', "aé"), (">-\n  a\n  b", "a b")],
)
def test_workspace_file(home, name, title):
    home.write_file(f"{SESSION_DIRECTORY}/workspace.yaml", f"cwd: C:\\app\r\nname: {name}\nbranch: main\n")
    [turn] = decode_events(home, make_prompt("hi\ncwd: /no"))
    assert (turn.cwd, turn.title, turn.git_branch) == ("C:\\app", title, "main")


def test_corrupt_lines_are_recovered(home):
    lines = [
        json.dumps(make_prompt(text), ensure_ascii=False)
        for text in ("a\u2028b", "cut", "glued", "raw\n\n1\nline", "end")
    ]
    log = f"{lines[0]}\n{lines[1][:40]}{lines[2]}\n" + lines[3].replace("\\n", "\n") + f"\n{lines[4]}\n\0\0\0"
    home.write_file(f"{SESSION_DIRECTORY}/events.jsonl", log)
    turns = home.decode("copilot_cli").sessions[ID]
    assert get_prompts(turns) == ["a\u2028b", "glued", "raw\n\n1\nline", "end"]
    assert get_event_details(turns, "unknown") == [lines[1][:40]]


def test_injected_messages_are_not_prompts(home):
    wrapped = "<agent_instructions>a</agent_instructions>\nold\n\n"
    wrapped += "<current_datetime>b</current_datetime>\n<reminder>c</reminder>"
    injected = (
        make_prompt("a", source="skill-pdf"),
        make_prompt("b", isAutopilotContinuation=True),
        make_prompt("<skill-context>c"),
    )
    turns = decode_events(home, make_prompt(wrapped), *injected, make_prompt("wait", delivery="steering"))
    assert (get_prompts(turns), get_event_details(turns, "context")) == (
        ["old", "wait"],
        ["a", "b", "<skill-context>c"],
    )


def test_attachments(home):
    attached = [
        {"type": "file", "path": "/a.png", "assetId": "x"},
        {"type": "selection", "filePath": "/b.py", "text": "y"},
    ]
    asset = make_event("session.binary_asset", assetId="x", mimeType="image/png", data="AAAA")
    [turn] = decode_events(home, asset, make_prompt("see", attachments=attached))
    assert turn.attachments == [Attachment(name=None, mime_type="image/png", data="AAAA")]
    assert (turn.context_files, turn.detail["attachments"]) == (["/a.png", "/b.py"], attached[1:])


@pytest.mark.parametrize("order", [1, -1])
def test_reasoning_is_not_duplicated(home, order):
    [turn] = decode_events(
        home, *[make_event("assistant.reasoning", content="Hm"), make_response("Hi", reasoningText="Hm")][::order]
    )
    assert (turn.reasoning, turn.text) == ("Hm", "Hi")


def test_shell_escape_is_a_command_event(home):
    escape = make_event("tool.user_requested", toolCallId="c", toolName="local_shell", arguments={"command": "ls"})
    done = make_event("tool.execution_complete", toolCallId="c", isUserRequested=True, result={"content": "a.py"})
    turns = decode_events(home, make_prompt("hi"), escape, done)
    assert (get_tool_calls(turns), get_tool_results(turns), get_event_details(turns, "command")[0]["text"]) == (
        [],
        [],
        "!ls\na.py",
    )


def test_view_modifies_no_file_and_failed_command_is_an_error(home):
    view = {"toolCallId": "a", "name": "str_replace_editor", "arguments": {"command": "view", "path": "/a.py"}}
    [turn] = decode_events(
        home,
        make_response("", toolRequests=[view, {"toolCallId": "b", "name": "bash", "arguments": "false"}]),
        make_event(
            "tool.execution_complete", toolCallId="a", result={"content": "x", "detailedContent": "\ndiff --git"}
        ),
        make_event(
            "tool.execution_complete", toolCallId="b", success=True, result={"content": "<exited with exit code 2>"}
        ),
    )
    assert turn.files_touched == []
    assert [(result.is_error, result.details) for result in turn.tool_results] == [
        (False, None),
        (True, {"exitCode": 2}),
    ]


def test_interleaved_children_of_both_generations(home):
    decode_events(
        home,
        make_prompt("hi"),
        make_prompt("task", "subagent"),
        make_response("A", parentToolCallId="c"),
        make_response("B", "subagent"),
        make_response("C"),
    )
    actual = {
        session_id: (get_prompts(turns), get_responses(turns))
        for session_id, turns in home.decode("copilot_cli").sessions.items()
    }
    assert actual == {ID: (["hi"], ["C"]), "subagent": ([], ["B"]), f"{ID}-c": ([], ["A"])}


def test_fork_inherits_turns_and_subagents(home):
    shared = [
        make_prompt("hi"),
        make_response("Hello", outputTokens=5),
        make_response("Found", "subagent", outputTokens=5),
    ]
    note = make_event("session.info", infoType="fork", message=f'Forked from "a" ({ID}) as "b" ({FORK}).')
    home.write_file(f".copilot/session-state/{FORK}/events.jsonl", [*shared, note, make_prompt("more")])
    decode_events(
        home, *shared, make_event("session.info", infoType="fork", message=f'Forked this session into "b" ({FORK}).')
    )
    sessions = home.decode("copilot_cli").sessions
    assert {session_id: sum_usage(turns, "output") for session_id, turns in sessions.items()} == {
        ID: 5,
        "subagent": 5,
        FORK: 0,
        f"{FORK}-subagent": 0,
    }
    assert (sessions[ID][0].origin_session_id, sessions[FORK][0].origin_session_id) == (None, ID)
    assert not sessions[FORK][-1].inherited


def test_rewind_removes_nothing_from_the_archive(cli, home):
    first = make_prompt("one")
    export_events(cli, home, first, make_prompt("two"))
    assert get_prompts(
        export_events(cli, home, first, make_event("session.info", infoType="rewind", message="Rewound"))
    ) == [
        "one",
        "two",
    ]


def test_usage_records_are_not_added_to_the_totals(home):
    first, aborted = (
        make_event("session.usage_record", usage={"inputTokens": 100, "cacheReadTokens": 40}) for _ in "12"
    )
    assert sum_usage(decode_events(home, first, make_response("Hi"), aborted, make_shutdown(2, 200)), "input") == 120


@pytest.mark.parametrize("last", [(2, 250), (1, 150)])
def test_cumulative_and_per_run_totals_are_counted_once(home, last):
    turns = decode_events(
        home,
        make_response("A", outputTokens=5),
        make_shutdown(1, 100),
        make_response("B", outputTokens=5),
        make_shutdown(*last),
    )
    assert (sum_usage(turns, "input"), sum_usage(turns, "output")) == (250, 10)


def test_imported_document_does_not_duplicate_archived_turns(cli, home):
    document = {"timeline": [{"id": "t", "timestamp": "2026-08-01T09:00:00Z", "type": "user", "text": "old"}]}
    path = home.write_file(f".copilot/history-session-state/session_{ID}_1.json", document)
    export_turns(cli)
    path.unlink()
    assert get_prompts(
        export_events(cli, home, make_event("session.import_legacy", legacySession=document), make_prompt("new"))
    ) == [
        "old",
        "new",
    ]


def test_export_between_usage_record_and_message_counts_usage_once(cli, home):
    log = make_prompt("Hi"), make_event("session.usage_record", usage={"inputTokens": 90, "outputTokens": 7})
    export_events(cli, home, *log)
    turns = export_events(cli, home, *log, make_response("Hello"))
    assert (get_responses(turns), sum_usage(turns, "input"), sum_usage(turns, "output")) == (["Hello"], 90, 7)


def test_compaction_usage_is_added_to_shutdown_totals(home):
    usage = {"inputTokens": 400, "cacheReadTokens": 100, "outputTokens": 30}
    compaction = make_event("session.compaction_complete", summaryContent="So far", compactionTokensUsed=usage)
    turns = decode_events(home, make_prompt("Hi"), make_response("Hello"), compaction, make_shutdown(1, 50))
    assert [sum_usage(turns, key) for key in ("input", "cache_read", "output")] == [350, 100, 35]


def write_rotated_logs(home):
    def make_link(number):
        return make_event("session.journal_link", previousFile=f"events.{number}.jsonl")

    first, second = make_prompt("One"), make_prompt("Two")
    home.write_file(f"{SESSION_DIRECTORY}/events.9.jsonl", [first, make_response("1")])
    home.write_file(
        f"{SESSION_DIRECTORY}/events.10.jsonl",
        [make_link(9), {**first, "checkpoint": True}, second, make_response("2")],
    )
    home.write_file(
        f"{SESSION_DIRECTORY}/events.jsonl", [make_link(10), {**second, "checkpoint": True}, make_prompt("Three")]
    )
    return home.path / SESSION_DIRECTORY


@pytest.mark.parametrize("root", [None, ".", "events.jsonl"])
def test_rotated_log_is_read_without_duplicates(home, root):
    directory = write_rotated_logs(home)
    [turns] = home.decode("copilot_cli", roots=[directory / root] if root else []).sessions.values()
    assert [turn.text for turn in turns] == ["One", "1", "Two", "2", "Three"]


def test_checkpoint_replaces_a_missing_rotated_file(home):
    (write_rotated_logs(home) / "events.9.jsonl").unlink()
    result = home.decode("copilot_cli")
    assert get_prompts(result.turns) == ["One", "Two", "Three"]
    assert [diagnostic.path for diagnostic in result.diagnostics] == [
        str(home.path / SESSION_DIRECTORY / "events.10.jsonl")
    ]


def test_chunked_response_is_counted_once(home):
    usage = make_event("session.usage_record", usage={"outputTokens": 7})
    turns = decode_events(
        home,
        make_prompt("Hi"),
        usage,
        make_response("A", chunkIndex=0),
        make_response("B", chunkIndex=1, outputTokens=7),
    )
    assert [turn.usage.output for turn in turns if turn.usage] == [7]


@pytest.mark.parametrize(
    "kind",
    ["instruction.update", "human_response.recorded", "mcp.oauth_recovery_completed", "assistant.fusion_phase_failed"],
)
def test_other_cli_events_are_context(home, kind):
    assert get_event_details(decode_events(home, make_prompt("Hi"), make_event(kind, content="x")), "context") == [
        {"text": "x", "type": kind}
    ]


def write_usage_rows(home, *input_counts, session_id=ID, model="gpt-5"):
    columns = "session_id, model, input_tokens, output_tokens, cache_read_tokens"
    row = {"session_id": session_id, "model": model, "output_tokens": 5, "cache_read_tokens": None}
    home.write_database(
        ".copilot/session-store.db",
        f"CREATE TABLE IF NOT EXISTS assistant_usage_events ({columns})",
        assistant_usage_events=[row | {"input_tokens": count} for count in input_counts],
    )


@pytest.mark.parametrize(
    ("input_counts", "events", "expected"),
    [
        ((100, 150), [], (250, 10)),
        ((100, 150), [make_shutdown(2, 250)], (250, 10)),
        ((100,), [make_shutdown(2, 250)], (250, 10)),
        ((100, 150, 50), [make_shutdown(2, 250), make_response("C")], (300, 15)),
    ],
)
def test_database_rows_and_logged_usage_count_each_request_once(home, input_counts, events, expected):
    write_usage_rows(home, *input_counts)
    turns = decode_events(home, make_response("A", outputTokens=5), make_response("B"), *events)
    assert (sum_usage(turns, "input"), sum_usage(turns, "output")) == expected


def test_database_rows_add_nothing_to_usage_records(home):
    write_usage_rows(home, 100)
    record = make_event("session.usage_record", usage={"inputTokens": 100, "outputTokens": 5})
    [turn] = decode_events(home, record, make_response("A"))
    assert (turn.usage.input, turn.metadata["data"]["usage"]) == (100, record["data"]["usage"])


def test_database_usage_grows_and_is_not_duplicated_by_a_later_shutdown(cli, home):
    log = make_prompt("Hi"), make_response("A")
    write_usage_rows(home, 100)
    export_events(cli, home, *log)
    write_usage_rows(home, 150)
    assert sum_usage(export_turns(cli)[ID], "input") == 250
    assert sum_usage(export_events(cli, home, *log, make_shutdown(2, 250)), "input") == 250


def test_pasted_files_and_output_are_read_only_from_the_session_directory(home):
    home.write_file(f"{SESSION_DIRECTORY}/files/paste-1.txt", "PNG")
    home.write_file(f"{SESSION_DIRECTORY}/files/output.txt", "All rows")
    outside_path = home.write_file("output.txt", "Private")
    log = [make_prompt(f'<pasted_content file="/old/{ID}/files/paste-1.txt" />'), make_response("A")]
    for path in (f"/old/{ID}/files/output.txt", outside_path):
        result = {"content": f"Output too large to read at once. Saved to: {path}\nPreview"}
        log.append(make_event("tool.execution_complete", toolCallId=str(path), result=result))
    turns = decode_events(home, *log)
    inside, outside = get_tool_results(turns)
    assert (turns[0].attachments[0].data, inside.output, outside.details) == ("UE5H", "All rows", {"pruned": True})


def test_version_and_commit_apply_to_subagents_too(home):
    start = make_event("session.start", copilotVersion="1.0.9", context={"cwd": "/app", "headCommit": "abc123"})
    decode_events(home, start, make_prompt("Hi"), make_response("A", "subagent"))
    sessions = home.decode("copilot_cli").sessions.values()
    assert [(turns[0].agent_version, turns[0].git_commit) for turns in sessions] == [("1.0.9", "abc123")] * 2
