"""Decode a source group, and merge the copies of each of its sessions."""

from pathlib import Path

from ai_history.common.diagnostics import catch_errors, collect_diagnostics, report_diagnostic
from ai_history.decoders.base.logs import Log
from ai_history.decoders.base.options import DecodeOptions
from ai_history.decoders.base.source import Source
from ai_history.decoders.base.undecoded import has_undecoded_messages, report_undecoded_messages
from ai_history.decoders.registry import AGENTS
from ai_history.discovery.projects import ProjectLocation
from ai_history.model import Session
from ai_history.model.lineage import add_descendants
from ai_history.model.serialization import build_turns
from ai_history.query.source_group import SourceGroup


def load_sessions(
    group: SourceGroup, leaf_id: str | None = None, *, attributes_only: bool = False, log: Log | None = None
) -> list[Session]:
    """Return the sessions of `group`, with all copies of each merged. Errors are reported as diagnostics.

    With `attributes_only`, the caller only reads the turns' attributes, so turns that need no merge are not validated.
    `log` reads the group's only source.
    """
    options = DecodeOptions(group.agent, leaf_id, log)
    copies = [
        copy
        for source in group.sources
        for copy in decode_sessions(source, options, group.location, validate=not attributes_only)
    ]
    if group.archived_files or len({copy[0].session_id for copy in copies}) < len(copies):
        copies = _merge_copies(
            group, [build_turns(map(vars, copy), validate=True) for copy in copies] if attributes_only else copies
        )
    if not group.excluded_ids:
        return copies
    parents = {(group.agent, copy[0].session_id): copy[0].parent_session_id for copy in copies}
    excluded_keys = add_descendants(((group.agent, session_id) for session_id in group.excluded_ids), parents)
    return [copy for copy in copies if (group.agent, copy[0].session_id) not in excluded_keys]


def _merge_copies(group: SourceGroup, live_copies: list[Session]) -> list[Session]:
    """Merge the archived files of `group` and then `live_copies`, by session id."""
    from ai_history.archive.jsonl import compare_with_file, read_archived_turns
    from ai_history.merge.sessions import merge_sessions

    copies: list[Session] = []
    for archived_file in group.archived_files:
        with catch_errors(archived_file.path):
            path = Path(archived_file.path)
            if len(live_copies) == 1 and not copies and compare_with_file(path, live_copies[0]).has_only_equal_lines:
                continue  # comparing is faster than parsing and merging
            turns, corrupt_lines = read_archived_turns(path)
            if corrupt_lines:
                report_diagnostic(
                    "corrupt-data", archived_file.path, f"{len(corrupt_lines)} corrupt line(s)", is_data_loss=not turns
                )
            for turn in turns:
                turn.agent, turn.project_path = group.agent, group.location.project
            copies.append(turns)
    sessions: dict[str, Session] = {}
    for copy in filter(None, copies + live_copies):
        session_id = copy[0].session_id
        sessions[session_id] = merge_sessions(sessions[session_id], copy).turns if session_id in sessions else copy
    return list(sessions.values())


def decode_sessions(
    source: Source, options: DecodeOptions, location: ProjectLocation, *, validate: bool = True
) -> list[Session]:
    """Decode the sessions in `source`. Errors are reported as diagnostics."""
    from ai_history.decoders.base.finalize import finalize_transcript

    decoder = AGENTS[options.agent].decoder
    sessions: list[Session] = []
    builders = []
    with collect_diagnostics() as diagnostics, catch_errors(source.path):
        for builder in decoder.decode_source(source, options):
            builders.append(builder)
            if session := finalize_transcript(
                builder, options.agent, decoder.VERSION, location.project, location.roots, validate=validate
            ):
                sessions.append(session)
        if not sessions and not diagnostics and any(map(has_undecoded_messages, builders)):
            report_undecoded_messages(source.path)
    is_corrupt = any(builder.has_corrupt_records for builder in builders)
    for builder in builders:
        builder.release_turns()
    prefix = f"session {source.session_id}: " if source.shares_path else ""
    for code, path, message, is_data_loss in diagnostics:
        report_diagnostic(code, path, prefix + message, is_data_loss=is_data_loss or (is_corrupt and not sessions))
    return sessions
