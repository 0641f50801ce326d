"""Held-out synthetic secrets. Do not fit a rule to them: that invalidates the published recall."""

import random
from collections.abc import Iterator

from tests.fake_secrets import SecretCase, build_case, expand_shape, generate_private_key

TOKEN_SHAPES = (
    *("sk-ant-api03-{u95}", "sk-ant-oat01-{u95}", "sk-proj-{u120}", "sk-svcacct-{u140}", "AIza{u35}", "pplx-{a48}"),
    *("r8_{a37}", "nvapi-{u64}", "tvly-{a32}", "pcsk_{a6}_{a63}", "lsv2_pt_{h32}_{h10}", "ASIA{U16}", "dop_v1_{h64}"),
    *("GOCSPX-{u28}", "hvs.{u90}", "dp.pt.{a43}", "sbp_{h40}", "nfp_{a36}", "tskey-auth-{a12}-{a32}", "ghp_{a36}"),
    *("ghs_{a36}", "github_pat_{a22}_{a59}", "glpat-{u20}", "glrt-{u20}", "ATBB{a32}", "ATATT3xFfGF0{u170}={U8}"),
    *("xoxb-{d12}-{d13}-{a24}", "xapp-1-{U11}-{d13}-{h64}", "{d10}:AA{u33}", "MT{a24}.G{u5}.{u38}", "SG.{u22}.{u43}"),
    *("sk_live_{a99}", "rk_live_{a24}", "whsec_{a32}", "sq0atp-{u22}", "shpat_{h32}", "npm_{a36}", "cio{a32}"),
    *("pypi-AgEIcHlwaS5vcmc{u120}", "rubygems_{h48}", "dckr_pat_{u27}", "oy2{l43}", "lin_api_{a40}", "ntn_{d11}{a35}"),
    *("eyJhbGciOiJSUzI1NiJ9.eyJ{u80}.{u86}", "sntrys_eyJ{b120}_{b43}", "glsa_{a32}_{h8}", "AGE-SECRET-KEY-1{U58}"),
)
TOKEN_CONTEXTS = (
    "ok use §, and retry",
    "error: invalid key '§'.",
    "| prod | § |",
    "a\\n§\\nb",
    "+§",
    "(§)",
    "这是§谢谢",
)
RANDOM_SHAPES = ("{a40}", "{h32}", "{b42}==", "{u36}")
NAMED_CONTEXTS = (
    *(
        "export MAILER_API_KEY=§",
        "  - BILLING_SECRET=§",
        "ENV SIGNING_KEY §",
        "set ACCESS_TOKEN=§",
        "    12→SESSION_SECRET='§'",
    ),
    *('$env:DEPLOY_TOKEN = "§"', "set -x SERVICE_TOKEN §", "docker run -e WEBHOOK_SECRET=§ app", "client_secret: §"),
    *("- name: REGISTRY_TOKEN\n  value: §", '{"refreshToken":"§","expiresIn":3600}', '{\\"apiKey\\": \\"§\\"}'),
    *('const authToken = "§";', "Client(api_key='§')", 'os.environ["PARTNER_KEY"] = "§"', 'apiSecret := "§"'),
    *("secret_key_base = §", "aws_secret_access_key = §", "aws configure set aws_secret_access_key §", ":token => '§'"),
    *('curl -H "Authorization: Bearer §" https://x.test', "> authorization: Basic §", 'headers={"X-Api-Key": "§"}'),
    *("GET /v1/items?access_token=§&page=2", "gh secret set API_TOKEN --body §", "tool login --api-key §"),
    *("kubectl create secret generic db --from-literal=token=§", "//registry.test/:_authToken=§", "my api key is §"),
    *("<ClientSecret>§</ClientSecret>", "AccountKey=§;EndpointSuffix=core", "process.env.JWT_SECRET || '§'"),
)
PASSWORD_SHAPES = ("Tr1cky{d3}!", "{a18}", "correct{d2}horse", "p4ss-{l8}")
PASSWORD_CONTEXTS = (
    *("postgresql://app:§@db.internal:5432/app", "redis://:§@cache:6379", "git clone https://me:§@git.test/r.git"),
    *("mongodb+srv://root:§@c0.test/db", "POSTGRES_PASSWORD: §", "PGPASSWORD=§ psql -h db", "smtp_pass = '§'"),
    *("spring.datasource.password=§", "Server=db;User Id=sa;Password=§;", "mysql -u root -p§ shop", '"passwd": "§"'),
    *("docker login -u ci -p § registry.test", "connect(user='app', password='§')", "the root password is §"),
    *("redis-cli -a § ping", "ALTER ROLE app WITH PASSWORD '§';", "define('DB_PASSWORD', '§');", "requirepass §"),
)
KEY_LINES = ("§", "   41→§", "    §", "- §", '"§\\n" +')


def generate_provider_cases(seed: int) -> Iterator[SecretCase]:
    rng = random.Random(f"held out {seed}")
    for shape in TOKEN_SHAPES:
        yield build_case("bare tokens", shape, rng.choice(TOKEN_CONTEXTS), expand_shape(shape, rng))
    for context in NAMED_CONTEXTS:
        yield build_case("named values", context, context, expand_shape(rng.choice(RANDOM_SHAPES), rng))
    for context in PASSWORD_CONTEXTS:
        yield build_case("passwords", context, context, expand_shape(rng.choice(PASSWORD_SHAPES), rng))
    for layout in KEY_LINES:
        lines = generate_private_key(rng, rng.choice(("PRIVATE KEY", "EC PRIVATE KEY", "OPENSSH PRIVATE KEY")))
        text = "\n".join(layout.replace("§", line) for line in lines)
        yield SecretCase("private keys", layout, text, "".join(lines[1:-1]))


