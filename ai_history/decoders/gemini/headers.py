"""Chat file headers, and detection of child sessions that are stored under their parent's id."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ai_history.decoders.base import Record, get_dict, get_records, get_str
from ai_history.decoders.gemini.files import read_chat_records
from ai_history.decoders.gemini.prompts import parse_user_message

HEADER_FIELDS = ("sessionId", "projectHash", "startTime", "lastUpdated", "kind")
BUILT_IN_TASK_PREFIXES = (
    "Your task is to do a deep investigation of the codebase",
    "Your task is to answer the following question about Gemini CLI",
)


def read_header(path: Path) -> Record:
    """Read the header of `path`. `hasOneEntry` is set only for a JSON document, since a JSONL log records `kind`."""
    header: Record = {}

    def iter_entries() -> Iterator[str]:
        for record in read_chat_records(path):
            fields = get_dict(record, "$set") or record
            if not header and get_str(fields, "sessionId"):
                header.update(fields)
            for message in get_records(fields, "messages") or [record]:
                if message.get("type") == "user":
                    content = parse_user_message(message.get("content"))
                    if content.typed or content.event == "command":
                        yield "".join(content.typed)

    is_document = ".jsonl" not in path.name
    first_entries = list(islice(iter_entries(), 2 if is_document else 1))
    return {field: get_str(header, field) for field in HEADER_FIELDS} | {
        "hasEntries": bool(first_entries),
        "hasOneEntry": is_document and len(first_entries) == 1,
        "hasTask": bool(first_entries) and first_entries[0].startswith(BUILT_IN_TASK_PREFIXES),
    }


def is_early_child(header: Record, same_id_headers: list[Record]) -> bool:
    """Return whether `header` belongs to a child session, and not to a continuation after a compression.

    Both have the parent's id. A child without `kind` has one task and started while another file was being written.

    """
    if header["kind"] == "subagent":
        return any(other["kind"] != "subagent" for other in same_id_headers)  # otherwise the id is the child's own
    overlaps = any(other["startTime"] < header["startTime"] < other["lastUpdated"] for other in same_id_headers)
    return bool(header["hasTask"] or (overlaps and header["hasOneEntry"]))
