"""Read the creation time of a file, which survives a rename and tells a reused inode from its predecessor."""

import os
import struct
import sys
from pathlib import Path

AT_FDCWD = -100
STATX_BTIME = 0x800
STATX_SIZE = 256
STATX_LAYOUT = "I76xqI"  # stx_mask, then stx_btime as seconds and nanoseconds


def read_birth_time(path: str | Path) -> float | None:
    """Return the creation time of `path` in epoch seconds, or None if the file system does not record it."""
    if sys.platform == "linux":
        return _read_statx_birth_time(path)
    status = os.stat(path)
    birth_time: float = getattr(status, "st_birthtime", status.st_ctime if os.name == "nt" else 0)
    return birth_time if birth_time > 0 else None


def _read_statx_birth_time(path: str | Path) -> float | None:
    """Call statx(2), since `os.stat` omits the birth time on Linux."""
    try:
        import ctypes

        buffer = ctypes.create_string_buffer(STATX_SIZE)
        if ctypes.CDLL(None).statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, buffer):
            return None
    except (ImportError, AttributeError, OSError):
        return None
    mask, seconds, nanoseconds = struct.unpack_from(STATX_LAYOUT, buffer.raw)
    return float(seconds + nanoseconds / 1e9) if mask & STATX_BTIME and seconds > 0 else None
