"""Reader for tool calls. A result is merged from the output sent to the model and the execution event."""

import re
from collections import defaultdict
from typing import Any

from ai_history.decoders.base import (
    PATCH_START,
    FieldTable,
    Record,
    ToolKind,
    ToolResultDraft,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_str,
    get_unique_id,
    normalize_timestamp,
    omit_keys,
    parse_embedded_json,
    split_content,
    summarize_tool_call,
)
from ai_history.decoders.codex import outputs, questions
from ai_history.decoders.codex.fields import CONSUMED_PAYLOAD_FIELDS, EXECUTION_RECORD_FIELDS, PASSTHROUGH_KEY
from ai_history.decoders.codex.outputs import ToolOutcome
from ai_history.decoders.codex.responses import ResponseTracker
from ai_history.decoders.codex.wrappers import is_task

SCRIPT_TOOLS = ("exec", "js_repl")
HOSTED_ID_PREFIXES = ("ws_", "ig_")  # web searches and image generations, whose response item follows the event
ENVELOPE_KEYS = ("type", "id", "call_id", "status", "result", PASSTHROUGH_KEY)
TOOL_KINDS: dict[str, ToolKind] = {"send_input": "agent", "send_message": "agent", "followup_task": "agent"}


class ToolReader:
    def __init__(self, builder: TranscriptBuilder, responses: ResponseTracker, *, is_delegated: bool) -> None:
        self._builder = builder
        self._responses = responses
        self._is_delegated = is_delegated
        self._pending_forms: dict[str, Any] = {}  # the questions that wait for an answer, by call id
        self._scripts_by_task: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)  # task -> (time, call id)
        # Call id -> (result read from one stream, whether that was the model's stream, the call).
        self._partial_results: dict[str, tuple[ToolResultDraft, bool, object]] = {}
        self.task_id = ""

    def add_function_call(self, item: Record, timestamp: Any) -> None:
        name, raw_arguments = get_str(item, "name"), item.get("arguments")
        kind = TOOL_KINDS.get(name)
        if "namespace" in item and get_str(item, "namespace").startswith("mcp"):
            kind = "other"
        elif isinstance(raw_arguments, str) and PATCH_START in raw_arguments and "apply_patch" in raw_arguments[:100]:
            kind = "edit"  # a patch sent through the shell
        turn, arguments = self._responses.get_or_add_response(item, timestamp), parse_embedded_json(raw_arguments)
        self._builder.add_tool_call(turn, item.get("call_id"), name, arguments, kind=kind)
        if name in questions.ASYNC_MESSAGE_TOOLS:
            self._builder.append_text(turn, questions.format_async_message(arguments))
        elif name == "request_user_input" and not self._is_delegated:
            self._pending_forms[get_str(item, "call_id")] = arguments

    def add_custom_call(self, item: Record, timestamp: Any) -> None:
        name, text, turn = item.get("name"), item.get("input"), self._responses.get_or_add_response(item, timestamp)
        is_script = name in SCRIPT_TOOLS and isinstance(text, str)
        kind, summary = _describe_script(str(text)) if is_script else (None, None)
        call_id = self._builder.add_tool_call(turn, item.get("call_id"), name, text, kind=kind, summary=summary)
        if is_script:
            self._scripts_by_task[self.task_id].append((get_str(timestamp), call_id))

    def add_builtin_call(self, item: Record, timestamp: Any) -> None:
        turn = self._responses.get_or_add_response(item, timestamp)
        arguments = parse_embedded_json(item.get("action") or item.get("arguments")) or omit_keys(item, ENVELOPE_KEYS)
        self._builder.add_tool_call(turn, item.get("call_id") or item.get("id"), item["type"], arguments)
        if image := get_str(item, "result"):
            self._builder.add_attachments(turn, [create_attachment(None, "image/png", image)])

    def add_output(self, item: Record, timestamp: Any) -> None:
        stored_output = item["output"] if "output" in item else omit_keys(item, ENVELOPE_KEYS)
        self._responses.close_response()
        if not (call_id := get_str(item, "call_id")) and "name" in item:
            self._add_unsolicited_output(item, timestamp)
            return
        self._merge_result(call_id, outputs.parse_output(stored_output), is_from_model=True)
        if call_id in self._pending_forms:
            self._add_form_answers(self._pending_forms.pop(call_id), item, timestamp)

    def add_command_execution(self, event: Record, timestamp: Any) -> FieldTable:
        outcome, is_user_command = outputs.parse_command_event(event), event.get("source") == "user_shell"
        if not is_user_command and self._builder.find_tool_call(call_id := _get_call_id(event)):
            self._merge_result(call_id, outcome)
            return EXECUTION_RECORD_FIELDS
        outcome.details["command"] = command = summarize_tool_call("shell", event)
        if is_user_command:
            self._builder.add_event("command", {"text": f"!{command}\n{outcome.content}", **outcome.details}, timestamp)
        else:
            self._add_nested_result(event, outcome, timestamp)
        return EXECUTION_RECORD_FIELDS

    def add_patch_execution(self, event: Record, timestamp: Any) -> FieldTable:
        outcome = outputs.parse_patch_event(event)
        if self._builder.find_tool_call(call_id := _get_call_id(event)):
            self._merge_result(call_id, outcome)
        else:
            call_id = self._add_nested_result(event, outcome, timestamp)
        if not outcome.is_error:
            self._builder.add_modified_files(self._get_calling_turn(call_id), outputs.get_changed_files(event))
        return EXECUTION_RECORD_FIELDS

    def add_other_execution(self, event: Record, timestamp: Any) -> FieldTable:
        """Add an execution `event`. For a direct call, only its error state and search results are new."""
        results = {"results": event["results"]} if event.get("results") else {}
        if self._builder.find_tool_call(call_id := _get_call_id(event)):
            if (is_error := outputs.has_failed(event)) or results:
                self._merge_result(call_id, ToolOutcome("", is_error, results))
        elif results or not call_id.startswith(HOSTED_ID_PREFIXES):
            self._add_nested_result(event, outputs.parse_other_event(event), timestamp)
            return CONSUMED_PAYLOAD_FIELDS
        return EXECUTION_RECORD_FIELDS

    def _add_unsolicited_output(self, item: Record, timestamp: Any) -> None:
        """Add an output that has no call: a request from another thread, or a goal's objective."""
        text, images = split_content(item.get("output"))
        turn = self._builder.add_event(
            "task" if is_task(text) else "context", text, timestamp, turn_id=get_unique_id(item.get("id"))
        )
        self._builder.add_attachments(turn, images)

    def _add_form_answers(self, arguments: Any, item: Record, timestamp: Any) -> None:
        if typed_text := questions.extract_typed_answers(arguments, get_str(item, "output")):
            self._builder.add_prompt(typed_text, timestamp, turn_id=get_unique_id(item.get("id")))

    def _get_calling_turn(self, call_id: str) -> TurnDraft:
        return self._builder.find_calling_turn(call_id) or self._builder.turns[-1]

    def _merge_result(self, call_id: str, outcome: ToolOutcome, *, is_from_model: bool = False) -> None:
        call = self._builder.find_tool_call(call_id)
        result, was_from_model, matched_call = self._partial_results.pop(call_id, (None, is_from_model, None))
        # Some providers use a call id again in a later response.
        if result is None or was_from_model == is_from_model or matched_call is not call:
            self._partial_results[call_id] = self._add_result(call_id, outcome).tool_results[-1], is_from_model, call
            return
        output, is_error, details = outcome
        if not isinstance(output, str):
            output, images = split_content(output)
            self._builder.add_attachments(self._get_calling_turn(call_id), images)
        details = {**(result.details or {}), **details}
        if output != result.output:
            shorter, output = sorted((result.output, output), key=len)
            # The model's copy has a header, and may be cut shorter than the event's.
            if not output.endswith(shorter) and (shorter.partition("\nOutput:\n")[2] or shorter) not in output:
                details["otherCopy"] = shorter
        self._builder.update_tool_result(result, output, details, is_error=is_error)

    def _add_nested_result(self, event: Record, outcome: ToolOutcome, timestamp: Any) -> str:
        """Add `outcome` to the script call that started it, which is not always the most recent one."""
        scripts = self._scripts_by_task.get(get_str(event, "turn_id") or self.task_id)
        if not scripts:
            self._builder.add_event("notice", event, timestamp)
            return ""
        call_id = scripts[-1][1]
        if len(scripts) > 1 and (started_at := normalize_timestamp(event.get("started_at_ms"))):
            call_id = next((call for called_at, call in reversed(scripts) if called_at <= started_at), call_id)
        self._add_result(call_id, outcome)
        return call_id

    def _add_result(self, call_id: str, outcome: ToolOutcome) -> TurnDraft:
        return self._builder.add_tool_result(
            call_id, outcome.content, is_error=outcome.is_error, details=outcome.details
        )


def _get_call_id(event: Record) -> str:
    return get_str(event.get("call_id") or event.get("id"))


def _describe_script(script: str) -> tuple[ToolKind, str | None]:
    """Return the tool kind and summary of a code mode `script`, from the commands or patches that it contains."""
    if PATCH_START in script and "tools.apply_patch" in script:
        files = re.findall(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\\n|\n)", script)
        return "edit", ", ".join(files)
    if commands := re.findall(r'\bcmd"?: ?("[^"\\]*+(?>(?:\\.[^"\\]*+)*)")', script):
        decoded = parse_embedded_json(f"[{','.join(commands)}]")
        return "shell", "; ".join(decoded if isinstance(decoded, list) else commands)
    return "shell" if "tools.exec_command" in script or "tools.write_stdin" in script else "other", None
