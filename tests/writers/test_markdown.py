"""Markdown rendering, checked with cmark-gfm, the parser that GitHub uses."""

import html
import random
import re
import time
from pathlib import Path

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from ai_history.decoders.base import Source, TranscriptBuilder, create_attachment
from ai_history.decoders.base.finalize import finalize_transcript
from ai_history.query.summaries import summarize_session
from ai_history.redaction import Redactor
from ai_history.writers.markdown import render_markdown
from ai_history.writers.options import PAGE_OPTIONS, RenderOptions
from tests.support import FIXTURES

SECRET = "ghp_" + "aB3dE5gH7jK9" * 3
MARKUP_FRAGMENTS = [
    *["\n"] * 12, *["\n\n"] * 4, *[" "] * 4, *["`"] * 4, "``", "```", "\n```", "\n```\n", "````", "~~~", "\n~~~\n",
    "\t", "  ", "    ", "> ", ">", "- ", "1. ", "2) ", "# ", "## ", "###", "===", "---", "-", "=", "|", "\n|-|-|\n",
    "a|b", "\\", "[", "]", "(", ")", "!", ":", "*", "_", '"', "&", "word", "<", "<x-live>", "<x-live a='",
    "</details>", "<!--", "<?", "<script>", "<pre>", "![i](http://e.test/i)", "[l](javascript:x)",
    "[l](javascript&#58;x)", "<javascript:x>", "](", "[r]", "[r]: /defined", "]: /defined", "[^n]", "[^n]: note",
    "[^", "http://e.test/", "www.e.test", "@e.test>", "$", "\x1b[31m", "\x1b", "\r", "\x9b", "\u2028", "\xa0", "é",
]  # fmt: skip


def format_timestamp(second):
    return f"2026-07-10T10:{second // 60:02}:{second % 60:02}.000Z"


def build_session(add_turns):
    source = Source("s1", Path(), "/code/app")
    builder = TranscriptBuilder(source)
    add_turns(builder)
    return finalize_transcript(builder, "claude_code", 1, "/code/app", ("/code/app",))


def render_test_page(add_turns, options=PAGE_OPTIONS, redactor=None):
    session = build_session(add_turns)
    return render_markdown(session, summarize_session(session, Redactor()), redactor, options)


def to_html(page):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return cmarkgfm.markdown_to_html_with_extensions(page, options, ["table", "autolink", "strikethrough", "tasklist"])


def add_every_block_kind(builder):
    builder.git_branch, builder.model = "fix/refunds", "wren-2"
    picture = create_attachment("chart.png", "image/png", "AAAA")
    builder.add_prompt(
        "Why is __init__ slow?\n  See `load()`",
        format_timestamp(0),
        attachments=[picture],
        injected_context="injected words",
    )
    turn = builder.add_response(format_timestamp(8))
    builder.append_reasoning(turn, "Perhaps the cache.")
    builder.append_text(turn, "## Plan\n\n1. Read `Vec<T>`:\n   ```rust\n   let a: Vec<T>;\n   ```\n2. Fix <it>")
    builder.set_usage(turn, input=1200, output=30, cost=0.5)
    builder.add_tool_call(turn, "a", "Bash", {"command": "pytest -q", "timeout": 5})
    builder.add_tool_result("a", "\n".join(f"line {n}" for n in range(100)), is_error=True, details={"exitCode": 1})
    edits = [{"oldText": "a\nb\nc", "newText": "a\nB\nc"}, {"old_str": "x", "new_str": "y"}]
    builder.add_tool_call(turn, "b", "MultiEdit", {"file_path": "/code/app/a.py", "edits": edits})
    builder.add_tool_call(turn, "c", "Write", {"path": "b.py", "content": "print(1)\n"})
    builder.add_tool_call(turn, "d", "apply_patch", "*** Begin Patch\n*** Update File: c.py\n-1\n+2\n*** End Patch")
    builder.add_tool_call(turn, "e", "Edit", {"path": "d.py"})
    builder.add_tool_result("e", "done", details={"diff": "@@ -1 +1 @@\n-old\n+new"})
    builder.is_active = False
    builder.add_prompt("Delete it all", format_timestamp(20))
    builder.append_text(builder.add_response(format_timestamp(21)), "Are you sure?")
    builder.is_active = True
    builder.add_event("compaction", {"text": "We fixed the cache."}, format_timestamp(30))
    builder.add_event("command", "<name>/model</name><message>model</message><args>fast</args>", format_timestamp(31))
    builder.add_event("error", "Overloaded", format_timestamp(32))
    builder.add_prompt("Thanks", format_timestamp(261))
    builder.append_text(builder.add_response(format_timestamp(262)), "Welcome.")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("page", PAGE_OPTIONS),
        (
            "transcript",
            RenderOptions(
                show_title=False,
                show_metadata=False,
                show_reasoning=False,
                show_tools=False,
                show_events=False,
                show_branches=False,
            ),
        ),
        (
            "prompts",
            RenderOptions(
                show_responses=False, show_timestamps=False, show_context=True, embed_images=True, first_prompt_number=5
            ),
        ),
    ],
)
def test_golden_pages(name, options, request, cli):
    cli.set_time_zone("Asia/Tokyo")
    golden, page = FIXTURES / "markdown" / f"{name}.md", render_test_page(add_every_block_kind, options).encode()
    if request.config.getoption("--update-golden"):
        golden.write_bytes(page)
    assert page == golden.read_bytes()


