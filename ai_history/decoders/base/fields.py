"""Declarative tables of the stored fields that a decoder consumes or drops. Every other field becomes metadata."""

import re
from binascii import b2a_base64
from collections.abc import Container, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

from ai_history.decoders.base.accessors import parse_embedded_json

Step = str | tuple[str, str]  # a key, or a (key, value) selector
FieldPath = tuple[Step, ...]

ANY_KEY = "*"
STRING_SELECTOR = ("str", "")
IDENTIFYING_KEYS = ("type", "id")
MAX_CACHED_KEY_LISTS = 64
STEP_PATTERN = r"\[([^]=]+)=?([^]]*)\]|((?:\\\.|[^.[])+)"


class FieldTable:
    """The fields of one kind of record that do not belong in `metadata`.

    Each argument is a whitespace-separated list of paths. A path covers its whole subtree:

        message.id               a nested key; arrays and embedded JSON text are traversed implicitly
        files.*.hash             any key
        content[type=text].text  only in objects whose `type` is "text"; `[type=ping]` alone is a whole record
        content[str]             only if the value is a string

    `consumed` values reach another key of the turn. `encoded` values are discriminators, flags and links that the
    turns express in another form. `duplicate`, `bookkeeping` and `opaque` values are dropped for that reason.
    `nested` maps a path, or "" for the record itself, to another table that applies there.
    `template_text` is a regex for fixed text that the decoder removes from consumed strings.
    """

    def __init__(
        self,
        *,
        consumed: str = "",
        encoded: str = "",
        duplicate: str = "",
        bookkeeping: str = "",
        opaque: str = "",
        template_text: str = "",
        nested: Mapping[str, "FieldTable"] | None = None,
    ) -> None:
        self._declarations = {
            "consumed": consumed,
            "encoded": encoded,
            "duplicate": duplicate,
            "bookkeeping": bookkeeping,
            "opaque": opaque,
        }
        self._nested = nested or {}
        self.template_text = template_text

    def list_paths(self) -> list[tuple[str, FieldPath]]:
        """Return each declared path with its category, including those of nested tables."""
        paths = [(name, _parse_path(path)) for name, text in self._declarations.items() for path in text.split()]
        for prefix, table in self._nested.items():
            paths += [(name, _parse_path(prefix) + path) for name, path in table.list_paths()]
        return paths

    def extract_metadata(self, record: object, preserved_ids: Container[int] = ()) -> dict[str, Any]:
        """Return the unlisted, non-empty fields of `record`, without the objects whose id is in `preserved_ids`."""
        fields = self._root.extract(record, preserved_ids)
        if not isinstance(fields, dict):
            return {"value": fields} if fields else {}
        if bytes in map(type, fields.values()):  # a BLOB column
            return {key: _encode_blob(value) for key, value in fields.items()}
        return fields

    @cached_property
    def _root(self) -> "_Node":
        return _compile_paths(tuple(dict.fromkeys(path for _, path in self.list_paths())))


class PartialArray(list[Any]):
    """The unlisted fields of an array's elements. Those of several records are concatenated, not replaced."""


class _Node:
    """The paths that remain at one position in a record, compiled to lookup tables."""

    def __init__(self, paths: tuple[FieldPath, ...]) -> None:
        self.is_listed = () in paths
        self.is_string_listed = (STRING_SELECTOR,) in paths
        paths = () if self.is_listed else tuple(path for path in paths if path[0] != STRING_SELECTOR)
        selectors = [path[0] for path in paths if isinstance(path[0], tuple)]
        self.selector_key = selectors[0][0] if selectors else None
        self.variants: dict[str, _Node] = {}
        self.listed_keys: set[str] = set()
        self.children: list[tuple[str, _Node]] = []
        self.default: _Node | None = None  # for another selector value, or else for another key
        self.select_keys = lru_cache(MAX_CACHED_KEY_LISTS)(self._select_keys)  # most objects repeat their keys
        if selectors:
            values = {value for key, value in selectors if key == self.selector_key}
            common = tuple(path for path in paths if isinstance(path[0], str) or path[0][0] != self.selector_key)
            for value in values:
                self.variants[value] = _compile_paths(common + _advance_paths(paths, (selectors[0][0], value)))
            self.default = _compile_paths(common)
            return
        wildcard_paths = _advance_paths(paths, ANY_KEY)
        self.default = _compile_paths(wildcard_paths) if wildcard_paths else None
        for name in dict.fromkeys(str(path[0]) for path in paths if path[0] != ANY_KEY):
            self.listed_keys.add(name)
            if not (child := _compile_paths(_advance_paths(paths, name) + wildcard_paths)).is_listed:
                self.children.append((name, child))

    def _select_keys(self, keys: tuple[str, ...]) -> tuple[list[str], list[tuple[str, "_Node"]]]:
        """Return the unlisted `keys`, and the children that apply to any of the others."""
        return [key for key in keys if key not in self.listed_keys], [pair for pair in self.children if pair[0] in keys]

    def extract(self, value: Any, preserved_ids: Container[int]) -> Any:
        """Return the part of `value` that no path covers, or None."""
        if self.is_listed or id(value) in preserved_ids:
            return None
        if isinstance(value, dict):
            node = self
            while node.selector_key and node.default:
                label = value.get(node.selector_key)
                node = node.variants.get(label if type(label) is str else format_label(label), node.default)
            if node.is_listed:
                return None
            unlisted_keys, children = node.select_keys(tuple(value))
            fields = {}
            for key in unlisted_keys:  # faster than a comprehension before Python 3.12
                if (item := value[key]) or item == 0:
                    fields[key] = item
            if node.default:
                children, fields = children + [(key, node.default) for key in fields], {}
            for key, child in children:
                if (item := value[key]) is None or (child.is_string_listed and type(item) is str):
                    continue
                if (item := child.extract(item, preserved_ids)) is not None:
                    fields[key] = item
            return fields or None
        if isinstance(value, list):
            elements = None
            for element in value:
                if (item := self.extract(element, preserved_ids)) is not None:
                    elements = elements or PartialArray()
                    elements.append(add_identifying_keys(item, element))
            return elements
        if isinstance(value, str | bytes):
            if not value or self.is_string_listed:
                return None
            parsed = parse_embedded_json(value)
            return _encode_blob(value) if parsed is value else self.extract(parsed, preserved_ids)
        return value


@cache
def _compile_paths(paths: tuple[FieldPath, ...]) -> _Node:
    """Return a node that is shared by all tables and positions with these `paths`."""
    return _Node(paths)


def add_identifying_keys(fields: Any, record: object) -> Any:
    """Return `fields` with the `type` and `id` of `record`, which tell what the fields belong to."""
    if isinstance(fields, dict) and isinstance(record, dict):
        return {key: record[key] for key in IDENTIFYING_KEYS if isinstance(record.get(key), str | int)} | fields
    return fields


def format_label(value: object) -> str:
    """Return a stored scalar as a selector spells it: `text`, `2`, `true`, or `null` if it is missing."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value) if isinstance(value, str | int) else ""


def _advance_paths(paths: tuple[FieldPath, ...], step: Step) -> tuple[FieldPath, ...]:
    return tuple([path[1:] for path in paths if path[0] == step])


@cache
def _parse_path(path: str) -> FieldPath:
    return tuple(name.replace("\\.", ".") or (key, value) for key, value, name in re.findall(STEP_PATTERN, path))


def _encode_blob(value: Any) -> Any:
    return b2a_base64(value, newline=False).decode() if isinstance(value, bytes) else value
