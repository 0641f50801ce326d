"""`ai-history list`"""

from argparse import Namespace
from collections import Counter

from ai_history.cli.arguments import build_query, create_history
from ai_history.cli.console import print_diagnostics, print_json, print_note, sanitize_text
from ai_history.query.projects import ProjectSummary
from ai_history.query.retention import NOTICE_DAYS


def run_command(args: Namespace) -> int:
    history = create_history(args)
    projects = history.list_projects(build_query(args))
    warnings = _format_deletion_warnings(projects)
    if args.json:
        rows = [project.to_json() for project in projects]
        print_json({"count": len(rows), "projects": rows}, history.diagnostics, warnings)
        return print_diagnostics(history.diagnostics, silent=True)
    lines = [f"Found history for {len(projects)} project(s):\n"]
    for project in projects:
        path = (project.project or "(no project)").replace("\n", " ")
        lines.append(f"{project.turn_count:>8} turns  {path}")
        lines.append(" " * 16 + "  ".join(f"{agent}:{count}" for agent, count in project.turn_counts_by_agent.items()))
    if not projects:
        lines = ["No history found. `ai-history doctor` lists the locations that were searched."]
    print(sanitize_text("\n".join(lines)))
    exit_status = print_diagnostics(history.diagnostics)
    for warning in warnings:
        print_note(f"\n{warning}")
    return exit_status


def _format_deletion_warnings(projects: list[ProjectSummary]) -> list[str]:
    due_counts = sum((Counter(project.due_session_counts_by_agent) for project in projects), Counter[str]())
    if not due_counts:
        return []
    return [
        f"{due_counts.total()} session(s) of {', '.join(sorted(due_counts))} are not archived, and the agent will"
        f" delete them within {NOTICE_DAYS} days: run `ai-history --all --out DIR`."
    ]
