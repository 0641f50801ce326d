"""Maps the `~` paths of a redacted export back to real ones, which the layout and the exclusions compare."""

import os
from typing import cast

from ai_history.archive.manifest import ArchiveManifest, SessionHeader, get_session_key
from ai_history.query.inventory import SessionInventory


def restore_project_paths(manifest: ArchiveManifest, inventory: SessionInventory) -> None:
    """Replace the redacted project and working directory in the cache entries of `manifest`. No file changes."""
    if not manifest.is_redacted or not any("~" in project for _, project in manifest.overview.projects):
        return
    names = [
        name
        for name, entry in manifest.entries.items()
        if (header := entry["header"]) and header["redacted"] and "~" in (header["project"] or "")
    ]
    if not names:
        return
    session_projects = {(group.agent, group.id): group.location.project for group in inventory.all_groups}
    projects = sorted(filter(None, set(session_projects.values())))

    def redact_path(path: str) -> str:
        return inventory.page_redactor.with_secrets({}, [path]).redact_text(path)

    redacted_projects = {project: redact_path(project) for project in filter(None, (*projects, inventory.project))}
    originals = {redacted_project: project for project, redacted_project in redacted_projects.items()}
    excluded_directories = {
        redact_path(path): path
        for path in map(inventory.resolver.canonicalize_project, inventory.config.exclude_projects)
    }
    for name in names:
        entry = manifest.entries[name]
        header = cast(SessionHeader, entry["header"])
        key = get_session_key(name, entry)
        stored_project, project = header["project"] or "", session_projects.get(key)
        # Two homes may have a project with the same relative path, so a session's own project comes first.
        if not project or redacted_projects[project] != stored_project:
            project = None if key in inventory.excluded_keys else originals.get(stored_project)
        project = project or _restore_path(stored_project, excluded_directories, originals)
        cwd = header["cwd"] and header["cwd"].replace(stored_project, project, 1)
        manifest.set_entry(name, {**entry, "header": {**header, "project": project, "cwd": cwd}})


def _restore_path(stored_path: str, excluded_directories: dict[str, str], originals: dict[str, str]) -> str:
    """Expand `~`, which can be any home, preferring an excluded directory. The mappings have redacted keys."""
    for redacted_directory, directory in excluded_directories.items():
        suffix = stored_path[len(redacted_directory) :]
        if stored_path.startswith(redacted_directory) and suffix[:1] in ("", "/", "\\"):
            return directory + suffix
    return originals.get(stored_path) or os.path.expanduser(stored_path)
