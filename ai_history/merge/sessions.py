"""Merges a new copy of a session into an old one, so that no turn is lost or duplicated."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_history.common.hashing import compute_digest
from ai_history.merge import partial_logs
from ai_history.merge.alignment import Matches, align_turns, get_last_stored_timestamp, get_stored_timestamp
from ai_history.merge.corrections import apply_corrections
from ai_history.merge.turns import merge_session_fields, merge_turns
from ai_history.merge.values import is_superset
from ai_history.model import DERIVED_ID_PREFIX, SESSION_METADATA_KEY, USAGE_REMAINDER_ID_SUFFIX, Session
from ai_history.model.usage import COST_DECIMALS, USAGE_ATTRIBUTES, sum_usage

if TYPE_CHECKING:
    from ai_history.model.turn import Turn


class MergeResult(NamedTuple):
    turns: Session
    has_archive_only_data: bool  # whether `turns` has data that the new copy lacks


def merge_sessions(old: Session, new: Session) -> MergeResult:
    """Merge `new` into `old`, without modifying either. Either may be empty."""
    corrected_old, corrected_new = apply_corrections(old, new)
    turns, has_archive_only_data = _merge_with_partial_logs(corrected_old, corrected_new)
    # Queries skip an archive that has no data of its own, so a correction counts as such data.
    is_corrected = corrected_new != new or _compute_statistics(turns) != _compute_statistics(new)
    return MergeResult(turns, has_archive_only_data or is_corrected)


def _compute_statistics(session: Session) -> tuple[int, int, set[str | None]]:
    output_tokens = sum(turn.usage.output or 0 for turn in session if turn.usage)
    return output_tokens, sum(turn.inherited for turn in session), {turn.parent_session_id for turn in session}


def _merge_with_partial_logs(old: Session, new: Session) -> MergeResult:
    """Merge the turns from full transcripts and those from partial logs separately, then join them."""
    (old_full, old_partial), (new_full, new_partial) = map(partial_logs.split_partial_turns, (old, new))
    if not (old_full or new_full) or not (old_partial or new_partial):
        return _merge_turn_lists(old, new)
    full = _merge_turn_lists(old_full, new_full)
    old_ids = {turn.id for turn in old_full}
    partial = _merge_turn_lists(
        partial_logs.drop_superseded_turns([turn for turn in full.turns if turn.id not in old_ids], old_partial),
        partial_logs.select_additional_turns(full.turns, new_partial),
    )
    session_fields = merge_session_fields((new or old)[0], full.turns[0])
    turns = _set_fields(partial_logs.join_turns(full.turns, partial.turns), session_fields)
    return MergeResult(turns, full.has_archive_only_data or partial.has_archive_only_data)


def _merge_turn_lists(old: Session, new: Session) -> MergeResult:
    """Keep the order of `old`, and insert each run of unmatched new turns before the next matched turn, or last."""
    if not old or not new:
        return MergeResult(old or new, bool(old))
    matches = align_turns(old, new)
    new_turns_by_old_index = {old_index: new[new_index] for new_index, old_index in matches.items()}
    insertions = _group_insertions(new, matches, len(old))
    old_turns_by_id = {turn.id: turn for turn in old}
    used_ids = set(old_turns_by_id)
    restored_variant_ids: set[str] = set()
    turns: Session = []
    unmatched_turns: Session = []
    has_archive_only_data = len(matches) < len(old)
    # A copy that ends before `old` does not reflect later rewinds.
    is_new_outdated = has_archive_only_data and "" < get_last_stored_timestamp(new) < get_last_stored_timestamp(old)
    for index, old_turn in enumerate(old):
        if (new_turn := new_turns_by_old_index.get(index)) is None:
            unmatched_turns.append(old_turn)
            continue
        turns += _concatenate_runs(unmatched_turns, insertions.get(index, []), used_ids)
        unmatched_turns = []
        if is_new_outdated:
            new_turn = new_turn.model_copy(update={"active": old_turn.active})
        merged_turn = merge_turns(old_turn, new_turn)
        if merged_turn is None:  # the new content takes the id, and the old content becomes an inactive variant
            merged_turn = new_turn.model_copy(update={"id": old_turn.id})
            if variant := old_turns_by_id.get(_compute_variant_id(merged_turn)):
                restored_variant_ids.add(variant.id)
                merged_turn = merge_turns(variant.model_copy(update={"id": old_turn.id}), merged_turn) or merged_turn
            if (variant_id := _compute_variant_id(old_turn)) not in used_ids:
                changes = {"id": variant_id, "active": False, "usage": None, "inherited_usage": None}
                turns.append(old_turn.model_copy(update=changes))
            has_archive_only_data = True
        elif merged_turn is not new_turn and _measure_content(merged_turn) > _measure_content(new_turn):
            has_archive_only_data = True
        turns.append(merged_turn)
    turns += _concatenate_runs(unmatched_turns, insertions.get(len(old), []), used_ids)
    turns = _recompute_usage_remainders([turn for turn in turns if turn.id not in restored_variant_ids], old, new)
    turns = _drop_repeated_session_metadata(turns)
    return MergeResult(_set_fields(turns, merge_session_fields(old[0], new[0])), has_archive_only_data)


def _drop_repeated_session_metadata(turns: Session) -> Session:
    """Remove the session's metadata from a turn that is no longer the first, if the first turn has all of it."""
    session_metadata = (turns[0].metadata or {}).get(SESSION_METADATA_KEY)
    turns = list(turns)
    for index, turn in enumerate(turns[1:], 1):
        if (
            turn.metadata
            and SESSION_METADATA_KEY in turn.metadata
            and is_superset(session_metadata, turn.metadata[SESSION_METADATA_KEY])
        ):
            metadata = {key: value for key, value in turn.metadata.items() if key != SESSION_METADATA_KEY}
            turns[index] = turn.model_copy(update={"metadata": metadata or None})
    return turns


