"""Extraction of text from the tools with which the model sends messages and questions to the user."""

import re
from typing import Any

from ai_history.decoders.base import get_list, get_records, get_str, parse_embedded_json

OTHER_OPTION = "None of the above"
ASYNC_REPLY_TAG = "<send_user_message_question_reply>"
ASYNC_REPLY_PATTERN = rf"(?s){ASYNC_REPLY_TAG}(.*)</send_user_message_question_reply>\s*"
ASYNC_MESSAGE_TOOLS = {"send_message_to_user_async", "send_user_message_async", "request_user_input_async"}


def extract_typed_answers(arguments: Any, output: str) -> str:
    """Return the notes and free-text answers in the form result `output`, without the selected options."""
    form, typed_answers = parse_embedded_json(output), []
    for question in get_records(arguments, "questions"):
        labels = [OTHER_OPTION, *(option.get("label") for option in get_records(question, "options"))]
        answers = get_list(form, "answers", get_str(question, "id"), "answers")
        typed_answers += [get_str(answer).removeprefix("user_note: ") for answer in answers if answer not in labels]
    return "\n\n".join(filter(None, typed_answers))


def extract_async_answers(text: str) -> str:
    """Return the answers in `text`, a prompt that replies to asynchronous questions in a JSON envelope."""
    replies = parse_embedded_json(match[1]) if (match := re.fullmatch(ASYNC_REPLY_PATTERN, text)) else None
    answers = (get_str(reply, "answer") for reply in (replies if isinstance(replies, list) else [replies]))
    return "\n\n".join(filter(None, answers))


def format_async_message(arguments: Any) -> str:
    """Format the message or questions in the `arguments` of an asynchronous tool, which Codex displays as prose."""
    lines = [get_str(arguments, "message")]
    for question in get_records(arguments, "questions"):
        lines += [get_str(question, "title"), *(f"- {option}" for option in get_list(question, "options"))]
    return "\n".join(filter(None, lines))
