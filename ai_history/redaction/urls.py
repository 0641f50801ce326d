"""Secrets in URLs: passwords, webhook paths and signatures. Other query parameters count as assignments."""

import re
from collections.abc import Iterator
from functools import partial

from ai_history.redaction.rule import Rule, Span
from ai_history.redaction.values import is_literal_password, is_placeholder, looks_generated

# The password runs to the last "@" before the host, since people leave that character unescaped.
_USER_INFO = r":(?://|\\/\\/)[^\s:/\"'<>\[\\]{0,100}+:(?!\d{1,5}[/?#,])([^\s\"'`/\\]{1,200}|[\w+/=]{8,100})@[\w\[${<]"

_WEBHOOKS = (
    ("hooks.slack.com/", r"(?:services|workflows|triggers)/"),
    ("discord.com/api/webhooks/", ""),
    ("discordapp.com/api/webhooks/", ""),
    (".office.com/webhook", r"(?:b2)?/"),
    ("hooks.zapier.com/hooks/catch/", ""),
    ("/bot/v2/hook/", ""),
)


def _find_password(match: re.Match[str]) -> Iterator[Span]:
    if is_literal_password(match[1]):
        yield *match.span(1), "password"


def _find_generated_value(kind: str, match: re.Match[str]) -> Iterator[Span]:
    if looks_generated(match["consumed"]) and not is_placeholder(match["consumed"]):
        yield *match.span("consumed"), kind


RULES = (
    Rule(["://", r":\/\/"], _USER_INFO, _find_password),
    Rule(
        ["://"], r"://(?P<consumed>[\w-]{32,200}+)(?=(?::|:x-oauth-basic)?@\w)", partial(_find_generated_value, "token")
    ),
    *(
        Rule([host], re.escape(host) + path + r"(?P<consumed>[\w/@-]{12,})", partial(_find_generated_value, "webhook"))
        for host, path in _WEBHOOKS
    ),
    Rule(
        ["sig=", "Signature=", "&code=", "?code="],
        r"(?:[?&]|(?<=[?&;-]))\w+=(?P<consumed>[\w%+/=~-]{20,})",
        partial(_find_generated_value, "signature"),
    ),
)
