"""Extracts the values from text that is known to hold credentials: a file's content or a secret store's output."""

from collections.abc import Iterator
from enum import IntFlag, auto
from typing import NamedTuple

from ai_history.redaction import names
from ai_history.redaction.rule import MARK_OPENING, compile_regex
from ai_history.redaction.values import is_placeholder, looks_generated, parse_word_set, split_words


class Format(IntFlag):  # its truth test is faster than that of `Flag`
    NONE = 0
    ENVIRONMENT = auto()  # NAME=value
    FIELDS = auto()  # INI, TOML, YAML and JSON
    TABLE = auto()  # a name and a value in columns
    RAW = auto()  # a value on a line of its own
    TOKENS = auto()  # the same, among the output of other commands
    PGPASS = auto()
    NETRC = auto()
    UNIT = auto()  # a systemd unit's properties, of which only `Environment` holds credentials


class Credential(NamedTuple):
    prefix: str  # the text before the value, which identifies this occurrence if the value is not distinctive
    value: str
    is_password: bool


_MAX_LINE_LENGTH = 16_000
# The file name, line number and diff sign that tools put before a line.
_MARGIN = (
    r"(?:[\w./~-]{0,200}\.[\w-]{1,40}(?::\d+:|-\d+-(?=\w+=)|:(?=\w+=)))?"
    r"(?: *L?\d{1,6}(?:\t|→| ?[|│] ?|:(?!\d+:)|-(?=\w+=)| (?=[ +-])))?"
)
_LINE_START = r"(?:[-+<>](?!-))?[ \t]*"
_ASSIGNMENT = (
    r"(?:# ?)?(?:export |declare -\w+ |set |\"|- )?(?P<prefix>(?P<name>[A-Za-z_][\w.-]*)(?:=|(?<![a-z]) *= *))"
)
# The start of several assignments on one line: a systemd property, a JSON or Go array, or the first of them.
_LIST_START = r"""(?:Default)?Environment=|(?:"?Env"?: ?)?\[(?="?\w+=)|(?="?\w+=(?:[^\s"']*|[^"]*") "?[A-Z_]\w*=)"""
_LIST_ITEM = r"""(["'])(\w+)=((?:\\.|(?!\1).)*)\1|(?<!\w)(\w+)=("[^"]*"|'[^']*'|\S*)"""
_FIELD = r"(?:- )?(?P<prefix>[\"']?(?P<name>[\w./@:-]*\w)[\"']?(?: *= *|:[ \t]+))"
_JSON_FIELD = r"""(\\?["']([\w./@:-]{1,200})\\?["']: ?\\?["'])(?!\{)((?:[^"'\\]|\\[^"]|(?<!\\)'(?![,}]))+)"""
_ROW = r"[│|]? *(?P<prefix>(?P<name>[\w.-]+)(?: *[│|] *| {2,}|\t))"
_QUOTED = r"""(["'`])((?:\\.|(?!\1).)*)\1"""
_MESSAGE = (
    r"(?i)(?:error|fatal|warning|usage|traceback|exception|hint|note)\b[: ]|(?:[\w./-]+: ).*(?:: | not | no )|\(.*\)$"
    r"|</?[a-z_-]+>|-----|.*\b(?:no such|not found|not set|denied|cannot|could not|unable to|failed|no matches)\b"
)
_PASSPHRASE = r"(?!.*\b(?:no|not|the|an?|is|are|was|be|for|to|in|of|you|please|invalid|expired)\b)[a-z\d]+(?: \w+){2,9}"
_PUBLIC_VALUE = (
    r"(?i:true|false|yes|no|on|off|null|none|nil|ok|done|set|unset|missing|empty|debug|info|warn|warning|error|dev|test"
    r"|development|production|prod|staging|local|localhost|default|auto|json|utf-?8|opaque|string|securestring|bearer)"
    r"|-?\d{1,5}(?:ms|[smhd]|[kKMG]i?[bB]?| bytes)?|v?\d+(?:\.\d+)+(?::\d+)?|v\d|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?"
    r"|\W+|n/a|arn:.*|[a-z]{2}(?:-[a-z]+)+-?\d|localhost:\d+|[A-Za-z]:[\\/].*|(?:~|\.{1,2})/.*"
)
_PUBLIC_NAMES = parse_word_set(
    "path home pwd oldpwd shell term lang language logname shlvl editor visual pager display tmpdir tz colorterm "
    "host hostname port region zone env environment level mode version user username dir directory file prefix program "
    "timeout locale timezone namespace kind type uid time date timestamp status format flags opts options model branch "
    "email domain driver connection server registry protocol cluster context description stage stages ps expiration"
)
_PUBLIC_VARIABLE = (
    r"(?:LC|XDG|TERM|SSH|DBUS|CONDA|VSCODE|HOMEBREW|GIT|TMUX|npm_package)(?:_.*)?|\w*(?:PATH|FLAGS)|LS_COLORS|LESS\w*|_+\w?"
    r"|(?:\w+_)?(?:SESSION|THREAD)_ID|(?:APP|DB|DATABASE|PROJECT|SERVICE)_NAME|POSTGRES_DB|\w+_DATABASE|[nN]ame"
    r"|\w*PAGER|COMPOSE_PROJECT_NAME|MOTD_SHOWN|\w+_(?:PROFILE|LOG|ENTRYPOINT)|[vV]ersionId|Output|ARN|label|title"
)


def is_public_name(name: str) -> bool:
    """Return whether `name` evidently denotes a setting that is not secret, such as PATH or DB_PORT."""
    is_setting = compile_regex(_PUBLIC_VARIABLE).fullmatch(name) or not _PUBLIC_NAMES.isdisjoint(split_words(name)[-1:])
    return bool(is_setting) and not is_secret_name(name) and not name.upper().endswith(("TOKEN", "KEY"))


