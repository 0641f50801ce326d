import json
import shutil
from hashlib import sha256

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.protobuf_writer import encode_message

SESSIONS = ".grok/sessions/%2Fcode%2Fmy%20app"
AGENT_HOST = ".grok/agent-host/sessions/s"
NOON = 1_781_006_400_000
SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
    for table in ("ItemTable", "cursorDiskKV")
)


def make_update(kind, **fields):
    return {"sessionUpdate": kind, **fields}


def make_prompt(text, index=None, content_meta=None, **flags):
    content = {"type": "text", "text": text, "_meta": content_meta}
    return make_update("user_message_chunk", content=content, _meta={"promptIndex": index, **flags})


def make_response(text, kind="agent_message_chunk", **flags):
    return make_update(kind, content={"type": "text", "text": text}, _meta=flags)


def make_call(call_id, name, **arguments):
    return make_update("tool_call", toolCallId=call_id, title=name, rawInput=arguments)


def make_result(call_id, text="", status="completed", **raw_output):
    content = [{"type": "content", "content": {"type": "text", "text": text}}] if text else []
    return make_update("tool_call_update", toolCallId=call_id, status=status, content=content, rawOutput=raw_output)


def make_completion(input_tokens, **fields):
    return make_update("turn_completed", stop_reason="end_turn", usage={"inputTokens": input_tokens, **fields})


def write_log(home, *updates, session_id="s", start=0, directory=SESSIONS, **summary):
    """Write `updates` one second apart, from `start` seconds after noon."""
    lines = [
        {"params": {"update": update, "_meta": {"eventId": f"e{index}", "agentTimestampMs": NOON + index * 1000}}}
        for index, update in enumerate(updates, start)
    ]
    home.write_file(f"{directory}/{session_id}/summary.json", summary)
    return home.write_file(f"{directory}/{session_id}/updates.jsonl", lines)


def decode_updates(home, *updates, **summary):
    write_log(home, *updates, **summary)
    return home.decode("grok").sessions["s"]


def sum_input(turns):
    return sum(turn.usage.input for turn in turns if turn.usage)


def test_environment_variable_locates_the_store(home, monkeypatch):
    monkeypatch.setenv("GROK_HOME", str(home.path / "moved"))
    write_log(home, make_prompt("Hi", 0), directory="moved/sessions/%2Fapp")
    assert get_prompts(home.decode("grok").turns) == ["Hi"]


def test_directory_comes_from_the_summary_the_name_or_the_cwd_file(home):
    write_log(home, make_prompt("Hi", 0), session_id="named")
    write_log(home, make_prompt("Hi", 0), session_id="stored", info={"cwd": "/stored"})
    write_log(home, make_prompt("Hi", 0), session_id="long", directory=".grok/sessions/long-0a1b")
    home.write_file(".grok/sessions/long-0a1b/.cwd", "/very/long\n")
    directories = {session_id: turns[0].cwd for session_id, turns in home.decode("grok").sessions.items()}
    assert directories == {"named": "/code/my app", "stored": "/stored", "long": "/very/long"}


def test_chunks_form_one_prompt_and_one_response(home):
    image = make_prompt("", 0) | {"content": {"type": "image", "data": "UE5H", "mimeType": "image/png"}}
    chunks = make_response("Hm", "agent_thought_chunk"), *map(make_response, ("Hel", "lo", " ", "there"))
    prompt, notice, response = decode_updates(home, make_prompt("See", 0), make_update("image_dropped"), image, *chunks)
    assert (prompt.text, prompt.attachments[0].data, notice.event) == ("See", "UE5H", "notice")
    assert (response.reasoning, response.text) == ("Hm", "Hello there")


def test_only_typed_text_is_a_prompt(home):
    turns = decode_updates(
        home,
        make_prompt("Expanded skill", 0, {"displayText": "/review"}),
        make_prompt("Wrapped", None, {"displayText": "Stop"}, interjection=True),
        make_prompt("Task ended", 1, hideFromScrollback=True),
        make_prompt("Check CI", 2, {"displayAsCron": True}),
        make_prompt("ls", None, {"bash_command": "ls"}),
        make_update("turn_completed"),
        make_prompt("/context", hostTurn=True),
        make_response("12% used", hostTurn=True),
    )
    assert (get_prompts(turns), get_responses(turns), turns[0].detail) == (["/review", "Stop"], [], "Expanded skill")
    assert [turn.event for turn in turns[2:]] == ["context", "task", "command", "command", "notice"]


