"""Estimate token counts without a tokenizer, erring on the high side."""

import re

_TOKEN = re.compile(
    rb"""
    [a-z](?=[a-z]{14})  # a letter of a run that is too long for a word
    | [ ]?(?: [A-Za-z]?[aeiou][a-z]{1,2} | [a-z]{2} | [A-Za-z] )  # a syllable
    | [ ]{1,4}
    | .  # any other byte, which is the worst case of a byte-level tokenizer
    """,
    re.DOTALL | re.VERBOSE,
)
MAX_TOKEN_LENGTH = 5  # of a match of `_TOKEN`


def estimate_tokens(text: str) -> int:
    return _TOKEN.subn(b"", text.encode("utf-8", "replace"))[1]


def fits_budget(text: str, max_tokens: int) -> bool:
    return len(text) <= MAX_TOKEN_LENGTH * max_tokens and estimate_tokens(text) <= max_tokens


def truncate_to_tokens(text: str, max_tokens: int) -> str:
    """Return `text`, or its head and tail of about `max_tokens` around a marker. Redact `text` first."""
    if fits_budget(text, max_tokens):
        return text
    length = min(len(text), MAX_TOKEN_LENGTH * max_tokens)
    while True:
        length = length * 9 // 10
        head, tail = text[: length - length // 3], text[len(text) - length // 3 :]
        if fits_budget(head + tail, max_tokens):
            return f"{head}\n[… {len(text) - length:,} characters omitted …]\n{tail}"
