"""The result types of a search."""

from collections.abc import Iterable
from typing import NamedTuple

from ai_history.model.summary import SessionSummary
from ai_history.query.search.snippets import Snippet


class SearchMatch(NamedTuple):
    term: str
    turn_number: int  # the 1-based line in the session's JSONL; 0 in a page without JSONL
    field: str
    snippet: Snippet


class SearchHit(NamedTuple):
    session: SessionSummary
    matches: list[SearchMatch]  # the best passage first
    missing_terms: tuple[str, ...] = ()  # only in a suggestion
    corrections: tuple[tuple[str, str], ...] = ()  # (term, spelling in the session); only in a suggestion

    @property
    def is_page(self) -> bool:
        """Whether only the Markdown page at `session.path` exists, so that the session has no turns to load."""
        return not self.session.show_command


class SearchResults(list[SearchHit]):
    """The sessions that match. If there are none, `suggestions` has those with most terms or a near spelling."""

    def __init__(self, hits: Iterable[SearchHit] = (), suggestions: Iterable[SearchHit] = ()) -> None:
        super().__init__(hits)
        self.suggestions = list(suggestions)
