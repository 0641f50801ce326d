"""Score a text by its best passage: the terms' weights, reduced for partial words, distance and code blocks."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ai_history.query.search.phrase import Phrase

WHOLE_WORD, WORD_PREFIX, WORD_PART = 1.0, 0.8, 0.4
CODE_BLOCK_FACTOR = 0.6
LONG_TEXT_FACTOR = 0.9  # pasted logs and templates contain many words by chance
LONG_TEXT_LENGTH = 2000
ADJACENT_GAP = 8  # characters between two terms that do not lower the score
HALF_DECAY_GAP = 80
MIN_PROXIMITY = 0.4
MAX_SUFFIX_LENGTH = 3  # of an inflection such as "s", "ed" or "ing"
MAX_OCCURRENCE_COUNT = 500  # per term and text


class Term(NamedTuple):
    query: str  # as the user typed it
    phrase: Phrase  # differs from `query` after a spelling correction
    weight: float  # the weights of a query's terms sum to 1


class Occurrence(NamedTuple):
    start: int
    end: int
    quality: float


class Passage(NamedTuple):
    score: float
    spans: dict[Term, tuple[int, int]]  # in the folded text


def compute_term_weights(session_frequencies: Sequence[int], session_count: int) -> list[float]:
    """Return the normalized inverse document frequency of each term."""
    weights = [1 + math.log((session_count + 1) / (frequency + 1)) for frequency in session_frequencies]
    return [weight / sum(weights) for weight in weights]


def compute_quality_bound(phrase: Phrase, vocabulary: bytes) -> float:
    """Return the best quality that `phrase` can have in a text with `vocabulary`, or 0 if it cannot occur."""
    if not phrase.may_match(vocabulary):
        return 0
    if all(b" %b " % token in vocabulary for token in phrase.tokens):
        return WHOLE_WORD
    return WORD_PREFIX if b" " + phrase.tokens[0] in vocabulary else WORD_PART


def find_best_passage(folded_text: str, terms: Sequence[Term], min_score: float = 0) -> Passage | None:
    """Return the best passage of `folded_text` around its rarest term, if it scores more than `min_score`."""
    occurrences = {term: values for term in terms if (values := _find_occurrences(term.phrase, folded_text))}
    text_factor = LONG_TEXT_FACTOR if len(folded_text) > LONG_TEXT_LENGTH else 1
    max_score = text_factor * sum(term.weight for term in occurrences)
    if max_score <= min_score:
        return None
    anchor_term = max(occurrences, key=lambda term: term.weight)
    passage, fence_count, previous_start = None, 0, 0
    for anchor in occurrences.pop(anchor_term):
        fence_count += folded_text.count("```", previous_start, anchor.start)
        previous_start = anchor.start
        score, spans = anchor_term.weight * anchor.quality, {anchor_term: anchor[:2]}
        for term, candidates in occurrences.items():
            index = bisect_left(candidates, anchor)
            quality, spans[term] = max(
                (other.quality * _compute_proximity(anchor, other), other[:2])
                for other in candidates[max(0, index - 2) : index + 2]
            )
            score += term.weight * quality
        score *= text_factor * (CODE_BLOCK_FACTOR if fence_count % 2 else 1)
        if score > min_score:
            passage, min_score = Passage(score, spans), score
            if score >= max_score:
                break
    return passage


def _find_occurrences(phrase: Phrase, text: str) -> list[Occurrence]:
    spans = islice(phrase.iter_spans(text), MAX_OCCURRENCE_COUNT)
    return [Occurrence(start, end, _compute_quality(text, start, end)) for start, end in spans]


def _compute_quality(text: str, start: int, end: int) -> float:
    """Return whether the span is a whole word, an inflected word or part of an identifier, as a factor."""
    # Underscores join an identifier only if it continues beyond them; otherwise they are emphasis.
    if text[start].isalnum() and text[max(0, start - 3) : start].rstrip("_")[-1:].isalnum():
        return WORD_PART
    suffix = text[end : end + MAX_SUFFIX_LENGTH + 1]
    if not (text[end - 1].isalnum() and suffix.lstrip("_")[:1].isalnum()):
        return WHOLE_WORD
    is_long_suffix = len(suffix) > MAX_SUFFIX_LENGTH and suffix.isalnum()
    return WORD_PART if is_long_suffix or "_" in suffix else WORD_PREFIX


def _compute_proximity(first: Occurrence, second: Occurrence) -> float:
    gap = max(0, first.start - second.end - ADJACENT_GAP, second.start - first.end - ADJACENT_GAP)
    return MIN_PROXIMITY + (1 - MIN_PROXIMITY) / (1 + gap / HALF_DECAY_GAP)
