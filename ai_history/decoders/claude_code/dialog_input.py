"""Extraction of text that the user typed into a dialog, which is stored with the tool result."""

import re
from collections.abc import Iterator

from ai_history.decoders.base import Record, get_dict, get_records, get_str, parse_embedded_json

REJECTION_PATTERN = (
    r"(?s)The user doesn't want to proceed with this tool use\. [^\n]* the user said:\n(.*?)"
    r"(?:\n\nNote: The user's next message may contain a correction[^\n]*)?"
)
# Text that dialog buttons store as the rejection reason.
BUTTON_TEXT_PREFIXES = (
    "The user wants to clarify these questions.\n",
    "The user has indicated they have provided enough answers for the plan interview.\n",
    "Plan being refined via Ultraplan",
    "I'm sending this plan to Ultraplan to be refined remotely. Let me know it's been handed off",
    "(See attached image)",
)
GENERATED_TEXT_PREFIXES = ("[Request interrupted", "<system-reminder>", "Tool loaded.")
PLACEHOLDER_PATTERN = r"^(?:\(notes only\)|__other__)$| ?\(Image attached\)$"
JSON_STRING_PATTERN = r'"(?:[^"\\]|\\.)*"'


def extract_dialog_input(record: Record, result: Record, adjacent_text: str) -> tuple[str, str]:
    """Return (typed text, generated text). `adjacent_text` shares the record with `result`."""
    is_comment = "toolUseResult" in record and not adjacent_text.startswith(GENERATED_TEXT_PREFIXES)
    typed_texts = (_extract_rejection_reason(record, result), *_iter_typed_answers(get_dict(record, "toolUseResult")))
    return "\n\n".join(
        filter(None, (*typed_texts, adjacent_text if is_comment else ""))
    ), "" if is_comment else adjacent_text


def _extract_rejection_reason(record: Record, result: Record) -> str:
    """Return the reason typed for rejecting a call. Older releases store it only inside the result text."""
    match = re.fullmatch(REJECTION_PATTERN, get_str(result, "content"))
    reason = get_str(record, "userFeedback") or (match[1] if match else "")
    return "" if reason.startswith(BUTTON_TEXT_PREFIXES) else reason


def _iter_typed_answers(structured_result: Record) -> Iterator[str]:
    """Yield the free-text answers and notes of an AskUserQuestion result, without the selected options."""
    if not isinstance(structured_result.get("answers"), dict) or "questions" not in structured_result:
        return
    for question in get_records(structured_result, "questions"):
        question_text = get_str(question, "question")
        labels = [get_str(option, "label") for option in get_records(question, "options")]
        answer = re.sub(PLACEHOLDER_PATTERN, "", get_str(structured_result, "answers", question_text))
        choices = _split_choices(answer, labels) if question.get("multiSelect") else [answer]
        yield (typed_answer := ", ".join(choice for choice in choices if choice not in labels))
        if (notes := get_str(structured_result, "annotations", question_text, "notes")) != typed_answer:
            yield notes
    yield get_str(structured_result, "response")


def _split_choices(answer: str, labels: list[str]) -> list[str]:
    """Split a comma-separated `answer`. Only newer releases quote a choice that contains a comma."""
    label_pattern = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    choices = re.findall(rf"(?s)(?:^|, )(?:({JSON_STRING_PATTERN})|({label_pattern}|.+?))(?=, |\Z)", answer)
    return [get_str(parse_embedded_json(f"[{quoted}]"), 0) or quoted or plain for quoted, plain in choices]