def check_containment(seed):
    rng = random.Random(seed)

    def generate_text():
        return (
            "a" * rng.randint(0, 1)
            + "".join(rng.choices(MARKUP_FRAGMENTS, k=rng.randint(1, 24)))
            + "z" * rng.randint(0, 1)
        )

    def add_turns(builder):
        builder.title, builder.git_branch = generate_text(), generate_text()
        builder.add_prompt(generate_text(), format_timestamp(0), context_files=[generate_text()])
        turn = builder.add_response(format_timestamp(1), model=generate_text())
        builder.append_reasoning(turn, generate_text())
        builder.append_text(turn, generate_text())
        builder.add_tool_result(
            builder.add_tool_call(turn, "c", generate_text(), {"command": generate_text()}), generate_text()
        )
        builder.append_text(builder.add_response(format_timestamp(2)), generate_text())
        builder.add_event(rng.choice(["notice", "command", "compaction"]), generate_text(), format_timestamp(3))
        builder.add_prompt("last", format_timestamp(4))
        builder.append_text(builder.add_response(format_timestamp(5)), "END [r] [^n]")

    page = render_test_page(add_turns)
    rendered = to_html(page)
    assert re.findall("<h([123])>", rendered) == list("12323"), page
    assert rendered.endswith("<p>END [r] [^n]</p>\n"), page
    assert not re.search(r"<(?:x-live|script|img|section|!--|\?)|href=\"(?:javascript|/defined)", rendered), page
    assert rendered.count("<details>") == rendered.count("</details>") == page.count("\n<details><summary><"), page
    assert rendered.count("<pre>") == rendered.count("<pre><code"), page
    assert not re.search("[\x1b\r\x9b]", page)


def test_content_is_contained_in_its_turn():
    for seed in range(1000):
        check_containment(seed)


def test_prompts_read_as_typed():
    fragments = [
        fragment for fragment in MARKUP_FRAGMENTS if fragment.isascii() and not re.search("[`\x1b\r]|~~~", fragment)
    ]
    for seed in range(1000):
        typed = "a" + "".join(random.Random(seed).choices(fragments, k=12))
        page = render_test_page(
            lambda builder, typed=typed: builder.add_prompt(typed, format_timestamp(0)),
            RenderOptions(show_title=False, show_metadata=False),
        )
        quote = to_html(page).partition("<blockquote>")[2].replace("\n", "")
        visible_text = html.unescape(re.sub("<[^>]*>", "", re.sub("<br />|</p>", "\n", quote)))
        assert [line.split() for line in visible_text.split("\n") if line.strip()] == [
            line.split() for line in typed.split("\n") if line.strip()
        ]


def test_secrets_are_redacted_before_truncation_and_counted_once():
    def add_turns(builder):
        builder.title = "Keys"
        builder.add_prompt(f"use {SECRET[:9]}\x1b[0m{SECRET[9:]}", format_timestamp(0))
        turn = builder.add_response(format_timestamp(1))
        builder.add_tool_call(turn, "c", "Bash", {"command": f"echo {SECRET}", "env": {"DB_PASSWORD": "Winter2031!"}})
        builder.add_tool_result("c", "x" * 980 + f" {SECRET} " + "y" * 9000)

    redactor = Redactor()
    page = render_test_page(add_turns, redactor=redactor)
    assert SECRET[:12] not in page
    assert "Winter" not in page
    assert redactor.counts.total() == 4


@pytest.mark.parametrize(
    "fragment", ["`", "`a``", "[", "](", "<", "```\n", "> ", "\n", "- ", "\n\n    <", "](a", "_", "&a"]
)
def test_repetitive_text_renders_in_linear_time(fragment):
    def add_turns(builder):
        builder.add_prompt("<]#" + fragment * 50_000 + "x", format_timestamp(0))
        builder.append_text(builder.add_response(format_timestamp(1)), "<]#|```x` " + fragment * 50_000 + "x")

    start = time.process_time()
    render_test_page(add_turns)
    assert time.process_time() - start < 3
