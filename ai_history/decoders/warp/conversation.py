"""Conversion of a Warp conversation's tasks to sessions."""

from collections import Counter
from collections.abc import Iterator

from ai_history.decoders.base import (
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    TurnDraft,
    assume_utc,
    create_attachment,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    omit_keys,
    open_database,
    parse_embedded_json,
)
from ai_history.decoders.warp.tasks import get_user_query, read_tasks
from ai_history.decoders.warp.tools import add_call, add_result

ENVELOPE_KEYS = ("id", "task_id", "request_id", "timestamp", "server_message_data", "citations", "fetched_memories")
GENERATED_ORIGINS = ("agent_message_wake", "schedule", "automation", "server_synthesized")
BILLING_KEYS = ("direct_api", "byok", "custom_endpoint", "linked_billing")

ROW_FIELDS = FieldTable(
    consumed="conversation_id summary.title summary.initial_working_directory conversation_data.parent_conversation_id",
    duplicate="summary.initial_query",
    bookkeeping="id conversation_data.server_conversation_token",
)
TASK_FIELDS = FieldTable(consumed="id description messages", encoded="dependencies", opaque="server_data")
CONTEXT_FIELDS = FieldTable(consumed="directory.pwd git.branch images", duplicate="current_time")
QUERY_FIELDS = FieldTable(consumed="query", nested={"context": CONTEXT_FIELDS})
MESSAGE_FIELDS = FieldTable(
    consumed="""id timestamp agent_output.text agent_reasoning.reasoning summarization.conversation_summary.summary
        tool_call tool_call_result model_used.model_id""",
    encoded="task_id",
    opaque="server_message_data server_event",
    nested={"user_query": QUERY_FIELDS, "invoke_skill.user_query": QUERY_FIELDS},
)
# A result has the id of the next request, which is kept with that response.
RESULT_MESSAGE_FIELDS = FieldTable(duplicate="request_id", nested={"": MESSAGE_FIELDS})
# `agent_tasks` is decoded from protobuf, `ai_queries` repeats the prompts, and other tables are terminal state.
UNREAD_FIELDS = FieldTable(duplicate="agent_tasks ai_queries")


def read_conversation(source: Source) -> Iterator[TranscriptBuilder]:
    """Yield the root task as the conversation, and each subagent's task as a child session."""
    origin_id = source.metadata["origin_id"]
    with open_database(source.path) as database:
        rows = database.fetch_rows("SELECT * FROM agent_conversations WHERE conversation_id = ?", source.session_id)
        tasks = read_tasks(database, source.path, source.session_id)
        origin_tasks = read_tasks(database, source.path, origin_id) if origin_id else {}
    row = get_dict(rows, 0)
    inherited_ids = {message.get("id") for task in origin_tasks.values() for message in get_list(task, "messages")}
    moved_ids = {_get_moved_task_id(message) for task in tasks.values() for message in get_list(task, "messages")}
    parent_ids = {task_id: get_str(task, "dependencies", "parent_task_id") for task_id, task in tasks.items()}
    root_id = next((task_id for task_id, parent_id in parent_ids.items() if not parent_id), None)
    for task_id in (task_id for task_id in list(tasks) if task_id not in moved_ids):
        builder = TranscriptBuilder(source, None if task_id == root_id else task_id)
        builder.title, builder.started_at = tasks[task_id].get("description"), assume_utc(row.get("last_modified_at"))
        if task_id == root_id:
            builder.title = get_str(parse_embedded_json(row.get("summary")), "title") or builder.title
            builder.origin_id = origin_id
            builder.add_session_metadata(row, ROW_FIELDS)
        else:
            parent_id = parent_ids[task_id]
            is_nested = parent_id in tasks and parent_id not in (root_id, task_id, *moved_ids)
            builder.parent_id = parent_id if is_nested else source.session_id
        builder.add_session_metadata(tasks[task_id], TASK_FIELDS)
        reader = _MessageReader(builder)
        for message in _iter_messages(tasks, task_id, set()):
            builder.is_inherited = "id" in message and message["id"] in inherited_ids
            with builder.guard_record(
                message, RESULT_MESSAGE_FIELDS if "tool_call_result" in message else MESSAGE_FIELDS
            ):
                reader.add_message(message)
        yield builder


def _get_moved_task_id(message: Record) -> str:
    """Return the task to which a summarization call moved the earlier messages, or ""."""
    subagent = get_dict(message, "tool_call", "subagent")
    return get_str(subagent, "task_id") if "summarization" in subagent else ""


