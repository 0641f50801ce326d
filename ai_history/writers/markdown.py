"""Render a session as one Markdown document, or as the parts of an archive's page."""

import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ai_history.model import Session
from ai_history.model.summary import SessionSummary
from ai_history.redaction import Redactor
from ai_history.writers.block_builder import BlockBuilder
from ai_history.writers.fences import format_code_block
from ai_history.writers.markdown_body import Chunk, iter_chunks
from ai_history.writers.markdown_checkpoint import BodyRenderer
from ai_history.writers.markdown_header import ContentsEntry, render_header
from ai_history.writers.options import PAGE_OPTIONS, RenderOptions
from ai_history.writers.overview import SessionOverview, build_overview
from ai_history.writers.pagination import MAX_CONTENT_BYTES, paginate
from ai_history.writers.sanitizer import TextSanitizer
from ai_history.writers.templates import load_macros
from ai_history.writers.transcript import Transcript

# The header's share of the first part grows in steps, so that a longer overview rarely moves the boundaries.
HEADER_STEP_BYTES = 50_000

UrlGetter = Callable[[int], str]  # from the 1-based number of a part to its relative URL


class RenderedPage(NamedTuple):
    parts: list[bytes]
    overview: SessionOverview | None


def render_transcript(transcript: Transcript) -> str:
    if transcript.options.grep_terms:
        return format_code_block("text", transcript.format_excerpts()) + "\n"
    pages = transcript.iter_pages()
    return "\n".join(render_markdown(turns, summary, transcript.redactor, options) for turns, summary, options in pages)


def render_markdown(
    session: Session, summary: SessionSummary, redactor: Redactor | None, options: RenderOptions = PAGE_OPTIONS
) -> str:
    return render_page(session, summary, redactor, options, str, sys.maxsize).parts[0].decode().lstrip("\n")


def render_page(
    session: Session,
    summary: SessionSummary,
    redactor: Redactor | None,
    options: RenderOptions,
    get_url: UrlGetter,
    max_size: int = MAX_CONTENT_BYTES,
    body_renderer: BodyRenderer | None = None,
) -> RenderedPage:
    """Render `session` as linked parts with at most `max_size` bytes of content each."""
    sanitizer = TextSanitizer(redactor, truncate=options.truncate_output)
    chunks = (body_renderer or BodyRenderer()).render_chunks(session, summary, sanitizer, options, max_size)
    has_overview = options.show_overview and options.show_metadata
    overview = build_overview(session, sanitizer, options.first_turn_number) if has_overview else None

    def render_top(groups: list[list[Chunk]]) -> bytes:
        urls = ["", *map(get_url, range(2, len(groups) + 1))]
        contents = [
            ContentsEntry(prompt, url) for url, group in zip(urls, groups, strict=True) for _, prompt in group if prompt
        ]
        return render_header(summary, sanitizer, options, overview, contents, urls[1:]).encode()

    header = render_top([chunks])
    header_size = (len(header) // HEADER_STEP_BYTES + 1) * HEADER_STEP_BYTES
    groups = list(paginate(chunks, lambda chunk: len(chunk.content), max_size, header_size))
    if len(groups) > 1:
        header = render_top(groups)
    return RenderedPage(link_parts(header, 1, map(_join_chunks, groups), get_url), overview)


def link_parts(first_prefix: bytes, first_number: int, bodies: Iterable[bytes], get_url: UrlGetter) -> list[bytes]:
    """Return `bodies` with links between them. The first is part `first_number`, and starts with `first_prefix`."""
    macros, parts = load_macros("session"), list[bytes]()
    for number, body in enumerate(bodies, first_number):
        if parts:
            parts[-1] += macros.render_part_footer(number, get_url(number)).encode()
        prefix = macros.render_part_header(number, get_url(1), get_url(number - 1)).encode() if parts else first_prefix
        parts.append(prefix + body)
    return parts


def render_continuation(
    turns: Session, summary: SessionSummary, redactor: Redactor, options: RenderOptions, max_size: int
) -> list[str]:
    """Return `turns` without a header, in chunks of at most `max_size` bytes."""
    blocks = BlockBuilder(summary, TextSanitizer(redactor), options).iter_blocks(turns)
    return [chunk.content.decode() for chunk in iter_chunks(blocks, options, max_size)]


def _join_chunks(chunks: list[Chunk]) -> bytes:
    return b"".join([chunk.content for chunk in chunks])
