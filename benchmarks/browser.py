"""Time how long a site's page takes to open, and its index to search, in Chromium.

python -m benchmarks.browser PAGE.html
python -m benchmarks.browser SITE/index.html QUERY...
"""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

RUN_COUNT = 3
CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
WAIT_FOR_FRAME = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
# The first page of results. The total is counted later, which is cancelled here.
SEARCH = "async (query) => { select('#query').value = query; await updateSearch(); clearTimeout(countTimer); }"


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def launch_chromium() -> "Iterator[Browser]":
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, Chromium starts only without its sandbox
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=CHROMIUM_FLAGS, chromium_sandbox=not is_root
        )


def measure_action(page: "Page", action: Callable[[], object]) -> tuple[float, float]:
    """Return the wall time and the main thread's CPU time in ms, from `action` to the next painted frame."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start_time = time.perf_counter()
    action()
    page.evaluate(WAIT_FOR_FRAME)
    wall_time = time.perf_counter() - start_time
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    return 1000 * wall_time, 1000 * metrics["TaskDuration"]


def main(path: str, *queries: str) -> None:
    url = Path(path).resolve().as_uri()
    samples: dict[str, list[tuple[float, float]]] = {}
    with launch_chromium() as browser:
        for _ in range(RUN_COUNT):
            page = browser.new_page(viewport={"width": 1360, "height": 900})
            page.set_default_timeout(0)
            actions: dict[str, Callable[[], object]] = {"open": partial(page.goto, url)}
            if queries:
                actions["load the search index"] = partial(page.evaluate, "loadSearchIndex()")
            actions |= {f"search {query}": partial(page.evaluate, SEARCH, query) for query in queries}
            for name, action in actions.items():
                samples.setdefault(name, []).append(measure_action(page, action))
            page.close()
    for name, times in samples.items():
        wall_time, cpu_time = map(median, zip(*times, strict=True))
        print(f"{name}: {wall_time:.0f} ms wall, {cpu_time:.0f} ms CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
