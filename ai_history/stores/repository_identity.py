"""Identify a repository independently of its path."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.common.cache import CacheTable
from ai_history.common.directories import get_cache_directory
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.stores.git import find_common_directory, normalize_remote_url, read_first_line, read_remote_urls

STATE_FILES = ("HEAD", "config", "packed-refs", "shallow", "refs/heads", "reftable")

_IdentityRow = tuple[str | None, tuple[str, ...], tuple[Any, ...]]  # fingerprint, branch tips, identity fields


class RepositoryIdentity(NamedTuple):
    """The evidence that tells repositories apart. It contains no credentials."""

    instance_id: str
    """Identifies the common directory on this file system: unchanged by a rename, different for a clone."""
    root_commits: tuple[str, ...] | None
    """Empty before the first commit; None if unknown (a shallow clone, or git is not installed)."""
    remotes: tuple[str, ...]
    """Normalized URLs, `origin` first."""
    initialized_at: float | None = None
    """When `git init` or `git clone` ran. A backup or a move to another file system preserves it."""

    def to_json(self) -> dict[str, Any]:
        root_commits = None if self.root_commits is None else list(self.root_commits)
        fields = {"instanceId": self.instance_id, "rootCommits": root_commits, "remotes": list(self.remotes)}
        return {**fields, "initializedAt": self.initialized_at}


def parse_identity(value: object) -> RepositoryIdentity | None:
    """Parse the result of `RepositoryIdentity.to_json`. Return None if `value` is malformed."""
    match value:
        case {"instanceId": str(instance_id), "rootCommits": list() | None as commits, "remotes": list(urls), **extra}:
            root_commits = None if commits is None else tuple(map(str, commits))
            initialized_at = timestamp if isinstance(timestamp := extra.get("initializedAt"), float) else None
            return RepositoryIdentity(instance_id, root_commits, tuple(map(str, urls)), initialized_at)
    return None


def is_same_repository(recorded: RepositoryIdentity, current: RepositoryIdentity) -> bool:
    """Return whether `current` is the repository that was `recorded`, or a clone or copy of it. A fork is neither."""
    if recorded.instance_id == current.instance_id:
        return True
    if not recorded.remotes and not current.remotes and not _is_copy(recorded, current):
        return False  # not a clone either, since a clone has a remote
    if recorded.remotes and recorded.remotes[:1] != current.remotes[:1]:
        return False
    if recorded.root_commits and current.root_commits is not None:
        return not set(recorded.root_commits).isdisjoint(current.root_commits)
    return bool(recorded.remotes) or _is_copy(recorded, current)


def _is_copy(recorded: RepositoryIdentity, current: RepositoryIdentity) -> bool:
    """Compare the initialization times; an archiver such as tar truncates them to seconds."""
    timestamp = recorded.initialized_at
    return timestamp is not None and current.initialized_at in (timestamp, int(timestamp))


def read_repository_identity(root: str) -> RepositoryIdentity | None:
    """Return the identity of the repository whose work tree is `root`, or None if `root` is not a repository.

    Git runs only if the repository's refs or config changed since the cached result.
    """
    common_directory = find_common_directory(root)
    if common_directory is None or not os.path.isdir(common_directory):
        return None
    cache_path = get_cache_directory() / "repositories" / f"{compute_cache_key(str(common_directory))}.table"
    table = CacheTable[_IdentityRow](cache_path)
    branch = read_first_line(common_directory / "HEAD").removeprefix("ref: ")
    fingerprint = compute_cache_key(
        [get_file_fingerprint(f"{common_directory}/{name}") for name in (*STATE_FILES, branch)]
    )
    cached_fingerprint, cached_tips, cached_fields = table.rows.get("identity", (None, (), ("", None, ())))
    cached = RepositoryIdentity(*cached_fields)
    if fingerprint == cached_fingerprint:
        return cached
    instance_id = read_instance_id(common_directory)
    if instance_id != cached.instance_id:
        cached, cached_tips = RepositoryIdentity(instance_id, None, ()), ()
    tips, root_commits = _read_root_commits(common_directory, cached_tips, cached.root_commits)
    remotes = tuple(map(normalize_remote_url, read_remote_urls(root)))
    identity = RepositoryIdentity(instance_id, root_commits, remotes, _read_initialization_time(common_directory))
    table.set_row("identity", (fingerprint, tips, tuple(identity)))
    table.save()
    return identity


def read_instance_id(directory: str | Path) -> str:
    """Return an identifier of `directory` that survives a rename, or "" if it does not exist."""
    from ai_history.common.birthtime import read_birth_time

    try:
        return f"{os.stat(directory).st_ino}:{read_birth_time(directory) or _read_initialization_time(directory)}"
    except OSError:
        return ""


def read_creation_time(directory: str) -> float:
    """Return the earliest time at which `directory` or its repository is known to have existed, or 0 if unknown."""
    from ai_history.common.birthtime import read_birth_time

    common_directory = find_common_directory(directory)
    timestamps = (read_birth_time(directory), common_directory and _read_initialization_time(common_directory))
    return min((timestamp for timestamp in timestamps if isinstance(timestamp, float)), default=0)


def _read_initialization_time(git_directory: str | Path) -> float | None:
    """Return the modification time of `description`, which git writes only once."""
    try:
        return os.path.getmtime(os.path.join(git_directory, "description"))
    except OSError:
        return None


def _read_root_commits(
    git_directory: Path, known_tips: tuple[str, ...], known_roots: tuple[str, ...] | None
) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """Return (branch tips, root commits), adding to `known_roots` only what is unreachable from `known_tips`."""
    if os.path.exists(git_directory / "shallow"):
        return known_tips, known_roots
    tips = _run_rev_list(git_directory, ["--no-walk", "--branches", "HEAD"])
    if tips is None or tips == known_tips != ():
        return known_tips, known_roots
    revisions = "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in known_tips)])
    new_roots = _run_rev_list(git_directory, ["--max-parents=0", "--stdin"], revisions) if tips else ()
    if new_roots is None:
        return known_tips, known_roots
    return tips, tuple(sorted({*(known_roots or ()), *new_roots}))


def _run_rev_list(git_directory: Path, arguments: list[str], standard_input: str = "") -> tuple[str, ...] | None:
    """Return the commits that `git rev-list` prints, or None if git is missing, fails or times out."""
    from ai_history.stores.git_process import run_git

    command = [f"--git-dir={git_directory}", "rev-list", "--ignore-missing", *arguments, "--"]
    output = run_git(command, standard_input)
    return None if output is None else tuple(output.split())
