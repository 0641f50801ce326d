import pytest

from tests.decoders.support import get_prompts, get_responses, get_tool_calls, get_tool_results

LOGS = ".local/share/gptme/logs"


def make_messages(*pairs):
    return [
        {"role": role, "content": content, "timestamp": f"2026-09-02T10:00:{index:02}.000100"}
        for index, (role, content) in enumerate(pairs)
    ]


def decode_messages(home, *pairs):
    home.write_file(f"{LOGS}/a/conversation.jsonl", make_messages(*pairs))
    return home.decode("gptme").turns


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("```save a.md\n```sh\nls\n```\n```", ("save", {"path": "a.md", "content": "```sh\nls\n```"})),
        ('@shell(c1): {"command": "echo }"}', ("shell", {"command": "echo }"})),
        ("<tool-use>\n<save args='a'>\nx\n</save>\n</tool-use>", ("save", {"path": "a", "content": "x"})),
    ],
)
def test_each_tool_format_is_a_call_and_not_text(home, markup, expected):
    turns = decode_messages(home, ("assistant", f"Before\n{markup}\nAfter"), ("system", "Output"))
    assert [(call.name, call.input) for call in get_tool_calls(turns)] == [expected]
    assert get_responses(turns) == ["Before\n\nAfter"]
    assert [result.output for result in get_tool_results(turns)] == ["Output"]


def test_example_code_block_stays_text(home):
    content = "Example:\n````markdown\n```shell\nls\n```\n````"
    turns = decode_messages(home, ("assistant", content))
    assert (get_responses(turns), get_tool_calls(turns)) == ([content], [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Fix ./a.py\n\n````a.py\nx = 1\n````", ["Fix ./a.py"]),
        ("Fix this\n\n```python\nx = 1\n```", ["Fix this\n\n```python\nx = 1\n```"]),
        ("<system>No tool call detected.</system>", []),
        ("/tokens", []),
    ],
)
def test_prompt_is_the_typed_text(home, content, expected):
    assert get_prompts(decode_messages(home, ("user", content), ("assistant", "Done"))) == expected


def test_fork_inherits_the_copied_messages(home, monkeypatch):
    monkeypatch.setenv("GPTME_LOGS_HOME", str(home.path / "moved"))
    messages = make_messages(("user", "One"), ("assistant", "Two"), ("user", "Three"))
    home.write_file("moved/origin/conversation.jsonl", messages[:2])
    home.write_file("moved/fork/conversation.jsonl", messages)
    sessions = home.decode("gptme").sessions
    assert [bool(turn.inherited) for turn in sessions["origin"]] == [False, False]
    assert [bool(turn.inherited) for turn in sessions["fork"]] == [True, True, False]
