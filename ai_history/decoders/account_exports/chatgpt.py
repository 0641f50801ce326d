"""Conversion of a ChatGPT conversation, a tree of messages, to turns."""

from mimetypes import MimeTypes

from ai_history.decoders.account_exports.chatgpt_markup import render_markup
from ai_history.decoders.account_exports.discovery import load_download_file
from ai_history.decoders.account_exports.index import BRANCH_TITLE_KEY
from ai_history.decoders.base import (
    AttachmentDraft,
    FieldTable,
    MessageTree,
    Record,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
    omit_keys,
    parse_embedded_json,
)

BRANCH_ID_KEY = "branching_from_conversation_id"
TEXT_TYPES = ("text", "multimodal_text")
CONTEXT_TYPES = ("user_editable_context", "model_editable_context")
POINTER_KEYS = ("audio_asset_pointer", "video_container_asset_pointer")
TOOL_KINDS: dict[str, ToolKind] = {"python": "shell", "python_user_visible": "shell", "container.exec": "shell"}
MIME_TYPES = MimeTypes().types_map[True]  # Python's own table, which does not depend on the machine

CONVERSATION_FIELDS = FieldTable(consumed="conversation_id id title mapping", encoded="current_node")
NODE_FIELDS = FieldTable(consumed="message", encoded="id parent children")
RESULT_FIELDS = FieldTable(
    consumed="""author.name content.parts[str] content.parts.text content.text content.result
        content.thoughts.summary content.thoughts.content content[content_type=reasoning_recap].content
        metadata.attachments.name metadata.attachments.mime_type""",
    encoded="""id author.role recipient content.content_type content.parts.content_type
        metadata.is_visually_hidden_from_conversation [status=finished_successfully].status""",
    duplicate="metadata.parent_id",
    bookkeeping="weight metadata.timestamp_ metadata.serialization_metadata",
)
MESSAGE_FIELDS = FieldTable(consumed="create_time", nested={"": RESULT_FIELDS})
CONTEXT_MESSAGE_FIELDS = FieldTable(consumed="content", nested={"": MESSAGE_FIELDS})
ALL_FIELDS = FieldTable()


def add_conversation(builder: TranscriptBuilder, conversation: Record) -> None:
    builder.title, builder.started_at = conversation.get("title"), conversation.get("create_time")
    builder.add_session_metadata(conversation, CONVERSATION_FIELDS)
    nodes: Record = conversation["mapping"]
    node_ids = sorted(
        nodes, key=lambda node_id: (get_number(get_nested(nodes[node_id], "message", "create_time")), node_id)
    )
    tree = MessageTree({node_id: get_str(nodes[node_id], "parent") or None for node_id in node_ids})
    active_ids = tree.find_active_ids(conversation.get("current_node"))
    inherited_ids = _find_inherited_ids(builder, tree, nodes)
    reader = _MessageReader(builder)
    for node_id in tree.list_depth_first():
        builder.is_active, builder.is_inherited = node_id in active_ids, node_id in inherited_ids
        node = nodes[node_id]
        with builder.guard_record(node, NODE_FIELDS):
            reader.add_node(node_id, tree.parent_ids[node_id], node.get("message"))


def _find_inherited_ids(builder: TranscriptBuilder, tree: MessageTree, nodes: Record) -> set[str]:
    """Return the messages that "Branch in new chat" copied, and set the origin of `builder`."""
    inherited_ids: set[str] = set()
    builder.origin_id = builder.source.metadata["origin_id"]
    for node_id, parent_id in tree.parent_ids.items():
        metadata = get_dict(nodes[node_id], "message", "metadata")
        if metadata.get(BRANCH_TITLE_KEY) or metadata.get(BRANCH_ID_KEY):
            is_prompt = get_str(nodes[node_id], "message", "author", "role") == "user"  # the first new message
            inherited_ids |= tree.find_ancestors(parent_id if is_prompt else node_id)
            builder.origin_id = metadata.get(BRANCH_ID_KEY) or builder.origin_id
    return inherited_ids


