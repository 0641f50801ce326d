"""The index of the chats in one database, built without parsing their messages."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    Database,
    Record,
    catch_errors,
    compute_digest,
    get_dict,
    get_list,
    get_records,
    get_str,
    omit_keys,
    open_database,
    parse_embedded_json,
    read_vscode_item,
)
from ai_history.decoders.cursor import rows
from ai_history.decoders.cursor.composers import parse_listed_header, read_composers
from ai_history.decoders.cursor.rows import COMPOSER_PREFIX, KEY_RANGE_CONDITION, get_key_range

PANE_PREFIX, PANE_MEMBER_PREFIX = "workbench.panel.composerChatViewPane.", "workbench.panel.aichat.view."


def read_index(path: Path, cached: Record | None) -> Record:
    """Return `chats` (id -> [key, fingerprint]), `metadata` (id -> title, directory, parent) and `opened` ids."""
    chats: dict[str, list[str]] = {}
    metadata: dict[str, Record] = {}
    opened_ids: list[str] = []
    with open_database(path) as database:
        for key in rows.INLINE_CHAT_FIELDS:
            with catch_errors(path, is_data_loss=key == rows.CHAT_TABS_KEY):
                chats |= {
                    chat_id: [key, compute_digest(chat)]
                    for chat_id, (chat, _) in rows.read_inline_chats(database, key).items()
                }
        for read_headers in (_read_listed_headers, _read_table_headers):
            with catch_errors(path, is_data_loss=False):
                metadata |= {
                    get_str(header, "composerId"): parse_listed_header(header) for header in read_headers(database)
                }
        with catch_errors(path, is_data_loss=False):
            opened_ids += _read_opened_ids(database)
        composers = read_composers(database, path, get_dict(cached, "composers"))
    started_composers = {chat_id: composer for chat_id, composer in composers.items() if not composer["draft"]}
    for chat_id, composer in started_composers.items():
        chats[chat_id] = [COMPOSER_PREFIX, f"{composer['row']}:{composer['bubbles']}:{composer['content']}"]
        metadata[chat_id] = metadata.get(chat_id, {}) | composer["metadata"]
    for chat_id, composer in started_composers.items():
        for child in composer["children"]:
            if child in chats and child != chat_id:
                metadata.setdefault(child, {}).setdefault("parent", chat_id)
    # The caller reports these: a data-loss diagnostic here would prevent caching of the index.
    errors = [composer["error"] for composer in composers.values() if composer["error"]]
    return {"chats": chats, "metadata": metadata, "opened": opened_ids, "errors": errors, "composers": composers}


def _read_listed_headers(database: Database) -> Iterator[Record]:
    for key in (rows.WORKSPACE_LIST_KEY, rows.GLOBAL_LIST_KEY):
        yield from get_records(read_vscode_item(database, key), "allComposers")


def _read_table_headers(database: Database) -> Iterator[Record]:
    if "composerHeaders" in database.table_names:
        for row in database.fetch_rows("SELECT * FROM composerHeaders"):
            columns, header = omit_keys(row, {"value"}), get_dict(parse_embedded_json(row.get("value")))
            shadowed = {key: value for key, value in columns.items() if header.get(key, value) != value}
            yield columns | header | {"columns": shadowed}


def _read_opened_ids(database: Database) -> Iterator[str]:
    composer_list = read_vscode_item(database, rows.WORKSPACE_LIST_KEY)
    for key in ("selectedComposerIds", "lastFocusedComposerIds"):
        yield from (chat_id for chat_id in get_list(composer_list, key) if isinstance(chat_id, str))
    if "ItemTable" in database.table_names:
        for row in database.fetch_rows(
            f"SELECT value FROM ItemTable WHERE {KEY_RANGE_CONDITION}", *get_key_range(PANE_PREFIX)
        ):
            members = get_dict(parse_embedded_json(row["value"]))
            yield from (
                name.removeprefix(PANE_MEMBER_PREFIX) for name in members if name.startswith(PANE_MEMBER_PREFIX)
            )
