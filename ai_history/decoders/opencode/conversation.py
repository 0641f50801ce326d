"""Merging of a session's V1 and V2 messages, with reverted and inherited messages marked."""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator

from ai_history.decoders.base import (
    Database,
    Row,
    Source,
    TranscriptBuilder,
    TurnDraft,
    add_session_usage,
    get_nested,
    get_number,
    get_str,
    open_database,
    parse_embedded_json,
)
from ai_history.decoders.opencode.discovery import TREE, select_latest_row
from ai_history.decoders.opencode.fields import SESSION_FIELDS
from ai_history.decoders.opencode.messages import Generation, Message, load_database, load_tree
from ai_history.decoders.opencode.mirrors import find_claude_mirrors, find_imported_messages
from ai_history.decoders.opencode.v1 import V1Reader
from ai_history.decoders.opencode.v2 import V2Reader

MAIN_AGENT = "main"
PLACEHOLDER_TITLE_PREFIXES = ("New session - 2", "Child session - 2")  # followed by a timestamp


def read_sessions(source: Source) -> Iterator[TranscriptBuilder]:
    """Yield the session of `source`, then a child for each MiMo Code subagent that has messages in it."""
    builder = TranscriptBuilder(source)
    origin_ids: dict[str, str] = {}  # by the id of a message that another agent also stores
    if source.layout == TREE:
        v1, v2 = load_tree(source.path), Generation({}, [])
    else:
        with open_database(source.path) as database:
            v1, v2 = load_database(database, source.session_id)
            builder.origin_id = v2.session.get("fork_session_id") or _find_v1_origin(database, v1)
            origin_ids = find_imported_messages(database, source) | find_claude_mirrors(source, v2.messages)
    builder.origin_id = builder.origin_id or next(iter(origin_ids.values()), None)
    session = select_latest_row([generation.session for generation in (v1, v2) if generation.session])
    if not (title := get_str(session, "title")).startswith(PLACEHOLDER_TITLE_PREFIXES):
        builder.title = title
    builder.started_at = started_at = get_number((v1.session or session).get("time_created"))
    for generation in (v1, v2):
        builder.add_session_metadata(generation.session, SESSION_FIELDS)
    messages_by_agent: defaultdict[str, list[Message]] = defaultdict(list)
    for message in _merge_generations(v1, v2):
        messages_by_agent[get_str(message.data, "columns", "agent_id") or MAIN_AGENT].append(message)
    _add_messages(builder, messages_by_agent.pop(MAIN_AGENT, []), session, started_at, origin_ids)
    if not v1.messages:
        _add_uncounted_usage(
            builder, session, [turn for turn in builder.turns if not turn.is_inherited or turn.id in origin_ids]
        )
    yield builder
    for agent_id, messages in messages_by_agent.items():
        child = TranscriptBuilder(source, f"{source.session_id}-{agent_id}")
        child.parent_id, child.title = source.session_id, agent_id
        _add_messages(child, messages, session, started_at, origin_ids)
        yield child


def _add_messages(
    builder: TranscriptBuilder, messages: list[Message], session: Row, started_at: float, mirrored_ids: Container[str]
) -> None:
    builder.agent_version = session.get("version")
    v1_reader, v2_reader = V1Reader(builder), V2Reader(builder, session)
    for message in messages:
        builder.is_active = message.is_active
        # A fork's copies keep their times.
        builder.is_inherited = 0 < message.created < started_at or message.id in mirrored_ids
        (v1_reader if message.type is None else v2_reader).read_message(message)


def _add_uncounted_usage(builder: TranscriptBuilder, session: Row, counted_turns: list[TurnDraft]) -> None:
    """Add the part of the `session` totals that `counted_turns` do not account for, such as the title request."""
    usages = [turn.usage for turn in counted_turns if turn.usage]

    def get_remainder(key: str, *columns: str) -> float:
        total = sum(get_number(session.get(column)) for column in columns)
        return max(0, round(total - sum(get_number(getattr(usage, key)) for usage in usages), 9))

    add_session_usage(
        builder,
        builder.session_id,
        input=get_remainder("input", "tokens_input"),
        output=get_remainder("output", "tokens_output", "tokens_reasoning"),
        cache_read=get_remainder("cache_read", "tokens_cache_read"),
        cache_write=get_remainder("cache_write", "tokens_cache_write"),
        reasoning=get_remainder("reasoning", "tokens_reasoning"),
        cost=get_remainder("cost", "cost"),
    )


def _merge_generations(v1: Generation, v2: Generation) -> Iterator[Message]:
    """Merge `v1` and `v2` by time, preferring V1: the migration to V2 is lossy and runs only once."""
    v1_messages, v2_messages = list(_apply_revert(v1)), list(_apply_revert(v2))
    v1_ids = {message.id for message in v1_messages}
    v1_timestamps = {message.created for message in (*v1_messages, *v2_messages) if message.id in v1_ids}
    reverted_ids = {message.id for message in v2_messages if not message.is_active}
    v1_messages = [
        message._replace(is_active=False) if message.id in reverted_ids else message for message in v1_messages
    ]
    # The copy moves a prompt's injected parts to a row with a new id and the prompt's time.
    v2_messages = [
        message
        for message in v2_messages
        if message.id not in v1_ids and not (message.type == "synthetic" and message.created in v1_timestamps)
    ]
    return iter(heapq.merge(v1_messages, v2_messages, key=lambda message: message.created))


def _apply_revert(generation: Generation) -> Iterator[Message]:
    revert = parse_embedded_json(generation.session.get("revert"))
    message_id, part_id = get_nested(revert, "messageID"), get_nested(revert, "partID")
    is_active = True
    for message in generation.messages:
        if message.id == message_id:
            is_active = False
            if active_part_count := next(
                (index for index, (candidate_id, _) in enumerate(message.parts) if candidate_id == part_id), 0
            ):
                yield message._replace(parts=message.parts[:active_part_count])
                message_data = {key: message.data.get(key) for key in ("role", "modelID", "providerID", "columns")}
                message = Message(part_id, message.created, message_data, message.parts[active_part_count:])
        yield message if is_active else message._replace(is_active=False)


def _find_v1_origin(database: Database, fork: Generation) -> object:
    """Return the id of the session that has a message with the timestamp of the last message copied to `fork`."""
    started_at = get_number(fork.session.get("time_created"))
    if not (copied_timestamps := [message.created for message in fork.messages if 0 < message.created < started_at]):
        return None
    if "time_created" not in database.get_column_names("message"):
        return None
    origin_query = "SELECT 1 FROM message WHERE session_id = session.id AND time_created = ?1"
    return database.fetch_value(
        f"SELECT id FROM session WHERE time_created <= ?1 AND EXISTS ({origin_query})", copied_timestamps[-1]
    )
