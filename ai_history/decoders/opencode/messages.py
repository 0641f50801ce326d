"""Loading of one session's messages, in order, from a file tree or from the V1 and V2 tables."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import (
    CorruptRecord,
    Database,
    Record,
    Row,
    describe_error,
    get_dict,
    get_nested,
    get_number,
    get_records,
    get_str,
    omit_keys,
    parse_record,
    read_bytes,
    read_sidecar_json,
)
from ai_history.decoders.opencode.discovery import SESSION_TABLES
from ai_history.decoders.opencode.fields import ROW_COLUMNS
from ai_history.decoders.opencode.tree import locate_session_tree

QUEUED = "queued"
ASSISTANT_PART_TYPES = ("step-start", "step-finish", "reasoning", "tool", "patch", "retry")


class Message(NamedTuple):
    id: str
    created: float
    data: Record
    parts: list[tuple[str, Record]]
    """(part id, part) pairs; V1 only."""
    type: str | None = None
    """Only in V2."""
    is_active: bool = True


class Generation(NamedTuple):
    session: Row
    messages: list[Message]


def load_tree(path: Path) -> Generation:
    tree, session_data = locate_session_tree(path), read_sidecar_json(path)
    messages = []
    for file in tree.list_message_files():
        message_id, data = _read_file(file)
        parts = list(map(_read_file, tree.list_part_files(file))) or [("", part) for part in get_records(data, "parts")]
        messages.append(Message(message_id, _get_creation_time(data), data, parts))
    session = {**get_dict(session_data), "time_created": get_nested(session_data, "time", "created")}
    return Generation(session, _sort_by_time(messages))


def load_database(database: Database, session_id: str) -> tuple[Generation, Generation]:
    v1_row, v2_row = (next(iter(select_rows(database, table, "id", session_id)), {}) for table in SESSION_TABLES)
    v1 = _load_v1_messages(database, session_id)
    # Previews of 2.x wrote V2 messages beside a `session` row.
    v2 = _load_v2_messages(database, session_id) if v2_row or not v1 else []
    return Generation(v1_row, v1), Generation(v2_row or v1_row, v2)


def select_rows(database: Database, table: str, column: str, value: object) -> list[Row]:
    return (
        database.fetch_rows(f"SELECT * FROM {table} WHERE {column} = ?", value) if table in database.table_names else []
    )


def _load_v1_messages(database: Database, session_id: str) -> list[Message]:
    parts: defaultdict[str, list[tuple[str, Record]]] = defaultdict(list)
    for row in sorted(select_rows(database, "part", "session_id", session_id), key=lambda row: get_str(row, "id")):
        parts[get_str(row, "message_id")].append((get_str(row, "id"), _parse_row_data(row)))
    rows = select_rows(database, "message", "session_id", session_id)
    messages = [_create_message(row, parts.pop(get_str(row, "id"), [])) for row in rows]
    messages += (Message(message_id, 0, {}, orphans) for message_id, orphans in parts.items())
    messages = _sort_by_time(messages)
    for index, message in enumerate(messages):
        if message.id in parts:
            message.data.update(_infer_message_fields(message, messages[index - 1] if index else None))
    return messages


def _infer_message_fields(message: Message, previous: Message | None) -> Record:
    """Return the fields of a `message` whose row is deleted, from its parts. Every response has a step part."""
    if not any(part.get("type") in ASSISTANT_PART_TYPES for _, part in message.parts):
        return {"role": "user"}
    if previous and any(part.get("type") == "compaction" for _, part in previous.parts):
        return {"role": "assistant", "summary": True, "parentID": previous.id}
    return {"role": "assistant"}


def _load_v2_messages(database: Database, session_id: str) -> list[Message]:
    content: defaultdict[str, list[Record]] = defaultdict(list)
    for row in _sort_rows(select_rows(database, "session_part", "session_id", session_id), "ordinal"):
        content[get_str(row, "message_id")].append(_parse_row_data(row))
    messages = []
    for row in _sort_rows(select_rows(database, "session_message", "session_id", session_id), "seq"):
        messages.append(message := _create_message(row, [], get_str(row, "type")))
        if message.id in content:
            message.data["content"] = content[message.id]
        _resolve_media(database, message.data)
    for row in _sort_rows(select_rows(database, "session_inbox", "session_id", session_id), "enqueued_seq"):
        messages.append(_create_message({**row, "data": row.get("payload")}, [], QUEUED))
    return messages


def _resolve_media(database: Database, data: Record) -> None:
    output_files = (file for item in get_records(data, "content") for file in get_records(item, "state", "content"))
    for file in (*get_records(data, "files"), *output_files):
        if (uri := get_str(file, "uri")).startswith("media:"):
            file["data"] = get_nested(select_rows(database, "blob", "hash", uri.removeprefix("media:")), 0, "data")


def _create_message(row: Row, parts: list[tuple[str, Record]], type: str | None = None) -> Message:
    data = _parse_row_data(row)
    return Message(
        get_str(row, "id"), _get_creation_time(data) or get_number(row.get("time_created")), data, parts, type
    )


def _parse_row_data(row: Row) -> Record:
    """Return the record in `row`, with any columns that a later release or a fork added under `columns`."""
    record = parse_record(row.get("data"), f"row {row.get('id') or row.get('message_id')}")
    if not row.keys() <= ROW_COLUMNS and not isinstance(record, CorruptRecord):
        return {**record, "columns": omit_keys(row, ROW_COLUMNS)}
    return record


def _read_file(file: str) -> tuple[str, Record]:
    path = Path(file)
    try:
        return path.stem, parse_record(read_bytes(path), path.name)
    except (OSError, ValueError) as error:
        return path.stem, CorruptRecord("", path.name, describe_error(error))


def _get_creation_time(data: Record) -> float:
    return get_number(get_nested(data, "time", "created"))


def _sort_rows(rows: list[Row], column: str) -> list[Row]:
    return sorted(rows, key=lambda row: get_number(row.get(column)))


def _sort_by_time(messages: list[Message]) -> list[Message]:
    """Sort `messages` by creation time. The timestamp in ids overflows, so ids order only ties and undated messages."""
    keyed_messages, created = [], 0.0
    for message in sorted(messages, key=lambda message: message.id):
        created = message.created or created
        keyed_messages.append((created, message))
    return [message for _, message in sorted(keyed_messages, key=lambda pair: pair[0])]
