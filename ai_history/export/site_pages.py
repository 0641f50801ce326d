"""Render and write the session pages of a site. This runs in worker processes."""

import re

from ai_history.common.diagnostics import Diagnostic, catch_errors, collect_diagnostics
from ai_history.export.site_directory import INDEX_NAME, SiteDirectory, format_search_line, get_page_name
from ai_history.export.site_jobs import PageJob, PageRequest, WrittenPage
from ai_history.model import Session
from ai_history.query.loader import load_sessions
from ai_history.query.session_secrets import collect_secrets, get_working_directories
from ai_history.query.summaries import summarize_session
from ai_history.redaction import Redactor, merge_secrets
from ai_history.writers.html.page import Link
from ai_history.writers.html.session_page import HTML_OPTIONS, build_article, render_session_page
from ai_history.writers.html.site_index import IndexEntry
from ai_history.writers.sanitizer import TextSanitizer

# A path or an e-mail address that an ellipsis cuts can no longer be recognized.
_TRUNCATED_WORD = re.compile(r"[\w.+@/\\-]+…$", re.ASCII)


def write_pages(site: SiteDirectory, redactor: Redactor, job: PageJob) -> tuple[list[WrittenPage], list[Diagnostic]]:
    pages = []
    with collect_diagnostics() as diagnostics, catch_errors(job.group.path):
        for turns in load_sessions(job.group, attributes_only=True):
            if request := job.requests.get(turns[0].session_id):
                with catch_errors(job.group.path):
                    pages.append(_write_page(site, redactor, turns, request))
    return pages, diagnostics


def _write_page(site: SiteDirectory, redactor: Redactor, turns: Session, request: PageRequest) -> WrittenPage:
    # A live session may have gained a secret since it was summarized: in a new turn, or in the last turn's results.
    recent_turns = turns[min(request.turn_count, len(turns)) - 1 :]
    secrets = merge_secrets([request.secrets, collect_secrets(recent_turns, redactor.without_privacy())])
    redactor = redactor.with_secrets(secrets, get_working_directories(turns))
    summary = summarize_session(turns, redactor)

    def redact_link(link: Link) -> Link:
        return link._replace(title=_TRUNCATED_WORD.sub("…", redactor.redact_preview(link.title)))

    article = build_article(turns, summary, redactor, HTML_OPTIONS)._replace(
        parent=request.parent and redact_link(request.parent), children=list(map(redact_link, request.children))
    )
    sanitize_name = TextSanitizer(redactor).sanitize_name
    entry = IndexEntry(
        agent=summary.agent,
        id=summary.id,
        parent_session_id=summary.parent_session_id,
        title=summary.title,
        project=summary.project and sanitize_name(summary.project),
        cwd=summary.cwd and sanitize_name(summary.cwd),
        git_branch=summary.git_branch and sanitize_name(summary.git_branch),
        models=list(map(sanitize_name, summary.models)),
        created_at=summary.created_at,
        updated_at=summary.updated_at,
        duration=article.overview.format_duration(),
        prompt_count=summary.prompt_count,
        changed_file_count=len(article.overview.changed_files),
        weeks=request.usage.weeks,
        unpriced_models=list(map(sanitize_name, request.usage.unpriced_models)),
    )
    site.write_page(entry, render_session_page([article], index_url=f"../{INDEX_NAME}"), sanitize_name)
    return WrittenPage(entry, format_search_line(get_page_name(entry.key), article.search_entries))
