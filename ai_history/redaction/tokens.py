"""Provider tokens, identified by their format in any context."""

import re
from collections.abc import Iterator
from functools import partial

from ai_history.redaction.margins import LINE_BREAK
from ai_history.redaction.rule import ALPHANUMERIC, Rule, Span, compile_regex, get_preceding_text
from ai_history.redaction.values import is_hash_or_uuid, looks_generated

_ALNUM = "[A-Za-z0-9]"
_URL_SAFE = r"[\w-]"
_BASE64 = r"[\w+/=-]"
_HEX = "[0-9a-f]"
_DOT_SEPARATED = r"[\w-]{%d,}(?:\.[\w-]{6,})*"

# kind, prefixes, body pattern. Lengths are minimums, so longer formats and truncated tokens match.
_PREFIXED_TOKENS = (
    # AI
    ("anthropic-key", "sk-ant-", _URL_SAFE + "{16,}"),
    ("openrouter-key", "sk-or-", _URL_SAFE + "{20,}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", _URL_SAFE + "{16,}"),
    ("api-key", "sk- csk-", _URL_SAFE + "{20,}"),
    ("api-key", "sk_", _ALNUM + "{32,}"),
    ("google-key", "AIza", _URL_SAFE + "{30,}"),
    ("groq-key", "gsk_", _ALNUM + "{30,}"),
    ("xai-key", "xai-", _ALNUM + "{30,}"),
    ("perplexity-key", "pplx-", _ALNUM + "{30,}"),
    ("huggingface-token", "hf_", _ALNUM + "{30,}"),
    ("replicate-token", "r8_", _ALNUM + "{30,}"),
    ("nvidia-key", "nvapi-", _URL_SAFE + "{30,}"),
    ("langsmith-key", "lsv2_", r"\w{30,}"),
    ("pinecone-key", "pcsk_", r"\w{30,}"),
    ("tavily-key", "tvly-", _URL_SAFE + "{24,}"),
    ("fireworks-key", "fw_", _ALNUM + "{24,}"),
    # Cloud
    ("render-key", "rnd_", _ALNUM + "{28,}"),
    ("dropbox-token", "sl.", r"(?:u\.)?[\w-]{100,}"),
    ("posthog-key", "phx_", _ALNUM + "{40,}"),
    ("aws-session-token", "IQoJb3JpZ2lu FwoGZXIvYXdz", _BASE64 + "{40,}"),
    ("aws-bedrock-key", "ABSKQmVkcm9j bedrock-api-key-", _BASE64 + "{40,}"),
    ("google-token", "ya29. GOCSPX- 1//0", r"(?:c\.)?" + _DOT_SEPARATED % 24),
    ("alibaba-key", "LTAI", _ALNUM + "{16,20}\\b"),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", _HEX + "{40,}"),
    ("databricks-token", "dapi", _HEX + r"{32}(?:-\d)?"),
    ("heroku-key", "HRKU-", _URL_SAFE + "{30,}"),
    ("netlify-token", "nfp_", _ALNUM + "{30,}"),
    ("fly-token", "fm2_ fo1_", _BASE64 + "{40,}"),
    ("supabase-key", "sbp_ sb_secret_", _URL_SAFE + "{24,}"),
    ("planetscale-token", "pscale_", _DOT_SEPARATED % 30),
    ("vault-token", "hvs. hvb.", _URL_SAFE + "{24,}"),
    ("doppler-token", "dp.pt. dp.st. dp.sa. dp.ct.", r"(?:[\w-]{1,30}\.)?\w{30,}"),
    ("pulumi-token", "pul-", _HEX + "{40}"),
    ("tailscale-key", "tskey-", _URL_SAFE + "{24,}"),
    ("grafana-token", "glsa_ glc_", _BASE64 + "{30,}"),
    ("sentry-token", "sntrys_ sntryu_", _BASE64 + "{40,}"),
    ("newrelic-key", "NRAK-", _ALNUM + "{24,}"),
    ("1password-token", "ops_eyJ", _BASE64 + "{40,}"),
    ("age-key", "AGE-SECRET-KEY-1", _ALNUM + "{40,}"),
    # Git hosting and project tools
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"[A-Za-z0-9]\w{18,}[A-Za-z0-9]"),
    ("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas-", r"[\w-]{20,}(?:\.\w\w\.\w{6,})?"),
    ("atlassian-token", "ATATT3 ATCTT3 ATBB", _BASE64 + "{24,}"),
    ("circleci-token", "CCIPAT_", r"\w{40,}"),
    ("linear-key", "lin_api_", _ALNUM + "{30,}"),
    ("notion-token", "ntn_ secret_", _ALNUM + "{40,}"),
    ("figma-token", "figd_", _URL_SAFE + "{30,}"),
    ("postman-key", "PMAK-", _URL_SAFE + "{40,}"),
    ("sonar-token", "sqp_ squ_ sqa_", _HEX + "{40}"),
    ("hubspot-token", "pat-na1- pat-eu1-", "[0-9a-f-]{36}"),
    # Chat and mail
    ("mailgun-key", "key-", _HEX + r"{32}\b"),
    ("slack-token", "xoxb- xoxp- xoxa- xoxs- xoxr- xoxc- xoxe- xapp-", r"\d[\w-]{16,}"),
    ("sendgrid-key", "SG.", r"[\w-]{16,32}\.[\w-]{16,}"),
    ("brevo-key", "xkeysib-", _URL_SAFE + "{40,}"),
    # Payment
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9+/=]{16,}"),
    ("square-token", "sq0atp- sq0csp-", _URL_SAFE + "{22,}"),
    ("shopify-token", "shpat_ shpss_ shpca_ shppa_", _ALNUM + "{32,}"),
    # Packages
    ("npm-token", "npm_", _ALNUM + "{30,}"),
    ("pypi-token", "pypi-Ag", _URL_SAFE + "{40,}"),
    ("rubygems-key", "rubygems_", _HEX + "{40,}"),
    ("nuget-key", "oy2", "[a-z0-9]{43}\\b"),
    ("docker-token", "dckr_pat_ dckr_oat_", _URL_SAFE + "{24,}"),
    ("jfrog-token", "AKCp cmVmdGtu", _ALNUM + "{50,}"),
)

