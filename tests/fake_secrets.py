"""Synthetic secrets in realistic contexts, generated at run time so that none is committed."""

import base64
import json
import random
import re
import string
import textwrap
import uuid
from typing import NamedTuple

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "p": string.ascii_letters + string.digits + "!@#$%^&*()-_=+[]{}<>?.,:;",
    "h": "0123456789abcdef",
    "d": string.digits,
    "w": string.ascii_lowercase,
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
}


class SecretCase(NamedTuple):
    group: str
    label: str
    text: str
    secret: str

    def leaks_in(self, redacted):
        """Return whether `redacted` contains 8 consecutive characters of the secret, or all of a shorter one."""
        width = min(8, len(self.secret))
        substrings = (self.secret[start : start + width] for start in range(len(self.secret) - width + 1))
        visible = re.sub(r"\[REDACTED:[\w-]+\]", "\1", redacted)
        return any(substring in visible for substring in substrings)


def expand_shape(shape, rng):
    """Replace `{a36}` with 36 random characters of alphabet `a`, and `{uuid}` with a UUID."""
    shape = shape.replace("{uuid}", str(uuid.UUID(int=rng.getrandbits(128), version=4)))
    return re.sub(r"\{(\w)(\d+)\}", lambda part: "".join(rng.choices(ALPHABETS[part[1]], k=int(part[2]))), shape)


def build_case(group, label, context, secret):
    return SecretCase(group, label, context.replace("§", secret), secret)


TOKENS = {
    "anthropic-key": "sk-ant-api03-{u93}AA",
    "openai-key": "sk-proj-{u156}",
    "openrouter-key": "sk-or-v1-{h64}",
    "api-key": "sk-{a48}",
    "google-key": "AIzaSy{u33}",
    "google-token": "ya29.a0{u150}",
    "groq-key": "gsk_{a52}",
    "xai-key": "xai-{a80}",
    "huggingface-token": "hf_{a34}",
    "aws-access-key": "AKIA{U16}",
    "azure-key": "{a52}JQQJ99{a26}",
    "azure-secret": "{a3}8Q~{a34}",
    "digitalocean-token": "dop_v1_{h64}",
    "vault-token": "hvs.{u90}",
    "terraform-token": "{a14}.atlasv1.{a67}",
    "github-token": "ghp_{a36}",
    "gitlab-token": "glpat-{u20}",
    "slack-token": "xoxb-{d12}-{d13}-{a24}",
    "telegram-token": "{d10}:AA{u33}",
    "discord-token": "MT{a24}.G{a5}.{u38}",
    "sendgrid-key": "SG.{u22}.{u43}",
    "stripe-key": "sk_live_{a99}",
    "shopify-token": "shpat_{h32}",
    "npm-token": "npm_{a36}",
    "pypi-token": "pypi-Ag{u150}",
    "docker-token": "dckr_pat_{u27}",
    "jwt": "eyJ{a33}.eyJ{u80}.{u43}",
}
TOKEN_CONTEXTS = (
    "§",
    "My key is §, and it fails.",
    "Use `§` (or **§**).",
    "clé → «§» 🔑",
    '{"stdout": "first\\n§\\nlast"}',
    "\x1b[32m§\x1b[0m",
    "https://host.test/?next=a%3D§&b=1",
    "-§\n+removed",
)

RANDOM_SHAPES = ("{a32}", "{h32}", "{uuid}", "{b40}", "{u43}")
NAMED_CONTEXTS = (
    "API_KEY=§",
    "export STRIPE_SECRET_KEY='§'",
    'SERVICE_TOKEN="§" ./run',
    "aws_secret_access_key = §",
    "  client_secret: §\n  scope: all",
    "- name: API_KEY\n  value: §",
    'access_token = "§"  # rotate',
    '{"apiKey": "§", "n": 1}',
    '{"arguments": "{\\"auth_token\\": \\"§\\"}"}',
    '[{"name": "API_KEY", "value": "§"}]',
    "const client = new Client({ apiKey: '§' });",
    'os.environ["APP_SECRET"] = "§"',
    'api_key: str = "§"',
    'os.getenv("API_KEY", "§")',
    "deploy --token=§ --force",
    "deploy --api-key § --force",
    "ENV API_TOKEN §",
    'curl -H "Authorization: Bearer §" https://host.test',
    "curl -H 'X-Api-Key: §'",
    "Cookie: theme=dark; session=§; lang=en",
    "GET /v1/items?api_key=§&page=2 HTTP/1.1",
    "AccountName=store;AccountKey=§;EndpointSuffix=host.test",
    "//registry.host.test/:_authToken=§",
    "<clientSecret>§</clientSecret>",
    "The API key is §.",
    "**API key:** `§`",
)

