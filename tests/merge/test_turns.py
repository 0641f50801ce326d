"""The field policies that merge two versions of one turn."""

import pytest

from ai_history.merge.sessions import merge_sessions
from ai_history.merge.turns import FIELD_POLICIES, merge_turns
from ai_history.model.turn import SchemaModel
from tests.turns import make_attachment, make_prompt, make_tool_call, make_tool_result, make_turn, make_usage


@pytest.mark.parametrize("model", SchemaModel.__subclasses__())
def test_every_field_has_a_merge_policy(model):
    assert FIELD_POLICIES[model.__name__].keys() == model.model_fields.keys()


def make_full_turn(text, data, **unknown_keys):
    return make_turn(
        text=text,
        tool_calls=[make_tool_call(input={"command": text}, **unknown_keys)],
        tool_results=[make_tool_result(output=text, **unknown_keys)],
        attachments=[make_attachment(name="a.png", data=data, **unknown_keys)],
        usage=make_usage(output=len(text), **unknown_keys),
        **unknown_keys,
    )


@pytest.mark.parametrize("is_old_complete", [False, True])
def test_unknown_keys_of_both_versions_survive_at_every_level(is_old_complete):
    contents = [("Hel", None), ("Hello", "AAAA")]
    old_content, new_content = reversed(contents) if is_old_complete else contents
    old = make_full_turn(*old_content, oldKey=None, shared={"a": 1})
    new = make_full_turn(*new_content, newKey=2, shared={"b": 2})
    assert merge_turns(old, new) == make_full_turn("Hello", "AAAA", oldKey=None, newKey=2, shared={"a": 1, "b": 2})


def test_unknown_keys_survive_when_conflicting_content_is_restored():
    session = [make_prompt("p", 0, "first", future=1)]
    for text in ("second", "first"):
        session = merge_sessions(session, [make_prompt("p", 0, text)]).turns
    assert [(turn.text, turn.active, turn.model_extra) for turn in session] == [
        ("second", False, {}),
        ("first", True, {"future": 1}),
    ]


def test_merge_does_not_modify_its_arguments():
    old, new = make_full_turn("Hel", None, oldKey=1), make_full_turn("Hello", "AAAA", newKey=2)
    merge_sessions([old], [new])
    assert (old, new) == (make_full_turn("Hel", None, oldKey=1), make_full_turn("Hello", "AAAA", newKey=2))


@pytest.mark.parametrize(("old_version", "new_version", "expected"), [(1, 1, None), (1, 2, "new"), (2, 1, "old")])
def test_newer_decoder_resolves_conflicting_text(old_version, new_version, expected):
    old, new = make_turn(text="old", decoder_version=old_version), make_turn(text="new", decoder_version=new_version)
    merged = merge_turns(old, new)
    assert (merged and merged.text) == expected


def test_emptied_fields_keep_their_old_values():
    old = make_turn(text="Hello", reasoning="Hmm", model="m", title="Title", usage=make_usage(output=5))
    assert merge_turns(old, make_turn(second=9, timestamp_inferred=True)) == old


def test_inherited_turn_stays_inherited_and_has_no_usage():
    old = make_turn(inherited=True)
    usage = make_usage(output=5)
    assert merge_turns(old, make_turn(usage=usage)) == make_turn(inherited=True, inherited_usage=usage)


def test_replaced_output_is_kept_in_the_details():
    old, new = (make_turn(tool_results=[make_tool_result(output=output)]) for output in ("first", "second"))
    [result] = merge_turns(old, new).tool_results
    assert (result.output, result.details) == ("second", {"otherOutputs": ["first"]})


def test_usage_moves_when_a_newer_decoder_changes_inherited():
    usage = make_usage(output=5)
    assert merge_turns(make_turn(usage=usage), make_turn(inherited=True, decoder_version=2)).inherited_usage == usage
    merged = merge_turns(make_turn(inherited=True, inherited_usage=usage), make_turn(decoder_version=2))
    assert (merged.usage, merged.inherited_usage) == (usage, None)


def test_metadata_of_both_versions_is_kept():
    old = make_turn(metadata={"removed": 1, "usage": {"out": 1}, "_records": [{"a": 1}, {"b": 2}]})
    new = make_turn(metadata={"usage": {"out": 9}, "_records": [{"b": 2}, {"c": 3}]})
    merged = merge_turns(old, new)
    assert merged.metadata == {"removed": 1, "usage": {"out": 9}, "_records": [{"a": 1}, {"b": 2}, {"c": 3}]}
    assert merge_turns(merged, new) == merged


def test_resumed_session_does_not_change_the_version_and_commit_of_archived_turns():
    merged = merge_turns(make_turn(agent_version="1.0"), make_turn(agent_version="2.0", git_commit="abc"))
    assert (merged.agent_version, merged.git_commit) == ("1.0", "abc")


def test_newer_decoder_corrects_the_diff_and_the_pruned_flag_of_a_result():
    old = make_turn(tool_results=[make_tool_result(output="preview", details={"diff": "-a\n+b\n" * 50, "old": 1})])
    result = make_tool_result(output="preview", details={"diff": "-a\n+b", "pruned": True})
    [merged] = merge_turns(old, make_turn(tool_results=[result], decoder_version=2)).tool_results
    assert merged.details == {"diff": "-a\n+b", "old": 1, "pruned": True}


def test_files_touched_do_not_regain_the_prefix_of_a_removed_worktree():
    short, prefixed = make_turn(files_touched=["core/a.py"]), make_turn(files_touched=["trees/fix/core/a.py"])
    assert merge_turns(short, prefixed) == merge_turns(prefixed, short) == short
