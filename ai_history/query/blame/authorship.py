"""Reduce the edits of a session to the lines that it wrote itself, without those that it only repeated or moved."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_history.common.paths import get_base_name, is_absolute_path, make_project_relative
from ai_history.model import Session
from ai_history.model.edits import (
    Edit,
    get_original_content,
    iter_search_replace_edits,
    parse_edit_input,
    parse_edit_result,
)
from ai_history.model.patches import Hunk, split_lines
from ai_history.model.shell_edits import iter_shell_edits
from ai_history.query.blame.lines import MIN_DISTINCTIVE_LENGTH, normalize_line

if TYPE_CHECKING:
    from ai_history.model.turn import ToolCall, ToolResult, Turn

# Examples: "    12→", "12\t", "12 | ", "00012| ", "12: ", "12#AB|"
_LINE_NUMBER = re.compile(r"^ *L?\d+(?:#\w\w)? ?[→\t|:]", re.MULTILINE)
_EXIT_CODE = re.compile(r"\s*(?:Error: )?Exit code:? \d", re.IGNORECASE)


class AuthoredHunk(NamedTuple):
    """Consecutive lines as an edit left them."""

    turn_number: int
    time: float
    lines: list[str]
    added_indexes: set[int]  # the other lines are context
    removal_times: dict[int, float]  # index -> when the session removed that line again
    replaced_text: str  # normalized; empty unless the first and last line may be parts of lines
    replaces_all: bool
    is_confirmed: bool  # the edit is on the active branch, and has a result
    is_inherited: bool


class _AppliedEdit(NamedTuple):
    edit: Edit
    directory: str | None
    original_content: str | None = None
    has_result: bool = True


def get_turn_time(turn: "Turn") -> float:
    return datetime.fromisoformat(turn.timestamp).timestamp()


def collect_authored_hunks(session: Session) -> dict[str, list[AuthoredHunk]]:
    """Return the hunks of `session` by absolute path. A file that it changed with unknown text has an empty list."""
    collector = _HunkCollector(session)
    for turn_number, turn in enumerate(session, 1):
        collector.add_turn(turn_number, turn)
    return {path: history.hunks for path, history in collector.files.items()}


class _FileHistory:
    """What a session has seen of one file, and done to it."""

    def __init__(self, path: str) -> None:
        self.hunks: list[AuthoredHunk] = []
        self.known_lines: dict[str, str] = {}  # normalized -> original
        self._name = get_base_name(path)
        self._output_count = 0
        self._own_lines: defaultdict[str, list[tuple[AuthoredHunk, int]]] = defaultdict(list)
        self._removed_lines: Counter[str] = Counter()  # that the session had not written

    def read_outputs(self, outputs: list[tuple[str, str]]) -> None:
        """Add to `known_lines` the new (subject, text) pairs of `outputs` whose subject names this file."""
        for subject, text in outputs[self._output_count :]:
            if self._name in subject:
                lines = _LINE_NUMBER.sub("", text).split("\n")
                self.known_lines.update(zip(map(normalize_line, lines), lines, strict=True))
        self._output_count = len(outputs)

    def remove_lines(self, lines: list[str], time: float) -> None:
        for line in map(normalize_line, lines):
            if len(line) < MIN_DISTINCTIVE_LENGTH:
                continue
            if not (occurrences := self._own_lines.get(line)):
                self._removed_lines[line] += 1
            elif len(occurrences) == 1:
                hunk, index = occurrences.pop()
                hunk.removal_times[index] = time

    def add_hunk(self, hunk: AuthoredHunk) -> None:
        for index, line in enumerate(map(normalize_line, hunk.lines)):
            self.known_lines[line] = hunk.lines[index]
            if index in hunk.added_indexes and self._removed_lines.get(line):  # moved or restored
                self._removed_lines[line] -= 1
                hunk.added_indexes.remove(index)
            elif index in hunk.added_indexes:
                self._own_lines[line].append((hunk, index))
        if hunk.added_indexes:
            self.hunks.append(hunk)


class _HunkCollector:
    def __init__(self, session: Session) -> None:
        self.files: dict[str, _FileHistory] = {}
        self._outputs: list[tuple[str, str]] = []
        self._results = {result.call_id: result for turn in session for result in turn.tool_results}
        self._answered_tools = {call.name for turn in session for call in turn.tool_calls if call.id in self._results}

    def add_turn(self, turn_number: int, turn: "Turn") -> None:
        if turn.context_files:
            self._outputs += [(" ".join(turn.context_files), text) for text in _iter_strings(turn.detail)]
        for call in turn.tool_calls:
            result = self._results.get(call.id)
            if result or call.name not in self._answered_tools:  # otherwise the call was interrupted
                for applied_edit in _iter_applied_edits(call, result, turn):
                    self._add_edit(applied_edit, turn_number, turn)
            if result and call.kind != "edit":
                self._outputs.append((call.summary, result.output))
        if turn.files_touched and not turn.tool_calls:  # the edits are in the response's text
            for edit in iter_search_replace_edits(turn.text):
                if edit.path in turn.files_touched:
                    self._add_edit(_AppliedEdit(edit, turn.project_path), turn_number, turn)
        for path in turn.files_touched:
            self._get_history(make_project_relative(path, turn.project_path, ()))

    def _get_history(self, path: str) -> _FileHistory:
        return self.files.get(path) or self.files.setdefault(path, _FileHistory(path))

    def _add_edit(self, applied_edit: _AppliedEdit, turn_number: int, turn: "Turn") -> None:
        edit, directory, original_content, has_result = applied_edit
        known_lines: dict[str, str] = {}
        is_fragment, time = False, get_turn_time(turn)
        if edit.form != "patch" and edit.path:
            history = self._get_history(make_project_relative(edit.path, directory, ()))
            history.read_outputs(self._outputs)
            if edit.form == "replacement" and edit.old_text:
                edit, is_fragment = _complete_lines(edit, history.known_lines)
            elif edit.form == "content" and original_content is not None:
                edit = edit._replace(old_text=original_content)
            elif edit.form != "insertion":
                known_lines = history.known_lines
        hunks = [
            (self._get_history(make_project_relative(hunk.path, directory, ())), *_separate_lines(hunk, known_lines))
            for hunk in edit.list_hunks()
            if hunk.path
        ]
        for history, _, _, removed_lines in hunks:
            history.remove_lines(removed_lines, time)
        replaced_text = normalize_line(edit.old_text) if is_fragment else ""
        flags = edit.replaces_all, has_result and turn.active, turn.inherited
        for history, lines, added_indexes, _ in hunks:
            history.add_hunk(AuthoredHunk(turn_number, time, lines, added_indexes, {}, replaced_text, *flags))


def _iter_applied_edits(call: "ToolCall", result: "ToolResult | None", turn: "Turn") -> Iterator[_AppliedEdit]:
    details, directory = (result and result.details) or {}, turn.cwd or turn.project_path
    if call.kind not in ("edit", "shell"):
        return
    # A script can write a file and then fail. Without an exit code it was refused, and did not run.
    if result and result.is_error and not (call.kind == "shell" and _has_exit_code(result)):
        return
    if isinstance(call.input, dict) and isinstance(workdir := call.input.get("workdir") or call.input.get("cwd"), str):
        directory = make_project_relative(workdir, directory, ())
    default_path = turn.files_touched[0] if len(turn.files_touched) == 1 else call.summary
    edits = parse_edit_input(call.input, default_path) if call.kind == "edit" else []
    recorded_edits = parse_edit_result(details, edits[0].path if edits else default_path)
    # A recorded diff is exact if it has hunk headers, and the user did not change the proposed edit.
    is_exact = recorded_edits and "@@" in recorded_edits[0].text and not details.get("userModified")
    if call.kind == "edit" and recorded_edits and (not edits or (is_exact and len({edit.path for edit in edits}) == 1)):
        path = edits[0].path if edits and edits[0].form != "patch" else ""
        edits = [_set_patch_path(edit, path) for edit in recorded_edits]
    for edit in edits:
        edit = edit._replace(path=_resolve_edit_path(edit.path, directory, turn))
        yield _AppliedEdit(edit, directory, get_original_content(details), bool(result))
    if not edits:
        for subdirectory, edit in iter_shell_edits(call.summary if call.kind == "shell" else _get_script(call.input)):
            if not (result and result.is_error and edit.form in ("patch", "replacement")):
                yield _AppliedEdit(edit, make_project_relative(subdirectory, directory, ()), None, bool(result))


def _resolve_edit_path(path: str, directory: str | None, turn: "Turn") -> str:
    """Prefer the file that the decoder identified: some tools take paths that are not relative to `directory`."""
    files = {name: make_project_relative(name, turn.project_path, ()) for name in turn.files_touched}
    if is_absolute_path(path) or make_project_relative(path, directory, ()) in files.values():
        return path
    return files.get(max((name for name in files if f"/{path}".endswith(f"/{name}")), key=len, default=""), path)


def _has_exit_code(result: "ToolResult") -> bool:
    return "exitCode" in (result.details or {}) or bool(_EXIT_CODE.match(result.output))


def _get_script(arguments: Any) -> str:
    """Return the shell script in the input of an edit that was sent through the shell."""
    return max(_iter_strings(arguments), key=len, default="")


def _set_patch_path(edit: Edit, path: str) -> Edit:
    """Remove the file header of a recorded diff if `path` is known, since some headers have only the base name."""
    return edit._replace(text=edit.text[edit.text.index("@@") :], path=path) if path else edit


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)


def _complete_lines(edit: Edit, known_lines: dict[str, str]) -> tuple[Edit, bool]:
    """Extend a replacement to whole lines with `known_lines`. Also return whether it may still have partial lines."""
    old_lines = split_lines(edit.old_text)
    is_whole = edit.old_text.endswith("\n") or normalize_line(old_lines[-1]) in known_lines
    if is_whole and (edit.old_text[0].isspace() or normalize_line(old_lines[0]) in known_lines):
        return edit, False
    if len(old_lines) == 1 and not edit.replaces_all:
        candidates = [line for line in known_lines.values() if edit.old_text in line]
        if len(candidates) == 1:
            return edit._replace(text=candidates[0].replace(edit.old_text, edit.text, 1), old_text=candidates[0]), False
    return edit, True


def _separate_lines(hunk: Hunk, known_lines: dict[str, str]) -> tuple[list[str], set[int], list[str]]:
    """Return the lines that `hunk` leaves, the indexes of the new ones among them, and the lines that it removes."""
    removed_counts = Counter(normalize_line(line[1:]) for line in hunk.lines if line[0] == "-")
    lines = [line for line in hunk.lines if line[0] != "-"]
    added_indexes = set()
    for index, line in enumerate(lines):
        if line[0] == "+":
            if removed_counts.get(normalized_line := normalize_line(line[1:])):  # only indented or reordered
                removed_counts[normalized_line] -= 1
            elif normalized_line not in known_lines:
                added_indexes.add(index)
    # A short line between two new ones is new too, although the file already had an equal one.
    ordered_indexes = sorted(added_indexes) if known_lines else []
    for start, end in pairwise(ordered_indexes):
        if not any(map(str.isalnum, "".join(lines[start + 1 : end]))):
            added_indexes.update(range(start, end))
    return [line[1:] for line in lines], added_indexes, list(removed_counts.elements())
