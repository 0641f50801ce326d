"""Conversion of a Claude.ai conversation to turns. One assistant message contains every step of a response."""

import re

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    MessageTree,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_list,
    get_nested,
    get_records,
    get_str,
    normalize_timestamp,
    split_content,
)

ROOT_PARENT_ID = "00000000-0000-4000-8000-000000000000"
TEXT_TYPES = ("text", "voice_note")
UNSUPPORTED_BLOCK_PLACEHOLDER = r"\n*```\nThis block is not supported on your current device yet\.\n```\n*"
INLINE_ELEMENT = r"(?s)<(antThinking|antArtifact)\b([^>]*)>(.*?)(?:</\1>|\Z)"  # in responses of 2024

CONVERSATION_FIELDS = FieldTable(
    consumed="uuid name model chat_messages", encoded="current_leaf_message_uuid", bookkeeping="account"
)
MESSAGE_FIELDS = FieldTable(
    consumed="""uuid content attachments.file_name files.file_name [sender=human].created_at
        [sender=human].attachments.extracted_content""",
    encoded="sender parent_message_uuid",
    duplicate="text",  # a rendering of `content`
)
BLOCK_FIELDS = FieldTable(
    consumed="""text thinking id name input tool_use_id prompt content[str] content.text content[type=knowledge].title
        content[type=knowledge].url""",
    encoded="type is_error content.type",
    duplicate="[type=tool_use].display_content display_content[type=json_block]",
    bookkeeping="""[type=token_budget] start_timestamp stop_timestamp icon_name integration_icon_url content.uuid
        content.metadata.favicon_url""",
    opaque="signature",
)


def add_conversation(builder: TranscriptBuilder, conversation: Record) -> None:
    builder.title, builder.started_at = conversation.get("name"), conversation.get("created_at")
    builder.model = conversation.get("model")
    builder.add_session_metadata(conversation, CONVERSATION_FIELDS)
    messages = {
        get_str(message, "uuid") or str(index): message for index, message in enumerate(conversation["chat_messages"])
    }
    tree = MessageTree(_list_parent_ids(messages))
    active_ids = tree.find_active_ids(conversation.get("current_leaf_message_uuid"))
    for message_id in tree.list_depth_first():
        builder.is_active, message = message_id in active_ids, messages[message_id]
        with builder.guard_record(message, MESSAGE_FIELDS):
            if message["sender"] == "human":
                _add_prompt(builder, message)
            elif message["sender"] == "assistant":
                _ResponseReader(builder, message).add_blocks()
            else:
                builder.add_unknown_record(message, message.get("created_at"))


def _list_parent_ids(messages: Record) -> dict[str, str | None]:
    """Return each message's parent in chronological order. Without stored parents, the array is one branch."""
    stored_ids = {message_id: get_str(message, "parent_message_uuid") for message_id, message in messages.items()}
    if set(stored_ids.values()) <= {"", ROOT_PARENT_ID}:
        return dict(zip(messages, [None, *messages], strict=False))
    message_ids = sorted(
        messages, key=lambda message_id: normalize_timestamp(get_nested(messages[message_id], "created_at"))
    )
    return {
        message_id: None if stored_ids[message_id] in ("", ROOT_PARENT_ID) else stored_ids[message_id]
        for message_id in message_ids
    }


def _list_blocks(message: Record) -> list[Record]:
    text = "\n\n".join(filter(None, re.split(UNSUPPORTED_BLOCK_PLACEHOLDER, get_str(message, "text"))))
    return get_list(message, "content") or [{"type": "text", "text": text}]


def _list_attachments(message: Record) -> list[AttachmentDraft]:
    """Return the files of `message` by name. The export does not have their bytes."""
    files = (*get_records(message, "attachments"), *get_records(message, "files"))
    names = (get_str(file, "file_name") or get_str(file, "file_uuid") for file in files)
    return [create_attachment(name) for name in dict.fromkeys(names) if name]


def _list_attachment_texts(message: Record) -> list[str]:
    """Return the pasted texts of `message`, and the text extracted from each file under the file's name."""
    texts = (
        (get_str(file, "file_name"), get_str(file, "extracted_content")) for file in get_records(message, "attachments")
    )
    return [f"# {name}\n{text}" if name else text for name, text in texts if text]


