"""`~/.cursor/projects/<slug>`, shared by the editor and the CLI: transcripts and slug resolution."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ai_history.decoders.base import DiscoveryContext, Source, find_paths, get_str, normalize_path, read_sidecar_json

CLI_STORES = ("chats/*/*/store.db", "acp-sessions/*/store.db")
CLI_SIDECAR_FILES = "chats/*/*/meta.json"  # identify a CLI chat whose store was deleted
TRANSCRIPT_DIRECTORIES = ("projects/*/agent-transcripts", "projects/agent-transcripts")  # with and without a slug
TRANSCRIPT_PATTERNS = ("*/*.jsonl", "*/subagents/*.jsonl", "*.jsonl", "*/*.txt", "*/subagents/*.txt", "*.txt")


def find_transcripts(context: DiscoveryContext) -> dict[str, Source]:
    """Return session id -> its longest transcript, with the copies under other slugs as related files."""
    paths_by_id: dict[str, list[Path]] = {}
    for pattern in TRANSCRIPT_PATTERNS:
        for directory in TRANSCRIPT_DIRECTORIES:
            for path in context.find_files(f"{directory}/{pattern}"):
                paths_by_id.setdefault(path.stem, []).append(path)
    sources = {}
    for chat_id, paths in paths_by_id.items():
        path, *other_paths = sorted(dict.fromkeys(paths), key=_rank_transcript) if len(paths) > 1 else paths
        parent = next((copy.parent.parent.name for copy in paths if copy.parent.name == "subagents"), None)
        copies = tuple(copy for copy in other_paths if copy.suffix == path.suffix)
        sources[chat_id] = Source(chat_id, path, parent_id=parent, related_files=copies, is_partial=True)
    return sources


def _rank_transcript(path: Path) -> tuple[bool, bool, int]:
    """Return a sort key: non-empty before empty, JSONL before text, long before short."""
    size = path.stat().st_size if path.is_file() else 0
    return not size, path.suffix != ".jsonl", -size


def list_data_directories(context: DiscoveryContext) -> list[str]:
    """Return the roots that contain `projects`."""
    return [str(root) for root in context.roots if (root / "projects").is_dir()]


def find_cli_chat_ids(context: DiscoveryContext) -> set[str]:
    """Return the CLI's chat ids. `context.get_session_ids` would be cyclic: the CLI depends on the editor."""
    store_paths = (
        Path(path)
        for location in context.get_store_locations("cursor_cli")
        for path in context.home.resolve_location(location)
    )
    roots = {*context.roots, *store_paths}
    patterns = (*CLI_STORES, CLI_SIDECAR_FILES)
    return {path.parent.name for root in roots for pattern in patterns for path in find_paths(root, pattern)}


class SlugResolver:
    """Resolves a slug, which is not invertible, to the only known directory that produces it."""

    def __init__(self, context: DiscoveryContext, own_directories: Iterable[str]) -> None:
        self._context = context
        self._own_directories = own_directories

    def resolve_directory(self, transcript_path: Path) -> str | None:
        project = next(
            (directory.parent for directory in transcript_path.parents if directory.name == "agent-transcripts"), None
        )
        if project is None or (project.name == "projects" and project.parent.name != "projects"):  # no slug
            return None
        if trusted_directory := self._context.read_cached(project / ".workspace-trusted", _read_trusted_directory):
            return trusted_directory
        candidates = self._own_by_slug.get(slug := project.name.lower()) or self._others_by_slug.get(slug, {})
        return next(iter(candidates.values())) if len(candidates) == 1 else None

    @cached_property
    def _own_by_slug(self) -> dict[str, dict[str, str]]:
        return _group_by_slug(self._own_directories)

    @cached_property
    def _others_by_slug(self) -> dict[str, dict[str, str]]:
        return _group_by_slug(self._context.get_known_directories())


def _group_by_slug(directories: Iterable[str]) -> dict[str, dict[str, str]]:
    slugs: dict[str, dict[str, str]] = {}
    for directory in dict.fromkeys(directories):
        path = normalize_path(directory)
        slug = re.sub("[^A-Za-z0-9]+", "-", path).strip("-").lower()
        slugs.setdefault(slug, {}).setdefault(path[:1].lower() + path[1:], directory)  # drive letters vary in case
    return slugs


def _read_trusted_directory(path: Path) -> str:
    return get_str(read_sidecar_json(path), "workspacePath")
