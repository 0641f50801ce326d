"""Decoding of Cline's session directories: a messages document, and a sidecar file with the latest summary."""

import re
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    Event,
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    create_attachment,
    get_dict,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    parse_embedded_json,
    read_json,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.cline.calls import add_call, can_include_cache
from ai_history.decoders.cline.fields import DOCUMENT_FIELDS, MANIFEST_FIELDS, SESSION_MESSAGE_FIELDS, SUMMARY_FIELDS
from ai_history.decoders.cline.prompts import (
    MIGRATION_WARNING,
    WRAPPER_PREFIXES,
    extract_typed_answer,
    is_harness_text,
    split_prompt,
)
from ai_history.decoders.cline.task import add_task_turns, derive_title, read_task
from ai_history.decoders.cline.user_messages import extract_mentioned_files

DISPLAY_ROLES: dict[str, Event] = {"system": "notice", "status": "notice", "error": "error"}
EMPTY_MESSAGE_PLACEHOLDER = "ERROR: EMPTY CONTENT"  # replaces an empty message when a session is resumed
TRUNCATION_NOTICE = "[... output truncated: "


def read_session(source: Source) -> TranscriptBuilder:
    document, manifest = read_json(source.path), source.metadata
    messages = document["messages"]
    if not isinstance(messages, list):
        raise ValueError("'messages' is not a list")
    builder = TranscriptBuilder(source)
    builder.title, builder.git_branch, builder.origin_id = (
        manifest.get("title"),
        manifest["branch"],
        manifest.get("origin"),
    )
    migrated_count = _count_migrated_messages(messages, has_task_directory="task_directory" in manifest)
    if "task_directory" in manifest:
        read_task(builder, Path(manifest["task_directory"]))
    elif migrated_count:
        add_task_turns(builder, source.path.parent, get_records(messages[:migrated_count]), [])
    builder.agent_version = get_nested(document, "origin", "version")
    builder.add_session_metadata(document, DOCUMENT_FIELDS)
    if not source.parent_id:
        builder.add_session_metadata(read_sidecar_json(source.related_files[1]), MANIFEST_FIELDS)
    builder.started_at = manifest.get("started_at")
    builder.model, builder.provider = manifest.get("model"), manifest.get("provider")
    if system_prompt := get_str(document, "system_prompt"):
        builder.add_event("context", system_prompt, turn_id=f"{source.session_id}-system")
    compaction = read_sidecar_json(source.related_files[0])
    summarized_count = get_nested(compaction, "source_message_count")
    summary_index = (
        min(summarized_count, len(messages))
        if isinstance(summarized_count, int) and summarized_count > migrated_count
        else len(messages)
    )
    forked_at = normalize_timestamp(manifest.get("forked_at"))
    for message_number, message in enumerate(messages[migrated_count:], migrated_count + 1):
        builder.is_inherited = bool(forked_at) and normalize_timestamp(get_nested(message, "ts")) < forked_at
        with builder.guard_record(message, SESSION_MESSAGE_FIELDS):
            _add_message(builder, message)
        if message_number == summary_index:
            _add_summaries(builder, compaction)
    return builder


def _count_migrated_messages(messages: list[Any], *, has_task_directory: bool) -> int:
    """Count the leading `messages` that were copied from a resumed task. They have no timestamps or usage."""
    texts = [get_str(message, "content") or get_str(message, "content", 0, "text") for message in messages]
    if not (has_task_directory or get_str(texts, 0).startswith("<task>")):
        return 0
    return next(
        (index for index, text in enumerate(texts) if text.startswith((MIGRATION_WARNING, *WRAPPER_PREFIXES))),
        len(texts),
    )


def _add_summaries(builder: TranscriptBuilder, compaction: Any) -> None:
    """Add the summaries in `compaction`; its other messages are duplicates."""
    for metadata in (get_dict(message, "metadata") for message in get_records(compaction, "messages")):
        if metadata.get("kind") == "compaction_summary":
            with builder.guard_record(metadata, SUMMARY_FIELDS):
                builder.add_event("compaction", metadata.get("summary"), metadata.get("generatedAt"))


