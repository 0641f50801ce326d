"""Each correction, applied directly to two copies of a session."""

import pytest

from ai_history.merge.corrections import (
    apply_corrections,
    convert_prompts_to_tasks,
    drop_duplicate_prompt_events,
    drop_relocated_tool_calls,
    drop_untimed_compactions,
    subtract_carried_over_usage,
)
from ai_history.merge.sessions import merge_sessions
from ai_history.model import CARRIED_OVER_KEY
from tests.turns import make_event, make_prompt, make_tool_call, make_turn, make_usage

FIRST_EXCHANGE = [make_prompt("p1", 0, "Hi"), make_turn("r1", 1, text="Hello")]


@pytest.mark.parametrize(("summary", "is_dropped"), [("Summary", True), ("Another summary", False)])
def test_untimed_compaction_is_dropped_if_the_reference_has_its_timestamp(summary, is_dropped):
    session = [make_event("~a", 0, "compaction", "Summary", timestamp_inferred=True), *FIRST_EXCHANGE]
    reference = [*FIRST_EXCHANGE, make_event("~b", 5, "compaction", summary)]
    assert drop_untimed_compactions(session, reference) == (FIRST_EXCHANGE if is_dropped else session)
    assert drop_untimed_compactions(reference, session) == reference


@pytest.mark.parametrize(("second", "text", "is_dropped"), [(6, "yes", True), (66, "yes", False), (6, "no", False)])
def test_event_is_dropped_if_it_duplicates_a_prompt_within_a_minute(second, text, is_dropped):
    session = [*FIRST_EXCHANGE, make_event("~e", 5, "context", "yes")]
    reference = [*FIRST_EXCHANGE, make_prompt("p2", second, text)]
    assert drop_duplicate_prompt_events(session, reference) == (FIRST_EXCHANGE if is_dropped else session)


def test_event_is_kept_if_the_reference_has_it_or_has_lost_its_first_turns():
    session, prompt = [*FIRST_EXCHANGE, make_event("~e", 5, "context", "yes")], make_prompt("p2", 6, "yes")
    assert drop_duplicate_prompt_events(session, [*session, prompt]) == session
    assert drop_duplicate_prompt_events(session, [prompt]) == session


def test_prompt_becomes_a_task_once_per_task_in_the_reference():
    session = [make_prompt("p1", 0, "Run"), make_prompt("p2", 1, "Run")]
    reference = [make_event("p1", 0, "task", "Run"), session[1]]
    assert convert_prompts_to_tasks(session, reference) == reference


def test_every_prompt_becomes_a_task_in_a_child_session_without_its_parent_id():
    session = [make_prompt("p1", 0, "Run"), make_prompt("p2", 1, "Again", detail="injected")]
    reference = [make_event("p1", 0, "task", "Run", parent_session_id="parent")]
    assert convert_prompts_to_tasks(session, reference) == [
        make_event("p1", 0, "task", "Run"),
        make_event("p2", 1, "task", {"text": "Again", "context": "injected"}),
    ]


def test_prompt_from_a_newer_decoder_is_not_converted():
    session = [make_prompt("p1", 0, "Run", decoder_version=2)]
    assert convert_prompts_to_tasks(session, [make_event("p1", 0, "task", "Run")]) == session


def make_usage_notice(cache_read, carried_over=None):
    detail = {CARRIED_OVER_KEY: {"cacheRead": carried_over}} if carried_over else {}
    return [make_event("s1-usage", 0, "notice", detail, usage=make_usage(cache_read=cache_read))]


def test_carried_over_usage_is_subtracted_from_a_cumulative_total():
    corrected = subtract_carried_over_usage(make_usage_notice(100), make_usage_notice(20, carried_over=70))
    assert corrected == make_usage_notice(30, carried_over=70)


def test_archived_carried_over_usage_takes_precedence():
    old, new = make_usage_notice(30, carried_over=70), make_usage_notice(10, carried_over=90)
    assert apply_corrections(old, new) == (old, old)


@pytest.mark.parametrize(
    ("version", "command", "is_dropped"), [(2, "make", True), (1, "make", False), (2, "ls", False)]
)
def test_tool_call_is_dropped_if_a_newer_decoder_has_it_in_another_turn(version, command, is_dropped):
    session = [*FIRST_EXCHANGE, make_turn("old", 2, tool_calls=[make_tool_call()])]
    reference = [make_turn("new", 2, tool_calls=[make_tool_call(summary=command)], decoder_version=version)]
    assert drop_relocated_tool_calls(session, reference) == (FIRST_EXCHANGE if is_dropped else session)


def test_newer_decoder_turns_a_prompt_into_a_command_and_text_into_a_call():
    old = [make_prompt("~a", 1, "<stdout>ok</stdout>"), make_turn("~b", 2, text="[call: Bash]")]
    command = make_event("~a", 1, "command", "<stdout>ok</stdout>", decoder_version=2)
    new = [command, make_turn("~b", 2, tool_calls=[make_tool_call()], decoder_version=2)]
    assert merge_sessions(old, new).turns == new
