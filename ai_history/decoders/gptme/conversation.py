"""Conversion of a gptme conversation's message logs to turns."""

import mimetypes
import re
from collections import Counter, defaultdict
from pathlib import Path

from ai_history.decoders.base import (
    INHERITED_COUNT_KEY,
    ORIGIN_KEY,
    AttachmentDraft,
    Event,
    FieldTable,
    MessageTree,
    Record,
    Source,
    ToolKind,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    compute_digest,
    create_attachment,
    get_base_name,
    get_dict,
    get_list,
    get_nested,
    get_str,
    is_slash_command,
    read_jsonl,
    read_referenced_bytes,
    read_sidecar_bytes,
)
from ai_history.decoders.gptme.markup import REASONING_SIGNATURE, parse_response, split_included_files
from ai_history.decoders.gptme.timestamps import list_dialogue_timestamps

BUILTIN_TOOLS = """shell ipython py tmux save append patch patch_many morph hashline_edit read gh mcp todo todoread
    todowrite memory choice form elicit clarify complete progress watch yield vent feedback restart"""
TOOL_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(("ipython", "py", "tmux"), "shell"),
    **dict.fromkeys(("save", "append", "morph"), "edit"),
}
HARNESS_FLAGS = ("harness_nudge", "context_only", "peer_sender", "compaction_checkpoint_view")
ERROR_PREFIXES = ("Error during execution:", "Error executing tool", "Aborted", "Declined by user")
EXIT_CODE = r"(?m)^Return code: (-?\d+)\s*\Z"
MESSAGE_FIELDS = FieldTable(
    consumed="content [role=user].timestamp [role=assistant].timestamp [role=user].files call_id",
    encoded="role metadata.tool_call",
    opaque="metadata.thought_signatures",
    template_text=rf"{REASONING_SIGNATURE}|</?think(ing)?>|</?tool-use>|@\S+\(\S+\): \{{.*|`{{3,}}",
)


def read_conversation(source: Source) -> TranscriptBuilder:
    builder = TranscriptBuilder(source)
    builder.title, builder.origin_id = source.metadata["title"], source.metadata.get(ORIGIN_KEY)
    messages: dict[str, Record] = {}
    parent_ids: dict[str, str | None] = {}
    active_ids: set[str] = set()
    differing_copies: defaultdict[str, list[Record]] = defaultdict(list)
    for path in (*source.related_files, source.path):
        log = _read_log(path, source)
        for previous_id, message_id in zip([None, *log], log, strict=False):
            parent_ids.setdefault(message_id, previous_id)
            if messages.get(message_id, log[message_id]) != log[message_id]:
                differing_copies[message_id].append(messages[message_id])
        messages |= log
        if path.parent == source.path.parent:  # the main branch, or its copy from before a compaction
            active_ids.update(log)
    inherited_timestamps = list_dialogue_timestamps(log.values())[: source.metadata.get(INHERITED_COUNT_KEY, 0)]
    fork_timestamp = max(inherited_timestamps, default="")
    tool_names = {*BUILTIN_TOOLS.split(), *(get_str(message, "metadata", "tool") for message in messages.values())} - {
        ""
    }
    responses: dict[str | None, TurnDraft | None] = {}  # the response whose results may follow each message
    for message_id in MessageTree(parent_ids).list_depth_first():
        builder.is_active = message_id in active_ids
        builder.is_inherited = "" < get_str(messages[message_id], "timestamp") <= fork_timestamp
        with builder.guard_record(messages[message_id], MESSAGE_FIELDS):
            response = responses.get(parent_ids[message_id])
            responses[message_id] = _add_message(builder, messages[message_id], response, tool_names)
        for copy in differing_copies[message_id]:
            builder.collect_metadata(copy, MESSAGE_FIELDS)
    return builder


def _read_log(path: Path, source: Source) -> dict[str, Record]:
    """Return the messages by a key that is equal in every branch that shares them."""
    log: dict[str, Record] = {}
    counts: Counter[str] = Counter()
    records: list[Record] = []
    if path == source.path:
        records += read_jsonl(path)
    else:
        with catch_errors(path):
            records += read_jsonl(path)
    for record in records:
        digest = _compute_message_digest(record)
        counts[digest] += 1
        log[f"{digest}-{counts[digest]}"] = record
    return log


def _compute_message_digest(message: Record) -> str:
    return compute_digest([message.get(key) for key in ("role", "timestamp", "content")])


def _get_turn_id(message: Record) -> str | None:
    """Return an id for a message with a timestamp. A merge cannot match on the timestamp, which has no time zone."""
    return _compute_message_digest(message) if message.get("timestamp") else None


