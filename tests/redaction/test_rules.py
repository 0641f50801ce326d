import base64
import json
import pickle
import random
import subprocess
import sys
import time

import pytest

from ai_history.common.diffs import format_unified_hunk
from ai_history.redaction import Redactor, scanner, triggers
from ai_history.redaction.payloads import remove_payloads
from tests import fake_secrets, password_contexts
from tests.fake_secrets import expand_shape, generate_private_key

CASES = [*fake_secrets.generate_development_cases(0), *fake_secrets.generate_uncommon_cases(0)]
# These have neither a known format nor a name; docs/redaction.md lists them.
KNOWN_FALSE_NEGATIVES = ("re_{a8}", "pat{a14}", "EAA{a180}", "db.host.test:5432")
TOKEN = expand_shape(fake_secrets.TOKENS["github-token"], random.Random(0))
TOKEN_MARKER = "[REDACTED:github-token]"

NON_SECRETS = [
    *password_contexts.NON_SECRETS,
    "token = get_token()",
    "password: str",
    "def login(user: str, password: SecretStr, token: Optional[str] = None):",
    "self.password = password",
    "connect(user=user, password=db_password)",
    "const apiKey = process.env.OPENAI_API_KEY;",
    "{ password: hashedPassword, token: session.accessToken }",
    'api_key = os.environ["API_KEY"]',
    'password = input("Password: ").strip()',
    'url = "?password=" + password + "&x=1"',
    'fields = ["username", "password", "email"]',
    'API_KEY_HEADER = "x-api-key"',
    '{"password": "Enter your password"}',
    "private_key: ed25519.Ed25519PrivateKey",
    "API_KEY=<your-key>",
    "API_KEY=your_api_key_here",
    "DB_PASSWORD=${DB_PASSWORD}",
    "DB_PASSWORD=$OTHER",
    "DB_PASSWORD=changeme",
    "DB_PASSWORD=\nDB_HOST=localhost",
    "SECRET=xxx",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "PASSWORD_FILE=/run/secrets/db",
    "PWD=/home/me/code",
    "ghp_" + "x" * 36,
    'headers = {"Authorization": f"Bearer {token}"}',
    "Authorization: Bearer $TOKEN",
    "postgres://user:password@localhost/db",
    "http://localhost:3000/@scope/name",
    "ssh://git@host.test:22/repo.git",
    "docker run -u 1000:1000 -p 8080:80 mysql",
    "mkdir -p build && mysql -u root -p shop",
    "The password is required and the token is invalid.",
    "Set requirepass in the configuration.",
    "max_tokens=4096, input_tokens: 123456",
    "task-management-dashboard-component-v2",
    "arn:aws:secretsmanager:us-east-1:1:secret:billing-db",
    'if line == "-----BEGIN RSA PRIVATE KEY-----":\n    return parse(line)',
    *(
        expand_shape(shape, random.Random(0))
        for shape in ("commit {h40}", "id: {uuid}", 'cache_key = "{h64}"', "key: {uuid}")
    ),
    "\n".join(generate_private_key(random.Random(0), "CERTIFICATE")),
]


@pytest.fixture(params=["plain search", "hyperscan"])
def redactor(request, monkeypatch):
    monkeypatch.setattr(triggers, "PLAIN_SEARCH_CHARACTERS", 0 if request.param == "hyperscan" else sys.maxsize)
    return Redactor()


def test_secrets_are_redacted_except_known_false_negatives(redactor):
    missed = [case.label for case in CASES if case.leaks_in(redactor.redact_text(case.text))]
    assert [label for label in missed if not any(known in label for known in KNOWN_FALSE_NEGATIVES)] == []


@pytest.mark.parametrize("context", [text for texts in password_contexts.CONTEXTS.values() for text in texts])
def test_human_chosen_password_is_redacted_and_its_context_is_unchanged(context):
    redactor, rng = Redactor(), random.Random(0)
    for shape in password_contexts.PASSWORD_SHAPES:
        redacted = redactor.redact_text(context.replace("§", expand_shape(shape, rng)))
        assert redacted == context.replace("§", "[REDACTED:password]")


def test_code_and_placeholders_are_unchanged(redactor):
    assert [redactor.redact_text(text) for text in NON_SECRETS] == NON_SECRETS
    assert not redactor.counts


