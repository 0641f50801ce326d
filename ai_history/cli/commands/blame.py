"""`ai-history blame`"""

import os
import re
from argparse import Namespace
from collections.abc import Iterator

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.columns import get_terminal_width, truncate_to_width
from ai_history.cli.console import apply_style, print_diagnostics, print_json, print_note, sanitize_text
from ai_history.common.errors import UsageError
from ai_history.common.text import format_count, truncate_line
from ai_history.common.timestamps import to_local_time
from ai_history.query.blame.results import BlameResult

MAX_TEXT_LENGTH = 300
MAX_EDIT_EVIDENCE_COUNT = 2
EVIDENCE_LABELS = {"edit_text": "edit", "commit_hash": "commit hash", "commit_command": "commit command"}


def run_command(args: Namespace) -> int:
    if (args.target is None) == (args.commit is None):
        raise UsageError("blame needs either FILE[:LINE[-LINE]] or --commit REV")
    history, query = create_history(args), build_query(args)
    if args.commit is None:
        report = history.blame_file(*_parse_target(args.target), query=query)
    else:
        is_local_project = args.project and os.path.isdir(args.project)
        report = history.blame_commit(args.commit, args.project if is_local_project else os.curdir, query)
    if args.json:
        print_json(report.to_json(), history.diagnostics)
    else:
        for result in report.results:
            print(*_format_result(result, get_terminal_width()), "", sep="\n")
        summary = f"{report.attributed_line_count:,} of {format_count(report.line_count, 'line')} attributed."
        print_note(summary if report.results else "No session has evidence of writing this.")
    return print_diagnostics(history.diagnostics, silent=args.json)


def _parse_target(target: str) -> tuple[str, int | None, int | None]:
    """Split FILE[:LINE[-LINE]]. An existing file name is taken whole, even if it contains a colon."""
    path, separator, line_range = target.rpartition(":")
    if not separator or os.path.lexists(target):
        return target, None, None
    if match := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", line_range):
        return path, int(match[1]), int(match[2] or match[1])
    if os.path.lexists(os.path.expanduser(path)):
        raise UsageError(f"invalid line range {line_range!r}; expected LINE or LINE-LINE, as in {path}:10-20")
    return target, None, None


def _format_result(result: BlameResult, width: int | None) -> Iterator[str]:
    def format_row(label: str, text: str, style: str = "dim") -> str:
        label, text = (truncate_line(sanitize_text(part), MAX_TEXT_LENGTH) for part in (label, text))
        return f"{apply_style(label, style)} {truncate_to_width(text, width and max(20, width - len(label) - 3))}"

    time = f"{to_local_time(result.timestamp):%Y-%m-%d %H:%M}"
    yield format_row(result.id, f"{result.agent}, {time}, turn {result.turn}: {result.title}", "yellow")
    ranges_by_path: dict[str, list[str]] = {}
    for path, first_line, last_line, _ in result.lines:
        ranges_by_path.setdefault(path, []).append(f"{first_line}-{last_line}".removesuffix(f"-{first_line}"))
    rows = [("lines:", f"{path}:{','.join(ranges)}") for path, ranges in ranges_by_path.items()]
    if not result.is_active:
        rows.append(("branch:", "the conversation was rewound past this turn"))
    if result.user_prompt:
        rows.append(
            (f"user prompt ({result.user_prompt.id}, turn {result.user_prompt.turn}):", result.user_prompt.text)
        )
    if result.prompt_turn:
        rows.append((f"prompt (turn {result.prompt_turn}):", result.prompt))
    rows += [
        (f"{EVIDENCE_LABELS[kind]} (turn {turn}):", text)
        for index, (kind, turn, text) in enumerate(result.evidence)
        if kind != "edit_text" or index < MAX_EDIT_EVIDENCE_COUNT
    ]
    yield from (f"  {format_row(label, text)}" for label, text in rows)
