"""Discovery of threads and of the rollout files that hold each thread's history."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ai_history.decoders.base import (
    DiscoveryContext,
    ProjectHint,
    Record,
    Source,
    Spool,
    catch_errors,
    get_str,
)
from ai_history.decoders.codex.headers import read_header
from ai_history.decoders.codex.indexes import find_databases, read_imported_session_ids, read_state, read_thread_names
from ai_history.decoders.codex.prompt_log import index_prompts
from ai_history.decoders.codex.side_chats import index_log

SIDE_CHAT_TAG = "side"
PROMPT_LOG_NAME = "history.jsonl"
ROLLOUT_SUFFIXES = (".jsonl", ".jsonl.zst", ".json")


class Rollout(NamedTuple):
    id: str
    """The thread's id, or that of a later segment."""
    path: Path
    header: Record


RolloutLookup = Callable[[str], Rollout | None]


def find_sources(context: DiscoveryContext) -> Iterator[Source]:
    threads: dict[str, Sequence[Rollout]] = {}
    thread_ids: dict[str, str] = {}  # of the rollouts whose own id differs
    spool: Spool[Rollout] = Spool()
    for rollout in _find_rollouts(context):
        thread_id = rollout.header["id"]
        threads[thread_id] = spool.store((*threads.get(thread_id, ()), rollout))
        if rollout.id != thread_id or rollout.id in thread_ids:
            thread_ids[rollout.id] = thread_id

    def find_rollout(rollout_id: str) -> Rollout | None:
        """Return the last copy of the rollout `rollout_id`."""
        rollouts = threads.get(thread_ids.get(rollout_id, rollout_id), ())
        return next((rollout for rollout in reversed(rollouts) if rollout.id == rollout_id), None)

    log_paths = find_databases(context, "logs")
    titles: dict[str, str] = {}
    directories: dict[str, str] = {}
    current_segment_ids: dict[str, str] = {}
    for path in find_databases(context, "state"):
        with catch_errors(path, is_data_loss=False):
            state = context.read_cached(path, read_state)
            titles |= state["titles"]
            directories |= state["directories"]
            current_segment_ids |= state["segments"]
    for path in context.find_files("session_index.jsonl"):
        with catch_errors(path, is_data_loss=False):
            titles |= context.read_cached(path, read_thread_names)
    imports: dict[str, Record] = {}
    for path in context.find_files("external_agent_session_imports.json"):
        with catch_errors(path, is_data_loss=False):
            imports |= _read_imports(context, path)
    worktree_prefixes = ("/.codex/worktrees/", *(f"{root.as_posix()}/worktrees/" for root in context.roots))

    for thread_id, rollouts in threads.items():
        segments = list(rollouts)
        if len(segments) > 1:
            segments.sort(
                key=lambda segment: (
                    segment.id == current_segment_ids.get(thread_id),
                    segment.id != thread_id,
                    segment.path.name,
                )
            )
        for head in [copy for copy in segments if copy.id == segments[-1].id]:  # a copy in another directory may differ
            source = _create_source(head, segments, find_rollout, titles.get(thread_id), worktree_prefixes)
            yield (
                source._replace(metadata={**source.metadata, **imports[thread_id]}) if thread_id in imports else source
            )
        for segment in [segment for segment in segments if segment.header["hasSwappedIds"]]:
            source = _create_source(segment, segments[:1], find_rollout, None, worktree_prefixes)
            yield source._replace(session_id=segment.id, superseded_by=thread_id)
    side_chats: list[Source] = []
    for path in log_paths:
        with catch_errors(path, is_data_loss=False):
            side_chats += _find_logged_side_chats(context, path, set(threads))
    yield from side_chats
    discovered_ids = {*threads, *(chat.session_id for chat in side_chats)}
    for path in context.find_files(PROMPT_LOG_NAME):
        with catch_errors(path, is_data_loss=False):
            for thread_id, fingerprint in context.read_cached(path, index_prompts).items():
                if thread_id not in discovered_ids:
                    metadata = {"title": titles.get(thread_id)}
                    yield Source(
                        thread_id,
                        path,
                        directories.get(thread_id) or None,
                        fingerprint=fingerprint,
                        shares_path=True,
                        metadata=metadata,
                        is_partial=True,
                    )


