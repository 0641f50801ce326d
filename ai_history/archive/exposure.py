"""Queries git for an archive's JSONL files that are tracked or could be staged."""

import posixpath
from collections.abc import Container
from pathlib import Path

from ai_history.archive.ignore import JSONL_PATTERN
from ai_history.archive.manifest import is_agent_directory
from ai_history.common.shell import format_command
from ai_history.stores.git import find_worktree_root
from ai_history.stores.git_process import run_git


def find_tracked_jsonl(root: Path, agents: Container[str]) -> list[str]:
    """Return the JSONL files in git's index, relative to `root`."""
    return _list_jsonl(root, agents, "--cached")


def find_stageable_jsonl(root: Path, agents: Container[str]) -> list[str]:
    """Return the untracked JSONL files that `git add -A` would stage, relative to `root`."""
    return _list_jsonl(root, agents, "--others", "--exclude-standard")


def format_untrack_command(root: Path, names: list[str]) -> str:
    """Return the shell command that removes `names` from git's index and leaves the files on disk."""
    return format_command(["git", "-C", str(root), "--literal-pathspecs", "rm", "--cached", "--force", "--", *names])


def _list_jsonl(root: Path, agents: Container[str], *options: str) -> list[str]:
    if not find_worktree_root(str(root)):
        return []
    pathspecs = [f":(glob){parents}/{JSONL_PATTERN}" for parents in ("*", "*/*")]
    output = run_git(["-C", str(root), "ls-files", "-z", *options, "--", *pathspecs]) or ""
    names = set(filter(None, output.split("\0")))
    # An archive may share its root with unrelated JSONL files.
    directories = {name for name in map(posixpath.dirname, names) if is_agent_directory(root / name, agents)}
    return sorted(name for name in names if posixpath.dirname(name) in directories)
