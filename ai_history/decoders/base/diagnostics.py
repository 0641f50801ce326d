"""How decoders report what they could not read. There is one function for each kind of diagnostic.

`is_data_loss` means that a whole session or store is affected, not a part of one.
"""

from contextlib import AbstractContextManager
from os import PathLike

from ai_history.common.diagnostics import collect_diagnostics, print_traceback, report_diagnostic
from ai_history.common.errors import describe_error

AnyPath = str | PathLike[str]


def report_corrupt_data(path: AnyPath, message: str, *, is_data_loss: bool = False) -> None:
    """Report stored data that cannot be parsed."""
    report_diagnostic("corrupt-data", path, message, is_data_loss=is_data_loss)


def report_missing_data(path: AnyPath, message: str, *, is_data_loss: bool = False) -> None:
    """Report data that the store refers to but does not contain."""
    report_diagnostic("missing-data", path, message, is_data_loss=is_data_loss)


def report_unsupported_store(path: AnyPath, message: str) -> None:
    """Report history that is encrypted, remote, or in a format that has no decoder."""
    report_diagnostic("unsupported-store", path, message)


def report_skipped_path(path: AnyPath, message: str) -> None:
    """Report a symlink or configured path that was not followed because it leaves the store."""
    report_diagnostic("skipped-path", path, message)


def report_malformed_record(path: AnyPath, error: Exception) -> None:
    """Report a record whose decoding raised `error`."""
    report_diagnostic("malformed-record", path, f"a record was kept undecoded: {describe_error(error)}")
    print_traceback(path, error)


def suppress_diagnostics() -> AbstractContextManager[object]:
    """Return a context manager that discards diagnostics, for a file whose errors are reported elsewhere."""
    return collect_diagnostics()
