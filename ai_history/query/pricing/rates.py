"""A model's prices as built-in types, which the cache stores without the price library."""

from typing import NamedTuple

# Dollars per million tokens, or per thousand searches or requests. The keys are those of `[prices]` in config.toml.
Rates = dict[str, float]
Tiers = list[tuple[int, Rates]]  # the rates for requests with more input tokens than the threshold; ascending from -1
DailyTiers = list[tuple[str, Tiers]]  # from a UTC time of day; ascending from midnight
Schedule = list[tuple[str, DailyTiers]]  # from a UTC date; ascending from ""

NO_PRICES: Schedule = [("", [("", [(-1, {})])])]


class Product(NamedTuple):
    """What selects a price, besides the time and the size of a request."""

    model: str | None
    provider: str | None = None
    modes: tuple[str, ...] = ()  # such as "fast" or "priority"
    region: str | None = None
