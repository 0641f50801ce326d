import json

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

SESSION_FILE = ".pi/agent/sessions/--o--/2026-05-01T09-00-00-000Z_s1.jsonl"
BRANCHED_SESSION = [
    make_header(),
    *link_entries(
        make_user("a"), make_assistant("A"), make_user("b"), make_assistant("B"), make_user("c") | {"parentId": "e2"}
    ),
]


def decode_entries(home, *entries):
    home.write_file(SESSION_FILE, [make_header(), *link_entries(*entries)])
    return home.decode("pi").sessions["s1"]


def serialize_records(records):
    return [json.dumps(record, ensure_ascii=False) for record in records]


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        (None, ".senpi/agent/sessions/--o--/a.jsonl"),
        (None, ".omo/agent/sessions/--o--/a.jsonl"),
        ("OMO_CODING_AGENT_DIR", "moved/sessions/--o--/a.jsonl"),
        ("PI_CODING_AGENT_DIR", "moved/sessions/--o--/a.jsonl"),
        ("SENPI_CODING_AGENT_DIR", "moved/sessions/--o--/a.jsonl"),
        ("PI_CODING_AGENT_SESSION_DIR", "moved/a.jsonl"),
        ("SENPI_CODING_AGENT_SESSION_DIR", "moved/a.jsonl"),
    ],
)
def test_store_locations(home, monkeypatch, variable, name):
    home.write_file(name, make_session("s1"))
    if variable:
        monkeypatch.setenv(variable, str(home.path / "moved"))
    assert [turns[0].agent for turns in home.decode("pi").sessions.values()] == ["pi"]


@pytest.mark.parametrize(("setting", "directory"), [("~/chats", "chats"), (".chats", "orchard/.chats")])
def test_session_directory_setting(home, setting, directory):
    home.write_file(".pi/agent/settings.json", {"sessionDir": setting})
    home.write_file(f"{directory}/a.jsonl", make_session("s1"))
    assert list(home.decode("pi").sessions) == ["s1"]


@pytest.mark.parametrize("root", ["copy", "copy/sessions", "copy/sessions/--o--", "copy/sessions/--o--/a.jsonl"])
def test_root_option(home, root):
    home.write_file("copy/sessions/--o--/a.jsonl", make_session("s1"))
    assert list(home.decode("pi", roots=[home.path / root]).sessions) == ["s1"]


def test_file_without_header_is_ignored(home):
    home.write_file(SESSION_FILE, make_session("s1"))
    home.write_file(".pi/agent/sessions/--o--/log.jsonl", link_entries(make_user("stray")))
    assert list(home.decode("pi").sessions) == ["s1"]


def test_corrupt_header_does_not_affect_entries(home):
    home.write_file(SESSION_FILE, "\n".join(['{"type":"sess', *serialize_records(make_session("s1")[1:]), ""]))
    assert get_prompts(home.decode("pi").sessions["s1"]) == ["Count the trees"]


def test_unicode_line_separators_do_not_split_a_record(home):
    home.write_file(SESSION_FILE, "\n".join(serialize_records(make_session("s1", "a\u2028b\u2029c"))))
    assert get_prompts(home.decode("pi").sessions["s1"]) == ["a\u2028b\u2029c"]


@pytest.mark.parametrize(("prefix_length", "expected"), [(None, ["a", "b"]), (30, ["b"])])
def test_concatenated_entries_are_split(home, prefix_length, expected):
    first, before, appended = serialize_records([make_header(), *link_entries(make_user("a"), make_user("b"))])
    home.write_file(SESSION_FILE, f"{first}\n{before[:prefix_length]}{appended}\n")
    assert get_prompts(home.decode("pi").sessions["s1"]) == expected


def test_the_last_entry_of_any_type_is_the_leaf(home):
    turns = decode_entries(
        home, make_user("a"), make_assistant("A"), make_user("b"), {"type": "novel", "parentId": "e2"}
    )
    assert get_prompts(turns) == ["a"]
    assert [turn.text for turn in turns if not turn.active] == ["b"]


@pytest.mark.parametrize("parent", ["gone", "e3", "e2", 7])
def test_entry_with_invalid_parent_follows_previous_entry(home, parent):
    assert get_prompts(decode_entries(home, make_user("a"), make_user("b") | {"parentId": parent}, make_user("c"))) == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.parametrize(("leaf", "expected"), [(None, ["a", "c"]), ("e4", ["a", "b"]), ("e1", ["a"]), ("", [])])
def test_leaf_id_selects_the_active_branch(home, leaf, expected):
    home.write_file(SESSION_FILE, BRANCHED_SESSION)
    turns = home.decode("pi", leaf_id=leaf).turns
    assert get_prompts(turns) == expected
    assert len(turns) == 5


def test_unknown_leaf_id_is_reported(home):
    home.write_file(SESSION_FILE, BRANCHED_SESSION)
    [diagnostic] = home.decode("pi", leaf_id="e9").diagnostics
    assert (diagnostic.code, diagnostic.path) == ("read-failed", str(home.path / SESSION_FILE))


def test_copy_is_merged_and_reused_id_is_separate_session(home):
    home.write_file(SESSION_FILE, make_session("s1"))
    home.write_file(
        ".pi/agent/sessions/--p--/copy.jsonl",
        [*make_session("s1"), *link_entries(make_user("More") | {"parentId": "e2"}, start=3)],
    )
    home.write_file(".pi/agent/sessions/--q--/other.jsonl", make_session("s1", "Unrelated", second=30))
    assert sorted(map(get_prompts, home.decode("pi").sessions.values())) == [["Count the trees", "More"], ["Unrelated"]]


