"""Expand the registry's location patterns for one home directory and its environment."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ai_history.common.diagnostics import collect_diagnostics
from ai_history.stores.files import WILDCARDS, compile_name_pattern, list_directory, report_broken_link

# The directories of every platform are tried on every platform, so that a copied home gives the same result.
LOCATION_PLACEHOLDERS = {
    "{config}": ("$XDG_CONFIG_HOME", "~/.config", "~/Library/Application Support", "{roaming}"),
    "{data}": ("$XDG_DATA_HOME", "~/.local/share", "~/Library/Application Support", "{roaming}", "{local}"),
    "{roaming}": ("$APPDATA", "~/AppData/Roaming"),
    "{local}": ("$LOCALAPPDATA", "~/AppData/Local"),
    "{editors}": (
        "{config}/*/User",
        "{wsl}/AppData/Roaming/*/User",
        "~/.*-server*/data/User",
        "~/.vscode-remote/data/User",
        "~/.var/app/*/config/*/User",
        "{data}/code-server/User",
        "$VSCODE_PORTABLE/user-data/User",
        "$VSCODE_APPDATA/*/User",
    ),
}
WINDOWS_HOMES = "/mnt/c/Users"

MAX_SEARCH_DEPTH = 3
MAX_SEARCH_DIRECTORIES = 5000  # directories
DEPENDENCY_DIRECTORIES = {
    "node_modules",
    "bower_components",
    "vendor",
    "venv",
    "site-packages",
    "target",
    "__pycache__",
    "pkg",
}
# Listing these triggers a macOS permission prompt or a cloud storage download.
PROTECTED_DIRECTORIES = {
    *("AppData", "Applications", "Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "OneDrive"),
    *("Photos", "Pictures", "Videos", "snap"),
}


class HomeDirectory:
    def __init__(self, home: Path | None = None) -> None:
        """`home` defaults to the current user's. Any other home directory has an empty environment."""
        self.is_current_user = home is None
        self.path = home or Path.home()
        self.environment: Mapping[str, str] = os.environ if self.is_current_user else {}
        self._expanded: dict[str, list[str]] = {}
        self._listings: dict[str, list[os.DirEntry[str]]] = {}
        self._broken_links: set[str] = set()

    def resolve_location(self, pattern: str, *, report_broken_links: bool = False) -> list[str]:
        """Return the existing paths that match `pattern`, such as `$VAR/x`, `~/x*` or `{config}/x`.

        With `report_broken_links`, the dangling or cyclic symlinks that it names or passes through are reported.
        """
        paths = []
        for path in self._expand_cached(pattern):
            if path not in self._broken_links:
                paths.append(path)
            elif report_broken_links:
                report_broken_link(path, is_data_loss=False)
        return paths

    def _expand_cached(self, pattern: str) -> list[str]:
        if (paths := self._expanded.get(pattern)) is None:
            parent, _, name = pattern.rpartition("/")
            if not parent:
                paths = list(dict.fromkeys(self._expand_root(name)))
            elif paths := self._expand_cached(parent):
                paths = list(dict.fromkeys(self._expand_name(paths, name)))
            self._expanded[pattern] = paths
        return paths

    @cached_property
    def project_directories(self) -> list[str]:
        """The top levels of the home directory, for agents that have a store in each project."""
        directories, level, skipped_names = (
            [str(self.path)],
            [str(self.path)],
            DEPENDENCY_DIRECTORIES | PROTECTED_DIRECTORIES,
        )
        with collect_diagnostics():
            for _ in range(MAX_SEARCH_DEPTH):
                entries = (entry for directory in level for entry in list_directory(directory) if entry.name[0] != ".")
                level = sorted(
                    entry.path
                    for entry in entries
                    if entry.name not in skipped_names and entry.is_dir(follow_symlinks=False)
                )
                del level[MAX_SEARCH_DIRECTORIES - len(directories) :]
                directories += level
                skipped_names = DEPENDENCY_DIRECTORIES
        return directories

    def _expand_name(self, directories: list[str], name: str) -> Iterator[str]:
        is_variable = name.startswith("$")
        for directory in directories:
            if directory in self._broken_links:
                yield directory
            elif is_variable or WILDCARDS.isdisjoint(name):
                if child_name := self.environment.get(name[1:]) if is_variable else name:
                    yield from self._filter_existing(os.path.join(directory, child_name))
            elif entries := self._list_directory(directory):
                matches_name = compile_name_pattern(name)
                yield from sorted(entry.path for entry in entries if matches_name(entry.name))

    def _list_directory(self, directory: str) -> list[os.DirEntry[str]]:
        if directory not in self._listings:
            with collect_diagnostics():  # an unreadable directory is treated as one without a store
                self._listings[directory] = list_directory(directory)
        return self._listings[directory]

    def _filter_existing(self, path: str) -> Iterator[str]:
        """Yield `path` if it exists or is a broken symlink, which is recorded."""
        if os.path.lexists(path):
            if not os.path.exists(path):
                self._broken_links.add(path)
            yield path

    def _expand_root(self, name: str) -> Iterator[str]:
        if name == "~":
            yield str(self.path)
        elif name == "{wsl}":
            if "WSL_DISTRO_NAME" in self.environment:
                yield from sorted(entry.path for entry in self._list_directory(WINDOWS_HOMES))
        elif name in LOCATION_PLACEHOLDERS:
            for pattern in LOCATION_PLACEHOLDERS[name]:
                yield from self._expand_cached(pattern)
        elif value := self.environment.get(name.removeprefix("$")):
            yield from self._filter_existing(os.path.abspath(os.path.expanduser(value)))
