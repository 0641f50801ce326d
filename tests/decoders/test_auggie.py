import pytest

from tests.decoders.pi_entries import make_session
from tests.decoders.support import get_prompts, get_responses


def make_document(*texts, **exchange):
    nodes = [{"type": 0, "text_node": {"content": text}} for text in texts]
    return {"sessionId": "s1", "chatHistory": [{"exchange": {"request_nodes": nodes, **exchange}}]}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["# For this specific question, follow these rules:\nBe brief\n\nUser message:\nWhy?"], "Why?"),
        (["# Ask mode is now disabled\n\nUser message:\n", "Go on"], "Go on"),
        (["<supervisor>Reminder</supervisor>", "See ", "this", "The user attached these files. a.py"], "See this"),
    ],
)
def test_injected_context_is_separated_from_typed_text(home, texts, expected):
    home.write_file(".augment/sessions/s1.json", make_document(*texts, request_message="".join(texts)))
    [turn] = home.decode("auggie").turns
    assert turn.text == expected
    assert turn.detail.startswith(texts[0][:20])


def test_fallback_fields_supply_prompt_and_prose(home):
    nodes = [{"type": 0, "content": "Hello"}, {"type": 2, "content": "Hello"}]
    home.write_file(".augment/sessions/s1.json", make_document(request_message="Hi", response_nodes=nodes))
    turns = home.decode("auggie").turns
    assert (get_prompts(turns), get_responses(turns)) == (["Hi"], ["Hello"])


def test_backup_is_read_only_without_its_original(home):
    home.write_file(".augment/sessions/s1-backup1.json", make_document("stale"))
    assert get_prompts(home.decode("auggie").turns) == ["stale"]
    home.write_file(".augment/sessions/s1.json", make_document("current"))
    assert get_prompts(home.decode("auggie").turns) == ["current"]


@pytest.mark.parametrize("variable", ["AUGMENT_CACHE_DIR", "AUGGIE_CODING_AGENT_DIR"])
def test_environment_variables(home, monkeypatch, variable):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    home.write_file("moved/sessions-v2/--o--/s1.jsonl", make_session("s1"))
    assert list(home.decode("auggie").sessions) == ["s1"]
