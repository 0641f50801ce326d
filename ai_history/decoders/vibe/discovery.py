"""Discovery of Vibe sessions in both layouts, with their parents and origins."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    Source,
    catch_errors,
    get_str,
    read_jsonl,
    read_sidecar_json,
    report_unsupported_store,
)
from ai_history.decoders.vibe.snapshot import read_generation

UNIFIED_LAYOUT = "unified"
META_FILE_NAME = "meta.json"
DIRECTORY_SUFFIX = r"_(\d{8}_\d{6})_([0-9a-f]{8})$"


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("logs/session/unified/*/CURRENT"):
        with catch_errors(path):
            yield _create_unified_source(context, path)
    patterns = ("logs/session/*/messages.jsonl", "logs/session/*/agents/*/messages.jsonl")
    yield from _create_log_sources(context, [path for pattern in patterns for path in context.find_files(pattern)])
    if paths := context.find_files("logs/session/session_*.json"):
        report_unsupported_store(paths[0].parent, f"{len(paths)} single-file Vibe session(s) have no decoder")


def _create_unified_source(context: DiscoveryContext, path: Path) -> Source:
    header, meta_path = context.read_cached(path, _read_unified_header), path.with_name(META_FILE_NAME)
    return Source(
        path.parent.name,
        path,
        context.read_cached(meta_path, _read_meta)["cwd"] or header["cwd"],
        header["parent"],
        related_files=(meta_path, path.parent / "journal" / header["journal"]),
        metadata={"origin": header["origin"]},
        layout=UNIFIED_LAYOUT,
    )


def _read_unified_header(path: Path) -> dict[str, str]:
    generation = read_generation(path)
    state = read_sidecar_json(generation.directory / "runtime-state.json")
    linked_id = get_str(state, "identity", "parent_session_id")
    is_child = get_str(state, "identity", "kind") == "subagent"
    return {
        "cwd": get_str(state, "session_metadata", "cwd"),
        "parent": linked_id if is_child else "",
        "origin": get_str(state, "import_provenance", "source", "session_id") or ("" if is_child else linked_id),
        "journal": generation.journal_name,
    }


def _create_log_sources(context: DiscoveryContext, paths: list[Path]) -> Iterator[Source]:
    metas = {path: context.read_cached(path.with_name(META_FILE_NAME), _read_meta) for path in paths}
    id_by_directory = {path.parent: meta["id"] or path.parent.name for path, meta in metas.items()}
    directory_by_id = {session_id: directory for directory, session_id in id_by_directory.items()}
    id_by_first_message: dict[str, str] = {}
    for path in sorted(metas, key=lambda path: (_parse_directory_name(path)[0], metas[path]["started"], path)):
        with catch_errors(path):
            meta, session_id = metas[path], id_by_directory[path.parent]
            is_child = path.parent.parent.name == "agents"
            parent_id = id_by_directory.get(path.parent.parent.parent, meta["parent"]) if is_child else None
            # A headless resume copies every message into a new session, and stores no link to the earlier one.
            first_message_id = context.read_cached(path, _read_first_message_id) or session_id
            origin_id = "" if is_child else meta["parent"] or id_by_first_message.get(first_message_id, "")
            id_by_first_message[first_message_id] = session_id
            origin_directory = directory_by_id.get(origin_id) if origin_id != session_id else None
            origin_logs = [origin_directory / path.name] if origin_directory else []
            yield Source(
                session_id,
                path,
                meta["cwd"],
                parent_id,
                related_files=(path.with_name(META_FILE_NAME), *origin_logs),
                metadata={"origin": origin_id},
                former_id_prefix=None if meta["id"] else _parse_directory_name(path)[1],
            )


def _parse_directory_name(log_path: Path) -> tuple[str, str | None]:
    """Return the start time and the id prefix in the name of the session's directory, which outlives `meta.json`."""
    match = re.search(DIRECTORY_SUFFIX, log_path.parent.name)
    return (match[1], match[2]) if match else ("", None)


def _read_meta(path: Path) -> dict[str, str]:
    meta = read_sidecar_json(path)
    return {
        "id": get_str(meta, "session_id"),
        "cwd": get_str(meta, "environment", "working_directory"),
        "parent": get_str(meta, "parent_session_id"),
        "started": get_str(meta, "start_time"),
    }


def _read_first_message_id(path: Path) -> str:
    return get_str(list(islice(read_jsonl(path), 1)), 0, "message_id")
