"""Render one session, and optionally its descendants, in any output format."""

import os
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ai_history.archive.file_names import is_session_name
from ai_history.common.diagnostics import Diagnostic
from ai_history.common.errors import WriteError, describe_error
from ai_history.decoders.registry import AGENTS
from ai_history.export.transcript_options import select_turns, validate_options
from ai_history.model.summary import SessionSummary
from ai_history.query.inventory import SessionInventory
from ai_history.query.lookup import LoadedSession
from ai_history.query.search.excerpts import iter_excerpts
from ai_history.query.selection import add_storage_fields
from ai_history.query.session_secrets import collect_secrets, get_working_directories
from ai_history.query.summaries import summarize_session
from ai_history.redaction import Redactor, Secrets, merge_secrets
from ai_history.writers.formats import get_format
from ai_history.writers.transcript import Transcript, TranscriptOptions, TranscriptSection


class RenderedSession(NamedTuple):
    summary: SessionSummary
    content: str


class TranscriptRenderer:
    """Renders one session any number of times. It scans the session for secrets once, and keeps its latest result."""

    def __init__(self, session: LoadedSession) -> None:
        self.session = session
        self._latest: tuple[object, RenderedSession, list[Diagnostic]] | None = None

    def render_transcript(self, options: TranscriptOptions, diagnostics: list[Diagnostic]) -> RenderedSession:
        """`diagnostics` is the active collector, whose final content a JSON document lists."""
        get_format(options.format)
        validate_options(options)
        secrets = self._collect_family_secrets(options) if options.redact else None
        key = options._replace(grep_terms=tuple(options.grep_terms)), secrets, time.tzname
        if self._latest and self._latest[0] == key:
            _, rendered, diagnostics[:] = self._latest
        else:
            rendered = _render_sections(self.session, options, secrets, diagnostics)
            self._latest = key, rendered, list(diagnostics)
        return rendered

    @cached_property
    def _own_secrets(self) -> Secrets:
        return collect_secrets(self.session.turns, self.session.inventory.redactor)

    def _collect_family_secrets(self, options: TranscriptOptions) -> Secrets:
        """Read relatives through the summary cache, so that each is decoded once and only one is in memory."""
        session, lookup = self.session, self.session.lookup
        relatives = lookup.index.list_relatives(session.group)
        if not (session.siblings or options.leaf_id is not None or relatives):
            return self._own_secrets
        listed_sessions = lookup.summary_cache.list_sessions([session.group], relatives=relatives)
        return merge_secrets(
            [self._own_secrets, *(listed.secrets for listed in listed_sessions if listed.id == session.id)]
        )


def _render_sections(
    session: LoadedSession, options: TranscriptOptions, secrets: Secrets | None, diagnostics: list[Diagnostic]
) -> RenderedSession:
    """With None for `secrets`, nothing is redacted."""
    output_format = get_format(options.format)
    implies_children = options.verbose or options.max_tokens or output_format.includes_children
    descendants = (
        session.load_descendants() if options.include_children or (implies_children and not options.turn) else []
    )
    redactor = None
    if secrets is not None:
        is_page = output_format.is_always_shared or (options.is_shared and output_format.is_page)
        redactor = (session.inventory.page_redactor if is_page else session.inventory.redactor).with_secrets(
            secrets, get_working_directories(session.turns)
        )
    sections = [_build_section(session, options, redactor)]
    sections += [_build_section(child, options._replace(turn=None), redactor) for child in descendants]
    transcript = Transcript(sections, options, redactor, [*map(str, dict.fromkeys(diagnostics))])
    if options.max_tokens:
        from ai_history.writers.handoff import render_handoff

        return RenderedSession(sections[0].summary, render_handoff(transcript, options.max_tokens))
    return RenderedSession(sections[0].summary, output_format.render_transcript(transcript))


def write_transcript(
    renderer: TranscriptRenderer, options: TranscriptOptions, diagnostics: list[Diagnostic], path: Path
) -> RenderedSession:
    """Render the session of `renderer` into the file at `path`, which is private if it is not redacted."""
    if _is_session_file(path, renderer.session.inventory):
        raise WriteError(path, "a session is stored in it; choose another file")
    rendered = renderer.render_transcript(options._replace(is_shared=True), diagnostics)
    mode = 0o666 if options.redact else 0o600
    try:
        if not options.redact and path.is_file():
            path.chmod(mode)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(rendered.content.encode())
    except OSError as error:
        raise WriteError(path, describe_error(error)) from None
    return rendered


def _build_section(session: LoadedSession, options: TranscriptOptions, redactor: Redactor | None) -> TranscriptSection:
    turns = session.turns
    summary = summarize_session(turns, redactor)
    summary = add_storage_fields(summary, session.inventory, session.group, session.count_children())
    start_index, end_index = select_turns(turns, options)
    if not options.grep_terms:
        return TranscriptSection(summary, turns[:end_index], start_index)
    excerpts = [
        excerpt
        for excerpt in iter_excerpts(turns, options.grep_terms, options.excerpt_length, redactor)
        if excerpt["turn"] > start_index
        and (excerpt["field"] == "prompt" or not options.user_only)
        and (excerpt["field"] != "reasoning" or options.include_reasoning)
    ]
    return TranscriptSection(summary, turns, start_index, excerpts)


def _is_session_file(path: Path, inventory: SessionInventory) -> bool:
    """Return whether `path` is a file of an agent's store or of an archive."""
    if not path.is_file():
        return False
    target = path.resolve()
    if target.parent.name in AGENTS and is_session_name(target.name):
        return True
    sources = (source for group in inventory.all_groups for source in group.sources)
    files = (file for source in sources for file in (source.path, *source.related_files))
    return any(os.path.exists(file) and target.samefile(file) for file in files)
