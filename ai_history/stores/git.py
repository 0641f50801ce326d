"""Read the layout and configuration of git and jj repositories from their files, without running either program."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from ai_history.stores.files import find_paths, read_text

# A section header (`[remote "origin"]`), or a variable with an optional value (`url = "a b" ; comment`), or a comment.
CONFIG_TOKEN_PATTERN = r"""(?x)
    \[ (?P<section>[\w.-]+) (?: [ \t]+ "(?P<subsection>(?:[^"\\\n]|\\.)*)" )? \]
  | (?P<key>[A-Za-z][\w-]*) [ \t]* (?: = (?P<value>(?: "(?:[^"\\\n]|\\[\s\S])*" | [^"\\\n\#;] | \\[\s\S] )*) )?
  | [\#;] .*
"""
CONFIG_ESCAPES = {"n": "\n", "t": "\t", "b": "\b", "\n": ""}


class RepositoryLocator:
    """Memoize repository lookups. Results are not invalidated, so use one instance per operation."""

    def __init__(self) -> None:
        self.find_worktree_root: Callable[[str], str | None] = cache(self._find_worktree_root)
        self.find_main_worktree = cache(find_main_worktree)
        self.read_remote_urls = cache(read_remote_urls)

    def _find_worktree_root(self, directory: str) -> str | None:
        return _search_upwards(directory, self.find_worktree_root)


def find_worktree_root(directory: str) -> str | None:
    """Return the root of the git work tree or jj workspace that contains `directory`, or None."""
    return _search_upwards(directory, find_worktree_root)


def _search_upwards(directory: str, search_parent: Callable[[str], str | None]) -> str | None:
    if is_worktree_root(directory):
        return directory
    parent = os.path.dirname(directory)
    return search_parent(parent) if parent != directory else None


def is_worktree_root(directory: str) -> bool:
    return os.path.exists(os.path.join(directory, ".git")) or os.path.exists(os.path.join(directory, ".jj/repo"))


def find_main_worktree(worktree_root: str) -> str:
    """Return the main work tree of a linked worktree or jj workspace, and any other `worktree_root` unchanged.

    A bare or `--separate-git-dir` repository records no main work tree; its common directory is returned instead.
    """
    if os.path.isdir(f"{worktree_root}/.git") and not os.path.exists(f"{worktree_root}/.jj"):
        return worktree_root
    if jj_repository := _read_path_file(Path(worktree_root, ".jj", "repo")):
        worktree_root = str(jj_repository.parent.parent)
    git_directory, common_directory = find_git_directory(worktree_root), find_common_directory(worktree_root)
    if git_directory is None or common_directory is None or common_directory == git_directory:
        return worktree_root
    if os.path.isdir(common_directory) and not os.path.isdir(git_directory):
        return worktree_root  # orphaned: the repository now at that path does not list this worktree
    if common_directory.name in (".git", ".bare"):
        return str(common_directory.parent)
    configured_paths = [value for name, value in read_config(common_directory) if name == "core.worktree"]
    return os.path.realpath(common_directory / configured_paths[-1]) if configured_paths else str(common_directory)


def find_git_directory(root: str) -> Path | None:
    """Return the git directory of `root`, which is a work tree root, a jj workspace or a bare repository."""
    dot_git, jj_repository = Path(root, ".git"), Path(root, ".jj", "repo")
    if os.path.isdir(dot_git):
        return Path(os.path.realpath(dot_git))
    if git_directory := _read_path_file(dot_git, prefix="gitdir:"):
        return git_directory
    if os.path.exists(jj_repository):
        return _read_path_file((_read_path_file(jj_repository) or jj_repository) / "store" / "git_target")
    is_bare = all(os.path.exists(os.path.join(root, name)) for name in ("HEAD", "objects", "refs"))
    return Path(root) if is_bare else None


def find_common_directory(root: str) -> Path | None:
    """Return the git directory that all worktrees of `root` share (`git rev-parse --git-common-dir`), or None."""
    if os.path.isdir(dot_git := os.path.join(root, ".git")) and not os.path.islink(dot_git):
        return Path(dot_git)  # the common case, without resolving paths
    git_directory = find_git_directory(root)
    if git_directory is None:
        return None
    if git_directory.parent.name == "worktrees" and not os.path.exists(git_directory / "objects"):
        return git_directory.parent.parent  # also for a pruned worktree, which has no `commondir` file
    return _read_path_file(git_directory / "commondir") or git_directory


def list_linked_worktrees(repository: str) -> Iterator[str]:
    """Yield the linked worktrees of `repository`, including deleted ones that have not been pruned."""
    common_directory = find_common_directory(repository)
    for path in find_paths(common_directory, "worktrees/*/gitdir") if common_directory else ():
        if dot_git := _read_path_file(path):
            yield str(dot_git.parent)


def read_remote_urls(repository: str) -> list[str]:
    """Return the fetch URLs of the remotes of `repository`, those of `origin` first."""
    common_directory = find_common_directory(repository)
    variables = read_config(common_directory) if common_directory else []
    variables.sort(key=lambda variable: variable[0] != "remote.origin.url")
    return [value for name, value in variables if value and re.fullmatch(r"remote\..+\.url", name)]


def normalize_remote_url(url: str) -> str:
    """Return `url` as lowercase "host/path", without scheme, credentials, port, query or ".git" suffix."""
    scheme, separator, location = url.replace("\\", "/").rpartition("://")
    authority, slash, path = location.partition("/")
    host = authority.rpartition("@")[2]
    host = re.sub(r":\d*$", "", host) if separator else host.replace(":", "/").rstrip("/")
    path = path.partition("?")[0] if scheme.startswith("http") else path
    return f"{host}{slash}{path}".rstrip("/").removesuffix(".git").rstrip("/").lower()


def read_config(git_directory: Path) -> list[tuple[str, str]]:
    """Return the (name, value) pairs of the config file, named as by `git config --list`. Includes are not read."""
    variables, section = [], ""
    for token in re.finditer(CONFIG_TOKEN_PATTERN, _read_optional_text(git_directory / "config")):
        if token["section"]:
            section = ".".join(filter(None, (token["section"].lower(), token["subsection"])))
        elif token["key"]:
            value = re.sub(r'(?s)\\(.)|"', _unescape_config_token, (token["value"] or "").strip())
            variables.append((f"{section}.{token['key'].lower()}", value))
    return variables


def _unescape_config_token(match: re.Match[str]) -> str:
    return CONFIG_ESCAPES.get(match[1], match[1]) if match[1] else ""


def read_first_line(path: Path) -> str:
    """Return the first line of `path`, or "" if the file is unreadable."""
    return _read_optional_text(path).partition("\n")[0]


def _read_path_file(path: Path, prefix: str = "") -> Path | None:
    """Resolve the path that follows `prefix` in the file `path`, relative to the directory of that file."""
    line = read_first_line(path)
    target = line.removeprefix(prefix).strip() if line.startswith(prefix) and "\0" not in line else ""
    return Path(os.path.realpath(path.parent / target)) if target else None


def _read_optional_text(path: Path) -> str:
    try:
        return read_text(path).replace("\r\n", "\n")
    except (OSError, ValueError):
        return ""
