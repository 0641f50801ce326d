import shutil
from hashlib import md5

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

CODE = ".kimi-code/sessions/wd_app_1/s1"
HASH = md5(b"/work/app").hexdigest()
CLI = f".kimi/sessions/{HASH}/s1"
SUMMARY = {"role": "user", "content": ["<system>Previous context has been compacted.</system>", "So far"]}


def make_record(kind, **fields):
    return {"type": kind, "time": 1785834000000, **fields}


def make_user_record(content, **origin):
    return make_record("context.append_message", message={"role": "user", "content": content, "origin": origin})


def make_loop_event(kind, **fields):
    return make_record("context.append_loop_event", event={"type": kind, **fields})


def make_wire_record(kind, /, **payload):
    return {"timestamp": 1785834000.5, "message": {"type": kind, "payload": payload}}


def make_turn_start(text):
    return make_wire_record("TurnBegin", user_input=text), make_wire_record("StepBegin")


def decode_code(home, *records):
    home.write_file(f"{CODE}/agents/main/wire.jsonl", list(records))
    return home.decode("kimi").sessions["s1"]


def decode_cli(home, *records):
    home.write_file(f"{CLI}/wire.jsonl", list(records))
    return home.decode("kimi").sessions["s1"]


def export_cli(cli, *records):
    cli.write_file(f"{CLI}/wire.jsonl", list(records))
    return export_turns(cli)["s1"]


def test_environment_variables(home, monkeypatch):
    monkeypatch.setenv("KIMI_CODE_HOME", str(home.path / "a"))
    monkeypatch.setenv("KIMI_SHARE_DIR", str(home.path / "b"))
    home.write_file("a/sessions/wd_app_1/s1/agents/main/wire.jsonl", [make_user_record("hi")])
    home.write_file("a/sessions/.trash/s3/agents/main/wire.jsonl", [make_user_record("hi")])
    home.write_file(f"b/sessions/{HASH}/s2/wire.jsonl", [*make_turn_start("hi")])
    assert sorted(home.decode("kimi").sessions) == ["s1", "s2"]


@pytest.mark.parametrize("level_count", range(5))
@pytest.mark.parametrize(
    ("name", "first"), [("w/s1/agents/main", make_user_record("hi")), (f"{HASH}/s1", make_turn_start("hi")[0])]
)
def test_root_accepts_file_or_any_ancestor(home, name, first, level_count):
    path = home.write_file(f"copy/sessions/{name}/wire.jsonl", [first])
    assert get_prompts(home.decode("kimi", roots=[[path, *path.parents][level_count]]).sessions["s1"]) == ["hi"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (f"{CODE}/state.json", {"workDir": "/work/app", "createdAt": "2026-08-04T09:00:00Z", "title": "New Session"}),
        (".kimi-code/session_index.jsonl", [{"sessionId": "s1", "workDir": "/work/app"}]),
        (".kimi-code/projects.json", {"projects": {"wd_app_1": {"root": "/work/app"}}}),
    ],
)
def test_working_directory_of_legacy_session(home, name, content):
    home.write_file(name, content)
    [turn] = decode_code(home, make_record("config.update", cwd="/work/later"), make_user_record("hi"))
    assert (turn.cwd, turn.title) == ("/work/app", None)


def test_injected_context_is_separated_from_typed_text(home):
    turns = decode_code(
        home,
        make_record("turn.prompt", input="hi"),
        make_user_record("hi", kind="user"),
        make_user_record("<bash-input>ls</bash-input>", kind="shell_command"),
        make_user_record("tick", kind="cron_job"),
        make_user_record(
            "A template", kind="skill_activation", trigger="user-slash", skillName="audit", skillArgs="cart"
        ),
        make_user_record("A template", kind="skill_activation", trigger="model-tool", skillName="audit"),
        make_user_record("A template", kind="plugin_command", trigger="user-slash", pluginId="git", commandName="tidy"),
        make_user_record(["A template", "with a skill"], kind="user", skillActivations=[{"skillName": "audit"}]),
    )
    assert get_prompts(turns) == ["hi", "/skill:audit cart", "/git:tidy", "with a skill"]
    assert get_event_details(turns, "command") == ["<bash-input>ls</bash-input>"]


