"""Build price schedules from the data that genai-prices bundles. Its updater, which downloads, is never started."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time

from genai_prices.data import providers
from genai_prices.data_snapshot import find_provider_by_id
from genai_prices.types import (
    ModelInfo,
    ModelPrice,
    PriceVariant,
    StartDateConstraint,
    TieredPrices,
    TimeOfDateConstraint,
    calc_unit_price,
)

from ai_history.query.pricing.model_names import ROUTED_MODELS, is_local_model, list_routes, list_spellings
from ai_history.query.pricing.rates import NO_PRICES, Schedule, Tiers

LIBRARY_PRICE_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "web_search": "web_searches_kcount",
    "request": "requests_kcount",
}
MARKETPLACE_ID = "openrouter"  # lists the models of vendors that the library lacks
EARLIEST_DATE = date(2000, 1, 1)


def build_schedule(model: str, provider: str | None, modes: tuple[str, ...]) -> Schedule:
    """Return the prices of `model` in `modes`, or NO_PRICES if the library lacks them."""
    if is_local_model(model, provider):
        return NO_PRICES
    if model.lower().endswith(":free"):
        return [("", [("", [(-1, {"input": 0.0, "output": 0.0})])])]
    for model_info in _iter_matching_models(model, provider):
        # The library matches many names by prefix, and would give NAME-fast the standard price.
        is_fast_alias = model.lower().endswith("-fast") and "fast" not in model_info.id.lower()
        variants = [_select_variants(model_info, mode) for mode in {*modes, *["fast"] * is_fast_alias}]
        # A variant replaces prices instead of scaling them, so two modes cannot be combined.
        if all(variants) and len(variants) <= 1:
            schedule = _build_model_schedule(replace(model_info, price_variants=variants[0] if variants else []))
            if any(rates for _, daily_tiers in schedule for _, tiers in daily_tiers for _, rates in tiers):
                return schedule
    if model in ROUTED_MODELS:
        start_date, target_model = ROUTED_MODELS[model]
        schedule = build_schedule(target_model, provider, modes)
        return [*NO_PRICES, *((max(day, start_date), daily_tiers) for day, daily_tiers in schedule)]
    return NO_PRICES


def _iter_matching_models(model: str, provider_name: str | None) -> Iterator[ModelInfo]:
    """Yield the entries for `model`: those of the named providers, then its vendor's, then the marketplace's."""
    spellings = list_spellings(model)
    candidates = [(find_provider_by_id(providers, name), route) for name, route in list_routes(model, provider_name)]
    candidates += [
        (provider, name)
        for name in (model.lower(), *spellings)
        for provider in providers
        if provider.model_match and provider.model_match.is_match(name)
    ]
    for provider, name in candidates:
        if provider and (model_info := provider.find_model(name, all_providers=providers)):
            yield model_info
    if marketplace := find_provider_by_id(providers, MARKETPLACE_ID):
        for name in spellings:
            yield from (entry for entry in marketplace.models if entry.id.lower().rpartition("/")[2] == name)


def _select_variants(model_info: ModelInfo, mode: str) -> list[PriceVariant]:
    """Return the variants for `mode`. The oldest also covers earlier dates: it starts when it was first recorded."""
    variants = [variant for variant in model_info.price_variants or () if [*variant.when.values()] == [mode]]
    return [*variants, replace(variants[-1], constraint=None)] if variants else []


def _build_model_schedule(model_info: ModelInfo) -> Schedule:
    """Evaluate the prices at each date and time of day at which they may change."""
    variants = model_info.price_variants or []
    conditional_prices = model_info.prices if isinstance(model_info.prices, list) else []
    dates, times = {EARLIEST_DATE}, {time(tzinfo=UTC)}
    for constraint in [price.constraint for price in conditional_prices] + [item.constraint for item in variants]:
        if isinstance(constraint, StartDateConstraint):
            dates.add(constraint.start_date)
        elif isinstance(constraint, TimeOfDateConstraint):
            times.update(map(_convert_to_utc, (constraint.start_time, constraint.end_time)))
    context = {key: value for variant in variants for key, value in variant.when.items()}
    return [
        (
            "" if day == EARLIEST_DATE else day.isoformat(),
            [
                (f"{start:%H:%M:%S}", _build_tiers(model_info.get_prices(datetime.combine(day, start), context)))
                for start in sorted(times)
            ],
        )
        for day in sorted(dates)
    ]


def _convert_to_utc(value: time) -> time:
    return datetime.combine(EARLIEST_DATE, value, value.tzinfo or UTC).astimezone(UTC).timetz()


def _build_tiers(model_price: ModelPrice) -> Tiers:
    prices = {
        key: price for key, name in LIBRARY_PRICE_KEYS.items() if (price := getattr(model_price, name)) is not None
    }
    thresholds = {tier.start for price in prices.values() if isinstance(price, TieredPrices) for tier in price.tiers}
    return [
        (threshold, {key: float(calc_unit_price(price, 1, threshold + 1, 1)) for key, price in prices.items()})
        for threshold in (-1, *sorted(thresholds))
    ]
