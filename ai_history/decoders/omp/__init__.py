"""Decoder for oh-my-pi: pi's format with more entry types, child sessions, and sidecar files for media and output."""

import os
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import DecodeOptions, DiscoveryContext, Source, TranscriptBuilder, find_paths
from ai_history.decoders.pi.discovery import (
    SHARED_VARIABLES,
    TRANSCRIPT_PATTERN,
    create_sources,
    find_flat_files,
    get_root_sidecar_directory,
)
from ai_history.decoders.pi.files import read_header

VERSION = 2


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = [*find_flat_files(context), *context.find_files(f"sessions/*/**/{TRANSCRIPT_PATTERN}")]
    paths += context.find_files(f"archive/sessions/**/{TRANSCRIPT_PATTERN}")
    shared_paths = {
        os.path.realpath(path) for name in SHARED_VARIABLES for path in context.home.resolve_location(f"${name}")
    }
    shared_roots = [
        root for root in context.roots if os.path.realpath(root) in shared_paths and ".omp" not in root.parts
    ]
    blob_directories = [
        directory
        for location in context.get_store_locations(context.agent)
        for directory in context.home.resolve_location(f"{location}/blobs")
    ]
    logs_by_directory: dict[Path, tuple[Path, ...]] = {}
    for source in create_sources(context, paths):
        if any(map(source.path.is_relative_to, shared_roots)) and not _is_omp_session(context, source):
            continue
        if (directory := get_root_sidecar_directory(source.path)) not in logs_by_directory:
            logs_by_directory[directory] = tuple(find_paths(directory, "*.log"))
        yield source._replace(
            related_files=logs_by_directory[directory], metadata={**source.metadata, "blobs": blob_directories}
        )
        topic_directory = f"btw-history/sessions/{source.session_id}" if source.parent_id else "btw-history"
        for path in find_paths(directory, f"{topic_directory}/entry-*.json"):
            session_id = f"btw-{path.stem.removeprefix('entry-')}"
            yield Source(
                session_id,
                path,
                source.cwd,
                related_files=(path.with_suffix(".title"),),
                metadata={"origin": source.session_id},
            )


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.omp.gajae import GajaeReader
    from ai_history.decoders.omp.reader import OmpReader
    from ai_history.decoders.omp.side_questions import read_side_questions
    from ai_history.decoders.pi.files import read_entries

    if source.path.suffix == ".json":
        yield read_side_questions(source)
    else:
        reader_class = GajaeReader if options.agent == "gajae_code" else OmpReader
        yield reader_class(source).read(read_entries(source.path), options.leaf_id)


def _is_omp_session(context: DiscoveryContext, source: Source) -> bool:
    """Return whether oh-my-pi wrote `source`, which is in a directory shared with pi. pi exports the others."""
    header = context.read_cached(source.path, read_header)
    return bool(source.parent_id or (header and header["omp"]))
