"""Cursor's database keys and indexed lookups. The global database is often many gigabytes."""

from operator import itemgetter
from typing import Any

from ai_history.decoders.base import Database, Record, get_list, get_records, read_vscode_item

COMPOSER_PREFIX, BUBBLE_PREFIX = "composerData:", "bubbleId:"
HEADER_CHUNK_PREFIX, REQUEST_CONTEXT_PREFIX = "composerConvHeaders:", "messageRequestContext:"
WORKSPACE_LIST_KEY, GLOBAL_LIST_KEY = "composer.composerData", "composer.composerHeaders"
CHAT_TABS_KEY = "workbench.panel.aichat.view.aichat.chatdata"
INLINE_CHAT_FIELDS = {
    CHAT_TABS_KEY: ("tabs", "tabId", "bubbles"),
    WORKSPACE_LIST_KEY: ("allComposers", "composerId", "conversation"),
}
KEY_RANGE_CONDITION = "key >= ? AND key < ?"  # LIKE would scan the table


def get_key_range(prefix: str) -> tuple[str, str]:
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


def fetch_value(database: Database, key: str) -> bytes | None:
    if "cursorDiskKV" not in database.table_names:
        return None
    raw: bytes | None = database.fetch_value("SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?", key)
    return raw


def fetch_keys(database: Database, prefix: str) -> list[tuple[str, int]]:
    """Return (key suffix, rowid) for each key that starts with `prefix`, reading only the index."""
    query = f"SELECT key, rowid AS row_id FROM cursorDiskKV WHERE {KEY_RANGE_CONDITION}"
    rows = database.fetch_rows(query, *get_key_range(prefix)) if "cursorDiskKV" in database.table_names else []
    return [(row["key"][len(prefix) :], row["row_id"]) for row in rows]


def fetch_values(database: Database, prefix: str) -> dict[str, bytes]:
    """Return key suffix -> value for the keys that start with `prefix`, in insertion order."""
    query = f"SELECT key, CAST(value AS BLOB) AS raw, rowid AS row_id FROM cursorDiskKV WHERE {KEY_RANGE_CONDITION}"
    rows = sorted(database.fetch_rows(query, *get_key_range(prefix)), key=itemgetter("row_id"))
    return {row["key"][len(prefix) :]: row["raw"] for row in rows if row["raw"]}


def read_inline_chats(database: Database, key: str) -> dict[str, tuple[Record, list[Any]]]:
    """Return chat id -> (chat, bubbles) for the chats stored inline under `key` in a workspace database."""
    chats_field, id_field, bubbles_field = INLINE_CHAT_FIELDS[key]
    return {
        chat[id_field]: (chat, get_list(chat, bubbles_field))
        for chat in get_records(read_vscode_item(database, key), chats_field)
        if isinstance(chat.get(id_field), str) and get_list(chat, bubbles_field)
    }
