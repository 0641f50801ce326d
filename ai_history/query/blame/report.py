"""Group the attributed lines by prompt, and redact the text that is reported."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import accumulate, groupby

from ai_history.common.text import truncate_line
from ai_history.model.lineage import find_root
from ai_history.query.blame.attribution import Attribution, LineMatch
from ai_history.query.blame.extract import TurnRecord, read_turn_records
from ai_history.query.blame.results import BlameReport, BlameResult, Evidence, LineRange, UserPrompt
from ai_history.query.blame.targets import BlameTarget, Commit
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.redaction import Redactor
from ai_history.redaction.controls import strip_controls

MAX_PROMPT_LENGTH = 2000
MAX_EVIDENCE_LENGTH = 200

LineMatches = dict[tuple[int, int], LineMatch]  # by (index of the file, index of the line)


def build_blame_report(target: BlameTarget, selection: SessionSelection) -> BlameReport:
    attribution = Attribution(target, selection)
    matches = attribution.match_lines()
    matches_by_session: defaultdict[tuple[str, str], LineMatches] = defaultdict(dict)
    for position, match in sorted(matches.items()):
        matches_by_session[match.session.key][position] = match
    roots = _RootReporters(selection)
    results = [
        result
        for session in selection.matching_sessions
        if target.commit or session.key in matches_by_session
        for result in _SessionReporter(session, selection, roots).list_results(
            target, attribution, matches_by_session[session.key]
        )
    ]
    results.sort(key=lambda result: (-result.line_count, result.timestamp))
    line_count = sum(len(file.requested_indexes) for file in target.files)
    return BlameReport(results[: selection.query.limit], line_count, len(matches))


class _RootReporters:
    """The reporter of each family's root, which its descendants share."""

    def __init__(self, selection: SessionSelection) -> None:
        self._selection = selection
        self._parents = {session.key: session.parent_id for session in selection.all_sessions if session.parent_id}

    def get_reporter(self, session: ListedSession) -> "_SessionReporter | None":
        return self._reporters.get(find_root(session.key, self._parents))

    @cached_property
    def _reporters(self) -> "dict[tuple[str, str], _SessionReporter]":
        root_keys = {find_root(key, self._parents) for key in self._parents}
        roots = (session for session in self._selection.all_sessions if session.key in root_keys)
        return {root.key: _SessionReporter(root, self._selection, self) for root in roots}


