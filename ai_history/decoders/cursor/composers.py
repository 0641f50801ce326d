"""Change detection and parent links for the chats of the global database."""

from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any
from zlib import crc32

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Record,
    catch_errors,
    get_dict,
    get_list,
    get_nested,
    get_str,
    get_uri_location,
    normalize_timestamp,
    parse_embedded_json,
    parse_record,
)
from ai_history.decoders.cursor.fields import CHAT_FIELDS, omit_encryption_keys
from ai_history.decoders.cursor.headers import fetch_header_chunks, parse_header_list
from ai_history.decoders.cursor.rows import (
    BUBBLE_PREFIX,
    COMPOSER_PREFIX,
    KEY_RANGE_CONDITION,
    fetch_keys,
    fetch_value,
    get_key_range,
)

TASK_TOOL = 48
MAX_SEARCHED_BUBBLES = 2000  # bubbles searched for task calls, in chats whose headers do not name their tools
RECENT_CHAT_COUNT = 5  # the latest chats, whose checksums are verified whenever the database changes
MAX_VERIFIED_BYTES = 32 << 20  # of other chats per run; the least recently verified come first


def parse_listed_header(header: Record) -> Record:
    """Like `parse_header` for an entry of a chat list, whose other stored fields go under `header`."""
    return parse_header(header) | {"header": CHAT_FIELDS.extract_metadata(omit_encryption_keys(header))}


def parse_header(header: Record) -> Record:
    workspace = get_dict(header, "workspaceIdentifier")
    metadata = {
        "title": get_str(header, "name"),
        "directory": get_uri_location(workspace.get("uri")),
        "workspaceFile": get_uri_location(workspace.get("configPath")),
        "workspace": get_str(workspace, "id") or get_str(header, "workspaceId"),
        "worktree": get_str(header, "gitWorktree", "worktreePath"),
        "parent": get_str(header, "subagentInfo", "parentComposerId"),
        "is_child": bool(header.get("isSubagent") or header.get("subagentInfo")),
    }
    return {name: value for name, value in metadata.items() if value}


def read_composers(database: Database, path: Path, cached: dict[str, Record]) -> dict[str, Record]:
    """Return chat id -> index entry. Rows are fetched one by one, so a corrupt page affects no other chat."""
    composers: dict[str, Record] = {}
    generation = 1 + max((entry["verified"] for entry in cached.values()), default=0)
    for chat_id, _ in sorted(fetch_keys(database, COMPOSER_PREFIX), key=itemgetter(1)):
        with catch_errors(path):
            if raw := fetch_value(database, COMPOSER_PREFIX + chat_id):
                composers[chat_id] = _refresh_entry(database, chat_id, raw, cached.get(chat_id, {}))
    newest_first = sorted(composers, key=lambda chat_id: composers[chat_id]["updated"])[::-1]
    for chat_id in _select_chats_to_verify(composers, newest_first):
        with catch_errors(path, is_data_loss=False):
            composers[chat_id] |= {"content": _compute_content_checksum(database, chat_id), "verified": generation}
    with catch_errors(path, is_data_loss=False):
        _search_task_calls(database, {chat_id: composers[chat_id] for chat_id in newest_first})
    return composers


def _select_chats_to_verify(composers: dict[str, Record], newest_first: list[str]) -> Iterator[str]:
    """Yield the chats whose bubbles are read in full: changed and recent ones, then others up to a byte limit.

    Only a checksum detects an update that keeps both the rowid and the length of a bubble.
    """
    recent_ids, remaining_bytes = set(newest_first[:RECENT_CHAT_COUNT]), MAX_VERIFIED_BYTES
    for chat_id in sorted(newest_first, key=lambda chat_id: composers[chat_id]["verified"]):
        if chat_id in recent_ids or not composers[chat_id]["verified"]:
            yield chat_id
        elif remaining_bytes > 0:
            remaining_bytes -= composers[chat_id]["bubbles"][-1]
            yield chat_id


