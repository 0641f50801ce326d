"""Reader for the turns that Codex imported from Claude Code or Cursor, which store everything as message text."""

import re
from collections.abc import Iterator
from typing import Any

from ai_history.decoders.base import AttachmentDraft, Record, TranscriptBuilder, TurnDraft, parse_embedded_json
from ai_history.decoders.codex.responses import ResponseTracker

IMPORTED_TURN_PREFIX = "external-import-turn-"
BLOCK_PATTERN = (
    r"(?ms)^\[external_agent_tool_(?P<kind>call|result)(?:: (?P<label>[^\n]*))?\]\n"
    r"(?P<body>.*?)\n?^\[/external_agent_tool_(?P=kind)\]$"
    r"|^\[external unsupported block: [^\n]*\]$"
)
# The importer writes these arguments in this order. A value can have several lines.
ARGUMENTS_PATTERN = (
    r"(?s)(?:description: (?P<description>.*?))??(?:(?:\A|\n)command: (?P<command>.*?))??"
    r"(?:(?:\A|\n)file: (?P<file_path>[^\n]*))?"
)
MAX_RESULT_LENGTH = 4000  # the importer truncates a longer output to this length


class ImportedTurnReader:
    def __init__(self, builder: TranscriptBuilder, responses: ResponseTracker) -> None:
        self._builder = builder
        self._responses = responses

    def add_user_message(
        self, text: str, timestamp: Any, turn_id: str | None, images: list[AttachmentDraft]
    ) -> TurnDraft:
        """Add `text`, which has Claude Code's markup, as a prompt or as an event."""
        from ai_history.decoders.claude_code.prompts import classify_user_record, parse_prompt

        builder = self._builder
        paragraphs, notes = [], []
        for block in _split_blocks(text):
            if isinstance(block, str):
                paragraphs.append(block)
            elif block["kind"] == "result":
                self._add_result(block)
            else:
                notes.append(block[0])
        parsed = parse_prompt(["\n\n".join(paragraphs)])
        event = classify_user_record({}, parsed.text, builder.turns)
        if event or not (parsed.text or notes):
            return builder.add_event(event or "context", text, timestamp, turn_id=turn_id, attachments=images)
        return builder.add_prompt(
            parsed.text,
            timestamp,
            turn_id=turn_id,
            context_files=parsed.context_files,
            attachments=images,
            injected_context="\n".join((*parsed.injected_elements, *notes)),
        )

    def add_assistant_message(self, text: str, item: Record, timestamp: Any) -> None:
        """Add the prose, tool calls and tool results in `text`. Results answer the calls in order."""
        for block in _split_blocks(text):
            if isinstance(block, str):
                self._builder.append_text(self._responses.get_or_add_response(item, timestamp), block)
            elif block["kind"] == "call":
                turn = self._responses.get_or_add_response(item, timestamp)
                self._builder.add_tool_call(turn, None, block["label"], _parse_arguments(block["body"]))
            elif block["kind"] == "result":
                self._add_result(block)
            else:
                self._builder.add_event("notice", block[0], timestamp)

    def _add_result(self, block: re.Match[str]) -> None:
        output = block["body"]
        is_truncated = len(output) >= MAX_RESULT_LENGTH and output.endswith("...")
        self._builder.add_tool_result(None, output, is_error=block["label"] == "error", is_pruned=is_truncated)
        self._responses.close_response()


def _split_blocks(text: str) -> Iterator[str | re.Match[str]]:
    """Yield the bracketed blocks of `text` as matches, and the prose between them as strings."""
    start = 0
    for block in re.finditer(BLOCK_PATTERN, text):
        if prose := text[start : block.start()].strip("\n"):
            yield prose
        yield block
        start = block.end()
    if prose := text[start:].strip("\n") if start else text:
        yield prose


def _parse_arguments(body: str) -> Any:
    if body.startswith("input: "):
        return parse_embedded_json(body.removeprefix("input: "))
    match = re.fullmatch(ARGUMENTS_PATTERN, body)
    return {name: value for name, value in match.groupdict().items() if value is not None} if match else body
