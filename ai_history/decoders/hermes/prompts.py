"""Separation of typed text from injected context. No column marks it, so Hermes's template text is matched."""

import re
from typing import NamedTuple

from ai_history.decoders.base import Event

REVIEW_PREFIXES = (
    "Review the conversation above and consider saving to memory",
    "Review the conversation above and update the skill library",
    "Review the conversation above and update two things:",
)
EVENT_BY_PREFIX: dict[str, Event] = {
    **dict.fromkeys(REVIEW_PREFIXES, "task"),
    "You just executed tool calls but returned an empty response.": "context",
    "[ASYNC DELEGATION ": "notice",
    "[System: ": "context",
    "[IMPORTANT: ": "notice",
    "[Your active task list": "context",
    "You've reached the maximum number of tool-calling": "notice",
    "Continue from the compressed conversation context above.": "context",
    **dict.fromkeys(("[Continuing toward ", "[The work looks complete, but", "[Image attachment]"), "context"),
    **dict.fromkeys(("[Session was just handed off from CLI", "[Cron delivery: "), "notice"),
}
LEADING_NOTES = (
    *("[System note: ", "[Note: model was just switched", "[The user sent ", "[The user attached an image"),
    *("[Triggering message id: ", "[USER INITIATED SKILLS RELOAD:", "[voice message could not be transcribed]"),
)
CRON_PREFIX = "[IMPORTANT: You are running as a scheduled cron job"  # after the job's skills, if it has any
LEARN_TEMPLATE = (
    r"(?s)\[/learn\] .*?THE REQUEST:\n(?:the workflow we just went through in [^\n]*|(.*?))\n\nThe request is open"
)
# A channel's earlier messages, or a file that was dropped on the terminal
LEADING_CONTEXT = r"(?s)\[.*?\n\n\[New message\]\n|\[User attached (?:file|image): ([^\n]*)\](?:\n|\Z)"
QUOTE_PREFIXES = ('[Replying to: "', '[Replying to your previous message: "')
JOINED_NOTICE = r"\n\n\[System: .*\](?=\n\n|\Z)"  # consecutive user rows are joined
TRAILING_CONTEXT = (
    r"(?:\n\n|\A)(?:--- (?:Attached Context|Context Warnings) ---\n|\[Image attached(?: at)?: "
    r"|\[Your active task list|\[System note: )"
    r"|(?:(?:\n|\A)\[(?:screenshot|Attached image — stripped after compression)\])+\Z"
)
ATTACHED_FILE = r"(?m)^(?:📄 @file:|📁 @folder:)(.+?)(?::\d+(?:-\d+)?)? \(\d+ tokens\)$|^\[Image attached at: (.+)\]$"
SKILL_PREFIX = "[IMPORTANT: The user has invoked the "
# (what precedes the typed text, what may follow it), for one skill and for a bundle
SKILL_INSTRUCTIONS = (
    ("alongside the skill invocation: ", "\n\n[Runtime note:"),
    ("\nUser instruction: ", "\n\n[Loaded as part of the "),
)
SUMMARY_PREFIXES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", "[PRIOR CONTEXT")
STEER_START, STEER_END = "\n\n[OUT-OF-BAND USER MESSAGE", "\n[/OUT-OF-BAND USER MESSAGE]"


class ParsedPrompt(NamedTuple):
    text: str
    context: str
    files: tuple[str, ...] = ()
    event: Event = "context"
    """The event type of a row without typed text or attachments."""


def parse_prompt(text: str) -> ParsedPrompt:
    if text.startswith((CRON_PREFIX, SKILL_PREFIX)) and CRON_PREFIX in text:
        return ParsedPrompt("", text, event="task")
    if learn := re.match(LEARN_TEMPLATE, text):
        return ParsedPrompt(f"/learn {learn[1] or ''}".rstrip(), text)
    notes, dropped_files = [], []
    while text.startswith(LEADING_NOTES + QUOTE_PREFIXES):
        note, terminator, text = text.partition('"]\n\n' if text.startswith(QUOTE_PREFIXES) else "]\n\n")
        notes.append(note + terminator.rstrip())
    if leading_context := re.match(LEADING_CONTEXT, text):
        notes.append(leading_context[0].rstrip())
        dropped_files, text = list(filter(None, leading_context.groups())), text[leading_context.end() :]
    if text.startswith(SKILL_PREFIX):
        return ParsedPrompt(_extract_skill_instruction(text), "\n\n".join((*notes, text)), event="command")
    if event := next((event for prefix, event in EVENT_BY_PREFIX.items() if text.startswith(prefix)), None):
        return ParsedPrompt("", "\n\n".join((*notes, text)), event=event)
    notes += map(str.strip, re.findall(JOINED_NOTICE, text))
    text = re.sub(JOINED_NOTICE, "", text)
    end = match.start() if (match := re.search(TRAILING_CONTEXT, text)) else len(text)
    files = tuple((file or image).strip("`\"'") for file, image in re.findall(ATTACHED_FILE, text[end:]))
    return ParsedPrompt(text[:end], "\n\n".join((*notes, text[end:].strip())).strip(), (*dropped_files, *files))


def _extract_skill_instruction(text: str) -> str:
    start, end = SKILL_INSTRUCTIONS[" skill bundle," in text.partition("\n")[0]]
    _, separator, instruction = text.rpartition(start)
    return instruction.partition(end)[0].strip() if separator else ""


def split_summary(text: str) -> tuple[str, str]:
    """Split `text` into a compaction summary (or "") and the message that the summary was merged into."""
    if not text.startswith(SUMMARY_PREFIXES):
        return "", text
    if merged := re.match(r"(?s)\[PRIOR CONTEXT[^\n]*\n(.*?)\[END OF PRIOR CONTEXT[^\n]*\n", text):
        return text[merged.end() :].strip(), merged[1].strip()
    end = re.search(r"--- END OF CONTEXT SUMMARY[^\n]*---", text)
    return (text[: end.end()], text[end.end() :].strip()) if end else (text, "")


def split_steering(text: str) -> tuple[str, list[str]]:
    """Split `text` into the tool output and the prompts that the user typed while the tool ran."""
    prompts: list[str] = []
    while text.endswith(STEER_END) and STEER_START in text:
        text, _, message = text.rpartition(STEER_START)
        prompts.insert(0, message.removesuffix(STEER_END).partition("\n")[2])
    return text, prompts
