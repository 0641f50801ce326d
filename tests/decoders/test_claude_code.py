import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.sessions import ClaudeSessionBuilder
from tests.support import compress_zstd


@pytest.fixture
def chat(cli):
    return ClaudeSessionBuilder(cli)


def decode_chat(home, chat):
    chat.save()
    return home.decode("claude_code").sessions["s1"]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Caveat: the messages below", {"isMeta": True}),
        ("A summary", {"isCompactSummary": True}),
        ("This session is being continued from a previous conversation. So far", {}),
        ("A job ended", {"origin": {"kind": "task-notification"}}),
        ("A job ended", {"promptSource": "system"}),
        ("<task-notification><result>done</result></task-notification>", {}),
        ("[Request interrupted by user for tool use]", {}),
        ("<local-command-stdout>Set model</local-command-stdout>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ("<command-name>/model</command-name>", {}),
        ("<scheduled-task name='x'>Run it</scheduled-task>", {}),
        ("<system-reminder>Only a reminder</system-reminder>", {}),
    ],
)
def test_generated_user_record_is_an_event(home, chat, content, fields):
    turns = decode_chat(home, chat.add_exchange("typed").add_user_message(content, **fields))
    assert get_prompts(turns) == ["typed"]
    assert turns[-1].detail == content


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ('See\n\n<pasted_content id="7a">\na\n\nb\n</pasted_content id="7a">\n\nok?', "Seea\n\nbok?"),
        ("<system-reminder>x</system-reminder>\n<ide_selection>y</ide_selection>\n  indented", "  indented"),
        ("what is <system-reminder>x</system-reminder>?", None),
        ("<system-reminder> is a tag that never closes", None),
        ("line\u2028separator", None),
        ("<command-message>go</command-message>\n<command-name>/go</command-name>", "/go"),
    ],
)
def test_prompt_is_unwrapped(home, chat, stored, expected):
    assert get_prompts(decode_chat(home, chat.add_user_message(stored))) == [expected or stored]


@pytest.mark.parametrize("gap_length", [0, 100])
def test_queued_prompt_is_exported_once(home, chat, gap_length):
    chat.add_user_message("yes").add_response("Working")
    chat.records += [{"type": "queue-operation", "operation": "enqueue", "content": "yes"}]
    chat.records += [{"type": "queue-operation", "operation": "remove"}]
    chat.records += [{"type": "ai-title", "aiTitle": "Yes"}] * gap_length
    chat.add("attachment", attachment={"type": "queued_command", "prompt": "yes", "commandMode": "prompt"})
    chat.add("attachment", attachment={"type": "queued_command", "prompt": "job", "commandMode": "task-notification"})
    assert get_prompts(decode_chat(home, chat)) == ["yes", "yes"]


def test_synthetic_message_is_an_event_unless_it_is_a_response(home, chat):
    chat.add_user_message("go").add_response("API Error: 500", model="<synthetic>", isApiErrorMessage=True)
    chat.add_response("No response requested.", model="<synthetic>").add_response("Cut sho", model="<synthetic>")
    turns = decode_chat(home, chat)
    assert (get_responses(turns), get_event_details(turns, "error")) == (["Cut sho"], ["API Error: 500"])
    assert {turn.model for turn in turns} == {None}


def test_parallel_results_and_progress_records_stay_active(home, chat):
    chat.add_user_message("go").add_response(
        *({"type": "tool_use", "id": id, "name": "Read", "input": {}} for id in "ab")
    )
    fork = chat.records[-1]["uuid"]
    chat.add("progress", data={"message": {"type": "user", "message": {"content": "a child's task"}}})
    for id in "ba":
        chat.add_user_message([{"type": "tool_result", "tool_use_id": id, "content": id}], parentUuid=fork)
    turns = decode_chat(home, chat.add_response("Done"))
    assert all(turn.active for turn in turns)
    assert (len(turns), len(get_tool_calls(turns)), len(get_tool_results(turns))) == (3, 2, 2)


