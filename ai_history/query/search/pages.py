"""Documents for Markdown pages that have no JSONL, such as those that a teammate committed."""

import html
import os
import re
from collections import defaultdict
from itertools import count, takewhile
from pathlib import Path

from ai_history.archive.file_names import get_part_name
from ai_history.archive.page_metadata import HEADER_BYTES, ArchivedPage, split_comment
from ai_history.common.cache import CacheTable
from ai_history.common.diagnostics import catch_errors
from ai_history.common.fingerprints import get_file_fingerprint
from ai_history.common.timestamps import normalize_timestamp
from ai_history.discovery.exclusions import Exclusions
from ai_history.model.lineage import SessionKey, add_descendants
from ai_history.model.summary import SessionSummary
from ai_history.query.extracts import Extract
from ai_history.query.inventory import SessionInventory
from ai_history.query.search.documents import Document
from ai_history.query.search.fields import SearchField
from ai_history.query.search.index import CONVERSATION_EXTRACT, CONVERSATION_TIERS, decode_fields, encode_fields
from ai_history.query.selection import SessionSelection
from ai_history.redaction.controls import strip_controls

# A block quote marker, or the backslash of an escaped punctuation character.
ESCAPE_PATTERN = r"(?m)^(?:> ?)+|\\(?=[!-/:-@\[-`{-~])"
PATH_PATTERN = r"(?<![\w/])(?:[A-Za-z]:[\\/]|~?/)[^`\n]+"

_CacheRow = tuple[list[str], bytes, bytes]  # file fingerprints, vocabularies, compressed fields


class PageDocument(Document):
    def __init__(self, summary: SessionSummary, row: _CacheRow) -> None:
        _, vocabulary_part, self._text_part = row
        super().__init__([CONVERSATION_EXTRACT], [vocabulary_part])
        self._summary = summary

    def get_summary(self) -> SessionSummary:
        return self._summary

    def _load_fields(self, extract: Extract, tier_index: int) -> list[SearchField]:
        return decode_fields(self._text_part, tier_index)


def list_page_documents(selection: SessionSelection) -> list[Document]:
    """Return a document for each page without JSONL that matches the query of `selection`."""
    inventory = selection.inventory
    table = CacheTable[_CacheRow](inventory.cache_directory / "pages.table")
    pages_by_key = _group_visible_pages(inventory)
    listed_keys = {session.key for session in selection.all_sessions}
    parent_keys = set() if selection.query.include_children else listed_keys | pages_by_key.keys()
    documents: list[Document] = []
    for key, pages in pages_by_key.items():
        with catch_errors(Path(pages[0].path)):
            summary = _summarize_page(pages[0], inventory)
            if (
                key not in listed_keys
                and (key[0], summary.parent_session_id) not in parent_keys
                and (not inventory.scope.agents or (key[0], None) in inventory.scope.agents)
                and (not inventory.scope.project or summary.project == inventory.project)
                and selection.session_filter.matches(summary)
            ):
                documents.append(PageDocument(summary, _index_pages(pages, table)))
    table.delete_rows(table.rows.keys() - {pages[0].path for pages in pages_by_key.values()})
    table.save()
    return documents


def _group_visible_pages(inventory: SessionInventory) -> dict[SessionKey, list[ArchivedPage]]:
    """Return the pages of each session that is neither excluded nor forgotten, nor a descendant of such a session."""
    pages = sorted(inventory.unmatched_pages, key=lambda page: (len(page.path), page.path))
    parents = {page.key: page.metadata.parent for page in pages}
    exclusions = Exclusions(inventory.config, inventory.resolver, {session_id for _, session_id in parents})
    hidden_keys = {*inventory.forgotten_keys, *inventory.excluded_keys}
    for page in pages:
        directories = [page.path, page.project_directory]
        if inventory.config.exclude_projects and not page.project_directory:
            with catch_errors(Path(page.path)), open(page.path, encoding="utf-8", errors="replace") as file:
                # The metadata comment has no project, so any path near the top of the page counts as one.
                directories += map(os.path.expanduser, re.findall(PATH_PATTERN, file.read(HEADER_BYTES)))
        if exclusions.is_excluded((page.metadata.id, page.metadata.parent), directories):
            hidden_keys.add(page.key)
    hidden_keys = add_descendants(hidden_keys, parents)
    pages_by_key = defaultdict(list)
    for page in pages:
        if page.key not in hidden_keys:
            pages_by_key[page.key].append(page)
    return pages_by_key


def _summarize_page(page: ArchivedPage, inventory: SessionInventory) -> SessionSummary:
    metadata = page.metadata
    timestamp = normalize_timestamp(metadata.created) or "1970-01-01T00:00:00.000Z"
    return SessionSummary(
        agent=page.key[0],
        id=metadata.id,
        project=inventory.resolver.resolve_location(page.project_directory).project,
        cwd=None,
        git_branch=None,
        title=inventory.redactor.redact_text(strip_controls(_unescape_markdown(metadata.title))),
        created_at=timestamp,
        updated_at=timestamp,
        models=[],
        providers=[],
        first_prompt="",
        last_prompt="",
        turn_count=metadata.turns,
        prompt_count=metadata.prompts,
        tool_call_count=0,
        usage=None,
        parent_session_id=metadata.parent,
        origin_session_id=None,
        unknown_record_counts={},
        short_id=metadata.id[:8],
        path=page.path,
    )


def _index_pages(pages: list[ArchivedPage], table: CacheTable[_CacheRow]) -> _CacheRow:
    """Index `pages`, the copies of one session's page, with their further parts."""
    names = [page.path.removesuffix(".md") for page in pages]
    part_paths = [
        path
        for name in names
        for path in takewhile(os.path.isfile, (f"{get_part_name(name, number)}.md" for number in count(1)))
    ]
    paths = sorted(path for path in set(part_paths) if not os.path.islink(path))
    fingerprints = [f"{path} {get_file_fingerprint(path)}" for path in paths]
    row = table.rows.get(pages[0].path)
    if not row or row[0] != fingerprints:
        contents = (b"".join(split_comment(Path(path).read_bytes())[::2]) for path in paths)
        fields = [SearchField(0, "page", _unescape_markdown(content.decode(errors="replace"))) for content in contents]
        table.set_row(pages[0].path, row := (fingerprints, *encode_fields(CONVERSATION_TIERS, fields)))
    return row


def _unescape_markdown(text: str) -> str:
    return html.unescape(re.sub(ESCAPE_PATTERN, "", text))
