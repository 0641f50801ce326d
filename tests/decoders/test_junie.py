from tests.decoders.support import get_prompts, get_tool_calls


def make_prompt(text, **fields):
    return {"kind": "UserPromptEvent", "requestId": text, "prompt": text, **fields}


def make_agent_event(kind, **fields):
    return {"kind": "SessionA2uxEvent", "event": {"agentEvent": {"kind": kind, **fields}}}


def decode_events(home, *records):
    home.write_file(".junie/sessions/j1/events.jsonl", list(records))
    return home.decode("junie").turns


def test_prompt_is_the_displayed_text_and_a_dropped_prompt_is_inactive(home):
    dropped = {"kind": "UserMessagesDroppedFromHistory", "userMessageIds": ["Two"]}
    turns = decode_events(home, make_prompt("Expanded", presentablePrompt="One"), make_prompt("Two"), dropped)
    assert (get_prompts(turns), turns[0].detail, turns[1].active) == (["One"], "Expanded", False)


def test_blocks_of_one_step_are_one_call(home):
    view = make_agent_event("ViewFilesBlockUpdatedEvent", stepId="s1", files=[{"relativePath": "a.py"}])
    generic = make_agent_event("ToolBlockUpdatedEvent", stepId="s1", status="COMPLETED")
    calls = get_tool_calls(decode_events(home, generic, view, generic))
    assert [(call.name, call.summary) for call in calls] == [("ViewFiles", "a.py")]


def test_usage_is_summed_per_prompt_and_model(home):
    usage = make_agent_event("LlmResponseMetadataEvent", modelUsage=[{"model": "m", "outputTokens": 4}])
    turns = decode_events(home, make_prompt("One"), usage, usage, make_prompt("Two"), usage)
    assert [(turn.model, turn.usage.output) for turn in turns if turn.usage] == [("m", 8), ("m", 4)]


def test_environment_and_server_settings_are_not_exported(home):
    variables = [{"key": "NAME", "value": "private-value"}]
    prompt = make_prompt("One", extraAttachments=[{"mcpServers": [{"env": variables}]}])
    [turn] = decode_events(home, prompt, make_agent_event("EnvironmentVariablesUpdatedEvent", env=variables))
    assert "private-value" not in turn.model_dump_json()
