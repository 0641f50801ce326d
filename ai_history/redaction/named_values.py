"""Tests a value against the category of its name: the more specific the name, the less random the value must be."""

from collections.abc import Iterator
from functools import lru_cache

from ai_history.redaction import names
from ai_history.redaction.rule import MARK_OPENING, Span, compile_regex, find_match_end
from ai_history.redaction.values import (
    has_digit,
    has_identifier_word,
    is_hash_or_uuid,
    is_literal_password,
    is_placeholder,
    is_scrambled,
    looks_generated,
    looks_like_password,
    parse_word_set,
    split_words,
)

MAX_INSPECTED_LENGTH = 200  # only this prefix of a value is tested, which bounds the work for non-secrets
_MAX_COOKIE_COUNT = 60
_MIN_RANDOM_LENGTH = 16

_AUTH_SCHEME = r"(?i)(?:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws|oauth) +"
_CREDENTIAL = r"[\w+/=~:|!@#%-]*+(?>(?:\.[\w+/=~-]++)*)"
_COOKIE = r"""([\w.-]{1,80})=([^\s;"'`\\]{0,4096}+)(; ?)?"""
# Example: /run/secrets/db
_NON_SECRET_VALUE = r"""(?x)
    (?:~|\.{1,2})/ | /[a-z]{2,}/ | \w+:// | [A-Z]:\\ | arn:    # path, URL or ARN
    | ----- | --[a-z]                                          # PEM boundary, option
    | [\^~]?\d+\.\d+ | \d{4}-\d\d-\d\d | \W+$                  # version, date, punctuation
    | [+.][\w.$]+[+.]$                                         # code between two concatenated strings
    | [A-Z][a-z]+[:?][ ]?$                                     # input prompt
"""
_CONSTANT_OR_SETTING = r"[A-Z0-9]+(?:_[A-Z0-9]+)+|[a-z0-9]{1,9}(?:\.[a-zA-Z0-9]{1,9})+"
_KEYWORDS = parse_word_set(
    "none null nil undefined true false yes no on off string str bytes number boolean bool object any unknown optional "
    "required default empty hidden value input text await async new function lambda return this self not include omit "
    "inherit prompt unset missing invalid incorrect correct enabled disabled ok error failed name data args config"
)
_KIND_BY_CATEGORY = {
    names.MAYBE_KEY: names.SECRET,
    names.MAYBE_TOKEN: names.TOKEN,
    names.MAYBE_PASSWORD: names.PASSWORD,
}


def get_kind(category: str) -> str:
    return _KIND_BY_CATEGORY.get(category, category)


def weaken_category(category: str) -> str:
    """Return the category to apply when the syntax does not prove that the value belongs to the name."""
    if category in (names.PASSWORD, names.MAYBE_PASSWORD):
        return names.MAYBE_PASSWORD
    return names.MAYBE_KEY if category in (*names.AMBIGUOUS, names.COOKIE) else names.MAYBE_TOKEN


def find_in_field(name: str, value: str) -> list[Span]:
    """Return the secrets in the string `value` of the JSON field `name`."""
    category = names.classify_name(name[-80:])
    if not category or (category in names.AMBIGUOUS and len(value) < _MIN_RANDOM_LENGTH):  # such as a token count
        return []
    return list(find_in_literal(name, category, value, 0, r"(?s).*"))


def skip_auth_scheme(text: str, start: int) -> int:
    return find_match_end(_AUTH_SCHEME, text, start, 20)


def find_in_literal(name: str, category: str, text: str, start: int, content_pattern: str) -> Iterator[Span]:
    """Yield the secrets in the string literal whose content matches `content_pattern` at `start`."""
    if category in names.HEADERS:
        yield from find_in_header(category, text, start)
        return
    start = skip_auth_scheme(text, start)
    if is_secret(name, category, text[start : find_match_end(content_pattern, text, start, MAX_INSPECTED_LENGTH)]):
        yield start, find_match_end(content_pattern, text, start), get_kind(category)