def test_migrated_file_is_not_duplicated(home, cli):
    entries = make_session("s1")
    home.write_file(SESSION_FILE, [entries[0], *({**entry, "id": None, "parentId": ""} for entry in entries[1:])])
    export_turns(cli)
    home.write_file(SESSION_FILE, entries)
    assert len(export_turns(cli)["s1"]) == 2


@pytest.mark.parametrize(
    ("stored", "expected_text", "files"),
    [
        ('<file name="/a.png"></file>\n<file name="/b.txt">\nB\n</file>\nLook', "Look", ["/a.png", "/b.txt"]),
        ('<file name="/a.xml">\n<file>\nx\n</file>\nmore\n</file>\nLook', "Look", ["/a.xml"]),
        ('<file name="a">\ntyped\n</file>\nLook', None, []),
        ('See <file name="/a">\ntyped\n</file>\n', None, []),
        ('<skill name="tidy" location="/s.md">\nBody\n</skill>', "/skill:tidy", []),
        ("Look\n\n[Image: original 9x9, displayed at 3x3.]\n[Image omitted: too large]", "Look", []),
    ],
)
def test_injected_context_is_separated_from_typed_text(home, stored, expected_text, files):
    [turn] = decode_entries(home, make_user(stored))
    assert (turn.text, turn.context_files, bool(turn.detail)) == (expected_text or stored, files, bool(expected_text))


def test_extension_messages_and_errors_are_not_text(home):
    failure = make_assistant(stopReason="error", errorMessage="Overloaded", usage=None)
    turns = decode_entries(
        home, make_user("a"), make_message("hookMessage", "Hooked"), make_message("system", "Rules"), failure
    )
    assert (get_prompts(turns), get_responses(turns), get_event_details(turns, "error")) == (["a"], [], ["Overloaded"])
    assert [detail["text"] for detail in get_event_details(turns, "context")] == ["Hooked", "Rules"]


def test_external_output_outside_the_store_is_not_read(home):
    details = {"fullOutputPath": str(home.write_file("spill.log", "outside")), "truncation": {"content": "tail"}}
    [result] = get_tool_results(
        decode_entries(home, make_assistant(make_call("c", "bash")), make_result("c", "tail", details=details))
    )
    assert (result.output, result.details["pruned"], result.details["truncation"]) == ("tail", True, {})


def format_senpi_skill(name):
    element = f'<skill-instruction name="{name}" location="/s">\nSteps\n</skill-instruction>'
    return f'The user explicitly invoked the "{name}" skill. Follow it.\n\n{element}'


@pytest.mark.parametrize(
    ("stored", "expected_text"),
    [
        (format_senpi_skill("prune"), "/skill:prune"),
        (
            f"{format_senpi_skill('a')}\n\n{format_senpi_skill('b')}\n\n<user-request>\nRow 2\n</user-request>",
            "/skill:a /skill:b Row 2",
        ),
        ('See <mcp-resource server="farm" uri="rows://2">\nSteps\n</mcp-resource> now', "See @mcp:farm/rows://2 now"),
    ],
)
def test_senpi_expansions_are_restored_to_commands(home, stored, expected_text):
    [turn] = decode_entries(home, make_user(stored))
    assert (turn.text, "Steps" in turn.detail) == (expected_text, True)


def test_senpi_stop_hooks_loops_and_native_blocks(home):
    def make_stop_state(count, key="1:e1"):
        return {"type": "custom", "customType": "senpi.hooks.stop-state", "data": {"count": count, "turnKey": key}}

    no_text = {"type": "custom", "customType": "senpi.hooks.stop-diagnostics"}
    tick = "Water\n\nThe fixed recurring schedule fires the next tick automatically - wait."
    turns = decode_entries(
        home,
        *(
            make_user("a"),
            make_stop_state(1),
            make_user("Tests fail"),
            make_stop_state(1),
            make_user("b"),
            make_stop_state(0, "2:e5"),
            make_user("c"),
        ),
        *(make_stop_state(1, "3:e7"), no_text, make_user("d"), make_user(tick)),
        make_assistant("A", {"type": "providerNative", "subtype": "groundingMetadata", "raw": {"query": "pears"}}),
    )
    assert (get_prompts(turns), [task["text"] for task in get_event_details(turns, "task")]) == (
        ["a", "b", "c", "d"],
        [tick],
    )
    assert (turns[2].detail["text"], get_event_details(turns, "context")[-1]["raw"]) == (
        "Tests fail",
        {"query": "pears"},
    )


def test_fork_keeps_the_usage_of_copied_responses(home):
    home.write_file(SESSION_FILE, [make_header("s2", 60, parentSession="/gone/s1.jsonl"), *make_session("s1")[1:]])
    response = home.decode("pi").turns[1]
    assert (response.usage, response.inherited_usage.input, response.origin_session_id) == (None, 100, "s1")


def test_parent_id_is_kept_at_a_branch_point(home):
    home.write_file(SESSION_FILE, BRANCHED_SESSION)
    assert [(turn.metadata or {}).get("parentId") for turn in home.decode("pi").turns] == [None] * 4 + ["e2"]


@pytest.mark.parametrize("stored_count", [100, 150])
def test_prime_agent_excludes_child_usage_before_and_after_a_rewrite(home, stored_count):
    usages = {"childUsage": {"input": 50}, "aggregateUsage": {"input": 150}}
    entries = (
        make_assistant("A", usage={"input": stored_count}),
        {"type": "child_usage_attributed", "targetId": "e1", **usages},
    )
    home.write_file(".prime/agent/sessions/s1.jsonl", [make_header(), *link_entries(*entries)])
    assert home.decode("prime_agent").turns[0].usage.input == 100
