"""Time the tool calls of a running `ai-history mcp` server."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import orjson

from benchmarks.timing import EXECUTABLE, Timing, build_environment

PROTOCOL_VERSION = "2025-06-18"


@contextmanager
def start_server(home: Path) -> Iterator[Callable[[str, dict[str, Any]], Timing]]:
    """Yield a function that calls a tool by name and arguments. Memory is not measured."""
    request_ids, pipe = count(1), subprocess.PIPE
    with subprocess.Popen(
        [EXECUTABLE, "mcp"], env=build_environment(home), cwd=home, stdin=pipe, stdout=pipe
    ) as server:

        def send_message(**fields: object) -> None:
            assert server.stdin
            server.stdin.write(orjson.dumps({"jsonrpc": "2.0", **fields}, option=orjson.OPT_APPEND_NEWLINE))
            server.stdin.flush()

        def send_request(method: str, **parameters: object) -> Timing:
            assert server.stdout
            start = time.perf_counter()
            send_message(id=next(request_ids), method=method, params=parameters)
            line = server.stdout.readline()
            seconds = time.perf_counter() - start
            if not line or "result" not in (response := orjson.loads(line)) or response["result"].get("isError"):
                raise RuntimeError(f"MCP request {method} failed: {line[:500]!r}")
            return Timing(seconds, 0, line)

        client = {"name": "benchmark", "version": "1"}
        send_request("initialize", protocolVersion=PROTOCOL_VERSION, capabilities={}, clientInfo=client)
        send_message(method="notifications/initialized")
        yield lambda name, arguments: send_request("tools/call", name=name, arguments=arguments)
