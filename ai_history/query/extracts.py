"""The type of the data that queries cache beside a session's summary."""

from collections.abc import Callable
from typing import NamedTuple

from ai_history.model import Session


class Extract(NamedTuple):
    """Data that a query derives from each session in the pass that summarizes it. Each part is one cache file."""

    part_names: tuple[str, ...]
    build_parts: Callable[[Session], tuple[bytes, ...]]