@pytest.mark.parametrize("has_indexes", [True, False])
@pytest.mark.parametrize(("target", "expected"), [(0, ["New"]), (1, ["One", "New"]), (7, ["One", "Two", "New"])])
def test_rewind_deactivates_turns_from_its_target(home, has_indexes, target, expected):
    one, two, new = (
        make_prompt(text, index if has_indexes else None) for text, index in (("One", 0), ("Two", 1), ("New", target))
    )
    rewind = make_update("rewind_marker", target_prompt_index=target)
    turns = decode_updates(home, one, make_response("1"), two, make_response("2"), rewind, new)
    assert (get_prompts(turns), len(turns)) == (expected, 5)


def test_results_pair_in_any_order_and_truncated_output_is_restored(home):
    home.write_file(f"{SESSIONS}/s/terminal/a.log", "All rows")
    turns = decode_updates(
        home,
        *(make_call(call_id, "run_terminal_command", command="make") for call_id in "abcd"),
        make_result("a", "Build the project", status=None),
        make_result("c", exit_code=2, output=[110, 111]),
        make_result("b", "Head", truncated=True, output_file="/old/b.log"),
        make_result("a", "Head", truncated=True, output_file="/old/a.log"),
        make_result("d", "So far", status="in_progress", total_bytes=6),
    )
    assert [(result.call_id, result.output, result.is_error, result.details) for result in get_tool_results(turns)] == [
        ("c", "no", True, {"exitCode": 2}),
        ("b", "Head", False, {"pruned": True}),
        ("a", "All rows", False, None),
        ("d", "So far", False, {"pruned": True}),
    ]


def test_unknown_update_is_kept_whole_and_outside_the_text(home):
    update = make_update("future_chunk", content={"type": "text", "text": "Injected"})
    [turn] = decode_updates(home, make_prompt("Hi", 0), update)
    assert (turn.text, turn.metadata["_records"][0]["params"]["update"]) == ("Hi", update)


def test_fork_inherits_the_turns_before_its_time(home):
    updates = make_prompt("One", 0), make_response("1"), make_completion(100), make_prompt("Two", 1)
    turns = decode_updates(home, *updates, parent_session_id="origin", forked_at="2026-06-09T12:00:02.500000000Z")
    assert ([turn.inherited for turn in turns], sum_input(turns)) == ([True, True, False], 0)
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == ("origin", None)


def write_parent_and_subagent(home):
    spawn = make_update("subagent_spawned", child_session_id="child")
    write_log(home, make_prompt("Hi", 0), spawn, make_response("Done"), make_completion(500, modelCalls=3, numTurns=2))
    updates = make_prompt("Audit", 0), make_completion(200, modelCalls=1, numTurns=1)
    return write_log(home, *updates, session_id="child", start=1, session_kind="subagent")


@pytest.mark.parametrize("has_link_file", [True, False])
def test_subagent_is_linked_and_its_usage_is_counted_once(home, has_link_file):
    write_parent_and_subagent(home)
    if has_link_file:
        home.write_file(f"{SESSIONS}/s/subagents/child/meta.json", {})
    sessions = home.decode("grok").sessions
    assert (sessions["child"][0].parent_session_id, get_event_details(sessions["child"], "task")) == ("s", ["Audit"])
    assert (sum_input(sessions["s"]), sum_input(sessions["child"])) == (300, 200)


def test_archived_subagent_is_not_counted_again_after_its_deletion(cli, home):
    path = write_parent_and_subagent(home)
    cli.export()
    shutil.rmtree(path.parent)
    assert {session_id: sum_input(turns) for session_id, turns in export_turns(cli).items()} == {
        "s": 300,
        "child": 200,
    }


def test_usage_is_split_by_model(home):
    by_model = {"a": {"inputTokens": 70, "cachedReadTokens": 20, "costUsdTicks": 5 * 10**9}, "b": {"inputTokens": 30}}
    turns = decode_updates(home, make_prompt("Hi", 0), make_response("So"), make_completion(100, modelUsage=by_model))
    usages = [(turn.model, turn.usage.input, turn.usage.cost) for turn in turns if turn.usage]
    assert usages == [("a", 50, 0.5), ("b", 30, None)]


def test_failed_prompt_and_corrupt_line_are_kept(home):
    path = write_log(home, make_prompt("Hi", 0), make_update("turn_completed", stop_reason="error", agent_result="401"))
    path.write_text('{"params": {"upd\n' + path.read_text())
    result = home.decode("grok")
    assert ([turn.event for turn in result.turns], result.turns[-1].detail) == (["unknown", None, "error"], "401")
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["corrupt-data"]


