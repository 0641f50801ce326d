"""The parameters of decoding."""

from typing import NamedTuple

from ai_history.decoders.base.logs import Log
from ai_history.decoders.base.source import Source


class DecodeOptions(NamedTuple):
    agent: str
    """The registry name of the agent; several agents can share a decoder."""
    leaf_id: str | None = None
    """For stores that keep a tree of entries: the entry that ends the active branch, or "" for an empty branch."""
    log: Log | None = None
    """Set by an export that can resume the source."""

    def open_log(self, source: Source) -> Log:
        """For stores of append-only logs: return the reader of `source.path`."""
        return self.log or Log(source)
