import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses
from tests.support import read_all_files

HISTORY = "orchard/.aider.chat.history.md"
TOKENS = "> Tokens: 90 sent, 9 received.  \n"


def format_header(time="09:00:00", edit_format="diff"):
    return f"\n# aider chat started at 2026-05-01 {time}\n\n> Model: wren-1 with {edit_format} edit format  \n"


def format_prompt(text):
    return "\n" + "".join(f"#### {line}  \n" for line in text.split("\n"))


def format_reply(text, after=TOKENS):
    return f"\n{text}\n\n{after}"


def decode_records(home, *parts, input_history=()):
    home.write_file(HISTORY, "".join(parts))
    inputs = (f"\n# 2026-05-01 09:00:{second:02}.000000\n+{text}\n" for second, text in enumerate(input_history, 1))
    home.write_file("orchard/.aider.input.history", "".join(inputs))
    return home.decode("aider", known_directories=[home.path / "orchard"]).turns


def export_records(cli, home, *parts, input_history=()):
    home.write_file(HISTORY, "".join(parts))
    inputs = (f"\n# 2026-05-01 09:00:{second:02}.000000\n+{text}\n" for second, text in enumerate(input_history, 1))
    home.write_file("orchard/.aider.input.history", "".join(inputs))
    [turns] = export_turns(cli).values()
    return turns


@pytest.mark.parametrize(
    "prose",
    [
        "#### Heading\n\n> quote\n\n# Title",
        "> A verse  \n> with breaks  \n\nAnd:\n\n> another  \n\nDone.",
        "First\n\n#### A heading with a break  \nText",
        "```\n\n#### In a block  \n\n# aider chat started at 2026-01-01 00:00:00\n\n> Aider v1  \n```",
    ],
)
def test_reply_may_contain_aider_markup(home, prose):
    turns = decode_records(
        home, format_header(), format_prompt("a"), format_reply(prose), format_prompt("b"), input_history=["a", "b"]
    )
    assert (get_prompts(turns), get_responses(turns)) == (["a", "b"], [prose])


@pytest.mark.parametrize("input_history", [["a", "b"], []])
def test_trimmed_trailing_spaces_are_tolerated(home, input_history):
    prose = "#### Cause\n\nFrost.\n\n#### Cure\n\n> Wait\n\nThen prune."
    history = format_header() + format_prompt("a") + format_reply(prose) + format_prompt("b") + format_reply("B")
    turns = decode_records(home, history.replace("  \n", "\n"), input_history=input_history)
    assert (get_prompts(turns), get_responses(turns)) == (["a", "b"], [prose, "B"])


def test_crlf_and_empty_lines_in_prompts(home):
    history = format_header() + format_prompt("<blank>") + format_prompt("a\n\n  b") + format_reply("A")
    turns = decode_records(home, history.replace("\n", "\r\n"))
    assert (get_prompts(turns), get_responses(turns)) == (["a\n\n  b"], ["A"])


def test_multiline_notices_and_second_reply(home):
    tokens = "> Tokens: 2.4k sent, 1k cache write, 400 cache hit, 7 received.\nCost: $0.02 message, $0.05 session.  \n"
    report = "# 1 SEARCH/REPLACE block failed to match!\n\n## No match\n>>>>>>> REPLACE\n\nTry again."
    turns = decode_records(
        home, format_header(), format_prompt("a"), format_reply("A", f"{tokens}> {report}  \n"), format_reply("Again")
    )
    assert (get_responses(turns), get_event_details(turns, "notice")) == (["A", "Again"], [report])
    usage = {"input": 1000, "output": 7, "cacheRead": 400, "cacheWrite": 1000, "reasoning": None, "cost": 0.02}
    assert turns[2].usage.model_dump(by_alias=True) == usage


