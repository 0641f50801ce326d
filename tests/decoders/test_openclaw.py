import json

import pytest

from ai_history.decoders.openclaw import database
from tests.decoders.exporting import export_turns
from tests.decoders.pi_entries import (
    CWD,
    link_entries,
    make_assistant,
    make_call,
    make_header,
    make_message,
    make_result,
    make_session,
    make_user,
)
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.support import compress_zstd

AGENT = ".openclaw/agents/main"
DATABASE = f"{AGENT}/agent/openclaw-agent.sqlite"
CHILD = "agent:main:subagent:k1"
START = 1_777_626_000_000  # the header's time
SCHEMA = """
CREATE TABLE IF NOT EXISTS transcript_events
    (session_id, seq, event_json, event_zstd, created_at, PRIMARY KEY (session_id, seq));
CREATE TABLE IF NOT EXISTS session_transcript_archives (session_id, generation, session_key, archive_blob);
CREATE TABLE IF NOT EXISTS session_transcript_cold_archives (session_id, generation, storage, archive_blob);
"""
SPAWN = [
    make_assistant(make_call("c", "sessions_spawn")),
    make_result("c", "accepted", details={"childSessionKey": CHILD}),
]


def decode_entries(home, *entries):
    home.write_file(f"{AGENT}/sessions/s1.jsonl", [make_header(), *link_entries(*entries)])
    return home.decode("openclaw").sessions["s1"]


def make_event_rows(records, session_id="s1"):
    return [
        {"session_id": session_id, "seq": seq, "event_json": record, "created_at": START + seq * 1000}
        for seq, record in enumerate(records)
    ]


def compress_records(records):
    return compress_zstd("".join(json.dumps(record) + "\n" for record in records).encode())


@pytest.mark.parametrize(
    ("variable", "state"),
    [(None, ".openclaw-work"), (None, ".clawdbot"), ("OPENCLAW_STATE_DIR", "x"), ("OPENCLAW_HOME", "x/.openclaw")],
)
def test_store_locations(home, monkeypatch, variable, state):
    home.write_file(f"{state}/agents/other/sessions/s1-topic-7.jsonl", make_session("s1"))
    if variable:
        monkeypatch.setenv(variable, "~/x")
    assert list(home.decode("openclaw").sessions) == ["s1"]


@pytest.mark.parametrize("root", ["copy", "copy/agents/main", "copy/agents/main/agent/openclaw-agent.sqlite"])
def test_root_option(home, root):
    home.write_database(
        "copy/agents/main/agent/openclaw-agent.sqlite", SCHEMA, transcript_events=make_event_rows(make_session("s1"))
    )
    assert list(home.decode("openclaw", roots=[home.path / root]).sessions) == ["s1"]


def test_archives_are_read_and_backups_are_not(home):
    names = ["a.jsonl.reset.1", "b.jsonl.deleted.1", "c.jsonl.bak-1", "d.checkpoint.1.jsonl", "e.trajectory.jsonl"]
    for name in names:
        home.write_file(f"{AGENT}/sessions/{name}", make_session(name[0]))
    assert sorted(home.decode("openclaw").sessions) == ["a", "b"]


def test_imported_original_is_read_only_without_another_copy(home):
    home.write_database(DATABASE, SCHEMA, transcript_events=make_event_rows(make_session("s1", "Current")))
    for session_id in ("s1", "s2"):
        home.write_file(
            f"{AGENT}/session-sqlite-import-archive/key.{session_id}.jsonl.imported-1",
            make_session(session_id, "Original"),
        )
    assert {session_id: get_prompts(turns) for session_id, turns in home.decode("openclaw").sessions.items()} == {
        "s1": ["Current"],
        "s2": ["Original"],
    }


def test_compressed_events_and_a_corrupt_one(home):
    stored = make_event_rows([make_header(), *link_entries(make_user("a"), make_user("b"), make_user("c"))])
    stored[1] |= {"event_json": None, "event_zstd": compress_records([stored[1]["event_json"]])}
    stored[2] |= {"event_json": None, "event_zstd": b"broken"}
    home.write_database(DATABASE, SCHEMA, transcript_events=stored)
    result = home.decode("openclaw")
    assert get_prompts(result.turns) == ["a", "c"]
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["corrupt-data"]


