"""Separation of typed text from the text that Droid injects into user messages."""

import re
from itertools import takewhile

from ai_history.decoders.base import (
    TranscriptBuilder,
    TurnDraft,
    get_nested,
    get_records,
    get_str,
    match_command_template,
    parse_embedded_json,
)

REMINDER_START, REMINDER_END = "<system-reminder>", "</system-reminder>"
EXPANSION_PATTERN = (
    r"(?s)(?:\A|\n\n)<(system-notification|remote-delegation-instructions)>(.*?)</\1>(?=\n\n|\s*\Z)\n{0,2}"
)
SKILL_PATTERN = r'\n(Skills provide specialized [^\n]*)\n<skill filePath="[^"]*">\n<name>([^<]+)</name>'
ESCAPED_TAG_PATTERN = r"&lt;(/?system-(?:reminder|notification))&gt;"
COMMAND_TEMPLATES = {
    r"<system-reminder>\nYou are a status line setup agent.*</system-reminder>\n\n"
    r"(?:User instructions: (.*)\n\nPlease configure the status line|The user wants to configure)": r"/statusline \1",
    r"<system-notification>\n# Skill Creation Task\n.*?\n## User Request\n(.*?)\n\n\*\*Before": r"/create-skill \1",
}
APPROVED_PLAN_PATTERN = (
    r"(?s)Implement the following plan:\n\n(?:User note: (.*?)\n\n)?"
    r".*\n\nIf you need specific details from the planning session"
)
HEADLESS_RUN_PATTERN = r"(?m)^You are (?:running|generating) .* non-interactive (?:execution|session)\.$"
RESUME_BUTTON_TEXT = "[resume the mission]"


def parse_prompt(text: str, builder: TranscriptBuilder) -> tuple[str, str]:
    """Split the `text` of a block into (typed text, injected context)."""
    if command := match_command_template(text, COMMAND_TEMPLATES):
        typed_text, injected_context = command, text
    elif plan := re.match(APPROVED_PLAN_PATTERN, text):
        typed_text, injected_context = plan[1] or "", text
    elif text == RESUME_BUTTON_TEXT or text in _get_stop_hook_reasons(builder):
        typed_text, injected_context = "", text
    else:
        reminders, remaining_text = _split_reminders(text)
        if remaining_text and re.search(HEADLESS_RUN_PATTERN, reminders):
            return "", text
        typed_text, expansions = _restore_commands(remaining_text, builder)
        injected_context = "\n".join(filter(None, (reminders, *expansions)))
    return re.sub(ESCAPED_TAG_PATTERN, r"<\1>", typed_text), injected_context


def _split_reminders(text: str) -> tuple[str, str]:
    """Split `text` after the last closing reminder tag, since a quoted file can also contain that tag."""
    reminders, end, remaining_text = text.rpartition(REMINDER_END)
    return (
        (reminders + end, remaining_text.lstrip())
        if end and reminders.lstrip().startswith(REMINDER_START)
        else ("", text)
    )


def _restore_commands(text: str, builder: TranscriptBuilder) -> tuple[str, list[str]]:
    """Replace each skill or command expansion in `text` with its command; return (text, expansions)."""
    chunks, expansions = [], []
    while match := re.search(EXPANSION_PATTERN, text):
        chunks.append(text[: match.start()])
        expansions.append(match[0].strip())
        text = text[match.end() :]
        if skill := re.match(SKILL_PATTERN, match[2]):
            is_prompt_intact = " by typing /" in skill[1] and chunks[0]  # later releases keep the typed command
            chunks.append("" if is_prompt_intact else f"/{skill[2]}")
        elif not any(chunks):
            chunks.append(_find_running_command(builder))
    return " ".join(filter(None, (*chunks, text))), expansions


def _find_running_command(builder: TranscriptBuilder) -> str:
    """Return the custom command in the preceding localized notice, `/NAME is running`, or ""."""
    notice = next((turn for turn in _get_trailing_events(builder) if turn.event == "notice"), None)
    detail = notice.detail if notice else None
    match = re.match(r"(/\S+) ", get_str(detail, "text") or get_str(detail))
    return match[1] if match else ""


def _get_stop_hook_reasons(builder: TranscriptBuilder) -> list[str]:
    """Return the reasons of the latest blocking Stop hooks, which Droid also stores as unmarked prompts."""
    hook_runs = (
        turn.detail for turn in _get_trailing_events(builder) if get_nested(turn.detail, "hookEventName") == "Stop"
    )
    reasons = []
    for result in (result for run in hook_runs for result in get_records(run, "hookResults")):
        if result.get("exitCode") == 2:
            reasons.append(get_str(result, "stderr") or "Stop hook requested continuation")
        elif get_nested(hook_output := parse_embedded_json(result.get("stdout")), "decision") == "block":
            reasons.append(get_str(hook_output, "reason"))
    return reasons


def _get_trailing_events(builder: TranscriptBuilder) -> list[TurnDraft]:
    return list(takewhile(lambda turn: turn.role == "system", reversed(builder.turns)))
