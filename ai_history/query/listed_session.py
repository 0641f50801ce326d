"""A session in a listing. It is small, since a listing has one for every session, and unpacks its summary on demand."""

from collections.abc import Callable

from ai_history.model.lineage import SessionKey
from ai_history.model.summary import SessionSummary
from ai_history.query.source_group import SourceGroup
from ai_history.query.summaries import PackedSummary
from ai_history.redaction import Secrets

_NO_SECRETS: Secrets = {}


class ListedSession:
    """`id`, `parent_id`, `updated_at` and `turn_count` equal the fields of `summary`, and are faster to read."""

    __slots__ = ("_load_summary", "group", "id", "index", "parent_id", "secrets", "turn_count", "updated_at")

    def __init__(
        self,
        group: SourceGroup,
        index: int,
        packed: PackedSummary,
        load_summary: "Callable[[ListedSession], SessionSummary]",
    ) -> None:
        session_id, self.parent_id, self.updated_at, self.turn_count, secrets, _ = packed
        self.id = group.id if session_id == group.id else session_id  # one string instead of two
        self.group = group
        self.index = index
        """Among the sessions of `group`."""
        self.secrets = secrets or _NO_SECRETS
        """Of the session's whole family."""
        self._load_summary = load_summary

    @property
    def summary(self) -> SessionSummary:
        return self._load_summary(self)

    @property
    def key(self) -> SessionKey:
        return self.group.agent, self.id

    @property
    def extract_key(self) -> str:
        return f"{self.group.agent} {self.group.id} {self.index}"
