"""The cached data of a session that `blame` needs: a small index, the hunks of each file, and the prompts."""

import marshal
from heapq import nsmallest
from typing import NamedTuple

from ai_history.model import Session, get_message_text, is_prompt_or_task
from ai_history.model.commits import iter_commits
from ai_history.query.blame.authorship import AuthoredHunk, collect_authored_hunks, get_turn_time
from ai_history.query.blame.lines import hash_distinctive_lines, normalize_line
from ai_history.query.extracts import Extract
from ai_history.query.summary_cache import ListedSession, SummaryCache

SAMPLE_LINE_COUNT = 16


class CommitCall(NamedTuple):
    hash: str  # empty if git did not print it
    subject: str
    turn_number: int
    time: float


class SessionIndex(NamedTuple):
    line_samples: dict[str, list[tuple[int, int]]]  # changed path -> (checksum, length) of some of the added lines
    commit_calls: list[CommitCall]


class TurnRecord(NamedTuple):
    timestamp: str
    is_active: bool
    prompt: str | None  # None unless the turn is a prompt or a task


def _build_parts(session: Session) -> tuple[bytes, ...]:
    hunks_by_path = collect_authored_hunks(session)
    samples = {path: _sample_added_lines(hunks) for path, hunks in hunks_by_path.items()}
    commit_calls = [
        (*commit, turn_number, get_turn_time(turn))
        for turn_number, turn in enumerate(session, 1)
        if not turn.inherited
        for commit in iter_commits(turn)
    ]
    # Marshalled twice, so that a query decodes only the hunks of its files.
    packed_hunks = {path: marshal.dumps([*map(tuple, hunks)]) for path, hunks in hunks_by_path.items()}
    turns = [
        (turn.timestamp, turn.active, get_message_text(turn) if is_prompt_or_task(turn) else None) for turn in session
    ]
    return marshal.dumps((samples, commit_calls)), marshal.dumps(packed_hunks), marshal.dumps(turns)


def _sample_added_lines(hunks: list[AuthoredHunk]) -> list[tuple[int, int]]:
    lines = (normalize_line(hunk.lines[index]) for hunk in hunks for index in hunk.added_indexes)
    return nsmallest(SAMPLE_LINE_COUNT, hash_distinctive_lines(lines).items())


BLAME_EXTRACT = Extract(("blame-index", "blame-hunks", "blame-turns"), _build_parts)


def read_index(cache: SummaryCache, session: ListedSession) -> SessionIndex:
    samples, commit_calls = cache.load_extract(session, BLAME_EXTRACT, 0) or ({}, [])
    return SessionIndex(samples, list(map(CommitCall._make, commit_calls)))


def read_hunks(cache: SummaryCache, session: ListedSession, paths: set[str]) -> dict[str, list[AuthoredHunk]]:
    packed_hunks = cache.load_extract(session, BLAME_EXTRACT, 1) or {}
    return {path: [*map(AuthoredHunk._make, marshal.loads(packed_hunks[path]))] for path in paths & {*packed_hunks}}


def read_turn_records(cache: SummaryCache, session: ListedSession) -> list[TurnRecord]:
    return list(map(TurnRecord._make, cache.load_extract(session, BLAME_EXTRACT, 2) or ()))
