import io
import json
import zipfile

import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results

START = 1_790_000_000
FILE_ID = "file_00000000aaaabbbbccccdddd"
ROOT_PARENT_ID = "00000000-0000-4000-8000-000000000000"


def make_node(node_id, parent_id, role, *parts, second=0, content=None, recipient=None, **metadata):
    content = content or {"content_type": "multimodal_text", "parts": list(parts)}
    message = {"id": node_id, "author": {"role": role}, "create_time": START + second, "content": content}
    return {"id": node_id, "parent": parent_id, "message": message | {"recipient": recipient, "metadata": metadata}}


def make_chatgpt_conversation(*nodes, conversation_id="c1", **fields):
    return {"conversation_id": conversation_id, "mapping": {node["id"]: node for node in nodes}, **fields}


def make_greeting(conversation_id, text="Hi"):
    return make_chatgpt_conversation(make_node("a", None, "user", text), conversation_id=conversation_id)


def make_claude_message(message_id, parent_id, sender, *blocks, second=0, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    envelope = {"uuid": message_id, "parent_message_uuid": parent_id, "created_at": f"2026-09-01T10:00:{second:02}Z"}
    return {**envelope, "sender": sender, "content": content, **fields}


def create_zip(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content, ensure_ascii=False))
    return buffer.getvalue()


def decode_chatgpt(home, *nodes, **fields):
    path = home.write_file("export/conversations.json", [make_chatgpt_conversation(*nodes, **fields)])
    return home.decode("chatgpt", roots=[path.parent]).turns


def decode_claude_ai(home, *messages):
    path = home.write_file("export/conversations.json", [{"uuid": "c1", "chat_messages": list(messages)}])
    return home.decode("claude_ai", roots=[path]).turns


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("root", ["downloads", "downloads/export.zip"])
def test_shards_and_attachments_are_read_from_a_zip(home, root, is_nested, compression):
    image = make_node("a", None, "user", {"asset_pointer": f"sediment://{FILE_ID}"})
    content = create_zip(
        {
            "export/conversations-000.json": [make_greeting("c1", "Marée 潮"), {}, make_greeting("c2")],
            "export/conversations-001.json": [make_chatgpt_conversation(image, conversation_id="c3")],
            "export/shared_conversations.json": [make_greeting("shared")],
            "export/conversation_asset_file_names.json": {f"{FILE_ID}.dat": "chart.png"},
            f"export/{FILE_ID}.dat": b"\0\0\0",
        },
        compression,
    )
    home.write_file("downloads/export.zip", create_zip({"Conversations__1.zip": content}) if is_nested else content)
    result = home.decode("chatgpt", roots=[home.path / root])
    assert (list(result.sessions), result.diagnostics) == (["c1", "c2", "c3"], [])
    assert get_prompts(result.sessions["c1"]) == ["Marée 潮"]
    [attachment] = result.sessions["c3"][0].attachments
    assert (attachment.name, attachment.mime_type, attachment.data) == ("chart.png", "image/png", "AAAA")


@pytest.mark.parametrize(
    ("files", "root", "code"),
    [
        ({"conversations.json": [{"uuid": "c1", "chat_messages": []}]}, "", "unsupported-store"),
        ({"manifest-1.json": {"data_files": [{"export_url": "link"}]}}, "manifest-1.json", "corrupt-data"),
        ({"user.json": "not opened"}, "", "missing-data"),
    ],
)
def test_root_without_conversations_of_the_agent_is_reported(home, files, root, code):
    for name, content in files.items():
        home.write_file(f"export/{name}", content)
    result = home.decode("chatgpt", roots=[home.path / "export" / root])
    assert (result.sessions, {diagnostic.code for diagnostic in result.diagnostics}) == ({}, {code})


def test_truncated_zip_is_reported_once(home):
    path = home.write_file("export.zip", create_zip({"conversations.json": [make_greeting("c1")]})[:-30])
    [diagnostic] = home.decode("chatgpt", roots=[path]).diagnostics
    assert (diagnostic.path, diagnostic.is_data_loss) == (str(path), True)


def test_missing_shard_is_reported(home):
    manifest = {
        "logical_files": {"conversations.json": {"files": ["conversations-000.json", "conversations-001.json"]}}
    }
    home.write_file("export/export_manifest.json", manifest)
    path = home.write_file("export/conversations-000.json", [make_greeting("c1")])
    result = home.decode("chatgpt", roots=[path.parent])
    assert (list(result.sessions), [diagnostic.code for diagnostic in result.diagnostics]) == (["c1"], ["missing-data"])


