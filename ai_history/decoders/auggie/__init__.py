"""Decoder for Auggie, Augment's CLI. Release 0.x stores one JSON document per session; 1.x uses pi's format.

Both formats are inferred from the program's bundle; the program was not run.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_list,
    get_str,
    read_json,
)
from ai_history.decoders.pi.discovery import create_sources

VERSION = 1
DOCUMENT_LAYOUT = "document"
BACKUP_SUFFIX = r"-backup\d*\Z"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    yield from create_sources(context, context.find_files("sessions-v2/*/*.jsonl"))
    paths = context.find_files("sessions/*.json")
    existing_paths = set(paths)
    for path in paths:
        original_path = path.with_name(f"{re.sub(BACKUP_SUFFIX, '', path.stem)}.json")
        if original_path == path or original_path not in existing_paths:
            with catch_errors(path):
                if header := context.read_cached(path, _read_header):
                    yield Source(header["id"] or original_path.stem, path, header["cwd"], layout=DOCUMENT_LAYOUT)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    if source.layout == DOCUMENT_LAYOUT:
        from ai_history.decoders.auggie.exchanges import read_document

        yield from read_document(source)
    else:
        from ai_history.decoders.auggie.entries import AuggieReader
        from ai_history.decoders.pi.files import read_entries

        yield AuggieReader(source).read(read_entries(source.path), options.leaf_id)


def _read_header(path: Path) -> dict[str, str] | None:
    """Return the id and working directory of a session document, or None for any other JSON file."""
    document = read_json(path)
    if not isinstance(document, dict) or document.keys().isdisjoint(("sessionId", "chatHistory")):
        return None
    directories = (
        get_str(node, "ide_state_node", "workspace_folders", 0, key)
        for item in get_list(document, "chatHistory")
        for node in get_list(item, "exchange", "request_nodes")
        for key in ("repository_root", "folder_root")
    )
    return {"id": get_str(document, "sessionId"), "cwd": next(filter(None, directories), "")}
