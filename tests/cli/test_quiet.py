"""`--quiet` prints each problem once, and always sets the exit status."""

from tests.sessions import ClaudeSessionBuilder


def test_quiet_prints_only_new_problems(cli):
    def export(*options, status=3):
        return cli.run("--all", "--out", cli.out, *options, status=status)

    ClaudeSessionBuilder(cli).add_exchange("one").save()
    cli.write_config("homes = ['~/first']")
    assert "first" in export("--quiet", "--dry-run").err
    assert "first" in export("--quiet").err
    assert export("--quiet").err == ""
    assert "first" in export().err
    assert "first" in export("--quiet", "--json").json["warnings"][0]

    cli.write_config("homes = ['~/first', '~/second']")
    [line] = export("--quiet").err.splitlines()
    assert "second" in line

    cli.write_config("")
    assert export("--quiet", status=0).err == ""
    cli.write_config("homes = ['~/first']")
    assert "first" in export("--quiet").err