PASSWORD_SHAPES = ("hunter{d1}", "Winter{d4}!", "tr0ub4dor{l3}", "{a14}7", "sunshine")
PASSWORD_CONTEXTS = (
    "DB_PASSWORD=§",
    "PGPASSWORD=§ psql -h db",
    "      POSTGRES_PASSWORD: §\n",
    "password = §\n",
    'connect(host="db", password="§")',
    '{"password": "§"}',
    "spring.datasource.password=§",
    "login --password § --verbose",
    '["login", "--password", "§"]',
    "curl -s -u admin:§ https://host.test",
    "mysql -u root -p§ shop",
    "sshpass -p '§' ssh host",
    "redis-cli -h cache -a § ping",
    "postgres://app:§@db:5432/shop",
    "redis://:§@cache",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "machine host.test\n  login me\n  password §\n",
    "CREATE USER app IDENTIFIED BY '§';",
)

URL_AND_CSV_CASES = (
    ("https://hooks.slack.com/services/§", "T{U8}/B{U10}/{a24}"),
    ("https://discord.com/api/webhooks/§", "{d18}/{u68}"),
    ("https://store.test/blob?sv=2024&sig=§&se=1", "{a43}%3D"),
    ("https://§@git.test/repo.git", "{h40}"),
    ("Access key ID,Secret access key\nAKIA{U16},§", "{b40}"),
)

KEY_LAYOUTS = {
    "whole": "\n".join,
    "truncated": lambda lines: "\n".join(lines[:6])[:-40],
    "without its start": lambda lines: "\n".join(lines[5:]),
    "numbered": lambda lines: "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1)),
    "numbered with arrows": lambda lines: "\n".join(f"{number:6}→{line}" for number, line in enumerate(lines[:9], 1)),
    "diff": lambda lines: "\n".join(f"+{line}" for line in lines),
    "JSON": lambda lines: json.dumps({"private_key": "\n".join(lines)}),
    "JSON twice": lambda lines: json.dumps(json.dumps({"pem": "\r\n".join(lines)})),
    "one line": " ".join,
}


def generate_private_key(rng, label="RSA PRIVATE KEY", size=1190, width=64):
    """Return the lines of a PEM file with a random body."""
    body = textwrap.wrap(base64.b64encode(rng.randbytes(size)).decode(), width)
    return [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]


def build_key_case(label, lines, layout):
    return SecretCase("private keys", label, layout(lines), "\0".join(lines[1:-1]))


def generate_development_cases(seed):
    """Yield the cases that the rules were developed against."""
    rng = random.Random(seed)
    for group, shapes, contexts in (
        ("provider tokens", TOKENS.values(), TOKEN_CONTEXTS),
        ("named values", RANDOM_SHAPES, NAMED_CONTEXTS),
        ("passwords", PASSWORD_SHAPES, PASSWORD_CONTEXTS),
    ):
        for shape in shapes:
            for context in contexts:
                yield build_case(group, f"{shape} in {context!r}", context, expand_shape(shape, rng))
    for context in PASSWORD_CONTEXTS:
        yield build_case("punctuated passwords", f"punctuated in {context!r}", context, expand_shape("{p16}", rng))
    for context, shape in URL_AND_CSV_CASES:
        yield build_case("named values", context, expand_shape(context, rng), expand_shape(shape, rng))
    for label, layout in KEY_LAYOUTS.items():
        yield build_key_case(label, generate_private_key(rng), layout)


