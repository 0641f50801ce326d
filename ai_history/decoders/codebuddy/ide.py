"""Decoder for CodeBuddy IDE 4.x: an index per conversation, and one JSON file per message.

The format is inferred from another reader's source; no real store was examined.
"""

import re
from collections.abc import Container, Iterator
from pathlib import Path

from ai_history.decoders.base import (
    CONTENT_FIELDS,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    catch_errors,
    get_dict,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    parse_embedded_json,
    read_json,
    read_sidecar_json,
    report_missing_data,
    split_content,
)
from ai_history.decoders.codebuddy.prompts import split_text_block

LAYOUT = "ide"
UNSAFE_CHARACTER_PATTERN = r"[^\w.-]"  # in a message id, which names a file
INDEX_FIELDS = FieldTable(encoded="messages.id messages.role messages.type")
ENTRY_FIELDS = FieldTable(consumed="id name")
MESSAGE_FIELDS = FieldTable(
    consumed="""id [role=user].createdAt [role=assistant].createdAt message.content.toolCallId
        message.content.toolName message.content.args message.content.result.result.stdout""",
    encoded="role message.role",
    nested={"message.content": CONTENT_FIELDS},
)


def find_sources(context: DiscoveryContext, migrated_ids: Container[str]) -> Iterator[Source]:
    """Yield the conversations, except those that a later IDE converted to the transcripts `migrated_ids`."""
    for path in context.find_files("Data/**/history/*/*/index.json"):
        if (session_id := path.parent.name) in migrated_ids:
            continue
        with catch_errors(path):
            entry = context.read_cached(path.parent.with_name("index.json"), _read_entries).get(session_id)
            message_paths = tuple(path.parent / name for name in context.read_cached(path, _list_message_files))
            directories = (context.read_cached(message_path, _read_workspace) for message_path in message_paths[:2])
            cwd = next(filter(None, directories), None)
            yield Source(session_id, path, cwd, related_files=message_paths, metadata=entry or {}, layout=LAYOUT)


def decode_conversation(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    builder.title, builder.started_at = source.metadata.get("name"), source.metadata.get("createdAt")
    builder.add_session_metadata(dict(source.metadata), ENTRY_FIELDS)
    builder.add_session_metadata(read_json(source.path), INDEX_FIELDS)
    for path in source.related_files:
        if (record := read_sidecar_json(path)) is None:
            report_missing_data(path, "the message file that index.json lists is missing or unreadable")
            continue
        with builder.guard_record(record, MESSAGE_FIELDS):
            _add_message(builder, record)
    return builder


def _read_entries(workspace_index_path: Path) -> dict[str, Record]:
    entries = get_records(read_sidecar_json(workspace_index_path), "conversations")
    return {get_str(entry, "id"): entry for entry in entries}


def _list_message_files(index_path: Path) -> list[str]:
    if not isinstance(entries := get_nested(read_json(index_path), "messages"), list):
        raise ValueError("expected a `messages` list")
    return [f"messages/{re.sub(UNSAFE_CHARACTER_PATTERN, '_', get_str(entry, 'id'))}.json" for entry in entries]


def _read_workspace(message_path: Path) -> str:
    text, _ = split_content(_get_content(read_sidecar_json(message_path)))
    match = re.search(r"(?m)^Workspace Folder: ([^\r\n<]+)", text)
    return match[1].strip() if match else ""


def _get_content(record: object) -> object:
    return get_nested(parse_embedded_json(get_nested(record, "message")), "content")


def _add_message(builder: TranscriptBuilder, record: Record) -> None:
    content, timestamp, turn_id = _get_content(record), record.get("createdAt"), get_unique_id(record.get("id"))
    match record["role"], content:
        case "user", str() | list():
            text, images = split_content(content)
            typed_text, injected_context = split_text_block(text)
            builder.add_prompt(
                typed_text, timestamp, turn_id=turn_id, attachments=images, injected_context=injected_context
            )
        case "assistant", list(blocks):
            _add_response(builder, record, blocks, turn_id)
        case "tool", list(blocks):
            for block in blocks:
                output = get_str(block, "result", "result", "stdout") or block["result"]
                builder.add_tool_result(block.get("toolCallId"), output, is_error=block.get("isError"))
        case _:
            builder.add_unknown_record(record, timestamp)


def _add_response(builder: TranscriptBuilder, record: Record, blocks: list[Record], turn_id: object) -> None:
    extra = get_dict(parse_embedded_json(record.get("extra")))
    turn = builder.add_response(record.get("createdAt"), turn_id=turn_id, model=extra.get("modelId"))
    for block in blocks:
        match block.get("type"):
            case "reasoning":
                builder.append_reasoning(turn, block.get("text"))
            case "tool-call":
                builder.add_tool_call(turn, block.get("toolCallId"), block.get("toolName"), block.get("args"))
            case _:
                add_content_block(builder, turn, block)
    builder.set_usage(
        turn,
        input=extra.get("lastStepInputTokens"),
        output=extra.get("lastStepOutputTokens"),
        cache_read=extra.get("lastStepCachedInputTokens"),
        input_includes_cache=True,
    )
