"""Passwords in sentences: "the password is X", "use X as the password", "admin / X", "log in as ann with X"."""

import re
from collections.abc import Iterator

from ai_history.redaction import names
from ai_history.redaction.named_values import is_secret
from ai_history.redaction.rule import Rule, Span, compile_regex, get_preceding_text
from ai_history.redaction.values import has_identifier_word, looks_like_password, parse_word_set

# A word without its quotes, emphasis or trailing punctuation. Example: **hunter2**,
_VALUE = r"""(?x:
    (?P<quote> \\?["'`] | \*\* | [“‘] )?
    (?P<value> [^\s"'`\\”’]{4,64}? )
    (?(quote) (?: \\?["'`] | \*\* | [”’] ) | (?= [.,;:?)*]{0,4} (?:[\s"'`\\]|\Z) ) )
)"""
_NOUN = r"(?:pass(?:word|wd|phrase|code)?|pwd?)"
_ADVERB = r"(?:[ ](?:now|still|just|actually|currently|simply|always|probably|set[ ]to))"
# Example: "password for the staging database is now X"
_NOUN_THEN_VALUE = rf"""(?x:
    {_NOUN} (?:\\?["'`]|\*\*)?
    (?:
        (?P<qualifier> [ ](?:for|of|on|in|at|to|from|that|i|we|you|here|there|\(\w+\))
            (?: [ ](?!and[ ]|but[ ])[\w@.`/-]{{1,40}}(?<!\.) ){{0,6}}?
        )?
        (?: (?P<target> (?:[ ](?:has[ ]been|was|is|got))? (?:[ ](?:changed|reset|set|updated|back))? [ ]to ) :?
            | (?P<copula> ['’]s | [ ](?:is|was|(?:should|will|would|must){_ADVERB}?[ ]be) ) {_ADVERB}{{0,2}} :?
            | (?(qualifier)[ ]?[:=]|(?!)) | [ ](?:-{{1,2}}>?|[–—→])
            | ,[ ](?:it['’]s|it[ ]is|which[ ]is|type|enter|use|try)
        )
        | (?P<adjacent>)
    )
    [ ]{{1,3}} \(? {_VALUE}
)"""
# Example: "password is the same as before: X"
_CLAUSE_THEN_VALUE = rf"password(?: [\w@.-]{{1,40}}){{2,8}}: {_VALUE}"
# The text before the noun. Example: "X as the admin "
_VALUE_THEN_NOUN = rf"""(?x:
    (?<![^\s(]) {_VALUE}
    (?: [ ](?:as|is|was|for|(?:when|if)(?:[ ]\w{{1,9}}){{1,3}}[ ]for)[ ] (?:(?:the|my|your|our|its|a)[ ])?
        | [ ]\(
    )
    (?:[\w-]{{1,20}}[ ]){{0,2}} \Z
)"""
_PASS_DETERMINER = r"(?i)(?:\b(?:my|your|our|the|his|her|db|root|admin|wifi|ssh|sudo|with|and)|[,/]) ?\Z"
_CHANGE_VERB = r"(?i)\b(?:set|reset|chang|updat|rotat|switch|default)"

_USER = r"""[`*"']{0,2}(?:[\w.+-]{1,40}@[\w.-]{1,40}|[\w-]{2,40})[`*"']{0,2}"""
# Example: "log in to staging as ann with X", "credentials are ann/X"
_LOGIN_THEN_PAIR = rf"""(?x:
    (?:log|sign|cred|auth|account|user|ssh)[\w/]{{0,16}}+ \*{{0,2}}:?\*{{0,2}} (?:[ ][\w.-]{{1,30}}:?){{0,5}}? [ ]\(?
    (?: (?:with|as|using|are)[ ] (?:(?:the[ ])?user(?:name)?[ ])? {_USER} ,?[ ](?:and|with|using)[ ]
        | {_USER} (?:[ ]?/[ ]?|:)
    )
    {_VALUE}
)"""
_DEFAULT_USERS = r"admin\w{0,8}|root|postgres|guest|demo|test\w{0,6}|user\d{0,3}|sa|ubuntu|pi|elastic|neo4j|superuser"
_KNOWN_USER = rf"""(?i)(?:(?<![\w./-])(?:{_DEFAULT_USERS})|\w@[\w-]+(?:\.[a-z]+)+)[`*]{{0,2}}\Z"""
_LOGIN_SUFFIX = r"[^\n.]{0,30}\b(?:log ?in|sign in|credentials)"
# Example: "admin / X", `admin", "X"`
_USER_THEN_VALUE = rf"""[a-z]*(?P<separator>(?: / |[/:])(?!["'])| and | with |["'], ?(?=["'][^-])){_VALUE}"""
_CODE_LINE = r"(?:=|\w\(|\breturn\b)[^\n]*\Z"

# Predicates that can end a sentence about a password, apart from those that `_PREDICATE_SUFFIX` matches.
_PREDICATES = parse_word_set(
    "wrong right blank short weak strong valid secure insecure unique random public private known unknown given "
    "shown present absent there below above simple plain plaintext cleartext stale fine good same safe unsafe sent "
    "read written longer shorter weaker stronger better enough again case ready clear complex common secret "
    "different forgotten elsewhere gone lost bogus broken available unavailable necessary mandatory temporary "
    "unchanged chosen taken found kept left redundant irrelevant ascii unicode"
)
_PREDICATE_SUFFIX = r"(?:ed|ing|ly|ble|ive|ous|ful|less|ic|al|ent|ant|ory|ary)\Z"


