"""Estimate the cost of usage at list prices."""

from collections.abc import Iterable
from math import fsum

from ai_history.model import Session
from ai_history.model.summary import SessionSummary
from ai_history.model.usage import COST_DECIMALS, CostEstimate, UsageTotals, sum_usage
from ai_history.query.pricing.price_list import PriceList
from ai_history.query.selection import SessionList, SessionSelection
from ai_history.query.usage_buckets import Amounts, UsageBucket, build_buckets
from ai_history.query.usage_deduplication import read_buckets


def estimate_turns(turns: Session, price_list: PriceList) -> CostEstimate:
    """Return the cost of those of `turns` that are not inherited."""
    return _estimate_session(build_buckets(turns), sum_usage(turns), price_list)


def list_estimated_summaries(selection: SessionSelection) -> SessionList:
    """Return the summaries of `selection`, which must include USAGE_EXTRACT, each with its `cost_estimate`."""
    price_list, summaries = PriceList(selection.inventory.config.prices), selection.list_summaries()
    estimated_summaries: list[SessionSummary] = []
    for summary, session in zip(summaries, selection.list_results(), strict=False):
        estimate = _estimate_session(read_buckets(selection.summary_cache, session), summary.usage, price_list)
        estimated_summaries.append(summary._replace(cost_estimate=estimate))
    return SessionList(estimated_summaries, summaries.total_count)


def estimate_bucket(bucket: UsageBucket, price_list: PriceList) -> CostEstimate:
    amounts = Amounts._make(bucket.amounts)
    if not (amounts.token_count or amounts.web_search_count or amounts.cost):
        return CostEstimate()
    table = price_list.get_table(bucket.product)
    prices, *other_prices = table.find_prices(bucket.timestamps, bucket.context_sizes)
    if other_prices:
        return sum_estimates([estimate_bucket(turn, price_list) for turn in bucket.split_turns()])
    if not (amounts.token_count or amounts.web_search_count):
        return CostEstimate(None, (f"{table.name} (no token counts)",))
    if prices is None:
        return CostEstimate(None, (table.name,))
    return CostEstimate(
        amounts.input * prices.input
        + amounts.output * prices.output
        + amounts.cache_read * prices.cache_read
        + (amounts.cache_write - amounts.hour_cache_write_count) * prices.cache_write
        + amounts.hour_cache_write_count * prices.cache_write_1h
        + amounts.web_search_count * (prices.web_search or 0)
        + amounts.request_count * prices.request,
        (f"{table.name} (web search)",) if amounts.web_search_count and prices.web_search is None else (),
        0,
        0 if bucket.has_request_details else amounts.token_count,
    )


def sum_estimates(estimates: list[CostEstimate]) -> CostEstimate:
    costs = [estimate.cost for estimate in estimates if estimate.cost is not None]
    return CostEstimate(
        fsum(costs) if costs else None,
        tuple(sorted({name for estimate in estimates for name in estimate.unpriced_models})),
        0,
        sum([estimate.base_rate_tokens for estimate in estimates]),
    )


def finalize_estimate(estimates: list[CostEstimate], sessions_without_usage: int) -> CostEstimate:
    total = sum_estimates(estimates)
    cost = total.cost and round(total.cost, COST_DECIMALS)
    return total._replace(cost=cost, sessions_without_usage=sessions_without_usage)


def lacks_usage(buckets: Iterable[UsageBucket], session_usage: UsageTotals | None) -> bool:
    """Return whether `buckets` have responses although their session has no usage."""
    has_usage = session_usage is not None and any(session_usage.values())
    return not has_usage and any(Amounts._make(bucket.amounts).response_count for bucket in buckets)


def _estimate_session(buckets: list[UsageBucket], usage: UsageTotals | None, price_list: PriceList) -> CostEstimate:
    estimates = [estimate_bucket(bucket, price_list) for bucket in buckets if not bucket.is_inherited]
    return finalize_estimate(estimates, int(lacks_usage(buckets, usage)))
