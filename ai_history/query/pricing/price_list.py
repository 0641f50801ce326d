"""The price of a request: the library's schedules, cached on disk, with the prices of config.toml applied."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from ai_history.common.cache import CacheTable
from ai_history.common.directories import get_cache_directory
from ai_history.common.hashing import compute_cache_key
from ai_history.config import PriceSetting
from ai_history.query.pricing.fingerprint import get_library_fingerprint
from ai_history.query.pricing.rates import Product, Rates, Schedule

UNKNOWN_MODEL = "(unknown)"
REGION_MULTIPLIERS = {None: 1.0, "us": 1.1}  # of token prices; Anthropic's surcharge for inference in one region

_get_start = itemgetter(0)


class UnitPrices(NamedTuple):
    """US dollars per token, search or request."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    web_search: float | None
    request: float


class PriceTable:
    """The prices of one product, by date, time of day and context size."""

    def __init__(self, name: str, schedule: Schedule, overrides: Mapping[str, float], multiplier: float) -> None:
        self.name = name
        self._schedule = [
            (
                day,
                [
                    (start, [(size, _build_unit_prices({**rates, **overrides}, multiplier)) for size, rates in tiers])
                    for start, tiers in daily_tiers
                ],
            )
            for day, daily_tiers in schedule
        ]

    def find_prices(self, timestamps: tuple[str, str], context_sizes: tuple[int, int]) -> list[UnitPrices | None]:
        """Return the prices for a range of times within one UTC day and a range of sizes. None means unpriced."""
        first, last = timestamps
        daily_tiers = self._schedule[bisect_right(self._schedule, first, key=_get_start) - 1][1]
        if len(daily_tiers) > 1:
            start, end = (bisect_right(daily_tiers, timestamp[11:], key=_get_start) for timestamp in (first, last))
            daily_tiers = daily_tiers[start - 1 : end]
        prices = []
        for _, tiers in daily_tiers:
            start, end = (bisect_left(tiers, size, key=_get_start) for size in context_sizes)
            prices += [unit_prices for _, unit_prices in tiers[start - 1 : end]]
        return prices


class PriceList:
    def __init__(self, settings: Mapping[str, PriceSetting]) -> None:
        """`settings` is the `[prices]` table of config.toml."""
        self._settings = {name.casefold(): setting for name, setting in settings.items()}
        self._tables: dict[Product, PriceTable] = {}
        path = get_cache_directory() / compute_cache_key("prices") / "prices.table"
        self._schedules = CacheTable[Schedule](path, get_library_fingerprint())

    def get_table(self, product: Product) -> PriceTable:
        if (table := self._tables.get(product)) is None:
            table = self._tables[product] = self._build_table(Product._make(product))
        return table

    def _build_table(self, product: Product) -> PriceTable:
        model, provider, modes, region = product
        if region not in REGION_MULTIPLIERS:
            modes, region = (*modes, str(region)), None
        model, suffix = model or UNKNOWN_MODEL, f" ({', '.join(modes)})" if modes else ""
        name = model + suffix
        if isinstance(setting := self._find_setting(name), str):
            model, provider, modes = setting, None, ()
        elif isinstance(equivalent_model := self._find_setting(model), str):
            model, provider = equivalent_model, None
        overrides = setting if isinstance(setting, Mapping) else {}
        return PriceTable(name, self._get_schedule(model, provider, modes), overrides, REGION_MULTIPLIERS[region])

    def _find_setting(self, name: str) -> PriceSetting | None:
        return self._settings.get(name.casefold()) or self._settings.get(name.casefold().rpartition("/")[2])

    def _get_schedule(self, model: str, provider: str | None, modes: tuple[str, ...]) -> Schedule:
        if (key := compute_cache_key((model, provider, modes))) not in self._schedules.rows:
            from ai_history.query.pricing.library import build_schedule

            self._schedules.set_row(key, build_schedule(model, provider, modes))
            self._schedules.save()
        return self._schedules.rows[key]


def _build_unit_prices(rates: Rates, multiplier: float) -> UnitPrices | None:
    """A model without cache prices bills cached tokens as input."""
    if "input" not in rates or "output" not in rates:
        return None
    scale, cache_write = multiplier / 1e6, rates.get("cache_write", rates["input"])
    return UnitPrices(
        rates["input"] * scale,
        rates["output"] * scale,
        rates.get("cache_read", rates["input"]) * scale,
        cache_write * scale,
        rates.get("cache_write_1h", cache_write) * scale,
        rates["web_search"] / 1e3 if "web_search" in rates else None,
        rates.get("request", 0) / 1e3,
    )
