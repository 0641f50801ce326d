"""Select the source groups that an export writes."""

from collections import defaultdict

from ai_history.archive.manifest import ArchiveManifest
from ai_history.model.lineage import add_descendants
from ai_history.query.filters import SessionFilter
from ai_history.query.inventory import SessionInventory
from ai_history.query.source_group import SourceGroup


def select_groups(
    inventory: SessionInventory,
    session_filter: SessionFilter,
    manifest: ArchiveManifest,
    workers: int | None,
    *,
    progress: bool,
) -> list[SourceGroup]:
    """Return the groups for `manifest`'s archive, reduced to the sessions that match and their descendants."""
    candidates = inventory.select_export_groups(manifest)
    if not session_filter.is_active:
        return candidates
    from ai_history.query.summary_cache import SummaryCache

    listed = SummaryCache(inventory, workers, progress=progress).list_sessions(candidates)
    parents = {session.key: session.parent_id for session in listed if session.parent_id}
    matches = [session.key for session in listed if session_filter.matches(session.summary)]
    selected_keys = add_descendants(matches, parents)
    ids_by_group: defaultdict[str, list[str]] = defaultdict(list)
    for session in listed:
        ids_by_group[session.group.key].append(session.id)
    groups = []
    for group in candidates:
        session_ids = set(ids_by_group[group.key])
        rejected_ids = {session_id for session_id in session_ids if (group.agent, session_id) not in selected_keys}
        if not session_ids or rejected_ids != session_ids:  # an unreadable group stays, so that it is reported
            groups.append(group.exclude_sessions(rejected_ids))
    return groups
