"""Builders of records in pi's format, for the tests of the agents that share it."""

CWD = "/work/orchard"


def format_timestamp(second):
    return f"2026-05-01T09:{second // 60:02}:{second % 60:02}.000Z"


def make_header(session_id="s1", second=0, **fields):
    return {
        "type": "session",
        "version": 3,
        "id": session_id,
        "timestamp": format_timestamp(second),
        "cwd": CWD,
        **fields,
    }


def make_text(text):
    return {"type": "text", "text": text}


def make_message(role, content, **fields):
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def make_user(text, **fields):
    return make_message("user", [make_text(text)], **fields)


def make_assistant(*blocks, **fields):
    content = [make_text(block) if isinstance(block, str) else block for block in blocks]
    usage = {"input": 100, "output": 10, "cacheRead": 40, "cacheWrite": 0, "cost": {"total": 0.002}}
    return make_message("assistant", content, **{"provider": "acme", "model": "wren-1", "usage": usage, **fields})


def make_call(call_id, name, **arguments):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}


def make_result(call_id, output, **fields):
    return make_message("toolResult", [make_text(output)], toolCallId=call_id, **fields)


def link_entries(*entries, start=1):
    """Give `entries` ids and timestamps one second apart. The default parent is the preceding entry."""
    return [
        {
            "id": f"e{number}",
            "parentId": f"e{number - 1}" if number > start else None,
            "timestamp": format_timestamp(number),
            **entry,
        }
        for number, entry in enumerate(entries, start)
    ]


def make_session(session_id, prompt="Count the trees", second=0, **fields):
    return [
        make_header(session_id, second, **fields),
        *link_entries(make_user(prompt), make_assistant("Twelve."), start=second + 1),
    ]
