"""Tables of the files and commands that hold credentials, with the format of each."""

from functools import lru_cache

from ai_history.redaction.credential_formats import Format
from ai_history.redaction.rule import compile_regex

ANY_FORMAT = Format.ENVIRONMENT | Format.FIELDS | Format.TABLE | Format.RAW
_STRUCTURED = Format.ENVIRONMENT | Format.FIELDS

_NOT_CREDENTIALS = r".*[._-](?:example|sample|template|dist|pub)\b[^/]*|.*\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|md|html)"
_FILES = (
    (
        r"\.env(?:rc)?(?:[._*-][^/]*)?|(?!process\.|import\.meta\.)[^/]+\.env|\.dev\.vars|\.flaskenv|proc/[^/]+/environ",
        Format.ENVIRONMENT,
    ),
    (r"\.pgpass|pgpass\.conf", Format.PGPASS),
    (r"[._]netrc|\.authinfo", Format.NETRC),
    (
        r"[^/]+\.(?:key|pem|p8|p12|pfx|ppk|jks|token|secret)|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|\.?(?:vault[-_])?token"
        r"|\.?(?:vault[-_]pass(?:word)?|password|api[-_]?key|token|secret)\.txt|\.vault[-_]pass\w*|\.git-credentials"
        r"|\.?secrets/[^/.]+(?:\.txt)?|\.htpasswd",
        _STRUCTURED | Format.RAW,
    ),
    (
        r"\.?(?:credentials|secrets?)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|properties)|\.?credentials|\.secrets"
        r"|\.(?:npmrc|yarnrc(?:\.yml)?|pypirc|s3cfg|boto|my\.cnf|pg_service\.conf|terraformrc|dockercfg|databrickscfg)"
        r"|\.docker/config\.json|\.kube/config|kubeconfig(?:\.ya?ml)?|gh/hosts\.yml|rclone\.conf|auth\.(?:json|toml)"
        r"|[^/]*(?:service[-_]?account|client_secret|_credentials|adminsdk)[^/]*\.json|credentials\.tfrc\.json"
        r"|[^/]+\.tfvars|\.azure/[^/]*[tT]oken[^/]*|\.aws/(?:sso|cli)/cache/[^/]+|\.gradle/gradle\.properties"
        r"|\.bundle/config",
        _STRUCTURED,
    ),
)
_ANY_FILE = rf"/(?:{'|'.join(pattern for pattern, _ in _FILES)})\Z"

# Programs -> a pattern for their arguments without the options, joined by spaces.
_GLOBAL_OPTION_VALUES = r"(?:\S+ ){0,4}?"
_READING_COMMANDS = {
    "gh glab": "auth token",
    "fly flyctl": "auth token",
    "heroku": "auth:token|config",
    "npm": r"config get \S*(?:[tT]oken|_auth|password)",
    "kubectl oc k": rf"{_GLOBAL_OPTION_VALUES}(?:get secrets?\b|create token|view-secret|config view|whoami)",
    "vault bao": "kv get|read|print token|token create|login|unwrap",
    "aws": (
        rf"{_GLOBAL_OPTION_VALUES}(?:secretsmanager (?:batch-)?get-|ssm get-parameter|kms decrypt"
        r"|sts (?:assume-role|get-\w+-token)|configure (?:get|export-credentials)|iam create-access-key"
        r"|get-(?:login-password|(?:authorization-)?token)|rds generate-db-auth-token)"
    ),
    "gcloud": rf"{_GLOBAL_OPTION_VALUES}(?:secrets versions access|print-(?:access|identity)-token)",
    "az": (
        "keyvault secret (?:show|set)|account get-access-token|ad sp create-for-rbac"
        "|.*(?:keys list|credential (?:show|reset)|appsettings list|show-connection-string)"
    ),
    "op": "read|inject|signin|(?:item|document) get",
    "bw bws rbw": "(?:secret )?get|unlock|list items|secret list",
    "pass gopass": r"(?!(?:ls|list|init|find|git|rm|mv|cp|insert|edit)\b)\S",
    "lpass keepassxc-cli": "show",
    "security": r"find-\w+-password",
    "secret-tool keyring": "lookup|search|get",
    "git": r"credential(?:-\w+)? (?:fill|get)",
    "doppler infisical chamber": "secrets|export|read|env",
    "railway netlify": "variables|env:(?:get|list)",
    "dotenv dotenvx": "get|list",
    "ansible-vault": "view",
    "sops": r"(?!updatekeys|encrypt)\S",
    "berglas": "access",
    "pulumi": "config get",
    "get-secret get-azkeyvaultsecret": "",
    "rails": "credentials:show",
}
_WRITING_COMMANDS = {
    "kubectl oc k": rf"{_GLOBAL_OPTION_VALUES}create secret",
    "vault bao": "kv (?:put|patch)",
    "heroku": "config:set",
    "gh doppler fly flyctl infisical supabase": "secrets? set",
    "az": "keyvault secret set",
    "aws": rf"{_GLOBAL_OPTION_VALUES}(?:secretsmanager (?:create|put|update)-secret|ssm put-parameter)",
}
_READING_PATTERNS, _WRITING_PATTERNS = (
    {program: pattern for programs, pattern in commands.items() for program in programs.split()}
    for commands in (_READING_COMMANDS, _WRITING_COMMANDS)
)
SECRET_STORE_CLIENTS = frozenset({*_READING_PATTERNS, *_WRITING_PATTERNS})


@lru_cache(maxsize=4096)
def get_file_format(path: str) -> Format:
    components = path[-300:].replace("\\", "/").rsplit("/", 4)
    path = "/" + "/".join(components)
    if not compile_regex(_ANY_FILE).search(path) or compile_regex(_NOT_CREDENTIALS).fullmatch(components[-1]):
        return Format.NONE
    return next(formats for pattern, formats in _FILES if compile_regex(rf"/(?:{pattern})\Z").search(path))


def get_command_format(program: str, operands: list[str], options: list[str]) -> Format:
    """Return the format of the secrets that a secret store's client prints."""
    if not _matches_command(_READING_PATTERNS, program, operands):
        return Format.NONE
    if program in ("kubectl", "oc", "k"):
        # Without one of these options, `get secret` and `whoami` print only names.
        has_output_option = any(option.startswith(("-o", "--output", "--template", "-t")) for option in options)
        prints_values = has_output_option or {"get", "whoami"}.isdisjoint(operands)
        return ANY_FORMAT & ~Format.TABLE if prints_values else Format.NONE
    return ANY_FORMAT


def is_secret_writing_command(program: str, operands: list[str]) -> bool:
    return _matches_command(_WRITING_PATTERNS, program, operands)


def _matches_command(patterns: dict[str, str], program: str, operands: list[str]) -> bool:
    return program in patterns and bool(compile_regex(patterns[program]).match(" ".join(operands)[:400]))
