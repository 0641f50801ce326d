"""Select the sessions that changed a file."""

import os

from ai_history.common.paths import get_base_name
from ai_history.model.lineage import find_root
from ai_history.query.blame.paths import RepositoryPaths
from ai_history.query.blame.targets import list_file_names, locate_file
from ai_history.query.inventory import SessionInventory
from ai_history.query.summary_cache import ListedSession, SummaryCache


def filter_changing_sessions(
    file: str | os.PathLike[str],
    sessions: list[ListedSession],
    inventory: SessionInventory,
    cache: SummaryCache,
    *,
    add_roots: bool,
) -> list[ListedSession]:
    """Return the `sessions` that changed `file`, under any of its names. `add_roots` adds their roots."""
    root, relative_path = locate_file(file)
    names, paths = list_file_names(root, relative_path), RepositoryPaths(root, sessions, inventory, cache)
    base_names = set(map(get_base_name, names))
    keys = {
        session.key
        for session in sessions
        for path in paths.indexes[session.key].line_samples
        if get_base_name(path) in base_names and any(paths.is_same_file(path, session, name) for name in names)
    }
    parents = {session.key: session.parent_id for session in sessions}
    keys |= {find_root(key, parents) for key in keys if add_roots}
    return [session for session in sessions if session.key in keys]
