"""Decide which sessions worked in a repository, and which of its files their paths denote."""

import os
from functools import cache

from ai_history.common.paths import get_base_name, get_relative_path, is_absolute_path
from ai_history.query.blame.extract import read_index
from ai_history.query.blame.targets import list_branches, read_author_times
from ai_history.query.inventory import SessionInventory
from ai_history.query.summary_cache import ListedSession, SummaryCache
from ai_history.stores.git import find_main_worktree, list_linked_worktrees

COMMON_BRANCHES = frozenset({"main", "master", "trunk", "develop", "dev", "staging"})


class RepositoryPaths:
    def __init__(
        self, root: str, sessions: list[ListedSession], inventory: SessionInventory, summary_cache: SummaryCache
    ) -> None:
        main_worktree = find_main_worktree(root)
        self._worktrees = {root, main_worktree, *list_linked_worktrees(main_worktree)}
        self._resolve_directory = cache(os.path.realpath)
        self._is_directory = cache(os.path.isdir)
        self.indexes = {session.key: read_index(summary_cache, session) for session in sessions}
        project = inventory.resolver.resolve_location(root).project
        self.member_keys = {session.key for session in sessions if session.group.location.project == project}
        """The sessions that worked in this repository."""
        self.member_keys |= self._find_missing_checkouts(root, sessions)

    def get_relative_path(self, path: str, session: ListedSession) -> str | None:
        """Return `path` relative to its work tree, or None if that is not one of this repository's."""
        is_member = session.key in self.member_keys
        if not is_absolute_path(path):
            return path if is_member else None
        # The last root may be the session's subdirectory, so only the first one that contains `path` counts.
        roots = [root for root in session.group.location.roots if is_member and get_relative_path(path, root)][:1]
        for candidate in (path, os.path.join(self._resolve_directory(os.path.dirname(path)), get_base_name(path))):
            if names := [name for root in (*self._worktrees, *roots) if (name := get_relative_path(candidate, root))]:
                return min(names, key=len)  # a worktree can be nested in another
        return None

    def is_same_file(self, path: str, session: ListedSession, name: str) -> bool:
        """Return whether `path` is the repository's file `name`, possibly in a deleted worktree inside another."""
        return self.get_relative_path(path, session) == name or (
            session.key in self.member_keys
            and any(
                get_relative_path(path, root) == name and not self._is_directory(root)
                for root in session.group.location.roots
            )
        )

    def _find_missing_checkouts(self, root: str, sessions: list[ListedSession]) -> set[tuple[str, str]]:
        """Return the sessions whose project no longer exists, and that share a commit or a topic branch with `root`."""
        orphans = [
            (session, {call.hash for call in self.indexes[session.key].commit_calls if call.hash})
            for session in sessions
            if (project := session.group.location.project) and not self._is_directory(project)
        ]
        known_hashes = read_author_times(root, {commit_hash for _, hashes in orphans for commit_hash in hashes})
        branches = list_branches(root) - COMMON_BRANCHES if orphans else set()
        return {
            session.key
            for session, hashes in orphans
            if session.summary.git_branch in branches or not hashes.isdisjoint(known_hashes)
        }
