"""Python 3.11.2 (Debian 12) mis-matches possessive quantifiers on groups. Write `(?>(?:x)*)` instead."""

import ast
import importlib
import re

import pytest

from tests.support import REPOSITORY

ESCAPE_OR_CHARACTER_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")
POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{[\w,]+\})\+")


def expand_string(node, namespace):
    """Return the value of a string literal, with the f-string fields that `namespace` defines substituted."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(expand_string(part, namespace) for part in parts)
        case ast.FormattedValue(value=ast.Name(id=name)) if isinstance(namespace.get(name), str):
            return namespace[name]
    return "x"


def find_possessive_groups(source, namespace):
    """Return the line numbers of the string literals in `source` that contain a possessive group."""
    return {
        node.lineno
        for node in ast.walk(ast.parse(source))
        if POSSESSIVE_GROUP.search(ESCAPE_OR_CHARACTER_CLASS.sub("x", expand_string(node, namespace)))
    }


@pytest.mark.parametrize(
    ("source", "is_forbidden"),
    [
        ('"(?:ab)*+"', True),
        ('"(a|b){1,4}+"', True),
        ('f"{GROUP}?+"', True),
        ('"(?>(?:ab)*)"', False),
        (r'r"[()*+]a*+\)++"', False),
    ],
)
def test_detector_reports_only_possessive_groups(source, is_forbidden):
    assert bool(find_possessive_groups(source, {"GROUP": "(?:ab)"})) == is_forbidden


def test_package_has_no_possessive_group():
    violations = []
    for path in (REPOSITORY / "ai_history").rglob("*.py"):
        parts = path.relative_to(REPOSITORY).with_suffix("").parts
        if "decoders" in parts:
            continue
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        violations += [f"{path}:{line}" for line in find_possessive_groups(path.read_bytes(), vars(module))]
    assert violations == []