def _iter_messages(tasks: dict[str, Record], task_id: str, visited_ids: set[str]) -> Iterator[Record]:
    """Yield a task's messages, with moved messages in place of their call, and without the server's own calls."""
    visited_ids.add(task_id)
    hidden_call_ids = set()
    for message in get_list(tasks, task_id, "messages"):
        moved_id, call, result = (
            _get_moved_task_id(message),
            get_dict(message, "tool_call"),
            get_dict(message, "tool_call_result"),
        )
        if moved_id or "server" in call:
            hidden_call_ids.add(call.get("tool_call_id", ""))
            if moved_id and moved_id not in visited_ids:
                yield from _iter_messages(tasks, moved_id, visited_ids)
        elif "server" not in result and result.get("tool_call_id") not in hidden_call_ids:
            yield message


class _MessageReader:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._responses: dict[str, TurnDraft] = {}  # the latest of each request id

    def add_message(self, message: Record) -> None:
        builder, time = self._builder, get_dict(message, "timestamp")
        timestamp = time.get("seconds", 0) * 1000 + time.get("nanos", 0) // 1_000_000 or None
        match message:
            case {"user_query": _} | {"invoke_skill": _}:
                self._add_prompt(message, timestamp)
            case {"agent_output": output}:
                builder.append_text(self._get_response(message, timestamp), output.get("text"))
            case {"agent_reasoning": reasoning}:
                builder.append_reasoning(self._get_response(message, timestamp), reasoning.get("reasoning"))
            case {"tool_call": call}:
                add_call(builder, self._get_response(message, timestamp), call)
            case {"tool_call_result": result}:
                add_result(builder, result)
                self._apply_context(result.get("context"))
            case {"summarization": {"conversation_summary": summary}}:
                builder.add_event("compaction", summary.get("summary"), timestamp, turn_id=message.get("id"))
            case {"model_used": model}:
                builder.model = model.get("model_id") or model.get("model_display_name")
                if message.get("request_id") and (turn := self._responses.get(message["request_id"])):
                    builder.set_model(turn, builder.model)
            case {"request_metadata": request}:
                self._add_usage(message, request, timestamp)
            case {"server_event": _} | {"summarization": _}:
                pass
            case _ if detail := omit_keys(message, ENVELOPE_KEYS):
                self._apply_context(get_nested(message, "system_query", "context"))
                is_undeclared = all(map(str.isdigit, detail))
                builder.add_event(
                    "unknown" if is_undeclared else "context", detail, timestamp, turn_id=message.get("id")
                )

    def _apply_context(self, context: object) -> None:
        self._builder.cwd = get_str(context, "directory", "pwd") or self._builder.cwd
        self._builder.git_branch = get_str(context, "git", "branch") or self._builder.git_branch

    def _add_prompt(self, message: Record, timestamp: object) -> None:
        builder, query = self._builder, get_dict(get_user_query(message))
        text, context = get_str(query, "query"), get_dict(query, "context")
        self._apply_context(context)
        if skill_name := get_str(message, "invoke_skill", "skill", "descriptor", "name"):
            text = text or f"/{skill_name}"
        images = [
            create_attachment(None, image.get("mime_type"), image.get("data"))
            for image in get_records(context, "images")
        ]
        if any(origin in get_dict(query, "origin") for origin in GENERATED_ORIGINS):
            builder.add_event("notice", text, timestamp, turn_id=message.get("id"), attachments=images)
            builder.close_response()
            return
        paths = [get_str(file, "content", "file_path") for file in get_records(context, "files")]
        builder.add_prompt(text, timestamp, turn_id=message.get("id"), context_files=paths, attachments=images)

    def _get_response(self, message: Record, timestamp: object) -> TurnDraft:
        if (request_id := get_str(message, "request_id")) not in self._responses:
            self._builder.close_response()
        turn = self._responses[request_id] = self._builder.get_or_add_response(timestamp, turn_id=message.get("id"))
        return turn

    def _add_usage(self, message: Record, request: Record, timestamp: object) -> None:
        totals: Counter[str] = Counter()
        for category in get_records(request, "charges", "categories"):
            for charge in (charge for key in BILLING_KEYS for charge in get_records(category, "usage", key)):
                costs = get_dict(charge, "usage", "token_cost")
                totals.update(get_dict(charge, "usage", "token_count"))
                totals.update({"cost": sum(cents for key, cents in costs.items() if key.endswith("_cents")) / 100})
        turn = self._responses.get(get_str(message, "request_id"))
        if turn is None or turn.usage:
            turn = self._builder.add_response(timestamp, turn_id=message.get("id"))
        self._builder.set_usage(
            turn,
            input=totals["input"],
            output=totals["output"],
            cache_read=totals["cache_read"],
            cache_write=totals["cache_write"],
            cost=totals["cost"],
            input_includes_cache=totals["input"] >= totals["cache_read"] + totals["cache_write"],
        )
