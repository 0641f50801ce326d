"""Decoder for CodeWhale, formerly DeepSeek TUI, which stores each session as one JSON document."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ai_history.decoders.base import (
    CONTENT_BLOCK_FIELDS,
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    MessageTree,
    Record,
    Source,
    TranscriptBuilder,
    add_content_block,
    add_session_usage,
    catch_errors,
    extract_preview_details,
    find_paths,
    get_dict,
    get_list,
    get_nested,
    get_number,
    get_records,
    get_str,
    is_absolute_path,
    is_inside_directory,
    read_json,
    read_jsonl,
    resolve_external_output,
    split_content,
    split_leading_elements,
)

VERSION = 1
CHILD_LAYOUT = "subagent"
CHILD_TRANSCRIPTS = ".codewhale/state/subagent-transcripts/*.jsonl"
AGENT_ID = r"\bagent_[0-9a-f]{8}\b"
MENTION_SEPARATOR = "\n\n---\n\nLocal context from @mentions:"
RUNTIME_PROVENANCE = r"(?m)^Input provenance: (?!external_user)"
RUNTIME_PREFIXES = ("<codewhale:", "<deepseek:", "[Codewhale restored ")
SUMMARY = (
    r"Another language model started to solve this problem|<!-- compaction-summary|## .{0,4}Conversation Summary \(Auto"
)
RESULT_TYPES = ("tool_result", "tool_search_tool_result", "code_execution_tool_result")

BLOCK_FIELDS = FieldTable(
    consumed="tool_use_id [type=tool_search_tool_result].content [type=code_execution_tool_result].content",
    bookkeeping="cache_control",
    opaque="thought_signature [type=thinking].state",
    nested={"": CONTENT_BLOCK_FIELDS},
)
MESSAGE_FIELDS = FieldTable(consumed="content[str]", encoded="role", nested={"content": BLOCK_FIELDS})
# The terminal UI regenerates the ids and timestamps of entries whenever it saves.
ENTRY_FIELDS = FieldTable(
    consumed="text summary [kind=system].content",
    encoded="kind parent_id",
    bookkeeping="[kind=message].id [kind=user].id [kind=assistant].id created_at spawn_depth index",
    nested={"message": MESSAGE_FIELDS},
)
SESSION_FIELDS = FieldTable(
    consumed="journal.entries system_prompt metadata.id metadata.title metadata.workspace",
    encoded="leaf_id journal.leaf_id",
    duplicate="messages metadata.message_count artifacts.preview",
    bookkeeping="schema_version journal.schema_version metadata.updated_at",
)


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    headers: dict[Path, Record] = {}
    for path in context.find_files("sessions/*.json"):
        with catch_errors(path):
            if header := context.read_cached(path, _read_header):
                headers[path] = header
    headers_by_id = {header["id"]: header for header in headers.values()}
    parents: dict[str, Source] = {}
    for path, header in headers.items():
        source = Source(
            header["id"],
            path,
            header["cwd"],
            related_files=(path.with_suffix("") / "artifacts",),
            metadata={"cost": _compute_own_cost(header, headers_by_id.get(header["origin"]))},
        )
        yield source
        for agent_id in header["agent_ids"]:
            parents.setdefault(agent_id, source)
    for workspace in sorted({source.cwd for source in parents.values() if source.cwd}):
        if is_absolute_path(workspace) and (
            context.home.is_current_user or is_inside_directory(workspace, context.home.path)
        ):
            for path in find_paths(Path(workspace), CHILD_TRANSCRIPTS):
                with catch_errors(path):
                    if parent := parents.get(agent_id := context.read_cached(path, _read_agent_id)):
                        yield Source(agent_id, path, parent.cwd, parent.session_id, layout=CHILD_LAYOUT)


def _read_header(path: Path) -> Record:
    session = read_json(path)
    if not (metadata := get_dict(session, "metadata")):
        return {}
    messages = get_records(session, "messages")[int(get_number(metadata.get("forked_from_message_count"))) :]
    outputs = (get_str(block, "content") for message in messages for block in get_records(message, "content"))
    agent_ids = {agent_id for output in outputs for agent_id in re.findall(AGENT_ID, output)}
    return {
        "id": get_str(metadata, "id") or path.stem,
        "cwd": get_str(metadata, "workspace"),
        "agent_ids": sorted(agent_ids),
        "origin": get_str(metadata, "parent_session_id") or None,
        "message_count": metadata.get("message_count"),
        "inherited_count": metadata.get("forked_from_message_count"),
        "cost": sum(get_number(get_nested(metadata, "cost", key)) for key in ("session_cost_usd", "subagent_cost_usd")),
    }


def _compute_own_cost(header: Record, origin: Record | None) -> float | None:
    """A fork starts with its origin's cost, which is known only while the origin has no later messages."""
    if not header["origin"]:
        return header["cost"] or None
    if origin and origin["message_count"] == header["inherited_count"]:
        return round(header["cost"] - origin["cost"], 9) or None
    return None


def _read_agent_id(path: Path) -> str:
    return get_str(list(islice(read_jsonl(path), 1)), 0, "agent_id")


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    builder = TranscriptBuilder(source)
    if source.layout == CHILD_LAYOUT:
        for entry in islice(read_jsonl(source.path), 1, None):
            _add_entry(builder, entry, {}, [])
    else:
        _add_session(builder, read_json(source.path))
    yield builder


