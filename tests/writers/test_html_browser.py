"""The site in Chromium, opened from file://. Skipped where there is no browser."""

import base64
import struct
import zlib
from datetime import timedelta

import pytest

from benchmarks.browser import find_chromium, launch_chromium
from tests.sessions import START, ClaudeSessionBuilder, build_thinking_block
from tests.writers.test_html import MARKUP_TEXT

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")


def build_png_base64():
    def build_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    chunks = (b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\0"), b"IEND")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(map(build_chunk, chunks))).decode()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(cli, browser):
    """The index of a site. Afterwards, no page may have logged an error or requested anything but a local file."""
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": build_png_base64()}}
    session = (
        ClaudeSessionBuilder(cli).set_title("Fix refunds").add_user_message([{"type": "text", "text": "See"}, image])
    )
    session.add_response(build_thinking_block("pondering"), "\n\n".join(["A paragraph."] * 60))
    session.add_exchange(MARKUP_TEXT, MARKUP_TEXT).add_user_message("Run it")
    session.add_tool_call("Bash", {"command": "pytest -k rounding " + "x" * 300}, "1 failed", error=True)
    session.add_tool_call("Edit", {"file_path": "/work/app/a.py", "old_string": "float", "new_string": "Decimal"}, "ok")
    session.add_response("Größe is fixed (for now).").save()
    ClaudeSessionBuilder(cli, "c1", parent="s1").add_exchange("Find the callers").save()
    other_session = ClaudeSessionBuilder(cli, "s2", "/work/other", start=START + timedelta(weeks=2))
    other_session.set_title("</script><!-- title").add_exchange("Explain rounding").save()
    cli.run("html", "--out", cli.out)
    page, errors = browser.new_page(offline=True), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("dialog", errors.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
    page.goto((cli.out / "index.html").as_uri())
    yield page
    page.close()
    assert errors == []


def open_session(page):
    page.get_by_role("link", name="Fix refunds").click()
    page.wait_for_url("**/sessions/*")


def test_index_charts_weeks_and_filters_by_project(page):
    expect(page.locator(".session-title")).to_have_text(["</script><!-- title", "Fix refunds"])
    titles = page.locator("#activity-chart .bars > div").evaluate_all("bars => bars.map((bar) => bar.title)")
    assert titles[-3:] == [
        "Week of 2026-07-06: 3 prompts",
        "Week of 2026-07-13: 0 prompts",
        "Week of 2026-07-20: 1 prompt",
    ]
    page.locator(".sidebar a", has_text="app").click()
    expect(page.locator(".session-title:visible")).to_have_text(["Fix refunds"])
    expect(page.locator("#prompt-total")).to_have_text("3")


def test_cost_chart_equals_stats_and_names_unpriced_models(cli, page):
    session = ClaudeSessionBuilder(cli, "s3").add_user_message("Price this")
    session.add_response("Done", model="claude-sonnet-4-20250514", tokens=(1000, 100_000)).save()
    cli.run("html", "--out", cli.out)
    page.reload()
    expected_cost = cli.run("stats", "--json").json["total"]["estimatedCost"]
    expect(page.locator("#cost-total")).to_have_text(f"${expected_cost:.2f}+")
    expect(page.locator("#cost-chart").get_by_title(f"Week of 2026-07-06: ${expected_cost:.2f}")).to_be_visible()
    expect(page.locator("#cost-note")).to_contain_text("model-one")


def test_search_hit_opens_at_its_turn(page):
    page.keyboard.press("/")
    for query, status in (
        ("ROUNDING", "3 hits in 2 sessions"),
        ('"is fixed (for" GRÖßE', "1 hit in 1 session"),
        ('"fixed is"', "0 hits in 0 sessions"),
        ("<script>", "2 hits in 1 session"),
        ("rounding pytest", "1 hit in 1 session"),
    ):
        page.fill("#query", query)
        expect(page.locator("#status")).to_have_text(status)
    for key in ("Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(":target pre").first).to_be_in_viewport()
    expect(page.locator(":target")).to_contain_text("1 failed")
    page.go_back()
    expect(page.locator("#status")).to_have_text("1 hit in 1 session")


def test_chat_text_stays_text_and_images_load(page):
    open_session(page)
    assert page.title() == "Fix refunds"
    expect(page.locator("main").get_by_text("List<String> <script>")).to_have_count(2)
    assert page.locator("img").evaluate_all("images => images.map((image) => image.naturalWidth)") == [1]


def test_keyboard_moves_between_prompts_and_toggles_blocks(page):
    open_session(page)
    for key, heading in (("j", "See"), ("j", "List<String>"), ("j", "Run it"), ("k", "List<String>"), ("k", "See")):
        page.keyboard.press(key)
        expect(page.locator(".sidebar [aria-current]")).to_contain_text(heading)
    page.keyboard.press("e")
    for key, selector in (("r", ".reasoning"), ("t", "pre.diff ins")):
        expect(page.locator(selector)).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator(selector)).to_be_hidden()


def test_theme_follows_the_system_and_can_be_switched(page):
    def get_background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light_background = get_background()
    page.emulate_media(color_scheme="dark")
    assert get_background() != light_background
    page.keyboard.press("d")
    open_session(page)
    assert get_background() == light_background


def test_parent_and_child_link_to_each_other(page):
    open_session(page)
    page.locator("summary", has_text="Subagents").click()
    page.click(".child a")
    expect(page.locator("h1")).to_have_text("Find the callers")
    page.click(".parent a")
    expect(page.locator("h1")).to_have_text("Fix refunds")


def test_pages_fit_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    open_session(page)
    page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("#sidebar-toggle")
    page.locator(".sidebar a", has_text="Run it").click()
    expect(page.locator(".sidebar")).to_be_hidden()
    expect(page.locator(":target")).to_be_in_viewport()
