"""Passwords identified by their position in a command line, an argument list or a configuration directive."""

import re
from collections.abc import Iterator
from functools import partial

from ai_history.redaction.margins import LINE_BREAK, SPACING, strip_removed_lines
from ai_history.redaction.rule import Rule, Span, compile_regex, get_preceding_text
from ai_history.redaction.values import is_literal_password, looks_generated

QUOTED_ARGUMENT = r"""\\?(?:'([^'\n]{1,200}?)\\?'|"([^"\n]{1,200}?)\\?")"""
_ARGUMENT = rf"""(?:{QUOTED_ARGUMENT}|(?!-)((?:[^\s'"`;|\\]|;(?=\S)){{1,200}}))"""
# The separator between two items of a JSON, code or YAML list, up to the second item's quote. Example: `", `
_ITEM_SEPARATOR = rf"""(?:\\?["'],{SPACING}\[?(?=\\?["'])|\\?["']?{LINE_BREAK}[ ]{{0,40}}+(?:-[ ])?(?<=-[ ]))"""
_SEPARATOR = rf"(?:[ ]|{_ITEM_SEPARATOR})"
_END_OF_COMMAND = r"""(?![^\s'"`\\]| [a-z])"""  # not the middle of a sentence
_MAX_LOOKBEHIND = 600
_NETRC_ENTRY = (
    rf"(?:machine [^\s\\]+|default){SPACING}login \S{{1,100}}{SPACING}\Z"
    rf"|machine [^\s\\]+\.[^\s\\]+{SPACING}\Z"
)
_USER_AND_PASSWORD = r"""\\?["']?[^\s:%'"]{0,100}[:%]([^\s'"`\\]{1,200})"""
_LOGIN_COMMANDS = r"(?:docker|podman|az|oc|cf|registry) login|mongo(?:sh|dump|restore|export|import)?"

# Option, pattern that follows it, and the programs for which that is a password.
_OPTIONS = (
    ("-p", rf"(?!{_ITEM_SEPARATOR}|\\?[\"'][],)]){_ARGUMENT}", r"mysql\w*|mariadb[\w-]*|7z|rar|unrar|sshpass"),
    ("-p", _SEPARATOR + _ARGUMENT, "sshpass|" + _LOGIN_COMMANDS),
    ("-a", _SEPARATOR + _ARGUMENT, r"(?:redis|valkey|keydb)-cli"),
    ("-P", _SEPARATOR + _ARGUMENT, r"sqlcmd|bcp|mosquitto_[ps]ub|(?:un)?zip|ipmitool"),
    ("-w", _SEPARATOR + _ARGUMENT, r"ldap[a-z]+|add-generic-password"),
    ("-k", _SEPARATOR + _ARGUMENT, "openssl"),
    ("-u", rf" [\w.@-]{{1,80}},{_ARGUMENT}", "lftp"),
    ("-u", f"{_SEPARATOR}?{_USER_AND_PASSWORD}", "curl|https?"),
    ("-U", f"{_SEPARATOR}?{_USER_AND_PASSWORD}", "smbclient|rpcclient"),
    *(
        (option, f"(?:=|{_SEPARATOR}){_USER_AND_PASSWORD}", "curl|https?")
        for option in ("--user", "--proxy-user", "--auth")
    ),
)
_OPERAND = r"[^\s-]\S{0,200} "
# Trigger, and the pattern that follows it and captures the password.
_PREFIXES = (
    ("requirepass ", _ARGUMENT + _END_OF_COMMAND),
    ("masterauth ", _ARGUMENT + _END_OF_COMMAND),
    (" pass:", r"(?<=[nst] pass:)" + _ARGUMENT),  # openssl -passin, -pass and -passout
    ("cargo login ", r"(\w{32,200})"),
    ("gh secret set ", r"\w{1,80} (?:--body|-b)[ =]" + _ARGUMENT),
    ("ConvertTo-SecureString ", "(?:-String )?" + QUOTED_ARGUMENT),
    ("jdbc:oracle:thin:", r"\w{1,80}/([^\s@]{1,200})@"),
    ("sqlplus ", r"(?:-\w+ )?\w{1,80}/([^\s@]{1,200})"),
    ("htpasswd -", rf"(?=[\w -]{{0,12}}b)(?:\w{{1,8}} -){{0,3}}\w{{1,8}} (?:{_OPERAND}(?![|>&])){{1,2}}{_ARGUMENT}"),
    ("mosquitto_passwd -", rf"(?:c -)?b (?:-c )?{_OPERAND}{_OPERAND}{_ARGUMENT}"),
    ("rabbitmqctl ", rf"(?:add_user|change_password|authenticate_user) {_OPERAND}{_ARGUMENT}"),
    ("net user ", rf"{_OPERAND}(?!/){_ARGUMENT}{_END_OF_COMMAND}"),
    ("wpa_passphrase ", _OPERAND + _ARGUMENT + _END_OF_COMMAND),
    ("vault login ", _ARGUMENT + _END_OF_COMMAND),
    ("redis-cli ", rf"(?:[^\s|;&]{{1,100}} ){{0,8}}(?i:auth) (?:{_OPERAND}(?![|>&]))?{_ARGUMENT}"),
    ("> AUTH ", rf"(?:{_OPERAND})?{_ARGUMENT}"),
    ("mc alias set ", rf"(?:{_OPERAND}){{3}}{_ARGUMENT}"),
)
_PIPED_ARGUMENT = rf"(?:echo|printf)(?: -n)? {_ARGUMENT} ?"
# Trigger, and the pattern that precedes it and captures the password.
_SUFFIXES = (
    ("@tcp(", r"\w:([^\s\"'`:]{1,200})"),
    ("| sudo -S", _PIPED_ARGUMENT),
    ("chpasswd", rf"echo {_USER_AND_PASSWORD}\\?[\"']? ?\| ?(?:sudo )?"),
    ("--password-stdin", _PIPED_ARGUMENT + r"\|[^|\n]{1,150}"),
    ("passwd --stdin", _PIPED_ARGUMENT + r"\| ?(?:sudo )?"),
)


