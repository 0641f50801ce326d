"""Removes base64 payloads, which the rules cannot inspect, from JSON values."""

import re
from typing import Any

from ai_history.common.json_codec import serialize_json
from ai_history.redaction import lines
from ai_history.redaction.margins import LINE_BREAK, SPACING
from ai_history.redaction.rule import ALPHANUMERIC, Span, compile_regex
from ai_history.redaction.values import is_hash_or_uuid, looks_generated

_REPLACEMENT = "[base64 removed]"
_MIN_PAYLOAD_LENGTH = 256
_MIN_LINE_LENGTH = 60
_BASE64_TO_A = bytes.maketrans(f"{ALPHANUMERIC}+/".encode(), b"A" * 64)
_DATA_URL = ";base64,"
_CHARACTER = "[A-Za-z0-9+/]"
_LINE = rf"{_CHARACTER}{{{_MIN_LINE_LENGTH},}}+"
_LAST_LINE = rf"""(?>(?:{_CHARACTER}{{4}})*)(?:{_CHARACTER}{{2,3}}==?)?(?<=[\w+/=])(?![^\r\n\\"'`<)])"""
_LINE_SEPARATOR = rf"(?={LINE_BREAK}){SPACING}"
_CONTINUATION_LINES = rf"(?>(?:{_LINE_SEPARATOR}{_LINE})*)(?:==?|{_LINE_SEPARATOR}{_LAST_LINE})?"
_PAYLOAD = (
    rf"(?<={_DATA_URL})(?:{_LINE}{_CONTINUATION_LINES}|[A-Za-z0-9+/=]+)|(?<!{_CHARACTER}){_LINE}{_CONTINUATION_LINES}"
)


def remove_payloads(value: Any) -> Any:
    """Return `value` with each base64 payload replaced by a placeholder."""
    return _replace_payloads(value) if _has_payload_start(serialize_json(value)) else value


def _replace_payloads(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_payloads(item) for key, item in value.items()}
    if isinstance(value, list):
        if lines.are_strings(value):
            payloads = _find_payloads(lines.join_items(value))
            return lines.replace_spans(value, payloads) if payloads else value
        return list(map(_replace_payloads, value))
    if isinstance(value, str) and _may_contain_payload(value):
        return compile_regex(_PAYLOAD).sub(lambda match: _REPLACEMENT if _is_payload(match) else match[0], value)
    return value


def _may_contain_payload(text: str) -> bool:
    return _DATA_URL in text or (len(text) >= _MIN_PAYLOAD_LENGTH and _has_payload_start(text.encode(errors="replace")))


def _has_payload_start(content: bytes) -> bool:
    """Return whether `content` has a data URL or a line of base64 characters. This is faster than `_PAYLOAD`."""
    return b"A" * _MIN_LINE_LENGTH in content.translate(_BASE64_TO_A) or _DATA_URL.encode() in content


def _find_payloads(text: str) -> list[Span]:
    matches = compile_regex(_PAYLOAD).finditer(text) if _may_contain_payload(text) else ()
    return [(*match.span(), _REPLACEMENT) for match in matches if _is_payload(match)]


def _is_payload(match: re.Match[str]) -> bool:
    runs = compile_regex(_LINE).findall(match[0])
    if match.string.endswith(_DATA_URL, 0, match.start()) or max(map(len, runs)) >= _MIN_PAYLOAD_LENGTH:
        return True
    # Hashes and paths are also listed one per line.
    return len(match[0]) >= _MIN_PAYLOAD_LENGTH and any(
        looks_generated(run) and not is_hash_or_uuid(run) for run in runs
    )
