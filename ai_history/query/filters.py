"""`SessionQuery`, and the filter on summaries that it resolves to."""

import os
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_history.common.directories import get_working_directory
from ai_history.common.errors import MissingWorkingDirectoryError, UsageError
from ai_history.common.paths import is_absolute_path
from ai_history.decoders.registry import parse_agent_selector

if TYPE_CHECKING:
    from ai_history.model.summary import SessionSummary


class SessionFilter(NamedTuple):
    """The conditions of a query that need a session's summary. `start` and `end` are UTC timestamps."""

    cwds: tuple[str, ...] = ()
    model: str | None = None
    start: str | None = None
    end: str | None = None

    @property
    def is_active(self) -> bool:
        return any(self)

    def matches(self, summary: "SessionSummary") -> bool:
        """Return whether `summary` meets every condition. A session is in a period if any part of it is."""
        directories = f"{summary.cwd or ''}/\n{summary.project or ''}/".casefold() if self.cwds else ""
        return (
            (not self.cwds or any(text.casefold() in directories for text in self.cwds))
            and (not self.model or any(self.model.casefold() in model.casefold() for model in summary.models))
            and (not self.start or summary.updated_at >= self.start)
            and (not self.end or summary.created_at < self.end)
        )


class SessionQuery(NamedTuple):
    """Which sessions to read. Each field takes the values of the command-line option in its comment."""

    agents: Sequence[str] | str = ()  # --agent
    project: str | os.PathLike[str] | None = None  # --project
    cwds: Sequence[str] | str = ()  # --cwd
    model: str | None = None  # --model
    since: str | date | None = None  # --from
    until: str | date | None = None  # --to
    include_children: bool = False  # --include-subagents
    limit: int | None = None  # --limit
    file: str | os.PathLike[str] | None = None  # --file

    def parse_agents(self) -> tuple[tuple[str, str | None], ...]:
        """Return the (agent, tag) pair of each name in `agents`."""
        try:
            return tuple(dict.fromkeys(map(parse_agent_selector, as_sequence(self.agents))))
        except ValueError as error:
            raise UsageError(str(error)) from None

    def resolve_project(self) -> str | None:
        """Return `project` as an absolute path of any system, or as a URI."""
        if self.project is None:
            return None
        path = os.path.expanduser(self.project)
        if is_absolute_path(path) or "://" in path:
            return path
        if not get_working_directory():
            raise MissingWorkingDirectoryError
        return os.path.abspath(path)

    def build_filter(self) -> SessionFilter:
        if self.limit is not None and self.limit < 1:
            raise UsageError(f"invalid limit {self.limit}; expected a positive integer or None")
        try:
            start = None if self.since is None else _parse_period(self.since)[0]
            end = None if self.until is None else _parse_period(self.until)[1]
        except ValueError as error:
            raise UsageError(str(error)) from None
        return SessionFilter(tuple(map(_expand_relative_path, as_sequence(self.cwds))), self.model, start, end)


def as_sequence(values: Any) -> Sequence[Any]:
    """Wrap a single string or path, which would otherwise be iterated by character."""
    return (values,) if isinstance(values, str | os.PathLike) else tuple(values)


def _expand_relative_path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text)) if text.partition("/")[0] in (".", "..", "~") else text


def _parse_period(value: str | date) -> tuple[str, str]:
    from ai_history.common.periods import parse_period

    return parse_period(str(value))