def test_provider_kind_takes_precedence_over_name_kind(redactor):
    for kind, shape in fake_secrets.TOKENS.items():
        assert redactor.redact_text(f"API_KEY={expand_shape(shape, random.Random(1))}") == f"API_KEY=[REDACTED:{kind}]"
    assert redactor.counts == dict.fromkeys(fake_secrets.TOKENS, 1)


@pytest.mark.parametrize("context", fake_secrets.NAMED_CONTEXTS + fake_secrets.PASSWORD_CONTEXTS)
def test_only_the_value_is_redacted(context):
    redactor = Redactor()
    redacted = redactor.redact_text(context.replace("§", expand_shape("{a32}", random.Random(0))))
    [kind] = redactor.counts.elements()
    assert redacted == context.replace("§", f"[REDACTED:{kind}]")


def test_text_around_a_key_and_a_long_value_is_unchanged(redactor):
    rng = random.Random(0)
    text = "\n".join(["é\ud83d İ", *generate_private_key(rng), "between", expand_shape("SECRET={a5000} after", rng)])
    assert redactor.redact_text(text) == "é\ud83d İ\n[REDACTED:private-key]\nbetween\nSECRET=[REDACTED:secret] after"


def test_no_key_leaks_in_any_layout():
    redactor, rng = Redactor(), random.Random(0)
    for label, layout in [*fake_secrets.KEY_LAYOUTS.items(), *fake_secrets.UNCOMMON_KEY_LAYOUTS.items()] * 10:
        key = fake_secrets.build_key_case(label, generate_private_key(rng), layout)
        assert not key.leaks_in(redactor.redact_text(key.text)), label


@pytest.mark.parametrize("margin", fake_secrets.MARGINS)
def test_secret_is_redacted_despite_line_prefix(redactor, margin):
    for case in fake_secrets.generate_multiline_cases(0):
        lines = fake_secrets.add_margin(case.text, fake_secrets.MARGINS[margin])
        for text in ("\n".join(lines), "\r\n".join(lines), json.dumps("\n".join(lines))):
            assert not case.leaks_in(redactor.redact_text(text)), text
        redacted = redactor.redact_value(lines)
        assert not case.leaks_in("\n".join(redacted)), lines
        assert len(redacted) == len(lines)
        assert redactor.redact_value(redacted) == redacted


def test_start_of_secret_is_not_parsed_as_line_prefix():
    secret = expand_shape("7{h6}a-{d4}-{d4}-{h4}-{h12}", random.Random(0))
    assert Redactor().redact_text(f"My API key:\n\n{secret}") == "My API key:\n\n[REDACTED:token]"


@pytest.mark.parametrize("note", ["", "\n\\ No newline at end of file"])
def test_old_and_new_values_in_diff_are_redacted(redactor, note):
    for old, new in zip(
        fake_secrets.generate_multiline_cases(0), fake_secrets.generate_multiline_cases(1), strict=True
    ):
        old_text = new.text.replace(new.secret, old.secret)
        diff = format_unified_hunk(old_text.replace("login me", "login you"), new.text).replace("\n+", f"{note}\n+", 1)
        for redacted in (redactor.redact_text(diff), "\n".join(redactor.redact_value(diff.split("\n")))):
            assert not old.leaks_in(redacted), diff
            assert not new.leaks_in(redacted), diff


def test_base64_encoded_pem_file_is_redacted(redactor):
    encoded = base64.b64encode("\n".join(generate_private_key(random.Random(0))).encode()).decode()
    assert redactor.redact_text(f"tls: {encoded}\n") == "tls: [REDACTED:private-key]\n"


def test_redaction_is_idempotent(redactor):
    rng = random.Random(0)
    texts = [case.text for case in CASES] + NON_SECRETS
    for _ in range(1500):
        parts = [text[rng.choice([0, 0, rng.randrange(len(text))]) :] for text in rng.sample(texts, 3)]
        redacted = redactor.redact_text(rng.choice(["", " ", "\n", ",", '"']).join(parts))
        redaction_count = redactor.counts.total()
        assert (redactor.redact_text(redacted), redactor.counts.total()) == (redacted, redaction_count)


