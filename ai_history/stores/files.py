"""Find and read a store's files, without following links that lead outside the store."""

import os
import re
import stat
from collections.abc import Callable
from fnmatch import translate
from functools import cache
from pathlib import Path

from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import describe_error, is_missing_path_error

MAX_RECORD_BYTES = 256 << 20  # bytes in one line, document or sidecar file
MAX_RETAINED_ENTRIES = 2000  # by a `PathFinder`
WILDCARDS = frozenset("*?[")

Listing = list[os.DirEntry[str]]


def find_paths(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted matches of a glob; `**` is any depth. A link matched by a wildcard must stay in the store."""
    return list(map(Path, find_path_names(str(directory), pattern)))


def find_path_names(directory: str, pattern: str) -> list[str]:
    """Like `find_paths`, with strings, which take a fraction of the time and memory."""
    return PathFinder().find_path_names(directory, pattern)


class PathFinder:
    """Matches several globs. One that only passes through a directory reuses an earlier one's listing of it."""

    def __init__(self) -> None:
        self._branches: dict[str, Listing] = {}  # by directory, its entries other than regular files
        self._retained_count = 0

    def find_path_names(self, directory: str, pattern: str) -> list[str]:
        matches: list[str] = []
        self._add_matches(matches, directory, pattern.split("/"), directory)
        matches.sort()
        return matches

    def _list_directory(self, path: str) -> tuple[Listing, Listing]:
        """Return the regular files in `path`, and its other entries."""
        files: Listing = []
        branches: Listing = []
        for entry in list_directory(path):
            (files if entry.is_file(follow_symlinks=False) else branches).append(entry)
        if files and self._retained_count < MAX_RETAINED_ENTRIES:
            self._branches[path] = branches
            self._retained_count += 1 + len(branches)
        return files, branches

    def _add_matches(
        self,
        matches: list[str],
        path: str,
        parts: list[str],
        store: str,
        listing: tuple[Listing, Listing] | None = None,
    ) -> None:
        """Append the matches of the glob's `parts` below `path`, whose `listing` the caller may have."""
        if not parts:
            matches.append(path)
            return
        part, remaining_parts = parts[0], parts[1:]
        if WILDCARDS.isdisjoint(part):
            child = os.path.join(path, part)
            if _check_broken_link(child, is_data_loss=path == store and bool(remaining_parts)):
                return
            if remaining_parts:
                # A top-level directory such as `projects` may be a link to another disk, and is still in the store.
                self._add_matches(matches, child, remaining_parts, child if path == store else store)
            elif os.path.exists(child) and (path == store or _check_link_target(child, store)):
                matches.append(child)
            return
        if not listing and remaining_parts and part != "**" and path in self._branches:
            listing = [], self._branches[path]
        files, branches = listing = listing or self._list_directory(path)
        if part == "**":
            self._add_matches(matches, path, remaining_parts, store, listing)
        elif files or branches:
            matches_name = compile_name_pattern(part)
            branches = [entry for entry in branches if matches_name(entry.name)]
            if not remaining_parts:
                matches += [entry.path for entry in files if matches_name(entry.name)]
        for entry in branches:
            if entry.is_symlink() and _check_broken_link(entry.path, is_data_loss=False):
                continue
            if part == "**":
                if entry.is_dir(follow_symlinks=False):
                    self._add_matches(matches, entry.path, parts, store)
                elif entry.is_dir():
                    _check_link_target(entry.path, store)  # a target in the store is reached by its real path
            elif entry.is_symlink() and not _check_link_target(entry.path, store):
                continue
            elif not remaining_parts and (entry.is_file() or entry.is_dir()):
                matches.append(entry.path)
            elif entry.is_dir():
                self._add_matches(matches, entry.path, remaining_parts, store)


@cache
def compile_name_pattern(pattern: str) -> Callable[[str], object]:
    """Return a test of a file name. The common forms need no regular expression, which is slow to compile."""
    match pattern.split("*") if "?" not in pattern and "[" not in pattern else None:
        case ["", ""]:
            return bool
        case [prefix, suffix]:
            return lambda name: name.startswith(prefix) and name.endswith(suffix, len(prefix))
        case [prefix, infix, ""]:
            return lambda name: name.startswith(prefix) and infix in name[len(prefix) :]
    return re.compile(translate(pattern)).match


def list_directory(directory: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(entries)
    except OSError as error:
        if not is_missing_path_error(error):
            report_diagnostic("read-failed", directory, describe_error(error), is_data_loss=True)
        return []


def _check_broken_link(path: str, *, is_data_loss: bool) -> bool:
    """Report `path` and return True if it is a dangling or cyclic symlink."""
    if is_broken := os.path.islink(path) and not os.path.exists(path):
        report_broken_link(path, is_data_loss=is_data_loss)
    return is_broken


def report_broken_link(path: str, *, is_data_loss: bool) -> None:
    report_diagnostic("missing-data", path, "the symlink's target is missing or cyclic", is_data_loss=is_data_loss)


def _check_link_target(path: str, store: str) -> bool:
    is_inside = is_inside_directory(path, store)
    if not is_inside and os.path.exists(path):
        cause = "a link that leads outside the store was not followed (--root reads its target)"
        report_diagnostic("skipped-path", path, cause, is_data_loss=os.path.isdir(path))
    return is_inside


def is_inside_directory(path: str | Path, directory: str | Path) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(directory), ""))


def get_regular_file_size(path: Path) -> int:
    """Return the size of `path`, or raise ValueError if it is not a regular file: opening a FIFO would block."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("not a regular file")
    return status.st_size


def read_bytes(path: Path) -> bytes:
    if get_regular_file_size(path) > MAX_RECORD_BYTES:
        raise ValueError(f"larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return path.read_bytes()


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def read_sidecar_bytes(store: Path, *parts: str) -> bytes | None:
    """Read a sidecar file that a record refers to. Return None if it is missing or outside `store`."""
    try:
        path = store.joinpath(*parts)
        return read_bytes(path) if is_inside_directory(path, store) else None
    except (OSError, ValueError) as error:
        if not is_missing_path_error(error):
            report_diagnostic("read-failed", store, f"{'/'.join(parts)[:200]}: {describe_error(error)}")
        return None


def read_sidecar_text(store: Path, *parts: str) -> str | None:
    content = read_sidecar_bytes(store, *parts)
    return None if content is None else content.decode("utf-8-sig", "replace")
