"""Check `TranscriptOptions`, and resolve them to the range of turns to show."""

from bisect import bisect_right
from collections.abc import Mapping

from ai_history.common.errors import UsageError
from ai_history.common.text import format_count
from ai_history.model import Session, is_active_prompt, is_prompt_or_task
from ai_history.writers.transcript import TranscriptOptions

BUDGET_FORMATS = ("text", "markdown", "json")


def validate_options(options: TranscriptOptions) -> None:
    for name, minimum in (("turn", 1), ("context", 0), ("max_tokens", 1)):
        value = getattr(options, name)
        if value is not None and (type(value) is not int or value < minimum):
            raise UsageError(f"invalid {name} {value!r}; expected an integer of at least {minimum}")
    if options.context is not None and not options.turn:
        raise UsageError("--context needs --turn")
    if options.turn:
        _reject_options("--turn", {"--tail": options.tail, "--grep": options.grep_terms})
    if options.format == "atif":
        _reject_options("--format atif", {"--grep": options.grep_terms})
    if options.max_tokens:
        conflicts = {
            "--turn": options.turn,
            "--grep": options.grep_terms,
            "--verbose": options.verbose,
            "--detail": options.detail,
            "--with-subagents": options.include_children,
        }
        _reject_options("--max-tokens", conflicts)
        if options.format not in BUDGET_FORMATS:
            raise UsageError(f"--max-tokens needs one of the formats {', '.join(BUDGET_FORMATS)}, not {options.format}")


def select_turns(turns: Session, options: TranscriptOptions) -> tuple[int, int | None]:
    """Return the start and end indexes that `options.turn` and `options.context`, or `options.tail`, select."""
    if options.turn:
        return _select_exchanges(turns, options.turn, options.context or 0)
    prompt_indexes = [index for index, turn in enumerate(turns) if is_active_prompt(turn)]
    start_index = prompt_indexes[-options.tail] if options.tail and len(prompt_indexes) > options.tail else 0
    return start_index, options.max_turn_count


def _select_exchanges(turns: Session, turn_number: int, context: int) -> tuple[int, int]:
    """Abandoned prompts start an exchange only if `turn_number` is abandoned too; otherwise they are hidden."""
    if turn_number > len(turns):
        raise UsageError(f"turn {turn_number} is out of range; the session has {format_count(len(turns), 'turn')}")
    is_abandoned = not turns[turn_number - 1].active
    prompt_indexes = [
        index for index, turn in enumerate(turns) if is_prompt_or_task(turn) and (turn.active or is_abandoned)
    ]
    boundaries = [0, *prompt_indexes[1:], len(turns)]  # the turns before the first prompt join its exchange
    position = bisect_right(boundaries, turn_number - 1) - 1
    return boundaries[max(0, position - context)], boundaries[min(len(boundaries) - 1, position + context + 1)]


def _reject_options(option: str, conflicts: Mapping[str, object]) -> None:
    for other_option, value in conflicts.items():
        if value:
            raise UsageError(f"{option} and {other_option} contradict each other")
