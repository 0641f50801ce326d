"""Conversion of a session's requests (a prompt and its complete response) to turns."""

from collections import Counter
from typing import Any

from ai_history.decoders.base import (
    UNFINISHED_KEY,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_nested,
    get_records,
    get_str,
    get_uri_location,
    normalize_timestamp,
    omit_keys,
    report_missing_data,
)
from ai_history.decoders.copilot_chat.extension_logs import EventLog
from ai_history.decoders.copilot_chat.fields import (
    ATTACHED_FILE_FIELDS,
    CALLS_FIELDS,
    REQUEST_FIELDS,
    ROUND_FIELDS,
    SESSION_FIELDS,
    UNUSED_ROUND_FIELDS,
)
from ai_history.decoders.copilot_chat.responses import (
    FIRST_STEP_NAME,
    NOTICE_PART_KINDS,
    ResponseStep,
    ToolInvocation,
    parse_response,
)
from ai_history.decoders.copilot_chat.state import read_state
from ai_history.decoders.copilot_chat.tools import (
    add_tool_call,
    add_tool_result,
    decode_bytes,
    get_edited_files,
    get_text_edits,
)

PLACEHOLDER_TITLE = "New Chat"
GENERATED_REQUEST_KEYS = (
    "confirmation",
    "isSystemInitiated",
    "hiddenFromTranscript",
    "requestHiddenFromTranscript",
    "origin",
)

COMPACTION_TEXT = "Compacted conversation."
CANCELLED_STATE = 2
RUNNING_STATES = (0, 4)  # pending, or waiting for user input


def read_session(source: Source) -> TranscriptBuilder:
    state = read_state(source.path, source.session_id)
    session, builder = state.session, TranscriptBuilder(source)
    title = session.get("customTitle") or session.get("computedTitle") or source.metadata["title"]
    builder.title = None if title == PLACEHOLDER_TITLE else title
    builder.started_at, builder.git_branch = session.get("creationDate"), source.metadata.get("branch")
    builder.add_session_metadata(session, SESSION_FIELDS)
    builder.add_session_metadata({"sessions": source.metadata.get("row"), "log": state.log_fields}, SESSION_FIELDS)
    if state.is_first_line_missing:
        report_missing_data(source.path, "the log's first line is missing, along with any requests that it contained")
    decoder = _RequestDecoder(builder)
    for request, is_active in state.requests:
        with builder.guard_record(request):
            builder.is_active = is_active and not _is_request_undone(request)
            decoder.add_request(request)
    builder.is_active, builder.is_inherited = True, False
    for entry in state.unparsed_entries:
        builder.add_unknown_record(entry)
    return builder


