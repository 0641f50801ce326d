"""Discovery of the chat files, prompt logs and checkpoints under `tmp`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    compute_digest,
    get_nested,
    get_records,
    get_str,
)
from ai_history.decoders.gemini.directories import DirectoryResolver, get_directory_hash, hash_path
from ai_history.decoders.gemini.files import (
    get_checkpoint_tag,
    get_project_directory,
    read_chat_records,
    read_checkpoint_messages,
    read_logged_prompts,
)
from ai_history.decoders.gemini.headers import is_early_child, read_header
from ai_history.decoders.gemini.prompts import CONTINUE_PROMPT, parse_user_message

PROMPT_LOG_LAYOUT, CHECKPOINT_LAYOUT = "prompt-log", "checkpoint"
PROMPT_LOG_FILE = "logs.json"


def find_sources(
    context: DiscoveryContext,
    newer_sessions: Mapping[str, str | None] = {},
    get_retention: Callable[[DiscoveryContext, Path], float | None] = lambda context, store: None,
) -> Iterator[Source]:
    """Yield all sources. `newer_sessions` maps the ids of sessions in a fork's own layout to their cwd."""
    logs: dict[Path, dict[str, list[Any]]] = {}
    for path in context.find_files(f"tmp/*/{PROMPT_LOG_FILE}"):
        with catch_errors(path, is_data_loss=False):
            logs[path] = context.read_cached(path, _index_prompt_log)
    logged_sessions = {
        session_id: log_summary for sessions in logs.values() for session_id, log_summary in sessions.items()
    }
    checkpoints = context.find_files("tmp/*/checkpoint-*.json")
    headers: dict[Path, Record] = {}
    for path in _find_chat_files(context):
        with catch_errors(path, is_data_loss=path.suffix in (".json", ".jsonl")):
            headers[path] = context.read_cached(path, read_header)
    hashes = {path: header["projectHash"] for path, header in headers.items()}
    sessions, parents = _group_chat_files(headers, logged_sessions)
    resolver = DirectoryResolver(
        context,
        hashes | {path: get_directory_hash(path.parent) for path in checkpoints},
        filter(None, newer_sessions.values()),
    )
    output_files: defaultdict[str, list[Path]] = defaultdict(list)
    for path in context.find_files("tmp/*/tool-outputs/session-*/*.txt"):
        output_files[path.parent.name.removeprefix("session-")].append(path)
    get_cached_retention = cache(lambda store: get_retention(context, store))

    for session_id, paths in sessions.items():
        path, project_directory = paths[-1], get_project_directory(paths[-1])
        parent_id = parents.get(session_id)
        yield Source(
            session_id,
            path,
            resolver.resolve_cwd(project_directory, hashes[path] or get_directory_hash(project_directory)),
            parent_id,
            related_files=(*paths[:-1], *output_files.get(session_id, ())),
            metadata={
                "earlier_file_count": len(paths) - 1,
                "continue_times": get_nested(logged_sessions, session_id, 1),
                "title": _find_child_title(context, sessions.get(parent_id or "", []), session_id),
            },
            retention_days=get_cached_retention(project_directory.parent.parent),
        )
    for path, index in logs.items():
        for session_id, (fingerprint, _) in index.items():
            if session_id not in newer_sessions and not any(
                headers[chat]["hasEntries"] for chat in sessions.get(session_id, ())
            ):
                cwd = resolver.resolve_cwd(path.parent, get_directory_hash(path.parent))
                yield Source(
                    session_id,
                    path,
                    cwd,
                    fingerprint=fingerprint,
                    shares_path=True,
                    layout=PROMPT_LOG_LAYOUT,
                    is_partial=True,
                )
    for path in checkpoints:
        with catch_errors(path):
            yield from _create_checkpoint_source(context, path, resolver, hashes, logs)


def _group_chat_files(
    headers: dict[Path, Record], logged_sessions: Iterable[str]
) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """Return (chat files by session id, parent id by child id)."""
    by_stored_id: defaultdict[str, list[Path]] = defaultdict(list)
    for path, header in headers.items():
        # If the header is corrupt, the file name has a prefix of the id.
        session_id = header["sessionId"] or next(
            (session_id for session_id in logged_sessions if session_id[:8] == path.stem[-8:]), path.stem
        )
        by_stored_id[session_id].append(path)
    sessions: defaultdict[str, list[Path]] = defaultdict(list)
    parents: dict[str, str] = {}
    for stored_id, paths in by_stored_id.items():
        for path in paths:
            session_id = stored_id
            if path.parent.parent.name == "chats":
                parents[session_id] = path.parent.name
            elif is_early_child(headers[path], [headers[other] for other in paths]):
                session_id = f"{stored_id}-{compute_digest(headers[path]['startTime'])[:8]}"
                parents[session_id] = stored_id
            sessions[session_id].append(path)
    return sessions, parents


