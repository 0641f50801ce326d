"""Scanning of a JSON array of any size, with memory proportional to its largest item."""

import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from ai_history.stores.files import MAX_RECORD_BYTES

BLOCK_SIZE = 2 << 20
MAX_TOKEN_LENGTH = 32  # an error this close to the end of the buffer may be a token that continues in the next block
SEPARATORS = r"(?:\xef\xbb\xbf)?[ \t\r\n\0,\[\]]*"


class ArrayItem(NamedTuple):
    offset: int
    """In bytes."""
    text: str
    """The item's bytes decoded as Latin-1, so that its length is in bytes too."""
    value: dict[str, Any] | None
    """None if the bytes at `offset` are not a JSON object. Only ASCII strings and escapes are decoded correctly."""


def scan_array(stream: IO[bytes]) -> Iterator[ArrayItem]:
    """Yield the objects in `stream`. After invalid JSON, resume at the next object with the first one's first key."""
    import json

    decoder, separators = json.JSONDecoder(strict=False, parse_constant=str), re.compile(SEPARATORS)
    buffer, buffer_offset, position, opening = "", 0, 0, ""

    def read_block() -> bool:
        """Replace the consumed part of the buffer with more input, and return whether there was any."""
        nonlocal buffer, buffer_offset, position
        buffer, buffer_offset, position = buffer[position:], buffer_offset + position, 0
        block = stream.read(max(BLOCK_SIZE, len(buffer) // 2)).decode("latin-1")
        buffer += block
        return bool(block)

    while True:
        position = match.end() if (match := separators.match(buffer, position)) else position
        if position == len(buffer):
            if read_block():
                continue
            return
        if not opening and (match := re.match(r'\{\s*"\w+"\s*:', buffer[position : position + 200])):
            opening = match[0]
        try:
            value, end = decoder.raw_decode(buffer, position)
        except json.JSONDecodeError as error:
            value = None
            is_incomplete = error.msg.startswith("Unterminated") or error.pos > len(buffer) - MAX_TOKEN_LENGTH
        except (ValueError, RecursionError):
            value, is_incomplete = None, False
        else:
            is_incomplete = False
        if isinstance(value, dict):
            yield ArrayItem(buffer_offset + position, buffer[position:end], value)
            position = end
        elif not (is_incomplete and len(buffer) - position < MAX_RECORD_BYTES and read_block()):
            yield ArrayItem(buffer_offset + position, "", None)
            position += 1
            while (next_position := buffer.find(opening or "{", position)) < 0:
                position = max(position, len(buffer) - len(opening))
                if not read_block():
                    return
            position = next_position
