"""Decoding of a task's UI log. Rows without a version have the format of early Cline."""

import re

from ai_history.decoders.base import (
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_nested,
    get_str,
    omit_keys,
    parse_embedded_json,
    read_json_array,
)
from ai_history.decoders.cline.calls import add_call
from ai_history.decoders.cline.fields import ROW_FIELDS
from ai_history.decoders.cline.markup import split_markup
from ai_history.decoders.cline.notices import add_notice
from ai_history.decoders.cline.ui_log import (
    RESPONSE_KINDS,
    add_response_row,
    get_row_images,
    get_row_kind,
    set_request_usage,
)

REASONING_TAGS = ("thinking", "observation", "thinking_summary", "execution_plan")
# Text that Kodu stores for a button click or for an empty prompt.
TEMPLATE_PROMPTS = (
    *("The user denied this operation.", "New message", "Continue the task."),
    "Check system logs for more information.",
    *("Please continue the task from where we left off.", "Let's resume the task from where we left off"),
    "Please check the images below for more information.",
    "Please check the images below for more information and continue the task from where we left off.",
)
DEBUG_TASK_PREFIX = (
    "I am working on debugging issues related to the open tabs in my workspace. I've attached the diagnostics"
)
NOTICE_KINDS = {
    *("payment_required", "unauthorized", "show_terminal", "terminal_view", "abort_automode", "memory_updated"),
    *("chat_finished", "request_limit_reached", "prompt_template_saved", "prompt_template_loaded"),
}
TOOL_STATE_KEYS = ("tool", "approvalState", "ts", "isSubMsg", "error", "userFeedback")
WRITE_TOOLS = ("write_to_file", "file_editor")  # their `content` is input; elsewhere it is the result
DETAIL_KEYS = ("saved_version", "commitHash", "branch")
KODU_ROW_FIELDS = FieldTable(
    consumed="modelId errorText hook",
    encoded="isError text.approvalState",
    duplicate="[type=ask].text.ts",
    bookkeeping="v isSubMessage isFetching isDone",
    nested={"": ROW_FIELDS},
)


def read_ui_log(source: Source) -> list[TranscriptBuilder]:
    reader = _UiLogReader(source)
    for index, row in enumerate(read_json_array(source.path)):
        reader.read(row, is_first=index == 0)
    return reader.builders


def _get_usage(row: Record) -> Record:
    names = {"tokensIn": "inputTokens", "tokensOut": "outputTokens", "cost": "cost"}
    names |= {"cacheReads": "inputCacheRead", "cacheWrites": "inputCacheWrite"}
    metrics = get_dict(row, "apiMetrics")
    return {name: metrics[key] for name, key in names.items() if key in metrics}


