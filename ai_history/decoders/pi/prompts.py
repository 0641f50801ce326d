"""Separation of typed text from the context that pi injects into a prompt."""

import re
from typing import NamedTuple

from ai_history.decoders.base import is_absolute_path

FILE_START, FILE_END = '<file name="', "</file>\n"
SKILL = r'(?s)(<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>)(?:\n\n(.*))?'
IMAGE_HINTS = ("[Image: original ", "[Image converted from ", "[Image omitted: ")


class ParsedPrompt(NamedTuple):
    text: str
    injected: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


def parse_prompt(stored_text: str) -> ParsedPrompt:
    text, injected, files = extract_file_elements(stored_text)
    preceding_text, _, hints = text.rpartition("\n\n")
    if all(line.startswith(IMAGE_HINTS) and line.endswith("]") for line in hints.split("\n")):
        text, injected = preceding_text, (*injected, hints)
    if text.startswith("<skill ") and (skill := re.fullmatch(SKILL, text)):
        text, injected = format_skill_command(skill[2], skill[3]), (*injected, skill[1])
    return ParsedPrompt(text, injected, files)


def format_skill_command(name: str, arguments: str | None) -> str:
    return f"/skill:{name} {arguments or ''}".rstrip()


def extract_file_elements(text: str) -> ParsedPrompt:
    """Remove the leading `<file>` elements of `text`, one for each `@file` argument of the command line."""
    files, offset, padded_text = [], 0, f"{text}\n"
    while text.startswith(FILE_START, offset):
        name, _, remaining_text = padded_text[offset + len(FILE_START) : padded_text.find("\n", offset)].partition('">')
        if (
            not is_absolute_path(name)
            or (end := _find_element_end(padded_text, offset, is_image=bool(remaining_text))) < 0
        ):
            break
        files.append(name)
        offset = end + len(FILE_END)
    return ParsedPrompt(text[offset:], (text[:offset],) if offset else (), tuple(files))


def _find_element_end(text: str, start: int, *, is_image: bool) -> int:
    """Return the offset of the last closing tag before the next element; file content is not escaped."""
    if is_image:
        return text.find(FILE_END, start)
    if (first_end := text.find(f"\n{FILE_END}", start)) < 0:
        return first_end
    next_start = text.find(FILE_START, first_end)
    return text.rfind(f"\n{FILE_END}", first_end, next_start if next_start > 0 else None) + 1
