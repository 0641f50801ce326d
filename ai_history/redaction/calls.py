"""Passwords passed as positional arguments to well-known functions."""

import re
from collections.abc import Iterator
from functools import partial

from ai_history.redaction import names
from ai_history.redaction.margins import SPACING
from ai_history.redaction.named_values import is_secret
from ai_history.redaction.rule import Rule, Span, compile_regex
from ai_history.redaction.values import looks_like_password

# Function name suffixes (case-insensitive), by the zero-based index of the password argument.
_FUNCTIONS_BY_ARGUMENT_INDEX = (
    (0, "crypt.hash crypt.hashSync crypt.compare hashpw checkpw password_hash password_verify Hash::make"),
    (0, "redis.auth crypt argon2.hash passwordEncoder.encode make_password hashPassword hash_password check_password"),
    (1, "auth= .auth BasicAuth DigestAuth NtlmAuth basic_auth Credential Credentials"),
    (1, "PasswordAuthentication login loginAs signIn sign_in authenticate WiFi.begin jwt.sign jwt.verify"),
    (1, "AuthenticationToken jwt.encode jwt.decode simple_bind_s username_pw_set"),
    (1, "Credentials.basic url.UserPassword"),
    (2, "getConnection mysqli mysqli_connect mysql_connect mysql.connect MySQLdb.connect PDO Sequelize PlainAuth"),
    (2, "create_user create_superuser EmailAndPassword ftp_login FTP FTP_TLS keyring.set_password"),
)
# Example: `getUrl("db"), ` or `{ id: 1 }, `
_SKIPPED_ARGUMENT = rf"""(?x:
    (?>(?: "[^"\n]{{0,200}}" | '[^'\n]{{0,200}}' | \([^()\n]{{0,200}}\) | \{{[^{{}}\n]{{0,200}}\}}
        | [^,(){{}}"'\n]{{1,80}}+
    ){{1,6}})
    ,{SPACING}
)"""
_STRING_ARGUMENT = r"""b?\\?(?P<quote>["'])(?P<value>[^\n]{1,200}?)\\?(?P=quote)"""


def _find_argument(index: int, match: re.Match[str]) -> Iterator[Span]:
    argument = compile_regex(rf"{SPACING}{_SKIPPED_ARGUMENT}{{{index}}}{_STRING_ARGUMENT}").match(
        match.string, match.end()
    )
    is_cipher = match.string.endswith(("encrypt(", "decrypt("), 0, match.end())
    if argument and not is_cipher and is_secret("", names.PASSWORD, argument["value"]):
        yield *argument.span("value"), names.PASSWORD


def _find_char_array(match: re.Match[str]) -> Iterator[Span]:
    """Java APIs take passwords as `"...".toCharArray()`."""
    literal = compile_regex(r'"([^"\s]{6,64})\Z').search(match.string, max(0, match.start() - 65), match.start())
    if literal and looks_like_password(literal[1]):
        yield *literal.span(1), names.PASSWORD


_ARGUMENT_RULES = tuple(
    Rule(
        [f"{name}(" for name in functions.lower().split()], r"[^(]+\(", partial(_find_argument, index), ignore_case=True
    )
    for index, functions in _FUNCTIONS_BY_ARGUMENT_INDEX
)

RULES = (*_ARGUMENT_RULES, Rule(['".toCharArray('], "", _find_char_array))
