"""Decoders depend on `decoders.base` alone, and change turns only through the builder."""

import ast
import graphlib
from pathlib import Path

import pytest

from ai_history import decoders
from ai_history.decoders import windsurf
from ai_history.decoders.base import drafts
from ai_history.decoders.registry import AGENTS, get_directory_providers

PACKAGE = Path(decoders.__file__).parent
DECODER_FILES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if path.relative_to(PACKAGE).parts[0] not in ("base", "registry.py")
]
FAMILY_DECODERS = {
    "aside": "pi",
    "auggie": "pi",
    "codebuddy": "claude_code",
    "iflow": "claude_code",
    "qoder": "claude_code",
    "codex": "claude_code",  # imported sessions have its markup
    "kodu": "cline",
    "omp": "pi",
    "openclaw": "pi",
    "qwen": "gemini",
    "cursor_cli": "cursor",
    "grok": "cursor_cli",
}
DRAFT_ATTRIBUTES = {
    *drafts.MutableTurn.__slots__,
    *drafts.MutableToolCall.__slots__,
    *drafts.MutableToolResult.__slots__,
}
DRAFT_LISTS = {"turns", "tool_calls", "tool_results", "context_files", "modified_files"}
DRAFT_VARIABLES = {"turn", "draft", "prompt", "response", "reply"}
PROMPT = {"type": "user_input", "user_input": {"user_response": "Hi"}}


def iter_decoder_nodes():
    for path in DECODER_FILES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield path.relative_to(PACKAGE), node


def is_allowed_import(path, module):
    decoder = path.parts[0].removesuffix(".py")
    if module == "ai_history.decoders.base" or not module.startswith("ai_history"):
        return True
    family = FAMILY_DECODERS.get(decoder)
    return module.removeprefix("ai_history.decoders.").partition(".")[0] in (
        decoder,
        family,
        FAMILY_DECODERS.get(family),
    )


def is_draft_write(node):
    """Detect the writes that mypy misses if a draft is typed as `Any`."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del(), value=ast.Name(id=variable), attr=attribute):
            return variable in DRAFT_VARIABLES and attribute in DRAFT_ATTRIBUTES
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=ast.Attribute(attr=attribute)):
            return attribute in {"detail", *DRAFT_LISTS}
        case ast.Attribute(value=ast.Attribute(attr=attribute), attr=method):
            return attribute in {"detail", *DRAFT_LISTS} and method in (
                "append",
                "extend",
                "update",
                "setdefault",
                "pop",
            )
        case ast.Attribute(attr="collect_turns" | "release_turns"):
            return True
    return False


def test_decoders_import_only_base_and_their_family():
    violations = []
    for path, node in iter_decoder_nodes():
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            if modules == ["ai_history.decoders"]:
                modules = [f"ai_history.decoders.{alias.name}" for alias in node.names]
            violations += [(str(path), module) for module in modules if not is_allowed_import(path, module)]
    assert violations == []


def test_decoders_do_not_write_to_drafts():
    assert [f"{path}:{node.lineno}" for path, node in iter_decoder_nodes() if is_draft_write(node)] == []


def test_discovery_dependencies_are_acyclic():
    graph = {name: {*get_directory_providers(name), *spec.session_ids_from} for name, spec in AGENTS.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == AGENTS.keys()


@pytest.mark.parametrize("error_type", [KeyError, NameError])  # caught per record and per source
@pytest.mark.parametrize("variable_value", ["1", ""])
def test_decoder_bug_prints_a_traceback_only_on_request(home, monkeypatch, capsys, error_type, variable_value):
    def raise_error(builder, step):
        raise error_type("bug")

    monkeypatch.setenv("AI_HISTORY_TRACEBACK", variable_value)
    monkeypatch.setattr(windsurf, "_add_step", raise_error)
    path = home.write_file(".windsurf/transcripts/a.jsonl", [PROMPT])
    assert [diagnostic.path for diagnostic in home.decode("windsurf").diagnostics] == [str(path)]
    assert ("in raise_error" in capsys.readouterr().err) == bool(variable_value)
