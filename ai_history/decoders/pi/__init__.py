"""Decoder for pi and Senpi, which write one JSONL file per session whose entries form a tree.

It also decodes the forks Prime Agent, StepCode and Kimchi. Other decoders extend its readers.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    find_paths,
    get_relative_path,
    get_str,
    read_sidecar_json,
)
from ai_history.decoders.pi.discovery import SHARED_VARIABLES, create_sources, find_flat_files

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = [*find_flat_files(context), *context.find_files("sessions/*/*.jsonl")]
    paths += (
        path for directory in _find_configured_directories(context) for path in find_paths(Path(directory), "*.jsonl")
    )
    if context.agent == "prime_agent":
        paths += context.find_files("session-artifacts/**/sub-*/*.jsonl")
    is_shared = context.agent == "pi" and any(name in context.home.environment for name in SHARED_VARIABLES)
    omp_session_ids = context.get_session_ids("omp") if is_shared else ()
    return (source for source in create_sources(context, paths) if source.session_id not in omp_session_ids)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.pi.files import read_entries
    from ai_history.decoders.pi.prime import PrimeReader
    from ai_history.decoders.pi.senpi import SenpiReader

    reader_class = PrimeReader if options.agent == "prime_agent" else SenpiReader
    yield reader_class(source).read(read_entries(source.path), options.leaf_id)


def _find_configured_directories(context: DiscoveryContext) -> list[str]:
    """Return the directories named by `sessionDir` in global or project settings; relative ones are per project."""
    home, directories = str(context.home.path), set()
    for root in context.roots:
        if not (settings := root / "settings.json").is_file():
            continue
        global_setting = context.read_cached(settings, _read_session_directory)
        known_directories = context.get_known_directories() if context.agent == "pi" else ()
        settings_directory = ".pi" if context.agent == "pi" and root.parent.name != ".senpi" else root.parent.name
        is_relative = global_setting and not global_setting.startswith("~") and not os.path.isabs(global_setting)
        for project in {home, *known_directories, *(context.home.project_directories if is_relative else ())}:
            project_settings = Path(project, settings_directory, "settings.json")
            if (
                directory := (
                    os.path.isfile(project_settings) and context.read_cached(project_settings, _read_session_directory)
                )
                or global_setting
            ):
                directories.add(
                    os.path.normpath(home + directory[1:] if directory[0] == "~" else os.path.join(project, directory))
                )
    return sorted(
        directory
        for directory in directories
        if os.path.isdir(directory) and (context.home.is_current_user or get_relative_path(directory, home))
    )


def _read_session_directory(path: Path) -> str:
    return get_str(read_sidecar_json(path), "sessionDir")