def test_interrupted_reply_with_unclosed_fence(home):
    interrupt = ">  \n> ^C again to exit  \n"
    turns = decode_records(
        home,
        format_header(),
        format_prompt("a"),
        interrupt,
        format_reply("```\ncut", ""),
        format_prompt("b"),
        format_reply("```\nx\n```"),
    )
    assert (get_prompts(turns), get_responses(turns)) == (["a", "b"], ["```\ncut", "```\nx\n```"])


def test_architect_plan_is_not_a_prompt(home):
    editor = "> Editor model: wren-mini with editor-diff edit format  \n"
    plan = [
        format_prompt("a"),
        format_reply("<think>\nHm\n</think>\n\nDo this.\n\nThen that."),
        format_prompt("Do this.\n\nThen that."),
    ]
    turns = decode_records(
        home,
        format_header(edit_format="architect"),
        editor,
        *plan,
        format_reply("Edited"),
        format_prompt("b"),
        format_reply("B"),
    )
    assert get_prompts(turns) == ["a", "b"]
    assert [turn.model for turn in turns if turn.model] == ["wren-1", "wren-mini", "wren-1"]


def test_echoes_are_dropped_and_repeated_prompts_are_kept(home):
    remembered = format_prompt("Add file to the chat? (Y)es/(N)o/(A)ll/(S)kip all/(D)on't ask again [Yes]: all")
    prompt_lines = [format_prompt("/ask ok"), format_prompt("ok"), format_reply("ok"), remembered, format_prompt("ok")]
    turns = decode_records(
        home,
        format_header(),
        *prompt_lines,
        format_prompt("/lint"),
        format_prompt("# Fix any errors below, if possible."),
    )
    assert get_prompts(turns) == ["/ask ok", "ok", "/lint"]


def test_timestamps_come_from_input_history(home):
    records = [format_prompt(text) + format_reply("Yes") for text in ("a", "a", "b", "a")]
    turns = decode_records(home, format_header(), *records, input_history=["a", "n", "b", "a"])
    assert [turn.timestamp[17:19] for turn in turns if turn.role == "user"] == ["01", "01", "03", "04"]


def test_added_files_and_model_change(home):
    records = ("Added a.py to the chat", "Added 3 lines of output to the chat.", "Model: wren-2 with diff edit format")
    notices = "".join(f"> {notice}  \n" for notice in records)
    turns = decode_records(
        home, format_header(), format_prompt("/add a.py"), notices, format_prompt("a"), format_reply("A")
    )
    assert (turns[-2].context_files, turns[-1].model) == (["a.py"], "wren-2")


def test_session_ids_are_unique_and_independent_of_path(home):
    run = format_header() + format_prompt("a") + format_reply("A")
    path = home.write_file(HISTORY, run + run + format_header("10:00:00"))
    first, second = sorted(home.decode("aider", known_directories=[path.parent]).sessions)
    assert second == f"{first}-2"
    path.parent.rename(home.path / "grove")
    assert sorted(home.decode("aider", known_directories=[home.path / "grove"]).sessions) == [first, second]


def test_appended_run_is_not_duplicated(cli, home):
    first = [format_header(), format_prompt("a"), format_reply("A")]
    export_records(cli, home, *first)
    turns = export_records(cli, home, *first, "> Commit 1234567 Fix  \n", format_prompt("a"), format_reply("A"))
    assert [turn.role for turn in turns] == ["system", "user", "assistant", "system", "user", "assistant"]


def test_log_relocated_by_environment_has_no_project(home, monkeypatch):
    monkeypatch.setenv(
        "AIDER_CHAT_HISTORY_FILE", str(home.write_file("logs/chat.md", format_header() + format_prompt("a")))
    )
    monkeypatch.setenv("AIDER_INPUT_HISTORY_FILE", str(home.write_file("logs/input", "# 2026-05-01 09:07:00.0\n+a\n")))
    [turns] = home.decode("aider").sessions.values()
    assert (turns[1].project_path, turns[1].timestamp) == (None, "2026-05-01T09:07:00.000Z")


