import json

import pytest

from tests.decoders.support import get_event_details, get_prompts, get_tool_calls, get_tool_results
from tests.support import compress_zstd

DIRECTORY = ".dsh/sessions/--work--/s1"
HEADER = {"type": "session", "id": "s1", "createdAt": 1_777_626_000_000, "cwd": "/work"}


def make_event(event_type, /, **data):
    return {"type": event_type, "time": 1_777_626_001_000, "data": data}


def make_input(text, kind="user"):
    return make_event("user/message", id=f"id-{text}", source={"kind": kind}, content=[{"type": "text", "text": text}])


def make_response(*blocks, **data):
    return make_event("assistant/message", message={"content": list(blocks)}, **data)


def decode_events(home, *events, **header_fields):
    records = [{"seq": seq, **event} for seq, event in enumerate(events)]
    home.write_file(f"{DIRECTORY}/session.v4.jsonl", [HEADER | header_fields, *records])
    return home.decode("dsh").turns


def test_only_the_latest_generation_is_read(home, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(home.path / "moved"))
    for name in ("session.jsonl", "session.v9.jsonl", "session.v10.jsonl", "session.v11.jsonl.tmp"):
        home.write_file(f"moved/sessions/_no-cwd/s1/{name}", [HEADER, make_input(name)])
    assert get_prompts(home.decode("dsh").turns) == ["session.v10.jsonl"]


def test_frames_before_a_truncated_frame_are_decoded(home):
    frames = [compress_zstd(f"{json.dumps(record)}\n".encode()) for record in (HEADER, *map(make_input, "abc"))]
    home.write_file(f"{DIRECTORY}/session.v4.jsonl.zstd", b"".join(frames)[:-20])
    assert get_prompts(home.decode("dsh").turns) == ["a", "b"]


def test_only_the_user_kind_is_typed(home):
    replacement = make_input("summary") | {"surfaceOp": {"op": "replace"}}
    turns = decode_events(home, make_input("typed"), make_input("injected", "future-kind"), replacement)
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["typed"], ["injected", "summary"])


@pytest.mark.parametrize(
    ("header_fields", "seed_data", "expected"),
    [({"seedLength": 1}, {}, [True, False]), ({}, {"inherited": True}, [True, False]), ({}, {}, [False, False])],
)
def test_seed_is_inherited(home, header_fields, seed_data, expected):
    events = make_input("a"), make_event("session/end-seed", **seed_data), make_input("b")
    turns = decode_events(home, *events, parentSession="s0", **header_fields)
    assert [turn.inherited for turn in turns] == expected
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == ("s0", None)


def test_uncommitted_inputs_and_chunks_are_kept_in_metadata(home):
    queued = [make_event("agent/inbox/spliced", inserted=[make_input(text)["data"]]) for text in ("sent", "withdrawn")]
    chunks = [make_event("text-chunks", step=step, texts=[text]) for step, text in ((1, "whole"), (2, "partial"))]
    response = make_response({"type": "text", "text": "whole"}, step=1)
    metadata = str([turn.metadata for turn in decode_events(home, *queued, make_input("sent"), *chunks, response)])
    assert [word for word in ("sent", "withdrawn", "whole", "partial") if word in metadata] == ["withdrawn", "partial"]


def test_calls_of_a_script_belong_to_its_turn(home):
    script = make_response({"type": "tool-call", "id": "c", "name": "run_code", "arguments": '{"code": "go()"}'})
    dispatch = make_event(
        "tool/ptc-dispatch",
        parentCallId="c",
        subCallId="c:1",
        name="write",
        arguments={"file_path": "a.py"},
        content=[],
    )
    turns = decode_events(home, script, dispatch)
    assert [call.summary for call in get_tool_calls(turns)] == ["go()", "a.py"]
    assert (turns[0].files_touched, get_tool_results(turns)[0].call_id) == (["a.py"], "c:1")


def test_failed_attempt_keeps_its_usage(home):
    chunks = {"type": "usage", "usage": {"inputTokens": 9}}, {"reason": {"failure": {"message": "Overloaded"}}}
    attempt = make_event("assistant/attempt", stream=[{"chunk": chunk} for chunk in chunks])
    turn = decode_events(home, make_input("a"), attempt)[1]
    assert (turn.event, turn.detail, turn.usage.input) == ("error", "Overloaded", 9)


def test_viewing_with_the_editor_modifies_no_file(home):
    calls = [
        {"type": "tool-call", "name": "str_replace_editor", "arguments": {"command": command, "path": f"{command}.py"}}
        for command in ("view", "create")
    ]
    assert decode_events(home, make_response(*calls))[0].files_touched == ["create.py"]
