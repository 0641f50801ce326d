"""The JSONL schema as pydantic models. Importing pydantic is slow, so import this module only to build turns."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from ai_history.common.timestamps import parse_timestamp
from ai_history.model.literals import Event, Role, ToolKind


def _validate_timestamp(timestamp: str) -> str:
    if not timestamp or parse_timestamp(timestamp)[0] != timestamp:
        raise ValueError(f"invalid timestamp {timestamp!r}; expected UTC in the form 2026-07-10T10:00:00.000Z")
    return timestamp


class SchemaModel(BaseModel):
    """Attributes are snake_case and JSON keys are camelCase. Unknown keys are kept in `model_extra`."""

    model_config = ConfigDict(strict=True, extra="allow", alias_generator=to_camel, populate_by_name=True)


class ToolCall(SchemaModel):
    """One tool invocation in a model response."""

    id: str
    name: str = Field(description="The tool name as the agent stores it.")
    kind: ToolKind
    summary: str = Field(description="The command, path or query.")
    input: Any


class ToolResult(SchemaModel):
    """The result of the tool call whose id is `callId`."""

    call_id: str
    name: str
    output: str = Field(description="The complete output, including the content of external output files.")
    is_error: bool
    details: dict[str, Any] | None = Field(description="Other stored values, such as `diff`, `exitCode` and `pruned`.")


class Attachment(SchemaModel):
    """An image or file attached to a prompt or returned by a tool."""

    name: str | None
    mime_type: str | None
    data: str | None = Field(description="Base64 content, if the store contains it.")


class Usage(SchemaModel):
    """The token counts and cost of one model response. Null means unknown."""

    input: int | None = Field(description="Excludes cached tokens.")
    output: int | None = Field(description="Includes reasoning tokens.")
    cache_read: int | None
    cache_write: int | None
    reasoning: int | None
    # `int` prevents an archived 0 from being rewritten as 0.0.
    cost: float | SkipJsonSchema[int] | None = Field(description="In US dollars, if the agent stores it.")


class Turn(SchemaModel):
    """One prompt, one model response with its tool calls and their results, or one event."""

    agent: str
    session_id: str
    project_path: str | None
    timestamp: Annotated[str, AfterValidator(_validate_timestamp)] = Field(
        description="UTC, as in 2026-07-10T10:00:00.000Z."
    )
    role: Role
    text: str = Field(description="Only the text that the user typed, or the assistant's prose.")
    context_files: list[str] = Field(description="Attached to the prompt; relative to the project when inside it.")
    tool_calls: list[ToolCall]
    tool_results: list[ToolResult]
    files_touched: list[str] = Field(description="Modified by this turn; relative to the project when inside it.")
    model: str | None
    provider: str | None
    usage: Usage | None = Field(description="Counted once per response.")
    inherited_usage: Usage | None = Field(description="The usage of an inherited turn, which its origin also has.")
    reasoning: str
    attachments: list[Attachment]
    event: Event | None = Field(description="The type of a system turn.")
    detail: Any = Field(description="The content of a system turn, or the context that was injected into a prompt.")
    id: str = Field(description="Unique in the session and stable across exports. Copies share a stored id.")
    active: bool = Field(description="False on a rewound or abandoned branch.")
    inherited: bool = Field(description="True if the turn repeats a turn of another session; `usage` is then null.")
    timestamp_inferred: bool
    parent_session_id: str | None
    origin_session_id: str | None = Field(description="The session that this one forks or mirrors.")
    title: str | None
    cwd: str | None
    git_branch: str | None
    git_commit: str | None = Field(description="The commit that was checked out, if the agent stores it.")
    agent_version: str | None = Field(description="The version of the agent that wrote the turn.")
    metadata: dict[str, Any] | None = Field(description="The stored fields that have no other key, by stored name.")
    schema_version: int
    decoder_version: int
    redacted: bool = Field(
        default=False, exclude_if=lambda redacted: not redacted, description="Present only in a redacted export."
    )
