"""One line in the user's crontab, identified by a trailing comment."""

import os
import re
import shlex
import shutil

from ai_history.export.schedule.job import JOB_NAME, Job, Schedule, describe_failure, get_output_directory, run_command

MARKER = f" # {JOB_NAME}".encode()


def is_available() -> bool:
    return bool(shutil.which("crontab"))


def read_schedule() -> Schedule | None:
    for line in _read_lines() if is_available() else ():
        if _is_job_line(line):
            return Schedule("cron", "crontab", get_output_directory(shlex.split(os.fsdecode(line))))
    return None


def install_job(job: Job) -> None:
    assignments = [f"{name}={_quote_argument(value)}" for name, value in job.environment.items()]
    line = " ".join(["17 * * * *", *assignments, *map(_quote_argument, job.command)])
    _replace_job_lines([os.fsencode(line) + MARKER])


def remove_job() -> None:
    _replace_job_lines([])


def _quote_argument(value: str) -> str:
    """Quote `value` for sh, in a form that is the same whether or not cron unescapes `\\%` and `\\\\`."""
    return r"\%".join(shlex.quote(part).replace("\\", "\\''") for part in value.split("%"))


def _is_job_line(line: bytes) -> bool:
    return line.rstrip().endswith(MARKER) and not line.lstrip().startswith(b"#")


def _read_lines() -> list[bytes]:
    result = run_command("crontab", "-l", check=False)
    # Treating any other error as an empty crontab would erase the user's entries.
    if result.returncode and result.stderr.strip() and not re.search(rb"(?i)no crontab|no such file", result.stderr):
        raise describe_failure(result)
    return result.stdout.removesuffix(b"\n").split(b"\n") if result.stdout else []


def _replace_job_lines(job_lines: list[bytes]) -> None:
    lines = _read_lines()
    if [line for line in lines if _is_job_line(line)] != job_lines:
        lines = [line for line in lines if not _is_job_line(line)] + job_lines
        run_command("crontab", "-", stdin=b"".join(line + b"\n" for line in lines))
