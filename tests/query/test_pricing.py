"""Cost estimates: list prices, model names and the prices of config.toml."""

import socket
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import orjson
import pytest

from ai_history import History
from ai_history.query.pricing.library import build_schedule
from ai_history.query.pricing.price_list import PriceList
from ai_history.query.pricing.rates import NO_PRICES, Product
from tests.sessions import START, ClaudeSessionBuilder

OPUS = "claude-opus-4-8"  # per million tokens: $5 input, $25 output, $0.50 cache read, $6.25 and $10 cache write
USAGE = {
    "input_tokens": 1000,
    "output_tokens": 2000,
    "cache_read_input_tokens": 100_000,
    "cache_creation_input_tokens": 40_000,
}
STANDARD_COST = 0.005 + 0.05 + 0.05 + 0.25


def save_session(cli, model, *usages, session_id="s1", start=START):
    session = ClaudeSessionBuilder(cli, session_id, start=start).add_user_message("question")
    for usage in usages:
        session.add_response("answer", model=model).records[-1]["message"]["usage"] = usage
    return session.save()


def get_total(cli, *options):
    return cli.run("stats", "--json", *options).json["total"]


def find_input_price(model, provider=None, modes=(), timestamp="2026-07-10T10:00:00.000Z"):
    table = PriceList({}).get_table(Product(model, provider, modes))
    [prices] = table.find_prices((timestamp, timestamp), (0, 0))
    return prices and round(prices.input * 1e6, 6)


@pytest.mark.parametrize(
    ("fields", "expected_cost"),
    [
        ({"speed": "standard", "service_tier": "standard", "inference_geo": "not_available"}, STANDARD_COST),
        ({"cache_creation": {"ephemeral_1h_input_tokens": 10_000}}, STANDARD_COST + 0.0375),
        ({"speed": "fast"}, STANDARD_COST * 2),
        ({"service_tier": "batch"}, STANDARD_COST / 2),
        ({"inference_geo": "us"}, STANDARD_COST * 1.1),
        ({"inference_geo": "us", "server_tool_use": {"web_search_requests": 3}}, STANDARD_COST * 1.1 + 0.03),
        ({"cache_creation": "invalid", "server_tool_use": {"web_search_requests": "3"}}, STANDARD_COST),
        (
            {"iterations": [{"type": "advisor_message", "model": "claude-haiku-4-5", "input_tokens": 5000}]},
            STANDARD_COST + 0.005,
        ),
    ],
)
def test_request_details_change_the_estimate(cli, fields, expected_cost):
    save_session(cli, OPUS, USAGE | fields)
    total, [session] = get_total(cli), cli.run("sessions", "--json").json["results"]
    assert total["estimatedCost"] == session["estimatedCost"] == pytest.approx(expected_cost)
    assert History().list_sessions()[0].estimated_cost == pytest.approx(expected_cost)
    assert (total["estimateIsPartial"], total["usage"]["cost"]) == (False, None)


@pytest.mark.parametrize(
    ("model", "start"),
    [
        ("claude-sonnet-4-5", START),
        ("claude-opus-4-6", datetime(2026, 3, 12, 23, 59, 25, tzinfo=UTC)),  # its long-context tier ends at midnight
        ("deepseek-chat", datetime(2025, 5, 1, 16, 29, 25, tzinfo=UTC)),  # off-peak from 16:30
        ("gpt-5.4", START),
    ],
)
def test_aggregated_estimate_equals_the_library_price_of_each_request(cli, model, start):
    sizes = [150_000, 199_000, 199_001, 300_000, 10, 300_000]
    usages = [{"input_tokens": 1000, "output_tokens": 500, "cache_read_input_tokens": size} for size in sizes]
    responses = save_session(cli, model, *usages, start=start).records[1:]
    expected_cost = sum(
        genai_prices.calc_price(
            genai_prices.Usage(input_tokens=size + 1000, cache_read_tokens=size, output_tokens=500),
            model,
            genai_request_timestamp=datetime.fromisoformat(record["timestamp"]),
        ).total_price
        for size, record in zip(sizes, responses, strict=True)
    )
    assert get_total(cli)["estimatedCost"] == pytest.approx(float(expected_cost), abs=1e-6)


