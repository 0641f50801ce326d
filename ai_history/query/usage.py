"""Sum sessions, prompts, tool calls, tokens and cost by group, with every turn counted once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from ai_history.common.errors import UsageError
from ai_history.common.timestamps import to_local_time
from ai_history.model.lineage import find_root
from ai_history.model.usage import COST_DECIMALS, USAGE_ATTRIBUTES, USAGE_GROUPINGS, CostEstimate
from ai_history.query.filters import SessionFilter, as_sequence
from ai_history.query.pricing.estimates import estimate_bucket, finalize_estimate, lacks_usage
from ai_history.query.pricing.price_list import PriceList
from ai_history.query.selection import SessionSelection
from ai_history.query.summary_cache import ListedSession
from ai_history.query.usage_buckets import Amounts, UsageBucket, sum_amounts
from ai_history.query.usage_deduplication import iter_unique_buckets
from ai_history.query.usage_report import UsageReport, UsageRow

PERIOD_GROUPINGS = ("day", "week", "month")

KeyFunction = Callable[[ListedSession, UsageBucket], str | None]


class _Accumulator:
    def __init__(self) -> None:
        self._is_child_by_session: dict[str, bool] = {}
        self._sessions_without_usage: set[str] = set()
        self._amounts: list[tuple[Any, ...]] = []
        self._estimates: list[CostEstimate] = []

    def add_amounts(self, session: ListedSession, amounts: tuple[Any, ...]) -> None:
        self._is_child_by_session[session.extract_key] = session.parent_id is not None
        self._amounts.append(amounts)

    def add_bucket(self, session: ListedSession, bucket: UsageBucket, estimate: CostEstimate) -> None:
        self.add_amounts(session, bucket.amounts)
        self._estimates.append(estimate)
        if estimate.cost is None and lacks_usage([bucket], session.summary.usage):
            self._sessions_without_usage.add(session.extract_key)

    def build_row(self, keys: dict[str, str | None]) -> UsageRow:
        amounts, child_count = sum_amounts(self._amounts), sum(self._is_child_by_session.values())
        return UsageRow(
            keys,
            len(self._is_child_by_session) - child_count,
            child_count,
            amounts.prompt_count,
            amounts.tool_call_count,
            amounts.tool_failure_count,
            amounts.token_count,
            {key: getattr(amounts, attribute) for key, attribute in USAGE_ATTRIBUTES.items()}
            | {"cost": round(amounts.cost, COST_DECIMALS) or None},
            finalize_estimate(self._estimates, len(self._sessions_without_usage)),
        )


def compute_usage(selection: SessionSelection, group_by: str | Sequence[str]) -> UsageReport:
    """Return the totals of the matching turns. Tokens belong to no tool, so rows by tool have only calls."""
    groupings = _parse_groupings(group_by)
    turn_groupings = [grouping for grouping in groupings if grouping != "tool"]
    key_functions = _build_key_functions(selection, turn_groupings)
    splits_by_day = any(grouping in PERIOD_GROUPINGS for grouping in groupings)
    price_list = PriceList(selection.inventory.config.prices)
    accumulators: defaultdict[tuple[str | None, ...], _Accumulator] = defaultdict(_Accumulator)
    total = _Accumulator()
    for session, buckets in iter_unique_buckets(selection):
        for bucket in _filter_buckets(buckets, selection.session_filter, splits_by_day=splits_by_day):
            key, estimate = [get_key(session, bucket) for get_key in key_functions], estimate_bucket(bucket, price_list)
            total.add_bucket(session, bucket, estimate)
            if "tool" not in groupings:
                accumulators[tuple(key)].add_bucket(session, bucket, estimate)
                continue
            index = groupings.index("tool")
            for name, (call_count, failure_count) in bucket.tool_counts.items():
                amounts = Amounts(tool_call_count=call_count, tool_failure_count=failure_count)
                accumulators[*key[:index], name, *key[index:]].add_amounts(session, amounts)
    rows = [accumulator.build_row(dict(zip(groupings, key, strict=True))) for key, accumulator in accumulators.items()]
    return UsageReport(_sort_rows(rows, groupings), total.build_row({}), groupings)


def _parse_groupings(group_by: str | Sequence[str]) -> tuple[str, ...]:
    groupings = tuple(dict.fromkeys(as_sequence(group_by)))
    if not groupings or not set(groupings).issubset(USAGE_GROUPINGS):
        raise UsageError(f"invalid group_by {group_by!r}; expected one or more of {', '.join(USAGE_GROUPINGS)}")
    return groupings


def _filter_buckets(
    buckets: list[UsageBucket], session_filter: SessionFilter, *, splits_by_day: bool
) -> Iterator[UsageBucket]:
    """Yield the turns that match the filter's model and period. With `splits_by_day`, no bucket spans local days."""
    start, end, model = session_filter.start or "", session_filter.end, (session_filter.model or "").casefold()
    for bucket in buckets:
        first, last = bucket.timestamps
        if last < start or (end and first >= end) or (model and model not in (bucket.product[0] or "").casefold()):
            continue
        if first < start or (end and last >= end) or (splits_by_day and _get_day(first) != _get_day(last)):
            yield from _filter_buckets(bucket.split_turns(), session_filter, splits_by_day=False)
        else:
            yield bucket


def _get_day(timestamp: str) -> date:
    return to_local_time(timestamp).date()


def _get_monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _build_key_functions(selection: SessionSelection, groupings: list[str]) -> list[KeyFunction]:
    sessions = selection.all_sessions if "session" in groupings else []
    parents = {session.key: session.parent_id for session in sessions}
    key_functions: dict[str, KeyFunction] = {
        "agent": lambda session, bucket: session.group.agent,
        "model": lambda session, bucket: bucket.product[0],
        "project": lambda session, bucket: session.group.location.project,
        "branch": lambda session, bucket: bucket.branch,
        "session": lambda session, bucket: find_root(session.key, parents)[1],
        "day": lambda session, bucket: _get_day(bucket.timestamps[0]).isoformat(),
        "week": lambda session, bucket: _get_monday(_get_day(bucket.timestamps[0])).isoformat(),
        "month": lambda session, bucket: _get_day(bucket.timestamps[0]).isoformat()[:7],
    }
    return [key_functions[grouping] for grouping in groupings]


def _sort_rows(rows: list[UsageRow], groupings: tuple[str, ...]) -> list[UsageRow]:
    """Nest `rows` in the order of `groupings`: periods chronologically, and other groups largest first."""
    sizes: defaultdict[tuple[str | None, ...], list[int]] = defaultdict(lambda: [0, 0, 0])
    for row in rows:
        for length in range(1, len(groupings) + 1):
            size = sizes[tuple(row.keys.values())[:length]]
            for index, count in enumerate((row.token_count, row.prompt_count, row.tool_call_count)):
                size[index] -= count

    def get_sort_key(row: UsageRow) -> list[tuple[list[int], str]]:
        values = tuple(row.keys.values())
        return [
            ([] if grouping in PERIOD_GROUPINGS else sizes[values[:length]], value or "")
            for length, (grouping, value) in enumerate(row.keys.items(), 1)
        ]

    return sorted(rows, key=get_sort_key)
