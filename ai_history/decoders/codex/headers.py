"""Thread metadata from a rollout's file name and first records."""

import re
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ai_history.decoders.base import Record, get_dict, get_nested, get_records, get_str, read_json, read_jsonl

MAX_HEADER_RECORDS = 20  # searched for a working directory when the first record has none
SUBAGENT_TITLES = {"review": "Review", "guardian": "Guardian review"}


def read_header(path: Path) -> Record:
    stem = path.name.partition(".json")[0]
    name_match = re.fullmatch(r"rollout-[\d-]{10}(?:T[\d-]{8})?-([^_]+)(?:_(.+))?", stem)
    records = iter(read_document_records(path)) if path.suffix == ".json" else read_jsonl(path)
    first_records = list(islice(records, 2))
    session_meta, cwd = _read_metadata_and_cwd(chain(first_records, records))
    thread_id = get_str(session_meta, "id")
    if name_match and thread_id in ("", name_match[2]):  # some desktop releases store a segment's id there
        thread_id = name_match[1]
    source = get_dict(session_meta, "source")
    spawn = get_dict(source, "subagent", "thread_spawn")
    subagent_type = get_str(source, "subagent") or get_str(source, "subagent", "other")
    is_delegated = "subagent" in source or "internal" in source
    nickname, task = get_str(spawn, "agent_nickname"), get_str(spawn, "agent_path").rpartition("/")[2]
    parent = get_str(spawn, "parent_thread_id") or get_str(session_meta, "parent_thread_id")
    end_ordinal = get_nested(session_meta, "history_base", "end_ordinal_exclusive")
    return {
        "id": thread_id or stem,
        "segment": name_match and name_match[2],
        "hasSwappedIds": bool(name_match) and get_str(session_meta, "id") not in ("", thread_id),
        "cwd": cwd,
        "remote": get_str(session_meta, "git", "repository_url"),
        "delegated": is_delegated,
        "parent": parent if is_delegated else None,
        "label": ": ".join(filter(None, (nickname, task or get_str(spawn, "agent_role"))))
        or SUBAGENT_TITLES.get(subagent_type, subagent_type),
        "origin": find_origin_id(session_meta, first_records[1:]),
        "side": get_str(session_meta, "thread_source").endswith("side_chat"),
        "base": get_str(session_meta, "history_base", "thread_id"),
        "baseEnd": end_ordinal if isinstance(end_ordinal, int) else sys.maxsize,
    }


def find_origin_id(session_meta: Record, following_records: list[Record]) -> str:
    """Return the id of the forked thread. Without `forked_from_id`, the second record is a copy of its metadata."""
    match following_records:
        case _ if origin_id := get_str(session_meta, "forked_from_id"):
            return origin_id
        case [{"type": "session_meta", "payload": {"id": str(origin_id)}}] if origin_id != session_meta.get("id"):
            return origin_id
    return ""


def read_document_records(path: Path) -> list[Record]:
    """Read the TypeScript CLI's JSON document at `path` as records of the next layout."""
    document = read_json(path)
    if not isinstance(get_nested(document, "items"), list):
        raise ValueError("invalid Codex rollout: `items` is not a list")
    return [{"id": None, "instructions": None, **get_dict(document, "session")}, *get_records(document, "items")]


def _read_metadata_and_cwd(records: Iterator[Record]) -> tuple[Record, str]:
    session_meta: Record = {}
    for index, record in enumerate(islice(records, MAX_HEADER_RECORDS)):
        if index == 0:  # a later `session_meta` is a copy of another thread's
            session_meta = get_dict(record, "payload") if record.get("type") == "session_meta" else record
            session_meta = {} if session_meta is record and "type" in record else session_meta
        if record.get("type") in ("session_meta", "turn_context") and (cwd := get_str(record, "payload", "cwd")):
            return session_meta, cwd
        text = get_str(record, "content", 0, "text")
        if text.startswith("<environment_context>") and (
            match := re.search("<cwd>(.+)</cwd>|Current working directory: (.+)", text)
        ):
            return session_meta, match[1] or match[2]
    return session_meta, ""
