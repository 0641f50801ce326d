"""Decoder for iFlow CLI: Claude Code's record envelope, with Gemini CLI's tool results.

Its parent links do not mark branches, and consecutive records repeat the tool calls that are still running.
"""

from collections.abc import Iterator

from ai_history.decoders.base import (
    CONTENT_BLOCK_FIELDS,
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    get_dict,
    get_nested,
    get_str,
    read_jsonl,
    split_content,
)
from ai_history.decoders.claude_code.discovery import find_sources
from ai_history.decoders.claude_code.fields import ENVELOPE_FIELDS, UNTIMED_FIELDS
from ai_history.decoders.claude_code.prompts import classify_user_record, parse_prompt
from ai_history.decoders.claude_code.responses import set_response_usage

VERSION = 1
CONTENT_FIELDS = FieldTable(
    consumed="message.model",
    duplicate="""message.content.content.callId message.content.content.responseParts.functionResponse.id
        message.content.content.responseParts.functionResponse.name toolUseResult.toolName""",
    bookkeeping="[type=assistant].timestamp [type=assistant].message.id",  # both identify a snapshot of a response
    nested={"message.content": CONTENT_BLOCK_FIELDS},
)
MESSAGE_FIELDS = FieldTable(
    nested={"": ENVELOPE_FIELDS, "[type=user]": CONTENT_FIELDS, "[type=assistant]": CONTENT_FIELDS}
)
RESULT_FIELDS = FieldTable(
    consumed="""message.content.content.responseParts.functionResponse.response.output
        message.content.content.resultDisplay.fileDiff""",
    nested={"": UNTIMED_FIELDS, "[type=user]": CONTENT_FIELDS},
)


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for source in find_sources(context):
        if not source.layout:
            yield source._replace(session_id=source.session_id.removeprefix("session-"))


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    builder = TranscriptBuilder(source)
    for record in read_jsonl(source.path):
        builder.cwd, builder.git_branch = record.get("cwd"), record.get("gitBranch")
        builder.agent_version = record.get("version")
        is_result = get_nested(record, "message", "content", 0, "type") == "tool_result"
        with builder.guard_record(record, RESULT_FIELDS if is_result else MESSAGE_FIELDS):
            match record:
                case {"type": "assistant", "message": dict(message)}:
                    _add_response(builder, record, message)
                case {"type": "user", "message": dict(message)}:
                    _add_user_message(builder, record, message)
                case _:
                    builder.add_unknown_record(record, record.get("timestamp"))
    yield builder


def _add_response(builder: TranscriptBuilder, record: Record, message: Record) -> None:
    content, timestamp = message["content"], record.get("timestamp")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    turn = builder.get_or_add_response(timestamp, turn_id=record.get("uuid"))
    builder.set_model(turn, message.get("model") or turn.model)
    for block in blocks:
        if not builder.find_tool_call(block.get("id")):
            add_content_block(builder, turn, block, timestamp)
    set_response_usage(builder, turn, get_dict(message, "usage"))


def _add_user_message(builder: TranscriptBuilder, record: Record, message: Record) -> None:
    content, timestamp, uuid = message["content"], record.get("timestamp"), record.get("uuid")
    if not isinstance(content, str):
        for block in content:
            if block.get("type") == "tool_result":
                _add_result(builder, block, get_str(record, "toolUseResult", "status"))
        content = [block for block in content if block.get("type") != "tool_result"]
    text, images = split_content(content)
    prompt = parse_prompt([text])
    event = classify_user_record(record, prompt.text, builder.turns)
    if event is None and (prompt.text or images) and not record.get("isSidechain"):
        builder.add_prompt(
            prompt.text,
            timestamp,
            turn_id=uuid,
            context_files=prompt.context_files,
            attachments=images,
            injected_context="\n".join(prompt.injected_elements),
        )
    elif text or images:
        builder.add_event(event or "context", text, timestamp, turn_id=uuid, attachments=images)


def _add_result(builder: TranscriptBuilder, block: Record, status: str) -> None:
    content = block.get("content")
    parts = get_nested(content, "responseParts")
    response = get_dict(parts[0] if isinstance(parts, list) and parts else parts, "functionResponse", "response")
    diff = get_str(content, "resultDisplay", "fileDiff")
    builder.add_tool_result(
        block.get("tool_use_id"),
        response.get("output", response.get("error", content)),
        is_error=block.get("is_error") or "error" in response or status in ("error", "cancelled"),
        details={"diff": diff} if diff else None,
    )
