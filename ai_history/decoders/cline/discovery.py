"""Discovery of task and session directories. Indexes are incomplete, so they only supply the cwd and parent id."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    find_paths,
    get_nested,
    get_records,
    get_str,
    is_absolute_path,
    is_inside_directory,
    iter_json_array,
    open_database,
    parse_embedded_json,
    parse_jsonc,
    read_json,
    read_sidecar_json,
    read_text,
    read_vscode_item,
    report_skipped_path,
    split_content,
)

SESSION_LAYOUT = "session"
MESSAGES_SUFFIX = ".messages.json"
TASK_FILES = ("api_conversation_history.json", "ui_messages.json", "claude_messages.json")
METADATA_FILE = "task_metadata.json"
INDEX_ENTRY_FILE = "history_item.json"
OUTPUT_DIRECTORY = "command-output"
STATE_KEYS = (
    *("saoudrizwan.claude-dev", "kilocode.kilo-code", "kilocode.kilo-code-nightly"),
    *("RooVeterinaryInc.roo-cline", "RooVeterinaryInc.roo-code-nightly"),
)
STORAGE_SETTINGS = {
    "rooveterinaryinc.roo-cline": "roo-cline.customStoragePath",
    "rooveterinaryinc.roo-code-nightly": "roo-code-nightly.customStoragePath",
    "kilocode.kilo-code": "kilo-code.customStoragePath",
    "kilocode.kilo-code-nightly": "kilo-code-nightly.customStoragePath",
}
TaskIndex = dict[str, list[str]]  # task id -> [cwd, parent id]


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    tasks = list(_find_tasks(context))
    sessions = list(_find_sessions(context)) if context.agent == "cline" else []
    migrated_ids = {source.session_id for source in sessions}
    yield from (task for task in tasks if task.session_id not in migrated_ids)
    tasks_by_id = {task.session_id: task for task in tasks}
    for source in sessions:
        if task := tasks_by_id.get(source.session_id):
            metadata = {**source.metadata, "task_directory": str(task.path.parent)}
            source = source._replace(
                cwd=task.cwd or source.cwd,
                related_files=(*source.related_files, *task.related_files),
                metadata=metadata,
            )
        yield source


def _find_tasks(context: DiscoveryContext) -> Iterator[Source]:
    custom_stores = dict(_find_custom_stores(context))
    paths_by_directory: dict[Path, list[Path]] = {}
    for pattern in (f"tasks/*/{name}" for name in TASK_FILES):
        for path in (
            *context.find_files(pattern),
            *(path for store in custom_stores for path in find_paths(store, pattern)),
        ):
            paths_by_directory.setdefault(path.parent, []).append(path)
    indexes: dict[Path, TaskIndex] = {}
    for directory, paths in paths_by_directory.items():
        store = directory.parent.parent
        if store not in indexes:
            indexes[store] = _load_task_index(context, store, custom_stores.get(store, store))
        task_item = context.read_cached(directory / INDEX_ENTRY_FILE, _read_index) if context.agent != "cline" else {}
        cwd, parent_id = task_item.get(directory.name) or indexes[store].get(directory.name) or ("", "")
        for path in paths:
            with catch_errors(path, is_data_loss=False):
                cwd = cwd or context.read_cached(path, read_working_directory)
        files = (
            *(directory / name for name in (*TASK_FILES, METADATA_FILE, INDEX_ENTRY_FILE)),
            *find_paths(directory, f"{OUTPUT_DIRECTORY}/*"),
        )
        yield Source(
            directory.name, paths[0], cwd, parent_id, files, {"input_may_include_cache": context.agent != "cline"}
        )


def _find_custom_stores(context: DiscoveryContext) -> Iterator[tuple[Path, Path]]:
    """Yield (the store that `customStoragePath` names, the extension's storage directory)."""
    for root in (root for root in context.roots if root.name in STORAGE_SETTINGS):
        user_directory = root.parent.parent
        files = find_paths(user_directory, "settings.json") + find_paths(user_directory, "profiles/*/settings.json")
        for path in (*files, *find_paths(user_directory.parent, "Machine/settings.json")):
            with catch_errors(path, is_data_loss=False):
                if not (store := context.read_cached(path, _read_storage_settings)[root.name]):
                    continue
                if Path(store).is_absolute() and (
                    context.home.is_current_user or is_inside_directory(store, context.home.path)
                ):
                    yield Path(store), root
                else:
                    report_skipped_path(path, f"customStoragePath {store} was skipped; pass it to --root to read it")


def _read_storage_settings(path: Path) -> dict[str, str]:
    text = read_text(path)
    settings = parse_jsonc(text) if "customStoragePath" in text else None
    return {extension_id: get_str(settings, key) for extension_id, key in STORAGE_SETTINGS.items()}


def _load_task_index(context: DiscoveryContext, store: Path, extension_directory: Path) -> TaskIndex:
    index: TaskIndex = {}
    if (state_path := extension_directory.parent / "state.vscdb").is_file():
        with catch_errors(state_path, is_data_loss=False):
            index |= context.read_cached(state_path, _read_editor_state)
    for path in (store / "state" / "taskHistory.json", store / "tasks" / "_index.json"):
        index |= context.read_cached(path, _read_index)
    return index


def _read_editor_state(path: Path) -> TaskIndex:
    with open_database(path) as database:
        return _build_task_index(
            [entry for key in STATE_KEYS for entry in get_records(read_vscode_item(database, key), "taskHistory")]
        )


def _read_index(path: Path) -> TaskIndex:
    index = read_sidecar_json(path)
    return _build_task_index(get_records(index) or get_records(index, "entries") or [index])


def _build_task_index(entries: list[Any]) -> TaskIndex:
    return {
        task_id: [
            get_str(entry, "cwdOnTaskInitialization") or get_str(entry, "workspace"),
            get_str(entry, "parentTaskId"),
        ]
        for entry in entries
        if (task_id := get_str(entry, "id"))
    }


def read_working_directory(path: Path) -> str:
    """Return the cwd from the last `<environment_details>` of the first message; the prompt may quote others."""
    for record in islice(iter_json_array(path), 2):
        request = get_str(parse_embedded_json(record.get("text")), "request") or split_content(record.get("content"))[0]
        _, tag, details = request.rpartition("<environment_details>")
        match = tag and re.search(r"(?m)^# Current Work(?:ing|space) Directory \((.+)\) Files", details)
        if match and is_absolute_path(match[1]):
            return match[1]
    return ""


def _find_sessions(context: DiscoveryContext) -> Iterator[Source]:
    for path in (*context.find_files(f"sessions/*/*{MESSAGES_SUFFIX}"), *context.find_files(f"*/*{MESSAGES_SUFFIX}")):
        with catch_errors(path):
            directory, name = path.parent, path.name.removesuffix(MESSAGES_SUFFIX)
            manifest_path = directory / f"{directory.name}.json"
            manifest = context.read_cached(manifest_path, _read_manifest)
            session_id, parent_id = context.read_cached(path, _read_identity) if name != directory.name else (name, "")
            cwd = manifest["cwd"] or _get_indexed_directory(context, directory)
            related_files: tuple[Path, ...] = (path.with_name(f"{name}.compaction.json"),)
            if parent_id:  # the manifest describes the parent
                manifest = {"branch": manifest["branch"]}
            else:
                related_files += (manifest_path,)
            yield Source(session_id, path, cwd, parent_id, related_files, metadata=manifest, layout=SESSION_LAYOUT)


def _read_manifest(path: Path) -> Record:
    manifest = read_sidecar_json(path)
    return {
        "cwd": get_str(manifest, "cwd") or get_str(manifest, "workspace_root"),
        "title": get_str(manifest, "metadata", "title"),
        "branch": get_str(manifest, "metadata", "git", "branch"),
        "origin": get_str(manifest, "metadata", "fork", "forkedFromSessionId"),
        "forked_at": get_str(manifest, "metadata", "fork", "forkedAt"),
        **{key: get_str(manifest, key) for key in ("model", "provider", "started_at")},
    }


def _read_identity(path: Path) -> list[str]:
    """Return [session id, parent id] of a file that is not named after its directory: a child session or a copy."""
    document, directory = read_json(path), path.parent.name
    session_id = get_str(document, "sessionId") or f"{directory}__{path.name.removesuffix(MESSAGES_SUFFIX)}"
    return [
        session_id,
        get_str(document, "origin", "parentThreadId") or ("" if get_nested(document, "agent") == "lead" else directory),
    ]


def _get_indexed_directory(context: DiscoveryContext, session_directory: Path) -> str:
    if (path := session_directory.parent.parent / "db" / "sessions.db").is_file():
        with catch_errors(path, is_data_loss=False):
            return get_str(context.read_cached(path, _read_session_index), session_directory.name)
    return ""


def _read_session_index(path: Path) -> Record:
    with open_database(path) as database:
        return {
            str(row["session_id"]): str(row["cwd"])
            for row in database.fetch_rows("SELECT session_id, cwd FROM sessions")
        }
