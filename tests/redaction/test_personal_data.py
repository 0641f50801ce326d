"""Pages, indexes and redacted exports contain neither home directories nor e-mail addresses."""

import shutil

import pytest

from ai_history.redaction import PrivacyOptions, Redactor
from tests.sessions import ClaudeSessionBuilder
from tests.support import read_all_files

PROJECT = "/home/alice/app"
ADDRESS = "alice.smith+dev@mail.example.org"

REPLACEMENTS = {
    "/home/alice/app/main.py": "~/app/main.py",
    "cd /Users/bob.jones && ls": "cd ~ && ls",
    "PATH=/home/bob/bin:/home/bob/.local/bin": "PATH=~/bin:~/.local/bin",
    "/home/bob README.md/": "~ README.md/",
    "/var/home/jürgen/x": "~/x",
    "/export/home/bob/x /data/users/bob/x /gpfs/fs1/home/bob/x": "~/x ~/x ~/x",
    "/home2/bob/x /volume1/homes/bob/x /nfs/users/bob/x": "~/x ~/x ~/x",
    r"C:\Users\Bob Jones\app": r"~\app",
    r'"C:\\Users\\bob\\app"': r'"~\\app"',
    "c:/users/bob/app /c/Users/bob/app /mnt/c/Users/bob/app": "~/app ~/app ~/app",
    r"\\wsl.localhost\Ubuntu\home\bob\app": r"~\app",
    r'"\/home\/bob\/app\n/home/bob/x"': r'"~\/app\n~/x"',
    "file:///home/bob/app file:///c%3A/Users/bob/app": "file://~/app file://~/app",
    "?path=%2Fhome%2Fbob%2Fapp": "?path=~%2Fapp",
    "/home/alice/.claude/projects/-home-alice-app/": "~/.claude/projects/~-app/",
    "-Users-bob-code C--Users-bob-code": "~-code ~-code",
    "/backup/home/alice/x": "/backup/~/x",
    "drwxr-xr-x 2 alice alice 4096 Jan 1 src": "drwxr-xr-x 2 user user 4096 Jan 1 src",
    "alice@laptop:~/app$ ls": "user@laptop:~/app$ ls",
    f"Author: A <{ADDRESS}>": "Author: A <[REDACTED:email]>",
    f"mailto:{ADDRESS}.": "mailto:[REDACTED:email].",
    "?to=bob%40example.com": "?to=[REDACTED:email]",
}
UNCHANGED = [
    "https://example.com/home/about src/pages/home/index.tsx GET /users/bob /Users/Shared/x --home-dir",
    "git@github.com:org/repo.git pkg@1.2.3 pkg@1.2.3-beta.rc @scope/pkg@latest icon@2x.png getty@tty1.service",
    "@pytest.mark.slow\n+@app.route\nx@self.weight",
    "ssh deploy@host.example.com; scp a deploy@host.example.com:/srv; https://bot@dev.azure.com/x",
    "alice in wonderland",
    "/api/users/bob /var/www/home/about /mnt/app/users/models src/data/users/list",
]


@pytest.mark.parametrize(("text", "expected"), [*REPLACEMENTS.items(), *zip(UNCHANGED, UNCHANGED, strict=True)])
def test_page_replaces_personal_data(cli, text, expected):
    ClaudeSessionBuilder(cli, cwd=PROJECT).add_user_message("go").add_tool_call("Bash", {"command": "run"}, text).save()
    cli.export()
    assert f"\n{expected}\n" in next(cli.out.rglob("*_s1.md")).read_text("utf-8")


@pytest.fixture
def chat(cli):
    chat = ClaudeSessionBuilder(cli, cwd=PROJECT).add_exchange(f"mail {ADDRESS} about {PROJECT}/notes")
    return chat.add_tool_call("Read", {"file_path": f"{PROJECT}/src/main.py"}, "pass").save()


def read_pages(cli):
    return "".join(path.read_text("utf-8") for path in cli.out.rglob("*.md"))


