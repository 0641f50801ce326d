"""The interface through which a decoder reads an append-only log, so that an export can resume it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ai_history.decoders.base.source import Source
from ai_history.stores.records import read_lines

if TYPE_CHECKING:
    from ai_history.decoders.base.builder import TranscriptBuilder


class Log:
    """The lines of `source.path`. Unlike a `ResumableLog`, it keeps no state."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def restore_state(self) -> Any:
        """Return what an earlier run passed to `save_state`, or None. `read_lines` continues from there."""
        return None

    def read_lines(self) -> Iterator[bytes]:
        return read_lines(self._source.path)

    def save_state(self, state: object, builder: "TranscriptBuilder") -> None:
        """Keep the picklable `state` after the last line, before any step that assumes that no line follows."""