def _read_imports(context: DiscoveryContext, path: Path) -> dict[str, Record]:
    """Return the source metadata of each imported thread: its origin, and whether Claude Code still stores that."""
    origin_ids = context.read_cached(path, read_imported_session_ids)
    stored_ids = context.get_session_ids("claude_code") if origin_ids else set()
    return {
        thread_id: {"importedFrom": origin_id, "isImportMirrored": origin_id in stored_ids}
        for thread_id, origin_id in origin_ids.items()
    }


def _find_rollouts(context: DiscoveryContext) -> Iterator[Rollout]:
    explicit_paths = [root for root in context.roots if root.is_file() and root.name != PROMPT_LOG_NAME]
    found_paths = chain(
        context.iter_files("sessions/**/rollout-*"), context.iter_files("archived_sessions/**/rollout-*")
    )
    path_strings: set[str] = set()  # a file is found before its compressed copy, which sorts after it
    for path in chain(found_paths, (root for root in explicit_paths if str(root) not in path_strings)):
        path_strings.add(name := str(path))
        if name.endswith(ROLLOUT_SUFFIXES) and not (name.endswith(".zst") and name[:-4] in path_strings):
            with catch_errors(path):
                header = context.read_cached(path, read_header)
                yield Rollout(header["segment"] or header["id"], path, header)


def _create_source(
    head: Rollout,
    segments: list[Rollout],
    find_rollout: RolloutLookup,
    title: str | None,
    worktree_prefixes: tuple[str, ...],
) -> Source:
    header = head.header
    first_header = header
    if len(segments) > 1 or segments[0] is not head:
        first_header = next((segment.header for segment in segments if segment.id == header["id"]), header)
    metadata = (
        header if first_header is header else first_header | {key: value for key, value in header.items() if value}
    )
    parts, missing_id = _resolve_history_chain(
        head, segments, find_rollout, includes_origin=not (metadata["side"] or metadata["delegated"])
    )
    origin = find_rollout(metadata["origin"]) if metadata["origin"] else None
    cwd = metadata["cwd"].replace("\\", "/")
    return Source(
        metadata["id"],
        head.path,
        metadata["cwd"],
        parent_id=metadata["parent"],
        related_files=tuple([part.path for part, _ in parts]),
        metadata={
            "title": title or metadata["label"],
            "origin": metadata["origin"],
            "originFile": str(origin.path) if origin else None,
            "delegated": metadata["delegated"],
            "parts": [[part.header["id"] != metadata["id"], end] for part, end in parts],
            "missing": missing_id,
            "importedFrom": None,
            "isImportMirrored": False,
        },
        project_hint=ProjectHint(
            remote_url=metadata["remote"],
            is_temporary_worktree=any(map(cwd.__contains__, worktree_prefixes)),
        ),
        tag=SIDE_CHAT_TAG if metadata["side"] else None,
    )


def _resolve_history_chain(
    head: Rollout, segments: list[Rollout], find_rollout: RolloutLookup, *, includes_origin: bool
) -> tuple[list[tuple[Rollout, int | None]], str | None]:
    """Return the rollouts before `head`, each with its exclusive end ordinal, and the id of a missing base rollout."""
    thread_id = head.header["id"]
    if len(segments) == 1 and segments[0] is head and not head.header["base"]:
        return [], None
    end_ordinals: dict[str, int] = {}
    inherited_rollouts: list[Rollout] = []
    rollout, missing_id = head, None
    while (base_id := rollout.header["base"]) and base_id not in end_ordinals and base_id != head.id:
        if not (base := find_rollout(base_id)):
            missing_id = base_id if includes_origin or rollout.id != thread_id else None
            break
        if base.header["id"] != thread_id:
            if not includes_origin:
                break
            inherited_rollouts.insert(0, base)
        end: int = rollout.header["baseEnd"]
        end_ordinals[base_id] = min(end, end_ordinals.get(rollout.id, end))
        rollout = base
    own_segments = {segment.id: segment for segment in segments if segment.id != head.id}.values()
    # A segment outside the chain is entirely inactive, unless the chain is incomplete.
    return [
        (part, end_ordinals.get(part.id, None if missing_id else 0)) for part in (*inherited_rollouts, *own_segments)
    ], missing_id


def _find_logged_side_chats(context: DiscoveryContext, path: Path, stored_ids: set[str]) -> Iterator[Source]:
    for thread_id, chat in context.read_cached(path, index_log).items():
        if thread_id not in stored_ids:
            yield Source(
                thread_id,
                path,
                get_str(chat, "cwd"),
                fingerprint=chat["version"],
                shares_path=True,
                is_partial=True,
                tag=SIDE_CHAT_TAG,
            )
