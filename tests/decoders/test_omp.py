import gzip

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.pi_entries import (
    link_entries,
    make_assistant,
    make_call,
    make_header,
    make_message,
    make_result,
    make_session,
    make_user,
)
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_results
from tests.support import read_turns

NAME = "2026-05-01T09-00-00-000Z_s1"
STEM = f".omp/agent/sessions/-o/{NAME}"
TITLE_SLOT = {"type": "title", "v": 1, "title": ""}


def decode_entries(home, *entries):
    home.write_file(f"{STEM}.jsonl", [TITLE_SLOT, make_header(), *link_entries(*entries)])
    return home.decode("omp").sessions["s1"]


@pytest.mark.parametrize(
    ("variable", "value", "directory"),
    [
        (None, "", ".omp/profiles/work/agent/sessions/-o"),
        ("PI_CONFIG_DIR", ".other", ".other/agent/sessions/-o"),
        ("XDG_DATA_HOME", "~/data", "data/omp/sessions/-o"),
        ("XDG_DATA_HOME", "~/data", "data/omp/profiles/work/sessions/-o"),
        ("PI_CODING_AGENT_DIR", "~/moved", "moved/sessions/-o"),
    ],
)
def test_store_locations(home, monkeypatch, variable, value, directory):
    home.write_file(f"{directory}/{NAME}.jsonl", [TITLE_SLOT, *make_session("s1")])
    if variable:
        monkeypatch.setenv(variable, value)
    assert home.decode("omp").sessions["s1"][0].agent == "omp"


@pytest.mark.parametrize(
    ("variable", "directory"), [("PI_CODING_AGENT_DIR", "both/sessions/-o"), ("PI_CODING_AGENT_SESSION_DIR", "both")]
)
def test_directory_shared_with_pi_is_exported_once(home, cli, monkeypatch, variable, directory):
    monkeypatch.setenv(variable, "~/both")
    home.write_file(f"{directory}/{NAME}.jsonl", [TITLE_SLOT, *make_session("s1")])
    home.write_file(f"{directory}/{NAME}/Child.jsonl", make_session("child"))
    home.write_file(f"{directory}/plain.jsonl", make_session("plain"))
    export_turns(cli)
    exported = [read_turns(path)[0] for path in cli.out.rglob("*.jsonl")]
    agents = {turn["sessionId"]: turn["agent"] for turn in exported}
    assert (len(exported), agents["plain"], agents["child"]) == (3, "pi", agents["s1"])
    assert agents["s1"] == "omp"


def test_file_root_includes_nested_child_sessions(home):
    path = home.write_file(f"flat/{NAME}.jsonl", make_session("s1"))
    home.write_file(f"flat/{NAME}/A.jsonl", make_session("a"))
    home.write_file(f"flat/{NAME}/A/B.jsonl", make_session("b"))
    home.write_file(f"flat/{NAME}/C.bak.jsonl", make_session("c"))
    sessions = home.decode("omp", roots=[path]).sessions
    assert {session_id: turns[0].parent_session_id for session_id, turns in sessions.items()} == {
        "s1": None,
        "a": "s1",
        "b": "a",
    }


def test_fork_is_not_parent_of_copied_child_sessions(home):
    fork = ".omp/agent/sessions/-a/2026-05-01T09-01-00-000Z_s2"
    home.write_file(f"{STEM}.jsonl", make_session("s1"))
    home.write_file(f"{fork}.jsonl", [make_header("s2", 60, parentSession="s1"), *make_session("s1")[1:]])
    for stem in (STEM, fork):
        home.write_file(f"{stem}/A.jsonl", make_session("a"))
    sessions = home.decode("omp").sessions
    copied = sessions["s2"][1]
    assert (copied.parent_session_id, copied.origin_session_id, copied.inherited) == (None, "s1", True)
    assert copied.id == sessions["s1"][1].id
    assert [turn.parent_session_id for turn in sessions["a"]] == ["s1", "s1"]


def test_gzipped_session_is_decoded(home):
    live = home.write_file(f"{STEM}.jsonl", make_session("s1"))
    home.write_file(f".omp/agent/archive/sessions/-o/{NAME}.jsonl.gz", gzip.compress(live.read_bytes()))
    live.unlink()
    assert get_prompts(home.decode("omp").sessions["s1"]) == ["Count the trees"]


