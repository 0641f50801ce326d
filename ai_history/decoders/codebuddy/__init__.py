"""Decoder for CodeBuddy Code and WorkBuddy: one JSONL file of OpenAI Responses items per session.

CodeBuddy IDE 4.x has one JSON file per message instead.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_str,
    read_jsonl,
)
from ai_history.decoders.codebuddy import ide

VERSION = 1


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = [*context.find_files("projects/*/*.jsonl"), *context.find_files("projects/*/*/subagents/*.jsonl")]
    output_files: defaultdict[str, list[Path]] = defaultdict(list)
    for path in context.find_files("projects/*/*/tool-results/*"):
        output_files[path.parts[-3]].append(path)
    for path in paths:
        with catch_errors(path):
            parent_id = path.parts[-3] if path.parent.name == "subagents" else None
            cwd = context.read_cached(path, _read_working_directory)
            yield Source(path.stem, path, cwd, parent_id, tuple(output_files.get(parent_id or path.stem, ())))
    yield from ide.find_sources(context, migrated_ids={path.stem for path in paths})


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.codebuddy.transcript import decode_transcript

    yield ide.decode_conversation(source) if source.layout == ide.LAYOUT else decode_transcript(source)


def _read_working_directory(path: Path) -> str | None:
    return next(filter(None, (get_str(record, "cwd") for record in read_jsonl(path))), None)
