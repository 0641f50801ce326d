"""Reader for side chats that have no rollout, from the Rust debug output in the log database."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_history.decoders.base import (
    Database,
    Record,
    Source,
    catch_errors,
    find_paths,
    get_str,
    open_database,
    parse_embedded_json,
    report_missing_data,
    suppress_diagnostics,
)
from ai_history.decoders.codex.indexes import read_thread_ids, select_latest_databases
from ai_history.decoders.codex.wrappers import split_prompt

if TYPE_CHECKING:
    from ai_history.decoders.base import TranscriptBuilder

INTERNAL_PROMPT_PREFIXES = (
    "Generate a concise, single-line task title",
    "You are a helpful assistant. You will be presented with a user prompt",
    "The following is the Codex agent history",
    "You are an expert at upholding safety",
    "## Memory Writing Agent",
    "# Overview\n\nGenerate 0 to 3",
)
# A skip scan of the thread index, since the log can hold millions of rows.
THREAD_IDS_QUERY = """
    WITH RECURSIVE threads(id) AS (
        SELECT min(thread_id) FROM logs
        UNION ALL SELECT (SELECT min(thread_id) FROM logs WHERE thread_id > threads.id) FROM threads WHERE id NOT NULL
    ) SELECT id FROM threads WHERE typeof(id) = 'text'"""
THREAD_ROWS_QUERY = """
    SELECT * FROM logs
    WHERE thread_id = ? AND target IN ('codex_core::session::handlers', 'codex_core::stream_events_utils')
    ORDER BY id"""
SUBMISSION_PATTERN = r"Submission\b[^\"]*(?:\"[^\"]*\"[^\"]*?)?\b(?:UserInput|UserTurn|TurnInput)"
RESPONSE_PATTERN = r'Output item item=Message \{ id: [^,]*, role: "assistant"'
# Every string is consumed whole, so a marker that was typed inside one is never taken for structure.
STRING_PATTERN = r'(?s)(Text \{ text: |LocalImage \{ path: )?"([^"\\]*+(?>(?:\\.[^"\\]*+)*))"'
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}


class LogEntry(NamedTuple):
    id: int
    timestamp: float | None
    spans: str
    message: str

    @property
    def is_prompt(self) -> bool:
        return bool(re.match(SUBMISSION_PATTERN, self.message))

    def extract_strings(self, field_prefix: str = "Text") -> list[str]:
        return [
            _unescape_string(text)
            for field, text in re.findall(STRING_PATTERN, self.message)
            if field.startswith(field_prefix)
        ]

    def search_spans(self, pattern: str) -> str | None:
        match = re.search(pattern, self.spans)
        return match[1] if match else None


def index_log(path: Path) -> dict[str, Record]:
    """Return metadata for each thread that has a logged prompt and is neither internal nor in the state database."""
    stored_ids: set[str] = set()
    for state_path in select_latest_databases(find_paths(path.parent, "state_*.sqlite")):
        with suppress_diagnostics(), catch_errors(state_path):  # discovery reports it
            stored_ids = read_thread_ids(state_path)
    chats: dict[str, Record] = {}
    with open_database(path) as database:
        thread_ids = (
            [row["id"] for row in database.fetch_rows(THREAD_IDS_QUERY)] if "logs" in database.table_names else []
        )
        for thread_id in (thread_id for thread_id in thread_ids if thread_id not in stored_ids):
            entries = list(_read_entries(database, thread_id))
            prompts = [entry.extract_strings() for entry in entries if entry.is_prompt]
            if any(prompts) and not "".join(prompts[0]).lstrip().startswith(INTERNAL_PROMPT_PREFIXES):
                cwd = next(filter(None, (entry.search_spans(r" cwd=(.+?)\}(?::|$)") for entry in entries)), None)
                chats[thread_id] = {"cwd": cwd, "version": f"{len(entries)}:{entries[-1].id}:{entries[-1].timestamp}"}
    return chats


def read_side_chat(source: Source) -> "TranscriptBuilder":
    from ai_history.decoders.base import TranscriptBuilder

    builder = TranscriptBuilder(source)
    with open_database(source.path) as database:
        entries = list(_read_entries(database, source.session_id))
    for entry in entries:
        builder.model = entry.search_spans(r" model=([^\s}]+)") or builder.model
        with builder.guard_record(entry.message):
            if entry.is_prompt:
                text, context, files = split_prompt("".join(entry.extract_strings()))
                builder.add_prompt(
                    text,
                    entry.timestamp,
                    context_files=files + entry.extract_strings("LocalImage"),
                    injected_context=context,
                )
            elif re.match(RESPONSE_PATTERN, entry.message):
                for text in entry.extract_strings():  # none when the reply is only announced
                    builder.append_text(builder.get_or_add_response(entry.timestamp), text)
            elif call := re.fullmatch(r"(?s)ToolCall: (\S+) (.*?)(?: thread_id=\S+)?", entry.message):
                builder.add_tool_call(
                    builder.get_or_add_response(entry.timestamp), None, call[1], parse_embedded_json(call[2])
                )
    if not any(turn.role == "assistant" and turn.text for turn in builder.turns):
        report_missing_data(source.path, "the responses of this side chat are missing: Codex did not log their text")
    return builder


def _read_entries(database: Database, thread_id: str) -> Iterator[LogEntry]:
    for row in database.fetch_rows(THREAD_ROWS_QUERY, thread_id):
        body = get_str(row, "feedback_log_body") or get_str(row, "message")
        spans, _, message = body.partition(": ") if re.match(r"\w+[{:]", body) else ("", "", body)
        match row:
            case {"ts": int(seconds), "ts_nanos": int(nanos)}:
                yield LogEntry(row["id"], seconds + nanos / 1e9, spans, message)
            case _:
                yield LogEntry(row["id"], row.get("ts"), spans, message)


def _unescape_string(text: str) -> str:
    return re.sub(
        r"\\(?:u\{(10[0-9a-f]{4}|[0-9a-f]{1,5})\}|(.))",
        lambda escape: chr(int(escape[1], 16)) if escape[1] else ESCAPES.get(escape[2], escape[2]),
        text,
    )