@pytest.mark.parametrize(("slot", "changes", "title"), [("Slot", 1, "Slot"), ("", 1, "Change"), ("", 0, "Header")])
def test_title(home, slot, changes, title):
    entries = link_entries(make_user("a"), *[{"type": "title_change", "title": "Change"}] * changes)
    home.write_file(f"{STEM}.jsonl", [TITLE_SLOT | {"title": slot}, make_header(title="Header"), *entries])
    assert home.decode("omp").sessions["s1"][0].title == title


def test_injected_context_is_separated_from_typed_text(home):
    guest = {"type": "custom_message", "customType": "collab-prompt", "attribution": "user", "content": "Guest"}
    turns = decode_entries(
        home,
        *(make_user("<system-reminder>typed</system-reminder>", steering=True), make_user("Go on", synthetic=True)),
        *(make_user("Task", attribution="agent"), make_message("developer", "Reminder"), guest),
        make_message("pythonExecution", None, code="1 + 1", output="2"),
    )
    assert get_prompts(turns) == ["<system-reminder>typed</system-reminder>", "Guest"]
    assert get_event_details(turns, "command")[0]["text"] == "$1 + 1\n2"


def test_blob_is_opened_only_by_its_digest(home):
    home.write_file(".omp/agent/blobs/notes", "private")
    images = [
        {"type": "image", "data": f"blob:sha256:{name}", "mimeType": "image/webp"} for name in ("notes", "0" * 64)
    ]
    [turn] = decode_entries(home, make_message("user", images))
    assert [(image.mime_type, image.data) for image in turn.attachments] == [("image/webp", None)] * 2


def test_archived_output_survives_pruning(home, cli):
    decode_entries(home, make_assistant(make_call("c", "read")), make_result("c", "whole"))
    cli.export()
    decode_entries(
        home, make_assistant(make_call("c", "read")), make_result("c", "[Output truncated - 9 tokens]", prunedAt=1)
    )
    assert "whole" in str(get_tool_results(export_turns(cli)["s1"]))


def test_shaken_text_is_restored(home):
    home.write_file(
        f"{STEM}/4.shake.log", "### region 1 (read, ~9 tok)\n\nfirst\n\n### region 2 (user, ~9 tok)\n\nsecond\n"
    )
    first, second = (f"[shaken ~9 tokens — recover: artifact://4 (region {region})]" for region in (1, 2))
    turns = decode_entries(
        home, make_user(f"See {second}"), make_assistant(make_call("c", "read")), make_result("c", first, prunedAt=1)
    )
    assert get_prompts(turns) == ["See second"]
    assert [(result.output, result.details) for result in get_tool_results(turns)] == [("first", None)]


def test_files_edited_by_a_patch(home):
    edits = [{"path": "a.py", "diff": "+a"}, {"path": "b.py", "isError": True}]
    [turn] = decode_entries(
        home,
        make_assistant(make_call("c", "edit", input="patch"), make_call("d", "write", path="local://PLAN.md")),
        make_result("c", "Partly done", details={"perFileResults": edits}),
    )
    assert (turn.files_touched, turn.tool_results[0].details["diff"]) == (["a.py"], "+a")


def test_side_questions(home):
    home.write_file(f"{STEM}.jsonl", make_session("s1"))
    topic = {"question": "Why?", "answer": "Frost.", "followUps": [{"question": "When?", "answer": "April."}]}
    home.write_file(f"{STEM}/btw-history/entry-q1.json", topic)
    turns = home.decode("omp").sessions["btw-q1"]
    assert (get_prompts(turns), get_responses(turns)) == (["Why?", "When?"], ["Frost.", "April."])
    assert turns[0].origin_session_id == "s1"