def test_chat_history_replaces_a_missing_log_without_duplicating_the_archive(cli, home):
    rows = [
        {"type": "user", "content": [{"type": "text", "text": "<user_info>Linux</user_info>"}]},
        {"type": "user", "content": [{"type": "text", "text": "<user_query>\nHi\n</user_query>"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "assistant", "content": "So", "tool_calls": [{"id": "a", "name": "grep", "arguments": "{}"}]},
        {"type": "tool_result", "tool_call_id": "a", "content": "a.py"},
    ]
    path = write_log(home, make_prompt("Hi", 0), make_response("So"))
    home.write_file(f"{SESSIONS}/s/chat_history.jsonl", rows)
    expected = cli.export()
    path.unlink()
    context, prompt, response = home.decode("grok").turns
    assert (context.event, prompt.text, response.reasoning, response.tool_results[0].output) == (
        "context",
        "Hi",
        "Hm",
        "a.py",
    )
    assert cli.export() == expected


def test_interjection_in_the_chat_history_is_a_prompt(home):
    rows = [{"type": "user", "content": reason, "synthetic_reason": reason} for reason in ("interjection", "reminder")]
    home.write_file(f"{SESSIONS}/s/chat_history.jsonl", rows)
    assert get_prompts(home.decode("grok").turns) == ["interjection"]


class AgentHostWriter:
    def __init__(self, home):
        self.home = home
        self.rows = []

    def add_blob(self, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.rows.append({"key": f"agentKv:blob:{sha256(data).hexdigest()}", "value": data})
        return sha256(data).digest()

    def save(self, *messages, root=None, **meta):
        root_id = self.add_blob(encode_message({1: [*map(self.add_blob, messages)], **(root or {})})).hex()
        manifest = {"key": "agentHost:sessionManifest", "value": {"latestRootBlobIdHex": root_id}}
        self.home.write_file(f"{AGENT_HOST}/meta.json", {"workspacePaths": ["/code/my app"], **meta})
        self.home.write_database(f"{AGENT_HOST}/session.sqlite", SCHEMA, cursorDiskKV=self.rows, ItemTable=[manifest])


def make_user_message(text):
    options = {"cursor": {"requestId": f"request-{text}"}}
    return {"role": "user", "content": f"<user_query>\n{text}\n</user_query>", "providerOptions": options}


def make_assistant_message(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


def test_agent_host_compactions_keep_each_prompt_and_summary_once(home):
    store = AgentHostWriter(home)
    summaries = [{"role": "user", "content": f"[Previous conversation summary]: {text}"} for text in "AB"]
    one, two = make_user_message("One"), make_user_message("Two")
    segments = [one, make_assistant_message("1")], [one, two, make_assistant_message("2")]
    archives = [
        store.add_blob(encode_message({1: [*map(store.add_blob, messages)], 4: store.add_blob(summary)}))
        for messages, summary in zip(segments, summaries, strict=True)
    ]
    store.save(summaries[1], two, make_user_message("Three"), root={13: archives})
    turns = home.decode("grok").turns
    assert [turn.text or turn.detail[-1] for turn in turns] == ["One", "1", "A", "Two", "2", "B", "Three"]


def test_agent_host_steps_provide_reasoning_and_the_response_for_usage(home):
    store = AgentHostWriter(home)
    steps = [store.add_blob(encode_message(step)) for step in ({3: {1: "Hm"}}, {1: {1: "So", 2: NOON + 1000}})]
    turn = store.add_blob(encode_message({1: {1: store.add_blob(encode_message({1: "Hi", 25: NOON})), 2: steps}}))
    store.save(make_user_message("Hi"), make_assistant_message("So"), root={8: turn})
    entries = [{"endedAt": "2026-06-09T12:00:05Z", "inputTokens": count} for count in (100, 40)]
    home.write_file(f"{AGENT_HOST}/usage.json", {"turns": entries})
    _, response, remainder = home.decode("grok").turns
    assert (response.reasoning, response.usage.input, remainder.usage.input) == ("Hm", 100, 40)


def test_agent_host_tool_failure_is_an_error(home):
    call = {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "a", "toolName": "write"}]}
    options = {"cursor": {"highLevelToolCallResult": {"output": {"rejected": {}}}}}
    result = {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "a"}], "providerOptions": options}
    AgentHostWriter(home).save(call, result)
    turns = home.decode("grok").turns
    assert (get_tool_calls(turns)[0].name, get_tool_results(turns)[0].is_error) == ("write", True)


def test_migrated_session_has_each_turn_once_with_or_without_its_log(cli, home):
    path = write_log(home, make_prompt("One", 0), make_response("1"), make_completion(100))
    cli.export()
    messages = (
        make_user_message("One"),
        make_assistant_message("1"),
        make_user_message("Two"),
        make_assistant_message("2"),
    )
    AgentHostWriter(home).save(*messages, origin="migrated-from-renderer-cas")
    for _ in range(2):
        turns = export_turns(cli)["s"]
        assert ([turn.text for turn in turns], sum_input(turns)) == (["One", "1", "Two", "2"], 100)
        shutil.rmtree(path.parent, ignore_errors=True)
