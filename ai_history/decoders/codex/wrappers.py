"""Separation of the typed part of a prompt from the text that clients add."""

import re

from ai_history.decoders.codex.questions import ASYNC_REPLY_TAG, extract_async_answers

REQUEST_HEADING_PATTERN = r"## My request(?: for Codex)?:"
PAGE_COMMENT_END = "\n</page-comment-context>\n"
SCREENSHOT_CAPTION_PREFIX = "The next image is untrusted page evidence"
APP_CONTEXT_TAG_PREFIX = "<external_codex_apps_"
APP_CONTEXT_PATTERN = r"(?s)<(external_codex_apps_[a-z0-9_]+)>.*?</\1>"
MENTIONS_PATTERN = r"(?ms)^# Files mentioned by the user:$(.*?)(?=^# |\Z)"
INIT_TEMPLATE_PREFIX = "Generate a file named AGENTS.md that serves as a contributor guide for this repository.\n"
# Written by a timer, a voice model, another thread or the planning model.
TASK_PATTERN = (
    r"(?s)<(heartbeat|realtime_delegation|codex_delegation)>.*</\1>\s*\Z"
    r"|A previous agent produced the plan below to accomplish the user's task\. "
    r"|PLEASE IMPLEMENT THIS PLAN:\r?\n"
)
STDIN_DELIMITER = "\n\n<stdin>\n"


def is_task(text: str) -> bool:
    return bool(re.match(TASK_PATTERN, text))


def is_app_context(text: str) -> bool:
    """Return whether `text` consists of app context elements only."""
    typed_text, elements = _split_app_context(text)
    return bool(elements) and not typed_text


def split_prompt(text: str) -> tuple[str, str, list[str]]:
    """Split `text` into (typed text, injected context, files named in the context)."""
    if text.startswith(ASYNC_REPLY_TAG) and (answers := extract_async_answers(text)):
        return answers, text, []
    request, piped_input = _split_piped_input(text)
    request, prefix, caption = _split_at_request_heading(request)
    request, app_elements = _split_app_context(request)
    template = ""
    if request.startswith(INIT_TEMPLATE_PREFIX):
        request, template = "/init", request
    elif request.startswith(ASYNC_REPLY_TAG) and (answers := extract_async_answers(request)):
        request, template = answers, request
    context = "\n".join(filter(None, (prefix, *app_elements, template, caption, piped_input)))
    return request, context, _find_context_files(prefix) if prefix else []


def _split_piped_input(text: str) -> tuple[str, str]:
    if text.endswith(("</stdin>", "</stdin>\n")) and (start := text.find(STDIN_DELIMITER)) >= 0:
        return text[:start], text[start:].strip()
    return text, ""


def _split_at_request_heading(text: str) -> tuple[str, str, str]:
    """Return (request, context with the heading, screenshot caption after it), by the rule of Codex's own UI.

    The last heading applies, because the context can quote one. After a page comment, the first one does.
    """
    if "## My request" not in text or not (headings := list(re.finditer(REQUEST_HEADING_PATTERN, text))):
        return text, "", ""
    heading = headings[-1]
    if (comment_end := text.find(PAGE_COMMENT_END)) >= 0:
        heading = next((candidate for candidate in headings if candidate.start() > comment_end), heading)
    request, caption_prefix, caption = text[heading.end() :].partition(SCREENSHOT_CAPTION_PREFIX)
    return request.strip(), text[: heading.end()].strip(), caption_prefix + caption.rstrip()


def _split_app_context(text: str) -> tuple[str, list[str]]:
    """Remove the app context elements that precede or follow the typed text. One inside it was typed."""
    if APP_CONTEXT_TAG_PREFIX not in text:
        return text, []
    matches = list(re.finditer(APP_CONTEXT_PATTERN, text))
    start, end = 0, len(text)
    for match in matches:
        if not text[start : match.start()].strip():
            start = match.end()
    for match in reversed(matches):
        if match.start() >= start and not text[match.end() : end].strip():
            end = match.start()
    elements = [match[0] for match in matches if not start <= match.start() < end]
    return text[start:end].strip() if elements else text, elements


def _find_context_files(context: str) -> list[str]:
    files = re.findall(r"(?m)^## Active file: (.*\S)", context)
    for section in re.findall(MENTIONS_PATTERN, context):
        files += re.findall(r"(?m)^## .+?: (.*?\S)(?: \(lines? [\d-]+\))?\s*$", section)
    return files
