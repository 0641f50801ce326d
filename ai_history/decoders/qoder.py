"""Decoder for Qoder: Claude Code's format, with a `<id>-session.json` sidecar file in some releases."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders import claude_code
from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Source,
    TranscriptBuilder,
    get_str,
    read_sidecar_json,
)
from ai_history.decoders.claude_code.discovery import find_sources

VERSION = claude_code.VERSION
SIDECAR_FIELDS = FieldTable(consumed="title fork_from parent_session_id")


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for source in find_sources(context, extra_globs=("projects/*.jsonl",)):  # the IDE has no project directories
        if source.layout or source.parent_id:
            yield source
            continue
        sidecar_path = _get_sidecar_path(source)
        cwd, parent_id = context.read_cached(sidecar_path, _read_directory_and_parent)
        related_files = (*source.related_files, sidecar_path)
        yield source._replace(cwd=source.cwd or cwd or None, parent_id=parent_id or None, related_files=related_files)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    sidecar = read_sidecar_json(_get_sidecar_path(source))
    for builder in claude_code.decode_source(source, options):
        if builder.session_id == source.session_id:
            builder.title = get_str(sidecar, "title") or builder.title
            builder.origin_id = get_str(sidecar, "fork_from") or builder.origin_id
            builder.add_session_metadata(sidecar, SIDECAR_FIELDS)
        yield builder


def _get_sidecar_path(source: Source) -> Path:
    return source.path.with_name(f"{source.session_id}-session.json")


def _read_directory_and_parent(sidecar_path: Path) -> list[str]:
    sidecar = read_sidecar_json(sidecar_path)
    is_fork = get_str(sidecar, "fork_from")
    return [get_str(sidecar, "working_dir"), "" if is_fork else get_str(sidecar, "parent_session_id")]
