"""Finds stored values that reach no JSONL line and belong to no field that the decoder drops by name.

Of the decoders' field tables it reads only the dropped and encoded paths, so a path that is wrongly declared
consumed is found.
"""

import json
import re
import sys
from base64 import b64encode
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from urllib.parse import unquote

from ai_history.decoders.base import FieldTable, normalize_timestamp
from ai_history.decoders.base.fields import STRING_SELECTOR, format_label
from ai_history.decoders.registry import AGENTS
from ai_history.model.serialization import serialize_turns
from tests.decoders.stored_values import INJECTED_KEY, inject_unknown_fields, iter_stored_values, parse_embedded

MAX_ENCODED_LENGTH = 100  # a longer string is content, not a discriminator or a link
MAX_LABEL_LENGTH = 3  # a string up to this length must be a whole value or word in the output
MARKUP = r"</?[A-Za-z_][^<>\n]*>|\[/?\w+_\w+[]:]|\n"


def find_lost_values(home, agent):
    """Return {field path: example value} for the values in the files of the agent's sources that are lost."""
    result = home.decode(agent)
    output = _Output(result.sessions.values())
    lost_values = {}
    for path in _list_source_files(result):
        for trail, value in iter_stored_values(path):
            if not (
                output.contains(value)
                or _is_dropped(agent, trail, value)
                or output.contains(_strip_template_text(agent, value))
            ):
                lost_values.setdefault(_format_trail(trail), value)
    return lost_values


def find_lost_unknown_fields(home, agent):
    """Add an unknown field to every stored object, and return the paths at which none reaches the output."""
    paths = _list_source_files(home.decode(agent))
    inject_unknown_fields(paths)
    output = _Output(home.decode(agent).sessions.values())
    kept_paths, lost_paths = set(), set()
    for path in paths:
        for trail, value in iter_stored_values(path):
            if trail[-1][1] == INJECTED_KEY and not _is_dropped(agent, trail, value):
                (kept_paths if output.contains(value) else lost_paths).add(_format_trail(trail))
    return sorted(lost_paths - kept_paths)


class _Output:
    """The scalars of exported sessions."""

    def __init__(self, sessions):
        self._scalars = set()
        for turns in sessions:
            for line in serialize_turns(turns).splitlines():
                self._add_value(json.loads(line))
        self._text = "\n".join(value for value in self._scalars if isinstance(value, str))
        self._words = set(re.findall(r"\w+", self._text))

    def _add_value(self, value):
        if isinstance(value, dict | list):
            for item in (*value, *value.values()) if isinstance(value, dict) else value:
                self._add_value(item)
        elif not isinstance(value, bool):
            self._scalars.add(value)
            if (parsed := parse_embedded(value)) is not value:
                self._add_value(parsed)
            elif isinstance(value, str) and "\n{" in value:  # JSON lines, whose numbers may have another notation
                self._add_value([line for line in value.split("\n") if line.startswith("{")])

    def contains(self, value):
        """Return whether `value` is present verbatim or normalized. Booleans cannot be traced, and count as present."""
        if (
            not value
            or value is True
            or value in self._scalars
            or (normalize_timestamp(value) or value) in self._scalars
        ):
            return True
        if isinstance(value, bytes):
            return b64encode(value).decode() in self._text or self.contains(value.decode(errors="replace"))
        if not isinstance(value, str) or (value.isalnum() and len(value) <= MAX_LABEL_LENGTH):
            return str(value) in (self._text if isinstance(value, float) else self._words)
        if value in self._text or (value.startswith("data:") and value.partition(",")[2] in self._text):
            return True
        if re.match(r"(file://|/|[A-Za-z]:[\\/])[^\n]*\Z", value):  # paths become relative to the project
            return re.split(r"[\\/]", unquote(value).rstrip("\\/"))[-1] in self._text
        return all(self._contains_line(chunk.strip().removesuffix("]")) for chunk in re.split(MARKUP, value))

    def _contains_line(self, line):
        """Allow `line` to be divided between two keys, as a prompt and its injected prefix are."""
        if line not in self._text and isinstance(parsed := parse_embedded(line), dict):  # JSON between tags
            return all(self.contains(item) for item in parsed.values())
        boundaries = (match.start() for match in re.finditer(" ", line))
        return line in self._text or any(
            line[:index].strip(" :") in self._text and line[index:].strip() in self._text for index in boundaries
        )


def _list_source_files(result):
    paths = {path for source in result.sources for path in (source.path, *source.related_files)}
    assert paths, "no source was discovered"
    return sorted(path for path in paths if path.is_file())


def _is_dropped(agent, trail, value):
    """Return whether a dropped path matches `trail` from any object on, since a record can begin at any depth."""
    is_label = not isinstance(value, str | bytes) or (len(value) <= MAX_ENCODED_LENGTH and trail[-1][1] != INJECTED_KEY)
    return any(
        _matches_path(path, trail[start:], value)
        for category, path in _list_unconsumed_paths(agent)
        if category != "encoded" or is_label
        for start in range(len(trail))
    )


def _matches_path(path, trail, value):
    if not path:
        return True
    step = path[0]
    if step == STRING_SELECTOR:
        return not trail and isinstance(value, str | bytes)
    if not trail:
        return False
    stored_object, key = trail[0]
    if isinstance(step, tuple):
        is_selected = bool(stored_object) and format_label(stored_object.get(step[0])) == step[1]
        return is_selected and _matches_path(path[1:], trail, value)
    return (step == key or ("*" in step and fnmatchcase(key, step))) and _matches_path(path[1:], trail[1:], value)


def _strip_template_text(agent, value):
    patterns = sorted({table.template_text for table in _list_tables(agent)} - {""})
    return re.sub("|".join(patterns), "", value).strip() if patterns and isinstance(value, str) else value


@cache
def _list_unconsumed_paths(agent):
    return [entry for table in _list_tables(agent) for entry in table.list_paths() if entry[0] != "consumed"]


@cache
def _list_tables(agent):
    """Return the tables in the agent's decoder and in the decoder modules that it imports from."""
    decoder = AGENTS[agent].decoder
    submodules = walk_packages(getattr(decoder, "__path__", ()), f"{decoder.__name__}.")
    modules = [decoder, *(import_module(submodule.name) for submodule in submodules)]
    tables = set()
    for module in modules:
        for value in vars(module).values():
            for table in value.values() if isinstance(value, dict) else [value]:
                if isinstance(table, FieldTable):
                    tables.add(table)
            name = getattr(value, "__module__", None) or getattr(value, "__name__", "")
            if re.match(r"ai_history\.decoders\.(?!base)", str(name)) and sys.modules[name] not in modules:
                modules.append(sys.modules[name])
    return tables


def _format_trail(trail):
    """Return `trail` as a path with type selectors, in which names with many digits are ids and become `*`."""
    steps = []
    for stored_object, key in trail:
        label = format_label(stored_object.get("type"))
        selector = f"[type={label}]" if "type" in stored_object and label else ""
        steps.append(f"{selector}.{'*' if len(re.findall('[0-9]', key)) > 3 else key}")
    return "".join(steps).removeprefix(".")
