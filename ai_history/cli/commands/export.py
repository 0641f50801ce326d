"""`ai-history [export]`"""

import os
from argparse import Namespace
from pathlib import Path

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics, print_json, print_note, sanitize_text
from ai_history.export.result import ExportResult


def run_command(args: Namespace) -> int:
    result = create_history(args).export_sessions(
        build_query(args),
        args.out,
        all_projects=args.all,
        redact=args.redact,
        dry_run=args.dry_run,
        detail=args.detail,
        on_wait=None if args.quiet else _print_wait_note,
    )
    if args.json:
        print_json(_format_json(result), result.diagnostics, _format_hints(result))
    elif not args.quiet:
        if lines := _format_summary(result):
            print(sanitize_text("\n".join(lines)))
        if hints := _format_hints(result):
            print_note("\n".join(hints))
    run_key = (str(result.output_directory), args.arguments) if args.quiet and not args.dry_run else None
    return print_diagnostics(result.diagnostics, silent=args.json, run_key=run_key)


def _print_wait_note(output_directory: Path) -> None:
    print_note(f"Waiting for another export to {output_directory} to finish…")


def _format_json(result: ExportResult) -> dict[str, object]:
    return {
        "out": str(result.output_directory),
        "index": result.index_path and str(result.index_path),
        "project": result.project,
        "dryRun": result.is_dry_run,
        "new": result.new_count,
        "updated": result.updated_count,
        "unchanged": result.unchanged_count,
        "holdsMore": result.archive_only_count,
        "restored": result.restored_count,
        "privateCopy": result.private_copy and str(result.private_copy),
        "secretsMasked": result.redaction_count,
        "files": [
            {"status": session.status, "jsonl": session.jsonl_file, "markdown": session.markdown_file}
            for session in result.changed_sessions
        ],
    }


def _format_summary(result: ExportResult) -> list[str]:
    if not result.session_count and not result.archive_only_count:
        return []
    lines = []
    if is_dry_run := result.is_dry_run:
        lines += [f"{session.status:>8}  {session.markdown_file} and .jsonl" for session in result.changed_sessions]
    counts = f"{result.new_count} new, {result.updated_count} updated, {result.unchanged_count} unchanged"
    verb = "Would export" if is_dry_run else "Exported"
    lines.append(f"{verb} {result.session_count} session(s) to {result.output_directory}: {counts}.")
    if count := result.restored_count:
        lines.append(f"{'Would restore' if is_dry_run else 'Restored'} {count} session(s) from the private copy.")
    if count := result.merged_conflict_count:
        lines.append(f"{'Would merge' if is_dry_run else 'Merged'} {count} sync-conflict file(s).")
    if count := result.archive_only_count:
        lines.append(f"{count} session(s) have archived turns that are no longer in the agent's store; they were kept.")
    if count := result.redaction_count:
        lines.append(f"Redacted {count} secret(s){'' if result.is_redacted else ' in the Markdown'}.")
    if result.is_first_export and not result.is_redacted and not is_dry_run:
        file_mode = "" if os.name == "nt" else "private (mode 0600) and "  # Windows files inherit their ACL
        lines.append(f"The .jsonl files are not redacted, so they are {file_mode}ignored by git.")
    if result.is_private_copy_new:
        lines.append(f"A private copy of the .jsonl files, which survives `git clean`, is in {result.private_copy}.")
    return lines


def _format_hints(result: ExportResult) -> list[str]:
    """Return the lines that say where else the expected sessions may be."""
    if result.omitted_projects:
        heading = "Not exported, since these subdirectories of the deleted project may have been separate projects:"
        return [heading, *(f"  {path}" for path in result.omitted_projects)]
    if result.session_count:
        return []
    if not result.project:
        return ["No history found. `ai-history doctor` lists the locations that were searched."]
    lines = [f"No history found for {result.project}{' that passes the filters' if result.is_filtered else ''}."]
    if result.similar_projects:
        lines += ["The nearest projects with history:", *(f"  {path}" for path in result.similar_projects)]
        lines.append("Export one with --project. If this project has moved, add an alias for it in config.toml.")
    return lines
