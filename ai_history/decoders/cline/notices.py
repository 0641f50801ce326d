"""UI log rows that are neither prompts nor responses."""

import re

from ai_history.decoders.base import (
    USAGE_REMAINDER_ID_SUFFIX,
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    get_dict,
    get_str,
    parse_embedded_json,
)
from ai_history.decoders.cline.ui_log import RESPONSE_KINDS, get_row_images, get_row_kind, set_request_usage

# Progress indicators, buttons, and checkpoints of the working tree.
BOOKKEEPING_KINDS = {
    *("api_req_retried", "api_req_retry_delayed", "api_req_rate_limit_wait", "mcp_server_request_started"),
    *("checkpoint_created", "checkpoint_saved", "resume_task", "resume_completed_task", "load_mcp_documentation"),
    *("shell_integration_warning", "shell_integration_warning_with_suggestion", "browser_session_status"),
    *("too_many_tools_warning", "sliding_window_truncation"),
}
ERROR_KINDS = {
    *("error", "api_req_failed", "condense_context_error", "payment_required_prompt", "invalid_model"),
    *("unauthorized_prompt", "promotion_model_sign_up_required_prompt"),
}
# Usage totals of subagent requests and of requests deleted by a checkpoint restore.
DELETED_USAGE_KINDS = {"deleted_api_reqs", "api_req_deleted"}
USAGE_TOTAL_KINDS = {"subagent_usage", *DELETED_USAGE_KINDS}
NOTICE_KINDS = {
    *("info", "error_retry", "mistake_limit_reached", "auto_approval_max_req_reached", "mcp_notification", "image"),
    *("hook", "hook_status", "hook_output", "hook_output_stream", "conditional_rules_applied", "user_edit_todos"),
    *("subagent", "checkpoint_restore", *USAGE_TOTAL_KINDS),
}

# The API log has the content of response rows.
UNREAD_FIELDS = FieldTable(
    duplicate=" ".join(f"[{row_type}={kind}].text" for row_type in ("say", "ask") for kind in RESPONSE_KINDS),
    bookkeeping=" ".join(f"[{row_type}={kind}]" for row_type in ("say", "ask") for kind in BOOKKEEPING_KINDS),
)


def add_notice(builder: TranscriptBuilder, row: Record) -> None:
    kind, text, timestamp = get_row_kind(row), get_str(row, "text"), row.get("ts")
    if kind == "condense_context":
        if compaction := get_dict(row, "contextCondense"):
            builder.set_usage(
                builder.add_event("compaction", compaction.get("summary"), timestamp), cost=compaction.get("cost")
            )
    elif kind in ERROR_KINDS:
        builder.add_event("error", text or kind, timestamp)
    elif kind in NOTICE_KINDS:
        turn_id = (
            f"{builder.session_id}-{timestamp}{USAGE_REMAINDER_ID_SUFFIX}" if kind in DELETED_USAGE_KINDS else None
        )
        turn = builder.add_event("notice", {"type": kind, "text": text}, timestamp, turn_id=turn_id)
        builder.add_attachments(turn, get_row_images(row))
        if kind in USAGE_TOTAL_KINDS:
            set_request_usage(builder, turn, get_dict(parse_embedded_json(text)))
    elif kind not in BOOKKEEPING_KINDS:
        builder.add_unknown_record(row, timestamp)


def is_citation_list(row: Record, turn: TurnDraft) -> bool:
    """Return whether `row` lists the web pages cited by `turn`, after a localized label. The API log omits these."""
    text = get_str(row, "text")
    return bool(re.match(r"[^\n\[]{1,30} \[1\]\(http", text)) and text not in turn.text


def add_row_as_notice(builder: TranscriptBuilder, row: Record) -> None:
    """Keep a response `row` as a notice, because the API log may have the same content now or later."""
    if row.get("partial") is not True:
        builder.add_event("notice", {"type": get_row_kind(row), "text": get_str(row, "text")}, row.get("ts"))