def test_missing_or_later_parent(home, chat):
    chat.add_exchange("one").add_user_message("two", parentUuid="never-written").add_response("Done: two").add_exchange(
        "three"
    )
    chat.records[3], chat.records[4] = chat.records[4], chat.records[3]
    chat.records.insert(0, {"type": "file-history-snapshot", "messageId": chat.records[0]["uuid"]})
    assert [turn.text for turn in decode_chat(home, chat) if turn.active][2:5] == ["two", "Done: two", "three"]


def test_parent_beyond_the_current_batch(home, chat):
    for number in range(100):
        chat.add_exchange(str(number))
    chat.records.insert(150, chat.records.pop(40))
    assert get_prompts(decode_chat(home, chat)) == list(map(str, range(100)))


def test_rewind_of_first_prompt_creates_second_root(home, chat):
    turns = decode_chat(
        home, chat.add_exchange("first try").add_user_message("second try", parentUuid=None).add_response("ok")
    )
    assert [turn.active for turn in turns] == [False, False, True, True]


def test_partial_compaction_keeps_turns_active(home, chat):
    chat.add_exchange("one").add_exchange("two")
    boundary = {"logicalParentUuid": chat.records[1]["uuid"], "compactMetadata": {"messagesSummarized": 2}}
    chat.add("system", subtype="compact_boundary", parentUuid=None, **boundary).add_exchange("three")
    assert [turn.active for turn in decode_chat(home, chat)] == [True] * 7


def test_cyclic_parents(home, chat):
    chat.add_exchange("one").add_exchange("two")
    chat.records[0]["parentUuid"] = chat.records[-1]["uuid"]
    assert get_prompts(decode_chat(home, chat)) == ["one", "two"]


def test_failed_edit_modifies_no_files(home, chat):
    assert (
        decode_chat(
            home, chat.add_user_message("go").add_tool_call("Edit", {"file_path": "a.py"}, "no match", error=True)
        )[1].files_touched
        == []
    )


def test_external_output_is_refreshed_and_survives_deletion(cli, chat):
    chat.add_user_message("go").add_tool_call(
        "Bash", {}, "<persisted-output>\nFull output saved to: C:\\x\\s1\\tool-results\\b.txt\n"
    )
    chat.save()
    for content in ("first", "first and more"):
        output_file = cli.write_file(".claude/projects/p/s1/tool-results/b.txt", content)
        assert get_tool_results(export_turns(cli)["s1"])[0].output == content
    output_file.unlink()
    assert get_tool_results(export_turns(cli)["s1"])[0].output == "first and more"


def test_colliding_child_ids_are_prefixed(home, cli):
    for parent in ("p1", "p2"):
        ClaudeSessionBuilder(cli, "abc1234", parent=parent).add_exchange(f"task of {parent}").save()
    assert set(home.decode("claude_code").sessions) == {"p1-abc1234", "p2-abc1234"}


@pytest.mark.parametrize("directory", [".config/claude", "elsewhere"])
def test_alternative_store_directories(home, chat, monkeypatch, directory):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home.path / "elsewhere"))
    home.write_file(f"{directory}/projects/p/s1.jsonl", chat.add_exchange("hi").records)
    assert set(home.decode("claude_code").sessions) == {"s1"}


@pytest.mark.parametrize(
    "app",
    [
        "Library/Application Support/Claude",
        "AppData/Roaming/Claude",
        "AppData/Local/Claude-3p",
        "AppData/Local/Packages/Claude_pzs8/LocalCache/Roaming/Claude",
    ],
)
def test_desktop_store_locations(home, chat, app):
    chat.add_exchange("hi").save()
    home.write_file(f"{app}/claude-code-sessions/a/o/local_1.json", {"cliSessionId": "s1", "title": "From Desktop"})
    assert home.decode("claude_code").sessions["s1"][0].title == "From Desktop"