def _add_session(builder: TranscriptBuilder, session: Record) -> None:
    metadata = get_dict(session, "metadata")
    builder.add_session_metadata(session, SESSION_FIELDS)
    builder.title, builder.started_at = metadata.get("title"), metadata.get("created_at")
    builder.model, builder.provider = metadata.get("model"), metadata.get("model_provider")
    builder.origin_id = metadata.get("parent_session_id")
    if system_prompt := session.get("system_prompt"):
        builder.add_event("context", system_prompt)
    artifacts = {get_str(item, "tool_call_id"): item.get("storage_path") for item in get_records(session, "artifacts")}
    references, message_index = get_records(session, "context_references"), 0
    for entry, builder.is_active in _list_entries(session):
        builder.is_inherited = message_index < get_number(metadata.get("forked_from_message_count"))
        paths = [
            get_str(item, "reference", "target")
            for item in references
            if builder.is_active and item.get("message_index") == message_index
        ]
        _add_entry(builder, entry, artifacts, paths)
        message_index += builder.is_active
    add_session_usage(builder, builder.session_id, cost=builder.source.metadata["cost"])


def _list_entries(session: Record) -> list[tuple[Record, bool]]:
    """Return each journal entry and whether it is active. Without a journal, `messages` is the only branch."""
    entries = {
        get_str(entry, "id") or str(index): entry
        for index, entry in enumerate(get_records(session, "journal", "entries"))
    }
    if not entries:
        return [({"kind": "message", "message": message}, True) for message in get_list(session, "messages")]
    tree = MessageTree({entry_id: get_str(entry, "parent_id") or None for entry_id, entry in entries.items()})
    active_ids = tree.find_active_ids(session.get("leaf_id") or get_nested(session, "journal", "leaf_id"))
    return [(entries[entry_id], entry_id in active_ids) for entry_id in tree.list_depth_first()]


def _add_entry(builder: TranscriptBuilder, entry: Record, artifacts: Record, paths: list[str]) -> None:
    with builder.guard_record(entry, ENTRY_FIELDS):
        match entry:
            case {"message": {"role": "user", "content": list(blocks)}}:
                for block in blocks:
                    if block["type"] in RESULT_TYPES:
                        _add_result(builder, block, artifacts)
                _add_user_content(builder, [block for block in blocks if block["type"] not in RESULT_TYPES], paths)
            case {"message": {"role": "assistant" | "assistant_interrupted", "content": list(blocks)}}:
                turn = builder.add_response()
                for block in blocks:
                    if block["type"] in RESULT_TYPES:
                        _add_result(builder, block, artifacts)
                    else:
                        add_content_block(builder, turn, block)
            case {"message": {"role": "system" | "developer", "content": content}} | {
                "kind": "system",
                "content": content,
            }:
                builder.add_event("context", split_content(content)[0])
            case {"kind": "user", "text": str(text)} | {"message": {"role": "user", "content": str(text)}}:
                _add_user_content(builder, [{"type": "text", "text": text}], paths)
            case {"kind": "assistant", "text": str(text)} | {"message": {"role": "assistant", "content": str(text)}}:
                builder.append_text(builder.add_response(), text)
            case {"kind": "compaction" | "branch_summary", "summary": str(summary)}:
                builder.add_event("compaction", summary)
            case _:
                builder.add_unknown_record(entry)


def _add_user_content(builder: TranscriptBuilder, blocks: list[Record], paths: list[str]) -> None:
    injected_texts: list[str] = []
    typed_texts, attachments = [], []
    for block in blocks:
        text, block_attachments = split_content([block])
        elements, text = split_leading_elements(text, ("turn_meta",))
        injected_texts += elements
        typed_texts.append(text.lstrip("\n") if elements else text)
        attachments += block_attachments
    text, turn_metadata = "\n".join(filter(None, typed_texts)), "\n".join(injected_texts)
    if re.match(SUMMARY, text):
        builder.add_event("compaction", f"{text}\n{turn_metadata}".strip())
    elif text.startswith(RUNTIME_PREFIXES) or re.search(RUNTIME_PROVENANCE, turn_metadata) or not (text or attachments):
        if blocks:
            builder.add_event("context", f"{text}\n{turn_metadata}".strip(), attachments=attachments)
    else:
        text, separator, mentions = text.partition(MENTION_SEPARATOR)
        context = f"{separator}{mentions}\n{turn_metadata}".strip()
        builder.add_prompt(text, context_files=paths, attachments=attachments, injected_context=context)


def _add_result(builder: TranscriptBuilder, block: Record, artifacts: Record) -> None:
    call_id, output, is_pruned, details = get_str(block, "tool_use_id"), block.get("content"), False, None
    if call_id in artifacts and isinstance(preview := output, str):
        output, is_pruned = resolve_external_output(preview, artifacts[call_id], *builder.source.related_files)
        details = extract_preview_details(preview, output)
    builder.add_tool_result(call_id, output, is_error=block.get("is_error"), details=details, is_pruned=is_pruned)
