"""Removes control characters and terminal escape sequences from stored text."""

import re
from functools import cache
from typing import Any

from ai_history.common.json_codec import serialize_json, serialize_json_line
from ai_history.redaction import Redactor

_ESCAPES = (
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
    r"|[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_LINE_ENDS = ("\r\n", "\r", "\u2028", "\u2029")
_ASCII_CONTROLS = bytes({*range(32), 127} - {9, 10})
_WIDE_CONTROLS = {  # in UTF-8, by their first byte
    0xC2: rb"\xc2[\x80-\x9f]",
    0xE2: rb"\xe2(?:\x80[\xa8-\xae]|\x81[\xa6-\xa9])",
    0xED: rb"\xed[\xa0-\xbf]",
}


@cache
def _import_stringzilla() -> Any:
    """Pass it only bytes: a lone surrogate crashes it."""
    import stringzilla  # type: ignore[import-not-found]

    return stringzilla


def strip_controls(text: str) -> str:
    """Return `text` without control characters, except tabs and line feeds."""
    if len(text) < 100 and text.isprintable():
        return text
    encoded = text.encode("utf-8", "surrogatepass")
    if _import_stringzilla().find_first_of(encoded, _ASCII_CONTROLS) < 0 and (
        text.isascii() or not _has_wide_control(encoded)
    ):
        return text
    for line_end in _LINE_ENDS:
        text = text.replace(line_end, "\n")
    return re.sub(_ESCAPES, "", text)


def _has_wide_control(encoded: bytes) -> bool:
    return any(lead in encoded and re.search(pattern, encoded) for lead, pattern in _WIDE_CONTROLS.items())


def redact_json(value: Any, redactor: Redactor) -> Any:
    """Strip escapes, then redact: a colour code in a secret, as `grep` prints it, would hide it from the rules."""
    return redactor.redact_value(strip_escapes(value) if rb"\u001b" in serialize_json(value) else value)


def strip_escapes(value: Any) -> Any:
    if isinstance(value, str):
        return strip_controls(value) if "\x1b" in value else value
    if isinstance(value, dict):
        return {key: strip_escapes(item) for key, item in value.items()}
    return list(map(strip_escapes, value)) if isinstance(value, list) else value


def serialize_for_terminal(value: Any, *, indent: bool = False) -> bytes:
    return escape_c1_controls(serialize_json_line(value, indent=indent))


def escape_c1_controls(content: bytes) -> bytes:
    """JSON escapes the C0 controls by itself, but not the C1 ones, which terminals obey too."""
    if b"\xc2" not in content:
        return content
    return re.sub(rb"\xc2([\x80-\x9f])", lambda control: b"\\u%04x" % control[1][0], content)