def test_appended_event_is_exported(home, cli):
    stored = make_event_rows([make_header(), *link_entries(make_user("a"), make_user("b"))])
    for part in (stored[:2], stored[2:]):
        home.write_database(DATABASE, SCHEMA, transcript_events=part)
        turns = export_turns(cli)["s1"]
    assert get_prompts(turns) == ["a", "b"]


def test_unreadable_archive_is_reported(home):
    home.write_file(f"{AGENT}/sessions/s1.jsonl", make_session("s1"))
    home.write_file(f"{AGENT}/sessions/s2.jsonl.deleted.1.zst", b"broken")
    result = home.decode("openclaw")
    assert list(result.sessions) == ["s1"]
    assert any(diagnostic.is_data_loss for diagnostic in result.diagnostics)


def test_cold_storage_as_a_file_and_as_a_row(home):
    def make_cold_archive(session_id):
        wrapped = [{"kind": "event", "row": {"event_json": json.dumps(record)}} for record in make_session(session_id)]
        return compress_records(
            [{"kind": "header", "sessionId": session_id}, *wrapped, {"kind": "fts", "row": {"text": "Twelve."}}]
        )

    home.write_file(f"{AGENT}/sessions/cold/0f.jsonl.zst", make_cold_archive("s1"))
    row = {"session_id": "s2", "generation": "g", "storage": "sqlite", "archive_blob": make_cold_archive("s2")}
    home.write_database(DATABASE, SCHEMA, session_transcript_cold_archives=[row])
    assert {
        session_id: (len(turns), turns[0].cwd) for session_id, turns in home.decode("openclaw").sessions.items()
    } == {
        "s1": (2, CWD),
        "s2": (2, CWD),
    }


def test_archived_child_finds_its_parent_among_the_events(home):
    row = {
        "session_id": "kid",
        "generation": "g",
        "session_key": CHILD,
        "archive_blob": compress_records(make_session("kid", second=31)),
    }
    parent = make_event_rows([make_header(), *link_entries(*[make_user("a")] * 30, *SPAWN, *[make_user("b")] * 30)])
    unrelated_rows = make_event_rows([make_header("s2"), *link_entries(*[make_user("c")] * 60)], "s2")
    home.write_database(DATABASE, SCHEMA, transcript_events=parent + unrelated_rows, session_transcript_archives=[row])
    assert home.decode("openclaw").sessions["kid"][0].parent_session_id == "s1"


def test_archive_is_not_opened_again_when_the_database_changes(home, cli, monkeypatch):
    row = {
        "session_id": "kid",
        "generation": "g",
        "session_key": CHILD,
        "archive_blob": compress_records(make_session("kid", second=1)),
    }
    parent = make_event_rows([make_header(), *link_entries(*SPAWN)])
    home.write_database(DATABASE, SCHEMA, transcript_events=parent, session_transcript_archives=[row])
    export_turns(cli)
    home.write_database(DATABASE, SCHEMA, transcript_events=make_event_rows(make_session("s2"), "s2"))
    opened, decompress_zstd = [], database.decompress_zstd
    monkeypatch.setattr(database, "decompress_zstd", lambda blob: opened.append(blob) or decompress_zstd(blob))
    sessions = cli.export("--workers", "1")
    assert (sorted(sessions), sessions["kid"][0]["parentSessionId"], opened) == (["kid", "s1", "s2"], "s1", [])


def test_trace_file_identifies_deleted_child(home):
    home.write_file(f"{AGENT}/sessions/kid.jsonl.deleted.1", make_session("kid", second=9))
    home.write_file(f"{AGENT}/sessions/kid.trajectory.jsonl", [{"sessionKey": CHILD}])
    home.write_file(f"{AGENT}/sessions/s1.jsonl", [make_header(), *link_entries(*SPAWN)])
    assert home.decode("openclaw").sessions["kid"][0].parent_session_id == "s1"


