"""The single-document format of releases before 0.0.342, which a later log may embed."""

from ai_history.decoders.base import Record, TranscriptBuilder, get_dict, get_nested, get_str, omit_keys
from ai_history.decoders.copilot_cli.fields import DOCUMENT_FIELDS, TIMELINE_ENTRY_FIELDS
from ai_history.decoders.copilot_cli.tools import add_tool_call, parse_exit_code


def add_timeline(builder: TranscriptBuilder, document: Record) -> None:
    """Add the `timeline` of `document`. `chatMessages` duplicates it, with reminders and synthetic calls."""
    if not isinstance(get_nested(document, "timeline"), list):
        raise ValueError("invalid session document: `timeline` is not a list")
    builder.add_session_metadata(document, DOCUMENT_FIELDS)
    builder.started_at = document.get("startTime")
    builder.model = document.get("selectedModel") or builder.model
    for entry in document["timeline"]:
        with builder.guard_record(entry, TIMELINE_ENTRY_FIELDS):
            _add_entry(builder, entry, entry.get("timestamp"), entry.get("id"))
    builder.close_response()


def _add_entry(builder: TranscriptBuilder, entry: Record, timestamp: object, turn_id: object) -> None:
    match entry.get("type"):
        case "user":
            builder.add_prompt(entry["text"], timestamp, turn_id=turn_id)
        case "copilot":
            builder.append_text(builder.add_response(timestamp, turn_id=turn_id), entry["text"])
        case "info" | "error" as kind:
            builder.add_event("error" if kind == "error" else "notice", entry["text"], timestamp, turn_id=turn_id)
        case "tool_call_requested" | "tool_call_completed" as kind:
            call_id = entry.get("callId")
            if not builder.find_tool_call(call_id):
                turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
                call_id = add_tool_call(builder, turn, call_id, entry.get("name"), entry.get("arguments"))
            if kind == "tool_call_completed":
                result = get_dict(entry, "result")
                details = omit_keys(result, {"type", "log"}) | parse_exit_code(get_str(result, "log"))
                is_error = get_nested(result, "type") != "success" or details.get("exitCode")
                builder.add_tool_result(call_id, result.get("log"), is_error=is_error, details=details)
        case _:
            builder.add_unknown_record(entry, timestamp)
