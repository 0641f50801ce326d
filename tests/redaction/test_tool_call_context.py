"""What a tool call reads from a credentials file or a secret store is redacted, whatever its name."""

import base64

import pytest

from tests.sessions import ClaudeSessionBuilder

VALUE = "Velvet" + "Otter42"
ENCODED = base64.b64encode(VALUE.encode()).decode()
ASSIGNMENT = f"THING={VALUE}"

COMMANDS = [
    *(
        (command, ASSIGNMENT)
        for command in (
            "cat .env",
            "cd app && sudo -u deploy head -n 5 config/.env.production | sort",
            "ssh -p 22 host 'cat /srv/app/.env'",
            'docker exec -it web sh -c "cat .env"',
            "docker compose exec web env",
            "kubectl exec pod -- printenv",
            "sed -n '1,5p' .env.local",
            "cat .env 2>/dev/null || echo none",
            "env | grep THING",
            "tr '\\0' '\\n' < /proc/1/environ",
            "git show HEAD:.env",
            "for file in .env .env.local; do cat $file; done",
            "find . -name '.env*' -exec cat {} +",
            "find . -name .env | xargs cat",
            "python -c \"print(open('.env').read())\"",
        )
    ),
    *(
        (command, f"{VALUE}\n")
        for command in (
            "printenv THING",
            "echo $API_TOKEN",
            'echo "${THING}"',
            "gh auth token",
            'echo "$(gh auth token)"',
            "token=$(gh auth token); echo $token",
            "$env:API_TOKEN",
            "cat config/master.key",
            "grep THING .env | cut -d= -f2",
            "kubectl -n prod get secret db -o jsonpath='{.data.x}' | base64 -d",
            "vault kv get -field=x secret/db",
            "aws --profile p secretsmanager get-secret-value --secret-id db --query SecretString --output text",
            "gcloud secrets versions access latest --secret=db",
            "az keyvault secret show --name db --query value -o tsv",
            "op read op://vault/db/x",
            "bw get password db",
            "pass show work/db",
            "security find-generic-password -s db -w",
            "doppler secrets get THING --plain",
            "ls && cat /run/secrets/db",
        )
    ),
    ("systemctl show -p Environment app", f"Environment=PORT=80 {ASSIGNMENT} MODE=dev"),
    ("sudo systemctl --user show app", f'Type=simple\nEnvironment="TITLE=a b" {ASSIGNMENT}'),
    ("systemctl show -p Environment --value app", f"PORT=80 {ASSIGNMENT}"),
    ("systemctl cat app", f'[Service]\nEnvironment="{ASSIGNMENT}"'),
    ("systemctl show-environment", ASSIGNMENT),
    ("docker inspect -f '{{.Config.Env}}' web", f"[PORT=80 {ASSIGNMENT}]"),
    ("docker inspect -f '{{json .Config.Env}}' web", f'["PORT=80","{ASSIGNMENT}"]'),
    ("cat /proc/1/environ", f"PATH=/usr/bin\0{ASSIGNMENT}\0"),
    ("cat /proc/1/environ | xargs -0", f"PATH=/usr/bin {ASSIGNMENT}"),
    ("base64 server.key", ENCODED),
    ("cat .env | base64", base64.encodebytes(f"{'A=1' * 30}\n{ASSIGNMENT}\n".encode()).decode()),
    ("cat secrets.yaml", f"db:\n  key: {VALUE}"),
    ("grep -rn THING .", f"./main.py:3:THING = load()\n./.env:2:{ASSIGNMENT}"),
    ("grep -n THING .env", f"2:{ASSIGNMENT}"),
    ("export -p", f'declare -x THING="{VALUE}"'),
    ('echo "using $THING now"', f"using {VALUE} now"),
    ("cat ~/.pgpass", f"db.internal:5432:shop:app:{VALUE}"),
    ("cat ~/.netrc", f"machine host\n  login me\n  password {VALUE}"),
    ("cat ~/.aws/credentials", f"[default]\nthing = {VALUE}"),
    ("cat ~/.npmrc", f"//registry.test/:_thing={VALUE}"),
    ("cat ~/.docker/config.json", f'{{"auths": {{"host": {{"thing": "{ENCODED}"}}}}}}'),
    ("kubectl get secret db -o yaml", f"apiVersion: v1\ndata:\n  thing: {ENCODED}\nkind: Secret"),
    ("vault kv get secret/db", f"==== Data ====\nKey      Value\n---      -----\nthing    {VALUE}"),
    ("aws secretsmanager get-secret-value --secret-id db", f'{{\n "SecretString": "{{\\"thing\\":\\"{VALUE}\\"}}"\n}}'),
    ("doppler secrets", f"│ NAME  │ VALUE │\n│ THING │ {VALUE} │"),
    ("git diff", f"diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n+{ASSIGNMENT}"),
    (f"echo '{ASSIGNMENT}' >> .env", ""),
    (f"printf '%s' {VALUE} | sudo tee app.key", ""),
    (f"cat > .env <<'EOF'\nA=1\n{ASSIGNMENT}\nEOF", ""),
    (f"sed -i 's/^THING=.*/{ASSIGNMENT}/' .env", ""),
    (f"kubectl create secret generic db --from-literal=thing={VALUE}", ""),
    (f"gh secret set THING --body {VALUE}", ""),
]
CALLS = [
    *(("Bash", {"command": command}, output) for command, output in COMMANDS),
    ("Read", {"file_path": "/work/app/.env"}, f"     1→# database\n     2→export {ASSIGNMENT} # primary"),
    ("read_file", {"path": "C:\\app\\.env"}, f"1 | {ASSIGNMENT}\r\n"),
    ("mcp__files__read", {"path": "/work/app/.env"}, ASSIGNMENT),
    ("Grep", {"pattern": "THING", "path": ".env"}, ASSIGNMENT),
    ("Grep", {"pattern": "THING"}, f"deploy/.env.prod:4:{ASSIGNMENT}"),
    ("Write", {"file_path": ".env", "content": f"{ASSIGNMENT}\n"}, "ok"),
    ("Edit", {"file_path": ".env", "old_string": "THING=", "new_string": ASSIGNMENT}, "ok"),
    ("apply_patch", {"input": f"*** Begin Patch\n*** Add File: .env\n+{ASSIGNMENT}\n*** End Patch"}, "ok"),
]


