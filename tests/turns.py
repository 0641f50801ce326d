"""Factories for `Turn` models, for tests that need no decoder."""

from ai_history.model import SCHEMA_VERSION
from ai_history.model.turn import Attachment, ToolCall, ToolResult, Turn, Usage


def make_turn(id="t1", second=0, **fields):
    """Return an assistant turn, `second` seconds after 10:00, with `fields` overriding the defaults."""
    defaults = {
        "agent": "any",
        "session_id": "s1",
        "timestamp": f"2026-07-10T10:{second // 60:02}:{second % 60:02}.000Z",
        "role": "assistant",
        "text": "",
        "reasoning": "",
        "id": id,
        "active": True,
        "inherited": False,
        "timestamp_inferred": False,
        "schema_version": SCHEMA_VERSION,
        "decoder_version": 1,
    }
    lists = {name: [] for name in ("context_files", "tool_calls", "tool_results", "files_touched", "attachments")}
    return Turn(**_make_null_fields(Turn) | lists | defaults | fields)


def make_prompt(id, second, text, **fields):
    return make_turn(id, second, role="user", text=text, **fields)


def make_event(id, second, event, detail, **fields):
    return make_turn(id, second, role="system", event=event, detail=detail, **fields)


def make_tool_call(**fields):
    return ToolCall(**{"id": "c1", "name": "Bash", "kind": "shell", "summary": "make", "input": None} | fields)


def make_tool_result(**fields):
    return ToolResult(**{"call_id": "c1", "name": "Bash", "output": "", "is_error": False, "details": None} | fields)


def make_attachment(**fields):
    return Attachment(**_make_null_fields(Attachment) | fields)


def make_usage(**fields):
    return Usage(**_make_null_fields(Usage) | fields)


def _make_null_fields(model):
    return {name: None for name, field in model.model_fields.items() if field.is_required()}
