"""Classification of the chunks that are stored as user messages."""

from ai_history.decoders.base import (
    Event,
    Record,
    TranscriptBuilder,
    create_attachment,
    get_dict,
    get_nested,
    get_str,
)
from ai_history.decoders.grok.fields import LINE_FIELDS
from ai_history.decoders.grok.records import get_timestamp, get_turn_id, get_update

GENERATED_PROMPT_ID_PREFIXES = ("task-completed-", "subagent-completed-", "parent-agent-message-")


def is_same_message(first_line: Record, line: Record, *, is_adjacent: bool) -> bool:
    """Return whether the chunk in `line` continues the user message that `first_line` started."""
    first_update, update = get_update(first_line), get_update(line)
    index = get_nested(update, "_meta", "promptIndex")
    if index != get_nested(first_update, "_meta", "promptIndex") or (index is None and not is_adjacent):
        return False
    if get_nested(update, "content", "type") != "text":
        return True
    return _classify_chunk(first_line) == _classify_chunk(line) and not is_interjection(line)


def is_interjection(line: Record) -> bool:
    """Return whether the chunk in `line` was typed while the agent was working on an earlier prompt."""
    update = get_update(line)
    return bool(get_nested(update, "_meta", "interjection") or get_nested(update, "content", "_meta", "interjection"))


def add_user_message(builder: TranscriptBuilder, lines: list[Record], *, is_subagent: bool) -> None:
    """Add the chunks in `lines` as one prompt or event."""
    blocks = [get_dict(get_update(line), "content") for line in lines]
    text = "".join(get_str(block, "_meta", "displayText") or get_str(block, "text") for block in blocks)
    expanded_text = "".join(get_str(block, "text") for block in blocks)
    injected_context = expanded_text if expanded_text != text else None
    attachments = [
        create_attachment(None, block.get("mimeType"), block["data"]) for block in blocks if block.get("data")
    ]
    files = [get_str(block, "resource", "uri") or get_str(block, "uri") for block in blocks if not block.get("data")]
    timestamp, turn_id = get_timestamp(lines[0]), get_turn_id(lines[0])
    if event := _classify_chunk(lines[0]) or ("task" if is_subagent else None):
        text = f"!{text}" if get_nested(blocks[0], "_meta", "bash_command") else text
        detail = {"text": text, "context": injected_context} if injected_context else text
        turn = builder.add_event(event, detail, timestamp, turn_id=turn_id, attachments=attachments)
        builder.close_response()
    else:
        turn = builder.add_prompt(
            text,
            timestamp,
            turn_id=turn_id,
            context_files=files,
            attachments=attachments,
            injected_context=injected_context,
        )
    for line in lines:
        builder.add_metadata(turn, line, LINE_FIELDS)


def _classify_chunk(line: Record) -> Event | None:
    """Return the event type of the chunk in `line`, or None if it is a typed prompt."""
    update = get_update(line)
    flags = get_dict(line, "params", "_meta") | get_dict(update, "_meta") | get_dict(update, "content", "_meta")
    if flags.get("hostTurn") or flags.get("bash_command"):
        return "command"
    if flags.get("displayAsCron"):
        return "task"
    is_generated = get_str(flags, "promptId").startswith(GENERATED_PROMPT_ID_PREFIXES) and not flags.get("interjection")
    return "context" if is_generated or flags.get("hideFromScrollback") or flags.get("syntheticPrompt") else None
