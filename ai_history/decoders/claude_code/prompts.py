"""Telling what the person typed from all else that is stored as a `user` record."""

import re
from typing import Any, NamedTuple

from ai_history.decoders.base import dig, split_elements
from ai_history.model import Event
from ai_history.stores.records import Record

NOT_TYPED: tuple[tuple[Event, tuple[str, ...]], ...] = (
    ("compaction", ("This session is being continued from a previous conversation",)),
    ("notice", ("<task-notification>", "<teammate-message", "<agent-notification>", "<bash-notification>")),
    ("task", ("<scheduled-task",)),
    ("command", ("<local-command-std", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<command-name>")),
    ("command", ("<user-memory-input>",)),
    ("context", ("<local-command-caveat>", "<user-prompt-submit-hook>", "<session-start-hook>")),
)
INTERRUPTS = ("[Request interrupted by user]", "[Request interrupted by user for tool use]")
INJECTED = ("ide_opened_file", "ide_selection", "ide_diagnostics", "system-reminder", "uploaded_files")
CONTEXT_FILE = (
    r"<file_path>(.*?)</file_path>|opened the file (.*?) in the IDE|selected the lines \d+ to \d+ from (.*?):\n"
)


class Typed(NamedTuple):
    text: str
    injected: list[str]
    files: list[str]


def event_of(record: Record, text: str) -> Event | None:
    """None for a prompt."""
    if record.get("isCompactSummary"):
        return "compaction"
    if record.get("isMeta"):
        return "context"
    if dig(record, "origin", "kind") not in (None, "human") or record.get("promptSource") == "system":
        return "notice"
    if text.startswith(("<", "This session")):
        return next((event for event, openings in NOT_TYPED if text.startswith(openings)), None)
    return "notice" if text in INTERRUPTS else None


def text_blocks(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block.get("type") == "text"]


def unwrap(blocks: list[str]) -> Typed:
    texts, injected = [], []
    for block in blocks:
        elements, text = split_elements(block, INJECTED)
        injected += elements
        if text:
            texts.append(text)
    text = "\n".join(texts)
    if text.startswith("<command-message>") and (name := re.search("<command-name>/?(.*?)</command-name>", text)):
        arguments = re.search("(?s)<command-args>(.*)</command-args>", text)
        text = f"/{name[1]} {arguments[1] if arguments else ''}".rstrip()
    if "<pasted_content " in text:
        paste = r'(?s)(?:\n\n)?<pasted_content id="([^"]*)">\n(.*?)\n</pasted_content id="\1">\n{0,2}'
        text = re.sub(paste, r"\2", text)
    named = (element for element in injected if not element.startswith("<system-reminder"))
    return Typed(text, injected, ["".join(path) for element in named for path in re.findall(CONTEXT_FILE, element)])
