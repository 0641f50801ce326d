"""The report of `doctor`. It goes into bug reports, so it contains no project name, user name or chat text."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ai_history.common.diagnostics import Diagnostic
from ai_history.decoders.registry import AGENTS
from ai_history.query.retention import is_due_for_deletion
from ai_history.query.selection import SessionSelection


class AgentReport(NamedTuple):
    agent: str
    searched_locations: list[str]
    found_locations: list[str]
    session_count: int
    child_session_count: int
    archive_only_session_count: int
    turn_count: int
    unknown_record_counts: dict[str, int]
    due_session_count: int


class DoctorReport(NamedTuple):
    agents: list[AgentReport]
    archived_session_count: int
    diagnostics: list[Diagnostic]


def build_doctor_report(selection: SessionSelection) -> DoctorReport:
    inventory = selection.inventory
    store_labels = {path: label for stores in inventory.discovery.stores.values() for path, label in stores.items()}
    diagnostics = [
        diagnostic._replace(
            path=_anonymize_path(Path(diagnostic.path), store_labels), message=_remove_paths(diagnostic.message)
        )
        for diagnostic in selection.diagnostics
    ]
    agents = [_build_agent_report(selection, agent) for agent in inventory.agents]
    return DoctorReport(agents, len(inventory.archived_keys), list(dict.fromkeys(diagnostics)))


def _build_agent_report(selection: SessionSelection, agent: str) -> AgentReport:
    sessions = [session for session in selection.matching_sessions if session.group.agent == agent]
    unknown_record_counts: Counter[str] = Counter()
    for session in sessions:
        unknown_record_counts.update(session.summary.unknown_record_counts)
    return AgentReport(
        agent=agent,
        searched_locations=list(AGENTS[agent].locations),
        found_locations=list(dict.fromkeys(selection.inventory.discovery.stores[agent].values())),
        session_count=len(sessions),
        child_session_count=sum(bool(session.summary.parent_session_id) for session in sessions),
        archive_only_session_count=sum(not session.group.sources for session in sessions),
        turn_count=sum(session.summary.turn_count for session in sessions),
        unknown_record_counts=dict(unknown_record_counts.most_common()),
        due_session_count=sum(is_due_for_deletion(selection.inventory, session) for session in sessions),
    )


def _anonymize_path(path: Path, store_labels: dict[Path, str]) -> str:
    """Return the store's label and the file name, without the directories between them, which name projects."""
    store = next((directory for directory in (path, *path.parents) if directory in store_labels), None)
    name = path.name if path.suffix and not path.is_dir() else "…"
    if store is None:
        return f"…/{name}"
    return store_labels[store] if store == path else f"{store_labels[store]}/{'…/' * (path.parent != store)}{name}"


def _remove_paths(message: str) -> str:
    return re.sub(r"(?<![\w)])(?:[A-Za-z]:\\|/)[^:;,'\"]+", "…", message.replace(os.path.expanduser("~"), "/"))
