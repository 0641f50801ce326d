"""Reconstruction of a unified session's entries from its current generation and its journal."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ai_history.decoders.base import (
    Record,
    catch_errors,
    get_base_name,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    parse_line,
    read_json,
    read_lines,
    read_sidecar_json,
    report_missing_data,
    split_content,
)

SUMMARY = r"(?s)<compaction_summary>\n?(.*?)\n?</compaction_summary>"


class Generation(NamedTuple):
    directory: Path
    manifest: Record

    @property
    def journal_name(self) -> str:
        return get_base_name(get_str(self.manifest, "recovery_journal_segment", "path"))


class Snapshot(NamedTuple):
    session: Record
    entries: list[Any]
    summary_by_entry_id: dict[str, str]
    journal: list[Record]


def read_generation(pointer_path: Path) -> Generation:
    """Return the generation that the `CURRENT` file at `pointer_path` names."""
    name = get_str(read_json(pointer_path), "generation")
    if not name.isalnum():
        raise ValueError(f"invalid generation name {name!r}")
    directory = pointer_path.parent / "generations" / name
    return Generation(directory, get_dict(read_json(directory / "manifest.json")))


def read_snapshot(pointer_path: Path) -> Snapshot:
    generation = read_generation(pointer_path)
    state = get_dict(read_sidecar_json(generation.directory / "projection-state.json"), "snapshot")
    entries = _read_chunks(generation, "projection_state") or get_list(state, "history", "entries")
    summaries = _read_summaries(generation, entries)
    entry_by_id = _index_entries(entries)
    journal = list(_read_journal(pointer_path.parent / "journal" / generation.journal_name))
    for operation in _iter_operations(journal):
        match operation:
            case {"op": "append_entry" | "replace_entry", "entry": entry}:
                replaced_id, entry_id = get_str(operation, "id"), get_str(entry, "id")
                if replaced_id in entry_by_id and replaced_id != entry_id:
                    entries = [entry if key == replaced_id else other for key, other in entry_by_id.items()]
                    entry_by_id = _index_entries(entries)
                else:
                    entry_by_id[entry_id or object()] = entry
            case {"op": "remove_entry", "id": str(entry_id)}:
                entry_by_id.pop(entry_id, None)
            case {"op": "set_history_entries", "entries": list(entries)}:
                entry_by_id = _index_entries(entries)
            case {"op": "set_envelope", "state": dict(new_state)}:
                state = new_state
            case _:
                entry_by_id[object()] = operation  # exported as an unknown record
    return Snapshot(get_dict(state, "session"), list(entry_by_id.values()), summaries, journal)


def _index_entries(entries: list[Any]) -> dict[object, Any]:
    return {get_str(entry, "id") or object(): entry for entry in entries}


def _read_chunks(generation: Generation, section: str) -> list[Any]:
    items = []
    for digest in get_list(generation.manifest, section, "chunks"):
        path = generation.directory.parent.parent / "chunks" / f"{get_base_name(get_str(digest))}.json"
        if not path.exists():
            report_missing_data(path, "a chunk that the session's manifest lists is missing")
        items += get_list(read_sidecar_json(path))
    return items


def _read_summaries(generation: Generation, entries: list[Any]) -> dict[str, str]:
    """Map the id of the last compaction in `entries` to its summary, which only the model's context contains."""
    if not (entry_ids := [get_str(entry, "id") for entry in entries if get_nested(entry, "kind") == "compaction"]):
        return {}
    context = _read_chunks(generation, "checkpoint") or get_list(
        read_sidecar_json(generation.directory / "checkpoint.json"), "context", "messages"
    )
    for item in context:
        if get_nested(item, "source") == "injection" and (
            match := re.search(SUMMARY, split_content(get_nested(item, "message", "content"))[0])
        ):
            return {entry_ids[-1]: match[1]}
    return {}


def _read_journal(path: Path) -> Iterator[Record]:
    """Yield the records that change the entries, and corrupt lines. The others are large, and are not parsed."""
    with catch_errors(path, is_data_loss=False):
        for number, line in enumerate(read_lines(path) if path.is_file() else (), 1):
            is_relevant = b'"projection_' in line or not line.rstrip().endswith(b"}")
            record = parse_line(line, number) if is_relevant else None
            if record is not None and ("type" not in record or get_str(record, "type").startswith("projection_")):
                yield record


def _iter_operations(journal: list[Record]) -> Iterator[Record]:
    for record in journal:
        match record:
            case {"type": "projection_advanced", "payload": {"snapshot": dict(state)}}:
                yield {"op": "set_history_entries", "entries": get_list(state, "history", "entries")}
                yield {"op": "set_envelope", "state": state}
            case {"type": "projection_delta"}:
                yield from get_records(record, "payload", "delta")
            case _:
                yield record
