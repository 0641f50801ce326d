"""What a site's main process and its workers exchange. Importing this module loads no session writer."""

from typing import NamedTuple

from ai_history.export.site_usage import FamilyUsage
from ai_history.query.source_group import SourceGroup
from ai_history.redaction import Secrets
from ai_history.writers.html.page import Link
from ai_history.writers.html.site_index import IndexEntry


class PageRequest(NamedTuple):
    """What a page depends on besides its session. Link titles are previews from the summary cache."""

    secrets: Secrets
    turn_count: int  # when `secrets` were collected
    usage: FamilyUsage
    parent: Link | None
    children: list[Link]


class PageJob(NamedTuple):
    group: SourceGroup
    requests: dict[str, PageRequest]  # by session id


class WrittenPage(NamedTuple):
    entry: IndexEntry
    search_line: bytes
