"""Synchronize an archive and its private copy during an export."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ai_history.archive.directory import ArchiveDirectory
from ai_history.archive.manifest import ExportRecord
from ai_history.archive.private import PrivateCopy, build_private_copy, find_private_copy, save_private_copy
from ai_history.common.diagnostics import report_diagnostic
from ai_history.common.errors import HistoryError, describe_error
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.hashing import compute_cache_key
from ai_history.export.plan import ExportPlan

if TYPE_CHECKING:
    from ai_history.archive.mirror import Mirror

CACHE_KEY = "private"


class Backup:
    """Does nothing for an archive outside a work tree. An unwritable private copy does not stop the export."""

    def __init__(self, plan: ExportPlan) -> None:
        self._archive = plan.archive
        self._manifest = plan.manifest
        self._current: PrivateCopy | None = None
        if not plan.options.redact:
            is_own_project = plan.layout.is_in_own_project
            self._current = build_private_copy(plan.archive.root, plan.inventory.project, is_own_project=is_own_project)
        self.directory: Path | None = None
        """The private copy, once it is known to be writable."""
        self.mirror: Mirror | None = None
        self.is_new = False

    def exists(self) -> bool:
        return bool(self._current and find_private_copy(self._current))

    def is_outdated(self) -> bool:
        if not self._current:
            return False
        record = self._manifest.get_export(CACHE_KEY)
        if record.fingerprint != self._compute_fingerprint(record.directories):
            return True
        self.directory = Path(record.directories[0])
        return False

    def _compute_fingerprint(self, directories: Sequence[str]) -> str:
        """Files are only ever replaced by a rename, which changes the fingerprint of their directory."""
        origin = self._current and self._current._replace(directory=Path())
        return compute_cache_key((origin, [*map(get_file_fingerprint, directories)]))

    @contextmanager
    def open_mirror(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Lock the private copy, which other worktrees share, and compare it with the archive."""
        from ai_history.archive.mirror import Mirror

        with ExitStack() as stack:
            if self._current:
                existing = find_private_copy(self._current)
                self._current = self._current._replace(directory=(existing or self._current).directory)
                private_directory = ArchiveDirectory(self._current.directory, dry_run=self._archive.dry_run)
                with self._report_errors():
                    if not self._archive.dry_run:
                        if existing != self._current:
                            save_private_copy(self._current)
                        stack.enter_context(private_directory.acquire_lock(on_wait))
                        self.directory = self._current.directory
                        self.is_new = not existing
                self.mirror = Mirror(self._archive, private_directory)
            yield

    def update(self, files: Iterable[str]) -> None:
        if not (self.mirror and (directory := self.directory)):
            return
        with self._report_errors():
            self.mirror.update_private_copy(self._manifest, files)
            directories = [os.path.join(directory, name) for name in ("", *self.mirror.list_directories())]
            record = ExportRecord(self._compute_fingerprint(directories), directories=tuple(directories))
            self._manifest.set_export(CACHE_KEY, record)

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HistoryError) as error:
            self.is_new = False
            self._manifest.delete_export(CACHE_KEY)
            report_diagnostic(
                "write-failed",
                self._archive.root,
                f"cannot update its private copy in the data directory: {describe_error(error)}",
            )
