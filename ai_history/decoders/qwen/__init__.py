"""Decoder for Qwen Code: a parent-linked JSONL log of Gemini message parts. Early releases use Gemini CLI's layout."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders import gemini
from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_str,
    is_windows_path,
    read_jsonl,
    read_lines,
    report_unsupported_store,
)
from ai_history.decoders.gemini.directories import hash_path
from ai_history.decoders.gemini.discovery import find_sources
from ai_history.decoders.gemini.settings import get_setting

VERSION = 2
LOG_LAYOUT = "log"
MANAGED_DATABASE = "managed-local/database/managed.mv.db"
OUTPUT_FILE_NAME = rb"[\\/]([\w.-]+\.(?:output|txt))"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    context.roots = list(dict.fromkeys((*context.roots, *_find_runtime_directories(context))))
    for database in context.find_files(MANAGED_DATABASE):
        report_unsupported_store(
            database, "the sessions of `qwen serve --managed` are in an H2 database and were not exported"
        )
    sources = list(_find_logs(context))
    yield from find_sources(context, {source.session_id: source.cwd for source in sources})
    yield from _attach_output_files(context, sources)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.qwen.conversation import read_log

    yield from [read_log(source)] if source.layout == LOG_LAYOUT else gemini.decode_source(source, options)


def _find_runtime_directories(context: DiscoveryContext) -> Iterator[Path]:
    """Yield the directories that `runtimeOutputDir` names. A relative path is resolved against each project."""
    for root in context.roots:
        directory = get_setting(context, root, "runtimeOutputDir") or ""
        if directory.startswith(("~/", "~\\")):
            yield context.home.path / directory[2:].replace("\\", "/")
        elif directory and context.home.is_current_user:
            projects = [""] if os.path.isabs(directory) else context.get_known_directories()
            yield from filter(os.path.isdir, (Path(project, directory) for project in projects))


def _attach_output_files(context: DiscoveryContext, sources: list[Source]) -> Iterator[Source]:
    """Add the external output files that each log names to its source; a project's sessions share one directory."""
    output_files = {(path.parent.name, path.name): path for path in context.find_files("tmp/*/*.output")}
    output_files |= {(path.parents[1].name, path.name): path for path in context.find_files("tmp/*/tool-results/*.txt")}
    project_hashes = {project_hash for project_hash, _ in output_files}
    for source in sources:
        cwd = source.cwd or ""
        project_hash = hash_path(cwd.lower() if is_windows_path(cwd) else cwd)
        names: list[str] = []
        if project_hash in project_hashes:
            with catch_errors(source.path, is_data_loss=False):
                names = context.read_cached(source.path, _read_output_file_names)
        yield source._replace(
            related_files=(
                *source.related_files,
                *filter(None, (output_files.get((project_hash, name)) for name in names)),
            )
        )


def _read_output_file_names(path: Path) -> list[str]:
    lines = (line for line in read_lines(path) if b".output" in line or b"tool-results" in line)
    return sorted({name.decode() for line in lines for name in re.findall(OUTPUT_FILE_NAME, line)})


def _find_logs(context: DiscoveryContext) -> Iterator[Source]:
    for pattern in ("subagents/*/agent-*.jsonl", "chats/archive/*.jsonl", "chats/*.jsonl"):
        for path in context.find_files(f"projects/*/{pattern}"):
            is_child = path.name.startswith("agent-")
            if not (is_child or _is_session_id(path.stem) or path in context.roots):
                continue
            with catch_errors(path):
                stored_id, cwd = context.read_cached(path, _read_header)
                if is_child:  # a child's id is unique only within the parent
                    parent_id = stored_id or path.parent.name
                    session_id = f"{parent_id}-{path.stem.removeprefix('agent-')}"
                    yield Source(session_id, path, cwd, parent_id, (path.with_suffix(".meta.json"),), layout=LOG_LAYOUT)
                else:
                    session_id = path.stem if _is_session_id(path.stem) else stored_id or path.stem
                    yield Source(
                        session_id, path, cwd, related_files=(path.with_suffix(".title.json"),), layout=LOG_LAYOUT
                    )


def _is_session_id(name: str) -> bool:
    return 32 <= len(name) <= 36 and not name.lower().strip("0123456789abcdef-")


def _read_header(path: Path) -> list[str]:
    header = next((record for record in read_jsonl(path) if get_str(record, "cwd")), None)
    return [get_str(header, "sessionId"), get_str(header, "cwd")]
