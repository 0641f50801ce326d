import json

import pytest

from ai_history import SessionNotFoundError, UsageError
from ai_history.mcp.paging import DEFAULT_PAGE_BYTES
from ai_history.mcp.tools import HistoryTools
from tests.sessions import ClaudeSessionBuilder, build_github_token, create_repository, run_git


@pytest.fixture
def tools():
    return HistoryTools((), (), None)


def read_all_results(tool, **arguments):
    results, offset = [], 0
    while offset is not None:
        answer = tool(**arguments, offset=offset)
        assert len(answer.encode()) <= DEFAULT_PAGE_BYTES
        page = json.loads(answer)
        results += page["results"]
        offset = page["nextOffset"]
    return results


def test_pages_reach_every_session_once(cli, tools):
    for number in range(70):
        ClaudeSessionBuilder(cli, f"s{number}").add_exchange(f"migration {number} " + "数据" * 200).save()
    for results in (read_all_results(tools.list_sessions), read_all_results(tools.search_sessions, query="migration")):
        assert sorted(result["id"] for result in results) == sorted(f"s{number}" for number in range(70))


def test_a_search_without_matches_has_suggestions(cli, tools):
    ClaudeSessionBuilder(cli).add_exchange("the database migration").save()
    page = json.loads(tools.search_sessions("database migration zebra"))
    assert page["results"] == []
    assert [(row["id"], row["missingTerms"]) for row in page["suggestions"]] == [("s1", ["zebra"])]


@pytest.mark.parametrize("text", ["word " * 9000, "数据🙂" * 5000, '"\\\x01\x9b' * 4000], ids=len)
def test_pages_reach_all_of_a_huge_turn(cli, tools, text):
    ClaudeSessionBuilder(cli).add_exchange("prompt", f"{text}end").save()
    passages = read_all_results(tools.read_session, id="s1")
    assert "".join(passage["text"] for passage in passages if passage["turn"] == 2) == f"{text}end"


def test_a_page_boundary_does_not_expose_a_secret(cli, tools):
    token = build_github_token()
    ClaudeSessionBuilder(cli, cwd=f"/work/{token}").add_exchange("prompt", f"{token}," * 500).save()
    assert token[-8:] not in str(read_all_results(tools.read_session, id="s1"))
    assert token[-8:] not in tools.list_sessions() + tools.search_sessions("prompt") + tools.read_session("s1")


def test_the_first_page_has_the_requested_turn_or_text(cli, tools):
    session = ClaudeSessionBuilder(cli).add_exchange("prompt", "filler " * 3000)
    session.add_tool_call("Bash", {"command": "make"}, "filler " * 3000 + "the Needle").save()
    assert json.loads(tools.read_session("s1", turn=2))["results"][0]["text"] == "prompt"
    assert json.loads(tools.read_session("s1", turn=3))["results"][0]["field"] == "toolCall"
    assert "Needle" in tools.read_session("s1", turn=3, find="needle")
    with pytest.raises(UsageError):
        tools.read_session("s1", find="needle")


def test_answers_follow_the_stores_and_the_configuration(cli, tools):
    session = ClaudeSessionBuilder(cli).add_exchange("first").save()
    assert "ticket" not in tools.read_session("s1") + tools.search_sessions("ticket")
    session.add_exchange("ticket ACME-1234").save()
    assert "ACME-1234" in tools.read_session("s1") and "ACME-1234" in tools.search_sessions("ticket")
    cli.write_config("secret_patterns = ['ACME-[0-9]+']")
    assert "ACME-1234" not in tools.read_session("s1") + tools.search_sessions("ticket") + tools.format_error(
        "ACME-1234"
    )
    cli.write_config("exclude_sessions = ['s1']")
    assert json.loads(tools.list_sessions())["results"] == []


def test_session_is_decoded_once_while_its_family_is_unchanged(cli, tools, monkeypatch):
    ClaudeSessionBuilder(cli).add_exchange("first", "filler " * 3000).add_exchange("second").save()
    first_page = tools.read_session("s1")
    ClaudeSessionBuilder(cli, "other").add_exchange("unrelated").save()
    monkeypatch.delattr("ai_history.query.lookup.load_sessions")
    assert tools.read_session("s1") == first_page
    assert json.loads(tools.read_session("s1", turn=3))["results"][0]["text"] == "second"


def test_retained_session_is_redacted_of_a_secret_that_a_new_child_reveals(cli, tools):
    password = "plum" + "Orchard" + "7731x"
    ClaudeSessionBuilder(cli).add_exchange(f"try {password} now").save()
    assert password in tools.read_session("s1") and password in tools.search_sessions("try")
    child = ClaudeSessionBuilder(cli, "child", parent="s1").add_user_message("task")
    child.add_tool_call("Bash", {"command": "cat .env"}, f"DB_PASSWORD={password}").save()
    assert password not in tools.read_session("s1") + tools.search_sessions("try")


@pytest.mark.parametrize("removal", ["delete", "exclude", "forget"])
def test_removed_session_is_missing_from_the_next_answer(cli, tools, removal):
    session = ClaudeSessionBuilder(cli).add_exchange("ticket").save()
    assert "ticket" in tools.read_session("s1") and "s1" in tools.search_sessions("ticket")
    if removal == "delete":
        session.path.unlink()
    elif removal == "exclude":
        cli.write_config("exclude_sessions = ['s1']")
    else:
        cli.run("forget", "s1", "--yes")
    assert json.loads(tools.search_sessions("ticket"))["results"] == []
    with pytest.raises(SessionNotFoundError):
        tools.read_session("s1")


def test_blame_pages_through_the_lines_of_a_file_and_a_commit(cli, tools):
    repository = create_repository(cli.root / "app")
    path, lines = (
        repository / "rates.py",
        [f"rate_{number} = compute_rate({number}, strict=True)\n" for number in range(90)],
    )
    session = ClaudeSessionBuilder(cli, cwd=repository).add_user_message("add the rates")
    session.add_tool_call("Write", {"file_path": str(path), "content": "".join(lines)}, "File created").save()
    path.write_text("".join(f"{line}manual_{number} = load_override({number})\n" for number, line in enumerate(lines)))
    run_git(repository, "add", "-A")
    run_git(repository, "commit", "-qm", "Add rates")
    for arguments in ({"file": str(path)}, {"commit": "HEAD", "repository": str(repository)}):
        results = read_all_results(tools.blame, **arguments)
        assert {(result["id"], result["prompt"]) for result in results} == {("s1", "add the rates")}
        assert [span["firstLine"] for result in results for span in result["lines"]] == list(range(1, 180, 2))
    assert json.loads(tools.blame(str(path), 2))["results"] == []
    assert json.loads(tools.list_sessions(file=str(path)))["total"] == 1
    with pytest.raises(UsageError):
        tools.blame()