def _refresh_entry(database: Database, chat_id: str, raw: bytes, cached: Record) -> Record:
    """Return `cached` if the chat's row, header chunks and bubble statistics are unchanged, else a new entry."""
    chunks = fetch_header_chunks(database, chat_id)
    row = f"{len(raw)}:{crc32(raw)}:{crc32(b''.join(chunks[key] for key in sorted(chunks)))}"
    bubbles = _measure_bubbles(database, chat_id)
    if cached.get("row") == row and cached["bubbles"] == bubbles:
        return dict(cached)
    composer = parse_record(raw, COMPOSER_PREFIX + chat_id)
    headers, header_error = parse_header_list(composer, chunks)
    children = get_list(composer, "subagentComposerIds")
    if has_tool_ids := any(b'"toolFormerTool"' in value for value in (raw, *chunks.values())):
        children += _find_children_in_headers(database, chat_id, headers)
    is_empty = not (bubbles[0] or composer.get("conversation") or composer.get("conversationMap"))
    return {
        "row": row,
        "bubbles": bubbles,
        "verified": 0,
        "content": 0,
        "updated": normalize_timestamp(composer.get("lastUpdatedAt") or composer.get("createdAt")),
        "draft": isinstance(composer, CorruptRecord) or (is_empty and not headers and not header_error),
        "error": composer.reason if isinstance(composer, CorruptRecord) else None,
        "metadata": parse_header(composer) | ({"is_empty": True} if is_empty else {}),
        "children": [child for child in children if isinstance(child, str)],
        "unsearched_count": 0 if has_tool_ids else len(headers),
        "searched": has_tool_ids,
    }


def _measure_bubbles(database: Database, chat_id: str) -> list[int]:
    """Return [count, sum of rowids, sum of lengths weighted by rowid, byte count] for the chat's bubbles."""
    from sqlite3 import sqlite_version_info

    # `octet_length` reads only the record header, not the value's overflow pages.
    length = "octet_length(value)" if sqlite_version_info >= (3, 43) else "length(CAST(value AS BLOB))"
    # LIMIT prevents the flattening of the subquery, which would compute each length twice.
    sizes = f"SELECT rowid AS row_id, {length} AS size FROM cursorDiskKV WHERE {KEY_RANGE_CONDITION} LIMIT -1"
    query = f"SELECT count(*), sum(row_id), sum(size * (row_id % 1009 + 1)), sum(size) FROM ({sizes})"
    [row] = database.fetch_rows(query, *get_key_range(f"{BUBBLE_PREFIX}{chat_id}:"))
    return [value or 0 for value in row.values()]


def _compute_content_checksum(database: Database, chat_id: str) -> int:
    query = f"SELECT CAST(value AS BLOB) AS raw FROM cursorDiskKV WHERE {KEY_RANGE_CONDITION}"
    return sum(
        crc32(row["raw"] or b"") for row in database.iter_rows(query, *get_key_range(f"{BUBBLE_PREFIX}{chat_id}:"))
    )


def _find_children_in_headers(database: Database, chat_id: str, headers: list[Any]) -> Iterator[str]:
    for header in headers:
        if get_nested(header, "grouping", "toolFormerTool") == TASK_TOOL:
            yield from _get_child_ids(fetch_value(database, f"{BUBBLE_PREFIX}{chat_id}:{header.get('bubbleId')}"))


def _search_task_calls(database: Database, composers: dict[str, Record]) -> None:
    """Add the ids found in task calls to `children`, searching at most MAX_SEARCHED_BUBBLES bubbles."""
    budget = MAX_SEARCHED_BUBBLES
    is_task = "instr(CAST(value AS BLOB), CAST('task_v2' AS BLOB))"
    query = f"SELECT value FROM cursorDiskKV WHERE {KEY_RANGE_CONDITION} AND {is_task}"
    for chat_id, composer in composers.items():
        if (budget := budget - composer["unsearched_count"]) < 0:
            return
        if not composer["searched"]:
            rows = database.fetch_rows(query, *get_key_range(f"{BUBBLE_PREFIX}{chat_id}:"))
            composer["children"] = composer["children"] + [
                child for row in rows for child in _get_child_ids(row["value"])
            ]
            composer["searched"] = True


def _get_child_ids(bubble: object) -> list[str]:
    call = get_dict(parse_embedded_json(bubble), "toolFormerData")
    child_ids = (
        get_str(call, "additionalData", "subagentComposerId"),
        get_str(parse_embedded_json(call.get("result")), "agentId"),
    )
    return [*child_ids, f"task-{call.get('toolCallId')}"] if call.get("name", "task_v2") == "task_v2" else []
