"""An export plan changes nothing; its execution returns a result, and a refusal carries its values."""

import pickle
from pathlib import Path

import pytest

from ai_history import (
    Config,
    History,
    InvalidOutputDirectoryError,
    LayoutMismatchError,
    NewerSchemaError,
    ProjectMismatchError,
    RedactionMismatchError,
    SessionQuery,
)
from ai_history.common.directories import get_data_directory
from ai_history.export.execution import execute_export_plan
from ai_history.export.plan import ExportOptions, build_export_plan
from ai_history.model import SCHEMA_VERSION
from ai_history.query.inventory import SessionInventory
from ai_history.query.session_scan import InventoryScope
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files

APP_QUERY = SessionQuery(project="/work/app")


@pytest.fixture(autouse=True)
def app_session(cli):
    ClaudeSessionBuilder(cli, "s2", "/work/other").add_exchange("two").save()
    return ClaudeSessionBuilder(cli, "s1", "/work/app").add_exchange("one").save()


def test_only_the_execution_writes(cli):
    inventory = SessionInventory(InventoryScope(project="/work/app").for_export(cli.out), Config())
    plan = build_export_plan(inventory, APP_QUERY.build_filter(), ExportOptions(cli.out))
    assert [group.id for group in plan.groups] == ["s1"]
    assert not cli.out.exists() and not get_data_directory().exists()
    [session] = execute_export_plan(plan).changed_sessions
    assert session.status == "new"
    assert (cli.out / session.jsonl_file).is_file() and (cli.out / session.markdown_file).is_file()


def test_result_counts_a_session_whose_source_was_deleted(cli, app_session):
    assert History().export_sessions(APP_QUERY, cli.out).is_first_export
    app_session.path.unlink()
    result = History().export_sessions(APP_QUERY, cli.out)
    assert (result.is_first_export, result.session_count, result.archive_only_count) == (False, 0, 1)


def test_result_suggests_projects_if_none_matches(cli):
    result = History().export_sessions(SessionQuery(project="/work/apps"), cli.out)
    assert result.similar_projects == ["/work/app", "/work/other"]
    assert not cli.out.exists()


@pytest.mark.parametrize(
    ("query", "options", "error_type", "expected_values"),
    [
        (SessionQuery(project="/work/other"), {}, ProjectMismatchError, {"archived_projects": ["/work/app"]}),
        (SessionQuery(), {"all_projects": True}, LayoutMismatchError, {"has_all_projects": False}),
        (APP_QUERY, {"redact": True}, RedactionMismatchError, {"is_redacted": False}),
    ],
)
def test_refusal_carries_its_values(cli, query, options, error_type, expected_values):
    History().export_sessions(APP_QUERY, cli.out)
    expected_files = read_all_files(cli.out)
    with pytest.raises(error_type) as raised:
        History().export_sessions(query, cli.out, **options)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.root == cli.out
    assert {name: getattr(error, name) for name in expected_values} == expected_values
    assert read_all_files(cli.out) == expected_files


def test_file_is_rejected_as_output_directory(cli):
    cli.out.touch()
    with pytest.raises(InvalidOutputDirectoryError):
        History().export_sessions(APP_QUERY, cli.out)


def test_newer_schema_is_rejected(cli):
    [session] = History().export_sessions(APP_QUERY, cli.out).changed_sessions
    (path := Path(cli.out, session.jsonl_file)).write_text(f'{{"schemaVersion":{SCHEMA_VERSION + 1}}}\n')
    with pytest.raises(NewerSchemaError) as raised:
        History().export_sessions(APP_QUERY, cli.out)
    assert (raised.value.path, raised.value.version) == (path, SCHEMA_VERSION + 1)
