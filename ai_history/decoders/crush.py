"""Decoder for Crush, which has one SQLite database per project and a central list of projects."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    DecodeOptions,
    DiscoveryContext,
    Event,
    FieldTable,
    Record,
    Row,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    catch_errors,
    compute_digest,
    compute_row_fingerprints,
    create_attachment,
    get_dict,
    get_nested,
    get_number,
    get_records,
    get_relative_path,
    get_str,
    is_inside_directory,
    normalize_path,
    omit_keys,
    open_database,
    parse_embedded_json,
    read_sidecar_json,
    report_skipped_path,
)

VERSION = 2
DATABASE_NAME = "crush.db"
TITLE_SESSION_PREFIX = "title-"  # a session that only generates another session's title
PLACEHOLDER_TITLES = ("New Session", "Untitled Session", "New Agent Session")
INJECTED_PREFIXES = (
    "The previous session was interrupted because it got too long, the initial user request",
    "<loaded_skill>",
    # The action that initialises a project
    *("`Please analyze this codebase and create a **CRUSH.md** file", "Analyze this codebase and create/update **"),
)
DUPLICATE_METADATA_KEYS = {"output", "content"}  # duplicate the result's text
EVENT_BY_FINISH_REASON: dict[str, Event] = {
    "canceled": "notice",
    "max_tokens": "notice",
    "permission_denied": "notice",
    "content_filter": "error",
    "error": "error",
}
MESSAGE_FIELDS = FieldTable(
    consumed="session_id parts",
    encoded="model provider id role created_at is_summary_message",
    bookkeeping="updated_at",
)
PART_FIELDS = FieldTable(
    consumed="""data.text data.thinking data.id data.name data.input data.tool_call_id data.content data.metadata
        data.Path data.MIMEType data.Data data.url data.data data.mime_type data.command data.output data.exit_code
        [type=finish].data.message [type=finish].data.details""",
    encoded="type data.is_error data.finished",
    duplicate="data.metadata.output data.metadata.content [type=finish].data.time",
    opaque="data.signature data.thought_signature data.responses_data.encrypted_content",
)
SESSION_FIELDS = FieldTable(
    consumed="id parent_session_id",
    encoded="summary_message_id",
    duplicate="title message_count",
    bookkeeping="updated_at",
)
# `files` and `read_files` repeat the edit and read calls.
UNREAD_FIELDS = FieldTable(duplicate="files read_files", bookkeeping="goose_db_version")


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    projects_by_directory = _find_data_directories(context)
    paths = [
        *context.find_files(DATABASE_NAME),
        *context.find_files(f".crush/{DATABASE_NAME}"),
        *(Path(directory, DATABASE_NAME) for directory in projects_by_directory),
    ]
    for path in {os.path.realpath(path): path for path in reversed(paths) if _is_database(path)}.values():
        cwd = _choose_project(path.parent, projects_by_directory.get(os.path.realpath(path.parent), set()))
        with catch_errors(path):
            for session_id, (parent_id, fingerprint, metadata) in context.read_cached(path, _list_sessions).items():
                yield Source(
                    session_id, path, cwd, parent_id, fingerprint=fingerprint, shares_path=True, metadata=metadata
                )


def _find_data_directories(context: DiscoveryContext) -> dict[str, set[str]]:
    """Map each registered data directory to the project directories that use it."""
    projects_by_directory: defaultdict[str, set[str]] = defaultdict(set)
    for path in context.find_files("projects.json"):
        for project, data_directory in context.read_cached(path, _read_projects):
            directory = os.path.join(project, data_directory)
            if not os.path.isabs(directory) or "\0" in directory:
                continue
            if context.home.is_current_user or is_inside_directory(directory, context.home.path):
                projects_by_directory[os.path.realpath(directory)].add(project)
    return projects_by_directory


def _read_projects(path: Path) -> list[list[str]]:
    entries = get_records(read_sidecar_json(path), "projects")
    return [
        [project, get_str(entry, "data_dir") or ".crush"] for entry in entries if (project := get_str(entry, "path"))
    ]


def _is_database(path: Path) -> bool:
    """Return whether `path` is a regular file. A symlink in a cloned repository could expose another project."""
    if os.path.islink(path):
        report_skipped_path(path, "the symlink was not followed; pass its target to --root to export it")
        return False
    return os.path.isfile(path)


def _choose_project(data_directory: Path, projects: set[str]) -> str | None:
    """Return the common ancestor among `projects`, or None if unrelated projects share `data_directory`."""
    if len(projects) == 1:
        return next(iter(projects))
    if data_directory.name == ".crush":
        projects = projects | {str(data_directory.parent)}
    directories = sorted(set(map(normalize_path, projects)), key=len)
    return (
        directories[0]
        if directories and all(get_relative_path(directory, directories[0]) for directory in directories[1:])
        else None
    )


def _list_sessions(path: Path) -> dict[str, list[Any]]:
    """Map session ids to [parent id, fingerprint, source metadata]."""
    with open_database(path) as database:
        message_fingerprints = compute_row_fingerprints(database, "messages", "updated_at", "finished_at")
        rows = database.fetch_rows("SELECT * FROM sessions") if "sessions" in database.table_names else []
    sessions = {
        session_id: row for row in rows if not (session_id := get_str(row, "id")).startswith(TITLE_SESSION_PREFIX)
    }
    costs = {session_id: get_number(row.get("cost")) for session_id, row in sessions.items()}
    for row in sessions.values():
        if (parent_id := get_str(row, "parent_session_id")) in costs:
            costs[parent_id] -= get_number(row.get("cost"))  # a parent's cost includes its children's
    listing = {}
    for session_id in sorted(
        session_id for session_id in message_fingerprints if not session_id.startswith(TITLE_SESSION_PREFIX)
    ):
        row = sessions.get(session_id, {})
        metadata = {key: get_str(row, key) for key in ("title", "summary_message_id")}
        fingerprint = compute_digest((message_fingerprints[session_id], row.get("updated_at")))
        listing[session_id] = [
            get_str(row, "parent_session_id"),
            fingerprint,
            metadata | {"cost": round(costs.get(session_id, 0), 9)},
        ]
    return listing


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    with open_database(source.path) as database:
        rows = database.fetch_rows("SELECT * FROM messages WHERE session_id = ? ORDER BY rowid", source.session_id)
        query = "SELECT * FROM sessions WHERE id = ?"
        sessions = database.fetch_rows(query, source.session_id) if "sessions" in database.table_names else []
    builder, metadata = TranscriptBuilder(source), source.metadata
    builder.add_session_metadata(get_dict(sessions, 0), SESSION_FIELDS)
    builder.title = None if metadata["title"] in PLACEHOLDER_TITLES else metadata["title"]
    for row in sorted(rows, key=lambda row: get_number(row.get("created_at"))):
        with builder.guard_record(row, MESSAGE_FIELDS):
            _read_row(builder, row)
    add_session_usage(builder, source.session_id, cost=metadata["cost"])
    yield builder


def _read_row(builder: TranscriptBuilder, row: Row) -> None:
    parts, timestamp, role = parse_embedded_json(row.get("parts")), row.get("created_at"), row.get("role")
    if not isinstance(parts, list):
        builder.add_unknown_record(
            CorruptRecord(str(row.get("parts")), f"message {row.get('id')}", "not a list of parts"), timestamp
        )
        return
    if role not in ("user", "assistant", "tool", "system"):
        builder.add_unknown_record(row, timestamp)
        return
    turn = _start_turn(builder, row, parts)
    for part in parts:
        with builder.guard_record(part, PART_FIELDS):
            _read_part(builder, turn, part, row)
    if turn and turn.event == "compaction":
        builder.convert_to_event(turn, "compaction", turn.text)


def _start_turn(builder: TranscriptBuilder, row: Row, parts: list[Any]) -> TurnDraft | None:
    timestamp, message_id = row.get("created_at"), row.get("id")
    if row["role"] == "assistant":
        builder.model, builder.provider = row.get("model"), row.get("provider")
        if row.get("is_summary_message") or message_id == builder.source.metadata["summary_message_id"]:
            return builder.add_event("compaction", "", timestamp, turn_id=message_id)
        return builder.add_response(timestamp, turn_id=message_id)
    texts = [get_str(part, "data", "text") for part in parts if get_nested(part, "type") == "text"]
    text = "\n".join(texts).lstrip("\n")  # `crush run` prepends stdin even if it is empty
    if text and (row["role"] != "user" or text.startswith(INJECTED_PREFIXES)):
        return builder.add_event("context", text, timestamp, turn_id=message_id)
    return builder.add_prompt(text, timestamp, turn_id=message_id) if row["role"] == "user" else None


def _read_part(builder: TranscriptBuilder, turn: TurnDraft | None, part: Record, row: Row) -> None:
    data, timestamp = part["data"], row.get("created_at")
    match part["type"]:
        case "text" if isinstance(data["text"], str):
            if turn and row["role"] == "assistant":
                builder.append_text(turn, data["text"])
        case "reasoning" if turn:
            builder.append_reasoning(turn, data["thinking"])
        case "tool_call" if turn:
            arguments = (
                parse_embedded_json(data.get("input")) if data.get("finished") is not False else data.get("input")
            )
            kind: ToolKind | None = "edit" if data.get("name") == "download" else None
            builder.add_tool_call(turn, data.get("id"), data.get("name"), arguments, kind=kind)
        case "tool_result":
            _add_result(builder, data)
        case "binary" if turn:
            name = get_str(data, "Path")
            builder.add_attachments(turn, [create_attachment(name, data.get("MIMEType"), data.get("Data"))])
            if name and not re.fullmatch(r"paste_\d+\.\w+", name):
                builder.add_context_files(turn, [name])
        case "image_url" if turn:
            builder.add_attachments(turn, [create_attachment(data=data["url"])])
        case "shell_command":
            text = f"!{data['command']}\n{get_str(data, 'output')}"
            builder.add_event("command", {"text": text, "exitCode": data.get("exit_code")}, timestamp)
        case "finish":
            if event := EVENT_BY_FINISH_REASON.get(reason := data.get("reason")):
                text = "\n".join(filter(None, (get_str(data, "message") or reason, get_str(data, "details"))))
                builder.add_event(event, text, timestamp)
        case _:
            builder.add_unknown_record(part, timestamp)


def _add_result(builder: TranscriptBuilder, data: Record) -> None:
    content, metadata = data.get("content"), parse_embedded_json(data.get("metadata")) or {}
    details = omit_keys(metadata, DUPLICATE_METADATA_KEYS) if isinstance(metadata, dict) else {"metadata": metadata}
    is_command = data.get("name") in ("bash", "job_output") and isinstance(content, str)
    if is_command and (match := re.search(r"(?m)^Exit code (\d+)\s*(?:<cwd>.*</cwd>)?\Z", str(content)[-5000:])):
        details["exitCode"] = int(match[1])
    turn = builder.add_tool_result(
        data.get("tool_call_id"),
        content,
        name=data.get("name"),
        is_error=data.get("is_error") or details.get("exitCode"),
        details=details,
        is_pruned=is_command and " lines truncated] ..." in str(content),
    )
    if data.get("data"):
        builder.add_attachments(turn, [create_attachment(None, data.get("mime_type"), data["data"])])
