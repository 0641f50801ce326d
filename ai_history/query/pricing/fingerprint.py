"""Detect an update of the price library."""

import os
from importlib.util import find_spec

from ai_history.common.fingerprints import get_file_fingerprint


def get_library_fingerprint() -> str | None:
    """Identify the installed price data without importing it."""
    spec = find_spec("genai_prices")
    return get_file_fingerprint(os.path.join(os.path.dirname(spec.origin), "data.py")) if spec and spec.origin else None
