"""Decoding of a session file's records to turns."""

import re
from typing import Any

from ai_history.decoders.base import (
    CONTENT_BLOCK_FIELDS,
    Event,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    add_session_usage,
    create_attachment,
    get_dict,
    get_number,
    get_str,
    get_unique_id,
    omit_keys,
    parse_embedded_json,
    read_jsonl,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.droid.prompts import parse_prompt
from ai_history.decoders.droid.results import add_result

BOOKKEEPING_TYPES = ("todo_state",)  # repeats the TodoWrite call before it
PLACEHOLDER_TITLE = "New Session"
AUTOMATED_SOURCES = ("automation", "readiness-remediation", "readiness-evaluation", "wiki-generation", "wiki-ci-setup")
BRANCH_PATTERN = (
    r"\n% git (?:status [^\n]*\n## (?:No commits yet on )?|rev-parse --abbrev-ref HEAD\n)(?!HEAD\b)(\S+?)(?:\.\.\.|\n)"
)
TOKEN_COUNT_KEYS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadTokens",
    "cache_write": "cacheCreationTokens",
    "reasoning": "thinkingTokens",
}
RECORD_FIELDS = FieldTable(
    consumed="""message.modelId message.apiProvider summaryText message.content[type=document].source.name
        message.content[type=document].source.path""",
    encoded="type id parentId message.role message.visibility [type=agent_turn_outcome].reason",
    duplicate="[type=todo_state] message.chatCompletionReasoningContent message.openaiReasoningSummary",
    opaque="message.openaiEncryptedContent message.geminiThoughtSignature",
    nested={"message.content": CONTENT_BLOCK_FIELDS},
)
TIMED_RECORD_FIELDS = FieldTable(consumed="timestamp", nested={"": RECORD_FIELDS})
HEADER_FIELDS = FieldTable(consumed="id cwd parent", encoded="type")
SETTINGS_FIELDS = FieldTable()


