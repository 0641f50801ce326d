"""Decoder for Devin CLI, whose SQLite database stores each session as a forest of message nodes.

Rebuilding the model's context copies messages into new nodes, so a message is identified by its `message_id`.
"""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    Database,
    DecodeOptions,
    DiscoveryContext,
    Event,
    FieldTable,
    Record,
    Row,
    Source,
    TranscriptBuilder,
    TurnDraft,
    catch_errors,
    compute_digest,
    compute_row_fingerprints,
    get_dict,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    open_database,
    parse_embedded_json,
    parse_record,
    report_unsupported_store,
    split_content,
)

VERSION = 1
NODE_FIELDS = FieldTable(
    consumed="""session_id chat_message.content chat_message.thinking.thinking chat_message.tool_calls.id
        chat_message.tool_calls.name chat_message.tool_calls.arguments chat_message.tool_call_id
        chat_message.metadata.generation_model""",
    encoded="""row_id node_id parent_node_id created_at chat_message.message_id chat_message.role
        chat_message.metadata.is_user_input chat_message.tool_calls.index chat_message.tool_calls.kind""",
    duplicate="chat_message.metadata.extensions.chisel/tool_call_content",
    bookkeeping="metadata.extensions.compact/prior_node_ids chat_message.metadata.telemetry",
    opaque="chat_message.thinking.signature",
)
SESSION_FIELDS = FieldTable(
    consumed="id title working_directory",
    encoded="main_chain_id",
    bookkeeping="last_activity_at shell_last_seen_index cogs_json",
)
UNREAD_FIELDS = FieldTable(
    encoded="subagent_heads",
    duplicate="tool_call_state prompt_history rendered_commits",
    bookkeeping="refinery_schema_history app_state",
)


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    for path in context.find_files("cli/sessions.db"):
        with catch_errors(path):
            for session_id, (cwd, fingerprint) in context.read_cached(path, _list_sessions).items():
                yield Source(session_id, path, cwd, fingerprint=fingerprint, shares_path=True)
    if paths := context.find_files("cli/sessions/*/log.jsonl"):
        report_unsupported_store(paths[0].parent.parent, f"{len(paths)} Devin session log(s) have no decoder")


def _list_sessions(path: Path) -> dict[str, list[str]]:
    with open_database(path) as database:
        fingerprints = compute_row_fingerprints(database, "message_nodes")
        rows = database.fetch_rows("SELECT * FROM sessions") if fingerprints else []
    sessions = {get_str(row, "id"): row for row in rows}
    return {
        session_id: [
            get_str(sessions, session_id, "working_directory"),
            compute_digest((value, sessions.get(session_id))),
        ]
        for session_id, value in fingerprints.items()
    }


def _fetch_session_rows(database: Database, table: str, session_id: str) -> list[Row]:
    query = f"SELECT * FROM {table} WHERE session_id = ? ORDER BY rowid"
    return database.fetch_rows(query, session_id) if table in database.table_names else []


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    with open_database(source.path) as database:
        session = get_dict(database.fetch_rows("SELECT * FROM sessions WHERE id = ?", source.session_id), 0)
        rows = _fetch_session_rows(database, "message_nodes", source.session_id)
        heads = _fetch_session_rows(database, "subagent_heads", source.session_id)
    forest = _Forest(rows)
    main_builder = TranscriptBuilder(source)
    main_builder.title, main_builder.model = session.get("title"), session.get("model")
    main_builder.add_session_metadata(session, SESSION_FIELDS)
    builders = [main_builder]
    owners = dict.fromkeys(forest.find_chain(session.get("main_chain_id")), main_builder)
    for agent_id, node_id in forest.find_subagents(heads).items():
        builder = TranscriptBuilder(source, f"{source.session_id}-{agent_id}")
        builder.parent_id = source.session_id
        builders.append(builder)
        owners = dict.fromkeys(forest.find_chain(node_id), builder) | owners
    active_ids = set(owners)
    for message_id, node in forest.nodes_by_message.items():
        builder = owners.setdefault(message_id, owners.get(forest.get_parent_message_id(node), main_builder))
        builder.is_active = message_id in active_ids
        with builder.guard_record(node, NODE_FIELDS):
            _add_node(builder, node)
    yield from builders


