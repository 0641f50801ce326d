"""Every fixture with seeded corruption: no traceback, no hang, and no effect on other data.

PYTEST_ROUNDS=50 makes it a long run.
"""

import faulthandler
import json
import os
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from ai_history.model.serialization import validate_turns
from tests.mutations import EVERYTHING, corrupt_file, iter_strings
from tests.sessions import ClaudeSessionBuilder
from tests.support import get_event_details, get_prompts, list_fixture_cases, read_archive

ROUNDS = int(os.environ.get("PYTEST_ROUNDS", "1"))


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(120 * ROUNDS, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("case", list_fixture_cases())
def test_corrupt_file_does_not_affect_other_sessions(cli, case):
    cli.install_fixture(case)
    files = sorted(path for path in cli.home.rglob("*") if path.is_file())
    ClaudeSessionBuilder(cli, "bystander").add_exchange("untouched").save()
    clean = cli.export().values()
    said = {turn["text"] for turns in clean for turn in turns if turn["text"]}
    unknown = sum(len(get_event_details(turns, "unknown")) for turns in clean)
    faults = []
    for seed in range(6 * ROUNDS):
        rng = random.Random(f"{case} {seed}")
        path = rng.choice(files)
        whole = path.read_bytes()
        cost = corrupt_file(path, rng)
        shutil.rmtree(cli.out)
        shutil.rmtree(cli.cache)
        result = cli.run("--all", "--out", cli.out, "--json", status=None)
        archive_directory, warnings = read_archive(cli.out), result.json["warnings"]
        assert result.status in (0, 3), seed
        assert get_prompts(archive_directory["bystander"]) == ["untouched"], seed
        assert all(map(validate_turns, archive_directory.values())), seed
        faults += [
            (seed, warning) for warning in warnings if "unexpected content" in warning and "undecoded" not in warning
        ]
        if cost is not EVERYTHING and result.status == 0:
            kept = "\n".join(iter_strings(list(archive_directory.values())))
            lost = [
                text for text in said if not _is_kept(text, kept) and not any(_has_overlap(text, part) for part in cost)
            ]
            kept_raw = sum(len(get_event_details(turns, "unknown")) for turns in archive_directory.values()) > unknown
            faults += [(seed, path.name, "silently lost", lost)] * bool(lost and not warnings and not kept_raw)
        for leftover in path.parent.glob(f"{path.name}-*"):
            if leftover not in files and leftover.name.endswith(("-wal", "-shm")):
                leftover.unlink()
        path.write_bytes(whole)
    assert faults == []


def _is_kept(text, kept):
    """Damaged offsets can share one text out among two turns."""
    return any(text[:at].strip() in kept and text[at:].strip() in kept for at in range(min(len(text), 40)))


def _has_overlap(text, part):
    """A prompt can be made from a record's parts, such as a command's name and its arguments."""
    return text in part or (len(part) > 3 and part.strip() in text)


def test_exporting_while_an_agent_writes(cli):
    chat = ClaudeSessionBuilder(cli).add_exchange("prompt 0").save()
    cli.install_fixture("opencode/sqlite-v1")
    [path] = cli.home.rglob("opencode.db")
    total = 150

    def write():
        with (
            closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as database,
            chat.path.open("ab", 0) as log,
        ):
            session = database.execute("SELECT id FROM session WHERE parent_id IS NULL").fetchone()[0]
            for number in range(1, total):
                line = json.dumps(chat.add_user_message(f"prompt {number}").records[-1]).encode() + b"\n"
                log.write(line[:50])
                at, id = 1_900_000_000_000 + number, f"msg_live{number}"
                message, part = {"role": "user", "time": {"created": at}}, {"type": "text", "text": f"live {number}"}
                database.execute("BEGIN")
                columns = "id, session_id, time_updated, data"
                database.execute(
                    f"INSERT INTO message ({columns}) VALUES (?,?,?,?)", (id, session, at, json.dumps(message))
                )
                values = (f"prt_{id}", session, at, json.dumps(part), id)
                database.execute(f"INSERT INTO part ({columns}, message_id) VALUES (?,?,?,?,?)", values)
                database.execute("COMMIT")
                done.wait(0.003)
                log.write(line[50:])

    with closing(sqlite3.connect(path)) as keeper:
        keeper.executescript("PRAGMA journal_mode = WAL; SELECT count(*) FROM session")
        done, writer = threading.Event(), threading.Thread(target=write)
        writer.start()
        while writer.is_alive():
            with cli.spawn("--all", "--out", cli.out, "--quiet") as process:
                assert (process.communicate(), process.returncode) == ((b"", b""), 0)
        archive_directory = cli.export()
    assert get_prompts(archive_directory["s1"]) == [f"prompt {number}" for number in range(total)]
    live = [turn["text"] for turns in archive_directory.values() for turn in turns if turn["text"].startswith("live ")]
    assert live == [f"live {number}" for number in range(1, total)]
