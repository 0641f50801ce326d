"""Read the details that change a request's price from the stored fields in a turn's `metadata`."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_history.model import USAGE_REMAINDER_ID_SUFFIX

if TYPE_CHECKING:
    from ai_history.model.turn import Turn, Usage

USAGE_OBJECT_PATHS = (("message", "usage"), ("usage",), ("providerData", "rawUsage"))
TURN_TOTAL_PATH = ("providerTurn", "payload", "turnTokenUsage")
DEFAULT_SETTINGS = frozenset({"", "standard", "default", "auto", "on_demand", "global", "not_available"})


class RequestDetails(NamedTuple):
    modes: tuple[str, ...] = ()
    region: str | None = None
    context_size: int = 0  # input tokens, cached ones included; 0 if the usage covers an unknown number of requests
    hour_cache_write_count: int = 0  # the part of `cache_write` with a lifetime of one hour
    web_search_count: int = 0
    is_complete: bool = False  # False if a surcharge may have applied that the turn does not record


def read_request_details(turn: "Turn", usage: "Usage") -> RequestDetails:
    metadata = turn.metadata or {}
    is_session_total = turn.event is not None and turn.id.endswith(USAGE_REMAINDER_ID_SUFFIX)
    if is_session_total or ("providerTurn" in metadata and _get_nested(metadata, TURN_TOTAL_PATH)):
        return RequestDetails()
    cache_write = usage.cache_write or 0
    context_size = (usage.input or 0) + (usage.cache_read or 0) + cache_write
    if not metadata:  # archived with schema version 1
        return RequestDetails(context_size=context_size)
    if (steps := metadata.get("steps")) and isinstance(steps, list):  # one request per step
        context_size //= len(steps)
    stored_usage = _find_stored_usage(metadata)
    service_tier = stored_usage.get("service_tier") or metadata.get("service_tier")
    settings = stored_usage.get("speed"), service_tier, stored_usage.get("inference_geo")
    modes, region = _parse_settings(*[value if isinstance(value, str) else "" for value in settings])
    hour_count = cache_write and (
        _get_count(stored_usage.get("cache_creation"), "ephemeral_1h_input_tokens")
        or _get_count(stored_usage, "cacheWrite1h")
    )
    web_search_count = _get_count(stored_usage.get("server_tool_use"), "web_search_requests")
    return RequestDetails(modes, region, context_size, min(hour_count, cache_write), web_search_count, True)


def _find_stored_usage(metadata: dict[str, Any]) -> dict[str, Any]:
    for path in USAGE_OBJECT_PATHS:
        if path[0] in metadata and (value := _get_nested(metadata, path)):
            return value if isinstance(value, dict) else {}
    return {}


@lru_cache
def _parse_settings(*settings: str) -> tuple[tuple[str, ...], str | None]:
    """Return the modes and the region, given a request's speed, service tier and region."""
    *modes, region = (None if value in DEFAULT_SETTINGS else value for value in map(str.lower, settings))
    return tuple(dict.fromkeys(filter(None, modes))), region


def _get_count(fields: object, key: str) -> int:
    count = fields.get(key) if isinstance(fields, dict) else None
    return count if type(count) is int and 0 < count < 2**63 else 0


def _get_nested(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
