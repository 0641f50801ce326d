"""File fingerprints, which detect a change without reading the file."""

import os
from pathlib import Path


def get_file_fingerprint(path: str | Path) -> str:
    """Return "size:mtime:ctime", or "" if `path` is missing. The ctime detects a restored mtime."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def get_fingerprint_size(fingerprint: str) -> int:
    return int(fingerprint.partition(":")[0] or 0)


def get_fingerprint_mtime(fingerprint: str) -> float:
    return int(fingerprint.split(":")[1]) / 1e9 if fingerprint else 0


def has_same_fingerprint(first: str, second: str) -> bool:
    """Compare two results of `get_file_fingerprint` by size and modification time, which copies preserve."""
    return first.rpartition(":")[0] == second.rpartition(":")[0]
