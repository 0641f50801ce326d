"""The summary of a session. This module does not import pydantic."""

from typing import Any, NamedTuple

from ai_history.model.usage import CostEstimate, UsageTotals


class SessionSummary(NamedTuple):
    """What listings and page headers show of a session. The title and the prompts are redacted and truncated."""

    agent: str
    id: str
    project: str | None
    cwd: str | None
    git_branch: str | None
    title: str
    created_at: str
    updated_at: str
    models: list[str]
    providers: list[str]
    first_prompt: str
    last_prompt: str
    turn_count: int
    prompt_count: int
    tool_call_count: int
    usage: UsageTotals | None
    parent_session_id: str | None
    origin_session_id: str | None
    unknown_record_counts: dict[str, int]
    # The remaining fields depend on where the session is stored, not on its turns. Queries set them.
    short_id: str = ""  # a prefix of `id` that is unique among the listed sessions
    path: str = ""
    child_count: int = 0
    is_live: bool = False
    is_archived: bool = False
    show_command: str = ""
    resume_command: str | None = None
    cost_estimate: CostEstimate | None = None  # of `usage`; only `History.list_sessions` sets it

    @property
    def estimated_cost(self) -> float | None:
        return self.cost_estimate.cost if self.cost_estimate else None

    def to_json(self) -> dict[str, Any]:
        """Return the object that `sessions --json` prints."""
        return {
            "agent": self.agent,
            "id": self.id,
            "path": self.path,
            "project": self.project,
            "cwd": self.cwd,
            "gitBranch": self.git_branch,
            "title": self.title,
            "createdAt": self.created_at,
            "updatedAt": self.updated_at,
            "models": self.models,
            "providers": self.providers,
            "firstPrompt": self.first_prompt,
            "lastPrompt": self.last_prompt,
            "turns": self.turn_count,
            "prompts": self.prompt_count,
            "toolCalls": self.tool_call_count,
            "usage": self.usage,
            **(self.cost_estimate.to_json() if self.cost_estimate else {}),
            "parentSessionId": self.parent_session_id,
            "originSessionId": self.origin_session_id,
            "children": self.child_count,
            "live": self.is_live,
            "archived": self.is_archived,
            "showCommand": self.show_command,
            "resumeCommand": self.resume_command,
        }
