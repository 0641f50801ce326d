"""Conversion of a builder's drafts to `Turn`s, with the fields that depend on the whole session."""

import os
import re
from collections.abc import Iterator
from functools import cache, partial

from ai_history.common.hashing import compute_digest
from ai_history.common.paths import get_relative_path, make_project_relative, normalize_path
from ai_history.common.timestamps import normalize_timestamp
from ai_history.decoders.base.accessors import get_str
from ai_history.decoders.base.builder import TranscriptBuilder
from ai_history.decoders.base.drafts import MutableTurn
from ai_history.decoders.base.metadata import build_metadata
from ai_history.model import DERIVED_ID_PREFIX, PARTIAL_LOG_ID_PREFIX, SCHEMA_VERSION, Session
from ai_history.model.serialization import build_turns
from ai_history.stores.git import list_linked_worktrees

# Where agents create worktrees, which are often removed before an export: .claude/worktrees/NAME, .worktrees/NAME
AGENT_WORKTREE_PREFIX = r"^(\.((?!git/)[\w-]+/)?worktrees/[^/]+/)+"
FALLBACK_TIMESTAMP = "2000-01-01T00:00:00.000Z"


def finalize_transcript(
    builder: TranscriptBuilder,
    agent: str,
    decoder_version: int,
    project: str | None,
    roots: tuple[str, ...],
    *,
    validate: bool = True,
) -> Session:
    """Return the session's turns, or [] if it has no conversation. File paths become relative to one of `roots`."""
    drafts = builder.collect_turns()
    if not any(draft.role != "system" or (draft.event == "task" and builder.parent_id) for draft in drafts):
        return []
    if builder.source.superseded_by:
        builder.origin_id = builder.source.superseded_by
        builder.mark_inherited(drafts)
    _assign_turn_ids(drafts, builder.session_id, is_partial=builder.is_partial)
    return build_turns(_iter_attributes(builder, drafts, agent, decoder_version, project, roots), validate=validate)


def _iter_attributes(
    builder: TranscriptBuilder,
    drafts: list[MutableTurn],
    agent: str,
    decoder_version: int,
    project: str | None,
    roots: tuple[str, ...],
) -> Iterator[dict[str, object]]:
    parent_id, origin_id = get_str(builder.parent_id) or None, get_str(builder.origin_id) or None
    title = get_str(builder.title).strip() or None

    # A turn without one of these values takes that of the previous turn, or else the first stored one.
    timestamp = _get_first_timestamp(builder, drafts)
    stored_cwd = next((draft.cwd for draft in drafts if draft.cwd), get_str(builder.cwd))
    cwd = normalize_path(stored_cwd) if stored_cwd else None
    git_branch = next((draft.git_branch for draft in drafts if draft.git_branch), get_str(builder.git_branch) or None)
    git_commit = next((draft.git_commit for draft in drafts if draft.git_commit), get_str(builder.git_commit) or None)
    agent_version = next(
        (draft.agent_version for draft in drafts if draft.agent_version), get_str(builder.agent_version) or None
    )
    if project and any(draft.modified_files or draft.context_files for draft in drafts):
        roots = (*_list_nested_worktrees(project), *roots)
    relativize_paths = cache(partial(_relativize_paths, roots))
    for draft in drafts:
        timestamp = draft.timestamp or timestamp
        git_branch = draft.git_branch or git_branch
        git_commit = draft.git_commit or git_commit
        agent_version = draft.agent_version or agent_version
        if draft.cwd and draft.cwd != stored_cwd:
            cwd = normalize_path(stored_cwd := draft.cwd)
        yield {
            "agent": agent,
            "session_id": builder.session_id,
            "project_path": project,
            "timestamp": timestamp,
            "role": draft.role,
            "text": draft.text,
            "context_files": draft.context_files and relativize_paths(tuple(draft.context_files), cwd),
            "tool_calls": draft.tool_calls,
            "tool_results": draft.tool_results,
            "files_touched": draft.modified_files and relativize_paths(tuple(draft.modified_files), cwd),
            "model": draft.model,
            "provider": draft.provider,
            "usage": None if draft.is_inherited else draft.usage,
            "inherited_usage": draft.usage if draft.is_inherited else None,
            "reasoning": draft.reasoning,
            "attachments": draft.attachments,
            "event": draft.event,
            "detail": draft.detail,
            "id": draft.id,
            "active": draft.is_active,
            "inherited": draft.is_inherited,
            "timestamp_inferred": draft.timestamp_inferred,
            "parent_session_id": parent_id,
            "origin_session_id": origin_id,
            "title": title,
            "cwd": cwd,
            "git_branch": git_branch,
            "git_commit": git_commit,
            "agent_version": agent_version,
            "metadata": build_metadata(draft, builder.session_metadata if draft is drafts[0] else None),
            "schema_version": SCHEMA_VERSION,
            "decoder_version": decoder_version,
            "redacted": False,
        }


def _relativize_paths(roots: tuple[str, ...], paths: tuple[str, ...], cwd: str | None) -> list[str]:
    return list(
        dict.fromkeys(re.sub(AGENT_WORKTREE_PREFIX, "", make_project_relative(path, cwd, roots)) for path in paths)
    )


def _list_nested_worktrees(project: str) -> list[str]:
    """Return the linked worktrees inside `project`, innermost first."""
    worktrees = list_linked_worktrees(project) if os.path.isabs(project) else ()
    return sorted((worktree for worktree in worktrees if get_relative_path(worktree, project)), reverse=True)


def _assign_turn_ids(drafts: list[MutableTurn], session_id: str, *, is_partial: bool) -> None:
    """Make the ids unique. Missing ids are derived from content, so they are stable when earlier turns are lost."""
    id_counts: dict[str, int] = {}
    for draft in drafts:
        if not (base_id := draft.id) or is_partial:
            stored_timestamp = None if draft.timestamp_inferred else draft.timestamp
            calls = [(call.name, call.summary) for call in draft.tool_calls]
            content = (session_id, draft.role, stored_timestamp, draft.text, draft.event, calls)
            base_id = (PARTIAL_LOG_ID_PREFIX if is_partial else DERIVED_ID_PREFIX) + compute_digest(content, 8)
        count = id_counts[base_id] = id_counts.get(base_id, 0) + 1
        draft.id = base_id if count == 1 else f"{base_id}#{count}"


def _get_first_timestamp(builder: TranscriptBuilder, drafts: list[MutableTurn]) -> str:
    return (
        next((draft.timestamp for draft in drafts if draft.timestamp), "")
        or normalize_timestamp(builder.started_at)
        or normalize_timestamp(builder.source.path.stat().st_mtime)
        or FALLBACK_TIMESTAMP
    )
