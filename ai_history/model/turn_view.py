"""Parse JSONL lines to read-only views of turns, in less than a third of the time of validating them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from ai_history.model.turn import Attachment, SchemaModel, ToolCall, ToolResult, Turn, Usage


@cache
def get_view_parser() -> Callable[[bytes], Turn]:
    """Return a function for a line of the current schema. Its result has a turn's attributes, but not its methods."""
    usage: Any = _define_struct(Usage)
    turn_struct = _define_struct(
        Turn,
        tool_calls=list[_define_struct(ToolCall)],  # type: ignore[misc]
        tool_results=list[_define_struct(ToolResult)],  # type: ignore[misc]
        attachments=list[_define_struct(Attachment)],  # type: ignore[misc]
        usage=usage | None,
        inherited_usage=usage | None,
    )
    return msgspec.json.Decoder(turn_struct).decode


def _define_struct(model_class: type[SchemaModel], **part_types: Any) -> Any:
    fields = [
        (name, part_types.get(name, Any), msgspec.NODEFAULT if field.is_required() else field.default)
        for name, field in model_class.model_fields.items()
    ]
    return msgspec.defstruct(model_class.__name__, fields, rename="camel", frozen=True, gc=False)
