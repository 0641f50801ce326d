"""Usage totals and cost estimates as plain values, which load without importing pydantic."""

from operator import attrgetter
from typing import Any, NamedTuple, TypedDict, cast

from ai_history.model import Session

USAGE_ATTRIBUTES = {  # JSON key -> attribute of `Usage`
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
    "reasoning": "reasoning",
    "cost": "cost",
}
COST_DECIMALS = 6
USAGE_GROUPINGS = ("agent", "model", "project", "branch", "session", "tool", "day", "week", "month")


class UsageTotals(TypedDict):
    input: int | None
    output: int | None
    cacheRead: int | None
    cacheWrite: int | None
    reasoning: int | None
    cost: float | None


class CostEstimate(NamedTuple):
    """A cost at list prices, and what it leaves out."""

    cost: float | None = None  # in US dollars; None if nothing could be priced
    unpriced_models: tuple[str, ...] = ()
    sessions_without_usage: int = 0  # sessions with responses whose tokens the agent did not store
    base_rate_tokens: int = 0  # priced without surcharges, since the details of their requests are not stored

    @property
    def is_partial(self) -> bool:
        return bool(self.unpriced_models or self.sessions_without_usage or self.base_rate_tokens)

    def to_json(self) -> dict[str, Any]:
        return {
            "estimatedCost": self.cost,
            "estimateIsPartial": self.is_partial,
            "unpricedModels": list(self.unpriced_models),
        }


def sum_usage(turns: Session) -> UsageTotals | None:
    """Return the total usage of `turns`, or None if no turn has usage. A count that no turn has stays None."""
    usages = list(map(attrgetter(*USAGE_ATTRIBUTES.values()), filter(None, map(attrgetter("usage"), turns))))
    totals = {}
    for key, column in zip(USAGE_ATTRIBUTES, zip(*usages, strict=True), strict=False):
        counts = [count for count in column if count is not None]
        totals[key] = round(sum(filter(None, counts)), COST_DECIMALS) if counts else None
    return cast(UsageTotals, totals) if usages else None
