"""Append new turns to an edited page, without restoring text that an edit removed."""

from functools import cached_property, partial

from ai_history.archive.page_metadata import (
    copy_line_endings,
    decode_page,
    encode_page,
    format_comment,
    split_comment,
)
from ai_history.export.pages import edits, removed_text
from ai_history.export.pages.page_renderer import PageRenderer
from ai_history.export.pages.parts import Page, get_part_url, join_parts
from ai_history.model import Session, is_prompt_or_task
from ai_history.writers.markdown import link_parts, render_continuation
from ai_history.writers.options import RenderOptions
from ai_history.writers.overview import build_overview
from ai_history.writers.pagination import MAX_CONTENT_BYTES, paginate
from ai_history.writers.sanitizer import TextSanitizer

MAX_CHUNK_BYTES = MAX_CONTENT_BYTES // 4  # placeholders may lengthen a chunk


class EditedPage:
    """A page, with the turns and the options that it was rendered from."""

    def __init__(self, files: Page, turns: Session, options: RenderOptions, renderer: PageRenderer) -> None:
        self.files = files
        self.turns = turns
        self.options = options
        self._renderer = renderer

    def render_original(self, *, redact: bool = True) -> str:
        """Return the page's text before any edit, without the overview and the counts, which appending outdates."""
        options = self.options._replace(show_overview=False, fold_tool_runs=False)
        return self._renderer.render_text(self.turns, options, redact=redact)

    @cached_property
    def original(self) -> str:
        return self.render_original()

    def find_removed_text(self, session_tokens: set[str]) -> set[str]:
        return removed_text.find_removed_text(self.original, join_parts(self.files), session_tokens)


def extend_page(page: EditedPage, other_pages: list[EditedPage], renderer: PageRenderer) -> Page:
    """Return `page` with the new turns, and with the current rules and the removals in `other_pages` applied."""
    session_tokens = removed_text.collect_session_tokens(renderer.session)
    removed = _find_secret_tokens(page, session_tokens)
    for other_page in other_pages:
        removed |= other_page.find_removed_text(session_tokens)

    def redact_bytes(content: bytes) -> bytes:
        text = edits.apply_redaction_rules(decode_page(content), renderer.redactor, session_tokens)
        return encode_page(removed_text.redact_text(text, removed))

    files = {}
    for number, content in page.files.items():
        before, comment, after = split_comment(content)
        files[number] = redact_bytes(before) + comment + redact_bytes(after)
    new_turns = edits.find_new_turns(page.turns, renderer.session, include_changes=not renderer.is_redacted_export)
    if not new_turns:
        return files
    first_prompt_number = 1 + sum(turn.active and is_prompt_or_task(turn) for turn in page.turns)
    options = page.options._replace(fold_tool_runs=True, first_prompt_number=first_prompt_number)
    chunks = render_continuation(new_turns, renderer.summary, renderer.redactor, options, MAX_CHUNK_BYTES)
    removed |= page.find_removed_text(session_tokens)
    files |= _append_chunks(files, [removed_text.redact_text(chunk, removed).encode() for chunk in chunks], renderer)
    before, comment, after = split_comment(files[1])
    if comment:
        overview = build_overview(renderer.session, TextSanitizer(renderer.redactor))
        fields = renderer.build_fields(options.detail, overview)
        files[1] = before + format_comment(fields, redacted=renderer.is_redacted_export).encode() + after
    return files


def _find_secret_tokens(page: EditedPage, session_tokens: set[str]) -> set[str]:
    """Return the tokens that redaction removes, since no rule recognizes a value that is escaped or out of context."""
    visible_tokens = removed_text.collect_tokens(page.original)
    return {
        token
        for token, spelling in removed_text.collect_tokens(page.render_original(redact=False)).items()
        if token not in visible_tokens and len(token) > removed_text.MIN_TOKEN_LENGTH
        if token in session_tokens and removed_text.is_distinctive(spelling)
    }


def _append_chunks(files: Page, chunks: list[bytes], renderer: PageRenderer) -> Page:
    """Return the last part of `files` with the `chunks` that fit, and new parts with the others."""
    last_number, last_part = max(files.items())
    bodies = map(b"".join, paginate(chunks, len, MAX_CONTENT_BYTES, len(last_part)))
    separator = b"\n" if chunks and not last_part.endswith(b"\n") else b""
    addition, *new_parts = link_parts(separator, last_number, bodies, partial(get_part_url, renderer.name))
    return {last_number: last_part + copy_line_endings(addition, last_part)} | {
        number: copy_line_endings(renderer.add_part_comment(part, number), last_part)
        for number, part in enumerate(new_parts, last_number + 1)
    }