def test_undo_applies_once_and_counts_only_active_prompts(home):
    undo = (
        make_record("agent.switched", turns=1),
        make_record("context.undo", count=1),
        make_record("context.undone", turns=1),
    )
    turns = decode_code(
        home,
        make_user_record("one"),
        make_user_record("two"),
        make_user_record("three"),
        make_user_record("x", kind="injection"),
        *undo,
        *undo,
    )
    assert (get_prompts(turns), len(turns)) == (["one"], 4)


def test_usage_counts_once_and_a_fork_inherits_it(home):
    request_usage = {"model": "k2", "usage": {"inputOther": 7, "output": 2}}
    step = (
        make_loop_event("step.begin"),
        make_record("usage.record", usageScope="turn", **request_usage),
        make_loop_event("step.end", usage=request_usage["usage"]),
    )
    home.write_file(f"{CODE}/state.json", {"forkedFrom": "s0"})
    turns = decode_code(home, make_user_record("hi"), *step, make_record("forked"), *step)
    assert [turn.usage and turn.usage.input for turn in turns] == [None, None, 7]
    assert (turns[-1].model, turns[-1].origin_session_id) == ("k2", "s0")


def test_import_mirrors_its_original_and_an_empty_one_is_skipped(home):
    home.write_file(".kimi-code/sessions/wd_app_1/ses_2/agents/main/wire.jsonl", [{"type": "metadata"}])
    home.write_file(f"{CODE}/state.json", {"custom": {"kimi_cli_session_id": "s0"}})
    old = [
        SUMMARY,
        {"role": "assistant", "toolCalls": [{"id": "c", "name": "Shell"}]},
        {"role": "tool", "toolCallId": "c", "content": "ok"},
    ]
    turns = decode_code(
        home, *({"type": "context.append_message", "message": message} for message in old), make_user_record("new")
    )
    assert [(turn.inherited, turn.origin_session_id) for turn in turns] == [
        (True, "s0"),
        (True, "s0"),
        (False, "s0"),
    ]
    assert (get_tool_results(turns)[0].name, list(home.decode("kimi").sessions)) == ("Shell", ["s1"])


def test_media_and_external_output_are_confined_to_session_directory(home):
    home.write_file(f"{CODE}/media/f_1.png", "a")
    home.write_file(f"{CODE}/agents/main/blobs/2", "b")
    home.write_file(f"{CODE}/agents/main/tasks/t/output.log", "whole")
    home.write_file(".kimi-code/config.toml", "private")
    urls = "kimi-file://f_1", "blobref:image/png;2", "blobref:image/png;../../../../../../config.toml"
    notice = "Tool output exceeded 50000 characters\noutput_path: /elsewhere/s1/agents/main/tasks/t/output.log\n"
    images = [{"type": "image_url", "imageUrl": {"url": url}} for url in urls]
    turns = decode_code(
        home,
        make_user_record(["see", *images]),
        make_loop_event("tool.result", toolCallId="c", result={"output": notice}),
    )
    assert [image.data for image in turns[0].attachments] == ["YQ==", "Yg==", None]
    assert get_tool_results(turns)[0].output == "whole"


def test_grandchild_names_its_own_parent(home):
    home.write_file(f"{CODE}/state.json", {"agents": {"agent-1": {"parentAgentId": "agent-0"}}})
    home.write_file(f"{CODE}/agents/agent-1/wire.jsonl", [make_user_record("look", kind="system_trigger")])
    assert home.decode("kimi").sessions["s1-agent-1"][0].parent_session_id == "s1-agent-0"


