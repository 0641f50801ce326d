"""Render a session as a JSON document with the turns and fields that the options select."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ai_history.common.timestamps import to_local_time
from ai_history.model import Session
from ai_history.model.serialization import dump_turn
from ai_history.writers.options import RenderOptions
from ai_history.writers.transcript import Transcript, TranscriptSection

TOOL_KEYS = ("toolCalls", "toolResults", "filesTouched")
EVENT_KEYS = ("event", "detail")
METADATA_KEYS = ("active", "inherited", "usage", "provider", "cwd", "gitBranch")


def iter_json_turns(session: Session, options: RenderOptions, start_index: int = 0) -> Iterator[dict[str, Any]]:
    previous: datetime | None = None
    for number, turn in enumerate(map(dump_turn, session[start_index:]), start_index + 1):
        if not (keys := _select_keys(turn, options.for_turn(number))):
            continue
        row = {"turn": number} | {key: turn[key] for key in keys}
        if not options.embed_images:
            row["attachments"] = [attachment | {"data": None} for attachment in turn["attachments"]]
        if options.show_timestamps:
            now = to_local_time(turn["timestamp"])
            elapsed = (now - previous).total_seconds() if previous and not turn["timestampInferred"] else None
            row.update(timestamp=turn["timestamp"], localTime=now.isoformat("T", "seconds"), elapsedSeconds=elapsed)
            previous = now
        yield row


def _select_keys(turn: dict[str, Any], options: RenderOptions) -> tuple[str, ...]:
    """Return no keys if `options` omit `turn`."""
    show_tools, is_task = options.show_tools and options.detail != "prose", turn["event"] == "task"
    content = ("text", *["reasoning"] * options.show_reasoning, *TOOL_KEYS * show_tools)
    is_message = turn["role"] == "user" or is_task or (options.show_responses and any(turn[key] for key in content))
    if not (options.show_events or (is_message and (turn["active"] or options.show_branches))):
        return ()
    metadata = METADATA_KEYS if options.show_metadata else ("active",) * (not turn["active"])
    event = EVENT_KEYS * (options.show_events or is_task)
    return ("id", "role", "model", *content, "contextFiles", "attachments", *metadata, *event)


def render_transcript(transcript: Transcript) -> str:
    document, *children = (_build_document(section, transcript) for section in transcript.sections)
    return transcript.format_json(document | {"subagents": children, "warnings": transcript.warnings}, indent=True)


def _build_document(section: TranscriptSection, transcript: Transcript) -> dict[str, Any]:
    if transcript.options.grep_terms:
        return {"session": section.summary.to_json(), "matches": list(section.excerpts)}
    turns = iter_json_turns(section.turns, transcript.get_render_options(section), section.start_index)
    return {"session": section.summary.to_json(), "turns": list(turns)}
