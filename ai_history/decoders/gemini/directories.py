"""Resolution of a project hash or slug to a working directory."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    catch_errors,
    get_dict,
    get_str,
    is_absolute_path,
    is_windows_path,
    read_sidecar_json,
    read_text,
)
from ai_history.decoders.gemini.files import read_chat_records, read_checkpoint_messages

MAX_PATH_LENGTH = 4096


class DirectoryResolver:
    """A slug directory records its path. A hash is resolved only by a candidate path with that hash."""

    def __init__(self, context: DiscoveryContext, hashes: dict[Path, str], candidates: Iterable[str]) -> None:
        """`hashes` maps each chat and checkpoint to its project hash; `candidates` are additional paths to test."""
        self._context = context
        self._hashes = hashes
        self._candidates = list(candidates)
        self._candidates_by_store: dict[Path, dict[str, str]] = {}
        self._recorded_paths: dict[Path, str | None] = {}
        self._resolved_paths: dict[str, str | None] = {}

    def get_recorded_path(self, directory: Path) -> str | None:
        if directory not in self._recorded_paths:
            self._recorded_paths[directory] = None
            if (marker := directory / ".project_root").is_file() and not marker.is_symlink():
                with catch_errors(marker, is_data_loss=False):
                    self._recorded_paths[directory] = self._context.read_cached(marker, _read_marker)
            self._recorded_paths[directory] = self._recorded_paths[directory] or self._load_registry(
                directory.parent.parent
            ).get(directory.name)
        return self._recorded_paths[directory]

    def resolve_cwd(self, directory: Path, project_hash: str) -> str | None:
        if (recorded_path := self.get_recorded_path(directory)) or not project_hash:
            return recorded_path
        if project_hash not in self._resolved_paths:
            self._resolved_paths[project_hash] = (
                self._index_recorded_paths(directory.parent).get(project_hash)
                or self._search_sessions(project_hash)
                or self._known_directories.get(project_hash)
            )
        return self._resolved_paths[project_hash]

    def _load_registry(self, store: Path) -> dict[str, str]:
        return self._context.read_cached(store / "projects.json", _read_registry)

    def _index_recorded_paths(self, tmp_directory: Path) -> dict[str, str]:
        if tmp_directory not in self._candidates_by_store:
            recorded_paths = filter(
                None,
                (self.get_recorded_path(marker.parent) for marker in self._context.find_files("tmp/*/.project_root")),
            )
            self._candidates_by_store[tmp_directory] = _index_by_hash(
                [*self._candidates, *recorded_paths, *self._load_registry(tmp_directory.parent).values()]
            )
        return self._candidates_by_store[tmp_directory]

    def _search_sessions(self, project_hash: str) -> str | None:
        for path in (path for path, file_hash in self._hashes.items() if file_hash == project_hash):
            with catch_errors(path, is_data_loss=False):
                if cwd := self._context.read_cached(path, _find_working_directory):
                    return cwd
        return None

    @cached_property
    def _known_directories(self) -> dict[str, str]:
        return _index_by_hash(self._context.get_known_directories())


def get_directory_hash(directory: Path) -> str:
    return directory.name if len(directory.name) == 64 and not directory.name.strip("0123456789abcdef") else ""


def hash_path(path: str) -> str:
    return sha256(path.encode(errors="replace")).hexdigest()


def _index_by_hash(paths: Iterable[str]) -> dict[str, str]:
    """Index `paths` and their ancestors by hash, including each letter case that Windows may have hashed."""
    paths_by_hash: dict[str, str] = {}
    seen: set[str] = set()
    for path in paths:
        is_windows = is_windows_path(path)
        path = path.replace("/", "\\") if is_windows else path
        while path and path not in seen:
            seen.add(path)
            for spelling in (path, path[0].swapcase() + path[1:], path.lower()) if is_windows else (path,):
                paths_by_hash.setdefault(hash_path(spelling), path)
            path = path.rpartition("\\" if is_windows else "/")[0]
    return paths_by_hash


def _read_marker(path: Path) -> str:
    return read_text(path).strip()


def _read_registry(path: Path) -> dict[str, str]:
    return {
        slug: directory
        for directory, slug in get_dict(read_sidecar_json(path), "projects").items()
        if isinstance(slug, str)
    }


def _find_working_directory(path: Path) -> str | None:
    records = read_checkpoint_messages(path) if path.name.startswith("checkpoint-") else list(read_chat_records(path))
    project_hash = next(
        filter(None, (get_str(record, "projectHash") for record in records)), get_directory_hash(path.parent)
    )
    return _index_by_hash(_extract_paths(records)).get(project_hash)


def _extract_paths(value: Any) -> Iterator[str]:
    stack = [value]
    while stack:
        match stack.pop():
            case dict(record):
                stack += record.values()
            case list(items):
                stack += items
            case str(text) if "We are setting up the context" in text[:100]:
                yield from re.findall(r"(?m)^(?:I'm currently working in the directory:| *-) (.*\S)", text)
            case str(text) if len(text) < MAX_PATH_LENGTH and is_absolute_path(text):
                yield text
