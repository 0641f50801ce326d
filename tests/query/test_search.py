import pytest

from tests.sessions import ClaudeSessionBuilder, build_thinking_block


def search_ids(cli, *arguments):
    return sorted(row["id"] for row in cli.run("search", "--json", *arguments).json["results"])


@pytest.fixture
def session(cli):
    ClaudeSessionBuilder(cli, "other").add_exchange("a question about pears", "and plums").save()
    ClaudeSessionBuilder(cli, "child", parent="s1").add_exchange("delegated kiwis").save()
    builder = (
        ClaudeSessionBuilder(cli)
        .set_title("Orchard plan")
        .add_user_message("plant apples")
        .add_response(build_thinking_block("maybe quince"), "and pears too")
    )
    return builder.add_tool_call("Bash", {"command": "dig --depth 3"}, "struck granite").save()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("pinned to **Vite 3**", "pinned to Vite 3"),
        ("pinned to Vite 3", "pinned to `Vite 3`"),
        ("see [the guide](https://example.com/a_(b)) first", "the guide first"),
        ("see [the guide](https://example.com/intro)", "example.com/intro"),
        ("_really_ un**believ**able", "really unbelievable"),
        ("wrapped\n  across lines", "wrapped across"),
        ("Die STRASSE", "straße"),
        ("große Straße hier", "STRASSE"),
        ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
        ("İSTANBUL", "istanbul"),
        ("cafe\u0301 au lait", "CAFÉ"),
        ("退款失败了", "款"),
        ("a 🧾 receipt", "🧾"),
        ("f(*args, **kwargs)", "**kwargs"),
        ("def __init__", "__init__"),
        ('NEAR("x" OR y) 100% C++ a.b\\c', 'near("x" or y) 100% c++ a.b\\c'),
        ("it’s “fine”", 'it\'s "fine"'),
        ("2 * 3", "*"),
    ],
)
def test_query_matches_text(cli, text, query):
    ClaudeSessionBuilder(cli).add_user_message(text).save()
    ClaudeSessionBuilder(cli, "other").add_user_message("unrelated words, args, kwargs, init").save()
    assert search_ids(cli, query) == ["s1"]


@pytest.mark.parametrize(
    ("text", "query"), [("axb", "a.b"), ("the rest", "there"), ("foo_bar", "foobar"), ("a b", "a_b")]
)
def test_query_does_not_match_text(cli, text, query):
    ClaudeSessionBuilder(cli).add_user_message(text).save()
    assert search_ids(cli, query) == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["pears"], ["other", "s1"]),
        (["pears", "apples"], ["s1"]),
        (["pears apples"], []),
        (["pears", "--limit", "5", "plums"], ["other"]),
        (["--query", "plums", "--query", "plant apples"], ["other", "s1"]),
        (["orchard", "quince", "dig --depth"], ["s1"]),
        (["command"], []),
        (["granite"], []),
        (["granite", "apples", "--tools"], ["s1"]),
        (["kiwis"], []),
        (["kiwis", "--include-subagents"], ["child"]),
        (["pears", "--agent", "codex"], []),
    ],
)
def test_searched_fields_and_filters(cli, session, arguments, expected):
    assert search_ids(cli, *arguments) == expected


def test_match_has_turn_number_and_field(cli, session):
    [row] = cli.run("find", "apples", "quince", "--json").json["results"]
    assert row["matches"] == [
        {"query": "apples", "turn": 1, "field": "prompt", "snippet": "plant apples"},
        {"query": "quince", "turn": 2, "field": "reasoning", "snippet": "maybe quince"},
    ]
    heading, snippet = cli.run("search", "apples").out.splitlines()[:2]
    assert heading.split()[:5] == ["s1", "2026-07-10", "10:00", "claude_code", "app"]
    assert snippet.split() == ["turn", "1", "prompt:", "plant", "apples"]


def test_nearby_terms_share_a_line(cli):
    ClaudeSessionBuilder(cli).set_title("Money").add_user_message(
        "the refund has a rounding fault, " + "and so on " * 40 + "in yen"
    ).save()
    _, first, second = cli.run("search", "refund", "rounding", "yen").out.strip().splitlines()
    assert "the refund has a rounding fault" in first
    assert second.endswith("in yen")


def test_snippet_is_truncated_around_the_match(cli):
    ClaudeSessionBuilder(cli).add_user_message("ß " * 200 + "needle" + " y" * 200).save()
    [row] = cli.run("search", "needle", "--json", "--excerpt-chars", "30").json["results"]
    snippet = row["matches"][0]["snippet"]
    assert (snippet[0], snippet[-1], "needle" in snippet, len(snippet) <= 30) == ("…", "…", True, True)


def test_only_changed_sessions_are_reindexed(cli, session):
    assert search_ids(cli, "figs") == []
    before = {path: path.stat().st_mtime_ns for path in cli.cache.rglob("*.conversation")}
    session.add_exchange("figs").save()
    assert search_ids(cli, "figs") == ["s1"]
    assert sum(path.stat().st_mtime_ns != mtime for path, mtime in before.items()) == 1
    session.path.unlink()
    assert search_ids(cli, "figs") == []
    assert not any(b"figs" in path.read_bytes() for path in cli.cache.rglob("*") if path.is_file())


@pytest.mark.parametrize("pattern", ["*.conversation", "*.conversation-vocabulary"])
@pytest.mark.parametrize("content", [None, b"", b"corrupt"])
def test_missing_or_corrupt_cache_file_is_rebuilt(cli, session, pattern, content):
    assert search_ids(cli, "apples") == ["s1"]
    for path in list(cli.cache.rglob(pattern)):
        path.unlink() if content is None else path.write_bytes(content)
    assert search_ids(cli, "apples") == ["s1"]


def test_limit_warning_and_usage_errors(cli, session):
    assert "--limit" in cli.run("search", "pears", "--limit", "1").err
    cli.run("search", status=2)
    cli.run("search", " ", status=2)
    cli.run("search", "pears", "--sort", "oldest", status=2)


@pytest.mark.parametrize("arguments", [["sessions"], ["search", "pears"]])
def test_column_headings_are_printed_only_on_a_terminal(cli, session, monkeypatch, arguments):
    assert "UPDATED" not in cli.run(*arguments).out
    monkeypatch.setattr(f"ai_history.cli.commands.{arguments[0]}.is_terminal", lambda stream: True)
    assert cli.run(*arguments).out.split()[:6] == ["ID", "UPDATED", "AGENT", "PROJECT", "TURNS", "TITLE"]
