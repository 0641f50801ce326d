"""Corrects turns that were decoded wrongly in one copy of a session, using evidence that only the other copy had.

Each correction takes (session, reference) and returns the corrected session.
"""

from __future__ import annotations

from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from ai_history.merge.alignment import get_stored_timestamp
from ai_history.merge.policies import PRUNED_KEY
from ai_history.model import CARRIED_OVER_KEY, DERIVED_ID_PREFIX, Session, get_message_text, is_prompt_or_task
from ai_history.model.usage import COST_DECIMALS, USAGE_ATTRIBUTES

if TYPE_CHECKING:
    from ai_history.model.turn import ToolResult, Turn

DUPLICATE_EVENT_TYPES = ("context", "command")
DUPLICATE_EVENT_WINDOW = timedelta(minutes=1)  # a store writes all records of one prompt within this time
MAX_TIMESTAMP = "9"  # sorts after every timestamp before the year 9000


def apply_corrections(old: Session, new: Session) -> tuple[Session, Session]:
    """Correct each of `old` and `new` with the other as the reference."""
    if not old or not new:
        return old, new
    old, new = _correct_turn_types(old, new), _correct_turn_types(new, old)
    new = subtract_carried_over_usage(new, old)  # first, so that the old value wins if both copies have one
    return subtract_carried_over_usage(old, new), new


def _correct_turn_types(session: Session, reference: Session) -> Session:
    for correct in (
        drop_untimed_compactions,
        drop_relocated_tool_calls,
        trim_split_responses,
        drop_empty_compactions,
        drop_duplicate_prompt_events,
        convert_prompts_to_tasks,
    ):
        session = correct(session, reference)
    return session


def trim_split_responses(session: Session, reference: Session) -> Session:
    """Remove the calls, results and attachments that a newer decoder split off into new turns of `reference`.

    Needed by fixtures/claude_code/responses, whose gateway responses version 1 of the decoder joined.
    """
    if session[0].decoder_version >= reference[0].decoder_version:
        return session
    archived_ids, reference_ids = {turn.id for turn in session}, {turn.id for turn in reference}
    new_turns = {call.id: turn for turn in reference if turn.id not in archived_ids for call in turn.tool_calls}
    unmoved_calls = {(turn.id, call.id) for turn in reference for call in turn.tool_calls}
    turns = []
    for turn in session:
        call_ids = {call.id for call in turn.tool_calls if (turn.id, call.id) not in unmoved_calls}
        moved_ids = {call_id for call_id in call_ids & new_turns.keys() if not call_id.startswith(DERIVED_ID_PREFIX)}
        if turn.id in reference_ids and moved_ids:
            moved_attachments = [item for call_id in moved_ids for item in new_turns[call_id].attachments]
            remaining_fields = {
                "tool_calls": [call for call in turn.tool_calls if call.id not in moved_ids],
                "tool_results": [result for result in turn.tool_results if not _is_moved(result, moved_ids, new_turns)],
                "attachments": [item for item in turn.attachments if item not in moved_attachments],
            }
            turn = turn.model_copy(update=remaining_fields)
        turns.append(turn)
    return turns


def _is_moved(result: ToolResult, moved_ids: set[str], new_turns: dict[str, Turn]) -> bool:
    """Return whether the turn that has the call of `result` now has a result for it that is not pruned."""
    new_results = new_turns[result.call_id].tool_results if result.call_id in moved_ids else ()
    return any(
        new.call_id == result.call_id and (new.output == result.output or PRUNED_KEY not in (new.details or ()))
        for new in new_results
    )


def drop_untimed_compactions(session: Session, reference: Session) -> Session:
    """Drop compaction summaries read from a sidecar file, if `reference` has them with a stored timestamp.

    Needed by fixtures/kimi/cli, exported while its wire log grows.
    """
    superseded_texts = (
        _collect_compaction_texts(reference, inferred=False)
        - _collect_compaction_texts(reference, inferred=True)
        - _collect_compaction_texts(session, inferred=False)
    )
    turns = [turn for turn in session if turn.event != "compaction" or get_message_text(turn) not in superseded_texts]
    return turns or session


def drop_empty_compactions(session: Session, reference: Session) -> Session:
    """Drop an empty compaction after a prompt that a newer decoder, in `reference`, reads as that compaction's summary.

    Needed by fixtures/codex/imported, archived by decoder version 1.
    """
    if session[0].decoder_version >= reference[0].decoder_version:
        return session
    summaries = _collect_compaction_texts(reference, inferred=False)
    return session[:1] + [
        turn
        for previous_turn, turn in pairwise(session)
        if turn.event != "compaction" or turn.detail or previous_turn.text not in summaries
    ]


def _collect_compaction_texts(session: Session, *, inferred: bool) -> set[str]:
    compactions = (turn for turn in session if turn.event == "compaction")
    return {get_message_text(turn) for turn in compactions if turn.timestamp_inferred == inferred} - {""}


