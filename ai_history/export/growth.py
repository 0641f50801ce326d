"""Recognize a session that only grew since its JSONL was written, so that its archived turns need no merge."""

from pathlib import Path

from ai_history.archive.directory import COPY_BUFFER_BYTES
from ai_history.archive.jsonl import JsonlComparison, compare_with_file
from ai_history.decoders.base.sealing import ResumeError
from ai_history.merge.sessions import merge_sessions
from ai_history.merge.turns import merge_turns
from ai_history.model import Session
from ai_history.model.serialization import parse_turn, serialize_turns
from ai_history.model.turn import Turn
from ai_history.model.turn_view import get_view_parser


def compare_with_archived(path: Path, decoded: Session) -> tuple[Session, JsonlComparison]:
    """Compare `decoded` with the file at `path`, and return the session that the comparison describes.

    The first turn has the session's metadata, such as a running cost, which changes as the session grows. If nothing
    else differs, the two versions of that turn are merged.
    """
    comparison = compare_with_file(path, decoded)
    if comparison.turn_count or comparison.result != "different":
        return decoded, comparison
    with path.open("rb") as file:
        first_line = file.readline()
    try:
        first_turn = _merge_first_turns(parse_turn(first_line), decoded[0])
    except ValueError:
        return decoded, comparison
    if not first_turn:
        return decoded, comparison
    session = [first_turn, *decoded[1:]]
    later_comparison = _compare_later_turns(path, session, first_line, 1, len(first_line))
    return (decoded, comparison) if later_comparison.result == "different" else (session, later_comparison)


def join_with_archived(path: Path, resumed: Session) -> tuple[Session, JsonlComparison]:
    """Complete `resumed`, a session's first turn and its last turns, with those between them in the file at `path`.

    Those are read-only views. Raise `ResumeError` unless they would equal the turns of a full decoding.
    """
    if len(resumed) < 2:
        raise ResumeError("no turn is open")
    first_turn, *later_turns = resumed
    parse_view, views = get_view_parser(), []
    with path.open("rb", buffering=COPY_BUFFER_BYTES) as file:
        byte_count = len(first_line := file.readline())
        for line in file:
            if (view := parse_view(line)).id == later_turns[0].id:
                archived_turns = list(map(parse_turn, (line, *file)))
                break
            views.append(view)
            byte_count += len(line)
        else:
            raise ResumeError("the archive lacks the first open turn")
    # That turn has the session's fields, and the values that later turns inherit from earlier ones.
    if archived_turns[0] != later_turns[0]:
        raise ResumeError("the first open turn has changed")
    if not {turn.id for turn in resumed}.isdisjoint([view.id for view in views]):
        raise ResumeError("a turn has the id of a sealed turn")
    later_turns, has_archive_only_data = merge_sessions(archived_turns, later_turns)
    if has_archive_only_data or not (merged_first_turn := _merge_first_turns(parse_turn(first_line), first_turn)):
        raise ResumeError("an archived turn has other content")
    session = [merged_first_turn, *views, *later_turns]
    return session, _compare_later_turns(path, session, first_line, 1 + len(views), byte_count)


def _merge_first_turns(archived: Turn, decoded: Turn) -> Turn | None:
    """Return None unless the turns differ only in the metadata, which has the session's running state."""
    is_same = archived.model_copy(update={"metadata": decoded.metadata}) == decoded
    return merge_turns(archived, decoded) if is_same else None


def _compare_later_turns(
    path: Path, session: Session, first_line: bytes, turn_count: int, byte_count: int
) -> JsonlComparison:
    comparison = compare_with_file(path, session, turn_count, byte_count)
    if comparison.result == "equal" and serialize_turns(session[:1]) != first_line:
        return comparison._replace(result="shorter")
    return comparison
