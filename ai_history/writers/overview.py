"""What happened in a session: its duration, the files that it changed and the commits that it made."""

from collections import Counter
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from ai_history.model import Session
from ai_history.model.commits import iter_commits
from ai_history.writers.durations import format_exact_duration
from ai_history.writers.sanitizer import TextSanitizer

IDLE_SECONDS = 30 * 60  # a longer gap between two turns is not active time


class Commit(NamedTuple):
    hash: str  # empty if git did not print it
    subject: str
    turn_number: int


class SessionOverview(NamedTuple):
    """Text is redacted and unescaped. Inherited turns are excluded, since they happened in another session."""

    duration_seconds: float  # from the first turn to the last; 0 if unknown
    active_seconds: float
    changed_files: dict[str, int]  # the number of turns that modified each path, most modified first
    commits: list[Commit]

    def format_duration(self) -> str:
        """Return the duration, with the active time if it differs, or "" if it is unknown."""
        if self.duration_seconds < 1:
            return ""
        duration, active_time = map(format_exact_duration, (self.duration_seconds, self.active_seconds))
        return duration if duration == active_time or self.active_seconds < 1 else f"{duration} ({active_time} active)"


def build_overview(session: Session, sanitizer: TextSanitizer, first_turn_number: int = 1) -> SessionOverview:
    turns = {number: turn for number, turn in enumerate(session, first_turn_number) if not turn.inherited}
    times = sorted([datetime.fromisoformat(turn.timestamp) for turn in turns.values() if not turn.timestamp_inferred])
    gaps = [(end - start).total_seconds() for start, end in pairwise(times)]
    file_counts = Counter([sanitizer.sanitize_name(path) for turn in turns.values() for path in turn.files_touched])
    commits = [
        Commit(commit_hash, sanitizer.sanitize_name(subject), turn_number)
        for turn_number, turn in turns.items()
        for commit_hash, subject in iter_commits(turn)
    ]
    active_seconds = sum([gap for gap in gaps if gap <= IDLE_SECONDS])
    return SessionOverview(sum(gaps), active_seconds, dict(file_counts.most_common()), commits)