def test_file_reused_under_a_new_id(home):
    home.write_file(f"{AGENT}/sessions/s1.jsonl", [*make_session("s1", "a"), *make_session("s2", "b", second=9)])
    listed = {"sessionId": "s2", "sessionFile": "/elsewhere/s1.jsonl", "label": "Rounds"}
    home.write_file(f"{AGENT}/sessions/sessions.json", {"agent:main:main": listed})
    [turns] = home.decode("openclaw").sessions.values()
    assert (get_prompts(turns), turns[0].title) == (["a", "b"], "Rounds")


def test_leaf_entries_and_side_entries(home):
    unlinked = {"id": "x", **make_user("d")}
    entries = link_entries(
        make_user("a"),
        make_user("b"),
        {"type": "leaf", "targetId": "e1"},
        make_user("c"),
        make_user("s") | {"appendMode": "side"},
    )
    home.write_file(f"{AGENT}/sessions/s1.jsonl", [make_header(), *entries, unlinked])
    assert get_prompts(home.decode("openclaw").sessions["s1"]) == ["a", "c", "d"]


@pytest.mark.parametrize(
    ("stored", "expected_prompts"),
    [
        ("[draft] Hello", ["[draft] Hello"]),
        ('Sender (untrusted metadata):\n```json\n{"id": 1}\n```\n\n[Mon 2026-03-02 09:30 UTC] Hello', ["Hello"]),
        ("Chat: ⟦openclaw:ctx⟧\n```json\n{}\n```\n\nHello\n\nUntrusted context (metadata, x):\nmore", ["Hello"]),
        ("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nx\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\nHello", ["Hello"]),
        ("[Mon 2026-03-02 09:30 UTC] [OpenClaw heartbeat poll]", []),
        ("[User sent media without caption]", []),
        ("[WhatsApp +15550100 +2m 2026-03-02 09:30 UTC] Hello\n[from: Ada]\n[message_id: 3F]", ["Hello"]),
        (
            "[Deploy 2026-03-02 09:30] failed\n[message_id: x] twice",
            ["[Deploy 2026-03-02 09:30] failed\n[message_id: x] twice"],
        ),
        ("System: [2026-03-02 09:29:00 UTC] Exec done\nSystem: more\n\n[Mon 2026-03-02 09:30 UTC] Hello", ["Hello"]),
        ("System: [2026-03-02 09:29:00 UTC] Exec done\n\nRead HEARTBEAT.md if it exists", []),
        ("System: Debian. Which package?", ["System: Debian. Which package?"]),
        ("Note: The previous agent run was aborted by the user. Take care.\n\nHello", ["Hello"]),
        ("Chat (untrusted, chronological, recent):\n#1 Ada: Morning\n\nHello", ["Hello"]),
        (
            "[Chat messages since your last reply - for context]\nx\n\n[Current message - respond to this]\nHello",
            ["Hello"],
        ),
        (
            "[Queued messages while agent was busy]\n\n---\nQueued #1\nA\n[message_id: 1]\n\n---\nQueued #2\nB",
            ["A\n\nB"],
        ),
        ("Hello\n\nThe previous attempt did not produce a user-visible answer. Go on.", ["Hello"]),
        ("[Recent chat messages - for context]\nx\n\n[Current message - respond to this]\nHello", ["Hello"]),
        ("Delivery: to send a message, use the `message` tool.\n\nHello", ["Hello"]),
        ("Delivery: on Monday", ["Delivery: on Monday"]),
        ("Context:\n<active_memory_plugin>\nLikes pears\n</active_memory_plugin>\n\nHello", ["Hello"]),
        (
            "Use the following explicitly referenced skills for this request. Read:\n- a\n\nUser request:\nGo $a",
            ["Go $a"],
        ),
        ("Continue pursuing the current goal. Note: north bed", ["north bed"]),
        ("[Image]\nUser text:\nRipe?\nDescription:\nA pear.", ["Ripe?"]),
        ("User text:\nSee\n\n[Video]\nDescription:\nA tree.\n\n[Audio]\nTranscript:\nPrune it", ["See\n\nPrune it"]),
        ("[OpenClaw session new]", []),
        ("Continue the OpenClaw runtime event.", []),
        ("[System] Your previous reply was not delivered.", []),
        ("An async command the user already approved has completed.", []),
        ("[cron:7f Watering] Check the beds", []),
        ("Pre-compaction memory flush. Save notes.", []),
        ('A subagent task "Weeds" just completed successfully.', []),
    ],
)
def test_injected_context_is_separated_from_typed_text(home, stored, expected_prompts):
    turns = decode_entries(
        home,
        make_message("user", stored),
        make_user("Relayed", provenance={"kind": "inter_session"}),
        make_assistant("Hi"),
    )
    assert get_prompts(turns) == expected_prompts
    assert bool(turns[0].detail) == (expected_prompts != [stored])


