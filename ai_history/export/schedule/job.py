"""The scheduled export, and the interface that each scheduler module implements."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

from ai_history.common.errors import HistoryError, UsageError
from ai_history.decoders.registry import AGENTS
from ai_history.stores.home import LOCATION_PLACEHOLDERS

JOB_NAME = "ai-history-export"
OWN_PATH_VARIABLES = r"AI_HISTORY_(CONFIG|\w+_DIR)"
GENERAL_VARIABLES = r"AI_HISTORY_\w+|XDG_\w+_HOME|HOME|WSL_DISTRO_NAME"


class Job(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-P", "-m", "ai_history", *self.arguments]


class Schedule(NamedTuple):
    scheduler: str
    location: str
    output_directory: str | None


class Scheduler(Protocol):
    def is_available(self) -> bool: ...
    def read_schedule(self) -> Schedule | None: ...
    def install_job(self, job: Job) -> None: ...
    def remove_job(self) -> None: ...


def build_job(output_directory: Path) -> Job:
    """Return the `--all` export to `output_directory`, with the current variables that select its inputs."""
    job = Job(["--all", "--out", str(output_directory), "--quiet"], _collect_environment())
    for value in (*job.command, *job.environment.values()):
        if re.search(r"[\x00-\x1f\x7f]", value):
            raise UsageError(f"cannot schedule an export with a control character in {value!r}")
    return job


def _collect_environment() -> dict[str, str]:
    locations = " ".join(chain(*(agent.locations for agent in AGENTS.values()), *LOCATION_PLACEHOLDERS.values()))
    agent_variables = set(re.findall(r"\$(\w+)", locations))
    directory_variables = set(re.findall(r"(?<!/)\$(\w+)", locations))
    environment = {}
    for name, value in sorted(os.environ.items()):
        if value and (name in agent_variables or re.fullmatch(GENERAL_VARIABLES, name)):
            # The job has another working directory, so paths relative to this one are made absolute.
            is_path = re.fullmatch(OWN_PATH_VARIABLES, name) or (name in directory_variables and os.path.isdir(value))
            environment[name] = str(Path(value).expanduser().absolute()) if is_path else value
    return environment


def get_output_directory(arguments: Sequence[str]) -> str | None:
    """Return the value of `--out` in `arguments`."""
    return next((value for option, value in pairwise(arguments) if option == "--out"), None)


def run_command(*command: str, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    """Run a scheduler's `command`; with `check`, raise `HistoryError` if its exit status is not 0."""
    result = subprocess.run(command, input=stdin, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if check and result.returncode:
        raise describe_failure(result)
    return result


def describe_failure(result: subprocess.CompletedProcess[bytes]) -> HistoryError:
    message = result.stderr.decode(errors="replace").strip()
    return HistoryError(f"`{' '.join(result.args)}` failed with exit status {result.returncode}: {message}")