def test_pages_and_indexes_have_no_user_name(cli, chat):
    ClaudeSessionBuilder(cli, "at-home", cwd="/home/alice").add_exchange("hello").save()
    assert cli.export()["s1"][0]["cwd"] == PROJECT
    assert "alice" not in read_pages(cli)
    assert ">src/main.py<" in read_pages(cli)


@pytest.mark.parametrize("selection", [("--all",), ("--project", PROJECT)])
def test_redacted_export_has_no_user_name_and_can_be_updated(cli, chat, selection):
    for prompt in ("second", "third"):
        cli.run(*selection, "--redact", "--out", cli.out)
        ClaudeSessionBuilder(cli, prompt, cwd=PROJECT).add_exchange(prompt).save()
        shutil.rmtree(cli.cache)
    files = read_all_files(cli.out)
    assert b"alice" not in b"".join(files.values())
    assert len({name.rpartition("/")[0] for name in files if name.endswith(".jsonl")}) == 1


def test_terminal_keeps_paths_and_output_file_does_not(cli, chat):
    cli.export()
    assert f"{PROJECT}/notes" in cli.run("show", "s1").out
    assert f"{PROJECT}/notes" in cli.run("sessions", "--json").out
    cli.run("show", "s1", "-o", page := cli.root / "page.md")
    assert "alice" not in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("key", "kept", "replaced"), [("redact_emails", ADDRESS, PROJECT), ("redact_home_directories", PROJECT, ADDRESS)]
)
def test_configuration_turns_off_one_replacement(cli, chat, key, kept, replaced):
    cli.export()
    cli.write_config(f"{key} = false")
    cli.export()
    assert kept in read_pages(cli)
    assert replaced not in read_pages(cli)
    cli.write_config(f"{key} = 'no'")
    assert key in cli.run("sessions", status=2).err


@pytest.mark.parametrize(
    ("home", "text", "expected"),
    [
        ("/nfs/x/carol", "cd /nfs/x/carol; ls /nfs/x/carol/app", "cd ~; ls ~/app"),
        ("/nfs/x/carol", r"file:///nfs/x/carol/a \/nfs\/x\/carol\/a %2Fnfs%2Fx%2Fcarol", r"file://~/a ~\/a ~"),
        ("/nfs/x/carol.b", "projects/-nfs-x-carol-b-app/", "projects/~-app/"),
        ("/nfs/x/carol", "carol@node1:~$ ls", "user@node1:~$ ls"),
        ("/home/CORP/carol", "/home/CORP/carol/app", "~/app"),
        (r"D:\People\Carol B", r"D:\People\Carol B\app /mnt/d/People/Carol\ B/app", r"~\app ~/app"),
        ("/nfs/x/carol", "/nfs/x/caroline /nfs/x/carol-old src/nfs/x/carol", None),
        ("/app", "GET /app/login", None),
    ],
)
def test_known_home_needs_no_particular_syntax(home, text, expected):
    redactor = Redactor(privacy=PrivacyOptions(home_directories=True, known_homes=(home,)))
    assert redactor.with_secrets({}, [f"{home}/app"]).redact_text(text) == (expected or text)


@pytest.mark.parametrize("selection", ["HOME", "--home", "homes"])
def test_home_directory_of_the_store_is_replaced(cli, monkeypatch, selection):
    home = cli.root / "x" / "carol"
    ClaudeSessionBuilder(cli, cwd=home / "app").add_exchange(f"read {home}/notes").save()
    shutil.copytree(cli.home / ".claude", home / ".claude")
    shutil.rmtree(cli.home / ".claude")
    if selection == "homes":
        cli.write_config(f"homes = ['{home}']")
    arguments = ["--home", home] if selection == "--home" else []
    for name in ("HOME", "USERPROFILE") if selection == "HOME" else ():
        monkeypatch.setenv(name, str(home))
    cli.run("--all", "--out", cli.out, *arguments)
    assert "read ~/notes" in read_pages(cli)
    assert "carol" not in read_pages(cli)
