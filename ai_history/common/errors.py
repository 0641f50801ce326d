"""The exceptions that end an operation. Each carries the values that its message names."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

WINDOWS_ERROR_INVALID_NAME = 123


class HistoryError(Exception):
    """The base class of the errors that ai-history raises. Subclasses pass their values on, so that they pickle."""

    exit_status = 1


class UsageError(HistoryError):
    """An argument is invalid, or contradicts another."""

    exit_status = 2


class ConfigError(UsageError):
    """The configuration file cannot be read, or its `key` has an invalid value."""

    def __init__(self, path: Path, key: str | None, reason: str) -> None:
        super().__init__(path, key, reason)
        self.path, self.key, self.reason = path, key, reason

    def __str__(self) -> str:
        return ": ".join(filter(None, (str(self.path), self.key, self.reason)))


class SessionNotFoundError(HistoryError):
    """No session has `session_id`, or with None, no session matches the query."""

    def __init__(self, session_id: str | None, is_filtered: bool = False) -> None:
        super().__init__(session_id, is_filtered)
        self.session_id, self.is_filtered = session_id, is_filtered

    def __str__(self) -> str:
        if self.session_id is None:
            return "no session was found"
        subject = "no session that passes the filters" if self.is_filtered else "no session"
        return f"{subject} has an id that starts with {self.session_id}; `ai-history sessions` lists them"


class AmbiguousSessionIdError(HistoryError):
    """`session_id` matches several sessions; `candidates` has the (agent, id, title) of each."""

    MAX_LISTED_CANDIDATES = 20

    def __init__(self, session_id: str, candidates: Sequence[tuple[str, str, str]]) -> None:
        super().__init__(session_id, candidates)
        self.session_id, self.candidates = session_id, candidates

    def __str__(self) -> str:
        rows = ((session_id, agent, title) for agent, session_id, title in self.candidates)
        lines = ["  ".join(" ".join(cell.split()) for cell in row) for row in rows][: self.MAX_LISTED_CANDIDATES]
        heading = f"{self.session_id} matches {len(self.candidates)} sessions; give more of the id, or --agent:"
        return "\n".join([heading, *lines])


class MissingWorkingDirectoryError(HistoryError):
    def __str__(self) -> str:
        return "the working directory no longer exists; name a project with --project"


class WriteError(HistoryError):
    """The file at `path` cannot be written."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"cannot write {self.path}: {self.reason}"


def is_closed_pipe_error(error: BaseException) -> bool:
    """Return whether a write failed because the reader closed the pipe, for which Windows reports EINVAL."""
    return isinstance(error, BrokenPipeError) or (
        os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL
    )


def is_missing_path_error(error: BaseException) -> bool:
    """Return whether `error` means that a path does not exist or, on Windows, cannot exist."""
    return (
        isinstance(error, FileNotFoundError | NotADirectoryError)
        or getattr(error, "winerror", None) == WINDOWS_ERROR_INVALID_NAME
    )


def describe_error(error: BaseException) -> str:
    """Return the cause of `error` for a message that already names the file."""
    if isinstance(error, PermissionError) and os.name == "nt":  # also raised for a sharing violation
        return f"{error.strerror} (another program may have the file open)"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, MemoryError):
        return "too large for the memory available"
    if isinstance(error, LookupError | TypeError | AttributeError):
        return f"unexpected content ({type(error).__name__}: {error})"
    return str(error) or type(error).__name__
