"""Decoder for Forge, which stores each conversation's model context as JSON in one SQLite row."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    AttachmentDraft,
    CorruptRecord,
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    assume_utc,
    catch_errors,
    compute_digest,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
    open_database,
    parse_embedded_json,
    parse_record,
)

VERSION = 1
WORKING_DIRECTORY = r"<current_working_directory>(.+?)</current_working_directory>"
SUMMARY_PREFIX = "Use the following summary frames as the authoritative reference"
RENDERED_PROMPT = r"(?s)<(task|feedback)>(.*)</\1>(.*)"
ATTACHED_PATH = r'<(?:file_content|directory_listing)\s+path="([^"]+)"'
EXIT_CODE = r'(?s)<shell_output\s(?:(?!<std(?:out|err)).)*?\sexit_code="(-?\d+)"'
CHILD_VALUE_KEY = "aI"  # serde's camelCase form of the variant `AI`
TOKEN_KEYS = {"input": "prompt_tokens", "output": "completion_tokens", "cache_read": "cached_tokens"}
TOOL_KINDS: dict[str, ToolKind] = {"remove": "edit", "undo": "edit", "sage": "agent"}

MESSAGE_FIELDS = FieldTable(
    consumed="""text.content text.raw_content.Text text.raw_content.Command.name text.raw_content.Command.parameters
        text.tool_calls.name text.tool_calls.call_id text.tool_calls.arguments text.reasoning_details.text
        text[role=Assistant].model tool.name tool.call_id tool.output.values.text tool.output.values.markdown
        tool.output.values.aI.value tool.output.values.image.url image.url""",
    encoded="text.role tool.output.is_error",
    duplicate="image.mime_type tool.output.values.image.mime_type",
    bookkeeping="text.droppable",
    opaque="""text.thought_signature text.tool_calls.thought_signature text.reasoning_details.signature
        text.reasoning_details.data""",
    template_text="</?(task|feedback)>",
)
ENTRY_FIELDS = FieldTable(nested={"": MESSAGE_FIELDS, "message": MESSAGE_FIELDS})
ROW_FIELDS = FieldTable(
    consumed="conversation_id title context.messages",
    duplicate="context.conversation_id",
    bookkeeping="updated_at workspace_id context.tools",
)
UNREAD_FIELDS = FieldTable(bookkeeping="__diesel_schema_migrations")


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files(".forge.db"):
        with catch_errors(path):
            listing = context.read_cached(path, _list_conversations)
            parent_ids = {child_id: key for key, entry in listing.items() for child_id in entry["children"]}
            for session_id, entry in listing.items():
                parent_id = parent_ids.get(session_id)
                cwd = entry["cwd"] or get_str(listing, parent_id or "", "cwd")
                yield Source(session_id, path, cwd, parent_id, fingerprint=entry["fingerprint"], shares_path=True)


def _list_conversations(path: Path) -> dict[str, Record]:
    listing: dict[str, Record] = {}
    cwd_by_workspace: dict[object, str] = {}
    with open_database(path) as database:
        if "conversations" not in database.table_names:
            return listing
        for row in database.iter_rows("SELECT * FROM conversations WHERE context IS NOT NULL"):
            messages = list(map(_get_message, get_records(parse_embedded_json(row["context"]), "messages")))
            texts = (get_str(message, "text", "content") for message in messages if _get_role(message) == "System")
            cwd = next((match[1] for text in texts if (match := re.search(WORKING_DIRECTORY, text))), "")
            values = (value for message in messages for value in get_list(message, "tool", "output", "values"))
            listing[str(row["conversation_id"])] = {
                "cwd": cwd,
                "workspace": str(row.get("workspace_id")),
                "children": [key for value in values if (key := get_str(value, CHILD_VALUE_KEY, "conversation_id"))],
                "fingerprint": compute_digest(row),
            }
            if cwd and row.get("workspace_id"):
                cwd_by_workspace[str(row["workspace_id"])] = cwd
    for entry in listing.values():  # a custom agent's system prompt may omit the directory
        entry["cwd"] = entry["cwd"] or cwd_by_workspace.get(entry["workspace"], "")
    return listing


def _get_message(entry: Record) -> Record:
    """Return the message of `entry`. Early releases stored it without a wrapper."""
    return get_dict(entry, "message") or entry


def _get_role(message: Record) -> str:
    return get_str(message, "text", "role")


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    with open_database(source.path) as database:
        rows = database.fetch_rows("SELECT * FROM conversations WHERE conversation_id = ?", source.session_id)
    for row in rows:
        builder = TranscriptBuilder(source)
        builder.title, builder.started_at = row.get("title"), assume_utc(row.get("created_at"))
        builder.add_session_metadata(row, ROW_FIELDS)
        context = parse_record(row["context"], f"conversation {source.session_id}")
        if isinstance(context, CorruptRecord):
            builder.add_unknown_record(context)
        compacted_usage: Counter[str] = Counter()
        for entry in get_list(context, "messages"):
            with builder.guard_record(entry, ENTRY_FIELDS):
                turn, counts = _add_message(builder, _get_message(entry)), _get_counts(entry.get("usage"))
                if turn and turn.role == "assistant":
                    builder.set_usage(turn, **counts, input_includes_cache=True)
                else:  # a summary has the total of the messages that it replaced
                    compacted_usage.update(counts)
        add_session_usage(builder, source.session_id, **compacted_usage, input_includes_cache=True)
        yield builder


def _get_counts(usage: object) -> Record:
    """Return the counts that the provider reported, without Forge's `approx` estimates."""
    counts = {
        name: get_nested(usage, key, "actual") or get_nested(usage, key, "Actual") or 0
        for name, key in TOKEN_KEYS.items()
    }
    return counts | ({"cost": cost} if (cost := get_number(get_nested(usage, "cost"))) else {})


