"""Separation of typed text from the context that the gateway injects into a prompt."""

import re

from ai_history.decoders.pi.prompts import ParsedPrompt

INJECTED_PREFIXES = (
    *("[Inter-session message]", "[OpenClaw heartbeat poll]", "[OpenClaw exec completion]", "[OpenClaw cron wake]"),
    *("[OpenClaw session ", "Read HEARTBEAT.md if it exists", "A new session was started via /new or /reset"),
    *("[cron:", "Pre-compaction memory flush.", 'A subagent task "', "[System] Your previous "),
    *("[System] Continue from the recovered", "[OpenClaw runtime event]", "Continue the OpenClaw runtime event."),
    *("An async command the user already approved", "An async command you ran earlier"),
    *("An async command did not run.", "A scheduled reminder has been triggered."),
)
TASK_PREFIX = "[Subagent Context]"
NO_CAPTION = "[User sent media without caption]"
QUEUE, QUEUED_ITEM = "[Queued messages while agent was busy]", r"\n+---\nQueued #\d+.*\n"
CHANNELS = "WhatsApp|Telegram|Discord|Slack|Signal|iMessage|BlueBubbles|WebChat|Teams|Matrix|Google Chat|Feishu"
MINUTE = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
HEADING = r"(?:\(untrusted metadata\):|\(untrusted, for context\):|⟦openclaw:ctx⟧)"

INLINE_CONTEXT_MARKERS = ("ntrusted", "⟦openclaw:ctx⟧", "<<<BEGIN_OPENCLAW")  # every pattern below contains one
INLINE_CONTEXT = (
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?s:.*?)<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\n*",
    r"^(?:Untrusted context \(metadata,|Context: ⟦openclaw:ctx⟧$)(?s:.*)",
    rf"^.*{HEADING}\n```json\n(?s:.*?)\n```$\n*",
    r"^.+(?:⟦openclaw:ctx⟧|\(untrusted, chronological[^)\n]*\):)$(?:\n.+)*\n*",  # prose ends at a blank line
)
LEADING_CONTEXT = (
    rf"\[(?:[A-Z][a-z]{{2}} |(?:{CHANNELS}) [^\]\n]*?){MINUTE}[^\]\n]*\] *",
    rf"System(?: \(untrusted\))?: \[{MINUTE}.*(?:\nSystem\b.*)*\n*",
    r"Note: The previous agent run was aborted by the user\..*\n*",
    r"(?:\[media attached[ :].*\n*)+(?:To send an image back, .*\n*)?",
    r"\[(?:Chat messages since your last reply|Recent chat messages) - for context\]\n"
    r"(?s:.*?)\[Current message - respond to this\]\n",
    r"Delivery: (?:to send a message, use|Final assistant text is not|No visible reply is) .*\n*",
    r"(?:Context|Untrusted context \(metadata,.*):\n<active_memory_plugin>\n(?s:.*?)</active_memory_plugin>\n*",
    r"Use the following explicitly referenced skills for this request\.(?s:.*?)\nUser request:\n",
    r"Continue pursuing the current goal\.(?: Note: |\Z)",
)
TRAILING_CONTEXT = (
    r"\n\[(?:message_id|from): [^\]\n]*\](?=\n\[message_id: [^\]\n]*\]\Z|\Z)",
    r"\n\nThe previous attempt did not produce a user-visible answer\..*\Z",
    r'\s<file name="[^"\n]*" mime="[^"\n]*">(?s:.*)</file>',
)
# A model's description or transcript of the attachments, around the caption
MEDIA_HEADING = r"\[(?:Audio|Image|Video)(?: \d+/\d+)?\]\n"
MEDIA_LABEL = r"(User text|Transcript|Description):\n"
MEDIA_SECTIONS = rf"(?s)(?:User text:\n.*?\n\n)?{MEDIA_HEADING}{MEDIA_LABEL}"
INBOUND_FILE = r"(?m)^\[media attached(?: \d+/\d+)?: ([^\n|]+?) \(([\w.+-]+/[^)\n]+)\)"


def parse_prompt(text: str) -> ParsedPrompt:
    injected: list[str] = []

    def move_to_context(match: re.Match[str]) -> str:
        injected.append(match[0].strip())
        return ""

    def extract_typed_text(text: str) -> str:
        text = re.sub(rf"\A(?:{'|'.join(LEADING_CONTEXT)})+", move_to_context, text)
        if text.startswith(QUEUE):
            heading, *items = re.split(QUEUED_ITEM, text)
            if items:
                injected.append(heading)
                return "\n\n".join(filter(None, map(extract_typed_text, items)))
        if re.match(MEDIA_SECTIONS, text):
            injected.append(text)
            sections = re.split(rf"(?:\A|\n+)(?:{MEDIA_HEADING})?{MEDIA_LABEL}", text)
            user_sections = (
                body for label, body in zip(sections[1::2], sections[2::2], strict=True) if label != "Description"
            )
            return "\n\n".join(filter(None, map(extract_typed_text, user_sections)))
        if any(marker in text for marker in INLINE_CONTEXT_MARKERS):
            stripped_text = re.sub("|".join(INLINE_CONTEXT), move_to_context, text, flags=re.MULTILINE)
            if stripped_text != text:
                return extract_typed_text(stripped_text.strip("\n"))
        stripped_text = re.sub("|".join(TRAILING_CONTEXT), move_to_context, text)
        if stripped_text.strip() == NO_CAPTION:
            injected.append(NO_CAPTION)
            return ""
        return text if stripped_text == text else stripped_text.rstrip()

    return ParsedPrompt(extract_typed_text(text), tuple(injected))


def find_inbound_files(context: str) -> list[tuple[str, str]]:
    """Return the path and MIME type of each attachment in `context`; early releases store them only there."""
    return re.findall(INBOUND_FILE, context)
