"""The rows of `ui_messages.json`, grouped by the request that they follow."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_str,
    omit_keys,
    parse_embedded_json,
)
from ai_history.decoders.cline.calls import add_call, can_include_cache
from ai_history.decoders.cline.fields import QUESTION_FIELDS

TEXT_KINDS = {"text", "completion_result", "followup", "plan_mode_respond", "plan_mode_response", "act_mode_respond"}
CALL_KINDS = {"tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", "use_subagents"}
OUTPUT_KINDS = {
    "command_output",
    "mcp_server_response",
    "browser_action_result",
    "subtask_result",
    "codebase_search_result",
}
AUXILIARY_KINDS = {
    *("user_feedback_diff", "task_progress", "new_task", "condense", "summarize_task", "report_bug", "diff_error"),
    *("generate_explanation", "clineignore_error", "rooignore_error", "command_permission_denied"),
}
# The UI's rendering of a response and its results, decoded only if the API log lacks the response.
RESPONSE_KINDS = {"reasoning", *TEXT_KINDS, *CALL_KINDS, *OUTPUT_KINDS, *AUXILIARY_KINDS}


def get_row_kind(row: Record) -> str:
    kind = row.get("say") or row.get("ask")
    return kind if isinstance(kind, str) else ""


def get_row_images(row: Record) -> list[AttachmentDraft]:
    return [create_attachment(data=image) for image in get_list(row, "images")]


def get_row_reasoning(row: Record) -> str:
    return get_str(row, "reasoning") or get_str(row, "text")


class Request:
    def __init__(self, row: Record) -> None:
        self.row = row
        self.info = get_dict(parse_embedded_json(row.get("text")))
        self.message_text = get_str(self.info, "request")
        self.rows: list[Record] = []

    def pop_prompts_after(self, message: Record) -> list[Record]:
        later_prompts = [
            row
            for row in self.rows
            if get_row_kind(row) == "user_feedback" and _get_timestamp(row) > _get_timestamp(message) > 0
        ]
        self.rows = [row for row in self.rows if row not in later_prompts]
        return later_prompts

    def is_answered(self) -> bool:
        has_output = self.info.get("tokensOut") or self.info.get("cancelReason")
        return bool(has_output) or any(get_row_kind(row) in RESPONSE_KINDS for row in self.rows)


def split_requests(rows: list[Record]) -> list[Request]:
    """Group `rows` by request. The first group is a placeholder for the rows that precede any request."""
    requests = [Request({})]
    for row in rows:
        match get_row_kind(row):
            case "api_req_started":
                requests.append(Request(row))
            case "api_req_finished":  # releases of 2024 store usage in a separate row
                requests[-1].info |= get_dict(parse_embedded_json(row.get("text")))
            case _:
                requests[-1].rows.append(row)
    return requests


def match_requests(messages: list[Record], requests: list[Request]) -> Iterator[int]:
    """Yield the request index of each API message. Resumes, retries and truncation prevent matching by count."""
    request_times = list(accumulate((_get_timestamp(request.row) for request in requests), max))
    answered_indexes = [index for index, request in enumerate(requests) if index and request.is_answered()]
    index = 0
    for message in messages:
        if timestamp := _get_timestamp(message):
            index = bisect_right(request_times, timestamp) - 1
        elif message.get("role") == "user":
            candidates = answered_indexes[bisect_right(answered_indexes, index) :]
            index = _find_request_by_text(requests, candidates, message) or (
                candidates[0] if candidates else len(requests)
            )
        yield max(index, 1)


def _get_timestamp(record: Record) -> float:
    return timestamp if isinstance(timestamp := record.get("ts"), int | float) else 0


def _find_request_by_text(requests: list[Request], candidates: list[int], message: Record) -> int | None:
    texts = [text for block in get_list(message, "content") if (text := get_str(block, "text"))]
    for index in candidates if texts else ():
        if (request_text := requests[index].message_text).startswith(texts[0]) and all(
            text in request_text for text in texts[1:]
        ):
            return index
    return None


def set_request_usage(builder: TranscriptBuilder, turn: TurnDraft, counts: Record) -> None:
    input_tokens, cache_read, cache_write = counts.get("tokensIn"), counts.get("cacheReads"), counts.get("cacheWrites")
    may_include_cache = builder.source.metadata.get("input_may_include_cache") or turn.provider == "openai"
    builder.set_usage(
        turn,
        input=input_tokens,
        output=counts.get("tokensOut"),
        cache_read=cache_read,
        cache_write=cache_write,
        cost=counts.get("cost"),
        input_includes_cache=may_include_cache and can_include_cache(input_tokens, cache_read, cache_write),
    )


def add_response_row(builder: TranscriptBuilder, turn: TurnDraft, row: Record) -> None:
    """Add a `row` of `RESPONSE_KINDS` to the response `turn`."""
    kind, text = get_row_kind(row), get_str(row, "text")
    if kind == "reasoning":
        builder.append_reasoning(turn, get_row_reasoning(row))
    elif kind in TEXT_KINDS:
        payload = None if kind in ("text", "completion_result") else parse_embedded_json(text)
        prose = (get_str(payload, "question") or get_str(payload, "response")) if isinstance(payload, dict) else text
        if not turn.text.endswith(prose := prose.removesuffix("HAS_CHANGES").strip()):
            builder.append_text(turn, prose)
        builder.add_metadata(turn, get_dict(payload), QUESTION_FIELDS)
    elif not text or row.get("partial") is True:
        return
    elif kind in CALL_KINDS:
        arguments: Any = {"command": text.removesuffix("REQ_APP")} if kind == "command" else parse_embedded_json(text)
        name = get_str(arguments, "tool") or kind
        add_call(builder, turn, None, name, omit_keys(arguments, {"tool"}) if name != kind else arguments)
    elif kind in OUTPUT_KINDS and turn.tool_calls:
        call_id = turn.tool_calls[-1].id
        if turn.tool_results and (result := turn.tool_results[-1]).call_id == call_id:
            builder.update_tool_result(result, f"{result.output}\n{text}", result.details)
        else:
            builder.add_tool_result(call_id, text)
    else:
        builder.add_event("notice", {"type": kind, "text": text}, row.get("ts"))
