"""Decoding of a task's responses, and pairing of tool results with their calls."""

from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Record,
    TranscriptBuilder,
    TurnDraft,
    add_content_block,
    get_nested,
    get_records,
    get_str,
)
from ai_history.decoders.cline.calls import RESPONSE_ARGUMENTS, add_call
from ai_history.decoders.cline.fields import ALL_FIELDS
from ai_history.decoders.cline.markup import REASONING_TAGS, XML_TOOL_NAMES, parse_parameters, split_markup
from ai_history.decoders.cline.results import add_task_result
from ai_history.decoders.cline.ui_log import add_response_row, get_row_kind, get_row_reasoning
from ai_history.decoders.cline.user_messages import StoredResult, unwrap_prompt

INTERRUPTION_PREFIX = "[Response interrupted by "
NO_RESPONSE = "Failure: I did not provide a response."
SUMMARY_TOOLS = ("summarize_task", "condense")


class ResponseReader:
    def __init__(self, builder: TranscriptBuilder, task_directory: Path) -> None:
        self._builder = builder
        self._task_directory = task_directory
        self._pending_calls: dict[str, str] = {}  # id -> name
        self._latest_call_ids: dict[str, str] = {}  # name -> id
        self._ui_output: list[str] = []
        self._ui_only_turn: TurnDraft | None = None  # the last response, if only the UI log has it

    def add_message(self, turn: TurnDraft, message: Record, rows: list[Record]) -> None:
        """Add an API `message` to `turn`. Its UI `rows` may have additional reasoning and command output."""
        self._pending_calls, self._ui_only_turn = {}, None
        self._ui_output = [get_str(row, "text") for row in rows if get_row_kind(row) == "command_output"]
        with self._builder.guard_record(message):
            self._add_blocks(turn, message)
        for reasoning in (get_row_reasoning(row) for row in rows if get_row_kind(row) == "reasoning"):
            if reasoning.strip() not in turn.reasoning:
                self._builder.append_reasoning(turn, reasoning)

    def add_row(self, turn: TurnDraft, row: Record) -> None:
        add_response_row(self._builder, turn, row)
        self._pending_calls = {call.id: call.name for call in turn.tool_calls}
        self._latest_call_ids, self._ui_only_turn = {}, turn

    def find_call_id(self, result: StoredResult) -> str:
        """Return the id of the call that `result` answers. A call can have two results, or an alias in the header."""
        pending_ids = (call_id for call_id, name in self._pending_calls.items() if name == result.name)
        fallback_id = "" if result.name in RESPONSE_ARGUMENTS else next(iter(self._pending_calls), "")
        return result.call_id or next(pending_ids, "") or self._latest_call_ids.get(result.name) or fallback_id

    def add_result(self, call_id: str, result: StoredResult) -> str:
        """Add `result` in place of the UI log's copy, and return the typed text that it quotes."""
        if call_id in self._pending_calls and (turn := self._ui_only_turn):
            self._ui_output = [ui_result.output for ui_result in turn.tool_results if ui_result.call_id == call_id]
            self._builder.remove_tool_results(turn, call_id)
        name = self._pending_calls.pop(call_id, result.name)
        output = ""
        with self._builder.guard_record({"header": result.header}, ALL_FIELDS):
            output = add_task_result(self._builder, call_id, result, self._task_directory, self._ui_output)
        return unwrap_prompt(output, name)[0]

    def _add_blocks(self, turn: TurnDraft, message: Record) -> None:
        builder, content = self._builder, message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        is_native = any(get_nested(block, "type") == "tool_use" for block in blocks)
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self._add_text(turn, text, () if is_native else XML_TOOL_NAMES)
                case {"type": "tool_use", "name": str(name)}:
                    self._add_call(turn, block.get("id"), name, block.get("input"))
                case {"type": "thinking" | "reasoning" | "thoughtSignature"}:
                    builder.append_reasoning(turn, block.get("thinking") or block.get("text"))
                case _:
                    add_content_block(builder, turn, block)
        for detail in () if turn.reasoning else get_records(message, "reasoning_details"):
            builder.append_reasoning(turn, detail.get("text") or detail.get("summary"))

    def _add_text(self, turn: TurnDraft, text: str, tool_names: tuple[str, ...]) -> None:
        builder, notice = self._builder, _find_trailing_notice(text)
        for tag, body in split_markup(text.removesuffix(notice), REASONING_TAGS, tool_names):
            if not tag:
                builder.append_text(
                    turn, body.removeprefix("</function_calls>").removesuffix("<function_calls>").strip()
                )
            elif tag in REASONING_TAGS:
                builder.append_reasoning(turn, body)
            else:
                self._add_call(turn, None, tag, parse_parameters(body))
        if notice:
            builder.add_event("notice", notice)

    def _add_call(self, turn: TurnDraft, stored_id: object, name: str, arguments: Any) -> None:
        call_id = self._latest_call_ids[name] = add_call(self._builder, turn, stored_id, name, arguments)
        self._pending_calls[call_id] = name
        if name in SUMMARY_TOOLS and (summary := get_str(arguments, "context")):
            self._builder.add_event("compaction", summary)


def _find_trailing_notice(text: str) -> str:
    """Return the suffix of a response's `text` that the harness wrote, or ""."""
    if text == NO_RESPONSE:
        return text
    offset = text.rfind(INTERRUPTION_PREFIX)
    return text[offset:] if offset >= 0 and "\n" not in text[offset:].strip() else ""
