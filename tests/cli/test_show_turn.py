import pytest

from ai_history import History, TranscriptOptions, UsageError
from tests.sessions import ClaudeSessionBuilder, build_thinking_block

FORMATS = ["text", "markdown", "html", "json", "jsonl", "atif"]


@pytest.fixture(autouse=True)
def session(cli):
    session = ClaudeSessionBuilder(cli).set_title("titleword").add_exchange("firstword")
    session.add_user_message("secondword").add_tool_call("Bash", {"command": "ls"}, "otheroutput")
    output = "filler\n" * 1000 + "outputword\n" + "filler\n" * 1000
    session.add_tool_call("Bash", {"command": "make callword"}, output)
    session.add_response(build_thinking_block("reasoningword"), "replyword")
    session.add_user_message("<local-command-stdout>eventword</local-command-stdout>")
    parent_id = session.records[-1]["uuid"]
    session.add_exchange("abandonedword", "discardedword")
    session.add_user_message("thirdword", parentUuid=parent_id).add_response("ok").add_exchange("fourthword")
    return session.save()


def find_turn(cli, word):
    return cli.run("show", "s1", "--grep", word, "--json").json["matches"][0]["turn"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["title", "reply", "call", "output", "reasoning", "event", "abandoned", "discarded"])
def test_the_matching_text_is_shown(cli, format, name):
    output = cli.run("show", "s1", "--turn", find_turn(cli, f"{name}word"), "--format", format).out
    assert f"{name}word" in output


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_values_that_a_page_omits_are_shown(cli, format):
    session = ClaudeSessionBuilder(cli, "s2").add_user_message("prompt")
    arguments = {"file_path": "/work/app/a.py", "old_string": "a", "new_string": "b", "reason": "argumentword"}
    session.add_tool_call("Edit", arguments, "done")
    session.add("system", subtype="compact_boundary", compactMetadata={"trigger": "triggerword"}).save()
    for word in ("argumentword", "/work/app/a.py", "triggerword"):
        turn = cli.run("show", "s2", "--grep", word, "--json").json["matches"][0]["turn"]
        assert word in cli.run("show", "s2", "--turn", turn, "--format", format).out


def test_only_the_turn_that_search_reported_is_expanded(cli):
    [match] = cli.run("search", "outputword", "--tools", "--json").json["results"][0]["matches"]
    for format in ("text", "markdown"):
        output = cli.run("show", "s1", "--turn", match["turn"], "--format", format).out
        words = ["firstword", "secondword", "otheroutput", "outputword", "reasoningword", "replyword", "thirdword"]
        assert [word for word in words if word in output] == ["secondword", "outputword", "replyword"]


@pytest.mark.parametrize(
    ("word", "context", "expected"),
    [
        ("firstword", 0, "first"),
        ("firstword", 1, "first second"),
        ("thirdword", 1, "second third fourth"),
        ("fourthword", 99, "first second third fourth"),
        ("discardedword", 0, "abandoned"),
        ("discardedword", 1, "second abandoned third"),
    ],
)
def test_context_counts_exchanges(cli, word, context, expected):
    turns = cli.run("show", "s1", "--turn", find_turn(cli, word), "--context", context, "--json").json["turns"]
    prompts = [turn for turn in turns if turn["role"] == "user"]
    assert [turn["text"].removesuffix("word") for turn in prompts] == expected.split()
    assert [turn.get("active", True) for turn in prompts] == [name != "abandoned" for name in expected.split()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--turn 0", "positive integer"),
        ("--turn x", "positive integer"),
        ("--turn 1.5", "positive integer"),
        ("--turn 99", "turn 99 is out of range; the session has 13 turns"),
        ("--turn 1 --context=-1", "non-negative integer"),
        ("--context 1", "needs --turn"),
        ("--turn 1 --tail 1", "contradict"),
        ("--turn 1 --grep x", "contradict"),
    ],
)
def test_invalid_arguments_are_usage_errors(cli, arguments, message):
    assert message in cli.run("show", "s1", *arguments.split(), status=2).err


def test_the_api_selects_and_validates_the_turn():
    assert "firstword" in History().render_session("s1", TranscriptOptions(turn=2)).content
    for turn in (0, -1, "2", True, 99):
        with pytest.raises(UsageError):
            History().render_session("s1", TranscriptOptions(turn=turn))