HUMAN_PASSWORD_SHAPES = (
    *("QuietHarbor", "PurpleTigerMoon", "Falcon{d4}", "dragon{d2}fly", "C0ffee&Cake", "{a16}", "Spring_{d4}#"),
    *("marmalade", "tango-{l5}-{d2}"),
)
HARD_CONTEXTS = {
    "call arguments": (
        *('hikari.addDataSourceProperty("password", "§");', "define('REDIS_PASSWORD',  '§' );"),
        *("session.setPassword('§')", 'spark.conf.set("spark.sql.jdbc.password", "§")', "smtp.login(sender, '§')"),
        *('dict.Add("ClientPassword", "§");', "localStorage.setItem('password', '§')", 'put_env("DB_PASSWORD", "§")'),
        *('Credentials.basic("ann", "§")', "$pdo = new \\PDO('mysql:host=db', 'shop', '§');"),
        *('HTTPDigestAuth("cam", "§")', "page.locator('#passwd').fill('§')", 'url.UserPassword("app", "§")'),
        *('config.get<string>("db.password", "§")', 'withEnv("MYSQL_PASSWORD", "§")', "cy.login('qa', '§')"),
    ),
    "word-like values": (
        *("    MONGO_INITDB_ROOT_PASSWORD: §\n", "stringData:\n  password: §\n", "mqtt_password: §\nmqtt_port: 1"),
        *("  12\t    redisPassword: §", "[smtp]\nuser = bot\npassword = §\n", "db.default.password=§"),
        *("SA_PASSWORD: §  # local only", "config/db.yml:9:  password: §", "-  DB_PASS: §\n+  DB_PASS: ${DB_PASS}"),
        *("{ host: db, password: §, port: 5432 }", "truststorePassword=§", "COUCHDB_SECRET: §\n"),
        *("Initial Password: §\n", "ELASTIC_PASSWORD = §", "pass = §\n", "proxy_password §\n"),
    ),
    "argument lists": (
        *('entrypoint: ["valkey-server", "--requirepass", "§", "--save", ""]', "['-storepass', '§']"),
        *('args: ["--rpcpassword", "§"]', "command:\n  - --basic-auth-password\n  - '§'\n"),
        *('execFile("mysqldump", ["-u", user, "-p§", db])', '("--client-secret", "§")', '["7z", "x", "-p§", path]'),
        *('["ldapsearch", "-x", "-D", dn, "-w", "§"]', '{"command":["mosquitto_pub","-u","a","-P","§"]}'),
        *('vec!["--db-pass", "§"]', 'List.of("--password", "§")', '["influx", "-password", "§"]'),
        *('cmd += ["--ssh-password", "§"]', '["xfreerdp", "/u:ann", "/p:§"]'),
    ),
    "tables": (
        "| Environment | URL | User | Password |\n|--|--|--|--|\n| qa | https://qa.test | tess | § |",
        "|login|pwd|\n|:-:|:-:|\n|tess|§|",
        "  3→| Name | Default password |\n  4→|------|------|\n  5→| router | `§` |",
        " id |   email    |  password  | role\n----+----+----+----\n  7 | t@host.test | § | \n(1 row)",
        "+----+----------+-------+\n| id | password | email |\n+----+----------+-------+\n| 12 | § | NULL |",
        "site;login;Passwort\nshop;tess;§",
        '"id","password"\r\n"1","§"\r\n',
        "$ cat seed.csv\nemail,role,initial_password\nt@host.test,editor,§\n",
        "uid\tuserPassword\ntess\t§",
        "╭──────┬──────────╮\n│ user │ password │\n├──────┼──────────┤\n│ tess │ § │\n╰──────┴──────────╯",
        'INSERT INTO "staff" ("id", "password") VALUES\n(1, \'§\');',
        "REPLACE INTO ftp_users (userid, passwd) VALUES ('tess', '§');",
        "db.execute(\"INSERT INTO users (name, password) VALUES (?, ?)\", ('tess', '§'))",
        "Service   Password\n-------   --------\nminio     §",
    ),
    "prose": (
        *("btw the postgres pw is §", "The password should now be §.", "their wifi password was §, I think"),
        *("I've reset your password to `§`.", "test account: tess@host.test / §", "grafana is on :3000 (admin / §)"),
        *("please log in with tess and §", "Logged in as tess using §", "password is § for both users"),
        *("The keystore password is '§'", "enter § when it prompts for the password", "root pw §"),
        *("Use the username tess and the password § to connect.", "login details are tess / §"),
        *("we use § as the default password everywhere", "Here's the password for the zip: §"),
    ),
}


def generate_hard_cases(seed: int) -> Iterator[SecretCase]:
    rng = random.Random(f"hard {seed}")
    for group, contexts in HARD_CONTEXTS.items():
        for context in contexts:
            yield build_case(group, context, context, expand_shape(rng.choice(HUMAN_PASSWORD_SHAPES), rng))
