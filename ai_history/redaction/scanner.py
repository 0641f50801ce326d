"""Secret scanner: one pass finds the rules' literal triggers, and `re` runs only at those offsets."""

from itertools import islice
from operator import itemgetter

from ai_history.redaction import assignments, calls, commands, private_keys, prose, sql, tables, tokens, urls
from ai_history.redaction.rule import Finder, Rule, Span, compile_regex, find_match_end
from ai_history.redaction.triggers import Hit, TriggerSearch

RULES = tuple(
    rule
    for module in (private_keys, tokens, urls, commands, calls, assignments, prose, tables, sql)
    for rule in module.RULES
)
_TRIGGERS = [(rule, trigger) for rule in RULES for trigger in rule.triggers]

# A token bucket bounds the work per character, in the units of `Rule.cost`. A run of triggers that empties it is
# redacted as a whole instead of being scanned.
UNSCANNED = "unscanned"
_BUDGET_CAPACITY = 30_000
_BUDGET_PER_CHARACTER = 0.2
_MAX_DENSE_GAP = 256  # a longer distance between two triggers ends the run
_SCANNED_TAIL_HITS = 6  # the last triggers of a run are scanned, because their values may extend beyond it


def build_finder() -> Finder:
    """Return a function that finds the secrets in a text. It is not thread-safe."""
    trigger_search = TriggerSearch([(trigger, rule.ignore_case) for rule, trigger in _TRIGGERS])
    hits = trigger_search.hits

    def find_spans(text: str) -> list[Span] | None:
        try:
            trigger_search.search(text)
            return _apply_rules(text, hits) if hits else None
        finally:
            hits.clear()

    return find_spans


def _apply_rules(text: str, hits: list[Hit]) -> list[Span]:
    hits.sort(key=itemgetter(1, 0))  # the result must not depend on the search backend
    spans: list[Span] = []
    consumed: dict[Rule, tuple[int, int]] = {}
    budget: float = _BUDGET_CAPACITY
    previous_end = run_start = run_end = 0
    remaining_hits = enumerate(hits)
    for hit_index, (trigger_index, end) in remaining_hits:
        rule, trigger = _TRIGGERS[trigger_index]
        start = end - len(trigger)
        budget += (end - previous_end) * _BUDGET_PER_CHARACTER
        previous_end = end
        if budget >= _BUDGET_CAPACITY:
            budget, run_start = _BUDGET_CAPACITY, start
        elif budget < 0 and end > run_end:
            last_index = _find_last_dense_hit(hits, hit_index)
            run_end = find_match_end(r"\S*", text, hits[last_index][1], _MAX_DENSE_GAP)
            spans.append((run_start, run_end, UNSCANNED))
            skip_count = max(0, last_index - hit_index - _SCANNED_TAIL_HITS)
            next(islice(remaining_hits, skip_count, skip_count), None)
            budget, previous_end = 0, hits[last_index][1]
        if rule in consumed and consumed[rule][0] < end <= consumed[rule][1]:
            continue
        budget -= 1
        if match := compile_regex(rule.pattern).match(text, start):
            budget -= rule.cost
            if match.lastgroup == "consumed":
                consumed[rule] = match.span()
            for span in rule.handler(match):
                spans.append(span)
                consumed[rule] = span[:2]
    return spans


def _find_last_dense_hit(hits: list[Hit], index: int) -> int:
    """Return the index of the last hit in the run that contains `hits[index]`."""
    last_index = len(hits) - 1
    while index < last_index and hits[index + 1][1] - hits[index][1] <= _MAX_DENSE_GAP:
        index += 1
    return index
