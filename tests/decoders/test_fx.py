from tests.decoders.support import get_prompts, get_responses, get_tool_calls, get_tool_results

TURN = {"kind": "turn_started"}
BLOB_HASH = "ab" * 32


def make_item(item_type, **data):
    return {"kind": "item", "type": item_type, "data": data}


def make_usage(output_count):
    return {"kind": "set", "key": "usage", "value": {"output_tokens": output_count}}


def decode_log(home, *records, **header):
    records = [{"kind": "session_created", **header}, *records]
    home.write_file(".fx/sessions/v2/x1/log.jsonl", [{"seq": index, **item} for index, item in enumerate(records, 1)])
    return home.decode("fx")


def test_continued_turns_have_one_active_prompt(home):
    prompt = make_item("user", text="Go")
    records = [TURN, prompt, TURN, make_item("turn_continued"), prompt, make_item("assistant", text="One")]
    records += [TURN, make_item("turn_continued", extends=True), prompt, make_item("assistant", text="Two")]
    turns = decode_log(home, *records).turns
    assert (get_prompts(turns), get_responses(turns)) == (["Go"], ["One", "Two"])


def test_running_call_is_kept_only_without_a_final_item(home):
    calls = [("tool_running", "c1"), ("tool_call", "c1"), ("tool_running", "c2")]
    items = [make_item(name, call_id=call_id, tool_name="shell", arguments_json="{}") for name, call_id in calls]
    assert [call.id for call in get_tool_calls(decode_log(home, TURN, *items).turns)] == ["c1", "c2"]


def test_subagent_report_is_not_a_prompt(home):
    records = [make_item("user", text="Go"), make_item("user", text="Report"), make_item("author", by="child")]
    assert get_prompts(decode_log(home, TURN, *records).turns) == ["Go"]


def test_item_is_read_from_its_blob_and_a_missing_blob_is_reported(home):
    home.write_file(f".fx/sessions/v2/x1/blobs/{BLOB_HASH}", b'{"text": "Long"}')
    result = decode_log(home, *(make_item("user", **{"$blob": name}) for name in (BLOB_HASH, "cd" * 32)))
    assert get_prompts(result.turns) == ["Long"]
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["missing-data"]


def test_preview_without_its_artifact_is_pruned(home):
    item = make_item("tool_result", call_id="c1", preview="Start", stored_bytes=9000, artifact_ref="deleted.txt")
    [result] = get_tool_results(decode_log(home, item).turns)
    assert (result.output, result.details) == ("Start", {"pruned": True})


def test_fork_inherits_turns_and_counts_only_its_own_usage(home):
    records = [make_item("user", text="One"), make_usage(5), make_item("user", text="Two"), make_usage(12)]
    turns = decode_log(home, *records, forked_from={"id": "x0", "seq": 3}).turns
    assert [turn.text for turn in turns if turn.inherited] == ["One"]
    assert [turn.usage.output for turn in turns if turn.usage] == [7]


def test_converted_session_is_read_once_and_earlier_schemas_are_reported(home):
    home.write_file(".fx/sessions/x1/events.jsonl", [{"event": {"user": {"text": "Go"}}}])
    home.write_file(".fx/sessions/x0/events.jsonl", [{"kind": "session_started"}])
    result = decode_log(home, make_item("user", text="Go"))
    assert len(result.sources) == 1
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["unsupported-store"]
