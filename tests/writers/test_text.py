"""The transcript for terminals."""

import random

from ai_history.query.summaries import summarize_session
from ai_history.redaction import Redactor
from ai_history.writers.options import PAGE_OPTIONS, RenderOptions
from ai_history.writers.text import render_text
from tests.writers.test_markdown import MARKUP_FRAGMENTS, SECRET, add_every_block_kind, build_session, format_timestamp

PLAIN = RenderOptions(
    show_title=False,
    show_metadata=False,
    show_reasoning=False,
    show_tools=False,
    show_events=False,
    show_branches=False,
)


def render_test_text(add_turns, options=PLAIN, redactor=None, apply_style=lambda text, style: text):
    session = build_session(add_turns)
    return render_text(session, summarize_session(session, Redactor()), redactor, options, apply_style)


def find_speaker_lines(text):
    return [line for line in text.splitlines() if line.startswith("──")]


def test_speaker_lines_give_local_times_and_gaps(cli):
    cli.set_time_zone("Asia/Tokyo")
    assert find_speaker_lines(render_test_text(add_every_block_kind, PLAIN._replace(use_local_time=True))) == [
        "── User · 2026-07-10 19:00:00",
        "── Assistant · 2026-07-10 19:00:08 · agent took 8s",
        "── User · 2026-07-10 19:04:21 · user took 4m",
        "── Assistant · 2026-07-10 19:04:22 · agent took 1s",
    ]


def test_options_select_the_content():
    for words in ("Perhaps the cache", "Bash: pytest -q, failed", "Overloaded", "Delete it all", "fix/refunds"):
        assert words in render_test_text(add_every_block_kind, PAGE_OPTIONS)
        assert words not in render_test_text(add_every_block_kind)
    assert "line 50" not in render_test_text(add_every_block_kind, PAGE_OPTIONS)
    assert "line 50" in render_test_text(add_every_block_kind, RenderOptions(truncate_output=False))


def test_speakers_and_diffs_are_painted():
    text = render_test_text(add_every_block_kind, PAGE_OPTIONS, apply_style=lambda text, style: f"<{style}>{text}")
    assert "<cyan>── 1. User" in text
    assert "<green>   │ +new" in text


def test_chat_text_cannot_pose_as_a_speaker_or_steer_the_terminal():
    for seed in range(300):
        noise = "a" + "".join(random.Random(seed).choices([*MARKUP_FRAGMENTS, *["── User"] * 20], k=30)) + f" {SECRET}"

        def add_turns(builder, noise=noise):
            builder.add_prompt(noise, format_timestamp(0))
            turn = builder.add_response(format_timestamp(1))
            builder.append_text(turn, noise)
            builder.add_tool_result(builder.add_tool_call(turn, "c", noise, {noise: noise}), noise)
            builder.add_event("notice", noise, format_timestamp(2))

        text = render_test_text(add_turns, PAGE_OPTIONS, Redactor())
        assert len(find_speaker_lines(text)) == 2
        assert SECRET not in text
        assert not set(text) & set("\x1b\r\x9b")
