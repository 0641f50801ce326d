"""Locate the hunks of edits in a file."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from operator import attrgetter
from typing import NamedTuple

from ai_history.query.blame.authorship import AuthoredHunk
from ai_history.query.blame.lines import MIN_DISTINCTIVE_LENGTH, normalize_line
from ai_history.query.blame.targets import Commit, TargetFile

CLOCK_TOLERANCE_SECONDS = 2  # git truncates its timestamps
MAX_ANCHOR_OCCURRENCES = 50  # a more frequent line starts a run only if it is the first of its hunk
MAX_COMPARISONS = 500_000  # for the runs of that first line
MAX_RARE_OCCURRENCES = 5  # of the lines whose runs are tried first; it affects only the speed
MIN_RUN_LENGTH = 60  # characters that make a run evidence although none of its lines is unique
MAX_PARTIAL_COMMIT_DELAY_SECONDS = 7 * 24 * 3600
MIN_HUNK_SHARE = 1 / 3
MIN_FRAGMENT_LENGTH = 10
MAX_GAP_LINES = 5  # by which a short run may be displaced from the rest of its hunk

_WORD = re.compile(r"[^\W_]+")


class _Run(NamedTuple):
    """The hunk's lines `indexes` equal the file's lines at `indexes` plus `offset`."""

    indexes: range
    offset: int
    length: int  # in characters


class FileAligner:
    def __init__(self, file: TargetFile) -> None:
        self._file = file
        self.lines = list(map(normalize_line, file.lines))
        self._commits = set(file.commits)
        requested_commits = {file.commits[index] for index in file.requested_indexes}
        # A hunk can only have written a requested line if it has a line with words from the same commit.
        self._candidate_lines = {
            line
            for line, commit in zip(self.lines, file.commits, strict=False)
            if commit in requested_commits and _has_words([line])
        }
        removed_lines = map(normalize_line, file.removed_lines)
        self._removed_lines = {line for line in removed_lines if len(line) >= MIN_DISTINCTIVE_LENGTH}
        self._indexes_by_line: defaultdict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self.lines):
            self._indexes_by_line[line].append(index)

    def match_hunk(self, hunk: AuthoredHunk) -> Iterator[tuple[int, int]]:
        """Yield (index in the file, index in `hunk`) for each line that `hunk` wrote."""
        if not any(hunk.lines[index].strip() for index in hunk.added_indexes):
            return
        for lines in self._iter_completions(hunk):
            added_lines = [lines[index] for index in hunk.added_indexes]
            has_words = _has_words(added_lines)
            if (self._candidate_lines if has_words else self._indexes_by_line.keys()).isdisjoint(added_lines):
                continue
            matches_by_commit: defaultdict[Commit, list[tuple[int, int]]] = defaultdict(list)
            for run in self._discard_coincidences(hunk, lines, self._select_runs(hunk, lines)):
                for index in run.indexes:
                    if index in hunk.added_indexes and self._is_possible_origin(hunk, index, index + run.offset):
                        matches_by_commit[self._file.commits[index + run.offset]].append((index + run.offset, index))
            first_commit = min(matches_by_commit, key=attrgetter("commit_time"), default=None)
            for commit, matches in matches_by_commit.items():
                # An edit can be committed in parts. Much later, or with only brackets, the text is someone's copy.
                is_timely = min(commit.author_time, time.time()) - hunk.time <= MAX_PARTIAL_COMMIT_DELAY_SECONDS
                if (commit == first_commit or is_timely) and _has_words(lines[i] for _, i in matches) == has_words:
                    yield from matches

    def _is_possible_origin(self, hunk: AuthoredHunk, index: int, file_index: int) -> bool:
        """Return whether line `index` of `hunk` can be why its commit added the line at `file_index`."""
        text, commit = normalize_line(hunk.lines[index]), self._file.commits[file_index]
        if not self._is_chronological(hunk, index, file_index):
            return False
        if text == self.lines[file_index]:  # a commit that also removes the line has only moved it
            return file_index not in self._file.requested_indexes or text not in self._removed_lines
        # Someone may have rewritten the line around the fragment, after it was first committed.
        latest_time = min(commit.author_time, time.time()) - MAX_PARTIAL_COMMIT_DELAY_SECONDS
        return not any(text in line for line in self._removed_lines) and not any(
            hunk.time < other.author_time < latest_time for other in self._commits
        )

    def _is_chronological(self, hunk: AuthoredHunk, index: int, file_index: int) -> bool:
        """Return whether the line was committed after the edit, and before the session removed it again."""
        commit = self._file.commits[file_index]
        return hunk.time <= commit.commit_time + CLOCK_TOLERANCE_SECONDS and (
            index not in hunk.removal_times or commit.author_time <= hunk.removal_times[index]
        )

    def _iter_completions(self, hunk: AuthoredHunk) -> Iterator[list[str]]:
        """Yield the normalized lines of `hunk`, with a partial first or last line replaced by the file's."""
        lines = list(map(normalize_line, hunk.lines))
        if hunk.replaced_text and len(lines) == 1 and (hunk.replaces_all or lines[0] not in self._indexes_by_line):
            completions = self._find_containing_lines(hunk, hunk.lines[0], lines[0])
            yield from ([line] for line in completions if hunk.replaces_all or len(completions) == 1)
            return
        for index, has_edge in ((0, str.endswith), (-1, str.startswith)) if hunk.replaced_text else ():
            if lines[index] not in self._indexes_by_line:
                completions = self._find_containing_lines(hunk, hunk.lines[index], lines[index])
                if len(completions := [line for line in completions if has_edge(line, lines[index])]) == 1:
                    lines[index] = completions[0]
        yield lines

    def _find_containing_lines(self, hunk: AuthoredHunk, fragment: str, normalized_fragment: str) -> list[str]:
        if len(normalized_fragment) < MIN_FRAGMENT_LENGTH:
            return [normalized_fragment]
        candidates: list[Collection[str]] = [self._lines_by_word.get(word, ()) for word in _WORD.findall(fragment)]
        return [
            line
            for line in min(candidates or [self._indexes_by_line], key=len)
            if normalized_fragment in line
            and hunk.replaced_text not in line.replace(normalized_fragment, "\n")
            and _contains_words(self._file.lines[self._indexes_by_line[line][0]], fragment.strip())
        ]

    @cached_property
    def _lines_by_word(self) -> dict[str, list[str]]:
        """The distinct normalized lines that contain each word."""
        lines_by_word = defaultdict(list)
        for line, indexes in self._indexes_by_line.items():
            for word in set(_WORD.findall(self._file.lines[indexes[0]])):
                lines_by_word[word].append(line)
        return lines_by_word

    def _find_runs(
        self, lines: list[str], anchor_indexes: Sequence[int], known_runs: Iterable[_Run] = ()
    ) -> list[_Run]:
        """Return `known_runs` and the maximal runs that contain one of the ascending `anchor_indexes` of `lines`."""
        anchors = {index: self._indexes_by_line.get(lines[index], []) for index in anchor_indexes}
        anchors = {index: indexes for index, indexes in anchors.items() if len(indexes) <= MAX_ANCHOR_OCCURRENCES}
        runs = [*known_runs, *self._extend_anchors(lines, anchors)]
        if 0 in anchor_indexes and 0 not in anchors:
            runs += self._extend_anchors(lines, {0: self._locate_frequent_first_line(lines, runs)})
        return list(dict.fromkeys(runs))

    def _locate_frequent_first_line(self, lines: list[str], runs: list[_Run]) -> list[int]:
        """Return where a run of only frequent lines may start. Unless it can be evidence, it must be near `runs`."""
        prefix = takewhile(lambda line: len(self._indexes_by_line.get(line, ())) > MAX_ANCHOR_OCCURRENCES, lines)
        if sum(map(len, prefix)) >= min(MIN_RUN_LENGTH, sum(map(len, lines))):
            return self._indexes_by_line[lines[0]][: 1 + MAX_COMPARISONS // len(lines)]
        indexes = {run.offset + distance for run in runs for distance in range(-MAX_GAP_LINES, MAX_GAP_LINES + 1)}
        return sorted(index for index in indexes if 0 <= index < len(self.lines) and self.lines[index] == lines[0])

    def _extend_anchors(self, lines: list[str], anchors: dict[int, list[int]]) -> Iterator[_Run]:
        """`anchors` maps ascending indexes of `lines` to the indexes of equal lines in the file."""
        ends_by_offset: dict[int, int] = {}
        for index, file_indexes in anchors.items():
            for file_index in file_indexes:
                if index < ends_by_offset.get(offset := file_index - index, 0):
                    continue
                start, end, max_end = index, index + 1, min(len(lines), len(self.lines) - offset)
                while start > max(0, -offset) and lines[start - 1] == self.lines[start - 1 + offset]:
                    start -= 1
                while end < max_end and lines[end] == self.lines[end + offset]:
                    end += 1
                ends_by_offset[offset] = end
                yield _Run(range(start, end), offset, sum(map(len, lines[start:end])))

    def _get_commit_time(self, hunk: AuthoredHunk, run: _Run) -> float:
        """Return the time of the first commit of `run` that is not older than `hunk`, or 0."""
        times = (self._file.commits[index + run.offset].commit_time for index in run.indexes)
        return min((value for value in times if value + CLOCK_TOLERANCE_SECONDS >= hunk.time), default=0)

    def _select_runs(self, hunk: AuthoredHunk, lines: list[str]) -> list[_Run]:
        """Give each line of `hunk` at most one position: in the longest run, and then in the earliest commit."""
        if hunk.replaces_all:
            runs = self._find_runs(lines, range(len(lines)))
            if complete_runs := [run for run in runs if len(run.indexes) == len(lines)]:
                return [run for run in complete_runs if self._is_evidence(run, lines)]
        # A run without a rare line lies in a gap between two. Such runs are many, and a longer one usually covers them.
        counts = {index: len(self._indexes_by_line.get(line, ())) for index, line in enumerate(lines) if line}
        rare_indexes = [index for index, count in counts.items() if count <= MAX_RARE_OCCURRENCES]
        gaps = [range(start + 1, stop) for start, stop in pairwise([-1, *rare_indexes, len(lines)])]
        max_gap_length = max(sum(map(len, lines[gap.start : gap.stop])) for gap in gaps)
        runs = self._find_runs(lines, rare_indexes)
        offsets: dict[int, int] = {}
        selected_runs = self._assign_runs(hunk, lines, [run for run in runs if run.length > max_gap_length], offsets)
        open_indexes = [index for gap in gaps if not all(map(offsets.__contains__, gap)) for index in gap]
        short_runs = [run for run in self._find_runs(lines, open_indexes, runs) if run.length <= max_gap_length]
        return selected_runs + self._assign_runs(hunk, lines, short_runs, offsets)

    def _assign_runs(
        self, hunk: AuthoredHunk, lines: list[str], runs: Iterable[_Run], offsets: dict[int, int]
    ) -> list[_Run]:
        """Return the parts of `runs` that locate more lines, and add those lines to `offsets`."""
        ranks = {run: (-run.length, commit_time) for run in runs if (commit_time := self._get_commit_time(hunk, run))}
        ordered_runs = sorted(ranks, key=lambda run: (ranks[run], run.indexes.start, run.offset))
        selected_runs: list[_Run] = []
        for _, group in groupby(ordered_runs, key=ranks.__getitem__):
            tied_runs = list(group)
            start_counts = Counter(run.indexes.start for run in tied_runs)
            for run in tied_runs:
                if not (indexes := [index for index in run.indexes if index not in offsets]):
                    continue
                is_unambiguous = start_counts[run.indexes.start] == 1
                remainder = range(indexes[0], indexes[-1] + 1)
                run = _Run(remainder, run.offset, sum(len(lines[index]) for index in remainder))
                is_evidence = is_unambiguous and self._is_evidence(run, lines)
                if len(indexes) == len(remainder) and (is_evidence or self._is_adjacent(run, offsets)):
                    selected_runs.append(run)
                    offsets.update(dict.fromkeys(remainder, run.offset))
        return selected_runs

    def _discard_coincidences(self, hunk: AuthoredHunk, lines: list[str], runs: list[_Run]) -> list[_Run]:
        """If little of `hunk` is in the file, keep only the `runs` that later commits have left of it.

        Common code matches a small part of a hunk too, but is not older than the lines around it.
        """
        expected_length = sum(len(line) for index, line in enumerate(lines) if index not in hunk.removal_times)
        if sum(run.length for run in runs) >= MIN_HUNK_SHARE * expected_length:
            return runs
        return [run for run in runs if self._has_newer_neighbours(run)]

    def _has_newer_neighbours(self, run: _Run) -> bool:
        commits = self._file.commits
        return all(
            commits[index + step] != commits[index] and commits[index + step].commit_time >= commits[index].commit_time
            for index, step in ((run.indexes[0] + run.offset, -1), (run.indexes[-1] + run.offset, 1))
            if 0 <= index + step < len(commits)
        )

    def _is_evidence(self, run: _Run, lines: list[str]) -> bool:
        """Return whether `run` is unlikely to be a coincidence: it is long, the whole hunk, or has a unique line."""
        run_lines = lines[run.indexes.start : run.indexes.stop]
        return (
            run.length >= MIN_RUN_LENGTH
            or (run.length == sum(map(len, lines)) and _has_words(run_lines))
            or any(len(line) >= MIN_DISTINCTIVE_LENGTH and len(self._indexes_by_line[line]) == 1 for line in run_lines)
        )

    def _is_adjacent(self, run: _Run, offsets: dict[int, int]) -> bool:
        """Return whether `run` continues, in the same commit, the part of its hunk that `offsets` has located."""
        first, last, commits = run.indexes[0], run.indexes[-1], self._file.commits
        for edge, direction in ((first, -1), (last, 1)):
            neighbours = (edge + direction * distance for distance in range(1, MAX_GAP_LINES + 1))
            if (neighbour := next((index for index in neighbours if index in offsets), None)) is not None:
                file_index, neighbour_index = edge + run.offset, neighbour + offsets[neighbour]
                distance = (neighbour_index - file_index) * direction
                if 0 < distance <= MAX_GAP_LINES and commits[file_index] == commits[neighbour_index]:
                    return True
        return False


def _has_words(lines: Iterable[str]) -> bool:
    return any(character.isalnum() for line in lines for character in line)


def _contains_words(line: str, fragment: str) -> bool:
    """Return whether `line` contains `fragment` without splitting a word."""
    prefix, suffix = (r"\b" if character.isalnum() else "" for character in (fragment[0], fragment[-1]))
    return bool(re.search(prefix + re.escape(fragment) + suffix, line))
