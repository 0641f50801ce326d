"""Read from git the lines to attribute, and the commit that introduced each. Nothing is written."""

import math
import os
import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ai_history.common.errors import HistoryError, UsageError, describe_error
from ai_history.model.patches import iter_hunks, split_lines, unquote_git_path
from ai_history.stores.git import find_worktree_root
from ai_history.stores.git_process import run_git

_BLAME_ENTRY = re.compile(r"^([0-9a-f]{40,}) \d+ (\d+) (\d+)\n((?:.*\n)*?)filename (.*)", re.MULTILINE)
_DIFF_OPTIONS = ("-r", "-p", "-M", "-w", "-U99999999", "--no-commit-id", "--no-ext-diff", "--no-textconv")


class Commit(NamedTuple):
    hash: str | None
    author_time: float
    commit_time: float
    message: str = ""


UNCOMMITTED = Commit(None, math.inf, math.inf)


class TargetFile(NamedTuple):
    path: str  # relative to the work tree
    names: set[str]  # `path` and the former paths
    lines: list[str]
    commits: list[Commit]  # one per line
    requested_indexes: Collection[int]
    removed_lines: Collection[str] = ()  # by the target commit


class BlameTarget(NamedTuple):
    root: str
    files: list[TargetFile]
    has_path: Callable[[str], bool]  # whether the work tree, or the commit's tree, has a relative path
    commit: Commit | None = None


def locate_file(path: str | os.PathLike[str]) -> tuple[str, str]:
    """Return the work tree of `path`, or else its directory, and the path relative to that. It need not exist."""
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise UsageError(f"invalid file path {os.fspath(path)!r}")
    real_path = Path(os.path.realpath(path if os.path.lexists(path) else os.path.expanduser(path)))
    if os.path.isdir(real_path):
        raise UsageError(f"{path} is a directory; expected a file")
    root = find_worktree_root(str(real_path.parent)) or str(real_path.parent)
    return root, real_path.relative_to(root).as_posix()


def read_file_target(path: str | os.PathLike[str], first_line: int | None, last_line: int | None) -> BlameTarget:
    root, relative_path = locate_file(path)
    if not os.path.isfile(absolute_path := os.path.join(root, relative_path)):
        raise UsageError(f"{path} does not exist, or is not a regular file")
    try:
        lines = split_lines(Path(absolute_path).read_bytes().decode("utf-8-sig", "replace"))
    except OSError as error:
        raise HistoryError(f"cannot read {path}: {describe_error(error)}") from None
    indexes = _resolve_line_range(first_line, last_line, len(lines))
    file = TargetFile(relative_path, {relative_path}, lines, [UNCOMMITTED] * len(lines), indexes)
    output = _query_git(root, "blame", "--incremental", "-w", "--no-textconv", "--", relative_path)
    if output is None and _query_git(root, "ls-tree", "HEAD", "--", relative_path):
        raise HistoryError(f"git blame failed or timed out for {path}")
    commits: dict[str, Commit] = {}
    for commit_hash, start, count, header, name in _BLAME_ENTRY.findall(output or ""):
        if commit_hash not in commits:
            fields = dict(line.partition(" ")[::2] for line in header.split("\n"))
            commit = Commit(commit_hash, int(fields["author-time"]), int(fields["committer-time"]), fields["summary"])
            commits[commit_hash] = commit if commit_hash.strip("0") else UNCOMMITTED
        file.commits[int(start) - 1 : int(start) - 1 + int(count)] = [commits[commit_hash]] * int(count)
        file.names.add(unquote_git_path(name))
    return BlameTarget(root, [file], lambda name: os.path.lexists(os.path.join(root, name)))