def find_captured_password(match: re.Match[str]) -> Iterator[Span]:
    """Yield the last captured group of `match`, unless it is a placeholder."""
    group = match.lastindex or 0
    if is_literal_password(match[group]):
        yield *match.span(group), "password"


def _find_option_value(programs: str, match: re.Match[str]) -> Iterator[Span]:
    preceding = get_preceding_text(match.string, match.start() + 1, _MAX_LOOKBEHIND)
    if not compile_regex(programs.replace(" ", r"\W+")).search(preceding):
        return
    if "\\" in preceding:
        preceding = compile_regex(rf"\\{LINE_BREAK}").sub(" ", strip_removed_lines(preceding))
    preceding = compile_regex(rf"""{_ITEM_SEPARATOR}\\?["']?""").sub(" ", preceding)
    command = compile_regex(r"&&|[;|] ").split(preceding.rpartition("\n")[2])[-1]
    if compile_regex(rf"(?:\b|(?<=\\[nt])|(?<=\\u2192))(?:{programs})(?:\.exe)? ").search(command):
        yield from find_captured_password(match)


def _find_before_trigger(pattern: str, match: re.Match[str]) -> Iterator[Span]:
    if preceding := compile_regex(pattern + r"\Z").search(match.string, max(0, match.start() - 400), match.start()):
        yield from find_captured_password(preceding)


def _find_netrc_password(match: re.Match[str]) -> Iterator[Span]:
    preceding = get_preceding_text(match.string, match.start(), _MAX_LOOKBEHIND)
    may_be_entry = "machine " in preceding or "default" in preceding
    if may_be_entry and compile_regex(_NETRC_ENTRY).search(strip_removed_lines(preceding)):
        yield from find_captured_password(match)


def _find_bearer_token(match: re.Match[str]) -> Iterator[Span]:
    if looks_generated(match["consumed"]) and is_literal_password(match["consumed"]):
        yield *match.span("consumed"), "token"


RULES = (
    *(
        Rule([lead + option for lead in " \"'"], f".{option}{pattern}", partial(_find_option_value, programs), cost=30)
        for option, pattern, programs in _OPTIONS
    ),
    Rule(["password ", "password\t"], r"password[ \t]{1,20}" + _ARGUMENT, _find_netrc_password, cost=20),
    *(Rule([trigger], re.escape(trigger) + pattern, find_captured_password) for trigger, pattern in _PREFIXES),
    *(Rule([trigger], "", partial(_find_before_trigger, pattern)) for trigger, pattern in _SUFFIXES),
    Rule(["bearer "], r"bearer (?P<consumed>[\w+/=~|-]{16,}(?:\.[\w+/=~-]+)*)", _find_bearer_token, ignore_case=True),
)