def test_corrupt_conversation_does_not_affect_the_others(home):
    text = json.dumps([make_greeting("c1"), make_greeting("c2", "broken"), make_greeting("c3"), make_greeting("c4")])
    path = home.write_file("conversations.json", text.replace('"broken"', 'broken"')[:-20])
    result = home.decode("chatgpt", roots=[path])
    assert list(result.sessions) == ["c1", "c3"]
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["corrupt-data"] * 2


@pytest.mark.parametrize("order", [("earlier", "later"), ("later", "earlier")])
def test_downloads_merge_in_either_order(cli, home, order):
    exchange = make_node("a", None, "user", "Hi"), make_node("b", "a", "assistant", "Hello", second=1)
    regenerated = make_node("c", "a", "assistant", "Good day", second=2), make_node("d", "c", "user", "Bye", second=3)
    downloads = {
        "earlier": [make_chatgpt_conversation(*exchange, current_node="b"), make_greeting("deleted")],
        "later": [make_chatgpt_conversation(*exchange, *regenerated, current_node="d")],
    }
    for name in order:
        path = home.write_file(f"{name}.zip", create_zip({"conversations.json": downloads[name]}))
        cli.export("--agent", "chatgpt", "--root", path)
    sessions = export_turns(cli)
    assert sorted(sessions) == ["c1", "deleted"]
    expected = [("Hi", True), ("Hello", False), ("Good day", True), ("Bye", True)]
    assert [(turn.text, turn.active) for turn in sessions["c1"]] == expected


@pytest.mark.parametrize(("current_node", "expected"), [("b", ["First"]), (None, ["Second"]), ("gone", ["Second"])])
def test_chatgpt_active_branch_ends_at_current_node_or_latest_leaf(home, current_node, expected):
    responses = (
        make_node("c", "a", "assistant", "Second", second=2),
        make_node("b", "a", "assistant", "First", second=1),
    )
    turns = decode_chatgpt(home, *responses, make_node("a", "omitted", "user", "Hi"), current_node=current_node)
    assert ([turn.text for turn in turns], get_responses(turns)) == (["Hi", "First", "Second"], expected)


def test_chatgpt_cycle_loses_no_message(home):
    turns = decode_chatgpt(home, make_node("a", "b", "user", "Hi"), make_node("b", "a", "assistant", "Yes", second=1))
    assert (get_prompts(turns), get_responses(turns)) == (["Hi"], ["Yes"])


def test_chatgpt_branch_in_new_chat_inherits_the_copied_messages(home):
    prompt, response = make_node("a", None, "user", "Hi"), make_node("b", "a", "assistant", "Hello", second=1)
    marked = make_node("b", "a", "assistant", "Hello", second=1, branching_from_conversation_title="Tides")
    conversations = [
        make_chatgpt_conversation(prompt, marked, make_node("c", "b", "user", "More", second=2), title="Branch"),
        make_chatgpt_conversation(prompt, response, conversation_id="origin", title="Tides"),
    ]
    turns = home.decode("chatgpt", roots=[home.write_file("conversations.json", conversations)]).sessions["c1"]
    assert ([turn.inherited for turn in turns], turns[0].origin_session_id) == ([True, True, False], "origin")


def test_chatgpt_tool_messages_answer_the_call_on_their_branch(home):
    turns = decode_chatgpt(
        home,
        make_node("a", None, "user", "Hi"),
        make_node("b", "a", "tool", "File excerpt", second=1),
        make_node("c", "b", "assistant", '{"name": "notes"}', second=2, recipient="canmore.create_textdoc"),
        make_node("d", "c", "tool", "Created", second=3),
        make_node("e", "d", "tool", second=4, content={"content_type": "system_error", "text": "Timeout"}),
        make_node("f", "e", "user", "Hidden note", second=5, is_visually_hidden_from_conversation=True),
    )
    assert [(call.name, call.input) for call in get_tool_calls(turns)] == [
        ("canmore.create_textdoc", {"name": "notes"})
    ]
    assert [(result.output, result.is_error) for result in get_tool_results(turns)] == [
        ("Created", False),
        ("Timeout", True),
    ]
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi"], ["File excerpt", "Hidden note"])


CITATION = "\ue200cite\ue202turn0search0\ue201"