class _Forest:
    def __init__(self, rows: list[Row]) -> None:
        self._nodes: dict[object, Record] = {}
        self.nodes_by_message: dict[str, Record] = {}
        """The most complete copy of each message, in the order of the first copies."""
        sizes: dict[str, int] = {}
        for row in rows:
            message = parse_record(row.get("chat_message"), f"node {row.get('node_id')}")
            node = {**row, "chat_message": message, "metadata": parse_embedded_json(row.get("metadata"))}
            self._nodes[row.get("node_id")] = node
            message_id, size = _get_message_id(node), len(str(row.get("chat_message")))
            if size >= sizes.get(message_id, 0):
                self.nodes_by_message[message_id], sizes[message_id] = node, size

    def get_parent_message_id(self, node: Record) -> str:
        return _get_message_id(self._nodes.get(node.get("parent_node_id"), {}))

    def find_chain(self, head_id: object) -> set[str]:
        """Return the messages that lead to node `head_id` or to the last node, including compacted ones."""
        pending_ids = [head_id] if head_id in self._nodes else list(self._nodes)[-1:]
        visited_ids = set()
        while pending_ids:
            if (node_id := pending_ids.pop()) not in visited_ids and (node := self._nodes.get(node_id)):
                visited_ids.add(node_id)
                links = (node.get("parent_node_id"), get_nested(node, "metadata", "summarized_from"))
                pending_ids += (link for link in links if isinstance(link, int))
        return {_get_message_id(self._nodes[node_id]) for node_id in visited_ids}

    def find_subagents(self, heads: list[Row]) -> dict[str, int]:
        """Return the last node of each subagent, from tool results and the `subagent_heads` rows."""
        extensions = (get_dict(node, "chat_message", "metadata", "extensions") for node in self._nodes.values())
        links = [(item.get("subagent/agent_id"), item.get("subagent/chain_node_id")) for item in extensions]
        links += [(head.get("agent_id"), head.get("chain_node_id")) for head in heads]
        return {
            str(agent_id): node_id for agent_id, node_id in links if isinstance(node_id, int) and node_id in self._nodes
        }


def _get_message_id(node: Record) -> str:
    return get_str(node, "chat_message", "message_id") or str(node.get("node_id"))


def _add_node(builder: TranscriptBuilder, node: Record) -> None:
    message = node["chat_message"]
    metadata, role = get_dict(message, "metadata"), message.get("role")
    timestamp, turn_id = metadata.get("created_at") or node.get("created_at"), get_unique_id(message.get("message_id"))
    text, attachments = split_content(message.get("content"))
    is_summary = get_nested(node, "metadata", "summarized_from") is not None
    if role == "user" and (metadata.get("is_user_input") or "is_user_input" not in metadata):
        builder.add_prompt(text, timestamp, turn_id=turn_id, attachments=attachments)
    elif role in ("user", "system"):
        event: Event = "compaction" if is_summary else "context"
        builder.add_event(event, text, timestamp, turn_id=turn_id, attachments=attachments)
    elif role == "assistant":
        turn = builder.add_response(timestamp, turn_id=turn_id, model=metadata.get("generation_model"))
        _fill_response(builder, turn, message, text)
        if is_summary:  # the summarizer's output, which the compaction message repeats
            builder.convert_to_event(turn, "context", text)
    elif role == "tool":
        exit_code = get_nested(metadata, "extensions", "chisel/terminal_output", "exit", "exit_code")
        builder.add_tool_result(
            message.get("tool_call_id"),
            text,
            is_error=exit_code or get_nested(metadata, "extensions", "chisel/tool_result_meta", "success") is False,
            details=None if exit_code is None else {"exitCode": exit_code},
            attachments=attachments,
        )
    else:
        builder.add_unknown_record(message, timestamp)


def _fill_response(builder: TranscriptBuilder, turn: TurnDraft, message: Record, text: str) -> None:
    builder.append_text(turn, text)
    builder.append_reasoning(turn, get_str(message, "thinking", "thinking"))
    for call in get_records(message, "tool_calls"):
        function = get_dict(call, "function") or call
        builder.add_tool_call(
            turn, call.get("id"), function.get("name"), parse_embedded_json(function.get("arguments"))
        )
    metrics = get_dict(message, "metadata", "metrics")
    builder.set_usage(
        turn,
        input=metrics.get("input_tokens"),
        output=metrics.get("output_tokens"),
        cache_read=metrics.get("cache_read_tokens"),
        cache_write=metrics.get("cache_creation_tokens"),
    )