@pytest.mark.parametrize("system", ["local", "ssh"])
def test_cli_working_directory_is_resolved_from_hash(home, system):
    home.write_file(".kimi/kimi.json", {"work_dirs": [{"path": "/work/app", "kaos": system}]})
    home.write_file(
        f".kimi/sessions/{'' if system == 'local' else 'ssh_'}{HASH}/s1/wire.jsonl", [*make_turn_start("hi")]
    )
    assert home.decode("kimi").sessions["s1"][0].cwd == "/work/app"


def test_cli_commands_are_not_prompts_but_interrupted_prompts_are(home):
    command = (
        make_wire_record("TurnBegin", user_input="/yolo"),
        make_wire_record("ContentPart", type="text", text="Now on"),
    )
    begin_records = (make_wire_record("TurnBegin", user_input=text) for text in ("/tmp/x is full", "/init"))
    turns = decode_cli(
        home,
        *command,
        *begin_records,
        *make_turn_start("A template"),
        *make_turn_start("/skill:audit"),
        make_wire_record("SteerInput", user_input="stop"),
    )
    assert (get_prompts(turns), get_responses(turns)) == (["/tmp/x is full", "/skill:audit", "stop"], [])
    assert get_event_details(turns, "command") == ["/yolo", "/init"]


def test_cli_streamed_invalid_and_unanswered_calls(home):
    call_records = [
        make_wire_record("ToolCall", id=record_id, function={"name": "Shell", "arguments": '{"command": '})
        for record_id in "ab"
    ]
    turns = decode_cli(
        home,
        *make_turn_start("hi"),
        call_records[0],
        make_wire_record("ToolCallPart", arguments_part='"ls"}'),
        call_records[1],
    )
    assert [call.input for call in get_tool_calls(turns)] == [{"command": "ls"}, '{"command": ']


def test_cli_retry_does_not_duplicate_response(home):
    partial, whole = (make_wire_record("ContentPart", type="text", text=text) for text in ("Hel", "Hello"))
    assert get_responses(decode_cli(home, *make_turn_start("hi"), partial, make_wire_record("StepRetry"), whole)) == [
        "Hello"
    ]


def test_cli_child_without_a_directory(home):
    task = make_wire_record(
        "ToolCall", id="c", function={"name": "Task", "arguments": '{"description": "Find", "prompt": "look"}'}
    )
    reply = make_wire_record(
        "SubagentEvent",
        task_tool_call_id="c",
        event=make_wire_record("ContentPart", type="text", text="Found")["message"],
    )
    assert get_responses(decode_cli(home, *make_turn_start("hi"), task, reply)) == []
    child = home.decode("kimi").sessions["s1-c"]
    assert (child[0].title, get_event_details(child, "task"), get_responses(child)) == ("Find", ["look"], ["Found"])


def test_cli_fork_that_starts_with_a_summary(home):
    home.write_file(f"{CLI}/context.jsonl", [SUMMARY])
    assert [(turn.detail, turn.text) for turn in decode_cli(home, *make_turn_start("hi"))] == [
        ("So far", ""),
        (None, "hi"),
    ]


def test_cli_contexts_in_order_without_their_copies(home):
    one, two, three = ({"role": "user", "content": text} for text in ("one", "two", "three"))
    home.write_file(f"{CLI}/context_2.jsonl", [one, {"role": "user", "content": "<system>CHECKPOINT 1</system>"}])
    home.write_file(f"{CLI}/context_10.jsonl", [two])
    home.write_file(f"{CLI}/context.jsonl", [{"role": "_system_prompt"}, SUMMARY, two, three])
    assert get_prompts(home.decode("kimi").sessions["s1"]) == ["one", "two", "three"]


