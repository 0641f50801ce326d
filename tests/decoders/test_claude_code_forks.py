"""The differences of the agents that use Claude Code's format."""

from tests.decoders.support import get_prompts, get_tool_calls, get_tool_results


def test_openclaude_ignores_the_claude_code_variable(home, cli, monkeypatch):
    cli.install_fixture("openclaude/branch")
    moved_store = (home.path / ".openclaude").rename(home.path / "moved")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(moved_store))
    assert home.decode("openclaude").sessions == {}
    monkeypatch.setenv("OPENCLAUDE_CONFIG_DIR", str(moved_store))
    assert home.decode("openclaude").turns[0].origin_session_id == "o1"


def test_qoder_input_includes_the_cache_and_the_sidecar_has_the_title(home, cli):
    cli.install_fixture("qoder/sessions")
    _, response = home.decode("qoder").sessions["q1"]
    assert (response.usage.input, response.usage.cache_read) == (200, 700)
    assert (response.title, response.origin_session_id) == ("Dry rows", "q0")


def test_iflow_repeats_running_calls_and_has_no_branches(home, cli):
    cli.install_fixture("iflow/session")
    turns = home.decode("iflow").sessions["f1"]
    assert [call.id for call in get_tool_calls(turns)] == ["a", "b", "c"]
    assert [(result.output, result.is_error) for result in get_tool_results(turns)] == [
        ("B,dry", False),
        ("No such file", True),
        ("Modified", False),
    ]
    assert get_prompts(turns) == ["Rename row B", "Thanks"]
