"""`ai-history doctor`"""

import platform
from argparse import Namespace
from typing import Any

from ai_history import __version__
from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics, print_json, sanitize_text
from ai_history.common.directories import get_config_path
from ai_history.query.doctor import AgentReport, DoctorReport
from ai_history.query.retention import NOTICE_DAYS

LEGEND = """\
{config}: $XDG_CONFIG_HOME, ~/.config, ~/Library/Application Support or %APPDATA%
{data}: $XDG_DATA_HOME, ~/.local/share, ~/Library/Application Support, %APPDATA% or %LOCALAPPDATA%
{roaming}, {local}: %APPDATA%, %LOCALAPPDATA%; {wsl}: the Windows homes, from WSL
{editors}: the User directory of every editor of the VS Code family; {project}: every known project"""


def run_command(args: Namespace) -> int:
    report = create_history(args).diagnose_stores(build_query(args))
    environment = {
        "version": __version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "config": get_config_path().exists(),
        "archivedSessions": report.archived_session_count,
    }
    if args.json:
        print_json({**environment, "agents": list(map(_format_json, report.agents))}, report.diagnostics)
    else:
        print(sanitize_text("\n".join(_format_lines(report, environment))))
    return print_diagnostics(report.diagnostics, silent=True)


def _format_json(report: AgentReport) -> dict[str, Any]:
    return {
        "agent": report.agent,
        "looked": report.searched_locations,
        "found": report.found_locations,
        "sessions": report.session_count,
        "childSessions": report.child_session_count,
        "onlyInTrees": report.archive_only_session_count,
        "turns": report.turn_count,
        "unknownRecords": sum(report.unknown_record_counts.values()),
        "unknownTypes": report.unknown_record_counts,
        "dueForCleanup": report.due_session_count,
    }


def _format_lines(report: DoctorReport, environment: dict[str, Any]) -> list[str]:
    lines = [
        f"ai-history {environment['version']}, Python {environment['python']}, {environment['system']}",
        f"config.toml: {'in use' if environment['config'] else 'none'};"
        f" archived sessions: {report.archived_session_count}",
    ]
    absent_lines = []
    for agent in report.agents:
        if agent.found_locations or agent.session_count:
            lines += _format_agent(agent)
        else:
            absent_lines.append(f"  {agent.agent}: {', '.join(agent.searched_locations) or 'only with --root'}")
    lines += ["\nNo store found:", *absent_lines] if absent_lines else []
    lines.append(f"\n{LEGEND}")
    if report.diagnostics:
        lines.append("\nProblems:")
        lines += [f"  {'unreadable' if item.is_data_loss else 'note'}: {item}" for item in report.diagnostics]
    return lines


def _format_agent(report: AgentReport) -> list[str]:
    record_types = ", ".join(f"{name} x{count}" for name, count in report.unknown_record_counts.items())
    lines = [
        f"\n{report.agent}: {report.session_count} session(s), {report.turn_count} turns"
        f" ({report.child_session_count} child sessions, {report.archive_only_session_count} only in archives)",
        f"  looked in: {', '.join(report.searched_locations) or 'only with --root'}",
        f"  found:     {', '.join(report.found_locations) or 'nothing'}",
        f"  unknown records: {sum(report.unknown_record_counts.values())}"
        + (f" ({record_types})" if record_types else ""),
    ]
    if report.due_session_count:
        lines.append(f"  not archived, and due for deletion within {NOTICE_DAYS} days: {report.due_session_count}")
    return lines