@pytest.mark.parametrize(
    ("model", "provider", "expected_price"),
    [
        ("claude-4.5-sonnet-thinking", None, 3),
        ("Claude Sonnet 4.5", "copilot", 3),
        ("claude-sonnet-4.5", "openai", 3),
        ("claude-opus-4-6[1m]", None, 5),
        ("claude-opus-4-8-fast", None, 10),
        ("claude-sonnet-4-5@20250929", "google-vertex", 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", None, 3.3),
        ("openrouter/anthropic/claude-sonnet-4.5", None, 3),
        ("openai/gpt-4.1", None, 2),
        ("gpt-5-high", "my-gateway", 1.25),
        ("gemini-3-pro-high", None, 2),
        ("models/gemini-2.5-flash", None, 0.3),
        ("qwen/qwen3-coder:free", "openrouter", 0),
        ("gpt-oss-20b", "lmstudio", None),
        ("ollama/deepseek-r1", None, None),
        ("auto", None, None),
        (None, "anthropic", None),
    ],
)
def test_model_names_are_normalized(cli, model, provider, expected_price):
    assert find_input_price(model, provider) == expected_price


def test_model_of_an_unlisted_vendor_has_the_marketplace_price(cli):
    assert find_input_price("qwen3-coder") == find_input_price("qwen/qwen3-coder", "openrouter") > 0


def test_mode_price_applies_before_the_date_of_its_first_record(cli):
    assert [find_input_price("gpt-5.4", "openai", (mode,)) for mode in ("priority", "flex")] == [5, 1.25]


def test_routed_model_is_priced_from_its_start_date(cli):
    assert find_input_price("codex-auto-review") is None
    assert find_input_price("codex-auto-review", timestamp="2026-12-01T00:00:00.000Z") == 0.2


def test_codex_service_tier_is_priced(cli):
    usage = {"input_tokens": 100_000, "cached_input_tokens": 50_000, "output_tokens": 1000, "total_tokens": 101_000}
    payloads = [
        ("session_meta", {"id": "t1", "cwd": "/work/app", "model_provider": "openai"}),
        ("turn_context", {"model": "gpt-5.4", "service_tier": "priority"}),
        ("response_item", {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]}),
        ("response_item", {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}),
        ("event_msg", {"type": "token_count", "info": {"last_token_usage": usage, "total_token_usage": usage}}),
    ]
    records = [{"timestamp": "2026-07-10T10:00:00.000Z", "type": kind, "payload": value} for kind, value in payloads]
    cli.write_file(".codex/sessions/2026/07/10/rollout-2026-07-10T10-00-00-t1.jsonl", records)
    assert get_total(cli)["estimatedCost"] == pytest.approx(0.25 + 0.025 + 0.03)


@pytest.mark.parametrize(
    ("model", "fields", "expected_name"),
    [
        ("acme-1", {}, "acme-1"),
        ("claude-haiku-4-5", {"speed": "fast"}, "claude-haiku-4-5 (fast)"),
        (OPUS, {"inference_geo": "mars"}, f"{OPUS} (mars)"),
    ],
)
def test_unpriced_usage_is_named_and_makes_the_total_partial(cli, model, fields, expected_name):
    save_session(cli, model, USAGE | fields)
    assert get_total(cli)["estimatedCost"] is None
    assert "$0" not in cli.run("stats").out
    save_session(cli, OPUS, USAGE, session_id="s2")
    report, table = cli.run("stats", "--json").json, cli.run("stats").out
    assert (report["total"]["estimatedCost"], report["total"]["estimateIsPartial"]) == (STANDARD_COST, True)
    assert report["unpricedModels"] == [expected_name]
    assert "estimated cost" in table and "$0.35+" in table and expected_name in table


def test_session_without_usage_makes_the_total_partial(cli):
    save_session(cli, OPUS, USAGE)
    save_session(cli, OPUS, {}, session_id="s2")
    assert (get_total(cli)["sessionsWithoutUsage"], get_total(cli)["estimateIsPartial"]) == (1, True)