def _add_prompt(builder: TranscriptBuilder, message: Record) -> None:
    blocks = _list_blocks(message)
    texts = (get_str(block, "text") for block in blocks if get_str(block, "type") in TEXT_TYPES)
    injected_texts = (get_str(block, "prompt") for block in blocks)
    turn = builder.add_prompt(
        "\n\n".join(filter(None, texts)),
        message.get("created_at"),
        turn_id=message.get("uuid"),
        attachments=_list_attachments(message),
        injected_context="\n\n".join(filter(None, (*injected_texts, *_list_attachment_texts(message)))),
    )
    for block in blocks:
        if get_str(block, "type") in (*TEXT_TYPES, "injected_prompt_block", "token_budget"):
            builder.add_metadata(turn, block, BLOCK_FIELDS)
        else:
            builder.add_unknown_record(block, message.get("created_at"))


class _ResponseReader:
    """Splits an assistant message into one turn per model request: a tool result ends a turn."""

    def __init__(self, builder: TranscriptBuilder, message: Record) -> None:
        self._builder = builder
        self._message = message
        self._latest_call_id = ""

    def add_blocks(self) -> None:
        builder = self._builder
        builder.close_response()
        if attachments := _list_attachments(self._message):
            builder.add_attachments(self._get_turn({}), attachments)
        for block in _list_blocks(self._message):
            with builder.guard_record(block, BLOCK_FIELDS):
                self._add_block(block)

    def _get_turn(self, block: Record) -> TurnDraft:
        timestamp = block.get("start_timestamp") or self._message.get("created_at")
        return self._builder.get_or_add_response(timestamp, turn_id=self._message.get("uuid"))

    def _add_block(self, block: Record) -> None:
        builder = self._builder
        match block["type"]:
            case "text" | "voice_note":
                if text := get_str(block, "text"):
                    self._add_text(self._get_turn(block), text)
            case "thinking":
                summaries = "\n".join(get_str(summary, "summary") for summary in get_list(block, "summaries"))
                builder.append_reasoning(self._get_turn(block), get_str(block, "thinking") or summaries)
            case "tool_use":
                self._add_call(self._get_turn(block), block.get("id"), block.get("name"), block.get("input"))
            case "tool_result":
                content = block.get("content")
                output = split_content(
                    list(map(_render_result_item, content)) if isinstance(content, list) else content
                )[0]
                call_id = block.get("tool_use_id") or self._latest_call_id
                builder.add_tool_result(call_id, output, name=block.get("name"), is_error=block.get("is_error"))
            case "flag":  # a safety banner
                builder.add_event("notice", block, block.get("start_timestamp"))
            case "token_budget":
                pass
            case _:
                builder.add_unknown_record(block, block.get("start_timestamp"))

    def _add_text(self, turn: TurnDraft, text: str) -> None:
        builder, offset = self._builder, 0
        for element in re.finditer(INLINE_ELEMENT, text):
            builder.append_text(turn, text[offset : element.start()].strip())
            offset = element.end()
            if element[1] == "antThinking":
                builder.append_reasoning(turn, element[3].strip())
            else:
                attributes = dict(re.findall(r'(\w+)="([^"]*)"', element[2]))
                self._add_call(turn, None, "artifacts", attributes | {"content": element[3].strip("\n")})
        builder.append_text(turn, text[offset:].strip() if offset else text)

    def _add_call(self, turn: TurnDraft, call_id: object, name: object, arguments: object) -> None:
        label = get_str(arguments, "title") or get_str(arguments, "id") or get_str(arguments, "code")
        summary = label if name in ("artifacts", "repl") else None
        self._latest_call_id = self._builder.add_tool_call(turn, call_id, name, arguments, summary=summary)


def _render_result_item(item: object) -> object:
    """Return a search result as text that starts with its title and URL, and any other `item` unchanged."""
    if get_str(item, "type") != "knowledge":
        return item
    return "\n".join(filter(None, (get_str(item, key) for key in ("title", "url", "text"))))