class _UiLogReader:
    def __init__(self, source: Source) -> None:
        self._main = self._current = TranscriptBuilder(source)
        self._main.title, self._main.started_at = source.metadata["title"], source.session_id
        self._response: TurnDraft | None = None
        self.builders = [self._main]

    def read(self, row: Record, *, is_first: bool) -> None:
        is_prompt = get_row_kind(row) == "user_feedback"
        with (self._main if is_prompt else self._current).guard_record(row, KODU_ROW_FIELDS):
            self._add_row(row, is_first=is_first)

    def _add_row(self, row: Record, *, is_first: bool) -> None:
        builder, kind, text, timestamp = self._current, get_row_kind(row), get_str(row, "text"), row.get("ts")
        if kind != "hook":  # a hook may use another model
            builder.model = row.get("modelId") or builder.model
        if (kind == "user_feedback" and text in TEMPLATE_PROMPTS) or (is_first and text.startswith(DEBUG_TASK_PREFIX)):
            builder.add_event("notice", text, timestamp)
            if row.get("images"):
                self._add_prompt(row | {"text": ""})
        elif kind == "user_feedback" or (is_first and kind in ("text", "task")):
            self._add_prompt(row)
        elif kind == "api_req_started":
            self._add_request(row)
        elif kind == "api_req_finished":
            set_request_usage(builder, self._get_or_add_response(timestamp), get_dict(parse_embedded_json(text)))
        elif kind == "text":
            turn = self._get_or_add_response(timestamp)
            for tag, body in split_markup(re.sub("</?kodu_action>", "", text), REASONING_TAGS):
                (builder.append_reasoning if tag else builder.append_text)(turn, body)
        elif kind == "tool" and (row.get("v") or '"approvalState"' in text):
            self._add_tool_step(parse_embedded_json(text), timestamp)
        elif kind in RESPONSE_KINDS:
            add_response_row(builder, self._get_or_add_response(timestamp), row)
        elif kind == "chat_truncated":
            builder.add_event("compaction", text, timestamp)
        elif kind == "custom_provider_error":
            builder.add_event("error", text, timestamp)
        elif kind == "hook":
            turn = builder.add_event("notice", {"type": kind, **get_dict(row, "hook")}, timestamp)
            builder.set_model(turn, get_str(row, "modelId"))
            set_request_usage(builder, turn, _get_usage(row))
        elif kind in NOTICE_KINDS:
            builder.add_event("notice", {"type": kind, "text": text}, timestamp)
        else:
            add_notice(builder, row)

    def _get_or_add_response(self, timestamp: object) -> TurnDraft:
        self._response = self._response or self._current.add_response(timestamp)
        return self._response

    def _add_prompt(self, row: Record) -> None:
        """Add the prompt in `row` to the main session, even while a subagent is active."""
        typed_text, context = row.get("text") or "", ""
        if (
            typed_text.rstrip().endswith("</additional-context>")
            and (start := typed_text.find("<additional-context>")) >= 0
        ):
            typed_text, context = typed_text[:start].rstrip(), typed_text[start:].rstrip()
        files = re.findall(r'<file path="([^"\n]+)"', context)
        self._main.add_prompt(
            typed_text, row.get("ts"), context_files=files, attachments=get_row_images(row), injected_context=context
        )
        self._response = None

    def _add_request(self, row: Record) -> None:
        builder = self._current
        turn = self._response = builder.add_response(row.get("ts"))
        builder.append_reasoning(turn, get_nested(row, "reasoning", "content"))
        set_request_usage(builder, turn, _get_usage(row) or get_dict(parse_embedded_json(row.get("text"))))
        if row.get("isError") and row.get("errorText"):
            builder.add_event("error", row["errorText"], row.get("ts"))

    def _add_tool_step(self, tool: Record, timestamp: object) -> None:
        builder, name, state = self._current, tool["tool"], tool.get("approvalState")
        output_keys = ("output",) if name in WRITE_TOOLS else ("output", "content")
        arguments = omit_keys(tool, (*TOOL_STATE_KEYS, *DETAIL_KEYS, *output_keys, "base64Image"))
        call_id = add_call(builder, self._get_or_add_response(timestamp), None, name, arguments)
        output = [tool[key] for key in (*output_keys, "error") if tool.get(key)]
        if screenshot := tool.get("base64Image"):
            output.append({"type": "image", "mimeType": "image/jpeg", "data": screenshot})
        details = {key: tool[key] for key in (*DETAIL_KEYS, "userFeedback") if tool.get(key)}
        if output or state in ("approved", "rejected", "error"):
            builder.add_tool_result(call_id, output, is_error=state in ("rejected", "error"), details=details)
        if state == "approved" and name in ("spawn_agent", "exit_agent"):
            self._current, self._response = (
                self._add_child_session(tool, timestamp) if name == "spawn_agent" else self._main,
                None,
            )

    def _add_child_session(self, tool: Record, timestamp: object) -> TranscriptBuilder:
        child = TranscriptBuilder(self._main.source, f"{self._main.session_id}-{timestamp}")
        child.parent_id, child.title, child.model = self._main.session_id, tool.get("agentName"), self._main.model
        child.add_prompt(get_str(tool, "instructions"), timestamp)
        self.builders.append(child)
        return child
