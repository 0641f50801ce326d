"""Find the matching passages of one session, for `show --grep`."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from ai_history.model import Session
from ai_history.query.search.fields import iter_conversation_fields, iter_event_fields, iter_output_fields
from ai_history.query.search.phrase import Phrase
from ai_history.query.search.snippets import SnippetSource
from ai_history.redaction import Redactor


def iter_excerpts(
    session: Session, terms: Sequence[str], length: int, redactor: Redactor | None
) -> Iterator[dict[str, Any]]:
    """Yield the first match of each of `terms` in each field, as the JSON object that `show` prints."""
    phrases = list(map(Phrase, terms))
    fields = (*iter_conversation_fields(session), *iter_output_fields(session), *iter_event_fields(session))
    for field in sorted(fields, key=attrgetter("turn_number")):
        turn = session[field.turn_number - 1]
        source = SnippetSource(field.labelled_text, redactor)
        for phrase in phrases:
            if snippet := source.build_first_snippet(phrase, length):
                yield {
                    "turn": field.turn_number,
                    "field": field.name,
                    "sessionId": turn.session_id,
                    "role": turn.role,
                    "active": turn.active,
                    "timestamp": turn.timestamp,
                    "query": phrase.query,
                    "snippet": str(snippet),
                }
