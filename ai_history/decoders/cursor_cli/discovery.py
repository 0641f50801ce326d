"""Discovery of the CLI's stores, their working directories, and subagents that have only a transcript."""

import re
from collections.abc import Iterable, Iterator
from hashlib import md5
from pathlib import Path, PurePosixPath

from ai_history.decoders.base import (
    DiscoveryContext,
    Record,
    Source,
    catch_errors,
    get_dict,
    get_str,
    normalize_path,
    open_database,
    read_sidecar_json,
    split_content,
)
from ai_history.decoders.cursor.blobs import ROOT_MESSAGES, read_json_blob
from ai_history.decoders.cursor.fields import omit_encryption_keys
from ai_history.decoders.cursor.projects import (
    CLI_SIDECAR_FILES,
    CLI_STORES,
    SlugResolver,
    find_transcripts,
    list_data_directories,
)
from ai_history.decoders.cursor_cli.store import ROOT_WORKSPACES, BlobStore

PREAMBLE_LENGTH = 3  # messages
MAX_SEARCHED_MESSAGES = 40  # messages that are searched for paths


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    paths = [path for pattern in CLI_STORES for path in context.find_files(pattern)]
    chat_ids = {path.parent.name for path in (*paths, *context.find_files(CLI_SIDECAR_FILES))}
    if not chat_ids:
        return
    transcripts = find_transcripts(context)
    data_directories = list_data_directories(context)
    sources: dict[str, Source] = {}
    for path in paths:
        with catch_errors(path):
            if (header := context.read_cached(path, _read_header))["has_messages"]:
                sidecar = context.read_cached(path.with_name("meta.json"), _read_sidecar)
                chat_id = header["id"] or path.parent.name
                cwd = get_str(sidecar, "cwd") or _select_directory(path, header["directories"])
                parent = header["parent"] or (transcripts[chat_id].parent_id if chat_id in transcripts else None)
                sources[str(path)] = Source(
                    chat_id,
                    path,
                    cwd,
                    parent,
                    metadata={"sidecar": sidecar, "data_directories": data_directories},
                )
    directories = {source.session_id: source.cwd for source in sources.values()}
    slugs = SlugResolver(context, list(filter(None, directories.values())))
    for source in sources.values():
        cwd = (
            source.cwd
            or directories.get(source.parent_id or "")
            or _match_directory_hash(source.path, directories.values())
        )
        cwd = cwd or _match_directory_hash(source.path, context.get_known_directories())
        directories[source.session_id] = cwd or (
            slugs.resolve_directory(transcripts[source.session_id].path) if source.session_id in transcripts else None
        )
        yield source._replace(cwd=directories[source.session_id])
    for chat_id, transcript in transcripts.items():
        if chat_id not in directories and not chat_ids.isdisjoint((chat_id, transcript.parent_id)):
            yield transcript._replace(
                cwd=directories.get(transcript.parent_id or "") or slugs.resolve_directory(transcript.path)
            )


def _select_directory(store_path: Path, candidates: list[str]) -> str | None:
    return _match_directory_hash(store_path, candidates) or next(iter(candidates), None)


def _match_directory_hash(store_path: Path, directories: Iterable[str | None]) -> str | None:
    """Return the one of `directories` whose MD5 is the workspace component of `store_path`."""
    for directory in filter(None, directories):
        if (
            md5(normalize_path(directory).encode(errors="replace"), usedforsecurity=False).hexdigest()
            == store_path.parent.parent.name
        ):
            return directory
    return None


def _read_header(path: Path) -> Record:
    with open_database(path) as database:
        if not database.table_names:
            return {"has_messages": False}
        store = BlobStore(database)
        directories = [uri.decode(errors="replace") for uri in store.root.get_repeated_bytes(ROOT_WORKSPACES)]
        for reference in store.root.get_repeated_bytes(ROOT_MESSAGES)[:PREAMBLE_LENGTH]:
            text = split_content(read_json_blob(store.fetch_blob, reference).get("content"))[0]
            if text.lstrip().startswith("<user_info>"):
                directories += re.findall(r"(?m)^Workspace Path: (.*\S)", text)[:1]
        if not directories and (verified_directory := _match_directory_hash(path, _find_mentioned_directories(store))):
            directories.append(verified_directory)
    chat_id, parent = get_str(store.meta, "agentId"), get_str(store.meta, "subagentInfo", "parentAgentId")
    return {"has_messages": bool(store.root.field_numbers), "id": chat_id, "parent": parent, "directories": directories}


def _find_mentioned_directories(store: BlobStore) -> Iterator[str]:
    """Yield the ancestors of paths in the first messages. Early releases do not store the workspace."""
    for reference in store.root.get_repeated_bytes(ROOT_MESSAGES)[:MAX_SEARCHED_MESSAGES]:
        message = (store.fetch_blob(reference.hex()) or b"").decode(errors="replace")
        for path in map(PurePosixPath, set(re.findall(r'"(/[^"\\]{1,300})', message))):
            yield from map(str, (path, *path.parents))


def _read_sidecar(path: Path) -> Record:
    return omit_encryption_keys(get_dict(read_sidecar_json(path)))
