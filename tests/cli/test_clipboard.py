import os
import sys

import pytest

from tests.sessions import ClaudeSessionBuilder


@pytest.mark.skipif(sys.platform != "linux", reason="replaces Linux clipboard commands")
@pytest.mark.parametrize(("command", "variable"), [("xclip", "DISPLAY"), ("wl-copy", "WAYLAND_DISPLAY")])
@pytest.mark.parametrize("exit_status", [0, 1])
def test_copy_reports_the_exit_status_of_the_command(cli, monkeypatch, command, variable, exit_status):
    ClaudeSessionBuilder(cli).add_exchange("naïve prompt").save()
    for name in (command, "wl-paste"):
        cli.write_file(f"bin/{name}", f"#!/bin/sh\ncat > '{cli.root}/copied'\nexit {exit_status}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{cli.home / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv(variable, "test")
    result = cli.run("show", "s1", "--copy", status=exit_status)
    assert (f"{command} failed" if exit_status else "Copied session") in result.err
    assert "naïve prompt" in (cli.root / "copied").read_text("utf-8")