def _add_message(builder: TranscriptBuilder, message: Record) -> TurnDraft | None:
    match message:
        case {"text": {"role": "Assistant"} as body}:
            return _add_response(builder, body)
        case {"text": {"role": "User", "content": str()} as body}:
            _add_user_message(builder, body)
        case {"text": {"role": "System", "content": str(text)}}:
            builder.add_event("context", text)
        case {"tool": dict(result)}:
            _add_result(builder, result)
        case {"image": dict(image)}:
            turn = _find_open_prompt(builder) or builder.add_event("context", "Image")
            builder.add_attachments(turn, [_create_image(image)])
        case _:
            builder.add_unknown_record(message)
    return None


def _find_open_prompt(builder: TranscriptBuilder) -> TurnDraft | None:
    """Return the latest prompt if no response follows it."""
    turn = next((turn for turn in reversed(builder.turns) if turn.event != "context"), None)
    return turn if turn and turn.role != "assistant" else None


def _create_image(image: Record) -> AttachmentDraft:
    return create_attachment(None, image.get("mime_type"), image.get("url"))


def _add_user_message(builder: TranscriptBuilder, body: Record) -> None:
    content, rendered = body["content"], re.fullmatch(RENDERED_PROMPT, body["content"])
    match body.get("raw_content"):
        case {"Text": str(text)}:
            injected_text = content.replace(rendered[0].removesuffix(rendered[3]) if rendered else text, "", 1)
            is_verbatim = not rendered or rendered[2].strip() == text.strip()
            builder.add_prompt(text, injected_context=injected_text.strip() if is_verbatim else content)
        case {"Command": {"name": str(name)} as command}:
            builder.add_prompt(" ".join([f"/{name}", *get_list(command, "parameters")]), injected_context=content)
        case _ if content.startswith(SUMMARY_PREFIX):
            builder.add_event("compaction", content)
        case _ if rendered and not body.get("droppable"):  # releases without `raw_content`
            builder.add_prompt(rendered[2], injected_context=rendered[3].strip())
        case _ if not body.get("droppable") and not content.startswith("<"):  # and agents without a template
            builder.add_prompt(content)
        case _:
            if (attached := re.match(ATTACHED_PATH, content)) and (prompt := _find_open_prompt(builder)):
                builder.add_context_files(prompt, [attached[1]])
            builder.add_event("context", content)


def _add_response(builder: TranscriptBuilder, body: Record) -> TurnDraft:
    builder.model = body.get("model") or builder.model
    turn = builder.add_response()
    builder.append_text(turn, body.get("content"))
    for detail in get_records(body, "reasoning_details"):
        builder.append_reasoning(turn, detail.get("text"))
    for call in get_records(body, "tool_calls"):
        name, arguments = get_str(call, "name"), parse_embedded_json(call.get("arguments"))
        builder.add_tool_call(turn, call.get("call_id"), name, arguments, kind=TOOL_KINDS.get(name))
    return turn


def _get_output_text(value: Any) -> str:
    """Return the text that the model received. The second member of a `pair` is for display."""
    if pair := get_list(value, "pair"):
        return _get_output_text(pair[0])
    return get_str(value, "text") or get_str(value, "markdown") or get_str(value, CHILD_VALUE_KEY, "value")


def _add_result(builder: TranscriptBuilder, result: Record) -> None:
    values = get_list(result, "output", "values")
    output = "\n".join(filter(None, map(_get_output_text, values)))
    exit_code = int(match[1]) if (match := re.match(EXIT_CODE, output)) else None
    builder.add_tool_result(
        result.get("call_id"),
        output,
        name=result.get("name"),
        is_error=get_nested(result, "output", "is_error") or exit_code,
        details=None if exit_code is None else {"exitCode": exit_code},
        is_pruned=exit_code is not None and 'full_output="' in output,
        attachments=[_create_image(image) for value in values if (image := get_dict(value, "image"))],
    )
