"""Time whole processes in a scratch home directory. Requires Linux, `unshare` and GNU time."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

EXECUTABLE = str(Path(sys.executable).with_name("ai-history"))
PEER_VARIABLES = {
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
}


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process
    output: bytes


class Job(NamedTuple):
    command: Sequence[object]
    setup: Callable[[], object] = lambda: None  # runs before each measurement, and is not timed


def isolate_network() -> None:
    """Restart this program in an empty network namespace, which every timed process inherits."""
    if len(Path("/proc/net/dev").read_text().splitlines()) > 3 and "BENCHMARK_ISOLATED" not in os.environ:
        options = ["--net"] if os.geteuid() == 0 else ["--net", "--map-root-user"]
        os.execvpe("unshare", ["unshare", *options, *sys.orig_argv], os.environ | {"BENCHMARK_ISOLATED": "1"})


def build_environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **PEER_VARIABLES}


def time_command(command: Sequence[object], home: Path) -> Timing:
    """Run `command` once. GNU time measures the memory, since a direct child would inherit this process's peak."""
    with tempfile.NamedTemporaryFile() as memory_report, tempfile.TemporaryFile() as output:
        arguments = ["/usr/bin/time", "-f", "%M", "-o", memory_report.name, *map(str, command)]
        environment, start = build_environment(home), time.perf_counter()
        process = subprocess.run(
            arguments, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
        )
        seconds = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(f"{command} exited with status {process.returncode}: {process.stderr.decode()[-500:]}")
        output.seek(0)
        return Timing(seconds, int(memory_report.read()) / 1024, output.read())


def time_jobs(jobs: Sequence[Job], home: Path, run_count: int) -> list[Timing]:
    """Return the median of each job. The runs are interleaved, so that a change in machine load affects all jobs."""
    timings_by_job: list[list[Timing]] = [[] for _ in jobs]
    for _ in range(run_count):
        for job, timings in zip(jobs, timings_by_job, strict=True):
            job.setup()
            os.sync()
            timings.append(time_command(job.command, home))
    return list(map(compute_median, timings_by_job))


def compute_median(timings: Sequence[Timing]) -> Timing:
    """Return the median time, the peak memory and the last output of `timings`."""
    seconds, megabytes, outputs = zip(*timings, strict=True)
    return Timing(statistics.median(seconds), max(megabytes), outputs[-1])


def remove_directories(*directories: Path) -> None:
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)


def reset_state(home: Path, *archives: Path) -> None:
    """Delete `archives`, and the cache and data directories of ai-history."""
    remove_directories(home / ".cache/ai-history", home / ".local/share/ai-history", *archives)


def verify_archive(archive: Path, expected: Counter[str]) -> None:
    """Raise RuntimeError unless `archive` has the `expected` sessions, prompts, tool calls and output length."""
    actual: Counter[str] = Counter()
    for path in archive.rglob("*.jsonl"):
        actual.update(sessions=path.with_suffix(".md").stat().st_size > 0)
        with path.open("rb") as lines:
            for turn in map(orjson.loads, lines):
                actual["prompts"] += turn["role"] == "user"
                actual["calls"] += len(turn["toolCalls"])
                actual["output"] += sum(len(result["output"]) for result in turn["toolResults"])
    for name in ("sessions", "prompts", "calls", "output"):
        if actual[name] != expected[name]:
            raise RuntimeError(f"{archive} has {name} = {actual[name]}; expected {expected[name]}")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_timing(timing: Timing) -> str:
    seconds = f"{timing.seconds:.{3 if timing.seconds < 1 else 2}f} s"
    return f"{seconds}, {timing.megabytes:.0f} MB" if timing.megabytes else seconds
