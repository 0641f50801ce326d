"""Decoder for the OpenHands CLI and SDK, which write one file per event and a state file with the usage."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    Source,
    TranscriptBuilder,
    find_paths,
    get_dict,
    get_records,
    get_str,
    get_unique_id,
    link_copied_sessions,
    read_sidecar_json,
    report_unsupported_store,
)
from ai_history.decoders.openhands.event_files import list_event_files

VERSION = 2
STATE_FILE = "base_state.json"
UNDASHED_UUID = r"^([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{12})$"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    return link_copied_sessions(
        ((context.read_cached(source.path, _read_first_event_id), source) for source in _find_sources(context)),
        lambda source: list(context.read_cached(source.path, list_event_files)),
        lambda source: _get_creation_order(context, source),
    )


def _get_creation_order(context: DiscoveryContext, source: Source) -> tuple[bool, int]:
    """Return a sort key that puts an origin before its forks, which reset their usage and write new event files."""
    response_id, modified_at = context.read_cached(source.path, _read_first_response)
    return response_id not in context.read_cached(source.related_files[0], _read_billed_response_ids), modified_at


def _read_first_event_id(directory: Path) -> str:
    return get_unique_id(next(iter(list_event_files(directory)), None)) or ""


def _read_first_response(directory: Path) -> list[Any]:
    """Return [the id of the first model response, the modification time of the first event file]."""
    paths = [directory / name for name in list_event_files(directory).values()]
    response_ids = (get_str(read_sidecar_json(path), "llm_response_id") for path in paths)
    return [next(filter(None, response_ids), ""), paths[0].lstat().st_mtime_ns]


def _read_billed_response_ids(path: Path) -> list[str]:
    clients = get_dict(read_sidecar_json(path), "stats", "usage_to_metrics").values()
    return [get_str(usage, "response_id") for metrics in clients for usage in get_records(metrics, "token_usages")]


def _find_sources(context: DiscoveryContext) -> Iterator[Source]:
    for root in context.roots:
        root = root.parent if root.name in (STATE_FILE, "events") else root
        for pattern in ("events", "*/events", "conversations/*/events"):
            for events_directory in find_paths(root, pattern):
                yield from _find_conversations(context, events_directory.parent, None)
        if legacy_directories := find_paths(root, "sessions/*/events"):
            message = f"{len(legacy_directories)} session(s) of the earlier OpenHands web application were not exported"
            report_unsupported_store(root / "sessions", message)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.openhands.conversation import read_conversation

    yield read_conversation(source)


def _find_conversations(context: DiscoveryContext, directory: Path, parent: Source | None) -> Iterator[Source]:
    """Yield the conversation in `directory` and its descendants. Event files are never rewritten."""
    state_path, events_directory = directory / STATE_FILE, directory / "events"
    stored_id, cwd = context.read_cached(state_path, _read_identity)
    source = Source(
        stored_id or re.sub(UNDASHED_UUID, r"\1-\2-\3-\4-\5", directory.name),
        events_directory,
        cwd or (parent.cwd if parent else None),
        parent.session_id if parent else None,
        related_files=(state_path,),
    )
    yield source
    for child_events in find_paths(directory, "subagents/*/events"):
        if not child_events.parent.is_symlink():
            yield from _find_conversations(context, child_events.parent, source)


def _read_identity(path: Path) -> list[str]:
    state = read_sidecar_json(path)
    return [get_str(state, "id"), get_str(state, "workspace", "working_dir")]
