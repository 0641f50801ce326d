"""Time `html`, `blame`, `status`, `forget`, the API and each MCP tool as each dimension of the input grows tenfold."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from benchmarks.homes import write_home
from benchmarks.mcp_client import start_server
from benchmarks.timing import (
    EXECUTABLE,
    Timing,
    build_environment,
    compute_median,
    format_timing,
    isolate_network,
    print_row,
    reset_state,
    time_command,
)

GROWTH_FACTOR = 10
CACHED_RUN_COUNT = 3
STORE_NAMES = (".claude", ".codex")
BLAMED_FILE = "code/project-00/src/module.py"  # every generated Codex patch changes it
API_PREAMBLE = "from ai_history import *; history = History(); query = SessionQuery(include_children=True)\n"
API_SCRIPTS = {
    "`iter_turns` of every session": "for session in history.list_sessions(query): list(history.iter_turns(session))",
    "`render_session` of every session": "for session in history.list_sessions(query): history.render_session(session)",
}

Rows = Iterator[tuple[str, Timing]]


def commit_patched_file(home: Path) -> None:
    """Commit BLAMED_FILE with the lines that the Codex sessions in `home` added to it."""
    lines = [
        line[1:]
        for path in sorted(home.glob(".codex/sessions/**/*.jsonl"))
        for record in path.read_bytes().splitlines()
        if b'"name":"apply_patch"' in record
        for line in orjson.loads(record)["payload"].get("input", "").split("\n")
        if line.startswith("+")
    ]
    (path := home / BLAMED_FILE).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, "unattributed_line = True\n"]))
    git = ["git", "-C", str(path.parent.parent), "-c", "user.name=benchmark", "-c", "user.email=b@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Add the module"]):
        subprocess.run([*git, *arguments], env=build_environment(home), check=True)


def time_first_and_later(label: str, arguments: list[object], home: Path) -> Rows:
    yield f"{label}, first", time_command([EXECUTABLE, *arguments], home)
    timings = [time_command([EXECUTABLE, *arguments], home) for _ in range(CACHED_RUN_COUNT)]
    yield f"{label}, later", compute_median(timings)


def time_mcp_tools(home: Path, session_id: str) -> Rows:
    with start_server(home) as call_tool:

        def time_cached_call(name: str, **arguments: Any) -> Timing:
            return compute_median([call_tool(name, arguments) for _ in range(1 + CACHED_RUN_COUNT)][1:])

        yield "MCP `search_sessions`", time_cached_call("search_sessions", query="the file")
        yield "MCP `search_sessions`, suggestions", time_cached_call("search_sessions", query="retrun valeu")
        yield "MCP `list_sessions`", time_cached_call("list_sessions")
        yield "MCP `read_session`, first page", call_tool("read_session", {"id": session_id})
        yield "MCP `read_session`, later page", time_cached_call("read_session", id=session_id, offset=5)
        yield "MCP `read_session`, another turn", call_tool("read_session", {"id": session_id, "turn": 2})
        yield "MCP `blame`", time_cached_call("blame", file=str(home / BLAMED_FILE))


def time_operations(home: Path) -> Rows:
    """Each first run starts with an empty cache, except that of `status`, which follows an export."""
    commit_patched_file(home)
    yield from time_first_and_later("`blame` of a file", ["blame", home / BLAMED_FILE, "--json"], home)
    reset_state(home)
    yield from time_first_and_later("`html`", ["html", "--out", home / "site"], home)
    sessions = orjson.loads(time_command([EXECUTABLE, "sessions", "--json", "--limit", 10**6], home).output)["results"]
    longest_id = max(sessions, key=lambda session: session["turns"])["id"]
    yield from time_mcp_tools(home, longest_id)
    for label, script in API_SCRIPTS.items():
        yield f"API {label}", time_command([sys.executable, "-c", API_PREAMBLE + script], home)
    time_command([EXECUTABLE, "--all", "--out", home / "archive"], home)
    yield from time_first_and_later("`status`", ["status"], home)
    yield "`forget`", time_command([EXECUTABLE, "forget", longest_id, "--yes"], home)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sessions", type=int, default=20, metavar="N", help="in the small home (default: 20)")
    add("--steps", type=int, default=20, metavar="N", help="mean responses per session in it (default: 20)")
    add("--home", type=Path, metavar="DIRECTORY", help="also time a copy of its Claude Code and Codex stores")
    add("--seed", type=int, default=1)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    isolate_network()
    columns: dict[str, dict[str, Timing]] = {}
    for session_factor, step_factor in ((1, 1), (GROWTH_FACTOR, 1), (1, GROWTH_FACTOR)):
        with tempfile.TemporaryDirectory() as directory:
            home = Path(directory)
            totals = write_home(home, args.seed, args.sessions * session_factor, args.steps * step_factor, 1)
            columns[f"{totals['sessions']} sessions, {totals['bytes'] / 1e6:.0f} MB"] = dict(time_operations(home))
    if args.home:
        with tempfile.TemporaryDirectory() as directory:
            for name in filter(lambda name: (args.home / name).is_dir(), STORE_NAMES):
                shutil.copytree(args.home / name, Path(directory, name))
            columns[args.home.name] = dict(time_operations(Path(directory)))
    print_row("Operation", *columns)
    print_row(*["---"] * (1 + len(columns)))
    for label in next(iter(columns.values())):
        print_row(label, *(format_timing(timings[label]) for timings in columns.values()))


if __name__ == "__main__":
    main()
