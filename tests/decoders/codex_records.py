"""Rollout records for the Codex tests."""

import json

CWD = "/work/atlas"


def make_uuid(number):
    """Return a UUIDv7 that sorts by `number`."""
    return f"019e0000-{number:04x}-7000-8000-00000000{number:04x}"


THREAD_ID = make_uuid(10)


def make_record(kind, /, **payload):
    return {"type": kind, "payload": payload}


def make_event(kind, /, **fields):
    return make_record("event_msg", type=kind, **fields)


def make_response_item(kind, **fields):
    return make_record("response_item", type=kind, **fields)


def make_session_meta(record_id=THREAD_ID, **fields):
    return make_record("session_meta", **{"id": record_id, "cwd": CWD, "model_provider": "openai", **fields})


def make_item_event(kind, turn=None, thread=THREAD_ID, started=None, **fields):
    timing = {"started_at_ms": started} if started else {}
    return make_event(
        "item_completed", thread_id=thread, turn_id=turn or make_uuid(11), item={"type": kind, **fields}, **timing
    )


def make_task_start(number):
    return make_event("task_started", turn_id=make_uuid(number))


def make_prompt_event(text, **fields):
    return make_event("user_message", message=text, **fields)


def make_prompt_item(text, **fields):
    return make_item_event("UserMessage", content=[{"type": "text", "text": text}], **fields)


def make_input_message(text, role="user"):
    return make_response_item("message", role=role, content=[{"type": "input_text", "text": text}])


def make_assistant_message(text):
    return make_response_item("message", role="assistant", content=[{"type": "output_text", "text": text}])


def make_call(record_id, name, **arguments):
    return make_response_item("function_call", name=name, arguments=json.dumps(arguments), call_id=record_id)


def make_script_call(record_id, code):
    return make_response_item("custom_tool_call", name="exec", input=code, call_id=record_id)


def make_output(record_id, content):
    return make_response_item("function_call_output", call_id=record_id, output=content)


def make_usage(count):
    return {"input_tokens": count * 10, "cached_input_tokens": count * 4, "output_tokens": count}


def make_token_count(total, last):
    return make_event(
        "token_count", info={"total_token_usage": make_usage(total), "last_token_usage": make_usage(last)}
    )


def make_history_base(record_id, end):
    return {"thread_id": record_id, "end_ordinal_exclusive": end}


def make_subagent_source(parent):
    return {"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_nickname": "Noether"}}}


def format_rollout(records, first_ordinal=None, minute=0):
    lines = []
    for number, record in enumerate(records):
        envelope = {"timestamp": f"2026-05-04T09:{minute + number // 60:02}:{number % 60:02}.000Z"}
        if first_ordinal is not None:
            envelope["ordinal"] = first_ordinal + number
        lines.append(json.dumps(envelope | record, separators=(",", ":")) + "\n")
    return "".join(lines)


def get_rollout_path(record_id=THREAD_ID, minute=0, directory=".codex/sessions/2026/05/04"):
    return f"{directory}/rollout-2026-05-04T09-{minute:02}-00-{record_id}.jsonl"
