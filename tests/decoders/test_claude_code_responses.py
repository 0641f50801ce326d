"""Assembly of Claude Code responses from their records, and their usage."""

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_responses, get_tool_calls, get_tool_results
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_turns

CALL = {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "a.py"}}


@pytest.fixture
def chat(cli):
    return ClaudeSessionBuilder(cli).add_user_message("go")


def decode_chat(home, chat):
    chat.save()
    return home.decode("claude_code").sessions[chat.id]


def get_token_counts(turns):
    return [(turn.usage.input, turn.usage.output) for turn in turns if turn.usage]


@pytest.mark.parametrize(
    ("request_ids", "token_counts", "expected"),
    [
        (("a", "b"), ((10, 5), (10, 5)), [(10, 5), (10, 5)]),
        (("a", "a"), ((10, 5), (12, 3)), [(10, 5)]),
        ((None, None), ((10, 5), (12, 3)), [(10, 5), (12, 3)]),
        ((None, None), ((10, 1), (10, 5)), [(10, 5)]),
        ((None, None), ((0, 0), (10, 5)), [(10, 5)]),
    ],
)
def test_request_id_or_input_count_distinguishes_responses(home, chat, request_ids, token_counts, expected):
    for request_id, tokens in zip(request_ids, token_counts, strict=True):
        chat.add_response("Same", message_id="m", requestId=request_id, tokens=tokens)
    turns = decode_chat(home, chat)
    assert (get_token_counts(turns), get_responses(turns)) == (expected, ["Same"] * len(expected))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([["One."], ["One. Two."], ["One. Two.", "Three."]], "One. Two.\n\nThree."),
        ([["One. Two."], ["One."]], "One. Two."),
        ([["One.", CALL | {"input": {}}], ["One.", CALL, "Two."]], "One.\n\nTwo."),
        ([["I"], [CALL], ["It works."]], "I\n\nIt works."),
        ([["Yes.", "Yes."]], "Yes.\n\nYes."),
    ],
)
def test_repeated_blocks_are_exported_once_at_their_longest(home, chat, records, expected):
    for blocks in records:
        chat.add_response(*blocks, message_id="m", requestId="r")
    turns = decode_chat(home, chat)
    assert get_responses(turns) == [expected]
    assert [call.input for call in get_tool_calls(turns)] == [CALL["input"]] * (
        CALL in records[-1] or [CALL] in records
    )


def test_response_that_is_replayed_or_continued_after_a_prompt_counts_once(home, chat):
    chat.add_response("One.", message_id="m", requestId="r").add_user_message("next")
    turns = decode_chat(home, chat.add_response("One.", "Two.", message_id="m", requestId="r"))
    assert ([turn.text for turn in turns], get_token_counts(turns)) == (["go", "One.", "next", "Two."], [(10, 5)])


def test_advisor_usage_has_its_own_model_and_the_usage_object_is_kept(home, cli):
    cli.install_fixture("claude_code/responses")
    turns = home.decode("claude_code").sessions["r1"]
    assert [(turn.model, turn.usage.input, turn.usage.reasoning) for turn in turns if turn.usage][2:] == [
        ("model-one", 160, 3),
        ("model-one", 200, None),
        ("model-two", 900, None),
    ]
    fast, response, advisor = [turn.metadata["message"]["usage"] for turn in turns if turn.usage][2:]
    assert (fast["speed"], response["iterations"][1]) == ("fast", advisor)


@pytest.mark.parametrize(
    ("changes", "is_kept"),
    [({}, False), ({"output_tokens": 1}, True), ({"futureField": 1}, True), ({"type": "x"}, True)],
)
def test_single_iteration_is_dropped_only_if_it_repeats_the_usage(home, chat, changes, is_kept):
    usage = chat.add_response("One.").records[-1]["message"]["usage"]
    usage["iterations"] = [usage | {"type": "message"} | changes]
    stored_usage = decode_chat(home, chat)[-1].metadata["message"]["usage"]
    assert stored_usage == {key: value for key, value in usage.items() if is_kept or key != "iterations"}


def test_advisor_request_of_a_rewound_response_is_inactive(home, chat):
    chat.add_response("One.").records[-1]["message"]["usage"]["iterations"] = [
        {"type": "advisor_message", "input_tokens": 9}
    ]
    turns = decode_chat(home, chat.add_user_message("again", parentUuid=None).add_response("Two."))
    assert [turn.active for turn in turns] == [False, False, False, True, True]


def test_side_question_inherits_the_copied_responses(home, cli):
    cli.install_fixture("claude_code/responses")
    turns = home.decode("claude_code").sessions["aside_question-7b"]
    assert ([turn.inherited for turn in turns], get_token_counts(turns)) == ([True, True, False, False], [(20, 5)])


def test_upgrade_moves_tool_calls_out_of_a_joined_response(cli, chat):
    for name in "ab":
        chat.add_response(CALL | {"id": name}, message_id="m")
        chat.add_user_message([{"type": "tool_result", "tool_use_id": name, "content": name}])
    chat.save().cli.export()
    [path] = cli.out.rglob("*.jsonl")
    cli.write_file(path, [turn | {"decoderVersion": 1} for turn in read_turns(path)])
    chat.records[3]["requestId"] = "second"
    turns = export_turns(chat.save().cli)["s1"]
    assert [[call.id for call in turn.tool_calls] for turn in turns] == [[], ["a"], ["b"]]
    assert [result.output for result in get_tool_results(turns)] == ["a", "b"]
