"""A command that decodes nothing imports only what it executes."""

import ast
import subprocess
import sys

import pytest

from tests.sessions import ClaudeSessionBuilder
from tests.support import REPOSITORY

DECODING_MODULES = {"pydantic", "jinja2", "tqdm", "multiprocessing", "ai_history.decoders.base.finalize"}
SLOW_MODULES = {"copy", "msgspec", "orjson", "platformdirs", "shutil", "sqlite3", "subprocess", "tempfile"}
UNUSED_MODULES = "archive.jsonl common.process_pool query.loader redaction.personal_data redaction.scanner writers"
EXPORT = ["--all", "-o", "out"]
BARE_SCRIPT = """
import argparse, pathlib, runpy, sys, typing
argparse.ArgumentParser(formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80))
print(*sys.modules)
"""


@pytest.fixture(autouse=True)
def session(cli):
    ClaudeSessionBuilder(cli, cwd=str(cli.home)).add_exchange("hello").save()


def list_imported_modules(command):
    """Return the modules of the last of three runs, which finds every cache filled."""
    for _ in range(3):
        arguments = [sys.executable, "-X", "importtime", "-m", "ai_history", *command]
        run = subprocess.run(arguments, capture_output=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in run.stderr.decode().splitlines()}
    assert "ai_history.cli.parser" in modules
    return modules


@pytest.mark.parametrize("command", [["--help"], ["list"], ["sessions"], ["search", "hello"], ["stats"], EXPORT])
def test_cached_run_imports_no_decoding_module(command):
    assert not list_imported_modules(command) & DECODING_MODULES


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need platformdirs")
@pytest.mark.parametrize(
    ("command", "other_unused_modules"),
    [
        ([*EXPORT, "--quiet"], "archive.page_metadata decoders.base export.conflicts export.pages model.summary"),
        (["sessions"], "archive.manifest export"),
        (["stats", "--json"], "archive.manifest decoders.base export model.summary query.inventory"),
    ],
)
def test_cached_run_imports_no_unused_module(monkeypatch, command, other_unused_modules):
    monkeypatch.delenv("AI_HISTORY_CONFIG")
    monkeypatch.delenv("AI_HISTORY_CACHE_DIR")
    unused_modules = {f"ai_history.{name}" for name in f"{UNUSED_MODULES} {other_unused_modules}".split()}
    bare_run = subprocess.run([sys.executable, "-c", BARE_SCRIPT], capture_output=True, check=True)
    modules = list_imported_modules(command).difference(bare_run.stdout.decode().split())
    assert not modules & (SLOW_MODULES | unused_modules)
    assert "stats" not in command or "hashlib" not in modules  # resolving projects needs it


@pytest.mark.parametrize("command", [["sessions"], ["stats"], EXPORT])
def test_cached_run_defines_no_field_with_a_quoted_type(command):
    """`typing` compiles such a type, and the first `compile` call initializes every AST type."""
    modules = [name for name in list_imported_modules(command) if name.startswith("ai_history.")]
    paths = [path for name in modules if (path := REPOSITORY / f"{name.replace('.', '/')}.py").exists()]
    fields = [
        field
        for path in paths
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and {"NamedTuple", "TypedDict"} & set(map(ast.unparse, node.bases))
        for field in node.body
        if isinstance(field, ast.AnnAssign)
    ]
    assert fields
    assert [ast.unparse(field) for field in fields if isinstance(field.annotation, ast.Constant)] == []
