"""`ai-history pick`"""

import sys
from argparse import Namespace

from ai_history.cli.console import is_terminal, print_diagnostics, print_note
from ai_history.cli.pickers import PickerSearch, pick_from_numbered_list, pick_with_fzf, run_fzf_step
from ai_history.cli.transcript import build_transcript_options, output_transcript
from ai_history.common.errors import HistoryError, UsageError
from ai_history.common.shell import find_executable
from ai_history.redaction.controls import strip_controls


def run_command(args: Namespace) -> int:
    if args.step:
        return run_fzf_step(*args.step)
    options = build_transcript_options(args)
    if not (is_terminal(sys.stdin) and is_terminal(sys.stderr)):
        raise UsageError("pick needs a terminal; in a script, use `ai-history show ID` or `ai-history show --last`")
    search = PickerSearch(args)
    if not search.find_hits("", 1):
        print_diagnostics(search.history.diagnostics)
        raise HistoryError("no sessions found")
    fzf_path = find_executable("fzf") if args.picker != "plain" else None
    if args.picker == "fzf" and not fzf_path:
        raise HistoryError("fzf is not installed; use --picker plain")
    hit = pick_with_fzf(fzf_path, search, args) if fzf_path else pick_from_numbered_list(search, args)
    if hit.is_page:
        print_note("This session has only a Markdown page:")
        print(strip_controls(hit.session.path))
        return print_diagnostics(search.history.diagnostics)
    copy = not (args.output or args.stdout)
    output_transcript(search.history, hit.session, options, search.query, output_path=args.output, copy=copy)
    return print_diagnostics(search.history.diagnostics)
