"""`ai-history sessions`"""

import sys
from argparse import Namespace

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.columns import get_terminal_width
from ai_history.cli.console import is_terminal, print_diagnostics, print_json, print_note
from ai_history.cli.rows import format_session_lines


def run_command(args: Namespace) -> int:
    history = create_history(args)
    sessions = history.list_sessions(build_query(args), estimate_costs=args.json)
    count, total_count = len(sessions), sessions.total_count
    warnings = [f"Showing {count} of {total_count} sessions; --limit N shows more."] if count < total_count else []
    if args.json:
        rows = [session.to_json() for session in sessions]
        report = {"count": count, "total": total_count, "truncated": bool(warnings), "results": rows}
        print_json(report, history.diagnostics, warnings)
    elif sessions:
        lines = format_session_lines(
            sessions, get_terminal_width(), with_headings=is_terminal(sys.stdout), redact_titles=False
        )
        print("\n".join(lines), flush=True)
    if not args.json and (warnings or not sessions):
        print_note(warnings[0] if warnings else "No sessions found.")
    return print_diagnostics(history.diagnostics, silent=args.json)
