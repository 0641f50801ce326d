import pytest

from tests.decoders.support import get_event_details, get_prompts, get_tool_results

SESSION = ".vibe/logs/session/unified/s1"


def make_message(text, entry_id=None, source="turn_start"):
    content = [{"type": "text", "text": text}]
    return {"type": "message", "id": entry_id or text, "role": "user", "source": source, "content": content}


def make_delta(op, **fields):
    return {"type": "projection_delta", "payload": {"delta": [{"op": op, **fields}]}}


def write_session(home, *entries, journal=(), chunks=None, **runtime_state):
    manifest = {"projection_state": {"chunks": chunks}, "recovery_journal_segment": {"path": "journal/2.jsonl"}}
    home.write_file(f"{SESSION}/CURRENT", {"generation": "1"})
    home.write_file(f"{SESSION}/generations/1/manifest.json", manifest)
    home.write_file(f"{SESSION}/generations/1/projection-state.json", {"snapshot": {"history": {"entries": entries}}})
    home.write_file(f"{SESSION}/generations/1/runtime-state.json", runtime_state)
    return home.write_file(f"{SESSION}/journal/2.jsonl", list(journal))


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (make_delta("append_entry", entry=make_message("c")), ["a", "b", "c"]),
        (make_delta("replace_entry", id="a", entry=make_message("c")), ["c", "b"]),
        (make_delta("remove_entry", id="a"), ["b"]),
        (make_delta("set_history_entries", entries=[make_message("c")]), ["c"]),
        (make_delta("set_envelope", state={"history": {"entries": []}}), ["a", "b"]),
        (
            {"type": "projection_advanced", "payload": {"snapshot": {"history": {"entries": [make_message("c")]}}}},
            ["c"],
        ),
    ],
)
def test_journal_is_applied_to_the_snapshot(home, record, expected):
    write_session(home, make_message("a"), make_message("b"), journal=[record])
    assert get_prompts(home.decode("vibe").turns) == expected


def test_journal_append_is_exported_and_partial_line_is_ignored(home, cli):
    write_session(home, make_message("a"))
    cli.export()
    path = home.write_file(f"{SESSION}/journal/2.jsonl", [make_delta("append_entry", entry=make_message("b"))])
    path.write_bytes(path.read_bytes() + b'{"type":"projection_delta","pay')
    assert [turn["text"] for turn in cli.export()["s1"]] == ["a", "b"]


def test_missing_chunk_is_reported(home):
    write_session(home, chunks=["gone", "kept"])
    home.write_file(f"{SESSION}/chunks/kept.json", [make_message("a")])
    result = home.decode("vibe")
    assert (get_prompts(result.turns), [diagnostic.code for diagnostic in result.diagnostics]) == (
        ["a"],
        ["missing-data"],
    )


def test_fork_inherits_imported_entries(home):
    entries = make_message("a", "imported-1", "harness"), make_message("note", source="harness"), make_message("b")
    write_session(home, *entries, identity={"kind": "fork", "parent_session_id": "s0"})
    turns = home.decode("vibe").turns
    assert [(turn.text, turn.inherited) for turn in turns] == [("a", True), ("", False), ("b", False)]
    assert (turns[0].origin_session_id, turns[0].parent_session_id) == ("s0", None)


def test_child_needs_no_meta_file(home):
    identity = {"kind": "subagent", "parent_session_id": "s0"}
    write_session(home, make_message("Look"), identity=identity, session_metadata={"cwd": "/work"})
    turns = home.decode("vibe").turns
    assert (turns[0].parent_session_id, turns[0].cwd, get_event_details(turns, "task")) == ("s0", "/work", ["Look"])


def test_output_outside_the_session_is_marked_pruned(home):
    notice = f"<system>The tool output is large. Saved under {home.write_file('outside.json', 'private')}.\nExcerpt"
    effect = {"type": "effect", "id": "e", "detail": {"toolName": "a"}, "state": {"outputText": notice}}
    write_session(home, effect)
    [result] = get_tool_results(home.decode("vibe").turns)
    assert (result.output, result.details) == (notice, {"pruned": True})


def test_compaction_of_the_older_layout_starts_a_fork(home, monkeypatch):
    monkeypatch.setenv("VIBE_HOME", str(home.path / "moved"))
    home.write_file("moved/logs/session/session_2/meta.json", {"session_id": "s2", "parent_session_id": "s1"})
    home.write_file("moved/logs/session/session_2/messages.jsonl", [{"role": "user", "content": "Go on"}])
    [turn] = home.decode("vibe").turns
    assert (turn.text, turn.origin_session_id, turn.parent_session_id) == ("Go on", "s1", None)


@pytest.mark.parametrize("deleted_index", range(3))
def test_deleting_meta_does_not_archive_a_session_again(home, cli, deleted_index):
    origin = "session_20260901_100000_0a1b2c3d"
    directories = [origin, f"{origin}/agents/explore_20260901_100500_1b2c3d4e", "session_20260901_110000_2c3d4e5f"]
    meta_paths = []
    for directory, message_ids in zip(directories, ("a", "b", "ac"), strict=True):
        messages = [{"role": "user", "content": name, "message_id": name * 36} for name in message_ids]
        home.write_file(f".vibe/logs/session/{directory}/messages.jsonl", messages)
        meta = {"session_id": f"{directory[-8:]}-0000", "environment": {"working_directory": "/srv/orchard"}}
        meta_paths.append(home.write_file(f".vibe/logs/session/{directory}/meta.json", meta))
    expected = cli.export()
    meta_paths[deleted_index].unlink()
    assert cli.export() == expected
    assert len(list(cli.out.rglob("*.jsonl"))) == 3
