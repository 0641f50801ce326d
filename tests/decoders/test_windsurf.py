import pytest

from tests.decoders.support import get_event_details, get_prompts

PROMPT = {"type": "user_input", "user_input": {"user_response": "Hi"}}


@pytest.mark.parametrize("store", [".codeium/windsurf", ".codeium"])
def test_encrypted_conversations_without_a_transcript_are_counted(home, store):
    for session_id in "abc":
        home.write_file(f"{store}/cascade/{session_id}.pb", b"\x9c\x01")
    home.write_file(".windsurf/transcripts/a.jsonl", [PROMPT])
    result = home.decode("windsurf")
    assert get_prompts(result.sessions["a"]) == ["Hi"]
    [diagnostic] = result.diagnostics
    assert (diagnostic.code, diagnostic.message.split()[0]) == ("unsupported-store", "2")


def test_encrypted_store_is_reported_when_there_are_no_transcripts(home):
    path = home.write_file(".codeium/windsurf/cascade/a.pb", b"\x9c\x01")
    result = home.decode("windsurf")
    assert result.sessions == {}
    assert [diagnostic.path for diagnostic in result.diagnostics] == [str(path.parent)]


def test_unknown_step_type_is_preserved(home):
    step = {"type": "view_file", "view_file": {"path": "a.py"}}
    home.write_file(".windsurf/transcripts/a.jsonl", [PROMPT, step])
    assert get_event_details(home.decode("windsurf").turns, "unknown") == [step]