def drop_duplicate_prompt_events(session: Session, reference: Session) -> Session:
    """Drop events that duplicate a prompt that only `reference` has.

    Some stores write a prompt as two records. In a copy that ends between them, the first is decoded as an event.
    Needed by fixtures/codex/paginated, exported while it grows.
    """
    if session[0].decoder_version > reference[0].decoder_version:
        return session  # the older decoder may have taken the event for a prompt
    prompt_timestamps = {turn.timestamp for turn in session if is_prompt_or_task(turn)}
    missing_prompts = [
        turn
        for turn in reference
        if is_prompt_or_task(turn) and not turn.timestamp_inferred and turn.timestamp not in prompt_timestamps
    ]
    # The absence of an event from a reference that has lost its first turns is no evidence.
    if not missing_prompts or min(prompt_timestamps, default=MAX_TIMESTAMP) < reference[0].timestamp:
        return session
    reference_events = {
        (turn.timestamp, turn.event, get_message_text(turn))
        for turn in reference
        if turn.event in DUPLICATE_EVENT_TYPES
    }
    retained_turns: Session = []
    next_message_timestamp = MAX_TIMESTAMP
    for turn in reversed(session):
        if turn.role != "system":
            next_message_timestamp = turn.timestamp
        elif (
            turn.event in DUPLICATE_EVENT_TYPES
            and (timestamp := get_stored_timestamp(turn))
            and (timestamp, turn.event, get_message_text(turn)) not in reference_events
            and any(
                timestamp <= prompt.timestamp < next_message_timestamp and _is_duplicate_of_prompt(turn, prompt)
                for prompt in missing_prompts
            )
        ):
            continue
        retained_turns.append(turn)
    return retained_turns[::-1] or session


def _is_duplicate_of_prompt(event: Turn, prompt: Turn) -> bool:
    if datetime.fromisoformat(prompt.timestamp) - datetime.fromisoformat(event.timestamp) > DUPLICATE_EVENT_WINDOW:
        return False
    if text := get_message_text(prompt):
        return text in get_message_text(event)
    return bool(prompt.attachments) and prompt.attachments == event.attachments


def drop_relocated_tool_calls(session: Session, reference: Session) -> Session:
    """Drop responses that consist of tool calls which a newer decoder has in other turns of `reference`.

    Needed by Copilot Chat's calls with two display parts, which decoder version 1 split into two responses.
    """
    if session[0].decoder_version >= reference[0].decoder_version:
        return session
    reference_ids = {turn.id for turn in reference}
    turns_by_call_id = {call.id: turn for turn in reference for call in turn.tool_calls}

    def is_relocated(turn: Turn) -> bool:
        if turn.id in reference_ids or turn.id.startswith(DERIVED_ID_PREFIX) or not turn.tool_calls:
            return False
        target = turns_by_call_id.get(turn.tool_calls[0].id)
        return (
            target is not None
            and turn.text in target.text
            and turn.reasoning in target.reasoning
            and not turn.usage
            and all(call in target.tool_calls for call in turn.tool_calls)
            and all(result in target.tool_results for result in turn.tool_results)
            and all(attachment in target.attachments for attachment in turn.attachments)
        )

    return [turn for turn in session if not is_relocated(turn)] or session


def convert_prompts_to_tasks(session: Session, reference: Session) -> Session:
    """Convert prompts to task events where `reference` shows that a model or a scheduler wrote them.

    Often only an index file, which may be written later or deleted earlier than the transcript, has that information.
    Needed by fixtures/roo/native, after a child's history_item.json is deleted.
    """
    is_orphan = bool(reference[0].parent_session_id) and not session[0].parent_session_id
    if not is_orphan and session[0].decoder_version > reference[0].decoder_version:
        return session
    task_details = {get_message_text(turn): turn.detail for turn in reference if turn.event == "task"}
    missing_task_counts = _count_tasks(reference) - _count_tasks(session)
    has_only_tasks = is_orphan and all(turn.role != "user" for turn in reference)
    if not missing_task_counts and not has_only_tasks:
        return session
    turns = []
    for turn in session:
        is_prompt, text = turn.role == "user", get_message_text(turn)
        if missing_task_counts[text] and (is_prompt or (is_orphan and turn.event == "context")):
            missing_task_counts[text] -= 1
            turn = _convert_to_task(turn, task_details[text])
        elif is_prompt and has_only_tasks:
            turn = _convert_to_task(turn, {"text": turn.text, "context": turn.detail} if turn.detail else turn.text)
        turns.append(turn)
    return turns


def _count_tasks(session: Session) -> Counter[str]:
    return Counter(text for turn in session if turn.event == "task" and (text := get_message_text(turn)))


def _convert_to_task(turn: Turn, detail: Any) -> Turn:
    return turn.model_copy(update={"role": "system", "event": "task", "text": "", "detail": detail})


def subtract_carried_over_usage(session: Session, reference: Session) -> Session:
    """Subtract other sessions' usage from a cumulative total, by the amounts that `reference` recorded.

    A decoder cannot subtract that usage after the other sessions have been deleted.
    Needed by the compacted sessions in tests/decoders/test_droid.py, after the earlier session is deleted.
    """
    notices = {turn.id: turn for turn in reference if _get_carried_over_usage(turn)}
    return [_replace_carried_over_usage(turn, notices[turn.id]) if turn.id in notices else turn for turn in session]


def _get_carried_over_usage(turn: Turn) -> dict[str, float]:
    is_notice = turn.event == "notice" and isinstance(turn.detail, dict)
    return turn.detail.get(CARRIED_OVER_KEY, {}) if is_notice else {}


def _replace_carried_over_usage(notice: Turn, reference_notice: Turn) -> Turn:
    subtracted, expected = _get_carried_over_usage(notice), _get_carried_over_usage(reference_notice)
    counts = {
        attribute: round(max(0, count + (subtracted.get(key) or 0) - (expected.get(key) or 0)), COST_DECIMALS)
        for key, attribute in USAGE_ATTRIBUTES.items()
        if (count := getattr(notice.usage, attribute, None)) is not None
    }
    usage = notice.usage and notice.usage.model_copy(update=counts)
    return notice.model_copy(update={"usage": usage, "detail": reference_notice.detail})
