"""Decode a source group for an export. A long log resumes at the checkpoint that its previous export cached."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.jsonl import JsonlComparison
from ai_history.common.cache import iter_records, write_records
from ai_history.common.diagnostics import collect_diagnostics, report_diagnostics
from ai_history.common.directories import get_cache_directory
from ai_history.common.hashing import compute_cache_key
from ai_history.decoders.base.resumable_log import LogCheckpoint, ResumableLog
from ai_history.decoders.base.sealing import ResumeError
from ai_history.export.growth import join_with_archived
from ai_history.model import Session
from ai_history.query.loader import load_sessions
from ai_history.query.source_group import SourceGroup

MIN_LOG_BYTES = 4 << 20  # a shorter log decodes in a fraction of the time that the process takes to start


class DecodedSession(NamedTuple):
    turns: Session
    checkpoint_id: str = ""  # valid while the archive's JSONL has these turns and no others
    comparison: JsonlComparison | None = None  # with that JSONL, if most of `turns` are views of its lines


def decode_group(group: SourceGroup, root: Path, name: str = "", checkpoint_id: str = "") -> list[DecodedSession]:
    """Resume at `checkpoint_id` if possible, which the archive `root` has for its session `name`."""
    if not _is_long_log(group):
        return list(map(DecodedSession, load_sessions(group)))
    if checkpoint_id and (checkpoint := _load_checkpoint(group, root, checkpoint_id)):
        with suppress(ResumeError, OSError, ValueError), collect_diagnostics():  # decoding it all reports them
            sessions, checkpoint = _decode_log(group, checkpoint)
            if checkpoint:
                turns, comparison = join_with_archived(root / f"{name}.jsonl", sessions[0])
                return [DecodedSession(turns, _save_checkpoint(group, root, checkpoint), comparison)]
    sessions, checkpoint = _decode_log(group, None)
    checkpoint_id = _save_checkpoint(group, root, checkpoint) if checkpoint else ""
    return [DecodedSession(session, checkpoint_id) for session in sessions]


def _is_long_log(group: SourceGroup) -> bool:
    if len(group.sources) != 1 or group.archived_files:
        return False
    source = group.sources[0]
    return source.path.suffix == ".jsonl" and not source.shares_path and group.estimate_size() >= MIN_LOG_BYTES


def _decode_log(group: SourceGroup, previous: LogCheckpoint | None) -> tuple[list[Session], LogCheckpoint | None]:
    """A log with a diagnostic gets no checkpoint, since every export must report it."""
    log = ResumableLog(group.sources[0], previous)
    with collect_diagnostics() as diagnostics:
        sessions = load_sessions(group, log=log)
    report_diagnostics(diagnostics)
    return sessions, log.create_checkpoint() if len(sessions) == 1 and not diagnostics else None


def _save_checkpoint(group: SourceGroup, root: Path, checkpoint: LogCheckpoint) -> str:
    checkpoint_id = os.urandom(8).hex()
    write_records(_get_path(group, root), checkpoint, _get_settings(group, checkpoint_id))
    return checkpoint_id


def _load_checkpoint(group: SourceGroup, root: Path, checkpoint_id: str) -> LogCheckpoint | None:
    fields = list(iter_records(_get_path(group, root), _get_settings(group, checkpoint_id)))
    return LogCheckpoint._make(fields) if fields else None


def _get_path(group: SourceGroup, root: Path) -> Path:
    return get_cache_directory() / "trees" / f"{compute_cache_key((str(root), group.key))}.log-checkpoint"


def _get_settings(group: SourceGroup, checkpoint_id: str) -> object:
    source = group.sources[0]._replace(related_files=())  # the checkpoint has their fingerprints
    return checkpoint_id, source, group.location.project, group.location.roots
