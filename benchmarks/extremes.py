"""Time ai-history on very large and very small inputs, and print a Markdown table."""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import orjson
import pexpect

from benchmarks.content import ContentGenerator
from benchmarks.databases import write_cursor, write_opencode
from benchmarks.homes import write_home, write_session
from benchmarks.timing import (
    EXECUTABLE,
    Job,
    format_timing,
    print_row,
    reset_state,
    time_command,
    time_jobs,
    verify_archive,
)

SPAWN_PROGRAM = (
    "import multiprocessing, ai_history.__main__ as m; multiprocessing.set_start_method('spawn'); m.run_process()"
)


def time_export(name: str, home: Path, totals: Counter[str], program: tuple[str, ...] = (EXECUTABLE,)) -> list[object]:
    archive = home.parent / "archive"
    reset_state(home, archive)
    os.sync()
    timing = time_command(command := [*program, "--all", "--out", archive], home)
    verify_archive(archive, totals)
    largest_megabytes = max(path.stat().st_size for path in archive.rglob("*.jsonl")) / 1e6
    print_row(
        name,
        format_timing(timing),
        f"{150 + 3 * largest_megabytes:.0f} MB",
        format_timing(*time_jobs([Job(command)], home, 3)),
    )
    return command


def time_job(name: str, command: list[object], home: Path, setup: Callable[[], object] = lambda: None) -> None:
    print_row(name, format_timing(*time_jobs([Job(command, setup)], home, 3)), "", "")


def time_database(write_sessions: Callable[..., None], name: str, home: Path) -> None:
    write_sessions(home, range(2000), totals := Counter())
    size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e9
    one_project = [EXECUTABLE, "--project", "/work/project-7", "--out", home.parent / "one"]
    time_job(
        f"{name}: one project of 100, empty cache", one_project, home, partial(reset_state, home, home.parent / "one")
    )
    command, prompt_counts = time_export(f"{name}: {size:.1f} GB, 2,000 sessions", home, totals), iter(range(1, 9))
    time_job(
        f"{name}: after one new message",
        command,
        home,
        lambda: write_sessions(home, range(1), Counter(), next(prompt_counts)),
    )
    verify_archive(home.parent / "archive", totals + Counter(prompts=3))


def time_many_sessions(session_count: int, mean_step_count: int, home: Path) -> None:
    name = f"{session_count:,} small sessions"
    time_export(name, home, write_home(home, 2, session_count=session_count, mean_step_count=mean_step_count))
    for command in ("list", "sessions"):
        time_job(f"{name}: `{command}`", [EXECUTABLE, command], home)


def time_long_session(home: Path) -> None:
    totals: Counter[str] = Counter()
    write_session(home, 3, "/work/app", 90_000, totals, is_codex=False)
    time_export(f"one session of 100,000 turns, {totals['bytes'] / 1e6:.0f} MB", home, totals)


def time_compactions(home: Path) -> None:
    path = write_session(home, 4, "/work/app", 200, totals := Counter(), is_codex=True)
    history = [{"type": "message", "role": "user", "content": [{"image_url": "A" * 1_000_000}]}] * 20
    record = {"timestamp": "2026-12-01T00:00:00.000Z", "type": "compacted"}
    with path.open("ab") as file:
        for number in range(100):
            file.write(
                orjson.dumps(record | {"payload": {"message": f"Summary {number}", "replacement_history": history}})
                + b"\n"
            )
    time_export("a 2 GB Codex rollout of compactions", home, totals)


def time_long_line(home: Path) -> None:
    path = write_session(home, 5, "/work/app", 20, totals := Counter(), is_codex=False)
    last_record, output = (
        orjson.loads(path.read_bytes().splitlines()[-1]),
        ContentGenerator(5).generate_code(50_000_000),
    )
    message = {"content": [{"type": "tool_result", "tool_use_id": "late", "content": output}]}
    with path.open("ab") as file:
        file.write(
            orjson.dumps(
                last_record | {"type": "user", "uuid": "big", "parentUuid": last_record["uuid"], "message": message}
            )
        )
    time_export("a 50 MB line", home, totals + Counter(output=len(output)))


def time_main_corpus(home: Path) -> None:
    totals = write_home(home, 6)
    time_export("the main corpus, `spawn` start method", home, totals, (sys.executable, "-c", SPAWN_PROGRAM))
    time_export("the main corpus", home, totals)
    for command in ("stats", "doctor"):
        time_command([EXECUTABLE, command], home)
        time_job(f"the main corpus: `{command}`, cached", [EXECUTABLE, command], home)
    print_row(
        "the main corpus: until `pick` shows rows, first and later",
        *(f"{time_picker_startup(home):.2f} s" for _ in range(2)),
        "",
    )


def time_picker_startup(home: Path) -> float:
    start = time.perf_counter()
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "TERM": "xterm"}
    with pexpect.spawn(EXECUTABLE, ["pick"], env=env, dimensions=(40, 120)) as terminal:
        terminal.expect(["project-", "Search for"])
        return time.perf_counter() - start


def time_tenfold_corpus(home: Path) -> None:
    time_export("ten times the main corpus", home, write_home(home, 7, session_count=8000))


def time_tiny_home(home: Path) -> None:
    time_export(
        "a home of 5 sessions, empty cache",
        home,
        write_home(home, 8, session_count=5, mean_step_count=20, project_count=2),
    )
    time_job("the same: `list`, empty cache", [EXECUTABLE, "list"], home, partial(reset_state, home))
    time_job("`--help`", [EXECUTABLE, "--help"], home)


CASES: dict[str, Callable[[Path], None]] = {
    "tiny": time_tiny_home,
    "main": time_main_corpus,
    "tenfold": time_tenfold_corpus,
    "many-sessions": partial(time_many_sessions, 20_000, 3),
    "most-sessions": partial(time_many_sessions, 100_000, 2),
    "long-session": time_long_session,
    "compactions": time_compactions,
    "long-line": time_long_line,
    "cursor": partial(time_database, write_cursor, "Cursor"),
    "opencode": partial(time_database, write_opencode, "OpenCode"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    names = parser.parse_args().cases or CASES
    print_row("Input", "First run", "Memory budget", "Unchanged re-run")
    print_row(*["---"] * 4)
    for name in names:
        with tempfile.TemporaryDirectory() as scratch_directory:
            CASES[name](Path(scratch_directory, "home"))


if __name__ == "__main__":
    main()
