"""Recognition of stored titles that are not titles."""

import re

DEFAULT_TITLE = "Untitled"
BARE_COMMAND = r"/[^\W\d][\w:-]*|(?s:<command-(?:name|message)>.*)"  # also as Claude Code stores one
API_ERROR_PREFIXES = ("API Error:", "API Error (", "Invalid API key ·", "Claude AI usage limit reached|")
API_ERROR_TEXTS = ("Prompt is too long", "Credit balance is too low")


def is_api_error_text(text: object) -> bool:
    """Return whether `text` is the error message that an agent stores when its request for a title fails."""
    return isinstance(text, str) and (text.startswith(API_ERROR_PREFIXES) or text in API_ERROR_TEXTS)


def is_descriptive_title(text: str) -> bool:
    """Return False for empty text, the default title, an API error, and a slash command without arguments."""
    text = text.strip()
    return text not in ("", DEFAULT_TITLE) and not is_api_error_text(text) and not re.fullmatch(BARE_COMMAND, text)