def find_in_header(category: str, text: str, start: int) -> Iterator[Span]:
    if category == names.COOKIE:
        yield from _find_in_cookies(text, start)
        return
    value_start = skip_auth_scheme(text, start)
    value = text[value_start : find_match_end(_CREDENTIAL, text, value_start, MAX_INSPECTED_LENGTH)]
    if value_start > start:
        is_credential = len(value) >= 6 and (has_digit(value) or value.endswith("=") or looks_generated(value))
    else:
        is_credential = len(value) >= 16 and looks_generated(value)
    if is_credential and is_literal_password(value):
        yield value_start, find_match_end(_CREDENTIAL, text, value_start), category


def _find_in_cookies(text: str, start: int) -> Iterator[Span]:
    for index in range(_MAX_COOKIE_COUNT):
        cookie = compile_regex(_COOKIE).match(text, start)
        if not cookie or (index and cookie[1].lower() == "cookie"):  # that name is a trigger and is scanned itself
            return
        name, value, separator = cookie.groups()
        is_session = len(value) >= 6 and has_digit(value) and compile_regex(r"(?i)sess|sid|auth|token").search(name)
        if (is_session or (len(value) >= 12 and looks_generated(value))) and not is_placeholder(value):
            yield *cookie.span(2), names.COOKIE
        if not separator:
            return
        start = cookie.end()


@lru_cache(maxsize=1024)  # sessions repeat the same code
def is_secret(name: str, category: str, value: str) -> bool:
    if len(value) < 4 or value.lower() in _KEYWORDS or MARK_OPENING in value:
        return False
    if category == names.MAYBE_PASSWORD:
        without_user = value[find_match_end(r"\w+[:/](?!/)", value, 0) :]
        return looks_like_password(without_user) or is_secret(name, names.MAYBE_TOKEN, value)
    if category in names.FREE_FORM and is_scrambled(value):
        return True
    if compile_regex(_NON_SECRET_VALUE).match(value) or not is_literal_password(value):
        return False
    is_random = len(value) >= _MIN_RANDOM_LENGTH and " " not in value and looks_generated(value)
    if category in names.AMBIGUOUS and compile_regex(_CONSTANT_OR_SETTING).fullmatch(value):
        return False
    if category == names.MAYBE_KEY:
        return (
            is_random and not is_hash_or_uuid(value) and bool(compile_regex(r"(?=.*\d)[\w+/-]{20,}=*").fullmatch(value))
        )
    if category == names.MAYBE_TOKEN:
        return is_random and bool(compile_regex(r"[\w+/=.:|~%-]+").fullmatch(value))
    if is_random:
        return True
    if " " in value:
        return category == names.PASSWORD and _is_passphrase(name, value)
    if _is_field_name(name, value):
        return False
    if category in names.FREE_FORM:
        return True
    if len(value) < 6:
        return False
    is_long_constant = name.isupper() and len(value) >= 12
    return has_digit(value) or looks_generated(value) or is_long_constant or looks_like_password(value)


def _is_passphrase(name: str, value: str) -> bool:
    """Return whether a `value` with spaces is a passphrase rather than a label or a message."""
    if not names.NAME_WORDS.isdisjoint(split_words(value)):
        return False
    if name.isupper() and compile_regex(r"\w[\w !]+").fullmatch(value) and not has_identifier_word(value):
        return True
    return bool(compile_regex(r"[a-z]+(?: [a-z0-9]+){3,}|\S+ \S*\d\S*|(?:[A-Z][a-z]+ ){2,}[A-Z\d]\S*").fullmatch(value))


def _is_field_name(name: str, value: str) -> bool:
    """Detect `API_KEY = "x-api-key"`. A single word is a weak password instead: `POSTGRES_PASSWORD=postgres`."""
    words = split_words(value)
    return len(words) > 1 and not has_digit(value) and names.NAME_WORDS.union(split_words(name)).issuperset(words)
