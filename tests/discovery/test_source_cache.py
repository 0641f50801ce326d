"""The cached result of a discovery always equals that of a new one."""

import os
import shutil

import pytest

from ai_history.decoders.registry import AGENTS
from ai_history.discovery.agent_run import AgentRun
from ai_history.discovery.sources import SourceDiscovery
from ai_history.stores.home import HomeDirectory
from tests.sessions import ClaudeSessionBuilder
from tests.support import list_fixture_cases

CACHED_CASES = [
    case for case in list_fixture_cases() if (agent := AGENTS.get(case.split("/")[0])) and agent.has_recorded_inputs
]


def discover_sessions(cache_directory, agent="claude_code", **options):
    discovery = SourceDiscovery([HomeDirectory()], [], cache_directory, [], search_homes=True, **options)
    sessions = {
        key: session._replace(sources=[*session.sources]) for key, session in discovery.get_sessions(agent).items()
    }
    discovery.close()
    return sessions, discovery.diagnostics[agent]


@pytest.mark.parametrize("case", CACHED_CASES)
def test_every_deleted_added_or_changed_file_is_noticed(cli, case):
    cli.install_fixture(case)
    agent, fresh_directory = case.split("/")[0], cli.cache / "fresh"

    def assert_cache_is_current():
        shutil.rmtree(fresh_directory, ignore_errors=True)
        assert discover_sessions(cli.cache / "kept", agent) == discover_sessions(fresh_directory, agent)

    assert discover_sessions(cli.cache / "kept", agent)[0]
    for path in sorted(filter(os.path.isfile, cli.home.rglob("*"))):
        content = path.read_bytes()
        path.unlink()
        assert_cache_is_current()
        for new_content in (b"", content):
            path.write_bytes(new_content)
            assert_cache_is_current()


def test_decoder_does_not_run_while_its_inputs_are_unchanged(cli, monkeypatch):
    ClaudeSessionBuilder(cli).add_exchange("First prompt").save()
    expected = discover_sessions(cli.cache)
    monkeypatch.delattr(AgentRun, "iter_sources")
    assert discover_sessions(cli.cache) == expected
    assert list(expected[0]) == ["s1"]


def test_new_retention_setting_is_noticed(cli):
    session = ClaudeSessionBuilder(cli).add_exchange("First prompt").save()
    os.utime(session.path, (1_000_000, 1_000_000))
    assert discover_sessions(cli.cache)[0]["s1"].deletion_time == 1_000_000 + 30 * 86400
    cli.write_file(".claude/settings.json", {"cleanupPeriodDays": 2})
    assert discover_sessions(cli.cache)[0]["s1"].deletion_time == 1_000_000 + 2 * 86400


def test_excluded_and_deleted_sessions_leave_the_cache(cli):
    for session_id in ("kept-session", "excluded-session"):
        ClaudeSessionBuilder(cli, session_id).add_exchange("First prompt").save()
    assert len(discover_sessions(cli.cache, uncached_ids=["excluded-session"])[0]) == 2
    content = b"".join(path.read_bytes() for path in cli.cache.glob("claude_code.*"))
    assert (b"kept-session" in content, b"excluded-session" in content) == (True, False)
    shutil.rmtree(cli.home / ".claude")
    discover_sessions(cli.cache)
    assert list(cli.cache.glob("claude_code.*")) == []
