"""Decoder for fx, which has one directory per session: `v2/<id>/log.jsonl`, or the earlier `<id>/events.jsonl`."""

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
    read_sidecar_json,
    report_unsupported_store,
)

VERSION = 1
LOG_LAYOUT = "v2"
USAGE_FILE = "usage-v2.json"


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    decoded_ids = set()
    for path in context.find_files("sessions/v2/*/log.jsonl"):
        with catch_errors(path):
            header, session_id = context.read_cached(path, _read_first_record), path.parent.name
            decoded_ids.add(session_id)
            usage_path = path.parent.parent.parent / session_id / USAGE_FILE
            yield Source(session_id, path, header["cwd"], header["parent"], (usage_path,), layout=LOG_LAYOUT)
    legacy_directories = set()
    for path in context.find_files("sessions/*/events.jsonl"):
        with catch_errors(path):
            if context.read_cached(path, _read_first_record)["kind"]:
                legacy_directories.add(path.parent)
            elif path.parent.name not in decoded_ids:  # otherwise fx has converted it
                decoded_ids.add(path.parent.name)
                yield _create_events_source(context, path)
    legacy_directories.update(path.parent for path in context.find_files("sessions/*/session.json"))
    if directories := sorted(directory for directory in legacy_directories if directory.name not in decoded_ids):
        message = f"{len(directories)} fx session(s) from before session schema 4 have no decoder"
        report_unsupported_store(directories[0].parent, message)


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    from ai_history.decoders.fx import sessions

    yield sessions.read_log(source) if source.layout == LOG_LAYOUT else sessions.read_events(source)


def _create_events_source(context: DiscoveryContext, path: Path) -> Source:
    header_path = path.with_name("session.json")
    parent_id = context.read_cached(path.parent / "subagent" / "owner.json", _read_parent_id)
    cwd = context.read_cached(header_path, _read_workspace)
    return Source(path.parent.name, path, cwd, parent_id, (path.with_name(USAGE_FILE), header_path))


def _read_first_record(path: Path) -> dict[str, str]:
    record = next(read_jsonl(path), None)
    parent_id = get_str(record, "parent") if get_str(record, "role") == "child" else ""
    return {"kind": get_str(record, "kind"), "cwd": get_str(record, "workspace"), "parent": parent_id}


def _read_parent_id(path: Path) -> str:
    return get_str(read_sidecar_json(path), "parent_id")


def _read_workspace(path: Path) -> str:
    return get_str(read_sidecar_json(path), "workspace_root")
