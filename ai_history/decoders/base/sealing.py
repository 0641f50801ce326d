"""Serialize a decoder's state without its older turns, which an archive already has.

Those turns are sealed: a later record that needs one raises `ResumeError`, and the whole log is decoded instead.
"""

import io
import pickle
from collections.abc import Sequence
from typing import Any, NoReturn

from ai_history.common.errors import HistoryError
from ai_history.decoders.base.drafts import MutableTurn, TurnState

OPEN_TURN_COUNT = 50  # at the end of a session, which later records often complete


class ResumeError(HistoryError):
    """Resuming at a checkpoint could give other turns than decoding the whole log."""


class _Sealed:
    """Stands for a tool call, a tool result or a `TurnState` of a sealed turn."""

    __slots__ = ()
    is_sealed = True

    def __getattr__(self, name: str) -> NoReturn:
        raise ResumeError(f"{name} of a sealed turn was read")

    def __setattr__(self, name: str, value: object) -> None:
        if name != "is_active":  # the log compares it after the last record
            raise ResumeError(f"{name} of a sealed turn was changed")
        object.__setattr__(self, name, value)


class _SealedTurn(_Sealed):
    """Has what a pass over all turns reads. It counts as empty, so it is not exported."""

    __slots__ = ("event", "id", "is_active", "role", "text")
    metadata = other_records = None

    def __init__(self, turn_id: str, role: str, event: str | None, is_active: bool, prompt: str | None) -> None:
        set_attribute = object.__setattr__
        set_attribute(self, "id", turn_id)
        set_attribute(self, "role", role)
        set_attribute(self, "event", event)
        set_attribute(self, "is_active", is_active)
        if prompt is not None:
            set_attribute(self, "text", prompt)

    def has_content(self) -> bool:
        return False


def select_sealed_turns(turns: Sequence[MutableTurn]) -> Sequence[MutableTurn]:
    """Return the turns between the first, which has the session's metadata, and the open ones at the end.

    An empty turn belongs to the one before it. The first open turn has a timestamp, so it inherits none.
    """
    starts = (index for index, turn in enumerate(turns) if turn.is_sealed or turn.has_content())
    next(starts, None)
    ends = range(len(turns) - OPEN_TURN_COUNT, start := next(starts, len(turns)), -1)
    return turns[start : next((end for end in ends if turns[end].has_content() and turns[end].timestamp), start)]


class _SealingPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, sealed_turns: Sequence[MutableTurn]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._sealed_ids = set(map(id, sealed_turns))
        for turn in sealed_turns:
            if not turn.is_sealed:
                self._sealed_ids.update(map(id, (*turn.tool_calls, *turn.tool_results)))

    def reducer_override(self, value: Any) -> Any:
        value_type = type(value)  # `isinstance` would read an attribute of a placeholder
        if value_type is _SealedTurn or (value_type is MutableTurn and id(value) in self._sealed_ids):
            prompt = value.text if value.role == "user" else None
            return _SealedTurn, (value.id, value.role, value.event, value.is_active, prompt)
        if value_type is _Sealed or id(value.owner if issubclass(value_type, TurnState) else value) in self._sealed_ids:
            return _Sealed, ()
        return NotImplemented


def dump_state(state: object, sealed_turns: Sequence[MutableTurn]) -> bytes:
    """Return `state` for `pickle.loads`, with placeholders for `sealed_turns` and their parts."""
    _SealingPickler(file := io.BytesIO(), sealed_turns).dump(state)
    return file.getvalue()