class _SessionReporter:
    def __init__(self, session: ListedSession, selection: SessionSelection, roots: _RootReporters) -> None:
        self._roots = roots
        self._session = session
        self._selection = selection

    def list_results(self, target: BlameTarget, attribution: Attribution, matches: LineMatches) -> list[BlameResult]:
        def list_commit_evidence(commits: set[Commit], *, has_lines: bool) -> list[Evidence]:
            return sorted(
                Evidence(kind, call.turn_number, self._format_evidence(f"{call.hash} {call.subject}"))
                for commit in commits
                if commit.hash
                for kind, call in attribution.iter_commit_calls(self._session, commit, has_lines=has_lines)
            )

        if target.commit and not matches:
            evidence = list_commit_evidence({target.commit}, has_lines=False)
            return [self._build_result(evidence, [])] if evidence else []
        matches_by_prompt: defaultdict[int | None, LineMatches] = defaultdict(dict)
        prompt_turns = {
            turn: self._find_prompt_turn(turn) for turn in {match.hunk.turn_number for match in matches.values()}
        }
        for position, match in matches.items():
            matches_by_prompt[prompt_turns[match.hunk.turn_number]][position] = match
        results = []
        for prompt_matches in matches_by_prompt.values():
            commits = {target.files[file_index].commits[index] for file_index, index in prompt_matches}
            evidence = self._list_edit_evidence(prompt_matches) + list_commit_evidence(commits, has_lines=True)
            results.append(self._build_result(evidence, _list_line_ranges(target, prompt_matches)))
        return results

    @cached_property
    def _turns(self) -> list[TurnRecord]:
        return read_turn_records(self._selection.summary_cache, self._session)

    @cached_property
    def _prompt_turns(self) -> dict[bool, list[int]]:
        """The numbers of the prompts that can lead to an abandoned turn (False) and to an active one (True)."""
        numbers = [number for number, turn in enumerate(self._turns, 1) if turn.prompt]
        return {False: numbers, True: [number for number in numbers if self._turns[number - 1].is_active]}

    @cached_property
    def _min_later_timestamps(self) -> list[str]:
        """The earliest timestamp from each turn on. Unlike the turns' own timestamps, these are sorted."""
        return list(accumulate((turn.timestamp for turn in reversed(self._turns)), min))[::-1]

    @cached_property
    def _redactor(self) -> Redactor:
        return self._selection.inventory.redactor.with_secrets(self._session.secrets)

    def _build_result(self, evidence: list[Evidence], lines: list[LineRange]) -> BlameResult:
        turn_number = evidence[0].turn
        turn, prompt_turn = self._turns[turn_number - 1], self._find_prompt_turn(turn_number)
        return BlameResult(
            id=self._session.id,
            agent=self._session.group.agent,
            title=self._session.summary.title,
            turn=turn_number,
            timestamp=turn.timestamp,
            prompt=self._format_prompt(prompt_turn) if prompt_turn else "",
            prompt_turn=prompt_turn,
            evidence=tuple(dict.fromkeys(evidence)),
            lines=tuple(lines),
            user_prompt=self._find_user_prompt(self._turns[(prompt_turn or 1) - 1].timestamp),
            is_active=turn.is_active,
        )

    def _find_prompt_turn(self, turn_number: int) -> int | None:
        """Return the last prompt up to `turn_number`. An abandoned prompt does not lead to an active turn."""
        numbers = self._prompt_turns[self._turns[turn_number - 1].is_active]
        return numbers[index - 1] if (index := bisect_right(numbers, turn_number)) else None

    def _find_user_prompt(self, task_timestamp: str) -> UserPrompt | None:
        """Return the prompt that the root session was working on when this child session received its task."""
        if not self._session.parent_id or not (root := self._roots.get_reporter(self._session)):
            return None
        turn_number = bisect_right(root._min_later_timestamps, task_timestamp)
        prompt_turn = root._find_prompt_turn(turn_number) if turn_number else None
        return UserPrompt(root._session.id, prompt_turn, root._format_prompt(prompt_turn)) if prompt_turn else None

    def _list_edit_evidence(self, matches: LineMatches) -> list[Evidence]:
        """Return one line of each editing turn, the turn with the most lines first."""
        matches_by_turn: defaultdict[int, list[LineMatch]] = defaultdict(list)
        for match in matches.values():
            matches_by_turn[match.hunk.turn_number].append(match)
        evidence = []
        for turn_number, turn_matches in sorted(matches_by_turn.items(), key=lambda item: -len(item[1])):
            _, hunk, index = max(turn_matches, key=lambda match: len(match.hunk.lines[match.hunk_index].strip()))
            # Only the surrounding lines identify some secrets, such as the body of a private key.
            redacted_lines = self._redact_text("\n".join(line.rstrip("\r") for line in hunk.lines)).split("\n")
            if len(redacted_lines) == len(hunk.lines):
                text = redacted_lines[index]
            else:
                text = line if (line := hunk.lines[index].rstrip("\r")) in redacted_lines else "[REDACTED]"
            evidence.append(Evidence("edit_text", turn_number, truncate_line(text, MAX_EVIDENCE_LENGTH)))
        return evidence

    def _format_prompt(self, turn_number: int) -> str:
        text = self._redact_text(self._turns[turn_number - 1].prompt or "")
        return text if len(text) <= MAX_PROMPT_LENGTH else text[: MAX_PROMPT_LENGTH - 1] + "…"

    def _format_evidence(self, text: str) -> str:
        return truncate_line(self._redact_text(text), MAX_EVIDENCE_LENGTH)

    def _redact_text(self, text: str) -> str:
        return self._redactor.redact_text(strip_controls(text))


def _list_line_ranges(target: BlameTarget, matches: LineMatches) -> list[LineRange]:
    """Merge the consecutive lines of `matches` that have the same commit."""
    rows = (
        ((file.path, file.commits[index].hash, index - position), index + 1)
        for position, (file_index, index) in enumerate(matches)
        for file in (target.files[file_index],)
    )
    groups = ((key, [line_number for _, line_number in group]) for key, group in groupby(rows, key=lambda row: row[0]))
    return [LineRange(path, numbers[0], numbers[-1], commit_hash) for (path, commit_hash, _), numbers in groups]
