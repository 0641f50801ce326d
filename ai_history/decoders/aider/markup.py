"""Parsing of the history into runs, and of a run into prompts, notices and replies.

Replies are unescaped, so they can contain lines that resemble Aider's markup. Aider's lines end in two spaces, unless
an editor or formatter trimmed them, and a complete reply is followed by its token count.

"""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

RUN_HEADER = r"(?m)\n# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *$(?=\n*(?:\Z|>|#### |# aider chat))"
COMMAND_PREFIXES = ("#### /", "#### !", "#### <blank>")  # prompts that get no response
FIRST_LINE_INDEX = 2  # follows the end of the run header and an empty line
LINE_BREAK = "  "
MARKUP_CHARACTERS = {"`", ">", "#"}  # lines with another first character are skipped quickly
USAGE_PREFIX, INTERRUPT_NOTICE = "> Tokens: ", "^C again to exit"
POST_RESPONSE_PREFIXES = ("> Applied edit to ", "> litellm.", "> Retrying in ", f"> {INTERRUPT_NOTICE}")


class Block(NamedTuple):
    kind: Literal["prompt", "notice", "reply"]
    text: str


def split_runs(history: str) -> Iterator[tuple[str, str]]:
    """Yield (start time as stored, text) for each run in `history`."""
    history = f"\n{history}"  # a pattern with a literal prefix is much faster than one with `^`
    started_at, start_offset = "", 0
    for header in re.finditer(RUN_HEADER, history):
        text = history[start_offset : header.start()]
        if header[1] <= started_at and text.rpartition(f"\n{USAGE_PREFIX}")[2].count("\n```") % 2:
            continue  # quoted in a reply's code block
        yield started_at, text
        started_at, start_offset = header[1], header.end()
    yield started_at, history[start_offset:]


class RunParser:
    def __init__(self, text: str, input_lines: Container[str]) -> None:
        """`input_lines` are the lines that were added to the input history during this run."""
        self._lines = text.split("\n")
        self._input_lines = input_lines
        text += "\n\n"
        first_lines = text[: text.find("\n\n", text.find("\n#### ")) + 2] if "\n#### " in text else text
        self._is_trimmed = f"{LINE_BREAK}\n\n" not in first_lines
        # A Markdown formatter keeps the spaces inside a block, and puts an empty line after each line of a prompt.
        self._is_formatted = self._is_trimmed and f"{LINE_BREAK}\n>" in first_lines

    def parse_blocks(self) -> Iterator[Block]:
        lines, index, is_interrupted = self._lines, 0, False
        while index < len(lines):
            line = lines[index]
            if not line.strip():
                index += 1
                continue
            if self._is_prompt(line) and (line.endswith(LINE_BREAK) or not self._is_heading(index)):
                end = self._find_prompt_end(index)
                yield Block("prompt", "\n".join(line.removesuffix(LINE_BREAK)[5:] for line in lines[index:end] if line))
                is_interrupted = False
            elif self._is_notice_start(index):
                end = self._find_notice_end(index)
                yield Block("notice", "\n".join(lines[index:end])[2:].rstrip())
                is_interrupted |= INTERRUPT_NOTICE in line
            else:
                end = self._find_reply_end(index, is_interrupted=is_interrupted)
                yield Block("reply", "\n".join(lines[index:end]).strip())
            index = end

    def _has_line_break(self, line: str) -> bool:
        return self._is_trimmed or line.endswith(LINE_BREAK)

    def _is_prompt(self, line: str) -> bool:
        return line[:5] in ("#### ", "####") and self._has_line_break(line)

    def _find_prompt_end(self, start: int) -> int:
        lines = self._lines
        is_spaced = (
            self._is_formatted
            and not lines[start].endswith(LINE_BREAK)
            and not lines[start].startswith(COMMAND_PREFIXES)
        )
        for end in range(start + 1, len(lines)):
            if not self._is_prompt(lines[end]) and (lines[end] or not is_spaced):
                return end
        return len(lines)

    def _is_in_input_history(self, line: str) -> bool:
        return line[5:].strip() in self._input_lines

    def _is_heading(self, index: int) -> bool:
        """Return whether the `####` line at `index` of a trimmed file starts the reply to the preceding prompt."""
        previous_line = self._lines[index - 2] if index > 1 else ""
        is_response_expected = self._is_prompt(previous_line) and not previous_line.startswith(COMMAND_PREFIXES)
        return is_response_expected and not self._is_in_input_history(self._lines[index])

    def _is_notice_start(self, index: int) -> bool:
        line, previous_line = self._lines[index], self._lines[index - 1] if index else ""
        if line[:2] not in ("> ", ">"):
            return False
        if (
            previous_line
            or index == FIRST_LINE_INDEX
            or self._is_formatted
            or line.startswith((USAGE_PREFIX, *POST_RESPONSE_PREFIXES))
        ):
            return True
        return self._has_line_break(line) and not (index > 1 and self._is_prompt(self._lines[index - 2]))

    def _find_notice_end(self, start: int) -> int:
        """Return the end index of a notice. Only its first line needs the prefix, and only its last the line break."""
        lines = self._lines
        for end in range(start + 1, len(lines)):
            if self._has_line_break(lines[end - 1]) and lines[end][:2] in ("", ">", "> "):
                return end
            if not lines[end - 1] and self._is_prompt(lines[end]):
                return end
        return len(lines)

    def _find_reply_end(self, start: int, *, is_interrupted: bool) -> int:
        """Return the index of the token count after a reply, or else of the first line that could be Aider's markup."""
        lines, index, candidate_end = self._lines, start, None
        while index < len(lines):
            line = lines[index]
            if line[:1] not in MARKUP_CHARACTERS:
                pass
            elif line.startswith("```") and not is_interrupted:
                index = self._find_fence_end(index)
            elif index > start and not lines[index - 1]:
                if line.startswith(USAGE_PREFIX):
                    return index
                if line.startswith(POST_RESPONSE_PREFIXES) and self._has_line_break(line):
                    break
                if self._is_prompt(line):
                    if self._is_in_input_history(line) or (
                        not self._is_trimmed and (is_interrupted or not self._input_lines)
                    ):
                        break
                    if not (self._is_trimmed and self._input_lines):
                        candidate_end = candidate_end or index
                elif line[:2] in ("> ", ">") and self._has_line_break(line):
                    candidate_end = candidate_end or index
            index += 1
        return candidate_end or index

    def _find_fence_end(self, start: int) -> int:
        """Return the index of the closing fence, or `start` if the reply ends before one."""
        opening_line = self._lines[start]
        fence = opening_line[: len(opening_line) - len(opening_line.lstrip("`"))]
        for index in range(start + 1, len(self._lines)):
            if (line := self._lines[index])[:1] not in MARKUP_CHARACTERS:
                continue
            if line.rstrip() == fence:
                return index
            if line.startswith((fence, USAGE_PREFIX, *POST_RESPONSE_PREFIXES)) or (
                self._is_prompt(line) and self._is_in_input_history(line)
            ):
                break
        return start
