"""Validates that an export may write to an archive, and assigns each project a directory in it."""

import os
import re
from collections.abc import Iterable

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.file_names import FALLBACK_INDEX_DIRECTORY, NO_PROJECT, is_index_name, iter_directory_names
from ai_history.archive.ignore import build_ignore_files, is_generated_or_absent, was_in_own_project
from ai_history.archive.manifest import ArchiveManifest, is_agent_directory
from ai_history.archive.path_records import PathRecordStore
from ai_history.common.paths import get_relative_path
from ai_history.discovery.projects import ProjectResolver
from ai_history.export.errors import LayoutMismatchError, ProjectMismatchError, RedactionMismatchError
from ai_history.export.index_names import choose_index_name
from ai_history.export.redacted_paths import restore_project_paths
from ai_history.query.inventory import SessionInventory
from ai_history.redaction import Redactor
from ai_history.stores.files import list_directory
from ai_history.stores.git import find_main_worktree, find_worktree_root

SINGLE_PROJECT_DEPTH = 1  # AGENT/NAME
ALL_PROJECTS_DEPTH = 2  # PROJECT/AGENT/NAME


class ArchiveLayout:
    def __init__(
        self, archive: ArchiveDirectory, manifest: ArchiveManifest, resolver: ProjectResolver, project: str | None
    ) -> None:
        """`project` is None for `--all`."""
        self._archive = archive
        self._manifest = manifest
        self._resolver = resolver
        self._project = project
        overview = manifest.overview
        self.top_directories = {directory.partition("/")[0] for directory in overview.generated_directories}
        self._directory_by_project: dict[str | None, str] = {}
        self._depths = {directory.count("/") + 1 for directory in overview.generated_directories}
        archived_projects = {
            (top_directory := directory.partition("/")[0], "" if top_directory == NO_PROJECT else project)
            for directory, project in overview.projects
        }
        for directory, path in sorted(archived_projects):
            self._directory_by_project.setdefault(resolver.canonicalize_project(path) if path else None, directory)

    @property
    def is_in_own_project(self) -> bool:
        """Whether the archive is inside the project that is being exported."""
        if self._project is None:
            return False
        if worktree_root := find_worktree_root(str(self._archive.root)):
            return self._resolver.canonicalize_project(find_main_worktree(worktree_root)) == self._project
        return get_relative_path(os.path.join(self._archive.root, ""), self._project) is not None

    def validate(self, *, redact: bool) -> None:
        """Raise an `ExportError` if the export would mix projects, layouts, or redacted and unredacted sessions."""
        root, project = self._archive.root, self._project
        if self._manifest.overview.redaction_states - {redact}:
            raise RedactionMismatchError(root, not redact)
        if (SINGLE_PROJECT_DEPTH if project is None else ALL_PROJECTS_DEPTH) in self._depths:
            raise LayoutMismatchError(root, project is not None)
        if project is not None and self._depths and not self._belongs_to(project):
            raise ProjectMismatchError(root, project, sorted(filter(None, self._directory_by_project)))

    def _belongs_to(self, project: str) -> bool:
        if project in self._directory_by_project:
            return True
        was_in_project = was_in_own_project(self._archive, self.top_directories)
        if not self._directory_by_project:  # only Markdown, whose metadata has no project path
            return was_in_project in (None, self.is_in_own_project)
        if not (self.is_in_own_project and was_in_project):
            return False
        # The project was moved or copied with its archive. After a move, the previous path has no archive.
        relative_root = (
            get_relative_path(str(self._archive.root), find_worktree_root(str(self._archive.root)) or project) or ""
        )
        previous_paths = filter(None, self._directory_by_project)
        return not any(self._is_copy_of(path, relative_root, project) for path in previous_paths)

    def _is_copy_of(self, old_project: str, relative_root: str, project: str) -> bool:
        """Return whether `old_project` still has this archive's sessions, and `project` was never located there."""
        if PathRecordStore().find_record_index(old_project, project) is not None:
            return False
        old_root = os.path.join(old_project, relative_root)
        return any(os.path.exists(f"{old_root}/{name}.jsonl") for name in self._manifest.entries)

    def assign_prefixes(
        self, project_agents: Iterable[tuple[str | None, str]], redactor: Redactor
    ) -> dict[str | None, str]:
        """Return each project's path prefix in the archive, given the (project, agent) pairs to be written."""
        project_agents = set(project_agents)
        projects = {project for project, _ in project_agents}
        if self._project is not None:
            self.top_directories.update(agent for _, agent in project_agents)
            return dict.fromkeys(projects, "")
        used_names = {name.casefold() for name in self._directory_by_project.values()}
        for project in sorted(projects - self._directory_by_project.keys(), key=lambda path: path or ""):
            candidates = iter_directory_names(project and re.sub("^~", "home", redactor.redact_text(project)))
            directory = next(name for name in candidates if name.casefold() not in used_names and self._is_usable(name))
            self._directory_by_project[project] = directory
            used_names.add(directory.casefold())
        self.top_directories.update(self._directory_by_project[project] for project in projects)
        return {project: f"{directory}/" for project, directory in self._directory_by_project.items()}

    def _is_usable(self, name: str) -> bool:
        """Return whether the directory `name` is absent or contains only output of an earlier export."""
        path = self._archive.root / name
        if name in self.top_directories or not os.path.lexists(path):
            return True
        if not path.is_dir() or path.is_symlink():
            return False
        child_names = {entry.name for entry in list_directory(path) if not is_index_name(entry.name)} - {".gitignore"}
        return (
            all(is_agent_directory(path / child_name, self._manifest.agents) for child_name in child_names)
            and is_generated_or_absent(self._archive, f"{name}/.gitignore")
            and choose_index_name(self._archive, f"{name}/") == f"{name}/README.md"
        )

    def choose_top_index(self) -> str:
        """Return the name of the top-level index page, or "" if every candidate name is taken."""
        name = choose_index_name(self._archive, "")
        if not self.is_in_own_project and not is_generated_or_absent(self._archive, ".gitignore"):
            # No generated rule would ignore an index in the root.
            name = choose_index_name(self._archive, f"{FALLBACK_INDEX_DIRECTORY}/")
        if name.startswith(FALLBACK_INDEX_DIRECTORY):
            self.top_directories.add(FALLBACK_INDEX_DIRECTORY)
        return name

    def write_ignore_files(self) -> None:
        for name, content in build_ignore_files(
            self._archive, self.top_directories, is_own_project=self.is_in_own_project
        ).items():
            self._archive.update_file(name, content)


def read_layout(
    archive: ArchiveDirectory, manifest: ArchiveManifest, inventory: SessionInventory, *, redact: bool
) -> ArchiveLayout:
    """Return the layout of `archive`, validated for an export of `inventory`."""
    restore_project_paths(manifest, inventory)
    layout = ArchiveLayout(archive, manifest, inventory.resolver, inventory.project)
    layout.validate(redact=redact)
    return layout
