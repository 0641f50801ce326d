"""The result types of `History.compute_usage`."""

from typing import Any, NamedTuple

from ai_history.model.usage import CostEstimate


class UsageRow(NamedTuple):
    keys: dict[str, str | None]  # grouping -> value; empty in the total
    session_count: int
    child_session_count: int
    prompt_count: int
    tool_call_count: int
    tool_failure_count: int
    token_count: int
    usage: dict[str, Any]
    cost_estimate: CostEstimate

    @property
    def key(self) -> str | tuple[str | None, ...] | None:
        """The value of the only grouping, or a tuple of the values of several."""
        return tuple(self.keys.values()) if len(self.keys) > 1 else next(iter(self.keys.values()), None)

    @property
    def estimated_cost(self) -> float | None:
        return self.cost_estimate.cost

    def to_json(self) -> dict[str, Any]:
        return {
            "sessions": self.session_count,
            "childSessions": self.child_session_count,
            "prompts": self.prompt_count,
            "toolCalls": self.tool_call_count,
            "toolFailures": self.tool_failure_count,
            "tokens": self.token_count,
            "usage": self.usage,
            **self.cost_estimate.to_json(),
            "sessionsWithoutUsage": self.cost_estimate.sessions_without_usage,
            "baseRateTokens": self.cost_estimate.base_rate_tokens,
        }


class UsageReport(NamedTuple):
    rows: list[UsageRow]
    total: UsageRow
    groupings: tuple[str, ...]
