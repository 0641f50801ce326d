"""Classifies variable, field, option and header names by the kind of secret that they suggest."""

from functools import lru_cache
from typing import Any

from ai_history.redaction.values import parse_word_set, split_words

# Name categories. All but the MAYBE_ categories are also redaction kinds.
PASSWORD = "password"
SECRET = "secret"
API_KEY = "api-key"
TOKEN = "token"
AUTHORIZATION = "authorization"
COOKIE = "cookie"
MAYBE_PASSWORD = "maybe-password"
MAYBE_TOKEN = "maybe-token"
MAYBE_KEY = "maybe-key"

# {"name": "API_KEY", "value": ...}
LABEL_KEYS = ("name", "Name", "key", "Key")
VALUE_KEYS = ("value", "Value")

AMBIGUOUS = (MAYBE_TOKEN, MAYBE_KEY)
FREE_FORM = (PASSWORD, SECRET, MAYBE_PASSWORD)  # their values may contain any character
HEADERS = (AUTHORIZATION, COOKIE)
KINDS = (PASSWORD, SECRET, API_KEY, TOKEN, *HEADERS)

_PASSWORD_SUFFIXES = parse_word_set(
    "password passwd passwort passphrase passcode pwd storepass keypass sshpass dbpass dbpw requirepass masterauth "
    "adminpass rootpass userpass rootpw bindpw psk"
)
_SUFFIXES = (
    (tuple(_PASSWORD_SUFFIXES), PASSWORD),
    (("secret", "secretkey"), SECRET),
    (("apikey", "accesskey", "privatekey", "authkey", "appkey"), API_KEY),
    (("authtoken", "accesstoken", "apitoken"), TOKEN),
    (("authorization",), AUTHORIZATION),
    (("cookie",), COOKIE),
    (("token", "credential", "credentials", "auth"), MAYBE_TOKEN),
)
_OPTION_CATEGORIES = {"--token": TOKEN, "--auth": MAYBE_PASSWORD}
_KEY_MODIFIERS = parse_word_set(
    "api access private auth app application account license licence master encryption signing client subscription "
    "service admin shared session deploy write role hmac aes jwt webhook functions consumer crypto preshared"
)
_TOKEN_MODIFIERS = _KEY_MODIFIERS - {"client"} | parse_word_set(
    "refresh bearer bot oauth personal security secret github npm slack"
)
_PASS_MODIFIERS = parse_word_set(
    "db database smtp mail email user admin root mysql pg postgres redis ftp ssh proxy auth default wifi become"
)
# These mark a name as non-secret, whatever its other words suggest.
_NON_SECRET_MODIFIERS = parse_word_set(
    "public pub publishable primary foreign cache sort partition idempotency page next continuation object row "
    "hashed has is show use require forgot change gpg request"
)
_NON_SECRET_SUFFIXES = parse_word_set(
    "id ids name names file path dir url uri type length len size count hash digest field label prefix header ref arn "
    "endpoint format pattern regex error message version fingerprint algorithm method mode env var usage limit at "
    "used changed policy policies encryption encoder strength rules class selector title placeholder hint "
    "reset expiry"
)
_IGNORED_SUFFIXES = parse_word_set(
    "value str string base b hex data prod production dev staging test live local old new confirmation plain plaintext"
)

NAME_WORDS = (
    _KEY_MODIFIERS
    | _TOKEN_MODIFIERS
    | parse_word_set("password passwd pass pwd token key x id my the new old user aws")
)


@lru_cache(maxsize=4096)
def classify_name(name: str) -> str | None:
    """Return the category of `name`, or None if it does not suggest a secret."""
    words = split_words(name)
    while len(words) > 1 and words[-1] in _IGNORED_SUFFIXES:
        words.pop()
    if not words or words[-1] in _NON_SECRET_SUFFIXES or name in ("PWD", "OLDPWD"):
        return None
    if name in _OPTION_CATEGORIES:
        return _OPTION_CATEGORIES[name]
    if category := _classify_last_word(words, name.isupper()):
        return category
    # A keyword before the last word, as in API_KEY_STRIPE, is weaker evidence.
    inner = {_classify_last_word(words[:length], name.isupper()) for length in range(1, len(words))} - {None}
    if PASSWORD in inner:
        return MAYBE_PASSWORD
    return MAYBE_TOKEN if inner - {*AMBIGUOUS, MAYBE_PASSWORD, COOKIE} else MAYBE_KEY if inner else None


def _classify_last_word(words: list[str], is_upper: bool) -> str | None:
    modifier, last_word = ["", *words][-2:]
    if modifier in _NON_SECRET_MODIFIERS:
        return None
    if last_word == "key":
        if modifier == "secret":
            return SECRET
        return API_KEY if modifier in _KEY_MODIFIERS else MAYBE_TOKEN if is_upper and modifier else MAYBE_KEY
    if last_word == "token" and modifier in _TOKEN_MODIFIERS:
        return TOKEN
    if (modifier, last_word) == ("key", "token"):  # .NET's publicKeyToken
        return None
    if last_word in ("pass", "pw"):
        return PASSWORD if modifier in _PASS_MODIFIERS or (is_upper and modifier) else MAYBE_PASSWORD
    if last_word == "credentials" and modifier == "security":  # JNDI
        return PASSWORD
    if last_word in ("auth", "credentials") and modifier and (is_upper or modifier == "basic"):
        return MAYBE_PASSWORD
    if last_word in ("pat", "salt"):
        return MAYBE_TOKEN
    if last_word in ("keys", "tokens", "secrets", "passwords"):
        return MAYBE_KEY
    return next((category for suffixes, category in _SUFFIXES if last_word.endswith(suffixes)), None)


def get_label(fields: dict[Any, object], default: str = "") -> str:
    """Return the name that `fields` gives to its value under one of `VALUE_KEYS`."""
    return next((label for label in map(fields.get, LABEL_KEYS) if isinstance(label, str)), default)