def make_context(*texts):
    return [{"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)]


def test_cli_turns_from_before_the_wire(home):
    home.write_file(f"{CLI}/context.jsonl", make_context("go", "Gone.", "go", "Again."))
    turns = decode_cli(home, *make_turn_start("go"), make_wire_record("ContentPart", type="text", text="Again."))
    assert [turn.text for turn in turns] == ["go", "Gone.", "go", "Again."]


def test_cli_an_expanded_skill_is_not_a_earlier_prompt(home):
    home.write_file(f"{CLI}/context.jsonl", make_context("Review every change.", "Fine."))
    turns = decode_cli(
        home, *make_turn_start("/skill:review"), make_wire_record("ContentPart", type="text", text="Fine.")
    )
    assert [turn.text for turn in turns] == ["/skill:review", "Fine."]


def test_cli_children_continue_in_context_files(home):
    home.write_file(f"{CLI}/context_sub_1.jsonl", make_context("Count", "Only here."))
    home.write_file(f"{CLI}/context_sub_2.jsonl", make_context("Look", "Half and whole."))
    streamed = (*make_turn_start("Look"), make_wire_record("ContentPart", type="text", text="Half"))
    decode_cli(
        home,
        *make_turn_start("hi"),
        make_wire_record("ToolCall", id="c1", function={"name": "Task", "arguments": '{"prompt": "Look"}'}),
        *(make_wire_record("SubagentEvent", task_tool_call_id="c1", event=one["message"]) for one in streamed),
    )
    actual = {record_id: get_responses(turns) for record_id, turns in home.decode("kimi").sessions.items()}
    assert actual == {"s1": [], "s1-c1": ["Half and whole."], "s1-sub-1": ["Only here."]}


def test_cli_wire_that_begins_within_a_turn(home):
    home.write_file(f"{CLI}/context.jsonl", make_context("go", "Gone."))
    turns = decode_cli(home, make_wire_record("StepBegin"), make_wire_record("ContentPart", type="text", text="Gone."))
    assert [turn.text for turn in turns] == ["go", "Gone."]


def test_cli_streaming_call_is_not_duplicated(home, cli):
    begin_records = (
        *make_turn_start("go"),
        make_wire_record("ToolCall", id="c1", function={"name": "Shell", "arguments": '{"command": "l'}),
    )
    export_cli(cli, *begin_records)
    [call] = get_tool_calls(export_cli(cli, *begin_records, make_wire_record("ToolCallPart", arguments_part='s"}')))
    assert call.input == {"command": "ls"}


def make_part(text, source=None):
    return {"type": "text", "text": text, **({"meta": {"source": source}} if source else {})}


def test_what_hooks_and_skills_add_to_a_prompt_is_its_context(home):
    added = make_part("on main", "user prompt submit hook"), make_part("How to audit", "skill activation")
    [turn] = decode_code(home, make_user_record([*added, make_part("Audit it")], kind="user", skillActivations=[{}]))
    assert (turn.text, turn.detail) == ("Audit it", "on main\nHow to audit")


def test_notices_of_attachments_and_imports_are_not_typed(home):
    file = 'Attached file "a.pdf" (application/pdf, 12 bytes): /work/a.pdf — open it with the Read tool'
    turns = decode_code(
        home,
        make_user_record(
            [
                make_part("Read "),
                make_part(file),
                make_part("[Image omitted: unsupported image format image/bmp.]"),
                make_part("this"),
            ]
        ),
        make_user_record(
            [
                make_part("<system>Imported.</system>"),
                make_part('<imported_context source="a">\nOld\n</imported_context>'),
            ]
        ),
    )
    assert (get_prompts(turns), turns[0].context_files) == (["Read this"], ["/work/a.pdf"])


def test_review_and_duplicate_records_are_recognized(home):
    kinds = "auto_review.ancestry_recorded", "auto_review.decision", "agent.message.appended", "agent.turn.started"
    assert [turn.event for turn in decode_code(home, make_user_record("hi"), *map(make_record, kinds))] == [
        None,
        "context",
    ]


@pytest.mark.parametrize("ending", ["TurnEnd", "StepInterrupted"])
@pytest.mark.parametrize(("prompt", "first", "expected"), [("/flow:ship", "Test", []), ("Fix", "Fix", ["Fix"])])
def test_cli_turns_that_a_flow_begins_are_not_prompts(home, prompt, first, expected, ending):
    flow = (
        make_wire_record("TurnBegin", user_input=prompt),
        *make_turn_start(first),
        make_wire_record("TurnEnd"),
        *make_turn_start("Go on?"),
        make_wire_record(ending),
    )
    assert get_prompts(decode_cli(home, *flow, make_wire_record("TurnEnd"), *make_turn_start("thanks"))) == [
        *expected,
        "thanks",
    ]


def test_cli_imports_and_hook_rejections_are_events(home):
    imported = (
        make_wire_record("TurnBegin", user_input="[Imported context from file 'a.md']"),
        make_wire_record("TurnEnd"),
    )
    refused = (
        make_wire_record("TurnBegin", user_input="Deploy"),
        make_wire_record("ContentPart", type="text", text="Not today"),
    )
    turns = decode_cli(home, *imported, *refused, make_wire_record("TurnEnd"))
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "notice")) == (
        ["Deploy"],
        [],
        ["Not today"],
    )


