"""The form of a session id in file names and pages."""

from collections import defaultdict
from collections.abc import Iterable

from ai_history.archive.file_names import hash_session_id
from ai_history.model.lineage import SessionKey
from ai_history.redaction import Redactor


def get_public_id(session_id: str, redactor: Redactor) -> str:
    """Return `session_id`, or its hash if it contains a secret. Redacting it would make distinct ids equal."""
    return session_id if redactor.redact_text(session_id) == session_id else hash_session_id(session_id)


class CaseCollisions:
    """Detects the ids of an agent that differ only in case, whose file names would be equal on some systems."""

    def __init__(self, keys: Iterable[SessionKey]) -> None:
        self._ids: defaultdict[str, dict[str, str | None]] = defaultdict(
            dict
        )  # by agent and folded id; None if several
        for agent, session_id in keys:
            self.add_id(agent, session_id)

    def add_id(self, agent: str, session_id: str) -> bool:
        """Record `session_id`, and return whether it collides with another."""
        ids, folded_id = self._ids[agent], session_id.casefold()
        if collides := ids.setdefault(session_id if folded_id == session_id else folded_id, session_id) != session_id:
            ids[folded_id] = None
        return collides
