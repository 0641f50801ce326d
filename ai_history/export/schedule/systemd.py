"""A systemd user timer and its service."""

import os
import re
import shlex
import shutil
from pathlib import Path

from ai_history.common.atomic import write_file_atomically
from ai_history.export.schedule.job import JOB_NAME, Job, Schedule, get_output_directory, run_command

SERVICE_NAME, TIMER_NAME = f"{JOB_NAME}.service", f"{JOB_NAME}.timer"
HEADER = "# Written by `ai-history schedule install`.\n[Unit]\nDescription=Hourly export of AI chat history\n\n"
TIMER_UNIT = f"{HEADER}[Timer]\nOnCalendar=hourly\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"


def is_available() -> bool:
    return bool(shutil.which("systemctl")) and not _run_systemctl("show-environment", check=False)


def read_schedule() -> Schedule | None:
    service_path, timer_path = _get_unit_paths()
    if not (service_path.is_file() and timer_path.is_file()):
        return None
    match = re.search(r"(?m)^ExecStart=(.*)", os.fsdecode(service_path.read_bytes()))
    arguments = shlex.split(re.sub(r"([%$])\1", r"\1", match[1])) if match else []
    return Schedule("systemd", str(timer_path), get_output_directory(arguments))


def install_job(job: Job) -> None:
    lines = [f"Environment={_quote_value(f'{name}={value}')}" for name, value in job.environment.items()]
    # systemd rejects quotes in an executable's path but not in an argument. Only ExecStart expands `$`.
    lines.append("ExecStart=/usr/bin/env " + " ".join(map(_quote_value, job.command)).replace("$", "$$"))
    service_path, timer_path = _get_unit_paths()
    service_path.parent.mkdir(parents=True, exist_ok=True)
    write_file_atomically(service_path, [os.fsencode("\n".join([f"{HEADER}[Service]", "Type=oneshot", *lines, ""]))])
    write_file_atomically(timer_path, [TIMER_UNIT.encode()])
    if os.environ.get("XDG_CONFIG_HOME"):  # the service manager may not have this variable
        _run_systemctl("link", str(service_path), str(timer_path))
    _run_systemctl("daemon-reload")
    _run_systemctl("enable", "--now", TIMER_NAME)


def remove_job() -> None:
    """Delete the units, even if the service manager is unreachable."""
    service_path, timer_path = _get_unit_paths()
    has_manager = is_available()
    if has_manager:
        _run_systemctl("disable", "--now", TIMER_NAME, SERVICE_NAME, check=False)
    for path in (timer_path.parent / "timers.target.wants" / TIMER_NAME, timer_path, service_path):
        path.unlink(missing_ok=True)
    if has_manager:
        _run_systemctl("daemon-reload")


def _get_unit_paths() -> tuple[Path, Path]:
    directory = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user").absolute()
    return directory / SERVICE_NAME, directory / TIMER_NAME


def _quote_value(value: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value).replace("%", "%%") + '"'


def _run_systemctl(*arguments: str, check: bool = True) -> int:
    return run_command("systemctl", "--user", *arguments, check=check).returncode
