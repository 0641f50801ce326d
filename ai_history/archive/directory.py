"""Write access to an archive: exclusive, atomic for each file, and never through a symbolic link."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ai_history.archive.file_names import BACKUP_INFIX, WORK_DIRECTORY
from ai_history.common.atomic import retry_while_in_use, write_file_atomically
from ai_history.common.errors import HistoryError, WriteError, describe_error
from ai_history.common.hashing import compute_digest
from ai_history.stores.files import list_directory

COPY_BUFFER_BYTES = 1 << 20


class ArchiveDirectory:
    """File names are relative to `root`. With `dry_run`, the methods that write do nothing."""

    def __init__(self, root: Path, *, dry_run: bool = False) -> None:
        self.root = root
        self.dry_run = dry_run
        self._created_directories: set[Path] = set()

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def read_file(self, name: str) -> bytes | None:
        path = self.root / name
        return path.read_bytes() if path.is_file() and not path.is_symlink() else None

    def write_file(self, name: str, content: Iterable[bytes], *, private: bool = False, durable: bool = False) -> None:
        if self.dry_run:
            return
        path = self.root / name
        with self._translate_write_errors(path):
            self._create_directory(path.parent)
            write_file_atomically(
                path, content, private=private, durable=durable, staging_directory=self.root / WORK_DIRECTORY
            )

    def update_file(self, name: str, content: bytes) -> bool:
        if is_changed := self.read_file(name) != content:
            self.write_file(name, [content])
        return is_changed

    def remove_file(self, name: str) -> None:
        with self._translate_write_errors(self.root / name):
            if not self.dry_run:
                retry_while_in_use((self.root / name).unlink)

    @staticmethod
    def get_backup_name(pattern: str, content: bytes) -> str:
        """Return `pattern` with the digest of `content` in place of the NUL character."""
        return pattern.replace("\0", compute_digest(content.hex())[:8])

    def back_up_file(self, pattern: str, content: bytes, *, private: bool = False) -> str:
        """Save `content` under its backup name for `pattern`, and return that name."""
        name = self.get_backup_name(pattern, content)
        if not self.exists(name):
            self.write_file(name, [content], private=private, durable=True)
        return name

    def back_up_page(self, name: str, content: bytes) -> str:
        """Save a version of the page of session `name` under a name that git ignores, and return that name."""
        return self.back_up_file(f"{name}.jsonl{BACKUP_INFIX}\0.page-backup", content, private=True)

    def copy_file(self, source: Path, name: str) -> None:
        """Replace `name` with a private copy of `source` that has the same modification time."""
        if self.dry_run:
            return
        path = self.root / name
        with self._translate_write_errors(path):
            self._create_directory(path.parent)
            status = source.stat()
            self.write_file(name, _iter_chunks(source), private=True, durable=path.exists())
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def list_files(self, directories: Iterable[str]) -> list[str]:
        """Return the names of the regular, non-hidden files in `directories`."""
        return sorted(
            f"{directory}/{entry.name}"
            for directory in directories
            for entry in list_directory(self.root / directory)
            if entry.is_file(follow_symlinks=False) and not entry.name.startswith(".")
        )

    def make_private(self, name: str) -> None:
        with suppress(OSError):  # some file systems have no modes
            if not self.dry_run and (self.root / name).stat().st_mode & 0o077:
                (self.root / name).chmod(0o600)

    def _create_directory(self, directory: Path) -> None:
        if directory != self.root and directory not in self._created_directories:
            self._create_directory(directory.parent)
            if directory.is_symlink():
                raise HistoryError(
                    f"{directory} is a symbolic link and may lead out of the archive; remove it or use another --out"
                )
            directory.mkdir(exist_ok=True)
            self._created_directories.add(directory)

    @contextmanager
    def _translate_write_errors(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriteError(path, describe_error(error)) from None

    @contextmanager
    def acquire_lock(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Lock the archive; call `on_wait` once if it is busy. SQLite's lock is portable and ends with its process."""
        if self.dry_run:
            yield
            return
        import sqlite3

        work_directory = self.root / WORK_DIRECTORY
        with self._translate_write_errors(work_directory):
            self.root.mkdir(parents=True, exist_ok=True)
            self._create_directory(work_directory)
        if (work_directory / "lock").is_symlink():
            raise HistoryError(f"{work_directory / 'lock'} is a symbolic link; remove it")
        with self._translate_write_errors(work_directory / "lock"):
            if not (work_directory / "lock").is_file() or (work_directory / "lock").stat().st_size:
                (work_directory / "lock").write_bytes(b"")
        try:
            lock = sqlite3.connect(work_directory / "lock", timeout=0.2)
        except sqlite3.Error as error:
            raise WriteError(work_directory / "lock", str(error)) from None
        with closing(lock):
            has_waited = False
            while True:
                try:
                    lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                    break
                except sqlite3.Error as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise HistoryError(f"cannot lock {work_directory / 'lock'}: {error}") from None
                    if not has_waited:
                        on_wait()
                    has_waited = True
            try:
                self.update_file(f"{WORK_DIRECTORY}/.gitignore", b"*\n")
                yield
            finally:
                for entry in list_directory(work_directory):
                    if entry.name.endswith(".tmp"):
                        with suppress(OSError):
                            os.unlink(entry.path)


def _iter_chunks(path: Path) -> Iterator[bytes]:
    """Close `path` after the last chunk: while it is open, Windows cannot replace a hard link to it."""
    with path.open("rb") as file:
        yield from iter(lambda: file.read(COPY_BUFFER_BYTES), b"")
