"""Group sessions by project."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ai_history.query.retention import is_due_for_deletion
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession


class ProjectSummary(NamedTuple):
    project: str | None
    turn_count: int
    session_count: int
    updated_at: str
    turn_counts_by_agent: dict[str, int]
    due_session_counts_by_agent: dict[str, int]  # of unarchived sessions that the agent will soon delete

    def to_json(self) -> dict[str, Any]:
        return {
            "project": self.project,
            "turns": self.turn_count,
            "sessions": self.session_count,
            "updatedAt": self.updated_at,
            "agents": self.turn_counts_by_agent,
        }


def summarize_projects(selection: SessionSelection) -> list[ProjectSummary]:
    """Return the projects of the matching sessions, the one with the most turns first."""
    sessions_by_project: defaultdict[str | None, list[ListedSession]] = defaultdict(list)
    for session in selection.matching_sessions:
        sessions_by_project[session.group.location.project].append(session)
    inventory, projects = selection.inventory, []
    for project, sessions in sessions_by_project.items():
        turn_counts: Counter[str] = Counter()
        for session in sessions:
            turn_counts[session.group.agent] += session.turn_count
        live_sessions = [] if inventory.scope.homes else sessions  # no agent deletes from a copied home
        due_counts = Counter(
            session.group.agent for session in live_sessions if is_due_for_deletion(inventory, session)
        )
        sorted_counts = dict(sorted(turn_counts.items(), key=lambda item: (-item[1], item[0])))
        updated_at = sessions[0].updated_at
        projects.append(
            ProjectSummary(project, turn_counts.total(), len(sessions), updated_at, sorted_counts, dict(due_counts))
        )
    return sorted(projects, key=lambda summary: (-summary.turn_count, summary.project or ""))[: selection.query.limit]