def _group_insertions(new: Session, matches: Matches, old_count: int) -> dict[int, Session]:
    """Return the runs of unmatched turns of `new`, keyed by the old index before which each is inserted."""
    insertions: dict[int, Session] = {}
    run: Session = []
    for index, turn in enumerate(new):
        if index not in matches:
            run.append(turn)
        elif run:
            insertions[matches[index]], run = run, []
    return insertions | {old_count: run}


def _recompute_usage_remainders(turns: Session, old: Session, new: Session) -> Session:
    """Set each remainder notice so that the total of `turns` is the larger of the totals of `old` and `new`.

    A store's remainder grows when it deletes a turn, and the archive still counts that turn.
    """
    turns = list(turns)
    for index, turn in reversed(list(enumerate(turns))):
        if turn.event and turn.usage and turn.id.endswith(USAGE_REMAINDER_ID_SUFFIX):
            counted, *totals = map(_sum_usage_by_attribute, (turns[:index] + turns[index + 1 :], old, new))
            remainder = {
                name: round(max(0, *(total[name] - counted[name] for total in totals)), COST_DECIMALS)
                for name in counted
                if getattr(turn.usage, name)
            }
            turns[index] = turn.model_copy(update={"usage": turn.usage.model_copy(update=remainder)})
    return turns


def _sum_usage_by_attribute(session: Session) -> dict[str, float]:
    totals: Any = sum_usage(session) or {}
    return {attribute: totals.get(key) or 0 for key, attribute in USAGE_ATTRIBUTES.items()}


def _set_fields(turns: Session, values: dict[str, Any]) -> Session:
    return [turn if values.items() <= vars(turn).items() else turn.model_copy(update=values) for turn in turns]


def _concatenate_runs(old_run: Session, new_run: Session, used_ids: set[str]) -> Session:
    """Keep each run contiguous. `new_run` goes first only if it ended before `old_run` started."""
    new_run = [_assign_unique_id(turn, used_ids) for turn in new_run]
    if old_run and new_run:
        new_end, old_start = get_stored_timestamp(new_run[-1]), get_stored_timestamp(old_run[0])
        if new_end and old_start and new_end < old_start:
            return new_run + old_run
    return old_run + new_run


def _assign_unique_id(turn: Turn, used_ids: set[str]) -> Turn:
    if turn.id in used_ids:
        candidates = (f"{turn.id.partition('#')[0]}#{number}" for number in count(2))
        turn = turn.model_copy(update={"id": next(candidate for candidate in candidates if candidate not in used_ids)})
    used_ids.add(turn.id)
    return turn


def _compute_variant_id(turn: Turn) -> str:
    content = (turn.text, turn.reasoning, turn.detail, [call.input for call in turn.tool_calls])
    return f"{turn.id}{DERIVED_ID_PREFIX}{compute_digest(content)[:8]}"


def _measure_content(turn: Turn) -> int:
    output_length = sum(len(result.output) for result in turn.tool_results)
    return len(turn.text) + len(turn.reasoning) + len(turn.tool_calls) + len(turn.attachments) + output_length