def test_cli_summary_written_before_wire_event(home, cli):
    home.write_file(f"{CLI}/context_1.jsonl", make_context("hi"))
    home.write_file(f"{CLI}/context.jsonl", [SUMMARY])
    for records in (make_turn_start("hi"), (*make_turn_start("hi"), make_wire_record("CompactionEnd"))):
        assert [turn.text or turn.detail for turn in export_cli(cli, *records)] == ["hi", "So far"]


def test_cli_child_is_not_duplicated_after_its_directory_is_deleted(home, cli):
    reply = make_wire_record("ContentPart", type="text", text="Found")
    child_records = [{**line, "timestamp": 1785834000.25} for line in (*make_turn_start("look"), reply)]
    path = home.write_file(f"{CLI}/subagents/a1/wire.jsonl", child_records)
    copies = [
        make_wire_record("SubagentEvent", parent_tool_call_id="c", agent_id="a1", event=line["message"])
        for line in child_records
    ]
    export_cli(cli, *make_turn_start("hi"), *copies)
    shutil.rmtree(path.parent)
    assert [turn.text or turn.detail for turn in export_turns(cli)["s1-a1"]] == ["look", "Found"]


def test_cli_fork_inherits_the_usage_of_copied_turns(home):
    usage = make_wire_record("StatusUpdate", token_usage={"input_other": 7})
    copied = [*make_turn_start("hi"), make_wire_record("ContentPart", type="text", text="Hello"), usage]
    home.write_file(f"{CLI}/wire.jsonl", copied)
    home.write_file(f"{CLI}f/wire.jsonl", [*copied, *({**record, "timestamp": 1785834060.5} for record in copied)])
    home.write_file(f"{CLI}f/state.json", {"custom_title": "Fork: hi"})
    sessions = home.decode("kimi").sessions
    assert [turn.inherited for turn in sessions["s1f"]] == [True, True, False, False]
    assert sessions["s1f"][0].origin_session_id == "s1"
    assert sum(turn.usage.input for turns in sessions.values() for turn in turns if turn.usage) == 14


@pytest.mark.parametrize(("is_compacting", "expected"), [(False, [7]), (True, [])])
def test_final_request_outside_a_turn_is_counted(home, is_compacting, expected):
    request = make_record("usage.record", usageScope="session", usage={"inputOther": 7})
    turns = decode_code(home, make_user_record("hi"), *[make_record("full_compaction.begin")] * is_compacting, request)
    assert [turn.usage.input for turn in turns if turn.usage] == expected


def test_undelivered_input_is_kept_in_metadata(home):
    inputs = make_record("turn.prompt", input="hi"), make_record("turn.steer", input="withdrawn")
    [turn] = decode_code(home, *inputs, make_user_record("hi"), make_record("turn.ended"))
    assert [record["input"] for record in turn.metadata["undeliveredInputs"]] == ["withdrawn"]
