import pytest

from tests.decoders.support import get_event_details, get_prompts


def make_message(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def write_session(home, session_id, messages, **metadata):
    metadata |= {"id": session_id, "message_count": len(messages)}
    home.write_file(f".deepseek/sessions/{session_id}.json", {"metadata": metadata, "messages": messages})


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["<turn_meta>date</turn_meta>\nHi"], ["Hi"]),
        (["Hi", "<turn_meta>\nInput provenance: external_user\n</turn_meta>"], ["Hi"]),
        (["Continue", "<turn_meta>\nInput provenance: runtime\n</turn_meta>"], []),
        (["Another language model started to solve this problem and produced a summary."], []),
    ],
)
def test_prompt_is_the_typed_text(home, texts, expected):
    write_session(home, "w1", [make_message("user", *texts), make_message("assistant", "Done")])
    assert get_prompts(home.decode("codewhale").turns) == expected


@pytest.mark.parametrize(("origin_length", "expected_costs"), [(1, [0.25]), (2, [])])
def test_fork_does_not_count_the_copied_cost(home, origin_length, expected_costs):
    messages = [make_message("user", "One"), make_message("user", "Two")]
    write_session(home, "w1", messages[:origin_length], cost={"session_cost_usd": 0.5})
    link = {"parent_session_id": "w1", "forked_from_message_count": 1}
    write_session(home, "w2", messages, cost={"session_cost_usd": 0.75}, **link)
    turns = home.decode("codewhale").sessions["w2"]
    assert [turn.text for turn in turns if turn.inherited] == ["One"]
    assert [turn.usage.cost for turn in turns if turn.usage] == expected_costs


def test_subagent_transcript_in_the_workspace_is_a_child(home):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": '{"agent_id": "agent_0a1b2c3d"}'}
    write_session(home, "w1", [{"role": "user", "content": [result]}], workspace=str(home.path / "project"))
    records = [{"agent_id": "agent_0a1b2c3d"}, {"kind": "message", "message": make_message("user", "Scan")}]
    home.write_file("project/.codewhale/state/subagent-transcripts/0f.jsonl", records)
    assert get_event_details(home.decode("codewhale").sessions["agent_0a1b2c3d"], "task") == ["Scan"]
