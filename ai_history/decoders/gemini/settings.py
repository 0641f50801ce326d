"""The storage settings in `settings.json`."""

import re
from pathlib import Path
from typing import Any

from ai_history.decoders.base import DiscoveryContext, catch_errors, get_nested, get_str, parse_jsonc, read_text

DEFAULT_RETENTION_DAYS = 30
UNIT_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


def get_setting(context: DiscoveryContext, store: Path, name: str) -> Any:
    if (path := store / "settings.json").is_file():
        with catch_errors(path, is_data_loss=False):
            return context.read_cached(path, _read_settings)[name]
    return None


def _read_settings(path: Path) -> dict[str, Any]:
    """Return only the storage settings, because the result is cached and the file can contain API keys."""
    settings = parse_jsonc(read_text(path))
    return {
        "sessionRetention": get_nested(settings, "general", "sessionRetention"),
        "runtimeOutputDir": get_str(settings, "advanced", "runtimeOutputDir"),
    }


def get_retention_days(context: DiscoveryContext, store: Path) -> float | None:
    if store.parent.name == ".cache":  # the sandbox moves the sessions, not the settings
        store = store.parent.parent / store.name
    retention = get_setting(context, store, "sessionRetention")
    if get_nested(retention, "enabled") is False:
        return None
    max_age = get_str(retention, "maxAge")
    if max_age and (match := re.fullmatch(r"(\d{1,9})([hdwm])", max_age)):
        return int(match[1]) * UNIT_DAYS[match[2]]
    return DEFAULT_RETENTION_DAYS