def test_custom_patterns_do_not_match_inside_markers():
    redactor = Redactor([r"ACME-\d+", "[A-Z]{8}", "z*"])
    redacted = redactor.redact_text(f"é ACME-42 {TOKEN}")
    assert redacted == redactor.redact_text(redacted) == f"é [REDACTED:custom] {TOKEN_MARKER}"
    assert redactor.counts == {"custom": 1, "github-token": 1}


def test_used_redactor_is_picklable(redactor):
    redactor.redact_text(TOKEN)
    copy = pickle.loads(pickle.dumps(redactor))
    assert (copy.redact_text(TOKEN), copy.counts) == (TOKEN_MARKER, {"github-token": 2})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"password": 'hun"ter2'}, {"password": "[REDACTED:password]"}),
        ({"password": 20260710}, {"password": "[REDACTED:password]"}),
        ({"Authorization": "Bearer abc123def"}, {"Authorization": "Bearer [REDACTED:authorization]"}),
        ({"Cookie": ["a=b; sid=abc123"]}, {"Cookie": ["a=b; sid=[REDACTED:cookie]"]}),
        ([{"name": "API_KEY", "value": "abc123def"}], [{"name": "API_KEY", "value": "[REDACTED:api-key]"}]),
        ({"secret": {"value": "abc123def"}}, {"secret": {"value": "[REDACTED:secret]"}}),
        (["login", "--password", "hunter2", "now"], ["login", "--password", "[REDACTED:password]", "now"]),
        (["login", "--password", "blue horse battery 42"], ["login", "--password", "[REDACTED:password]"]),
        (["login", "--password", "hunter2;rest"], ["login", "--password", "[REDACTED:password]"]),
        (["curl", "-u", "me:hunter2"], ["curl", "-u", "me:[REDACTED:password]"]),
        (["+password: |", "+  hunter2", " next"], ["+password: |", "+  [REDACTED:password]", " next"]),
        ({TOKEN: 1, TOKEN + "b": [TOKEN]}, {TOKEN_MARKER: 1, f"{TOKEN_MARKER} (2)": [TOKEN_MARKER]}),
    ],
    ids=range(12),
)
def test_json_value_is_redacted_without_mutation(value, expected):
    original = json.dumps(value)
    assert Redactor().redact_value(value) == expected == Redactor().redact_value(expected)
    assert json.dumps(value) == original


def test_json_value_without_secrets_is_unchanged():
    value = {"input_tokens": 123456, "author": "ada1815", "key": "Enter", "password": None, "secret": True, "n": 1.5}
    assert Redactor().redact_value(value) == value


def test_truncation_reveals_no_more_than_full_redaction(redactor):
    rng = random.Random(0)
    filler = "an ordinary line of output\n" * 200
    long_key = fake_secrets.build_key_case("long", generate_private_key(rng, size=9000), "\n".join)
    long_token = fake_secrets.build_case("", "long", "TOKEN=§", expand_shape("{a6000}", rng))
    for case in [*rng.sample(CASES, 150), *CASES[-10:], *[long_key, long_token] * 10]:
        if case.leaks_in(redactor.redact_text(case.text)):
            continue
        text = f"{case.text}\n{filler}{case.text}"
        head, tail = redactor.redact_ends(text, rng.randrange(len(case.text)), rng.randrange(len(case.text)))
        fully_redacted = redactor.redact_text(text)
        assert fully_redacted.startswith(head), case.label
        assert fully_redacted.endswith(tail), case.label


def test_truncation_does_not_scan_the_omitted_text(monkeypatch):
    scanned_lengths = []
    find = scanner.build_finder()
    monkeypatch.setattr(scanner, "build_finder", lambda: lambda text: scanned_lengths.append(len(text)) or find(text))
    redactor, filler = Redactor(), "plain line\n" * 50_000
    assert redactor.redact_ends(f"{TOKEN}\n{filler}{TOKEN}\n{filler}end", 10, 3) == (TOKEN_MARKER, "end")
    assert redactor.counts == {"github-token": 1}
    assert sum(scanned_lengths) < 5000
    assert redactor.redact_ends(filler, 5, 0) == ("plain", "")


def measure_cpu_seconds(function, text):
    start = time.process_time()
    function(text)
    return time.process_time() - start


