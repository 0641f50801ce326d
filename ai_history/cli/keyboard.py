"""Read a line from a terminal, where Escape cancels immediately. `input` would wait for Enter."""

import os
import sys
from collections.abc import Callable

from ai_history.cli.columns import get_display_width

CANCEL_KEYS = ("\x1b", "\x04", "")
ERASE_KEYS = ("\x7f", "\b")


def read_line(prompt: str) -> str:
    if sys.platform == "win32":
        import msvcrt

        print(prompt, end="", file=sys.stderr, flush=True)
        return _edit_line(msvcrt.getwch)
    import termios
    import tty

    file_descriptor = sys.stdin.fileno()
    original_attributes = termios.tcgetattr(file_descriptor)
    try:
        tty.setcbreak(file_descriptor, termios.TCSANOW)
        print(prompt, end="", file=sys.stderr, flush=True)
        return _edit_line(lambda: _read_key(file_descriptor))
    finally:
        termios.tcsetattr(file_descriptor, termios.TCSANOW, original_attributes)


def _read_key(file_descriptor: int) -> str:
    """Return one character, or the whole escape sequence of a key such as an arrow."""
    import select

    key = os.read(file_descriptor, 1)
    if key == b"\x1b" and select.select([file_descriptor], [], [], 0.05)[0]:
        sequence = os.read(file_descriptor, 8)
        key += sequence if sequence[:1] in b"[O" else b""
    elif key >= b"\xc0":
        key += os.read(file_descriptor, 1 + (key >= b"\xe0") + (key >= b"\xf0"))
    return key.decode(errors="replace")


def _edit_line(read_key: Callable[[], str]) -> str:
    line = ""
    try:
        while (key := read_key()) not in ("\r", "\n"):
            if key in (*CANCEL_KEYS, "\x03"):
                raise KeyboardInterrupt
            if key in ERASE_KEYS and line:
                print("\b \b" * get_display_width(line[-1]), end="", file=sys.stderr, flush=True)
                line = line[:-1]
            elif key.isprintable():
                print(key, end="", file=sys.stderr, flush=True)
                line += key
    finally:
        print(file=sys.stderr)
    return line