def test_schema_1_archive_is_priced_at_base_rates_and_marked(cli):
    session = save_session(cli, OPUS, USAGE | {"speed": "fast"})
    cli.export()
    session.path.unlink()
    assert get_total(cli)["estimatedCost"] == pytest.approx(STANDARD_COST * 2)
    [path] = cli.out.rglob("*.jsonl")
    new_keys = ("metadata", "inheritedUsage", "agentVersion", "gitCommit")
    turns = [
        {key: value for key, value in orjson.loads(line).items() if key not in new_keys} | {"schemaVersion": 1}
        for line in path.read_bytes().splitlines()
    ]
    path.write_bytes(b"".join(orjson.dumps(turn) + b"\n" for turn in turns))
    total = get_total(cli)
    assert (total["estimatedCost"], total["baseRateTokens"], total["estimateIsPartial"]) == (0.355, 143_000, True)


def test_session_total_is_not_priced_as_one_long_request(cli):
    message = {"role": "assistant", "content": [{"type": "text", "text": "answer"}]}
    records = [
        {"type": "session_start", "id": "d1", "cwd": "/work/app"},
        {"type": "message", "id": "m1", "timestamp": "2026-07-10T10:00:00.000Z", "message": message},
    ]
    cli.write_file(".factory/sessions/p/d1.jsonl", records)
    settings = {"model": "claude-sonnet-4-5", "tokenUsage": {"inputTokens": 1_000_000}}
    cli.write_file(".factory/sessions/p/d1.settings.json", settings)
    assert (get_total(cli)["estimatedCost"], get_total(cli)["baseRateTokens"]) == (3, 1_000_000)


@pytest.mark.parametrize(
    ("model", "fields", "setting", "expected_cost"),
    [
        ("acme/Coder-1", {}, "coder-1 = { input = 1, output = 10, cache_read = 0.1 }", 0.071),
        ("acme-1", {}, "acme-1 = { input = 0, output = 0 }", 0),
        ("acme-1", {}, "acme-1 = { input = 1 }", None),
        ("acme-1", {"speed": "fast"}, f'acme-1 = "{OPUS}"', STANDARD_COST * 2),
        (OPUS, {}, f"{OPUS} = {{ output = 50 }}", STANDARD_COST + 0.05),
        ("claude-haiku-4-5", {"speed": "fast"}, '"claude-haiku-4-5 (fast)" = { input = 1, output = 1 }', 0.143),
    ],
)
def test_config_prices_apply_without_decoding_again(cli, monkeypatch, model, fields, setting, expected_cost):
    save_session(cli, model, USAGE | fields)
    get_total(cli)
    monkeypatch.delattr("ai_history.query.loader.load_sessions")
    cli.write_config(f"[prices]\n{setting}")
    assert get_total(cli)["estimatedCost"] == pytest.approx(expected_cost)


@pytest.mark.parametrize(
    "config",
    ["prices = 1", "prices.a = 1", "prices.a.input = -1", "prices.a.input = nan", "prices.gpt-5.1.input = 1"],
)
def test_invalid_config_price_is_an_error(cli, config):
    cli.write_config(config)
    assert "prices" in cli.run("stats", status=2).err


def test_price_lookup_opens_no_socket(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    assert build_schedule("unlisted-model", None, ()) == NO_PRICES != build_schedule(OPUS, None, ())


@pytest.mark.parametrize("command", ["stats", "sessions"])
def test_cached_command_imports_neither_the_price_library_nor_pydantic(cli, command):
    save_session(cli, OPUS, USAGE)
    save_session(cli, "acme-1", USAGE, session_id="s2")
    expected_output = cli.run(command, "--json").json
    arguments = [sys.executable, "-X", "importtime", "-m", "ai_history", command, "--json"]
    result = subprocess.run(arguments, capture_output=True, check=True, cwd=cli.root)
    assert orjson.loads(result.stdout) == expected_output
    assert b"genai_prices" not in result.stderr and b"pydantic" not in result.stderr
