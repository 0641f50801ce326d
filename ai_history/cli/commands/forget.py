"""`ai-history forget`"""

import sys
from argparse import Namespace
from collections.abc import Iterable

from ai_history.cli.arguments import create_history
from ai_history.cli.console import is_terminal, print_diagnostics, print_note, sanitize_text
from ai_history.common.errors import HistoryError, UsageError
from ai_history.export.forget import ForgetPlan, SessionRecord


def run_command(args: Namespace) -> int:
    history = create_history(args)
    plan = history.plan_forget(args.ids, args.agent or ())
    _print_lines(_format_plan(plan))
    if args.dry_run:
        _print_lines([*_format_remaining_copies(plan), "", "Dry run: nothing was deleted."])
        return print_diagnostics(plan.diagnostics)
    if not args.yes:
        _confirm_deletion()
    result = history.forget_sessions(plan, on_wait=lambda root: print_note(f"Waiting for an export to {root} to end…"))
    summary = f"Forgot {len(plan.sessions)} session(s): deleted {result.deleted_file_count} file(s) and the cache."
    undo_lines = _format_section("To let them be exported again, delete:", map(str, result.tombstone_paths))
    _print_lines(["", summary, *_format_remaining_copies(plan), *undo_lines])
    status = print_diagnostics(plan.diagnostics)
    if result.failures:
        causes = "".join(f"\n  {failure}" for failure in result.failures)
        raise HistoryError(f"some copies were not deleted; fix the cause and run the command again:{causes}")
    return status


def _confirm_deletion() -> None:
    if not (sys.stdin and is_terminal(sys.stdin)):
        raise UsageError("nothing was deleted: standard input is not a terminal, so confirm with --yes")
    print_note("\nDelete permanently? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HistoryError("cancelled; nothing was deleted")


def _format_plan(plan: ForgetPlan) -> list[str]:
    lines = ["Sessions to forget:", *(f"  {_format_session(session)}" for session in plan.sessions)]
    for root, names in plan.files.items():
        lines += _format_section(f"Files to delete in {root}:", names)
    return lines


def _format_remaining_copies(plan: ForgetPlan) -> list[str]:
    return [
        *_format_section(
            "Not reachable now; each is cleaned by the next export to it:", map(str, plan.missing_archives)
        ),
        *_format_section(
            "Still in the agent's store, which ai-history never changes (a file may hold other sessions too):",
            map(str, plan.store_paths),
        ),
        *_format_section(
            "Still in git's history or staging area; if a page held a secret, change the secret:",
            map(str, plan.git_paths),
        ),
        *_format_section(
            "Forks and copies that may hold the same turns; forget them separately:", map(_format_session, plan.forks)
        ),
    ]


def _format_session(session: SessionRecord) -> str:
    title = " ".join(session.title.split())
    return f"{session.id}  {session.agent}  {'↳ ' if session.parent else ''}{title}".rstrip()


def _format_section(heading: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return ["", heading, *lines] if lines else []


def _print_lines(lines: list[str]) -> None:
    print(sanitize_text("\n".join(lines)))
