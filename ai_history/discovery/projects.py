"""Resolve a directory to its project. Joining two directories requires evidence: a wrong guess leaks a session."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from ai_history.common.paths import (
    convert_wsl_path,
    get_base_name,
    get_relative_path,
    is_absolute_path,
    is_windows_path,
    normalize_path,
    split_location,
)
from ai_history.stores.git import (
    RepositoryLocator,
    find_git_directory,
    is_worktree_root,
    list_linked_worktrees,
    normalize_remote_url,
)

PREVIOUS_SUFFIX = "@previous"


class ProjectLocation(NamedTuple):
    project: str | None = None
    roots: tuple[str, ...] = ()  # every path of the work tree that the session may use
    is_verified: bool = False  # the directory exists, so `project` is verified
    directory: str | None = None  # the real path of the session's directory; None if aliased or on another system
    worktree_root: str | None = None
    replaced_by: str | None = None  # the project that is now located where the session's repository was


NO_LOCATION = ProjectLocation()


class ProjectResolver:
    def __init__(self, locations: Iterable[str], homes: Iterable[str], aliases: Mapping[str, str]) -> None:
        """`locations` are the working directories of all sessions; each may be evidence about another."""
        self._locations = sorted(set(locations))
        self._homes = [os.path.realpath(home) for home in homes]
        self._aliases = sorted(
            ((_to_local_path(old_path), _to_local_path(new_path)) for old_path, new_path in aliases.items()),
            reverse=True,
        )
        self._locator = RepositoryLocator()
        self._get_location = cache(self._compute_location)
        self._get_canonical_path = cache(self._canonicalize_path)

    def resolve_location(
        self,
        location: str | None,
        repository: str | None = None,
        remote: str | None = None,
        is_temporary_worktree: bool = False,
    ) -> ProjectLocation:
        """Resolve `location`. The other arguments are a `ProjectHint`, used if the directory was deleted."""
        return self._get_location(location, repository, remote, is_temporary_worktree)

    def canonicalize_project(self, project: str) -> str:
        """Return the current name of `project`, a path from an archive or from the user."""
        return project if project.startswith("remote://") else self._get_canonical_path(project)

    def has_previous_alias(self, project: str | None) -> bool:
        """Return whether an alias renames a repository that was located at `project` before the current one."""
        return any(old_path.startswith(f"{project}{PREVIOUS_SUFFIX}") for old_path, _ in self._aliases)

    def has_remote(self, repository: str, url: str) -> bool:
        return normalize_remote_url(url) in map(normalize_remote_url, self._locator.read_remote_urls(repository))

    def has_remote_named(self, repository: str, url: str) -> bool:
        """Return whether a remote of `repository` has the repository name of `url`, under any host or owner."""
        return _get_repository_name(url) in map(_get_repository_name, self._locator.read_remote_urls(repository))

    def _canonicalize_path(self, project: str) -> str:
        path = self._apply_aliases(_to_local_path(project))
        if is_windows_path(path):
            path = self._windows_paths_by_lowercase.get(path.lower(), path)
        if _is_native_path(path) and os.path.isfile(os.path.join(path, "HEAD")):
            return self._worktrees_by_git_directory.get(path, path)
        return path

    def _compute_location(
        self, location: str | None, repository: str | None, remote: str | None, is_temporary_worktree: bool
    ) -> ProjectLocation:
        if not location or "\0" in location or not is_absolute_path(stored_path := normalize_path(location)):
            return NO_LOCATION
        if (host := split_location(location)[0]) and self._is_ambiguous_remote_path(stored_path):
            return ProjectLocation(f"remote://{host}{stored_path}", (stored_path,), is_verified=True)
        local_path = _to_local_path(stored_path)
        path = self._apply_aliases(local_path)
        if PREVIOUS_SUFFIX in get_base_name(path) and not os.path.exists(path):
            return ProjectLocation(path, (path,))
        is_aliased, is_local = path != local_path, not host and _is_native_path(path)
        if is_local:
            path = os.path.realpath(path)
        exists = is_local and os.path.isdir(path)
        root = self._find_worktree_root(path) if is_local else None
        project = self._locator.find_main_worktree(root) if root else path
        if not exists and (worktree := next((linked for linked in self._worktrees if _contains(linked, path)), None)):
            root, project = worktree, self._worktrees[worktree]
        elif (
            not (exists and root) and repository and (repository_location := self.resolve_location(repository)).project
        ):
            project = (
                repository_location.project
                if repository_location.is_verified
                else self.canonicalize_project(repository)
            )
            root = project if _contains(project, path) else None
        elif not exists and remote and is_temporary_worktree and len(clones := self._find_clones(remote)) == 1:
            root, project = None, clones[0]
        elif not exists and remote and root and not self.has_remote_named(project, remote):
            root, project = None, path  # the deleted directory was a nested repository
        project = self.canonicalize_project(project)
        suffix = get_relative_path(path, root or path) or ""
        has_suffix = suffix and stored_path.replace("\\", "/").endswith(f"/{suffix}")
        stored_root = stored_path[: -len(suffix) - 1] if has_suffix else ""
        roots = tuple(dict.fromkeys(filter(None, (stored_root, root or path, project, stored_path))))
        return ProjectLocation(project, roots, exists, path if is_local and not is_aliased else None, root)

    def _find_worktree_root(self, path: str) -> str | None:
        root = self._locator.find_worktree_root(path)
        if root and root != path and any(_contains(root, home) for home in self._homes):
            return None  # a dotfiles repository is not the project of everything in the home directory
        return root

    def _apply_aliases(self, path: str) -> str:
        for old_path, new_path in self._aliases:
            if _contains(old_path, path) and not (_contains(old_path, new_path) and _contains(new_path, path)):
                target = normalize_path(f"{new_path}/{get_relative_path(path, old_path) or ''}")
                return os.path.realpath(target) if _is_native_path(target) else target
        return path

    def _is_ambiguous_remote_path(self, remote_path: str) -> bool:
        """Return whether this machine or a second host also has `remote_path`."""
        hosts = {split_location(location)[0] for location in self._locations if normalize_path(location) == remote_path}
        return len(hosts - {""}) > 1 or os.path.exists(remote_path) or bool(self._find_worktree_root(remote_path))

    @cached_property
    def _worktree_roots(self) -> list[str]:
        paths = (self._apply_aliases(_to_local_path(location)) for location in self._locations if "\0" not in location)
        roots = {self._find_worktree_root(os.path.realpath(path)) for path in paths if _is_native_path(path)}
        return sorted(filter(None, roots))

    @cached_property
    def _repositories(self) -> list[str]:
        return sorted(
            {self.canonicalize_project(self._locator.find_main_worktree(root)) for root in self._worktree_roots}
        )

    @cached_property
    def _worktrees(self) -> dict[str, str]:
        """Map each linked worktree to its repository."""
        return {
            worktree: repository for repository in self._repositories for worktree in list_linked_worktrees(repository)
        }

    @cached_property
    def _worktrees_by_git_directory(self) -> dict[str, str]:
        """Map each separate git directory to its main work tree, which git records in one direction only."""
        repositories = map(self._locator.find_main_worktree, reversed(self._worktree_roots))
        return {str(find_git_directory(root)): root for root in repositories if is_worktree_root(root)}

    def _find_clones(self, remote: str) -> list[str]:
        return [repository for repository in self._repositories if self.has_remote(repository, remote)]

    @cached_property
    def _windows_paths_by_lowercase(self) -> dict[str, str]:
        """Choose one form of each path, since Windows paths are case-insensitive."""
        return {path.lower(): path for path in map(_to_local_path, reversed(self._locations)) if is_windows_path(path)}


def format_previous_project(path: str, index: int) -> str:
    """Return the project name for the repository at `index` among those that were located at `path`."""
    return f"{path}{PREVIOUS_SUFFIX}{f'-{index + 1}' if index else ''}"


def _get_repository_name(url: str) -> str:
    return get_base_name(normalize_remote_url(url))


def _contains(directory: str, path: str) -> bool:
    """Return whether `path` is `directory` or a descendant of it."""
    return directory == "/" or get_relative_path(path + ("\\" if is_windows_path(path) else "/"), directory) is not None


def _is_native_path(path: str) -> bool:
    return is_absolute_path(path) and is_windows_path(path) == (os.name == "nt")


def _to_local_path(location: str) -> str:
    """Return one path for a directory that Windows and WSL share: this system's form, if the drive is mounted."""
    path = normalize_path(convert_wsl_path(normalize_path(location)))
    if path.startswith("/mnt/") and re.match("/mnt/[a-z](/|$)", path) and not os.path.isdir(path[:6]):
        path = normalize_path(f"{path[5]}:/{path[7:]}")
    if not is_windows_path(path) or path.startswith("\\"):
        return path
    mount_point = f"/mnt/{path[0].lower()}"
    if os.name != "nt" and os.path.isdir(mount_point):
        return normalize_path(mount_point + path[2:].replace("\\", "/"))
    return path[0].upper() + path[1:]
