"""Decides whether a credential that is a plain word, such as `letmein`, is also ordinary text in its session."""

from collections.abc import Iterable

from ai_history.redaction.rule import compile_regex
from ai_history.redaction.values import has_identifier_word, parse_word_set

_MIN_WORD_LENGTH = 6
_ENGLISH_SUFFIX = r"(?:tion|sion|ment|ing|ed|ity|ance|ence|able|ive|ly|ory|ure|ous|ate|al|ic)s?\Z"
# Values of ordinary settings, and frequent words of technical English without one of the suffixes above.
_FREQUENT_WORDS = parse_word_set(
    "access account across active actual address adapter admins agents alpine always amazon android another anthropic "
    "apache append archive assets author backend backup before behind better between billing binary branch bridge "
    "broker browser bucket buffer builder bundle button cached cancel canary center change channel chrome chromium "
    "claude client cluster column command comment commit common compact company compose config connect console "
    "consul container content context control cookie correct create custom customer debian delete deploy deployer "
    "design desktop detail develop developer device direct django docker domain driver during editor either engine "
    "english enough entire errors events except exists expect export express factor failover fallback fastapi filter "
    "finder firebase firefox folder follow format forward frontend gateway gemini generic global google grafana "
    "header health height helper hidden hybrid ignore images import include inherit inline insert inside install "
    "instead invalid issuer jenkins keyring laravel latest launch layout leader legacy length letter library light "
    "linear listen loader logger lookup mailer mailgun mailhog mailpit manage master medium member memcached message "
    "method metrics middle minimum mirror mobile modern module monitor native nested network neutral nothing "
    "notice number object offline online openai oracle orders origin others output outside package parent parser "
    "paypal person plugin policy portal postmark prefer prefix present pretty preview primary process product profile "
    "program project prompt protect proxy public publish python random reader reason record region reject release "
    "remote remove render replica report require resend resource result return review router runner runtime "
    "sandbox scheme screen script search second select sender sendgrid sendmail sentry server service shadow should "
    "silent simple single socket source sqlite standard status stderr stdout storage stream strict stripe strong "
    "supabase support switch symfony syslog system target tenant tester thread through timeout trigger twilio ubuntu "
    "unique unknown unless update upload upstream vendor verbose vercel verify viewer visible volume webhook website "
    "whatever window within without worker writer"
)
_ORDINARY_PREFIX = r"(?i)(?:\b(?:an?|the|this|each|every|its|their) |\w[_.]|\w\w-)\Z"
_ORDINARY_SUFFIX = r"s\b|[_./-]\w|\("
_CREDENTIAL_NOUN = r"(?i)\W{1,2}(?:pass|pw|secret|token|key|login|cred)"


def is_uncommon_word(value: str) -> bool:
    if len(value) < _MIN_WORD_LENGTH or not compile_regex("[A-Z]?[a-z]+|[A-Z]+").fullmatch(value):
        return False
    word = value.lower()
    is_frequent = not _FREQUENT_WORDS.isdisjoint((word, word.removesuffix("s"))) or has_identifier_word(word)
    return not is_frequent and not compile_regex(_ENGLISH_SUFFIX).search(word)


def has_ordinary_use(word: str, texts: Iterable[str]) -> bool:
    """Return whether `word` occurs after a determiner, in the plural, or as part of an identifier or a path."""
    for text in texts:
        end = 0
        while (start := text.find(word, end)) >= 0:
            end = start + len(word)
            has_prefix = compile_regex(_ORDINARY_PREFIX).search(text, max(0, start - 8), start)
            if (has_prefix or compile_regex(_ORDINARY_SUFFIX).match(text, end)) and not compile_regex(
                _CREDENTIAL_NOUN
            ).match(text, end):
                return True
    return False
