"""Decoding of `Azad.db`, whose schema is partly known. Blocks other than text become `unknown` events."""

from pathlib import Path

from ai_history.decoders.base import (
    FieldTable,
    Row,
    Source,
    TranscriptBuilder,
    format_compact_json,
    get_dict,
    get_records,
    get_str,
    normalize_timestamp,
    open_database,
    parse_embedded_json,
)

TASK_FIELDS = FieldTable(consumed="id name dir_absolute_path")
TEXT_BLOCK_FIELDS = FieldTable(consumed="content.text", encoded="content.type")
MESSAGE_FIELDS = FieldTable(consumed="task_id content model_id started_at", encoded="role")


def list_tasks(path: Path) -> list[list[str]]:
    """Return [id, cwd, title, fingerprint] of each task that has messages."""
    with open_database(path) as database:
        tasks = database.fetch_rows("SELECT * FROM tasks")
        count_rows = database.fetch_rows("SELECT task_id, count(*) AS count FROM messages GROUP BY task_id")
    message_counts = {row["task_id"]: row["count"] for row in count_rows}
    return [
        [
            str(task["id"]),
            get_str(task, "dir_absolute_path"),
            get_str(task, "name"),
            format_compact_json([task, message_count]),
        ]
        for task in tasks
        if (message_count := message_counts.get(task["id"]))
    ]


def read_task(source: Source) -> TranscriptBuilder:
    with open_database(source.path) as database:
        rows = database.fetch_rows("SELECT * FROM messages WHERE task_id = ?", source.session_id)
        tasks = database.fetch_rows("SELECT * FROM tasks WHERE id = ?", source.session_id)
    builder = TranscriptBuilder(source)
    builder.add_session_metadata(get_dict(tasks, 0), TASK_FIELDS)
    builder.title = source.metadata["title"]
    for row in sorted(rows, key=lambda row: normalize_timestamp(row.get("started_at"))):
        with builder.guard_record(row, MESSAGE_FIELDS):
            _add_message(builder, row)
    return builder


def _add_message(builder: TranscriptBuilder, row: Row) -> None:
    content, timestamp = row["content"], row.get("started_at")
    blocks = get_records(parse_embedded_json(content))
    if not blocks or not all("type" in block or "text" in block for block in blocks):
        blocks = [{"text": content}]
    text_blocks = [
        block for block in blocks if block.get("type", "text") == "text" and isinstance(block.get("text"), str)
    ]
    text = "\n".join(block["text"] for block in text_blocks)
    match row["role"]:
        case "user":
            turn = builder.add_prompt(text, timestamp)
        case "assistant":
            builder.append_text(turn := builder.add_response(timestamp, model=row.get("model_id")), text)
        case _:
            turn = builder.add_event("context", text, timestamp)
    builder.set_usage(
        turn,
        input=row.get("tokens_in"),
        output=row.get("tokens_out"),
        cache_read=row.get("cache_reads"),
        cache_write=row.get("cache_writes"),
        cost=row.get("cost"),
    )
    for block in blocks:
        if block in text_blocks:
            builder.add_metadata(turn, {"content": [block]}, TEXT_BLOCK_FIELDS)
        else:
            builder.add_unknown_record(block, timestamp)