def test_markdown_formatter_output_is_parsed(home):
    opening = format_header() + "> Git repo: none\n"
    prompt_lines = "\n#### /clear\n\n#### Prune the pears,\n\n####\n\n#### then the plums\n"
    turns = decode_records(
        home,
        opening,
        prompt_lines,
        format_reply("Done", TOKENS.replace("  ", "")),
        format_prompt("b"),
        format_reply("B"),
    )
    assert (get_prompts(turns), get_responses(turns)) == (
        ["/clear", "Prune the pears,\n\nthen the plums", "b"],
        ["Done", "B"],
    )


def test_multiline_command_line_is_one_notice(home):
    line = "aider --message Prune\n\nthe pears --yes"
    opening = format_header().replace("> Model", f"> {line}  \n> Model")
    turns = decode_records(home, opening, format_prompt("Prune\n\nthe pears"), format_reply("Done"))
    assert (get_event_details(turns, "context")[0], get_prompts(turns), get_responses(turns)) == (
        line,
        ["Prune\n\nthe pears"],
        ["Done"],
    )


def test_run_started_by_watched_file_keeps_replies_and_id(cli, home):
    watched = format_header() + format_reply("Pruned.\n\n#### Why\n\nFrost.")
    assert get_responses(export_records(cli, home, watched)) == ["Pruned.\n\n#### Why\n\nFrost."]
    turns = export_records(
        cli,
        home,
        watched,
        format_prompt('Find the "AI" comments below'),
        format_reply("A"),
        format_prompt("b"),
        format_reply("B"),
    )
    assert (get_prompts(turns), get_responses(turns)[1:]) == (["b"], ["A", "B"])


@pytest.mark.parametrize(
    "retry", ["I added these files to the chat: a.py", "# 2 SEARCH/REPLACE blocks failed to match!"]
)
def test_browser_retries_are_not_prompts(home, retry):
    turns = decode_records(
        home, format_header(), format_prompt("a"), format_reply("A"), format_prompt(retry), format_reply("B")
    )
    assert (get_prompts(turns), get_event_details(turns, "context")[-1]) == (["a"], retry)


def test_legacy_model_notice_is_parsed(home):
    turns = decode_records(home, format_header().replace("Model:", "Models:"), format_prompt("a"), format_reply("A"))
    assert turns[-1].model == "wren-1"


@pytest.mark.parametrize(
    ("settings", "value", "log", "project"),
    [
        ("orchard", "logs/chat.md  # tidy", "orchard/logs/chat.md", "orchard"),
        ("orchard", '"my logs/chat.md"', "orchard/my logs/chat.md", "orchard"),
        ("orchard", "../vineyard/chat.md", "vineyard/chat.md", None),
        (".", "'.aider/chat.md'\r", "orchard/.aider/chat.md", "orchard"),
        (".", "{home}/logs/chat.md", "logs/chat.md", None),
    ],
)
def test_config_relocates_history_files(cli, home, settings, value, log, project):
    home.write_file(log, format_header() + format_prompt("a"))
    inputs = home.write_file("inputs", "# 2026-05-01 09:07:00.0\n+a\n")
    lines = f"api-key: wren=hush\nchat-history-file: {value.format(home=home.path)}\ninput-history-file: {inputs}\n"
    home.write_file(f"{settings}/.aider.conf.yml", lines)
    [turns] = export_turns(cli).values()
    assert (get_prompts(turns), turns[1].cwd) == (["a"], project and str(home.path / project))
    assert project is None or turns[1].timestamp == "2026-05-01T09:07:00.000Z"
    assert not any(b"hush" in content for content in read_all_files(cli.cache).values())


def test_version_and_usage_line_are_kept(home):
    turns = decode_records(home, format_header(), "> Aider v0.86.2  \n", format_prompt("a"), format_reply("A"))
    assert (turns[-1].agent_version, turns[-1].metadata) == ("0.86.2", {"usage": "Tokens: 90 sent, 9 received."})
