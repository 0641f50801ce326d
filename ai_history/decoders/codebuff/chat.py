"""Decoder for `chat-messages.json`. A message id encodes its type and timestamp; sub-agents are nested blocks."""

import re
from collections.abc import Iterator
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    Record,
    TranscriptBuilder,
    TurnDraft,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    match_command_template,
    omit_keys,
    read_json_array,
)

INTERRUPT_MARKER = "[response interrupted]"
DISPLAY_ONLY_TYPES = ("mode-divider", "agent-list", "gate-state", "html")
EVENT_ID_PREFIXES = ("divider-", "bash-", "sys-")
INTERNAL_AGENT_TYPE = "context-pruner"
COMMAND_TEMPLATES = {
    r"Gather all the relevant context and then think carefully about how to implement the following:(.*)": r"/plan \1",
    r"Please gather all relevant context and then carefully review:(.*)": r"/review \1",
    r"Interview me to better understand my request and then create a spec file\. "
    r".*? Here is my request:(.*)": r"/interview \1",
    r'I invoke the following skill:\n\n<skill name="(.+?)">\n.*\n</skill>\n\n(?:User request:|\Z)(.*)': r"/skill:\1 \2",
}
MESSAGE_FIELDS = FieldTable(
    consumed="id content credits userError fileAttachments.path textAttachments.content attachments.filename",
    encoded="variant",
    duplicate="metadata.runState textAttachments.preview",
)
RESPONSE_FIELDS = FieldTable(consumed="blocks", nested={"": MESSAGE_FIELDS})  # each block has its own table
BLOCK_FIELDS = FieldTable(
    consumed="""content image filename mediaType toolCallId toolName input output outputRaw [type=ask-user]
        [type=agent].blocks agentId initialPrompt params""",
    encoded="type textType",
    bookkeeping=" ".join(
        ("isCollapsed userOpened thinkingCollapseState", *(f"[type={name}]" for name in DISPLAY_ONLY_TYPES))
    )
    + f" [agentType={INTERNAL_AGENT_TYPE}]",
)
EVENT_BLOCK_FIELDS = FieldTable(
    consumed="[type=text].content [type=image].image [type=tool].output [type=tool].input.command", encoded="type"
)
EVENT_FIELDS = FieldTable(nested={"": MESSAGE_FIELDS, "blocks": EVENT_BLOCK_FIELDS})


def decode_chat(builder: TranscriptBuilder) -> Iterator[TranscriptBuilder]:
    children: list[TranscriptBuilder] = []
    for message in read_json_array(builder.source.path):
        get_dict(message, "metadata").pop("runState", None)  # duplicates the conversation
        is_response = get_str(message, "variant") == "ai" and not get_str(message, "id").startswith(EVENT_ID_PREFIXES)
        with builder.guard_record(message, RESPONSE_FIELDS if is_response else EVENT_FIELDS):
            _add_message(builder, message, children)
    yield builder
    yield from children


def _add_message(builder: TranscriptBuilder, message: Record, children: list[TranscriptBuilder]) -> None:
    turn_id, text, blocks = get_str(message, "id"), get_str(message, "content"), get_list(message, "blocks")
    timestamp = int(match[1]) if (match := re.match(r"[a-z]+-(\d{13})\b", turn_id)) else None
    match message.get("variant"), turn_id.partition("-")[0]:
        case "user", _:
            _add_prompt(builder, message, timestamp, turn_id)
        case "error", _:
            builder.add_event("error", text, timestamp, turn_id=turn_id)
        case "ai", "divider":
            builder.add_event("change", get_str(blocks, 0, "mode") or text, timestamp, turn_id=turn_id)
        case "ai", "bash":
            runs = (f"$ {get_str(block, 'input', 'command')}\n{get_str(block, 'output')}" for block in blocks)
            builder.add_event("command", "\n".join(runs) or text, timestamp, turn_id=turn_id)
        case ("ai", "sys") | ("agent", _):
            notice = "\n".join(filter(None, (text, *(get_str(block, "content") for block in blocks))))
            builder.add_event("notice", notice, timestamp, turn_id=turn_id)
        case "ai", _ if blocks or not message.get("blocks"):
            builder.close_response()
            first_turn = builder.get_or_add_response(timestamp, turn_id=turn_id)
            if credits := message.get("credits"):
                builder.set_detail(first_turn, {"credits": credits})
            if text and blocks and not any(get_nested(block, "type") == "text" for block in blocks):
                builder.append_text(first_turn, text)
            _BlockDecoder(builder, timestamp, turn_id, children).add_blocks(blocks)
            for error in filter(None, ("" if blocks else text, message.get("userError"))):
                builder.add_event("error", error, timestamp)
        case _:
            builder.add_unknown_record(message, timestamp)


