import json
import sys

import pytest

from ai_history import History, SessionQuery, TranscriptOptions
from tests.sessions import ClaudeSessionBuilder, build_github_token, build_thinking_block
from tests.support import list_fixture_cases


def export_trajectory(cli, *arguments):
    return cli.run("show", "s1", "--format", "atif", *arguments).json


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the official validator requires Python 3.12")
@pytest.mark.parametrize("case", list_fixture_cases())
def test_every_fixture_passes_the_official_validator(cli, case):
    from atif.v1 import Trajectory

    cli.install_fixture(case)
    history = History()
    sessions = history.list_sessions(SessionQuery(include_children=True))
    assert sessions or history.diagnostics
    for session in sessions:
        content = history.render_session(session, TranscriptOptions(format="atif")).content
        trajectory = Trajectory.model_validate_json(content, strict=True)
        assert trajectory.schema_version == "ATIF-v1.8"
        assert trajectory.final_metrics.total_completion_tokens == (session.usage or {}).get("output")
        assert len(trajectory.subagent_trajectories or ()) == session.child_count


def test_steps_have_tool_calls_and_usage(cli):
    session = ClaudeSessionBuilder(cli).add_user_message("prompt")
    session.add_tool_call("Bash", {"command": "make"}, "no rule", error=True)
    session.add_response(build_thinking_block("thought"), "reply")
    session.records[-1]["message"]["usage"] |= {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    session.save()
    trajectory = export_trajectory(cli)
    prompt, call, reply = trajectory["steps"]
    assert (prompt["source"], prompt["message"], reply["reasoning_content"]) == ("user", "prompt", "thought")
    assert call["tool_calls"][0]["arguments"] == {"command": "make"}
    [result] = call["observation"]["results"]
    assert (result["source_call_id"], result["content"]) == (call["tool_calls"][0]["tool_call_id"], "no rule")
    assert result["extra"]["is_error"]
    assert (reply["metrics"]["prompt_tokens"], reply["metrics"]["cached_tokens"]) == (130, 100)
    assert trajectory["final_metrics"]["total_prompt_tokens"] == 140


def test_children_are_embedded_and_linked_to_their_calls(cli):
    session = ClaudeSessionBuilder(cli).add_user_message("prompt")
    session.add_tool_call("Task", {"prompt": "first task"}, "done")
    session.add_tool_call("Task", {"prompt": "reworded"}, "agentId: two").save()
    ClaudeSessionBuilder(cli, "one", parent="s1").add_exchange("first task").save()
    ClaudeSessionBuilder(cli, "two", parent="s1", start=session.now).add_exchange("second task").save()
    trajectory = export_trajectory(cli)
    children = trajectory["subagent_trajectories"]
    assert [child["steps"][0]["message"] for child in children] == ["first task", "second task"]
    references = [step["observation"]["results"][0]["subagent_trajectory_ref"] for step in trajectory["steps"][1:]]
    assert references == [[{"trajectory_id": child["trajectory_id"]}] for child in children]


def test_an_abandoned_branch_counts_only_in_the_totals(cli):
    session = ClaudeSessionBuilder(cli).add_exchange("first").add_exchange("abandoned")
    session.add_user_message("second", parentUuid="s1-2").add_response("reply").save()
    trajectory = export_trajectory(cli)
    assert [step["extra"]["turn"] for step in trajectory["steps"]] == [1, 2, 5, 6]
    assert trajectory["final_metrics"]["total_completion_tokens"] == 15
    assert trajectory["notes"]


def test_secrets_are_redacted_unless_no_redact(cli):
    token = build_github_token()
    session = ClaudeSessionBuilder(cli, cwd=f"/work/{token}").set_title(token).add_exchange(token)
    session.add_tool_call("Bash", {"command": token}, token).save()
    ClaudeSessionBuilder(cli, "kid", parent="s1").add_exchange(token).save()
    assert token not in json.dumps(export_trajectory(cli))
    assert export_trajectory(cli, "--no-redact")["steps"][0]["message"] == token
