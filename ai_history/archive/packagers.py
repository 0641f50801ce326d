"""Finds the ignore files that a project directory's packaging tools read instead of an archive's `.gitignore`."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.common.diagnostics import collect_diagnostics
from ai_history.stores.files import list_directory
from ai_history.stores.git import find_worktree_root, is_worktree_root
from ai_history.stores.home import DEPENDENCY_DIRECTORIES

# Never created: each one would switch off another file, such as `.gitignore` or `.dockerignore`.
EXISTING_ONLY_FILES = (
    *(".dockerignore", ".containerignore", ".npmignore", ".gcloudignore", ".vercelignore", ".helmignore"),
    *(".cfignore", ".ebignore", ".easignore", ".funcignore"),
)
CONTAINER_FILE_PATTERN = r"(?i)(.+\.)?(docker|container)file([.-].+)?|(docker-|podman-)?compose(\..+)?\.ya?ml"
EXAMPLE_FILE = "agent/2000-01-01_id.jsonl"
CONTAINER_SEARCH_DEPTH = 3
CONTAINER_SEARCH_WIDTH = 200  # directories per level
ROOT_GITIGNORE_BACKEND_PATTERN = r"""(?m)^[^#\n]*build-backend["']?\s*=\s*["'](hatchling|scikit_build_core)"""
HATCH_ARTIFACTS_KEYS = [("tool", "hatch", "build", *keys, "artifacts") for keys in (("targets", "sdist"), ())]
HGIGNORE_HEADER = "# Written by ai-history. hatchling reads this file, and git leaves it in place.\nsyntax: glob\n"


class IgnoreFile(NamedTuple):
    path: Path
    rule_format: str = "{}"  # the line that excludes the files matching a glob
    directory_format: str = "{}/*"  # the line that excludes everything in a directory
    array_keys: tuple[str, ...] = ()  # in a TOML file, the key path of the array that takes the rule
    header: str = ""  # if set, the file is created with this text and excluded from git, so that no checkout changes it


def find_ignore_files(directory: Path, archive_path: str) -> Iterator[IgnoreFile]:
    """Yield the files to extend or create so that packages of `directory` omit the archive at `archive_path`."""
    yield from (IgnoreFile(directory / name) for name in EXISTING_ONLY_FILES if os.path.lexists(directory / name))
    yield from map(IgnoreFile, _find_container_ignore_files(directory))
    yield from _find_pyproject_ignore_files(directory, archive_path)
    if _manifest_may_include(_read_text(directory / "MANIFEST.in"), archive_path):
        yield IgnoreFile(directory / "MANIFEST.in", rule_format="exclude {}", directory_format="prune {}")
    # Cargo honors `.gitignore` files unless the package has an `include` list.
    yield from _find_include_array(directory / "Cargo.toml", [("package", "include")], archive_path)
    if os.path.lexists(directory / ".vscodeignore") or _needs_vscodeignore(directory / "package.json"):
        yield IgnoreFile(directory / ".vscodeignore", directory_format="{}/**")


def _find_pyproject_ignore_files(directory: Path, archive_path: str) -> Iterator[IgnoreFile]:
    if not (backend := re.search(ROOT_GITIGNORE_BACKEND_PATTERN, _read_text(directory / "pyproject.toml"))):
        return
    yield IgnoreFile(_find_nearest_gitignore(directory))
    if backend[1] == "hatchling":
        yield from _find_include_array(directory / "pyproject.toml", HATCH_ARTIFACTS_KEYS, archive_path)
        path = directory / ".hgignore"
        is_generated_or_absent = not os.path.lexists(path) or _read_text(path).startswith(HGIGNORE_HEADER)
        if is_generated_or_absent and find_worktree_root(str(directory)):
            yield IgnoreFile(path, header=HGIGNORE_HEADER)


def _find_container_ignore_files(directory: Path) -> list[Path]:
    """Search subdirectories too: `docker build -f docker/Dockerfile .` has `directory` as its context."""
    paths, level = set(), [str(directory)]
    with collect_diagnostics():  # an unreadable subdirectory is not a problem of the export
        for _ in range(CONTAINER_SEARCH_DEPTH):
            entries = [entry for parent in level for entry in list_directory(parent)]
            for entry in entries:
                if entry.name.endswith(".dockerignore") and entry.name != ".dockerignore":
                    paths.add(Path(entry.path))
                elif re.fullmatch(CONTAINER_FILE_PATTERN, entry.name) and entry.is_file():
                    paths.add(directory / ".dockerignore")
            children = sorted(entry.path for entry in entries if _is_source_directory(entry))
            level = [path for path in children[:CONTAINER_SEARCH_WIDTH] if not is_worktree_root(path)]
    return sorted(paths)


def _is_source_directory(entry: os.DirEntry[str]) -> bool:
    is_hidden = entry.name.startswith(".") and entry.name not in (".devcontainer", ".docker", ".github")
    return not is_hidden and entry.name not in DEPENDENCY_DIRECTORIES and entry.is_dir(follow_symlinks=False)


def _find_nearest_gitignore(directory: Path) -> Path:
    """Return the one `.gitignore` that hatchling reads; a new file in `directory` would hide that of a parent."""
    for parent in (directory, *directory.parents):
        if os.path.lexists(parent / ".gitignore"):
            return parent / ".gitignore"
        if is_worktree_root(str(parent)):
            break
    return directory / ".gitignore"


def _manifest_may_include(manifest: str, archive_path: str) -> bool:
    example_path = f"{archive_path}/{EXAMPLE_FILE}"
    for line in manifest.splitlines():
        match line.partition("#")[0].split():
            case ["graft", parent]:
                patterns = [f"{parent}/*"]
            case ["recursive-include", parent, *names]:
                patterns = [f"{parent}/*{name}" for name in names]
            case ["global-include", *names]:
                patterns = [f"*{name}" for name in names]
            case ["include", *names]:
                patterns = [name for name in names if "/" in name]
            case _:
                patterns = []
        if any(fnmatchcase(example_path, os.path.normpath(pattern)) for pattern in patterns):
            return True
    return False


def _find_include_array(path: Path, key_paths: Sequence[tuple[str, ...]], archive_path: str) -> Iterator[IgnoreFile]:
    """Yield the TOML file `path` if the first of `key_paths` that it defines has a glob that matches the archive."""
    if key_paths[0][-1] not in (text := _read_text(path)):
        return
    import tomllib

    example_path = f"{archive_path}/{EXAMPLE_FILE}"
    for keys in key_paths:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            array: Any = reduce(getitem, keys, tomllib.loads(text))
            patterns = [pattern.strip("/").replace("**/", "*") for pattern in array]
            if any(fnmatchcase(example_path, pattern + suffix) for pattern in patterns for suffix in ("", "/*")):
                yield IgnoreFile(path, '"!{}",', '"!{}/**",', array_keys=keys)
            return


def _needs_vscodeignore(package_path: Path) -> bool:
    """vsce reads no `.gitignore`, and fails if a package has both `files` and `.vscodeignore`."""
    if '"vscode"' not in (text := _read_text(package_path)):
        return False
    import json

    try:
        package = json.loads(text)
        return "vscode" in package["engines"] and "files" not in package
    except (ValueError, LookupError, TypeError):
        return False


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""