@pytest.mark.parametrize("subpath", ["", "projects", "projects/p", "projects/p/s1.jsonl"])
def test_root_accepts_any_level_of_a_store(home, cli, subpath):
    ClaudeSessionBuilder(cli, home="copy/").add_exchange("hi").save()
    assert set(home.decode("claude_code", roots=[home.path / "copy/.claude" / subpath]).sessions) == {"s1"}


REJECTION = "The user doesn't want to proceed with this tool use. It was rejected. To go on, the user said:\n"
CAVEAT = "<local-command-caveat>Run by the user</local-command-caveat>"


def format_built_in_command(name, arguments):
    return f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    ("output", "fields", "expected"),
    [
        (REJECTION + "use make\nnot sh", {}, ["use make\nnot sh"]),
        (REJECTION + "stop\n\nNote: The user's next message may contain a correction or so.", {}, ["stop"]),
        ("Not allowed: ask me first", {"userFeedback": "ask me first"}, ["ask me first"]),
        (REJECTION + "The user wants to clarify these questions.\n  More", {}, []),
        (REJECTION + "(See attached image)", {"userFeedback": "(See attached image)"}, []),
        ("Exit code 1\n" + REJECTION + "a log", {}, []),
    ],
)
def test_rejection_reason_is_a_prompt(home, chat, output, fields, expected):
    turns = decode_chat(home, chat.add_user_message("go").add_tool_call("Bash", {}, output, error=True, **fields))
    assert (get_prompts(turns), get_tool_results(turns)[0].output) == (["go", *expected], output)


@pytest.mark.parametrize(("adjacent_text", "expected"), [("then tidy up", ["then tidy up"]), ("Tool loaded.", [])])
def test_approval_comment_is_a_prompt(home, chat, adjacent_text, expected):
    chat.add_user_message("go").add_tool_call("Bash", {}, "done", toolUseResult={"stdout": "done"})
    chat.records[-1]["message"]["content"].append({"type": "text", "text": adjacent_text})
    turns = decode_chat(home, chat)
    assert (get_prompts(turns), get_event_details(turns, "notice")) == (
        ["go", *expected],
        [] if expected else [adjacent_text],
    )


def test_rejection_of_one_parallel_call_keeps_turns_active(home, chat):
    chat.add_user_message("go").add_response(
        *({"type": "tool_use", "id": id, "name": "Bash", "input": {}} for id in "ab")
    )
    fork = chat.records[-1]["uuid"]
    chat.add_user_message(
        [{"type": "tool_result", "tool_use_id": "a", "content": REJECTION + "not that", "is_error": True}]
    )
    turns = decode_chat(
        home, chat.add_user_message([{"type": "tool_result", "tool_use_id": "b", "content": "ok"}], parentUuid=fork)
    )
    assert [turn.text for turn in turns if turn.active] == ["go", "", "not that"]


@pytest.mark.parametrize(
    ("is_multi_select", "answer", "notes", "expected"),
    [
        (False, "Blue", "", []),
        (False, "Blue, but pale", "Blue, but pale", ["Blue, but pale"]),
        (False, "Blue", "or green", ["or green"]),
        (False, "(notes only)", "neither", ["neither"]),
        (False, "like this (Image attached)", "", ["like this"]),
        (True, "Red, dark, Blue", "", []),
        (True, "Red, dark, teal, or so", "", ["teal, or so"]),
        (True, '"Red, dark", "a, Blue, \\"b\\""', "", ['a, Blue, "b"']),
    ],
)
def test_typed_answers_are_prompts_and_selected_options_are_not(home, chat, is_multi_select, answer, notes, expected):
    question = {
        "question": "Hue?",
        "multiSelect": is_multi_select,
        "options": [{"label": "Red, dark"}, {"label": "Blue"}],
    }
    form = {"questions": [question], "answers": {"Hue?": answer}, "annotations": {"Hue?": {"notes": notes}}}
    assert get_prompts(
        decode_chat(
            home, chat.add_user_message("go").add_tool_call("AskUserQuestion", {}, "Answered", toolUseResult=form)
        )
    ) == ["go", *expected]


