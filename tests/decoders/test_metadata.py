"""Field tables, and the turn that receives a record's unlisted fields."""

import copy

import pytest

from ai_history.decoders.base import (
    CONTENT_BLOCK_FIELDS,
    FieldTable,
    Source,
    TranscriptBuilder,
    add_content_block,
    read_referenced_bytes,
    resolve_external_output,
)
from ai_history.decoders.base.finalize import finalize_transcript

FIELDS = FieldTable(consumed="text call", encoded="type", nested={"content": CONTENT_BLOCK_FIELDS})


@pytest.fixture
def builder(tmp_path):
    return TranscriptBuilder(Source("s1", tmp_path))


def decode_records(builder, *records):
    original_records = copy.deepcopy(records)
    for record in records:
        with builder.guard_record(record, FIELDS):
            match record["type"]:
                case "prompt":
                    builder.add_prompt(record["text"])
                case "response":
                    turn = builder.get_or_add_response()
                    for block in record["content"]:
                        add_content_block(builder, turn, block)
                case "result":
                    builder.add_tool_result(record["call"], record["text"])
                case "notice":
                    builder.add_event("notice", record["payload"])
    turns = finalize_transcript(builder, "any", 1, None, ())
    assert records == original_records
    return turns


@pytest.mark.parametrize(
    ("paths", "record", "expected"),
    [
        ("a", {"a": 1, "b": 0, "c": False, "d": None, "e": [], "f": ""}, {"b": 0, "c": False}),
        ("a.b", {"a": {"b": 1, "c": {"d": None}}}, {"a": {"c": {"d": None}}}),
        ("a.b", {"a": "changed type"}, {"a": "changed type"}),
        ("a.b a[str]", {"a": "text"}, {}),
        ("a.b", {"a": '{"b": 1, "c": 2}'}, {"a": {"c": 2}}),
        ("a.b a.type", {"a": [{"b": 1}, {"type": "t", "b": 1, "c": 2}]}, {"a": [{"type": "t", "c": 2}]}),
        ("a.*.b a.x.c", {"a": {"x": {"b": 1, "c": 2}, "y": {"b": 1, "c": 2}}}, {"a": {"y": {"c": 2}}}),
        ("[k=1].a [k=2].b k", {"k": 1, "a": 1, "b": 2}, {"b": 2}),
        ("[k=x][m=true].a [m=null].b", {"k": "x", "m": True, "a": 1, "b": 2}, {"k": "x", "m": True, "b": 2}),
        ("[k=x]", {"k": "x", "a": 1}, {}),
        ("[k=x]", {"k": ["x"]}, {"k": ["x"]}),
        (r"a\.b", {"a.b": 1, "blob": b"\xff"}, {"blob": "/w=="}),
    ],
)
def test_unlisted_fields_are_extracted(paths, record, expected):
    assert FieldTable(consumed=paths).extract_metadata(record) == expected


def test_records_of_one_response_are_combined(builder):
    text_block = {"type": "text", "text": "a", "citations": [1]}
    call_block = {"type": "tool_use", "id": "c1", "name": "ls", "input": {}, "caller": "direct"}
    [turn] = decode_records(
        builder,
        {"type": "response", "content": [text_block], "usage": {"in": 5, "out": 1}, "request": "r1"},
        {"type": "response", "content": [call_block], "usage": {"in": 5, "out": 9}, "request": "r1"},
        {"type": "result", "call": "c1", "text": "ok", "request": "r1", "ms": 7},
    )
    assert turn.metadata == {
        "usage": {"in": 5, "out": 9},
        "request": "r1",
        "content": [{"type": "text", "citations": [1]}, {"type": "tool_use", "id": "c1", "caller": "direct"}],
        "_otherValues": {"usage.out": [1]},
        "_toolResults": {"c1": {"ms": 7}},
    }


def test_records_without_a_turn_and_headers_are_kept(builder):
    builder.add_session_metadata({"type": "header", "origin": "cli"}, FIELDS)
    first, second = decode_records(
        builder,
        {"type": "mode", "mode": "plan"},
        {"type": "prompt", "text": "one"},
        {"type": "response", "content": [], "stop": "aborted"},
        {"type": "prompt", "text": "two"},
        {"type": "ping"},
    )
    assert first.metadata == {
        "_records": [{"type": "mode", "mode": "plan"}, {"stop": "aborted"}],
        "_session": {"origin": "cli"},
    }
    assert second.metadata is None


def test_values_in_detail_are_not_repeated(builder):
    turns = decode_records(
        builder,
        {"type": "prompt", "malformed": 1},
        {"type": "notice", "payload": {"level": "info"}, "extra": 1},
        {"type": "response", "content": [{"type": "text", "text": "a"}, {"type": "video", "url": "u"}]},
    )
    assert [turn.metadata for turn in turns] == [None, {"extra": 1}, None, None]
    assert turns[-1].detail == {"type": "video", "url": "u"}


def test_settings_versions_and_inherited_usage_apply_to_later_turns(builder):
    builder.add_prompt("one")
    builder.agent_version, builder.git_commit, builder.response_settings = "1.0", "abc", {"tier": "priority"}
    builder.is_inherited = True
    builder.set_usage(builder.add_response(), output=3)
    builder.agent_version = "1.1"
    builder.add_prompt("two")
    turns = finalize_transcript(builder, "any", 1, None, ())
    assert [(turn.agent_version, turn.git_commit) for turn in turns] == [("1.0", "abc"), ("1.0", "abc"), ("1.1", "abc")]
    assert [turn.metadata for turn in turns] == [None, {"tier": "priority"}, None]
    assert (turns[1].usage, turns[1].inherited_usage.output) == (None, 3)


@pytest.mark.parametrize("reference", ["/elsewhere/s1/out/a/b.txt", "C:\\s1\\out\\a\\b.txt", "out/a/b.txt", "a/b.txt"])
def test_reference_is_resolved_in_the_output_directory(home, reference):
    home.write_file("s1/out/a/b.txt", "complete")
    assert resolve_external_output("preview", reference, home.path / "s1/out") == ("complete", False)


def test_missing_output_is_pruned_and_other_files_are_not_read(home):
    private_path, directory = home.write_file("s1/private.txt", "private"), home.path / "s1/out"
    directory.mkdir()
    assert resolve_external_output("preview", "/s1/out/gone.txt", directory) == ("preview", True)
    for reference in (str(private_path), "out/../private.txt", "../private.txt", "", None):
        assert read_referenced_bytes(reference, directory) is None
