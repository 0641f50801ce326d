"""Assembly of one session from its 1.x log, its 2.x database, or both."""

from pathlib import Path

from ai_history.decoders.base import Source, TranscriptBuilder, catch_errors, get_dict, get_str, read_sidecar_json
from ai_history.decoders.grok.agent_host import add_agent_host_session
from ai_history.decoders.grok.chat_history import add_chat_history
from ai_history.decoders.grok.discovery import CHAT_HISTORY, SUMMARY
from ai_history.decoders.grok.fields import SUMMARY_FIELDS
from ai_history.decoders.grok.updates import UpdateDecoder


def read_session(source: Source) -> TranscriptBuilder:
    builder, database = TranscriptBuilder(source), source.metadata.get("database")
    if str(source.path) != database:
        summary = get_dict(read_sidecar_json(source.path.with_name(SUMMARY)))
        builder.title = get_str(summary, "generated_title") or get_str(summary, "session_summary")
        builder.started_at, builder.model = summary.get("created_at"), summary.get("current_model_id")
        builder.git_branch, builder.git_commit = summary.get("head_branch"), summary.get("head_commit")
        builder.origin_id = summary.get("parent_session_id") if summary.get("forked_at") else None
        builder.add_session_metadata(summary, SUMMARY_FIELDS)
        if source.path.name == CHAT_HISTORY:
            add_chat_history(builder)
        else:
            UpdateDecoder(builder, summary).decode_log()
    if database:
        with catch_errors(database):
            add_agent_host_session(builder, Path(database))
    return builder