class _RequestDecoder:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._log = EventLog(builder.source)
        self._summaries: set[str] = set()
        self._deferred_calls: dict[ToolInvocation, tuple[TurnDraft, str]] = {}

    def add_request(self, request: Record) -> None:
        builder, metadata = self._builder, get_dict(request, "result", "metadata")
        # A fork overwrites `timestamp` in the requests that it copies, but not `responseTimestamp`.
        request_timestamp, response_timestamp = (
            normalize_timestamp(request.get("timestamp")),
            normalize_timestamp(request.get("responseTimestamp")),
        )
        builder.is_inherited = "" < response_timestamp < min(request_timestamp, normalize_timestamp(builder.started_at))
        builder.provider, selected_model = _parse_model_id(get_str(request, "modelId"))
        builder.model = metadata.get("resolvedModel") or selected_model
        builder.agent_version = get_str(request, "agent", "extensionVersion") or builder.agent_version
        self._add_prompt(request, response_timestamp if builder.is_inherited else request_timestamp)
        prompt = builder.turns[-1]  # keeps the request's metadata, since it exists before any response does
        deferred_calls, self._deferred_calls = self._deferred_calls, {}
        steps, other_parts = parse_response(request, list(deferred_calls))
        for call, (turn, call_id) in deferred_calls.items():
            self._add_result(turn, call_id, call, get_dict(metadata, "toolCallResults"))
        is_active = builder.is_active
        responses = []
        for step in steps:
            builder.is_active = is_active and not step.is_undone
            responses.append(self._add_step(request, step))
        builder.is_active = is_active
        # Token counts grow with the response, so they go on its first turn, which every export has.
        first_response = next(
            (turn for turn, step in zip(responses, steps, strict=True) if step.name == FIRST_STEP_NAME), None
        )
        first_response = first_response or builder.add_response(turn_id=_format_turn_id(request, FIRST_STEP_NAME))
        usage = get_dict(request, "result", "usage")
        builder.set_usage(
            first_response,
            input=request.get("promptTokens") or metadata.get("promptTokens") or usage.get("promptTokens"),
            output=request.get("completionTokens") or metadata.get("outputTokens") or usage.get("completionTokens"),
        )
        self._add_notices(request, other_parts)
        builder.add_metadata(prompt, request | {"agent": get_str(request, "agent", "id")}, REQUEST_FIELDS)
        used_round_ids = {id(step.model_round) for step in steps}
        unused_rounds = [entry for entry in get_records(metadata, "toolCallRounds") if id(entry) not in used_round_ids]
        builder.add_metadata(prompt, {"toolCallRounds": unused_rounds}, UNUSED_ROUND_FIELDS)
        end_timestamp = get_nested(request, "modelState", "completedAt")
        for summary in (metadata.get("summary"), *get_records(metadata, "summaries")):
            self._add_summary(summary, end_timestamp)
        error = get_dict(request, "result", "errorDetails") or get_dict(request, "responseErrorDetails")
        if message := get_str(error, "message"):
            builder.add_event("error", message, end_timestamp)
        elif request.get("isCanceled") or get_nested(request, "modelState", "value") == CANCELLED_STATE:
            builder.add_event("notice", "Cancelled", end_timestamp)

    def _add_prompt(self, request: Record, timestamp: str) -> None:
        text, request_id = get_str(request, "message") or get_str(request, "message", "text"), request.get("requestId")
        if any(map(request.get, GENERATED_REQUEST_KEYS)):
            context = _get_rendered_prompt(request)
            self._builder.add_event(
                "notice", {"text": text, "context": context} if context else text, timestamp, turn_id=request_id
            )
            return
        files, images, attached_variables, other_variables = [], [], [], []
        for variable in get_records(request, "variableData", "variables"):
            kind, value = variable.get("kind"), variable.get("value")
            is_explicit = not get_str(variable, "id").startswith(("vscode.implicit", "vscode.prompt."))
            location = get_uri_location(get_nested(value, "uri") or value) if isinstance(value, dict) else None
            if kind == "image" or variable.get("isImage"):
                images.append(create_attachment(variable.get("name"), variable.get("mimeType"), decode_bytes(value)))
                attached_variables.append(omit_keys(variable, {"value"}) if images[-1].data else variable)
            elif kind in ("file", "directory", None) and is_explicit and location:
                files.append(location)
                attached_variables.append(variable)
            else:
                other_variables.append(variable)
        context_fields = {
            "text": _get_rendered_prompt(request),
            "variables": other_variables,
            "editedFiles": request.get("editedFileEvents"),
        }
        injected_context = {name: value for name, value in context_fields.items() if value}
        turn = self._builder.add_prompt(
            text,
            timestamp,
            turn_id=request_id,
            context_files=files,
            attachments=images,
            injected_context=injected_context,
        )
        self._builder.add_metadata(turn, {"variables": attached_variables}, ATTACHED_FILE_FIELDS)

    def _add_step(self, request: Record, step: ResponseStep) -> TurnDraft:
        builder = self._builder
        turn = builder.add_response(
            step.model_round.get("timestamp"),
            turn_id=_format_turn_id(request, step.name),
            model=step.model_round.get("modelId"),
        )
        builder.add_metadata(turn, step.model_round, ROUND_FIELDS)
        builder.append_reasoning(turn, step.thinking)
        if get_nested(request, "slashCommand", "name") == "compact" or step.text.strip() == COMPACTION_TEXT:
            builder.add_event("notice", step.text)
        else:
            builder.append_text(turn, step.text)
        results = get_dict(request, "result", "metadata", "toolCallResults")
        for call in step.calls:
            with builder.guard_record(call.request or call.part):
                call_id = add_tool_call(builder, turn, call, self._log)
                if call.is_deferred:
                    self._deferred_calls[call] = turn, call_id
                else:
                    self._add_result(turn, call_id, call, results)
        builder.add_modified_files(turn, get_edited_files(step.edits))
        if text_edits := get_text_edits(step.edits):
            builder.set_detail(turn, {"edits": text_edits})
        if (turn.text or turn.reasoning) and get_nested(request, "modelState", "value") in RUNNING_STATES:
            builder.set_detail(turn, {**(turn.detail or {}), UNFINISHED_KEY: True})
        self._add_summary(step.model_round.get("summary"), None)
        return turn

    def _add_result(self, turn: TurnDraft, call_id: str, call: ToolInvocation, results: Record) -> None:
        stored_result = results.get(get_str(call.request, "id"))
        record = call.part | {
            "toolCall": call.request,
            "toolCallResult": stored_result,
            "subagentParts": call.child_parts,
        }
        self._builder.add_metadata(turn, {"toolInvocations": {call_id: record}}, CALLS_FIELDS)
        add_tool_result(self._builder, turn, call_id, call, results, self._log)

    def _add_notices(self, request: Record, parts: list[Any]) -> None:
        """Add `parts` as notices with stable ids, since a question's part changes when it is answered."""
        kind_counts: Counter[str] = Counter()
        for part in parts:
            if (kind := get_nested(part, "kind")) not in NOTICE_PART_KINDS:
                self._builder.add_unknown_record(part)
                continue
            kind_counts[kind] += 1
            values = (part.get(key) for key in ("title", "message", "content", "invocationMessage"))
            texts = filter(None, (get_str(value) or get_str(value, "value") for value in values))
            detail = omit_keys(part, {"isUsed"}) | {"text": "\n".join(texts) or kind}
            self._builder.add_event("notice", detail, turn_id=_format_turn_id(request, f"{kind}-{kind_counts[kind]}"))

    def _add_summary(self, summary: Any, timestamp: object) -> None:
        if (text := get_str(summary) or get_str(summary, "text")) and text not in self._summaries:
            self._summaries.add(text)
            self._builder.add_event("compaction", text, timestamp)


def _is_request_undone(request: Record) -> bool:
    """Return whether all of `request` was undone. With `afterUndoStop`, only the end of its response was."""
    removal = request.get("shouldBeRemovedOnSend")
    return bool(request.get("isHidden") or removal) and not get_str(removal, "afterUndoStop")


def _format_turn_id(request: Record, name: str) -> str | None:
    return f"{request_id}/{name}" if (request_id := get_str(request, "requestId")) else None


def _parse_model_id(selected_model: str) -> tuple[str, str | None]:
    vendor, _, model = selected_model.partition("/") if "/" in selected_model else ("", "", selected_model)
    if vendor == "customendpoint":
        model = model.partition("/")[2] or model
    return vendor, None if model == "auto" else model


def _get_rendered_prompt(request: Record) -> str:
    """Return the prompt as sent to the model, including injected context."""
    metadata = get_dict(request, "result", "metadata")
    parts = (part for key in ("renderedGlobalContext", "renderedUserMessage") for part in get_records(metadata, key))
    return "\n".join(filter(None, (get_str(part, "text") for part in parts)))