def _add_message(builder: TranscriptBuilder, message: Record) -> None:
    content, timestamp, turn_id = message["content"], message.get("ts"), message.get("id")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if not isinstance(blocks, list):
        builder.add_unknown_record(message, timestamp)
    elif message["role"] == "assistant" and get_str(message, "metadata", "displayRole") not in DISPLAY_ROLES:
        _add_response(builder, message, blocks)
    elif message["role"] in ("user", "assistant", "tool"):
        for block in blocks:
            if get_nested(block, "type") == "tool_result":
                _add_result(builder, block, timestamp)
        text, images = split_content(
            [block for block in blocks if get_nested(block, "type") not in ("tool_result", "file")]
        )
        files = [block for block in blocks if get_nested(block, "type") == "file"]
        if not (text or images or files):
            return
        typed_text, injected_text = split_prompt(text)
        if event := _classify_event(get_dict(message, "metadata"), typed_text):
            builder.add_event(
                event, {"text": text, "files": files} if files else text, timestamp, turn_id=turn_id, attachments=images
            )
            return
        context = "\n\n".join(filter(None, (injected_text, *(get_str(file, "content") for file in files))))
        paths = (*(file.get("path") for file in files), *extract_mentioned_files(injected_text))
        builder.add_prompt(
            typed_text, timestamp, turn_id=turn_id, context_files=paths, attachments=images, injected_context=context
        )
        if builder.parent_id:
            builder.title = builder.title or derive_title(typed_text)
    else:
        builder.add_unknown_record(message, timestamp)


def _classify_event(metadata: Record, text: str) -> Event | None:
    kind = get_str(metadata, "kind")
    if kind.startswith("compaction"):
        return "compaction"
    is_injected = kind or metadata.get("userRunSpan") == 0 or text == EMPTY_MESSAGE_PLACEHOLDER or is_harness_text(text)
    return DISPLAY_ROLES.get(get_str(metadata, "displayRole"), "context" if is_injected else None)


def _add_response(builder: TranscriptBuilder, message: Record, blocks: list[Any]) -> None:
    builder.provider = get_str(message, "modelInfo", "provider") or builder.provider
    turn = builder.add_response(
        message.get("ts"), turn_id=message.get("id"), model=get_nested(message, "modelInfo", "id")
    )
    for activity in get_records(message, "metadata", "modelToolActivities"):  # tools that the provider ran
        call_id = add_call(builder, turn, activity.get("toolCallId"), activity["toolName"], activity.get("input"))
        if "output" in activity or "isError" in activity:
            builder.add_tool_result(call_id, activity.get("output"), is_error=activity.get("isError"))
    for block in blocks:
        match block:
            case {"type": "text"}:
                builder.append_text(turn, None if block.get("text") == EMPTY_MESSAGE_PLACEHOLDER else block.get("text"))
            case {"type": "media", "media": {"source": dict(source)} as media}:
                name, data = media.get("name") or source.get("artifactId"), source.get("data") or source.get("url")
                builder.add_attachments(turn, [create_attachment(name, media.get("mediaType"), data)])
            case {"type": "tool_use", "name": str(name)}:
                add_call(builder, turn, block.get("id"), name, block.get("input"))
            case _:
                add_content_block(builder, turn, block)
    metrics = get_dict(message, "metrics")
    input_tokens, cache_read, cache_write = (
        metrics.get(key) for key in ("inputTokens", "cacheReadTokens", "cacheWriteTokens")
    )
    builder.set_usage(
        turn,
        input=input_tokens,
        output=metrics.get("outputTokens"),
        cache_read=cache_read,
        cache_write=cache_write,
        cost=metrics.get("cost"),
        input_includes_cache=can_include_cache(input_tokens, cache_read, cache_write),
    )


def _add_result(builder: TranscriptBuilder, block: Record, timestamp: object) -> None:
    """Add a result `block`, which can contain one outcome for each of several commands or files."""
    content, is_error, details = block.get("content"), block.get("is_error"), {}
    parsed_content = parse_embedded_json(content)
    outcomes = [parsed_content] if isinstance(parsed_content, dict) else get_records(parsed_content)
    if outcomes and all("query" in outcome and "success" in outcome for outcome in outcomes):
        content = []
        for outcome in outcomes:
            result, failure = outcome.get("result"), get_str(outcome, "error")
            content += [f"# {outcome['query']}"] if len(outcomes) > 1 else []
            content += result if isinstance(result, list) else [result] if result else []
            content += [failure] if failure not in get_str(result) else []
            is_error = is_error or outcome["success"] is False
            if exit_code := re.match(r"Command exited with code (\d{1,10})", failure):
                details["exitCode"] = int(exit_code[1])
    output, images = split_content(content)
    call_id, name = block.get("tool_use_id"), block.get("name")
    turn = builder.add_tool_result(
        call_id, output, name=name, is_error=is_error, details=details, is_pruned=TRUNCATION_NOTICE in output
    )
    builder.add_attachments(turn, images)
    if typed_text := extract_typed_answer(builder.find_tool_call(call_id), output, is_error=is_error):
        builder.add_prompt(typed_text, timestamp)
