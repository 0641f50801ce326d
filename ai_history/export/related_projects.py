"""Find other projects that may contain the sessions that the user expected to export."""

import os

from ai_history.common.paths import get_base_name, get_relative_path
from ai_history.query.inventory import SessionInventory

MAX_SIMILAR_PROJECTS = 5


def find_nested_projects(inventory: SessionInventory) -> list[str]:
    """Return the projects below the selected one, if its directory was deleted."""
    if not (project := inventory.project) or os.path.isdir(project):
        return []
    return sorted(other for other in _get_other_projects(inventory) if get_relative_path(other, project))


def find_similar_projects(inventory: SessionInventory) -> list[str]:
    """Return the projects whose paths are most similar to the selected one."""
    if not (project := inventory.project):
        return []
    ranked = sorted(_get_other_projects(inventory), key=lambda other: (-_compute_similarity(project, other), other))
    return ranked[:MAX_SIMILAR_PROJECTS]


def _get_other_projects(inventory: SessionInventory) -> set[str]:
    return {path for group in inventory.all_groups if (path := group.location.project) and path != inventory.project}


def _compute_similarity(project: str, other: str) -> float:
    from difflib import SequenceMatcher

    is_nested = bool(get_relative_path(other, project) or get_relative_path(project, other))
    name_ratio = SequenceMatcher(None, get_base_name(project).lower(), get_base_name(other).lower()).ratio()
    return is_nested + 2 * name_ratio + SequenceMatcher(None, project, other).ratio()
