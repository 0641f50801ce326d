"""The Python API, and the examples on its page."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from threading import Barrier

import pytest

import ai_history
from ai_history import (
    AmbiguousSessionIdError,
    Config,
    ConfigError,
    History,
    SessionNotFoundError,
    SessionQuery,
    TranscriptOptions,
    Turn,
    UsageError,
)
from tests.sessions import ClaudeSessionBuilder, build_github_token
from tests.support import REPOSITORY

EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs" / "api.md").read_text("utf-8"))


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_documented_example_runs_and_prints(index, cli, capsys):
    cli.install_fixture("demo")
    exec(EXAMPLES[index], {})
    assert capsys.readouterr().out.strip()


def test_every_public_name_can_be_imported():
    assert [getattr(ai_history, name).__name__ for name in ai_history.__all__] == ai_history.__all__


def test_summaries_equal_the_command_line_json(cli):
    cli.install_fixture("demo")
    assert [session.to_json() for session in History().list_sessions()] == cli.run("sessions", "--json").json["results"]


def test_turns_are_unredacted_models_and_rendering_is_redacted(cli):
    ClaudeSessionBuilder(cli).add_exchange(f"use {build_github_token()}").save()
    history = History()
    prompt, _ = history.iter_turns("s1")
    assert isinstance(prompt, Turn)
    assert prompt.text == f"use {build_github_token()}"
    assert "use [REDACTED:" in history.render_session("s1", TranscriptOptions(format="markdown")).content
    assert build_github_token() not in repr(history.list_sessions())


def test_query_accepts_single_strings_dates_and_a_limit(cli):
    ClaudeSessionBuilder(cli, "s1").add_exchange("one").save()
    ClaudeSessionBuilder(cli, "s2").add_exchange("two").add_exchange("three").save()
    history = History(str(cli.home))
    sessions = history.list_sessions(SessionQuery(agents="claude", since=date(2026, 7, 10), limit=1))
    assert ([session.id for session in sessions], sessions.total_count) == (["s2"], 2)
    assert history.list_sessions(SessionQuery(until=date(2026, 7, 9))) == []


@pytest.mark.parametrize("query", [SessionQuery(agents="nope"), SessionQuery(since="soon"), SessionQuery(limit=0)])
def test_invalid_query_is_a_usage_error(query):
    with pytest.raises(UsageError):
        History().list_sessions(query)


def test_errors_carry_their_values(cli):
    ClaudeSessionBuilder(cli, "abc-1").add_exchange("one").save()
    ClaudeSessionBuilder(cli, "abc-2").add_exchange("two").save()
    with pytest.raises(AmbiguousSessionIdError) as ambiguous:
        History().iter_turns("abc")
    assert sorted(ambiguous.value.candidates) == [("claude_code", "abc-1", "one"), ("claude_code", "abc-2", "two")]
    with pytest.raises(SessionNotFoundError) as not_found:
        History().iter_turns("xyz")
    assert pickle.loads(pickle.dumps(not_found.value)).session_id == "xyz"
    with pytest.raises(ConfigError) as invalid:
        History(config=cli.write_file("other.toml", "homes = 1")).list_sessions()
    assert invalid.value.key == "homes"


def test_config_object_replaces_the_file(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    assert History(config=Config(exclude_sessions=("s1",))).list_sessions() == []


def test_long_lived_instance_sees_new_sessions_and_turns(cli):
    chat = ClaudeSessionBuilder(cli, "s1").add_exchange("one").save()
    history = History()
    assert len(history.list_sessions()) == 1
    chat.add_exchange("two").save()
    ClaudeSessionBuilder(cli, "s2").add_exchange("three").save()
    assert len(list(history.iter_turns("s1"))) == 4
    assert next(history.iter_turns("s2")).text == "three"
    assert len(history.list_sessions()) == 2
    cli.write_config('exclude_sessions = ["s2"]')
    with pytest.raises(SessionNotFoundError):
        history.iter_turns("s2")


def test_instances_in_two_threads_keep_their_own_diagnostics(cli):
    for name in ("first", "second"):
        chat = ClaudeSessionBuilder(cli, name, home=f"{name}/").add_exchange("one").save()
        chat.path.write_bytes(b"{corrupt\n" + chat.path.read_bytes())
    barrier = Barrier(2)

    def collect_diagnostics(name):
        history, diagnostics = History(cli.home / name), set()
        for _ in range(20):
            barrier.wait(timeout=60)
            history.iter_turns(name)
            diagnostics.add(tuple((item.code, item.path.endswith(f"{name}.jsonl")) for item in history.diagnostics))
        return diagnostics

    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(collect_diagnostics, ("first", "second"))) == [{(("corrupt-data", True),)}] * 2


def test_export_defaults_to_the_project_of_the_working_directory(cli):
    ClaudeSessionBuilder(cli, "inside", cwd=cli.root).add_exchange("one").save()
    ClaudeSessionBuilder(cli, "outside").add_exchange("two").save()
    result = History().export_sessions()
    assert (result.new_count, result.output_directory) == (1, cli.root / ".history")


def test_importing_the_package_imports_nothing_else():
    program = "import sys, ai_history; print([name for name in sys.modules if name.startswith('ai_history.')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_rendering_a_summary_again_reads_its_new_turns(cli):
    history, session = History(), ClaudeSessionBuilder(cli).add_exchange("first").save()
    assert "second" not in history.render_session("s1").content
    [summary] = history.list_sessions()
    session.add_exchange("second").save()
    assert "second" in history.render_session(summary).content


def test_session_that_another_process_forgot_is_not_read(cli):
    ClaudeSessionBuilder(cli).add_exchange("first").save()
    history = History()
    [summary] = history.list_sessions()
    cli.run("forget", "s1", "--yes")
    with pytest.raises(SessionNotFoundError):
        history.iter_turns(summary)
