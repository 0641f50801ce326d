"""Decoding of a thread's messages to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    CONTENT_BLOCK_FIELDS,
    AttachmentDraft,
    FieldTable,
    Record,
    TranscriptBuilder,
    add_content_block,
    create_attachment,
    format_compact_json,
    format_pretty_json,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    split_content,
)

HANDOFF_PREFIX = "Continuing work from thread T-"
GUIDANCE_REQUEST_PATTERN = (
    r"Please analyze this codebase and create an \S+ file containing:\n1\. Build/lint/test commands - "
)
PIPED_INPUT_PATTERN = r"(?s)Input received on stdin:\n```\n.*\n```"
SENDER_KEYS = ("fromAutomation", "fromExecutorThreadID", "fromPuck", "generatedByPlugin")
INJECTED_KEYS = ("fileMentions", "discoveredGuidanceFiles", "userState")
SUBAGENT_TOOLS = ("oracle", "finder", "librarian")
OUTPUT_KEYS = ("output", "content", "diff")
ERROR_STATUSES = ("error", "cancelled", "rejected-by-user")
MESSAGE_FIELDS = FieldTable(
    consumed="""meta.sentAt fileMentions discoveredGuidanceFiles userState content.toolUseID content.run
        content.userInput content.toolRun content.args.cmd content.args.args content.summary.summary
        content.sourcePath content.source.mediaType content.call_id
        content[type=program].code content[type=program_output].result""",
    encoded="role parentToolUseId content.run.status content.toolRun.status",
    duplicate="originalToolUseInput",
    nested={"content": CONTENT_BLOCK_FIELDS},
)


def add_message(builder: TranscriptBuilder, message: Any, ledger_timestamp: Any, handoff: Record | None) -> None:
    timestamp = get_nested(message, "meta", "sentAt") or get_nested(message, "usage", "timestamp") or ledger_timestamp
    timestamp = timestamp or get_nested(message, "createdAt") or get_nested(message, "meta", "traces", -1, "endTime")
    match message:
        case {"role": "user", "content": list(blocks)}:
            _add_user_message(builder, message, blocks, timestamp, handoff)
        case {"role": "assistant", "content": list(blocks)}:
            _add_assistant_message(builder, message, blocks, timestamp)
        case {"role": "info", "content": list(blocks)}:
            for block in blocks:
                _add_info_block(builder, block, timestamp)
        case _:
            builder.add_unknown_record(message, timestamp)


def _add_user_message(
    builder: TranscriptBuilder, message: Record, blocks: list[Any], timestamp: Any, handoff: Record | None
) -> None:
    """Add a user message. `handoff` is the link to the previous thread for the first message, else None."""
    typed_texts, generated_texts, images = [], [], []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)} if block.get("hidden") or _is_generated_text(text):
                generated_texts.append(text)
            case {"type": "text", "text": str(text)}:
                typed_texts.append(text)
            case {"type": "tool_result", "run": dict(run)}:
                output, details, result_images = _parse_tool_run(run)
                if user_input := block.get("userInput"):
                    details["userInput"] = user_input
                is_error = run.get("status") in ERROR_STATUSES or details.get("exitCode")
                turn = builder.add_tool_result(block.get("toolUseID"), output, is_error=is_error, details=details)
                builder.add_attachments(turn, result_images)
            case {"type": "image", "source": dict(image)}:
                data = image.get("data") or image.get("url")
                images.append(create_attachment(block.get("sourcePath"), image.get("mediaType"), data))
            case _:
                builder.add_unknown_record(block, timestamp)
    injected_context = {key: value for key in INJECTED_KEYS if (value := message.get(key)) and _has_content(value)}
    text = "\n".join(typed_texts)
    if handoff is not None and text.startswith(HANDOFF_PREFIX):
        briefing, text = _split_handoff(text.rstrip(), get_str(handoff, "comment").strip())
        generated_texts.append(briefing)
    if any(generated_texts):
        injected_context["text"] = "\n".join(generated_texts)
    if text and (sender := _get_sender(message)):
        detail = {**injected_context, **sender, "text": "\n".join([*generated_texts, text])}
        builder.add_event("context" if "source" in sender else "task", detail, timestamp, attachments=images)
    elif text or images:
        files = [file.get("uri") for file in get_records(message, "fileMentions", "files")]
        builder.add_prompt(text, timestamp, context_files=files, attachments=images, injected_context=injected_context)
    elif injected_context:
        builder.add_event("context", injected_context, timestamp)


def _is_generated_text(text: str) -> bool:
    return bool(re.match(GUIDANCE_REQUEST_PATTERN, text) or re.fullmatch(PIPED_INPUT_PATTERN, text))


def _split_handoff(text: str, goal: str) -> tuple[str, str]:
    """Split `text` into (generated briefing, goal). The user may have edited `goal` after it was recorded."""
    start = text.rfind(f"\n\n{goal}") if goal and f"\n\n{goal}" in text else text.rfind("\n\n")
    return (text[:start], text[start + 2 :]) if start > 0 else (text, "")


def _get_sender(message: Record) -> Record:
    """Return the fields that identify the hook, schedule, plugin or agent that sent `message`."""
    if get_nested(message, "source", "type") == "hook":
        return {"source": message["source"]}
    return {key: value for key in SENDER_KEYS if (value := get_nested(message, "meta", key))}


def _has_content(value: Any) -> bool:
    return not isinstance(value, dict) or any(value.values())


def _add_assistant_message(builder: TranscriptBuilder, message: Record, blocks: list[Any], timestamp: Any) -> None:
    usage = get_dict(message, "usage")
    turn = builder.add_response(timestamp, model=usage.get("model"))
    for block in blocks:
        match block:
            case {"type": "tool_use", "name": name} if name in SUBAGENT_TOOLS:
                query = get_nested(block, "input", "query")
                builder.add_tool_call(turn, block.get("id"), name, block.get("input"), kind="agent", summary=query)
            case {"type": "program", "call_id": call_id}:
                builder.add_tool_call(turn, call_id, "program", {"code": block.get("code")})
            case {"type": "program_output", "call_id": call_id}:
                builder.add_tool_result(call_id, block.get("result"), is_error=block.get("status") != "completed")
            case _:
                add_content_block(builder, turn, block, timestamp)
    input_count, cache_write_count = usage.get("inputTokens"), usage.get("cacheCreationInputTokens")
    if (turn.model or "").startswith("gpt") and isinstance(cache_write_count, int) and not input_count:
        input_count, cache_write_count = (
            cache_write_count,
            0,
        )  # these models' uncached input is reported as cache creation
    cache_read_count = usage.get("cacheReadInputTokens")
    builder.set_usage(
        turn,
        input=input_count,
        output=usage.get("outputTokens"),
        cache_read=cache_read_count,
        cache_write=cache_write_count,
    )
    if error := get_nested(message, "state", "error"):
        builder.add_event("error", get_str(error, "message") or error, timestamp)


def _add_info_block(builder: TranscriptBuilder, block: Any, timestamp: Any) -> None:
    match block:
        case {"type": "text", "text": str(text)}:
            builder.add_event("notice", text, timestamp)
        case {"type": "summary", "summary": {"summary": str(summary)} | (dict() as summary)}:
            builder.add_event("compaction", summary, timestamp)
        case {"type": "manual_bash_invocation", "args": dict(arguments)}:
            output, details, _ = _parse_tool_run(get_dict(block, "toolRun"))
            command = " ".join(map(str, (arguments.get("cmd"), *get_list(arguments, "args"))))
            builder.add_event("command", {**details, "text": f"${command}\n{output}"}, timestamp)
        case _:
            builder.add_unknown_record(block, timestamp)


def _combine_details(run_fields: Record, result_fields: Record) -> Record:
    """Return both sets of fields. Those of the run are nested under `run` if a name occurs in both."""
    return (run_fields if run_fields.keys().isdisjoint(result_fields) else {"run": run_fields}) | result_fields


def _parse_tool_run(run: Record) -> tuple[str, Record, list[AttachmentDraft]]:
    """Return the (output, details, images) of `run`."""
    details = omit_keys(run, {"result", "status"} if run.get("status") == "done" else {"result"})
    match run.get("result"):
        case {"isImage": True, "content": str(data)}:
            image_fields = omit_keys(run["result"], {"content"})
            image = create_attachment(
                image_fields.get("absolutePath"), get_nested(image_fields, "imageInfo", "mimeType"), data
            )
            return "", _combine_details(details, image_fields), [image]
        case dict(result):
            key = next((key for key in OUTPUT_KEYS if isinstance(result.get(key), str)), None)
            if key is None:
                return format_pretty_json(result), details | omit_keys(result, result.keys() - {"exitCode"}), []
            return result[key], _combine_details(details, omit_keys(result, {key} - {"diff"})), []
        case None:
            reason = get_str(run, "error", "message") or get_str(run, "error") or get_str(run, "reason")
            return reason, details, []
        case str() | list() as result:
            output, images = split_content(result)
            return output, details, images
        case result:
            return format_compact_json(result), details, []
