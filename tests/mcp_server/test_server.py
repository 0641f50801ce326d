import asyncio
import gc
import json
import socket
import subprocess
import sys
import weakref

import pytest
from mcp import Client, StdioServerParameters

from ai_history.mcp.paging import DATA_NOTICE
from ai_history.mcp.server import HistoryServer
from ai_history.mcp.tools import HistoryTools
from tests.sessions import ClaudeSessionBuilder, build_github_token
from tests.support import COMMAND, FIXTURES, read_all_files


@pytest.fixture(autouse=True)
def require_socket_pair():
    try:
        for endpoint in socket.socketpair():
            endpoint.close()
    except OSError:
        pytest.skip("on Windows, asyncio needs a loopback interface")


def call_tools(server, *calls):
    async def run_calls():
        async with Client(server) as client:
            return await asyncio.gather(*(client.call_tool(name, arguments) for name, arguments in calls))

    return [(result.is_error, json.loads(result.content[0].text)) for result in asyncio.run(run_calls())]


def test_a_client_searches_and_reads_over_stdio(cli):
    home = FIXTURES / "demo" / "home"
    original_files = read_all_files(home)
    arguments = [*COMMAND[1:], "mcp", "--home", str(home)]

    async def search_and_read():
        async with Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=cli.get_variables())) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["search_sessions", "list_sessions", "read_session", "blame"]
            assert all(tool.annotations.read_only_hint for tool in tools)
            answer = await client.call_tool("search_sessions", {"query": "Decimal"})
            hit = json.loads(answer.content[0].text)["results"][0]
            return await client.call_tool("read_session", {"id": hit["id"], "turn": hit["matches"][0]["turn"]})

    page = json.loads(asyncio.run(search_and_read()).content[0].text)
    assert page["notice"] == DATA_NOTICE
    assert "Decimal" in str(page["results"])
    assert read_all_files(home) == original_files


def test_the_server_prints_nothing_and_exits_when_its_input_ends(cli):
    with cli.spawn("mcp") as process:
        assert (*process.communicate(timeout=60), process.returncode) == (b"", b"", 0)


def test_the_server_exits_quietly_when_its_output_is_closed(cli):
    with cli.spawn("mcp", stdin=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)


def test_concurrent_calls_get_their_own_answers(cli):
    for number in range(8):
        ClaudeSessionBuilder(cli, f"s{number}").add_exchange(f"prompt {number}").save()
    calls = [("read_session", {"id": f"s{number}"}) for number in range(8)]
    answers = call_tools(HistoryServer(HistoryTools((), (), None)), *calls)
    assert [page["results"][0]["text"] for _, page in answers] == [f"prompt {number}" for number in range(8)]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("read_session", {"id": build_github_token()}, "[REDACTED:"),
        ("read_session", {"id": "s"}, "matches 2 sessions"),
        ("read_session", {"id": "s1", "turn": 9}, "out of range"),
        (
            "read_session",
            {"id": "s1", "turn": "x" * 20 + build_github_token()},
            "turn: Input should be a valid integer",
        ),
        ("list_sessions", {"since": "never"}, "never"),
        ("list_sessions", {"offset": -1}, "offset"),
        ("search_sessions", {"query": " "}, "query"),
        ("delete_session", {}, "Unknown tool"),
    ],
    ids=range(8),
)
def test_errors_are_clear_and_redacted(cli, name, arguments, message):
    for session_id in ("s1", "s2"):
        ClaudeSessionBuilder(cli, session_id).add_exchange(build_github_token()).save()
    [(is_error, answer)] = call_tools(HistoryServer(HistoryTools((), (), None)), (name, arguments))
    assert is_error and message in answer["error"]
    assert build_github_token()[-8:] not in answer["error"]


def test_a_call_frees_its_reference_cycles(monkeypatch):
    monkeypatch.setattr("ai_history.mcp.server.IDLE_SECONDS", 0)
    references = []

    class CyclicTools(HistoryTools):
        def list_sessions(self) -> str:
            garbage = HistoryTools((), (), None)
            garbage.cycle = garbage
            references.append(weakref.ref(garbage))
            return "{}"

    async def call_and_wait():
        async with Client(HistoryServer(CyclicTools((), (), None))) as client, asyncio.timeout(30):
            await client.call_tool("list_sessions", {})
            while references[0]():
                await asyncio.sleep(0.01)

    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # only the server's own collection runs
    try:
        asyncio.run(call_and_wait())
    finally:
        gc.set_threshold(*thresholds)
    assert references[0]() is None


def test_without_the_extra_the_command_says_how_to_install_it():
    script = "import sys; sys.modules['mcp'] = None; from ai_history.cli import main; sys.exit(main(['mcp']))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "uv tool install --force '.[mcp]'" in result.stderr
