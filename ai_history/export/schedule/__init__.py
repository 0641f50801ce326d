"""Installs, reads and removes the hourly export in the system's scheduler."""

from contextlib import suppress
from pathlib import Path

from ai_history.common.errors import HistoryError
from ai_history.export.schedule import cron, launchd, schtasks, systemd
from ai_history.export.schedule.job import Schedule, Scheduler, build_job

DEFAULT_OUTPUT_DIRECTORY = "~/all-chats"
SCHEDULERS: tuple[Scheduler, ...] = (launchd, schtasks, systemd, cron)  # in order of preference


def get_installed_schedule() -> Schedule | None:
    return next(iter(_find_schedules().values()), None)


def resolve_output_directory(output_directory: str | None) -> Path:
    """Return `output_directory` as an absolute path; default to that of the installed schedule."""
    if output_directory is None and (schedule := get_installed_schedule()):
        output_directory = schedule.output_directory
    return Path(output_directory or DEFAULT_OUTPUT_DIRECTORY).expanduser().resolve()


def install_schedule(output_directory: Path) -> Schedule:
    """Schedule the export to `output_directory`, replacing any schedule installed earlier."""
    if output_directory.exists() and not output_directory.is_dir():
        raise HistoryError(f"--out {output_directory} is not a directory")
    job = build_job(output_directory)
    scheduler = next((scheduler for scheduler in SCHEDULERS if scheduler.is_available()), None)
    if scheduler is None:
        raise HistoryError("no scheduler found; expected a systemd user instance, crontab, launchctl or schtasks")
    previous_schedules = _find_schedules()
    try:
        scheduler.install_job(job)
    except HistoryError:
        if scheduler not in previous_schedules and scheduler in _find_schedules():
            scheduler.remove_job()  # an inactive definition must not be reported as installed
        raise
    for previous_scheduler in previous_schedules.keys() - {scheduler}:
        previous_scheduler.remove_job()
    if not (schedule := scheduler.read_schedule()):
        raise HistoryError("the scheduler accepted the job but does not list it")
    return schedule


def remove_schedules() -> list[Schedule]:
    """Remove the export from every scheduler, and return the removed schedules."""
    schedules = _find_schedules()
    for scheduler in schedules:
        scheduler.remove_job()
    return list(schedules.values())


def _find_schedules() -> dict[Scheduler, Schedule]:
    schedules = {}
    for scheduler in SCHEDULERS:
        with suppress(HistoryError):  # for example, cron.deny lists the user
            if schedule := scheduler.read_schedule():
                schedules[scheduler] = schedule
    return schedules