def _add_prompt(builder: TranscriptBuilder, message: Record, timestamp: int | None, turn_id: str) -> None:
    images = [
        create_attachment(image.get("filename") or image.get("path")) for image in get_records(message, "attachments")
    ]
    images += [_parse_image(block) for block in get_records(message, "blocks") if block.get("type") == "image"]
    context_files = [file.get("path") for file in get_records(message, "fileAttachments")]
    pasted_texts = (get_str(paste, "content") for paste in get_records(message, "textAttachments"))
    command = match_command_template(text := message["content"], COMMAND_TEMPLATES)
    injected_context = "\n\n".join(filter(None, (command and text, *pasted_texts)))
    builder.add_prompt(
        command or text,
        timestamp,
        turn_id=turn_id,
        context_files=context_files,
        attachments=images,
        injected_context=injected_context,
    )


def _parse_image(block: Record) -> AttachmentDraft:
    return create_attachment(block.get("filename"), block.get("mediaType"), block.get("image"))


class _BlockDecoder:
    """Splits the blocks of one message, which covers a whole run, into a response per tool call."""

    def __init__(
        self, builder: TranscriptBuilder, timestamp: int | None, turn_id: str, children: list[TranscriptBuilder]
    ) -> None:
        self._builder = builder
        self._timestamp = timestamp
        self._turn_id = turn_id
        self._children = children

    def add_blocks(self, blocks: list[Any]) -> None:
        for block in blocks:
            with self._builder.guard_record(block, None if get_nested(block, "type") == "agent" else BLOCK_FIELDS):
                self._add_block(block)

    def _get_response(self) -> TurnDraft:
        return self._builder.get_or_add_response(self._timestamp, turn_id=self._turn_id)

    def _add_block(self, block: Any) -> None:
        builder = self._builder
        match block:
            case {"type": "text", "textType": "reasoning", "content": str(text)}:
                builder.append_reasoning(self._get_response(), text)
            case {"type": "text" | "plan", "content": str(text)}:
                builder.append_text(self._get_response(), text.removesuffix(INTERRUPT_MARKER).strip())
                if text.endswith(INTERRUPT_MARKER):
                    builder.add_event("notice", INTERRUPT_MARKER, self._timestamp)
            case {"type": "tool"}:
                self._add_tool_block(block)
            case {"type": "ask-user"}:
                arguments = {"questions": block.get("questions")}
                call_id = builder.add_tool_call(self._get_response(), block.get("toolCallId"), "ask_user", arguments)
                builder.add_tool_result(call_id, omit_keys(block, ("type", "toolCallId", "questions")))
            case {"type": "agent"}:
                self._add_agent_block(block)
            case {"type": "image"}:
                builder.add_attachments(self._get_response(), [_parse_image(block)])
            case _ if get_nested(block, "type") not in DISPLAY_ONLY_TYPES:
                builder.add_unknown_record(block, self._timestamp)

    def _add_tool_block(self, block: Record) -> None:
        builder, arguments, raw_output = self._builder, block.get("input"), block.get("outputRaw")
        paths = ", ".join(path for path in get_list(arguments, "paths") if isinstance(path, str))
        call_id = builder.add_tool_call(
            self._get_response(), block.get("toolCallId"), block.get("toolName"), arguments, summary=paths
        )
        if (output := block.get("output")) is None and raw_output is None:
            return
        result_value = get_dict(raw_output, 0, "value")
        details = {"raw": raw_output, "exitCode": result_value.get("exitCode"), "diff": result_value.get("unifiedDiff")}
        is_error = (
            result_value.get("exitCode")
            or result_value.get("errorMessage")
            or "\nerrorMessage:" in f"\n{get_str(output)[:300]}"
        )
        builder.add_tool_result(
            call_id,
            output,
            is_error=is_error,
            details={key: value for key, value in details.items() if value is not None},
        )

    def _add_agent_block(self, block: Record) -> None:
        parent, agent_id = self._builder, get_str(block, "agentId")
        if INTERNAL_AGENT_TYPE in get_str(block, "agentType"):
            return
        child = TranscriptBuilder(
            parent.source, agent_id or f"{parent.session_id}-{self._turn_id}-{len(self._children)}"
        )
        child.parent_id, child.started_at = parent.session_id, parent.started_at
        child.title = get_str(block, "agentName") or block.get("agentType")
        self._children.append(child)
        child.add_session_metadata(block, BLOCK_FIELDS)
        child.add_prompt(get_str(block, "initialPrompt"), self._timestamp, injected_context=block.get("params"))
        blocks = get_list(block, "blocks")
        if not any(get_nested(child_block, "type") == "text" for child_block in blocks):
            blocks = [*blocks, {"type": "text", "content": get_str(block, "content")}]
        _BlockDecoder(child, self._timestamp, child.session_id, self._children).add_blocks(blocks)
        parent.close_response()