def test_hidden_prompts_and_gateway_messages_are_events(home):
    turns = decode_entries(
        home,
        make_user("Go on", display=False),
        make_assistant("Published", model="gateway-publication"),
        make_user("Hi"),
    )
    assert [turn.event for turn in turns] == ["context", "notice", None]


def test_media_that_only_the_text_names(home):
    home.write_file(".openclaw/media/inbound/a.txt", "hi")
    media_note = (
        "[media attached: /srv/media/inbound/a.txt (text/plain) | /srv/a.txt]\nTo send an image back, use a tool.\n"
    )
    [turn] = decode_entries(
        home, make_user(media_note + 'Read it\n\n<file name="a.txt" mime="text/plain">\nhi\n</file>')
    )
    assert (turn.text, [(file.name, file.mime_type, file.data) for file in turn.attachments]) == (
        "Read it",
        [("a.txt", "text/plain", "aGk=")],
    )


def test_replies_in_think_and_final_tags(home):
    texts = (
        "<think>Hm</think>\n<final>Ripe. [[reply_to_current]]</final>",
        "<final>NO_REPLY</final>",
        "Use <final> here",
    )
    turns = decode_entries(home, *map(make_assistant, texts))
    assert (get_responses(turns), turns[0].reasoning) == (["Ripe.", "Use <final> here"], "Hm")


def test_action_tool_summary_contains_action(home):
    block = make_call("c", "browser") | {"arguments": {"action": "open", "targetUrl": "https://example.org"}}
    assert get_tool_calls(decode_entries(home, make_assistant(block)))[0].summary == "open https://example.org"


def test_delivery_mirrors_tags_and_no_reply_tokens(home):
    turns = decode_entries(
        home,
        make_assistant("[[reply_to_current]] Ripe."),
        make_assistant("Ripe.", provider="openclaw", model="delivery-mirror"),
        make_message("assistant", "Ripe."),
        make_assistant("NO_REPLY"),
        make_assistant("Sent by a job.", provider="openclaw", model="delivery-mirror"),
    )
    assert get_responses(turns) == ["Ripe.", "Sent by a job."]
    assert [turn.model for turn in turns] == ["wren-1", "wren-1", None]


def test_nested_tool_is_one_call_and_an_exit_code_is_a_failure(home):
    turns = decode_entries(
        home,
        make_assistant(
            {"type": "toolCall", "id": "c", "name": "tool_call", "arguments": {"id": "exec", "args": {"command": "ls"}}}
        ),
        make_message("custom", "", customType="openclaw.nested-tool.v1", details={"parentToolCallId": "c"}),
        make_result("c", "No such file", isError=False, details={"exitCode": 2}),
    )
    assert [(item.kind, item.summary) for item in get_tool_calls(turns)] == [("shell", "exec ls")]
    assert (get_tool_results(turns)[0].is_error, get_event_details(turns, "context")) == (True, [])


def test_media_is_read_only_from_inbound_directory(home):
    home.write_file(".openclaw/media/inbound/a.png", "abc")
    outside = home.write_file("b.png", "private")
    [turn] = decode_entries(
        home, make_user("Look", MediaPaths=["/old/home/a.png", str(outside)], MediaTypes=["image/png"])
    )
    assert [(item.name, item.data) for item in turn.attachments] == [("a.png", "YWJj"), ("b.png", None)]


def test_transcript_without_a_header(home):
    home.write_file(f"{AGENT}/sessions/s1.jsonl", make_session("s1")[1:])
    assert get_prompts(home.decode("openclaw").sessions["s1"]) == ["Count the trees"]