def is_secret_name(name: str) -> bool:
    return names.classify_name(name[-80:]) not in (None, *names.AMBIGUOUS)


def extract_credentials(text: str, formats: Format) -> Iterator[Credential]:
    """Yield the values in `text`, except evident non-secrets and error messages."""
    for line in text.replace("\0", "\n").split("\n"):  # NUL separates the entries of /proc/PID/environ
        line = line[:_MAX_LINE_LENGTH].rstrip()
        for prefix, name, value in _parse_line(line, formats):
            if _is_secret_value(name, value):
                yield Credential(prefix, value, is_password=not name or is_secret_name(name))


def _parse_line(line: str, formats: Format) -> Iterator[tuple[str, str, str]]:
    """Yield (prefix, name, value)."""
    if Format.PGPASS in formats and (entry := compile_regex(r"(:(?:\d+|\*):[^:]*:[^:]*:)(\S.*)").search(line)):
        yield entry[1], "password", entry[2]
        yield entry[1], "password", compile_regex(r"\\(.)").sub(r"\1", entry[2])
        return
    line = compile_regex(_MARGIN).sub("", line, 1)
    content = compile_regex(_LINE_START).sub("", line, 1)
    if Format.NETRC in formats:
        for prefix, value in compile_regex(r"\b((?:password|account)\s+\"?)([^\s\"]+)").findall(content):
            yield prefix, "password", value
    if Format.FIELDS in formats and (fields := compile_regex(_JSON_FIELD).findall(content)):
        yield from fields
        return
    if formats & (Format.ENVIRONMENT | Format.UNIT) and (start := compile_regex(_LIST_START).match(content)):
        is_property = start[0].endswith("=")
        if is_property or Format.ENVIRONMENT in formats:
            yield from _parse_assignment_list(content[start.end() :].removesuffix("]" if "[" in start[0] else ""))
        if is_property:
            return
    if not formats & ~Format.UNIT:
        return
    is_padded_base64 = compile_regex(r"[\w+/-]+==?").fullmatch(content)
    for line_format, pattern in ((Format.ENVIRONMENT, _ASSIGNMENT), (Format.FIELDS, _FIELD), (Format.TABLE, _ROW)):
        if line_format in formats and not is_padded_base64 and (match := compile_regex(pattern).match(content)):
            if (
                line_format is Format.ENVIRONMENT
                or "=" in match["prefix"]
                or not compile_regex(_MESSAGE).match(content)
            ):
                quote, value = _parse_value(content[match.end() :], is_item=content.startswith('"'))
                if line_format is not Format.TABLE or match["name"].upper() != "KEY":
                    yield match["prefix"] + quote, match["name"], value
            return
    if formats & (Format.RAW | Format.TOKENS) and not compile_regex(_MESSAGE).match(content):
        value = _parse_value(line.strip(), is_item=False)[1]
        is_word = " " not in value and not value.endswith(":")
        if (
            (is_word or compile_regex(_PASSPHRASE).fullmatch(value))
            if Format.RAW in formats
            else is_word and _is_token(value)
        ):
            yield "", "", value
        else:
            yield from (
                ("", "", word) for word in compile_regex(r"[\w+/=.-]{16,}").findall(content) if _is_random(word)
            )
    elif compile_regex(r"[\w+/=]{32,}").fullmatch(content) and _is_random(content):  # a line of a multi-line value
        yield "", "", content


def _parse_assignment_list(text: str) -> Iterator[tuple[str, str, str]]:
    for item in compile_regex(_LIST_ITEM).finditer(text):
        name = item[2] or item[4]
        quote, value = ("", item[3]) if item[2] else _parse_value(item[5], is_item=False)
        yield f"{name}={quote}", name, value


def _parse_value(text: str, *, is_item: bool) -> tuple[str, str]:
    """Return the opening quote and the value, without a trailing comment or further columns."""
    if quoted := compile_regex(_QUOTED).match(text):
        return quoted[1], quoted[2]
    value = compile_regex(r" #| +[│|]| {2,}").split(text, 1)[0].strip()
    return "", value.rstrip('",') if is_item else value


def _is_token(value: str) -> bool:
    """Return whether `value` is unlike a word or a file name."""
    return not compile_regex(r"[A-Z]?[a-z_-]+/?|[A-Z_]+|[\w./-]*\.[a-z]{1,5}").fullmatch(value)


def _is_random(value: str) -> bool:
    return len(value) >= 16 and " " not in value and looks_generated(value)


def _is_secret_value(name: str, value: str) -> bool:
    if len(value) < 3 or MARK_OPENING in value or compile_regex(_PUBLIC_VALUE).fullmatch(value):
        return bool(compile_regex(r"\d{4,5}").fullmatch(value)) and ("pin" in split_words(name) or is_secret_name(name))
    if url := compile_regex(r"[\w+:]+://([^/\s]*)(.*)").match(value):
        # The rules redact a password in a URL. Otherwise only a random component makes it a credential.
        return ":" not in url[1].rpartition("@")[0] and any(map(_is_random, compile_regex(r"[\w-]+").findall(value)))
    if compile_regex(r"/[a-z]{2,}(?:/|\Z)|/[A-Z][a-z]{3,}/").match(value):
        return False
    if is_public_name(name):
        return _is_random(value) and bool(compile_regex(r"[A-Za-z0-9+/=_]+").fullmatch(value))
    return not is_placeholder(value) or (_is_random(value) and not compile_regex(r"\$[{(]|\{\{|\*\*\*").search(value))
