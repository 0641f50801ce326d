"""A reader that closes its pipe changes neither what a command does nor its exit status."""

import os

import pytest

from tests.sessions import ClaudeSessionBuilder
from tests.support import read_archive


def run_with_closed_pipe(cli, *arguments):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with cli.spawn(*arguments, stdout=write_descriptor, stderr=write_descriptor) as process:
        os.close(write_descriptor)
    return process.returncode


@pytest.mark.parametrize(
    ("command", "expected_status"),
    [("--help", 0), ("sessions --json", 0), ("--all --out out", 0), ("show missing", 1), ("forget s1", 2)],
)
def test_exit_status_is_kept(cli, command, expected_status):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    assert run_with_closed_pipe(cli, *command.split()) == expected_status


def test_unreadable_store_is_exit_status_3(cli):
    cli.install_fixture("goose/sqlite")
    next(cli.home.rglob("*.db")).write_bytes(b"not a database" * 100)
    assert run_with_closed_pipe(cli, "--all", "--out", cli.out, "--json") == 3


def test_forget_deletes_after_a_plan_that_exceeds_the_output_buffer(cli):
    ClaudeSessionBuilder(cli).add_exchange("one").save()
    for number in range(40):
        ClaudeSessionBuilder(cli, f"{number:080}", parent="s1").add_exchange("task").save()
    assert len(cli.export()) == 41
    assert len(cli.run("forget", "s1", "--dry-run").out) > 8192
    assert run_with_closed_pipe(cli, "forget", "s1", "--yes") == 0
    assert read_archive(cli.out) == {}
