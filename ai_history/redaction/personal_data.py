"""Finds home directories, user names and e-mail addresses by their syntax, and known home directories by their path."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ai_history.redaction.privacy import EMAIL, HOME_DIRECTORY, USER_NAME, PrivacyOptions
from ai_history.redaction.rule import Span
from ai_history.redaction.values import parse_word_set

_SEPARATOR = r"(?:\\{0,4}/|\\{1,8}|%2[Ff]|%5[Cc])"
_NAME = r"[^\W\d][\w-]{0,63}(?:\.[\w-]{1,40}){0,3}(?:@[\w.-]{1,60}|~\d)?"
_SPACED_NAME = rf"{_NAME}(?:(?: |%20|\\ )(?![a-z])[\w'-]{{1,30}}){{1,3}}(?=[\\/\"]|%5[Cc]|\Z)"
_AFTER_PARENT = rf"{_SEPARATOR}({_SPACED_NAME}|{_NAME})"
_DRIVE = rf"(?:(?:{_SEPARATOR}(?:mnt|cygdrive|host_mnt))?{_SEPARATOR}[a-zA-Z]|{_SEPARATOR}?[a-zA-Z](?::|%3[Aa]))"
_WSL_SHARE = rf"{_SEPARATOR}{{1,2}}wsl(?:\$|\.localhost){_SEPARATOR}[\w.-]{{1,40}}"
_NETWORK_MOUNT = r"/(?:nfs|net|afs|gpfs|lustre|cluster)(?:/[\w.-]{1,30})?"
_MOUNT = rf"(?:/(?:var|usr|export|mnt|data|local|global|scratch|storage|volume\d|System/Volumes/Data)|{_NETWORK_MOUNT})"
# A path begins after a delimiter, an escaped line break, a compiler option, a URL scheme or a diff's `a/`.
_PATH_START = (
    r"(?:(?<![\w.~/\\%})-])|(?<=\\[nrt])|(?<= -[ILC])|(?<=file://)|(?<=file:\\/\\/)|(?<=:///)|(?<=%2[02F])|(?<=%3[AD])"
    r"|(?<=[-+]{3} [ab])|(?<=@fs)|(?<=^-)|(?<=:-))"
)
_ROOT = rf"(?m){_PATH_START}(?:{_DRIVE}|{_WSL_SHARE}|(?P<mount>{_MOUNT}))?{_SEPARATOR}\Z"
_MAX_ROOT_LENGTH = 64
_PARENT_PATTERNS = {"home": r"home(?:s|\d{1,2})?", "Users": "Users", "users": "users"}  # by their literal prefix
_NAME_END = r"(?![\w-]|\.\w)"
_DASHED_ROOT = r"(?:(?<![\w-])|(?<=\\[nt]))(?:[a-zA-Z]--|-mnt-[a-z]-|--?)\Z|(?<=projects[/\\])(?:[a-z]-)?\Z"
_NOT_A_USER = r"(?i)shared|public|default|all users|linuxbrew|.*\.(?:html?|php|[jt]sx?|vue|css|json|md|py|png|svg|txt)"
_GENERIC_USERS = parse_word_set("user root admin ubuntu node git app dev runner vscode home")

_BEFORE_USER_NAME = (
    r"(?:[-dlcbps][-rwxsStT]{9}[@+.]? +\d+ +(?:[\w.-]+ +)?|\b(?:USER|LOGNAME|USERNAME)=|\b\d+\(|pytest-of-)\Z"
)
_HOST = r"@(?!latest|next|v?\d+\.\d+(?!\.\d+\.\d))[\w-]"

_DOMAIN = r"((?:[^\W_][\w-]{0,62}\.){1,8}([a-z]{2,24}|[A-Z]{2,24}|Com))(?![a-zA-Z0-9(]|[._][a-zA-Z0-9])"
_LOCAL_PART = r"(?:(?<=\\[nrt])|(?<=\\u003[cC])|(?<![\w\\]))\w[\w.+%'-]{0,63}\Z"
_NOT_A_MAIL_DOMAIN = r"v?\d+(?:\.\d|x\.|\.x)|(?:self|np|torch|this)\."
_NOT_A_TOP_LEVEL_DOMAIN = parse_word_set(
    "png jpg jpeg gif svg webp avif ico pdf js mjs cjs jsx ts tsx css scss json yaml yml toml md txt html py rb go "
    "patch diff tgz gz zip tar lock log sh conf service socket timer target slice mount weight weights shape"
)
_LOGIN_CONTEXT = r"(?:://[^\s/?\"',]*|\b(?:ssh|sftp|mosh|ssh-copy-id)(?: +-\w+(?: +[\w.~/=-]+)?)* +)\Z"

_compile = cache(re.compile)  # with Unicode classes, for names in any script


class _KnownHome(NamedTuple):
    user: str
    literal: str  # occurs in every form of the path
    pattern: str  # of the path without its root
    dashed_pattern: str


class PersonalData:
    def __init__(self, options: PrivacyOptions, working_directories: Iterable[str] = ()) -> None:
        """The users who own `working_directories` are also recognized where syntax alone is ambiguous."""
        self._options = options
        self._users: list[str] = []
        directories = list(working_directories) if options.home_directories else []
        finders = (self._find_home_directories, self._find_known_homes)
        self._users = sorted({user for path in directories for find in finders for _, _, user in find(path)})
        self._personal_users = [user for user in self._users if user not in _GENERIC_USERS]
        self._is_root_user = any(f"{path}/".startswith("/root/") for path in directories)

    @cached_property
    def _known_homes(self) -> list[_KnownHome]:
        return _parse_known_homes(self._options.known_homes)

    def find_spans(self, text: str) -> list[Span]:
        spans: list[Span] = []
        if self._options.home_directories:
            if "home" in text or "sers" in text:
                spans += [(start, end, HOME_DIRECTORY) for start, end, _ in self._find_home_directories(text)]
            if self._known_homes:
                spans += [(start, end, HOME_DIRECTORY) for start, end, _ in self._find_known_homes(text)]
            if self._is_root_user and "/root" in text:
                matches = _compile(rf"/root(?<![\w.~<}})-]/root){_NAME_END}").finditer(text)
                spans += [(*match.span(), HOME_DIRECTORY) for match in matches]
            for user in self._personal_users:
                if user in text:
                    spans += _find_user_names(text, user)
        if self._options.emails:
            if "@" in text:
                spans += _find_emails(text, "@")
            if "%" in text and "%40" in text:  # one character is found much faster
                spans += _find_emails(text, "%40")
        return spans

    def _find_home_directories(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield (start, end, user name)."""
        for parent, parent_pattern in _PARENT_PATTERNS.items():
            if parent not in text:
                continue
            for match in _compile(rf"{parent_pattern}(?:{_AFTER_PARENT}|-([^\W_]+))").finditer(text):
                start = match.start()
                if user := match[1]:
                    root = _search_root(_ROOT, text, start)
                    if parent == "users" and not (root and (root["mount"] or ":" in root[0])):  # a route
                        continue
                    if root and not _compile(_NOT_A_USER).fullmatch(user):
                        yield root.start(), match.end(), user
                    elif user in self._users:  # mounted below another directory
                        yield start, match.end(), user
                elif parent != "users":
                    root = _search_before(_DASHED_ROOT, text, start, 8)
                    if root and (end := self._find_dashed_name_end(text, match, root)):
                        yield root.start(), end, match[2]

    def _find_known_homes(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield (start, end, user name)."""
        for user, literal, pattern, dashed_pattern in self._known_homes:
            if literal in text:
                for body_pattern, root_pattern in ((pattern, _ROOT), (dashed_pattern, _DASHED_ROOT)):
                    for match in _compile(body_pattern).finditer(text):
                        root = _search_root(root_pattern, text, match.start())
                        if root and root[0]:
                            yield root.start(), match.end(), user

    def _find_dashed_name_end(self, text: str, match: re.Match[str], root: re.Match[str]) -> int | None:
        """Return the end of the user name in `-home-NAME-project`, or None for an option such as `--home-dir`."""
        for user in self._users:
            dashed = _replace_with_dashes(user)
            end = match.start(2) + len(dashed)
            if text.startswith(dashed, match.start(2)) and not text[end : end + 1].isalnum():
                return end
        is_in_path = text.endswith(("/", "\\"), 0, root.start())
        is_option = root[0] == "--" or (root[0] == "-" and not text.startswith("-", match.end()))
        return None if not root[0] or (is_option and not is_in_path) else match.end()


@cache
def _parse_known_homes(paths: tuple[str, ...]) -> list[_KnownHome]:
    """Omit the `paths` that syntax identifies, and those such as `/app`, which have no user name."""
    homes = []
    for path in paths:
        names = [name for name in path.replace("\\", "/").split("/") if name and not name.endswith(":")]
        if len(names) > 2 or (len(names) == 2 and names[0] not in ("home", "Users")):
            escaped_names = (re.escape(name).replace("\\ ", r"(?: |%20|\\ )") for name in names)
            pattern = _SEPARATOR.join(escaped_names) + _NAME_END
            dashed_name = _replace_with_dashes("-".join(names))
            literal = max(reversed(dashed_name.split("-")), key=len)
            homes.append(_KnownHome(names[-1], literal, pattern, rf"{dashed_name}(?![^\W_])"))
    return homes


def _replace_with_dashes(name: str) -> str:
    """Return `name` as it occurs in the directory names that agents derive from a path."""
    return re.sub("[^a-zA-Z0-9]", "-", name)


def _search_before(pattern: str, text: str, offset: int, max_length: int) -> re.Match[str] | None:
    return _compile(pattern).search(text, max(0, offset - max_length), offset)


def _search_root(pattern: str, text: str, offset: int) -> re.Match[str] | None:
    """A root has no whitespace. Trying `pattern` only after the last is several times faster."""
    start = max(0, offset - _MAX_ROOT_LENGTH)
    start = max(start, text.rfind(" ", start, offset), text.rfind("\n", start, offset))
    return _compile(pattern).search(text, start, offset)


def _find_user_names(text: str, user: str) -> Iterator[Span]:
    """Yield the occurrences of `user` in `user@host`, in the owner columns of `ls -l`, and in the output of `id`."""
    name = re.escape(user)
    for match in _compile(rf"{name}(?<![^\W_nt]{name})(?<![/.]{name})(?![\w./-])").finditer(text):
        start, end = match.span()
        is_word_start = not text[start - 1 : start].isalnum() or text.endswith("\\", 0, start - 1)
        if is_word_start and (_compile(_HOST).match(text, end) or _search_before(_BEFORE_USER_NAME, text, start, 64)):
            yield start, end, USER_NAME


def _find_emails(text: str, at_sign: str) -> Iterator[Span]:
    for match in _compile(rf"{at_sign}(?<=[\w+-]{at_sign}){_DOMAIN}").finditer(text):
        if match[2] in _NOT_A_TOP_LEVEL_DOMAIN or _compile(_NOT_A_MAIL_DOMAIN).match(match[1]):
            continue
        local_part = _search_before(_LOCAL_PART, text, match.start(), 64)
        if not local_part or local_part[0] in ("git", "hg", "this", "return"):
            continue
        is_remote_path = _compile(r":(?:[~/]|[\w.-]+/)").match(text, match.end())
        if not is_remote_path and not _search_before(_LOGIN_CONTEXT, text, local_part.start(), 120):
            yield local_part.start(), match.end(), EMAIL
