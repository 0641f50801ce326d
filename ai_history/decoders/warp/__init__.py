"""Decoder for the agent of the Warp terminal, which stores each task as a protobuf message in SQLite.

The format is derived from Warp's source code and protobuf schema; no real store was examined.
"""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    compute_digest,
    get_nested,
    get_str,
    open_database,
    parse_embedded_json,
    suppress_diagnostics,
)
from ai_history.decoders.warp.tasks import find_working_directory, read_tasks

VERSION = 1
TASK_VERSIONS_QUERY = """SELECT conversation_id, count(*), sum(length(task)), max(last_modified_at)
    FROM agent_tasks GROUP BY conversation_id"""


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for path in (*context.find_files("warp.sqlite"), *context.find_files("tui/warp.sqlite")):
        with catch_errors(path):
            conversations = context.read_incremental(path, _list_conversations)
            ids_by_token = {entry["token"]: session_id for session_id, entry in conversations.items() if entry["token"]}
            for session_id, entry in conversations.items():
                metadata = {"origin_id": ids_by_token.get(entry["origin_token"])}
                yield Source(
                    session_id,
                    path,
                    entry["cwd"],
                    entry["parent_id"],
                    metadata=metadata,
                    fingerprint=entry["fingerprint"],
                    shares_path=True,
                )


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.warp.conversation import read_conversation

    yield from read_conversation(source)


def _list_conversations(path: Path, previous_entries: Record | None) -> Record:
    """Return an entry for each conversation that has a task. Tasks are parsed only for a cwd that is not known."""
    entries = {}
    with open_database(path) as database:
        if "agent_tasks" not in database.table_names:
            return {}
        versions = {row["conversation_id"]: row for row in database.fetch_rows(TASK_VERSIONS_QUERY)}
        rows = {row["conversation_id"]: row for row in database.fetch_rows("SELECT * FROM agent_conversations")}
        for session_id, version in versions.items():
            row = rows.get(session_id, {})
            data, summary = (parse_embedded_json(row.get(column)) for column in ("conversation_data", "summary"))
            fingerprint = compute_digest((row, version))
            cwd = get_str(summary, "initial_working_directory") or get_str(previous_entries, session_id, "cwd")
            if not cwd and fingerprint != get_nested(previous_entries, session_id, "fingerprint"):
                with suppress_diagnostics():  # decoding reports them
                    cwd = find_working_directory(read_tasks(database, path, session_id))
            entries[str(session_id)] = {
                "fingerprint": fingerprint,
                "cwd": cwd,
                "parent_id": get_str(data, "parent_conversation_id"),
                "token": get_str(data, "server_conversation_token"),
                "origin_token": get_str(data, "forked_from_server_conversation_token"),
            }
    return entries
