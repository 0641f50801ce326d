"""The earliest IDE layout: one `.chat` file per execution, without a session id, under the project's hash."""

import re
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    compute_digest,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    read_json,
)
from ai_history.decoders.kiro.fields import CHAT_ENTRY_FIELDS, CHAT_FIELDS
from ai_history.decoders.kiro.tools import add_tool_call

LAYOUT = "chat"
INJECTED_PREFIXES = (
    "# System Prompt",
    "# Identity",
    "<identity>",
    "## Included Rules",
    "You are operating in a workspace",
)
TEMPLATE_RESPONSES = ("I will follow these instructions.", "On it.")
TOOL_CALL_PATTERN = r"(?s)<tool_use>(.*?)(?:</tool_use>|\Z)"


def find_chats(context: DiscoveryContext, projects: list[str]) -> Iterator[Source]:
    chats_by_directory: defaultdict[Path, list[tuple[Record, Path]]] = defaultdict(list)
    for path in context.find_files("*/*.chat"):
        with catch_errors(path):
            chats_by_directory[path.parent].append((context.read_cached(path, _read_header), path))
    projects_by_hash = index_by_hash(projects)
    if any(directory.name not in projects_by_hash for directory in chats_by_directory):
        projects_by_hash = index_by_hash(context.get_known_directories()) | projects_by_hash
    for directory, chats in chats_by_directory.items():
        for first_header, last_path in _group_conversations(chats):
            yield Source(
                first_header["id"],
                last_path,
                projects_by_hash.get(directory.name),
                metadata={"started": first_header["started"]},
                layout=LAYOUT,
            )


def index_by_hash(projects: list[str]) -> dict[str, str]:
    return {sha256(project.encode(errors="replace")).hexdigest()[:32]: project for project in projects}


def _read_header(path: Path) -> Record:
    """Return the id, the start time and `digests`, which has one digest per prefix of the conversation."""
    chat = read_json(path)
    texts = (
        text for entry in get_records(chat, "chat") if entry.get("role") != "tool" and (text := _extract_text(entry))
    )
    return {
        "id": get_str(chat, "executionId") or path.stem,
        "started": normalize_timestamp(get_nested(chat, "metadata", "startTime")),
        "digests": list(accumulate(texts, lambda digest, text: compute_digest((digest, text)), initial=""))[1:],
    }


def _group_conversations(chats: list[tuple[Record, Path]]) -> list[tuple[Record, Path]]:
    """Return (first header, last path) for each sequence of files in which each extends the previous one."""
    conversations: list[tuple[Record, Path]] = []
    indexes_by_digest: dict[str, int] = {}
    for header, path in sorted(chats, key=lambda chat: chat[0]["started"]):
        index = next(
            (
                indexes_by_digest.pop(digest)
                for digest in reversed(header["digests"][:-1])
                if digest in indexes_by_digest
            ),
            len(conversations),
        )
        conversations[index : index + 1] = [(conversations[index][0] if index < len(conversations) else header, path)]
        indexes_by_digest[get_str(header, "digests", -1)] = index
    return conversations


def _extract_text(entry: Any) -> str:
    text = get_str(entry, "content").strip()
    if get_nested(entry, "role") != "human":
        return "" if text in TEMPLATE_RESPONSES else text
    if text.startswith(INJECTED_PREFIXES):
        return ""
    if text.startswith("<kiro-ide-message>"):
        return text.removeprefix("<kiro-ide-message>").partition("</kiro-ide-message>")[0].strip()
    return text.partition("<EnvironmentContext>")[0].strip()


def read_chat(source: Source) -> TranscriptBuilder:
    builder, chat = TranscriptBuilder(source), read_json(source.path)
    builder.started_at, builder.model = source.metadata["started"], get_nested(chat, "metadata", "modelId")
    if not isinstance(entries := get_nested(chat, "chat"), list):
        raise ValueError("invalid chat file: `chat` is not a list")
    builder.add_session_metadata(chat, CHAT_FIELDS)
    for entry in entries:
        with builder.guard_record(entry, CHAT_ENTRY_FIELDS):
            content, text = entry["content"].strip(), _extract_text(entry)
            match entry["role"]:
                case "human" if text:
                    injected_context = re.sub("</?kiro-ide-message>", "", content).replace(text, "", 1)
                    builder.add_prompt(text, injected_context=injected_context.strip())
                case "bot":
                    _add_response(builder, text)
                case "tool" if builder.turns and builder.turns[-1].tool_calls:
                    builder.add_tool_result(None, content)
                case "human" | "tool":
                    if content:
                        builder.add_event("context", content)
                case _:
                    builder.add_unknown_record(entry)
    return builder


def _add_response(builder: TranscriptBuilder, text: str) -> None:
    turn = builder.add_response()
    for index, chunk in enumerate(re.split(TOOL_CALL_PATTERN, text)):
        if index % 2 == 0:
            builder.append_text(turn, chunk.strip())
        else:
            name, _, arguments = chunk.partition("<name>")[2].partition("</name>")
            add_tool_call(builder, turn, None, name.strip(), arguments.strip() if name else chunk)