def scales_linearly(function, unit):
    short, long = (unit * (size // len(unit)) for size in (2_000, 32_000))
    # Retry, because a garbage collection may fall into one measurement.
    return any(measure_cpu_seconds(function, long) < 64 * measure_cpu_seconds(function, short) + 0.1 for _ in range(3))


DENSE_UNITS = [
    *("key=", "token=", 'secret="', "password=Ab1x ", "cookie=a=b; ", "://a:", "-----BEGIN PRIVATE KEY-----"),
    *("password:\n-", "secret\n1→", "api_key: >-\na.b-1-", "login a\npassword ", "curl \\\n- -u a:b"),
    *("password is a ", "a,password\n", "| password |\n|--|\n", "into a (pwd) values (", "AKIA" + "A1B2" * 4 + "\\n"),
]


def test_time_is_linear_in_repeated_triggers():
    redactor = Redactor()
    redactor.redact_text("x" * 100_000)
    units = {trigger for rule in scanner.RULES for trigger in rule.triggers} | {"a", " ", "\\", TOKEN + " "}
    assert [unit for unit in sorted(units) if not scales_linearly(redactor.redact_text, unit)] == []


@pytest.mark.parametrize("unit", [*DENSE_UNITS, "aB3" * 21 + "\n+"], ids=range(len(DENSE_UNITS) + 1))
def test_time_is_linear_in_repeated_lines(unit):
    redactor = Redactor()
    redactor.redact_text("x" * 100_000)
    for function in (redactor.redact_value, remove_payloads):
        assert scales_linearly(function, unit)
        assert scales_linearly(lambda text, function=function: function(text.split("\n")), unit)


@pytest.mark.parametrize("unit", DENSE_UNITS, ids=range(len(DENSE_UNITS)))
def test_dense_triggers_cost_bounded_work_and_leak_nothing(monkeypatch, unit):
    """Count handler calls instead of measuring time, so that the machine's load has no effect."""
    handled_matches = []
    for rule in scanner.RULES:
        monkeypatch.setattr(rule, "handler", lambda match, f=rule.handler: handled_matches.append(match) or f(match))
    dense_text = unit * (250_000 // len(unit))
    redacted = Redactor().redact_text(f"start\n{dense_text} {TOKEN} {dense_text}\nDB_PASSWORD=hunter2\nend")
    assert len(handled_matches) < 15_000
    assert TOKEN not in redacted
    assert "hunter2" not in redacted
    assert redacted.startswith("start\n")
    assert redacted.endswith("\nend")


def test_dense_run_is_redacted_whole_and_idempotently(redactor):
    padding = "plain text\n" * 30
    redacted = redactor.redact_text(f"{padding}{'password=a1b2c3 ' * 20_000}\n{padding}pwd=hunter2")
    assert redacted == f"{padding}[REDACTED:unscanned] \n{padding}pwd=[REDACTED:password]"
    assert redactor.redact_text(redacted) == redacted


def test_large_json_with_key_fields_is_unchanged(redactor):
    text = json.dumps([{"key": f"PROJ-{index}", "token": "word"} for index in range(20_000)])
    assert redactor.redact_text(text) == text


def test_every_row_of_a_long_table_is_redacted(redactor):
    rows = [f"user{index},maple{index}tree" for index in range(5000)]
    expected = [f"user{index},[REDACTED:password]" for index in range(5000)]
    assert redactor.redact_text("\n".join(["name,password", *rows])).split("\n")[1:] == expected


def test_short_input_does_not_import_hyperscan():
    program = (
        "import sys; from ai_history.redaction import Redactor\n"
        "print(Redactor().redact_text('DB_PASSWORD=hunter2'), 'hyperscan' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "DB_PASSWORD=[REDACTED:password]",
        "False",
    ]


def test_platform_without_hyperscan_gives_the_same_output(monkeypatch):
    monkeypatch.setattr(triggers, "PLAIN_SEARCH_CHARACTERS", 0)
    texts = [case.text for case in CASES[:200]]
    expected = list(map(Redactor().redact_text, texts))
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    monkeypatch.setattr(triggers, "is_hyperscan_installed", triggers.is_hyperscan_installed.__wrapped__)
    assert list(map(Redactor().redact_text, texts)) == expected != texts