def render_page(cli, name, arguments, output, reply="Done."):
    ClaudeSessionBuilder(cli).add_user_message("go").add_tool_call(name, arguments, output).add_response(reply).save()
    cli.export()
    return next(cli.out.rglob("*_s1.md")).read_text("utf-8")


@pytest.mark.parametrize(("name", "arguments", "output"), CALLS, ids=[str(call[1])[:60] for call in CALLS])
def test_value_is_redacted_and_propagated(cli, name, arguments, output):
    page = render_page(cli, name, arguments, output, f"I will use {VALUE}.")
    assert "I will use [REDACTED:" in page
    assert VALUE not in page
    assert ENCODED not in page


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat .env", "THING=otter", "THING=[REDACTED:secret]"),
        ("printenv THING", "otter", "\n[REDACTED:secret]\n"),
        ("pass show db", "otter lamp river", "\n[REDACTED:secret]\n"),
    ],
)
def test_common_word_is_redacted_only_in_context(cli, command, output, expected):
    page = render_page(cli, "Bash", {"command": command}, output, "An otter swims.")
    assert expected in page
    assert "An otter swims." in page


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("env", "PATH=/usr/bin:/bin\nDEBUG=true\nDB_PORT=5432\nLANG=en_US.UTF-8\nTERM=xterm-256color\nDB_HOST=db.lan"),
        ("cat .env", "NODE_ENV=production\nAPI_URL=https://api.test/v1\nAWS_REGION=eu-west-1\nTHING=${OTHER}"),
        ("cat .env", "cat: .env: No such file or directory"),
        ("cat server.key", "cat: server.key: Permission denied"),
        ("gh auth token", "no oauth token found for github.com"),
        ("kubectl get secret db -o yaml", 'Error from server (NotFound): secrets "db" not found'),
        ("kubectl get secrets", "NAME      TYPE     DATA   AGE\ndb-main   Opaque   2      5d"),
        ("cat .env && cat main.py", "DEBUG=1\nresult = compute(rows)\nprint(result)"),
        ("ls && gh auth token", "README.md\nsrc\nMakefile"),
        ("ls -a .env server.key", ".env\nserver.key"),
        ("grep -rn process.env src", "src/a.js:1:const mode=process.env.MODE"),
        ('curl -H "X-Id: $(gh auth token)" host', '{"state": "in-review"}'),
        ("export $(cat .env | xargs) && make", "TARGET=release-build"),
        ("jq .key data.json", "blue-widget"),
        ("env FOO=1 make", "TARGET=release-build"),
        ("echo $SHELL $HOSTNAME", "/bin/zsh build-07"),
        ("cut -d= -f1 .env", "STRIPE_THING\nOTHER_THING"),
    ],
)
def test_non_secret_output_stays_readable(cli, command, output):
    assert output in render_page(cli, "Bash", {"command": command}, output)