# Less common providers, tools and file formats, as (context, shape of the secret).
UNCOMMON_CASES = {
    "bare tokens": (
        ("here's the new one: §", "github_pat_11{U20}_{a59}"),
        ("| prod | § | active |", "rk_live_{a24}"),
        ("Incorrect API key provided: §. You can find", "sk-svcacct-{u120}"),
        ("[link](https://host.test/§)", "gho_{a36}"),
        ("echo § | docker login -u me --password-stdin", "ghs_{a36}"),
        ("密钥是§，请保密", "sk-{h32}"),
        ("_§_", "xoxp-{d11}-{d11}-{d13}-{h32}"),
        ("try § instead", "sk-ant-oat01-{u95}"),
        ("try § instead", "re_{a8}_{a24}"),
        ("try § instead", "key-{h32}"),
        ("try § instead", "{h32}-us14"),
        ("try § instead", "pat{a14}.{h64}"),
        ("try § instead", "EAA{a180}"),
        ("try § instead", "pat-na1-{uuid}"),
        ("try § instead", "fw_{a24}"),
        ("try § instead", "sl.{u136}"),
        ("try § instead", "rnd_{a28}"),
        ("try § instead", "sk.eyJ{a60}.{u22}"),
        ("try § instead", "secret_{a43}"),
        ("try § instead", "sqp_{h40}"),
        ("try § instead", "phx_{a43}"),
        ("cargo login §", "cio{a32}"),
        ("https://api.telegram.org/bot§/getMe", "{d10}:AA{u33}"),
        ("Set-Cookie: jwt=§; HttpOnly", "eyJ{a17}.eyJ{u120}.{u342}"),
    ),
    "configuration": (
        ("MISTRAL_API_KEY = §", "{a32}"),
        ("TWILIO_AUTH_TOKEN: '§'", "{h32}"),
        ("DD_APP_KEY=§", "{h40}"),
        ("SECRET_KEY = 'django-insecure-§'", "{l9}(#{l9}$={l9}*@{l9})^{l6}"),
        ("APP_KEY=base64:§", "{b43}="),
        ("secret_key_base: §", "{h128}"),
        ("define('DB_PASSWORD', '§');", "Pl4net{a4}"),
        ("define('NONCE_SALT', '§');", "{b64}"),
        ("'password' => env('DB_PASSWORD', '§'),", "{a10}9"),
        ('<add key="ApiKey" value="§" />', "{h32}"),
        ('<property name="hibernate.connection.password" value="§"/>', "{l10}1"),
        ("<key>APIKey</key>\n<string>§</string>", "{a32}"),
        ('"auths": {"registry.test": {"auth": "§"}}', "{a38}=="),
        ("data:\n  db-password: §\n", "{a14}=="),
        ("    client-key-data: §", "{a900}"),
        ("[Interface]\nPrivateKey = §", "{b43}="),
        ('variable "db_password" {\n  default = "§"\n}', "Gr33n{a6}"),
        ('storePassword "§"', "andr0id{l4}"),
        ("db.host.test:5432:shop:app:§", "{a12}4"),
        ('network={\n  ssid="home"\n  psk="§"\n}', "{l12}8"),
        ("    oauth_token: §", "{h40}"),
        ("SENTRY_DSN=https://§@o1.ingest.test/42", "{h32}"),
        ("  - MYSQL_ROOT_PASSWORD=§", "r00t{l4}"),
        ("smtp_pass: §", "{l11}3"),
        ("GMAIL_APP_PASSWORD='§'", "{w4} {w4} {w4} {w4}"),
        ("JWT_SECRET=§", "keyboard-cat-{d3}"),
        ("    12→REDIS_PASSWORD=§\r\n    13→PORT=1", "{a8}&{a5}"),
        ("WALLET_PRIVATE_KEY=§", "0x{h64}"),
    ),
    "code": (
        ('private static final String API_TOKEN = "§";', "{a24}"),
        ('req.Header.Set("X-Auth-Token", "§")', "{h32}"),
        ('const SECRET: &str = "§";', "{u32}"),
        ('requests.get(url, auth=("admin", "§"))', "S3cure{a4}"),
        ('server.login("me@host.test", "§")', "{l15}2"),
        ("jwt.sign(payload, '§')", "{a32}"),
        ("headers: { Authorization: `Bearer §` }", "{u40}"),
        ("headers['Authorization'] = 'Basic §'", "{a26}=="),
        ("const key = process.env.MAPS_KEY ?? '§';", "{a32}"),
        ('token := "§"', "{a40}"),
        ('sql.Open("mysql", "app:§@tcp(db:3306)/shop")', "{a10}5"),
        ("await page.fill('#password', '§');", "Autumn{d4}!"),
        ("{'user': 'bob', 'passwd': '§'}", "b0b{l5}"),
        ('char wifi_password[] = "§";', "{l10}6"),
        ('let apiKey: String = "§"', "{uuid}"),
        ('clientSecret:\n      "§",', "{a64}"),
    ),
    "commands and output": (
        ('$env:OPENWEATHER_KEY = "§"', "{h32}"),
        ("set -gx COHERE_API_KEY §", "{a40}"),
        ("aws configure set aws_secret_access_key §", "{b40}"),
        ('"SecretAccessKey": "§",', "{b40}"),
        ("kubectl create secret generic db --from-literal=password=§", "{a9}1"),
        ("gh secret set DEPLOY_TOKEN --body '§'", "{a32}"),
        ("openssl pkcs12 -export -passout pass:§", "{l8}1"),
        ("keytool -list -storepass § -keystore a.jks", "st0re{l4}"),
        ("echo '§' | sudo -S apt update", "{l8}1"),
        ("wget --http-password=§ host.test", "{a8}2"),
        ("ConvertTo-SecureString '§' -AsPlainText -Force", "P@ss{a5}1"),
        ("ALTER USER postgres PASSWORD '§';", "{l9}1"),
        ("> PRIVATE-TOKEN: §", "{a20}"),
        ("> proxy-authorization: Basic §", "{a24}"),
        ("Root Token: §", "s.{a24}"),
        ("http://127.0.0.1:8888/lab?token=§", "{h48}"),
        ("https://app.test/cb#access_token=§&type=bearer", "{u60}"),
        ("https://maps.test/api?key=§&q=x", "{h32}"),
        ("grant_type=password&username=a&password=§", "p%40ss{l5}"),
        ("mongodb+srv://app:§@cluster.test/db", "{a5}#{a5}@1"),
        ("jdbc:oracle:thin:scott/§@db:1521/x", "t1ger{l3}"),
        ("DATABASE_URL: amqps://svc:§@mq.test", "{u32}"),
        ("https://prod.logic.test/invoke?api-version=1&code=§", "{u54}=="),
    ),
    "prose": (
        ("the password for the admin user is §", "Summer{d4}"),
        ("log in with admin / §", "Adm1n{l5}"),
        ("Username: bob\nPassword: §\n", "Maple{d2}tree"),
        ("Password: §\n", "BlueHorizon"),
        ("use this token § for staging", "{a40}"),
        ("my cloudflare token: §", "{u40}"),
        ("- **Client Secret**: §", "{h40}"),
        ("| API key | § |", "{a32}"),
        ("Here is my API key:\n\n§", "{a32}"),
        ("Here is the secret:\n```\n§\n```", "{b44}"),
    ),
}
UNCOMMON_KEY_LAYOUTS = {
    "grep": lambda lines: "\n".join(f"deploy/keys/server.pem-{number}-{line}" for number, line in enumerate(lines)),
    "YAML block": lambda lines: "tls:\n  key: |\n" + textwrap.indent("\n".join(lines), "    "),
    "joined literals": lambda lines: " +\n".join(f'    "{line}\\n"' for line in lines),
    "list": repr,
    "quoted mail": lambda lines: "\r\n".join(f"> {line}" for line in lines),
    "log": lambda lines: "\n".join(f"2026-07-10T10:00:00.000Z app[web.1]: {line}" for line in lines),
    "middle omitted": lambda lines: "\n".join([*lines[:2], "... [9 lines truncated] ...", *lines[-3:]]),
    "encrypted": lambda lines: "\n".join([lines[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: DES-EDE3-CBC,1", *lines[1:]]),
    "escaped slashes": lambda lines: json.dumps("\n".join(lines)).replace("/", "\\/"),
    "no breaks": "".join,
}


def generate_uncommon_cases(seed):
    rng = random.Random(seed)
    for group, cases in UNCOMMON_CASES.items():
        for context, shape in cases:
            yield build_case(group, f"{shape} in {context!r}", context, expand_shape(shape, rng))
    for label, layout in UNCOMMON_KEY_LAYOUTS.items():
        key_label, size, width = rng.choice(
            [("OPENSSH PRIVATE KEY", 400, 70), ("EC PRIVATE KEY", 121, 64), ("PGP PRIVATE KEY BLOCK", 2500, 64)]
        )
        yield build_key_case(label, generate_private_key(rng, key_label, size, width), layout)


# Secrets that are identified by another line.
MULTILINE_CONTEXTS = {
    "Kubernetes": "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: MODE",
    "Kubernetes, quoted": 'env:\n  - name: API_KEY\n    value: "§"',
    "JSON pair": '{\n  "name": "API_TOKEN",\n  "value": "§"\n}',
    "AWS pair": "first: AKIA{U16}\n§\nlast",
    "Terraform": 'variable "db_password" {\n  type    = string\n  default = "§"\n}',
    "curl": "curl https://host.test \\\n  -u admin:§ \\\n  --fail",
    "mysql": "mysql shop \\\n  -u root \\\n  -p§",
    "netrc": "machine host.test\n  login me\n  password §",
    "netrc, flush": "machine host.test\nlogin me\\corp\npassword §",
    "wrapped assignment": 'const clientSecret =\n  "§";',
    "brackets": 'API_KEY = (\n    "§"\n)',
    "folded YAML": "service:\n  api_key: >-\n    §\n  port: 80",
    "literal YAML": "password: |+\n  §",
    "plist": "<dict>\n\t<key>APIKey</key>\n\t<string>§</string>\n</dict>",
    "plist, token": "<key>AuthToken</key>\n<string>§</string>",
    "pair in lower case": "- name: access-key\n  value: §",
    "YAML list": "steps:\n- api_key: >-\n    §",
    "paragraph": "Here is my API key:\n\n§\n",
}
MARGINS = {
    "none": "",
    "cat -n": "{:6}\t",
    "arrow": "{:6}→",
    "bare arrow": "{}→",
    "bar": "{}|",
    "padded bar": "{:05}| ",
    "spaced bar": "{:4} | ",
    "colon": "{}: ",
    "grep -n": "{}:",
    "grep -n, context": "{}-",
    "grep -rn": "deploy/app-v2.yaml:{}:",
    "grep -rn, context": "./deploy/Makefile-{}-",
    "grep -A": "deploy/app.yaml-{}-",
    "grep -A, dated": "2026-07-10-secrets.yaml-{}-",
    "grep -A, hidden": ".netrc-{}-",
    "grep -A, plain name": "Dockerfile-{}-",
    "grep -A, Windows": "C:\\app\\deploy.yaml-{}-",
    "grep -r, context": "deploy/app.yaml-",
    "added": "+",
    "removed": "-",
    "unchanged": " ",
    "numbered diff": "{:5} +",
    "plain diff": "> ",
}


def add_margin(text, margin):
    return [margin.format(number) + line for number, line in enumerate(text.split("\n"), 98)]


def generate_multiline_cases(seed):
    rng = random.Random(seed)
    for label, context in MULTILINE_CONTEXTS.items():
        shape = "{a40}" if label in ("AWS pair", "paragraph") else "{w7}{d3}"  # not detectable without its name
        yield build_case("across lines", label, expand_shape(context, rng), expand_shape(shape, rng))
    yield build_key_case("private key", generate_private_key(rng), "\n".join)
