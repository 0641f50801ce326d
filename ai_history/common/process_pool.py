"""Apply a function to many jobs, in this process or in a process pool."""

import gc
import os
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from ai_history.common.errors import HistoryError

Job = TypeVar("Job")
Result = TypeVar("Result")

POOL_BYTES = 6 << 20  # less input than this takes less time than starting a pool
BATCH_BYTES = 2 << 20
JOB_BYTES = 50_000  # the fixed cost of a job, in bytes of input
PENDING_BATCHES_PER_WORKER = 4  # so that results do not pile up in a parent that is slower than its workers

_worker_function: Callable[[Any], Any]


class WorkerKilledError(HistoryError):
    """A worker process exited before it returned its result."""

    def __str__(self) -> str:
        return "a worker process was killed, possibly for lack of memory; try --workers 1"


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], sizes: Sequence[int], workers: int | None, *, progress: bool
) -> Iterator[tuple[Job, Result]]:
    """Yield (job, result) in any order. `sizes` are the jobs' input bytes; `function` is sent once to each worker.

    Without `workers`, no process is started: a spawned one imports the caller's `__main__`, which must allow that.
    """
    batches = _build_batches(sizes)
    worker_count = min(workers or 1, len(batches))
    is_large = sum(sizes) + JOB_BYTES * len(sizes) > POOL_BYTES
    if is_large and worker_count > 1:
        finished = _run_in_pool(function, jobs, batches, worker_count)
    else:
        finished = ((batch, _run_batch([jobs[index] for index in batch], function)) for batch in batches)
    results = (pair for batch, values in finished for pair in zip(map(jobs.__getitem__, batch), values, strict=True))
    if not (progress and is_large and sys.stderr.isatty()):
        return results
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would prevent a fork
    return iter(tqdm(results, total=len(jobs), unit=" sessions", leave=False))


def _build_batches(sizes: Sequence[int]) -> list[Sequence[int]]:
    """Group the indexes of `sizes` into batches, largest first, so that the workers finish at similar times."""
    batches: list[array[int]] = []
    remaining_bytes = 0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if remaining_bytes <= 0:
            batches.append(array("L"))
            remaining_bytes = BATCH_BYTES
        batches[-1].append(index)
        remaining_bytes -= sizes[index] + JOB_BYTES
    return [*batches]


def _run_batch(jobs: list[Job], function: Callable[[Job], Result] | None = None) -> list[Result]:
    results = [(function or _worker_function)(job) for job in jobs]
    if not gc.isenabled():  # the command line and the workers disable it, since it would rescan every live turn
        gc.collect(0)
    return results


def _run_in_pool(
    function: Callable[[Job], Result], jobs: Sequence[Job], batches: list[Sequence[int]], worker_count: int
) -> Iterator[tuple[Sequence[int], list[Result]]]:
    import multiprocessing
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

    context = multiprocessing.get_context(_choose_start_method())
    pool = ProcessPoolExecutor(worker_count, context, _start_worker, (function,))
    try:
        futures: dict[Future[list[Result]], Sequence[int]] = {}
        remaining_batches = iter(batches)
        while True:
            for batch in islice(remaining_batches, PENDING_BATCHES_PER_WORKER * worker_count - len(futures)):
                futures[pool.submit(_run_batch, [jobs[index] for index in batch])] = batch
            if not futures:
                break
            for future in wait(futures, return_when=FIRST_COMPLETED).done:
                yield futures.pop(future), future.result()
    except BaseException as error:
        for process in list(pool._processes.values()):  # `kill_workers` requires Python 3.14
            process.kill()
        # Without end-of-file, `shutdown` would wait forever for the rest of a killed worker's result.
        pool._result_queue._writer.close()  # type: ignore[attr-defined]
        if isinstance(error, BrokenExecutor):
            raise WorkerKilledError from None
        raise
    finally:
        pool.shutdown()


def _choose_start_method() -> str:
    """Return the configured method, or "fork" on Linux. With other threads, a fork could inherit a held lock."""
    import multiprocessing

    method = multiprocessing.get_start_method(allow_none=True) or "fork"
    return "spawn" if method == "fork" and not (sys.platform == "linux" and _count_threads() == 1) else method


def _count_threads() -> int:
    """Count the threads of this process, including those of native libraries if /proc is mounted."""
    import threading

    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        return threading.active_count()


def _start_worker(function: Callable[[Any], Any]) -> None:
    import signal
    import threading

    global _worker_function
    _worker_function = function
    gc.disable()
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it and kills the workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent does; an orphaned worker would write to the archive without its lock."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