def read_commit_target(revision: str, repository: str | os.PathLike[str]) -> BlameTarget:
    """Return the lines that `revision` added. For a merge, those are the lines that none of its parents has."""
    directory = os.path.realpath(os.path.expanduser(repository))
    if not os.path.isdir(directory) or not (root := find_worktree_root(directory)):
        raise UsageError(f"{directory} is not in a git work tree")
    commit_hash = _resolve_revision(root, revision)
    commit, parent_hashes = _read_commit(root, commit_hash)
    # Other lines are at least as old as the parent.
    parent = _read_commit(root, parent_hashes[0])[0] if parent_hashes else commit
    files_by_parent: list[dict[str, TargetFile]] = []
    for base in parent_hashes or ["--root"]:
        files_by_parent.append(files := {})
        for path, lines, old_path in iter_hunks(_require_git(root, "diff-tree", *_DIFF_OPTIONS, base, commit_hash)):
            removed_lines = [line[1:] for line in lines if line[0] == "-"]
            lines = [line for line in lines if line[0] != "-"]
            if indexes := {index for index, line in enumerate(lines) if line[0] == "+"}:
                commits = [commit if line[0] == "+" else parent for line in lines]
                names = {path, old_path or path}
                files[path] = TargetFile(path, names, [line[1:] for line in lines], commits, indexes, removed_lines)
    target_files = [
        file._replace(
            requested_indexes=set.intersection(*({*files[path].requested_indexes} for files in files_by_parent))
        )
        for path, file in files_by_parent[0].items()
        if all(path in files for files in files_by_parent)
    ]
    list_paths = cache(lambda: {*_require_git(root, "ls-tree", "-rtz", "--name-only", commit_hash).split("\0")})
    return BlameTarget(root, target_files, lambda name: name in list_paths(), commit)


def list_file_names(root: str, path: str) -> set[str]:
    """Return `path` and the paths that it was renamed from."""
    output = _query_git(root, "log", "--follow", "--diff-filter=R", "--name-status", "--format=", "-z", "--", path)
    return {path, *(output or "").split("\0")[1::3]}


def list_branches(root: str) -> set[str]:
    return set((_query_git(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads") or "").split())


def read_author_times(root: str, commit_hashes: Collection[str]) -> dict[str, int]:
    """Return the author time of each of the abbreviated `commit_hashes` that the repository has."""
    if not commit_hashes:
        return {}
    arguments = ["-C", root, "rev-list", "--no-walk", "--ignore-missing", "--format=%H %at", "--stdin"]
    rows = re.findall(r"^([0-9a-f]+) (\d+)$", run_git(arguments, "\n".join(commit_hashes) + "\n") or "", re.MULTILINE)
    lengths = set(map(len, commit_hashes))
    return {full[:length]: int(time) for full, time in rows for length in lengths if full[:length] in commit_hashes}


def _resolve_line_range(first_line: int | None, last_line: int | None, line_count: int) -> range:
    if first_line is None and last_line is None:
        return range(line_count)
    first_line = 1 if first_line is None else first_line
    last_line = first_line if last_line is None else last_line
    if not (isinstance(first_line, int) and isinstance(last_line, int) and 1 <= first_line <= last_line):
        raise UsageError(f"invalid line range {first_line!r}-{last_line!r}; expected 1 <= first line <= last line")
    if first_line > line_count:
        raise UsageError(f"invalid line {first_line}; the file's line count is {line_count}")
    return range(first_line - 1, min(last_line, line_count))


def _resolve_revision(root: str, revision: str) -> str:
    name = re.sub(r"^\^(?=[0-9a-fA-F]+$)", "", revision)  # `git blame` marks a boundary commit with "^"
    if re.fullmatch("0{4,}", name):
        raise UsageError(f"revision {revision} denotes uncommitted lines; use blame FILE:LINE for them")
    is_well_formed = name.isprintable() and not name.startswith(("-", "^"))
    output = is_well_formed and _query_git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if not output:
        raise UsageError(f"invalid revision {revision!r}; expected one commit of the repository {root}")
    return output.strip()


def _read_commit(root: str, commit_hash: str) -> tuple[Commit, list[str]]:
    """Return the commit and the hashes of its parents."""
    output = _require_git(root, "rev-list", "-1", "--format=%at %ct %P%n%B", commit_hash, "--")
    _, header, message = output.split("\n", 2)
    author_time, commit_time, *parent_hashes = header.split()
    return Commit(commit_hash, int(author_time), int(commit_time), message), parent_hashes


def _query_git(root: str, *arguments: str) -> str | None:
    return run_git(["-C", root, "--literal-pathspecs", "--no-optional-locks", *arguments])


def _require_git(root: str, *arguments: str) -> str:
    if (output := _query_git(root, *arguments)) is None:
        raise HistoryError(f"git {arguments[0]} failed or timed out in {root}")
    return output
