"""Finds the credentials that only the surrounding request identifies: a question, a form field or a file name."""

from collections.abc import Iterator
from typing import Any

from ai_history.redaction.credential_formats import Credential, Format, extract_credentials, is_secret_name
from ai_history.redaction.rule import compile_regex
from ai_history.redaction.values import is_hash_or_uuid, is_literal_password, looks_like_password

_MAX_ANSWER_LENGTH = 200
_MAX_REQUEST_LENGTH = 600
_CREDENTIAL_NOUN = r"(?i)pass(?:word|wd|phrase|code)|\b(?:token|secret|api[ _-]?key)\b"
_LABEL_KEYS = ("element", "selector", "locator", "label", "name", "field", "placeholder")
_INPUT_KEYS = ("text", "value")


def find_answer(request: str, answer: str) -> Iterator[Credential]:
    """Yield `answer` if it is one password-like word and `request`, a question or a command, names a credential."""
    if len(answer) > _MAX_ANSWER_LENGTH or not looks_like_password(value := answer.strip().strip("\"'`")):
        return
    if is_hash_or_uuid(value) or compile_regex("[0-9a-f]+").fullmatch(value):
        return
    request = request[-_MAX_REQUEST_LENGTH:]
    if value not in request and (
        compile_regex(_CREDENTIAL_NOUN).search(request)
        or any(map(is_secret_name, compile_regex(r"\w+[_-]\w+").findall(request)))
    ):
        yield Credential("", value, is_password=True)


def find_pasted_environment(prompt: str) -> Iterator[Credential]:
    """Yield the values of the assignments that follow a mention of `.env` in `prompt`."""
    if ".env" in prompt and (
        mention := compile_regex(r"(?<!\w)\.env\b(?!\.(?:example|sample|template))").search(prompt)
    ):
        assignments = compile_regex(r"(?m)^[ \t]*(?:export )?[A-Z][A-Z\d_]*=.*").findall(prompt, mention.end())
        yield from extract_credentials("\n".join(assignments), Format.ENVIRONMENT)


def find_form_input(arguments: Any) -> Iterator[Credential]:
    """Yield the text that a browser tool's `arguments` type into a password field."""
    pending = [arguments]
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += item
        elif isinstance(item, dict):
            pending += item.values()
            values = [value for key in _INPUT_KEYS if isinstance(value := item.get(key), str)]
            if values and any(
                compile_regex(r"(?i)pass(?:word|wd|phrase)").search(str(item.get(key))) for key in _LABEL_KEYS
            ):
                yield from (Credential("", value, is_password=True) for value in values if is_literal_password(value))
