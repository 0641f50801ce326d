"""`ai-history status`"""

import time
from argparse import Namespace
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from ai_history.cli.arguments import create_history
from ai_history.cli.console import print_diagnostics, print_json, sanitize_text
from ai_history.common.shell import quote_argument
from ai_history.common.timestamps import format_duration, format_timestamp
from ai_history.export.schedule import DEFAULT_OUTPUT_DIRECTORY
from ai_history.export.status import PendingSession, Status
from ai_history.query.retention import NOTICE_DAYS

MAX_LISTED_ITEMS = 5


def run_command(args: Namespace) -> int:
    status = create_history(args).get_status()
    if args.json:
        print_json(_format_json(status), status.diagnostics)
    else:
        sections = (_format_archives, _format_pending_sessions, _format_schedule, _format_exposed_files)
        print(sanitize_text("\n\n".join("\n".join(format_section(status)) for format_section in sections)))
    return print_diagnostics(status.diagnostics, silent=args.json)


def _format_json(status: Status) -> dict[str, Any]:
    schedule = status.schedule
    return {
        "archives": [
            {
                "path": str(archive.root),
                "exists": archive.exists,
                "sessions": archive.session_count,
                "lastExport": _format_timestamp(archive.last_export),
                "privateCopy": archive.private_copy and str(archive.private_copy),
                "trackedJsonl": archive.tracked_jsonl,
                "stageableJsonl": archive.stageable_jsonl,
                "fixCommands": archive.list_fix_commands(),
            }
            for archive in status.archives
        ],
        "pendingSessions": [
            {
                "agent": session.agent,
                "id": session.id,
                "project": session.project,
                "title": session.title,
                "state": "changed" if session.is_archived else "new",
                "deletionDueAt": _format_timestamp(session.due_time),
            }
            for session in status.pending_sessions
        ],
        "schedule": schedule
        and {"scheduler": schedule.scheduler, "location": schedule.location, "out": schedule.output_directory},
    }


def _format_archives(status: Status) -> list[str]:
    if not status.archives:
        return ["Archives: none yet."]
    lines = ["Archives:"]
    for archive in status.archives:
        state = f"{archive.session_count} session(s)" if archive.exists else "MISSING (deleted, moved or not mounted)"
        if archive.last_export is None:
            last_export = "no export recorded on this machine"
        else:
            last_export = f"last export {format_duration(max(0, time.time() - archive.last_export))} ago"
        lines += [f"  {archive.root}", f"    {state}, {last_export}"]
        if archive.private_copy:
            restore_note = "" if archive.exists else " (the project's next export restores from it)"
            lines.append(f"    private copy: {archive.private_copy}{restore_note}")
    return lines


def _format_pending_sessions(status: Status) -> list[str]:
    if not (sessions := status.pending_sessions):
        return ["Sessions: nothing is waiting to be archived."]
    changed_count = sum(session.is_archived for session in sessions)
    project_counts = Counter(session.project or "(no project)" for session in sessions)
    lines = [f"Sessions: {len(sessions) - changed_count} not archived, {changed_count} changed since their export."]
    lines += _format_items([f"{count:>4}  {project}" for project, count in project_counts.most_common()])
    due_sessions = sorted((session.due_time, _format_session(session)) for session in sessions if session.due_time)
    if due_sessions:
        lines.append(f"  {len(due_sessions)} due for deletion by the agent within {NOTICE_DAYS} days:")
        lines += _format_items([f"  {datetime.fromtimestamp(due):%Y-%m-%d}  {text}" for due, text in due_sessions])
    output_directory = status.schedule and status.schedule.output_directory
    command = (
        f"ai-history --all --out {quote_argument(output_directory) if output_directory else DEFAULT_OUTPUT_DIRECTORY}"
    )
    return [*lines, f"  To archive them, run `ai-history` in each project, or `{command}`."]


def _format_schedule(status: Status) -> list[str]:
    if not (schedule := status.schedule):
        return ["Schedule: none. `ai-history schedule install` sets up an hourly export."]
    destination = f" to {schedule.output_directory}" if schedule.output_directory else ""
    return [f"Schedule: hourly export{destination}, by {schedule.scheduler} ({schedule.location})."]


def _format_exposed_files(status: Status) -> list[str]:
    lines = []
    for archive in status.archives:
        lines += _format_items([f"tracked    {archive.root / name}" for name in archive.tracked_jsonl])
        lines += _format_items([f"stageable  {archive.root / name}" for name in archive.stageable_jsonl])
        lines += [f"  Fix: {command}" for command in archive.list_fix_commands()]
    return ["Git: unredacted JSONL is exposed.", *lines] if lines else ["Git: no JSONL is tracked or stageable."]


def _format_session(session: PendingSession) -> str:
    return " ".join(session.id.split()) + f"  {session.agent}  " + " ".join(session.title.split())


def _format_items(items: list[str]) -> list[str]:
    lines = [f"  {item}" for item in items[:MAX_LISTED_ITEMS]]
    omitted_count = len(items) - len(lines)
    return [*lines, f"    and {omitted_count} more, which --json lists"] if omitted_count else lines


def _format_timestamp(epoch_seconds: float | None) -> str | None:
    return None if epoch_seconds is None else format_timestamp(datetime.fromtimestamp(epoch_seconds, UTC))
