"""Matches the turns of a new copy of a session to the same turns in an old copy."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING

from ai_history.common.json_codec import serialize_json
from ai_history.merge.values import contains_text
from ai_history.model import DERIVED_ID_PREFIX, Session

if TYPE_CHECKING:
    from ai_history.model.turn import Turn

Matches = dict[int, int]  # index in new -> index in old
Gap = tuple[list[int], list[int]]  # the unmatched old and new indexes between two consecutive matches
MAX_CANDIDATE_COUNT = 50  # per turn
MIN_DISTINCTIVE_TEXT_LENGTH = 30  # shorter texts can be equal by coincidence


def align_turns(old: Session, new: Session) -> Matches:
    """Match turns in passes, from the most reliable evidence to the least."""
    matches: Matches = {}
    for get_key in (_get_stored_id, _get_timestamped_content_key):
        _match_by_key(old, new, matches, get_key)
    for gap in list(_iter_gaps(matches, len(old), len(new))):
        matches.update(_match_common_runs(old, new, gap))
    for gap in list(_iter_gaps(matches, len(old), len(new))):
        matches.update(_match_modified_turns(old, new, gap, matches))
    if len(matches) < min(len(old), len(new)):
        _match_prompts_by_response(old, new, matches)
    return matches


def get_stored_timestamp(turn: Turn) -> str | None:
    return None if turn.timestamp_inferred else turn.timestamp


def get_last_stored_timestamp(session: Session) -> str:
    return max(filter(None, map(get_stored_timestamp, session)), default="")


def _get_stored_id(turn: Turn) -> Hashable:
    return None if turn.id.startswith(DERIVED_ID_PREFIX) else turn.id


def _get_content_key(turn: Turn) -> Hashable:
    calls = tuple((call.name, call.summary) for call in turn.tool_calls)
    fallback_content = None if turn.text or calls else (turn.reasoning, serialize_json(turn.detail))
    return turn.role, turn.event, turn.text, calls, fallback_content


def _get_timestamped_content_key(turn: Turn) -> Hashable:
    return get_stored_timestamp(turn) and (turn.timestamp, _get_content_key(turn))


def _match_by_key(old: Session, new: Session, matches: Matches, get_key: Callable[[Turn], Hashable]) -> None:
    matched_old_indexes = set(matches.values())
    indexes_by_key: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for index, turn in enumerate(old):
        if index not in matched_old_indexes and (key := get_key(turn)):
            indexes_by_key[key].append(index)
    for index, turn in enumerate(new):
        if index not in matches and (candidates := indexes_by_key.get(get_key(turn))):
            matches[index] = candidates.popleft()


def _iter_gaps(matches: Matches, old_count: int, new_count: int) -> Iterator[Gap]:
    matched_old_indexes = set(matches.values())
    old_start = new_start = 0
    for new_end, old_end in [*sorted(matches.items()), (new_count, old_count)]:
        if old_end < old_start:
            continue  # a reordered match does not delimit a gap
        if old_end > old_start and new_end > new_start:
            old_indexes = [index for index in range(old_start, old_end) if index not in matched_old_indexes]
            new_indexes = [index for index in range(new_start, new_end) if index not in matches]
            if old_indexes and new_indexes:
                yield old_indexes, new_indexes
        old_start, new_start = old_end + 1, new_end + 1


def _have_stored_timestamps(first: Turn, second: Turn) -> bool:
    return not (first.timestamp_inferred or second.timestamp_inferred)


def _can_match(old: Turn, new: Turn) -> bool:
    """Return whether the stored timestamps are equal or, without both, whether at most one id is stored."""
    if _have_stored_timestamps(old, new):
        return old.timestamp == new.timestamp
    return not (_get_stored_id(old) and _get_stored_id(new))


def _match_common_runs(old: Session, new: Session, gap: Gap) -> Iterator[tuple[int, int]]:
    """Yield (new index, old index) for the longest common run that starts at each unmatched new turn."""
    old_indexes, new_indexes = gap
    old_keys = {index: _get_content_key(old[index]) for index in old_indexes}
    new_keys = {index: _get_content_key(new[index]) for index in new_indexes}
    old_indexes_by_key: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, key in old_keys.items():
        old_indexes_by_key[key].append(index)

    def measure_run(old_start: int, new_start: int) -> int:
        length = 0
        while old_start + length in old_keys and new_start + length in new_keys:
            old_turn, new_turn = old[old_start + length], new[new_start + length]
            is_equal = old_keys[old_start + length] == new_keys[new_start + length]
            if not (_can_match(old_turn, new_turn) and (is_equal or _is_either_truncated(old_turn, new_turn))):
                # With a different response, a short prompt ("yes") is a repetition and a long one is a retry.
                last_turn = new[new_start + length - 1]
                is_repeated = length and last_turn.role == "user" and len(last_turn.text) < MIN_DISTINCTIVE_TEXT_LENGTH
                return length - 1 if is_repeated else length
            length += 1
        return length

    next_old_index = old_indexes[0]
    for new_index in new_indexes:
        if new_index not in new_keys:
            continue
        candidates = _select_candidates(old_indexes_by_key[new_keys[new_index]], next_old_index)
        runs = ((measure_run(candidate, new_index), candidate) for candidate in candidates)
        length, old_index = max(runs, key=itemgetter(0), default=(0, 0))
        is_at_gap_end = old_index + 1 not in old_keys or new_index + 1 not in new_keys
        is_same_exchange = next_old_index <= old_index and all(
            turn.role != "user" for turn in old[next_old_index : old_index + 1]
        )
        is_distinctive = len(new[new_index].text) >= MIN_DISTINCTIVE_TEXT_LENGTH
        if length > 1 or (length and (is_at_gap_end or is_same_exchange or is_distinctive)):
            for offset in range(length):
                del old_keys[old_index + offset], new_keys[new_index + offset]
                yield new_index + offset, old_index + offset
            next_old_index = old_index + length


def _select_candidates(indexes: list[int], expected_index: int) -> tuple[int, ...]:
    """Return a bounded subset of the sorted `indexes`: those after `expected_index`, those before it, and the last."""
    position = bisect_left(indexes, expected_index)
    return (
        *indexes[position : position + MAX_CANDIDATE_COUNT],
        *indexes[max(0, position - MAX_CANDIDATE_COUNT) : position],
        *indexes[-MAX_CANDIDATE_COUNT:],
    )


def _match_modified_turns(old: Session, new: Session, gap: Gap, matches: Matches) -> list[tuple[int, int]]:
    """Match turns that were extended, truncated, or decoded differently by another decoder version."""
    old_indexes, new_indexes = gap
    is_one_to_one = len(old_indexes) == len(new_indexes)
    gap_matches: list[tuple[int, int]] = []
    start = 0
    for new_position, new_index in enumerate(new_indexes):
        for old_position, old_index in enumerate(old_indexes[start : start + MAX_CANDIDATE_COUNT], start):
            old_turn, new_turn = old[old_index], new[new_index]
            if not _can_match(old_turn, new_turn):
                continue
            has_same_timestamp = _have_stored_timestamps(old_turn, new_turn)
            follows_match = (
                (new_index - 1, old_index - 1) in gap_matches[-1:]
                or matches.get(new_index - 1) == old_index - 1
                or new_index == old_index == 0
            )
            is_redecoded = old_turn.decoder_version != new_turn.decoder_version
            if (is_redecoded and (has_same_timestamp or (is_one_to_one and old_position == new_position))) or (
                (has_same_timestamp or follows_match) and _is_either_truncated(old_turn, new_turn)
            ):
                gap_matches.append((new_index, old_index))
                start = old_position + 1
                break
    return gap_matches


def _match_prompts_by_response(old: Session, new: Session, matches: Matches) -> None:
    """Match equal prompts whose responses match, regardless of the events between prompt and response."""
    matched_old_indexes = set(matches.values())
    for new_response_index, old_response_index in list(matches.items()):
        if new[new_response_index].role != "assistant":
            continue
        new_index = _find_previous_message(new, new_response_index)
        old_index = _find_previous_message(old, old_response_index)
        if new_index is None or old_index is None or new_index in matches or old_index in matched_old_indexes:
            continue
        old_turn, new_turn = old[old_index], new[new_index]
        is_same_prompt = new_turn.role == "user" and _get_content_key(old_turn) == _get_content_key(new_turn)
        if is_same_prompt and _can_match(old_turn, new_turn):
            matches[new_index] = old_index


def _find_previous_message(session: Session, end: int) -> int | None:
    return next((index for index in reversed(range(end)) if session[index].role != "system"), None)


def _is_either_truncated(first: Turn, second: Turn) -> bool:
    """Return whether one turn is a prefix of the other. Only responses are streamed; other turns need timestamps."""
    if (first.role, first.event) != (second.role, second.event):
        return False
    if first.role != "assistant" and not _have_stored_timestamps(first, second):
        return False
    return _is_prefix(first, second) or _is_prefix(second, first)


def _is_prefix(prefix: Turn, turn: Turn) -> bool:
    return (
        contains_text(turn.text, prefix.text)
        and len(prefix.tool_calls) <= len(turn.tool_calls)
        and all(
            call.name == prefix_call.name and (call.summary.startswith(prefix_call.summary) or not call.summary)
            for prefix_call, call in zip(prefix.tool_calls, turn.tool_calls, strict=False)
        )
        and bool(prefix.text or prefix.tool_calls or contains_text(turn.reasoning, prefix.reasoning))
    )
