"""The docs against the product: their commands and recipes run, and they cover every option and agent."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib

import duckdb
import jsonschema
import pytest

from ai_history.cli.parser import COMMANDS, build_parser
from ai_history.config import Config
from ai_history.decoders.registry import AGENTS, SELECTORS
from tests.support import FIXTURES, REPOSITORY, read_turns

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("integrations/*/README.md")]
DEMO = FIXTURES / "demo" / "home"
PROJECT = "/home/you/code/payments-api"


def read_page(name):
    return (REPOSITORY / name).read_text("utf-8")


def find_code_blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", read_page(name))


@pytest.mark.parametrize("name", ["README.md", "RUNBOOK.md", "docs/commands.md"])
def test_documented_commands_run(cli, name):
    shutil.copytree(DEMO, cli.home, dirs_exist_ok=True)
    shutil.copytree(DEMO, cli.home / "backups" / "laptop")
    shutil.copytree(DEMO, cli.root / "fixtures" / "demo" / "home")
    for backup in ("laptop-chats", "all-chats"):
        cli.run("--all", "--out", cli.home / "backups" / backup)
    lines = re.findall(r"(?m)(?:^|&& |^uv run )ai-history\b(.*)", "".join(find_code_blocks(name, "sh")))
    assert lines
    for line in lines:
        cli.run(*shlex.split(line, comments=True))


def test_every_command_and_option_is_documented():
    manual = read_page("docs/commands.md")
    parsers = next(action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    options = {name for parser in parsers.values() for action in parser._actions for name in action.option_strings}
    words = [*(name for command in COMMANDS for name in (command.name, *command.aliases)), *options - {"--step"}]
    assert [word for word in words if len(word) > 2 and not re.search(rf"(?<![\w-]){word}(?![\w-])", manual)] == []


def test_every_agent_has_a_row_a_page_and_a_fixture():
    rows = dict(re.findall(r"(?m)^\| \[`(\w+)`\]\((.*?)\)", read_page("docs/agents.md")))
    assert rows.keys() == AGENTS.keys()
    assert {directory.name for directory in FIXTURES.iterdir()} >= AGENTS.keys() - {"trae"}  # it yields no sessions
    assert all(name.replace("_", "-") in read_page("docs/agents.md").replace("_", "-") for name in SELECTORS)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(REPOSITORY).as_posix())
def test_links_resolve(path):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", path.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_example_config_is_valid_and_complete(cli):
    [example] = find_code_blocks("docs/configuration.md", "toml")
    cli.write_config(example)
    cli.run("list", "--home", DEMO)
    assert tuple(sorted(tomllib.loads(example))) == tuple(sorted(Config._fields))


def test_schema_matches_the_lines_and_their_documentation(cli):
    schema = cli.run("schema").json
    cli.run("--all", "--home", DEMO, "--redact", "--out", cli.out)
    turn = read_turns(next(cli.out.rglob("*.jsonl")))[0]
    jsonschema.validate(turn, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(turn | {"role": "tool"}, schema)
    assert [key for key in schema["properties"] if f"`{key}" not in read_page("docs/line-format.md")] == []


@pytest.fixture
def exported(cli):
    cli.run("--home", DEMO, "--project", PROJECT)


@pytest.mark.skipif(not shutil.which("jq") or os.name == "nt", reason="needs jq and bash")
def test_jq_recipes(exported):
    def run(recipe):
        done = subprocess.run(["bash", "-o", "pipefail", "-c", recipe], capture_output=True, check=True, text=True)
        return sorted(" ".join(line.split()) for line in done.stdout.splitlines())

    prompts, models, tokens, commands, files = map(run, find_code_blocks("docs/recipes.md", "sh"))
    assert [prompt.split()[0] for prompt in prompts] == ["Does", "Refunds", "Retry"]
    assert "10 claude-opus-4-8" in models
    assert tokens == ["2026-07 1305"]
    assert commands == ["pytest -q", "pytest -q tests/test_refund.py"]
    assert files == ["1 payments/refund.py", "1 payments/webhooks.py"]


def test_duckdb_recipes(cli, exported):
    cli.run("--all", "--home", DEMO, "--agent", "gemini", "--redact", "--out", "team/a")
    cli.run("--all", "--home", DEMO, "--agent", "codex", "--redact", "--out", "team/b")
    connection = duckdb.connect()
    answers = [connection.execute(recipe).fetchall() for recipe in find_code_blocks("docs/recipes.md", "sql")]
    _, prompts, models, tokens, commands, files, people, _, parquet_tokens = answers
    usage = cli.run("stats", "--home", DEMO, "--project", PROJECT, "--json").json["total"]["usage"]
    assert [text.split()[0] for *_, text in prompts] == ["Refunds", "Does", "Retry"]
    assert models[0] == ("claude-opus-4-8", 10)
    assert tokens == [("2026-07", usage["input"], usage["output"])]
    assert commands == [("pytest -q", 1), ("pytest -q tests/test_refund.py", 1)]
    assert files == [("payments/refund.py", 1), ("payments/webhooks.py", 1)]
    assert people == [("a", 1, 155), ("b", 1, 310)]
    assert parquet_tokens == [("codex", "2026-07", 310), ("gemini", "2026-08", 155)]
    parquet = connection.sql("FROM 'history-parquet/*/*/*.parquet'")
    assert len(parquet) == sum(len(read_turns(path)) for path in (cli.root / "team").rglob("*.jsonl"))
    assert set(parquet.columns) >= cli.run("schema").json["properties"].keys()
