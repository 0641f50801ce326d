import json
import re

import pytest

from ai_history import History, TranscriptOptions
from ai_history.writers.token_estimate import estimate_tokens
from tests.sessions import ClaudeSessionBuilder, build_github_token

FORMATS = ["text", "markdown", "json"]


def add_edit(session, name):
    return session.add_tool_call("Write", {"file_path": f"/work/app/{name}", "content": "text " * 500}, "File created")


def save_session(cli, filler, exchange_count=60):
    session = add_edit(ClaudeSessionBuilder(cli).add_user_message(f"firstrequest {filler}"), "parser.py")
    for number in range(exchange_count):
        session.add_exchange(f"prompt{number}. {filler}", f"reply{number}. {filler}")
    return session.save()


def render_session(max_tokens, **options):
    return History().render_session("s1", TranscriptOptions(max_tokens=max_tokens, **options)).content


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("filler", ["some words " * 20, "数据库迁移" * 40, "🙂" * 30, "word " * 3000], ids=len)
@pytest.mark.parametrize("max_tokens", [1000, 4000])
def test_the_essentials_fit_the_budget(cli, format, filler, max_tokens):
    save_session(cli, filler)
    content = render_session(max_tokens, format=format)
    assert max_tokens / 2 < estimate_tokens(content) <= max_tokens
    assert [word for word in ("firstrequest", "parser.py", "prompt59", "reply59") if word not in content] == []
    assert "reply5." not in content
    assert json.loads(content)["omittedTurns"] if format == "json" else re.search(r"turns 2-\d+ omitted", content)


def test_shown_and_omitted_turns_cover_the_session(cli):
    save_session(cli, "words")
    document = json.loads(render_session(3000, format="json"))
    omitted = [number for gap in document["omittedTurns"] for number in range(gap["first"], gap["last"] + 1)]
    assert sorted(omitted + [turn["turn"] for turn in document["turns"]]) == list(range(1, 123))


def test_a_session_that_fits_is_complete(cli):
    ClaudeSessionBuilder(cli).add_exchange("word " * 1000, "the reply").save()
    content = render_session(1500)
    assert content.count("word") == 1000
    assert "omitted" not in content


def test_a_long_exchange_keeps_its_prompt_and_its_end(cli):
    session = ClaudeSessionBuilder(cli).add_exchange("firstrequest").add_user_message("lastrequest")
    for number in range(200):
        add_edit(session, f"module{number}.py")
    session.add_response("conclusion").save()
    content = render_session(2000, include_tools=True)
    assert estimate_tokens(content) <= 2000
    assert re.search(
        r"(?s)files omitted.*firstrequest.*lastrequest.*turns 4-\d+ omitted.*module199.*conclusion", content
    )


def test_a_session_that_ends_in_many_tool_calls_fits(cli):
    session = ClaudeSessionBuilder(cli).add_exchange("firstrequest")
    for number in range(100):
        session.add_tool_call("Bash", {"command": f"make step{number}"}, "output")
    session.save()
    assert "step99" in render_session(500, include_tools=True)


def test_files_changed_by_a_child_are_listed(cli):
    save_session(cli, "words")
    add_edit(ClaudeSessionBuilder(cli, "kid", parent="s1").add_user_message("childtask"), "child.py").save()
    content = cli.run("show", "s1", "--max-tokens", 1000).out
    assert "- child.py" in content
    assert "childtask" not in content


def test_truncation_does_not_expose_part_of_a_secret(cli):
    token = build_github_token()
    save_session(cli, f"{token} " * 300, 1)
    for max_tokens in range(500, 600, 9):
        content = render_session(max_tokens)
        assert "characters omitted" in content
        assert token[:8] not in content and token[-8:] not in content


def test_a_budget_that_is_too_small_names_one_that_works(cli):
    save_session(cli, "words " * 100)
    min_tokens = int(cli.run("show", "s1", "--max-tokens", 5, status=2).err.split()[-1])
    assert estimate_tokens(render_session(min_tokens)) <= min_tokens


@pytest.mark.parametrize("option", ["--format=jsonl", "--format=html", "--format=atif", "--verbose", "--turn=1"])
def test_unsupported_options_are_refused(cli, option):
    save_session(cli, "words", 1)
    assert "--max-tokens" in cli.run("show", "s1", "--max-tokens", 1000, option, status=2).err


def test_the_estimate_counts_every_byte_of_non_ascii_text():
    assert estimate_tokens("数据🙂é") == 12
