"""The process pool does not interfere with a library caller's threads, child processes or `__main__`."""

import multiprocessing
import os
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest

from ai_history.common import process_pool
from ai_history.common.process_pool import POOL_BYTES, WorkerKilledError, run_jobs
from tests.sessions import ClaudeSessionBuilder

PROGRAM = """\
import os, sys, threading
from ai_history.common.process_pool import POOL_BYTES, run_jobs

print("imported", flush=True)
if __name__ == "__main__":
    if sys.argv[1] == "threaded":
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    workers = int(sys.argv[2]) or None
    results = list(run_jobs(os.readlink, ["/proc/self"] * 2, [POOL_BYTES] * 2, workers, progress=False))
    print("in-process" if all(int(pid) == os.getpid() for _, pid in results) else "pool")
"""
INTERRUPTED_PROGRAM = """\
import os, signal, time
from multiprocessing.connection import Connection
from ai_history.common.process_pool import POOL_BYTES, run_jobs

def send_header_and_interrupt(connection, data):
    os.write(connection.fileno(), len(data).to_bytes(4))
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(60)

def run_job(job):
    Connection._send_bytes = send_header_and_interrupt
    time.sleep(0.2)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        list(run_jobs(run_job, [1, 2], [POOL_BYTES] * 2, 2, progress=False))
    except KeyboardInterrupt:
        print("interrupted")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize(
    ("caller", "workers", "expected_location", "is_spawned"),
    [
        ("single", 0, "in-process", False),
        ("threaded", 0, "in-process", False),
        ("single", 2, "pool", False),
        ("threaded", 2, "pool", True),
    ],
)
def test_start_method_depends_on_workers_and_threads(tmp_path, caller, workers, expected_location, is_spawned):
    (script := tmp_path / "caller.py").write_text(PROGRAM)
    lines = subprocess.check_output([sys.executable, script, caller, str(workers)], text=True).split()
    assert lines[-1] == expected_location
    assert (len(lines) > 2) == is_spawned


@pytest.mark.parametrize(("function", "error_type"), [(os._exit, WorkerKilledError), (len, TypeError)])
def test_failure_does_not_kill_other_child_processes(function, error_type):
    other_child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    other_child.start()
    try:
        with pytest.raises(error_type):
            list(run_jobs(function, [1, 1], [POOL_BYTES] * 2, 2, progress=False))
        assert multiprocessing.active_children() == [other_child]
    finally:
        other_child.kill()
        other_child.join()


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_interrupt_while_a_worker_sends_its_result_does_not_hang(tmp_path):
    (script := tmp_path / "caller.py").write_text(INTERRUPTED_PROGRAM)
    assert subprocess.check_output([sys.executable, script], text=True, timeout=20) == "interrupted\n"


@pytest.mark.parametrize("arguments", [["sessions"], ["status"], ["--all", "--out", "out"], ["forget", "s1", "--yes"]])
def test_command_line_uses_the_pool_by_default(cli, monkeypatch, arguments):
    for session_id in ("s1", "s2"):
        ClaudeSessionBuilder(cli, session_id).add_exchange("hello").save()
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)
    monkeypatch.setattr(process_pool, "POOL_BYTES", 0)
    monkeypatch.setattr(process_pool, "BATCH_BYTES", 1)
    monkeypatch.setattr(process_pool, "_run_in_pool", run_in_pool := Mock(wraps=process_pool._run_in_pool))
    cli.run(*arguments)
    assert run_in_pool.called


def test_results_do_not_pile_up_ahead_of_the_caller(tmp_path):
    paths = [str(tmp_path / f"job-{number}") for number in range(40)]
    results = run_jobs(os.mkdir, paths, [POOL_BYTES] * len(paths), 2, progress=False)
    next(results)
    time.sleep(0.3)
    assert len(list(tmp_path.glob("job-*"))) <= 2 * process_pool.PENDING_BATCHES_PER_WORKER
    assert len(list(results)) == len(paths) - 1
