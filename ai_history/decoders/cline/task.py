"""Decoding of a task directory: prompts and usage come from the UI log, responses from the API log."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    CorruptRecord,
    Record,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    find_paths,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    parse_embedded_json,
    read_json_array,
    read_sidecar_json,
    report_corrupt_data,
    split_content,
)
from ai_history.decoders.cline.calls import RESPONSE_ARGUMENTS
from ai_history.decoders.cline.discovery import INDEX_ENTRY_FILE, METADATA_FILE, TASK_FILES
from ai_history.decoders.cline.fields import (
    ALL_FIELDS,
    API_MESSAGE_FIELDS,
    REQUEST_FIELDS,
    ROW_FIELDS,
    TASK_SIDECAR_FIELDS,
)
from ai_history.decoders.cline.notices import add_notice, add_row_as_notice, is_citation_list
from ai_history.decoders.cline.responses import ResponseReader
from ai_history.decoders.cline.ui_log import (
    CALL_KINDS,
    RESPONSE_KINDS,
    Request,
    get_row_images,
    get_row_kind,
    match_requests,
    set_request_usage,
    split_requests,
)
from ai_history.decoders.cline.user_messages import (
    extract_mentioned_files,
    parse_user_message,
    restore_mentions,
    split_request_text,
    unwrap_prompt,
)

MAX_TITLE_LENGTH = 80
# Replies that Kilo's CLI generates in a headless run.
AUTOMATIC_REPLY_PREFIXES = (
    "This process is running in non-interactive CI mode.",
    "This operation was automatically rejected in CI",
)


def read_task(builder: TranscriptBuilder, task_directory: Path) -> TranscriptBuilder:
    files: dict[str, list[Record]] = {}
    for path in (path for name in TASK_FILES for path in find_paths(task_directory, name)):
        with catch_errors(path, is_data_loss=False):
            files[path.name] = read_json_array(path)
    if not files:
        report_corrupt_data(task_directory, "no log file of this task is readable", is_data_loss=True)
    messages, rows, legacy_records = (files.get(name, []) for name in TASK_FILES)
    if any("role" in record for record in legacy_records):  # releases of 2024 used this file name for either log
        messages = messages or legacy_records
    else:
        rows = rows or legacy_records
    is_complete = messages and rows and not any(isinstance(records[-1], CorruptRecord) for records in (messages, rows))
    builder.is_partial = not is_complete
    add_task_turns(builder, task_directory, messages, rows)
    return builder


def add_task_turns(
    builder: TranscriptBuilder, task_directory: Path, messages: list[Record], rows: list[Record]
) -> None:
    _TaskReader(builder, task_directory, rows).read(messages)


def derive_title(task_text: str) -> str:
    return task_text.strip().partition("\n")[0][:MAX_TITLE_LENGTH]


def _get_message_usage(message: Record | None) -> Record:
    names = {"tokensIn": "prompt", "tokensOut": "completion", "cacheReads": "cached"}
    counts = {name: get_nested(message, "metrics", "tokens", key) for name, key in names.items()}
    return counts | {"cost": get_nested(message, "metrics", "cost")}


class _TaskReader:
    def __init__(self, builder: TranscriptBuilder, task_directory: Path, rows: list[Record]) -> None:
        self._builder = builder
        self._requests = split_requests(rows)
        self._next_request_index = 0  # the first request that has not been added
        self._first_row = rows[0] if rows else None
        self._summaries = [summary for row in rows if (summary := get_str(row, "contextCondense", "summary"))]
        self._task_metadata = read_sidecar_json(task_directory / METADATA_FILE)
        for sidecar in (self._task_metadata, read_sidecar_json(task_directory / INDEX_ENTRY_FILE)):
            builder.add_session_metadata(sidecar, TASK_SIDECAR_FIELDS)
        self._prompts: list[TurnDraft] = []  # since the last API response
        self._deferred_prompts = Request({})  # prompts that follow messages missing from the UI log
        self._in_flight: Request | None = None  # the last request, if the API log ends with its message
        self._responses = ResponseReader(builder, task_directory)

    def read(self, messages: list[Record]) -> None:
        builder = self._builder
        builder.started_at = builder.session_id  # Cline's task ids are timestamps
        builder.agent_version = get_nested(self._task_metadata, "environment_history", 0, "cline_version")
        if not messages:
            self._read_request_texts()
        request_indexes = list(match_requests(messages, self._requests))
        for message_index, (message, index) in enumerate(zip(messages, request_indexes, strict=True)):
            self._add_requests_before(index)
            if message.get("role") == "assistant" and get_nested(request_indexes, message_index + 1) == index:
                self._deferred_prompts.rows += self._get_pending_request(index).pop_prompts_after(
                    messages[message_index + 1]
                )
            self._add_message(message, index)
        if get_nested(messages, -1, "role") == "user" and request_indexes[-1] == len(self._requests) - 1:
            self._in_flight = self._requests[-1]
        self._add_requests_before(len(self._requests))

    def _read_request_texts(self) -> None:
        """Recover results and attachments from the message text in each request row, if the API log is missing."""
        for index, (previous_request, request) in enumerate(pairwise(self._requests), 1):
            self._add_requests_before(index)
            # A retry or a resume sends the previous text again.
            if message_text := request.message_text.removeprefix(previous_request.message_text):
                self._add_user_message(split_request_text(message_text), request.row.get("ts"))
            self._prompts = []

    def _add_requests_before(self, index: int) -> None:
        if self._deferred_prompts.rows and index >= self._next_request_index:
            self._add_request(self._deferred_prompts, None)
            self._deferred_prompts = Request({})
        for request in self._requests[self._next_request_index : index]:
            self._next_request_index += 1
            self._add_request(request, None)

    def _add_message(self, message: Record, index: int) -> None:
        request = self._get_pending_request(index)
        is_summary = message.get("isSummary") is True or message.get("isTruncationMarker") is True
        role = message.get("role") if isinstance(message.get("content"), str | list) else None
        is_response = role == "assistant" and not is_summary
        # `_add_response` collects the metadata of a response, because its request can add other turns too.
        with self._builder.guard_record(message, None if is_response else API_MESSAGE_FIELDS):
            if is_summary:
                self._add_summary(message)
            elif is_response:
                self._prompts = []
                self._next_request_index += bool(request.row)
                self._add_request(request if request.row else Request({"ts": message.get("ts")}), message)
            elif role == "user":
                self._add_user_message(message["content"], request.row.get("ts") or message.get("ts"))
            elif message.get("type") != "reasoning":  # encrypted; the UI log has the readable summary
                self._builder.add_unknown_record(message, message.get("ts"))

    def _get_pending_request(self, index: int) -> Request:
        """Return the request at `index` if it is the next to be added, otherwise an empty request."""
        return self._requests[index] if index == self._next_request_index < len(self._requests) else Request({})

    def _add_summary(self, message: Record) -> None:
        text = split_content(message["content"])[0]
        if ui_summary := next((summary for summary in self._summaries if summary in text), None):
            heading, _, remaining_text = map(str.strip, text.partition(ui_summary))
            if self._builder.turns:
                self._builder.add_metadata(self._builder.turns[-1], {"summaryHeading": heading}, ALL_FIELDS)
            if remaining_text:
                self._builder.add_event("context", remaining_text, message.get("ts"))
        else:
            self._builder.add_event("compaction", text, message.get("ts"))

    def _add_request(self, request: Request, message: Record | None) -> None:
        builder, turn, follows_corrupt_row = self._builder, None, False
        for row in request.rows:
            with builder.guard_record(row, ROW_FIELDS):
                kind = "task" if row is self._first_row and get_row_kind(row) == "text" else get_row_kind(row)
                follows_corrupt_row = follows_corrupt_row or not kind  # the corrupt row may have started a request
                if turn is None and (kind in RESPONSE_KINDS or (kind == "user_feedback" and request.row)):
                    turn = self._add_response(request, message)
                if kind in ("task", "user_feedback"):
                    self._add_prompt(row.get("text") or "", row)
                elif turn is None or kind not in RESPONSE_KINDS:
                    add_notice(builder, row)
                elif (follows_corrupt_row and message) or (request is self._in_flight and kind in CALL_KINDS):
                    add_row_as_notice(builder, row)
                elif message is None:
                    self._responses.add_row(turn, row)
                elif kind == "text" and is_citation_list(row, turn):
                    add_row_as_notice(builder, row)
                if row.get("type") == "ask" and '"selected"' in get_str(row, "text"):
                    self._add_selected_option(row)
        if turn is None and request.row:
            self._add_response(request, message)
        if failure := request.info.get("streamingFailedMessage"):
            builder.add_event("error", failure, request.row.get("ts"))

    def _add_selected_option(self, row: Record) -> None:
        if get_row_kind(row) != "tool" and (option := get_str(parse_embedded_json(row["text"]), "selected")):
            self._add_prompt(option, row)

    def _add_prompt(self, text: str, row: Record) -> None:
        builder, files = self._builder, get_list(row, "files")
        if text.startswith(AUTOMATIC_REPLY_PREFIXES):
            builder.add_event("notice", text, row.get("ts"))
            return
        self._prompts.append(
            builder.add_prompt(text, row.get("ts"), context_files=files, attachments=get_row_images(row))
        )
        if builder.parent_id:
            builder.title = builder.title or derive_title(text)

    def _add_response(self, request: Request, message: Record | None) -> TurnDraft:
        """Add a response with the timestamp and id of `request`, which stay the same once the API log has `message`."""
        builder, timestamp = self._builder, request.row.get("ts")
        model = get_dict(message, "modelInfo") or get_dict(request.row, "modelInfo")
        model = model or self._find_latest_change("model_usage", timestamp)
        environment = self._find_latest_change("environment_history", timestamp)
        builder.agent_version = environment.get("cline_version") or builder.agent_version
        builder.provider = model.get("providerId") or model.get("model_provider_id")
        turn_id = f"{builder.session_id}-{timestamp}" if isinstance(timestamp, int) else None
        turn = builder.add_response(timestamp, turn_id=turn_id, model=model.get("modelId") or model.get("model_id"))
        set_request_usage(builder, turn, request.info if "tokensIn" in request.info else _get_message_usage(message))
        if message:
            self._responses.add_message(turn, message, request.rows)
            builder.add_metadata(turn, message, API_MESSAGE_FIELDS)
        builder.add_metadata(turn, request.row | {"text": request.info}, REQUEST_FIELDS)
        return turn

    def _find_latest_change(self, key: str, timestamp: Any) -> Record:
        """Return the last entry of the task metadata's list `key` that is not later than `timestamp`."""
        changes = (
            change for change in get_records(self._task_metadata, key)[::-1] if isinstance(change.get("ts"), int)
        )
        return next((change for change in changes if isinstance(timestamp, int) and change["ts"] <= timestamp), {})

    def _add_user_message(self, content: Any, timestamp: Any) -> None:
        results, texts, images = parse_user_message(content)
        typed_texts = []
        for result in results:
            if (call_id := self._responses.find_call_id(result)) or result.name not in RESPONSE_ARGUMENTS:
                typed_texts.append(self._responses.add_result(call_id, result))
            else:  # the UI log has that call as text
                texts.insert(0, split_content(result.blocks)[0])
        unwrapped = [unwrap_prompt(text) for text in texts]
        if not self._prompts and self._has_ui_log_gap():
            for text in filter(None, (*typed_texts, *(text for text, _ in unwrapped))):
                self._add_prompt(restore_mentions(text), {"ts": timestamp})
        context = "\n\n".join(
            filter(None, (remaining_text for _, remaining_text in unwrapped) if self._prompts else texts)
        )
        if model := re.search(r"<model>([^<\n]+)</model>", context.rpartition("<environment_details>")[2]):
            self._builder.model = model[1]
        if not self._prompts:
            if context or images:
                self._builder.add_event("context", context, timestamp, attachments=images)
            return
        turn = self._prompts[-1]
        prompt_texts = {get_str(prompt.detail) if prompt.event else prompt.text for prompt in self._prompts}
        rewritten_texts = [text for text, _ in unwrapped if text and text not in prompt_texts]
        self._builder.add_metadata(turn, {"sentText": rewritten_texts}, ALL_FIELDS)
        self._builder.add_context_files(turn, [file for text in texts for file in extract_mentioned_files(text)])
        self._builder.add_attachments(turn, [image for image in images if image not in turn.attachments])
        if turn.role == "user":
            self._builder.set_detail(turn, "\n\n".join(filter(None, (turn.detail, context))) or None)
        elif context:
            self._builder.add_event("context", context, timestamp)

    def _has_ui_log_gap(self) -> bool:
        if self._deferred_prompts.rows or self._next_request_index == len(self._requests):
            return True
        return any(isinstance(row, CorruptRecord) for row in self._requests[self._next_request_index - 1].rows)
