"""Decoder for Kodu, a fork of early Cline that stores task directories and, later, a database.

The format is derived from its source code, the database from descriptions; no real store was examined.

"""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_records,
    get_str,
    open_database,
    read_vscode_item,
)
from ai_history.decoders.cline.discovery import read_working_directory
from ai_history.decoders.kodu import database

VERSION = 2
DATABASE_LAYOUT = "database"
UI_LOG, API_LOG = "claude_messages.json", "api_conversation_history.json"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = dict.fromkeys(path for name in (UI_LOG, API_LOG) for path in context.find_files(f"tasks/*/{name}"))
    titles: dict[Path, dict[str, str]] = {}
    for task_directory in dict.fromkeys(path.parent for path in paths):
        state_path, cwd = task_directory.parent.parent.parent / "state.vscdb", None
        if state_path not in titles:
            titles[state_path] = {}
            with catch_errors(state_path, is_data_loss=False):
                titles[state_path] = context.read_cached(state_path, _read_titles) if state_path.is_file() else {}
        if task_directory / API_LOG in paths:
            with catch_errors(task_directory / API_LOG, is_data_loss=False):
                cwd = context.read_cached(task_directory / API_LOG, read_working_directory)
        yield Source(
            task_directory.name,
            task_directory / UI_LOG,
            cwd,
            metadata={"title": titles[state_path].get(task_directory.name)},
        )
    for path in context.find_files("db/Azad.db"):
        with catch_errors(path):
            for task_id, cwd, title, fingerprint in context.read_cached(path, database.list_tasks):
                yield Source(
                    task_id,
                    path,
                    cwd,
                    fingerprint=fingerprint,
                    shares_path=True,
                    metadata={"title": title},
                    layout=DATABASE_LAYOUT,
                )


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.kodu.ui_log import read_ui_log

    yield from read_ui_log(source) if source.layout != DATABASE_LAYOUT else [database.read_task(source)]


def _read_titles(path: Path) -> dict[str, str]:
    with open_database(path) as state:
        tasks = get_records(read_vscode_item(state, "kodu-ai.claude-dev-experimental"), "taskHistory")
    return {get_str(task, "id"): get_str(task, "name") for task in tasks}
