"""Parsing of a task's `user` messages into tool results, harness text and typed text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ai_history.decoders.base import AttachmentDraft, get_nested, get_str, parse_embedded_json, split_content
from ai_history.decoders.cline.calls import RESPONSE_ARGUMENTS

RESULT_HEADER = r"(?s)\[(\w+)(?: .*?)?\] Result:[ \n]?"
MENTION_HEADER = r"\[read_file for '([^\n]+)'\]\n"
PROMPT_WRAPPER = r"(?s)<(task|feedback|answer|user_message)>\n?(.*?)(?:\n?</\1>|\Z)"
HARNESS_PREFIXES = (
    *("<environment_details>", "# task_progress", "# TODO LIST", "# Todo List (", "[TASK RESUMPTION]"),
    *("<explicit_instructions", "<hook_context", "<file_content path=", "<folder_content", "<url_content"),
    *("[ERROR] You did not use", "Skipping tool ", "Tool [", "New instructions for task", "<user_message>"),
)
# Prefixes of text that quotes the user. In any other text the wrapper tags are file content.
FEEDBACK_PREFIXES = ("The user denied", "The user approved", "The user provided", "Command is still running")
PROMPT_PREFIXES = (
    *("<task>", "<feedback>", "<answer>", "<user_message>", "The user ", "[The user ", "New instructions for task"),
    *("New message to respond", "[TASK RESUMPTION]", "You seem to be having trouble", "<explicit_instructions"),
)
REWRITTEN_MENTIONS = {
    r"'([\w-]+):([^'\s]*)' \(see below for (?:file|folder) content\)": r"@\1:/\2",
    r"'([^'\s]*)' \(see below for (?:file|folder) content\)": r"@/\1",
    r"'([^'\n]*)' \(see below for (?:file|folder) content\)": r'@"/\1"',
    r"(?:Git commit )?'(\S+)' \(see below for (?:site content|commit info)\)": r"@\1",
    r"Workspace Problems \(see below for diagnostics\)": "@problems",
    r"Terminal Output \(see below for output\)": "@terminal",
    r"Working directory changes \(see below for details\)": "@git-changes",
}


class StoredResult(NamedTuple):
    call_id: str
    name: str
    blocks: list[Any]
    header: str


class UserMessage(NamedTuple):
    results: list[StoredResult]
    texts: list[str]
    images: list[AttachmentDraft]


def parse_user_message(content: Any) -> UserMessage:
    """Split `content`. A result is a `tool_result` block, or a header whose output may be in the next blocks."""
    message = UserMessage([], [], [])
    output_blocks: list[Any] | None = None
    for block in content if isinstance(content, list) else [content]:
        if get_nested(block, "type") == "tool_result":
            result_content = block.get("content")
            message.results.append(
                StoredResult(get_str(block, "tool_use_id"), "", *_split_result_header(result_content))
            )
            output_blocks = None
            continue
        text, images = split_content([block])
        header = text.startswith("[") and not re.match(MENTION_HEADER, text) and re.match(RESULT_HEADER, text)
        if header:
            output = text[header.end() :]
            message.results.append(StoredResult("", header[1], [output] if output else [], header[0].strip()))
            output_blocks = None if output else message.results[-1].blocks
        elif output_blocks is not None and not _is_harness(text, is_first=not output_blocks):
            output_blocks.append(block)
        else:
            output_blocks = None
            message.texts.extend(filter(None, [text]))
            message.images.extend(images)
    return message


def split_request_text(request_text: str) -> list[str]:
    """Split `request_text` into the message blocks that the UI log joined with blank lines."""
    prefixes = "|".join((r"\[\w+(?: for .*)?\] Result:", *map(re.escape, HARNESS_PREFIXES)))
    blocks = re.split(f"\n\n(?=\n{{0,3}}(?:{prefixes}))", request_text)
    return [block.lstrip("\n").replace("] Result:\n\n", "] Result:\n", 1) for block in blocks]


def _split_result_header(content: Any) -> tuple[list[Any], str]:
    """Return (output blocks, header) of the `content` of a `tool_result` block."""
    blocks = content if isinstance(content, list) else [content or ""]
    first_text = get_str(blocks, 0) or get_str(blocks, 0, "text")
    header = re.match(RESULT_HEADER, first_text)
    if not header:
        return blocks, ""
    return [*filter(None, [first_text[header.end() :]]), *blocks[1:]], header[0].strip()


def _is_harness(text: str, *, is_first: bool) -> bool:
    text_prefix = text[:200].lstrip()
    return (
        text_prefix.startswith(HARNESS_PREFIXES[0])
        if is_first
        else text_prefix.startswith(HARNESS_PREFIXES) or bool(re.match(MENTION_HEADER, text))
    )


def unwrap_prompt(text: str, tool_name: str | None = None) -> tuple[str, str]:
    """Return (typed text, remaining text) of a text block, or of a result of `tool_name`."""
    if text.startswith('{"status":'):
        return get_str(parse_embedded_json(text.partition("\n")[0]), "feedback"), text
    prefixes = PROMPT_PREFIXES if tool_name is None or tool_name in RESPONSE_ARGUMENTS else FEEDBACK_PREFIXES
    if text[:200].lstrip().startswith(prefixes) and (match := re.search(PROMPT_WRAPPER, text)):
        return match[2], (text[: match.start()] + text[match.end() :]).strip()
    return "", text


def extract_mentioned_files(text: str) -> Iterator[str]:
    if match := re.match(MENTION_HEADER, text):
        yield match[1]
    elif "_content path=" in text:
        yield from re.findall(r'(?m)^<(?:file|folder)_content path="([^"\n]+)"[ >]', text)


def restore_mentions(text: str) -> str:
    for pattern, replacement in REWRITTEN_MENTIONS.items() if " (see below for " in text else ():
        text = re.sub(pattern, replacement, text)
    return text
