"""Match sessions against `exclude_sessions` and `exclude_projects` of config.toml."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ai_history.common.cache import clear_cache, write_cache_file
from ai_history.common.directories import get_cache_directory
from ai_history.common.hashing import compute_cache_key
from ai_history.common.paths import get_relative_path, normalize_path
from ai_history.config import Config

if TYPE_CHECKING:
    from ai_history.discovery.projects import ProjectResolver

MIN_ID_PREFIX_LENGTH = 8


class Exclusions:
    def __init__(self, config: Config, projects: "ProjectResolver", known_ids: Collection[str]) -> None:
        """Expand each id prefix, as listings print it, that matches exactly one of `known_ids`."""
        prefixes = (prefix for prefix in config.exclude_sessions if len(prefix) >= MIN_ID_PREFIX_LENGTH)
        matches = ([session_id for session_id in known_ids if session_id.startswith(prefix)] for prefix in prefixes)
        self.ids = frozenset((*config.exclude_sessions, *(ids[0] for ids in matches if len(ids) == 1)))
        self._directories = [projects.canonicalize_project(path) for path in config.exclude_projects]
        self._directories += [os.path.realpath(path) for path in self._directories if os.path.isabs(path)]

    def is_excluded(self, session_ids: Iterable[str | None], directories: Iterable[str | None]) -> bool:
        """Return whether a session is excluded, given its and its ancestors' ids and all paths of its directory."""
        if not self.ids.isdisjoint(session_ids):
            return True
        paths = map(normalize_path, filter(None, directories)) if self._directories else ()
        return any(
            path == excluded or get_relative_path(path, excluded) for path in paths for excluded in self._directories
        )


def clear_cache_of_excluded_sessions(config: Config) -> None:
    """Clear the cache if the exclusions in `config` have changed, since it may contain text of those sessions."""
    rules = (config.exclude_sessions, config.exclude_projects)
    path, expected = get_cache_directory() / "exclusions", compute_cache_key(rules).encode() if any(rules) else b""
    with suppress(OSError):
        if (path.read_bytes() if path.exists() else b"") != expected:
            if expected:
                clear_cache()
            write_cache_file(path, [expected])
