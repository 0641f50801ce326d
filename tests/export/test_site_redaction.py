"""New redaction settings reach the pages of a site whose sessions were deleted."""

import re
import shutil
from html import unescape

import pytest

from tests.export.test_site import export_site, find_files, get_page_path
from tests.sessions import ClaudeSessionBuilder, build_github_token
from tests.support import read_all_files

VALUE = "ZQX-4711-7042"
CONFIG = r"secret_patterns = ['\bZQX-\d+-\d+']"


def delete_store(cli):
    shutil.rmtree(cli.home / ".claude")


def read_visible_text(path):
    return unescape(re.sub("<[^>]*>", "", path.read_text("utf-8").partition("<body>")[2]))


def test_redacted_site_equals_one_rendered_with_the_pattern(cli):
    parent = ClaudeSessionBuilder(cli, "parent-0001", f"/work/{VALUE}")
    parent.add_exchange(f"use {VALUE} in `{VALUE}` <b>", f"See [this](https://example.com/{VALUE}), **{VALUE}**.")
    parent.add_tool_call("Bash", {"command": f"{VALUE} --run"}, f"a & b\n{VALUE}").save()
    ClaudeSessionBuilder(cli, "child-0001", parent="parent-0001").add_exchange(f"check {VALUE}").save()
    export_site(cli)
    cli.write_config(CONFIG)
    export_site(cli, root=(expected_root := cli.root / "expected"))
    delete_store(cli)
    assert export_site(cli) == (0, 0, 2, 0)
    assert find_files(cli.out, "ZQX") == []
    files, expected_files = read_all_files(cli.out), read_all_files(expected_root)
    for name, content in expected_files.items():
        if name.startswith("sessions/"):  # the parser percent-encodes the marker in a link
            assert files[name] == content.replace(b"%5BREDACTED:custom%5D", b"[REDACTED:custom]")
        elif name.startswith("search/") or name == "index.html":
            assert files[name] == content
    export_site(cli)
    assert read_all_files(cli.out) == files


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("go", f"```python\nkey = {VALUE} + 1\n```"),  # highlighting splits the value
        (f"{'word ' * 14}{VALUE} and more", "ok"),  # the title cuts it
        ("go", f"![{VALUE}](images/{VALUE}.png)"),
    ],
)
def test_value_is_redacted_across_markup_and_in_previews(cli, prompt, reply):
    ClaudeSessionBuilder(cli).add_exchange(prompt, reply).save()
    export_site(cli)
    delete_store(cli)
    cli.write_config(CONFIG)
    export_site(cli)
    assert find_files(cli.out, "ZQX") == find_files(cli.out, "7042") == []
    assert "[REDACTED:custom]" in read_visible_text(get_page_path(cli, "s1"))


def test_pattern_does_not_change_markup_or_assets(cli):
    ClaudeSessionBuilder(cli).add_exchange("the span of a class").save()
    export_site(cli)
    markup_pattern = re.compile(r"(?s)<style>.*</script>|<(?!!--)[^>]*>")
    markup = markup_pattern.findall(get_page_path(cli, "s1").read_text("utf-8"))
    delete_store(cli)
    cli.write_config("secret_patterns = ['span|class|color']")
    export_site(cli)
    assert markup_pattern.findall(get_page_path(cli, "s1").read_text("utf-8")) == markup
    assert "the [REDACTED:custom] of a [REDACTED:custom]" in read_visible_text(get_page_path(cli, "s1"))


def test_privacy_settings_reach_the_page(cli):
    ClaudeSessionBuilder(cli, cwd="/home/alice/app").add_exchange("mail alice@example.org /home/alice/x").save()
    cli.write_config("redact_emails = false\nredact_home_directories = false")
    export_site(cli)
    assert len(find_files(cli.out, "alice")) == 3
    delete_store(cli)
    cli.write_config("")
    assert export_site(cli) == (0, 0, 1, 0)
    assert find_files(cli.out, "alice") == []


def test_redacted_id_of_a_live_parent_stays_redacted(cli):
    parent_id = build_github_token()
    ClaudeSessionBuilder(cli, parent_id).add_exchange("parent").save()
    child = ClaudeSessionBuilder(cli, "child-0001", parent=parent_id).add_exchange(f"child {VALUE}").save()
    export_site(cli)
    child.path.unlink()
    cli.write_config(CONFIG)
    assert export_site(cli)[2] == 1
    assert find_files(cli.out, parent_id) == find_files(cli.out, "ZQX") == []
