"""Separation of typed text from harness text in a `user` message."""

import re
from typing import Any, NamedTuple

from ai_history.decoders.base import AttachmentDraft, Event, Record, create_attachment, split_content

CONTINUE_PROMPT = "Please continue."
STEERING_PREFIX = "User steering update:"
REFERENCED_CONTENT = r"\n?--- Content from referenced (?:files|context) ---"
TRAILER_PREFIX = "[System: You previously"
PREAMBLE = r"(?s)(?:<(hook_context|system-reminder)>.*?</\1>\n\n)+"  # precedes a prompt in the same string
INJECTED_PREFIXES: dict[Event, tuple[str, ...]] = {
    "command": ("I ran the following shell command:",),
    "compaction": ("<state_snapshot>",),
    "context": (
        *("<session_context>", "<hook_context>", "<system-reminder>", "<qwen:user-prompt-submit-context>"),
        *("This is the Gemini CLI. We are setting up", "This is the Qwen Code. We are setting up"),
        *("System: Please continue.", "System: Potential loop detected", TRAILER_PREFIX, "[Function Response: "),
        *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
        *("[System: You successfully executed a tool", "User has manually exited Plan Mode. Switching to"),
        *("- **Workspace Directories:**\n", "<system_note>\nThe user has explicitly selected"),
    ),
}


class UserMessage(NamedTuple):
    typed: list[str]
    injected: list[str]
    files: list[str]
    attachments: list[AttachmentDraft]
    responses: list[Record]
    event: Event
    """The event type to use if `typed` is empty."""

    def split_prompt(self, displayed_text: str) -> tuple[str, str]:
        """Return (prompt, injected context). If `displayed_text` differs from the sent text, the latter is context."""
        sent_text = "\n".join(self.typed)
        expansion = [sent_text] if sent_text and displayed_text not in ("", sent_text) else []
        return displayed_text or sent_text, "\n".join((*expansion, *self.injected))


def normalize_parts(content: Any) -> list[Record]:
    items = content if isinstance(content, list) else [] if content is None else [content]
    return [
        {"text": item} if isinstance(item, str) else item if isinstance(item, dict) else {"": item} for item in items
    ]


def extract_texts(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content] if content else []
    texts = (part.get("text") for part in normalize_parts(content) if not part.get("thought"))
    return [text for text in texts if isinstance(text, str) and text]


def split_part(part: Record) -> tuple[str, list[AttachmentDraft]]:
    match part:
        case {"text": str(text)}:
            return text, []
        case {"fileData": dict(file)}:
            return "", [create_attachment(file.get("fileUri"), file.get("mimeType"))]
    return split_content(part)


def parse_user_message(content: Any) -> UserMessage:
    message = UserMessage([], [], [], [], [], "context")
    is_referenced_content = False  # no typed text follows the referenced files
    for part in normalize_parts(content):
        if isinstance(response := part.get("functionResponse"), dict):
            message.responses.append(response)
            continue
        text, attachments = split_part(part)
        message.attachments.extend(attachments)
        if not is_referenced_content and (preamble := re.match(PREAMBLE, text)):
            message.injected.append(preamble[0].rstrip())
            text = text[preamble.end() :]
        stripped_text = text.lstrip()
        end = 0
        if is_referenced_content or not isinstance(part.get("text"), str):
            pass
        elif event := next(
            (event for event, prefixes in INJECTED_PREFIXES.items() if stripped_text.startswith(prefixes)), None
        ):
            message = message if event == "context" else message._replace(event=event)
        elif stripped_text.startswith(STEERING_PREFIX) and (
            steering := re.search(r"(?s)<user_input>\n?(.*?)\n?</user_input>", text)
        ):
            message.typed.append(steering[1])
        elif not message.responses:
            marker = re.search(REFERENCED_CONTENT, text)
            is_referenced_content = marker is not None
            end = marker.start() if marker else _find_trailer_offset(text)
            if text[:end].strip():
                message.typed.append(text[:end])
        if remaining_text := text[end:]:
            message.injected.append(remaining_text)
            if is_referenced_content:
                message.files.extend(re.findall(r"\nContent from @?(.+):\n", remaining_text))
    return message


def _find_trailer_offset(text: str) -> int:
    start = text.rfind(TRAILER_PREFIX) if text.rstrip().endswith("]") else -1
    return len(text) if start < 0 else len(text[:start].rstrip())
