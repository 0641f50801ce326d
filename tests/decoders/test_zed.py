import json

import pytest

from ai_history.decoders.zed import rows
from tests.decoders.support import get_event_details, get_prompts, get_tool_results
from tests.support import compress_zstd

SCHEMA = "CREATE TABLE IF NOT EXISTS threads (id PRIMARY KEY, summary, updated_at, data_type, data)"
HELLO = {"User": {"content": [{"Text": "Hi"}]}}


def write_thread(home, *messages, id="t1", store=".local/share/zed", data=None):
    data = data or compress_zstd(json.dumps({"messages": messages}).encode())
    row = {
        "id": id,
        "summary": "",
        "updated_at": "2026-03-10T09:00:00.123456789+00:00",
        "data_type": "zstd",
        "data": data,
    }
    return home.write_database(f"{store}/threads/threads.db", SCHEMA, threads=[row])


@pytest.mark.parametrize(
    "store", ["Library/Application Support/Zed", "AppData/Local/Zed", ".var/app/dev.zed.Zed/data/zed"]
)
def test_store_locations(home, store):
    write_thread(home, HELLO, store=store)
    assert get_prompts(home.decode("zed").sessions["t1"]) == ["Hi"]


@pytest.mark.parametrize("variable", ["XDG_DATA_HOME", "FLATPAK_XDG_DATA_HOME"])
def test_environment_variables_override_store(home, monkeypatch, variable):
    monkeypatch.setenv(variable, str(home.path / "moved"))
    write_thread(home, HELLO, store="moved/zed")
    assert get_prompts(home.decode("zed").sessions["t1"]) == ["Hi"]


def test_root_accepts_the_database(home):
    path = write_thread(home, HELLO, store="backup")
    assert get_prompts(home.decode("zed", roots=[path]).sessions["t1"]) == ["Hi"]


def test_corrupt_row_is_reported_and_draft_is_skipped(home):
    write_thread(home, id="corrupt", data=b"\x28\xb5\x2f\xfdnot a frame")
    write_thread(home, id="draft")
    write_thread(home, HELLO)
    decoded = home.decode("zed")
    assert (list(decoded.sessions), len(decoded.diagnostics)) == (["t1"], 1)


def test_mentions_use_display_names(home):
    uris = {"Selection": {"abs_path": "/p/a.py", "line_range": {"start": 2, "end": 4}}}, {"Diagnostics": {}}, "GitDiff"
    write_thread(home, {"User": {"content": [{"Mention": {"uri": uri, "content": "body"}} for uri in uris]}})
    assert get_prompts(home.decode("zed").sessions["t1"]) == ["@a.py (3:5)@Diagnostics@GitDiff"]


def test_failed_edit_modifies_no_files_and_image_result_is_attached(home):
    uses = [{"ToolUse": {"id": name, "name": name, "input": {"path": "p/a"}}} for name in ("edit_file", "read_file")]
    outcomes = {
        "edit_file": {"is_error": True, "content": "No"},
        "read_file": {"content": {"Image": {"source": "eA=="}}},
    }
    write_thread(home, {"Agent": {"content": uses, "tool_results": outcomes}})
    [turn] = home.decode("zed").sessions["t1"]
    assert (turn.files_touched, turn.attachments[0].data) == ([], "eA==")
    assert [result.is_error for result in get_tool_results([turn])] == [True, False]


def test_hidden_and_unversioned_legacy_messages(home):
    write_thread(home, {"role": "user", "text": "Hi"}, {"role": "user", "text": "Go on", "is_hidden": True})
    turns = home.decode("zed").sessions["t1"]
    assert (get_prompts(turns), get_event_details(turns, "context")) == (["Hi"], ["Go on"])


def test_lmdb_store_is_reported(home):
    home.write_file(".local/share/zed/threads/threads-db.1.mdb/data.mdb", b"")
    [diagnostic] = home.decode("zed").diagnostics
    assert diagnostic.code == "unsupported-store"


def test_unchanged_row_is_not_decompressed_again(home, cli, monkeypatch):
    write_thread(home, HELLO)
    cli.export()
    decompressed, decompress_zstd = [], rows.decompress_zstd
    monkeypatch.setattr(rows, "decompress_zstd", lambda data: decompressed.append(data) or decompress_zstd(data))
    write_thread(home, HELLO, HELLO, id="t2")
    assert sorted(cli.export("--workers", "1")) == ["t1", "t2"]
    assert len(set(decompressed)) == 1


@pytest.mark.parametrize("store", [".local/state/zed", ".config/zed"])
def test_text_thread_locations(home, store):
    thread = {"id": "x1", "text": "Hi", "messages": [{"start": 0, "metadata": {"role": "user"}}]}
    home.write_file(f"{store}/conversations/Greeting.zed.json", thread)
    assert get_prompts(home.decode("zed").sessions["x1"]) == ["Hi"]


def build_prompt(*texts, id=""):
    return {"User": {"id": id, "content": [{"Text": text} for text in texts]}}


def test_skill_body_is_context(home):
    body = '<skill_content name="lint">\n<source>global</source>\nRun ruff\n</skill_content>\n'
    write_thread(home, build_prompt(body, "the tests"), build_prompt(body))
    turns = home.decode("zed").sessions["t1"]
    assert (get_prompts(turns), turns[0].detail) == (["/lint the tests", "/lint"], body)


def test_button_and_mcp_requests_are_not_prompts(home):
    button_text = "Please resolve all 2 merge conflicts below.\n\nKeep both."
    write_thread(home, build_prompt(button_text), build_prompt(), build_prompt("From the server"), HELLO)
    turns = home.decode("zed").sessions["t1"]
    assert (get_prompts(turns), get_event_details(turns, "command"), get_event_details(turns, "context")) == (
        ["Hi"],
        [button_text],
        ["From the server"],
    )


def test_thread_total_includes_earlier_responses_and_excludes_overflow(home):
    answer = {"Agent": {"content": [{"Text": "Yes."}]}}
    thread = {
        "messages": [build_prompt("A", id="a"), answer, answer, build_prompt("B", id="b"), answer],
        "request_token_usage": {"a": {"input_tokens": 60, "output_tokens": 4}, "b": {"input_tokens": 200_000}},
        "cumulative_token_usage": {"input_tokens": 150, "output_tokens": 9},
    }
    write_thread(home, data=compress_zstd(json.dumps(thread).encode()))
    usages = [turn.usage for turn in home.decode("zed").sessions["t1"] if turn.usage]
    assert [(usage.input, usage.output) for usage in usages] == [(60, 4), (90, 5)]
