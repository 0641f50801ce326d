"""Parse and serialize JSON, including the non-standard forms that agents write and the libraries reject.

msgspec parses, since orjson rounds an integer past 64 bits. orjson serializes, since it limits the nesting to what jq
reads and imports faster. Both are imported on first use: a run that decodes nothing needs neither.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

MAX_DEPTH = 100  # in a value that a library rejects, deeper levels are replaced by their JSON text
MAX_INTEGER_LENGTH = 4000  # Python refuses to convert much longer integers, which therefore become strings
PARSE_ERRORS = (ValueError, RecursionError)


@cache
def _import_orjson() -> ModuleType:
    import orjson

    return orjson


@cache
def get_strict_parser() -> Callable[[bytes | str], Any]:
    """Return a function that parses standard JSON, and otherwise raises one of PARSE_ERRORS."""
    from msgspec.json import Decoder

    return Decoder().decode


def parse_json(raw: bytes | str) -> Any:
    """Parse `raw` or raise ValueError. Accept a BOM, NaN and control characters; invalid Unicode becomes U+FFFD."""
    try:
        return get_strict_parser()(raw)
    except PARSE_ERRORS:  # rare, so it may be slow
        text = raw.decode("utf-8-sig", "replace") if isinstance(raw, bytes) else raw.removeprefix("\ufeff")
        try:
            return make_serializable(_parse_leniently(text.strip("\0\r\n")))
        except RecursionError:
            raise ValueError("nested too deeply") from None


def _parse_leniently(text: str) -> Any:
    import json

    def parse_integer(digits: str) -> int | str:
        return int(digits) if len(digits) <= MAX_INTEGER_LENGTH else digits

    return json.loads(text, strict=False, parse_constant=str, parse_int=parse_integer)


def serialize_json(value: Any, option: int = 0) -> bytes:
    try:
        content: bytes = _import_orjson().dumps(value, option=option)
    except TypeError:
        content = _import_orjson().dumps(make_serializable(value, wrap_big_integers=True), option=option)
    return content


def serialize_json_line(value: Any, *, indent: bool = False) -> bytes:
    return serialize_json(value, _import_orjson().OPT_APPEND_NEWLINE | (indent and _import_orjson().OPT_INDENT_2))


def serialize_json_lines(values: list[Any]) -> bytes:
    try:
        return b"".join(map(partial(_import_orjson().dumps, option=_import_orjson().OPT_APPEND_NEWLINE), values))
    except TypeError:
        return b"".join(map(serialize_json_line, values))


def format_compact_json(value: Any) -> str:
    return serialize_json(value).decode()


def format_pretty_json(value: Any) -> str:
    return serialize_json(value, _import_orjson().OPT_INDENT_2).decode()


def make_serializable(value: Any, depth: int = 0, wrap_big_integers: bool = False) -> Any:
    """Convert the lone surrogates, deep nesting and non-JSON types that orjson rejects.

    With `wrap_big_integers`, an integer past 64 bits becomes a fragment that orjson writes verbatim.
    """
    match value:
        case str():
            return value if value.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", value)
        case None | bool() | float():
            return value
        case int():
            is_wrapped = wrap_big_integers and not -(2**63) <= value < 2**64
            return _import_orjson().Fragment(str(value)) if is_wrapped else value
        case dict() | list() | tuple() if depth >= MAX_DEPTH:
            import json

            try:
                return json.dumps(value, default=str)
            except RecursionError:
                return "[nested too deeply]"
        case dict():
            return {
                make_serializable(str(key)): make_serializable(item, depth + 1, wrap_big_integers)
                for key, item in value.items()
            }
        case list() | tuple():
            return [make_serializable(item, depth + 1, wrap_big_integers) for item in value]
        case bytes():
            return value.decode(errors="replace")
    return make_serializable(str(value))
