"""Decoder for Amp: one JSON document per thread. Releases since spring 2026 store only empty stubs locally."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.amp.messages import MESSAGE_FIELDS, add_message
from ai_history.decoders.base import (
    DecodeOptions,
    DiscoveryContext,
    FieldTable,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_dict,
    get_list,
    get_nested,
    get_records,
    get_str,
    get_unique_id,
    read_json,
    report_unsupported_store,
)

VERSION = 2
SERVER_STORAGE_MESSAGE = (
    "recent Amp keeps its threads on its servers; save one with `amp threads export ID > FILE.json`"
    " and read it with `--agent amp --root FILE.json`"
)
THREAD_FIELDS = FieldTable(
    consumed="id title messages usageLedger.events", duplicate="~debug", bookkeeping="v nextMessageId"
)
REQUEST_FIELDS = FieldTable(encoded="toMessageId")


def discover_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = dict.fromkeys([*context.find_files("threads*/T-*.json"), *filter(Path.is_file, context.roots)])
    has_stubs = False
    for path in paths:
        with catch_errors(path):
            if header := context.read_cached(path, _read_header):
                yield Source(header["id"], path, header["cwd"], header["parent"])
            else:
                has_stubs = True
    if has_stubs or (not paths and context.roots[0].name == "amp"):
        report_unsupported_store(context.roots[0], SERVER_STORAGE_MESSAGE)


def _read_header(path: Path) -> Record | None:
    thread = read_json(path)
    if not isinstance(thread, dict) or not isinstance(thread.get("messages") or [], list):
        raise ValueError("expected a thread object with a `messages` list")
    if not thread.get("messages"):
        return None
    cwd = get_str(thread, "env", "initial", "trees", 0, "uri")
    return {"id": get_str(thread, "id") or path.stem, "cwd": cwd, "parent": get_str(thread, "mainThreadID")}


def decode_source(source: Source, options: DecodeOptions) -> Iterator[TranscriptBuilder]:
    thread = read_json(source.path)
    links = [link for link in get_records(thread, "relationships") if link.get("role") == "child"]
    fork, handoff = (
        next((link for link in links if link.get("type") == link_type), {}) for link_type in ("fork", "handoff")
    )
    last_inherited_index = thread.get("forkPointIndex", fork.get("messageIndex"))
    tags = map(get_str, get_list(thread, "env", "initial", "tags"))
    model = next((tag.removeprefix("model:") for tag in tags if tag.startswith("model:")), None)
    messages_by_call_id = defaultdict(list)  # a sub-agent's messages name the call that started it
    for index, message in enumerate(thread["messages"]):
        messages_by_call_id[get_str(message, "parentToolUseId")].append((index, message))
    requests_by_message_id = defaultdict(list)
    for request in get_records(thread, "usageLedger", "events"):
        requests_by_message_id[str(request.get("toMessageId"))].append(request)
    message_ids = {_get_message_id(message, index) for index, message in enumerate(thread["messages"])}
    unmatched_requests = [requests_by_message_id[key] for key in requests_by_message_id if key not in message_ids]
    for call_id, messages in messages_by_call_id.items():
        builder = TranscriptBuilder(source, f"{source.session_id}-{call_id}" if call_id else None)
        builder.started_at, builder.model = thread.get("created"), model
        builder.agent_version = get_nested(thread, "env", "initial", "platform", "clientVersion")
        repository = get_dict(thread, "env", "initial", "trees", 0, "repository")
        builder.git_commit = repository.get("sha")
        if (ref := get_str(repository, "ref")).startswith("refs/heads/"):
            builder.git_branch = ref.removeprefix("refs/heads/")
        if call_id:
            builder.parent_id = source.session_id
        else:
            builder.title = thread.get("title")
            builder.origin_id = thread.get("originThreadID") or fork.get("threadID") or handoff.get("threadID")
        for index, message in messages:
            builder.is_inherited = isinstance(last_inherited_index, int) and index <= last_inherited_index
            requests = requests_by_message_id[_get_message_id(message, index)]
            inference_requests = [request for request in requests if request.get("operationType") == "inference"]
            with builder.guard_record(message, MESSAGE_FIELDS):
                add_message(
                    builder, message, get_nested(inference_requests, -1, "timestamp"), handoff if index == 0 else None
                )
            for request in requests:
                if request not in inference_requests:
                    _add_auxiliary_request(builder, request)
                elif response := next((turn for turn in reversed(builder.turns) if turn.role != "system"), None):
                    builder.add_metadata(response, {"usageLedger": request}, REQUEST_FIELDS)
        if not call_id:
            builder.add_session_metadata(thread, THREAD_FIELDS)
            builder.add_session_metadata({"unmatchedRequests": unmatched_requests}, REQUEST_FIELDS)
        yield builder


def _get_message_id(message: object, index: int) -> str:
    return str(get_dict(message).get("messageId", index))


def _add_auxiliary_request(builder: TranscriptBuilder, request: Record) -> None:
    """Add the usage of a `request` that produced no message, such as title generation."""
    purpose = f"Request for {request.get('operationType')}"
    tokens = get_dict(request, "tokens")
    with builder.guard_record(request, REQUEST_FIELDS):
        turn = builder.add_event("notice", purpose, request.get("timestamp"), turn_id=get_unique_id(request.get("id")))
        builder.set_model(turn, get_str(request, "model"))
        builder.set_usage(turn, input=tokens.get("input"), output=tokens.get("output"))