def test_built_in_command_is_a_prompt_only_with_a_request(home, chat):
    commands = [("plan", "a cache"), ("plan", ""), ("plan", "open"), ("goal", "Clear"), ("goal", "stop the\nleak")]
    for name, arguments in [*commands, ("compact", "briefly")]:
        chat.add_user_message(format_built_in_command(name, arguments))
    assert get_prompts(decode_chat(home, chat)) == ["/plan a cache", "/goal stop the\nleak"]


def test_command_error_is_identified_by_its_caveat(home, chat):
    chat.add_user_message(CAVEAT, isMeta=True).add_user_message("Unknown command: /tset").add_exchange(
        "hi"
    ).add_user_message("Unknown command: /x, it says")
    turns = decode_chat(home, chat)
    assert get_prompts(turns) == ["hi", "Unknown command: /x, it says"]
    assert get_event_details(turns, "command") == ["Unknown command: /tset"]


def test_record_marked_as_typed_is_always_a_prompt(home, chat):
    pasted = "This session is being continued from a previous conversation. Go on from my notes."
    assert get_prompts(
        decode_chat(home, chat.add_user_message(pasted, origin={"kind": "human"}, promptSource="typed"))
    ) == [pasted]


def test_initial_plan_or_skill_is_a_task(home, cli, chat):
    ClaudeSessionBuilder(cli, "c1", parent="s1").add_user_message("The skill's body", isMeta=True).add_response(
        "ok"
    ).save()
    chat.add_user_message("Implement it", planContent="it", origin={"kind": "auto-continuation"}).add_response("ok")
    assert get_event_details(decode_chat(home, chat), "task") == ["Implement it"]
    assert get_event_details(home.decode("claude_code").sessions["c1"], "task") == ["The skill's body"]


def test_already_read_file_is_a_context_file(home, chat):
    chat.add_user_message("see @a.py").add(
        "attachment", attachment={"type": "already_read_file", "filename": "/work/app/a.py"}
    )
    assert decode_chat(home, chat)[0].context_files == ["a.py"]


def test_bookkeeping_is_dropped_and_links_are_deduplicated(home, chat):
    chat.add_user_message("go").add_response({"type": "fallback", "to": {"model": "two"}}, "ok")
    chat.records += [{"type": kind} for kind in ("declined-call", "fork-context-ref", "session-owner")]
    chat.records += [{"type": "queue-operation", "operation": "popOne"}]
    chat.records += [{"type": "pr-link", "prNumber": number} for number in (7, 7, 8)]
    turns = decode_chat(home, chat)
    assert [turn.event for turn in turns] == [None, None, "change", "notice", "notice"]


def test_prompt_log_reads_paste_cache(home):
    pastes = {"1": {"contentHash": "ab12"}, "2": {"contentHash": "gone"}}
    entry = {"display": "[Pasted text #1 +1 lines] [Pasted text #2]", "pastedContents": pastes, "sessionId": "s1"}
    home.write_file(".claude/history.jsonl", [entry | {"timestamp": 1783677600000, "project": "/work/app"}])
    home.write_file(".claude/paste-cache/ab12.txt", "one\ntwo")
    assert get_prompts(home.decode("claude_code").sessions["s1"]) == ["one\ntwo [Pasted text #2]"]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ('<browser_instruction>x</browser_instruction>\n<browser tabGroupId="1" tabId="2">u</browser>\nWhy?', "Why?"),
        ("<post-tool-use-hook><ide_diagnostics>[]</ide_diagnostics></post-tool-use-hook>Fix it", "Fix it"),
        ('<terminal name="sh">x</terminal>\n<terminal>y</terminal> is a tag', "<terminal>y</terminal> is a tag"),
        ("<browser>y</browser> is a tag", "<browser>y</browser> is a tag"),
    ],
)
def test_editor_elements_are_context_unless_they_lack_attributes(home, chat, stored, expected):
    assert get_prompts(decode_chat(home, chat.add_user_message(stored))) == [expected]


