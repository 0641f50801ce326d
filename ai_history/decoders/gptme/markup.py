"""Parsing of the reasoning, tool calls and included files that gptme embeds in a message's text."""

import json
import re
from collections.abc import Container
from typing import Any, NamedTuple

from ai_history.decoders.base import get_base_name

REASONING = r"(?s)<(think|thinking)>(.*?)(?:</\1>|\Z)"
REASONING_SIGNATURE = r"(?s)<!-- think-sig:.*?-->"
NATIVE_CALL = r"@(?P<name>[^\s(]+)\((?P<id>[\w:.-]+)\):\s*(?=\{)"
XML_CALLS = r"(?s:<tool-use>(?P<elements>.*?)</tool-use>)"
XML_CALL = r"""(?s)<([\w.-]+)(?:\s+\w+=["']([^>]*)["'])?\s*>(.*?)</\1>"""
FENCE = r"(?P<fence>`{3,})(?P<info>[^`\n]*)$"
MARKUP_START = rf"(?m)^(?:(?P<reasoning><think(?:ing)?>)|{NATIVE_CALL}|{XML_CALLS}|{FENCE})"
INCLUDED_FILE = r"\n\n`{3,}([^`\n]*[./][^`\n]*)\n"
PATH_TOOLS = ("save", "append", "patch", "morph", "read", "hashline_edit")
BODY_KEYS = {"shell": "command", "tmux": "command", "ipython": "code", "py": "code", "patch": "patch"}


class ToolCall(NamedTuple):
    call_id: str | None
    name: str
    arguments: Any


class Response(NamedTuple):
    paragraphs: list[str]
    reasoning: list[str]
    calls: list[ToolCall]


def parse_response(content: str, tool_names: Container[str]) -> Response:
    """Split `content` into prose, reasoning and calls. A code block is a call if its tag is in `tool_names`."""
    response, pattern = Response([], [], []), re.compile(MARKUP_START)
    prose_start = offset = 0
    while match := pattern.search(content, offset):
        calls, offset = [], match.end()
        if match["reasoning"] and (element := re.compile(REASONING).match(content, match.start())):
            response.reasoning.append(re.sub(REASONING_SIGNATURE, "", element[2]).strip())
            offset = element.end()
        elif match["name"]:
            try:
                arguments, offset = json.JSONDecoder(strict=False).raw_decode(content, offset)
            except ValueError:  # generation stopped inside the arguments
                arguments, offset = content[offset:], len(content)
            calls = [ToolCall(match["id"], match["name"], arguments)]
        elif match["fence"]:
            body, offset = _read_code_block(content, offset, match["fence"])
            name, _, argument = match["info"].strip().partition(" ")
            calls = [_create_call(name, argument, body)] if name in tool_names else []
        else:
            calls = [_create_call(*element) for element in re.findall(XML_CALL, match["elements"])]
        if calls or match["reasoning"]:
            response.paragraphs.append(content[prose_start : match.start()].strip())
            response.calls.extend(calls)
            prose_start = offset
    response.paragraphs.append(content[prose_start:].strip())
    return response


def _read_code_block(content: str, start: int, fence: str) -> tuple[str, int]:
    """Return the body and end offset of the block at `start`. A fence with a tag opens a nested block."""
    depth = 1
    for match in re.compile(f"(?m)^{FENCE}").finditer(content, start):
        if match["fence"] == fence:
            depth += 1 if match["info"].strip() else -1
            if not depth:
                return content[start : match.start()], match.end()
    return content[start:], len(content)


def _create_call(name: str, argument: str, body: str) -> ToolCall:
    arguments = {
        "path" if name in PATH_TOOLS else "args": argument.strip(),
        BODY_KEYS.get(name, "content"): body.strip("\n"),
    }
    return ToolCall(None, name, {key: value for key, value in arguments.items() if value})


def split_included_files(content: str) -> tuple[str, str, list[str]]:
    """Return the typed text, the code blocks that gptme appended for the paths in it, and those paths."""
    matches = list(re.finditer(INCLUDED_FILE, content))
    for index, match in enumerate(matches):
        text = content[: match.start()].rstrip("\n")
        # Current releases use a longer fence; a block with three backticks must also end the message.
        if get_base_name(match[1]) in text and ("````" in match[0] or content.rstrip().endswith("```")):
            return (
                text,
                content[match.start() :].strip(),
                [block[1] for block in matches[index:] if get_base_name(block[1]) in text],
            )
    return content, "", []
