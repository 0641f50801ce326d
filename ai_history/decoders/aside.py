"""Decoder for Aside: one file of pi-style messages per session, and a SQLite index of projects and parents.

The format is inferred from descriptions; the program is closed source and was not run.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    create_attachment,
    get_nested,
    get_records,
    get_str,
    open_database,
    parse_embedded_json,
    read_jsonl,
    split_content,
)
from ai_history.decoders.pi.fields import MESSAGE_FIELDS
from ai_history.decoders.pi.messages import MessageReader

VERSION = 2
RECORD_FIELDS = FieldTable(consumed="[role=compaction].summary", nested={"": MESSAGE_FIELDS})
INDEX_FIELDS = FieldTable(consumed="id parent_id title cwd", bookkeeping="updated_at")
PLACEHOLDER_TITLES = ("new chat", "new session", "new task", "untitled")
FORK_PROMPT_PREFIX = "<system_message>\nSTOP. READ THIS FIRST."


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    # Other files of an account are not read: they contain passwords and duplicates of these transcripts.
    rows_by_index: dict[Path, dict[str, Record]] = {}
    for path in context.find_files("u/*/sessions/*/messages.jsonl"):
        if (index_path := path.parent.parent.parent / "state.db") not in rows_by_index:
            rows_by_index[index_path] = {}
            with catch_errors(index_path, is_data_loss=False):
                rows_by_index[index_path] = context.read_cached(index_path, _read_index) if index_path.is_file() else {}
        session_id = path.parent.name.split("_", 1)[-1]
        row = rows_by_index[index_path].get(session_id, {})
        title = get_str(row, "title")
        metadata = {"title": "" if title.lower() in PLACEHOLDER_TITLES else title, "row": row}
        yield Source(session_id, path, get_str(row, "cwd"), get_str(row, "parent_id"), metadata=metadata)


def _read_index(path: Path) -> dict[str, Record]:
    with open_database(path) as database:
        rows = database.fetch_rows("SELECT * FROM sessions")
    return {
        get_str(row, "id"): {column: value for column, value in row.items() if not isinstance(value, bytes)}
        for row in rows
    }


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    reader = _AsideReader(source)
    for message in read_jsonl(source.path):
        reader.timestamp = message.get("timestamp")
        with reader.builder.guard_record(message, RECORD_FIELDS):
            reader.add_message(message)
    yield reader.builder


class _AsideReader(MessageReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        row = source.metadata["row"]
        self.builder.add_session_metadata(row, INDEX_FIELDS)
        self._pending_attachments: list[Record] = []  # stored before their prompt
        self._expects_routine_prompt = get_nested(parse_embedded_json(row.get("trigger")), "type") == "routine"

    def add_message(self, message: Record) -> None:
        match message.get("role"):
            case "system-message":
                self.add_injected_message("context", message)
            case "user-message-metadata":
                self._pending_attachments += get_records(message, "attachments")
                self.add_event("context", message)
            case "compaction":
                self.add_event("compaction", message, get_str(message, "summary"), "summary")
            case "steering":  # a queued prompt; a `user` record repeats it on delivery
                self.add_injected_message("context", message)
            case "turn-lifecycle":
                if message.get("event") not in ("started", "completed", "finished"):
                    self.add_event("notice", message, f"Turn: {message.get('event')}")
            case _:
                super().add_message(message)

    def add_user_message(self, message: Record) -> TurnDraft | None:
        attachments, self._pending_attachments = self._pending_attachments, []
        is_routine, self._expects_routine_prompt = self._expects_routine_prompt, False
        is_fork = split_content(message.get("content"))[0].startswith(FORK_PROMPT_PREFIX)
        if is_fork:
            self.builder.mark_inherited(self.builder.turns)
        if is_routine or is_fork:
            self.add_injected_message("task", message)
            return None
        if turn := super().add_user_message(message):
            self.builder.add_context_files(
                turn, [get_str(item, "name") for item in attachments if item.get("type") == "file"]
            )
            self.builder.add_attachments(
                turn,
                [create_attachment(item.get("name") or item.get("url"), item.get("mimeType")) for item in attachments],
            )
        return turn

    def describe_call(self, name: str, arguments: Any) -> tuple[ToolKind | None, str | None]:
        return None, get_str(arguments, "title") if name == "repl" else None
