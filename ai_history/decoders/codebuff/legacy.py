"""Decoder for the legacy `messages.json`: model API messages, with tool calls as tagged JSON."""

import re
from collections.abc import Iterator
from typing import Any

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    FieldTable,
    TranscriptBuilder,
    get_list,
    get_nested,
    get_str,
    omit_keys,
    parse_embedded_json,
    read_json,
    split_content,
    split_leading_elements,
)

TOOL_CALL_PATTERN = r"(?s)<codebuff_tool_call>(.*?)(?:</codebuff_tool_call>|\Z)"
TOOL_RESULT_PATTERN = r"(?s)<tool_result>\s*<tool>(\w+)</tool>\s*<result>(.*?)</result>\s*</tool_result>"
INJECTED_TAGS = ("system", "system_instructions", "system_reminder", "tool_result", "previous_assistant_message")
CHAT_FIELDS = FieldTable(consumed="messages")
MESSAGE_FIELDS = FieldTable(
    consumed="content.toolName content.output.value",
    encoded="role content.output.type",
    nested={"content": CONTENT_FIELDS},
)


def decode_chat(builder: TranscriptBuilder) -> Iterator[TranscriptBuilder]:
    chat = read_json(builder.source.path)
    if not isinstance(messages := get_nested(chat, "messages") or [], list):
        raise ValueError("expected a `messages` list")
    for message in messages:
        with builder.guard_record(message, MESSAGE_FIELDS):
            _add_message(builder, message)
    builder.add_session_metadata(chat, CHAT_FIELDS)
    yield builder


def _add_message(builder: TranscriptBuilder, message: Any) -> None:
    if message["role"] == "tool" and (name := get_str(message, "content", "toolName")):
        output = get_list(message, "content", "output") or [get_nested(message, "content", "output")]
        builder.add_tool_result(None, [get_nested(part, "value") or part for part in output], name=name)
        return
    text, images = split_content(message["content"])
    if message["role"] == "assistant":
        turn = builder.add_response()
        for index, chunk in enumerate(re.split(TOOL_CALL_PATTERN, text)):
            if index % 2 == 0:
                builder.append_text(turn, chunk.strip())
            else:
                call = parse_embedded_json(chunk.strip())
                arguments = omit_keys(call, ("cb_tool_name", "cb_easp")) if isinstance(call, dict) else call
                builder.add_tool_call(turn, None, get_str(call, "cb_tool_name"), arguments)
        return
    may_be_typed = message["role"] == "user" and "timeToLive" not in message  # an agent's instructions expire
    injected_elements, typed_text = split_leading_elements(text, INJECTED_TAGS) if may_be_typed else ([text], "")
    for element in injected_elements:
        for name, output in re.findall(TOOL_RESULT_PATTERN, element):
            builder.add_tool_result(None, output, name=name)
        if re.sub("</?system>", "", remaining_text := re.sub(TOOL_RESULT_PATTERN, "", element)).strip():
            builder.add_event("context", remaining_text)
    if typed_text.strip() or images:
        builder.add_prompt(
            typed_text.removeprefix("<user_message>").removesuffix("</user_message>"), attachments=images
        )
