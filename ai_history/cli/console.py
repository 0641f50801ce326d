"""Console output. Everything that is printed is redacted and stripped of terminal control sequences."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO

from ai_history.common.diagnostics import Diagnostic
from ai_history.common.errors import is_closed_pipe_error
from ai_history.common.json_codec import make_serializable
from ai_history.redaction import Redactor
from ai_history.redaction.controls import escape_c1_controls, strip_controls, strip_escapes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

EXIT_UNREADABLE = 3
MAX_NOTE_COUNT = 10
STYLES = {"bold": "1", "dim": "2", "match": "1;33", "cyan": "36", "green": "32", "yellow": "33"}

_redactor = Redactor()
_is_colour_forced = False


class _OutputFile(io.FileIO):
    """Discards output once the reader has closed the pipe, so that the command finishes with its own exit status."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if not is_closed_pipe_error(error):
                raise
            return memoryview(data).nbytes


def _reopen_stream(stream: TextIO | None, process_stream: object) -> TextIO:
    """Wrap `stream` in an `_OutputFile`, unless it is a terminal or a caller's replacement of `process_stream`."""
    if stream is None:  # it was closed before the start
        return io.TextIOWrapper(io.BytesIO())
    if stream.isatty() or stream is not process_stream:
        return stream
    file = io.BufferedWriter(_OutputFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, line_buffering=stream is sys.__stderr__)


def configure_streams() -> None:
    sys.stdout, sys.stderr = _reopen_stream(sys.stdout, sys.__stdout__), _reopen_stream(sys.stderr, sys.__stderr__)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # For a pipe or a file, Windows would use the ANSI code page, which lacks most characters, and CRLF.
            encoding = "utf-8" if os.name == "nt" and not os.environ.get("PYTHONIOENCODING") else None
            stream.reconfigure(encoding=encoding, errors="replace", newline="\n")


def set_secret_patterns(patterns: Sequence[str]) -> None:
    global _redactor
    _redactor = Redactor(patterns)


def sanitize_text(text: str) -> str:
    return _redactor.redact_text(strip_controls(text))


def print_note(text: str) -> None:
    with suppress(OSError):  # the note may be about standard output itself
        sys.stdout.flush()
    print(sanitize_text(text), file=sys.stderr)


def force_colour(is_forced: bool = True) -> None:
    """Use colour although standard output is not a terminal, for output that fzf displays."""
    global _is_colour_forced
    _is_colour_forced = is_forced


def is_terminal(stream: TextIO) -> bool:
    """On Windows `isatty` is also true for NUL, which has no console mode."""
    if sys.platform == "win32" and stream.isatty():
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return stream.isatty()


def has_colour() -> bool:
    return (
        (_is_colour_forced or is_terminal(sys.stdout))
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    )


def apply_style(text: str, style: str) -> str:
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if text and has_colour() else text


def write_stdout_bytes(content: bytes) -> None:
    """Write `content` unchanged: JSON is UTF-8 whatever the console's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content)


def print_json(value: dict[str, Any], diagnostics: Iterable[Diagnostic], warnings: Iterable[str] = ()) -> None:
    """Print a report. It uses `json`, since importing orjson would add a quarter to a cached `stats`."""
    import json

    value = {**value, "warnings": [*map(str, dict.fromkeys(diagnostics)), *warnings]}
    text = json.dumps(_redactor.redact_value(strip_escapes(value)), ensure_ascii=False, indent=2, default=str)
    write_stdout_bytes(escape_c1_controls(f"{make_serializable(text)}\n".encode()))


def print_diagnostics(diagnostics: Iterable[Diagnostic], *, silent: bool = False, run_key: object = None) -> int:
    """Print `problems` and return the exit status. Every loss is printed; notes are capped at MAX_NOTE_COUNT.

    With `run_key`, problems that the previous run with that key had are not printed, but still set the exit status.
    """
    diagnostics = list(dict.fromkeys(diagnostics))
    exit_status = EXIT_UNREADABLE if any(diagnostic.is_data_loss for diagnostic in diagnostics) else 0
    if run_key is not None and not silent:
        from ai_history.common.reported_diagnostics import select_unreported

        diagnostics = select_unreported(diagnostics, run_key)
    data_losses = [diagnostic for diagnostic in diagnostics if diagnostic.is_data_loss]
    notes = [diagnostic for diagnostic in diagnostics if not diagnostic.is_data_loss]
    if not silent and diagnostics:
        lines = [f"note: {diagnostic}" for diagnostic in notes[:MAX_NOTE_COUNT]]
        if len(notes) > MAX_NOTE_COUNT:
            lines.append(f"note: and {len(notes) - MAX_NOTE_COUNT} more, which --json and `ai-history doctor` list")
        print_note("\n".join(lines + [f"unreadable: {diagnostic}" for diagnostic in data_losses]))
    return exit_status
