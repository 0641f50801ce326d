"""A chat's header list, which orders its bubbles. It is stored inline or, from `_v` 18, in chunk rows."""

from typing import Any, NamedTuple

from ai_history.decoders.base import Database, Record, get_list, get_nested, get_number, parse_embedded_json
from ai_history.decoders.cursor.rows import HEADER_CHUNK_PREFIX, fetch_values


class HeaderList(NamedTuple):
    headers: list[Any]
    error: str | None = None


def fetch_header_chunks(database: Database, chat_id: str) -> dict[str, bytes]:
    """Return index -> raw chunk for `chat_id`."""
    return fetch_values(database, f"{HEADER_CHUNK_PREFIX}{chat_id}:")


def parse_header_list(chat: Record, chunks: dict[str, bytes]) -> HeaderList:
    """Return the inline headers of `chat`, or else those of its readable `chunks`. Chunks past the count are stale."""
    headers = list(get_list(chat, "fullConversationHeadersOnly"))
    expected_count = get_number(get_nested(chat, "headerLog", "count"))
    if headers or not get_nested(chat, "headerLog"):
        return HeaderList(headers)
    chunk_count = get_number(get_nested(chat, "headerLog", "chunkCount")) or 0
    indexed_chunks = sorted((int(key), raw) for key, raw in chunks.items() if key.isdecimal())
    parsed_chunks = [get_list(parse_embedded_json(raw)) for index, raw in indexed_chunks if index < chunk_count]
    headers = [header for chunk in parsed_chunks for header in chunk]
    readable_count = sum(map(bool, parsed_chunks))
    if expected_count and (readable_count < chunk_count or len(headers) < expected_count):
        error = f"only {len(headers)} of {expected_count} message headers are readable"
        return HeaderList(headers, f"{error}, in {readable_count} of {chunk_count} chunks")
    return HeaderList(headers)
