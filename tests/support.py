"""A scratch environment in which to run the command line, and functions that write stores into it."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from ai_history.cli import main
from tests.store_files import write_store_database, write_store_file

REPOSITORY = Path(__file__).parent.parent
FIXTURES = REPOSITORY / "fixtures"
FIXED_TIME = 1_780_000_000
COMMAND = [sys.executable, "-m", "ai_history"]
requires_symlinks = pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege, and Wine has none")


class CliResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class CliEnvironment:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.out = root / "out"
        self.cache = root / "own" / "cache"
        self.home.mkdir()
        self.write_config("")

    def get_variables(self):
        return {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "AI_HISTORY_CACHE_DIR": str(self.cache),
            "AI_HISTORY_DATA_DIR": str(self.root / "own" / "data"),
            "AI_HISTORY_CONFIG": str(self.root / "config.toml"),
            "AI_HISTORY_TRACEBACK": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def set_time_zone(self, zone):
        os.environ["TZ"] = zone
        if hasattr(time, "tzset"):
            time.tzset()
        elif zone != "UTC":
            pytest.skip("the time zone of a running process cannot be set")

    def write_config(self, toml):
        (self.root / "config.toml").write_text(toml, "utf-8")

    def run(self, *arguments, cwd=None, status=0):
        """The command line, in this process. `status=None` accepts any."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
        with chdir(cwd or self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                code = main([*map(str, arguments)])
            except SystemExit as stop:
                code = stop.code
        result = CliResult(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert status in (None, code), result
        return result

    def spawn(self, *arguments, **options):
        """The command line as a process of its own."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        return subprocess.Popen([*COMMAND, *map(str, arguments)], **options)

    def export(self, *arguments, status=0):
        """Exports everything, and returns each session's turns by its id."""
        self.last_result = self.run("--all", "--out", self.out, *arguments, status=status)
        return read_archive(self.out)

    def write_file(self, name, content):
        return write_store_file(self.home / name, content)

    def write_database(self, name, script, **rows):
        return write_store_database(self.home / name, script, **rows)

    def install_fixture(self, case, edit=None):
        """Copies a fixture's home here. `NAME.sql` becomes the database NAME, and `NAME.to-zst` the file NAME.zst."""
        shutil.copytree(FIXTURES / case / "home", self.home, dirs_exist_ok=True)
        if (config := FIXTURES / case / "config.toml").exists():  # names a store that has no default location
            shutil.copy(config, self.root / "config.toml")
        for path in filter(Path.is_file, self.home.rglob("*")) if edit else ():
            path.write_bytes(edit(path.read_bytes()))
        for script in list(self.home.rglob("*.sql")):
            self.write_database(script.with_suffix(""), script.read_text("utf-8"))
            script.unlink()
        for plain in list(self.home.rglob("*.to-zst")):
            plain.with_suffix(".zst").write_bytes(compress_zstd(plain.read_bytes()))
            plain.unlink()
        for path in self.home.rglob("*"):
            os.utime(path, (FIXED_TIME, FIXED_TIME))


def compress_zstd(data):
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.compress(data)


def list_fixture_cases():
    return sorted(home.parent.relative_to(FIXTURES).as_posix() for home in FIXTURES.glob("*/*/home"))


def read_turns(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


def read_archive(root):
    return {turns[0]["sessionId"]: turns for turns in map(read_turns, sorted(root.rglob("*.jsonl")))}


def read_all_files(root):
    """Every file's bytes, SQLite's own side files aside."""
    files = (path for path in sorted(root.rglob("*")) if path.is_file() and not path.name.endswith("-shm"))
    contents = {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
    return {name: content for name, content in contents.items() if content or not name.endswith("-wal")}


def get_prompts(turns):
    return [turn["text"] for turn in turns if turn["role"] == "user" and turn["active"] and turn["text"]]


def get_responses(turns):
    return [turn["text"] for turn in turns if turn["role"] == "assistant" and turn["active"] and turn["text"]]


def get_tool_calls(turns):
    return [call for turn in turns for call in turn["toolCalls"]]


def get_tool_results(turns):
    return [result for turn in turns for result in turn["toolResults"]]


def get_event_details(turns, event):
    return [turn["detail"] for turn in turns if turn["event"] == event]
