"""The format-neutral unit of a rendered session. Its text is redacted, has no control characters, and is unescaped."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ai_history.model.literals import ToolKind

BlockKind = Literal[
    "prompt", "response", "prose", "reasoning", "tool", "event", "error", "compaction", "file", "image", "branch", "end"
]
CodePart = tuple[str, str]  # (language, code), or (MIME type, base64 data) in an image

MAX_LINE_LENGTH = 100
MAX_HEADING_LENGTH = 64


class Block(NamedTuple):
    """`prompt` starts an exchange and `response` its answer. An abandoned `branch` extends to the next `end`."""

    kind: BlockKind
    label: str = ""  # the speaker, the tool name or the event type
    text: str = ""  # one line, except in a prompt, prose, reasoning or a compaction
    note: str = ""  # times, or the outcome of a tool call
    parts: Sequence[CodePart] = ()
    prompt_number: int | None = None  # None on an abandoned branch
    turn_number: int = 0  # the 1-based index of the turn in the whole session
    tool_kind: ToolKind | None = None
    is_failed: bool = False
    is_omitted: bool = False  # a tool call that is only counted; it has no text


def format_heading(text: str) -> str:
    """Return the start of the first paragraph of `text` as one line, truncated at a word boundary."""
    line = " ".join(text[: 3 * MAX_HEADING_LENGTH].lstrip().partition("\n\n")[0].partition("\n```")[0].split())
    if len(line) <= MAX_HEADING_LENGTH:
        return line
    words = line[: MAX_HEADING_LENGTH + 1].rpartition(" ")[0]
    return (words.rstrip(",.:;") if len(words) > MAX_HEADING_LENGTH // 2 else line[:MAX_HEADING_LENGTH]) + "…"
