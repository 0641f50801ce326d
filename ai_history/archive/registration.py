"""The registry of archives, through which other commands read sessions that the agents have deleted."""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.file_names import DEFAULT_ARCHIVE_NAME
from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory, get_private_root
from ai_history.common.hashing import compute_record_key
from ai_history.stores.files import list_directory
from ai_history.stores.git import find_worktree_root

SITE_REGISTRY_NAME = "sites"


class RegisteredArchive(NamedTuple):
    root: Path
    last_export: float  # seconds since the epoch


def register_archive(root: Path, *, redacted: bool = False) -> None:
    _write_record(_get_registry_directory(redacted), root)


def register_site(root: Path) -> None:
    """Register the HTML site at `root`, so that `forget` finds it."""
    _write_record(get_data_directory() / SITE_REGISTRY_NAME, root)


def _write_record(registry_directory: Path, root: Path) -> None:
    """Register `root` in a file of its own, whose modification time is the time of the last export."""
    record_path = registry_directory / compute_record_key(str(root))
    with suppress(OSError):
        if record_path.exists():
            os.utime(record_path)
        else:
            record_path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_file_atomically(record_path, [os.fsencode(root)], private=True)


def _get_registry_directory(redacted: bool) -> Path:
    """Redacted exports are registered separately, since they are never read as archives."""
    return get_data_directory() / ("redacted" if redacted else "trees")


def find_default_archives(directories: Iterable[str | None], agents: Container[str]) -> list[Path]:
    """Return the `.history` archives, registered or not, in `directories` and at the root of their work trees."""
    from ai_history.archive.manifest import is_agent_directory, list_subdirectories

    parents = {directory for directory in directories if directory and os.path.isabs(directory)}
    parents.update(filter(None, [find_worktree_root(parent) for parent in parents]))
    roots = (Path(parent, DEFAULT_ARCHIVE_NAME) for parent in sorted(parents))
    return [
        root.resolve()
        for root in roots
        if os.path.isdir(root) and any(is_agent_directory(root / name, agents) for name in list_subdirectories(root))
    ]


def list_archives(*, redacted: bool = False) -> list[RegisteredArchive]:
    """Return every registered archive, or every redacted export, including deleted ones."""
    return _read_records(_get_registry_directory(redacted))


def list_sites() -> list[Path]:
    """Return every registered HTML site, including deleted ones."""
    return [site.root for site in _read_records(get_data_directory() / SITE_REGISTRY_NAME)]


def _read_records(registry_directory: Path) -> list[RegisteredArchive]:
    entries = list_directory(registry_directory)
    paths = (Path(entry.path) for entry in entries if not entry.name.startswith("."))
    return sorted(RegisteredArchive(Path(os.fsdecode(path.read_bytes())), path.stat().st_mtime) for path in paths)


def is_archive_present(root: Path) -> bool:
    """Return whether `root` has any file; an unmounted file system leaves an empty mount point."""
    return any(root.glob("*"))


def list_registered_archives() -> list[Path]:
    """Return the registered archives that exist, then the private copies."""
    roots = [archive.root for archive in list_archives() if archive.root.is_dir()]
    if not get_private_root().exists():
        return roots
    from ai_history.archive.private import list_private_copies

    return [*roots, *(private_copy.directory for private_copy in list_private_copies())]
