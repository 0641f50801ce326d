"""A Windows Task Scheduler task. A task has no environment of its own, so it runs a launcher script."""

import shutil
import sys
from ast import literal_eval
from contextlib import suppress
from pathlib import Path

from ai_history.common.atomic import write_file_atomically
from ai_history.common.directories import get_data_directory
from ai_history.export.schedule.job import JOB_NAME, Job, Schedule, get_output_directory, run_command

LAUNCHER = """\
# Written by `ai-history schedule install`.
import os, runpy, sys
os.environ.update({environment!a})
sys.argv[1:] = {arguments!a}
runpy.run_module("ai_history", run_name="__main__", alter_sys=True)
"""


def is_available() -> bool:
    return bool(shutil.which("schtasks"))


def read_schedule() -> Schedule | None:
    if not is_available() or run_command("schtasks", "/Query", "/TN", JOB_NAME, check=False).returncode:
        return None
    arguments = []
    with suppress(OSError, ValueError, SyntaxError):
        source = _get_launcher_path().read_text("ascii")
        arguments = literal_eval(source.partition("\nsys.argv[1:] = ")[2].partition("\n")[0])
    return Schedule("schtasks", JOB_NAME, get_output_directory(arguments))


def install_job(job: Job) -> None:
    path = _get_launcher_path()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    write_file_atomically(path, [LAUNCHER.format(**job._asdict()).encode()], private=True)
    windowless_interpreter = Path(sys.executable).with_name("pythonw.exe")
    interpreter = windowless_interpreter if windowless_interpreter.exists() else sys.executable
    run_command("schtasks", "/Create", "/F", "/SC", "HOURLY", "/TN", JOB_NAME, "/TR", f'"{interpreter}" -P "{path}"')


def remove_job() -> None:
    run_command("schtasks", "/Delete", "/F", "/TN", JOB_NAME)
    _get_launcher_path().unlink(missing_ok=True)


def _get_launcher_path() -> Path:
    return get_data_directory() / f"{JOB_NAME}.py"
