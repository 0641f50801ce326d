"""Render the top of a Markdown page: the title, the overview, the contents and the session's fields."""

from collections.abc import Sequence
from typing import NamedTuple

from ai_history.common.text import truncate_line
from ai_history.model.summary import SessionSummary
from ai_history.writers.block import MAX_LINE_LENGTH, Block
from ai_history.writers.header import CODE_LABELS, list_header_fields
from ai_history.writers.links import escape_inline_text, format_code_span, limit_list_size
from ai_history.writers.markdown_body import format_anchor, format_prompt_heading
from ai_history.writers.options import RenderOptions
from ai_history.writers.overview import SessionOverview
from ai_history.writers.sanitizer import TextSanitizer
from ai_history.writers.templates import load_macros

MAX_FIELD_LENGTH = 2000
MAX_UNFOLDED_PROMPTS = 40
MAX_UNFOLDED_ITEMS = 10


class ContentsEntry(NamedTuple):
    prompt: Block
    url: str  # of the file that contains the prompt; empty for the file with the header


class _Section(NamedTuple):
    label: str
    lines: list[str]
    is_folded: bool


def render_header(
    summary: SessionSummary,
    sanitizer: TextSanitizer,
    options: RenderOptions,
    overview: SessionOverview | None,
    contents: Sequence[ContentsEntry],
    part_urls: Sequence[str] = (),
) -> str:
    """`part_urls` are those of the second and later parts."""
    fields = {
        label: (format_code_span if label in CODE_LABELS else escape_inline_text)(value[:MAX_FIELD_LENGTH])
        for label, value in (list_header_fields(summary, sanitizer, options) if options.show_metadata else [])
    }
    headline = _format_headline(overview, options, fields.get("Branch", "")) if overview else ""
    sections = _build_sections(overview, options, contents) if overview else []
    if part_urls:
        fields["Continued in"] = ", ".join(f"[part {number}]({url})" for number, url in enumerate(part_urls, 2))
    title = escape_inline_text(summary.title) if options.show_title else ""
    return str(load_macros("session").render_header(title, headline, sections, list(fields.items())))


def _format_headline(overview: SessionOverview, options: RenderOptions, branch: str) -> str:
    duration = overview.format_duration() if options.show_timestamps else ""
    items = [
        duration and f"**Duration:** {duration}",
        f"**Files changed:** {len(overview.changed_files):,}",
        f"**Commits:** {len(overview.commits):,}",
        branch and f"**Branch:** {branch}",
    ]
    return " · ".join(filter(None, items))


def _build_sections(
    overview: SessionOverview, options: RenderOptions, contents: Sequence[ContentsEntry]
) -> list[_Section]:
    prompts = [
        f"{prompt.prompt_number}. [{format_prompt_heading(prompt)}]({url}#{format_anchor(prompt, options)})"
        for prompt, url in contents
    ]
    files = [f"- {format_code_span(path)}" for path in overview.changed_files]
    commits = [
        f"- {commit_hash and f'`{commit_hash}` '}“{escape_inline_text(truncate_line(subject, MAX_LINE_LENGTH))}”"
        for commit_hash, subject, _ in overview.commits
    ]
    return [
        _Section(
            label if len(lines) <= limit else f"{label} ({len(lines):,})", limit_list_size(lines), len(lines) > limit
        )
        for label, lines, limit in (
            ("Prompts", prompts if len(prompts) > 1 else [], MAX_UNFOLDED_PROMPTS),
            ("Files changed", files, MAX_UNFOLDED_ITEMS),
            ("Commits", commits, MAX_UNFOLDED_ITEMS),
        )
        if lines
    ]
