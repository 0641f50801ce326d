"""Character-level heuristics that distinguish a secret from a placeholder, a word or code."""

from functools import lru_cache

from ai_history.redaction.rule import compile_regex

# Example: ${DB_PASSWORD}
_TEMPLATE = r"""(?x)
    \$[{(] | \{\{ | \#\{ | %\(\w+\) | \{[\w.\[\]'"()]*\}       # interpolation
    | <[\w -]+> | ^< | ^%\w+%$ | ^(?:%[a-z]\W?)+$              # <name>, %NAME%, %s
    | ^\$(?:[A-Z_0-9]+|[a-zA-Z_:]+)\b(?!\$)                    # shell variable
    | \*\*\* | \.\.\. | … | •• | ^(.)\1*$                      # elided value
"""
# Matched against lowercase text. Example: your_api_key_here
_PLACEHOLDER_WORD = r"""(?x)
    xxxxxx | ^your | example | placeholder | redacted | change[_-]?(?:me|this|it) | replaceme
    | (?<![a-z0-9])
      (?:x{3,}|your|my[_-]?(?:api|token)|here$|insert|replace|dummy|fake|sample|todo)
      (?![a-z0-9])
"""
# Example: my_password
_GENERIC_NAME = r"""(?x)
    (?i: \[? (?:my|the|db|api|access)?[_-]? (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key) \]? )
    | [A-Z]+(?:_[A-Z]+)+    # constant
"""
# Tokens that contain digits or punctuation for another reason. Example: argon2id
_TECHNICAL_TERM = r"""(?xi)
    (?:[/~:$&*<\[({-]|\.+/|\w+://|[a-z]:\\).* | .*[/=(\[{<]                   # path, option, URL, fragment of code
    | [\w.+-]+@[\w-]+(?:\.[a-z]+)+ | [\w/-]+(?:\.[a-z_]\w*)+(?::\d+)?         # e-mail address, file or host name
    | [\w.]+(?:[(\[<]|->|::).* | \w+=.* | @[a-z_]+                            # expression, assignment, parameter
    | 0x[\da-f]+ | v?[\d.,+:-]+(?:(?:-[a-z]+)+|[a-z]{1,3}|chars?|bits?|bytes?|days?|min)?    # number with a unit
    | (?: sha|md|utf|base|argon|pbkdf|[bs]crypt|o?auth|aes|rsa|ed|u?int|float|n?varchar|char|python|ipv|tlsv?
        | http|rfc|iso|cve|pkcs|ntlmv?|wpa|x|win|log|sqlite|psycopg|urllib|scram-sha|caching_sha
      )[-_/\#]?(?:\d{1,3}|(?<=[coed])\d{4,5})(?:[a-z]{0,2}|[-_.][\w.-]+)           # algorithm, type or standard
    | 1password | (?:(?:new|old)_?)?pass(?:word|wd)?_?[12]
"""
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_SEGMENT = _WORD + r"|\d+"
_PRONOUNCEABLE = r"(?i)(?=.{3})[^aeiouy\d]{0,3}(?>(?:[aeiouy]{1,3}[^aeiouy]{0,4})+)"


def parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that mark a value as the name of a type, variable, field or product.
_IDENTIFIER_WORDS = parse_word_set(
    "password passwords passwd pass pwd pw passphrase secret token key credential credentials auth login user username "
    "name email mail host url id str string text char chars bytes byte buffer array list type types optional option "
    "maybe nullable any object field column input value data param params arg args config settings env var schema "
    "model form hash hashed encrypted encoded decoded plain raw secure protected sensitive callback handler provider "
    "manager service validator error exception none null not no is has get set new old current default last first "
    "created updated confirm required empty ref like git hub script sql db base api file path prompt result info "
    "incomplete bool filter union property attribute variable entry request response context"
)


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name` in any casing style, without digits."""
    return [word.lower() for word in compile_regex(_WORD).findall(name)]


def is_placeholder(value: str) -> bool:
    return not value or bool(
        compile_regex(_TEMPLATE).search(value) or compile_regex(_PLACEHOLDER_WORD).search(value.lower())
    )


def is_literal_password(value: str) -> bool:
    """Test a `value` in a position reserved for passwords: reject only placeholders and generic names."""
    return is_scrambled(value) or not (is_placeholder(value) or compile_regex(_GENERIC_NAME).fullmatch(value))


def looks_like_password(value: str, *, allow_camel_case: bool = True) -> bool:
    """Test a `value` in a position that may also hold a word or an identifier.

    Accept letters mixed with digits or symbols (`winter24!`), and CamelCase non-identifiers (`SunnyMeadow`).
    """
    if not compile_regex(r"(?=.*[A-Za-z])[!-~À-ɏ]{6,64}").fullmatch(value) or not is_literal_password(value):
        return False
    if compile_regex(_TECHNICAL_TERM).fullmatch(value):
        return is_scrambled(value) and not compile_regex(r"[\w./:@-]*[./][\w./:@-]*|.*[)\]]").fullmatch(value)
    if compile_regex(r"\d|[!@#$%^&*].|[A-Z].*[!#$]").search(value):
        return True
    is_camel_case = allow_camel_case and bool(compile_regex(r"(?:[A-Z][a-z]+){2,}").fullmatch(value))
    return (is_camel_case and not is_identifier(value)) or (is_scrambled(value) and value.isalpha())


def is_identifier(value: str) -> bool:
    """Return whether the first or last word of `value` marks it as a name in code, as in `SecretStr`."""
    words = split_words(value)
    return "password" in words or not _IDENTIFIER_WORDS.isdisjoint(words[:1] + words[-1:])


def has_identifier_word(value: str) -> bool:
    return not _IDENTIFIER_WORDS.isdisjoint(split_words(value))


@lru_cache(maxsize=1024)
def is_scrambled(value: str) -> bool:
    """Return whether `value` resembles password manager output, whose brackets and `$` are not code or a template."""
    if not 10 <= len(value) <= 64 or not compile_regex(r"(?!\$\{\w+:-)(?=.*[a-z])(?=.*[A-Z])\S+").fullmatch(value):
        return False
    segments = compile_regex(_SEGMENT).findall(value)
    return len(segments) >= 5 and sum(map(len, segments)) < 2.3 * len(segments)


def has_digit(value: str) -> bool:
    return bool(compile_regex(r"\d").search(value))


def is_hash_or_uuid(value: str) -> bool:
    return bool(compile_regex(r"(?:0x|sha\d+:)?[0-9a-fA-F-]{16,}").fullmatch(value))


def looks_generated(value: str) -> bool:
    """Return whether the letters and digits of `value` look random, unlike those of identifiers, paths and words."""
    segments = compile_regex(_SEGMENT).findall(value, 0, 200)
    length = sum(map(len, segments))
    if length < 8 or value.isdigit():
        return False
    if length < 3 * len(segments) or compile_regex(r"\d[a-z]+\d+[a-z]+\d").search(value, 0, 200):
        return True
    return sum(map(len, filter(compile_regex(_PRONOUNCEABLE).fullmatch, segments))) < length / 2
