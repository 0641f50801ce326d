"""Generated Cursor and OpenCode databases, in WAL mode and with the agents' own indexes."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from ai_history.common.timestamps import normalize_timestamp
from benchmarks.content import ContentGenerator
from benchmarks.homes import generate_steps

START_MS = 1_772_000_000_000
PROJECT_COUNT = 100
CURSOR_PATH = ".config/Cursor/User/globalStorage/state.vscdb"
OPENCODE_PATH = ".local/share/opencode/opencode.db"
CURSOR_TABLES = """
CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""
OPENCODE_TABLES = """
CREATE TABLE IF NOT EXISTS session (
    id TEXT PRIMARY KEY, parent_id, directory, title, revert, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id TEXT, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (
    id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_created, time_updated, data);
CREATE INDEX IF NOT EXISTS message_session ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS part_message ON part (message_id, id);
CREATE INDEX IF NOT EXISTS part_session ON part (session_id);
"""


@contextmanager
def _open_database(path: Path, tables: str) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA synchronous = OFF; {tables}")
        yield database
        database.executescript("PRAGMA journal_mode = WAL")


def _format_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def write_cursor(home: Path, session_numbers: range, totals: Counter[str], extra_prompt_count: int = 0) -> None:
    """Write about 1 MB per session, half of it model context. `extra_prompt_count` extends each session."""
    with _open_database(home / CURSOR_PATH, CURSOR_TABLES) as database:
        for number in session_numbers:
            content = ContentGenerator(("cursor", number))
            session_id, bubbles = content.generate_id(), []
            for step in generate_steps(content, content.generate_size(85, 0.6), totals):
                bubbles += [{"type": 1, "text": step.prompt}] * bool(step.prompt)
                bubbles += [{"type": 2, "text": step.prose, "thinking": {"text": step.reasoning}}] * bool(step.prose)
                call = {
                    "name": "run_terminal_cmd",
                    "tool": 15,
                    "toolCallId": content.generate_id(),
                    "status": "completed",
                }
                call |= {
                    "params": _format_json({"command": step.argument}),
                    "result": _format_json({"output": step.output}),
                }
                bubbles += [{"type": 2, "text": "", "toolFormerData": call}] * bool(step.tool)
            bubbles += [{"type": 1, "text": f"Go on ({count})."} for count in range(extra_prompt_count)]
            rows, headers, timestamp = [], [], START_MS + number * 3_600_000
            for bubble in bubbles:
                timestamp, bubble_id = timestamp + 5000, content.generate_id()
                unused_fields = {f"unusedField{index}": [] for index in range(60)}
                stored_json = _format_json(
                    {
                        "_v": 3,
                        "bubbleId": bubble_id,
                        "createdAt": normalize_timestamp(timestamp),
                        **bubble,
                        **unused_fields,
                    }
                )
                rows += [
                    (f"bubbleId:{session_id}:{bubble_id}", stored_json),
                    (f"agentKv:blob:{content.generate_id()}", stored_json),
                ]
                headers.append({"bubbleId": bubble_id, "type": bubble["type"]})
            workspace = {"uri": {"scheme": "file", "path": f"/work/project-{number % PROJECT_COUNT}"}}
            chat = {
                "composerId": session_id,
                "createdAt": START_MS,
                "lastUpdatedAt": timestamp,
                "workspaceIdentifier": workspace,
            }
            rows.append((f"composerData:{session_id}", _format_json(chat | {"fullConversationHeadersOnly": headers})))
            database.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)
            totals.update(sessions=1)


def write_opencode(home: Path, session_numbers: range, totals: Counter[str], extra_prompt_count: int = 0) -> None:
    """Write about 0.5 MB per session. `extra_prompt_count` extends each session."""
    with _open_database(home / OPENCODE_PATH, OPENCODE_TABLES) as database:
        for number in session_numbers:
            content = ContentGenerator(("opencode", number))
            session_id, start, messages = f"ses_{content.generate_id()}", START_MS + number * 3_600_000, []
            for step in generate_steps(content, content.generate_size(85, 0.6), totals):
                messages += [("user", [{"type": "text", "text": step.prompt}])] * bool(step.prompt)
                state = {"status": "completed", "input": {"command": step.argument}, "output": step.output}
                call = {"type": "tool", "tool": "bash", "callID": content.generate_id(), "state": state}
                parts = [{"type": "reasoning", "text": step.reasoning}, {"type": "text", "text": step.prose}]
                messages.append(("assistant", [{"type": "step-start"}, *parts, *[call] * bool(step.tool)]))
            messages += [
                ("user", [{"type": "text", "text": f"Go on ({count})."}]) for count in range(extra_prompt_count)
            ]
            for timestamp, (role, parts) in enumerate(messages, start):
                message_id = f"msg_{content.generate_id()}"
                data = {
                    "role": role,
                    "time": {"created": timestamp},
                    "modelID": "m-1",
                    "tokens": {"input": 9, "output": 300},
                }
                database.execute(
                    "REPLACE INTO message VALUES (?,?,?,?,?)",
                    (message_id, session_id, timestamp, timestamp, _format_json(data)),
                )
                rows = [
                    (f"prt_{message_id}_{index}", message_id, session_id, timestamp, timestamp, _format_json(part))
                    for index, part in enumerate(parts)
                ]
                database.executemany("REPLACE INTO part VALUES (?,?,?,?,?,?)", rows)
            row = (
                session_id,
                None,
                f"/work/project-{number % PROJECT_COUNT}",
                "A title",
                None,
                start,
                start + len(messages),
            )
            database.execute("REPLACE INTO session VALUES (?,?,?,?,?,?,?)", row)
            totals.update(sessions=1)
