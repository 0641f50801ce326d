"""Format sessions and search matches as lines of a listing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from ai_history.cli.columns import COLUMN_GAP, align_columns, get_display_width, truncate_to_width
from ai_history.cli.console import apply_style, sanitize_text
from ai_history.common.paths import get_base_name
from ai_history.common.timestamps import to_local_time
from ai_history.model.summary import SessionSummary
from ai_history.redaction.controls import strip_controls

if TYPE_CHECKING:
    from ai_history.query.search.results import SearchHit, SearchMatch

MAX_PROJECT_WIDTH = 24
MATCH_LABEL_WIDTH = 24
COLUMN_HEADINGS = ("ID", "UPDATED", "AGENT", "PROJECT", "TURNS", "TITLE")
COLUMN_STYLES = ("yellow", "dim", "cyan", "green", "dim")


def format_session_lines(
    sessions: Sequence[SessionSummary], width: int | None, *, with_headings: bool = False, redact_titles: bool = True
) -> list[str]:
    """Return one line per session, after the headings if requested. If `width` limits the lines, ids are short.

    Without `redact_titles`, the titles must be those of a listing, which are already redacted.
    """
    rows: list[Sequence[str]] = [COLUMN_HEADINGS] if with_headings else []
    sanitize_name = cache(sanitize_text)
    for session in sessions:
        cells = (
            sanitize_text(session.id),
            sanitize_name(get_base_name(session.project or "-")),
            sanitize_text(session.title) if redact_titles else strip_controls(session.title),
        )
        session_id, project, title = (" ".join(cell.split()) for cell in cells)
        rows.append(
            (
                session_id[: len(session.short_id)] if width else session_id,
                f"{to_local_time(session.updated_at):%Y-%m-%d %H:%M}",
                session.agent,
                truncate_to_width(project, width and min(MAX_PROJECT_WIDTH, width // 6)),
                f"{session.turn_count}",
                ("↳ " if session.parent_session_id else "") + title,
            )
        )
    lines = []
    for *columns, title in align_columns(rows, right_aligned={4}):
        prefix = COLUMN_GAP.join(columns) + COLUMN_GAP
        if width and get_display_width(prefix) >= width:
            lines.append(truncate_to_width(prefix.rstrip(), width))
        elif with_headings and not lines:
            lines.append(apply_style(truncate_to_width(prefix + title, width), "bold"))
        else:
            styled_prefix = COLUMN_GAP.join(map(apply_style, columns, COLUMN_STYLES)) + COLUMN_GAP
            lines.append(styled_prefix + truncate_to_width(title, width and width - get_display_width(prefix)))
    return lines


def format_hit_lines(hit: "SearchHit", width: int | None) -> list[str]:
    """Return the lines below a hit's row: why it is only a suggestion, its snippets, and the path of a page."""
    notes = [f"  not a match: {describe_suggestion(hit)}"] if hit.missing_terms or hit.corrections else []
    paths = [f"  path: {hit.session.path}"] if hit.is_page else []
    return [*map(sanitize_text, notes), *_format_match_lines(hit.matches, width), *map(sanitize_text, paths)]


def describe_suggestion(hit: "SearchHit") -> str:
    differences = [f'"{spelling}" for "{term}"' for term, spelling in hit.corrections]
    return ", ".join([*differences, *(f'no "{term}"' for term in hit.missing_terms)])


def _format_match_lines(matches: "list[SearchMatch]", width: int | None) -> list[str]:
    """Return one line per match, except that terms that are close together share a line."""
    rows: list[tuple[str, str]] = []
    for match in matches:
        label, (before, matched_text, after) = _format_label(match), match.snippet
        if not any(row_label == label and matched_text in line for row_label, line in rows):
            remaining_width = width and max(0, width - get_display_width(label + before + matched_text))
            rows.append((label, before + matched_text + truncate_to_width(after, remaining_width)))
    matched_texts = sorted({match.snippet.match for match in matches} - {""}, reverse=True)
    pattern = "|".join(map(re.escape, matched_texts)) or "(?!)"
    return [
        apply_style(label, "dim") + re.sub(pattern, lambda match: apply_style(match[0], "match"), line)
        for label, line in rows
    ]


def _format_label(match: "SearchMatch") -> str:
    position = f"turn {match.turn_number} " if match.turn_number else ""
    return f"  {position}{match.field}: ".ljust(MATCH_LABEL_WIDTH)