def _add_message(
    builder: TranscriptBuilder, message: Record, response: TurnDraft | None, tool_names: set[str]
) -> TurnDraft | None:
    """Add `message`, and return the response that later system messages may answer."""
    match message:
        case {"role": "assistant", "content": str()}:
            return _add_response(builder, message, tool_names)
        case {"role": "user", "content": str()}:
            _add_user_message(builder, message)
            return None
        case {"role": "system", "content": str(content)}:
            if call_id := _find_call_id(builder, message, response):
                _add_result(builder, message, call_id)
            else:
                event: Event = "command" if get_nested(message, "metadata", "command_output") else "context"
                builder.add_event(
                    event,
                    content,
                    message.get("timestamp"),
                    turn_id=_get_turn_id(message),
                    attachments=_read_images(builder, message),
                )
        case _:
            builder.add_unknown_record(message, message.get("timestamp"))
    return response


def _add_user_message(builder: TranscriptBuilder, message: Record) -> None:
    content, timestamp, files = message["content"], message.get("timestamp"), get_list(message, "files")
    turn_id = _get_turn_id(message)
    is_injected = message.get("hide") or any(get_nested(message, "metadata", flag) for flag in HARNESS_FLAGS)
    if is_injected or content.startswith("<system>"):
        builder.add_event(
            "context", {"text": content, "files": files} if files else content, timestamp, turn_id=turn_id
        )
    elif is_slash_command(content):
        builder.add_event("command", content, timestamp, turn_id=turn_id)
    else:
        text, included_text, paths = split_included_files(content)
        images = _read_images(builder, message)
        builder.add_prompt(
            text,
            timestamp,
            turn_id=turn_id,
            context_files=[*files, *paths],
            attachments=images,
            injected_context=included_text,
        )


def _read_images(builder: TranscriptBuilder, message: Record) -> list[AttachmentDraft]:
    """Return the attached images, with their content if the conversation's directory has a copy."""
    images, directory = [], builder.source.path.parent
    for name in filter(get_str, get_list(message, "files")):
        if (mime_type := mimetypes.guess_type(name)[0] or "").startswith("image/"):
            stored_name = get_str(message, "file_hashes", name) + Path(name).suffix
            data = read_sidecar_bytes(directory, "files", stored_name)
            data = data or read_referenced_bytes(name, directory / "attachments")
            images.append(create_attachment(get_base_name(name), mime_type, data))
    return images


def _add_response(builder: TranscriptBuilder, message: Record, tool_names: set[str]) -> TurnDraft:
    metadata = get_dict(message, "metadata")
    provider, _, model = get_str(metadata, "model").partition("/")
    builder.provider, builder.model = (provider, model) if model else (None, provider)
    turn, response = (
        builder.add_response(message.get("timestamp"), turn_id=_get_turn_id(message)),
        parse_response(message["content"], tool_names),
    )
    for paragraph in response.paragraphs:
        builder.append_text(turn, paragraph)
    for paragraph in response.reasoning:
        builder.append_reasoning(turn, paragraph)
    for call in response.calls:
        builder.add_tool_call(
            turn, *call, kind=TOOL_KINDS.get(call.name), fallback_summary=get_str(call.arguments, "code")
        )
    usage = get_dict(metadata, "usage") or metadata  # earlier releases stored the counts directly
    builder.set_usage(
        turn,
        input=usage.get("input_tokens"),
        output=usage.get("output_tokens"),
        cache_read=usage.get("cache_read_tokens"),
        cache_write=usage.get("cache_creation_tokens"),
        reasoning=usage.get("reasoning_tokens"),
        cost=metadata.get("cost"),
    )
    return turn


def _find_call_id(builder: TranscriptBuilder, message: Record, response: TurnDraft | None) -> str | None:
    """Return the call that a system `message` answers: by id, by index, or else the first unanswered call."""
    if call_id := get_str(message, "call_id"):
        return call_id
    calls = response.tool_calls if response else ()
    index = get_nested(message, "metadata", "tool_call")
    if isinstance(index, int) and 0 <= index < len(calls):
        return calls[index].id
    if message.get("hide") or message["content"].startswith("<system"):
        return None
    return next((call.id for call in calls if not builder.find_tool_results(call.id)), None)


def _add_result(builder: TranscriptBuilder, message: Record, call_id: str) -> None:
    content = message["content"]
    exit_code = int(match[1]) if (match := re.search(EXIT_CODE, content[-200:])) else None
    builder.add_tool_result(
        call_id,
        content,
        is_error=get_str(message, "metadata", "tool_status") or exit_code or content.startswith(ERROR_PREFIXES),
        details=None if exit_code is None else {"exitCode": exit_code},
        attachments=_read_images(builder, message),
    )
