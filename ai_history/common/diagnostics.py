"""Non-fatal problems. Readers report them and continue; the caller that collects them decides what to do."""

import os
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from os import PathLike
from typing import Literal, NamedTuple

from ai_history.common.errors import HistoryError, describe_error

DiagnosticCode = Literal[
    "backup-created",
    "corrupt-data",
    "ignore-rule-added",
    "limit-exceeded",
    "malformed-record",
    "missing-data",
    "read-failed",
    "skipped-path",
    "tracked-jsonl",
    "undecoded-messages",
    "unsupported-store",
    "write-failed",
]


class Diagnostic(NamedTuple):
    code: DiagnosticCode
    path: str
    message: str
    is_data_loss: bool = False  # a whole session or store is affected, not a part of one

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


_collector: ContextVar[list[Diagnostic] | None] = ContextVar("diagnostics", default=None)


def report_diagnostic(
    code: DiagnosticCode, path: str | PathLike[str], message: str, *, is_data_loss: bool = False
) -> None:
    report_diagnostics([Diagnostic(code, str(path), message, is_data_loss)])


def report_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Add `diagnostics` to the innermost collector of the current thread or task, if there is one."""
    if (collector := _collector.get()) is not None:
        collector += diagnostics


class collect_diagnostics:
    """Give a list that receives the diagnostics reported inside the block. Outer collectors do not get them."""

    def __enter__(self) -> list[Diagnostic]:
        diagnostics: list[Diagnostic] = []
        self._token = _collector.set(diagnostics)
        return diagnostics

    def __exit__(self, *exception: object) -> None:
        _collector.reset(self._token)


class catch_errors:
    """Report any exception other than a `HistoryError` for `path` or the denied file, and suppress it."""

    def __init__(self, path: str | PathLike[str], *, is_data_loss: bool = True) -> None:
        self._path, self._is_data_loss = path, is_data_loss

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, HistoryError):
            return False
        path = error.filename if isinstance(error, PermissionError) and error.filename else self._path
        report_diagnostic("read-failed", path, describe_error(error), is_data_loss=self._is_data_loss)
        print_traceback(self._path, error)
        return True


def print_traceback(path: str | PathLike[str], error: Exception) -> None:
    """Print the traceback of a caught `error` to stderr if AI_HISTORY_TRACEBACK is set, unless it is an I/O error."""
    if os.environ.get("AI_HISTORY_TRACEBACK") and not isinstance(error, OSError):
        import traceback

        lines = "".join([f"While reading {path}:\n", *traceback.format_exception(error)]).split("\n")
        # The path and the message can contain stored text, and so terminal control sequences.
        sys.stderr.write("\n".join(line if line.isprintable() else repr(line) for line in lines))
