"""Decoder for Aider, which appends every run to one Markdown file per project."""

import os
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.aider.config import CONFIG_FILE, find_configured_logs, read_settings
from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder, find_paths

VERSION = 2
CHAT_HISTORY, INPUT_HISTORY = ".aider.chat.history.md", ".aider.input.history"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = [path for root in context.roots for path in ([root] if root.is_file() else _find_in_directory(root))]
    settings = {path: read_settings(context, path) for path in paths if path.name == CONFIG_FILE}
    logs = {path: _get_project(context, path) for path in paths if path not in settings}
    for config_path, history_paths in settings.items():
        for path, project in (
            find_configured_logs(context, config_path, history_paths["chat"]) if "chat" in history_paths else ()
        ):
            logs[path] = project or logs.get(path)
    environment_inputs = [Path(path) for path in context.home.resolve_location("$AIDER_INPUT_HISTORY_FILE")]
    for path, project in logs.items():
        directory = Path(project) if project else path.parent
        names = (
            settings.get(config_directory / CONFIG_FILE, {}).get("input")
            for config_directory in (directory, context.home.path)
        )
        input_paths = (directory / name for name in (INPUT_HISTORY, *names) if name)
        yield Source(str(path), path, project, related_files=(*input_paths, *environment_inputs))


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.aider.runs import read_runs

    return read_runs(source)


def _find_in_directory(directory: Path) -> list[Path]:
    return find_paths(directory, CHAT_HISTORY) + find_paths(directory, CONFIG_FILE)


def _get_project(context: DiscoveryContext, path: Path) -> str | None:
    """Return the project of the log at `path`, or None for a log at a fixed path that any project can write to."""
    configured_path = context.home.environment.get("AIDER_CHAT_HISTORY_FILE", "")
    if configured_path and not os.path.isabs(configured_path) and os.path.abspath(configured_path) == str(path):
        return os.getcwd()
    return str(path.parent) if path.name == CHAT_HISTORY else None
