"""The optional config.toml."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from ai_history.common.detail import DEFAULT_DETAIL, DETAIL_LEVELS, Detail
from ai_history.common.directories import CONFIG_VARIABLE, get_config_path
from ai_history.common.errors import ConfigError, describe_error
from ai_history.common.paths import is_absolute_path
from ai_history.decoders.registry import parse_agent_selector

PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "web_search")
PriceSetting = Mapping[str, float] | str  # prices by PRICE_KEYS, or the name of a model with the same prices


class Root(NamedTuple):
    path: Path
    agents: tuple[str, ...] = ()  # the agents whose store it may be; with none, it must be an archive


class Config(NamedTuple):
    homes: tuple[Path, ...] = ()
    roots: tuple[Root, ...] = ()
    aliases: Mapping[str, str] = MappingProxyType({})
    secret_patterns: tuple[str, ...] = ()
    exclude_projects: tuple[str, ...] = ()
    exclude_sessions: tuple[str, ...] = ()
    redact_home_directories: bool = True
    redact_emails: bool = True
    prices: Mapping[str, PriceSetting] = MappingProxyType({})
    detail: Detail = DEFAULT_DETAIL

    @property
    def privacy(self) -> tuple[bool, bool]:
        """The first fields of the redactor's `PrivacyOptions`."""
        return self.redact_home_directories, self.redact_emails

    @property
    def redaction_settings(self) -> tuple[object, ...]:
        """The settings that pages depend on; a change invalidates an archive's cache."""
        settings = (*self.secret_patterns, *map(str, self.homes))
        return settings if all(self.privacy) else (*settings, self.privacy)

    def list_known_homes(self, other_homes: Iterable[Path] = ()) -> tuple[str, ...]:
        """Return the user's home directory, and those of `homes` and `other_homes` outside it, also resolved."""
        user_home = Path.home()
        homes = [user_home, *(home for home in (*self.homes, *other_homes) if user_home not in home.parents)]
        return tuple(dict.fromkeys(resolve(home) for home in homes for resolve in (os.path.abspath, os.path.realpath)))


def load_config(path: Path | None = None) -> Config:
    """Read the file at `path`, or by default the user's config.toml, which is optional."""
    if not path and not os.path.lexists(get_config_path()) and not os.environ.get(CONFIG_VARIABLE):
        return Config()
    path = path.expanduser() if path else get_config_path()
    import tomllib

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(path, None, "not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise ConfigError(path, None, describe_error(error)) from None
    settings = {}
    for key, value in document.items():
        try:
            settings[key] = _parse_setting(key, value)
        except ValueError as error:
            raise ConfigError(path, key, str(error)) from None
    return Config(**settings)


def _parse_setting(key: str, value: Any) -> Any:
    if key not in Config._fields:
        raise ValueError(f"unknown key; the keys are {', '.join(Config._fields)}")
    if key == "aliases":
        if not isinstance(value, dict):
            raise ValueError('expected a table of "old path" = "new path"')
        return {_parse_path(old): _parse_path(new) for old, new in value.items()}
    if key == "prices":
        if not isinstance(value, dict):
            raise ValueError('expected a table of "model" = { input = PRICE, output = PRICE }')
        return {model: _parse_price_setting(model, setting) for model, setting in value.items()}
    if key == "detail":
        if value not in DETAIL_LEVELS:
            raise ValueError(f"expected one of {', '.join(DETAIL_LEVELS)}, not {value!r}")
        return value
    if isinstance(Config._field_defaults[key], bool):
        if not isinstance(value, bool):
            raise ValueError(f"expected true or false, not {value!r}")
        return value
    if not isinstance(value, list):
        raise ValueError("expected a list, in square brackets")
    parse_item = {
        "homes": _parse_directory,
        "roots": _parse_root,
        "secret_patterns": _parse_pattern,
        "exclude_projects": _parse_path,
    }.get(key, _parse_text)
    return tuple(map(parse_item, value))


def _parse_text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected text, not {value!r}")
    return value.strip()


def _parse_path(value: Any) -> str:
    path = os.path.expanduser(_parse_text(value))
    if not path.isprintable() and re.search("[\0-\x1f]", path):
        raise ValueError(f"{value!r} contains a control character; put a Windows path in 'single quotes'")
    if "*" in path:
        raise ValueError(f"{value!r} contains a wildcard; name a directory, which includes its subdirectories")
    if not is_absolute_path(path) and "://" not in path:
        raise ValueError(f"{value!r} must be an absolute path, or start with ~")
    return path


def _parse_directory(value: Any) -> Path:
    return Path(_parse_path(value))


def _parse_root(value: Any) -> Root:
    match value:
        case {"agent": str(agent), "path": path, **other_keys} if not other_keys:
            return Root(_parse_directory(path), (parse_agent_selector(agent)[0],))
        case dict():
            raise ValueError('expected a path, or { agent = "NAME", path = "PATH" }')
    return Root(_parse_directory(value))


def _parse_price_setting(model: str, value: Any) -> PriceSetting:
    if isinstance(value, str):
        return _parse_text(value)
    if not isinstance(value, dict) or not value:
        raise ValueError(f"{model!r}: expected {{ input = PRICE, output = PRICE }} or a model name, not {value!r}")
    for key, price in value.items():
        if key not in PRICE_KEYS:
            raise ValueError(
                f"{model!r}: unknown key {key!r}; the keys are {', '.join(PRICE_KEYS)}."
                " Put a model name that contains a dot in quotes"
            )
        if type(price) not in (int, float) or not 0 <= price < 1e9:
            raise ValueError(f"{model!r}: invalid {key} {price!r}; expected a non-negative number of US dollars")
    return value


def _parse_pattern(value: Any) -> str:
    try:
        matches_empty_text = re.compile(_parse_text(value)).match("")
    except re.error as error:
        raise ValueError(f"{value!r} is not a valid regular expression: {error}") from None
    if matches_empty_text:
        raise ValueError(f"{value!r} matches empty text")
    if "\b" in value:
        raise ValueError(f"{value!r} contains a backspace; put a pattern in 'single quotes'")
    return str(value)
