"""Conversion of an Auggie 0.x document to turns. Each exchange is one model request and its response."""

import re
from collections.abc import Iterator

from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    compute_digest,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    parse_embedded_json,
    read_json,
)

ASK_MODE_PREFIX = (
    r"(?s)\s*(?:# For this specific question, follow these |# Ask mode is now disabled).*?(?:User message:\s?|\Z)"
)
INJECTED_NODE = r"(?s)\s*(?:<supervisor>.*</supervisor>\s*|The user attached these files\..*)"
TOOL_KINDS: dict[str, ToolKind] = {
    "launch-process": "shell",
    "save-file": "edit",
    "remove-files": "edit",
    "codebase-retrieval": "search",
    "write-process": "shell",
    "read-process": "shell",
}
MIME_TYPE_BY_PREFIX = {"iVBO": "image/png", "/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}  # base64
PROSE_NODE, FINISHED_PROSE_NODE = 0, 2

REQUEST_NODE_FIELDS = FieldTable(
    consumed="""text_node.content tool_result_node.tool_use_id tool_result_node.content image_node.image_data
        tool_result_node.content_nodes.text_content tool_result_node.content_nodes.image_content.image_data
        file_node.file_name file_node.media_type file_node.file_data history_summary_node.summary_text""",
    encoded="id type tool_result_node.is_error",
    duplicate="history_summary_node.history_end",
)
RESPONSE_NODE_FIELDS = FieldTable(
    consumed="""[type=0].content thinking.summary thinking.content tool_use.tool_use_id tool_use.tool_name
        tool_use.input_json""",
    encoded="id type",
    duplicate="[type=2].content",
    opaque="thinking.encrypted_content",
)
EXCHANGE_FIELDS = FieldTable(
    consumed="finishedAt changedFiles exchange.response_text exchange.model_id",
    encoded="sequenceId isHistorySummary",
    duplicate="exchange.request_message",
    nested={"exchange.request_nodes": REQUEST_NODE_FIELDS, "exchange.response_nodes": RESPONSE_NODE_FIELDS},
)
DOCUMENT_FIELDS = FieldTable(consumed="sessionId chatHistory subAgents", bookkeeping="modified agentState.userEmail")


def read_document(source: Source) -> Iterator[TranscriptBuilder]:
    """Yield the session in `source`, then the children that it embeds."""
    document = read_json(source.path)
    builder = TranscriptBuilder(source)
    builder.title, builder.started_at = document.get("customTitle") or document.get("title"), document.get("created")
    builder.model = get_nested(document, "agentState", "modelId")
    _add_exchanges(builder, document)
    yield builder
    for agent in get_records(document, "subAgents"):
        key = compute_digest((agent.get("name"), get_nested(agent, "chatHistory", 0, "exchange", "request_id")))
        child = TranscriptBuilder(source, f"{source.session_id}-{key[:8]}")
        child.parent_id, child.title, child.model = source.session_id, agent.get("name"), agent.get("model")
        child.started_at = builder.started_at
        _add_exchanges(child, agent)
        yield child


def _add_exchanges(builder: TranscriptBuilder, document: Record) -> None:
    builder.add_session_metadata(document, DOCUMENT_FIELDS)
    for item in get_list(document, "chatHistory"):
        with builder.guard_record(item, EXCHANGE_FIELDS):
            exchange, timestamp = item["exchange"], item.get("finishedAt")
            _add_request(builder, exchange, timestamp, is_summary=bool(item.get("isHistorySummary")))
            turn = _add_response(builder, exchange, timestamp)
            builder.add_modified_files(turn, get_list(item, "changedFiles"))
            if item.get("isHistorySummary"):
                builder.convert_to_event(turn, "compaction", turn.text)


def _add_request(builder: TranscriptBuilder, exchange: Record, timestamp: object, *, is_summary: bool) -> None:
    texts, attachments = [], []
    for node in get_records(exchange, "request_nodes"):
        match node:
            case {"text_node": {"content": str(text)}}:
                texts.append(text)
            case {"tool_result_node": dict(result)}:
                _add_result(builder, result)
            case {"image_node": dict(image)}:
                attachments.append(_create_image(image))
            case {"file_node": dict(file)}:
                attachments.append(create_attachment(*map(file.get, ("file_name", "media_type", "file_data"))))
            case {"history_summary_node": {"summary_text": summary}}:
                builder.add_event("compaction", summary, timestamp)
            case {"ide_state_node": {"current_terminal": {"current_working_directory": str(cwd)}}} if cwd:
                builder.cwd = cwd
    texts = texts or [get_str(exchange, "request_message")]
    text, context = ("", "".join(texts)) if is_summary else _split_prompt(texts)
    turn_id = (request_id := get_unique_id(exchange.get("request_id"))) and f"{request_id}-request"
    if text.strip() or attachments:
        builder.add_prompt(text, timestamp, turn_id=turn_id, attachments=attachments, injected_context=context)
    elif context:
        builder.add_event("context", context, timestamp, turn_id=turn_id)


def _split_prompt(texts: list[str]) -> tuple[str, str]:
    """Split the `texts` of a request's nodes into the typed text and the injected context."""
    typed_texts, injected_texts = [], []
    for text in texts:
        match = re.fullmatch(INJECTED_NODE, text)
        end = match.end() if match else 0
        while match := re.compile(ASK_MODE_PREFIX).match(text, end):
            end = match.end()
        injected_texts.append(text[:end].strip())
        typed_texts.append(text[end:])
    return "".join(typed_texts), "\n".join(filter(None, injected_texts))


def _add_result(builder: TranscriptBuilder, result: Record) -> None:
    nodes = get_records(result, "content_nodes")
    texts = [get_str(result, "content"), *(get_str(node, "text_content") for node in nodes)]
    builder.add_tool_result(
        result.get("tool_use_id"),
        "\n".join(dict.fromkeys(filter(None, texts))),
        is_error=result.get("is_error"),
        attachments=[_create_image(image) for node in nodes if (image := get_dict(node, "image_content"))],
    )


def _create_image(image: Record) -> AttachmentDraft:
    data = get_str(image, "image_data")
    return create_attachment(None, MIME_TYPE_BY_PREFIX.get(data[:4]), data)


def _add_response(builder: TranscriptBuilder, exchange: Record, timestamp: object) -> TurnDraft:
    turn_id, nodes = get_unique_id(exchange.get("request_id")), get_records(exchange, "response_nodes")
    turn = builder.add_response(timestamp, turn_id=turn_id, model=exchange.get("model_id"))
    # The same prose is stored in up to three fields.
    node_texts = (
        "".join(get_str(node, "content") for node in nodes if node.get("type") == node_type)
        for node_type in (PROSE_NODE, FINISHED_PROSE_NODE)
    )
    builder.append_text(turn, get_str(exchange, "response_text") or next(filter(None, node_texts), ""))
    for node in nodes:
        match node:
            case {"type": 5, "tool_use": dict(call)}:
                name, arguments = get_str(call, "tool_name"), parse_embedded_json(call.get("input_json"))
                builder.add_tool_call(
                    turn,
                    call.get("tool_use_id"),
                    name,
                    arguments,
                    kind=TOOL_KINDS.get(name),
                    fallback_summary=get_nested(arguments, "information_request"),
                )
            case {"thinking": dict(thinking)}:
                for text in dict.fromkeys(get_str(thinking, key) for key in ("summary", "content")):
                    builder.append_reasoning(turn, text)
            case {"token_usage": dict(usage)}:
                builder.set_usage(
                    turn,
                    input=usage.get("input_tokens"),
                    output=usage.get("output_tokens"),
                    cache_read=usage.get("cache_read_input_tokens"),
                    cache_write=usage.get("cache_creation_input_tokens"),
                )
    return turn
