"""Collects the secret values of a session, so that each can be redacted wherever else it occurs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ai_history.redaction import names
from ai_history.redaction.credential_formats import Credential
from ai_history.redaction.known_secrets import ANCHOR, Secrets
from ai_history.redaction.redactor import Redactor, RuleSet, normalize_spans
from ai_history.redaction.rule import MARK_OPENING, Span, compile_regex
from ai_history.redaction.values import looks_generated, parse_word_set
from ai_history.redaction.words import has_ordinary_use, is_uncommon_word

_TEXT_SEPARATOR = "\n\0\n"  # no rule takes a name from one side of it and a value from the other
_BATCH_LENGTH = 1 << 18
_MAX_BATCHED_LENGTH = 150  # a longer text is scanned alone, so that rendering can reuse the result
_MIN_VALUE_LENGTH = 6
_MIN_PASSWORD_WORD_LENGTH = 9
_MIN_WORD_LENGTH = 13
_MIN_NUMBER_LENGTH = 9
_WORD_SUFFIX = r"(?:tion|sion|ment|ing|ed|er|or|ity|ance|ence|able|ive|al|ly|ory|ure|ous|ic|ate)s?\Z"
_COMMON_WORDS = parse_word_set(
    "postgres postgresql mysql mariadb mongodb mongo redis rabbitmq elasticsearch opensearch clickhouse cassandra "
    "keycloak wordpress localhost kubernetes terraform javascript typescript github gitlab graphql database dashboard "
    "password passwords passphrase secret secrets credentials username anonymous undefined admin root guest user test "
    "dev local default example demo app db api key token my base64 sha256 sha512 oauth2 python3 sqlite3 utf-8"
)


class SecretCollector(Redactor):
    """Reuses the redactor's traversal of JSON values, but defers their strings and scans short ones in batches."""

    def __init__(self, rules: RuleSet, strip_controls: Callable[[str], str]) -> None:
        super().__init__()
        self.rules = rules
        self._strip_controls = strip_controls
        self._texts: list[str] = []
        self._hidden_texts: list[str] = []
        self._matches: set[tuple[str, str]] = set()
        self._credentials: set[Credential] = set()

    def add_texts(self, texts: Iterable[str]) -> None:
        self._texts += texts

    def add_hidden_texts(self, texts: Iterable[str]) -> None:
        """Add `texts` that are never rendered, so that all of them can be scanned in batches."""
        self._hidden_texts += texts

    def add_values(self, values: Iterable[Any]) -> None:
        for value in values:
            with suppress(RecursionError):  # the strings above the recursion limit are still collected
                self.redact_value(value)

    def add_credentials(self, credentials: Iterable[Credential]) -> None:
        self._credentials.update(credentials)

    def collect_secrets(self, public_values: set[str]) -> Secrets:
        """Return the secrets in all added input. `public_values`, such as the project's name, are never propagated."""
        self._scan_texts()
        secrets: Secrets = {}
        for prefix, value, is_password in sorted(self._credentials):
            if value in public_values or not self._should_propagate(value, is_password=is_password):
                secrets[prefix + ANCHOR + value] = names.SECRET
            else:
                secrets |= dict.fromkeys(_list_decodings(value), names.SECRET)
        for value, kind in sorted(self._matches):
            is_multiline = "\n" in value or kind == "private-key"
            for part in (
                compile_regex(r"[A-Za-z0-9+/=]{32,}").findall(value.replace("\\n", " ")) if is_multiline else [value]
            ):
                if part not in public_values and self._should_propagate(part, is_password=True):
                    secrets |= dict.fromkeys(_list_decodings(part), kind)
        return secrets

    def _scan_texts(self) -> None:
        texts, hidden_texts = map(self._list_unique_texts, (self._texts, self._hidden_texts))
        for text in texts:
            if len(text) > _MAX_BATCHED_LENGTH and (spans := self.rules.find_reusable_spans(text)):
                self._record_spans(text, spans)
        for text in _join_batches([text for text in texts if len(text) <= _MAX_BATCHED_LENGTH] + hidden_texts):
            self._record_spans(text, self.rules.find_builtin_spans(text) or [])
        for text in texts + hidden_texts if self.rules.extra_patterns else ():  # a user's pattern may be anchored
            self._record_spans(text, list(self.rules.find_custom_spans(text)))

    def _list_unique_texts(self, texts: list[str]) -> list[str]:
        return [self._strip_controls(text) if "\x1b" in text or "\r" in text else text for text in dict.fromkeys(texts)]

    def _should_propagate(self, value: str, *, is_password: bool) -> bool:
        if is_distinctive(value, is_password=is_password):
            return True
        return not _is_trivial(value) and is_uncommon_word(value) and not has_ordinary_use(value, self._texts)

    def _record_spans(self, text: str, spans: list[Span]) -> None:
        for start, end, kind in normalize_spans(text, spans) if spans else ():
            self._record_match(text[start:end].partition(_TEXT_SEPARATOR)[0], kind)

    def _find_spans(self, text: str) -> None:
        self._texts.append(text)

    def _record_match(self, value: str, kind: str) -> str:
        if kind != "unscanned":  # a long run that was redacted whole, not a value
            self._matches.add((value, kind))
        return ""


def _join_batches(texts: list[str]) -> Iterator[str]:
    start = length = 0
    for end, text in enumerate(texts, 1):
        if (length := length + len(text)) > _BATCH_LENGTH:
            yield _TEXT_SEPARATOR.join(texts[start:end])
            start, length = end, 0
    yield _TEXT_SEPARATOR.join(texts[start:])


def _is_trivial(value: str) -> bool:
    """Return whether `value` is too short or too common to be propagated in any session."""
    if len(value) < _MIN_VALUE_LENGTH or len(set(value)) < 4 or ANCHOR in value or MARK_OPENING in value:
        return True
    return value.lower() in _COMMON_WORDS or _COMMON_WORDS.issuperset(compile_regex("[-_ .]").split(value.lower()))


def is_distinctive(value: str, *, is_password: bool) -> bool:
    """Return whether another occurrence of `value` is more likely the same secret than ordinary text."""
    if _is_trivial(value):
        return False
    if value.isdigit():
        return (is_password or len(value) >= _MIN_NUMBER_LENGTH) and value not in "01234567890"
    if compile_regex("[A-Z]?[a-z]+|[A-Z]+").fullmatch(value):  # possibly a dictionary word
        if len(value) >= (_MIN_PASSWORD_WORD_LENGTH if is_password else _MIN_WORD_LENGTH):
            return len(value) >= 16 or not compile_regex(_WORD_SUFFIX).search(value.lower())
        return looks_generated(value)
    return any(map(str.isalnum, value))


def _list_decodings(value: str) -> list[str]:
    """Return `value`, and its plain forms if it was found URL-encoded, JSON-escaped or in base64."""
    forms = []
    if "%" in value:
        from urllib.parse import unquote

        forms.append(unquote(value))
    if "\\" in value:
        import json

        with suppress(ValueError):
            forms.append(json.loads(f'"{value}"'))
    if len(value) % 4 == 0 and compile_regex("[A-Za-z0-9+/]+={0,2}").fullmatch(value):
        from binascii import a2b_base64

        with suppress(ValueError):
            decoded = a2b_base64(value).decode("ascii").rstrip("\n")
            forms += decoded, decoded.partition(":")[2]  # HTTP Basic credentials are `user:password`
    return [value, *(form for form in forms if form.isprintable() and is_distinctive(form, is_password=True))]
