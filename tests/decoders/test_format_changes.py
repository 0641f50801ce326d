"""Messages that yield no session are reported; empty chats are not."""

import pytest

from ai_history.decoders.registry import AGENTS
from tests.support import list_fixture_cases

CLAUDE_PATH = ".claude/projects/p/s1.jsonl"
MESSAGE = {"role": "user", "content": "fix the build"}
CURSOR_PATH = ".config/Cursor/User/globalStorage/state.vscdb"
CURSOR_SCHEMA = "CREATE TABLE ItemTable (key PRIMARY KEY, value); CREATE TABLE cursorDiskKV (key PRIMARY KEY, value)"


def get_codes(home, agent):
    return [diagnostic.code for diagnostic in home.decode(agent).diagnostics]


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude_code", CLAUDE_PATH, [{"type": "entry", "message": MESSAGE}]),
        ("claude_code", CLAUDE_PATH, [{"type": "entry", "body": "many words " * 30}]),
        (
            "codex",
            ".codex/sessions/rollout-1.jsonl",
            [{"type": "session_meta", "payload": {"id": "s1"}}, {"type": "v3", "payload": MESSAGE}],
        ),
        ("continue", ".continue/sessions/s1.json", {"sessionId": "s1", "history": [], "entries": [MESSAGE]}),
        ("amp", ".local/share/amp/threads/T-1.json", {"id": "T-1", "messages": [], "entries": [MESSAGE]}),
        ("gemini", ".gemini/tmp/p/chats/session-1.json", {"sessionId": "s1", "messages": [], "entries": [MESSAGE]}),
        (
            "pi",
            ".pi/agent/sessions/p/1.jsonl",
            [{"type": "session", "id": "s1"}, {"type": "v9", "id": "a", "item": MESSAGE}],
        ),
    ],
)
def test_messages_in_an_unknown_form_are_reported(cli, home, agent, name, content):
    home.write_file(name, content)
    assert "undecoded-messages" in get_codes(home, agent)
    assert name.rpartition("/")[2] in cli.run("--all", "--out", cli.out, status=None).err
    assert "format may have changed" in cli.run("doctor", status=None).out


def test_message_rows_in_an_unknown_table_are_reported(home):
    home.write_database(
        ".local/share/goose/sessions/sessions.db", "CREATE TABLE chat_messages (body)", chat_messages=[{"body": "hi"}]
    )
    assert len(get_codes(home, "goose")) == 1


def test_cursor_draft_is_reported_only_if_it_has_message_rows(home):
    rows = [{"key": f"composerData:{name}", "value": {"composerId": name, "text": "not sent yet"}} for name in "ab"]
    home.write_database(CURSOR_PATH, CURSOR_SCHEMA, cursorDiskKV=rows)
    assert get_codes(home, "cursor") == []
    home.write_database(CURSOR_PATH, "", cursorDiskKV=[{"key": "bubbleId:a:1", "value": {"v99": MESSAGE}}])
    assert len(get_codes(home, "cursor")) == 1


@pytest.mark.parametrize(
    "record",
    [
        {"type": "file-history-snapshot", "snapshot": {"text": "many words " * 300}},
        {"type": "user", "uuid": "u1", "message": {"role": "user", "content": "<command-name>/exit</command-name>"}},
        {"type": "new-marker", "sessionId": "s1"},
    ],
)
def test_empty_chat_is_not_reported(home, record):
    home.write_file(CLAUDE_PATH, [record])
    result = home.decode("claude_code")
    assert (result.sessions, result.diagnostics) == ({}, [])


@pytest.mark.parametrize("case", [case for case in list_fixture_cases() if case.split("/")[0] in AGENTS])
def test_known_formats_are_not_reported(case, cli, home):
    cli.install_fixture(case)
    assert "undecoded-messages" not in get_codes(home, case.split("/")[0])
