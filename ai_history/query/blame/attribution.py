"""Find the edit that wrote each line of a target, and the commands that made its commits."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ai_history.common.paths import get_base_name
from ai_history.query.blame.alignment import CLOCK_TOLERANCE_SECONDS, FileAligner
from ai_history.query.blame.authorship import AuthoredHunk
from ai_history.query.blame.extract import CommitCall, read_hunks
from ai_history.query.blame.lines import hash_distinctive_lines
from ai_history.query.blame.paths import RepositoryPaths
from ai_history.query.blame.results import EvidenceKind
from ai_history.query.blame.targets import BlameTarget, Commit, read_author_times
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession

MAX_COMMIT_DELAY_SECONDS = 600  # between a response and the commit that its command makes
MIN_RENAME_LENGTH = 40  # characters of shared lines


class LineMatch(NamedTuple):
    session: ListedSession
    hunk: AuthoredHunk
    hunk_index: int

    @property
    def rank(self) -> tuple[bool, float, bool, int]:
        """Of several edits that wrote a line, the latest counts. Unconfirmed edits and copies come last."""
        return self.hunk.is_confirmed, self.hunk.time, not self.hunk.is_inherited, self.hunk.turn_number


class Attribution:
    def __init__(self, target: BlameTarget, selection: SessionSelection) -> None:
        self._target = target
        self._cache = selection.summary_cache
        self._sessions = selection.matching_sessions
        self._paths = RepositoryPaths(target.root, self._sessions, selection.inventory, self._cache)
        self._aligners = list(map(FileAligner, target.files))
        self._files_by_base_name: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._files_by_checksum: defaultdict[int, list[int]] = defaultdict(list)
        for file_index, file in enumerate(target.files):
            for name in file.names:
                self._files_by_base_name[get_base_name(name)].append((file_index, name))
            for checksum in hash_distinctive_lines(self._aligners[file_index].lines):
                self._files_by_checksum[checksum].append(file_index)

    def match_lines(self) -> dict[tuple[int, int], LineMatch]:
        """Return the edit that wrote each requested line, by (index of the file, index of the line)."""
        matches: dict[tuple[int, int], LineMatch] = {}
        for session in self._sessions:
            pairs = sorted(set(self._iter_edited_files(session)))
            hunks_by_path = read_hunks(self._cache, session, {path for path, _ in pairs}) if pairs else {}
            for path, file_index in pairs:
                requested_indexes = self._target.files[file_index].requested_indexes
                for hunk in hunks_by_path.get(path, ()):
                    for line_index, hunk_index in self._aligners[file_index].match_hunk(hunk):
                        key, match = (file_index, line_index), LineMatch(session, hunk, hunk_index)
                        if line_index in requested_indexes and (key not in matches or match.rank > matches[key].rank):
                            matches[key] = match
        return matches

    def iter_commit_calls(
        self, session: ListedSession, commit: Commit, *, has_lines: bool
    ) -> Iterator[tuple[EvidenceKind, CommitCall]]:
        """Yield the commands of `session` that made `commit`, or a commit that was rebased or squashed into it.

        With `has_lines`, the session is known to have written lines of `commit`.
        """
        is_member = session.key in self._paths.member_keys
        message_lines = [line.removeprefix("* ").strip() for line in commit.message.split("\n")]
        for call in self._paths.indexes[session.key].commit_calls:
            has_subject = call.subject.strip() == message_lines[0]
            if call.hash and (commit.hash or "").startswith(call.hash) and (is_member or has_subject):
                yield "commit_hash", call
            elif has_lines and call.subject.strip() in message_lines:
                if call.time <= commit.commit_time + CLOCK_TOLERANCE_SECONDS:
                    yield "commit_command", call
            elif is_member and has_subject and self._has_author_time(call, commit):
                yield "commit_command", call

    def _has_author_time(self, call: CommitCall, commit: Commit) -> bool:
        """Return whether `commit` has the author time of the commit that `call` made, which a rebase preserves."""
        if author_time := read_author_times(self._target.root, {call.hash} - {""}).get(call.hash):
            return author_time == commit.author_time
        return -CLOCK_TOLERANCE_SECONDS <= commit.author_time - call.time <= MAX_COMMIT_DELAY_SECONDS

    def _iter_edited_files(self, session: ListedSession) -> Iterator[tuple[str, int]]:
        """Yield (path in `session`, index of the target file) for each target file that `session` changed."""
        is_member = session.key in self._paths.member_keys
        for path, sample in self._paths.indexes[session.key].line_samples.items():
            for file_index, name in self._files_by_base_name.get(get_base_name(path), ()):
                if self._paths.is_same_file(path, session, name):
                    yield path, file_index
            # A rename that git has not recorded: the path is gone, and most of its lines are in the target.
            if is_member and (similar_files := self._find_similar_files(sample)):
                relative_path = self._paths.get_relative_path(path, session)
                if not (self._target.has_path(relative_path) if relative_path else os.path.lexists(path)):
                    yield from ((path, file_index) for file_index in similar_files)

    def _find_similar_files(self, sample: list[tuple[int, int]]) -> list[int]:
        shared_lengths: defaultdict[int, int] = defaultdict(int)
        for checksum, length in sample:
            for file_index in self._files_by_checksum.get(checksum, ()):
                shared_lengths[file_index] += length
        min_length = max(MIN_RENAME_LENGTH, sum(length for _, length in sample) / 2) if shared_lengths else 0
        return [file_index for file_index, length in shared_lengths.items() if length >= min_length]
