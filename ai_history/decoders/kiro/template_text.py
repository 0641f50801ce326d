"""Template text that the CLI stores as user or assistant messages to keep the roles alternating."""

import re

from ai_history.decoders.base import AttachmentDraft, TranscriptBuilder

TEMPLATE_PROMPTS = (
    "I deny this tool request. Ask a follow up question clarifying the expected action",
    "The user interrupted the tool execution.",
    "You took too long to respond - try to split up the work into smaller steps.",
    "The generated tool was too large, try again but this time split up the work between multiple tool uses",
    "The conversation history has overflowed, clearing state",
    "Empty prompt",
)
TEMPLATE_PROMPT_PATTERN = (
    r"Tool use with \S+ was rejected because the arguments supplied were forbidden\Z"
    r"|\[SYSTEM NOTE: This is an automated request, not from the user\]"
)
TEMPLATE_RESPONSES = (
    "Tool uses were interrupted, waiting for the next user prompt",
    "Response timed out - message took too long to generate",
)


def add_user_message(
    builder: TranscriptBuilder,
    text: str,
    timestamp: object,
    *,
    turn_id: object = None,
    images: list[AttachmentDraft],
    injected_context: object,
) -> None:
    if text in TEMPLATE_PROMPTS or re.match(TEMPLATE_PROMPT_PATTERN, text):
        detail = {"text": text, "context": injected_context} if injected_context else text
        builder.add_event("context", detail, timestamp, turn_id=turn_id, attachments=images)
    else:
        builder.add_prompt(text, timestamp, turn_id=turn_id, attachments=images, injected_context=injected_context)
