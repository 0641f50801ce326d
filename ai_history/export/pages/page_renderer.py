"""Render the files of a session's page, with their metadata comments."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ai_history.archive.page_metadata import (
    EDITED,
    MEASUREMENT_KEYS,
    insert_metadata_comment,
    measure_turns,
    update_checksum,
)
from ai_history.common.detail import DETAIL_LEVELS, Detail
from ai_history.export.pages.links import insert_links
from ai_history.export.pages.parts import Page, get_part_url
from ai_history.export.session_ids import get_public_id
from ai_history.model import Session
from ai_history.model.summary import SessionSummary
from ai_history.query.summaries import summarize_session
from ai_history.redaction import Redactor
from ai_history.writers.markdown import render_markdown, render_page
from ai_history.writers.markdown_checkpoint import BodyRenderer
from ai_history.writers.options import RenderOptions, build_page_options
from ai_history.writers.overview import SessionOverview


class PageRenderer(NamedTuple):
    name: str
    session: Session
    summary: SessionSummary
    redactor: Redactor
    is_redacted_export: bool

    def build_options(self, detail: Detail) -> RenderOptions:
        return build_page_options(detail, is_child=self.summary.parent_session_id is not None)

    def read_options(self, fields: Mapping[str, Any] | None, default_detail: Detail) -> RenderOptions:
        """Return the options that a page with the metadata `fields` was rendered with."""
        if not fields:
            return self.build_options(default_detail)
        if fields.get("detail") in DETAIL_LEVELS:
            return self.build_options(fields["detail"])
        return RenderOptions(show_overview=False, fold_tool_runs=False)  # version 0.1.0

    def select_turns(self, turns: Session) -> "PageRenderer":
        return self._replace(session=turns, summary=summarize_session(turns, self.redactor))

    def render_files(self, options: RenderOptions, links: str = "", body_renderer: BodyRenderer | None = None) -> Page:
        get_url = partial(get_part_url, self.name)
        parts, overview = render_page(
            self.session, self.summary, self.redactor, options, get_url, body_renderer=body_renderer
        )
        parts[0] = self.add_comment(insert_links(parts[0], links), self.build_fields(options.detail, overview))
        for index, part in enumerate(parts):  # in place, so that a long page is not copied whole
            parts[index] = update_checksum(self.add_part_comment(part, index + 1) if index else part)
        return dict(enumerate(parts, 1))

    def render_text(self, turns: Session, options: RenderOptions, *, redact: bool = True) -> str:
        """Return `turns` as one document without a metadata comment."""
        redactor = self.redactor if redact else None
        return render_markdown(turns, summarize_session(turns, redactor), redactor, options) if turns else ""

    def build_fields(self, detail: Detail, overview: SessionOverview | None) -> dict[str, Any]:
        """Return the comment's fields. They have no chat text, which an edit of the page would leave behind."""
        summary = self.summary
        fields = self._build_identity() | {"created": summary.created_at, "prompts": summary.prompt_count}
        fields |= {"turns": len(self.session), **dict(zip(MEASUREMENT_KEYS, measure_turns(self.session), strict=True))}
        if overview:
            fields |= {"seconds": int(overview.duration_seconds), "files": len(overview.changed_files)}
        return fields | {"detail": detail, "updated": summary.updated_at, "checksum": EDITED}

    def add_comment(self, content: bytes, fields: dict[str, Any]) -> bytes:
        return insert_metadata_comment(content, fields, redacted=self.is_redacted_export)

    def add_part_comment(self, content: bytes, number: int) -> bytes:
        return self.add_comment(content, self._build_identity() | {"part": number, "checksum": EDITED})

    def _build_identity(self) -> dict[str, Any]:
        summary = self.summary
        parent_id = summary.parent_session_id and get_public_id(summary.parent_session_id, self.redactor)
        return {"agent": summary.agent, "id": get_public_id(summary.id, self.redactor), "parent": parent_id}
