"""Separation of typed text from the text that CodeBuddy injects into user messages."""

import re

from ai_history.decoders.base import Event, Record, parse_embedded_json
from ai_history.decoders.claude_code.prompts import classify_user_record

QUERY_PATTERN = r"(?s)\s*(<.*>\s*)?<user_query>\s*(.*?)\s*</user_query>\s*(<.*>)?\s*"
CONTEXT_BLOCK_PATTERN = r"(?s)\s*<(context(?= ref=)|image_local_path|user_references)[ >].*</\1>\s*"
REMINDER_END = "</system-reminder>"
MENTIONED_FILE_PATTERN = r"<system-reminder[^>]*>\s*Called the Read tool with the following input: (\{[^\n]*\})"
SUMMARY_PREFIXES = ("<cb_summary", "<conversation_history_summary")
# Flags in `providerData`, in order of precedence.
EVENT_FLAGS: dict[str, Event] = {
    "isCompacted": "compaction",
    "isSummary": "compaction",
    "isCompactInternal": "compaction",
    "teammateMessage": "notice",
    "backgroundTaskNotification": "notice",
    "turnAborted": "notice",
    "isMeta": "context",
    "skipRun": "command",
}


def split_text_block(text: str) -> tuple[str, str]:
    """Split the `text` of one block into (typed text, injected context)."""
    if "<user_query>" in text and (match := re.fullmatch(QUERY_PATTERN, text)):
        return match[2], "\n".join(part.strip() for part in (match[1], match[3]) if part)
    if text.lstrip().startswith("<system-reminder") and REMINDER_END in text:
        reminders, _, typed_text = text.rpartition(REMINDER_END)  # a quoted file can also contain the closing tag
        return typed_text.strip(), reminders.lstrip() + REMINDER_END
    return ("", text) if re.fullmatch(CONTEXT_BLOCK_PATTERN, text) else (text, "")


def find_mentioned_files(injected_context: str) -> list[object]:
    """Return the paths of the `@file` mentions, for which CodeBuddy injects a simulated Read call."""
    inputs = map(parse_embedded_json, re.findall(MENTIONED_FILE_PATTERN, injected_context))
    return [arguments.get("file_path") for arguments in inputs if isinstance(arguments, dict)]


def classify_user_message(provider_data: Record, text: str) -> Event | None:
    """Return the event type of a user message whose unwrapped text is `text`, or None if it is a typed prompt."""
    if text.startswith(SUMMARY_PREFIXES):
        return "compaction"
    if event := next((event for flag, event in EVENT_FLAGS.items() if provider_data.get(flag)), None):
        return event
    return "context" if provider_data.get("agent") == "compact" else classify_user_record({}, text, ())