def decode_transcript(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    settings, *previous_settings = map(read_sidecar_json, source.related_files)
    builder.model = get_str(settings, "model")
    records = list(read_jsonl(source.path))
    fork_point = get_str(records, 0, "forkedAtMessageId")
    inherited_count = next((count for count, record in enumerate(records, 1) if record.get("id") == fork_point), 0)
    for index, record in enumerate(records):
        builder.is_inherited = index < inherited_count
        with builder.guard_record(record, _select_fields(record)):
            _add_record(builder, record)
    builder.add_session_metadata({"settings": settings}, SETTINGS_FIELDS)
    _add_token_totals(builder, get_dict(settings, "tokenUsage"), get_dict(previous_settings, 0, "tokenUsage"))
    return builder


def _select_fields(record: Record) -> FieldTable | None:
    """Return the table for `record`. A tool result has no turn of its own, so its timestamp is metadata."""
    if record.get("type") == "session_start":
        return None
    is_result = get_str(record, "message", "content", 0, "type") == "tool_result"
    return RECORD_FIELDS if is_result else TIMED_RECORD_FIELDS


def _add_record(builder: TranscriptBuilder, record: Record) -> None:
    timestamp, turn_id = record.get("timestamp"), get_str(record, "id")
    turn_id = get_unique_id(turn_id) or ""
    match record.get("type"):
        case "message":
            _add_message(builder, record["message"], timestamp, turn_id)
        case "session_start":
            titles = (get_str(record, key) for key in ("sessionTitle", "title"))
            builder.title = next((title for title in titles if title not in ("", PLACEHOLDER_TITLE)), None)
            builder.origin_id = record.get("parent")
            builder.add_session_metadata(record, HEADER_FIELDS)
        case "compaction_state":
            _update_git_branch(builder, get_str(record, "systemInfoText"))
            detail = omit_keys(record, {"type", "id", "timestamp", "summaryText"})
            builder.add_event(
                "compaction", {"text": get_str(record, "summaryText"), **detail}, timestamp, turn_id=turn_id
            )
        case "agent_turn_outcome":
            if record.get("reason") != "completed":
                builder.add_event("notice", {"text": f"Turn ended: {record.get('reason')}", **record})
        case kind if kind not in BOOKKEEPING_TYPES:
            builder.add_unknown_record(record, timestamp)


def _add_message(builder: TranscriptBuilder, message: Record, timestamp: Any, turn_id: str) -> None:
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
    for block in blocks:
        if block.get("type") == "tool_result":
            add_result(builder, block)
    blocks = [block for block in blocks if block.get("type") != "tool_result"]
    role, visibility = message["role"], message.get("visibility") or "both"
    command = get_dict(parse_embedded_json(get_str(blocks, 0, "text"))) if len(blocks) == 1 else {}
    if get_str(command, "type") == "bash_result":
        text = "\n".join(filter(None, (f"!{command['command']}", command.get("stdout"), command.get("stderr"))))
        builder.add_event(
            "command", {"text": text, **omit_keys(command, {"command", "stdout", "stderr"})}, timestamp, turn_id=turn_id
        )
    elif role == "assistant" and (visibility == "both" or any(block.get("type") == "tool_use" for block in blocks)):
        _add_response(builder, message, blocks, timestamp, turn_id)
    elif role == "user" and visibility == "both" and _is_typed(message):
        _add_prompt(builder, blocks, timestamp, turn_id)
    elif blocks or "hookEventName" in message:
        text, attachments = split_content(blocks)
        _update_git_branch(builder, text)
        other_fields = omit_keys(message, {"role", "content", "visibility"})
        detail = {"text": text, **other_fields} if other_fields else text
        builder.add_event(_classify_event(message, text), detail, timestamp, turn_id=turn_id, attachments=attachments)


def _is_typed(message: Record) -> bool:
    is_hidden = message.get("isUserVisible") is False or message.get("hiddenFromUserViews")
    return not is_hidden and message.get("userMessageSource") not in AUTOMATED_SOURCES


def _classify_event(message: Record, text: str) -> Event:
    if message.get("userMessageSource") in AUTOMATED_SOURCES and "visibility" not in message:
        return "task"
    if message.get("visibility") == "user_only" and text:
        return "error" if "Error" in text.partition(":")[0] else "notice"
    return "notice" if text.startswith(("Request cancelled", "Request interrupted")) else "context"


def _add_prompt(builder: TranscriptBuilder, blocks: list[Record], timestamp: Any, turn_id: str) -> None:
    typed_texts, injected_texts, attachments, context_files = [], [], [], []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                typed_text, injected_context = parse_prompt(text, builder)
                _update_git_branch(builder, injected_context)
                typed_texts.append(typed_text)
                injected_texts.append(injected_context)
            case {"type": "document", "source": dict(file)}:
                data = get_str(file, "data")
                content = data.encode() if file.get("type") == "text" else data
                attachments.append(create_attachment(file.get("name"), file.get("media_type"), content))
                context_files.append(file.get("path") or file.get("name"))
                injected_texts.append(data if file.get("type") == "text" else get_str(file, "parsed_data"))
            case _:
                text, images = split_content([block])
                injected_texts.append(text)
                attachments += images
    injected_context = "\n".join(filter(None, injected_texts))
    prompt_text = "\n".join(filter(None, typed_texts))
    if prompt_text or attachments:
        builder.add_prompt(
            prompt_text,
            timestamp,
            turn_id=turn_id,
            context_files=context_files,
            attachments=attachments,
            injected_context=injected_context,
        )
    elif injected_context:
        builder.add_event("context", injected_context, timestamp, turn_id=turn_id)


def _add_response(
    builder: TranscriptBuilder, message: Record, blocks: list[Record], timestamp: Any, turn_id: str
) -> None:
    turn = builder.add_response(timestamp, turn_id=turn_id, model=message.get("modelId") or message.get("model"))
    builder.set_provider(turn, get_str(message, "apiProvider"))
    for block in blocks:
        add_content_block(builder, turn, block, timestamp)
    if not turn.reasoning:  # otherwise these repeat the thinking blocks
        builder.append_reasoning(
            turn, message.get("chatCompletionReasoningContent") or message.get("openaiReasoningSummary")
        )


def _update_git_branch(builder: TranscriptBuilder, reminder: str) -> None:
    if "\n% git " in reminder and (match := re.search(BRANCH_PATTERN, reminder)):
        builder.git_branch = match[1]


def _add_token_totals(builder: TranscriptBuilder, totals: Record, previous_totals: Record) -> None:
    """Add `totals` less the `previous_totals` that a manual compaction carried over from the previous session."""
    stored_counts = {name: get_number(totals[key]) for name, key in TOKEN_COUNT_KEYS.items() if key in totals}
    carried_counts = {
        name: get_number(previous_totals[TOKEN_COUNT_KEYS[name]])
        for name in stored_counts
        if TOKEN_COUNT_KEYS[name] in previous_totals
    }
    if any(count > stored_counts[name] for name, count in carried_counts.items()):  # the previous session was resumed
        carried_counts = {}
    own_counts = {name: count - carried_counts.get(name, 0) for name, count in stored_counts.items()}
    add_session_usage(builder, builder.session_id, carried_counts, **own_counts)
