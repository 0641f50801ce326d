"""Conversion between turns and JSONL."""

import json
from functools import reduce

import pytest

from ai_history import History, Turn
from ai_history.common.json_codec import serialize_json_line
from ai_history.model import SCHEMA_VERSION
from ai_history.model.serialization import dump_turn, parse_turn, serialize_turns, validate_turns
from tests.sessions import ClaudeSessionBuilder
from tests.support import FIXTURES
from tests.turns import make_attachment, make_tool_call, make_tool_result, make_turn, make_usage


def nest_lists(depth):
    return reduce(lambda value, _: [value], range(depth), "leaf")


def test_archived_lines_round_trip_byte_for_byte():
    paths = [*FIXTURES.glob("*/*/expected/*.jsonl"), *(FIXTURES / "released" / str(SCHEMA_VERSION)).rglob("*.jsonl")]
    assert paths
    for path in paths:
        content = path.read_bytes()
        assert serialize_turns(map(parse_turn, content.splitlines())) == content, path


@pytest.mark.parametrize(
    "value",
    [
        pytest.param([1e16, 1e-7, 0.1 + 0.2, -0.0, float("nan"), float("inf")], id="floats"),
        pytest.param({"key \ud800": "value \udfff"}, id="lone surrogates"),
        pytest.param([2**64, -(2**63) - 1, 2**64 - 1], id="large integers"),
        pytest.param({1: (b"\xff", None)}, id="non-JSON types"),
        *(pytest.param(nest_lists(depth), id=f"depth {depth}") for depth in (150, 250, 300, 900)),
    ],
)
def test_stored_value_is_written_as_in_a_plain_dict(value):
    def build_turn(value):
        calls, results = [make_tool_call(input=value)], [make_tool_result(details={"value": value})]
        return make_turn(detail=value, tool_calls=calls, tool_results=results)

    record = dump_turn(build_turn(None))
    record["detail"] = record["toolCalls"][0]["input"] = record["toolResults"][0]["details"]["value"] = value
    line = serialize_turns([build_turn(value)])
    assert line == serialize_json_line(record)
    assert serialize_turns([parse_turn(line)]) == line


def test_lone_surrogate_in_a_string_field_is_replaced():
    line = serialize_turns([make_turn(text="a\ud800", tool_results=[make_tool_result(details={"\ud800": 1})])])
    turn = parse_turn(line)
    assert (turn.text, turn.tool_results[0].details) == ("a\ufffd", {"\ufffd": 1})


@pytest.mark.parametrize("cost", [0, 0.0, 1.5])
def test_cost_keeps_its_number_type(cost):
    line = serialize_turns([make_turn(usage=make_usage(cost=cost))])
    assert f'"cost":{cost}}}'.encode() in serialize_turns([parse_turn(line)])


def test_redacted_is_written_only_when_true():
    assert b"redacted" not in serialize_turns([make_turn()])
    assert serialize_turns([make_turn(redacted=True)]).endswith(b',"redacted":true}\n')


def test_unknown_keys_round_trip():
    record = dump_turn(make_turn(usage=make_usage(), attachments=[make_attachment()]))
    record["future_key"], record["usage"]["audioTokens"], record["attachments"][0]["size"] = {"a": None}, 3, 4
    assert json.loads(serialize_turns([parse_turn(json.dumps(record))])) == record


@pytest.mark.parametrize("line", [b"", b"{", b"[]", b"null", b'{"schemaVersion":1}'])
def test_line_that_is_not_a_turn_raises_value_error(line):
    with pytest.raises(ValueError):
        parse_turn(line)


def test_redacted_export_stays_valid_when_a_custom_pattern_matches_timestamps(cli):
    cli.write_config(r"secret_patterns = ['\d{4}']")
    ClaudeSessionBuilder(cli).add_exchange("The PIN is 4821").save()
    prompt, _ = validate_turns(cli.export("--redact")["s1"])
    assert (prompt.timestamp, prompt.redacted) == ("2026-07-10T10:00:08.000Z", True)
    assert "4821" not in prompt.text


def test_dump_equals_that_of_pydantic():
    turn = make_turn(
        tool_calls=[make_tool_call()],
        tool_results=[make_tool_result()],
        attachments=[make_attachment()],
        usage=make_usage(),
        inherited_usage=make_usage(),
        future_key=1,
    )
    for each_turn in (turn, turn.model_copy(update={"redacted": True, "text": "changed"})):
        assert json.dumps(dump_turn(each_turn)) == json.dumps(each_turn.model_dump(by_alias=True))


def test_changing_a_decoded_turn_does_not_affect_another(cli):
    ClaudeSessionBuilder(cli).add_exchange("First").add_exchange("Second").save()
    first, _, second, _ = History().iter_turns("s1")
    first.text = "Changed"
    copy = second.model_copy(update={"custom": 1})
    assert (second.text, copy.model_extra) == ("Second", {"custom": 1})
    assert first.model_extra == second.model_extra == {}
    assert first.model_fields_set == second.model_fields_set == set(Turn.model_fields)
