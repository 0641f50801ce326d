from hashlib import sha256

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

ID = "0a1b2c3d-0000-4000-8000-000000000001"
PROJECT = "projects/-work-app"


def make_record(uuid, parent, kind, *parts, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    envelope = {"uuid": uuid, "parentUuid": parent, "sessionId": ID, "timestamp": "2026-08-04T09:00:00.000Z"}
    return {**envelope, "type": kind, "cwd": "/work/app", "message": {"parts": parts}, **fields}


def make_system_record(uuid, parent, subtype, **payload):
    return make_record(uuid, parent, "system", subtype=subtype, systemPayload=payload)


def decode_records(home, *records):
    home.write_file(f".qwen/{PROJECT}/chats/{ID}.jsonl", list(records))
    return home.decode("qwen").sessions[ID]


def export_records(cli, home, *records):
    home.write_file(f".qwen/{PROJECT}/chats/{ID}.jsonl", list(records))
    return export_turns(cli)[ID]


@pytest.mark.parametrize("variable", ["QWEN_RUNTIME_DIR", "QWEN_HOME"])
@pytest.mark.parametrize("directory", ["chats", "chats/archive"])
def test_environment_variables_and_archive_directory(home, monkeypatch, variable, directory):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    home.write_file(f"moved/{PROJECT}/{directory}/{ID}.jsonl", [make_record("a", None, "user", "hi")])
    home.write_file(f"moved/{PROJECT}/{directory}/{ID}.ledger.jsonl", [make_record("a", None, "user", "no")])
    assert [get_prompts(turns) for turns in home.decode("qwen").sessions.values()] == [["hi"]]


@pytest.mark.parametrize("directory", ["~/moved", "{home}/moved", "home/moved"])
def test_settings_relocate_sessions(home, directory):
    home.write_file(".qwen/settings.json", {"advanced": {"runtimeOutputDir": directory.format(home=home.path)}})
    home.write_file(f"moved/{PROJECT}/chats/{ID}.jsonl", [make_record("a", None, "user", "hi")])
    assert list(home.decode("qwen", known_directories=[home.path.parent]).sessions) == [ID]


@pytest.mark.parametrize("ancestor_index", range(5))
def test_root_accepts_file_or_any_ancestor_directory(home, ancestor_index):
    path = home.write_file(f"copy/{PROJECT}/chats/{ID}.jsonl", [make_record("a", None, "user", "hi")])
    assert list(home.decode("qwen", roots=[[path, *path.parents][ancestor_index]]).sessions) == [ID]


@pytest.mark.parametrize("parent", ["missing", "b", "c", None])
def test_missing_or_cyclic_parent_loses_no_turns(home, parent):
    records = (
        make_record("a", None, "user", "one"),
        make_record("b", parent, "user", "two"),
        make_record("c", "b", "user", "three"),
    )
    assert get_prompts(decode_records(home, *records)) == ["one", "two", "three"]


@pytest.mark.parametrize(("parent", "expected_prompts"), [("a", ["one", "new"]), (None, ["new"])])
def test_rewound_turns_are_inactive(home, parent, expected_prompts):
    records = make_record("a", None, "user", "one"), make_record("b", "a", "user", "two")
    title = make_system_record("t", "a", "custom_title", customTitle="Named")
    turns = decode_records(
        home, *records, make_system_record("r", parent, "rewind"), make_record("c", "r", "user", "new"), title
    )
    assert (get_prompts(turns), len(turns), turns[0].title) == (expected_prompts, 3, "Named")


def test_fragments_are_one_response(home):
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3, "totalTokenCount": 14}
    [turn] = decode_records(
        home,
        make_record("a", None, "assistant", "Hel"),
        make_record("a", None, "assistant", "lo", usageMetadata=usage),
    )
    assert (turn.text, turn.usage.output) == ("Hello", 5)


def test_forked_turns_are_inherited_without_usage(home):
    copied = make_record(
        "a", None, "assistant", "Hi", usageMetadata={"promptTokenCount": 9}, forkedFrom={"sessionId": "old"}
    )
    first, second = decode_records(home, copied, make_record("b", "a", "user", "go on"))
    assert (first.inherited, first.usage, second.inherited, second.origin_session_id) == (
        True,
        None,
        False,
        "old",
    )


def test_typed_text_is_separated_from_injected_text(home):
    turns = decode_records(
        home,
        make_system_record("a", None, "slash_command", phase="invocation", rawCommand="/audit", sentToModel=True),
        make_record("b", "a", "user", "A template"),
        make_system_record("c", "b", "slash_command", phase="invocation", rawCommand="/stats", sentToModel=False),
        make_record("d", "c", "user", "<system-reminder>x</system-reminder>", "plain"),
        make_record(
            "e", "d", "user", "[queued] stop", subtype="mid_turn_user_message", systemPayload={"displayText": "stop"}
        ),
        make_record("f", "e", "user", "tick", subtype="cron"),
        make_record("g", "f", "user", "done", provenance="system"),
    )
    assert get_prompts(turns) == ["/audit", "plain", "stop"]
    assert (get_event_details(turns, "command"), get_event_details(turns, "notice")) == (["/stats"], ["tick", "done"])


