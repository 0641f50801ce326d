import pytest

from tests.sessions import ClaudeSessionBuilder


def test_extra_homes_and_roots(cli):
    for id, home in (("mine", ""), ("laptop", "laptop/"), ("store", "store/"), ("tree", "old/")):
        ClaudeSessionBuilder(cli, id, home=home).add_exchange(id).save()
    cli.run("--all", "--home", cli.home / "old", "--out", cli.home / "tree")
    cli.write_config('homes = ["~/laptop"]\nroots = ["~/tree", { agent = "claude", path = "~/store/.claude" }]')
    assert set(cli.export()) == {"mine", "laptop", "store", "tree"}
    assert cli.run("sessions", "--json", "--home", cli.home / "old").json["count"] == 1


def test_exclusions_cover_subdirectories_and_children(cli):
    for id, cwd in (("kept", "/work/app-2"), ("project", "/work/app"), ("inner", "/work/app/x"), ("session", "/b")):
        ClaudeSessionBuilder(cli, id, cwd).add_exchange(id).save()
    ClaudeSessionBuilder(cli, "child", "/b", parent="session").add_exchange("task").save()
    cli.write_config('exclude_projects = ["/work/app"]\nexclude_sessions = ["session"]')
    assert set(cli.export()) == {"kept"}
    assert cli.run("sessions", "--json").json["count"] == 1


def test_id_prefix_excludes_only_if_unique(cli):
    for id in ("5b1f0c52-8a3e", "session-1", "session-10"):
        ClaudeSessionBuilder(cli, id).add_exchange(id).save()
    cli.export()
    cli.write_config('exclude_sessions = ["5b1f0c52", "session-1"]')
    assert [row["id"] for row in cli.run("sessions", "--json").json["results"]] == ["session-10"]
    assert cli.run("--all", "--out", cli.out, "--json").json["holdsMore"] == 0


def test_a_file_that_the_variable_names_must_exist(cli):
    (cli.root / "config.toml").unlink()
    assert "config.toml" in cli.run("list", status=2).err


def test_file_with_bom_and_crlf_is_read(cli):
    ClaudeSessionBuilder(cli, "café").add_exchange("hi").save()
    (cli.root / "config.toml").write_bytes('\ufeff\r\nexclude_sessions = ["café"]\r\n\r\n'.encode())
    assert not cli.export()


def test_missing_home_is_reported(cli):
    ClaudeSessionBuilder(cli).add_exchange("hi").save()
    cli.write_config('homes = ["~/usb"]')
    assert set(cli.export(status=3)) == {"s1"}
    assert "usb" in cli.last_result.err


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("home = []", "home: unknown key"),
        ('homes = "~/x"', "homes: expected a list"),
        ('homes = ["relative"]', "homes: 'relative' must be an absolute path"),
        ('roots = [{ agent = "nobody", path = "/x" }]', "roots: unknown agent"),
        ('roots = [{ folder = "/x" }]', "roots: expected a path"),
        ("aliases = [1]", "aliases: expected a table"),
        ('[aliases]\nexclude_sessions = ["x"]', "aliases: 'exclude_sessions' must be"),
        ("secret_patterns = ['(']", "secret_patterns: '(' is not a valid regular expression"),
        ("secret_patterns = ['x*']", "secret_patterns: 'x*' matches empty text"),
        ('secret_patterns = ["\\bkey"]', "single quotes"),
        ('exclude_projects = ["C:\\temp"]', "single quotes"),
        ('exclude_projects = ["~/diary/*"]', "wildcard"),
        ("exclude_sessions = [7]", "exclude_sessions: expected text"),
        ("homes = [", "config.toml: "),
    ],
)
def test_invalid_value_error_names_its_key(cli, toml, named):
    cli.write_config(toml)
    assert named in cli.run("list", status=2).err
