"""Merges turns from a partial log, such as a prompt history. Only their prompt texts are reliable enough to compare."""

from collections import Counter

from ai_history.merge.alignment import get_last_stored_timestamp, get_stored_timestamp
from ai_history.model import PARTIAL_LOG_ID_PREFIX, Session, get_message_text, is_prompt_or_task


def split_partial_turns(session: Session) -> tuple[Session, Session]:
    """Return (the turns from a full transcript, the turns from a partial log)."""
    if partial_turns := [turn for turn in session if turn.id.startswith(PARTIAL_LOG_ID_PREFIX)]:
        return [turn for turn in session if not turn.id.startswith(PARTIAL_LOG_ID_PREFIX)], partial_turns
    return session, []


def select_additional_turns(full_turns: Session, partial_turns: Session) -> Session:
    """Return the suffix of `partial_turns` from the first prompt that is later than `full_turns` and not in them."""
    prompts, end_timestamp = _list_prompt_texts(full_turns), get_last_stored_timestamp(full_turns)
    position, start = 0, None
    for index, turn in enumerate(partial_turns):
        if not is_prompt_or_task(turn):
            continue
        if (text := get_message_text(turn)) in prompts[position:]:
            position, start = prompts.index(text, position) + 1, None
        elif start is None and (turn.timestamp_inferred or turn.timestamp > end_timestamp):
            start = index
    return [] if start is None else partial_turns[start:]


def drop_superseded_turns(added_full_turns: Session, partial_turns: Session) -> Session:
    """Return `partial_turns` without the exchanges whose prompts are in `added_full_turns`."""
    prompt_counts = Counter(_list_prompt_texts(added_full_turns))
    commands = [f"\n{get_message_text(turn)}\n" for turn in added_full_turns if turn.event == "command"]
    retained_turns, is_superseded = [], bool(prompt_counts)
    for turn in partial_turns:
        if is_prompt_or_task(turn):
            text = get_message_text(turn)
            is_superseded = prompt_counts[text] > 0 or _remove_matching_command(commands, text)
            prompt_counts[text] -= 1
        if not is_superseded:
            retained_turns.append(turn)
    return retained_turns


def join_turns(full_turns: Session, partial_turns: Session) -> Session:
    """Put the `partial_turns` that predate `full_turns` before them, and the others after them."""
    start_timestamp = min(filter(None, map(get_stored_timestamp, full_turns)), default="")
    earlier_count = sum(not turn.timestamp_inferred and turn.timestamp < start_timestamp for turn in partial_turns)
    return partial_turns[:earlier_count] + full_turns + partial_turns[earlier_count:]


def _remove_matching_command(commands: list[str], text: str) -> bool:
    """Remove the first of `commands` that contains the line `text`: a prompt history logs shell escapes as prompts."""
    if command := next((command for command in commands if text and f"\n{text}\n" in command), None):
        commands.remove(command)
    return bool(command)


def _list_prompt_texts(session: Session) -> list[str]:
    return [get_message_text(turn) for turn in session if is_prompt_or_task(turn)]
