"""The index of an export's conversations: one streaming pass records the byte range of each."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from ai_history.decoders.base import (
    ArrayItem,
    DownloadFile,
    Record,
    catch_errors,
    compute_digest,
    get_dict,
    get_number,
    get_str,
    list_download_files,
    normalize_timestamp,
    report_corrupt_data,
    scan_array,
)

CHATGPT, CLAUDE_AI = "chatgpt", "claude_ai"
CONVERSATIONS_FILE = r"conversations[-_ (\d)]*\.json"
NESTED_ZIP = r"(?i)(conversations|files).*\.zip"
FILE_ID = r"file[-_][A-Za-z0-9]{12,}"
BRANCH_TITLE_KEY = "branching_from_conversation_title"


class IndexEntry(NamedTuple):
    agent: str
    session_id: str
    updated_at: str
    members: list[str]
    offset: int
    length: int
    checksum: int
    file_ids: list[str]
    branch_key: str
    """A digest of the first message's id and the title. A ChatGPT branch names its origin only by title."""
    origin_key: str


def index_conversations(path: Path) -> list[list[Any]]:
    """Return an `IndexEntry`, as a list, for each conversation in the JSON file or zip at `path`."""
    entries: list[list[Any]] = []
    for file in list_download_files(path, NESTED_ZIP):
        if not file.members or re.fullmatch(CONVERSATIONS_FILE, file.name):
            with catch_errors(path):
                entries += map(list, _iter_entries(file))
    return entries


def _iter_entries(file: DownloadFile) -> Iterator[IndexEntry]:
    is_in_gap = False
    with file.open_stream() as stream:
        for item in scan_array(stream):
            if entry := _create_entry(file, item):
                is_in_gap = False
                yield entry
            elif item.value != {} and not is_in_gap:
                is_in_gap = True
                report_corrupt_data(
                    file.path, f"{file.name}, byte {item.offset}: {_describe_item(item)}", is_data_loss=True
                )


def _describe_item(item: ArrayItem) -> str:
    if item.value is None:
        return "invalid or truncated JSON"
    if "data_files" in item.value:
        return "this manifest has only links; download its conversations zip and pass that to --root"
    return "not a conversation: expected an id and `mapping` or `chat_messages`"


def _create_entry(file: DownloadFile, item: ArrayItem) -> IndexEntry | None:
    conversation = item.value or {}
    match conversation:
        case {"mapping": dict()}:
            agent, session_id = CHATGPT, get_str(conversation, "conversation_id") or get_str(conversation, "id")
            file_ids, branch_keys = sorted(set(re.findall(FILE_ID, item.text))), _compute_branch_keys(conversation)
        case {"chat_messages": list()}:
            agent, session_id, file_ids, branch_keys = CLAUDE_AI, get_str(conversation, "uuid"), [], ("", "")
        case _:
            return None
    if not session_id:
        return None
    updated_at = normalize_timestamp(conversation.get("update_time") or conversation.get("updated_at"))
    byte_range = item.offset, len(item.text), crc32(item.text.encode("latin-1"))
    return IndexEntry(agent, session_id, updated_at, list(file.members), *byte_range, file_ids, *branch_keys)


def _compute_branch_keys(conversation: Record) -> tuple[str, str]:
    """Return the key of `conversation`, and that of the conversation from which it was branched or ""."""
    messages = (get_dict(node, "message") for node in conversation["mapping"].values())
    dated_messages = sorted(
        (message for message in messages if get_number(message.get("create_time"))),
        key=lambda message: message["create_time"],
    )
    first_id = get_str(dated_messages, 0, "id")
    titles = (get_str(message, "metadata", BRANCH_TITLE_KEY) for message in reversed(dated_messages))
    origin_title = next(filter(None, titles), "")
    return compute_digest((first_id, get_str(conversation, "title"))), origin_title and compute_digest(
        (first_id, origin_title)
    )
