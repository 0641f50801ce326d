"""Infer which text was removed from a page, by comparing words. Markup and layout do not affect the result."""

import re
from collections.abc import Iterable, Iterator

from ai_history.model import Session
from ai_history.model.serialization import dump_turn

PLACEHOLDER = "[REDACTED:edit]"
WORD = r"[^\W_]+"
TOKEN = rf"{WORD}(?:\\?[-_.@/:+]{WORD})*"  # a word, or a compound such as a host name
MARKUP = r"\[REDACTED:[a-z0-9-]+\]|</?(?:details|summary|blockquote|sub|code|b|i)>"
UNSPACED_SCRIPT = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"  # Thai, Lao, Japanese, Chinese
MIN_TOKEN_LENGTH = 3
MAX_SMALL_EDIT_WORDS = 12
CONTEXT_WORDS = 3
MIN_LINE_WORDS = 4


def normalize_token(token: str) -> str:
    return token.replace("\\", "").casefold()


def collect_tokens(text: str) -> dict[str, str]:
    """Return the words and compounds in `text`, as a map from normalized to original spelling."""
    return {normalize_token(token): token for token in {*re.findall(TOKEN, text), *re.findall(WORD, text)}}


def collect_session_tokens(session: Session) -> set[str]:
    """Return the normalized tokens that come from `session`, as opposed to the template or the user."""
    return set(collect_tokens("\n".join(iterate_strings(list(map(dump_turn, session))))))


def iterate_strings(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(fields):
                pending += fields.values()
            case list(items):
                pending += items


def is_distinctive(token: str) -> bool:
    """Return whether `token` looks like a name, a number or an identifier rather than a common word."""
    return not (token.isalpha() and token.islower())


def find_removed_text(original: str, edited: str, session_tokens: set[str]) -> set[str]:
    """Return the normalized tokens and lines of `original` that `edited` no longer contains.

    A large deletion also takes common words with it. Those count only if the text next to them remains.
    """
    remaining = collect_tokens(edited)
    missing = {
        token: spelling
        for token, spelling in collect_tokens(original).items()
        if token not in remaining and token in session_tokens and len(token) >= MIN_TOKEN_LENGTH
    }
    if not missing:
        return set()
    edited_text = f" {_normalize_line(edited)} "
    removed = {
        line
        for line in set(map(_normalize_line, original.splitlines()))
        if len(words := line.split()) >= MIN_LINE_WORDS and not missing.keys().isdisjoint(words)
    }
    removed.update(_find_removed_fragments(missing, remaining))
    if sum(token.isalpha() for token in missing) <= MAX_SMALL_EDIT_WORDS:
        return removed | missing.keys()
    removed.update(token for token, spelling in missing.items() if is_distinctive(spelling))
    edited_words, words = edited_text.split(), _normalize_line(original).split()
    contexts = {tuple(edited_words[index : index + CONTEXT_WORDS]) for index in range(len(edited_words))}
    for index, word in enumerate(words):
        if word in missing:
            before, after = words[max(0, index - CONTEXT_WORDS) : index], words[index + 1 : index + 1 + CONTEXT_WORDS]
            if tuple(before) in contexts or tuple(after) in contexts:
                removed.add(word)
    return removed


def _find_removed_fragments(missing: Iterable[str], remaining: Iterable[str]) -> Iterator[str]:
    """Yield what was cut out of each `missing` token in a script without spaces, where a token is a whole clause."""
    text = "\n" + "\n".join(remaining) + "\n"
    for token in missing:
        if re.search(UNSPACED_SCRIPT, token):
            start, end = 0, len(token)
            while start < end and f"\n{token[: start + 1]}" in text:
                start += 1
            while start < end and f"{token[end - 1 :]}\n" in text:
                end -= 1
            if end - start > 1:
                yield token[start:end]


def _normalize_line(line: str) -> str:
    return " ".join(re.findall(WORD, line.casefold()))


def redact_text(text: str, removed: set[str]) -> str:
    """Replace the tokens and lines in `removed` with PLACEHOLDER."""

    longest_first = sorted(removed, key=lambda token: (-len(token), token))

    def redact_word(match: re.Match[str]) -> str:
        if (word := normalize_token(match[0])) in removed:
            return PLACEHOLDER
        fragments = [token for token in longest_first if token in word] if re.search(UNSPACED_SCRIPT, word) else []
        return re.sub("(?i)" + "|".join(map(re.escape, fragments)), PLACEHOLDER, match[0]) if fragments else match[0]

    def redact_token(match: re.Match[str]) -> str:
        if match["markup"]:
            return match[0]
        return PLACEHOLDER if normalize_token(match[0]) in removed else re.sub(WORD, redact_word, match[0])

    def redact_line(match: re.Match[str]) -> str:
        line = match[0]
        if "<" not in line and " " in (normalized := _normalize_line(line)) and normalized in removed:
            return re.sub(rf"{WORD}.*", PLACEHOLDER, line)
        return re.sub(rf"(?P<markup>{MARKUP})|{TOKEN}", redact_token, line)

    return re.sub(r"[^\r\n]+", redact_line, text) if removed else text
