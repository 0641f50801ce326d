"""Decide which sessions a site contains."""

import os
from collections.abc import Mapping
from typing import cast

from ai_history.archive.tombstones import load_tombstones
from ai_history.model.lineage import SessionKey, add_descendants
from ai_history.model.summary import SessionSummary
from ai_history.query.inventory import SessionInventory
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.writers.html.site_index import IndexEntry


def select_sessions(selection: SessionSelection) -> dict[SessionKey, ListedSession]:
    """Return the sessions that match the query, with their descendants."""
    parents = {session.key: session.parent_id for session in selection.all_sessions}
    matches = (
        selection.list_results()[: selection.query.limit] if selection.query.limit else selection.matching_sessions
    )
    keys = add_descendants([session.key for session in matches], parents)
    keys -= add_descendants(load_tombstones(), parents)  # `forget` may have run since discovery
    return {session.key: session for session in selection.all_sessions if session.key in keys}


def select_retained_entries(
    selection: SessionSelection, entries: Mapping[SessionKey, IndexEntry], *, is_tracked: bool
) -> dict[SessionKey, IndexEntry]:
    """Return the `entries` whose page may be the last copy of a session that the query would select.

    A site that git tracks may contain pages from other clones, whose paths differ from the local project's.
    """
    inventory = selection.inventory
    parents = {key: entry.parent_session_id for key, entry in entries.items()}
    excluded_keys = [
        key
        for key, entry in entries.items()
        if inventory.exclusions.is_excluded((entry.id, entry.parent_session_id), _expand_paths(entry))
    ]
    removed_keys = add_descendants([*load_tombstones(), *excluded_keys], parents)
    # A discovered session is either listed, unreadable, or omitted by an exclusion or a filter.
    omitted_keys = inventory.discovered_keys - {(group.agent, group.id) for group in inventory.groups}
    removed_keys |= omitted_keys | {session.key for session in selection.all_sessions}
    matches = [
        key
        for key, entry in entries.items()
        if (not inventory.scope.agents or entry.agent in inventory.agents)
        and (is_tracked or not inventory.project or is_in_project(entry, inventory.project, inventory))
        and _matches_filter(entry, selection)
    ]
    return {key: entries[key] for key in add_descendants(matches, parents) - removed_keys}


def is_in_project(entry: IndexEntry, project: str, inventory: SessionInventory) -> bool:
    path = _expand_paths(entry)[0]
    return path is not None and (
        inventory.resolver.canonicalize_project(path) == project
        or inventory.page_redactor.redact_text(project) == entry.project
    )


def _matches_filter(entry: IndexEntry, selection: SessionSelection) -> bool:
    project, cwd = _expand_paths(entry)
    # An entry has every field of a summary that the filter reads.
    return selection.session_filter.matches(cast(SessionSummary, entry._replace(project=project, cwd=cwd)))


def _expand_paths(entry: IndexEntry) -> list[str | None]:
    """Return the entry's project and working directory, with the `~` of redaction expanded."""
    return [path and os.path.expanduser(path) for path in (entry.project, entry.cwd)]
