"""Compare ai-history with its fastest peers on a generated home directory, and print a Markdown table."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import orjson

from benchmarks.homes import SEARCH_TERM, append_prompt, write_home, write_session
from benchmarks.mcp_client import start_server
from benchmarks.timing import (
    EXECUTABLE,
    Job,
    Timing,
    compute_median,
    format_timing,
    isolate_network,
    print_row,
    remove_directories,
    reset_state,
    time_command,
    time_jobs,
    verify_archive,
)

FAST_RUN_FACTOR = 5
SEARCH_LIMIT = 10
STEPS_PER_MEGABYTE = 140
STAGES_COMMAND = (sys.executable, "-P", Path(__file__).with_name("stages.py"))


class Comparison:
    """Each `time_` method prints rows, and creates the state that it needs."""

    def __init__(self, home: Path, totals: Counter[str], run_count: int, session_megabytes: int) -> None:
        self._home = home
        self._totals = totals
        self._run_count = run_count
        self._session_megabytes = session_megabytes
        self._archive = home.parent / "archive"
        self._export = [EXECUTABLE, "--all", "--out", self._archive]
        self._reset = partial(reset_state, home, self._archive)
        self._search = [EXECUTABLE, "search", SEARCH_TERM, "--json", "--limit", SEARCH_LIMIT]
        self._peer_search = ["fr", "--json", "--limit", SEARCH_LIMIT, SEARCH_TERM]
        self._stats = [EXECUTABLE, "stats", "--json"]
        self._peer_stats = ["ccusage", "daily", "--json", "--offline"]
        backup = home.parent / "backup"
        convx = ["convx", "backup", "--output-path", backup, "--with-context", "--with-thinking"]
        self._peer_export_job = Job(convx, partial(remove_directories, backup))
        self._peer_first_search_job = Job(self._peer_search, partial(remove_directories, home / ".cache/fast-resume"))

    def time_first_export(self) -> None:
        self._compare_jobs("first export", "`convx backup`", Job(self._export, self._reset), self._peer_export_job)
        verify_archive(self._archive, self._totals)
        self._peer_export_job.setup()

    def time_rerun(self) -> None:
        self._compare_warm("unchanged re-run", "`agentsview sync`", self._export, ["agentsview", "sync"])

    def time_list(self) -> None:
        time_command(self._export, self._home)
        peer_list = ["agent-dump", "list", "--days", "3650", "--json"]
        for command in ("list", "sessions"):
            self._compare_warm(f"cached `{command}`", "`agent-dump list`", [EXECUTABLE, command], peer_list)

    def time_first_stats(self) -> None:
        self._compare_jobs("first `stats`", "`ccusage daily`", Job(self._stats, self._reset), Job(self._peer_stats))

    def time_stats(self) -> None:
        self._compare_warm("cached `stats`", "`ccusage daily`", self._stats, self._peer_stats)

    def time_first_search(self) -> None:
        jobs = Job(self._search, self._reset), self._peer_first_search_job
        self._verify_hits(*self._compare_jobs("first `search`", "`fr`", *jobs))

    def time_search(self) -> None:
        self._verify_hits(*self._compare_warm("later `search`", "`fr`", self._search, self._peer_search))

    def time_mcp_search(self) -> None:
        with start_server(self._home) as call_tool:
            _, *pairs = [
                (call_tool("search_sessions", {"query": SEARCH_TERM}), time_command(self._peer_search, self._home))
                for _ in range(1 + FAST_RUN_FACTOR * self._run_count)
            ]
        timing, peer_timing = map(compute_median, zip(*pairs, strict=True))
        if self._totals["search_hits"] and SEARCH_TERM.encode() not in timing.output:
            raise RuntimeError(f"the MCP server did not find {SEARCH_TERM!r}")
        print_comparison("later search through MCP", "`fr`", timing, peer_timing)

    def time_growth(self) -> None:
        for agent in ("Claude Code", "Codex"):
            home, archive = self._home.parent / f"{agent} home", self._home.parent / f"{agent} archive"
            totals: Counter[str] = Counter()
            step_count = self._session_megabytes * STEPS_PER_MEGABYTE
            path = write_session(home, 0, "/work/app", step_count, totals, is_codex=agent == "Codex")
            export = [EXECUTABLE, "--all", "--out", archive]
            jobs = [Job(export, partial(reset_state, home, archive)), Job(export, partial(append_prompt, path))]
            first_timing, timing = time_jobs(jobs, home, self._run_count)
            verify_archive(archive, totals + Counter(prompts=self._run_count))
            label = f"a {totals['bytes'] / 1e6:.0f} MB {agent} session grew by one line"
            print_comparison(label, "its first export", timing, first_timing)

    def time_stages(self) -> None:
        for stage, peer_label, peer_job in (
            ("parse", "`ccusage daily`", Job(self._peer_stats)),
            ("decode", "`fr`", self._peer_first_search_job),
            ("jsonl", "`convx backup`", self._peer_export_job),
        ):
            job = Job([*STAGES_COMMAND, stage], self._reset)
            self._compare_jobs(f"only up to the stage `{stage}`", peer_label, job, peer_job)

    def time_show_last(self) -> None:
        jobs = Job([EXECUTABLE, "show", "--last"], self._reset), Job(self._export, self._reset)
        self._compare_jobs("`show --last`, empty cache", "first export", *jobs)

    def time_first_list(self) -> None:
        def reset_cache() -> None:
            time_command(self._export, self._home)
            remove_directories(self._home / ".cache/ai-history")

        jobs = Job([EXECUTABLE, "list"], reset_cache), Job([EXECUTABLE, "list"], self._reset)
        self._compare_jobs("`list`, empty cache, with an archive", "without an archive", *jobs)

    def time_redact(self) -> None:
        jobs = Job([*self._export, "--redact"], self._reset), Job(self._export, self._reset)
        self._compare_jobs("first export with `--redact`", "first export", *jobs)

    def _compare_jobs(self, label: str, baseline_label: str, *jobs: Job, run_factor: int = 1) -> list[Timing]:
        timings = time_jobs(jobs, self._home, run_factor * self._run_count)
        print_comparison(label, baseline_label, *timings)
        return timings

    def _compare_warm(self, label: str, baseline_label: str, *commands: list[object]) -> list[Timing]:
        """Compare `commands` after an untimed run of each has filled its cache."""
        for command in commands:
            time_command(command, self._home)
        return self._compare_jobs(label, baseline_label, *map(Job, commands), run_factor=FAST_RUN_FACTOR)

    def _verify_hits(self, timing: Timing, peer_timing: Timing) -> None:
        counts = [len(orjson.loads(timing.output)["results"]), len(orjson.loads(peer_timing.output)["sessions"])]
        if min(counts) < (expected := min(SEARCH_LIMIT, self._totals["search_hits"])):
            raise RuntimeError(f"ai-history and fr found {counts} sessions; expected {expected}")


ROWS = {
    name.removeprefix("time_").replace("_", "-"): method
    for name, method in vars(Comparison).items()
    if name.startswith("time_")
}


def print_comparison(label: str, baseline_label: str, timing: Timing, baseline: Timing) -> None:
    speed = f"{baseline.seconds / timing.seconds:.2f}x"
    print_row(label, format_timing(timing), baseline_label, format_timing(baseline), speed)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("peers", nargs="*", type=Path, help="directories with convx, agentsview, agent-dump, fr and ccusage")
    add("--rows", nargs="+", choices=ROWS, default=[*ROWS], metavar="ROW", help=f"default: {' '.join(ROWS)}")
    add("--sessions", type=int, default=800, metavar="N", help="in the home directory (default: 800, about 500 MB)")
    add("--session-megabytes", type=int, default=50, metavar="N", help="of the session that grows (default: 50)")
    add("--runs", type=int, default=3, metavar="N", help=f"of a first run; cached ones run {FAST_RUN_FACTOR}N times")
    add("--seed", type=int, default=1)
    return parser.parse_args()


def main() -> int:
    """Return 1 if a row failed. The other rows still run."""
    args, exit_status = parse_arguments(), 0
    isolate_network()
    os.environ["PATH"] = os.pathsep.join([*(str(path.resolve()) for path in args.peers), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as scratch_directory:
        home = Path(scratch_directory, "home")
        totals = write_home(home, args.seed, args.sessions)
        print(", ".join(f"{count:,} {name}" for name, count in totals.items()), "\n")
        print_row("Job", "ai-history", "Compared with", "Its time", "Relative speed")
        print_row(*["---"] * 5)
        comparison = Comparison(home, totals, args.runs, args.session_megabytes)
        for name in args.rows:
            try:
                ROWS[name](comparison)
            except RuntimeError as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
