import pytest

from tests.decoders.exporting import export_turns
from tests.decoders.support import get_event_details, get_prompts, get_responses, get_tool_calls, get_tool_results
from tests.support import requires_symlinks

START_TIME = 1_790_000_000
SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (id, parent_session_id, title, cost, summary_message_id);
CREATE TABLE IF NOT EXISTS messages (id, session_id, role, parts, created_at, updated_at, finished_at);
"""


def make_part(part_type, **data):
    return {"type": part_type, "data": data}


def make_message(role, *parts):
    return {"role": role, "parts": [make_part("text", text=part) if isinstance(part, str) else part for part in parts]}


def write_session(home, *messages, session_id="s1", directory="shop/.crush", **columns):
    rows = [
        {"id": f"{session_id}-{9 - index}", "session_id": session_id, "created_at": START_TIME, **row}
        for index, row in enumerate(messages)
    ]
    return home.write_database(f"{directory}/crush.db", SCHEMA, sessions=[{"id": session_id, **columns}], messages=rows)


def register_projects(home, data, *projects, directory=".local/share/crush"):
    entries = [{"path": str(project), "data_dir": str(data)} for project in projects]
    home.write_file(f"{directory}/projects.json", {"projects": entries})


@pytest.mark.parametrize(
    ("directory", "variable"),
    [
        (".local/share/crush", "UNUSED"),
        ("AppData/Local/crush", "UNUSED"),
        ("moved", "CRUSH_GLOBAL_DATA"),
        ("moved/crush", "XDG_DATA_HOME"),
        ("moved/crush", "LOCALAPPDATA"),
    ],
)
def test_project_list_locates_custom_data_directory(home, monkeypatch, directory, variable):
    register_projects(
        home,
        write_session(home, make_message("user", "hi"), directory=".chats").parent,
        "/work/shop",
        directory=directory,
    )
    monkeypatch.setenv(variable, str(home.path / "moved"))
    assert home.decode("crush").sessions["s1"][0].project_path == "/work/shop"


def test_unlisted_project_is_found_and_stale_entries_are_ignored(home, cli):
    write_session(home, make_message("user", "hi"))
    register_projects(home, "/gone/shop/.crush", "/gone/shop")
    assert (export_turns(cli)["s1"][0].project_path, cli.last_result.err) == (str(home.path / "shop"), "")


def test_database_shared_by_subdirectories_belongs_to_their_parent(home, cli):
    data = write_session(home, make_message("user", "hi")).parent
    register_projects(home, data, data.parent / "api", data.parent / "web")
    assert [turn.project_path for turn in export_turns(cli)["s1"]] == [str(data.parent)]


def test_database_shared_by_unrelated_projects_has_no_project(home):
    register_projects(
        home, write_session(home, make_message("user", "hi"), directory=".chats").parent, "/work/shop", "/work/blog"
    )
    assert home.decode("crush").sessions["s1"][0].project_path is None


def test_project_list_of_other_home_is_confined_to_that_home(home, cli):
    outside_directory = write_session(home, make_message("user", "mine")).parent
    inside_directory = write_session(
        home, make_message("user", "theirs"), session_id="s2", directory="../other/.chats"
    ).parent
    entries = [{"path": "/work/shop", "data_dir": str(data)} for data in (outside_directory, inside_directory)]
    home.write_file("../other/.local/share/crush/projects.json", {"projects": entries})
    assert list(cli.export("--home", cli.root / "other")) == ["s2"]


@requires_symlinks
def test_symlinked_database_is_skipped(home, cli):
    private = write_session(home, make_message("user", "private"), directory=".hidden/.crush")
    write_session(home, make_message("user", "hi"), session_id="s2")
    (home.path / "clone/.crush").mkdir(parents=True)
    (home.path / "clone/.crush/crush.db").symlink_to(private)
    assert list(export_turns(cli)) == ["s2"]
    assert "link" in cli.last_result.err


@pytest.mark.parametrize("root", ["", ".crush", ".crush/crush.db"])
def test_root_accepts_project_directory_or_file(home, root):
    project = write_session(home, make_message("user", "hi"), directory="../shop/.crush").parent.parent.resolve()
    assert home.decode("crush", roots=[project / root]).turns[0].project_path == str(project)


def test_rows_of_one_second_keep_their_order_and_harness_text_is_not_a_prompt(home):
    resume_prompt = "The previous session was interrupted because it got too long, the initial user request was: `one`"
    shell = make_part("shell_command", command="ls", output="a.py", exit_code=0)
    old_init_prompt = "`Please analyze this codebase and create a **CRUSH.md** file"
    new_init_prompt = "Analyze this codebase and create/update **AGENTS.md** for agents"
    rows = "\n\none", resume_prompt, "<loaded_skill>x</loaded_skill>", old_init_prompt, new_init_prompt, shell, "two"
    write_session(home, *(make_message("user", row) for row in rows), title="New Session")
    turns = home.decode("crush").sessions["s1"]
    assert (get_prompts(turns), turns[0].title, len(turns)) == (["one", "two"], None, 7)
    assert get_event_details(turns, "command") == [{"text": "!ls\na.py", "exitCode": 0}]


def test_paste_is_an_attachment_but_no_file(home):
    files = (make_part("binary", Path=name, MIMEType="text/plain", Data="aGk=") for name in ("paste_1.txt", "a.md"))
    write_session(home, make_message("user", "see", *files))
    [turn] = home.decode("crush").sessions["s1"]
    assert (turn.context_files, [file.data for file in turn.attachments]) == (["a.md"], ["aGk=", "aGk="])


def test_summary_message_id_identifies_summary(home):
    write_session(
        home, make_message("assistant", "prose"), make_message("assistant", "So far"), summary_message_id="s1-8"
    )
    turns = home.decode("crush").sessions["s1"]
    assert (get_responses(turns), get_event_details(turns, "compaction")) == (["prose"], ["So far"])


def test_failures(home):
    call = make_part("tool_call", id="c", name="bash", input='{"command": "make"}', finished=True)
    truncated_call = make_part("tool_call", id="d", name="edit", input='{"file_pa', finished=False)
    result = make_part("tool_result", tool_call_id="c", name="bash", content="no\n\nExit code 2\n\n<cwd>/a</cwd>")
    failure = make_part("finish", reason="error", message="Overloaded", details="try later")
    write_session(
        home,
        make_message("assistant", call, truncated_call),
        make_message("tool", result),
        make_message("assistant", failure),
    )
    turns = home.decode("crush").sessions["s1"]
    assert [call.input for call in get_tool_calls(turns)] == [{"command": "make"}, '{"file_pa']
    assert [(result.is_error, result.details) for result in get_tool_results(turns)] == [(True, {"exitCode": 2})]
    assert (get_responses(turns), get_event_details(turns, "error")) == ([], ["Overloaded\ntry later"])


def test_child_cost_is_counted_once_and_title_sessions_are_skipped(home):
    write_session(home, make_message("user", "hi"), cost=0.5)
    write_session(home, make_message("user", "task"), session_id="m$$c", parent_session_id="s1", cost=0.2)
    write_session(home, make_message("user", "name it"), session_id="title-s1", parent_session_id="s1")
    assert {session_id: turns[-1].usage.cost for session_id, turns in home.decode("crush").sessions.items()} == {
        "s1": 0.3,
        "m$$c": 0.2,
    }


def test_updated_row_is_exported_again(home, cli):
    path = write_session(home, make_message("assistant", "Half"))
    export_turns(cli)
    home.write_database(
        path, f"UPDATE messages SET parts = replace(parts, 'Half', 'Half more'), finished_at = {START_TIME}"
    )
    assert get_responses(export_turns(cli)["s1"]) == ["Half more"]


def test_corrupt_records_do_not_affect_other_content(home):
    write_session(home, {"role": "user", "parts": "[{"}, make_message("assistant", 7, make_part("hologram"), "fine"))
    turns = home.decode("crush").sessions["s1"]
    assert (get_responses(turns), len(get_event_details(turns, "unknown"))) == (["fine"], 3)