# kind, literal infix, pattern before it, pattern after it
_INFIXED_TOKENS = (
    ("telegram-token", ":AA", r"\d{8,12}", r"[\w-]{30,}"),
    ("discord-token", ".G", r"[MNO][A-Za-z0-9]{23,27}", r"[\w-]{5}\.[\w-]{27,}"),
    ("mailchimp-key", "-us", _HEX + "{32}", r"\d\d?\b"),
    ("terraform-token", ".atlasv1.", _ALNUM + "{14}", r"[\w-]{40,}"),
    ("azure-key", "JQQJ9", _ALNUM + "{52}", _ALNUM + "{20,}"),
    ("azure-secret", "Q~", r"[\w~.-]{3}[78]", r"[\w~.-]{31,34}(?![\w~])"),
)

# An escape sequence that ends in a letter or digit: JSON, URL or terminal colour.
_ESCAPE = r"(?:\\[nrt]|\\u\w{4}|%[0-9A-Fa-f]{2}|\[[0-9;]*[mK])\Z"
_AWS_SECRET = rf"(?:{LINE_BREAK}|(?<![\w+/\\])|(?<=\\[nt]))([A-Za-z0-9+/]{{40}})(?![\w+/=])"
_MAX_AWS_SECRET_DISTANCE = 200


def _is_word_start(text: str, start: int) -> bool:
    return (
        start == 0
        or text[start - 1] not in ALPHANUMERIC
        or bool(compile_regex(_ESCAPE).search(get_preceding_text(text, start, 12)))
    )


def _is_plausible_token(body: str) -> bool:
    """Reject placeholders and words. The test is lenient because the prefix is strong evidence."""
    if compile_regex(r"(?i)x{8}|0{12}|(?<![a-z0-9])your[_-]|example|placeholder").search(body, 0, 80):
        return False
    return looks_generated(body) or bool(
        compile_regex(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)|[A-Za-z]{30}").match(body, 0, 200)
    )


def _find_prefixed_token(kind: str, match: re.Match[str]) -> Iterator[Span]:
    if _is_word_start(match.string, match.start()) and _is_plausible_token(match["body"]):
        yield *match.span(), kind


def _find_infixed_token(kind: str, head_pattern: str, match: re.Match[str]) -> Iterator[Span]:
    head = compile_regex(head_pattern + r"\Z").search(match.string, max(0, match.start() - 60), match.start())
    if head and _is_plausible_token(head[0] + match[0]):
        yield head.start(), match.end(), kind


def _find_jwt(match: re.Match[str]) -> Iterator[Span]:
    if match["claims"] and _is_word_start(match.string, match.start()):
        yield *match.span(), "jwt"


def _find_aws_key_pair(match: re.Match[str]) -> Iterator[Span]:
    """Yield the access key id and any nearby secret key, which has no distinctive format."""
    text, (start, end) = match.string, match.span()
    if not _is_word_start(text, start) or compile_regex("EXAMPLE|XXXXXX").search(match[0]):
        return
    yield start, end, "aws-access-key"
    for candidate in compile_regex(_AWS_SECRET).finditer(
        text, max(0, start - _MAX_AWS_SECRET_DISTANCE), end + _MAX_AWS_SECRET_DISTANCE
    ):
        if (
            candidate.end() < end + _MAX_AWS_SECRET_DISTANCE
            and looks_generated(candidate[1])
            and not is_hash_or_uuid(candidate[1])
        ):
            yield *candidate.span(1), "aws-secret-key"


def _build_prefix_rule(kind: str, prefixes: list[str], body: str) -> Rule:
    start = f"(?:{'|'.join(prefixes).replace('.', '[.]')})"
    return Rule(prefixes, f"(?P<consumed>{start}(?P<body>{body}))", partial(_find_prefixed_token, kind))


RULES = (
    *(_build_prefix_rule(kind, prefixes.split(), body) for kind, prefixes, body in _PREFIXED_TOKENS),
    *(
        Rule([infix], f"(?P<consumed>{re.escape(infix)}{rest})", partial(_find_infixed_token, kind, lead))
        for kind, infix, lead, rest in _INFIXED_TOKENS
    ),
    Rule(["eyJ"], r"(?P<consumed>eyJ[\w-]{10,}+(?P<claims>\.(?:e30)?\.?[\w-]{10,}(?:\.[\w-]{10,})*)?)", _find_jwt),
    Rule(["AKIA", "ASIA"], r"A.IA[A-Z0-9]{16}(?![A-Za-z0-9])", _find_aws_key_pair, cost=100),
)
