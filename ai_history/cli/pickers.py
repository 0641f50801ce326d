"""Choose a session interactively. fzf only draws the list: each keystroke runs our search, so both pickers agree."""

import os
import shlex
import subprocess
import sys
from argparse import Namespace

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.columns import truncate_to_width
from ai_history.cli.console import apply_style, force_colour, sanitize_text
from ai_history.cli.keyboard import read_line
from ai_history.cli.parser import parse_arguments
from ai_history.cli.rows import describe_suggestion, format_hit_lines, format_session_lines
from ai_history.cli.transcript import build_transcript_options
from ai_history.common.errors import HistoryError
from ai_history.common.hashing import compute_cache_key
from ai_history.common.json_codec import format_compact_json, parse_json
from ai_history.common.text import split_terms
from ai_history.model.summary import SessionSummary
from ai_history.query.search.results import SearchHit, SearchResults
from ai_history.redaction.controls import strip_controls

ARGUMENTS_VARIABLE = "AI_HISTORY_PICK"  # passes the command line to fzf's subprocesses without shell quoting
MAX_FZF_HIT_COUNT = 200
MAX_PLAIN_HIT_COUNT = 15
MAX_PREVIEW_LINE_COUNT = 400
ROW_WIDTH = 160
SNIPPET_LENGTH = 100
FZF_NO_MATCH, FZF_CANCELLED = 1, 130


class PickerSearch:
    def __init__(self, args: Namespace) -> None:
        self.history, self.query = create_history(args), build_query(args)
        self._is_exact = args.exact
        self._search = self.history.open_search(
            self.query, include_tool_output=args.tools, snippet_length=SNIPPET_LENGTH
        )

    def find_hits(self, text: str, limit: int | None, row_key: str | None = None) -> SearchResults:
        """Return the sessions that match the typed `text`; with `row_key`, only that row's session."""
        terms = [text] if self._is_exact and text.strip() else split_terms(text)
        is_candidate = None if row_key is None else lambda session: _get_row_key(session) == row_key
        return self._search.find_hits([terms], limit, is_candidate)

    def list_choices(self, text: str, limit: int | None, row_key: str | None = None) -> list[SearchHit]:
        """Return the hits for `text`, or else the suggestions."""
        hits = self.find_hits(text, limit, row_key)
        return hits or hits.suggestions

    def format_fzf_rows(self, text: str) -> bytes:
        hits = self.list_choices(text, MAX_FZF_HIT_COUNT if text.strip() else None)
        rows = zip(hits, _format_choices(hits, ROW_WIDTH), strict=True)
        return "".join(f"{_get_row_key(hit.session)}\t{line}\n" for hit, line in rows).encode()


def pick_with_fzf(fzf_path: str, search: PickerSearch, args: Namespace) -> SearchHit:
    quote_command = subprocess.list2cmdline if os.name == "nt" else shlex.join
    command = quote_command([sys.executable, "-P", "-m", "ai_history", "pick"])
    options = [
        *("--disabled", "--ansi", "--no-sort", "--no-multi", "--print-query", "--layout=reverse", "--delimiter=\t"),
        *("--with-nth=2..", "--prompt=Search: ", f"--query={args.query or ''}"),
        f"--bind=change:reload:{command} --step=rows --step=:{{q}}",
    ]
    if not args.no_preview:
        options += [f"--preview={command} --step=preview --step=:{{q}} --step={{1}}", "--preview-window=down,55%,wrap"]
    # The user's fzf options could change its output, and another shell its quoting.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FZF_DEFAULT_")}
    environment[ARGUMENTS_VARIABLE] = format_compact_json(args.arguments)
    environment |= {} if os.name == "nt" else {"SHELL": "/bin/sh"}
    force_colour()
    rows = search.format_fzf_rows(args.query or "")
    force_colour(False)
    process = subprocess.run([fzf_path, *options], input=rows, stdout=subprocess.PIPE, env=environment)
    if process.returncode == FZF_CANCELLED:
        raise KeyboardInterrupt
    if process.returncode not in (0, FZF_NO_MATCH):
        raise HistoryError(f"fzf failed with status {process.returncode}; use --picker plain")
    text, _, row = process.stdout.decode(errors="replace").partition("\n")
    # Enter may be pressed before the rows are reloaded for the typed text.
    row_hits = search.find_hits(text, 1, row.partition("\t")[0])
    if hits := row_hits or search.find_hits(text, 1) or row_hits.suggestions:
        return hits[0]
    raise HistoryError("no session matches")


def run_fzf_step(step: str, text: str, row_key: str = "") -> int:
    """Print the rows or the preview for fzf. `text` has a colon in front, so that it is never empty."""
    args, text = parse_arguments(parse_json(os.environ[ARGUMENTS_VARIABLE])), text.removeprefix(":")
    search = PickerSearch(args)
    force_colour()
    if step == "rows":
        sys.stdout.buffer.write(search.format_fzf_rows(text))
        return 0
    options = build_transcript_options(args)._replace(
        format="text",
        redact=True,
        include_children=False,
        max_turn_count=None if args.tail else MAX_PREVIEW_LINE_COUNT,
        apply_style=apply_style,
    )
    for hit in search.list_choices(text, 1, row_key):
        content = "" if hit.is_page else search.history.render_session(hit.session, options, search.query).content
        hit_lines = format_hit_lines(hit, None)
        print(*hit_lines, *[""] * bool(hit_lines), *content.split("\n")[:MAX_PREVIEW_LINE_COUNT], sep="\n")
    return 0


def pick_from_numbered_list(search: PickerSearch, args: Namespace) -> SearchHit:
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    text = args.query or read_line("Search for (Enter for the newest, Esc to quit): ")
    while True:
        hits = search.list_choices(text, MAX_PLAIN_HIT_COUNT)
        lines = _format_choices(hits, width - 4)
        for number, (hit, line) in enumerate(zip(hits, lines, strict=True), 1):
            print(f"{number:>2}  {line}", file=sys.stderr)
            if not args.no_preview:
                preview = str(hit.matches[0].snippet) if hit.matches else hit.session.last_prompt
                print(truncate_to_width(f"      {strip_controls(preview)}", width), file=sys.stderr)
        text = read_line("Number, or other words: " if hits else "No matches. Other words: ")
        if text.strip().isdecimal() and 1 <= int(text) <= len(hits):
            return hits[int(text) - 1]


def _format_choices(hits: list[SearchHit], width: int) -> list[str]:
    """Return one line per hit. A suggestion's title starts with how it differs from the search."""
    labels = (sanitize_text(describe_suggestion(hit)) for hit in hits)
    sessions = [
        hit.session._replace(title=f"[not a match: {label}] {hit.session.title}") if label else hit.session
        for hit, label in zip(hits, labels, strict=True)
    ]
    return format_session_lines(sessions, width)


def _get_row_key(session: SessionSummary) -> str:
    return compute_cache_key((session.agent, session.id))
