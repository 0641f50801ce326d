"""IDE 0.x: a session file contains the prompts, and separate execution files contain the responses."""

from collections.abc import Iterator
from pathlib import Path

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    TranscriptBuilder,
    catch_errors,
    get_nested,
    get_records,
    get_str,
    read_json,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.kiro.chats import index_by_hash
from ai_history.decoders.kiro.executions import LAYOUT as EXECUTIONS_LAYOUT
from ai_history.decoders.kiro.executions import (
    add_execution,
    add_unreferenced_execution,
    find_executions,
    get_session_markers,
    group_by_session,
)
from ai_history.decoders.kiro.fields import WORKSPACE_ENTRY_FIELDS, WORKSPACE_SESSION_FIELDS
from ai_history.decoders.kiro.session_directories import PLACEHOLDER_TITLE

LAYOUT = "workspace"
INDEX_FILENAME = "sessions.json"
PLACEHOLDER_RESPONSE = "On it."


def find_sessions(context: DiscoveryContext) -> Iterator[Source]:
    paths, sessions = context.find_files("workspace-sessions/*/*.json"), []
    executions = find_executions(context, {*context.roots, *(path.parent.parent.parent for path in paths)})
    unreferenced = dict(executions)
    for path in paths:
        if path.name != INDEX_FILENAME:
            with catch_errors(path):
                sessions.append(source := _create_source(context, path, executions))
                for execution_id in source.metadata["executions"]:
                    unreferenced.pop(execution_id, None)
    unreferenced_by_session = group_by_session(context, unreferenced)
    for source in sessions:
        yield source._replace(
            related_files=(*source.related_files, *unreferenced_by_session.pop(source.session_id, ()))
        )
    projects = (
        index_by_hash([*context.get_known_directories(), *(source.cwd or "" for source in sessions)])
        if unreferenced_by_session
        else {}
    )
    for execution_id, paths in unreferenced_by_session.items():
        cwd = projects.get(paths[0].parent.parent.name)
        markers = get_session_markers(context, paths[0])
        yield Source(
            execution_id,
            paths[0],
            cwd,
            related_files=tuple(paths),
            is_partial=True,
            layout=EXECUTIONS_LAYOUT,
            former_agent=context.agent if markers else None,
            former_session_markers=markers,
        )


def _create_source(context: DiscoveryContext, path: Path, executions: dict[str, Path]) -> Source:
    cwd, *execution_ids = context.read_cached(path, _read_header)
    listed_cwd, started = context.read_cached(path.with_name(INDEX_FILENAME), _read_index).get(path.stem, ("", ""))
    files = {execution_id: executions[execution_id] for execution_id in execution_ids if execution_id in executions}
    metadata = {"started": started, "executions": list(files)}
    return Source(
        path.stem, path, cwd or listed_cwd, related_files=tuple(files.values()), metadata=metadata, layout=LAYOUT
    )


def _read_header(path: Path) -> list[str]:
    """Return [project directory, *execution ids]."""
    session = read_json(path)
    execution_ids = (get_str(entry, "executionId") for entry in get_records(session, "history"))
    return [get_str(session, "workspaceDirectory"), *filter(None, execution_ids)]


def _read_index(path: Path) -> dict[str, list[str]]:
    return {
        get_str(entry, "sessionId"): [get_str(entry, "workspaceDirectory"), str(entry.get("dateCreated"))]
        for entry in get_records(read_sidecar_json(path))
    }


def read_session(source: Source) -> TranscriptBuilder:
    builder, session = TranscriptBuilder(source), read_json(source.path)
    if not isinstance(history := get_nested(session, "history"), list):
        raise ValueError("invalid session file: `history` is not a list")
    builder.title = None if session.get("title") == PLACEHOLDER_TITLE else session.get("title")
    builder.started_at, builder.model = source.metadata["started"], session.get("selectedModel")
    builder.add_session_metadata(session, WORKSPACE_SESSION_FIELDS)
    execution_ids = source.metadata["executions"]
    pending_paths = dict(zip(execution_ids, source.related_files, strict=False))
    for entry in history:
        with builder.guard_record(entry, WORKSPACE_ENTRY_FIELDS):
            text, images = split_content(entry["message"]["content"])
            match entry["message"]["role"]:
                case "user":
                    context_items = get_records(entry, "contextItems")
                    files = [
                        get_nested(item, "uri", "value")
                        for item in context_items
                        if get_nested(item, "uri", "type") == "file"
                    ]
                    context = "\n\n".join(get_str(item, "content") for item in context_items)
                    builder.add_prompt(
                        text,
                        turn_id=entry["message"].get("id"),
                        context_files=files,
                        attachments=images,
                        injected_context=context,
                    )
                case "assistant":
                    path = pending_paths.pop(get_str(entry, "executionId"), None)
                    add_execution(
                        builder, read_sidecar_json(path) if path else None, _get_logged_responses(entry, text)
                    )
                case _:
                    builder.add_event("context", text)
    for path in (*pending_paths.values(), *source.related_files[len(execution_ids) :]):
        add_unreferenced_execution(builder, read_sidecar_json(path), may_be_typed=False)
    return builder


def _get_logged_responses(entry: Record, text: str) -> list[str]:
    completions = [get_str(log, "completion") for log in get_records(entry, "promptLogs")]
    return [
        response
        for response in (completions if text.strip() in ("", PLACEHOLDER_RESPONSE) else [text])
        if response.strip() != PLACEHOLDER_RESPONSE
    ]
