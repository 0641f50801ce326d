"""Locate the private copy of an archive: its JSONL in the user's data directory, out of reach of `git clean`."""

import os
from pathlib import Path
from typing import NamedTuple

from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory, get_private_root
from ai_history.common.json_codec import parse_json, serialize_json
from ai_history.stores.files import list_directory
from ai_history.stores.git import find_main_worktree, find_worktree_root
from ai_history.stores.repository_identity import (
    RepositoryIdentity,
    is_same_repository,
    parse_identity,
    read_repository_identity,
)

ORIGIN_FILE = "origin.json"
OWN_PROJECT = "."
ALL_PROJECTS = "*"


class PrivateCopy(NamedTuple):
    """One is shared by the archives at `relative_root` in all worktrees of a repository."""

    directory: Path
    root: Path  # the archive of the latest export
    repository: str
    identity: RepositoryIdentity
    relative_root: str
    scope: str  # OWN_PROJECT, ALL_PROJECTS or the path of another project


def read_private_copy(directory: Path) -> PrivateCopy | None:
    """Return the private copy in `directory`, or None if it has no valid origin file."""
    try:
        origin = parse_json((directory / ORIGIN_FILE).read_bytes())
        identity = parse_identity(origin["identity"])
        root, repository, relative_root, scope = (os.fsdecode(bytes.fromhex(path)) for path in origin["paths"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return identity and PrivateCopy(directory, Path(root), repository, identity, relative_root, scope)


def list_private_copies() -> list[PrivateCopy]:
    directories = sorted(Path(entry.path) for entry in list_directory(get_private_root()))
    return list(filter(None, map(read_private_copy, directories)))


def build_private_copy(root: Path, project: str | None, *, is_own_project: bool) -> PrivateCopy | None:
    """Describe a new private copy of the archive `root`, without writing it. Return None outside a work tree."""
    worktree_root = find_worktree_root(str(root))
    if not worktree_root or not (identity := read_repository_identity(worktree_root)):
        return None
    scope = OWN_PROJECT if is_own_project else project or ALL_PROJECTS
    directory = get_private_root() / os.urandom(8).hex()
    return PrivateCopy(
        directory, root, find_main_worktree(worktree_root), identity, os.path.relpath(root, worktree_root), scope
    )


def find_private_copy(current: PrivateCopy) -> PrivateCopy | None:
    """Return the existing private copy that belongs to the archive described by `current`."""
    candidates = [candidate for candidate in list_private_copies() if _is_same_archive(candidate, current)]
    return max(
        candidates,
        key=lambda candidate: (
            candidate.identity.instance_id == current.identity.instance_id,
            candidate.repository == current.repository,
        ),
        default=None,
    )


def _is_same_archive(recorded: PrivateCopy, current: PrivateCopy) -> bool:
    if (recorded.relative_root, recorded.scope) != (current.relative_root, current.scope):
        return False
    if not is_same_repository(recorded.identity, current.identity):
        return False
    if recorded.repository == current.repository or recorded.identity.instance_id == current.identity.instance_id:
        return True
    # Two clones that both exist are separate projects.
    original = read_repository_identity(recorded.repository)
    return original is None or not is_same_repository(recorded.identity, original)


def save_private_copy(private_copy: PrivateCopy) -> None:
    """Create the directory and write its origin file."""
    for directory in (get_data_directory(), get_private_root(), private_copy.directory):
        directory.mkdir(0o700, parents=True, exist_ok=True)
    if not (ignore_file := get_private_root() / ".gitignore").exists():  # the home directory may be a work tree
        write_file_atomically(ignore_file, [b"*\n"], private=True)
    paths = (private_copy.root, private_copy.repository, private_copy.relative_root, private_copy.scope)
    # Paths are hex-encoded because they need not be valid UTF-8.
    origin = {"identity": private_copy.identity.to_json(), "paths": [os.fsencode(path).hex() for path in paths]}
    write_file_atomically(private_copy.directory / ORIGIN_FILE, [serialize_json(origin)], private=True, durable=True)
