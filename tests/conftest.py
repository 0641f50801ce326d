import os

import pytest

from ai_history.common import disk_collections
from tests.support import REPOSITORY, CliEnvironment

KEPT_VARIABLES = {"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "TMP", "TMPDIR", "LD_LIBRARY_PATH"}
KEPT_VARIABLES.add("PROCESSOR_ARCHITECTURE")  # `platform.machine` reads it on Windows


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the expected files; read the diff")
    parser.addoption("--max-resident-items", type=int, help="keep larger collections on disk, as a huge history does")


def pytest_configure(config):
    if (item_count := config.getoption("--max-resident-items")) is not None:
        disk_collections.MAX_RESIDENT_ITEMS = item_count


@pytest.fixture(autouse=True)
def cli(tmp_path, monkeypatch):
    """Every test has an empty home of its own, and none of the agents' variables."""
    for name in os.environ.keys() - KEPT_VARIABLES:
        if not name.startswith(("PYTEST", "COV")):
            monkeypatch.delenv(name)
    if os.name == "nt":
        monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))  # under Wine, the installed package is a wheel
        # No test may query the real Task Scheduler.
        directories = (path for path in os.get_exec_path() if not os.path.exists(os.path.join(path, "schtasks.exe")))
        monkeypatch.setenv("PATH", os.pathsep.join(directories))
    cli = CliEnvironment(tmp_path.resolve())
    for name, value in cli.get_variables().items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(cli.root)
    cli.set_time_zone("UTC")
    return cli
