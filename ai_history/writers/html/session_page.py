"""A session as one self-contained HTML page."""

from typing import NamedTuple

from ai_history.common.timestamps import format_duration
from ai_history.model import Session
from ai_history.model.summary import SessionSummary
from ai_history.redaction import Redactor
from ai_history.writers.block import Block
from ai_history.writers.block_builder import BlockBuilder
from ai_history.writers.header import list_header_fields
from ai_history.writers.html.page import Link, render_page
from ai_history.writers.html.rows import OutlineEntry, Row, RowBuilder, SearchEntry
from ai_history.writers.options import RenderOptions
from ai_history.writers.overview import SessionOverview, build_overview
from ai_history.writers.sanitizer import TextSanitizer
from ai_history.writers.transcript import Transcript

HTML_OPTIONS = RenderOptions(embed_images=True)
BYLINE_LABELS = ("Agent", "Project", "Branch", "Time")


class Article(NamedTuple):
    """One session of a page."""

    anchor_prefix: str
    title: str
    byline: list[str]
    totals: list[tuple[str, str]]  # label, value
    fields: list[tuple[str, str]]
    overview: SessionOverview
    outline: list[OutlineEntry]
    rows: list[Row]
    search_entries: list[SearchEntry]
    parent: Link | None
    children: list[Link]


def render_transcript(transcript: Transcript) -> str:
    """Render what `show` selected. Unlike other formats, HTML includes by default everything that it can fold."""
    options, sections = transcript.options, transcript.sections
    prefixes = [f"s{index}-" if index else "" for index in range(len(sections))]
    links = {
        section.summary.id: Link(f"#{prefix}overview", section.summary.title)
        for section, prefix in zip(sections, prefixes, strict=True)
    }
    articles = []
    for (turns, summary, page_options), prefix in zip(transcript.iter_pages(), prefixes, strict=True):
        page_options = HTML_OPTIONS._replace(
            detail=page_options.detail,
            show_responses=page_options.show_responses,
            show_events=page_options.show_responses,
            show_context=page_options.show_context,
            show_timestamps=page_options.show_timestamps,
            show_reasoning=options.include_reasoning,
            truncate_output=not (options.verbose or options.turn),
            expanded_turn_number=page_options.expanded_turn_number,
            first_prompt_number=page_options.first_prompt_number,
            first_turn_number=page_options.first_turn_number,
        )
        article = build_article([] if options.grep_terms else turns, summary, transcript.redactor, page_options, prefix)
        children = [links[child.summary.id] for child in sections if child.summary.parent_session_id == summary.id]
        articles.append(article._replace(parent=links.get(summary.parent_session_id or ""), children=children))
    if options.grep_terms:
        builder = RowBuilder("")
        builder.add_blocks([Block("prompt", "Matches", transcript.format_excerpts())])
        articles = [articles[0]._replace(rows=builder.rows, children=[])]
    return render_session_page(articles)


def render_session_page(articles: list[Article], index_url: str = "") -> str:
    return render_page("session", title=articles[0].title, articles=articles, index_url=index_url)


def build_article(
    turns: Session, summary: SessionSummary, redactor: Redactor | None, options: RenderOptions, anchor_prefix: str = ""
) -> Article:
    sanitizer, builder = TextSanitizer(redactor, truncate=options.truncate_output), RowBuilder(anchor_prefix)
    builder.add_blocks(BlockBuilder(summary, sanitizer, options).iter_blocks(turns))
    overview = build_overview(turns, sanitizer, options.first_turn_number)
    if not options.show_timestamps:
        overview = overview._replace(duration_seconds=0, active_seconds=0)
    fields = dict(list_header_fields(summary, sanitizer, options))
    byline = [fields.pop(label) for label in BYLINE_LABELS if label in fields]
    return Article(
        anchor_prefix=anchor_prefix,
        title=summary.title,
        byline=byline,
        totals=_list_totals(summary, overview),
        fields=list(fields.items()),
        overview=overview,
        outline=builder.outline,
        rows=builder.rows,
        search_entries=builder.search_entries,
        parent=None,
        children=[],
    )


def _list_totals(summary: SessionSummary, overview: SessionOverview) -> list[tuple[str, str]]:
    times = {"duration": overview.duration_seconds}
    if overview.active_seconds < overview.duration_seconds - 1:
        times["active"] = overview.active_seconds
    counts = {
        "prompt": summary.prompt_count,
        "tool call": summary.tool_call_count,
        "changed file": len(overview.changed_files),
        "commit": len(overview.commits),
    }
    return [
        *((label, format_duration(seconds)) for label, seconds in times.items() if seconds >= 1),
        *((noun if count == 1 else f"{noun}s", f"{count:,}") for noun, count in counts.items() if count),
    ]
