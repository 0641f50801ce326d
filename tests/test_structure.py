"""Packages import only what the design allows, and only decoders name an agent."""

import ast
import graphlib
from importlib import import_module

import pytest

from ai_history.decoders.registry import AGENTS
from tests.support import REPOSITORY

DISCOVERY_IMPORTS = {"stores", "decoders.base", "decoders.registry", "config"}
QUERY_IMPORTS = {*DISCOVERY_IMPORTS, "model", "redaction", "merge", "archive", "discovery"}
# Every package may also import itself and `common`. A key can be a single module.
ALLOWED_IMPORTS = {
    "common": set(),
    "model": set(),
    "stores": set(),
    "redaction": set(),
    "merge": {"model"},
    "archive": {"model", "stores"},
    "decoders.base": {"model", "stores"},
    "decoders.registry": {"decoders.base"},
    "decoders": {"decoders.base"},
    "writers": {"model", "redaction", "decoders.registry"},
    "config": DISCOVERY_IMPORTS,
    "discovery": DISCOVERY_IMPORTS,
    "query": QUERY_IMPORTS,
    "export": {*QUERY_IMPORTS, "query", "writers"},
    "api": {"export", "query", "writers", "config", "model"},
    "cli": {"api", "config", "redaction", "writers.formats", "decoders.registry", "mcp"},
    "mcp": {"api", "config", "redaction"},
    "__main__": {"cli"},
}
API_CLIENTS = {"cli", "mcp"}
PACKAGE = REPOSITORY / "ai_history"
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def is_in_package(module, package):
    return f"{module}.".startswith(f"{package}.")


def get_package(module):
    return max((package for package in ALLOWED_IMPORTS if is_in_package(module, package)), key=len)


def iter_imports(module):
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ai_history."):
            parent = node.module.removeprefix("ai_history.")
            for alias in node.names:
                if f"{parent}.{alias.name}" in MODULES:
                    yield f"{parent}.{alias.name}"
                elif not (get_package(module) in API_CLIENTS and is_data(node.module, alias.name)):
                    yield parent


def is_data(module, name):
    """Return whether `name` is a constant, an error or a request or result type, which clients of the API may use."""
    value = getattr(import_module(module), name)
    return issubclass(value, tuple | list | Exception) if isinstance(value, type) else name.isupper()


def test_packages_import_only_what_the_table_allows():
    violations = {
        (module, imported)
        for module in MODULES
        for imported in iter_imports(module)
        if {imported, get_package(imported)}.isdisjoint(
            {"common", get_package(module), *ALLOWED_IMPORTS[get_package(module)]}
        )
    }
    assert sorted(violations) == []


def test_imports_have_no_cycle():
    graph = {module: set(iter_imports(module)) for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


@pytest.mark.parametrize("package", sorted(ALLOWED_IMPORTS.keys() - {"decoders", "decoders.registry"}))
def test_no_agent_is_named_outside_the_decoders(package):
    trees = [archive_directory for module, archive_directory in MODULES.items() if get_package(module) == package]
    constants = {
        node.value
        for archive_directory in trees
        for node in ast.walk(archive_directory)
        if isinstance(node, ast.Constant)
    }
    assert constants & AGENTS.keys() == set()


def test_only_the_cli_imports_argparse():
    modules = [module for module, archive_directory in MODULES.items() if "argparse" in ast.dump(archive_directory)]
    assert set(map(get_package, modules)) == {"cli"}