@pytest.mark.parametrize(
    ("text", "is_prompt"),
    [
        ("Delegated tasks node:delegated-task:1, node:delegated-task:2 finished", False),
        ("[T3 Code: this is from a scheduler, not from the user]\nGo on", False),
        ("Update on pull request #4 (https://example.com/4), which T3 Code is watching for you:\nGreen", False),
        ("Pull request #4 (https://example.com/4) was merged, so T3 Code stopped watching it.", False),
        ("T3 Code stopped watching pull request #4 (https://example.com/4) because it is old", False),
        ("[T3 Code: why?] asks the log", True),
        ("Explain:\nDelegated task node:delegated-task:1", True),
    ],
)
def test_t3_code_message_is_a_notice(home, chat, text, is_prompt):
    assert decode_chat(home, chat.add_exchange("hi").add_user_message(text))[-1].event == (
        None if is_prompt else "notice"
    )


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        ([{"operation": "popAll"}], ["a", "b"]),
        ([{"operation": "popAll", "content": text} for text in "ab"], ["a", "b"]),
        ([{"operation": "popOne"}], ["b"]),
        ([{"operation": "popOne", "content": "a"}], ["a"]),
    ],
)
def test_withdrawn_prompt_is_inactive(home, chat, operations, expected):
    entries = [{"operation": "enqueue", "content": text} for text in ("a", "b", "<task-notification>done")]
    chat.add_exchange("go")
    chat.records += [{"type": "queue-operation", **record} for record in (*entries, *operations)]
    turns = decode_chat(home, chat.add_exchange("a"))
    assert (get_prompts(turns), [turn.text for turn in turns if not turn.active]) == (["go", "a"], expected)


def test_prompt_that_is_still_queued_is_metadata(home, chat):
    chat.add_exchange("go").records.append({"type": "queue-operation", "operation": "enqueue", "content": "later"})
    assert decode_chat(home, chat)[0].metadata["_pending"][0]["content"] == "later"


@pytest.mark.parametrize("earlier_title", [None, "Greeting"])
@pytest.mark.parametrize(("record_type", "key"), [("summary", "summary"), ("ai-title", "aiTitle")])
def test_api_error_is_not_a_title(home, chat, record_type, key, earlier_title):
    leaf_uuid = chat.add_exchange("hi").records[-1]["uuid"]
    titles = filter(None, (earlier_title, "API Error: 500"))
    chat.records += [{"type": record_type, key: title, "leafUuid": leaf_uuid} for title in titles]
    assert decode_chat(home, chat)[0].title == earlier_title


@pytest.mark.parametrize("name", ["s1.jsonl.superseded-17", "s1.orphaned-17-ab.jsonl", "s1.jsonl.zst"])
def test_copies_of_a_transcript_are_one_session(home, chat, name):
    content = home.write_file("copy.jsonl", chat.add_exchange("one").add_exchange("two").records).read_bytes()
    home.write_file(f".claude/projects/p/{name}", compress_zstd(content) if name.endswith(".zst") else content)
    assert get_prompts(home.decode("claude_code").sessions["s1"]) == ["one", "two"]
    del chat.records[2:]
    chat.add_exchange("three").save()
    assert get_prompts(home.decode("claude_code").turns) == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("entrypoints", "desktop_days", "expected"),
    [
        (("cli", "cli"), 9, 5),
        (("claude-desktop", "cli"), None, None),
        (("cli", "claude-desktop"), 0, None),
        (("cli", "claude-desktop"), 9, 9),
    ],
)
def test_desktop_sessions_have_their_own_retention(home, cli, chat, entrypoints, desktop_days, expected):
    home.write_file(".claude/settings.json", {"cleanupPeriodDays": 5, "desktopSessionCleanupPeriodDays": desktop_days})
    chat.add_user_message("hi", entrypoint=entrypoints[0]).add_response("Hello", entrypoint=entrypoints[1]).set_title(
        "x" * 9000
    ).save()
    ClaudeSessionBuilder(cli, "c1", parent="s1").add_exchange("task").save()
    assert [source.retention_days for source in home.decode("claude_code").sources] == [expected] * 2
