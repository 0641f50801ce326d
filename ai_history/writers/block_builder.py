"""Convert a session's turns to the blocks that `RenderOptions` selects."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count, groupby
from typing import TYPE_CHECKING

from ai_history.common.text import format_count, truncate_line
from ai_history.common.timestamps import format_duration
from ai_history.decoders.registry import get_agent_display_name
from ai_history.model import Session, is_prompt_or_task
from ai_history.model.summary import SessionSummary
from ai_history.writers.block import MAX_LINE_LENGTH, Block
from ai_history.writers.header import format_time
from ai_history.writers.options import RenderOptions
from ai_history.writers.sanitizer import INPUT_LIMIT, TextSanitizer
from ai_history.writers.tools import build_tool_blocks

if TYPE_CHECKING:
    from ai_history.model.turn import Attachment, Turn

_RASTER_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_MAX_INLINE_EVENT_LENGTH = 200
_MAX_BRANCH_PREVIEW_LENGTH = 60
_MAX_ABRIDGED_PROSE_LENGTH = 100
_TAG = r"</?[A-Za-z][\w-]*>"

_NumberedTurn = tuple[int, "Turn"]


class BlockBuilder:
    def __init__(self, summary: SessionSummary, sanitizer: TextSanitizer, options: RenderOptions) -> None:
        self._sanitizer = sanitizer
        self._options = options
        agent_name = sanitizer.sanitize_name(get_agent_display_name(summary.agent))
        self._agent_name = agent_name if options.show_title else "Assistant"
        self.show_model = options.show_metadata and len(summary.models) > 1
        self._prompt_numbers = count(options.first_prompt_number)
        self._previous_message: Turn | None = None
        self._is_response_open = False

    def skip_turns(self, turns: Session) -> None:
        """Advance past `turns` without building their blocks. The next turn must be an active prompt."""
        for turn in turns:
            if turn.role == "assistant" or is_prompt_or_task(turn):
                if turn.active or self._options.show_branches:
                    self._previous_message = turn
                if turn.active and turn.role != "assistant":
                    next(self._prompt_numbers)

    def iter_blocks(self, session: Session, preceding_turn_count: int = 0) -> Iterator[Block]:
        numbered_turns = enumerate(session, self._options.first_turn_number + preceding_turn_count)
        for is_active, turns in groupby(numbered_turns, lambda numbered_turn: numbered_turn[1].active):
            if is_active:
                for exchange in _split_exchanges(list(turns)):
                    yield from self._build_exchange(exchange)
            elif self._options.show_branches:
                yield from self._build_branch(list(turns))

    def _build_branch(self, turns: list[_NumberedTurn]) -> list[Block]:
        was_open, self._is_response_open = self._is_response_open, False
        blocks = [block for exchange in _split_exchanges(turns) for block in self._build_exchange(exchange)]
        self._is_response_open = was_open
        if not blocks:
            return []
        first_text = next((block.text for block in blocks if block.kind in ("prompt", "prose")), "")
        preview, size = truncate_line(first_text, _MAX_BRANCH_PREVIEW_LENGTH), format_count(len(turns), "turn")
        branch = Block("branch", "Abandoned branch", preview, size, turn_number=turns[0][0])
        return [branch, *blocks, Block("end", turn_number=turns[-1][0])]

    def _build_exchange(self, turns: list[_NumberedTurn]) -> list[Block]:
        last_response = next((turn for _, turn in reversed(turns) if turn.role == "assistant"), None)
        last_prose = next((turn for _, turn in reversed(turns) if turn.role == "assistant" and turn.text), None)
        blocks: list[Block] = []
        for turn_number, turn in turns:
            options = self._options.for_turn(turn_number)
            if turn.role == "assistant":
                shorten = options.is_abridged and turn is not last_prose
                content = (
                    self._build_response(turn, turn_number, options, shorten=shorten) if options.show_responses else []
                )
                if content and not self._is_response_open:
                    blocks.append(self._open_response(turn, turn_number, last_response))
                blocks += content
            elif is_prompt_or_task(turn):
                blocks += self._build_prompt(turn, turn_number)
            elif options.show_context if turn.event in ("context", "unknown") else options.show_events:
                blocks += self._build_event(turn.event or "notice", turn.detail, turn_number)
            if turn_number == options.expanded_turn_number and turn.event:
                blocks += self._build_remaining_detail(turn, turn_number)
        self._previous_message = last_response or self._previous_message
        return blocks

    def _build_remaining_detail(self, turn: Turn, turn_number: int) -> list[Block]:
        """Return the values of an event that search can match, but that the event's own block omits."""
        detail = turn.detail
        if isinstance(detail, dict) and isinstance(detail.get("text"), str):
            detail = {key: value for key, value in detail.items() if key != "text"}
        elif turn.event != "compaction" or isinstance(detail, str):
            return []
        return self._build_event("details", detail, turn_number) if detail else []

    def _build_response(self, turn: Turn, turn_number: int, options: RenderOptions, *, shorten: bool) -> list[Block]:
        sanitizer = self._sanitizer
        blocks = []
        if turn.reasoning and options.show_reasoning and (text := sanitizer.sanitize_text(turn.reasoning).strip()):
            blocks.append(Block("reasoning", "Thinking", text, turn_number=turn_number))
        if turn.text and (text := self._sanitize_prose(turn.text, shorten=shorten)):
            blocks.append(Block("prose", "", text, turn_number=turn_number))
        if options.show_tools and (turn.tool_calls or turn.tool_results):
            blocks += build_tool_blocks(turn, turn_number, sanitizer, options)
        if turn.attachments and (options.show_tools or not turn.tool_results):
            blocks += [self._build_attachment(attachment, turn_number) for attachment in turn.attachments]
        return blocks

    def _sanitize_prose(self, text: str, *, shorten: bool) -> str:
        if shorten:
            return self._sanitizer.sanitize_opening(text, _MAX_ABRIDGED_PROSE_LENGTH)
        return self._sanitizer.sanitize_text(text).rstrip().lstrip("\n")

    def _build_prompt(self, turn: Turn, turn_number: int) -> list[Block]:
        sanitizer, context = self._sanitizer, turn.detail
        if turn.role == "user":
            speaker, text, note = "User", sanitizer.sanitize_text(turn.text), self._format_times(turn, turn, "user")
        else:
            speaker, text, note = "Task", sanitizer.format_detail(context), self._format_times(turn, None, "")
            context = context.get("context") if isinstance(context, dict) and "text" in context else None
        prompt_number = next(self._prompt_numbers) if turn.active else None
        blocks = [Block("prompt", speaker, text.rstrip().lstrip("\n"), note, (), prompt_number, turn_number)]
        if turn.context_files:
            file_names = ", ".join(map(sanitizer.sanitize_name, turn.context_files))
            blocks.append(Block("file", "Attached", file_names, turn_number=turn_number))
        blocks += [self._build_attachment(attachment, turn_number) for attachment in turn.attachments]
        if context and self._options.show_context:
            blocks += self._build_event("context", context, turn_number)
        self._previous_message, self._is_response_open = turn, False
        return blocks

    def _open_response(self, turn: Turn, turn_number: int, last_response: Turn | None) -> Block:
        self._is_response_open = True
        model = self._sanitizer.sanitize_name(turn.model) if self.show_model and turn.model else ""
        times = self._format_times(turn, last_response, "agent")
        return Block("response", self._agent_name, model, times, turn_number=turn_number)

    def _format_times(self, start: Turn, end: Turn | None, speaker: str) -> str:
        """Return the time of `start`, and the time from the previous message to `end`. Omit inferred times."""
        if not self._options.show_timestamps or start.timestamp_inferred:
            return ""
        time, previous = format_time(start.timestamp, self._options), self._previous_message
        if not (end and previous) or end.timestamp_inferred or previous.timestamp_inferred:
            return time
        seconds = (datetime.fromisoformat(end.timestamp) - datetime.fromisoformat(previous.timestamp)).total_seconds()
        return f"{time} · {speaker} took {format_duration(seconds)}" if seconds >= 1 else time

    def _build_attachment(self, attachment: Attachment, turn_number: int) -> Block:
        mime_type, data = attachment.mime_type or "", attachment.data
        label = self._sanitizer.sanitize_name(attachment.name or mime_type) or "a file"
        if self._options.embed_images and data and mime_type in _RASTER_TYPES:
            data = "".join(data.split())
            if re.fullmatch("[A-Za-z0-9+/]++=*", data):
                return Block("image", "Attached", label, "", [(mime_type, data)], turn_number=turn_number)
        return Block("file", "Attached", label, turn_number=turn_number)

    def _build_event(self, event: str, detail: object, turn_number: int) -> list[Block]:
        sanitizer, options = self._sanitizer, self._options.for_turn(turn_number)
        is_brief = options.detail == "prose" or options.is_abridged
        if is_brief and event in ("notice", "change"):
            return []
        if event == "compaction":
            has_summary = isinstance(detail, str) or (isinstance(detail, dict) and "text" in detail)
            text = sanitizer.format_detail(detail).strip() if has_summary and not is_brief else ""
            return [Block("compaction", "Conversation compacted", text, turn_number=turn_number)]
        text = sanitizer.format_detail(detail).strip()
        label, line = event.capitalize(), text
        if text.startswith("<") and text.endswith(">"):
            line = _strip_tags(text)
            label = "Output" if event == "command" and re.match(r"<[\w-]*std(?:out|err)>", text) else label
        elif text.startswith("{\n") and not isinstance(detail, str):
            line = text[1 : min(len(text) - 1, 8 * MAX_LINE_LENGTH)].replace('"', "")
        is_short = len(line) <= _MAX_INLINE_EVENT_LENGTH and (line is not text or "\n" not in line)
        if is_short and event not in ("context", "unknown"):
            line, parts = " ".join(line.split()), []
        else:
            line, parts = truncate_line(line, MAX_LINE_LENGTH), [("text", sanitizer.truncate_text(text, INPUT_LIMIT))]
        if event == "notice" and options.detail != "full":
            line, parts = truncate_line(_find_summary(text) or line, _MAX_INLINE_EVENT_LENGTH), []
        if not line:
            return []
        return [Block("error" if event == "error" else "event", label, line, "", parts, turn_number=turn_number)]


def _split_exchanges(turns: list[_NumberedTurn]) -> Iterator[list[_NumberedTurn]]:
    """Split `turns` before each prompt."""
    starts = [index for index, (_, turn) in enumerate(turns) if index == 0 or is_prompt_or_task(turn)]
    return (turns[start:end] for start, end in zip(starts, [*starts[1:], len(turns)], strict=True))


def _find_summary(text: str) -> str:
    """Return the content of the `summary` element in `text`, or ""."""
    return text.partition("<summary>")[2].partition("</summary>")[0]


def _strip_tags(text: str) -> str:
    """Return the text of the elements in `text`, without any that repeats the end of the previous one."""
    values = [value.strip() for value in re.split(_TAG, text) if value.strip()]
    pairs = zip(["", *values], values, strict=False)
    return " ".join([value for previous_value, value in pairs if not previous_value.endswith(value)])
