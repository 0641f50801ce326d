"""Match and score one list of terms against documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ai_history.query.search.documents import Document, Section
from ai_history.query.search.fields import SearchField
from ai_history.query.search.index import FIELD_SEPARATOR
from ai_history.query.search.phrase import Phrase, fold_text, normalize_words
from ai_history.query.search.ranking import Term, compute_quality_bound, compute_term_weights, find_best_passage
from ai_history.query.search.results import SearchMatch
from ai_history.query.search.snippets import SnippetSource
from ai_history.redaction import Redactor

MAX_SNIPPET_COUNT = 3
SCORE_DIGITS = 6  # rounding keeps floating-point error from deciding a tie


class ScoredField(NamedTuple):
    score: float
    field: SearchField
    terms: tuple[Term, ...]  # those in `field`, in the query's order


class TermMatcher:
    def __init__(self, phrases: dict[str, Phrase], documents: Sequence[Document], min_term_count: int) -> None:
        """`phrases` is keyed by the typed term. A document matches if it contains `min_term_count` of them."""
        self._min_term_count = min_term_count
        # The weight of a single term is 1 whatever its frequency, so the vocabularies need not be scanned for it.
        frequencies = [
            sum(document.may_contain(phrase) for document in documents) if len(phrases) > 1 else 0
            for phrase in phrases.values()
        ]
        weights = compute_term_weights(frequencies, len(documents))
        self.terms = [Term(*item, weight) for item, weight in zip(phrases.items(), weights, strict=True)]

    def may_match(self, document: Document) -> bool:
        """Return False if the vocabularies of `document` show that it has too few terms."""
        return sum(document.may_contain(term.phrase) for term in self.terms) >= self._min_term_count

    def compute_score_bound(self, section: Section) -> float:
        """Return an upper bound of the score of `section`, from its vocabulary alone."""
        vocabularies = section.vocabulary.split(FIELD_SEPARATOR)
        best_quality = 0.0
        for max_quality, index in self._rank_vocabularies(vocabularies):
            if max_quality <= best_quality:
                break
            quality = sum(
                [term.weight * compute_quality_bound(term.phrase, vocabularies[index]) for term in self.terms]
            )
            best_quality = max(best_quality, quality)
        return round(section.weight * best_quality, SCORE_DIGITS)

    def _rank_vocabularies(self, vocabularies: list[bytes]) -> list[tuple[float, int]]:
        """Return (weight of the terms that it may contain, index) for `vocabularies`, by descending weight."""
        weights: defaultdict[int, float] = defaultdict(float)
        for term in self.terms:
            token = max(term.phrase.tokens, key=len, default=b"")
            for index in [index for index, vocabulary in enumerate(vocabularies) if token in vocabulary]:
                weights[index] += term.weight
        return sorted(((weight, index) for index, weight in weights.items()), key=lambda pair: (-pair[0], pair[1]))

    def find_best_field(self, section: Section, bound: float = 1) -> ScoredField | None:
        """Return the field of `section` with the best passage. `bound` is the section's score bound, if known."""
        fields, vocabularies = section.load_fields(), section.vocabulary.split(FIELD_SEPARATOR)
        if len(vocabularies) != len(fields):
            vocabularies = [normalize_words(fold_text(field.text)) for field in fields]
        best_field, best_score = None, 0.0
        for max_score, index in self._rank_vocabularies(vocabularies):
            if max_score <= best_score or (best_field and best_field.score >= bound):
                break
            field, terms = fields[index], [term for term in self.terms if term.phrase.may_match(vocabularies[index])]
            if passage := find_best_passage(fold_text(field.text), terms, best_score):
                best_score = passage.score
                score = min(bound, round(section.weight * best_score, SCORE_DIGITS))
                best_field = ScoredField(score, field, tuple(term for term in terms if term in passage.spans))
        return best_field

    def build_matches(
        self, document: Document, best_field: ScoredField, redactor: Redactor, snippet_length: int
    ) -> list[SearchMatch]:
        """Return the matches in `best_field` and then in other fields, or none if `document` has too few terms."""
        count_per_term = max(1, MAX_SNIPPET_COUNT // len(self.terms))
        locations = [(best_field.field, best_field.terms)]
        for term in self.terms:
            other_fields = (field for field in _iter_matching_fields(document, term) if field != best_field.field)
            locations += [
                (field, (term,)) for field in islice(other_fields, count_per_term - (term in best_field.terms))
            ]
        if len({term for _, terms in locations for term in terms}) < self._min_term_count:
            return []
        matches = []
        for field, terms in locations:
            source = SnippetSource(field.labelled_text, redactor)
            # The passage is anchored at its rarest term, whose snippet therefore shows most of it.
            pairs = zip(terms, source.build_passage_snippets(terms, snippet_length), strict=True)
            for term, snippet in sorted(pairs, key=lambda pair: -pair[0].weight):
                matches.append(SearchMatch(term.query, field.turn_number, field.name, snippet))
        return matches


def _iter_matching_fields(document: Document, term: Term) -> Iterator[SearchField]:
    for section in document.list_sections():
        if term.phrase.may_match(section.vocabulary):
            yield from (field for field in section.load_fields() if any(term.phrase.iter_spans(fold_text(field.text))))
