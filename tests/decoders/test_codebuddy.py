import pytest

from tests.decoders.support import get_prompts, get_tool_results


def build_message(role, text, item_id=None, parent_id=None, **provider_data):
    content = [{"type": "text", "text": text} if isinstance(text, str) else text]
    return {
        "type": "message",
        "role": role,
        "id": item_id,
        "parentId": parent_id,
        "content": content,
        "providerData": provider_data,
    }


def decode_items(home, *items):
    home.write_file(".codebuddy/projects/p/s1.jsonl", list(items))
    return home.decode("codebuddy").turns


EXCHANGE = build_message("user", "a", "1"), build_message("assistant", "A", "2", "1")


@pytest.mark.parametrize("variable", ["CODEBUDDY_CONFIG_DIR", "WORKBUDDY_CONFIG_DIR"])
def test_environment_variable_overrides_store_and_traces_are_ignored(home, monkeypatch, variable):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    home.write_file("moved/projects/p/s1.jsonl", list(EXCHANGE))
    home.write_file("moved/traces/p/s2.jsonl", list(EXCHANGE))
    assert list(home.decode("codebuddy").sessions) == ["s1"]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("\n<system-reminder>A file: </system-reminder> and more</system-reminder>", None),
        ("<system-reminder>x</system-reminder>\n<user_query>Is <b> a tag?</user_query>", "Is <b> a tag?"),
        ("What is <user_query>x</user_query>?", "What is <user_query>x</user_query>?"),
        ('<context ref="a.py">x</context>', None),
        ("<bash-input>ls</bash-input>", None),
        ("<command-message>go</command-message> <command-name>/go</command-name>", "/go"),
        (
            {"text": "<command-name>/go</command-name>", "type": "text", "providerData": {"content": "now /go"}},
            "now /go",
        ),
    ],
)
def test_prompt_is_only_the_typed_text(home, stored, expected):
    assert get_prompts(decode_items(home, *EXCHANGE, build_message("user", stored)))[1:] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("role", "flag", "expected"),
    [
        ("user", "isMeta", "context"),
        ("user", "backgroundTaskNotification", "notice"),
        ("user", "isSummary", "compaction"),
        ("assistant", "error", "error"),
        ("assistant", "hookStatus", "notice"),
    ],
)
def test_flagged_message_is_an_event(home, role, flag, expected):
    turn = decode_items(home, *EXCHANGE, build_message(role, "text", **{flag: True}))[-1]
    assert (turn.event, turn.detail) == (expected, "text")


@pytest.mark.parametrize(
    ("later_items", "expected"),
    [
        ([build_message("user", "c", "4", "2")], ["a", "c"]),
        ([{"type": "resend-fork-notice", "id": "n", "parentId": "2"}], ["a"]),
        (
            [{"type": "resend-fork-notice", "id": "n", "parentId": "2"}, build_message("user", "c", "4", "n")],
            ["a", "c"],
        ),
        ([{"type": "resend-fork-notice", "id": "n"}, build_message("user", "c", "4")], ["c"]),
        ([build_message("user", "c", "4", "never-written")], ["a", "b", "c"]),
    ],
)
def test_active_branch(home, later_items, expected):
    assert get_prompts(decode_items(home, *EXCHANGE, build_message("user", "b", "3", "2"), *later_items)) == expected


def test_fork_inherits_the_items_before_its_first_session_meta(home):
    session_meta = {"type": "session-meta", "meta": {"forkedFrom": "s0"}}
    turns = decode_items(home, *EXCHANGE, session_meta, build_message("user", "b", "3", "2"), session_meta)
    assert ([turn.inherited for turn in turns], turns[0].origin_session_id) == ([True, True, False], "s0")


def test_model_usage_completes_a_response_or_is_a_notice(home):
    response = build_message("assistant", "A", messageId="m1", stepSeq=1, rawUsage={"prompt_tokens": 50})
    items = [
        {"type": "model-usage", "providerData": {"messageId": message_id, "rawUsage": {"completion_tokens": 4}}}
        for message_id in ("m1", "m2")
    ]
    assert [(turn.role, turn.usage.input, turn.usage.output) for turn in decode_items(home, response, *items)] == [
        ("assistant", 50, 4),
        ("system", None, 4),
    ]


def test_failed_edit_modifies_no_files(home):
    call = {"type": "function_call", "callId": "c", "name": "Edit", "arguments": '{"file_path": "a.py"}'}
    result = {"type": "function_call_result", "callId": "c", "status": "incomplete", "output": "No match"}
    turns = decode_items(home, call, result)
    assert (turns[0].files_touched, get_tool_results(turns)[0].is_error) == ([], True)


def test_missing_ide_message_is_reported_and_migrated_conversation_is_read_once(home, cli):
    cli.install_fixture("codebuddy/ide")
    max(home.path.rglob("messages/*.json")).unlink()
    decoded = home.decode("codebuddy")
    assert get_prompts(decoded.turns) == ["Count the rows"]
    assert [diagnostic.code for diagnostic in decoded.diagnostics] == ["missing-data"]
    home.write_file(".codebuddy/projects/p/v1.jsonl", list(EXCHANGE))
    assert get_prompts(home.decode("codebuddy").turns) == ["a"]
