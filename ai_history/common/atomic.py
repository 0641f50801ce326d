"""Atomic file replacement: after any failure, the file has either its old or its new content."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0) if os.name == "nt" else ()


def retry_while_in_use(operation: Callable[[], None]) -> None:
    """Call `operation`. Windows cannot replace or delete a file while a reader, such as an indexer, has it open."""
    for delay in RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return operation()
        time.sleep(delay)
    return operation()


def write_file_atomically(
    path: Path,
    content: Iterable[bytes],
    *,
    private: bool = False,
    durable: bool = False,
    staging_directory: Path | None = None,
) -> None:
    """Write a temporary file in `staging_directory` and rename it to `path`. `durable` calls fsync first."""
    suffix = f".{path.name}.tmp" if staging_directory else ".tmp"  # so that ignore rules for `path` match it too
    temporary_path = os.path.join(staging_directory or path.parent, f".{os.urandom(8).hex()}{suffix}")
    try:
        with open(os.open(temporary_path, CREATE_FLAGS, 0o600 if private else 0o666), "wb") as file:
            file.writelines(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        retry_while_in_use(lambda: os.replace(temporary_path, path))
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary_path)
        raise