@pytest.mark.parametrize(
    ("stored_text", "references", "expected"),
    [
        (f"High. {CITATION}", [{"matched_text": CITATION, "alt": "([a](b))"}], "High. ([a](b))"),
        (
            f"High. {CITATION}",
            [{"type": "hidden"}, {"alt": "([a](b))"}, {"type": "sources_footnote"}],
            "High. ([a](b))",
        ),
        (f"High.{CITATION}", [{"alt": "one"}, {"alt": "two"}], "High."),
        ('In \ue200entity\ue202["city","Brest",0]\ue201.', [], "In Brest."),
        ("\ue200url\ue202Chart\ue202https://example.com\ue201", [], "[Chart](https://example.com)"),
        ("\ue203High\ue204【11†source】 【tide】", [], "High 【tide】"),
        ('Draft:\n:::writing{variant="email"}\nDear Ada\n:::\nDone', [], "Draft:\nDear Ada\nDone"),
    ],
)
def test_chatgpt_markup_is_rendered_in_responses_only(home, stored_text, references, expected):
    response = make_node("b", "a", "assistant", stored_text, second=1, content_references=references)
    turns = decode_chatgpt(home, make_node("a", None, "user", stored_text), response)
    assert (get_prompts(turns), get_responses(turns)) == ([stored_text], [expected])


def test_chatgpt_generated_image_comes_from_the_file_library(home):
    entry = {"file_id": FILE_ID, "file_name": "moon.png", "origination_thread_id": "c1", "origination_message_id": "a"}
    home.write_file("export/library_files.json", [entry])
    home.write_file(f"export/user-1/{FILE_ID}-moon.png", b"\0\0\0")
    [turn] = decode_chatgpt(home, make_node("a", None, "assistant", ""))
    assert [(image.name, image.data) for image in turn.attachments] == [("moon.png", "AAAA")]


def test_claude_ai_edited_first_prompt_is_a_second_root(home):
    turns = decode_claude_ai(
        home,
        make_claude_message("d", "missing", "assistant", "Two", second=4),
        make_claude_message("c", ROOT_PARENT_ID, "human", "Edited", second=3),
        make_claude_message("a", ROOT_PARENT_ID, "human", "Original", second=1),
        make_claude_message("b", "a", "assistant", "One", second=2),
    )
    assert [(turn.text, turn.active) for turn in turns] == [
        ("Original", False),
        ("One", False),
        ("Edited", True),
        ("Two", True),
    ]


def test_claude_ai_result_without_id_answers_the_preceding_call(home):
    call = {"type": "tool_use", "id": None, "name": "create_file", "input": {"path": "/tmp/a.py"}}
    page = {"type": "knowledge", "title": "Tides", "url": "https://example.com", "text": "High at noon"}
    result = {"type": "tool_result", "tool_use_id": None, "name": "", "content": [page]}
    turns = decode_claude_ai(home, make_claude_message("a", None, "assistant", call, call, result, "Done"))
    [stored_result] = get_tool_results(turns)
    assert (stored_result.call_id, stored_result.output) == (
        get_tool_calls(turns)[1].id,
        "Tides\nhttps://example.com\nHigh at noon",
    )
    assert ([turn.text for turn in turns], turns[0].files_touched) == (["", "Done"], ["/tmp/a.py"])


def test_claude_ai_hidden_thinking_falls_back_to_its_summaries(home):
    thinking = {"type": "thinking", "thinking": "", "summaries": [{"summary": "Weighing options"}]}
    [turn] = decode_claude_ai(home, make_claude_message("a", None, "assistant", thinking, "Yes"))
    assert (turn.text, turn.reasoning) == ("Yes", "Weighing options")


def test_claude_ai_text_without_content_loses_its_markup(home):
    placeholder = "```\nThis block is not supported on your current device yet.\n```"
    artifact = '<antArtifact identifier="p" title="Plan">\nStep one\n</antArtifact>'
    text = f"First.\n{placeholder}\n<antThinking>A document fits.</antThinking>\n{artifact}\nSecond."
    [turn] = decode_claude_ai(home, make_claude_message("a", None, "assistant", text=text))
    assert (turn.text, turn.reasoning) == ("First.\n\nSecond.", "A document fits.")
    assert turn.tool_calls[0].input == {"identifier": "p", "title": "Plan", "content": "Step one"}


def test_claude_ai_empty_conversations_are_not_reported(home):
    empty_messages = [make_claude_message("a", None, "human", ""), make_claude_message("b", "a", "assistant")]
    conversations = [{"uuid": "c1", "chat_messages": []}, {"uuid": "c2", "chat_messages": empty_messages}]
    conversations += [{"uuid": "c3", "chat_messages": [make_claude_message("c", None, "human", "Hi")]}]
    path = home.write_file("conversations.json", conversations)
    result = home.decode("claude_ai", roots=[path])
    assert (list(result.sessions), result.diagnostics) == (["c3"], [])
