"""Conversion of steps to turns."""

import re

from ai_history.decoders.antigravity.steps import REVIEW_PREFIX, get_arguments, read_steps, split_request
from ai_history.decoders.base import (
    Event,
    FieldTable,
    Record,
    Source,
    ToolCallDraft,
    ToolKind,
    TranscriptBuilder,
    classify_tool,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    read_sidecar_text,
)

ENVELOPE_KEYS = {"step_index", "source", "type", "status", "created_at", "content"}
EVENTS: dict[str, Event] = {
    "EPHEMERAL_MESSAGE": "context",
    "CONVERSATION_HISTORY": "context",
    "KNOWLEDGE_ARTIFACTS": "context",
    "SYSTEM_MESSAGE": "notice",
    "ERROR_MESSAGE": "error",
    "CHECKPOINT": "compaction",
}
SUMMARY_ARGUMENTS = ("DirectoryPath", "Url", "Pattern")
MODEL_CHANGE = r"changed setting `Model Selection` from .*? to (.+?)\.(?:\s|<|$)"
INVALID_CALL_PREFIX = "There was a problem parsing the tool call"
ERROR_STATUSES = ("ERROR", "CANCELED")
EXIT_CODE = r"The command (?:failed with exit code:|exited with code) (-?\d{1,10})"
STEP_FIELDS = FieldTable(
    consumed="content thinking model tool_calls.name tool_calls.args",
    encoded="""step_index source [status=DONE].status [type=USER_INPUT].type [type=PLANNER_RESPONSE].type
        [type=USER_INPUT].created_at [type=PLANNER_RESPONSE].created_at [source=SYSTEM].created_at""",
    bookkeeping="[type=CONVERSATION_HISTORY].type",
)
# The short transcript has each argument as JSON text; a call's input has the parsed value.
SHORT_TRANSCRIPT_FIELDS = FieldTable(encoded=r"transcript\.jsonl.tool_calls.args")


def read_conversation(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    builder.title = source.metadata["title"]
    reader = _StepReader(builder)
    for step in read_steps(source.path):
        with builder.guard_record(step, STEP_FIELDS):
            reader.read(step, step.get("content") or "", step.get("created_at"))
    return builder


class _StepReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._pending_calls: list[ToolCallDraft] = []

    def read(self, step: Record, content: str, timestamp: object) -> None:
        builder = self._builder
        match step.get("source"), step.get("type"):
            case "USER_EXPLICIT" | None, "USER_INPUT":
                typed_text, injected_text = split_request(content)
                if change := re.search(MODEL_CHANGE, injected_text):
                    builder.model = change[1]
                if not typed_text and REVIEW_PREFIX in injected_text:  # the button that approves a plan
                    builder.add_event("command", injected_text, timestamp)
                else:
                    builder.add_prompt(typed_text, timestamp, injected_context=injected_text)
            case _, "PLANNER_RESPONSE":
                self._add_response(step, content, timestamp)
            case _, "ERROR_MESSAGE" if self._pending_calls and get_str(step, "error").startswith(INVALID_CALL_PREFIX):
                self._add_result(step | {"status": "ERROR"}, "", content)
            case _, str(kind) if kind in EVENTS:
                if kind == "CHECKPOINT" and (objective := re.search(r"# USER Objective:\s*\n(.+)", content)):
                    builder.title = builder.title or objective[1]
                self._add_event(EVENTS[kind], step, content, timestamp)
            case "MODEL", str(kind):
                self._add_result(step, kind, content)
            case str(origin), str() if origin.startswith(("USER_", "SYSTEM")):  # user actions in the editor
                self._add_event("context", step, content, timestamp)
            case _:
                builder.add_unknown_record(step, timestamp)

    def _add_event(self, event: Event, step: Record, content: str, timestamp: object) -> None:
        if extra_fields := omit_keys(step, ENVELOPE_KEYS):
            self._builder.add_event(
                event, {"text": content or get_str(extra_fields, "error"), **extra_fields}, timestamp
            )
        elif content:
            self._builder.add_event(event, content, timestamp)

    def _add_response(self, step: Record, content: str, timestamp: object) -> None:
        builder = self._builder
        turn = builder.add_response(timestamp, model=step.get("model"))
        builder.append_text(turn, content)
        builder.append_reasoning(turn, get_str(step, "thinking").strip())
        for call in get_records(step, "tool_calls"):
            arguments = get_arguments(call, builder.source.path)
            summary = next(filter(None, (get_nested(arguments, key) for key in SUMMARY_ARGUMENTS)), None)
            builder.add_tool_call(
                turn,
                None,
                call.get("name"),
                arguments,
                summary=summary,
                fallback_summary=get_str(arguments, "toolSummary"),
            )
        # An earlier call without a result must not be paired with a later call's result.
        self._pending_calls = list(turn.tool_calls) or self._pending_calls
        builder.set_usage(
            turn,
            input=step.get("input_tokens"),
            output=step.get("output_tokens"),
            cache_read=step.get("cache_read_tokens"),
        )

    def _add_result(self, step: Record, name: str, content: str) -> None:
        """Pair `step` with the oldest pending call of its kind, or else with the oldest. Calls have no ids."""
        kind: ToolKind = "edit" if name == "CODE_ACTION" else classify_tool(name)
        matching_indexes = (index for index, call in enumerate(self._pending_calls) if kind in (call.kind, "other"))
        call = self._pending_calls.pop(next(matching_indexes, 0)) if self._pending_calls else None
        details: Record = {}
        if call and call.kind == "shell" and (exit_code := re.search(EXIT_CODE, content[:300])):
            details["exitCode"] = int(exit_code[1])
        if (
            call
            and call.kind == "edit"
            and (diff := re.search(r"(?s)\[diff_block_start]\n(.*)\[diff_block_end]", content))
        ):
            details["diff"] = diff[1]
        if step.get("status") == "RUNNING":
            content = "\n".join(filter(None, (content, self._read_task_log(step, content))))
        self._builder.add_tool_result(
            call.id if call else None,
            content or get_str(step, "error"),
            name=name,
            is_error=step.get("status") in ERROR_STATUSES or details.get("exitCode"),
            details=details,
            is_pruned=bool(step.get("truncated_fields")),
        )

    def _read_task_log(self, step: Record, content: str) -> str | None:
        """Return the output of a background command, or None if its log file is missing."""
        match = re.search(r"\btask-(\d+)", content)
        task_number = match[1] if match else step.get("step_index")
        return read_sidecar_text(self._builder.source.path.parent.parent, "tasks", f"task-{task_number}.log")
