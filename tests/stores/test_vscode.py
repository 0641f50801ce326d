import pytest

from ai_history.common.paths import split_location
from ai_history.stores.vscode import get_uri_location, parse_jsonc, read_relocated_bytes, read_workspace_directory


@pytest.mark.parametrize(
    ("uri", "location"),
    [
        ({"scheme": "file", "path": "/a/100% b"}, ("", "/a/100% b")),
        ({"scheme": "file", "path": "/c:/a"}, ("", "c:/a")),
        ({"scheme": "vscode-remote", "authority": "ssh-remote+box", "path": "/srv"}, ("ssh-remote+box", "/srv")),
        ({"fsPath": "/a"}, ("", "/a")),
        ("file:///a%20b", ("", "/a b")),
    ],
)
def test_uris(uri, location):
    assert split_location(get_uri_location(uri)) == location


def test_comments_and_trailing_commas_are_removed_outside_strings():
    text = '{"a": "x//y,]\\"", // note\n "b": [1, /* two */ ], }'
    assert parse_jsonc(text) == {"a": 'x//y,]"', "b": [1]}


def resolve_workspace(cli, **about):
    return read_workspace_directory(cli.write_file("Code/User/workspaceStorage/w/workspace.json", about))


def test_a_multi_root_workspace_is_its_first_directory_or_else_where_its_file_was(cli):
    file = cli.write_file("work/all.code-workspace", '{"folders": [{"path": "../api"}, {"path": "web"},]} // mine')
    assert resolve_workspace(cli, workspace=file.as_uri()) == str(cli.home / "api")
    file.unlink()
    assert resolve_workspace(cli, workspace=file.as_uri()) == str(file.parent)


def test_a_remote_workspace_file_keeps_its_host(cli):
    remote = "vscode-remote://ssh-remote%2Bbox/srv"
    assert resolve_workspace(cli, workspace=f"{remote}/all.code-workspace") == remote


def test_an_unsaved_workspace_is_found_beside_the_user_directory_and_is_never_itself_the_project(cli):
    stored = "file:///elsewhere/Code/Workspaces/17/workspace.json"
    assert resolve_workspace(cli, workspace=stored) is None
    cli.write_file("Code/Workspaces/17/workspace.json", {"folders": [{"uri": "file:///code/api"}]})
    assert resolve_workspace(cli, workspace=stored) == "file:///code/api"


def test_a_moved_file_is_found_only_inside_its_directory(cli):
    directory = cli.write_file("spills/a.txt", "output").parent
    cli.write_file("private.txt", "no")
    assert read_relocated_bytes(directory, "C:\\old\\spills\\a.txt") == b"output"
    assert read_relocated_bytes(directory, "/old/spills/../private.txt") is None