def test_external_output_of_failed_command_is_read(home):
    home.write_file(".qwen/tmp/h/shell_1.output", "whole")
    notice = "Tool output was too large.\nThe full output has been saved to: /elsewhere/.qwen/tmp/h/shell_1.output\n"
    tool_calls = {"id": "c", "name": "run_shell_command"}
    outcome = {"status": "error", "resultDisplay": {"type": "shell_result", "exitCode": 3, "output": "cut"}}
    answer = {"functionResponse": {**tool_calls, "response": {"error": notice}}}
    turns = decode_records(
        home,
        make_record("a", None, "assistant", {"functionCall": tool_calls}),
        make_record("b", "a", "tool_result", answer, toolCallResult=outcome),
    )
    [result] = get_tool_results(turns)
    assert (result.output, result.is_error, result.details["exitCode"]) == ("whole", True, 3)


def test_child_ids_are_unique_and_step_is_one_turn(home):
    for parent in ("p1", "p2"):
        prose = make_record("a", None, "assistant", "Looking", sessionId=parent, usageMetadata={})
        tool_calls = make_record("b", "a", "assistant", {"functionCall": {"id": "c", "name": "glob"}})
        home.write_file(f".qwen/{PROJECT}/subagents/{parent}/agent-x.jsonl", [prose, tool_calls])
    actual = {
        session_id: (len(turns), get_responses(turns), len(get_tool_calls(turns)))
        for session_id, turns in home.decode("qwen").sessions.items()
    }
    assert actual == dict.fromkeys(("p1-x", "p2-x"), (1, ["Looking"], 1))


def test_legacy_layout_takes_cwd_from_newer_sessions(home):
    log = [{"sessionId": session_id, "message": "logged"} for session_id in (ID, "old")]
    home.write_file(f".qwen/tmp/{sha256(b'/work/app').hexdigest()}/logs.json", log)
    assert get_prompts(decode_records(home, make_record("a", None, "user", "hi"))) == ["hi"]
    assert home.decode("qwen").sessions["old"][0].cwd == "/work/app"


def test_telemetry_counts_as_usage_only_if_no_response_repeats_it(home):
    counts = {"input_token_count": 80, "output_token_count": 9, "total_token_count": 89}
    response = {"event.name": "qwen-code.api_response", "model": "qwen3-max", **counts}
    turns = decode_records(
        home,
        make_record("a", None, "user", "hi"),
        make_system_record("b", "a", "ui_telemetry", uiEvent={**response, "prompt_id": f"{ID}########1"}),
        make_system_record("c", "b", "ui_telemetry", uiEvent={**response, "prompt_id": "compress-17"}),
        make_system_record("d", "c", "ui_telemetry", uiEvent={**response, "prompt_id": "side-query:title"}),
    )
    usage = [(turn.model, turn.usage.input, turn.usage.output) for turn in turns if turn.usage]
    assert usage == [("qwen3-max", 80, 9)] * 2


@pytest.mark.parametrize(
    ("opening", "name"),
    [
        ("Tool output was too large and has been truncated.\nThe full output has been saved to", "grep_0f.output"),
        ("<persisted-output>\nOutput too large (90 KB). Full output saved to", "tool-results/k.txt"),
        ("Tool output truncated. Persisted tool-output artifact", "tool-results/k.txt"),
    ],
)
def test_external_output_is_added_on_reexport(cli, home, opening, name):
    output_file = f".qwen/tmp/{sha256(b'/work/app').hexdigest()}/{name}"
    notice = f"{opening}: /old/{output_file}\n\nevery"
    call = {"functionCall": {"id": "k", "name": "grep", "args": {}}}
    answer = {"functionResponse": {"id": "k", "name": "grep", "response": {"output": notice}}}
    export_records(cli, home, make_record("a", None, "assistant", call), make_record("b", "a", "tool_result", answer))
    home.write_file(output_file, "every match")
    assert [result.output for result in get_tool_results(export_turns(cli)[ID])] == ["every match"]


def test_messages_from_mods_and_other_agents_are_not_prompts(home):
    mention = {"subtype": "agent_mention", "systemPayload": {"displayText": "@ada look"}}
    turns = decode_records(
        home,
        make_record("a", None, "user", "<mention>@ada look</mention>", provenance="real_user", **mention),
        make_record("b", "a", "user", "from ada", provenance="external_agent", **mention),
        make_record(
            "c", "b", "user", "from a mod", provenance="mod_prompt", systemPayload={"mod": "m", "asUser": True}
        ),
    )
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (["@ada look"], ["from ada", "from a mod"])


