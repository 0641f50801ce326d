"""Appends the rule that keeps an archive out of packages and build contexts to the tools' ignore files."""

import codecs
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ai_history.archive.file_names import ATTRIBUTES_FILE, DEFAULT_ARCHIVE_NAME, WORK_DIRECTORY, is_index_name
from ai_history.archive.git_exclude import exclude_file
from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import describe_error
from ai_history.stores.git import find_worktree_root

if TYPE_CHECKING:
    from ai_history.archive.packagers import IgnoreFile

COMMENT = "# ai-history: keeps the private files in {}/ out of packages. To opt out, delete only the next line."
ENCODING_BY_BOM = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def add_package_rules(
    root: Path, directories: Collection[str], project: str | None, *, is_own_project: bool, dry_run: bool
) -> None:
    """Add a rule for the archive at `root` to the ignore files of each project directory that contains it."""
    is_dedicated = _is_dedicated_root(root, directories)
    boundary = _find_boundary(root, project, is_dedicated=is_dedicated)
    visited_paths = set()
    for directory in root.parents if is_dedicated else (root, *root.parents):
        if not directory.is_relative_to(boundary) or Path.home().resolve().is_relative_to(directory):
            break
        from ai_history.archive.packagers import find_ignore_files

        archive_path = root.relative_to(directory).as_posix()
        # The tools escape characters differently, but all read `?`.
        archive_glob = re.sub(r"[][*?\\!#{}()\x00-\x20]", "?", archive_path)
        for file in find_ignore_files(directory, archive_path):
            if (target := os.path.realpath(file.path), archive_glob) in visited_paths:
                continue
            visited_paths.add((target, archive_glob))
            prefix = "" if directory == root else f"{archive_glob}/"
            jsonl_glob = "*/" * (1 if project else 2) + ("*.jsonl*" if is_dedicated else "*????-??-??_*.jsonl*")
            if is_dedicated and not is_own_project:
                rule = file.directory_format.format(archive_glob)
            else:
                rule = file.rule_format.format(prefix + jsonl_glob)
            try:
                _add_rule(file, archive_glob, rule, boundary, dry_run=dry_run)
            except (OSError, ValueError) as error:
                report_diagnostic(
                    "write-failed",
                    file.path,
                    f"cannot add the rule `{rule}` ({describe_error(error)}); packages may contain {root}",
                )


def _is_dedicated_root(root: Path, directories: Collection[str]) -> bool:
    """Return whether `root` contains nothing but the archive."""
    names = {name for name in (os.listdir(root) if root.is_dir() else ()) if not is_index_name(name)}
    names -= {*directories, WORK_DIRECTORY, ATTRIBUTES_FILE, ".gitignore"}
    return root.name == DEFAULT_ARCHIVE_NAME or (names <= {".DS_Store"} and find_worktree_root(str(root)) != str(root))


def _find_boundary(root: Path, project: str | None, *, is_dedicated: bool) -> Path:
    """Return the outermost directory whose files may be changed."""
    if worktree_root := find_worktree_root(str(root)):
        return Path(worktree_root)
    if project and root.is_relative_to(project):
        return Path(project)
    return root.parent if root.name == DEFAULT_ARCHIVE_NAME or not is_dedicated else root


def _add_rule(file: "IgnoreFile", archive_glob: str, rule: str, boundary: Path, *, dry_run: bool) -> None:
    content = file.path.read_bytes() if file.path.exists() else b""
    encoding = ENCODING_BY_BOM.get(content[:2], "utf-8")
    text = content.decode(encoding, "surrogateescape")
    if file.header and not dry_run:
        exclude_file(file.path)
    updated_text = _insert_rule(text or file.header, archive_glob, rule, file.array_keys)
    if updated_text == text:
        return
    if not file.path.resolve().is_relative_to(boundary):
        raise OSError(f"its target is outside {boundary}")
    if not dry_run:
        # In place, which preserves links, mode and owner. An appended rule leaves the existing bytes untouched.
        is_append = updated_text.startswith(text)
        with file.path.open("ab" if is_append else "wb") as stream:
            stream.write(updated_text[len(text) if is_append else 0 :].encode(encoding, "surrogateescape"))
    report_diagnostic(
        "ignore-rule-added",
        file.path,
        f"{'would add' if dry_run else 'added'} the rule `{rule}` to keep private history out of packages",
    )


def _insert_rule(text: str, archive_glob: str, rule: str, array_keys: tuple[str, ...]) -> str:
    """Return `text` with `rule`, unless the user removed it from below its comment or ignores the whole archive."""
    comment, escaped_glob = COMMENT.format(archive_glob), re.escape(archive_glob)
    if comment in text:
        generated_rule = rf"prune {escaped_glob}|(?:exclude |\"!)?{escaped_glob}/(?:\*\*?|[*/?_-]+\.jsonl\*)(?:\",)?"
        pattern = rf"(?m)({re.escape(comment)}\r?\n)(?:{generated_rule})(?=\r?$)"
        return re.sub(pattern, lambda match: match[1] + rule, text)
    rules_after_negations = re.split(r"(?m)^!.*", text)[-1]
    if re.search(rf"(?m)^(?:{re.escape(rule)}|{escaped_glob}(?:/|/\*\*)?)\r?$", rules_after_negations):
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    if array_keys:
        return _append_to_toml_array(text, array_keys, f"{newline}{comment}{newline}{rule}{newline}")
    separator = newline if text.lstrip("\ufeff") and not text.endswith("\n") else ""
    return f"{text}{separator}{comment}{newline}{rule}{newline}"


def _append_to_toml_array(text: str, array_keys: tuple[str, ...], lines: str) -> str:
    """Insert `lines` before the array's closing bracket, which is found by parsing each candidate result."""
    import tomllib

    def parse_array(document: str) -> Any:
        return reduce(getitem, array_keys, tomllib.loads(document.lstrip("\ufeff")))

    expected_array = [*parse_array(text), *tomllib.loads(f"array = [{lines}]")["array"]]
    for bracket, separator in product(re.finditer("]", text), ("", ",")):
        candidate = text[: bracket.start()] + separator + lines + text[bracket.start() :]
        with suppress(ValueError, LookupError):
            if parse_array(candidate) == expected_array:
                return candidate
    raise ValueError(f"cannot find the end of {'.'.join(array_keys)}")
