"""Remembers the diagnostics of a command's previous run, so that a repeated run need not print them again."""

from collections.abc import Sequence

from ai_history.common.cache import read_checksummed, write_checksummed
from ai_history.common.diagnostics import Diagnostic
from ai_history.common.directories import get_cache_directory
from ai_history.common.hashing import compute_cache_key


def select_unreported(diagnostics: Sequence[Diagnostic], run_key: object) -> list[Diagnostic]:
    """Return the `diagnostics` that the previous run with `run_key` did not have, and record them all for the next."""
    path = get_cache_directory() / "reported" / compute_cache_key(run_key)
    previous_digests = set((read_checksummed(path) or b"").decode().split())
    diagnostic_by_digest = {compute_cache_key(tuple(diagnostic)): diagnostic for diagnostic in diagnostics}
    if diagnostic_by_digest.keys() != previous_digests:
        write_checksummed(path, [" ".join(diagnostic_by_digest).encode()])
    return [diagnostic for digest, diagnostic in diagnostic_by_digest.items() if digest not in previous_digests]
