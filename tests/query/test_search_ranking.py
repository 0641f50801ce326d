from datetime import timedelta

import pytest

from ai_history import History
from ai_history.common.errors import UsageError
from tests.sessions import START, ClaudeSessionBuilder, build_github_token

FILLER = " and so on" * 30


def create_session(cli, session_id, *, age_days=0):
    return ClaudeSessionBuilder(cli, session_id, start=START - timedelta(days=age_days))


def search_ids(cli, *arguments):
    return [row["id"] for row in cli.run("search", "--json", *arguments).json["results"]]


@pytest.mark.parametrize(
    ("better_text", "worse_text"),
    [
        ("could we drop the timeout", f"drop it{FILLER} timeout"),
        ("could we drop the timeout", "backdrop setTimeout"),
        ("could we drop the timeout", "drop_table timeout_ms"),
        ("_drop_ the **timeout**", "drops the timeouts"),
        ("drops the timeouts", "dropdown timeoutHandler"),
        ("could we drop the timeout", "see\n```\ndrop timeout\n```"),
    ],
)
def test_better_passage_outranks_newer_session(cli, better_text, worse_text):
    create_session(cli, "better", age_days=1).add_user_message(better_text).save()
    create_session(cli, "worse").add_user_message(worse_text).save()
    assert search_ids(cli, "drop", "timeout") == ["better", "worse"]
    assert search_ids(cli, "drop", "timeout", "--sort", "recent") == ["worse", "better"]


def test_prompts_outrank_replies_and_tools_and_recency_breaks_ties(cli):
    create_session(cli, "old-prompt", age_days=4).add_exchange("needle", "ok").save()
    create_session(cli, "new-prompt", age_days=3).add_exchange("needle", "ok").save()
    create_session(cli, "reply", age_days=2).add_exchange("go", "needle").save()
    create_session(cli, "call", age_days=1).add_exchange("go").add_tool_call("Bash", {"command": "needle"}, "").save()
    create_session(cli, "output").add_exchange("go").add_tool_call("Bash", {"command": "ls"}, "needle").save()
    expected = ["new-prompt", "old-prompt", "reply", "call", "output"]
    assert search_ids(cli, "needle", "--tools") == expected
    assert search_ids(cli, "needle", "--limit", "2") == expected[:2]


def test_rare_term_outweighs_common_term(cli):
    create_session(cli, "rare", age_days=1).add_exchange("quokka", "test").save()
    create_session(cli, "common").add_exchange("test", "quokka").save()
    create_session(cli, "other").add_exchange("test", "ok").save()
    assert search_ids(cli, "test", "quokka") == ["rare", "common"]


def test_first_snippet_is_the_best_passage(cli):
    builder = create_session(cli, "s1").add_exchange("the backdrop", "a timeout")
    builder.add_exchange(f"timeout{FILLER}, could we drop the timeout").save()
    [hit] = History().search_sessions("drop timeout")
    assert hit.matches[0].turn_number == 3
    assert "could we drop the timeout" in str(hit.matches[0].snippet)


@pytest.mark.parametrize(
    ("words", "missing_terms", "corrections"),
    [
        (["refund", "rounding", "walrus"], ["walrus"], []),
        (["refund", "roudning"], [], [{"query": "roudning", "spelling": "Rounding"}]),
        (["rounding refund"], ["rounding refund"], []),
    ],
)
def test_suggestions_are_separate_from_results(cli, words, missing_terms, corrections):
    create_session(cli, "s1").add_user_message("the refund has a Rounding error").save()
    create_session(cli, "other").add_user_message("unrelated").save()
    report = cli.run("search", "--json", *words).json
    assert (report["count"], report["results"]) == (0, [])
    [row] = report["suggestions"]
    assert (row["id"], row["missingTerms"], row["corrections"]) == ("s1", missing_terms, corrections)
    result = cli.run("search", *words)
    assert result.out == ""
    assert "not a match" in result.err
    hits = History().search_sessions(words)
    assert (hits, [hit.session.id for hit in hits.suggestions]) == ([], ["s1"])


def test_secret_is_not_suggested_as_a_spelling(cli):
    token = build_github_token()
    create_session(cli, "s1").add_user_message(f"use {token} here").save()
    assert History().search_sessions([token[:-1] + "Z"]).suggestions == []


def test_long_lived_history_sees_changes(cli):
    history, builder = History(), create_session(cli, "s1").add_exchange("apples").save()
    assert history.search_sessions("quince") == []
    builder.add_exchange("quince").save()
    assert [hit.session.id for hit in history.search_sessions("quince")] == ["s1"]


def test_invalid_sort_is_a_usage_error(cli):
    with pytest.raises(UsageError):
        History().search_sessions("word", sort="oldest")
