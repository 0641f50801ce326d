"""The locations of ai-history's cache, data, configuration and resources."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Literal

APPLICATION_NAME = "ai-history"
CONFIG_VARIABLE = "AI_HISTORY_CONFIG"
PACKAGE_DIRECTORY = Path(__file__).parent.parent
XDG_DEFAULTS = {"cache": ".cache", "config": ".config", "data": ".local/share"}  # relative to the home directory


def get_cache_directory() -> Path:
    return _get_path_override("AI_HISTORY_CACHE_DIR") or get_user_directory("cache")


def get_data_directory() -> Path:
    return _get_path_override("AI_HISTORY_DATA_DIR") or get_user_directory("data")


def get_private_root() -> Path:
    """Return the directory of the archives' private copies."""
    return get_data_directory() / "private"


def get_config_path() -> Path:
    return _get_path_override(CONFIG_VARIABLE) or get_user_directory("config") / "config.toml"


def get_user_directory(kind: Literal["cache", "config", "data"]) -> Path:
    """Return the directory that platformdirs gives. On Linux, the XDG rule usually spares its slow import."""
    if sys.platform == "linux":
        base_directory = os.environ.get(f"XDG_{kind.upper()}_HOME") or os.path.join(
            os.environ.get("HOME", ""), XDG_DEFAULTS[kind]
        )
        if os.path.isabs(base_directory):
            return Path(base_directory, APPLICATION_NAME)
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")(APPLICATION_NAME, appauthor=False))


def _get_path_override(variable: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(variable)) else None


@cache
def get_resource_directory(name: str) -> Path:
    """Return the directory `name`, which is inside the package in a wheel and beside it in a checkout."""
    return PACKAGE_DIRECTORY / name if (PACKAGE_DIRECTORY / name).is_dir() else PACKAGE_DIRECTORY.parent / name


def get_working_directory() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None