def test_message_from_another_session_is_a_task(home):
    def make_annotations(origin):
        return {"inputAnnotations": [{"type": "source", "sessionId": "p", "origin": origin}]}

    turns = decode_records(
        home,
        make_system_record("a", None, "parent_session", parentSessionId="p"),
        make_record("b", "a", "user", "Port the tests"),
        make_record("c", "b", "user", "only the fast ones"),
        make_record("d", "c", "user", "Report back", systemPayload=make_annotations("agent")),
        make_record("e", "d", "user", "thanks", systemPayload=make_annotations("user")),
    )
    assert get_prompts(turns) == ["only the fast ones", "thanks"]
    assert get_event_details(turns, "task") == ["Port the tests", "Report back"]


FILE = "\n--- Content from referenced files ---", "\nContent from a.py:\n", "pass"
REMINDER = "<system-reminder>\nA worktree is open.\n</system-reminder>\n\n"


@pytest.mark.parametrize(
    ("parts", "payload"),
    [
        ([f"{REMINDER}{REMINDER}see @a.py"], {}),
        ([f"{REMINDER}see @a.py"], {"displayText": f"{REMINDER}see @a.py"}),
        (["see @a.py", *FILE], {"displayText": "".join(("see @a.py", *FILE))}),
        (["see @a.py\n\n@attachment:///n.txt"], {"attachmentReferences": [{"attachmentId": "n.txt"}]}),
    ],
)
def test_injected_text_in_prompt_string_is_removed(home, parts, payload):
    assert get_prompts(decode_records(home, make_record("a", None, "user", *parts, systemPayload=payload))) == [
        "see @a.py"
    ]


def test_mention_keeps_typed_spelling(home):
    mentions = make_system_record("a", None, "at_command", userText="see (@a.py)", filesRead=["a.py"], status="success")
    assert get_prompts(decode_records(home, mentions, make_record("b", "a", "user", "see ( @a.py)", *FILE))) == [
        "see (@a.py)"
    ]


def test_command_without_prompt_does_not_replace_next_prompt(home):
    turns = decode_records(
        home,
        make_system_record("a", None, "slash_command", phase="invocation", rawCommand="/goal ship", sentToModel=True),
        make_record("b", "a", "user", "Work on the goal", subtype="goal_runtime"),
        make_record("c", "b", "user", "stop"),
    )
    assert (get_event_details(turns, "command"), get_prompts(turns)) == (["/goal ship"], ["stop"])


def test_snapshot_text_is_kept(home):
    snapshot = make_record("b", "a", "system", "Memories: tabs", subtype="memory_catalog_snapshot")
    [context] = get_event_details(decode_records(home, make_record("a", None, "user", "hi"), snapshot), "context")
    assert context["text"] == "Memories: tabs"


@pytest.mark.parametrize(
    ("history", "summary"),
    [(["start-up", "So far", "Got it. Thanks for the additional context!"], "So far"), (["hi", "Hello"], "")],
)
def test_summary_is_the_acknowledged_entry(home, history, summary):
    compression = make_system_record(
        "b", "a", "chat_compression", compressedHistory=[{"parts": [{"text": t}]} for t in history]
    )
    assert get_event_details(decode_records(home, make_record("a", None, "user", "hi"), compression), "compaction") == [
        {"text": summary}
    ]


@pytest.mark.parametrize(("source", "title"), [("manual", "Beside"), ("prompt", None)])
def test_title_is_read_from_sidecar_file(cli, home, source, title):
    records = make_record("a", None, "user", "hi")
    assert export_records(cli, home, records)[0].title is None
    home.write_file(f".qwen/{PROJECT}/chats/{ID}.title.json", {"version": 1, "displayName": "Beside", "source": source})
    assert export_turns(cli)[ID][0].title == title
    assert (
        export_records(cli, home, records, make_system_record("t", "a", "custom_title", customTitle="Named"))[0].title
        == "Named"
    )


def test_managed_sessions_are_reported(home):
    path = home.write_file(".qwen/managed-local/database/managed.mv.db", "H:2")
    [diagnostic] = home.decode("qwen").diagnostics
    assert (diagnostic.code, diagnostic.path) == ("unsupported-store", str(path))


def test_archived_command_is_replaced_by_its_prompt(cli, home):
    records = [
        make_record("a", None, "user", "hi", timestamp="2026-08-04T08:59:00.000Z"),
        make_system_record("b", "a", "slash_command", phase="invocation", rawCommand="/audit", sentToModel=True),
    ]
    assert get_event_details(export_records(cli, home, *records), "command") == ["/audit"]
    turns = export_records(cli, home, *records, make_record("c", "b", "user", "A template"))
    assert (get_prompts(turns), get_event_details(turns, "command")) == (["hi", "/audit"], [])
