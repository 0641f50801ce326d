"""Conversion between turns and JSONL. pydantic is imported on first use."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, cast

from ai_history.common.json_codec import parse_json, serialize_json_lines
from ai_history.model import Session
from ai_history.model.migrations import Record, migrate_record

if TYPE_CHECKING:
    from ai_history.model.turn import SchemaModel, Turn

_Dumper = Callable[[Any], Record]


def validate_turns(records: Iterable[Any]) -> Session:
    """Build turns from dicts of the current schema version. Raise ValueError if one is invalid."""
    from ai_history.model.turn import Turn

    return list(map(Turn.__pydantic_validator__.validate_python, records))


def build_turns(attributes: Iterable[dict[str, Any]], *, validate: bool) -> Session:
    """Build turns from their attributes, in which any object with a nested model's attributes stands for that model.

    Without `validate`, the turns only have readable attributes, and so cannot be serialized or merged. That spares
    a query the building of the models, and the import of pydantic.
    """
    if not validate:
        return cast(Session, list(map(_UnvalidatedTurn, attributes)))
    from ai_history.model.turn import Turn

    validate_turn = partial(
        Turn.__pydantic_validator__.validate_python, from_attributes=True, extra="ignore", by_alias=False
    )
    return list(map(_complete_models, map(validate_turn, attributes)))


def _complete_models(turn: "Turn") -> "Turn":
    """Give each model the empty extras of a parsed one, and share its set of assigned fields: half of its memory."""
    for model in (turn, turn.usage or turn.inherited_usage, *turn.tool_calls, *turn.tool_results, *turn.attachments):
        if model:
            object.__setattr__(model, "__pydantic_extra__", {})
            object.__setattr__(model, "__pydantic_fields_set__", _get_field_set(type(model)))
    return turn


@cache
def _get_field_set(model_class: "type[SchemaModel]") -> set[str]:
    return set(model_class.model_fields)


class _UnvalidatedTurn:
    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__ = attributes


def parse_turn(line: bytes | str) -> "Turn":
    """Parse, migrate and validate one JSONL line. Raise ValueError if it is not a turn."""
    return validate_turns([migrate_record(parse_json(line))])[0]


def dump_turn(turn: "Turn") -> Record:
    """Return `turn` as a dict with the keys of its JSONL line. Unlike `model_dump`, it copies no stored value."""
    dump_turn_fields, dump_part_by_key = _build_dumpers()
    record = dump_turn_fields(turn)
    if not record["redacted"]:
        del record["redacted"]
    for key, dump_part in dump_part_by_key:
        if value := record[key]:
            record[key] = list(map(dump_part, value)) if type(value) is list else dump_part(value)
    return record


@cache
def _build_dumpers() -> tuple[_Dumper, list[tuple[str, _Dumper]]]:
    """Return the function for a turn's own fields, and that for the nested models under each JSON key."""
    from ai_history.model.turn import Attachment, ToolCall, ToolResult, Turn, Usage

    part_classes: dict[str, type[SchemaModel]] = {
        "toolCalls": ToolCall,
        "toolResults": ToolResult,
        "attachments": Attachment,
        "usage": Usage,
        "inheritedUsage": Usage,
    }
    return _build_dumper(Turn), [(key, _build_dumper(model_class)) for key, model_class in part_classes.items()]


def _build_dumper(model_class: "type[SchemaModel]") -> _Dumper:
    keys = tuple(field.alias or name for name, field in model_class.model_fields.items())

    def dump_fields(model: "SchemaModel") -> Record:
        """`__dict__` has the fields in the order of their declaration."""
        record = dict(zip(keys, model.__dict__.values()))  # noqa: B905 (a keyword argument slows this hot call)
        return record | extra_fields if (extra_fields := model.__pydantic_extra__) else record

    return dump_fields


def serialize_turns(turns: Iterable["Turn"]) -> bytes:
    """Return `turns` as JSONL. pydantic's JSON encoder is slower, and rejects lone surrogates and deep nesting."""
    return serialize_json_lines(list(map(dump_turn, turns)))


def build_json_schema() -> dict[str, Any]:
    from ai_history.model.turn import Turn

    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Turn.model_json_schema()}
