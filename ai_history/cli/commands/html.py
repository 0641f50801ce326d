"""`ai-history html`"""

from argparse import Namespace
from pathlib import Path

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics, print_json, print_note, sanitize_text
from ai_history.export.site import SiteResult


def run_command(args: Namespace) -> int:
    history = create_history(args)
    result = history.export_site(build_query(args), output_directory=args.out, on_wait=_print_wait_note)
    if args.json:
        print_json(_format_json(result), history.diagnostics)
    elif result.index_path:
        print(sanitize_text("\n".join(_format_summary(result))))
    else:
        print_note("No sessions found.")
    return print_diagnostics(history.diagnostics, silent=args.json)


def _print_wait_note(output_directory: Path) -> None:
    print_note(f"Waiting for another export to {output_directory} to finish…")


def _format_json(result: SiteResult) -> dict[str, object]:
    return {
        "index": result.index_path and str(result.index_path),
        "written": result.written_count,
        "unchanged": result.unchanged_count,
        "retained": result.retained_count,
        "removed": result.removed_count,
        "ignoredByGit": result.is_ignored,
    }


def _format_summary(result: SiteResult) -> list[str]:
    lines = [
        f"Pages: {result.written_count} written, {result.unchanged_count} unchanged, {result.removed_count} removed."
    ]
    if result.retained_count:
        lines.append(f"Kept {result.retained_count} page(s) of sessions that are no longer in a store or archive.")
    return [*lines, f"Open {result.index_path}"]
