"""Redact the turns of a redacted export."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import cast

from ai_history.archive.file_names import hash_session_id
from ai_history.model import Session
from ai_history.model.migrations import Record
from ai_history.model.serialization import dump_turn, validate_turns
from ai_history.redaction import Redactor
from ai_history.redaction.controls import redact_json
from ai_history.redaction.payloads import remove_payloads

SESSION_ID_KEYS = ("sessionId", "parentSessionId", "originSessionId")
RECURRING_KEYS = (  # their values are strings that most turns of a session share
    *SESSION_ID_KEYS,
    *("agent", "projectPath", "role", "model", "provider", "title", "cwd", "gitBranch", "gitCommit", "agentVersion"),
)
BILLING_KEY_PATTERN = r"(?i)usage$|^(tokens|service_?tier|speed|inference_?geo)$"
MAX_BILLING_KEY_DEPTH = 3

_get_recurring_values = itemgetter(*RECURRING_KEYS)


def redact_turns(session: Session, redactor: Redactor) -> Session:
    """Redact secrets, and remove what cannot be scanned for them: base64 payloads, unknown records and fields."""
    recurring_fields: dict[tuple[str | None, ...], Record] = {}
    turns = (dump_turn(turn) for turn in session if turn.event != "unknown")
    return validate_turns(_redact_turn(turn, redactor, recurring_fields) for turn in turns)


def _redact_turn(turn: Record, redactor: Redactor, recurring_fields: dict[tuple[str | None, ...], Record]) -> Record:
    """`recurring_fields` caches the redacted fields of `RECURRING_KEYS` by their values."""
    turn["attachments"] = [attachment | {"data": None} for attachment in turn["attachments"]]
    turn["metadata"] = _select_billing_fields(turn["metadata"])
    if (fields := recurring_fields.get(values := _get_recurring_values(turn))) is None:
        initial_count = redactor.counts.total()
        fields = _redact_fields(dict(zip(RECURRING_KEYS, values, strict=True)), redactor)
        if redactor.counts.total() == initial_count:  # every occurrence of a secret is counted
            recurring_fields[values] = fields
    redacted_turn = fields | _redact_fields({key: turn[key] for key in turn if key not in fields}, redactor)
    # Redaction would make distinct sessions share an id.
    hashed_ids = {key: hash_session_id(turn[key]) for key in SESSION_ID_KEYS if redacted_turn[key] != turn[key]}
    # A custom pattern may match digits of the timestamp, which must stay valid.
    return redacted_turn | hashed_ids | {"timestamp": turn["timestamp"], "redacted": True}


def _redact_fields(fields: Record, redactor: Redactor) -> Record:
    return cast(Record, remove_payloads(redact_json(fields, redactor)))


def _select_billing_fields(fields: Record | None, depth: int = 0) -> Record | None:
    """Return the part of a turn's metadata that determines its price. Other fields may identify an account."""
    selected_fields = {}
    for key, value in (fields or {}).items():
        if _is_billing_key(key):
            selected_fields[key] = value
        elif (
            isinstance(value, dict)
            and depth < MAX_BILLING_KEY_DEPTH
            and not key.startswith("_")
            and (nested_fields := _select_billing_fields(value, depth + 1))
        ):
            selected_fields[key] = nested_fields
    return selected_fields or None


@lru_cache(maxsize=1024)
def _is_billing_key(key: str) -> bool:
    return bool(re.search(BILLING_KEY_PATTERN, key))