def _find_chat_files(context: DiscoveryContext) -> list[Path]:
    """Return chat files oldest first: by the timestamp in the name, then hash directories before slug directories."""
    names = ("session-*.jsonl", "session-*.json", "*/*.jsonl", "session-*.unreadable-*")
    paths = [path for name in names for path in context.find_files(f"tmp/*/chats/{name}")]
    # Other JSON files may contain credentials: open only those in a child directory or passed as a root.
    paths += (
        child
        for child in context.find_files("tmp/*/chats/*/*.json")
        if child.parent.parent.name == "chats" or child in context.roots
    )
    return sorted(paths, key=_get_age_key)


def _get_age_key(path: Path) -> tuple[str, bool, bool, bool]:
    is_slug_directory = not get_directory_hash(get_project_directory(path))
    return path.name.partition(".")[0], is_slug_directory, ".jsonl" in path.name, path.suffix in (".json", ".jsonl")


def _find_child_title(context: DiscoveryContext, parent_files: list[Path], child_id: str) -> str | None:
    return next(
        filter(None, (context.read_cached(path, _read_child_titles).get(child_id) for path in parent_files)), None
    )


def _create_checkpoint_source(
    context: DiscoveryContext, path: Path, resolver: DirectoryResolver, hashes: dict[Path, str], logs: Iterable[Path]
) -> Iterator[Source]:
    """Yield a source for the checkpoint at `path`, unless the project's chats contain all its prompts."""
    cwd = resolver.resolve_cwd(path.parent, get_directory_hash(path.parent))
    project_hash = get_directory_hash(path.parent) or hash_path(cwd or path.parent.name)
    prompts = context.read_cached(path, _digest_prompts)
    missing_prompts = set(prompts)
    for chat, chat_hash in hashes.items():
        if missing_prompts and (chat_hash == project_hash or get_project_directory(chat) == path.parent):
            missing_prompts.difference_update(context.read_cached(chat, _digest_prompts))
    if prompts and not missing_prompts:
        return
    log_path = path.with_name(PROMPT_LOG_FILE)
    logged_sessions = context.read_cached(log_path, _digest_log) if log_path in logs else {}
    saving_session_id = logged_sessions.get(compute_digest(f"/chat save {get_checkpoint_tag(path)}"))
    duplicate_prompts = {prompt for prompt in prompts if prompt in logged_sessions or prompt not in missing_prompts}
    # A custom command is expanded in the checkpoint but not in the log, so `/chat save` is the better evidence.
    origin = saving_session_id or next(filter(None, map(logged_sessions.get, reversed(prompts))), None)
    metadata = {"origin": origin, "inherited_prompts": sorted(set(prompts) if saving_session_id else duplicate_prompts)}
    yield Source(
        f"{path.stem}-{project_hash[:8]}", path, cwd, metadata=metadata, layout=CHECKPOINT_LAYOUT, is_partial=True
    )


def _read_child_titles(path: Path) -> dict[str, str]:
    return {
        child_id: get_str(call, "args", "agent_name") or get_str(call, "name")
        for record in read_chat_records(path)
        for call in get_records(record, "toolCalls")
        if (child_id := get_str(call, "agentId"))
    }


def _digest_prompts(path: Path) -> list[str]:
    messages = read_checkpoint_messages(path) if path.name.startswith("checkpoint-") else read_chat_records(path)
    typed_texts = (
        parse_user_message(message.get("content")).typed for message in messages if message.get("type") == "user"
    )
    return [compute_digest(text.strip()) for texts in typed_texts for text in texts]


def _digest_log(path: Path) -> dict[str, str]:
    """Map the digest of each logged prompt to the last session that has it."""
    sessions = read_logged_prompts(path).items()
    return {
        compute_digest(get_str(entry, "message").strip()): session_id
        for session_id, entries in sessions
        for entry in entries
    }


def _index_prompt_log(path: Path) -> dict[str, list[Any]]:
    """Map each session id to [digest of its entries, timestamps at which the user typed `CONTINUE_PROMPT`]."""
    return {
        session_id: [
            compute_digest(entries),
            [entry.get("timestamp") for entry in entries if entry.get("message") == CONTINUE_PROMPT] or None,
        ]
        for session_id, entries in read_logged_prompts(path).items()
    }
