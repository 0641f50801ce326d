"""Search the selected sessions, and order the hits."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from heapq import heapify, heappop, heappush
from itertools import islice

from ai_history.common.errors import UsageError
from ai_history.model.summary import SessionSummary
from ai_history.query.extracts import Extract
from ai_history.query.search.documents import Document, VocabularyCache, list_session_documents
from ai_history.query.search.matcher import ScoredField, TermMatcher
from ai_history.query.search.phrase import Phrase
from ai_history.query.search.results import SearchHit, SearchMatch, SearchResults
from ai_history.query.selection import SessionSelection

SORT_ORDERS = ("relevance", "recent")
MAX_SUGGESTION_COUNT = 5
MAX_SCORE = 1.0
ALL_SECTIONS = -1  # the section index of a document whose sections are not in the heap yet

SessionPredicate = Callable[[SessionSummary], bool]


class SessionSearch:
    def __init__(
        self,
        selection: SessionSelection,
        extracts: Sequence[Extract],
        snippet_length: int,
        vocabulary_cache: VocabularyCache,
    ) -> None:
        if snippet_length < 1:
            raise UsageError(f"invalid snippet_length {snippet_length}; expected a positive integer")
        self._redactor = selection.inventory.redactor
        self._snippet_length = snippet_length
        self._documents = list_session_documents(selection, extracts, vocabulary_cache)
        """Newest first."""
        if selection.inventory.unmatched_pages:
            from ai_history.query.search.pages import list_page_documents

            self._documents += list_page_documents(selection)
            self._documents.sort(key=lambda document: document.get_summary().updated_at, reverse=True)

    def find_hits(
        self,
        term_lists: Sequence[Sequence[str]],
        limit: int | None = None,
        is_candidate: SessionPredicate | None = None,
        sort: str = "relevance",
    ) -> SearchResults:
        """Return the sessions that contain every term of one of `term_lists`. With no terms, every session is a hit."""
        if sort not in SORT_ORDERS:
            raise UsageError(f"invalid sort {sort!r}; expected {' or '.join(SORT_ORDERS)}")
        indexes = [
            index
            for index, document in enumerate(self._documents)
            if not is_candidate or is_candidate(document.get_summary())
        ]
        phrase_maps = [{term: Phrase(term) for term in terms} for terms in term_lists if terms]
        if not phrase_maps:
            return SearchResults(SearchHit(self._documents[index].get_full_summary(), []) for index in indexes[:limit])
        matchers = [TermMatcher(phrases, self._documents, len(phrases)) for phrases in phrase_maps]
        if hits := list(islice(self._iter_hits(matchers, indexes, by_recency=sort == "recent"), limit)):
            return SearchResults(hits)
        suggestion_count = min(limit or MAX_SUGGESTION_COUNT, MAX_SUGGESTION_COUNT)
        return SearchResults((), islice(self._iter_suggestions(matchers, indexes), suggestion_count))

    def _iter_hits(
        self, matchers: list[TermMatcher], indexes: list[int], *, by_recency: bool = False
    ) -> Iterator[SearchHit]:
        """Yield the hits among the documents at `indexes`, by best-first search.

        A section enters the heap with its tier's weight. Each time that it is popped, that upper bound is refined:
        first from its vocabulary, then to the exact score from its text. An exact score at the top beats all others.
        """
        # (primary sort key, -score, document index, matcher index, section index, whether the vocabulary was scanned)
        heap = [
            (index if by_recency else 0, -MAX_SCORE, index, matcher_index, ALL_SECTIONS, False)
            for matcher_index in range(len(matchers))
            for index in indexes
        ]
        heapify(heap)
        scored_fields: dict[tuple[int, int, int], ScoredField] = {}
        finished_pairs: set[tuple[int, int]] = set()  # (document index, matcher index)
        get_sections = cache(lambda index: self._documents[index].list_sections())
        while heap:
            primary_key, negated_score, index, matcher_index, section_index, is_scanned = heappop(heap)
            if (index, matcher_index) in finished_pairs:
                continue
            document, matcher = self._documents[index], matchers[matcher_index]
            if section_index == ALL_SECTIONS:
                for section_index, section in enumerate(get_sections(index) if matcher.may_match(document) else ()):
                    heappush(heap, (primary_key, -section.weight, index, matcher_index, section_index, False))
            elif not is_scanned:
                if bound := matcher.compute_score_bound(get_sections(index)[section_index]):
                    heappush(heap, (primary_key, -bound, index, matcher_index, section_index, True))
            elif best_field := scored_fields.pop((index, matcher_index, section_index), None):
                finished_pairs.add((index, matcher_index))
                if matches := self._build_matches(document, matcher, best_field):
                    for other_index, other in enumerate(matchers):
                        if (index, other_index) not in finished_pairs and other.may_match(document):
                            finished_pairs.add((index, other_index))
                            matches += self._match_alternative(document, other)
                    yield SearchHit(document.get_full_summary(), matches)
            elif best_field := matcher.find_best_field(get_sections(index)[section_index], -negated_score):
                scored_fields[index, matcher_index, section_index] = best_field
                heappush(heap, (primary_key, -best_field.score, index, matcher_index, section_index, True))

    def _build_matches(self, document: Document, matcher: TermMatcher, best_field: ScoredField) -> list[SearchMatch]:
        redactor = self._redactor.with_secrets(document.get_secrets())
        return matcher.build_matches(document, best_field, redactor, self._snippet_length)

    def _match_alternative(self, document: Document, matcher: TermMatcher) -> list[SearchMatch]:
        best_fields = filter(None, map(matcher.find_best_field, document.list_sections()))
        best_field = max(best_fields, key=lambda field: field.score, default=None)
        return self._build_matches(document, matcher, best_field) if best_field else []

    def _iter_suggestions(self, matchers: list[TermMatcher], indexes: list[int]) -> Iterator[SearchHit]:
        """Yield, for each of `matchers`, the sessions with at least half of its words after spelling correction."""
        from ai_history.query.search.spelling import find_near_spelling

        vocabularies = [section.vocabulary for document in self._documents for section in document.list_sections()]
        suggested_keys = set()
        for strict_matcher in matchers:
            phrases = {word: Phrase(word) for term in strict_matcher.terms for word in term.query.split()}
            quoted_terms = [term.query for term in strict_matcher.terms if len(term.query.split()) > 1]
            corrected_words = set()
            for word, phrase in phrases.items():
                is_misspelled = len(phrase.tokens) == 1 and not any(map(phrase.may_match, vocabularies))
                if is_misspelled and (spelling := find_near_spelling(phrase.tokens[0], vocabularies)):
                    phrases[word] = Phrase(spelling)
                    corrected_words.add(word)
            if not phrases or (len(phrases) == 1 and not corrected_words):
                continue
            min_term_count = (len(phrases) + 1) // 2
            for hit in self._iter_hits([TermMatcher(phrases, self._documents, min_term_count)], indexes):
                # A spelling is taken from the redacted snippet; one that is inside a secret has no matched text.
                matches = [match for match in hit.matches if match.snippet.match]
                spellings = {match.term: match.snippet.match for match in reversed(matches)}
                if (
                    len(spellings) >= min_term_count
                    and (key := (hit.session.agent, hit.session.id)) not in suggested_keys
                ):
                    suggested_keys.add(key)
                    missing_terms = tuple(word for word in phrases if word not in spellings)
                    corrections = tuple(item for item in spellings.items() if item[0] in corrected_words)
                    if not (missing_terms or corrections):  # the words occur, but not as a phrase
                        missing_terms = tuple(quoted_terms)
                    yield SearchHit(hit.session, matches, missing_terms, corrections)