class _MessageReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._open_call_ids: dict[str | None, str | None] = {}  # node id -> the call that a child would answer

    def add_node(self, node_id: str, parent_id: str | None, message: Record | None) -> None:
        call_id = self._open_call_ids.get(parent_id)
        role = get_str(message, "author", "role")
        self._open_call_ids[node_id] = None if role in ("user", "assistant") else call_id
        if message is None:
            return
        content_type = get_str(message, "content", "content_type")
        if content_type in CONTEXT_TYPES:
            with self._builder.guard_record(message, CONTEXT_MESSAGE_FIELDS):
                if any((detail := omit_keys(message["content"], {"content_type"})).values()):
                    self._builder.add_event("context", detail, message.get("create_time"), turn_id=node_id)
        elif role == "tool" and call_id:
            with self._builder.guard_record(message, RESULT_FIELDS):
                self._add_result(node_id, call_id, message)
        else:
            with self._builder.guard_record(message, MESSAGE_FIELDS):
                self._add_message(node_id, role, content_type, message)

    def _add_message(self, node_id: str, role: str, content_type: str, message: Record) -> None:
        builder, timestamp = self._builder, message.get("create_time")
        text, attachments = _extract_text(message["content"]), self._read_attachments(node_id, message)
        recipient = get_str(message, "recipient") or "all"
        is_hidden = get_nested(message, "metadata", "is_visually_hidden_from_conversation")
        if role == "assistant" and (recipient != "all" or content_type == "code"):
            turn, name = self._add_response(node_id, message, attachments), "code" if recipient == "all" else recipient
            arguments = parse_embedded_json(text)
            self._open_call_ids[node_id] = builder.add_tool_call(
                turn,
                node_id,
                name,
                arguments,
                kind=TOOL_KINDS.get(name),
                fallback_summary=text.strip().partition("\n")[0],
            )
        elif content_type == "thoughts":
            turn = self._add_response(node_id, message, attachments)
            for thought in get_records(message, "content", "thoughts"):
                summary = get_str(thought, "summary")
                builder.append_reasoning(turn, f"{summary and f'**{summary}** '}{get_str(thought, 'content')}".strip())
        elif content_type == "reasoning_recap":
            builder.add_event("notice", get_str(message, "content", "content"), timestamp, turn_id=node_id)
        elif role in ("system", "tool") or is_hidden:
            if text or attachments:
                name = get_str(message, "author", "name")
                detail = {"text": text, "name": name} if name else text
                builder.add_event("context", detail, timestamp, turn_id=node_id, attachments=attachments)
        elif role == "user" and content_type in TEXT_TYPES:
            builder.add_prompt(text, timestamp, turn_id=node_id, attachments=attachments)
        elif role == "assistant" and content_type in TEXT_TYPES:
            self._add_text(self._add_response(node_id, message, attachments), text, get_dict(message, "metadata"))
        elif content_type == "system_error":
            builder.add_event("error", text, timestamp, turn_id=node_id)
        else:
            builder.add_event("unknown", message["content"], timestamp, turn_id=node_id, attachments=attachments)

    def _add_response(self, node_id: str, message: Record, attachments: list[AttachmentDraft]) -> TurnDraft:
        model = get_str(message, "metadata", "model_slug")
        turn = self._builder.add_response(message.get("create_time"), turn_id=node_id, model=model)
        self._builder.add_attachments(turn, attachments)
        return turn

    def _add_text(self, turn: TurnDraft, stored_text: str, metadata: Record) -> None:
        fallback_text = get_str(metadata, "model_dil_v2", "fallbackMarkdown")  # replaces widget tags
        text = render_markup(fallback_text or stored_text, get_records(metadata, "content_references"))
        self._builder.append_text(turn, text)
        if text != stored_text:
            self._builder.add_metadata(turn, {"storedText": stored_text}, ALL_FIELDS)

    def _add_result(self, node_id: str, call_id: str, message: Record) -> None:
        is_error = get_str(message, "content", "content_type") == "system_error"
        is_error |= get_str(message, "metadata", "aggregate_result", "status").startswith("failed")
        output, attachments = _extract_text(message["content"]), self._read_attachments(node_id, message)
        self._builder.add_tool_result(call_id, output, is_error=is_error, attachments=attachments)

    def _read_attachments(self, node_id: str, message: Record) -> list[AttachmentDraft]:
        """Return the files that the message's parts, its metadata or the file library name, each once."""
        files: dict[str, tuple[str, str]] = {}  # id -> (name, MIME type)
        for part in get_records(message, "content", "parts"):
            for pointer in (part, *map(part.get, POINTER_KEYS), *get_list(part, "frames_asset_pointers")):
                if file_id := get_str(pointer, "asset_pointer").rpartition("://")[2]:
                    files[file_id] = "", get_str(pointer, "mime_type")
        for file in get_records(message, "metadata", "attachments"):
            files[get_str(file, "id") or get_str(file, "name")] = get_str(file, "name"), get_str(file, "mime_type")
        for message_id, file_id, name, mime_type in self._builder.source.metadata["library"]:
            if message_id == node_id:
                files.setdefault(file_id, (name, mime_type))
        return [self._read_attachment(file_id, *description) for file_id, description in files.items()]

    def _read_attachment(self, file_id: str, name: str, mime_type: str) -> AttachmentDraft:
        content = None
        if asset := self._builder.source.metadata["assets"].get(file_id):
            name, file = name or asset[0], load_download_file(asset[1:])
            with catch_errors(file.path, is_data_loss=False):
                content = file.read_bytes()
        mime_type = mime_type or MIME_TYPES.get(f".{name.rpartition('.')[2].lower()}", "")
        return create_attachment(name or file_id, mime_type, content)


def _extract_text(content: Record) -> str:
    parts = (get_str(part) or get_str(part, "text") for part in get_list(content, "parts"))
    return "\n".join(filter(None, (*parts, get_str(content, "text"), get_str(content, "result"))))