@pytest.mark.parametrize(
    ("stored", "expected_prompts"),
    [
        (
            "Use parallel `task` research agents: go\nMUST write AGENTS.md to project root.\n</output>\n\nshort",
            ["/init short"],
        ),
        ("## Code Review Request\n\n### Mode\n\n<diff>\n+Focus: x\n</diff>", ["/review"]),
        ("## Code Review Request\n\nMode: custom.\n\n## Custom Instructions\n\nthe locks", ["/review the locks"]),
        ("<critical>\nMUST continue until current branch CI green; go.\n</critical>", ["/green"]),
        ("Re-run background job b1 in the background, unchanged (it failed):\nmake", []),
        ("## Code Review Request\n\nPlease look", ["## Code Review Request\n\nPlease look"]),
    ],
)
def test_command_templates_are_not_typed_text(home, stored, expected_prompts):
    turns = decode_entries(home, make_user(stored, attribution="user"), make_assistant("Done"))
    assert (get_prompts(turns), bool(turns[0].detail)) == (expected_prompts, expected_prompts != [stored])


def test_late_entry_on_inactive_branch_does_not_move_leaf(home):
    late_entry = {"type": "model_usage", "parentId": "e2", "activeLeafId": "e3"}
    turns = decode_entries(
        home, make_user("Count"), make_assistant("Ten"), {**make_assistant("Twelve"), "parentId": "e1"}, late_entry
    )
    assert get_responses(turns) == ["Twelve"]


def test_setting_changes_and_server_tools(home):
    search = {"type": "server_tool_use", "id": "w", "name": "web_search", "input": {"query": "pears"}}
    search_result = {
        "type": "web_search_tool_result",
        "tool_use_id": "w",
        "content": [{"title": "P", "encrypted_content": "x"}],
    }
    blocks = ({"type": "anthropicServerTool", "block": block} for block in (search, search_result))
    settings = {"type": "sampling_change", "sampling": {"topK": 3}}, {"type": "model_preset", "preset": "cheap"}
    turns = decode_entries(home, *settings, make_assistant(*blocks, {"type": "fallback", "to": {"model": "wren-2"}}))
    changes = [change["text"] for change in get_event_details(turns, "change")]
    assert changes == ['Sampling: {"topK":3}', "Model preset: cheap", "Model: wren-2"]
    assert [(result.name, result.output) for result in get_tool_results(turns)] == [("web_search", '{"title":"P"}')]


def test_audio_and_command_images_are_read_from_blobs(home):
    home.write_file(f".omp/agent/blobs/{'a' * 64}", b"abc")
    audio, image = ({"type": kind, "data": f"blob:sha256:{'a' * 64}"} for kind in ("audio", "image"))
    mention = make_message("fileMention", None, files=[{"path": "a.wav", "audio": audio}])
    turns = decode_entries(
        home,
        make_message("user", [audio]),
        mention,
        make_message("bashExecution", None, command="plot", images=[image]),
    )
    assert [[file.data for file in turn.attachments] for turn in turns] == [["YWJj", "YWJj"], [], ["YWJj"]]


def test_artifacts_of_user_commands_and_minimized_output(home):
    home.write_file(f"{STEM}/3.bash.log", "head\ntail")
    commands = [
        make_message("bashExecution", None, command="make", output="tail", meta={"truncation": {"artifactId": number}})
        for number in ("3", "4")
    ]
    summary = "2 lines\n[raw output: artifact://3]"
    turns = decode_entries(home, *commands, make_assistant(make_call("c", "bash")), make_result("c", summary))
    assert [(detail["text"], "pruned" in detail) for detail in get_event_details(turns, "command")] == [
        ("!make\nhead\ntail", False),
        ("!make\ntail", True),
    ]
    [result] = get_tool_results(turns)
    assert (result.output, result.details) == ("head\ntail", {"preview": summary})


@pytest.mark.parametrize("has_blob", [True, False])
def test_gajae_code_restores_evicted_content(home, has_blob):
    eviction = {"evictedContent": {"payloads": {"message.content.0.text": {"sha256": "a" * 64, "encoding": "utf8"}}}}
    entries = link_entries(make_user("[evicted]") | eviction, make_result("c", "[evicted]") | eviction)
    home.write_file(f".gjc/agent/sessions/v2-o/{NAME}.jsonl", [make_header(), *entries])
    if has_blob:
        home.write_file(f".gjc/agent/blobs/{'a' * 64}", "restored")
    turns = home.decode("gajae_code").turns
    [result] = get_tool_results(turns)
    expected = (["restored"], "restored", None) if has_blob else ([], "[evicted]", {"pruned": True})
    assert (get_prompts(turns), result.output, result.details) == expected
