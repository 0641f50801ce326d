"""A launchd user agent."""

import os
import plistlib
import shutil
from pathlib import Path

from ai_history.common.atomic import write_file_atomically
from ai_history.export.schedule.job import JOB_NAME, Job, Schedule, get_output_directory, run_command

LABEL = f"local.{JOB_NAME}"


def is_available() -> bool:
    return bool(shutil.which("launchctl"))


def read_schedule() -> Schedule | None:
    if not (path := _get_plist_path()).is_file():
        return None
    arguments = plistlib.loads(path.read_bytes()).get("ProgramArguments", [])
    return Schedule("launchd", str(path), get_output_directory(arguments))


def install_job(job: Job) -> None:
    log_path = Path.home() / "Library" / "Logs" / f"{JOB_NAME}.log"
    definition = {
        "Label": LABEL,
        "ProgramArguments": job.command,
        "EnvironmentVariables": job.environment,
        "StartCalendarInterval": {"Minute": 17},  # unlike StartInterval, it catches up after sleep
        "StandardErrorPath": str(log_path),
    }
    path = _get_plist_path()
    for directory in (path.parent, log_path.parent):
        directory.mkdir(parents=True, exist_ok=True)
    write_file_atomically(path, [plistlib.dumps(definition)], private=True)
    _unload_job()
    run_command("launchctl", "bootstrap", f"gui/{os.getuid()}", str(path))


def remove_job() -> None:
    if is_available():
        _unload_job()
    _get_plist_path().unlink(missing_ok=True)


def _unload_job() -> None:
    run_command("launchctl", "bootout", f"gui/{os.getuid()}/{LABEL}", check=False)  # fails if it is not loaded


def _get_plist_path() -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