def _find_value_after_noun(match: re.Match[str]) -> Iterator[Span]:
    prefix = get_preceding_text(match.string, match.start(), 60)
    if compile_regex(r"(?i)pass\b").match(match[0]):
        is_verb = match["adjacent"] == "" and not compile_regex(r"(?i)\b(?:user|login)").search(prefix)
        if is_verb or not compile_regex(_PASS_DETERMINER).search(prefix):
            return
    elif compile_regex(r"(?i)pw\b").match(match[0]) and compile_regex(r"(?<!\\)[A-Za-z]").match(
        prefix, len(prefix) - 1
    ):
        return
    if match["target"] and not compile_regex(_CHANGE_VERB).search(prefix + match["target"]):
        return
    is_quoted_apposition = match["quote"] and prefix.endswith(("with ", "and ", "the ")) and match["adjacent"] == ""
    is_stated = match["copula"] or match["target"] or is_quoted_apposition
    if looks_like_password(match["value"]) or (is_stated and _is_stated_word(match)):
        yield *match.span("value"), names.PASSWORD


def _is_stated_word(match: re.Match[str]) -> bool:
    """Return whether a plain word after "the password is" is the password rather than a predicate."""
    value = match["value"]
    if has_identifier_word(value) or value.lower() in _PREDICATES or not is_secret("", names.PASSWORD, value):
        return False
    if match["quote"]:
        return bool(compile_regex(r"[\w!-]+").fullmatch(value))
    ends_sentence = compile_regex(
        r"""[.,]?(?:\r?\n\r?\n|\s*(?:\Z|\0)|\\n)|[.,]\s| (?:but|and|so|for|now|btw)\b"""
    ).match(match.string, match.end())
    is_word = compile_regex(r"[A-Za-z][a-z]{5,}|[a-z]+(?:-[a-z]+){2,}|\d{4,}").fullmatch(value)
    return bool(ends_sentence and is_word) and not compile_regex(_PREDICATE_SUFFIX).search(value)


def _find_value_before_noun(match: re.Match[str]) -> Iterator[Span]:
    start = match.start() + 1
    if not compile_regex(r" (?:(?:as|is|was|for) |\()").search(get_preceding_text(match.string, start, 56)):
        return
    phrase = compile_regex(_VALUE_THEN_NOUN).search(match.string, max(0, start - 120), start)
    if phrase and looks_like_password(phrase["value"]):
        yield *phrase.span("value"), names.PASSWORD


def _find_value_after_clause(match: re.Match[str]) -> Iterator[Span]:
    if looks_like_password(match["value"]):
        yield *match.span("value"), names.PASSWORD


def _find_pair_after_login(match: re.Match[str]) -> Iterator[Span]:
    value = match["value"]
    is_default_account = compile_regex(rf"\b(?:{_DEFAULT_USERS}) ?/ ?\w+\Z").search(match[0])
    is_word = is_default_account and value.isalnum() and is_secret("", names.PASSWORD, value)
    if "/" not in value and (looks_like_password(value) or (is_word and not has_identifier_word(value))):
        yield *match.span("value"), names.PASSWORD


def _find_pair_with_known_user(match: re.Match[str]) -> Iterator[Span]:
    text, value, separator = match.string, match["value"], match["separator"]
    prefix = get_preceding_text(text, match.start("separator"), 80)
    if separator == " / ":
        has_user = compile_regex(_KNOWN_USER).search(prefix) or compile_regex(_LOGIN_SUFFIX).match(text, match.end())
        is_pair = has_user and not compile_regex(_CODE_LINE).search(prefix) and looks_like_password(value)
    else:
        # After "/" or ":", a lowercase value is more likely a path, a branch or an image tag.
        is_pair = (
            (len(separator) > 1 or compile_regex(r"[^/]*[A-Z!@#][^/]*").fullmatch(value))
            and compile_regex(_KNOWN_USER).search(prefix)
            and looks_like_password(value, allow_camel_case=False)
            and not has_identifier_word(value)
        )
    if is_pair:
        yield *match.span("value"), names.PASSWORD


# "password is" in German, Dutch and French.
_TRANSLATED_TRIGGERS = ("passwort ist", "passwort lautet", "kennwort ist", "wachtwoord is", "mot de passe est")
_NOUN_TRIGGERS = ("passw", "passphrase", "passcode", "pwd ", "pw ", "pw'", "pass ")
_LOGIN_TRIGGERS = (
    *("log in", "login ", "login:", "logged in", "logging in", "log on", "sign in", "signed in", "sign-in"),
    *("creds", "credentials ", "credentials:", "credentials*", "authenticate ", "account:", "account is", "ssh in"),
    *("user/pass", "username/pass"),
)
_PAIR_TRIGGERS = (
    " / ",
    *(user + separator for user in ("admin", "root") for separator in ("/", ":", " and ", " with ", '",', "',")),
)

RULES = (
    Rule(_NOUN_TRIGGERS, _NOUN_THEN_VALUE, _find_value_after_noun, ignore_case=True, cost=12),
    Rule([" password", "(password)", " passphrase", " pw"], rf"[ (]{_NOUN}(?![\w(=])", _find_value_before_noun),
    Rule(_LOGIN_TRIGGERS, _LOGIN_THEN_PAIR, _find_pair_after_login, ignore_case=True),
    Rule(["password is ", "password was "], _CLAUSE_THEN_VALUE, _find_value_after_clause, ignore_case=True),
    Rule(
        _TRANSLATED_TRIGGERS,
        f"(?:{'|'.join(_TRANSLATED_TRIGGERS)}):? {_VALUE}",
        _find_value_after_clause,
        ignore_case=True,
    ),
    Rule(_PAIR_TRIGGERS, _USER_THEN_VALUE, _find_pair_with_known_user, cost=12),
)
