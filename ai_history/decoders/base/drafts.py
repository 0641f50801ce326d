"""Turns under construction.

Decoders receive the read-only `*Draft` types. Only this package uses the `Mutable*` classes that implement them.
The drafts of a turn's parts have the attributes of their models, which are validated from them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ai_history.model import Event, Role, ToolKind


class AttachmentDraft(NamedTuple):
    name: str | None
    mime_type: str | None
    data: str | None


class UsageDraft(NamedTuple):
    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None
    reasoning: int | None
    cost: float | None

    def to_json(self) -> dict[str, Any]:
        return {
            "input": self.input,
            "output": self.output,
            "cacheRead": self.cache_read,
            "cacheWrite": self.cache_write,
            "reasoning": self.reasoning,
            "cost": self.cost,
        }


class ToolCallDraft(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> ToolKind: ...
    @property
    def summary(self) -> str: ...
    @property
    def input(self) -> Any: ...


class ToolResultDraft(Protocol):
    @property
    def call_id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def output(self) -> str: ...
    @property
    def is_error(self) -> bool: ...
    @property
    def details(self) -> Mapping[str, Any] | None: ...


class TurnDraft(Protocol):
    @property
    def id(self) -> str:
        """The stored id, or "" if one is to be derived from the content."""

    @property
    def role(self) -> Role: ...
    @property
    def timestamp(self) -> str:
        """Normalized, or "" if none is stored."""

    @property
    def timestamp_inferred(self) -> bool: ...
    @property
    def text(self) -> str: ...
    @property
    def reasoning(self) -> str: ...
    @property
    def event(self) -> Event | None: ...
    @property
    def detail(self) -> Any: ...
    @property
    def model(self) -> str | None: ...
    @property
    def provider(self) -> str | None: ...
    @property
    def usage(self) -> UsageDraft | None: ...
    @property
    def tool_calls(self) -> Sequence[ToolCallDraft]: ...
    @property
    def tool_results(self) -> Sequence[ToolResultDraft]: ...
    @property
    def attachments(self) -> Sequence[AttachmentDraft]: ...
    @property
    def is_active(self) -> bool: ...
    @property
    def is_inherited(self) -> bool: ...
    @property
    def is_sealed(self) -> bool:
        """A resumed decoder can read only the turn's `id`, `role`, `event`, `is_active`, and a prompt's `text`."""


class TurnState:
    """The base class of a decoder's own data about the turn `owner`. It is sealed with that turn."""

    __slots__ = ("owner",)
    is_sealed = False

    def __init__(self, owner: TurnDraft) -> None:
        self.owner = owner


class MutableToolCall:
    __slots__ = ("id", "input", "kind", "name", "summary")

    def __init__(self, call_id: str, name: str, kind: ToolKind, summary: str, arguments: Any) -> None:
        self.id = call_id
        self.name = name
        self.kind = kind
        self.summary = summary
        self.input = arguments


class MutableToolResult:
    __slots__ = ("call_id", "details", "is_error", "name", "output")

    def __init__(self, call_id: str, name: str, output: str, is_error: bool, details: Mapping[str, Any] | None) -> None:
        self.call_id = call_id
        self.name = name
        self.output = output
        self.is_error = is_error
        self.details = details


class MutableTurn:
    __slots__ = (
        *("id", "role", "timestamp", "timestamp_inferred", "text", "reasoning", "event", "detail"),
        *("model", "provider", "usage", "tool_calls", "tool_results", "attachments", "is_active", "is_inherited"),
        *("context_files", "modified_files", "cwd", "git_branch", "git_commit", "agent_version"),
        *("metadata", "result_metadata", "other_records"),
    )
    is_sealed = False

    def __init__(
        self, role: Role, timestamp: str, timestamp_inferred: bool, is_active: bool, is_inherited: bool
    ) -> None:
        self.id = ""
        self.role = role
        self.timestamp = timestamp
        self.timestamp_inferred = timestamp_inferred
        self.text = ""
        self.reasoning = ""
        self.event: Event | None = None
        self.detail: Any = None
        self.model: str | None = None
        self.provider: str | None = None
        self.usage: UsageDraft | None = None
        self.tool_calls: list[MutableToolCall] = []
        self.tool_results: list[MutableToolResult] = []
        self.attachments: list[AttachmentDraft] = []
        self.is_active = is_active
        self.is_inherited = is_inherited
        self.context_files: list[str] = []
        self.modified_files: list[str] = []
        self.cwd: str | None = None
        self.git_branch: str | None = None
        self.git_commit: str | None = None
        self.agent_version: str | None = None
        self.metadata: dict[str, Any] | None = None
        self.result_metadata: dict[str, dict[str, Any]] | None = None  # by call id
        self.other_records: list[tuple[object, dict[str, Any]]] | None = None  # (record, its unlisted fields)

    def has_content(self) -> bool:
        return bool(
            self.text
            or self.tool_calls
            or self.event
            or self.reasoning
            or self.tool_results
            or self.usage
            or self.attachments
            or self.context_files
            or self.modified_files
            or self.detail
        )
