"""An archive's rules in `.git/info/exclude`, a file that no checkout, stash or clean changes."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME, PART_INFIX, WORK_DIRECTORY
from ai_history.archive.ignore import JSONL_PATTERN, SESSION_PATTERN, escape_pattern
from ai_history.common.atomic import write_file_atomically
from ai_history.common.diagnostics import catch_errors
from ai_history.stores.git import find_common_directory, find_worktree_root


def update_exclude_files(root: Path, directories: Collection[str], index_name: str, *, is_own_project: bool) -> None:
    """Write the rules for the archive at `root` to its repository, and to each superproject of that repository.

    `git switch --recurse-submodules` can turn a submodule into a plain directory of its superproject.
    """
    worktree_root, submodule_directory = find_worktree_root(str(root)), None
    while worktree_root and (common_directory := find_common_directory(worktree_root)):
        if submodule_directory and (common_directory not in submodule_directory.parents):
            return
        prefix = escape_pattern("".join(f"/{part}" for part in root.relative_to(worktree_root).parts))
        patterns = (
            ["*"] if root.name == DEFAULT_ARCHIVE_NAME else [escape_pattern(name) for name in sorted(directories)]
        )
        rules = [f"{prefix}/{WORK_DIRECTORY}/", *(f"{prefix}/{pattern}/**/{JSONL_PATTERN}" for pattern in patterns)]
        # All worktrees share the file, and another one may have the project's own archive at this path.
        if submodule_directory or not (is_own_project or (common_directory / "worktrees").is_dir()):
            rules += [f"{prefix}/{pattern}/**/{SESSION_PATTERN}.md" for pattern in patterns]
            if prefix and index_name:
                stems = [index_name.removesuffix(".md"), *(f"{pattern}/README" for pattern in patterns)]
                rules += [f"{prefix}/{stem}{suffix}.md" for stem in stems for suffix in ("", f"{PART_INFIX}*")]
        exclude_path = common_directory / "info" / "exclude"
        with catch_errors(exclude_path, is_data_loss=False):
            _replace_block(exclude_path.resolve(), f"{prefix}/", rules)
        outer_root = find_worktree_root(os.path.dirname(worktree_root))
        if "modules" not in common_directory.parts or outer_root == worktree_root:
            return
        worktree_root, submodule_directory = outer_root, common_directory


def exclude_file(path: Path) -> None:
    """Make git ignore the file `path`, in a block of its own."""
    worktree_root = find_worktree_root(str(path.parent))
    if worktree_root and (common_directory := find_common_directory(worktree_root)):
        rule = escape_pattern(f"/{path.relative_to(worktree_root).as_posix()}")
        _replace_block((common_directory / "info" / "exclude").resolve(), rule, [rule])


def _replace_block(path: Path, label: str, rules: list[str]) -> None:
    """Replace or append the block `label` in the file `path`. JSONL rules of an earlier block are retained."""
    content = path.read_bytes() if path.exists() else b""
    begin, end = (os.fsencode(f"# ai-history: {word} {label}") for word in ("begin", "end"))
    match = re.search(rb"(?ms)^%s\r?\n(.*?)^%s\r?$\n?" % (re.escape(begin), re.escape(end)), content)
    previous_rules = set(match[1].splitlines()) if match else set()
    expected_rules = {*map(os.fsencode, rules), *(rule for rule in previous_rules if rule.endswith(b".jsonl*"))}
    if expected_rules == previous_rules:
        return
    before, after = (content[: match.start()], content[match.end() :]) if match else (content, b"")
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    separator = newline if before and not before.endswith(b"\n") else b""
    path.parent.mkdir(exist_ok=True)
    write_file_atomically(path, [before, separator, newline.join([begin, *sorted(expected_rules), end, after])])
